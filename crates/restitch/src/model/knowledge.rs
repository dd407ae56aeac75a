//! The user's knowledge base, with the rules' own examples behind it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use restitch_core::{Kind, Language};
use restitch_knowledge::{Encoder, Entry, Hit, Query, Store, examples_in};

use super::{KnowledgeArgs, PromptArgs, RetrievalArgs};
use crate::console::Console;

pub(crate) struct Knowledge {
    own: Option<Store>,
    examples: Store,
    encoder: Option<Box<dyn Encoder>>,
    threshold: Option<f32>,
    /// Whether the bundled lessons from a project are left out.
    pub(super) withholds: Box<dyn Fn(&str) -> bool>,
}

impl Knowledge {
    pub(crate) fn open(
        base: &KnowledgeArgs,
        retrieval: &RetrievalArgs,
        console: &Console,
    ) -> Result<Self> {
        Self::around(base.open()?, retrieval, console)
    }

    /// For an evaluation, whose prompts must not give the answer away: `fixes` stand in place of
    /// the user's base.
    pub(crate) fn of(
        fixes: impl IntoIterator<Item = Entry>,
        withholds: Box<dyn Fn(&str) -> bool>,
        args: &PromptArgs,
        console: &Console,
    ) -> Result<Self> {
        let own = Some(Store::in_memory(fixes)?);
        Ok(Self { withholds, ..Self::around(own, &args.retrieval, console)? })
    }

    fn around(own: Option<Store>, retrieval: &RetrievalArgs, console: &Console) -> Result<Self> {
        let examples = Store::in_memory(Self::examples())?;
        let encoder =
            retrieval.encoder.as_deref().map(|name| encoder(name, console)).transpose()?;
        Ok(Self {
            own,
            examples,
            encoder,
            threshold: retrieval.similarity.map(|least| least as f32),
            withholds: Box::new(|_| false),
        })
    }

    pub(crate) fn examples() -> impl Iterator<Item = Entry> {
        restitch_rules::all().flat_map(|rule| examples_in(rule.id, rule.kind, rule.page))
    }

    pub(super) fn own_fixes(&self, kind: Kind) -> Result<Vec<Entry>> {
        Ok(self.own.as_ref().map(|store| store.fixes_of(kind)).transpose()?.unwrap_or_default())
    }

    /// The user's come first: the similarities of two bases cannot be compared.
    pub(crate) fn nearest(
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

impl PromptArgs {
    /// Those of a base that the user named; the default one differs from machine to machine.
    pub(crate) fn named_fixes(&self) -> Result<Vec<Entry>> {
        let Some(path) = &self.knowledge.kb else { return Ok(Vec::new()) };
        let store = Store::open(path)?;
        let by_kind = Kind::ALL.into_iter().map(|kind| store.fixes_of(kind));
        Ok(by_kind.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

impl KnowledgeArgs {
    pub(crate) fn path(&self) -> Result<PathBuf> {
        let path =
            self.kb.clone().or_else(|| Some(dirs::data_dir()?.join("restitch").join("kb.sqlite")));
        path.context("there is no home folder for the knowledge base; name a file with --kb")
    }

    /// One that the user named must exist; the default one need not.
    pub(crate) fn open(&self) -> Result<Option<Store>> {
        let path = self.path().ok().filter(|path| self.kb.is_some() || path.exists());
        Ok(path.map(|path| Store::open(&path)).transpose()?)
    }
}

#[cfg(feature = "dense")]
fn encoder(name: &str, console: &Console) -> Result<Box<dyn Encoder>> {
    use restitch_knowledge::Transformer;
    use restitch_model::hub;

    console.status(&format!("loading {name}"));
    let mut folder = PathBuf::from(name);
    if !folder.is_dir() {
        anyhow::ensure!(hub::is_name(name), "`{name}` is neither a folder nor a hub name");
        let (required, optional) = (Transformer::FILES, [Transformer::POOLING_FILE]);
        folder = hub::download(
            name,
            &required,
            &optional,
            &super::cache_folder("hub")?,
            &super::environment,
        )?;
    }
    Ok(Box::new(Transformer::load(&folder)?))
}

#[cfg(not(feature = "dense"))]
fn encoder(_: &str, _: &Console) -> Result<Box<dyn Encoder>> {
    anyhow::bail!("this restitch was built without --encoder; build it with `--features dense`")
}
