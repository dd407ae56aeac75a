mod check;

pub(crate) use check::check;
use restitch_core::Kind;

use crate::Rule;

pub(crate) const RULE: Rule = Rule {
    id: "data-race",
    kind: Kind::Race,
    summary: "Threads use the same state with nothing to keep them apart",
    page: include_str!("page.md"),
};
