/// Why a prompt got no answer. No message holds a key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Settings(String),
    #[error("{server} refused the key ({words}); check {variable}")]
    Key { server: String, words: String, variable: &'static str },
    #[error("{server} does not serve `{model}` ({words}); check --model and --model-url")]
    UnknownModel { server: String, model: String, words: String },
    #[error("the account's quota at {server} is used up ({words})")]
    Quota { server: String, words: String },
    #[error("{server} cannot be reached ({cause}); check that it runs, and --model-url")]
    Unreachable { server: String, cause: String },
    #[error("{server} gave no answer in time; try fewer --samples or a longer --model-timeout")]
    TimedOut { server: String },
    #[error("{server} stayed busy or faulty ({words}); try again later")]
    Busy { server: String, words: String },
    #[error("the prompt is too long for the model ({words}); lower --prompt-tokens")]
    PromptTooLong { words: String },
    #[error("the model reached the limit on its answer ({words}); raise --answer-tokens")]
    AnswerTooLong { words: String },
    #[error("the provider's content filter refused the prompt ({words})")]
    Filtered { words: String },
    #[error("{server} refused the request ({words})")]
    Refused { server: String, words: String },
    #[error("{server} sent something that is no answer ({cause}); check --model-url")]
    Malformed { server: String, cause: String },
    #[error("another request could pass the cap of {cap} tokens; raise --token-cap")]
    TokenCap { cap: u64 },
    #[error("llama-server {0}")]
    LocalServer(String),
}

impl Error {
    /// Whether other prompts would fail in the same way.
    pub fn is_lasting(&self) -> bool {
        matches!(
            self,
            Self::Settings(_)
                | Self::Key { .. }
                | Self::UnknownModel { .. }
                | Self::Quota { .. }
                | Self::Unreachable { .. }
                | Self::LocalServer(_)
        )
    }
}
