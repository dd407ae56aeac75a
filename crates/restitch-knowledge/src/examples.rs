//! The fixes that a rule's page shows, which make retrieval work before anything is imported.

use restitch_core::{Kind, Language};

use crate::Entry;

/// Pairs each block tagged `java before` with the next `java after`, and likewise for `csharp`.
pub fn examples_in(rule: &str, kind: Kind, page: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (tag, language) in [("java", Language::Java), ("csharp", Language::CSharp)] {
        let mut before = None;
        for block in page.split("```").skip(1).step_by(2) {
            let Some((info, code)) = block.split_once('\n') else { continue };
            match info.split_whitespace().collect::<Vec<_>>()[..] {
                [of, "before"] if of == tag => before = Some(code),
                [of, "after"] if of == tag => entries.extend(before.map(|before| Entry {
                    language,
                    kind,
                    rule: rule.to_owned(),
                    project: "restitch".to_owned(),
                    origin: format!("the page of {rule}"),
                    message: String::new(),
                    before: before.trim_end().to_owned(),
                    after: code.trim_end().to_owned(),
                })),
                _ => {}
            }
        }
    }
    entries
}
