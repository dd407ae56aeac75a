//! A finding is ended only if its candidate is gone, however unlikely that has become.

use restitch_analysis::Semantics;
use restitch_core::{Finding, Kind, Origin};
use restitch_engine::Engine;

use crate::change::holds;
use crate::{Change, Rejection};

/// Rejects the patch if the members that it edits or adds have as many candidates for the value of
/// `target` as before.
pub(crate) fn is_gone(change: &Change, target: &Finding) -> Result<(), Rejection> {
    let (mut old, mut new) = (0, Vec::new());
    for member in change.members.iter().filter(|_| target.origin == Origin::Builtin) {
        let is_same = |it: &&Finding| it.rule == target.rule && it.subject == target.subject;
        // Each method that uses a shared field has a candidate, so an unlikely one tells nothing new.
        let counts = |it: &&Finding| it.kind != Kind::Race || it.is_likely() || !target.is_likely();
        old += within(change.before, member.old.as_ref()).filter(is_same).count();
        // A helper calls the value by another name. A null is followed into it by the comparison.
        let is_moved =
            |it: &&Finding| member.old.is_none() && it.rule == target.rule && it.kind != Kind::Null;
        new.extend(
            within(change.after, member.new.as_ref())
                .filter(|it| is_same(it) && counts(it) || is_moved(it)),
        );
    }
    match new.last().filter(|_| new.len() >= old && old > 0) {
        Some(Finding { location, message, .. }) => Err(Rejection(format!(
            "the fault is still possible at {}:{}: {message}",
            location.file, location.line
        ))),
        None => Ok(()),
    }
}

fn within<'a>(
    engine: &'a Engine,
    member: Option<&'a Semantics<'a>>,
) -> impl Iterator<Item = &'a Finding> {
    let all = move |member: &'a Semantics<'a>| {
        engine.candidates_in(member.file.path()).iter().filter(|it| holds(member, &it.location))
    };
    member.into_iter().flat_map(all)
}
