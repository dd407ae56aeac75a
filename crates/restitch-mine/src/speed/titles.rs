use std::sync::LazyLock;

use regex_lite::Regex;

/// Which commit titles mark a performance fix. Each takes in those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Titles {
    /// RAPGen's rule: `PERF:` or `[PERF]`.
    Strict,
    /// `perf:` and `perf(scope):`.
    Conventional,
    /// Words such as "faster" and "allocation".
    #[default]
    Keywords,
}

static RULES: LazyLock<[(Titles, Regex); 3]> = LazyLock::new(|| {
    [
        (Titles::Strict, r"^(PERF:|\[PERF\])"),
        (Titles::Conventional, r"(?i)^perf(\([^)]*\))?!?:"),
        (
            Titles::Keywords,
            r"(?ix) \bperf\b | performan | faster | speed(s|ed|ing)?[\ -]?up | optimi[sz](e|ing|ation)
              | allocat | \ballocs?\b | \bboxing\b | (avoid|remov|reduc|replac|eliminat).*\blinq\b",
        ),
    ]
    .map(|(titles, rule)| (titles, Regex::new(rule).expect("the rule is well formed")))
});

impl Titles {
    pub(crate) fn admit(self, title: &str) -> bool {
        // A revert repeats the title of the fix that it undoes.
        let is_revert = title.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("revert"));
        !is_revert && RULES.iter().any(|(titles, rule)| *titles <= self && rule.is_match(title))
    }
}
