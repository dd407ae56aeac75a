//! A string is split into all its parts to take the first.

use restitch_core::{Declined, Fix, Language};
use restitch_ir::ExprId;

use super::proof::{finish, prove};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const FIRST_WITH_CHAR_OVERLOAD: u8 = 3;

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "split-for-first",
        "A string is split whole to take its first part",
        include_str!("page.md"),
    ),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| shapes::is_call(file, expr, &["split", "Split"]),
    examine,
};

fn examine(spot: &Spot) -> Option<Waste> {
    let split = shapes::called(spot.file, spot.expr, &["split", "Split"], 1)
        .filter(|it| spot.is_string(it.receiver))?;
    let uses = spot.declared_by(split.expr).map_or(vec![split.expr], |local| spot.uses_of(local));
    let takes_first = |&parts: &ExprId| {
        let Some(user) = spot.parent_expr(parts) else { return false };
        let is_indexed = shapes::element(spot.file, user)
            .is_some_and(|(_, at)| shapes::int(spot.file, at) == Some(0));
        is_indexed
            || shapes::called(spot.file, user, &["First", "FirstOrDefault"], 0).is_some()
                && !spot.semantics.may_be_extension(user)
    };
    let message = "the whole string is split to take its first part";
    (!uses.is_empty() && uses.iter().all(takes_first))
        .then(|| Waste::new(message, rewrite(spot, &split)))
}

fn rewrite(spot: &Spot, split: &Link) -> Result<Fix, Declined> {
    let (separator, mut patch) = (split.args[0], Patch::new(spot));
    let range = spot.file.range(separator);
    let proof = match spot.file.language() {
        Language::Java => {
            require(
                !spot.is_caught(split.expr),
                "a string of separators alone would no longer throw",
            )?;
            prove(
                false,
                "a string of separators alone has no first part, and would no longer throw",
            )
        }
        Language::CSharp => {
            require(
                spot.has_type(separator, &["char", "string"]),
                "the type of its separator is not known",
            )?;
            if spot.has_type(separator, &["char"]) && spot.runtime() < FIRST_WITH_CHAR_OVERLOAD {
                patch.insert(range.start, "new[] { ");
                patch.insert(range.end, " }");
            }
            prove(spot.is_plain(separator), "its separator may convert to another type")
        }
    };
    patch.insert(range.end, ", 2");
    finish(patch, "Split only once", proof)
}
