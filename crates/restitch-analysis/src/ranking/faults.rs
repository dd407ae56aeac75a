//! The confidence of null and leak candidates.

use std::collections::HashMap;
use std::sync::LazyLock;

use enumset::EnumSet;
use serde::Deserialize;

use super::Weights;
use crate::{FaultKind, LeakSign, NullCause, NullSign};

/// A fault that happens whenever its line runs has at least this confidence.
const CERTAIN: f64 = 0.9;

static NULLS: LazyLock<Weights<NullSign>> =
    LazyLock::new(|| Weights::parse(include_str!("null.toml")));
static LEAKS: LazyLock<Weights<LeakSign>> =
    LazyLock::new(|| Weights::parse(include_str!("leak.toml")));
static CAUSES: LazyLock<Causes> =
    LazyLock::new(|| toml::from_str(include_str!("null-causes.toml")).expect("built-in weights"));

#[derive(Deserialize)]
struct Causes(HashMap<NullCause, f64>);

pub(crate) fn confidence(kind: &FaultKind) -> f64 {
    match *kind {
        FaultKind::Null { cause, evidence, .. } => of_null(cause, evidence),
        FaultKind::Leak { evidence, .. } => of_leak(evidence),
        FaultKind::ForgottenField { .. } => LEAKS.confidence(LeakSign::NormalPath.into()),
    }
}

fn of_null(cause: NullCause, evidence: EnumSet<NullSign>) -> f64 {
    use NullSign::*;
    let weighed = NULLS.confidence_from(CAUSES.0[&cause], evidence);
    // A test passes null on purpose, but does not contradict its own null test on purpose.
    let is_meant = evidence.contains(InTest) && cause != NullCause::Tested;
    let is_certain = evidence.contains(Certain)
        && evidence.is_disjoint(
            Caught | Asserted | Vouched | StandIn | UnknownCodeBetween | GuessedException,
        );
    if is_certain && !is_meant { weighed.max(CERTAIN) } else { weighed }
}

fn of_leak(mut evidence: EnumSet<LeakSign>) -> f64 {
    use LeakSign::*;
    let needs_failure =
        !evidence.contains(NormalPath) && !evidence.is_disjoint(Indirect | OnlyIfThrown);
    if evidence.contains(InTest)
        && (needs_failure || !evidence.is_disjoint(Provided | PerhapsNeverOpened))
    {
        evidence |= EndsWithTest;
    }
    LEAKS.confidence(evidence)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certain_null_is_shown_whatever_its_cause_and_guards() {
        let evidence = NullSign::Certain | NullSign::OpaqueGuard | NullSign::Inspected;
        assert!(
            EnumSet::<NullCause>::all().iter().all(|cause| of_null(cause, evidence) >= CERTAIN)
        );
    }
}
