//! Reading the agreed lines out of a model's words.

use restitch_core::Language;

use super::Verdict;
use crate::lookup::Lookup;
use crate::text::{DECORATION, abridge};

const MOST_CITATIONS: usize = 12;

pub(super) enum Reply {
    Verdict { verdict: Verdict, lines: Vec<String>, reason: String },
    Lookups(Vec<Lookup>),
    Neither,
}

impl Reply {
    pub(super) fn read(text: &str) -> Self {
        let last = |label| labelled(text, label).last().unwrap_or_default();
        // Not a model that repeats the form: `real, pedantic or false`.
        let words: Vec<_> = last("VERDICT").split(|c: char| !c.is_alphabetic()).collect();
        let is_named = |it: &Verdict| words.iter().any(|word| word.eq_ignore_ascii_case(it.name()));
        let named: Vec<_> = Verdict::ALL.into_iter().filter(is_named).collect();
        let first_word = words.iter().find(|word| !word.is_empty()).copied().unwrap_or_default();
        if let [verdict] = named[..]
            && first_word.eq_ignore_ascii_case(verdict.name())
        {
            let lines = citations(last("LINES"));
            return Self::Verdict { verdict, lines, reason: abridge(last("REASON"), 400) };
        }
        let lookups: Vec<_> = labelled(text, "LOOKUP").filter_map(Lookup::parse).collect();
        if lookups.is_empty() { Self::Neither } else { Self::Lookups(lookups) }
    }
}

/// The rest of each line that starts with `label`.
fn labelled<'a>(text: &'a str, label: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| {
        let rest = line.trim_start_matches(DECORATION).strip_prefix(label)?;
        Some(
            rest.trim_start_matches(['*', '`', '_'])
                .trim_start_matches(':')
                .trim_start_matches(['*', ' ']),
        )
    })
}

fn citations(text: &str) -> Vec<String> {
    let words = text.split([' ', ',', ';', '`', '*', '(', ')']).map(|it| it.trim_end_matches('.'));
    let names_source =
        |word: &&str| word.rsplit_once(':').is_some_and(|it| Language::of_path(it.0).is_some());
    words.filter(names_source).take(MOST_CITATIONS).map(str::to_owned).collect()
}
