//! The user's knowledge base, with the rules' own examples behind it.

use anyhow::Result;
use restitch_core::{Kind, Language};
use restitch_knowledge::{Encoder, Entry, Hit, Query, Store, examples_in};

pub struct Knowledge {
    own: Option<Store>,
    examples: Store,
    encoder: Option<Box<dyn Encoder>>,
    threshold: Option<f32>,
    /// Whether the bundled lessons from a project are left out.
    pub(super) withholds: Box<dyn Fn(&str) -> bool>,
}

impl Knowledge {
    /// Without an `encoder`, retrieval is by BM25. `threshold` is the least similarity of a hint.
    pub fn new(
        own: Option<Store>,
        encoder: Option<Box<dyn Encoder>>,
        threshold: Option<f32>,
    ) -> Result<Self> {
        let examples = Store::in_memory(Self::examples())?;
        Ok(Self { own, examples, encoder, threshold, withholds: Box::new(|_| false) })
    }

    /// For an evaluation, whose prompts must not give the answer away: leaves out the bundled
    /// lessons from some projects.
    pub fn withholding(self, withholds: Box<dyn Fn(&str) -> bool>) -> Self {
        Self { withholds, ..self }
    }

    pub fn examples() -> impl Iterator<Item = Entry> {
        restitch_rules::all().flat_map(|rule| examples_in(rule.id, rule.kind, rule.page))
    }

    pub(super) fn own_fixes(&self, kind: Kind) -> Result<Vec<Entry>> {
        Ok(self.own.as_ref().map(|store| store.fixes_of(kind)).transpose()?.unwrap_or_default())
    }

    /// The user's come first: the similarities of two bases cannot be compared.
    pub fn nearest(
        &self,
        language: Language,
        kind: Kind,
        code: &str,
        limit: usize,
    ) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        // A rule's example shows the right kind of fix, however little its code is alike.
        let examples = (&self.examples, self.threshold.or(Some(0.0)));
        for (store, threshold) in self.own.iter().map(|own| (own, self.threshold)).chain([examples])
        {
            let query = Query { language, kind, code, limit: limit - hits.len(), threshold };
            hits.extend(match &self.encoder {
                _ if query.limit == 0 => break,
                Some(encoder) => store.search_dense(&query, &**encoder)?,
                None => store.search(&query)?,
            });
        }
        Ok(hits)
    }
}
