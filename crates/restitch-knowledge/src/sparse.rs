//! BM25 over runs of tokens in the keys, at a cost that does not grow with the base.
//!
//! A term's row holds its count and its latest fixes, up to a cap. Only common terms lose any, and
//! they weigh little. The rows nominate a few candidates, which are then scored in full.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension, params};
use rustc_hash::FxHashMap;

use crate::store::{Shelf, own_shelf, shelf};
use crate::words::hash;
use crate::{Error, Hit, Query, Store, obfuscate};

const THRESHOLD: f32 = 0.1;
const RUN_LENGTHS: [usize; 3] = [1, 4, 8];
const FIXES_PER_TERM: usize = 200;
/// A fix's id and its number of terms.
const POSTING_BYTES: usize = 6;
const CANDIDATES: usize = 50;
/// How many postings a writer holds in memory.
const FLUSH_AT: usize = 4_000_000;
const K1: f32 = 1.2;
const B: f32 = 0.75;

impl Store {
    /// The nearest fixes of the query's language and kind, best first.
    pub fn search(&self, query: &Query) -> Result<Vec<Hit>, Error> {
        let shelf = shelf(query.language, query.kind);
        let (weights, nominated) = self.weigh(shelf, query)?;
        let mut candidates = likeliest(nominated, query);
        let own = own_shelf(query.language, query.kind);
        if read_term(&self.connection, hash(own))?.0 > 0 {
            candidates.extend(likeliest(self.weigh(own, query)?.1, query));
        }
        let mut select = self.connection.prepare_cached("SELECT key FROM fixes WHERE id = ?")?;
        let mut scored = Vec::new();
        for id in candidates {
            let key: String = select.query_row([id], |row| row.get(0))?;
            scored.push((id, weights.similarity(&terms(shelf, &key))));
        }
        self.best(scored, query.threshold.unwrap_or(THRESHOLD), query.limit)
    }

    /// What [`Self::search`] would find by scoring every fix: the measure of its shortcut.
    pub fn search_exhaustively(&self, query: &Query) -> Result<Vec<Hit>, Error> {
        let shelf = shelf(query.language, query.kind);
        let (weights, _) = self.weigh(shelf, query)?;
        let mut select =
            self.connection.prepare("SELECT id, key FROM fixes WHERE language = ? AND kind = ?")?;
        let scored = select.query_map(shelf, |row| {
            Ok((row.get(0)?, weights.similarity(&terms(shelf, row.get_ref(1)?.as_str()?))))
        })?;
        self.best(
            scored.collect::<Result<_, _>>()?,
            query.threshold.unwrap_or(THRESHOLD),
            query.limit,
        )
    }

    /// The query's weights, and for each fix in its terms' rows the weight that it shares there.
    fn weigh(&self, shelf: Shelf, query: &Query) -> Result<(Weights, FxHashMap<u32, f32>), Error> {
        // One transaction takes the file's lock once, and not for each term.
        let reading = self.connection.unchecked_transaction()?;
        let size = read_term(&reading, hash(shelf))?.0 as f32;
        let terms = terms(shelf, &obfuscate(query.language, query.code));
        let mut weights = Weights { length: terms.len(), ..Weights::default() };
        let mut nominated = FxHashMap::default();
        for term in terms {
            let (count, fixes) = read_term(&reading, term)?;
            // A term that no fix has weighs as the rarest do, so that a small base matches little.
            let count = count.max(1);
            let weight = (1.0 + (size - count as f32 + 0.5) / (count as f32 + 0.5)).ln();
            weights.of_term.insert(term, weight);
            weights.total += weight;
            for &[a, b, c, d, low, high] in fixes.as_chunks().0 {
                let share = weights.length_factor(u16::from_le_bytes([low, high]).into());
                *nominated.entry(u32::from_le_bytes([a, b, c, d])).or_default() += weight * share;
            }
        }
        Ok((weights, nominated))
    }
}

fn likeliest(nominated: FxHashMap<u32, f32>, query: &Query) -> BTreeSet<u32> {
    let mut nominated: Vec<(u32, f32)> = nominated.into_iter().collect();
    nominated.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    nominated.into_iter().take(CANDIDATES.max(query.limit)).map(|(id, _)| id).collect()
}

/// A query's terms, by their inverse document frequency.
#[derive(Default)]
struct Weights {
    of_term: FxHashMap<i64, f32>,
    total: f32,
    length: usize,
}

impl Weights {
    /// A fix's BM25 score as a share of the query's own.
    fn similarity(&self, terms: &[i64]) -> f32 {
        let shared: f32 = terms.iter().filter_map(|term| self.of_term.get(term)).sum();
        shared / self.total * self.length_factor(terms.len())
    }

    /// A fix with more terms than the query shares more of them by chance.
    fn length_factor(&self, length: usize) -> f32 {
        let longer = (length as f32 / self.length as f32).max(1.0);
        (K1 + 1.0) / (1.0 + K1 * (1.0 - B + B * longer))
    }
}

/// Sorted and distinct. The names' numbers are left out: one more variable would shift them all.
fn terms(shelf: Shelf, key: &str) -> Vec<i64> {
    let unnumbered = |word| match str::split_once(word, '_') {
        Some((role @ ("CLASS" | "METHOD" | "VAR"), _)) => role,
        _ => word,
    };
    let words: Vec<i64> = key.split_whitespace().map(|word| hash([unnumbered(word)])).collect();
    let seed = hash(shelf);
    let mix =
        |state: i64, word: &i64| (state.rotate_left(29) ^ word).wrapping_mul(0x5851_F42D_4C95_7F2D);
    let runs = RUN_LENGTHS.iter().flat_map(|&length| words.windows(length));
    let mut terms: Vec<i64> = runs.map(|run| run.iter().fold(seed, mix)).collect();
    terms.sort_unstable();
    terms.dedup();
    terms
}

fn read_term(connection: &Connection, term: i64) -> Result<(u32, Vec<u8>), Error> {
    let mut select = connection.prepare_cached("SELECT count, fixes FROM terms WHERE term = ?")?;
    let row = select.query_row([term], |row| Ok((row.get(0)?, row.get(1)?)));
    Ok(row.optional()?.unwrap_or_default())
}

/// Terms, the fixes that hold them and how many terms those have, on their way to the file.
#[derive(Default)]
pub(crate) struct Postings(Vec<(i64, u32, u16)>);

impl Postings {
    pub(crate) fn add(
        &mut self,
        to: &Connection,
        shelf: Shelf,
        key: &str,
        id: u32,
    ) -> Result<(), Error> {
        let terms = terms(shelf, key);
        let length = terms.len().try_into().unwrap_or(u16::MAX);
        // Every fix holds the shelf's own term, whose count is thus the shelf's size.
        self.0.extend(terms.into_iter().chain([hash(shelf)]).map(|term| (term, id, length)));
        if self.0.len() >= FLUSH_AT { self.flush(to) } else { Ok(()) }
    }

    pub(crate) fn flush(&mut self, to: &Connection) -> Result<(), Error> {
        self.0.sort_unstable();
        let mut write = to.prepare_cached("INSERT OR REPLACE INTO terms VALUES (?, ?, ?)")?;
        for postings in self.0.chunk_by(|a, b| a.0 == b.0) {
            let term = postings[0].0;
            let (count, mut fixes) = read_term(to, term)?;
            for (_, id, length) in postings {
                fixes.extend(id.to_le_bytes().into_iter().chain(length.to_le_bytes()));
            }
            let latest = &fixes[fixes.len().saturating_sub(FIXES_PER_TERM * POSTING_BYTES)..];
            write.execute(params![term, count + postings.len() as u32, latest])?;
        }
        self.0.clear();
        Ok(())
    }
}
