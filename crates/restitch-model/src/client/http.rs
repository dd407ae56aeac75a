//! Posting with the retries that the providers' own clients make.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use ureq::http::{HeaderMap, Uri};
use ureq::tls::{RootCerts, TlsConfig};

use super::wire::Fault;

const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// A hundred samples with their log-probabilities come to tens of megabytes.
const LARGEST_REPLY: u64 = 256 << 20;

#[derive(Debug)]
pub(super) enum Failure {
    Unreachable(String),
    TimedOut,
    Malformed(String),
    Refused(Fault),
}

/// A request with a key must follow no redirect: only `Authorization` would be withheld from it.
pub(crate) fn agent(uri: &Uri, timeout: Option<Duration>, redirects: u32) -> ureq::Agent {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .http_status_as_error(false)
        .max_redirects(redirects)
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_global(timeout)
        .user_agent(concat!("restitch/", env!("CARGO_PKG_VERSION")))
        .build()
        .new_agent()
}

/// Whatever the server sends goes through `hide` first.
pub(super) fn post(
    agent: &ureq::Agent,
    url: &str,
    headers: &[(&str, String)],
    body: &str,
    retries: u32,
    hide: &dyn Fn(String) -> String,
) -> Result<String, Failure> {
    let send = || {
        let request = agent.post(url).header("content-type", "application/json");
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let (parts, body) = request.send(body)?.into_parts();
        let bytes = body.into_with_config().limit(LARGEST_REPLY).read_to_vec()?;
        Ok((parts, hide(String::from_utf8_lossy(&bytes).into_owned())))
    };
    let mut attempt = 0;
    loop {
        let (failure, wait) = match send() {
            Ok((parts, text)) if parts.status.is_success() => return Ok(text),
            Ok((parts, text)) => {
                let fault = Fault::read(parts.status.as_u16(), &text);
                let wait = may_clear(&fault, &parts.headers)
                    .then(|| asked_wait(&parts.headers).unwrap_or_else(|| back_off(attempt)));
                (Failure::Refused(fault), wait)
            }
            Err(ureq::Error::Timeout(phase)) if phase != ureq::Timeout::Connect => {
                (Failure::TimedOut, None)
            }
            Err(error) => (Failure::Unreachable(hide(error.to_string())), Some(back_off(attempt))),
        };
        match wait {
            Some(wait) if attempt < retries && wait <= LONGEST_WAIT => std::thread::sleep(wait),
            _ => return Err(failure),
        }
        attempt += 1;
    }
}

fn may_clear(fault: &Fault, headers: &HeaderMap) -> bool {
    match header(headers, "x-should-retry") {
        Some("true") => true,
        Some("false") => false,
        _ => matches!(fault.status, 408 | 409 | 429 | 500..) && !fault.says("insufficient_quota"),
    }
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name, unit: f64| {
        Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? * unit).ok()
    };
    number("retry-after-ms", 0.001).or_else(|| number("retry-after", 1.0)).or_else(|| {
        let date = httpdate::parse_http_date(header(headers, "retry-after")?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}

/// Half a second, doubling to eight, less up to a quarter so that threads drift apart.
fn back_off(attempt: u32) -> Duration {
    let jitter = (RandomState::new().hash_one(attempt) % 250) as f64 / 1000.0;
    Duration::from_millis(500 << attempt.min(4)).mul_f64(1.0 - jitter)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
