//! Whether anything can tell that a close, or the acquisition, happens at another time.

use restitch_analysis::{Class, Fact, Operand, Target};
use restitch_core::{Language, TextRange};
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Modifiers, Node, StmtId, StmtKind};

use super::origin::Origin;
use super::{Checked, Objection, doubt};
use crate::fault_text::quote;
use crate::resource_leak::extent::is_computed;
use crate::resource_leak::reach::Reach;
use crate::resource_leak::resource::{Holder, Resource};
use crate::site::{Proof, Site, prove};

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

/// An operand that ran before an unnamed resource was opened, and may give another value after;
/// or a call that the compiler may drop with its arguments.
fn overtaken_operand(resource: &Resource) -> Option<ExprId> {
    let (site, file) = (resource.site, resource.site.file);
    let inside = file.exprs_in(resource.expr);
    let runs_code = inside.iter().any(|&expr| {
        site.is_written(expr)
            || !matches!(site.semantics.target(expr), Target::Library(_))
                && !site.step_is_effect_free(expr)
    });
    let is_steady = |expr: ExprId| match (&file[expr].kind, site.semantics.target(expr)) {
        (_, Target::Type)
        | (
            ExprKind::Literal(_) | ExprKind::This(_) | ExprKind::Paren(_) | ExprKind::TypeOf(_),
            _,
        ) => true,
        (&ExprKind::Local(local), _) => {
            !inside.iter().any(|&it| site.local_of(it) == Some(local) && site.is_written(it))
        }
        (&ExprKind::Member { object, .. }, _)
            if site.semantics.target(object) != Target::Type
                && !matches!(file[object].kind, ExprKind::This(_)) =>
        {
            false
        }
        (ExprKind::Name(_) | ExprKind::Member { .. }, Target::Field(field)) => {
            let decl = &site.project[field];
            decl.getter.is_none() && (!runs_code || decl.modifiers.has(Modifiers::FINAL))
        }
        (ExprKind::Name(_) | ExprKind::Member { .. }, _) => !runs_code,
        (ExprKind::Binary { op: BinaryOp::Add, .. }, _) => is_computed(site, expr),
        (ExprKind::New(new), Target::Library(_)) => new.args.is_empty(),
        _ => false,
    };
    let is_call_dropped = |node: Node| {
        let Node::Expr(call) = node else { return None };
        let is_optional = match site.semantics.target(call) {
            Target::Method(method) => {
                let decl = &site.project[method];
                decl.annotations.iter().any(|it| it.name == "Conditional")
                    || decl.modifiers.has(Modifiers::PARTIAL)
            }
            _ => site
                .semantics
                .library_member(call)
                .is_some_and(|it| it.has(Fact::Asserts(Operand::Arg(0)))),
        };
        (is_optional || initializes_class(site, call)).then_some(call)
    };
    let earlier =
        site.evaluated_before(resource.expr).into_iter().filter(|&it| !site.is_written(it));
    let mut operands = earlier.flat_map(|operand| file.exprs_in(operand));
    let overtaken = operands.find(|&it| !is_steady(it) || initializes_class(site, it));
    let overtaken =
        overtaken.or_else(|| site.ancestors(resource.expr).into_iter().find_map(is_call_dropped));
    overtaken.filter(|_| resource.holder == Holder::Unnamed)
}

/// Whether `expr` may be the first use of a class whose static initialisers run code.
fn initializes_class(site: &Site, expr: ExprId) -> bool {
    let (project, semantics) = (site.project, &site.semantics);
    let used = match (&site.file[expr].kind, semantics.target(expr), semantics.class_of(expr)) {
        (ExprKind::New(_), _, Class::Project(id)) => id,
        (_, Target::Field(field), _) if project[field].modifiers.has(Modifiers::STATIC) => {
            project.owner_of_field(field)
        }
        _ => return false,
    };
    let has_begun = match site.file.language() {
        Language::Java => used == semantics.owner,
        Language::CSharp => false,
    };
    !has_begun && project.initializers_with_code(used).next().is_some()
}

/// No new close finds data in a buffer, or ends what others can notice. That holds after an
/// exception too, unless the file has lost its old contents anyway and the run ends there.
pub(super) fn check_effect(resource: &Resource, origin: &Origin, reach: &Reach) -> Checked {
    let (site, label) = (resource.site, resource.label());
    let is_discarded =
        matches!(site.file[resource.stmt].kind, StmtKind::Expr(it) if it == resource.expr);
    let only_makes_file = is_discarded && origin.is_buffered;
    if origin.is_held && !only_makes_file && reach.new_closes.iter().any(|close| !close.is_idle) {
        return Err(ends_hold(&label));
    }
    let writing = reach.new_closes.iter().filter_map(|it| Some((it.after_failure, it.unflushed?)));
    match writing.min().filter(|_| origin.is_buffered) {
        Some((false, write)) => Err(unflushed(&label, site.file.text(write))),
        Some((true, _)) if !origin.keeps_contents && failure_ends_run(site).is_ok() => Ok(()),
        Some((true, write)) => {
            let reason = unflushed(&label, site.file.text(write)).reason;
            Err(doubt(format!("after an exception, {reason}")))
        }
        None => Ok(()),
    }
}

/// No code of the project runs after an exception in the method of `site`, or tidies up before one.
fn failure_ends_run(site: &Site) -> Proof {
    let is_plain = |at: &Site, stmt: StmtId| match at.file[stmt].kind {
        StmtKind::Try(_) | StmtKind::Using { .. } | StmtKind::Declare { using: Some(_), .. } => {
            false
        }
        StmtKind::Throw(_) => at.list_around(stmt).1 == 0 || at.method != site.method,
        _ => true,
    };
    site.up_the_stack(&|at| {
        let mut statements = at.statements_in(at.body()).into_iter();
        prove(at.lets_exceptions_pass() && statements.all(|stmt| is_plain(at, stmt)), "")
    })
}

pub(super) fn ends_hold(label: &str) -> Objection {
    doubt(format!("closing {label} ends a session or a lock that other code may rely on"))
}

pub(super) fn unflushed(label: &str, write: &str) -> Objection {
    doubt(format!("closing {label} writes what {} has left in its buffer", quote(write)))
}

/// `new StreamWriter(path) { AutoFlush = true }`
pub(super) fn flushes_itself(site: &Site, value: ExprId) -> bool {
    let ExprKind::New(new) = &site.file[site.file.peel(value)].kind else { return false };
    let switches = site.project.described_members(site.semantics.class_of(value));
    let switches: Vec<_> = switches.filter(|it| it.has(Fact::Flushes)).map(|it| it.name).collect();
    new.initializers.iter().any(|entry| {
        entry.member.is_some_and(|name| switches.contains(&name))
            && matches!(site.file[entry.value].kind, ExprKind::Literal(Literal::Bool(true)))
    })
}
