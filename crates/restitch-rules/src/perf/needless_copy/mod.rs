//! A sequence is copied into a list or array that is read once and thrown away.

use restitch_analysis::SpeedList;
use restitch_core::{Declined, Fix, Language, TextRange};
use restitch_ir::{ExprId, StmtKind};

use super::proof::{Proof, finish, prove};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const OTHER_ORDER: &str = "without the copy, its side effects would come in another order";
const COPIES: &[&str] = &["ToList", "ToArray", "ToCharArray", "toList", "collect"];

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "needless-copy",
        "A sequence is copied only to be read once",
        include_str!("page.md"),
    ),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| shapes::is_call(file, expr, COPIES),
    examine,
};

fn examine(spot: &Spot) -> Option<Waste> {
    let characters = shapes::called(spot.file, spot.expr, &["ToCharArray"], 0);
    let copy = spot.collected(spot.expr).or(characters.filter(|it| spot.is_string(it.receiver)))?;
    let user = spot.parent_expr(copy.expr);
    let fix = match (&spot.file[spot.stmt].kind, user) {
        (_, Some(size))
            if shapes::size_of(spot.file, size).is_some() && copy.name != "ToCharArray" =>
        {
            count(spot, &copy, size)
        }
        (_, Some(_)) => chain(spot, &copy)?,
        (StmtKind::ForEach { iterable, body, .. }, None)
            if *iterable == copy.expr
                && spot.is_a(copy.receiver, "System.Collections.Generic.IEnumerable") =>
        {
            let (source, round) = (spot.drawing(copy.receiver), spot.effects(*body));
            spot.unchanged(source.reads.keys(), &round, "the loop changes what it walks")
                .and_then(|proof| drop_copy(spot, &copy, copy.tail, proof))
        }
        _ => return None,
    };
    Some(
        Waste::new("the sequence is copied only to be read once", fix)
            .related(user.into_iter().collect()),
    )
}

fn count(spot: &Spot, copy: &Link, size: ExprId) -> Result<Fix, Declined> {
    let skipped = spot.drawing(copy.receiver);
    require(skipped.writes.is_empty(), "counting may skip its side effects")?;
    require(
        !spot.parent_expr(size).is_some_and(|it| spot.names_its_parts(it)),
        "its name becomes that of a member",
    )?;
    spot.leaves_to_library(copy.receiver, "Count")?;
    let whole = spot.file.range(size);
    let mut patch = Patch::new(spot);
    spot.import_operators(&mut patch, copy);
    patch.insert(whole.start, spot.pick("(int) ", ""));
    patch.replace_range(
        TextRange::new(copy.name_range.start, whole.end),
        spot.pick("count()", "Count()"),
    );
    finish(patch, "Count without a copy", spot.skippable(&skipped))
}

/// A copy in the middle of a chain that ends in the same expression.
fn chain(spot: &Spot, copy: &Link) -> Option<Result<Fix, Declined>> {
    let (mut link, mut dropped) = (spot.link_on(copy.expr)?, copy.tail);
    match spot.file.language() {
        Language::Java => {
            dropped = dropped.cover(Some(&link).filter(|it| it.name == "stream")?.tail);
            link = spot.link_on(link.expr)?;
        }
        Language::CSharp => {}
    }
    while spot.lists_name(SpeedList::Stages, link.name) {
        link = spot.link_on(link.expr)?;
    }
    spot.lists_name(SpeedList::Terminals, link.name).then(|| {
        let whole = spot.effects(link.expr);
        require(whole.writes.is_empty(), OTHER_ORDER)?;
        let doubt =
            "a stored sequence is added up in another order, and may overflow where this does not";
        let proof = spot.pure(&whole).and(prove(!matches!(link.name, "Sum" | "Average"), doubt));
        drop_copy(spot, copy, dropped, proof)
    })
}

/// The source's stages now run between those of its reader, and only for as long as that goes on.
fn drop_copy(spot: &Spot, copy: &Link, dropped: TextRange, reader: Proof) -> Result<Fix, Declined> {
    let (source, stages) = (copy.receiver, spot.drawing(copy.receiver));
    require(stages.writes.is_empty(), OTHER_ORDER)?;
    let mut origin = source;
    while let Some(stage) = shapes::link(spot.file, origin).filter(|it| spot.is_operator(it)) {
        origin = stage.receiver;
    }
    let mut proof = reader;
    if spot.semantics.is_stock(source) {
        proof = proof.and(spot.null_goes_unseen(source));
    }
    let is_snapshot = !spot.semantics.object(origin).is_confined
        && spot.local_of(origin).is_none()
        && !spot.is_string(origin);
    let doubt =
        format!("the copy may be a snapshot of {}, which other threads change", spot.quote(origin));
    let mut patch = Patch::new(spot);
    patch.replace_range(dropped, "");
    finish(
        patch,
        "Read the sequence without a copy",
        spot.skippable(&stages).and(proof).and(prove(!is_snapshot, doubt)),
    )
}
