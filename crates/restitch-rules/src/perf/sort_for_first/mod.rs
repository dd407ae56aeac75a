//! Everything is sorted to take the first element.

mod csharp;
mod java;

use super::{Family, Reported, rule, shapes};
use restitch_core::Language;

const MESSAGE: &str = "everything is sorted to take one element";

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "sort-for-first",
        "Everything is sorted to take one element",
        include_str!("page.md"),
    ),
    reported: Reported::Anywhere,
    is_candidate: |file, expr| {
        shapes::is_call(file, expr, &["sorted", "sort", "OrderBy", "OrderByDescending"])
    },
    examine: |spot| match spot.file.language() {
        Language::Java => java::examine(spot),
        Language::CSharp => csharp::examine(spot),
    },
};
