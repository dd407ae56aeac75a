//! What a model is sent.

mod augmented;
mod baseline;
mod outline;
mod speed;

use std::fmt;

use restitch_knowledge::Entry;
use restitch_knowledge::speed::Instruction;
use serde::Serialize;

use crate::text::excerpt;
use crate::{Task, digest, estimate_tokens};

pub(crate) const START_BUG: &str = "<START_BUG>";
pub(crate) const END_BUG: &str = "<END_BUG>";
pub(crate) const FALSE_FINDING: &str = "NOT A BUG";

const SYSTEM: &str = "\
    You repair bugs in Java and C#. Answer with one code block: either the whole corrected method, \
    with any new imports and new or changed fields above it and any other changed method below it, \
    or, shorter, a `diff` block whose hunks have enough context to be placed. Change as little as \
    you can, and keep every effect of the code. Do not swallow exceptions or suppress the warning. \
    If the bug cannot happen, answer `NOT A BUG:` and the reason instead.";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Style {
    /// InferFix's prompt.
    #[default]
    Augmented,
    /// Two solved examples, and the method.
    Demonstration,
    /// The code up to the buggy line, to be continued.
    Completion,
    /// A request in words, and the method.
    Instruction,
    /// RAPGen's prompt: the method, and an instruction for its hot line.
    Rapgen,
    /// The method, and a plea for speed.
    Static,
    /// A similar performance fix, and the method.
    OneShot,
    /// The method, its hot call, and a sentence for the model to finish before it writes code.
    Reasoning,
}

/// What the knowledge base adds to a prompt.
#[derive(Debug, Clone, Default)]
pub struct Hints {
    /// Best first.
    pub fixes: Vec<Entry>,
    pub instruction: Instruction,
    /// The name of the slow call.
    pub hot_call: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Chat,
    /// Plain text for a base or fine-tuned model to continue.
    Completion,
}

/// What the augmented prompt holds beside the buggy method.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Hints,
    BugType,
    Outline,
    Focal,
    Markers,
    Trace,
    Level,
    Doc,
    Callers,
    Writers,
}

#[derive(Debug, Clone)]
pub struct PromptOptions {
    pub style: Style,
    pub form: Form,
    pub without: Vec<Part>,
    /// Context is added while the prompt stays within this. The buggy method is never cut.
    pub tokens: usize,
}

impl Default for PromptOptions {
    fn default() -> Self {
        Self { style: Style::default(), form: Form::default(), without: Vec::new(), tokens: 2048 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Message {
    pub role: Role,
    pub content: String,
}

impl Message {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum Input {
    #[serde(rename = "messages")]
    Chat(Vec<Message>),
    #[serde(rename = "prompt")]
    Completion(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prompt {
    /// Names the question in batch files. It changes with the buggy method and not with the
    /// context, so an answer holds for as long as it can be applied.
    pub id: String,
    pub input: Input,
    /// The start of the fixed method, if the input ends with it.
    pub stem: String,
    /// Room enough for an answer.
    pub answer_tokens: u32,
    pub purpose: Purpose,
}

/// Decides how many answers are worth paying for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Patch,
    /// The earlier answers were rejected.
    BetterPatch,
    Verdict,
    Witness,
}

/// A style's text: all of the user's message, or all of a completion's input before the stem.
struct Draft {
    text: String,
    stem: String,
}

impl Task {
    pub fn prompt(&self, options: &PromptOptions, hints: &Hints) -> Prompt {
        let Draft { text, stem } = match options.style {
            Style::Augmented => augmented::draft(self, options, &hints.fixes),
            Style::Demonstration => baseline::demonstration(self, options.form, &hints.fixes),
            Style::Completion => baseline::completion(self, options),
            Style::Instruction => baseline::instruction(self, options.form),
            Style::Rapgen | Style::Static | Style::OneShot | Style::Reasoning => {
                speed::draft(self, options, hints)
            }
        };
        let input = match options.form {
            Form::Chat => Input::Chat(vec![
                Message::new(Role::System, SYSTEM),
                Message::new(Role::User, text),
            ]),
            Form::Completion => Input::Completion(text + &stem),
        };
        let (finding, method) = (&self.finding, self.method());
        let id = digest(&[self.file.path(), &finding.fingerprint, &finding.rule, &method, &stem]);
        let answer_tokens = (2 * estimate_tokens(&method) as u32).max(1024);
        Prompt { id: id[..24].to_owned(), input, stem, answer_tokens, purpose: Purpose::Patch }
    }

    /// The signature and opening brace, which a completion starts from; nothing in a chat.
    fn stem(&self, form: Form) -> String {
        let opening = self.target.opening(&self.file).filter(|_| form == Form::Completion);
        opening.map(|opening| excerpt(&self.file.source, opening)).unwrap_or_default()
    }
}

impl Prompt {
    pub fn tokens(&self) -> usize {
        estimate_tokens(&self.to_string())
    }

    /// The conversation continued: the model's `answer`, and why it was rejected.
    pub fn follow_up(&self, answer: &str, complaint: &str) -> Self {
        let complaint: String = complaint.trim().chars().take(2000).collect();
        let request = match self.input {
            Input::Chat(_) => format!(
                "That was rejected:\n\n{complaint}\n\nAnswer again, starting from the original code."
            ),
            Input::Completion(_) => {
                let complaint = crate::text::prefix_lines("// ", &complaint);
                format!("// That was rejected:\n{complaint}\n// Fixed method\n{}", self.stem)
            }
        };
        let id = digest(&[&self.id, answer])[..24].to_owned();
        Self { id, purpose: Purpose::BetterPatch, ..self.continued(answer, &request) }
    }

    /// With two more turns, and the same id.
    pub(crate) fn continued(&self, answer: &str, request: &str) -> Self {
        let input = match &self.input {
            Input::Chat(messages) => {
                // Some servers refuse an empty turn.
                let answer = if answer.trim().is_empty() { "(nothing)" } else { answer };
                let turns =
                    [Message::new(Role::Assistant, answer), Message::new(Role::User, request)];
                Input::Chat([&messages[..], &turns].concat())
            }
            Input::Completion(text) => Input::Completion(format!("{text}{answer}\n\n{request}")),
        };
        Self { input, ..self.clone() }
    }
}

impl fmt::Display for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.input {
            Input::Completion(text) => writeln!(f, "{text}"),
            Input::Chat(messages) => messages.iter().try_for_each(|Message { role, content }| {
                let role = ["system", "user", "assistant"][*role as usize];
                writeln!(f, "[{role}]\n{content}\n")
            }),
        }
    }
}
