//! From a project to validated patches: the steps that the command line and the servers share.
//! It parses no flags and prints nothing; a front end passes settings and an [`Observer`].
//!
//! A [`Setup`] opens a [`Session`], [`collect`] answers a [`Query`] about it, and a [`Repairer`]
//! or a [`Verifier`] turns what was found into a [`Report`].

mod cache;
mod config;
pub mod model;
mod observer;
mod outside;
mod repair;
mod report;
pub mod review;
mod session;
mod silenced;
mod sources;
mod verification;
pub mod write;

pub use config::{Config, read_input, read_text};
pub use observer::Observer;
pub use outside::{CrashInput, Driver, Sources};
pub use repair::{Landing, Outcome, Repairer};
pub use report::{Counts, Entry, Repair, Report};
pub use session::{Session, Setup};
pub use sources::{BaselineChoice, Found, Query, collect, no_such_rule};
pub use verification::{Verified, Verifier};
