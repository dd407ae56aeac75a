//! Other tools' warnings that a declared type does not allow a null. The code is often right, and
//! the declaration wants a `?` or `@Nullable`.

use restitch_core::Declined;

/// How the ids start of Roslyn's nullable warnings, and of those of Infer's Eradicate.
const FAMILIES: [&str; 4] = ["CS86", "CS876", "CS877", "ERADICATE_"];

/// Those among them that report a use which throws on null.
const DEREFERENCES: [&str; 7] = [
    "CS8602",
    "CS8605",
    "CS8629",
    "CS8670",
    "ERADICATE_NULLABLE_DEREFERENCE",
    "ERADICATE_NULL_FIELD_ACCESS",
    "ERADICATE_NULL_METHOD_CALL",
];

pub(crate) fn reports_dereference(rule: &str) -> Result<(), Declined> {
    if !FAMILIES.iter().any(|start| rule.starts_with(start)) || DEREFERENCES.contains(&rule) {
        return Ok(());
    }
    Err(Declined(format!(
        "{rule} reports no dereference, only that a declared type does not allow null; a guard \
         could break code that works, so mark the type as nullable if null is meant"
    )))
}
