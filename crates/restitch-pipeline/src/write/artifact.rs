//! The files that flags ask for. A slip such as `--write-baseline pom.xml` must cost nothing.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, bail};
use restitch_core::Encoding;
use restitch_core::limits::read_at_most;
use restitch_forge::Review;
use restitch_model::batch::Requests;
use restitch_suppress::Baseline;

use super::staging::stage;

const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, Copy)]
pub enum Artifact {
    Baseline,
    FlameGraph,
    SavedReview,
    Batch,
}

impl Artifact {
    /// The text that writing to `target` would replace, if there is any. It is an error if that
    /// is of another format.
    pub fn existing(self, target: &Path) -> Result<Option<String>> {
        // A device or a pipe holds nothing, and reading it could block.
        if !target.is_file() {
            return Ok(None);
        }
        let bytes = File::open(target).and_then(|file| read_at_most(file, MAX_BYTES));
        let bytes = bytes.with_context(|| format!("cannot replace {}", target.display()))?;
        match Encoding::decode(&bytes) {
            Ok((_, text)) if text.trim().is_empty() => Ok(None),
            Ok((_, text)) if self.recognises(&text) => Ok(Some(text)),
            _ => bail!(
                "{} exists and is not {}, so it was left alone; name another file, or delete it",
                target.display(),
                self.description()
            ),
        }
    }

    /// Replaces or creates `target` atomically. A device or a pipe is written to.
    pub fn write(self, target: &Path, bytes: &[u8]) -> Result<()> {
        self.existing(target)?;
        let context = || format!("cannot write {}", target.display());
        if fs::symlink_metadata(target).is_ok_and(|metadata| !metadata.is_file()) {
            return fs::write(target, bytes).with_context(context);
        }
        stage(target, bytes, ".tmp").with_context(context)?.persist(target).with_context(context)
    }

    fn recognises(self, text: &str) -> bool {
        match self {
            Self::Baseline => Baseline::is_file(text),
            Self::FlameGraph => restitch_reports::is_flame_graph(text),
            Self::SavedReview => Review::read(text.as_bytes()).is_ok(),
            Self::Batch => Requests::is_file(text),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Baseline => "a baseline that this restitch can read",
            Self::FlameGraph => "a flame graph that restitch drew",
            Self::SavedReview => "a review that restitch saved",
            Self::Batch => "a batch of requests",
        }
    }
}
