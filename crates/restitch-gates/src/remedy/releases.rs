//! The resource is still opened, and is closed in a way that it was not.

use restitch_analysis::Semantics;
use restitch_ir::{ExprId, ExprKind, File};

use super::stores;
use crate::change::exprs_of;
use crate::closing::{Manner, closings};
use crate::{mentions, surplus};

/// How many wrappers, each in a variable of its own, a resource is followed through.
const MAX_WRAPPERS: usize = 3;

pub(super) fn mends(old: &Semantics, new: &Semantics, site: ExprId) -> bool {
    let Some(opener) = opener(old.file, site) else { return false };
    !surplus(releases(new, opener), releases(old, opener)).is_empty()
}

/// The method that `expr` calls, or the type that it creates.
fn opener(file: &File, expr: ExprId) -> Option<&'static str> {
    match &file[expr].kind {
        ExprKind::Call(call) => Some(call.name.as_str()),
        ExprKind::New(new) => {
            new.ty.as_ref().map_or(Some("new"), |ty| ty.name.as_str().rsplit('.').next())
        }
        _ => None,
    }
}

/// How the member closes what comes from `wanted`.
fn releases(member: &Semantics, wanted: &str) -> Vec<Manner> {
    let file = member.file;
    let mut opened = exprs_of(member);
    opened.retain(|&expr| opener(file, expr) == Some(wanted));
    let opens = |value| opened.iter().any(|&it| file.range(value).contains(file.range(it)));
    let (stores, mut holders) = (stores(member), Vec::new());
    for _ in 0..=MAX_WRAPPERS {
        let wraps = |value: ExprId| !matches!(file[value].kind, ExprKind::Call(_));
        let held = stores.iter().filter(|&&(_, value)| {
            opens(value) || wraps(value) && mentions(file.text(value), &holders)
        });
        holders = held.map(|(name, _)| name.as_str().into()).collect();
    }
    let closings = closings(member).into_iter();
    let own = closings.filter(|it| opens(it.value) || mentions(&it.name, &holders));
    own.map(|closing| closing.manner).collect()
}
