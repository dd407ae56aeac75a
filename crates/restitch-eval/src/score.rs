//! Ranked candidates against the developer's method.

use std::cell::OnceCell;

use restitch_core::Language;
use restitch_knowledge::speed::Sketch;
use restitch_knowledge::{Entry, code_words};

use crate::Overlap;
use crate::codebleu::Reading;

/// Ranks count from 1.
#[derive(Debug, Clone, PartialEq)]
pub struct Score {
    /// The rank of the first candidate with the same tokens. Layout and comments do not count.
    pub verbatim: Option<usize>,
    /// Likewise, whatever its parameters and local variables are named.
    pub abstracted: Option<usize>,
    /// The rank of the candidate that is most alike by Aroma.
    pub closest: Option<usize>,
    /// Of the first candidate. Where there is none, the method stays as it was.
    pub first_overlap: Overlap,
    pub closest_overlap: Overlap,
}

/// What one fix's candidates are compared with.
pub struct Expected<'a> {
    language: Language,
    words: Vec<&'a str>,
    after: &'a str,
    reading: Reading,
    sketch: OnceCell<Option<Sketch>>,
    unchanged: Overlap,
    before: &'a str,
}

impl<'a> Expected<'a> {
    pub fn new(Entry { language, before, after, .. }: &'a Entry) -> Self {
        let (language, reading) = (*language, Reading::of(*language, after));
        let unchanged = Overlap::of(&Reading::of(language, before), &reading);
        let words = code_words(language, after);
        Self { language, words, after, reading, sketch: OnceCell::new(), unchanged, before }
    }

    /// `candidates` are whole methods, best first.
    pub fn score(&self, candidates: &[String]) -> Score {
        let words: Vec<_> = candidates.iter().map(|it| code_words(self.language, it)).collect();
        let verbatim = words.iter().position(|words| *words == self.words);
        let is_renamed = |&at: &usize| {
            let abstracted = || Some(self.parse(&candidates[at])?.abstracted);
            words[at].len() == self.words.len()
                && self.sketch().is_some_and(|own| abstracted().as_ref() == Some(&own.abstracted))
        };
        let abstracted = (0..verbatim.unwrap_or(candidates.len())).find(is_renamed).or(verbatim);
        let closest = verbatim.or(abstracted).or_else(|| self.closest(candidates));
        let first_overlap = self.overlap(candidates.first());
        let closest_overlap = match closest {
            Some(at @ 1..) => self.overlap(candidates.get(at)),
            _ => first_overlap,
        };
        let [verbatim, abstracted, closest] =
            [verbatim, abstracted, closest].map(|at| at.map(|at| at + 1));
        Score { verbatim, abstracted, closest, first_overlap, closest_overlap }
    }

    fn closest(&self, candidates: &[String]) -> Option<usize> {
        if candidates.len() == 1 {
            return Some(0);
        }
        let similarity = |code| Some(self.sketch()?.similarity(&self.parse(code)?));
        let scored = candidates.iter().map(|code| similarity(code).unwrap_or_default());
        scored.enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
    }

    fn overlap(&self, candidate: Option<&String>) -> Overlap {
        let changed = candidate.filter(|code| *code != self.before);
        let overlap = |code: &String| Overlap::of(&Reading::of(self.language, code), &self.reading);
        changed.map_or(self.unchanged, overlap)
    }

    fn sketch(&self) -> Option<&Sketch> {
        self.sketch.get_or_init(|| self.parse(self.after)).as_ref()
    }

    fn parse(&self, code: &str) -> Option<Sketch> {
        Sketch::parse(self.language, code)
    }
}

#[cfg(test)]
mod tests {
    use restitch_core::Kind;

    use super::*;

    const BEFORE: &str = "int f(Box box) { Item item = box.top; return item.size; }";
    const AFTER: &str =
        "int f(Box box) { Item item = box.top; return item == null ? 0 : item.size; }";

    fn score(language: Language, candidates: &[&str]) -> Score {
        let [rule, project, origin, message] = Default::default();
        let (kind, before, after) = (Kind::Null, BEFORE.to_owned(), AFTER.to_owned());
        let entry = Entry { language, kind, rule, project, origin, message, before, after };
        Expected::new(&entry).score(&candidates.iter().map(|&it| it.into()).collect::<Vec<_>>())
    }

    #[test]
    fn only_variables_may_be_renamed_and_layout_never_counts() {
        let other_field = AFTER.replace("top", "bottom");
        let (renamed, spaced) = (AFTER.replace("item", "it"), AFTER.replace("; ", "; // x\n"));
        let mixed_up = AFTER.replace("item ==", "box ==");
        for language in [Language::Java, Language::CSharp] {
            let score = score(language, &[&other_field, &mixed_up, &renamed, &spaced]);
            assert_eq!((score.verbatim, score.abstracted), (Some(4), Some(3)));
        }
    }

    #[test]
    fn the_closest_candidate_has_the_most_of_the_structure() {
        let near = AFTER.replace('0', "-1");
        let score = score(Language::Java, &["int f(Box box) { return 0; }", &near, BEFORE]);
        assert_eq!((score.verbatim, score.abstracted, score.closest), (None, None, Some(2)));
        assert!(score.closest_overlap.score().total > score.first_overlap.score().total);
    }

    #[test]
    fn without_a_candidate_the_method_stays_as_it_was() {
        let (none, unchanged) = (score(Language::Java, &[]), score(Language::Java, &[BEFORE]));
        assert_eq!(none, Score { closest: None, ..unchanged });
    }
}
