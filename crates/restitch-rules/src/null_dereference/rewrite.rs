//! Chooses the remedy: what the code dictates, else what it does for such an absence.

use restitch_analysis::{Analysis, Fact, FaultKind, NullUse};
use restitch_core::{Declined, Finding, Fix, LanguageLevel, Safety};
use restitch_ir::MethodKind;

use super::dependents::Refusal;
use super::suspect::{Source, Suspect};
use super::usage::{is_null, null_test};
use super::{
    contract, handlers, idioms, inverted, late, leave, maps, neutral, origin, predicate, refuse,
    repeated, siblings, skip,
};
use crate::is_test;
use crate::site::{Site, prove};

/// The most specific first.
const REMEDIES: &[fn(&Suspect) -> Option<Fix>] = &[
    inverted::eager_operator,
    inverted::late_operand,
    late::move_test_up,
    late::move_inner_test_up,
    late::defer_use,
    late::split_test,
    idioms::equals_contract,
    idioms::equality_of_field,
    predicate::constant_first,
    maps::counter,
    maps::get_or_create,
    late::pass_null_on,
    siblings::imitate,
    origin::create_collection,
    neutral::default_case,
    predicate::answer_for_null,
    neutral::in_prose,
];

pub(crate) fn rewrites(
    analysis: &Analysis,
    finding: &Finding,
    level: LanguageLevel,
) -> Result<Vec<Fix>, Declined> {
    let at = |place| {
        let site = Site::of(analysis, place, level)?;
        let suspect = Suspect::new(&site, finding);
        let fix = check_usage(&suspect).and_then(|()| rewrite(&suspect));
        if is_test(site.file) && !fix.as_ref().is_ok_and(|fix| fix.safety == Safety::Safe) {
            return Err(Declined::because("in a test, the exception rightly fails the test"));
        }
        // The null is best dealt with where it is expected, or else where it arises.
        Ok((!suspect.value.is_tested(), suspect.source == Source::Parameter, fix?))
    };
    let mut outcomes: Vec<_> = finding.sites().map(at).collect();
    let mut fixes: Vec<_> = outcomes.iter().flatten().cloned().collect();
    if fixes.is_empty() {
        outcomes.swap_remove(0)?;
    }
    fixes.sort_by_key(|(is_unexpected, is_passed_in, fix)| {
        (fix.safety, *is_unexpected, *is_passed_in)
    });
    let is_sure =
        prove(finding.rivals().next().is_none(), "the trace does not say which value was null");
    Ok(fixes.into_iter().map(|(.., fix)| fix.requiring(is_sure.clone())).collect())
}

/// The remedies guard a reference where it is used, which these sites are not.
fn check_usage(suspect: &Suspect) -> Result<(), Declined> {
    let site = suspect.site;
    let requires = |fact: &Fact| matches!(fact, Fact::Requires(_));
    let is_check = |user| {
        null_test(site, user).is_some()
            || site.semantics.library_member(user).is_some_and(|it| it.facts.iter().any(requires))
    };
    if site.parent_expr(site.expr).is_some_and(is_check) {
        return Err(Declined::because(
            "the code refuses null on purpose, so it must not be given one",
        ));
    }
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
    // A handler that left a trace did not rely on it.
    if suspect.is_caught() && !suspect.has_happened && !handlers::only_report(suspect) {
        return Err(Declined::because("the method catches the exception, and may rely on it"));
    }

    choose(suspect)
}

/// Without a lead from the code, the remedy that gives up least.
fn choose(suspect: &Suspect) -> Result<Fix, Declined> {
    if let Some(fix) = refuse::report_failed_read(suspect) {
        return Ok(fix);
    }
    let obstacle = match skip::guard(suspect) {
        Ok(fix) => return Ok(fix),
        Err(Refusal::Declined(reason)) => Some(reason),
        Err(Refusal::Needed) => None,
    };
    let does_without = || {
        let remedies = [neutral::zero, leave::leave_early, neutral::copy_null];
        remedies.into_iter().find_map(|remedy| remedy(suspect))
    };
    let refusal = refuse::throw(suspect);
    // A method that has a `return` for "none" does not throw for it.
    let prefers_answer = suspect.is_shown_optional()
        || contract::result_type(suspect.site)
            .is_some_and(|it| contract::may_return_null(suspect.site, it));
    match refusal {
        Some(Ok(fix)) if !prefers_answer => Ok(fix),
        Some(outcome) => does_without().map_or(outcome, Ok),
        None => does_without().ok_or_else(|| obstacle.unwrap_or_else(|| no_answer(suspect))),
    }
}

fn no_answer(suspect: &Suspect) -> Declined {
    let what = match suspect.influence().on_result {
        true => "the result needs",
        false => "the method cannot do its work without",
    };
    refuse::objection(suspect).map_or_else(
        || {
            Declined(format!(
                "{what} {}, and the code shows neither a default nor a way to refuse",
                suspect.quoted()
            ))
        },
        Declined::because,
    )
}
