use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use restitch_core::Kind;
use restitch_knowledge::{Encoder, Entry, Store};
use restitch_pipeline::model::Knowledge;

use super::number_up_to;
use crate::console::Console;

#[derive(Args, Debug, Clone, Default)]
pub(crate) struct KnowledgeArgs {
    /// The knowledge base [default: restitch/kb.sqlite in the user's data folder]
    #[arg(long, global = true, value_name = "FILE", env = "RESTITCH_KB")]
    kb: Option<PathBuf>,
}

#[derive(Args, Debug, Clone, Default)]
pub(crate) struct RetrievalArgs {
    /// Retrieve with this transformer, a hub name or a folder, in place of BM25
    #[arg(long, value_name = "MODEL")]
    encoder: Option<String>,
    /// The least similarity of a hint, from 0 to 1 [default: 0.1; with --encoder 0.6]
    #[arg(long, value_name = "S", value_parser = |text: &str| number_up_to(text, 1.0))]
    similarity: Option<f64>,
}

impl KnowledgeArgs {
    /// Those of a base that the user named; the default one differs from machine to machine.
    pub(crate) fn named_fixes(&self) -> Result<Vec<Entry>> {
        let Some(path) = &self.kb else { return Ok(Vec::new()) };
        let store = Store::open(path)?;
        let by_kind = Kind::ALL.into_iter().map(|kind| store.fixes_of(kind));
        Ok(by_kind.collect::<Result<Vec<_>, _>>()?.concat())
    }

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

impl RetrievalArgs {
    pub(crate) fn knowledge(&self, own: Option<Store>, console: &Console) -> Result<Knowledge> {
        let encoder = self.encoder.as_deref().map(|name| encoder(name, console)).transpose()?;
        Knowledge::new(own, encoder, self.similarity.map(|least| least as f32))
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
            &super::cache::cache_folder("hub")?,
            &super::model::environment,
        )?;
    }
    Ok(Box::new(Transformer::load(&folder)?))
}

#[cfg(not(feature = "dense"))]
fn encoder(_: &str, _: &Console) -> Result<Box<dyn Encoder>> {
    anyhow::bail!("this restitch was built without --encoder; build it with `--features dense`")
}
