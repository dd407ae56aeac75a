//! A whole sequence is counted to learn whether it has an element.

use restitch_analysis::Trait;
use restitch_core::{Declined, Fix, Language, TextRange};
use restitch_ir::{ExprId, File};

use super::proof::finish;
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const COUNTS: &[&str] = &["Count", "LongCount", "count"];
const COPIES: &[&str] = &["ToList", "ToArray", "toList", "collect"];

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "count-for-any",
        "A whole sequence is counted to learn whether it has an element",
        include_str!("page.md"),
    ),
    reported: Reported::Anywhere,
    is_candidate: |file, expr| full_pass(file, expr).is_some(),
    examine,
};

/// The call that walks the whole sequence, and whether `test` asks for some elements or none.
fn full_pass(file: &File, test: ExprId) -> Option<(Link, bool)> {
    if shapes::is_call(file, test, &["isEmpty"]) {
        return Some((shapes::named(file, shapes::link(file, test)?.receiver, COPIES)?, false));
    }
    let (number, wants_some) = shapes::zero_test(file, test)?;
    let pass = match shapes::size_of(file, number) {
        Some(copy) => shapes::named(file, copy, COPIES),
        None => shapes::named(file, number, COUNTS),
    };
    Some((pass?, wants_some))
}

fn examine(spot: &Spot) -> Option<Waste> {
    let (pass, wants_some) = full_pass(spot.file, spot.expr)?;
    let is_copy = COPIES.contains(&pass.name);
    if !spot.is_operator(&pass) || (is_copy && spot.collected(pass.expr).is_none()) {
        return None;
    }
    let last = match spot.file.language() {
        Language::Java => spot.operator(pass.receiver, &["filter"])?,
        Language::CSharp => pass.clone(),
    };
    let class = spot.class(pass.receiver);
    let knows_count = spot.project.has_trait(class, Trait::Container)
        || spot.is_a(pass.receiver, "System.Collections.Generic.IReadOnlyCollection");
    if last.args.is_empty() && knows_count && !is_copy {
        return None;
    }
    // A sequence that comes from elsewhere is often a collection, which answers at once.
    let is_filtered =
        !last.args.is_empty() || shapes::is_call(spot.file, pass.receiver, &["Where"]);
    let message = "the whole sequence is walked only to learn whether it has an element";
    Some(Waste::new(message, rewrite(spot, &last, wants_some)).evident_if(is_filtered || is_copy))
}

/// `last` becomes the call that stops at the first match, and all around its chain goes.
fn rewrite(spot: &Spot, last: &Link, wants_some: bool) -> Result<Fix, Declined> {
    let skipped = spot.drawing(last.receiver).and(spot.calling(&last.args));
    require(skipped.writes.is_empty(), "stopping early would skip its side effects")?;
    let proof = spot.skippable(&skipped);
    let (test, wants_some) = match spot.with_not(spot.expr) {
        (test, true) => (test, wants_some),
        (negated, false) => (negated, !wants_some),
    };
    let (name, prefix) = match (spot.file.language(), wants_some) {
        (Language::Java, true) => ("anyMatch", ""),
        (Language::Java, false) => ("noneMatch", ""),
        (Language::CSharp, true) => ("Any", ""),
        (Language::CSharp, false) => ("Any", "!"),
    };
    let (whole, chain) = (spot.file.range(test), spot.file.range(last.expr));
    spot.leaves_to_library(last.receiver, name)?;
    let mut patch = Patch::new(spot);
    spot.import_operators(&mut patch, last);
    patch.replace_range(TextRange::new(whole.start, chain.start), prefix);
    patch.replace_range(last.name_range, name);
    patch.replace_range(TextRange::new(chain.end, whole.end), "");
    finish(patch, format!("Stop at the first match with `{name}`"), proof)
}
