mod binding;
mod callers;
mod check;
mod declared;
mod dependence;
mod dependents;
mod handlers;
mod idioms;
mod inverted;
mod late;
mod maps;
mod message;
mod naming;
mod nullable;
mod omission;
mod predicate;
mod proof;
mod refuse;
mod repeated;
mod rewrite;
mod siblings;
mod skip;
mod suspect;
mod usage;
mod words;

pub(crate) use check::check;
pub(crate) use declared::reports_dereference;
use restitch_core::Kind;
pub(crate) use rewrite::rewrites;

use crate::Rule;

pub(crate) const RULE: Rule = Rule {
    id: "null-dereference",
    kind: Kind::Null,
    summary: "A value that can be null is dereferenced",
    page: include_str!("page.md"),
};
