//! Chooses the remedy: what the code dictates, else the smallest guard, else a better exception.

use restitch_analysis::{Analysis, FaultKind, NullUse};
use restitch_core::{Declined, Finding, Fix, LanguageLevel, Safety};
use restitch_ir::MethodKind;

use super::dependents::Refusal;
use super::suspect::Suspect;
use super::usage::is_null;
use super::{handlers, idioms, inverted, late, maps, predicate, refuse, repeated, siblings, skip};
use crate::is_test;
use crate::site::Site;

/// The most specific first.
const REMEDIES: &[fn(&Suspect) -> Option<Fix>] = &[
    inverted::eager_operator,
    inverted::late_operand,
    late::move_test_up,
    late::defer_use,
    late::split_test,
    idioms::equals_contract,
    idioms::equality_of_field,
    predicate::constant_first,
    maps::counter,
    maps::get_or_create,
    late::pass_null_on,
    late::in_error_message,
    siblings::imitate,
    predicate::answer_for_null,
];

pub(crate) fn rewrites(
    analysis: &Analysis,
    finding: &Finding,
    level: LanguageLevel,
) -> Result<Vec<Fix>, Declined> {
    let site = Site::new(analysis, finding, level)?;
    check_usage(&site)?;
    let fix = rewrite(&Suspect::new(&site));
    if is_test(site.file) && !fix.as_ref().is_ok_and(|fix| fix.safety == Safety::Safe) {
        return Err(Declined::because("in a test, the exception rightly fails the test"));
    }
    Ok(vec![fix?])
}

/// The remedies guard a reference where it is used, which these sites are not.
fn check_usage(site: &Site) -> Result<(), Declined> {
    let mut here =
        site.analysis.candidates(site.method.file).iter().filter(|it| it.site == site.expr);
    let reason = here.find_map(|fault| match fault.kind {
        FaultKind::Null { usage: NullUse::Unwrapping, .. } => {
            Some("the code does not say what to do without a value")
        }
        FaultKind::Null { usage: NullUse::InCallee, .. } => {
            Some("the null is used inside the callee, which other callers share")
        }
        _ => None,
    });
    reason.map_or(Ok(()), |reason| Err(Declined::because(reason)))
}

fn rewrite(suspect: &Suspect) -> Result<Fix, Declined> {
    let (site, name) = (suspect.site, suspect.quoted());
    if handlers::is_caught_as(suspect, handlers::NULL_EXCEPTIONS) {
        return Err(Declined::because("the code around it catches the exception on purpose"));
    }
    if let Some(fix) = idioms::equals_null(suspect) {
        return Ok(fix);
    }
    if let Some(test) = suspect.value.proof_of_null(site.expr) {
        let fix = inverted::wrong_operator(suspect, test);
        return fix.or_else(|| inverted::wrong_comparison(suspect, test)).ok_or_else(|| {
            Declined::because(format!("{name} is always null here, and what was meant is unclear"))
        });
    }
    if is_null(suspect.file, suspect.value.expr)
        || (is_null(suspect.file, suspect.origin) && suspect.sole_definition().is_some())
    {
        return Err(Declined::because(format!("{name} never has a value here")));
    }
    if suspect.value.is_guarded_at(site.expr, None) {
        return Err(Declined::because(format!("{name} has passed a null test here already")));
    }
    if let Some((call, delegate)) = idioms::delegate_call(suspect) {
        return idioms::raise(suspect, call, delegate);
    }
    if let Some(outcome) = repeated::use_tested_result(suspect) {
        return outcome;
    }
    if suspect.is_reported_earlier() {
        return Err(Declined::because(
            "an earlier test hands the null to a call that may not return",
        ));
    }
    if let Some(fix) = REMEDIES.iter().find_map(|remedy| remedy(suspect)) {
        return Ok(fix);
    }
    if suspect.method().kind == MethodKind::Initializer && !suspect.method().name.is_empty() {
        return Err(Declined::because("a field's initialiser has no room for a test"));
    }
    if suspect.is_caught() && !handlers::only_report(suspect) {
        return Err(Declined::because("the method catches the exception, and may rely on it"));
    }

    match skip::guard(suspect) {
        Ok(fix) => Ok(fix),
        Err(Refusal::Declined(reason)) => Err(reason),
        Err(Refusal::Needed) => {
            refuse::return_null(suspect).map_or_else(|| refuse::throw(suspect), Ok)
        }
    }
}
