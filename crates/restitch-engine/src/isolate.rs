//! Keeps a panic from costing more than the file that causes it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::prelude::*;
use restitch_ir::File;

/// Runs `work`, and turns a panic into a reason.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        format!("restitch failed on it ({text}); please report this as a bug")
    })
}

/// What `analyse` makes of `files` without those that make it panic, and for each of these, by
/// path, the reason. A panic in a whole-project pass names no file, so the culprit is searched for.
pub(crate) fn without_culprits<T>(
    mut files: Vec<Arc<File>>,
    analyse: &(dyn Fn(Vec<Arc<File>>) -> T + Sync),
) -> (T, BTreeMap<String, String>) {
    let panic_of = |files: &[Arc<File>]| guarded(|| analyse(files.to_vec())).err();
    let mut culprits = BTreeMap::new();
    while !files.is_empty() {
        let reason = match guarded(|| analyse(files.clone())) {
            Ok(result) => return (result, culprits),
            Err(reason) => reason,
        };
        let alone = files.par_chunks(1).filter_map(|one| Some((one[0].path(), panic_of(one)?)));
        let mut found: Vec<_> = if culprits.is_empty() { alone.collect() } else { Vec::new() };
        if found.is_empty() {
            // It takes several files together; the first that completes such a set goes.
            let ends: Vec<_> = (1..files.len()).collect();
            let last = ends.partition_point(|&end| panic_of(&files[..end]).is_none());
            found.push((files[last].path(), reason));
        }
        culprits.extend(found.into_iter().map(|(path, reason)| (path.to_owned(), reason)));
        files.retain(|file| !culprits.contains_key(file.path()));
    }
    (analyse(files), culprits)
}

#[cfg(test)]
mod tests {
    use restitch_core::SourceFile;

    use super::*;

    #[test]
    fn a_panic_that_takes_two_files_costs_one_of_them() {
        let file = |name| File::empty(Arc::new(SourceFile::decode(name, b"").unwrap()));
        let files = ["A.cs", "B.cs", "C.cs", "D.cs", "E.cs"].map(|name| Arc::new(file(name)));
        let (kept, culprits) = without_culprits(files.into(), &|files| {
            let names: String = files.iter().map(|file| &file.path()[..1]).collect();
            assert!(!names.contains('E'), "alone");
            assert!(!(names.contains('A') && names.contains('C')), "together");
            names
        });
        assert_eq!(kept, "ABD");
        assert!(culprits["C.cs"].contains("together") && culprits["E.cs"].contains("alone"));
    }
}
