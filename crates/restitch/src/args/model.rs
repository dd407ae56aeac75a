use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};
use restitch_model::batch::Requests;
use restitch_model::{Client, ClientOptions, Form, ModelSpec, Part, Sampling, Style};
use restitch_pipeline::model::{Generators, PromptSettings, Prompter, Source};

use super::{KnowledgeArgs, RetrievalArgs, number_up_to};
use crate::console::Console;

const STYLES: &[(&str, Style)] = &[
    ("augmented", Style::Augmented),
    ("demonstration", Style::Demonstration),
    ("completion", Style::Completion),
    ("instruction", Style::Instruction),
    ("rapgen", Style::Rapgen),
    ("static", Style::Static),
    ("one-shot", Style::OneShot),
    ("reasoning", Style::Reasoning),
];
const FORMS: &[(&str, Form)] = &[("chat", Form::Chat), ("completion", Form::Completion)];
const PARTS: &[(&str, Part)] = &[
    ("hints", Part::Hints),
    ("bug-type", Part::BugType),
    ("outline", Part::Outline),
    ("focal", Part::Focal),
    ("markers", Part::Markers),
    ("trace", Part::Trace),
    ("level", Part::Level),
    ("doc", Part::Doc),
    ("callers", Part::Callers),
    ("writers", Part::Writers),
];

#[derive(Args, Debug, Clone, Default)]
#[command(next_help_heading = "Model")]
pub(crate) struct ModelArgs {
    /// Where patches come from
    #[arg(long, default_value = "auto")]
    generator: GeneratorChoice,
    /// Patches to sample for each prompt [default: 1, and 3 after a rejection; 10 for ollama and local]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=128))]
    pub(crate) samples: Option<u32>,
    /// How often a rejection goes back to the model [default: 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=10))]
    pub(crate) feedback_rounds: Option<u8>,
    #[command(flatten)]
    pub(crate) client: ClientArgs,
    #[command(flatten)]
    pub(crate) prompt: PromptArgs,
}

/// Where a model's answers come from.
#[derive(Args, Debug, Clone, Default)]
#[command(next_help_heading = "Model")]
pub(crate) struct ClientArgs {
    /// The model to ask; the provider is openai, azure, anthropic, ollama or local
    #[arg(long, value_name = "PROVIDER:NAME")]
    model: Option<ModelSpec>,
    /// The server to ask in place of the provider's own
    #[arg(long, value_name = "URL", requires = "model")]
    model_url: Option<String>,
    /// From 0 to 2 [default: 0.7]
    #[arg(long, value_name = "T", value_parser = |text: &str| number_up_to(text, 2.0))]
    temperature: Option<f64>,
    /// The longest answer [default: twice the method, at least 1024, and more for a model that thinks]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    answer_tokens: Option<u32>,
    /// Send no request that could take the run past this many tokens
    #[arg(long, value_name = "N")]
    token_cap: Option<u64>,
    /// Requests under way at once [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64))]
    concurrency: Option<u8>,
    /// The time limit of each request [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    model_timeout: Option<u32>,
    #[command(flatten)]
    cache: super::CacheArgs,
    /// Ask no server: write the unanswered prompts to this OpenAI batch file
    #[arg(long, value_name = "FILE")]
    batch_out: Option<PathBuf>,
    /// Ask no server: take answers from this batch output; may repeat
    #[arg(long, value_name = "FILE")]
    batch_in: Vec<PathBuf>,
}

#[derive(ValueEnum, Debug, Clone, Copy, Default, PartialEq, Eq)]
enum GeneratorChoice {
    /// Rewrites, and the model where no safe rewrite passed
    #[default]
    Auto,
    /// Only rewrites
    Rewrite,
    /// Only the model
    Model,
}

#[derive(Args, Debug, Clone, Default)]
#[command(next_help_heading = "Prompt")]
pub(crate) struct PromptArgs {
    /// The template [default: rapgen for performance findings, else augmented]
    #[arg(long, value_name = "STYLE", value_parser = one_of(STYLES))]
    prompt_style: Option<Style>,
    /// Chat messages, or text for a base model to continue [default: chat]
    #[arg(long, value_name = "FORM", value_parser = one_of(FORMS))]
    prompt_form: Option<Form>,
    /// Leave these parts out of the prompt
    #[arg(long, value_name = "PART", value_delimiter = ',', value_parser = one_of(PARTS))]
    without: Vec<Part>,
    /// Add context while the prompt stays within this many tokens [default: 2048]
    #[arg(long, value_name = "N")]
    prompt_tokens: Option<usize>,
    #[command(flatten)]
    pub(crate) knowledge: KnowledgeArgs,
    #[command(flatten)]
    pub(crate) retrieval: RetrievalArgs,
}

impl ModelArgs {
    pub(crate) fn generators(&self) -> Result<Generators> {
        let source = if self.generator == GeneratorChoice::Rewrite {
            None
        } else {
            self.client.source(self.samples)?
        };
        let rewrites = self.generator != GeneratorChoice::Model;
        ensure!(rewrites || source.is_some(), "--generator model needs --model or a batch file");
        Ok(Generators { rewrites, source })
    }
}

impl ClientArgs {
    pub(crate) fn cache(&self, name: &str) -> Option<PathBuf> {
        self.cache.folder(name)
    }

    pub(crate) fn names_a_source(&self) -> bool {
        self.model.is_some() || self.uses_batches()
    }

    fn uses_batches(&self) -> bool {
        self.batch_out.is_some() || !self.batch_in.is_empty()
    }

    /// `None` if the flags name neither a model nor a batch file.
    pub(crate) fn source(&self, samples: Option<u32>) -> Result<Option<Source>> {
        let sampling =
            Sampling { samples, temperature: self.temperature, answer_tokens: self.answer_tokens };
        if self.uses_batches() {
            let name = self.model.as_ref().map_or("", |spec| &spec.name);
            let out = self.batch_out.clone().map(|it| (it, Requests::new(name, sampling)));
            return Source::batch(&self.batch_in, out).map(Some);
        }
        let Some(spec) = self.model.clone() else { return Ok(None) };
        let defaults = ClientOptions::default();
        let options = ClientOptions {
            url: self.model_url.clone(),
            sampling,
            concurrency: self.concurrency.map_or(defaults.concurrency, usize::from),
            token_cap: self.token_cap,
            cache: self.cache("answers"),
            timeout: self
                .model_timeout
                .map_or(defaults.timeout, |limit| Duration::from_secs(limit.into())),
            ..defaults
        };
        Ok(Some(Source::server(Client::new(spec, options, &environment)?)))
    }
}

impl PromptArgs {
    pub(crate) fn prompter(&self, console: &Console) -> Result<Prompter> {
        Ok(Prompter::new(
            self.settings(),
            self.retrieval.knowledge(self.knowledge.open()?, console)?,
        ))
    }

    pub(crate) fn settings(&self) -> PromptSettings {
        PromptSettings {
            style: self.prompt_style,
            form: self.prompt_form,
            without: self.without.clone(),
            tokens: self.prompt_tokens,
        }
    }
}

fn one_of<T: Copy + Send + Sync>(
    choices: &'static [(&str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).try_map(|name| {
        choices
            .iter()
            .find(|choice| choice.0 == name)
            .map(|choice| choice.1)
            .ok_or("no such choice")
    })
}

pub(super) fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
