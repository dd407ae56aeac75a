//! Keeps results from one run to the next, for as long as nothing that they rest on has changed.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use hmac_sha256::Hash;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::process::find_program;
use crate::{FileChange, Options, files, scratch};

/// What lies outside the repository, such as a database or a snapshot dependency, ages too.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// Shells change them from one command to the next.
const VOLATILE_VARIABLES: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

pub(crate) struct Memo {
    folder: PathBuf,
    /// Of the repository, the options, the tools and the environment.
    state: [u8; 32],
}

impl Memo {
    /// None if results are not to be kept, or the repository is too large to list.
    pub(crate) fn open(root: &Path, options: &Options) -> Option<Self> {
        let folder = options.cache.clone().filter(|_| options.revision.is_none())?;
        let mut hash = Hash::new();
        let commands = [&options.build_command, &options.test_command];
        hash.update(format!("{:?}", (root, options.level, commands, options.time_limit)));
        let mut variables: Vec<_> = env::vars_os().collect();
        variables.retain(|(name, _)| !VOLATILE_VARIABLES.iter().any(|it| name == it));
        variables.sort();
        hash.update(format!("{variables:?}"));
        let tools = ["javac", "mvn", "gradle", "dotnet"].into_iter().filter_map(find_program);
        // As in `/opt/check` or `sh /opt/check`.
        let words = commands.into_iter().flatten().flat_map(|it| it.split_whitespace().take(2));
        let scripts = words.map(PathBuf::from).filter(|path| path.is_absolute());
        let inputs = scratch::inputs(root, &folder)?.into_iter();
        for path in inputs.chain(tools).chain(scripts).chain(env::current_exe()) {
            hash.update(stamp(&path));
        }
        Some(Self { folder, state: hash.finalize() })
    }

    /// Where the answer to `question` is kept, for the project with `kept`.
    pub(crate) fn entry(&self, kept: &[FileChange], question: &str) -> Entry {
        let mut hash = Hash::new();
        hash.update(self.state);
        for file in kept {
            hash.update(format!("{:?}", (&file.path, file.bytes.as_deref().map(Hash::hash))));
        }
        hash.update(question);
        let name: String = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Entry(self.folder.join(name).with_extension("json"))
    }
}

/// The place of one result.
pub struct Entry(PathBuf);

impl Entry {
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = fs::read(&self.0).ok().filter(|_| !is_old(&self.0))?;
        serde_json::from_slice(&bytes).ok()
    }

    /// A failure costs only the next run's time.
    pub fn write(&self, result: &impl Serialize) {
        let folder = files::folder_of(&self.0);
        for old in files::children(folder, &["json"]).iter().filter(|it| is_old(it)) {
            let _ = fs::remove_file(old);
        }
        let write = || -> io::Result<_> {
            fs::create_dir_all(folder)?;
            let file = tempfile::NamedTempFile::new_in(folder)?;
            serde_json::to_writer(io::BufWriter::new(&file), result)?;
            Ok(file.persist(&self.0)?)
        };
        let _ = write();
    }
}

fn is_old(entry: &Path) -> bool {
    files::modified(entry).and_then(|time| time.elapsed().ok()).is_none_or(|age| age > LIFETIME)
}

/// Changes whenever the file does. Unlike the time of its contents, that of its inode cannot be set back.
fn stamp(path: &Path) -> String {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file);
    #[cfg(unix)]
    let inode = metadata.as_ref().map(|it| {
        use std::os::unix::fs::MetadataExt;
        (it.ino(), it.ctime(), it.ctime_nsec())
    });
    #[cfg(not(unix))]
    let inode = ();
    format!("{:?}", (path, inode, metadata.map(|it| (it.len(), it.modified().ok()))))
}
