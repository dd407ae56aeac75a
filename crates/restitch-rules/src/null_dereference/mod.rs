mod check;

pub(crate) use check::check;
use restitch_core::Kind;

use crate::Rule;

pub(crate) const RULE: Rule = Rule {
    id: "null-dereference",
    kind: Kind::Null,
    summary: "A value that can be null is dereferenced",
    page: include_str!("page.md"),
};
