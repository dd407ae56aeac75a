mod binding;
mod callers;
mod check;
mod contract;
mod declared;
mod dependence;
mod dependents;
mod handlers;
mod idioms;
mod inverted;
mod late;
mod leave;
mod maps;
mod message;
mod naming;
mod neutral;
mod nullable;
mod omission;
mod origin;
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
pub use declared::{annotations, is_about_declaration};
use restitch_core::Kind;
pub(crate) use rewrite::rewrites;

use crate::Rule;

pub(crate) const RULE: Rule = Rule {
    id: "null-dereference",
    kind: Kind::Null,
    summary: "A value that can be null is dereferenced",
    page: include_str!("page.md"),
};
