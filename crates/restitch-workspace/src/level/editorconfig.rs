//! What `.editorconfig` files say of the code that rewrites write, in the keys of .NET and IntelliJ.

use std::path::Path;

use ec4rs::{ConfigParser, Properties, PropertiesSource};
use restitch_core::{CodeStyle, Indent, Language};

use crate::layout::read_text;
use crate::settings::Reader;

/// `style` with the settings for `file`.
pub(super) fn applied(style: CodeStyle, file: &Path, language: Language) -> CodeStyle {
    let properties = properties_of(file, &read_text);
    // .NET lets a severity follow: `true:warning`.
    let value = |key: &str| {
        let raw = properties.get_raw_for_key(key.to_lowercase()).filter_unset().into_option()?;
        Some(raw.split(':').next()?.trim().to_lowercase())
    };
    let flag = |key| value(key)?.parse::<bool>().ok();
    let is_enforced = |rule| {
        let severity = value(&format!("dotnet_diagnostic.{rule}.severity"));
        matches!(severity.as_deref(), Some("warning" | "error"))
    };
    // These rules have a default, which holds once their severity is raised.
    let or_default = |key, rule, default| flag(key).or(is_enforced(rule).then_some(default));
    let indent = match value("indent_style").as_deref() {
        Some("tab") => Some(Indent::Tab),
        _ => value("indent_size")
            .and_then(|it| it.parse().ok())
            .filter(|&it| it > 0)
            .map(Indent::Spaces),
    };
    match language {
        Language::Java => CodeStyle {
            indent,
            braces: value("ij_java_if_brace_force").map(|it| it == "always"),
            brace_on_own_line: value("ij_java_block_brace_style").map(|it| it == "next_line"),
            cuddled: flag("ij_java_else_on_new_line").map(|apart| !apart),
            space_before_paren: flag("ij_java_space_before_if_parentheses"),
            ..style
        },
        Language::CSharp => CodeStyle {
            indent,
            braces: (value("csharp_prefer_braces").map(|it| it == "true"))
                .or(is_enforced("IDE0011").then_some(true)),
            brace_on_own_line: value("csharp_new_line_before_open_brace")
                .map(|it| it == "all" || it.contains("control_blocks")),
            cuddled: flag("csharp_new_line_before_else").map(|apart| !apart),
            space_before_paren: flag("csharp_space_after_keywords_in_control_flow_statements"),
            var_for_new: or_default("csharp_style_var_when_type_is_apparent", "IDE0008", false),
            target_typed_new: or_default(
                "csharp_style_implicit_object_creation_when_type_is_apparent",
                "IDE0090",
                true,
            ),
            ..style
        },
    }
}

/// The files are read here, since the library takes neither UTF-16 nor a limit on their size.
pub(crate) fn properties_of(file: &Path, read: Reader) -> Properties {
    let mut configurations = Vec::new();
    for folder in file.ancestors().skip(1) {
        let Some(text) = read(&folder.join(".editorconfig")) else { continue };
        let Ok(parser) = ConfigParser::new_buffered(std::io::Cursor::new(text)) else { continue };
        let is_root = parser.is_root;
        configurations.push((folder, parser));
        if is_root {
            break;
        }
    }
    let mut properties = Properties::new();
    for (folder, mut parser) in configurations.into_iter().rev() {
        // A malformed line costs the sections from there on.
        parser.apply_to(&mut properties, file.strip_prefix(folder).unwrap_or(file)).ok();
    }
    properties
}
