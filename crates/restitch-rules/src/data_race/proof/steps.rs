//! Steps that a patch joins or reorders give what they gave before.

use restitch_analysis::{Class, Fact, Operand, Semantics, State, Target};
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Node, StmtId, StmtKind};

use super::footprint::{Footprint, is_on_this};
use super::values::semantics_at;
use super::{Proof, require, unproven};
use crate::data_race::Scene;
use crate::fault_text::quote;

/// An atomic addition reads the counter after `amount` is computed, in the counter's own type.
pub(in crate::data_race) fn may_add(
    scene: &Scene,
    counter: Class,
    amount: ExprId,
    negated: bool,
) -> Proof {
    let (site, code) = (&scene.site, quote(scene.site.file.text(amount)));
    let semantics = semantics_at(site.project, site.method.file, amount)
        .ok_or_else(|| unproven("the amount cannot be read"))?;
    Footprint::of(&semantics, [amount])
        .is_inert("the amount, which will be computed before the counter is read,")?;
    let (class, basics) = (whole_class(&semantics, amount), semantics.basics());
    // The least `int` has no opposite.
    let is_small = matches!(site.file[amount].kind, ExprKind::Literal(Literal::Int(it)) if i32::try_from(it).is_ok_and(|it| it >= 0));
    let is_widened = class == basics.int && (!negated || is_small);
    // C# never narrows an amount by itself, so one that compiles converts to the counter's type.
    let has_operator = |id| site.project.file(id).methods.iter().any(|(_, it)| it.name == "+");
    let converts = !site.is_java()
        && !negated
        && matches!(semantics.class_of(amount), Class::Library(_) | Class::Unknown)
        && !site.project.file_ids().any(has_operator);
    require(
        [basics.int, basics.long].contains(&counter)
            && (class == counter || is_widened || converts),
        format!("{code} is not known to have the type of the counter"),
    )
}

/// `int` or `long`, if every operand of `expr` is one of them.
fn whole_class(semantics: &Semantics, expr: ExprId) -> Class {
    let (expr, basics) = (semantics.file.peel(expr), semantics.basics());
    let classes = match semantics.file[expr].kind {
        ExprKind::Binary { op: BinaryOp::Shift | BinaryOp::Coalesce, .. } => return Class::Unknown,
        ExprKind::Binary { left, right, .. }
        | ExprKind::Conditional { then: left, otherwise: right, .. } => {
            [left, right].map(|it| whole_class(semantics, it))
        }
        ExprKind::Unary { operand, .. } => [whole_class(semantics, operand); 2],
        ExprKind::Literal(Literal::Int(it))
            if i32::try_from(it).is_err() && semantics.class_of(expr) == basics.int =>
        {
            return Class::Unknown;
        }
        // The type of `var` is a guess from its initialiser.
        ExprKind::Local(local) if semantics.file[local].ty.is_none() => {
            [semantics.only_value(local).map_or(Class::Unknown, |it| whole_class(semantics, it)); 2]
        }
        _ => [semantics.class_of(expr); 2],
    };
    match classes.iter().all(|it| [basics.int, basics.long].contains(it)) {
        true if classes.contains(&basics.long) => basics.long,
        true => basics.int,
        false => Class::Unknown,
    }
}

/// `Interlocked` wraps around where `checked` arithmetic throws.
pub(in crate::data_race) fn is_checked(scene: &Scene, action: ExprId) -> bool {
    let site = &scene.site;
    let is_marker = |&node: &Node| match node {
        Node::Stmt(stmt) => matches!(site.file[stmt].kind, StmtKind::Scoped { .. }),
        Node::Expr(expr) => matches!(site.file[expr].kind, ExprKind::Paren(_)),
    };
    let mut words = site.parents.ancestors(action).filter(is_marker).map(|it| site.file.text(it));
    let nearest = words.find(|it| it.starts_with("checked") || it.starts_with("unchecked"));
    nearest.map_or(site.level.checked, |it| it.starts_with("checked"))
}

/// Nothing can see that `rest` now fills the object before it is published: no call comes back, and
/// no failure leaves the field unset where it was half filled.
pub(in crate::data_race) fn may_publish_after(
    scene: &Scene,
    semantics: &Semantics,
    rest: &[StmtId],
) -> Proof {
    let (file, name) = (semantics.file, scene.name());
    Footprint::of(semantics, rest.iter().copied())
        .is_closed(&format!("while `{name}` is still unset, the code that fills it"))?;
    let is_constant = |it: ExprId| matches!(file[it].kind, ExprKind::Literal(literal) if literal != Literal::Null);
    let is_state = |it| {
        matches!((semantics.target(it), scene.race.state), (Target::Field(a), State::Field(b)) if a == b)
            && is_on_this(semantics, it)
    };
    let cannot_fail = |stmt: StmtId| {
        let StmtKind::Expr(expr) = file[stmt].kind else { return false };
        let has = |fact| semantics.library_member(expr).is_some_and(|it| it.has(fact));
        let is_stored =
            |at| has(Fact::Takes(Operand::Arg(at))) && !has(Fact::Dereferences(Operand::Arg(at)));
        match &file[expr].kind {
            ExprKind::Call(call) => {
                call.receiver.is_some_and(is_state)
                    && (0..)
                        .zip(&call.args)
                        .all(|(at, arg)| is_stored(at) && is_constant(arg.value))
                    && !call.args.is_empty()
            }
            &ExprKind::Assign { op: None, target, value } => {
                is_constant(value)
                    && match &file[target].kind {
                        ExprKind::Index { object, args, .. } => {
                            is_state(*object)
                                && semantics.type_of(*object).args().len() == 2
                                && args.iter().all(|it| is_constant(it.value))
                        }
                        ExprKind::Member { object, .. } => {
                            is_state(*object)
                                && matches!(semantics.target(target), Target::Field(it) if semantics.project[it].setter.is_none())
                        }
                        _ => false,
                    }
            }
            _ => false,
        }
    };
    match rest.iter().find(|&&it| !cannot_fail(it)) {
        Some(&stmt) => Err(unproven(format!(
            "if {} fails, `{name}` now stays unset and the next call starts again",
            quote(file.text(stmt))
        ))),
        None => Ok(()),
    }
}
