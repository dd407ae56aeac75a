//! Limits on the requests under way and on the tokens spent.

use std::fmt;
use std::sync::{Condvar, Mutex};

use serde::Serialize;

use super::Error;
use super::wire::{Call, Reply};
use crate::estimate_tokens;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// Those that were answered.
    pub requests: u64,
    pub prompt_tokens: u64,
    pub answer_tokens: u64,
    pub cached_answers: u64,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { requests, prompt_tokens, answer_tokens, cached_answers } = self;
        write!(
            f,
            "requests: {requests}, prompt tokens: {prompt_tokens}, \
             answer tokens: {answer_tokens}, answers from the cache: {cached_answers}"
        )
    }
}

pub(super) struct Meter {
    concurrency: usize,
    cap: Option<u64>,
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    usage: Usage,
    under_way: usize,
    /// The most that the requests under way can cost.
    reserved: u64,
}

/// Leave to send one request.
pub(super) struct Permit<'a> {
    meter: &'a Meter,
    samples: u32,
    reserved: u64,
}

impl Meter {
    pub(super) fn new(concurrency: usize, cap: Option<u64>) -> Self {
        Self {
            concurrency: concurrency.max(1),
            cap,
            state: Mutex::default(),
            released: Condvar::new(),
        }
    }

    pub(super) fn usage(&self) -> Usage {
        self.state.lock().unwrap().usage
    }

    pub(super) fn count_cached(&self, answers: usize) {
        self.state.lock().unwrap().usage.cached_answers += answers as u64;
    }

    /// Waits for its turn, and allows as many samples as would fit the cap at their longest.
    pub(super) fn admit(&self, call: Call) -> Result<Permit<'_>, Error> {
        let (prompt, answer) = (call.prompt.tokens() as u64, u64::from(call.answer_tokens.max(1)));
        let cap = self.cap.unwrap_or(u64::MAX);
        let mut state = self.state.lock().unwrap();
        loop {
            let taken = state.usage.prompt_tokens + state.usage.answer_tokens + state.reserved;
            let samples = (cap.saturating_sub(taken + prompt) / answer).min(call.samples.into());
            if samples > 0 && state.under_way < self.concurrency {
                let reserved = prompt + samples * answer;
                state.under_way += 1;
                state.reserved += reserved;
                return Ok(Permit { meter: self, samples: samples as u32, reserved });
            }
            if state.under_way == 0 {
                return Err(Error::TokenCap { cap });
            }
            state = self.released.wait(state).unwrap();
        }
    }
}

impl Permit<'_> {
    pub(super) fn samples(&self) -> u32 {
        self.samples
    }

    /// Estimates stand in where the server tells no usage.
    pub(super) fn spend(self, call: &Call, reply: &Reply) {
        let answered =
            || reply.answers.iter().map(|answer| estimate_tokens(&answer.text) as u64).sum();
        let usage = &mut self.meter.state.lock().unwrap().usage;
        usage.requests += 1;
        usage.prompt_tokens += reply.prompt_tokens.unwrap_or_else(|| call.prompt.tokens() as u64);
        usage.answer_tokens += reply.answer_tokens.unwrap_or_else(answered);
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.meter.state.lock().unwrap();
        state.under_way -= 1;
        state.reserved -= self.reserved;
        self.meter.released.notify_all();
    }
}
