//! Says in a line why a finding is believed, from its weightiest signs.

use std::collections::HashMap;
use std::sync::LazyLock;

use restitch_core::Finding;
use serde::Deserialize;

const MAX_REASONS: usize = 2;

static PHRASES: LazyLock<HashMap<String, Phrases>> =
    LazyLock::new(|| toml::from_str(include_str!("reasons.toml")).expect("built-in phrases"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Phrases {
    otherwise: String,
    r#for: HashMap<String, String>,
    against: HashMap<String, String>,
}

/// `None` for a finding that was not ranked, such as one from a report.
pub fn why(finding: &Finding) -> Option<String> {
    let phrases = PHRASES.get(finding.kind.name()).filter(|_| !finding.signs.is_empty())?;
    Some(phrases.explain(&finding.signs))
}

impl Phrases {
    fn explain(&self, signs: &[&str]) -> String {
        let all = signs.iter().filter_map(|&sign| self.r#for.get(sign).map(String::as_str));
        let mut reasons: Vec<_> = Vec::new();
        for reason in all {
            reasons.extend(
                (reasons.len() < MAX_REASONS && !reasons.contains(&reason)).then_some(reason),
            );
        }
        let believed =
            if reasons.is_empty() { self.otherwise.clone() } else { reasons.join(" and ") };
        match signs.iter().rev().find_map(|&sign| self.against.get(sign)) {
            Some(doubt) => format!("{believed}, though {doubt}"),
            None => believed,
        }
    }
}

#[test]
fn gives_two_different_reasons_and_the_gravest_doubt() {
    let signs = [
        "most-sites-test",
        "some-sites-test",
        "null-arrives",
        "reset-in-use",
        "inspected",
        "caught",
    ];
    assert_eq!(
        PHRASES["null"].explain(&signs),
        "other uses test it and other code passes null there, though a handler catches the exception"
    );
    assert_eq!(PHRASES["null"].explain(&["in-case"]), PHRASES["null"].otherwise);
}
