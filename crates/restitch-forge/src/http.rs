//! JSON over HTTP with a token: paging, rate limits, and what each refusal means.

use std::net::IpAddr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request, Uri};
use ureq::tls::{RootCerts, TlsConfig};

use crate::{ForgeError, PullRequest};

const ATTEMPTS: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(600);
const LARGEST_ANSWER: u64 = 64 << 20;
pub(crate) const MAX_PAGES: usize = 500;

pub(crate) struct Client<'a> {
    agent: ureq::Agent,
    request: &'a PullRequest,
    headers: Vec<(&'static str, String)>,
    wait: &'a dyn Fn(Duration),
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl<'a> Client<'a> {
    pub(crate) fn new(
        request: &'a PullRequest,
        headers: Vec<(&'static str, String)>,
        wait: &'a dyn Fn(Duration),
    ) -> Self {
        let config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local(&request.api)))
            .http_status_as_error(false)
            // A redirect could carry the token elsewhere, and from Azure DevOps it means "sign in".
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(20)))
            .timeout_global(Some(Duration::from_secs(120)))
            .user_agent(concat!("restitch/", env!("CARGO_PKG_VERSION")));
        Self { agent: config.build().new_agent(), request, headers, wait }
    }

    /// `path` starts at the repository, here and in [`Self::send`] and [`Self::list`].
    pub(crate) fn get(&self, path: &str) -> Result<Value, ForgeError> {
        Ok(self.call(Method::GET, &self.url(path), None)?.0)
    }

    /// Asks the service about the token's owner. Not every kind of token may.
    pub(crate) fn identity(&self, path: &str) -> Result<Option<Value>, ForgeError> {
        match self.call(Method::GET, &format!("{}{path}", self.request.api), None) {
            Ok((value, _)) => Ok(Some(value)),
            Err(ForgeError::Refused { status: 400..500, .. }) => Ok(None),
            Err(error) if error.is_about_access() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn send(
        &self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<Value, ForgeError> {
        Ok(self.call(method, &self.url(path), Some(body))?.0)
    }

    pub(crate) fn post(&self, path: &str, body: Value) -> Result<Value, ForgeError> {
        self.send(Method::POST, path, body)
    }

    /// Every item of a list that GitHub or GitLab gives in pages.
    pub(crate) fn list(&self, path: &str) -> Result<Vec<Value>, ForgeError> {
        let first = format!("{}?per_page=100", self.url(path));
        let (mut items, mut url) = (Vec::new(), first.clone());
        for _ in 0..MAX_PAGES {
            let (Value::Array(page), headers) = self.call(Method::GET, &url, None)? else {
                return Err(malformed(path, "it is not a list"));
            };
            items.extend(page);
            // A GitLab behind a proxy may know itself by another address, so its number comes first.
            url = match (number(&headers, "x-next-page"), next_link(&headers)) {
                (Some(page), _) => format!("{first}&page={page}"),
                (_, Some(link)) if link.starts_with(&format!("{}/", self.request.api)) => link,
                (_, Some(_)) => return Err(malformed(path, "its next page is on another server")),
                (None, None) => return Ok(items),
            };
        }
        Err(malformed(path, "its pages do not end"))
    }

    fn url(&self, path: &str) -> String {
        format!("{}{}{path}", self.request.api, self.request.repository)
    }

    fn call(
        &self,
        method: Method,
        url: &str,
        body: Option<Value>,
    ) -> Result<(Value, HeaderMap), ForgeError> {
        let request = format!("{method} {}", url.split('?').next().unwrap_or(url));
        // A POST that failed half-way may have taken effect; the next run sees whether it did.
        let may_repeat = method != Method::POST;
        let mut attempt = 0;
        loop {
            let answer = self.exchange(&method, url, body.as_ref());
            let limit = answer.as_ref().ok().and_then(|answer| answer.rate_limit(attempt));
            let failed = answer.as_ref().map_or(true, |answer| answer.status >= 500);
            attempt += 1;
            match (limit, answer) {
                (Some(wait), _) if wait > LONGEST_WAIT || attempt == ATTEMPTS => {
                    return Err(ForgeError::RateLimited { request, wait });
                }
                (Some(wait), _) => (self.wait)(wait),
                _ if failed && may_repeat && attempt < ATTEMPTS => {
                    (self.wait)(Duration::from_millis(250 << attempt));
                }
                (None, Ok(answer)) => return self.read(request, answer),
                (None, Err(error)) => {
                    let cause = self.hide(&error.to_string());
                    return Err(ForgeError::Unreachable { request, cause });
                }
            }
        }
    }

    fn exchange(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Answer, ureq::Error> {
        let request = Request::builder().method(method).uri(url);
        let request =
            self.headers.iter().fold(request, |it, (name, value)| it.header(*name, value));
        let response = match body {
            Some(body) => {
                let request = request.header("content-type", "application/json");
                self.agent.run(request.body(body.to_string())?)?
            }
            None => self.agent.run(request.body(())?)?,
        };
        let (parts, body) = response.into_parts();
        let bytes = body.into_with_config().limit(LARGEST_ANSWER).read_to_vec()?;
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{FEFF}').to_owned();
        Ok(Answer { status: parts.status.as_u16(), headers: parts.headers, text })
    }

    fn read(&self, request: String, answer: Answer) -> Result<(Value, HeaderMap), ForgeError> {
        let Answer { status, headers, text } = answer;
        let value = serde_json::from_str::<Value>(&text).ok();
        let message = || match &value {
            Some(value) => self.hide(&complaint(value)).chars().take(500).collect(),
            None => "the answer is not JSON".to_owned(),
        };
        let answer = || format!("status {status}: {}", message());
        let advice = self.request.forge.token_advice();
        match status {
            203 | 302 => {
                let answer = format!("status {status}: a sign-in page");
                Err(ForgeError::BadToken { request, answer, advice })
            }
            401 => Err(ForgeError::BadToken { request, answer: answer(), advice }),
            403 => Err(ForgeError::Forbidden { request, answer: answer(), advice }),
            200..300 => match value {
                Some(value) => Ok((value, headers)),
                None => Err(ForgeError::Malformed { request, cause: message() }),
            },
            404 => {
                let message =
                    format!("{}; a token that cannot see the repository gets this too", message());
                Err(ForgeError::Refused { request, status, message })
            }
            _ => Err(ForgeError::Refused { request, status, message: message() }),
        }
    }

    fn hide(&self, text: &str) -> String {
        let Some(token) = &self.request.token else { return text.to_owned() };
        text.replace(token.secret(), "***")
    }
}

impl Answer {
    /// How long to wait, if this answer says that we ask too often.
    fn rate_limit(&self, attempt: u32) -> Option<Duration> {
        if !matches!(self.status, 403 | 429) {
            return None;
        }
        let number = |name| number(&self.headers, name);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let until = |name| number(name).map(|reset| reset.saturating_sub(now).saturating_add(1));
        let is_spent = number("x-ratelimit-remaining") == Some(0);
        let is_limit = self.status == 429 || self.text.contains("secondary rate limit");
        let seconds = number("retry-after")
            .or_else(|| until("x-ratelimit-reset").filter(|_| is_spent))
            .or_else(|| until("ratelimit-reset").filter(|_| is_limit))
            .or_else(|| is_limit.then_some(60 << attempt));
        seconds.map(Duration::from_secs)
    }
}

/// The words of an error's body. Each service has them as a string, a list or an object.
fn complaint(body: &Value) -> String {
    fn words(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join("; "),
            other => other.get("message").map_or_else(|| other.to_string(), words),
        }
    }
    let parts = ["message", "errors", "error", "error_description"].iter();
    parts.filter_map(|name| body.get(name)).map(words).collect::<Vec<_>>().join(": ")
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.trim().parse().ok()
}

fn next_link(headers: &HeaderMap) -> Option<String> {
    let mut links =
        headers.get("link")?.to_str().ok()?.split('<').filter_map(|it| it.split_once('>'));
    links.find(|(_, relation)| relation.contains("rel=\"next\"")).map(|(url, _)| url.to_owned())
}

fn is_local(url: &str) -> bool {
    let uri = url.parse::<Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

pub(crate) fn malformed(path: &str, cause: &str) -> ForgeError {
    ForgeError::Malformed { request: format!("the request for {path}"), cause: cause.to_owned() }
}

/// `text` as one segment of a path, or one value of a query.
pub(crate) fn encode(text: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(escape).collect()
}
