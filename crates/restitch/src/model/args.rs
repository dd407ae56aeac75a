use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};
use restitch_core::Kind;
use restitch_model::{Form, ModelSpec, Part, PromptOptions, Sampling, Style};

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
];

#[derive(Args, Debug, Clone, Default)]
#[command(next_help_heading = "Model")]
pub(crate) struct ModelArgs {
    /// The model to ask; the provider is openai, azure, anthropic, ollama or local
    #[arg(long, value_name = "PROVIDER:NAME")]
    pub(super) model: Option<ModelSpec>,
    /// The server to ask in place of the provider's own
    #[arg(long, value_name = "URL", requires = "model")]
    pub(super) model_url: Option<String>,
    /// Where patches come from
    #[arg(long, default_value = "auto")]
    pub(super) generator: GeneratorChoice,
    /// Answers to sample for each prompt [default: 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=128))]
    samples: Option<u32>,
    /// From 0 to 2 [default: 0.7]
    #[arg(long, value_name = "T", value_parser = |text: &str| number_up_to(text, 2.0))]
    temperature: Option<f64>,
    /// The longest answer [default: twice the method, and at least 1024]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    answer_tokens: Option<u32>,
    /// How often a rejection goes back to the model [default: 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=10))]
    pub(crate) feedback_rounds: Option<u8>,
    /// Send no request that could take the run past this many tokens
    #[arg(long, value_name = "N")]
    pub(super) token_cap: Option<u64>,
    /// Requests under way at once [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64))]
    pub(super) concurrency: Option<u8>,
    /// The time limit of each request [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    pub(super) model_timeout: Option<u32>,
    /// Neither read nor write the cache of answers
    #[arg(long)]
    pub(super) no_cache: bool,
    /// Ask no server: write the unanswered prompts to this OpenAI batch file
    #[arg(long, value_name = "FILE")]
    pub(super) batch_out: Option<PathBuf>,
    /// Ask no server: take answers from this batch output; may repeat
    #[arg(long, value_name = "FILE")]
    pub(super) batch_in: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) prompt: PromptArgs,
}

#[derive(ValueEnum, Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum GeneratorChoice {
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
    pub(super) knowledge: KnowledgeArgs,
    #[command(flatten)]
    pub(super) retrieval: RetrievalArgs,
}

#[derive(Args, Debug, Clone, Default)]
pub(crate) struct KnowledgeArgs {
    /// The knowledge base [default: restitch/kb.sqlite in the user's data folder]
    #[arg(long, global = true, value_name = "FILE", env = "RESTITCH_KB")]
    pub(super) kb: Option<PathBuf>,
}

#[derive(Args, Debug, Clone, Default)]
pub(crate) struct RetrievalArgs {
    /// Retrieve with this transformer, a hub name or a folder, in place of BM25
    #[arg(long, value_name = "MODEL")]
    pub(super) encoder: Option<String>,
    /// The least similarity of a hint, from 0 to 1 [default: 0.1; with --encoder 0.6]
    #[arg(long, value_name = "S", value_parser = |text: &str| number_up_to(text, 1.0))]
    pub(super) similarity: Option<f64>,
}

impl ModelArgs {
    pub(super) fn sampling(&self) -> Sampling {
        let defaults = Sampling::default();
        Sampling {
            samples: self.samples.unwrap_or(defaults.samples),
            temperature: self.temperature.unwrap_or(defaults.temperature),
            answer_tokens: self.answer_tokens,
        }
    }
}

impl PromptArgs {
    pub(super) fn options(&self, kind: Kind) -> PromptOptions {
        let style = if kind == Kind::Perf { Style::Rapgen } else { Style::Augmented };
        PromptOptions {
            style: self.prompt_style.unwrap_or(style),
            form: self.prompt_form.unwrap_or_default(),
            without: self.without.clone(),
            tokens: self.prompt_tokens.unwrap_or(PromptOptions::default().tokens),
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

fn number_up_to(text: &str, most: f64) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (0.0..=most).contains(number));
    number.ok_or_else(|| format!("give a number from 0 to {most}"))
}
