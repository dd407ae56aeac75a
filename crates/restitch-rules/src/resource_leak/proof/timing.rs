//! Whether anything can tell that a close, or the acquisition, happens at another time.

use restitch_analysis::{Fact, Target};
use restitch_core::TextRange;
use restitch_ir::{ExprId, ExprKind, Literal, Modifiers, StmtId, StmtKind};

use super::closer::is_in_close;
use super::escape::Reach;
use super::origin::Origin;
use super::{Objection, doubt};
use crate::fault_text::quote;
use crate::resource_leak::closing::Closing;
use crate::resource_leak::resource::{Holder, Resource};
use crate::resource_leak::values::mentions;
use crate::site::Site;

type Checked = Result<(), Objection>;

/// What the patch moves past each other does not interact.
pub(super) fn check_order(resource: &Resource, origin: &Origin, range: TextRange) -> Checked {
    let (site, file, label) = (resource.site, resource.site.file, resource.label());
    if let Some(operand) = overtaken_operand(resource) {
        return Err(doubt(format!("{label} is now opened before {}", quote(file.text(operand)))));
    }
    for stmt in site.statements_in(site.body()) {
        let StmtKind::Declare { variables, using: Some(_) } = &file[stmt].kind else { continue };
        let (list, at) = site.list_around(stmt);
        let is_closed_later =
            |&close: &ExprId| list[at..].iter().any(|&it| site.contains(it, close));
        if !range.contains(file.range(stmt))
            || !resource.lifetime.closes.iter().any(is_closed_later)
        {
            continue;
        }
        for variable in variables {
            let mut other = Origin::default();
            let is_known = variable.value.is_some_and(|value| other.add(site, value).is_ok());
            if !is_known || origin.is_buffered && other.is_buffered {
                let name = file[variable.local].name;
                return Err(doubt(format!("{label} is now closed after `{name}`, not before it")));
            }
        }
    }
    Ok(())
}

/// An operand that ran before an unnamed resource was opened, and may give another value after.
fn overtaken_operand(resource: &Resource) -> Option<ExprId> {
    let (site, file) = (resource.site, resource.site.file);
    let inside = file.exprs_in(resource.expr);
    let runs_code = inside.iter().any(|&expr| {
        site.is_written(expr)
            || !matches!(site.semantics.target(expr), Target::Library(_))
                && !site.step_is_effect_free(expr)
    });
    let may_differ = |&expr: &ExprId| match (&file[expr].kind, site.semantics.target(expr)) {
        (_, Target::Type) => false,
        (&ExprKind::Local(local), _) => {
            inside.iter().any(|&it| site.local_of(it) == Some(local) && site.is_written(it))
        }
        (_, Target::Field(field)) if site.project[field].getter.is_none() => {
            runs_code && !site.project[field].modifiers.has(Modifiers::FINAL)
        }
        (&ExprKind::Member { object, .. }, _) => site.semantics.target(object) != Target::Type,
        (ExprKind::Index { .. }, _) => runs_code,
        (kind, target) => matches!(kind, ExprKind::Call(_)) || matches!(target, Target::Field(_)),
    };
    let earlier = site.evaluated_before(resource.expr).into_iter();
    let earlier = earlier.filter(|&it| resource.holder == Holder::Unnamed && !site.is_written(it));
    earlier.flat_map(|operand| file.exprs_in(operand)).find(may_differ)
}

/// A close that writes a buffer is safe where the buffer is empty. After a failure it is safe too if
/// the file has lost its old contents anyway, and no code has repaired it by then.
pub(super) fn check_buffer(
    resource: &Resource,
    origin: &Origin,
    reach: &Reach,
    range: TextRange,
) -> Checked {
    let site = resource.site;
    let is_holder = |expr| resource.local().is_some_and(|local| site.local_of(expr) == Some(local));
    let pending = reach.writes.iter().find(|&&write| !is_flushed(site, write, &is_holder));
    let Some(&write) = pending.filter(|_| !flushes_itself(site, resource.expr)) else {
        return Ok(());
    };
    let label = resource.label();
    if !is_always_closed(resource) {
        return Err(unflushed(&label, site.file.text(write)));
    }
    if origin.keeps_contents {
        return Err(doubt(format!(
            "after a failure, closing {label} puts unfinished data into a file that was intact"
        )));
    }
    match cleanup(resource, reach, range) {
        Some(call) => {
            let call = quote(site.file.source.slice(call));
            Err(doubt(format!("after a failure, {label} now writes its buffer later than {call}")))
        }
        None => Ok(()),
    }
}

pub(super) fn unflushed(label: &str, write: &str) -> Objection {
    doubt(format!("closing {label} writes what {} has left in its buffer", quote(write)))
}

/// Whether the method itself closes the resource on every path that does not fail.
pub(super) fn is_always_closed(resource: &Resource) -> bool {
    let (site, lifetime) = (resource.site, &resource.lifetime);
    let sources = resource.sources();
    let is_whole = |&close: &ExprId| {
        is_in_close(site, close) && !sources.iter().any(|&inner| mentions(site, close, inner))
    };
    !lifetime.leaks_on_normal_path
        && lifetime.closes.first().is_some_and(is_whole)
        && lifetime.closes.iter().all(|&close| is_in_close(site, close))
}

/// `new StreamWriter(path) { AutoFlush = true }`
pub(super) fn flushes_itself(site: &Site, value: ExprId) -> bool {
    let ExprKind::New(new) = &site.file[site.file.peel(value)].kind else { return false };
    let switches = site.project.described_members(site.semantics.class_of(value));
    let switches: Vec<_> = switches.filter(|it| it.has(Fact::Flushes)).map(|it| it.name).collect();
    let is_switch = |expr: ExprId| matches!(site.file[expr].kind, ExprKind::Member { name, .. } if switches.contains(&name));
    !site.file.exprs.iter().any(|(expr, _)| is_switch(expr))
        && new.initializers.iter().any(|entry| {
            entry.member.is_some_and(|name| switches.contains(&name))
                && matches!(site.file[entry.value].kind, ExprKind::Literal(Literal::Bool(true)))
        })
}

/// Whether every path from `write` that does not fail flushes or closes the holder next.
pub(super) fn is_flushed(site: &Site, write: ExprId, is_holder: &dyn Fn(ExprId) -> bool) -> bool {
    let file = site.file;
    let flushes = |stmt: StmtId| {
        let StmtKind::Expr(mut expr) = file[stmt].kind else { return false };
        if let ExprKind::Await(task) = file[expr].kind {
            expr = task;
        }
        matches!(&file[expr].kind, ExprKind::Call(call) if call.receiver.is_some_and(is_holder))
            && site.semantics.library_member(expr).is_some_and(|it| it.has(Fact::Flushes))
    };
    let replaces = |stmt: StmtId| {
        file.exprs_in(stmt).into_iter().any(|expr| is_holder(expr) && site.is_written(expr))
    };
    for stmt in site.enclosing(write) {
        let (list, at) = site.list_around(stmt);
        for &next in &list[at..] {
            if flushes(next) {
                return true;
            }
            if !site.exits(next).is_empty() || replaces(next) {
                return false;
            }
        }
    }
    false
}

/// Code in `range` that may change the file on the way to a failure, or goes on after one.
fn cleanup(resource: &Resource, reach: &Reach, range: TextRange) -> Option<TextRange> {
    let (site, file) = (resource.site, resource.site.file);
    let on_failure = |stmt: StmtId| match &file[stmt].kind {
        StmtKind::Try(parts) => {
            parts.catches.iter().map(|catch| catch.body).chain(parts.finally).collect()
        }
        StmtKind::Block(list) if !site.contains(stmt, resource.expr) => match list.split_last() {
            Some((&last, earlier)) if matches!(file[last].kind, StmtKind::Throw(_)) => {
                earlier.to_vec()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    };
    let mut inside = site.statements_in(site.body());
    inside.retain(|&stmt| range.contains(file.range(stmt)) && Closing::of(site, stmt).is_none());
    let recovery = inside.iter().find_map(|&stmt| match &file[stmt].kind {
        StmtKind::Try(parts) => parts.catches.iter().find(|catch| site.completes(catch.body)),
        _ => None,
    });
    let exprs = inside.iter().copied().flat_map(on_failure).flat_map(|stmt| file.exprs_in(stmt));
    let mut calls = exprs.filter(|&expr| matches!(file[expr].kind, ExprKind::Call(_)));
    let call = calls.find(|&call| {
        !site.step_is_effect_free(call) && !reach.writes.contains(&call) && !is_in_close(site, call)
    });
    call.map(|call| file.range(call)).or(recovery.map(|catch| catch.range))
}
