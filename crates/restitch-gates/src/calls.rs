//! What kind of thing a call is, by the library's facts where there are any, else by its name.

use restitch_analysis::{Convention, Fact, Operand, Semantics, Target};
use restitch_core::TextRange;
use restitch_ir::{ExprId, ExprKind, File, StmtId};

use super::run::Action;

const CLOSING_WORDS: [&str; 4] = ["close", "dispose", "safeclose", "quietclose"];

/// The action and the name of `expr`, if it is a call or opens a resource.
/// `discarded`: its result is not used.
pub(super) fn classify(
    semantics: &Semantics,
    expr: ExprId,
    discarded: bool,
) -> Option<(Action, &'static str)> {
    let name = match &semantics.file[expr].kind {
        // `Changed(x)`, `handler(x)` and `Changed?.Invoke(x)` are one effect.
        ExprKind::Call(_) if matches!(semantics.target(expr), Target::Field(_)) => "Invoke",
        ExprKind::Invoke { .. } => "Invoke",
        ExprKind::Call(call) => call.name.as_str(),
        ExprKind::ConstructorCall { .. } => return Some((Action::Command, "constructor")),
        ExprKind::New(_) if semantics.project.needs_closing(semantics.class_of(expr)) => {
            return Some((
                Action::Call,
                semantics.project.class_name(semantics.class_of(expr))?.as_str(),
            ));
        }
        _ => return None,
    };
    let has = |fact| semantics.library_member(expr).is_some_and(|member| member.has(fact));
    let action = if has(Fact::NeverReturns) {
        Action::Throw
    } else if closed_by(semantics, expr).is_some() {
        Action::Close
    } else if has(Fact::Pure) {
        Action::Query
    } else if discarded {
        Action::Command
    } else if semantics.project.library().follows(Convention::Queries, name) {
        Action::Query
    } else {
        Action::Call
    };
    Some((action, name))
}

/// `Changed` in `Changed(x)`, where it is a field or an event: no expression stands for it.
pub(super) fn called_delegate<'a>(semantics: &Semantics<'a>, expr: ExprId) -> Option<&'a str> {
    let file = semantics.file;
    match (&file[expr].kind, semantics.target(expr)) {
        (ExprKind::Call(call), Target::Field(_)) => {
            Some(file.source.slice(TextRange::new(file.range(expr).start, call.name_range.end)))
        }
        _ => None,
    }
}

/// What the call `expr` closes.
pub(super) fn closed_by(semantics: &Semantics, expr: ExprId) -> Option<ExprId> {
    let ExprKind::Call(call) = &semantics.file[expr].kind else { return None };
    let mut facts = semantics.library_member(expr).into_iter().flat_map(|member| &member.facts);
    let described = facts.find_map(|fact| match *fact {
        Fact::Closes(operand) => operand_of(semantics.file, expr, operand),
        _ => None,
    });
    let name = call.name.to_lowercase();
    let named = CLOSING_WORDS.iter().any(|word| name.starts_with(word));
    let by_name = match &*call.args {
        [only] if name != "dispose" || call.receiver.is_none() => Some(only.value),
        _ => call.receiver,
    };
    described.or(by_name.filter(|_| named))
}

/// Whether `stmt` makes calls, and all of them close or flush something.
pub(super) fn only_closes(semantics: &Semantics, stmt: StmtId) -> bool {
    let exprs = semantics.file.exprs_in(stmt).into_iter();
    let calls: Vec<_> = exprs.filter_map(|expr| classify(semantics, expr, true)).collect();
    let closes = |&(action, name): &(Action, &str)| {
        action == Action::Close || name.eq_ignore_ascii_case("flush")
    };
    !calls.is_empty() && calls.iter().all(closes)
}

/// The expression that stands for `operand` in a call or creation.
pub(super) fn operand_of(file: &File, expr: ExprId, operand: Operand) -> Option<ExprId> {
    match (&file[expr].kind, operand) {
        (ExprKind::Call(call), Operand::This) => call.receiver,
        (ExprKind::Member { object, .. }, Operand::This) => Some(*object),
        (ExprKind::Call(call), Operand::Arg(at)) => Some(call.args.get(usize::from(at))?.value),
        (ExprKind::New(new), Operand::Arg(at)) => Some(new.args.get(usize::from(at))?.value),
        _ => None,
    }
}
