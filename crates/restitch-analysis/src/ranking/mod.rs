//! From the evidence of a candidate to its confidence. This is the only place that knows what is
//! worth showing: the domains state facts, and the weights are data.

mod faults;
mod signs;

use std::collections::HashMap;
use std::hash::Hash;

use enumset::{EnumSet, EnumSetType};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub(crate) use faults::confidence;
pub use signs::{LeakSign, NullSign};

/// A logistic model: each sign adds its weight to the log-odds that a maintainer wants the fix.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Weights<Sign: Eq + Hash> {
    prior: f64,
    signs: HashMap<Sign, f64>,
}

impl<Sign: EnumSetType + Hash + DeserializeOwned> Weights<Sign> {
    /// Reads a built-in table, which must weigh every sign.
    pub(crate) fn parse(table: &str) -> Self {
        let weights: Self = toml::from_str(table).expect("built-in weights");
        assert_eq!(weights.signs.len(), EnumSet::<Sign>::all().len(), "a sign has no weight");
        weights
    }

    /// From 0 to 1, in hundredths.
    pub(crate) fn confidence(&self, evidence: EnumSet<Sign>) -> f64 {
        self.confidence_from(0.0, evidence)
    }

    /// With `log_odds` added to the prior.
    fn confidence_from(&self, log_odds: f64, evidence: EnumSet<Sign>) -> f64 {
        let log_odds =
            log_odds + self.prior + evidence.iter().map(|sign| self.signs[&sign]).sum::<f64>();
        (100.0 / (1.0 + (-log_odds).exp())).round() / 100.0
    }
}
