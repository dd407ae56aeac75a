mod check;

pub(crate) use check::check;
use restitch_core::Kind;

use crate::Rule;

pub(crate) const RULE: Rule = Rule {
    id: "resource-leak",
    kind: Kind::Leak,
    summary: "A resource is not closed on every path",
    page: include_str!("page.md"),
};
