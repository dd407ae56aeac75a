//! A patch closes only what the code owns, only once nobody needs it, and no later than before.

use restitch_analysis::{Fact, FieldId, Handover, MethodId, Semantics, Target, Trait};
use restitch_core::{Kind, TextRange};
use restitch_ir::{ExprId, ExprKind, File, Literal, StmtId, StmtKind};

use super::calls::{classify, operand_of};
use super::change::{exprs_of, holds};
use super::closing::{Closing, Manner, closings, is_param, local_of, values_of};
use super::run::{Action, root_name};
use super::{Change, Rejection, Verdict, mentions, one_line, surplus};

/// Variables may be given each other's values in a loop.
const MAX_ALIASES: usize = 8;

pub(super) fn judge(change: &Change) -> Verdict {
    let (mut warnings, mut closes_more) = (Vec::new(), false);
    for member in &change.members {
        let Some(new) = &member.new else { continue };
        let (before, after) =
            (member.old.as_ref().map(closings).unwrap_or_default(), closings(new));
        uses_nothing_closed(member.old.as_ref(), &before, new, &after)?;
        for closing in only_in(&after, &before) {
            closes_more = true;
            let was_closed = before.iter().any(|it| it.name == closing.name);
            // A helper that exists to close its argument, or a callee that is handed a leaked one, owns it.
            let holds_target = |old| change.targets.iter().any(|it| holds(old, &it.location));
            let lends_params = member.old.as_ref().is_some_and(holds_target);
            let body = new.lent_body(new.class_of(closing.value)).map(|it| new.file.text(it));
            let lent = borrowed(new, closing.value, lends_params, MAX_ALIASES);
            if let Some(other) = lent.or(body.map(str::to_owned)).filter(|_| !was_closed) {
                return Err(Rejection(format!(
                    "it closes `{}`, which this code does not own",
                    one_line(&other)
                )));
            }
            warnings.extend(outlives(change, new, closing)?);
        }
        if let Some(old) = &member.old {
            for removed in
                only_in(&before, &after).into_iter().filter(|it| it.manner == Manner::Plain)
            {
                warnings.extend(closes_in_time(old, removed, new, &after)?);
            }
        }
    }
    if change.targets_kind(Kind::Leak) && !closes_more {
        hides_nothing(change)?;
    }
    Ok(warnings)
}

fn only_in<'a>(side: &'a [Closing], other: &[Closing]) -> Vec<&'a Closing> {
    let keys = |all: &[Closing]| all.iter().map(|it| (it.manner, it.name.clone())).collect();
    let extra = surplus(keys(side), keys(other));
    side.iter().filter(|it| extra.contains(&(it.manner, it.name.clone()))).collect()
}

fn uses_nothing_closed(
    old: Option<&Semantics>,
    before: &[Closing],
    new: &Semantics,
    after: &[Closing],
) -> Result<(), Rejection> {
    let was_so = |name: &str| {
        let mut same = before.iter().filter(|closing| closing.name == name);
        old.is_some_and(|old| same.any(|closing| use_after(old, closing).is_some()))
    };
    let mut fresh = after.iter().filter(|closing| !was_so(&closing.name));
    match fresh.find_map(|closing| Some((&closing.name, use_after(new, closing)?))) {
        Some((name, used)) => {
            let code = one_line(new.file.text(used));
            Err(Rejection(format!("it closes `{name}`, and `{code}` still uses it")))
        }
        None => Ok(()),
    }
}

/// What belongs to others, and would be closed with `expr`.
fn borrowed(member: &Semantics, expr: ExprId, lends_params: bool, depth: usize) -> Option<String> {
    let (file, expr) = (member.file, member.file.peel(expr));
    let inner = |expr| borrowed(member, expr, lends_params, depth.checked_sub(1)?);
    let lent = || Some(file.text(expr).to_owned());
    match (&file[expr].kind, member.target(expr)) {
        (&ExprKind::Local(local), _)
            if is_param(file, local) && values_of(member, local).is_empty() =>
        {
            lent().filter(|_| lends_params)
        }
        (&ExprKind::Local(local), _) => values_of(member, local).into_iter().find_map(inner),
        (&ExprKind::Cast { value, .. }, _) => inner(value),
        (ExprKind::Name(_) | ExprKind::Member { .. }, Target::Field(field)) => {
            lent().filter(|_| !is_own_field(member, field))
        }
        (ExprKind::Member { object, .. }, _)
            if ["System", "Console"].contains(&file.text(*object)) =>
        {
            lent()
        }
        _ => wrapped(member, expr).and_then(inner),
    }
}

/// What closing the result of `expr` also closes.
fn wrapped(member: &Semantics, expr: ExprId) -> Option<ExprId> {
    let (file, facts) = (member.file, &member.library_member(expr)?.facts);
    let is_true =
        |value: ExprId| matches!(file[value].kind, ExprKind::Literal(Literal::Bool(true)));
    let by_position = facts.iter().any(|fact| matches!(*fact, Fact::LeaveOpen(it) if operand_of(file, expr, it).is_some_and(is_true)));
    let by_name = matches!(&file[expr].kind, ExprKind::New(new)
        if new.args.iter().any(|arg| arg.label.is_some_and(|it| it == "leaveOpen") && is_true(arg.value)));
    facts.iter().filter(|_| !by_position && !by_name).find_map(|fact| match *fact {
        Fact::Wraps(operand) => operand_of(file, expr, operand),
        _ => None,
    })
}

/// Whether the field's own class gives it a value that it makes, not one that it is handed.
fn is_own_field(member: &Semantics, field: FieldId) -> bool {
    let project = member.project;
    let name = project[field].name;
    project.methods_of(project.owner_of_field(field)).any(|method| {
        let file = project.file(method.file);
        let exprs = project[method].body.into_iter().flat_map(|body| file.exprs_in(body));
        let mut values = exprs.filter_map(|expr| match file[expr].kind {
            ExprKind::Assign { target, value, .. } if root_name(file, target) == Some(name) => {
                Some(file.peel(value))
            }
            _ => None,
        });
        values.any(|value| match file[value].kind {
            ExprKind::Local(local) => !is_param(file, local),
            ExprKind::Binary { left, .. } => {
                local_of(file, left).is_none_or(|local| !is_param(file, local))
            }
            ExprKind::Literal(_) | ExprKind::Name(_) | ExprKind::Member { .. } => false,
            _ => true,
        })
    })
}

/// Refuses a close while the resource, or something that reads from it, is still needed.
fn outlives(change: &Change, member: &Semantics, closing: &Closing) -> Verdict {
    let (file, name) = (member.file, &closing.name);
    // A close in `finally` under a flag is how a resource is kept on success.
    let is_flagged = |stmt: &StmtId| matches!(file[*stmt].kind, StmtKind::If { condition, .. } if !file.text(condition).contains(name.as_str()) || file.text(condition).contains("&&"));
    let values = closing.local.map_or(vec![closing.value], |local| values_of(member, local));
    let is_null = |value: &ExprId| matches!(file[*value].kind, ExprKind::Literal(Literal::Null));
    let always = match closing.manner {
        Manner::Scoped => true,
        Manner::Finally => {
            !closing.around.iter().any(is_flagged) && !values.iter().skip(1).any(is_null)
        }
        Manner::Catch | Manner::Plain => false,
    };
    let mut warnings = Vec::new();
    for &site in values.iter().filter(|value| always && !is_null(value)) {
        let site = file.peel(site);
        let index = file.method_at(file.range(site)).unwrap_or(member.member.index);
        let lifetime = change.after.analysis().lifetime(MethodId { index, ..member.member }, site);
        for (at, handover) in lifetime.handovers {
            let code = one_line(file.text(at));
            let fault = match handover {
                Handover::Returned => "is returned",
                Handover::ViewReturned if is_plain_value(member, at) => continue,
                Handover::ViewReturned => "is returned, and still reads from it",
                Handover::TaskOutlives => "leaves a task running that uses it",
                Handover::Kept | Handover::ViewKept if is_stored(member, at) => {
                    "keeps it for later"
                }
                Handover::Kept | Handover::ViewKept | Handover::Captured => {
                    warnings.push(format!("`{code}` may keep `{name}`, which is now closed"));
                    continue;
                }
            };
            return Err(Rejection(format!("it closes `{name}`, but `{code}` {fault}")));
        }
    }
    Ok(warnings)
}

/// Whether `expr` has a type that can hold no resource, as the string that a task gives.
fn is_plain_value(member: &Semantics, expr: ExprId) -> bool {
    let class = member.class_of(expr);
    [Trait::Value, Trait::Immutable].into_iter().any(|it| member.project.has_trait(class, it))
}

/// Whether `expr` is, or is the value of, an assignment to a field, an element or a parameter.
fn is_stored(member: &Semantics, expr: ExprId) -> bool {
    exprs_of(member).into_iter().any(|it| match member.file[it].kind {
        ExprKind::Assign { target, value, .. } => {
            let is_outside =
                local_of(member.file, target).is_none_or(|it| is_param(member.file, it));
            [it, target, value].contains(&expr) && is_outside
        }
        _ => false,
    })
}

/// The first use of the resource that surely comes after its close.
fn use_after(member: &Semantics, closing: &Closing) -> Option<ExprId> {
    let (file, local) = (member.file, closing.local?);
    let exprs = exprs_of(member);
    let mut names = vec![local];
    names.extend(exprs.iter().filter_map(|&expr| match file[expr].kind {
        ExprKind::Assign { target, value, .. } if local_of(file, value) == Some(local) => {
            local_of(file, target)
        }
        _ => None,
    }));
    let is_named = |expr: ExprId| local_of(file, expr).is_some_and(|it| names.contains(&it));
    let following = following(file, closing)?;
    let mut later = exprs.into_iter().filter(|&expr| following.contains(file.range(expr)));
    let returned = file.stmts.iter().find_map(|(_, stmt)| match stmt.kind {
        StmtKind::Return(Some(value)) if following.contains(stmt.range) && is_named(value) => {
            Some(value)
        }
        _ => None,
    });
    let first = later.find(|&expr| match &file[expr].kind {
        ExprKind::Assign { target, .. } => is_named(*target),
        ExprKind::Call(call) => {
            let acts =
                classify(member, expr, false).is_some_and(|(action, _)| action == Action::Call);
            let reads_state =
                ["toString", "toByteArray", "ToArray", "ToString"].contains(&call.name.as_str());
            acts && !reads_state && call.receiver.is_some_and(is_named)
        }
        _ => false,
    });
    first.or(returned).filter(|&expr| !matches!(file[expr].kind, ExprKind::Assign { .. }))
}

/// The code that runs straight after a close, up to the end of a block that jumps away.
fn following(file: &File, closing: &Closing) -> Option<TextRange> {
    let mut end = closing.range.end;
    for &stmt in closing.around.iter().rev().filter(|_| closing.manner != Manner::Catch) {
        match &file[stmt].kind {
            StmtKind::Block(stmts) => {
                end = file[stmt].range.end;
                let last = &file[*stmts.last()?].kind;
                if matches!(
                    last,
                    StmtKind::Return(_)
                        | StmtKind::Throw(_)
                        | StmtKind::Break(_)
                        | StmtKind::Continue(_)
                ) {
                    break;
                }
            }
            StmtKind::If { otherwise: Some(_), .. } | StmtKind::Switch(_) => break,
            // A close under a test is not sure to run; a scope that it opens is sure to end.
            StmtKind::If { .. } if closing.manner != Manner::Scoped => break,
            _ => {}
        }
    }
    Some(TextRange::new(closing.range.end, end.max(closing.range.end)))
}

/// What came after an explicit close may rely on it: on the flushed file, or the released lock.
fn closes_in_time(
    old: &Semantics,
    removed: &Closing,
    new: &Semantics,
    after: &[Closing],
) -> Verdict {
    let Some(scope) = after.iter().find(|it| {
        it.name == removed.name && matches!(it.manner, Manner::Scoped | Manner::Finally)
    }) else {
        return Ok(Vec::new());
    };
    let acts = |side: &Semantics, range: TextRange| -> Vec<String> {
        let is_act = |&expr: &ExprId| match &side.file[expr].kind {
            ExprKind::New(_) => !is_thrown(side.file, expr),
            _ => classify(side, expr, false).is_some_and(|(action, _)| action != Action::Close),
        };
        let inside =
            exprs_of(side).into_iter().filter(|&expr| range.contains(side.file.range(expr)));
        inside.filter(is_act).map(|expr| one_line(side.file.text(expr))).collect()
    };
    let later = following(old.file, removed).map(|range| acts(old, range)).unwrap_or_default();
    let whole = new.file[new.member.index].range;
    let kept = after.iter().filter(|it| it.name == removed.name && it.manner == Manner::Plain);
    let still_later = kept.filter_map(|it| following(new.file, it));
    let still_later = still_later.chain([TextRange::new(scope.range.end, whole.end)]);
    let moved = surplus(later, still_later.flat_map(|range| acts(new, range)).collect());

    let values = removed.local.map(|local| values_of(old, local)).unwrap_or_default();
    let sources = values.iter().flat_map(|&value| old.file.exprs_in(value));
    let names: Vec<_> =
        sources.filter_map(|it| local_of(old.file, it)).map(|it| old.file[it].name).collect();
    let shares_source = |code: &&String| mentions(code, &names);
    let class = old.project.class_name(old.class_of(removed.value)).unwrap_or_default();
    let writes = ["Writer", "Output", "FileStream", "ZipStream", "PrintStream", "Archive"]
        .iter()
        .any(|word| class.contains(word));
    let name = &removed.name;
    match (
        moved.iter().find(shares_source).filter(|_| writes),
        moved.iter().find(shares_source).or(moved.first().filter(|_| writes)),
    ) {
        (Some(code), _) => {
            Err(Rejection(format!("`{code}` now runs before `{name}` is closed and flushed")))
        }
        (_, Some(code)) => Ok(vec![format!("`{code}` now runs before `{name}` is closed")]),
        _ => Ok(Vec::new()),
    }
}

/// Making an exception cannot tell whether something is closed.
fn is_thrown(file: &File, expr: ExprId) -> bool {
    file.stmts
        .iter()
        .any(|(_, it)| matches!(it.kind, StmtKind::Throw(Some(value)) if value == expr))
}

/// A leak that went quiet, though nothing more is closed, may only have been handed out of sight.
fn hides_nothing(change: &Change) -> Result<(), Rejection> {
    let hands_over = |member: &Semantics, expr: ExprId| {
        let is_resource = |value: ExprId| member.project.needs_closing(member.class_of(value));
        match &member.file[expr].kind {
            ExprKind::Assign { target, value, .. } => {
                local_of(member.file, *target).is_none() && is_resource(*value)
            }
            ExprKind::Array { items, .. } => items.iter().any(|&item| is_resource(item)),
            ExprKind::Call(call) => {
                let closes = member
                    .library_member(expr)
                    .is_some_and(|it| it.facts.iter().any(|fact| matches!(fact, Fact::Closes(_))));
                let followed = matches!(member.target(expr), Target::Method(_));
                !closes && !followed && call.args.iter().any(|arg| is_resource(arg.value))
            }
            _ => false,
        }
    };
    match change.added(&hands_over).first().filter(|_| change.removed(&hands_over).is_empty()) {
        Some(code) => Err(Rejection(format!(
            "it closes nothing: `{code}` only hides the resource from the analysis"
        ))),
        None => Ok(()),
    }
}
