//! What is read from a missing value has a neutral stand-in: nothing, zero, or the default case.

use restitch_analysis::{Class, Trait};
use restitch_core::{Fix, TextRange};
use restitch_ir::{BinaryOp, ExprId, ExprKind, Node, StmtKind, Switch};

use super::late::is_harmless_after;
use super::naming::{hold, stands_alone};
use super::nullable::Value;
use super::siblings::{is_statement, variable_of};
use super::suspect::{Source, Suspect};
use super::usage::{Usage, chain_end, is_null, last_name, with_casts};
use super::words::{self, WORDS};
use super::{contract, proof, skip};
use crate::edit::Patch;
use crate::site::Site;

/// A `switch` with a default has an answer for every other value.
pub(super) fn default_case(suspect: &Suspect) -> Option<Fix> {
    let (site, file) = (suspect.site, suspect.file);
    let switch = switch_on(site, site.with_parens(site.expr))?;
    let default = switch.cases.iter().find(|case| case.is_default)?;
    let is_in_other_case = |later: ExprId| {
        switch.cases.iter().any(|case| !case.is_default && case.range.contains(file.range(later)))
    };
    suspect.value.later_uses(None).into_iter().all(is_in_other_case).then_some(())?;
    let mut patch = Patch::new(site);
    if site.version() >= 21 && file.source.slice(default.range).starts_with("default") {
        patch.insert(default.range.start, "case null, ");
    } else {
        let is_text = site.semantics.class_of(site.expr) == site.semantics.basics().string;
        // A label that is a constant's name may be empty too.
        let is_filled = |pattern: &restitch_ir::Pattern| matches!(*pattern, restitch_ir::Pattern::Constant(it) if file.text(it).starts_with('"') && file.text(it).len() > 2);
        (is_text && switch.cases.iter().flat_map(|case| &case.patterns).all(is_filled))
            .then_some(())?;
        let held =
            hold(suspect, &mut patch, |name| format!("{name} == null ? \"\" : {name}")).ok()?;
        held.declare(suspect, &mut patch).ok()?;
    }
    let title = format!("Take the default case when {} is null", suspect.quoted());
    suspect.finish(patch, &title, proof::choice("it counts as one more unknown value")).ok()
}

fn switch_on<'a>(site: &Site<'a>, value: ExprId) -> Option<&'a Switch> {
    let switch = match site.parents.of(value)? {
        Node::Stmt(stmt) => {
            if let StmtKind::Switch(it) = &site.file[stmt].kind {
                it
            } else {
                return None;
            }
        }
        Node::Expr(expr) => {
            if let ExprKind::Switch(it) = &site.file[expr].kind {
                it
            } else {
                return None;
            }
        }
    };
    (switch.value == value && site.dialect().switch_refuses_null).then_some(switch)
}

/// A text for people goes on without one missing detail.
pub(super) fn in_prose(suspect: &Suspect) -> Option<Fix> {
    let end = read_from(suspect).filter(|&end| is_in_prose(suspect.site, end))?;
    let title = format!("Write the text even if {} is null", suspect.quoted());
    or_else(suspect, end, "null", &title, "the text goes on without that detail")
}

/// Whether `expr` is printed into a log, an exception or the like, and not into a key, path or query.
pub(super) fn is_in_prose(site: &Site, expr: ExprId) -> bool {
    let file = site.file;
    let is_log =
        |it: ExprId| matches!(&file[it].kind, ExprKind::Call(call) if words::logs(file, call));
    let Some(outer) = site.parent_expr(expr) else { return false };
    let is_printed = match &file[outer].kind {
        ExprKind::Interpolated(_) => true,
        ExprKind::Binary { op: BinaryOp::Add, .. } => {
            site.semantics.class_of(outer) == site.semantics.basics().string
        }
        ExprKind::Call(call) if call.receiver != Some(expr) => {
            // `println(null)` fits several overloads, and a format may need a number.
            call.args.len() > 1 && (is_log(outer) || call.name.eq_ignore_ascii_case("format"))
        }
        _ => false,
    };
    let is_for_people = |node: Node| match node {
        Node::Expr(it) if matches!(&file[it].kind, ExprKind::New(new) if new.ty.as_ref().is_some_and(|ty| words::is_log_entry(&ty.name))) => {
            true
        }
        Node::Expr(it) => {
            is_log(it) || variable_of(site, it).is_some_and(|it| words::is_prose(&file[it].name))
        }
        Node::Stmt(it) => match &file[it].kind {
            StmtKind::Try(parts) => !site.contains(parts.body, expr),
            kind => matches!(kind, StmtKind::Throw(_)),
        },
    };
    let name = site.method_of(expr).map(|it| file[it].name).unwrap_or_default();
    is_printed
        && (WORDS.names.to_text.contains(name.as_str())
            || words::is_prose(&name)
            || site.ancestors(expr).into_iter().any(is_for_people))
}

/// What is missing has no elements, and takes nothing off.
pub(super) fn zero(suspect: &Suspect) -> Option<Fix> {
    let (site, end) = (suspect.site, read_from(suspect)?);

    let is_size = last_name(suspect.file, end)
        .is_some_and(|it| WORDS.names.size.contains(it.as_str()))
        && suspect.usage == Usage::Receiver(end)
        && (suspect.is_optional() || matches!(suspect.source, Source::Lookup | Source::Callee))
        // A test in the same statement was meant to protect it.
        && suspect.file.exprs_in(site.stmt).into_iter().all(|it| suspect.value.test(it).is_none());
    let is_number = site.project.has_trait(site.semantics.class_of(end), Trait::Value);
    (is_number && (is_size || is_deduction(site, end))).then_some(())?;
    let title = format!("Count zero when {} is null", suspect.quoted());
    or_else(suspect, end, "0", &title, "what is read from it counts as zero")
}

/// Whether `amount` is only ever subtracted, perhaps as a factor, as a discount is.
fn is_deduction(site: &Site, amount: ExprId) -> bool {
    if let Some(local) = variable_of(site, amount) {
        let uses = site.uses_of(local);
        return !uses.is_empty() && uses.into_iter().all(|read| is_deduction(site, read));
    }
    site.parent_expr(amount).is_some_and(|outer| match site.file[outer].kind {
        ExprKind::Binary { op: BinaryOp::Mul, .. } => is_deduction(site, outer),
        ExprKind::Binary { op: BinaryOp::Div, left, .. } => {
            site.contains(left, amount) && is_deduction(site, outer)
        }
        // `end - start` is no deduction, so the amount must be a share of what it is taken from.
        ExprKind::Binary { op: BinaryOp::Sub, left, right } => {
            site.contains(right, amount) && is_share_of(site, right, left)
        }
        _ => false,
    })
}

fn is_share_of(site: &Site, part: ExprId, whole: ExprId) -> bool {
    let given = site.local_of(part).and_then(|local| site.declaration_of(local)?.1);
    site.file.exprs_in(given.unwrap_or(part)).into_iter().any(|it| site.same_value(it, whole))
}

/// What is read from the value is only copied or returned, and may be null there.
pub(super) fn copy_null(suspect: &Suspect) -> Option<Fix> {
    let (site, file, end) = (suspect.site, suspect.file, read_from(suspect)?);
    let class = site.semantics.class_of(end);
    let is_reference = !site.project.has_trait(class, Trait::Value)
        && (class != Class::Unknown || !site.dialect().has_properties);
    let whole = with_casts(site, end);
    let is_returned =
        site.parent_expr(whole).is_none() && matches!(file[site.stmt].kind, StmtKind::Return(_));
    let is_welcome = match site.parent_expr(whole).map(|it| &file[it].kind) {
        _ if is_returned => {
            contract::result_type(site).is_some_and(|ty| contract::may_return_null(site, ty))
                || contract::could_return_null(site)
        }
        // An entry of an object initialiser.
        Some(ExprKind::New(new)) => {
            let is_entry =
                new.initializers.iter().any(|it| it.value == whole && it.member.is_some());
            is_entry && is_reference && suspect.is_optional() && !site.nullable()
        }
        // The variable is null until it is given something.
        Some(&ExprKind::Assign { op: None, target, .. }) => {
            let first = site.local_of(target).and_then(|it| site.declaration_of(it)?.1);
            suspect.is_optional()
                && first.is_some_and(|it| is_null(file, it))
                && Value::new(site, target).is_tested()
        }
        Some(_) => false,
        None => is_reference && variable_of(site, end).is_some() && contract::takes_null(site, end),
    };
    let is_absence = suspect.source != Source::Parameter || suspect.is_optional();
    let acts =
        last_name(file, end).is_some_and(|name| words::is_vital(&name) || words::is_mutator(&name));
    (is_welcome && is_absence && !acts && !site.project.has_trait(class, Trait::Value))
        .then_some(())?;
    let title = format!("Give null when {} is null", suspect.quoted());
    or_else(suspect, end, "null", &title, "the absence is passed on")
}

/// The end of the chain that is read from the value, if its result is used.
fn read_from(suspect: &Suspect) -> Option<ExprId> {
    let (site, end) = (suspect.site, chain_end(suspect.site, suspect.value.expr));
    let is_read = matches!(suspect.usage, Usage::Receiver(_))
        && !is_statement(site, end)
        && !site.is_written(end);
    (is_read && !suspect.others_throw() && is_harmless_after(suspect, end)).then_some(end)
}

/// Makes the chain up to `end` give `fallback` for null.
fn or_else(suspect: &Suspect, end: ExprId, fallback: &str, title: &str, why: &str) -> Option<Fix> {
    let (site, mut patch) = (suspect.site, Patch::new(suspect.site));
    let range = suspect.file.range(end);
    let (open, close) = if stands_alone(site, end) { ("", "") } else { ("(", ")") };
    skip::guard_later_uses(suspect, &mut patch)?;
    if skip::make_conditional(suspect, &mut patch) {
        if fallback != "null" {
            patch.insert(range.start, open);
            patch.insert(range.end, &format!(" ?? {fallback}{close}"));
        }
    } else {
        (!site.dialect().has_null_operators
            && suspect.file.range(suspect.value.expr).start == range.start)
            .then_some(())?;
        let held = hold(suspect, &mut patch, |name| {
            format!("{open}{} ? {fallback} : {name}", suspect.test_for(name, true))
        });
        held.ok()?.declare(suspect, &mut patch).ok()?;
        patch.replace_range(TextRange::empty(range.end), close);
    }
    suspect.finish(patch, title, proof::choice(why)).ok()
}
