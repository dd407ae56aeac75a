mod remedies;
mod speed;
mod walking;

use std::fs;
use std::sync::{Arc, LazyLock};

use restitch_analysis::Library;
use restitch_knowledge::{Error, FullEntry, Store};
use restitch_mine::Repository;
use restitch_mine::bugs::{KINDS, Options};
use restitch_testkit::TempDir;

/// A throwaway repository.
struct History(TempDir);

impl History {
    fn new() -> Self {
        let history = Self(restitch_testkit::project(&[]));
        history.git(&["init", "-q", "-b", "main"]);
        history
    }

    fn git(&self, args: &[&str]) -> String {
        let user = ["-c", "user.name=t", "-c", "user.email=t@example.com"];
        let args = [&user, &["-c", "commit.gpgsign=false"][..], args].concat();
        let output = restitch_git::Git::at(self.0.path()).bytes(&args, "").unwrap();
        String::from_utf8(output).unwrap().trim().to_owned()
    }

    /// An empty text deletes its file. Gives the commit's id.
    fn commit(&self, title: &str, files: &[(&str, impl AsRef<str>)]) -> String {
        for (path, text) in files {
            let path = self.0.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match text.as_ref() {
                "" => fs::remove_file(path).unwrap(),
                text => fs::write(path, text).unwrap(),
            }
        }
        self.git(&["add", "."]);
        self.git(&["commit", "-q", "--allow-empty", "-m", title]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn repository(&self) -> Repository<'_> {
        Repository { path: self.0.path(), project: "shop", revision: "HEAD", own: true }
    }
}

fn options<'a>() -> Options<'a> {
    static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| Arc::new(Library::builtin()));
    let library = LIBRARY.clone();
    Options { kinds: &KINDS, library, analyzer: None, again: false, progress: &|_, _| {} }
}

fn entries(store: &Store) -> Vec<FullEntry> {
    let mut entries = Vec::new();
    let keep = |entry| {
        entries.push(entry);
        Ok::<_, Error>(())
    };
    store.for_each_full(keep).unwrap();
    entries
}
