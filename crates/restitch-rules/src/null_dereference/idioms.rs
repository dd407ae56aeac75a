//! Mistakes with one well-known remedy: `equals(null)`, an `equals` that fails on null, and a
//! delegate that is called with nobody behind it.

use restitch_analysis::{Target, Trait};
use restitch_core::{Declined, Fix, TextRange, Unproven};
use restitch_ir::{
    Arg, BinaryOp, ExprId, ExprKind, FieldKind, MethodKind, StmtId, StmtKind, UnaryOp,
};

use super::naming::stands_alone;
use super::proof;
use super::siblings::is_statement;
use super::suspect::{Source, Suspect};
use super::usage::{Usage, is_harmless, is_null, with_casts};
use crate::edit::Patch;
use crate::site::prove;

pub(super) fn is_equals(name: &str) -> bool {
    matches!(name, "equals" | "Equals")
}

/// `x.equals(null)` becomes `x == null`.
pub(super) fn equals_null(suspect: &Suspect) -> Option<Fix> {
    let (site, file, (user, call)) = (suspect.site, suspect.file, suspect.call()?);
    matches!(&*call.args, [arg] if is_equals(&call.name) && is_null(file, arg.value))
        .then_some(())?;
    let is_not =
        |&parent: &ExprId| matches!(file[parent].kind, ExprKind::Unary { op: UnaryOp::Not, .. });
    let negation = site.parent_expr(user).filter(is_not);
    let whole = negation.unwrap_or(user);
    let mut patch = Patch::new(site);
    (!patch.has_comment(file.range(whole)) && !is_statement(site, whole)).then_some(())?;
    let test = suspect.test_for(&patch.code(call.receiver?), negation.is_none());
    let is_operand = site.parent_expr(whole).is_some_and(|parent| {
        use BinaryOp::{And, Or};
        matches!(
            file[parent].kind,
            ExprKind::Binary { op: And | Or, .. } | ExprKind::Conditional { .. }
        )
    });
    let is_bare = is_operand || stands_alone(site, whole);
    patch.replace(whole, &if is_bare { test } else { format!("({test})") });
    let proof = proof::has_standard_equals(site, call.receiver?)
        .and_then(|()| proof::fails_on_null(suspect, suspect.value.expr))
        .and_then(|()| proof::can_be_tested(suspect));
    suspect.finish(patch, "Compare with null directly", proof).ok()
}

/// The contract of `equals` dictates false for null, and for an object of another type.
pub(super) fn equals_contract(suspect: &Suspect) -> Option<Fix> {
    let (site, file, method) = (suspect.site, suspect.file, suspect.method());
    let [param] = &*method.params else { return None };
    let compared = match file[suspect.origin].kind {
        ExprKind::As { value, .. } => value,
        _ => suspect.origin,
    };
    let returns_bool = matches!(&*method.returns.as_ref()?.name, "boolean" | "bool");
    if !is_equals(&method.name)
        || !returns_bool
        || site.local_of(compared) != Some(param.local)
        || !suspect.value.is_path()
    {
        return None;
    }
    let mut patch = Patch::new(site);
    let name = patch.code(suspect.value.expr);
    let is_plain = |expr: ExprId| {
        let kind = &file[expr].kind;
        !matches!(
            kind,
            ExprKind::Conditional { .. }
                | ExprKind::Binary { op: BinaryOp::Or | BinaryOp::Coalesce, .. }
        )
    };
    let is_last = site.statements(site.body()).last() == Some(&site.stmt);
    // The method may accept other types than that of the failed cast.
    let looks_again = |stmt: StmtId| {
        let is_again = |read| read != compared && file.range(stmt).start <= file.range(read).start;
        suspect.source == Source::Cast && site.uses_of(param.local).into_iter().any(is_again)
    };
    let fails = match file[site.stmt].kind {
        StmtKind::Return(Some(result))
            if is_plain(result) && is_last && !looks_again(site.stmt) =>
        {
            patch.insert(
                file.range(result).start,
                &format!("{} && ", suspect.test_for(&name, false)),
            );
            is_false_or_fails(suspect, result)
        }
        _ => {
            let top =
                site.statements(site.body()).into_iter().find(|&s| site.contains(s, site.expr))?;
            let is_declared =
                suspect.source == Source::Parameter || !site.contains(top, suspect.origin);
            let first = if is_declared && !looks_again(top) { top } else { site.stmt };
            (!looks_again(first) || site.runs_once(site.expr)).then_some(())?;
            let header = patch.layout.header("if", &suspect.test_for(&name, true));
            let code = patch.layout.branch(&header, "return false;");
            patch.insert_above(first, &code).ok()?;
            proof::fails_within(suspect, first)
        }
    };
    let proof = fails
        .and_then(|()| proof::is_inert(site, suspect.value.expr))
        .and_then(|()| proof::can_be_tested(suspect));
    suspect.finish(patch, "Return false for null, as the contract of equals demands", proof).ok()
}

/// For null, `condition` fails, or is false without having done anything.
fn is_false_or_fails(suspect: &Suspect, condition: ExprId) -> proof::Proof {
    let site = suspect.site;
    match suspect.file[suspect.file.peel(condition)].kind {
        ExprKind::Binary { op: BinaryOp::And, left, .. } if site.contains(left, site.expr) => {
            is_false_or_fails(suspect, left)
        }
        ExprKind::Binary { op: BinaryOp::And, left, right } => {
            site.skippable(&site.effects(left)).and_then(|()| is_false_or_fails(suspect, right))
        }
        _ => proof::fails_within(suspect, condition),
    }
}

/// In `equals` and `hashCode`, a null field is a value like any other.
pub(super) fn equality_of_field(suspect: &Suspect) -> Option<Fix> {
    let (site, file, (user, call)) = (suspect.site, suspect.file, suspect.call()?);
    if suspect.source != Source::Field
        || call.name != suspect.method().name
        || site.version() < site.pick(7, 6)
        || !suspect.value.later_uses(None).is_empty()
    {
        return None;
    }
    let mut patch = Patch::new(site);
    (!patch.has_comment(file.range(user))).then_some(())?;
    let ours = patch.code(call.receiver?);
    let code = match (call.name.as_str(), &*call.args) {
        ("equals", [theirs]) => {
            let theirs = patch.code(theirs.value);
            format!("{}.equals({ours}, {theirs})", patch.spell_named("java.util.Objects"))
        }
        ("hashCode", []) => format!("{}.hashCode({ours})", patch.spell_named("java.util.Objects")),
        ("Equals", [theirs])
            if site.semantics.class_of(site.expr) == site.semantics.basics().string =>
        {
            format!("string.Equals({ours}, {})", patch.code(theirs.value))
        }
        ("GetHashCode", []) if stands_alone(site, user) => format!("{ours}?.GetHashCode() ?? 0"),
        ("GetHashCode", []) => format!("({ours}?.GetHashCode() ?? 0)"),
        _ => return None,
    };
    patch.replace(user, &code);
    let title = format!("Let {} be null in `{}`", suspect.quoted(), call.name);
    let proof = match is_equals(&call.name) {
        // `Objects.equals` answers for identical objects itself, and knows no overload.
        true => proof::has_standard_equals(site, call.receiver?),
        false => Ok(()),
    };
    let proof = proof.and_then(|()| proof::fails_on_null(suspect, suspect.value.expr));
    suspect.finish(patch, &title, proof).ok()
}

/// A C# call of an event or delegate that may be null: the call, and the delegate's text.
pub(super) fn delegate_call(suspect: &Suspect) -> Option<(ExprId, TextRange)> {
    let (site, file) = (suspect.site, suspect.file);
    let is_field = matches!(site.semantics.target(site.expr), Target::Field(_));
    match (&file[site.expr].kind, suspect.usage) {
        _ if !site.dialect().has_delegates => None,
        (ExprKind::Call(call), usage)
            if is_field && (usage == Usage::Other || suspect.cause.is_some()) =>
        {
            Some((site.expr, TextRange::new(file.range(site.expr).start, call.name_range.end)))
        }
        (_, Usage::Receiver(user)) => {
            let is_call = match &file[user].kind {
                ExprKind::Call(call) => call.name == "Invoke" && is_delegate(suspect),
                kind => matches!(kind, ExprKind::Invoke { .. }),
            };
            is_call.then(|| (user, file.range(with_casts(site, site.expr))))
        }
        _ => None,
    }
}

fn is_delegate(suspect: &Suspect) -> bool {
    let site = suspect.site;
    is_event(suspect) || site.project.has_trait(site.semantics.class_of(site.expr), Trait::Delegate)
}

fn is_event(suspect: &Suspect) -> bool {
    matches!(suspect.site.semantics.target(suspect.origin),
        Target::Field(field) if suspect.site.project[field].kind == FieldKind::Event)
}

/// `Changed(this, e)` becomes `Changed?.Invoke(this, e)`.
pub(super) fn raise(suspect: &Suspect, call: ExprId, delegate: TextRange) -> Result<Fix, Declined> {
    let (site, file) = (suspect.site, suspect.file);
    let name = crate::fault_text::quote(file.source.slice(delegate));
    let awaited =
        site.parent_expr(call).filter(|&outer| matches!(file[outer].kind, ExprKind::Await(_)));
    if !is_statement(site, awaited.unwrap_or(call)) {
        return Err(Declined::because(format!("the result of {name} is used, and has no default")));
    }
    let is_read_later = |local| site.uses_of(local).into_iter().any(|it| !site.contains(call, it));
    if site.declared_in(call).into_iter().any(is_read_later) {
        return Err(Declined::because(format!("an argument of {name} declares a variable")));
    }
    let mut patch = Patch::new(site);
    let keeps_order = keep_effect_of_arguments(suspect, call, &mut patch).ok_or_else(|| {
        Declined::because(format!("skipping {name} would skip an effect of its arguments"))
    })?;
    let code = patch.code_at(delegate);
    if awaited.is_some() || site.version() < 6 {
        let is_local = site.local_of(site.expr).is_some();
        let handler = if is_local { code.clone() } else { patch.fresh_name(&["handler"]) };
        let mut header = patch.layout.header("if", &suspect.test_for(&handler, false));
        if !is_local {
            header = format!("var {handler} = {code};\n{header}");
            patch.replace_range(delegate, &handler);
        }
        patch.wrap(site.stmt, site.stmt, &header, "")?;
    } else {
        let is_spelt_out =
            file.source.text()[delegate.end as usize..].trim_start().starts_with('.');
        let start = delegate.end - u32::from(code.ends_with('!'));
        let operator = if is_spelt_out { "?" } else { "?.Invoke" };
        patch.replace_range(TextRange::new(start, delegate.end), operator);
    }
    let proof = match is_event(suspect) || suspect.is_shown_optional() {
        true => keeps_order.and_then(|()| {
            let method = suspect.method();
            prove(
                !(method.kind == MethodKind::Lambda && method.expression_bodied),
                "the lambda may be an expression tree, which allows no `?.`",
            )
        }),
        false => proof::choice("the call is skipped, though nothing shows that it is optional"),
    };
    suspect.finish(patch, &format!("Call {name} only if it is set"), proof)
}

/// `?.` skips the arguments, so one that has an effect is evaluated first.
fn keep_effect_of_arguments(
    suspect: &Suspect,
    call: ExprId,
    patch: &mut Patch,
) -> Option<proof::Proof> {
    let (site, file) = (suspect.site, suspect.file);
    let args = match &file[call].kind {
        ExprKind::Call(call) => &call.args,
        ExprKind::Invoke { args, .. } => args,
        _ => return None,
    };
    let Some(at) = args.iter().rposition(|arg| !is_argument_harmless(suspect, arg.value)) else {
        let may_fail = args.iter().any(|arg| may_be_converted(site, arg.value));
        return Some(prove(
            !may_fail,
            "a conversion of an argument, which may throw, is skipped too",
        ));
    };
    let is_fixed =
        |arg: &Arg| matches!(file[arg.value].kind, ExprKind::This(_) | ExprKind::Literal(_));
    let moved = args[at].value;
    // `var` gives `?:` and `switch` no type to convert their arms to.
    let has_own_type = match file[file.peel(moved)].kind {
        ExprKind::Call(_) => true,
        ExprKind::Conditional { .. } | ExprKind::Switch(_) => false,
        _ => !site.semantics.type_of(moved).is_unknown(),
    };
    let is_plain = site.version() >= 6 && is_statement(site, call) && !site.is_written(moved);
    (is_plain && has_own_type && args[..at].iter().all(is_fixed)).then_some(())?;
    let name = patch.fresh_name(&["args", "argument"]);
    patch.insert_before(site.stmt, &format!("var {name} = {};", patch.code(moved))).ok()?;
    patch.replace(moved, &name);
    Some(Err(Unproven::because("the handlers are now read after an argument that has an effect")))
}

/// By an operator of the project, or from an array to a span, which checks the array's class.
fn may_be_converted(site: &crate::site::Site, argument: ExprId) -> bool {
    let (project, class) = (site.project, site.semantics.class_of(argument));
    let is_value = |class| project.has_trait(class, restitch_analysis::Trait::Value);
    let converts = |method| {
        let from = project.param_type(method, 0).class;
        project.is_subclass(class, from) || is_value(class) && is_value(from)
    };
    let methods = project.type_ids().flat_map(|id| project.methods_of(id));
    let is_implicit = |&it: &restitch_analysis::MethodId| {
        project[it].kind == MethodKind::Operator && project[it].name == "implicit"
    };
    class == site.semantics.basics().array || methods.filter(is_implicit).any(converts)
}

/// Creating the arguments of an event is no effect worth keeping.
fn is_argument_harmless(suspect: &Suspect, argument: ExprId) -> bool {
    let file = suspect.file;
    let is_out = suspect.site.is_written(argument);
    match &file[argument].kind {
        ExprKind::New(new) => {
            let initial = new.initializers.iter().map(|entry| entry.value);
            let mut given = new.args.iter().map(|arg| arg.value).chain(initial);
            given.all(|value| is_argument_harmless(suspect, value))
        }
        _ => !is_out && is_harmless(suspect.site, argument),
    }
}
