//! What an expression or a type says about ownership.

use restitch_analysis::{Class, Fact, FaultKind, Operand, Target, Trait, Type};
use restitch_ir::{ExprId, ExprKind, Literal, LocalId, Node, StmtId, StmtKind};

use crate::site::Site;

/// The statement `x = value;` whose target is `write`.
pub(super) fn assignment(site: &Site, write: ExprId) -> Option<(StmtId, ExprId)> {
    let assign = site.parent_expr(write)?;
    match (&site.file[assign].kind, site.parents.of(assign)?) {
        (&ExprKind::Assign { op: None, value, .. }, Node::Stmt(stmt))
            if matches!(site.file[stmt].kind, StmtKind::Expr(_)) =>
        {
            Some((stmt, value))
        }
        _ => None,
    }
}

pub(super) fn mentions(site: &Site, node: impl Into<Node>, local: LocalId) -> bool {
    site.file.exprs_in(node).into_iter().any(|expr| site.local_of(expr) == Some(local))
}

/// `x = x.open()`
pub(super) fn reopens(site: &Site, local: LocalId, value: ExprId) -> bool {
    matches!(&site.file[site.file.peel(value)].kind, ExprKind::Call(call)
        if call.receiver.is_some_and(|receiver| site.local_of(receiver) == Some(local)))
}

pub(super) fn is_null(site: &Site, expr: ExprId) -> bool {
    let kind = &site.file[site.file.peel(expr)].kind;
    matches!(kind, ExprKind::Literal(Literal::Null | Literal::Default))
}

/// Whether `value` is null, or something new that the code around it has to close.
pub(super) fn is_own(site: &Site, value: ExprId) -> bool {
    let value = site.file.peel(value);
    match &site.file[value].kind {
        ExprKind::Conditional { then, otherwise, .. } => {
            is_own(site, *then) && is_own(site, *otherwise)
        }
        ExprKind::Cast { value, .. } | ExprKind::As { value, .. } | ExprKind::Await(value) => {
            is_own(site, *value)
        }
        ExprKind::New(_) => true,
        ExprKind::Call(call) => {
            let is_reported = || {
                let mut faults = site.analysis.faults(site.method.file).iter();
                faults.any(|fault| {
                    fault.site == value && !matches!(fault.kind, FaultKind::Null { .. })
                })
            };
            let is_same_call = || {
                matches!(&site.file[site.expr].kind, ExprKind::Call(other) if other.name == call.name)
                    && site.semantics.target(site.expr) == site.semantics.target(value)
            };
            site.semantics.library_member(value).is_some_and(|member| member.has(Fact::Opens))
                || is_same_call()
                || is_reported()
        }
        _ => is_null(site, value),
    }
}

/// The argument that the library wrapper `expr` closes with itself.
pub(super) fn wrapped_argument(site: &Site, expr: ExprId) -> Option<ExprId> {
    let args = match &site.file[expr].kind {
        ExprKind::New(new) => &new.args,
        ExprKind::Call(call) => &call.args,
        _ => return None,
    };
    site.semantics.library_member(expr)?.facts.iter().find_map(|fact| match *fact {
        Fact::Wraps(Operand::Arg(at)) => args.get(usize::from(at)).map(|arg| arg.value),
        _ => None,
    })
}

pub(super) fn may_give_null(site: &Site, value: ExprId) -> bool {
    let value = site.file.peel(value);
    match (&site.file[value].kind, site.semantics.target(value)) {
        (ExprKind::Conditional { then, otherwise, .. }, _) => {
            may_give_null(site, *then) || may_give_null(site, *otherwise)
        }
        (ExprKind::Cast { value, .. } | ExprKind::Await(value), _) => may_give_null(site, *value),
        (ExprKind::New(_), _) => false,
        _ if site.may_skip(value) => true,
        (_, Target::Library(id)) => site.project.library().member(id).has(Fact::Nullable),
        (_, Target::Method(method) | Target::Extension(method)) => {
            let file = site.project.file(method.file);
            file[method.index].body.is_some_and(|body| {
                let mut exprs = file.exprs_in(body).into_iter();
                exprs.any(|expr| match &file[expr].kind {
                    ExprKind::Call(call) => call.name.ends_with("AsStream"),
                    kind => matches!(kind, ExprKind::Literal(Literal::Null)),
                })
            })
        }
        _ => true,
    }
}

/// A number, a string or an array of them cannot reach back to where it was read from.
pub(super) fn is_inert(site: &Site, ty: &Type) -> bool {
    let (project, basics) = (site.project, site.semantics.basics());
    let has = |wanted| project.has_trait(ty.class, wanted);
    let is_library = matches!(ty.class, Class::Library(_));
    if has(Trait::Lazy) || has(Trait::Task) || has(Trait::Closeable) {
        return false;
    }
    match ty.args() {
        [] => {
            ty.class == basics.string || is_library && (has(Trait::Value) || has(Trait::Immutable))
        }
        args => {
            let is_eager = ty.class == basics.array
                || ty.class == basics.nullable
                || project.class_name(ty.class).is_some_and(|name| {
                    ["List", "Set", "Map", "Dictionary"].iter().any(|end| name.ends_with(end))
                });
            is_eager && args.iter().all(|arg| is_inert(site, arg))
        }
    }
}

/// Whether `value` is of a kind that often goes on reading from its source.
pub(super) fn may_read_later(site: &Site, value: ExprId) -> bool {
    let class = site.semantics.class_of(value);
    let name = site.project.class_name(class).unwrap_or_default();
    site.project.needs_closing(class)
        || [Trait::Lazy, Trait::Task].into_iter().any(|kind| site.project.has_trait(class, kind))
        || ["Iterator", "Iterable", "Enumeration", "Enumerator", "Enumerable", "Reader", "Parser"]
            .iter()
            .any(|end| name.ends_with(end))
}
