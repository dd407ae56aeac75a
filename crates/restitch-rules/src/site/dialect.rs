//! What sets the languages apart, as far as a rewrite cares.

use restitch_core::Language;

use super::Site;

pub(crate) struct Dialect {
    /// `?.`, `??` and `is null`.
    pub(crate) has_null_operators: bool,
    /// Else a value is read through a getter or a record's accessor.
    pub(crate) has_properties: bool,
    pub(crate) has_delegates: bool,
    pub(crate) has_expression_trees: bool,
    /// In every version that is still in use.
    pub(crate) has_var: bool,
    pub(crate) has_wildcards: bool,
    pub(crate) has_checked_exceptions: bool,
    /// Numbers are wrapped in classes of their own, and unwrapped without a cast.
    pub(crate) has_boxes: bool,
    /// A label names its statement, and so must stay next to it.
    pub(crate) labels_statements: bool,
    /// `==` on strings asks whether they are one object.
    pub(crate) compares_strings_by_identity: bool,
    /// A variable that a lambda uses cannot be assigned.
    pub(crate) captures_by_value: bool,
    pub(crate) switch_refuses_null: bool,
    /// Static initialisers run from the top, and have begun before any method of their class.
    pub(crate) initializes_eagerly: bool,
}

const JAVA: Dialect = Dialect {
    has_null_operators: false,
    has_properties: false,
    has_delegates: false,
    has_expression_trees: false,
    has_var: false,
    has_wildcards: true,
    has_checked_exceptions: true,
    has_boxes: true,
    labels_statements: true,
    compares_strings_by_identity: true,
    captures_by_value: true,
    switch_refuses_null: true,
    initializes_eagerly: true,
};

const CSHARP: Dialect = Dialect {
    has_null_operators: true,
    has_properties: true,
    has_delegates: true,
    has_expression_trees: true,
    has_var: true,
    has_wildcards: false,
    has_checked_exceptions: false,
    has_boxes: false,
    labels_statements: false,
    compares_strings_by_identity: false,
    captures_by_value: false,
    switch_refuses_null: false,
    initializes_eagerly: false,
};

impl Site<'_> {
    pub(crate) fn dialect(&self) -> &'static Dialect {
        self.pick(&JAVA, &CSHARP)
    }

    /// The one for this file's language.
    pub(crate) fn pick<T>(&self, java: T, csharp: T) -> T {
        match self.file.language() {
            Language::Java => java,
            Language::CSharp => csharp,
        }
    }
}
