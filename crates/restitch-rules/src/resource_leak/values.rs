//! What an expression or a type says about ownership.

use std::rc::Rc;

use restitch_analysis::body::SourceMap;
use restitch_analysis::{
    Class, Fact, FaultKind, FieldId, LibraryMember, MethodId, Operand, Project, Semantics, Target,
    Trait, TypeId,
};
use restitch_core::{Declined, Language};
use restitch_ir::{
    Arg, ArgMode, BinaryOp, CONSTRUCTOR, ExprId, ExprKind, Literal, LocalId, Modifiers, Node,
    StmtId, StmtKind,
};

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
    alternatives(site, value).into_iter().all(|value| match &site.file[value].kind {
        ExprKind::New(_) => true,
        ExprKind::Call(call) => {
            let is_reported = || {
                let mut faults = site.analysis.faults(site.method.file);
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
        _ => false,
    })
}

/// The expressions whose value `expr` may have, past casts, choices and `await`, and without null.
pub(super) fn alternatives(site: &Site, expr: ExprId) -> Vec<ExprId> {
    let expr = site.file.peel(expr);
    let parts = match &site.file[expr].kind {
        ExprKind::Literal(Literal::Null | Literal::Default) | ExprKind::Throw(_) => vec![],
        &ExprKind::Cast { value, .. } | &ExprKind::As { value, .. } => vec![value],
        &ExprKind::Await(task) => vec![awaited_call(site, task)],
        &ExprKind::Conditional { then, otherwise, .. } => vec![then, otherwise],
        &ExprKind::Binary { op: BinaryOp::Coalesce, left, right } => vec![left, right],
        ExprKind::Switch(_) => yielded_by(site, expr),
        _ => return vec![expr],
    };
    parts.into_iter().flat_map(|part| alternatives(site, part)).collect()
}

/// `task` without its `.ConfigureAwait(..)`.
pub(super) fn awaited_call(site: &Site, task: ExprId) -> ExprId {
    match &site.file[site.file.peel(task)].kind {
        ExprKind::Call(call) if call.name == "ConfigureAwait" => call.receiver.unwrap_or(task),
        _ => task,
    }
}

pub(super) fn map_of(site: &Site) -> Result<Rc<SourceMap>, Declined> {
    site.source_map(site.expr).ok_or_else(|| Declined::because("its method has a syntax error"))
}

/// The argument that the library wrapper `expr` closes with itself.
pub(super) fn wrapped_argument(site: &Site, expr: ExprId) -> Option<ExprId> {
    site.semantics.library_member(expr)?.facts.iter().find_map(|fact| match *fact {
        Fact::Wraps(operand @ Operand::Arg(_)) => operand_of(site, expr, operand),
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
        (_, Target::Library(id)) => is_optional(site, site.project.library().member(id)),
        (_, Target::Method(method) | Target::Extension(method)) => {
            let file = site.project.file(method.file);
            file[method.index].body.is_some_and(|body| {
                let semantics = Semantics::of(site.project, method);
                file.exprs_in(body).into_iter().any(|expr| match semantics.library_member(expr) {
                    Some(member) => member.has(Fact::Opens) && is_optional(site, member),
                    None => matches!(file[expr].kind, ExprKind::Literal(Literal::Null)),
                })
            })
        }
        _ => true,
    }
}

/// A Java method that opens something and cannot fail, as `getResourceAsStream`, gives null instead.
fn is_optional(site: &Site, member: &LibraryMember) -> bool {
    let can_fail = member.has(Fact::Fallible)
        || site.project.does_input_or_output(Class::Library(member.owner));
    member.has(Fact::Nullable)
        || match site.file.language() {
            Language::Java => {
                let is_made = member.name == CONSTRUCTOR
                    || site.project.has_trait(member.result_class(), Trait::Releasable);
                member.has(Fact::Opens) && !is_made && !can_fail
            }
            Language::CSharp => false,
        }
}

/// The receiver or argument of a call, creation or property.
pub(super) fn operand_of(site: &Site, call: ExprId, operand: Operand) -> Option<ExprId> {
    let (receiver, args): (_, &[Arg]) = match &site.file[call].kind {
        ExprKind::New(new) => (None, &new.args),
        ExprKind::Call(call) => (call.receiver, &call.args),
        &ExprKind::Member { object, .. } => (Some(object), &[]),
        _ => return None,
    };
    match operand {
        Operand::This => receiver,
        Operand::Arg(at) => args.get(usize::from(at)).map(|arg| arg.value),
    }
}

/// All that a declared variable is given. `None` for a parameter, and if not every write shows.
pub(super) fn values_of(site: &Site, local: LocalId) -> Option<Vec<ExprId>> {
    let (_, initial) = site.declaration_of(local)?;
    let assigned = site.writes_of(local).into_iter().map(|write| Some(assignment(site, write)?.1));
    initial.map(Some).into_iter().chain(assigned).collect()
}

/// The values of the arms of a switch expression.
pub(super) fn yielded_by(site: &Site, switch: ExprId) -> Vec<ExprId> {
    let is_switch = |node: &Node| match *node {
        Node::Expr(expr) => matches!(site.file[expr].kind, ExprKind::Switch(_)),
        Node::Stmt(_) => false,
    };
    let of_arm = |stmt: StmtId| match site.file[stmt].kind {
        StmtKind::Yield(value)
            if site.parents.ancestors(stmt).find(is_switch) == Some(switch.into()) =>
        {
            Some(value)
        }
        _ => None,
    };
    site.statements_in(switch).into_iter().filter_map(of_arm).collect()
}

/// Each value that its class assigns to `field`. `None` if other code may assign it too.
pub(super) fn assignments_to(project: &Project, field: FieldId) -> Option<Vec<(MethodId, ExprId)>> {
    if !project[field].modifiers.has(Modifiers::PRIVATE | Modifiers::FINAL) {
        return None;
    }
    let (owner, mut found) = (project.owner_of_field(field), Vec::new());
    let is_inside =
        |id: TypeId| std::iter::successors(Some(id), |&it| project[it].outer).any(|it| it == owner);
    let classes = project[owner].parts.iter().flat_map(|&(file, _)| {
        project.file(file).types.iter().map(move |(index, _)| project.type_id(file, index))
    });
    let mut classes: Vec<_> = classes.filter(|&id| is_inside(id)).collect();
    classes.sort();
    classes.dedup();
    for method in classes.into_iter().flat_map(|id| project.methods_of(id)) {
        let (file, Some(body)) = (project.file(method.file), project[method].body) else {
            continue;
        };
        let semantics = Semantics::of(project, method);
        let is_field = |expr| semantics.target(file.peel(expr)) == Target::Field(field);
        for expr in file.exprs_in(body) {
            match &file[expr].kind {
                &ExprKind::Assign { target, value, .. } if is_field(target) => {
                    found.push((method, value))
                }
                &ExprKind::Assign { target, .. }
                    if matches!(file[target].kind, ExprKind::Tuple(_))
                        && file.exprs_in(target).into_iter().any(is_field) =>
                {
                    return None;
                }
                ExprKind::Call(call)
                    if call
                        .args
                        .iter()
                        .any(|it| it.mode != ArgMode::Value && is_field(it.value)) =>
                {
                    return None;
                }
                ExprKind::New(new)
                    if new.initializers.iter().any(|it| it.member == Some(project[field].name)) =>
                {
                    return None;
                }
                _ => {}
            }
        }
    }
    Some(found)
}
