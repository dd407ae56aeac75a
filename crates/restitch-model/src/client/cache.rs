//! Answers that were already paid for. A cache that cannot be read or written only costs money.

use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Answer;
use super::wire::Call;
use crate::digest;

const FORMAT: u32 = 1;

pub(super) struct Cache {
    folder: PathBuf,
    /// Tells this model on this server from any other.
    model: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    format: u32,
    answers: Vec<Answer>,
}

impl Cache {
    pub(super) fn new(folder: PathBuf, model: String) -> Self {
        Self { folder, model }
    }

    pub(super) fn read(&self, call: &Call) -> Vec<Answer> {
        let bytes = std::fs::read(self.path(call)).unwrap_or_default();
        match serde_json::from_slice(&bytes) {
            Ok(Entry { format: FORMAT, answers }) => answers,
            _ => Vec::new(),
        }
    }

    pub(super) fn write(&self, call: &Call, answers: &[Answer]) {
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(&Entry {
                format: FORMAT,
                answers: answers.to_vec(),
            })?)?;
            file.persist(self.path(call))?;
            Ok(())
        };
        write().ok();
    }

    /// The number of samples is left out, so that a later run can ask for more and pay for those.
    fn path(&self, call: &Call) -> PathBuf {
        let settings = format!("{} {}", call.temperature, call.answer_tokens);
        let name = digest(&[&self.model, &settings, &call.prompt.to_string()]);
        self.folder.join(name + ".json")
    }
}
