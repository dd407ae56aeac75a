//! A lock counts only if it is one shared object, covers the whole action, and is released.

use restitch_analysis::Target;
use restitch_core::Finding;
use restitch_ir::Name;

use crate::behaviour::Study;
use crate::pairing::{Comparison, Pair};
use crate::symbolic::{Code, End, EventKind, Head, Path, Term, Terms};
use crate::{Rejection, Verdict};

/// Checks the locks that the patch takes, whatever its finding.
pub(crate) fn judge(study: &Study) -> Verdict {
    let terms = &study.terms;
    for Pair { old, new } in study.pairs().filter(|it| it.old.fault.is_none()) {
        let is_new = |lock| {
            !old.events.iter().any(|it| it.term == lock && matches!(it.kind, EventKind::Lock(_)))
        };
        let mut taken =
            new.events.iter().filter(|it| matches!(it.kind, EventKind::Lock(_)) && is_new(it.term));
        if let Some(lock) = taken.find(|it| is_private(terms, it.term)) {
            return Err(Rejection(format!(
                "it locks {}, which no other thread can lock",
                lock.code
            )));
        }
        let is_over = [old, new].iter().all(|it| matches!(it.end, End::Return(_) | End::Throw(_)));
        let kept = new.held.iter().find(|it| is_over && !old.held.contains(it));
        if let Some(taking) = kept.and_then(|&lock| {
            new.events.iter().rfind(|it| it.term == lock && matches!(it.kind, EventKind::Lock(_)))
        }) {
            return Err(Rejection(format!(
                "it does not release the lock of {} on every path",
                taking.code
            )));
        }
        if let Some(call) = new.events_of(EventKind::Exposed).find(|it| is_new(it.term)) {
            return Err(Rejection(format!("its lock is not released if {} throws", call.code)));
        }
    }
    Ok(Vec::new())
}

/// An object that was just made, or the current thread.
fn is_private(terms: &Terms, lock: Term) -> bool {
    let object = if terms.head(lock) == Head::Monitor { terms.operand(lock) } else { lock };
    match terms.head(object) {
        Head::New(..) | Head::Fresh(..) | Head::Sequence | Head::Concatenation => true,
        Head::Query(name) | Head::Call(name, _) => {
            name.starts_with("Thread.") && terms.args(object).is_empty()
        }
        Head::Field(_) => terms.head(terms.operand(object)) == Head::Constant("Thread".into()),
        _ => false,
    }
}

/// Rejects the patch unless it changes how the state of `target` is shared.
pub(crate) fn mends(study: &Study, target: &Finding) -> Verdict {
    let (terms, state) = (&study.terms, Name::from(&target.subject));
    for comparison in study.comparisons.iter().filter(|it| it.holds(&target.location)) {
        let is_called =
            |it: &Comparison| {
                it.versions.new.body.calls().any(|call| {
                    call.1.target == Target::Method(comparison.versions.new.body.method)
                })
            };
        if !study.change.edits(&target.location) && !study.fields.changes_sharing {
            if study.comparisons.iter().any(is_called) {
                continue;
            }
            let mut reads = comparison.old_paths().flat_map(|path| path.reads());
            if let Some(read) =
                reads.find(|it| it.section.is_none() && it.code.overlaps(&target.location))
            {
                return Err(Rejection(format!("{} is still read without a lock", read.code)));
            }
        }
        let old = comparison.old_paths().flat_map(|it| torn_updates(terms, it, state));
        let new = comparison.new_paths().flat_map(|it| torn_updates(terms, it, state));
        let [old, new] = [distinct(old), distinct(new)];
        if let Some(code) = new.first().filter(|_| !old.is_empty() && new.len() >= old.len()) {
            return Err(Rejection(format!(
                "{code} still writes what it read of `{state}` in an earlier step"
            )));
        }
        let volatile = &study.fields.made_volatile;
        for path in comparison.new_paths().filter(|_| volatile.contains(&state)) {
            let bare =
                path.reads().filter(|it| it.section.is_none()).filter_map(|it| terms.name(it.term));
            let together = |other: &Name| {
                path.result().is_some_and(|it| {
                    [state, *other].iter().all(|&name| has_field(terms, it, name))
                })
            };
            if let Some(other) =
                bare.into_iter().find(|it| *it != state && volatile.contains(it) && together(it))
            {
                return Err(Rejection(format!(
                    "`volatile` does not make reading `{state}` and `{other}` one step"
                )));
            }
        }
    }
    let is_changed =
        |pair: &Pair| accesses(terms, &pair.old, state) != accesses(terms, &pair.new, state);
    match study.fields.changes_sharing || study.pairs().any(is_changed) {
        true => Ok(Vec::new()),
        false => Err(Rejection(format!("it changes nothing about how threads share `{state}`"))),
    }
}

fn distinct<'a>(codes: impl Iterator<Item = Code<'a>>) -> Vec<Code<'a>> {
    let mut codes: Vec<_> = codes.collect();
    codes.sort_by_key(|it| it.range);
    codes.dedup_by_key(|it| it.range);
    codes
}

fn has_field(terms: &Terms, value: Term, name: Name) -> bool {
    terms.parts([value]).into_iter().any(|it| terms.head(it) == Head::Field(name))
}

/// The writes to `state` of a value that was read from it outside their own critical section.
fn torn_updates<'a>(terms: &Terms, path: &Path<'a>, state: Name) -> Vec<Code<'a>> {
    let mut torn = Vec::new();
    for (at, effect) in path.effects.iter().enumerate() {
        let Some((&place, values)) = terms.args(effect.term).split_first() else { continue };
        if terms.root(place) != Some(state) {
            continue;
        }
        let parts = terms.parts(values.iter().copied());
        let is_source = |read: Term| match terms.head(effect.term) {
            Head::Assign => read == place && terms.name(place) == Some(state),
            _ => terms.args(read).first() == Some(&place),
        };
        let mut reads = path
            .reads()
            .filter(|it| it.position <= at && is_source(it.term) && parts.contains(&it.term))
            .peekable();
        // A function that updates it in one step may ignore the value that it is given.
        let mut captured = path
            .events_of(EventKind::Captured)
            .filter(|it| it.position == at && it.section == effect.section);
        let is_stale = captured.any(|it| {
            terms.parts([it.term]).into_iter().any(|read| is_source(read) && parts.contains(&read))
        });
        if is_stale
            || reads.peek().is_some()
                && !reads.any(|it| it.section.is_some() && it.section == effect.section)
        {
            torn.push(effect.code);
        }
    }
    torn
}

/// The locks that a path takes, and each read and effect of `state` with its place among them and
/// among the other effects.
fn accesses(
    terms: &Terms,
    path: &Path,
    state: Name,
) -> Vec<(Option<Name>, Term, usize, Option<u32>)> {
    let is_of_state =
        |term: Term| terms.root(term) == Some(state) || terms.name(term) == Some(state);
    let events = path.events.iter().filter_map(|event| match event.kind {
        EventKind::Test if is_of_state(event.term) => Some((None, event.term, 0, event.section)),
        EventKind::Lock(call) => Some((call, event.term, event.position, event.section)),
        EventKind::Read(_) if is_of_state(event.term) && event.section.is_some() => {
            Some((None, event.term, 0, event.section))
        }
        _ => None,
    });
    let effects = path.effects.iter().enumerate().map(|(at, it)| (None, it.term, at, it.section));
    let mut all: Vec<_> = events.chain(effects).collect();
    // Reading it once in place of twice is a remedy, and reading it once more is none.
    let mut fields =
        path.reads().filter(|it| it.section.is_none() && terms.head(it.term) == Head::Field(state));
    all.extend(
        fields.next().filter(|_| fields.next().is_none()).map(|it| (None, it.term, 0, None)),
    );
    all
}
