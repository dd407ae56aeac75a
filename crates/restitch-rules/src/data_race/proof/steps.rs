//! Steps that a patch joins or reorders give what they gave before.

use restitch_analysis::{Class, Fact, Operand, Role, Semantics, State, Target};
use restitch_core::{Language, Unproven};
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Node, StmtId, StmtKind};

use super::footprint::{Footprint, is_on_this};
use super::values::{origins, semantics_at};
use super::{callbacks, declarations};
use crate::data_race::Scene;
use crate::fault_text::quote;
use crate::site::{Proof, Site, prove};

/// An atomic addition reads the counter after `amount` is computed, in the counter's own type.
pub(in crate::data_race) fn may_add(
    scene: &Scene,
    counter: Class,
    amount: ExprId,
    negated: bool,
) -> Proof {
    let (site, code) = (&scene.site, quote(scene.site.file.text(amount)));
    let semantics = semantics_at(site.project, site.method.file, amount)
        .ok_or_else(|| Unproven::because("the amount cannot be read"))?;
    Footprint::of(&semantics, [amount])
        .is_inert("the amount, which will be computed before the counter is read,")
        .or_else(|doubt| cannot_change_counter(scene, amount).map_err(|_| doubt))?;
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
    prove(
        [basics.int, basics.long].contains(&counter)
            && (class == counter || is_widened || converts),
        format!("{code} is not known to have the type of the counter"),
    )
}

/// Nothing in the project changes the counter while `amount` is computed. A change that code from
/// outside makes then is lost today, which is the fault itself.
fn cannot_change_counter(scene: &Scene, amount: ExprId) -> Proof {
    let (file, State::Field(field)) = (scene.site.file, scene.race.state) else {
        return prove(false, "the counter is a variable");
    };
    declarations::is_private(scene.site.project, field)?;
    let waits =
        file.exprs_in(amount).into_iter().any(|it| matches!(file[it].kind, ExprKind::Await(_)));
    prove(!waits, "other tasks run meanwhile")?;
    let is_changed_by_call = |site: &Site| {
        let reads = |name: &str| site.project.library().lists(file.language(), Role::Reads, name);
        let outer = site.parent_expr(site.expr).map(|it| &site.file[it].kind);
        match outer {
            Some(ExprKind::Call(call)) => Some(!reads(&call.name)),
            _ => None,
        }
    };
    let mut writes = declarations::mentions(scene, field)?;
    writes.retain(|it| is_changed_by_call(it).unwrap_or_else(|| it.is_written(it.expr)));
    writes.iter().try_for_each(|it| callbacks::is_not_run_by(scene, it, file.range(amount)))
}

/// A loop over a copy of `collection` visits what the loop over the collection did, unless that failed.
pub(in crate::data_race) fn may_loop_over_copy(scene: &Scene, collection: ExprId) -> Proof {
    let (site, language) = (&scene.site, scene.site.file.language());
    let (project, library) = (site.project, site.project.library());
    let doubt = "the loop will no longer see a change that its own body makes";
    let State::Field(field) = scene.race.state else { return prove(false, doubt) };
    let fails_fast = |&class: &Class| {
        project.class_name(class).is_some_and(|it| library.lists(language, Role::FailsFast, &it))
    };
    let is_whole = collection == site.expr && site.siblings(site.stmt).is_some();
    let classes = origins(&site.semantics, collection).filter(|_| is_whole);
    prove(classes.is_some_and(|it| it.iter().all(fails_fast)), doubt)?;
    match language {
        Language::CSharp => Ok(()),
        // Its iterators miss a `set`, and a `remove` just before their end.
        Language::Java => {
            let adds_at_most = |used: &Site| match used.parent_expr(used.expr) {
                Some(outer) if used.stmt != site.stmt || used.expr != site.expr => {
                    let member = used.semantics.library_member(outer);
                    match &used.file[outer].kind {
                        ExprKind::Call(call) => {
                            library.lists(language, Role::Adds, &call.name)
                                || member.is_some_and(|it| it.has(Fact::Pure))
                        }
                        _ => true,
                    }
                }
                _ => true,
            };
            prove(declarations::uses_of_collection(scene, field)?.iter().all(adds_at_most), doubt)
        }
    }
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
        Some(&stmt) => Err(Unproven::because(format!(
            "if {} fails, `{name}` now stays unset and the next call starts again",
            quote(file.text(stmt))
        ))),
        None => Ok(()),
    }
}
