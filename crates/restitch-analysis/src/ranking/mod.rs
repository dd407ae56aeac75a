//! From the evidence of a candidate to its confidence. This is the only place that knows what is
//! worth showing: the domains state facts, and the weights are data. Each kind has a table that is
//! set by judgement, and `fitted.toml` holds what labelled findings add to those.

mod faults;
mod signs;

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::LazyLock;

use enumset::{EnumSet, EnumSetType};
use restitch_core::Kind;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde::de::value::{Error, StrDeserializer};

pub(crate) use faults::confidence;
pub use signs::{LeakSign, NullSign, ProjectSign};

static FITTED: LazyLock<BTreeMap<String, Table>> =
    LazyLock::new(|| toml::from_str(include_str!("fitted.toml")).expect("fitted weights"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    prior: f64,
    signs: BTreeMap<String, f64>,
}

/// A logistic model: each sign adds its weight to the log-odds that a maintainer wants the fix.
pub(crate) struct Weights<Sign> {
    prior: f64,
    signs: HashMap<Sign, (String, f64)>,
}

impl<Sign: EnumSetType + Hash + DeserializeOwned> Weights<Sign> {
    /// Reads the weights of these signs from a built-in table, which must have them all.
    pub(crate) fn parse(kind: Kind, table: &str) -> Self {
        let judged: Table = toml::from_str(table).expect("built-in weights");
        let fitted = FITTED.get(kind.name());
        let weigh = |(name, weight): (String, f64)| {
            let sign: Sign = Deserialize::deserialize(StrDeserializer::<Error>::new(&name)).ok()?;
            let correction = fitted.and_then(|it| it.signs.get(&name)).unwrap_or(&0.0);
            Some((sign, (name, weight + correction)))
        };
        let signs: HashMap<_, _> = judged.signs.into_iter().filter_map(weigh).collect();
        assert_eq!(signs.len(), EnumSet::<Sign>::all().len(), "a sign has no weight");
        Self { prior: judged.prior + fitted.map_or(0.0, |it| it.prior), signs }
    }

    /// From 0 to 1, in hundredths.
    pub(crate) fn confidence(&self, evidence: EnumSet<Sign>) -> f64 {
        self.confidence_from(self.each(evidence))
    }

    /// The name and the weight of each sign.
    pub(crate) fn each(&self, evidence: EnumSet<Sign>) -> impl Iterator<Item = (&str, f64)> {
        evidence.iter().map(|sign| (self.signs[&sign].0.as_str(), self.signs[&sign].1))
    }

    fn confidence_from<'a>(&self, signs: impl Iterator<Item = (&'a str, f64)>) -> f64 {
        let log_odds = self.prior + signs.map(|(_, weight)| weight).sum::<f64>();
        (100.0 / (1.0 + (-log_odds).exp())).round() / 100.0
    }
}

/// From the one that speaks most for a candidate to the one that speaks most against it.
pub(crate) fn by_weight<'a>(signs: impl Iterator<Item = (&'a str, f64)>) -> Vec<&'a str> {
    let mut signs: Vec<_> = signs.collect();
    signs.sort_by(|a, b| b.1.total_cmp(&a.1));
    signs.into_iter().map(|(name, _)| name).collect()
}
