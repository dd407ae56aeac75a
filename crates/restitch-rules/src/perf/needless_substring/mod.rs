//! Part of a string is copied for a method that can read it in place.

use restitch_core::{Declined, Fix, TextRange};

use super::effects::{Risk, review_if};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const FIRST_WITH_SPANS: u8 = 3;
const NUMBERS: &[&str] = &["int", "long", "double", "decimal"];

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
        "Parse" if is_argument && NUMBERS.iter().any(|it| spot.names_type(user.receiver, it)) => {
            as_span(spot, &cut)
        }
        _ => return None,
    };
    Some(Waste::new("part of a string is copied only to be read once", fix))
}

fn at_offset(spot: &Spot, cut: &Link, user: &Link) -> Result<Fix, Declined> {
    let (offset, prefix) = (cut.args[0], user.args[0]);
    require(
        spot.effect(offset).max(spot.effect(prefix)) == Risk::None,
        "its arguments would be evaluated in another order",
    )?;
    require(!spot.is_caught(cut.expr), "an offset past the end would no longer throw")?;
    let mut patch = Patch::new(spot);
    let code = format!("startsWith({}, {})", patch.code(prefix), patch.code(offset));
    patch.replace_range(TextRange::new(cut.name_range.start, user.tail.end), &code);
    patch.finish("Compare at the offset, without a copy", restitch_core::Safety::Safe)
}

fn as_span(spot: &Spot, cut: &Link) -> Result<Fix, Declined> {
    let may_have_spans = spot.level.runtime.is_none_or(|it| it >= FIRST_WITH_SPANS);
    require(may_have_spans, "the overloads for spans are not in .NET Framework")?;
    let mut patch = Patch::new(spot);
    patch.import_namespace("System");
    patch.replace_range(cut.name_range, "AsSpan");
    // A null string gives an empty span, or another exception.
    let doubt = spot.runtime() < FIRST_WITH_SPANS || spot.is_caught(cut.expr);
    patch.finish("Pass a span instead of a copy", review_if(doubt))
}
