//! The confidence of null and leak candidates.

use std::sync::LazyLock;

use enumset::EnumSet;
use restitch_core::Kind;

use super::{Weights, by_weight};
use crate::{Fault, FaultKind, LeakSign, NullCause, NullSign, ProjectSign};

/// A fault that happens whenever its line runs has at least this confidence.
const CERTAIN: f64 = 0.9;

static NULLS: LazyLock<(Weights<NullCause>, Weights<NullSign>, Weights<ProjectSign>)> =
    LazyLock::new(|| {
        let (kind, table) = (Kind::Null, include_str!("null.toml"));
        (Weights::parse(kind, table), Weights::parse(kind, table), Weights::parse(kind, table))
    });
static LEAKS: LazyLock<Weights<LeakSign>> =
    LazyLock::new(|| Weights::parse(Kind::Leak, include_str!("leak.toml")));

pub(crate) fn confidence(fault: &Fault) -> f64 {
    match fault.kind {
        FaultKind::Null { cause, evidence, .. } => of_null(cause, evidence, fault.context),
        _ => LEAKS.confidence(leak_signs(&fault.kind)),
    }
}

impl Fault {
    /// The names of its signs, by falling weight.
    pub fn signs(&self) -> Vec<&'static str> {
        match self.kind {
            FaultKind::Null { cause, evidence, .. } => {
                by_weight(null_signs(cause, evidence, self.context))
            }
            _ => by_weight(LEAKS.each(leak_signs(&self.kind))),
        }
    }
}

fn null_signs(
    cause: NullCause,
    evidence: EnumSet<NullSign>,
    context: EnumSet<ProjectSign>,
) -> impl Iterator<Item = (&'static str, f64)> {
    let (causes, of_path, of_project) = &*NULLS;
    causes.each(cause.into()).chain(of_path.each(evidence)).chain(of_project.each(context))
}

fn of_null(cause: NullCause, evidence: EnumSet<NullSign>, context: EnumSet<ProjectSign>) -> f64 {
    use NullSign::*;
    let weighed = NULLS.0.confidence_from(null_signs(cause, evidence, context));
    // A test passes null on purpose, but does not contradict its own null test on purpose.
    let is_meant = evidence.contains(InTest) && cause != NullCause::Tested;
    let is_certain = evidence.contains(Certain)
        && evidence.is_disjoint(
            Caught | Asserted | Vouched | StandIn | UnknownCodeBetween | GuessedException,
        );
    if is_certain && !is_meant { weighed.max(CERTAIN) } else { weighed }
}

fn leak_signs(kind: &FaultKind) -> EnumSet<LeakSign> {
    use LeakSign::*;
    let (FaultKind::Leak { mut evidence, .. } | FaultKind::ForgottenField { mut evidence, .. }) =
        *kind
    else {
        return EnumSet::new();
    };
    let needs_failure = evidence.is_disjoint(NormalPath | InField)
        && !evidence.is_disjoint(Indirect | OnlyIfThrown);
    if evidence.contains(InTest)
        && (needs_failure || !evidence.is_disjoint(Provided | PerhapsNeverOpened))
    {
        evidence |= EndsWithTest;
    }
    evidence
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certain_null_is_shown_whatever_its_cause_and_guards() {
        let evidence = NullSign::Certain | NullSign::OpaqueGuard | NullSign::Inspected;
        assert!(EnumSet::<NullCause>::all().iter().all(|cause| of_null(
            cause,
            evidence,
            EnumSet::all()
        ) >= CERTAIN));
    }
}
