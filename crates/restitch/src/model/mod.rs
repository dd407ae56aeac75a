//! The model's part in a repair: its flags, its prompts, and its rounds of answers.

mod args;
mod knowledge;
mod prompter;
mod proposer;
mod source;
mod speed;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use self::args::GeneratorChoice;
pub(crate) use self::args::{KnowledgeArgs, ModelArgs, PromptArgs, RetrievalArgs};
pub(crate) use self::knowledge::Knowledge;
pub(crate) use self::prompter::Prompter;
use self::proposer::ModelProposer;
pub(crate) use self::source::Source;
use crate::console::Console;
use crate::repair::Repairer;

/// Where the flags say that patches come from.
pub(crate) struct Generators {
    pub(crate) rewrites: bool,
    pub(crate) source: Option<Source>,
}

impl ModelArgs {
    pub(crate) fn generators(&self) -> Result<Generators> {
        let source =
            if self.generator == GeneratorChoice::Rewrite { None } else { Source::new(self)? };
        let rewrites = self.generator != GeneratorChoice::Model;
        ensure!(rewrites || source.is_some(), "--generator model needs --model or a batch file");
        Ok(Generators { rewrites, source })
    }
}

/// Gives `repairer` the generators that the flags ask for.
pub(crate) fn equip(repairer: &mut Repairer, args: &ModelArgs, console: &Console) -> Result<()> {
    let Generators { rewrites, source: Some(source) } = args.generators()? else { return Ok(()) };
    let prompter = Prompter::new(&args.prompt, console)?;
    repairer.rewrites = rewrites;
    repairer.proposers.push(Box::new(ModelProposer::new(
        prompter,
        source,
        args.feedback_rounds,
        console,
    )));
    Ok(())
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Outside every project, so that no analysed repository can plant an answer.
fn cache_folder(name: &str) -> Result<PathBuf> {
    let root = environment("RESTITCH_CACHE").map(PathBuf::from);
    let root = root.or_else(|| Some(dirs::cache_dir()?.join("restitch")));
    Ok(root.context("there is no home folder for the cache; set RESTITCH_CACHE")?.join(name))
}
