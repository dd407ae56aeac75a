use std::fmt;
use std::str::FromStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    /// Also any server with the same API.
    OpenAi,
    Azure,
    Anthropic,
    Ollama,
    /// A `llama-server` of our own.
    Local,
}

impl Provider {
    const ALL: [Self; 5] = [Self::OpenAi, Self::Azure, Self::Anthropic, Self::Ollama, Self::Local];

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Azure => "azure",
            Self::Anthropic => "anthropic",
            Self::Ollama => "ollama",
            Self::Local => "local",
        }
    }
}

/// `PROVIDER:NAME`, where the name may hold colons of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelSpec {
    pub provider: Provider,
    pub name: String,
}

impl FromStr for ModelSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (provider, name) = text.split_once(':').unwrap_or((text, ""));
        match Provider::ALL.into_iter().find(|known| known.name() == provider) {
            Some(provider) if !name.is_empty() => Ok(Self { provider, name: name.to_owned() }),
            _ => Err(format!(
                "write PROVIDER:NAME, where the provider is one of {}",
                Provider::ALL.map(Provider::name).join(", ")
            )),
        }
    }
}

impl fmt::Display for ModelSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.provider.name(), self.name)
    }
}
