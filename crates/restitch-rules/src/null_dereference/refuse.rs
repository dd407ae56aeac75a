//! Throws, where the code already refuses such input, and in the way that it does.

use restitch_analysis::Class;
use restitch_core::{Declined, Fix};
use restitch_ir::{ExprId, ExprKind, Literal, MethodKind, New, StmtId, StmtKind, TypeRef};

use super::message::{first_argument, key, message};
use super::naming::is_in_constructor_call;
use super::omission::adds_to_entry;
use super::siblings::{Coping, is_portable};
use super::suspect::{Source, Suspect};
use super::usage::{is_path, last_name, link, null_test, with_casts};
use super::words::WORDS;
use super::{contract, leave, proof};
use crate::edit::Patch;

/// A library's null for a failed read, from which the method would go on to a result.
pub(super) fn report_failed_read(suspect: &Suspect) -> Option<Fix> {
    let (site, file, names) = (suspect.site, suspect.file, &WORDS.names);
    let name = last_name(file, suspect.origin).filter(|_| suspect.source == Source::Library)?;
    let is_declared =
        suspect.method().throws.iter().any(|it| matches!(&*it.name, "IOException" | "Exception"));
    let mut patch = Patch::new(site);
    let text = if names.lists_folder.contains(name.as_str()) {
        let probes = |it: ExprId| {
            last_name(file, it).is_some_and(|it| names.probes_folder.contains(it.as_str()))
        };
        // A method that asks whether the folder is there can do without it.
        let is_needed =
            suspect.influence().on_result && !file.exprs_in(site.body()).into_iter().any(probes);
        let folder = link(file, suspect.origin).filter(|it| is_needed && is_path(site, it.0))?.0;
        format!("\"Cannot list \" + {}", patch.code(folder))
    } else {
        (is_declared && names.reads_line.contains(name.as_str()))
            .then(|| "\"Unexpected end of input\"".to_owned())?
    };
    let mut exception = format!("new {}({text})", patch.spell_named("java.io.IOException"));
    if !is_declared {
        exception =
            format!("new {}({exception})", patch.spell_named("java.io.UncheckedIOException"));
    }
    (site.version() >= 8 && suspect.handler().is_none()).then_some(())?;
    leave::before_use(suspect, &mut patch, &format!("throw {exception};")).ok()?;
    let title = format!("Report the failed read when {} is null", suspect.quoted());
    suspect.finish(patch, &title, proof::choice("the failure is reported as one of input")).ok()
}

/// `None` if the code shows no way of refusing such a value.
pub(super) fn throw(suspect: &Suspect) -> Option<Result<Fix, Declined>> {
    let mut patch = Patch::new(suspect.site);
    let near = sibling_exception(suspect, &patch).or_else(|| own_exception(suspect, &patch));
    let exception = near.or_else(|| other_callers_exception(suspect, &mut patch))?;
    Some(match objection(suspect) {
        Some(reason) => Err(Declined::because(reason)),
        None => place(suspect, &mut patch, &exception).and_then(|()| {
            let title = format!("Refuse a null {}, as the code refuses the like", suspect.quoted());
            suspect.finish(patch, &title, proof::choice("it throws the code's own exception"))
        }),
    })
}

fn place(suspect: &Suspect, patch: &mut Patch, exception: &str) -> Result<(), Declined> {
    let (site, method) = (suspect.site, suspect.method());
    let is_inline = site.dialect().has_null_operators
        && site.version() >= 7
        && site.has_plain_null(site.expr)
        && method.kind != MethodKind::Lambda
        && (method.expression_bodied
            || is_in_constructor_call(site)
            || !(site.runs_once(site.expr) || suspect.value.is_path()))
        && site.semantics.class_of(site.expr) != site.semantics.basics().nullable
        && suspect.value.later_uses(None).is_empty();
    if !is_inline {
        return leave::before_use(suspect, patch, &format!("throw {exception};"));
    }
    let value = site.file.peel(with_casts(site, suspect.value.expr));
    patch
        .replace(site.with_parens(value), &format!("({} ?? throw {exception})", patch.code(value)));
    Ok(())
}

/// Why an exception is not what the code calls for.
pub(super) fn objection(suspect: &Suspect) -> Option<&'static str> {
    let (site, method, influence) = (suspect.site, suspect.method(), suspect.influence());
    let is_expected = match suspect.source {
        Source::Cast => suspect.is_repeated(),
        Source::Field => suspect.is_shown_optional(),
        _ => false,
    };
    let mut steps = suspect.file.exprs_in(site.body()).into_iter();
    Some(if suspect.handler().is_some() {
        "a new exception in a handler would hide the one being handled"
    } else if WORDS.names.never_throws.contains(method.name.as_str())
        || method.kind == MethodKind::Finalizer
    {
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
    } else if !influence.other_effects.is_empty() && (suspect.is_repeated() || !influence.on_result)
    {
        "the code does not show whether the work after it should go on without the value"
    } else {
        return None;
    })
}

/// What a sibling throws for the same null, if that needs nothing of the sibling's but its key.
fn sibling_exception(suspect: &Suspect, patch: &Patch) -> Option<String> {
    let (site, file) = (suspect.site, suspect.file);
    suspect.copings.iter().find_map(|coping| {
        let &Coping::Throws { exception, origin } = coping else { return None };
        let ExprKind::New(new) = &file[exception].kind else { return None };
        let ty = new.ty.as_ref().filter(|ty| may_be_thrown(suspect, ty))?;
        let their_key = first_argument(suspect, origin);
        let argument = |given: ExprId| match their_key {
            // A message about a key speaks of the sibling's own work, or shows the key.
            Some(theirs) if site.same_value(given, theirs) => Some(patch.code(key(suspect)?)),
            Some(_) if is_text(suspect, given) => None,
            _ => is_portable(suspect, given)
                .then(|| patch.code(given))
                .filter(|it| !it.contains("nameof")),
        };
        let copied: Option<Vec<_>> = new.args.iter().map(|it| argument(it.value)).collect();
        let arguments = copied.map(|all| all.join(", ")).or_else(|| with_message(suspect, new))?;
        Some(format!("new {}({arguments})", patch.code_at(ty.range)))
    })
}

/// What callers in other files throw, if it is one of the platform's that take a message.
fn other_callers_exception(suspect: &Suspect, patch: &mut Patch) -> Option<String> {
    let qualified = suspect.copings.iter().find_map(|coping| match coping {
        Coping::ThrowsElsewhere(name) => WORDS.exceptions.get(name.as_str()),
        _ => None,
    })?;
    Some(format!("new {}({})", patch.spell_named(qualified), message(suspect)?))
}

/// The exception that the method promises for an absence, or throws for input like this.
fn own_exception(suspect: &Suspect, patch: &Patch) -> Option<String> {
    let (site, file) = (suspect.site, suspect.file);
    let is_input = suspect.source == Source::Parameter || suspect.is_keyed_by_parameter();
    let is_parameter =
        |it| suspect.method().params.iter().any(|param| site.local_of(it) == Some(param.local));
    let thrown = |stmt: StmtId| {
        let StmtKind::If { condition, then, .. } = file[stmt].kind else { return None };
        let StmtKind::Throw(Some(thrown)) = file[*site.statements(then).last()?].kind else {
            return None;
        };
        let ExprKind::New(new) = &file[thrown].kind else { return None };
        let parts = file.exprs_in(condition);
        let tested =
            parts.iter().find_map(|&it| null_test(site, it).filter(|it| it.1)).map(|it| it.0);
        let refuses_argument = tested.map_or(parts.into_iter().any(is_parameter), is_parameter);
        let ty = new.ty.as_ref().filter(|ty| may_be_thrown(suspect, ty))?;
        let is_for_arguments = ty.name.contains("Argument");
        let is_alike = match ty.name.as_str() {
            "ArgumentNullException" => suspect.source == Source::Parameter,
            "NullPointerException" | "ArgumentOutOfRangeException" => false,
            _ if refuses_argument || is_for_arguments => is_input,
            _ => tested.is_some(),
        };
        Some(format!(
            "new {}({})",
            patch.code_at(ty.range),
            with_message(suspect, new).filter(|_| is_alike)?
        ))
    };
    let documented = || {
        let name = contract::documented_exception(site)?;
        let class = site.project.resolve_class(site.semantics.scope(), name.into(), 0);
        let is_declared = suspect.method().throws.iter().any(|it| it.name == name);
        let is_fit = !name.contains("Argument") || is_input;
        let is_usable =
            takes_message(suspect, class) && (is_declared || is_unchecked(suspect, class, name));
        let text = if name.ends_with("ArgumentNullException") {
            parameter_name(suspect)?
        } else {
            message(suspect)?
        };
        (is_fit && is_usable).then(|| format!("new {name}({text})"))
    };
    site.statements_in(site.body()).into_iter().find_map(thrown).or_else(documented)
}

/// Our own arguments for an exception that `example` shows to take a text.
fn with_message(suspect: &Suspect, example: &New) -> Option<String> {
    if example.ty.as_ref()?.name == "ArgumentNullException" {
        return parameter_name(suspect);
    }
    let takes_text = match &*example.args {
        [only] => is_text(suspect, only.value),
        [first, name] => {
            is_text(suspect, first.value) && suspect.file.text(name.value).starts_with("nameof")
        }
        _ => false,
    };
    message(suspect).filter(|_| takes_text)
}

fn parameter_name(suspect: &Suspect) -> Option<String> {
    let name = suspect.file.text(suspect.value.expr);
    let code =
        if suspect.site.version() >= 6 { format!("nameof({name})") } else { format!("\"{name}\"") };
    (suspect.source == Source::Parameter).then_some(code)
}

/// A message, as opposed to a key that happens to be a string.
fn is_text(suspect: &Suspect, expr: ExprId) -> bool {
    let file = suspect.file;
    let is_written = |it: ExprId| {
        matches!(file[it].kind, ExprKind::Literal(Literal::String) | ExprKind::Interpolated(_))
    };
    match &file[expr].kind {
        &ExprKind::Binary { left, right, .. } => is_text(suspect, left) || is_text(suspect, right),
        ExprKind::Call(call) => call.name.eq_ignore_ascii_case("format"),
        _ => is_written(expr),
    }
}

fn takes_message(suspect: &Suspect, class: Class) -> bool {
    let (project, Class::Project(ty)) = (suspect.site.project, class) else { return true };
    project.methods_named(ty, "new".into()).iter().any(|&it| {
        project[it].params.len() == 1
            && project.param_type(it, 0).class == suspect.site.semantics.basics().string
    })
}

fn may_be_thrown(suspect: &Suspect, ty: &TypeRef) -> bool {
    let is_declared =
        suspect.method().throws.iter().any(|it| it.name == ty.name || it.name == "Exception");
    is_declared || is_unchecked(suspect, suspect.site.semantics.resolve(ty).class, &ty.name)
}

fn is_unchecked(suspect: &Suspect, class: Class, name: &str) -> bool {
    let (site, method) = (suspect.site, suspect.method());
    // A method that declares nothing, and catches nothing, throws no checked exception.
    let is_thrown_here = method.throws.is_empty()
        && method.kind != MethodKind::Lambda
        && !site
            .statements_in(site.body())
            .into_iter()
            .any(|it| matches!(site.file[it].kind, StmtKind::Try(_)))
        && site.file.text(site.body()).contains(&format!("throw new {name}("));
    !site.dialect().has_checked_exceptions
        || is_thrown_here
        || site.project.is_a(class, "java.lang.RuntimeException")
        || WORDS.exceptions.contains_key(name)
}
