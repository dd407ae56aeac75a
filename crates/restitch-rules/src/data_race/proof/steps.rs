//! Steps that a patch joins, reorders or moves to a copy give what they gave before.

use restitch_analysis::{Class, Fact, Operand, Semantics, State, Target, Trait};
use restitch_ir::{ExprId, ExprKind, Literal, Modifiers, Node, StmtId, StmtKind};

use super::declarations::{self, mentions};
use super::footprint::{Footprint, is_on_this};
use super::values::{is_plain, origins, semantics_at};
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
    let (class, basics) = (semantics.class_of(amount), semantics.basics());
    // The least `int` has no opposite.
    let is_widened =
        class == basics.int && (!negated || matches!(site.file[amount].kind, ExprKind::Literal(_)));
    // C# never narrows an amount by itself, so one that compiles converts to the counter's type.
    let has_operator = |id| site.project.file(id).methods.iter().any(|(_, it)| it.name == "+");
    let converts = !site.is_java()
        && !negated
        && !matches!(class, Class::Foreign(_))
        && !site.project.file_ids().any(has_operator);
    require(
        [basics.int, basics.long].contains(&counter)
            && (class == counter || is_widened || converts),
        format!("{code} is not known to have the type of the counter"),
    )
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

/// A loop over a copy sees what the loop over `collection` saw, or that one threw.
pub(in crate::data_race) fn may_loop_over_copy(
    scene: &Scene,
    collection: ExprId,
    copies_keys: bool,
) -> Proof {
    let (site, name) = (&scene.site, scene.name());
    let (project, semantics) = (site.project, &site.semantics);
    let (State::Field(field), Some(classes)) = (scene.race.state, origins(semantics, collection))
    else {
        return Err(unproven(format!("`{name}` may be a collection that runs other code")));
    };
    require(
        !copies_keys || is_plain(semantics, &semantics.type_of(collection).arg(0)),
        "the copy hashes its keys with their own code",
    )?;
    require(
        project[field].modifiers.has(Modifiers::FINAL) && project[field].initializer.is_some(),
        format!("`{name}` may be null or replaced"),
    )?;
    declarations::is_private(project, field)?;
    // After an addition, such a collection fails its iterator. A removal or replacement may go unnoticed.
    let fails_fast = classes.iter().all(|&it| {
        let is = |name| project.is_a(it, name);
        project.has_trait(it, Trait::Unsynchronized)
            && (is("java.util.List")
                || is("java.util.HashSet")
                || is("System.Collections.Generic.IList"))
    });
    for mention in mentions(scene, field)? {
        let action = mention.parent_expr(mention.expr);
        let has = |fact| {
            action
                .and_then(|it| mention.semantics.library_member(it))
                .is_some_and(|it| it.has(fact))
        };
        let is_monitor = matches!(mention.file[mention.stmt].kind, StmtKind::Lock { monitor, .. } if monitor == mention.expr);
        let is_read = action.is_none_or(|it| {
            (has(Fact::Pure) || matches!(mention.file[it].kind, ExprKind::New(_)))
                && !mention.is_written(it)
        });
        let is_harmless = declarations::stays_inside(&mention)
            && (is_read || fails_fast && has(Fact::Takes(Operand::Arg(0))));
        if !is_monitor && mention.expr != collection && !is_harmless {
            let code = quote(mention.file.text(mention.stmt));
            return Err(unproven(format!(
                "the loop may lead to {code}, whose effect a copy would not show"
            )));
        }
    }
    Ok(())
}
