//! Filling a base from InferredBugs, from exported lines or from another base.

mod lines;
mod pairs;
mod records;
mod remedy;

use std::path::Path;

use restitch_core::Kind;
use restitch_git::{clone, is_url, without_password};
use serde::Serialize;

pub use self::lines::to_line;
pub use self::pairs::{Pair, read_pairs};
use crate::{Error, FullEntry, Store, Writer};

/// What became of the pairs that were read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub added: usize,
    pub duplicates: usize,
    /// They hold no remedy for their bug: the report vanished for another reason.
    pub not_fixes: usize,
    /// Each record that could not be read, with the reason.
    pub unreadable: Vec<String>,
}

impl Tally {
    pub fn add(&mut self, writer: &mut Writer, entry: &FullEntry) -> Result<(), Error> {
        *if writer.add_full(entry)? { &mut self.added } else { &mut self.duplicates } += 1;
        Ok(())
    }
}

/// Reads a folder, tar archive or git URL in InferredBugs' layout, or a `.jsonl` export.
/// `kind_of` gives the kind of one of Infer's issue types.
pub fn import(
    store: &mut Store,
    from: &str,
    kind_of: &dyn Fn(&str) -> Kind,
) -> Result<Tally, Error> {
    let failed = |cause: String| Error::Import { from: without_password(from), cause };
    let clone = is_url(from).then(|| clone(from, &["--depth=1"])).transpose().map_err(failed)?;
    let path = clone.as_ref().map_or(Path::new(from), |clone| clone.path());
    store.write(|writer| {
        let mut tally = Tally::default();
        if path.extension().is_some_and(|extension| extension == "jsonl") {
            for entry in lines::read(path).map_err(failed)? {
                tally.add(writer, &entry.map_err(failed)?)?;
            }
            return Ok(tally);
        }
        let read = records::read(path, &mut |record| {
            match record.to_entry(kind_of) {
                Ok(full) if record.into_pair(full.entry.clone()).is_fix() => {
                    tally.add(writer, &full)?
                }
                Ok(_) => tally.not_fixes += 1,
                Err(reason) => tally.unreadable.push(reason),
            }
            Ok(())
        });
        read.map_err(|error| failed(error.to_string()))?;
        if tally == Tally::default() {
            return Err(failed("it holds no LANGUAGE/PROJECT/NUMBER/bug.json".to_owned()));
        }
        Ok(tally)
    })
}

/// Adds the fixes of `other`, and its list of mined commits. Doing so twice changes nothing.
pub fn merge(store: &mut Store, other: &Store) -> Result<Tally, Error> {
    store.write(|writer| {
        // The commits first: should `other` grow meanwhile, none counts as mined without its fixes.
        other.for_each_mined(|pass, commit| writer.add_mined(pass, commit))?;
        let mut tally = Tally::default();
        other.for_each_full(|entry| tally.add(writer, &entry))?;
        Ok(tally)
    })
}
