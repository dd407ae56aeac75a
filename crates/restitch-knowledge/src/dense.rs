//! Retrieval by the cosine between embeddings of the keys, as in InferFix.

use rusqlite::params;

use crate::store::{Shelf, shelf};
use crate::{Error, Hit, Query, Store, obfuscate};

const THRESHOLD: f32 = 0.6;

pub trait Encoder {
    /// Differs between any two encoders whose vectors do.
    fn identity(&self) -> &str;

    /// A vector of length 1.
    fn embed(&self, text: &str) -> Result<Vec<f32>, Error>;
}

impl Store {
    /// Like [`Self::search`]. Keys that `encoder` has not seen are embedded first, and kept.
    pub fn search_dense(&self, query: &Query, encoder: &dyn Encoder) -> Result<Vec<Hit>, Error> {
        let shelf = shelf(query.language, query.kind);
        self.embed_missing(shelf, encoder)?;
        let wanted = encoder.embed(&obfuscate(query.language, query.code))?;
        let mut select = self.connection.prepare_cached(
            "SELECT id, vector FROM fixes JOIN embeddings ON fix = id
             WHERE language = ? AND kind = ? AND encoder = ?",
        )?;
        let scored = select.query_map([shelf[0], shelf[1], encoder.identity()], |row| {
            let stored = row.get_ref(1)?.as_blob()?.as_chunks().0.iter();
            let products =
                stored.zip(&wanted).map(|(bytes, part)| f32::from_le_bytes(*bytes) * part);
            Ok((row.get(0)?, products.sum()))
        })?;
        self.best(
            scored.collect::<Result<_, _>>()?,
            query.threshold.unwrap_or(THRESHOLD),
            query.limit,
        )
    }

    /// Each vector is stored by itself, so that an interrupted run loses none.
    fn embed_missing(&self, shelf: Shelf, encoder: &dyn Encoder) -> Result<(), Error> {
        let mut select = self.connection.prepare_cached(
            "SELECT id, key FROM fixes WHERE language = ? AND kind = ?
             AND NOT EXISTS (SELECT 1 FROM embeddings WHERE encoder = ? AND fix = id)",
        )?;
        let missing = select
            .query_map([shelf[0], shelf[1], encoder.identity()], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?
            .collect::<Result<Vec<(u32, String)>, _>>()?;
        for (id, key) in missing {
            let vector: Vec<u8> =
                encoder.embed(&key)?.into_iter().flat_map(f32::to_le_bytes).collect();
            let row = params![encoder.identity(), id, vector];
            self.connection.execute("INSERT OR IGNORE INTO embeddings VALUES (?, ?, ?)", row)?;
        }
        Ok(())
    }
}
