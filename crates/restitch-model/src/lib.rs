//! From a finding to a prompt, from the prompt to answers, and from each answer to a [`Fix`].
//! Or, in [`Inquiry`], from a finding to a model's verdict on it. It judges no patch: that is for the gates.
//!
//! [`Fix`]: restitch_core::Fix

mod answer;
pub mod batch;
mod client;
mod example;
pub mod hub;
mod index;
mod listing;
mod lookup;
mod member;
mod parallel;
mod prompt;
mod task;
mod text;
mod triage;

pub use answer::{Candidate, Ranking, Reading};
pub use client::{
    Answer, Client, ClientOptions, Environment, Error, Finish, ModelSpec, Provider, Sampling, Usage,
};
pub use index::{Declaration, Index, Item, Reference, References};
pub use lookup::Lookup;
pub use prompt::{Form, Hints, Input, Message, Part, Prompt, PromptOptions, Purpose, Role, Style};
pub use task::Task;
pub use text::estimate_tokens;
pub use triage::{Inquiry, Opinion, Verdict, brief};

/// SHA-256 of the parts, in hexadecimal.
fn digest(parts: &[&str]) -> String {
    let mut context = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
    for part in parts {
        context.update(part.as_bytes());
        context.update(&[0xFF]);
    }
    context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
