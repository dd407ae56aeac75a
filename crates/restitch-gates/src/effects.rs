//! A patch keeps what the code did: it deletes no effect, skips none, and swallows no exception.

use restitch_core::Kind;

use super::run::{Action, Effect, Reach, Run, Suppose, spelling};
use super::{Change, Rejection, Verdict, listed, surplus};

pub(super) fn judge(change: &Change) -> Verdict {
    let subjects = change.null_subjects();
    let [old, new] = change.runs(&subjects, Suppose::Nothing);
    let mut warnings = swallows_nothing(&old, &new)?;
    warnings.extend(keeps(change, &old, &new, "it drops")?);

    if !subjects.is_empty() {
        let [old, new] = change.runs(&subjects, Suppose::NotNull);
        keeps(change, &old, &new, "when nothing is null, it skips")?;
        warnings.extend(new_conditions(&old, &new));
    }
    Ok(warnings)
}

/// The reached effects of `from` that `other` has no match for. Those spelled alike match first.
pub(super) fn unmatched<'a>(from: &'a Run, other: &Run) -> Vec<&'a Effect> {
    let reached = |effect: &&Effect| effect.reach == Reach::Reached;
    let mut left: Vec<_> = from.effects.iter().filter(reached).collect();
    let mut others: Vec<_> = other.effects.iter().filter(reached).collect();
    for by_code in [true, false] {
        left.retain(|effect| {
            let found = others
                .iter()
                .position(|it| it.is_like(effect) && (!by_code || it.code == effect.code));
            found.map(|at| others.remove(at)).is_none()
        });
    }
    left
}

impl Effect {
    fn is_call(&self) -> bool {
        matches!(self.action, Action::Command | Action::Call | Action::Query | Action::Close)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.name == other.name
            && (self.action == other.action || self.is_call() && other.is_call())
    }
}

fn keeps(change: &Change, old: &Run, new: &Run, verb: &str) -> Verdict {
    let (mut lost, added) = (unmatched(old, new), unmatched(new, old));
    // A lost call tells more than the lost operands inside it.
    lost.sort_by_key(|effect| effect.action);
    let mut doubts = Vec::new();
    for effect in lost {
        match weigh(change, effect, &added, new) {
            Loss::Harmless => {}
            Loss::Doubtful => doubts.push(effect.code.as_str()),
            Loss::Harmful if effect.action == Action::Constant => {
                let code = &effect.code;
                return Err(Rejection(format!(
                    "it changes `{code}`, which has nothing to do with the finding"
                )));
            }
            Loss::Harmful if effect.action == Action::Use => {
                return Err(Rejection(format!("{verb} every use of `{}`", effect.code)));
            }
            Loss::Harmful => return Err(Rejection(format!("{verb} `{}`", effect.code))),
        }
    }
    Ok(listed(doubts).map(|list| format!("it no longer runs {list}")).into_iter().collect())
}

enum Loss {
    Harmless,
    Doubtful,
    Harmful,
}

/// How much it matters that `effect` is gone, given what was `added`.
fn weigh(change: &Change, effect: &Effect, added: &[&Effect], new: &Run) -> Loss {
    // Atomics, concurrent collections and faster calls stand in for what was there.
    let restructures = change.targets_kind(Kind::Perf) || change.targets_kind(Kind::Race);
    let remains = |alike: &dyn Fn(&Effect) -> bool| {
        new.effects.iter().any(|it| it.reach == Reach::Reached && alike(it))
    };
    let acts = |it: &&&Effect| !matches!(it.action, Action::Constant | Action::Use);
    let replaced =
        added.iter().filter(acts).any(|it| it.object.is_some() && it.object == effect.object);
    let calls_more = added.iter().any(|it| it.is_call() && it.action != Action::Close);
    let flushes = effect.name.eq_ignore_ascii_case("flush");
    match effect.action {
        // What becomes of a resource is the business of the re-analysis, and of the resource gate.
        _ if change.targets_kind(Kind::Leak)
            && (effect.cleanup || flushes || effect.action == Action::Close) =>
        {
            Loss::Harmless
        }
        Action::Use if remains(&|it| it.action == Action::Use) || calls_more => Loss::Harmless,
        Action::Use if effect.code.ends_with(')') && remains(&|it| it.code == effect.code) => {
            Loss::Harmless
        }
        Action::Constant | Action::Count | Action::Call | Action::Query if restructures => {
            Loss::Harmless
        }
        Action::Constant
            if effect.related
                || change.targets_kind(Kind::Other)
                || effect.name.parse::<bool>().is_ok() && change.targets_kind(Kind::Leak) =>
        {
            Loss::Harmless
        }
        Action::Call | Action::Query if remains(&|it| it.code == effect.code) => Loss::Harmless,
        Action::Query if replaced && effect.related => Loss::Harmless,
        Action::Call | Action::Query if calls_more => Loss::Doubtful,
        Action::Query if !effect.related => Loss::Doubtful,
        Action::Command | Action::Write if replaced && restructures => Loss::Harmless,
        Action::Command | Action::Write if replaced => Loss::Doubtful,
        Action::Command if change.targets_kind(Kind::Perf) && !effect.in_project && calls_more => {
            Loss::Doubtful
        }
        Action::Throw
            if added.iter().any(|it| it.action == Action::Throw)
                || remains(&|it| it.code == effect.code) =>
        {
            Loss::Doubtful
        }
        _ => Loss::Harmful,
    }
}

fn swallows_nothing(old: &Run, new: &Run) -> Verdict {
    let mut warnings = Vec::new();
    for caught in surplus(new.swallowing.clone(), old.swallowing.clone()) {
        let exposed = |run: &Run, code: &str| {
            run.effects
                .iter()
                .filter(|it| it.code == code && !it.swallowed.contains(&caught))
                .count()
        };
        let covered = new
            .effects
            .iter()
            .filter(|it| it.swallowed.contains(&caught) && it.action != Action::Constant);
        match covered.clone().find(|it| exposed(new, &it.code) < exposed(old, &it.code)) {
            Some(effect) => {
                return Err(Rejection(format!(
                    "it swallows the {caught} that `{}` may throw",
                    effect.code
                )));
            }
            None => warnings.extend(
                listed(covered.map(|it| it.code.as_str()).collect())
                    .map(|list| format!("it swallows any {caught} from {list}")),
            ),
        }
    }
    Ok(warnings)
}

/// Effects that a condition which the code never had may now skip.
fn new_conditions(old: &Run, new: &Run) -> Option<String> {
    let known: Vec<_> = old.conditions.iter().map(|condition| spelling(condition)).collect();
    let is_new = |condition: &&String| !known.contains(&spelling(condition));
    let existed = |effect: &&Effect| {
        effect.is_visible() && old.effects.iter().any(|it| it.code == effect.code)
    };
    let held =
        new.effects.iter().filter(existed).filter(|it| it.conditions.iter().any(|c| is_new(&c)));
    let condition = held.clone().next()?.conditions.iter().find(is_new)?;
    let list = listed(held.map(|effect| effect.code.as_str()).collect())?;
    Some(format!("the new condition `{condition}` may skip {list}"))
}

impl Effect {
    /// Whether leaving it out would show outside the method.
    pub(super) fn is_visible(&self) -> bool {
        matches!(self.action, Action::Command | Action::Close | Action::Write | Action::Yield)
    }
}
