//! The rules in which Java and C# differ, as far as resolving and lowering must know them.

use restitch_core::Language;

pub(crate) struct Dialect {
    /// A boxed number converts to a primitive by itself, and throws if it is null.
    pub(crate) unboxes: bool,
    pub(crate) has_goto: bool,
    pub(crate) enums_are_values: bool,
    pub(crate) has_global_imports: bool,
    /// A namespace sees the types of those around it.
    pub(crate) namespaces_nest: bool,
    /// Types of one name can differ in the number of their type parameters.
    pub(crate) overloads_types: bool,
    /// A class can declare conversions to other classes.
    pub(crate) has_conversions: bool,
    /// A field can be called. Where it cannot, `name()` is the accessor of a record's component.
    pub(crate) has_delegates: bool,
    pub(crate) has_extensions: bool,
    /// The type that is wanted of a call helps to infer its type arguments.
    pub(crate) infers_from_targets: bool,
    /// What Java imports into every file, and the .NET SDK into most projects.
    pub(crate) implicit_imports: &'static [&'static str],
    /// The class of `T.class` or `typeof(T)`.
    pub(crate) class_literal: &'static str,
}

impl Dialect {
    pub(crate) fn of(language: Language) -> &'static Self {
        match language {
            Language::Java => &Self {
                unboxes: true,
                has_goto: false,
                enums_are_values: false,
                has_global_imports: false,
                namespaces_nest: false,
                overloads_types: false,
                has_conversions: false,
                has_delegates: false,
                has_extensions: false,
                infers_from_targets: true,
                implicit_imports: &["java.lang"],
                class_literal: "java.lang.Class",
            },
            Language::CSharp => &Self {
                unboxes: false,
                has_goto: true,
                enums_are_values: true,
                has_global_imports: true,
                namespaces_nest: true,
                overloads_types: true,
                has_conversions: true,
                has_delegates: true,
                has_extensions: true,
                infers_from_targets: false,
                implicit_imports: &[
                    "System",
                    "System.Collections.Generic",
                    "System.IO",
                    "System.Linq",
                    "System.Net.Http",
                    "System.Threading",
                    "System.Threading.Tasks",
                ],
                class_literal: "System.Type",
            },
        }
    }
}
