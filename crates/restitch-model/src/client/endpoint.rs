//! Where a provider's requests go, and with which key.

use std::fmt;
use std::time::Duration;

use restitch_http::{Client, HeaderValue, Method, Uri};
use serde_json::Value;

use super::post::{Failure, post};
use super::wire::{Call, Fault, Quirks, Reply};
use super::{Environment, Error, ModelSpec, Provider, anthropic, ollama, openai};
use crate::Input;

/// A hundred samples with their log-probabilities come to tens of megabytes.
const LARGEST_REPLY: u64 = 256 << 20;

pub(super) struct Endpoint {
    provider: Provider,
    /// Scheme, host and port.
    origin: String,
    /// The path that routes are added to.
    base: String,
    /// With its `?`. It may hold a secret, so it is never shown.
    query: String,
    key: Option<Key>,
    client: Client,
}

struct Key {
    variable: &'static str,
    secret: String,
}

impl Endpoint {
    pub(super) fn of(
        spec: &ModelSpec,
        url: Option<&str>,
        timeout: Duration,
        env: Environment,
    ) -> Result<Self, Error> {
        let provider = spec.provider;
        let env =
            |name: &str| env(name).map(|value| value.trim().to_owned()).filter(|v| !v.is_empty());
        let key = key_variables(provider)
            .iter()
            .find_map(|&variable| Some(Key { variable, secret: env(variable)? }));
        if let Some(key) = key.as_ref().filter(|key| HeaderValue::from_str(&key.secret).is_err()) {
            return Err(Error::Settings(format!(
                "{} holds characters that no key has",
                key.variable
            )));
        }
        let url = match url.map(str::to_owned).or_else(|| url_from(provider, &env)) {
            Some(url) => url,
            None => default_url(provider, key.is_some())?.to_owned(),
        };
        let uri = parse(&url)?;
        let mut query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let mut base = base_path(provider, uri.path());
        if provider == Provider::Azure && !base.contains("/openai/") {
            base = base.trim_end_matches("/openai").to_owned();
            if let (true, Some(version)) = (query.is_empty(), env("OPENAI_API_VERSION")) {
                query = format!("?api-version={version}");
            }
            base += &match query.contains("api-version=") {
                true => format!("/openai/deployments/{}", spec.name),
                false => "/openai/v1".to_owned(),
            };
        }
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let origin = format!("{}://{authority}", uri.scheme_str().unwrap_or_default());
        let client = Client::new(&origin, timeout, LARGEST_REPLY);
        Ok(Self { provider, origin, base, query, key, client })
    }

    pub(super) fn exchange(
        &self,
        call: &Call,
        quirks: &Quirks,
        retries: u32,
    ) -> Result<Reply, Failure> {
        let is_chat = matches!(call.prompt.input, Input::Chat(_));
        type Reader = fn(&Value) -> Result<Reply, String>;
        let (route, body, read): (_, _, Reader) = match self.provider {
            Provider::Anthropic => ("messages", anthropic::body(call, quirks), anthropic::reply),
            Provider::Ollama => (
                if is_chat { "chat" } else { "generate" },
                ollama::body(call, quirks),
                ollama::reply,
            ),
            _ => {
                let route = if is_chat { "chat/completions" } else { "completions" };
                (route, openai::body(call, quirks), openai::reply)
            }
        };
        let url = format!("{self}/{route}{}", self.query);
        let hide = |text: String| self.without_key(text);
        let text = post(&self.client, &url, &self.headers(), &body.to_string(), retries, &hide)?;
        let json: Value = serde_json::from_str(&text)
            .map_err(|error| Failure::Malformed(format!("it is not JSON: {error}")))?;
        if !json["error"].is_null() {
            return Err(Failure::Refused(Fault::read(200, &text)));
        }
        read(&json).map_err(Failure::Malformed)
    }

    pub(super) fn is_healthy(&self) -> bool {
        let response =
            self.client.send(&Method::GET, &format!("{}/health", self.origin), &[], None);
        response.is_ok_and(|response| response.status == 200)
    }

    pub(super) fn explain(&self, failure: Failure, spec: &ModelSpec) -> Error {
        let server = self.origin.clone();
        let fault = match failure {
            Failure::Unreachable(cause) => return Error::Unreachable { server, cause },
            Failure::TimedOut => return Error::TimedOut { server },
            Failure::Malformed(cause) => return Error::Malformed { server, cause },
            Failure::Refused(fault) => fault,
        };
        let words = fault.words();
        let used = self.key.as_ref().map(|key| key.variable);
        let variable = used.or(key_variables(self.provider).first().copied());
        match (fault.status, variable) {
            (401 | 403, Some(variable)) => Error::Key { server, words, variable },
            (404, _) => Error::UnknownModel { server, model: spec.name.clone(), words },
            _ if fault.is_about_credit() => Error::Quota { server, words },
            _ if fault.is_about_answer_limit() => Error::AnswerTooLong { words },
            _ if fault.says("content_filter") => Error::Filtered { words },
            (408 | 409 | 429 | 500.., _) => Error::Busy { server, words },
            _ if fault.is_about_length() => Error::PromptTooLong { words },
            _ => Error::Refused { server, words },
        }
    }

    fn headers(&self) -> Vec<(&'static str, String)> {
        let mut headers = Vec::new();
        if self.provider == Provider::Anthropic {
            headers.push(("anthropic-version", anthropic::VERSION.to_owned()));
        }
        headers.extend(self.key.as_ref().map(|Key { variable, secret }| match *variable {
            "ANTHROPIC_API_KEY" => ("x-api-key", secret.clone()),
            "AZURE_OPENAI_API_KEY" => ("api-key", secret.clone()),
            _ => ("authorization", format!("Bearer {secret}")),
        }));
        headers
    }

    /// Servers quote the key that they refuse. Stand-ins such as `EMPTY` or `x` are no secret, and
    /// replacing them would damage code.
    fn without_key(&self, text: String) -> String {
        let in_query = self.query.split('&').filter_map(|pair| pair.split_once('='));
        let in_query = in_query.filter(|(name, _)| !name.ends_with("version")).map(|pair| pair.1);
        let secrets = in_query.chain(self.key.as_ref().map(|key| key.secret.as_str()));
        secrets
            .filter(|secret| secret.len() >= 8)
            .fold(text, |text, secret| text.replace(secret, "[key]"))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.base)
    }
}

fn key_variables(provider: Provider) -> &'static [&'static str] {
    match provider {
        Provider::OpenAi => &["OPENAI_API_KEY"],
        Provider::Azure => &["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"],
        Provider::Anthropic => &["ANTHROPIC_API_KEY"],
        Provider::Ollama => &["OLLAMA_API_KEY"],
        Provider::Local => &["LLAMA_API_KEY"],
    }
}

fn url_from(provider: Provider, env: Environment) -> Option<String> {
    match provider {
        Provider::OpenAi => env("OPENAI_BASE_URL"),
        Provider::Azure => env("AZURE_OPENAI_ENDPOINT"),
        Provider::Anthropic => env("ANTHROPIC_BASE_URL"),
        Provider::Ollama => env("OLLAMA_HOST").map(|host| match host {
            _ if host.contains("://") => host,
            _ if host.contains(':') => format!("http://{host}"),
            _ => format!("http://{host}:11434"),
        }),
        Provider::Local => None,
    }
}

fn default_url(provider: Provider, has_key: bool) -> Result<&'static str, Error> {
    match provider {
        Provider::Ollama => Ok("http://127.0.0.1:11434"),
        Provider::OpenAi if has_key => Ok("https://api.openai.com/v1"),
        Provider::Anthropic if has_key => Ok("https://api.anthropic.com"),
        Provider::Azure => Err(Error::Settings(
            "an Azure model needs its endpoint; set AZURE_OPENAI_ENDPOINT or --model-url".into(),
        )),
        _ => Err(Error::Settings(format!(
            "the model needs a key; set {}, or --model-url for a server that takes none",
            key_variables(provider)[0]
        ))),
    }
}

/// No message repeats the URL, which may hold a secret.
fn parse(url: &str) -> Result<Uri, Error> {
    let uri =
        url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    let uri = uri.ok_or_else(|| {
        Error::Settings("the model's URL is malformed; write it as http://HOST:PORT/PATH".into())
    })?;
    if uri.authority().is_some_and(|authority| authority.as_str().contains('@')) {
        let advice = "the model's URL holds a password; put the key in the provider's variable";
        return Err(Error::Settings(advice.into()));
    }
    Ok(uri)
}

/// Users give a host, the base of its API or a whole route.
fn base_path(provider: Provider, path: &str) -> String {
    let strip = |suffixes: &[&str]| {
        let path = path.trim_end_matches('/');
        suffixes.iter().fold(path, |path, suffix| path.strip_suffix(suffix).unwrap_or(path))
    };
    match provider {
        Provider::Anthropic => format!("{}/v1", strip(&["/messages", "/v1"])),
        Provider::Ollama => format!("{}/api", strip(&["/completions", "/chat", "/api", "/v1"])),
        _ => match strip(&["/completions", "/chat"]) {
            "" if provider != Provider::Azure => "/v1".to_owned(),
            base => base.to_owned(),
        },
    }
}
