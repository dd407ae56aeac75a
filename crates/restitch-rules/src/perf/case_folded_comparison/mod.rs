//! Strings are copied in lower or upper case only to be compared.

use restitch_analysis::SpeedList;
use restitch_core::{Declined, Fix, Language, Unproven};
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal};

use super::proof::finish;
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const FOLDS: &[&str] =
    &["toLowerCase", "toUpperCase", "ToLower", "ToUpper", "ToLowerInvariant", "ToUpperInvariant"];

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "case-folded-comparison",
        "Strings are copied in one case only to be compared",
        include_str!("page.md"),
    ),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| {
        shapes::is_call(file, expr, &["equals", "Equals"])
            || matches!(file[expr].kind, ExprKind::Binary { op: BinaryOp::Eq | BinaryOp::Ne, .. })
    },
    examine,
};

fn examine(spot: &Spot) -> Option<Waste> {
    let (sides, is_equal) = match spot.file[spot.expr].kind {
        ExprKind::Binary { op, left, right } if !spot.dialect().compares_strings_by_identity => {
            ([left, right], op == BinaryOp::Eq)
        }
        _ => {
            let link = shapes::called(spot.file, spot.expr, &["equals", "Equals"], 1)?;
            ([link.receiver, link.args[0]], true)
        }
    };
    let first = sides.iter().find_map(|&side| fold(spot, side))?;
    let message = "a string is copied in another case only to be compared";
    Some(Waste::new(message, rewrite(spot, sides, &first, is_equal)))
}

fn fold(spot: &Spot, expr: ExprId) -> Option<Link> {
    shapes::named(spot.file, expr, FOLDS)
        .filter(|it| spot.is_string(it.receiver) && !spot.may_skip(it.expr))
}

fn rewrite(spot: &Spot, sides: [ExprId; 2], first: &Link, is_equal: bool) -> Result<Fix, Declined> {
    let [left, right] = sides.map(|side| unfolded(spot, side, first));
    let (left, right) = (left?, right?);
    require(!spot.same_value(left, right), "it compares a string with itself")?;
    let mut patch = Patch::new(spot);
    let (left, right) = (patch.code(left), patch.code(right));
    let code = match spot.file.language() {
        Language::Java => {
            format!("{left}.equalsIgnoreCase({right})")
        }
        Language::CSharp => {
            let (not, comparison) =
                (if is_equal { "" } else { "!" }, patch.spell_named("System.StringComparison"));
            format!("{not}string.Equals({left}, {right}, {comparison}.OrdinalIgnoreCase)")
        }
    };
    patch.replace(spot.expr, &code);
    let doubt =
        "ignoring case differs from folding it for a null, and on letters such as the Turkish i";
    finish(patch, "Compare ignoring case, without copies", Err(Unproven::because(doubt)))
}

/// `side` without its folding. A side that has none must be a literal that folding would not change.
fn unfolded(spot: &Spot, side: ExprId, first: &Link) -> Result<ExprId, Declined> {
    let (text, is_lower) = (spot.file.text(side), first.name.contains("Lower"));
    let Some(link) = fold(spot, side) else {
        let is_folded = shapes::is_literal(spot.file, side, Literal::String)
            && text.starts_with('"')
            && text.is_ascii()
            && !text.contains('\\')
            && !text
                .contains(|it: char| if is_lower { it.is_uppercase() } else { it.is_lowercase() });
        return require(is_folded, "the case of the other side matters").map(|()| side);
    };
    require(link.name == first.name, "its sides are folded differently")?;
    let is_neutral = |&culture: &ExprId| {
        spot.lists_name(SpeedList::NeutralCultures, shapes::last_name(spot.file, culture))
    };
    require(link.args.iter().all(is_neutral), "it follows the rules of a culture")?;
    Ok(link.receiver)
}
