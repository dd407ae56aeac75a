//! What the code around an expression does with it, as a patch has to spell it.

use restitch_analysis::body::{Body, Instr, Op, Var};
use restitch_analysis::{Convention, Fact, Operand, Target, Trait};
use restitch_ir::{
    ExprId, ExprKind, File, Literal, Modifiers, Name, Node, Pattern, StmtKind, UnaryOp,
};

use super::words;
use crate::site::Site;

/// What the code around an expression does that fails on null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    /// This call, member or element is taken from it.
    Receiver(ExprId),
    Iteration,
    Argument,
    /// It is unboxed, locked, switched on, awaited or thrown.
    Other,
}

/// What `condition` compares with null, and its result for null, past `!` and an assignment.
pub(super) fn null_test(site: &Site, condition: ExprId) -> Option<(ExprId, bool)> {
    let (file, condition) = (site.file, site.file.peel(condition));
    if let ExprKind::Unary { op: UnaryOp::Not, operand } = file[condition].kind {
        return null_test(site, operand).map(|(operand, for_null)| (operand, !for_null));
    }
    let (operand, for_null) = site.semantics.null_test(condition)?;
    match file[file.peel(operand)].kind {
        ExprKind::Assign { op: None, target, .. } => Some((target, for_null)),
        _ => Some((operand, for_null)),
    }
}

/// The operand of a call such as `string.IsNullOrEmpty`, and the call's result for null.
pub(super) fn tolerant_call(site: &Site, call: ExprId) -> Option<(ExprId, bool)> {
    site.semantics.library_member(call)?.facts.iter().find_map(|fact| match *fact {
        Fact::TrueIfNull(at) => Some((operand(site.file, call, at)?, true)),
        Fact::FalseIfNull(at) => Some((operand(site.file, call, at)?, false)),
        _ => None,
    })
}

pub(super) fn operand(file: &File, call: ExprId, which: Operand) -> Option<ExprId> {
    match (&file[call].kind, which) {
        (_, Operand::This) => link(file, call).map(|(receiver, _)| receiver),
        (ExprKind::Call(call), Operand::Arg(at)) => Some(call.args.get(usize::from(at))?.value),
        (ExprKind::New(new), Operand::Arg(at)) => Some(new.args.get(usize::from(at))?.value),
        _ => None,
    }
}

pub(super) fn matches_null(file: &File, pattern: &Pattern) -> Option<bool> {
    match pattern {
        Pattern::Any(_) => Some(true),
        Pattern::Constant(constant) => Some(is_null(file, *constant)),
        Pattern::Relational(..) | Pattern::Object { .. } => Some(false),
        Pattern::Not(inner) => Some(!matches_null(file, inner)?),
        Pattern::And(_) | Pattern::Or(_) => None,
    }
}

/// `None` where null is harmless, as far as can be told.
pub(super) fn usage(site: &Site, expr: ExprId) -> Option<Usage> {
    let (file, outer) = (site.file, with_casts(site, expr));
    let is_dereferenced = || {
        let map = site.source_map(expr)?;
        let is_ours = |it: &Instr| {
            matches!(it.op, Op::Dereference { .. }) && uncast(file, it.expr) == uncast(file, expr)
        };
        map.body.instrs().any(|(_, it)| is_ours(it)).then_some(Usage::Other)
    };
    let parent = match site.parents.of(outer)? {
        Node::Expr(parent) => parent,
        Node::Stmt(stmt) => {
            return match file[stmt].kind {
                StmtKind::ForEach { .. } => Some(Usage::Iteration),
                StmtKind::Throw(_) => Some(Usage::Other),
                _ => is_dereferenced(),
            };
        }
    };
    // To the body, an extension's receiver is an argument.
    if let Some((_, skips)) = link(file, parent).filter(|&(receiver, _)| receiver == outer) {
        let is_test = null_test(site, parent).is_some();
        return (!skips && !is_test).then_some(Usage::Receiver(parent));
    }
    let is_call = matches!(file[parent].kind, ExprKind::Call(_) | ExprKind::New(_));
    let is_needed = is_call && dereferences_argument(site, parent, outer);
    is_needed.then_some(Usage::Argument).or_else(is_dereferenced)
}

fn dereferences_argument(site: &Site, call: ExprId, argument: ExprId) -> bool {
    let is_given = |at| operand(site.file, call, at) == Some(argument);
    let Target::Method(callee) = site.semantics.target(call) else {
        let facts = site.semantics.library_member(call).map_or(&[][..], |member| &member.facts);
        return facts.iter().any(|fact| matches!(*fact, Fact::Dereferences(at) if is_given(at)));
    };
    let position =
        (0..site.project[callee].params.len()).find(|&at| is_given(Operand::Arg(at as u8)));
    let (Some(param), Some(body)) = (position.map(Var::param), Body::of(site.project, callee))
    else {
        return false;
    };
    let reads_it = |op: &&Op| {
        let mut is_read = false;
        op.for_each_read(|var| is_read |= var == param);
        is_read
    };
    matches!(body.instrs().map(|(_, it)| &it.op).find(reads_it), Some(Op::Dereference { .. }))
}

/// What a call, member or element is taken from, and whether that is done with `?.`.
pub(super) fn link(file: &File, expr: ExprId) -> Option<(ExprId, bool)> {
    match &file[expr].kind {
        ExprKind::Call(call) => Some((call.receiver?, call.conditional)),
        ExprKind::Invoke { callee, .. } => Some((*callee, false)),
        ExprKind::Member { object, conditional, .. }
        | ExprKind::Index { object, conditional, .. } => Some((*object, *conditional)),
        _ => None,
    }
}

/// The last link of the chain that starts with `expr`: `a.b().c` for `a`.
pub(super) fn chain_end(site: &Site, expr: ExprId) -> ExprId {
    let mut end = with_casts(site, expr);
    while let Some(Node::Expr(parent)) = site.parents.of(end)
        && link(site.file, parent).is_some_and(|(receiver, _)| receiver == end)
    {
        end = parent;
    }
    end
}

/// The name of the variable, member or method that `expr` ends in.
pub(super) fn last_name(file: &File, expr: ExprId) -> Option<Name> {
    match &file[uncast(file, expr)].kind {
        ExprKind::Local(local) => Some(file[*local].name),
        ExprKind::Name(name) | ExprKind::Member { name, .. } => Some(*name),
        ExprKind::Call(call) => Some(call.name),
        _ => None,
    }
}

pub(super) fn is_null(file: &File, expr: ExprId) -> bool {
    matches!(file[uncast(file, expr)].kind, ExprKind::Literal(Literal::Null))
}

pub(super) fn uncast(file: &File, expr: ExprId) -> ExprId {
    match file[file.peel(expr)].kind {
        ExprKind::Cast { value, .. } => uncast(file, value),
        _ => file.peel(expr),
    }
}

/// The opposite of [`uncast`], short of a cast that unboxes.
pub(super) fn with_casts(site: &Site, expr: ExprId) -> ExprId {
    let keeps_null = |&parent: &ExprId| {
        matches!(site.file[parent].kind, ExprKind::Cast { .. })
            && !site.project.has_trait(site.semantics.class_of(parent), Trait::Value)
    };
    match site.parent_expr(expr).filter(keeps_null) {
        Some(cast) => with_casts(site, cast),
        None => site.with_parens(expr),
    }
}

/// Whether evaluating `expr` seems to change nothing, by declared types and naming conventions.
/// That chooses a remedy, and makes none safe.
pub(super) fn is_harmless(site: &Site, expr: ExprId) -> bool {
    site.file.exprs_in(expr).into_iter().all(|step| step_is_harmless(site, step))
}

pub(super) fn step_is_harmless(site: &Site, expr: ExprId) -> bool {
    let is_query = |name: Name| site.project.library().follows(Convention::Queries, &name);
    site.step_is_effect_free(expr)
        || match (&site.file[expr].kind, site.semantics.target(expr)) {
            (ExprKind::Call(_), Target::Field(_)) => !site.dialect().has_properties,
            (ExprKind::Call(call), Target::Method(method)) => {
                site.project[method].body.is_none() && is_query(call.name)
            }
            (ExprKind::Call(call), Target::Unknown) => {
                is_query(call.name) || words::reads_constant(site.file, call)
            }
            _ => false,
        }
}

/// A variable, or a chain of members and getters, none of them volatile.
pub(super) fn is_path(site: &Site, expr: ExprId) -> bool {
    let is_volatile = matches!(site.semantics.target(expr),
        Target::Field(field) if site.project[field].modifiers.has(Modifiers::VOLATILE));
    !is_volatile
        && match &site.file[expr].kind {
            ExprKind::Local(_) | ExprKind::Name(_) | ExprKind::This(_) | ExprKind::Super => true,
            ExprKind::Member { object, .. } => is_path(site, *object),
            ExprKind::Index { object, args, .. }
                if site.semantics.class_of(*object) == site.semantics.basics().array =>
            {
                is_path(site, *object) && args.iter().all(|it| site.local_of(it.value).is_some())
            }
            ExprKind::Call(call) => {
                let is_accessor = matches!(site.semantics.target(expr), Target::Field(_));
                !site.dialect().has_properties
                    && call.args.is_empty()
                    && (is_accessor || (call.name.starts_with("get") && call.name.len() > 3))
                    && call.receiver.is_none_or(|receiver| is_path(site, receiver))
            }
            _ => false,
        }
}
