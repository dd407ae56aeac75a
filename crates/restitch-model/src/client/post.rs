//! Posting with the retries that the providers' own clients make.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use restitch_http::{Client, Method, Response, Retries};

use super::wire::Fault;

const LONGEST_WAIT: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub(super) enum Failure {
    Unreachable(String),
    TimedOut,
    Malformed(String),
    Refused(Fault),
}

/// Whatever the server sends goes through `hide` first.
pub(super) fn post(
    client: &Client,
    url: &str,
    headers: &[(&str, String)],
    body: &str,
    retries: u32,
    hide: &dyn Fn(String) -> String,
) -> Result<String, Failure> {
    Retries { count: retries, longest_wait: LONGEST_WAIT, sleep: &std::thread::sleep }.run(
        |attempt| {
            let mut response = match client.send(&Method::POST, url, headers, Some(body)) {
                Ok(response) => response,
                Err(error) if error.is_timeout() => return (Err(Failure::TimedOut), None),
                Err(error) => {
                    return (
                        Err(Failure::Unreachable(hide(error.to_string()))),
                        Some(back_off(attempt)),
                    );
                }
            };
            let text = hide(std::mem::take(&mut response.text));
            if (200..300).contains(&response.status) {
                return (Ok(text), None);
            }
            let fault = Fault::read(response.status, &text);
            let wait = may_clear(&fault, &response)
                .then(|| response.retry_after().unwrap_or_else(|| back_off(attempt)));
            (Err(Failure::Refused(fault)), wait)
        },
    )
}

fn may_clear(fault: &Fault, response: &Response) -> bool {
    match response.header("x-should-retry") {
        Some("true") => true,
        Some("false") => false,
        _ => matches!(fault.status, 408 | 409 | 429 | 500..) && !fault.is_about_credit(),
    }
}

/// Half a second, doubling to eight, less up to a quarter so that threads drift apart.
fn back_off(attempt: u32) -> Duration {
    let jitter = (RandomState::new().hash_one(attempt) % 250) as f64 / 1000.0;
    Duration::from_millis(500 << attempt.min(4)).mul_f64(1.0 - jitter)
}
