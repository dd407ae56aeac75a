//! The last resort: where the value is needed, give up in a way that the caller understands.

use restitch_core::{Declined, Fix, Language};
use restitch_ir::{BinaryOp, ExprId, ExprKind, MethodKind, StmtId, StmtKind};

use super::message::{first_argument, key, message, spell};
use super::naming::{hold, is_in_constructor_call};
use super::omission::adds_to_entry;
use super::proof;
use super::siblings::{Coping, is_portable};
use super::suspect::{Source, Suspect};
use super::usage::{is_harmless, is_null, is_path, last_name, step_is_harmless, with_casts};
use crate::edit::Patch;

/// A method that already answers "nothing" with null does so for this null too.
pub(super) fn return_null(suspect: &Suspect) -> Option<Fix> {
    let (site, file, method) = (suspect.site, suspect.file, suspect.method());
    let returns_null = |&stmt: &StmtId| {
        matches!(file[stmt].kind, StmtKind::Return(Some(result))
        if is_null(file, result))
    };
    let is_declared = method.returns.as_ref()?.nullable
        || method.annotations.iter().any(|annotation| annotation.name == "Nullable");
    let is_absence =
        !matches!(suspect.source, Source::Parameter | Source::Other) || suspect.is_optional();
    let has_later_effect = file.exprs_in(site.body()).into_iter().any(|expr| {
        file.range(expr).start >= file.range(site.stmt).end
            && !step_is_harmless(site, expr)
            && !matches!(file[expr].kind, ExprKind::New(_))
    });
    if !(is_declared || site.statements_in(site.body()).iter().any(returns_null))
        || !is_absence
        || has_later_effect
        || suspect.innermost_loop().is_some()
        || suspect.others_throw()
        || suspect.is_caught()
        || method.params.iter().any(|param| param.mode == restitch_ir::ParamMode::Out)
    {
        return None;
    }
    let mut patch = Patch::new(site);
    leave(suspect, &mut patch, "return null;").ok()?;
    let title = format!("Return null when {} is null, as the method may", suspect.quoted());
    suspect.finish(patch, &title, proof::choice("the method returns null")).ok()
}

pub(super) fn throw(suspect: &Suspect) -> Result<Fix, Declined> {
    let (site, file, method) = (suspect.site, suspect.file, suspect.method());
    if let Some(reason) = objection(suspect) {
        return Err(Declined::because(reason));
    }
    let mut patch = Patch::new(site);
    let title = format!("Say what is missing when {} is null", suspect.quoted());
    if require_in_place(suspect, &mut patch).is_some() {
        return suspect.finish(patch, &title, proof::choice("it still throws, with a message"));
    }
    let copied = sibling_exception(suspect, &patch);
    let Some(exception) = copied.or_else(|| exception(suspect, &mut patch)) else {
        let reason = "the code suggests no default, and an exception would tell no more than the \
                      present one";
        return Err(Declined::because(reason));
    };
    let is_inline = site.dialect().has_null_operators
        && site.version() >= 7
        && site.has_plain_null(site.expr)
        && method.kind != MethodKind::Lambda
        && (method.expression_bodied
            || is_in_constructor_call(site)
            || !(site.runs_once(site.expr) || suspect.value.is_path()))
        && site.semantics.class_of(site.expr) != site.semantics.basics().nullable
        && suspect.value.later_uses(None).is_empty();
    if is_inline {
        let value = file.peel(with_casts(site, suspect.value.expr));
        patch.replace(
            site.with_parens(value),
            &format!("({} ?? throw {exception})", patch.code(value)),
        );
    } else {
        leave(suspect, &mut patch, &format!("throw {exception};"))?;
    }
    suspect.finish(patch, &title, proof::choice("it still throws, but another exception"))
}

/// Before Java 10, a value of an unknown type cannot be held in a variable to be tested.
fn require_in_place(suspect: &Suspect, patch: &mut Patch) -> Option<()> {
    let (site, value) = (suspect.site, suspect.value.expr);
    let has_no_name = !suspect.value.is_path()
        && site.semantics.type_of(value).is_unknown()
        && suspect.file.peel(with_casts(site, value)) == value;
    (site.pick((7..10).contains(&site.version()), false) && has_no_name).then_some(())?;
    let (text, detail) = message(suspect)?;
    let message = spell(site, &text, detail.map(|detail| patch.code(detail)));
    let (objects, range) = (patch.spell_named("java.util.Objects"), suspect.file.range(value));
    patch.insert(range.start, &format!("{objects}.requireNonNull("));
    patch.insert(range.end, &format!(", {message})"));
    Some(())
}

/// Why an exception is not what the code calls for.
fn objection(suspect: &Suspect) -> Option<&'static str> {
    let (site, method, influence) = (suspect.site, suspect.method(), suspect.influence());
    let never_throws =
        ["toString", "ToString", "hashCode", "GetHashCode", "equals", "Equals", "Dispose"];
    let is_expected = match suspect.source {
        Source::Cast => suspect.is_repeated(),
        Source::Field => suspect.is_optional(),
        _ => false,
    };
    let mut steps = suspect.file.exprs_in(site.body()).into_iter();
    Some(if suspect.handler().is_some() {
        "a new exception in a handler would hide the one being handled"
    } else if never_throws.contains(&method.name.as_str()) || method.kind == MethodKind::Finalizer {
        "its method should not throw, and the code suggests no default"
    } else if suspect.others_throw() {
        return None;
    } else if is_expected {
        "null is a normal case for it, but the code suggests no default for what it gives here"
    } else if steps.any(|step| adds_to_entry(suspect, step)) || super::maps::is_stored_back(suspect)
    {
        "a missing entry may be meant to be created, and the code does not show how"
    } else if suspect.is_caught() {
        // The handler shows that the work after a failure is meant to be given up.
        return None;
    } else if influence.other_effect_after && (suspect.is_repeated() || !influence.on_result) {
        "the code does not show whether the work after it should go on without the value"
    } else {
        return None;
    })
}

/// Runs `exit` for null, after all the effects that come before the dereference.
fn leave(suspect: &Suspect, patch: &mut Patch, exit: &str) -> Result<(), Declined> {
    let (site, file) = (suspect.site, suspect.file);
    let is_loop_test = match &file[site.stmt].kind {
        StmtKind::For(parts) => parts
            .condition
            .is_some_and(|test| site.contains(test, site.expr) && is_first_in(suspect, test)),
        StmtKind::While { condition, .. } => is_first_in(suspect, *condition),
        _ => false,
    };
    let range = file.range(site.stmt);
    let is_steady = is_loop_test
        && suspect.value.is_path()
        && !suspect.value.changes_between(range.start, range.end);
    if !(site.runs_once(site.expr) || is_steady) || is_in_constructor_call(site) {
        return Err(Declined::because(
            "no test ahead of the statement would run exactly when the dereference does",
        ));
    }
    if !site.evaluated_before(site.expr).into_iter().all(|earlier| is_harmless(site, earlier)) {
        return Err(Declined::because(
            "a test ahead of the statement would skip an effect within it",
        ));
    }
    let held = hold(suspect, patch, str::to_owned)?;
    let header = patch.layout.header("if", &suspect.test_for(&held.name, true));
    let code = held.followed_by(&patch.layout.branch(&header, exit));
    match quiet_definition(suspect) {
        Some(definition) => patch.insert_after(definition, &code),
        None => patch.insert_above(site.stmt, &code),
    }
}

/// Whether no operator of `condition` can cut the value off.
fn is_first_in(suspect: &Suspect, condition: ExprId) -> bool {
    suspect.file.exprs_in(condition).into_iter().all(|expr| match suspect.file[expr].kind {
        ExprKind::Binary {
            op: BinaryOp::And | BinaryOp::Or | BinaryOp::Coalesce, right, ..
        } => !suspect.site.contains(right, suspect.site.expr),
        ExprKind::Conditional { .. } => false,
        _ => true,
    })
}

/// The statement that assigns the variable, if only harmless declarations follow it up to the site.
fn quiet_definition(suspect: &Suspect) -> Option<StmtId> {
    let (site, file) = (suspect.site, suspect.file);
    let (definition, (list, at)) = (suspect.sole_definition()?, site.siblings(site.stmt)?);
    let start = list[..at].iter().position(|&stmt| stmt == definition)?;
    let is_quiet = |&stmt: &StmtId| {
        matches!(file[stmt].kind, StmtKind::Declare { .. })
            && file.exprs_in(stmt).into_iter().all(|expr| step_is_harmless(site, expr))
    };
    list[start + 1..at].iter().all(is_quiet).then_some(definition)
}

/// The exception that a sibling throws for the same null, with our key in place of its own.
fn sibling_exception(suspect: &Suspect, patch: &Patch) -> Option<String> {
    let (site, file) = (suspect.site, suspect.file);
    suspect.copings.iter().find_map(|coping| {
        let &Coping::Throws { exception, origin } = coping else { return None };
        let ExprKind::New(new) = &file[exception].kind else { return None };
        let ty = new.ty.as_ref()?;
        let is_unchecked =
            site.project.is_a(site.semantics.resolve(ty).class, "java.lang.RuntimeException")
                || matches!(
                    ty.name.as_str(),
                    "IllegalStateException" | "IllegalArgumentException" | "NoSuchElementException"
                );
        let is_declared = suspect.method().throws.iter().any(|thrown| thrown.name == ty.name);
        (!site.dialect().has_checked_exceptions || is_unchecked || is_declared).then_some(())?;
        let their_key = first_argument(suspect, origin).and_then(|key| site.local_of(key));
        let (start, mut code) = (file.range(exception).start, file.text(exception).to_owned());
        // A message without the key may speak of the sibling's own work.
        let names_key = file
            .exprs_in(exception)
            .into_iter()
            .any(|part| their_key.is_some() && site.local_of(part) == their_key);
        let is_general = names_key || first_argument(suspect, origin).is_none();
        (is_general && !code.contains('\n') && !code.contains("nameof")).then_some(())?;
        for part in file.exprs_in(exception).into_iter().rev() {
            match file[part].kind {
                ExprKind::Local(local) if Some(local) == their_key => {
                    let range = file.range(part);
                    let key = key(suspect).filter(|&key| is_path(site, key))?;
                    code.replace_range(
                        (range.start - start) as usize..(range.end - start) as usize,
                        &patch.code(key),
                    );
                }
                ExprKind::Local(_) => return None,
                ExprKind::Name(_) if !is_portable(suspect, part) => return None,
                _ => {}
            }
        }
        Some(code)
    })
}

fn exception(suspect: &Suspect, patch: &mut Patch) -> Option<String> {
    let (site, file) = (suspect.site, suspect.file);
    if suspect.source == Source::Parameter {
        let name = patch.code(suspect.value.expr);
        return match file.language() {
            _ if suspect.value.is_tested() || suspect.cause.is_some() => None,
            Language::Java => {
                Some(format!("new IllegalArgumentException(\"{name} must not be null\")"))
            }
            Language::CSharp => {
                let label = if site.version() >= 6 {
                    format!("nameof({name})")
                } else {
                    format!("\"{name}\"")
                };
                Some(format!("new {}({label})", patch.spell_named("System.ArgumentNullException")))
            }
        };
    }
    let (text, detail) = message(suspect)?;
    let params = &suspect.method().params;
    let is_given = |detail| {
        site.local_of(detail).is_some_and(|local| params.iter().any(|param| param.local == local))
    };
    let reads_input = suspect.source == Source::Library
        && matches!(
            last_name(file, suspect.origin).as_deref(),
            Some("readLine" | "list" | "listFiles")
        )
        && suspect.method().throws.iter().any(|thrown| thrown.name == "IOException");
    let ty = match (site.file.language(), detail.is_some_and(is_given)) {
        (Language::Java, _) if reads_input => "IOException".to_owned(),
        (Language::Java, true) => "IllegalArgumentException".to_owned(),
        (Language::Java, false) => "IllegalStateException".to_owned(),
        (Language::CSharp, true) => patch.spell_named("System.ArgumentException"),
        (Language::CSharp, false) => patch.spell_named("System.InvalidOperationException"),
    };
    Some(format!("new {ty}({})", spell(site, &text, detail.map(|detail| patch.code(detail)))))
}
