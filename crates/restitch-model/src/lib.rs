//! From a finding to a prompt, from the prompt to answers, and from each answer to a [`Fix`].
//! It judges no patch: that is for the gates.
//!
//! [`Fix`]: restitch_core::Fix

mod answer;
pub mod batch;
mod client;
mod example;
pub mod hub;
mod member;
mod parallel;
mod prompt;
mod task;
mod text;

pub use answer::{Candidate, Ranking, Reading};
pub use client::{
    Answer, Client, ClientOptions, Environment, Error, Finish, ModelSpec, Provider, Sampling, Usage,
};
pub use prompt::{Form, Hints, Input, Message, Part, Prompt, PromptOptions, Role, Style};
pub use task::Task;
pub use text::estimate_tokens;

/// SHA-256 of the parts, in hexadecimal.
fn digest(parts: &[&str]) -> String {
    let mut context = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
    for part in parts {
        context.update(part.as_bytes());
        context.update(&[0xFF]);
    }
    context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
