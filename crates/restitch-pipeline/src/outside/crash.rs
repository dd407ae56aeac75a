use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use restitch_placement::{Crashes, path_index};
use restitch_reports::read_crashes;

use super::Gathered;
use crate::session::Session;

/// Something that holds stack traces.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CrashInput {
    File(PathBuf),
    StandardInput,
    Text(String),
}

impl From<PathBuf> for CrashInput {
    fn from(path: PathBuf) -> Self {
        if path == Path::new("-") { Self::StandardInput } else { Self::File(path) }
    }
}

impl CrashInput {
    fn name(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::StandardInput => Path::new("-"),
            Self::Text(_) => Path::new("text"),
        }
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::File(path) => Box::new(File::open(path)?),
            Self::StandardInput => Box::new(io::stdin()),
            Self::Text(text) => Box::new(text.as_bytes()),
        })
    }
}

/// A crash is counted over all `inputs`.
pub(super) fn gather(session: &Session, inputs: &[CrashInput], gathered: &mut Gathered) {
    let engine = &session.engine;
    let mut crashes = Crashes::new(engine, path_index(engine, &[session.setup.layout.root()]));
    let mut first_read = None;
    for input in inputs {
        session.setup.observer.status(&format!("reading {}", input.name().display()));
        match read(input, &mut crashes) {
            Ok(()) => first_read = first_read.or(Some(input.name())),
            Err(error) => gathered.add_file(session, "crash", input.name(), Err(error)),
        }
    }
    if let Some(path) = first_read {
        let placed = crashes.place(&super::from_root(session, path), restitch_validate::mask);
        gathered.add_file(session, "crash", path, Ok(placed));
    }
}

fn read(input: &CrashInput, crashes: &mut Crashes) -> Result<()> {
    let mut has_trace = false;
    read_crashes(input.open()?, &mut |chain| {
        has_trace = true;
        crashes.add(&chain);
    })?;
    ensure!(has_trace, "it holds no stack trace of Java or .NET");
    Ok(())
}
