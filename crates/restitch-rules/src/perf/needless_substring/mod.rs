//! Part of a string is copied for a method that can read it in place.

use restitch_analysis::SpeedList;
use restitch_core::{Declined, Fix, TextRange};
use restitch_ir::{BinaryOp, ExprId, ExprKind, StmtId, StmtKind, UnaryOp};

use super::proof::{finish, prove};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const FIRST_WITH_SPANS: u8 = 3;

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "needless-substring",
        "A substring is copied for a method that can read it in place",
        include_str!("page.md"),
    ),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| shapes::is_call(file, expr, &["substring", "Substring"]),
    examine,
};

fn examine(spot: &Spot) -> Option<Waste> {
    let cut = shapes::link(spot.file, spot.expr)
        .filter(|it| spot.is_string(it.receiver) && !spot.may_skip(it.expr))?;
    let user = shapes::link(spot.file, spot.parent_expr(cut.expr)?)?;
    let is_argument = user.args == [cut.expr];
    let fix = match user.name {
        "startsWith"
            if user.receiver == cut.expr && cut.args.len() == 1 && user.args.len() == 1 =>
        {
            at_offset(spot, &cut, &user)
        }
        "Append" if is_argument && spot.has_type(user.receiver, &["StringBuilder"]) => {
            as_span(spot, &cut)
        }
        "Parse" if is_argument && spot.names_type_in(SpeedList::SpanParsers, user.receiver) => {
            as_span(spot, &cut)
        }
        _ => return None,
    };
    Some(Waste::new("part of a string is copied only to be read once", fix))
}

fn at_offset(spot: &Spot, cut: &Link, user: &Link) -> Result<Fix, Declined> {
    let (offset, prefix) = (cut.args[0], user.args[0]);
    require(
        spot.effects_of_all([offset, prefix]).is_pure(),
        "its arguments would be evaluated in another order",
    )?;
    require(!spot.is_caught(cut.expr), "an offset past the end would no longer throw")?;
    let mut patch = Patch::new(spot);
    let code = format!("startsWith({}, {})", patch.code(prefix), patch.code(offset));
    patch.replace_range(TextRange::new(cut.name_range.start, user.tail.end), &code);
    let doubt = format!("{} may be out of range, and would no longer throw", spot.quote(offset));
    finish(
        patch,
        "Compare at the offset, without a copy",
        prove(is_position_in(spot, offset, cut.receiver), doubt),
    )
}

/// Whether `offset` is the counter of `for (int i = 0; i < text.length(); i++)`.
fn is_position_in(spot: &Spot, offset: ExprId, text: ExprId) -> bool {
    let file = spot.file;
    let (Some(counter), Some(string)) = (spot.local_of(offset), spot.local_of(text)) else {
        return false;
    };
    let counts_through = |stmt: StmtId| {
        let StmtKind::For(parts) = &file[stmt].kind else { return None };
        let ExprKind::Binary { op: BinaryOp::Lt, left, right } = file[parts.condition?].kind else {
            return None;
        };
        let (declaration, start) = spot.declaration_of(counter)?;
        let is_step = |write: ExprId| {
            spot.parent_expr(write).is_some_and(|it| {
                *parts.update == [it]
                    && matches!(
                        file[it].kind,
                        ExprKind::Unary { op: UnaryOp::PreIncrement | UnaryOp::PostIncrement, .. }
                    )
            })
        };
        Some(
            parts.init.contains(&declaration)
                && shapes::int(file, start?).is_some()
                && spot.has_type(offset, &["int"])
                && spot.local_of(left) == Some(counter)
                && spot.local_of(shapes::size_of(file, right)?) == Some(string)
                && spot.contains(parts.body, offset)
                && spot.writes_of(counter).into_iter().all(is_step)
                && spot.writes_of(string).into_iter().all(|it| !spot.contains(stmt, it)),
        )
    };
    spot.enclosing(offset).into_iter().any(|it| counts_through(it) == Some(true))
}

fn as_span(spot: &Spot, cut: &Link) -> Result<Fix, Declined> {
    let may_have_spans = spot.level.runtime.is_none_or(|it| it >= FIRST_WITH_SPANS);
    require(may_have_spans, "the overloads for spans are not in .NET Framework")?;
    let mut patch = Patch::new(spot);
    patch.import_namespace("System");
    patch.replace_range(cut.name_range, "AsSpan");
    let proof = prove(
        spot.runtime() >= FIRST_WITH_SPANS,
        "no project file states a runtime that has spans",
    )
    .and(prove(
        false,
        "a span is empty where the string may be null, and fails in other words on a bad range",
    ));
    finish(patch, "Pass a span instead of a copy", proof)
}
