//! A patch for a crash takes its cause away, where the code shows one.

use restitch_analysis::MethodId;
use restitch_core::{Finding, Location};
use restitch_engine::Engine;
use restitch_rules::causes_of_crash;

use crate::{Change, NOT_SHOWN, Rejection, Verdict};

pub(crate) fn mends(change: &Change, target: &Finding) -> Verdict {
    let causes = |engine: &Engine, place: &Location| {
        let project = engine.analysis().project();
        let file = project.file_id(&place.file)?;
        let index = project.file(file).member_of(project.file(file).method_at(place.range)?);
        Some(causes_of_crash(engine.analysis(), MethodId { file, index }, &target.rule))
    };
    let before: usize = target.sites().filter_map(|it| causes(change.before, it)).sum();
    let after: usize =
        target.sites().filter_map(|it| causes(change.after, &change.moved(it))).sum();
    match before {
        0 => Ok(vec![format!(
            "{NOT_SHOWN} that ends in this exception; only a test can show that it is gone"
        )]),
        _ if after < before => Ok(Vec::new()),
        _ => Err(Rejection("the cause of the crash is still there".to_owned())),
    }
}
