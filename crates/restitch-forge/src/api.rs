//! A forge's JSON API: paging, rate limits, and what each refusal means.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use restitch_http::{Method, Response, Retries};
use serde_json::Value;

use crate::{ForgeError, PullRequest};

const RETRIES: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_WAIT: Duration = Duration::from_secs(600);
const LARGEST_ANSWER: u64 = 64 << 20;
pub(crate) const MAX_PAGES: usize = 500;

pub(crate) struct Client<'a> {
    http: restitch_http::Client,
    request: &'a PullRequest,
    headers: Vec<(&'static str, String)>,
    wait: &'a dyn Fn(Duration),
}

impl<'a> Client<'a> {
    pub(crate) fn new(
        request: &'a PullRequest,
        headers: Vec<(&'static str, String)>,
        wait: &'a dyn Fn(Duration),
    ) -> Self {
        let http = restitch_http::Client::new(&request.api, TIMEOUT, LARGEST_ANSWER);
        Self { http, request, headers, wait }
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
            let (Value::Array(page), answer) = self.call(Method::GET, &url, None)? else {
                return Err(malformed(path, "it is not a list"));
            };
            items.extend(page);
            // A GitLab behind a proxy may know itself by another address, so its number comes first.
            url = match (answer.number::<u64>("x-next-page"), next_link(&answer)) {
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
    ) -> Result<(Value, Response), ForgeError> {
        let request = format!("{method} {}", url.split('?').next().unwrap_or(url));
        // A POST that failed half-way may have taken effect; the next run sees whether it did.
        let may_repeat = method != Method::POST;
        let body = body.map(|body| body.to_string());
        Retries { count: RETRIES, longest_wait: LONGEST_WAIT, sleep: self.wait }.run(|attempt| {
            let request = request.clone();
            let back_off = may_repeat.then(|| Duration::from_millis(500 << attempt));
            match self.http.send(&method, url, &self.headers, body.as_deref()) {
                Ok(answer) => match rate_limit(&answer, attempt) {
                    Some(wait) => (Err(ForgeError::RateLimited { request, wait }), Some(wait)),
                    None if answer.status >= 500 => (self.read(request, answer), back_off),
                    None => (self.read(request, answer), None),
                },
                Err(error) => {
                    let cause = self.hide(&error.to_string());
                    (Err(ForgeError::Unreachable { request, cause }), back_off)
                }
            }
        })
    }

    fn read(&self, request: String, response: Response) -> Result<(Value, Response), ForgeError> {
        let status = response.status;
        let value = serde_json::from_str::<Value>(&response.text).ok();
        let message = || match &value {
            Some(value) => self.hide(&complaint(value)).chars().take(500).collect(),
            None => "the answer is not JSON".to_owned(),
        };
        let answer = || format!("status {status}: {}", message());
        let advice = self.request.forge.token_advice();
        match status {
            // From Azure DevOps a redirect means "sign in".
            203 | 302 => {
                let answer = format!("status {status}: a sign-in page");
                Err(ForgeError::BadToken { request, answer, advice })
            }
            401 => Err(ForgeError::BadToken { request, answer: answer(), advice }),
            403 => Err(ForgeError::Forbidden { request, answer: answer(), advice }),
            200..300 => match value {
                Some(value) => Ok((value, response)),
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

/// How long to wait, if `answer` says that we ask too often.
fn rate_limit(answer: &Response, attempt: u32) -> Option<Duration> {
    if !matches!(answer.status, 403 | 429) {
        return None;
    }
    let number = |name| answer.number::<u64>(name);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let until = |name| number(name).map(|reset| reset.saturating_sub(now).saturating_add(1));
    let is_spent = number("x-ratelimit-remaining") == Some(0);
    let is_limit = answer.status == 429 || answer.text.contains("secondary rate limit");
    let seconds = (until("x-ratelimit-reset").filter(|_| is_spent))
        .or_else(|| until("ratelimit-reset").filter(|_| is_limit))
        .or_else(|| is_limit.then_some(60 << attempt));
    answer.retry_after().or(seconds.map(Duration::from_secs))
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

fn next_link(answer: &Response) -> Option<String> {
    let mut links = answer.header("link")?.split('<').filter_map(|it| it.split_once('>'));
    links.find(|(_, relation)| relation.contains("rel=\"next\"")).map(|(url, _)| url.to_owned())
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
