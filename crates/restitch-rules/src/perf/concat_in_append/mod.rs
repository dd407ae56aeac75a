//! Strings are joined only to be appended to a `StringBuilder`.

use restitch_core::{Declined, Fix};
use restitch_ir::{ExprId, ExprKind};

use super::proof::{Proof, finish, prove};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const APPENDS: &[&str] = &["Append", "AppendLine"];

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "concat-in-append",
        "Strings are joined only to be appended to a builder",
        include_str!("page.md"),
    ),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| shapes::is_call(file, expr, APPENDS),
    examine,
};

fn examine(spot: &Spot) -> Option<Waste> {
    let append = shapes::called(spot.file, spot.expr, APPENDS, 1)?;
    let joined = append.args[0];
    let is_waste = spot.has_type(append.receiver, &["StringBuilder"])
        && spot.is_concatenation(joined)
        && !spot.is_constant(joined);
    is_waste.then(|| {
        Waste::new("a string is put together only to be appended", rewrite(spot, &append, joined))
    })
}

fn rewrite(spot: &Spot, append: &Link, joined: ExprId) -> Result<Fix, Declined> {
    let (file, parts) = (spot.file, spot.concatenated(joined));
    require(
        parts.iter().all(|&it| spot.is_plain(it)),
        "a part is not known to be a string or number",
    )?;
    require(!spot.is_caught(joined), "an exception would leave some parts appended")?;
    // The first part is evaluated before anything is appended, as it was.
    let later = spot.effects_of_all(parts[1..].iter().copied());
    let reader = later.touches(spot.project, &spot.contents(append.receiver));
    let is_interpolated =
        |&it: &ExprId| matches!(file[file.peel(it)].kind, ExprKind::Interpolated(_));
    let proof = spot
        .pure(&later)
        .and(spot.without(reader, "a part reads the builder")?)
        .and(spot.cannot_throw(&later, "after earlier parts have been appended"))
        .and(parts.iter().try_for_each(|&it| spot.appended_alike(it)))
        .and(prove(
            !parts.iter().any(is_interpolated),
            "an interpolated part would be appended hole by hole",
        ))
        .and(has_no_limit(spot, append.receiver));
    let mut patch = Patch::new(spot);
    patch.replace_range(append.name_range, "Append");
    let ends_line = append.name == "AppendLine";
    for (at, pair) in parts.windows(2).enumerate() {
        let is_last_text = at + 2 == parts.len() && spot.is_string(pair[1]);
        let joint = if ends_line && is_last_text { ").AppendLine(" } else { ").Append(" };
        patch.replace_range(shapes::between(file, pair[0], pair[1]), joint);
    }
    if ends_line && parts.last().is_some_and(|&last| !spot.is_string(last)) {
        patch.insert(file.range(joined).end, ").AppendLine(");
    }
    finish(patch, "Append the parts one by one", proof)
}

/// A builder with a maximum capacity throws when it is full, and would keep the earlier parts.
fn has_no_limit(spot: &Spot, builder: ExprId) -> Proof {
    let is_fixed = |&local: &_| !spot.uses_of(local).into_iter().any(|it| spot.is_written(it));
    let made = spot.local_of(builder).filter(is_fixed).and_then(|it| spot.declaration_of(it)?.1);
    prove(
        made.is_some_and(
            |it| matches!(&spot.file[it].kind, ExprKind::New(new) if new.args.len() < 2),
        ),
        format!(
            "{} may have a maximum capacity, and be left with some of the parts",
            spot.quote(builder)
        ),
    )
}
