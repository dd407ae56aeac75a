//! The one HTTP client: certificates, proxies, time limits, redirects and retries.
//!
//! It knows no service. What a status means, and what is worth another try, its callers decide.

use std::net::IpAddr;
use std::path::Path;
use std::str::FromStr;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use ureq::http::{HeaderMap, Request};
pub use ureq::http::{HeaderValue, Method, Uri};
use ureq::tls::{RootCerts, TlsConfig};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: u32 = 10;

/// No answer came. The words may quote the URL.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] ureq::Error);

impl Error {
    /// Whether the server was reached, and then took too long.
    pub fn is_timeout(&self) -> bool {
        matches!(self.0, ureq::Error::Timeout(phase) if phase != ureq::Timeout::Connect)
    }
}

/// Exchanges JSON with one server. It follows no redirect, which could carry a key elsewhere.
pub struct Client {
    agent: ureq::Agent,
    max_bytes: u64,
}

/// Of any status.
pub struct Response {
    pub status: u16,
    pub text: String,
    headers: HeaderMap,
}

impl Client {
    /// `timeout` and `max_bytes` hold for each answer.
    pub fn new(server: &str, timeout: Duration, max_bytes: u64) -> Self {
        Self { agent: agent(server, Some(timeout), 0), max_bytes }
    }

    pub fn send(
        &self,
        method: &Method,
        url: &str,
        headers: &[(&str, String)],
        json: Option<&str>,
    ) -> Result<Response, Error> {
        let request = Request::builder().method(method).uri(url);
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, value));
        let response = match json {
            Some(json) => {
                let request = request.header("content-type", "application/json").body(json);
                self.agent.run(request.map_err(ureq::Error::from)?)?
            }
            None => self.agent.run(request.body(()).map_err(ureq::Error::from)?)?,
        };
        let (parts, body) = response.into_parts();
        let bytes = body.into_with_config().limit(self.max_bytes).read_to_vec()?;
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{FEFF}').to_owned();
        Ok(Response { status: parts.status.as_u16(), text, headers: parts.headers })
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn number<T: FromStr>(&self, header: &str) -> Option<T> {
        self.header(header)?.trim().parse().ok()
    }

    /// How long the server asks us to wait, in any of the usual ways.
    pub fn retry_after(&self) -> Option<Duration> {
        let span = |header, unit: f64| {
            let seconds = self.number::<f64>(header).filter(|it| *it >= 0.0)? * unit;
            Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        };
        span("retry-after-ms", 0.001).or_else(|| span("retry-after", 1.0)).or_else(|| {
            let date = httpdate::parse_http_date(self.header("retry-after")?).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        })
    }
}

pub struct Retries<'a> {
    /// After the first attempt.
    pub count: u32,
    /// A longer wait ends the attempts.
    pub longest_wait: Duration,
    pub sleep: &'a dyn Fn(Duration),
}

impl Retries<'_> {
    /// The last outcome of `attempt`. It is told how many came before it, and gives with its
    /// outcome the time to wait, if another try could do better.
    pub fn run<T>(&self, mut attempt: impl FnMut(u32) -> (T, Option<Duration>)) -> T {
        let mut number = 0;
        loop {
            match attempt(number) {
                (_, Some(wait)) if number < self.count && wait <= self.longest_wait => {
                    (self.sleep)(wait);
                }
                (outcome, _) => return outcome,
            }
            number += 1;
        }
    }
}

/// Saves `url` as the file `to`, whole or not at all, if the status that it gives is 200.
/// Redirects are followed, without the token.
pub fn download(url: &str, token: Option<&str>, to: &Path) -> Result<u16, Error> {
    let mut request = agent(url, None, MAX_REDIRECTS).get(url);
    if let Some(token) = token {
        request = request.header("authorization", format!("Bearer {token}"));
    }
    let response = request.call()?;
    let status = response.status().as_u16();
    if status == 200 {
        save(response.into_body().into_reader(), to).map_err(ureq::Error::from)?;
    }
    Ok(status)
}

fn save(mut contents: impl io::Read, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut contents, &mut file)?;
    file.persist(to)?;
    Ok(())
}

fn agent(server: &str, timeout: Option<Duration>, redirects: u32) -> ureq::Agent {
    ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local(server)))
        .http_status_as_error(false)
        .max_redirects(redirects)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(timeout)
        .user_agent(concat!("restitch/", env!("CARGO_PKG_VERSION")))
        .build()
        .new_agent()
}

fn is_local(url: &str) -> bool {
    let uri = url.parse::<Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use restitch_testkit::http::{Mock, Response};

    use super::*;

    #[test]
    fn no_redirect_carries_a_key() {
        let storage = Mock::start(|_| Response::new(200, "contents"));
        let location = storage.url();
        let server = Mock::start(move |_| Response::new(302, "").header("location", &location));
        let client = Client::new(&server.url(), Duration::from_secs(60), 100);
        let answer = client.send(&Method::GET, &server.url(), &[("api-key", "key".into())], None);
        assert_eq!((answer.unwrap().status, storage.requests().len()), (302, 0));

        let folder = restitch_testkit::project(&[]);
        let file = folder.path().join("model/weights");
        assert_eq!(download(&server.url(), Some("token"), &file).unwrap(), 200);
        assert_eq!(fs::read_to_string(file).unwrap(), "contents");
        assert_eq!(server.requests()[1].header("authorization"), Some("Bearer token"));
        assert_eq!(storage.requests()[0].header("authorization"), None);
    }
}
