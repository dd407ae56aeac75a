//! The baseline that understands nothing: it copies the fix of the most similar known method.

use std::collections::BTreeMap;

use restitch_core::{Kind, Language};
use restitch_knowledge::{Entry, code_words};
use rustc_hash::FxHashMap;

type Term<'a> = (Language, Kind, &'a str);

/// TF-IDF over the tokens as they stand, since a copy matches only where the names do too.
pub struct Nearest<'a> {
    known: Vec<&'a Entry>,
    sizes: FxHashMap<(Language, Kind), usize>,
    /// The methods that hold each term, and how often.
    holders: FxHashMap<Term<'a>, Vec<(usize, f64)>>,
    norms: Vec<f64>,
}

impl<'a> Nearest<'a> {
    pub fn new(known: Vec<&'a Entry>) -> Self {
        let (sizes, holders) = Default::default();
        let mut nearest = Self { norms: Vec::new(), known, sizes, holders };
        for (index, entry) in nearest.known.iter().enumerate() {
            *nearest.sizes.entry((entry.language, entry.kind)).or_default() += 1;
            for (term, count) in terms(entry) {
                nearest.holders.entry(term).or_default().push((index, count));
            }
        }
        let mut squares = vec![0.0; nearest.known.len()];
        for (term, holders) in &nearest.holders {
            let rarity = nearest.rarity(term, holders.len());
            holders.iter().for_each(|&(index, count)| squares[index] += (count * rarity).powi(2));
        }
        Self { norms: squares.into_iter().map(f64::sqrt).collect(), ..nearest }
    }

    /// The known fix of the same language and kind with the greatest cosine; of equals, the first.
    pub fn to(&self, bug: &'a Entry) -> Option<&'a Entry> {
        let mut products = vec![0.0; self.known.len()];
        for (term, count) in terms(bug) {
            let Some(holders) = self.holders.get(&term) else { continue };
            let weight = count * self.rarity(&term, holders.len()).powi(2);
            holders.iter().for_each(|&(index, theirs)| products[index] += weight * theirs);
        }
        let cosine = |index: usize| products[index] / self.norms[index];
        let related = (0..self.known.len()).rev().filter(|&index| products[index] > 0.0);
        related.max_by(|&a, &b| cosine(a).total_cmp(&cosine(b))).map(|index| self.known[index])
    }

    fn rarity(&self, &(language, kind, _): &Term, holders: usize) -> f64 {
        1.0 + ((1 + self.sizes[&(language, kind)]) as f64 / (1 + holders) as f64).ln()
    }
}

fn terms(entry: &Entry) -> BTreeMap<Term<'_>, f64> {
    let mut counts = BTreeMap::new();
    for word in code_words(entry.language, &entry.before) {
        *counts.entry((entry.language, entry.kind, word)).or_default() += 1.0;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(kind: Kind, before: &str) -> Entry {
        let [rule, project, origin, message, after] = Default::default();
        let (language, before) = (Language::Java, before.to_owned());
        Entry { language, kind, rule, project, origin, message, before, after }
    }

    #[test]
    fn a_rare_name_outweighs_common_signs_and_other_kinds_do_not_count() {
        let bug = entry(Kind::Null, "void a() { ledger.post(); }");
        let known = [
            entry(Kind::Leak, "void a() { ledger.post(); }"),
            entry(Kind::Null, "void b() { x.y(); }"),
            entry(Kind::Null, "void c(int n) { if (n > 0) ledger.post(); }"),
            entry(Kind::Null, "void d() { z.w(); }"),
        ];
        let race = entry(Kind::Race, "void a() { }");
        let nearest = Nearest::new(known.iter().collect());
        assert_eq!(nearest.to(&bug), Some(&known[2]));
        assert_eq!(nearest.to(&race), None);
    }
}
