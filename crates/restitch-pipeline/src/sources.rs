//! Where findings come from, and which of them the user asked for.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use restitch_core::{Crash, Finding, Kind, Origin};
use restitch_engine::{Engine, Skipped};
use restitch_placement::{HOT_LINE, merge_duplicates};
use restitch_suppress::Baseline;
use restitch_validate::Options;

use crate::config::MAX_INPUT_BYTES;
use crate::model::Triage;
use crate::outside::{self, Driver, Sources};
use crate::repair::LateGate;
use crate::session::{Session, Setup};
use crate::silenced::Silencer;

/// Where findings come from, and which of them count. An empty list asks for all.
#[derive(Debug, Clone, Default)]
pub struct Query {
    pub sources: Sources,
    pub kinds: Vec<Kind>,
    pub rules: Vec<String>,
    pub fingerprints: Vec<String>,
    /// `None` leaves it to the configuration.
    pub min_confidence: Option<f64>,
    pub baseline: BaselineChoice,
}

#[derive(Debug, Clone, Default)]
pub enum BaselineChoice {
    /// The one that `restitch.toml` names, if any.
    #[default]
    Configured,
    File(PathBuf),
    None,
}

impl Query {
    /// With the findings that a baseline holds.
    pub fn without_baseline(self) -> Self {
        Self { baseline: BaselineChoice::None, ..self }
    }
}

#[derive(Default)]
pub struct Found {
    /// Hot spots by share, then the rest by place.
    pub findings: Vec<Finding>,
    /// How many more the baseline holds.
    pub(crate) baselined: usize,
    /// Whether the built-in analysis was among the sources.
    pub(crate) builtin: bool,
    /// The sources, and the results of sources, that could not be used.
    pub(crate) skipped: Vec<Skipped>,
    pub(crate) triage: Triage,
    drivers: Vec<Driver>,
}

impl Found {
    /// Puts leads that have been confirmed in their places, unless another tool reported them.
    pub(crate) fn add(&mut self, leads: impl Iterator<Item = Finding>) {
        for lead in leads {
            let is_before = |it: &Finding| it.hotspot.is_some() || it.location < lead.location;
            let at = self.findings.partition_point(is_before);
            if self
                .findings
                .get(at)
                .is_none_or(|it| (&it.location, it.kind) != (&lead.location, lead.kind))
            {
                self.findings.insert(at, lead);
            }
        }
    }

    /// The gates that run the outside analyzers again.
    pub(crate) fn take_gates<'a>(&mut self) -> Vec<Box<dyn LateGate + 'a>> {
        self.drivers.drain(..).map(|driver| Box::new(driver) as _).collect()
    }
}

/// `options` say how to build the project for an outside analyzer.
pub fn collect(session: &Session, query: &Query, options: &Options) -> Result<Found> {
    let selection = Selection::new(session.setup, query)?;
    let (engine, layout) = (&session.engine, &session.setup.layout);
    let builtin = query.sources.wants_builtin();
    let mut gathered = outside::gather(session, &query.sources, options)?;
    let mut findings = engine
        .candidates(&|path| builtin && layout.selects(path), &|it| selection.is_likely_enough(it));
    if !gathered.findings.is_empty() {
        findings.append(&mut gathered.findings);
        // A fault that two rules report must stay under the one that the user named.
        findings.retain(|it| query.rules.is_empty() || query.rules.contains(&it.rule));
        let merged = merge_duplicates(findings).into_iter();
        let (own, others): (Vec<_>, _) = merged.partition(|it| it.origin == Origin::Builtin);
        findings = [own, engine.admit(others)].concat();
        let share = |it: &Finding| it.hotspot.as_ref().map_or(0.0, |hot| hot.share);
        findings.sort_by(|a, b| share(b).total_cmp(&share(a)).then(a.location.cmp(&b.location)));
    }
    let found = selection.narrow(findings, builtin)?;
    gathered.settle_failures(!found.findings.is_empty())?;
    Ok(Found { skipped: gathered.skipped, drivers: gathered.drivers, ..found })
}

/// The query and the settings that choose among findings, whatever their source.
pub(crate) struct Selection<'a> {
    setup: &'a Setup,
    query: &'a Query,
    baseline: Baseline,
    silencer: Silencer,
}

impl<'a> Selection<'a> {
    pub(crate) fn new(setup: &'a Setup, query: &'a Query) -> Result<Self> {
        let files = &*setup.files;
        let path = match (&query.baseline, &setup.config.baseline) {
            (BaselineChoice::File(path), _) => Some(path.clone()),
            (BaselineChoice::Configured, Some(path)) => Some(setup.config.resolve(path, files)?),
            (BaselineChoice::Configured, None) | (BaselineChoice::None, _) => None,
        };
        let mut baseline = Baseline::default();
        if let Some(path) = path
            && let Some(text) = files.read(&path, MAX_INPUT_BYTES)?
        {
            baseline =
                Baseline::parse(&text).with_context(|| format!("cannot use {}", path.display()))?;
        }
        Ok(Self { setup, query, baseline, silencer: Silencer::default() })
    }

    pub(crate) fn narrow(&self, mut findings: Vec<Finding>, builtin: bool) -> Result<Found> {
        self.check_names(&findings)?;
        findings.retain(|finding| self.wants(finding));
        let wanted = findings.len();
        // Naming a finding outweighs the baseline.
        findings.retain(|finding| {
            !self.query.fingerprints.is_empty() || !self.baseline.contains(finding)
        });
        Ok(Found { baselined: wanted - findings.len(), findings, builtin, ..Found::default() })
    }

    /// The built-in candidates that would be listed if something confirmed them.
    pub(crate) fn leads(&self, engine: &Engine) -> Vec<Finding> {
        let is_read = |path: &str| self.runs_builtin() && self.setup.layout.selects(path);
        engine.candidates(&is_read, &|it| {
            it.confidence >= Finding::LEAD_CONFIDENCE
                && !self.is_likely_enough(it)
                && self.covers(&it.location.file, it.kind, &it.rule, &it.fingerprint)
                && !self.baseline.contains(it)
                && !self.silencer.hides(self.setup, it)
        })
    }

    pub(crate) fn runs_builtin(&self) -> bool {
        self.query.sources.wants_builtin()
    }

    pub(crate) fn min_confidence(&self) -> f64 {
        let asked = self.query.min_confidence.or(self.setup.config.min_confidence);
        asked.unwrap_or(Finding::DEFAULT_MIN_CONFIDENCE)
    }

    fn is_likely_enough(&self, finding: &Finding) -> bool {
        finding.confidence >= self.min_confidence()
            || self.query.fingerprints.contains(&finding.fingerprint)
    }

    pub(crate) fn wants(&self, finding: &Finding) -> bool {
        self.is_likely_enough(finding)
            && self.covers(
                &finding.location.file,
                finding.kind,
                &finding.rule,
                &finding.fingerprint,
            )
            && (!self.query.fingerprints.is_empty() || !self.silencer.hides(self.setup, finding))
    }

    /// Whether a finding of this description is asked for.
    pub(crate) fn covers(&self, path: &str, kind: Kind, rule: &str, fingerprint: &str) -> bool {
        let (query, config) = (self.query, &self.setup.config);
        let lists = |names: &[String], name: &str| names.iter().any(|it| it == name);
        let named = !(query.rules.is_empty() && query.fingerprints.is_empty());
        let kinds = if query.kinds.is_empty() && !named { &config.kinds } else { &query.kinds };
        self.setup.layout.selects(path)
            && (kinds.is_empty() || kinds.contains(&kind))
            && (query.rules.is_empty() || lists(&query.rules, rule))
            && (query.fingerprints.is_empty() || lists(&query.fingerprints, fingerprint))
            && (named || !lists(&config.disable, rule))
    }

    /// A misspelt name would otherwise pass for a clean project.
    fn check_names(&self, findings: &[Finding]) -> Result<()> {
        let is_known = |id: &&String| {
            *id == HOT_LINE
                || Crash::RULES.contains(&id.as_str())
                || restitch_rules::all().any(|rule| rule.id == *id)
                || findings.iter().any(|it| it.rule == **id)
        };
        // Other tools' rules, such as `CA2000`, are known only once they are reported.
        let looks_ours = |id: &&String| id.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        if let Some(id) = self.query.rules.iter().filter(looks_ours).find(|id| !is_known(id)) {
            bail!(no_such_rule(id));
        }
        for id in self.setup.config.disable.iter().filter(looks_ours).filter(|id| !is_known(id)) {
            self.setup.observer.warn(&format!("restitch.toml disables `{id}`, which is no rule"));
        }
        for fingerprint in &self.query.fingerprints {
            if !findings.iter().any(|finding| finding.fingerprint == *fingerprint) {
                self.setup.observer.warn(&format!("no finding has the fingerprint {fingerprint}"));
            }
        }
        Ok(())
    }
}

/// The error for a name that is no rule's, with what may have been meant.
pub fn no_such_rule(id: &str) -> String {
    if id == HOT_LINE {
        return format!("`{id}` has no page: it marks a line from --profile or --at");
    }
    if Crash::RULES.contains(&id) {
        return format!("`{id}` has no page: it marks a finding from --crash");
    }
    let likeness = |rule: &&str| strsim::jaro_winkler(id, rule);
    let rules = restitch_rules::all().map(|rule| rule.id).filter(|rule| likeness(rule) > 0.85);
    let hint = match rules.max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        _ if Kind::from_name(id).is_some() => format!(", but there is `--kind {id}`"),
        Some(rule) => format!(", but there is `{rule}`"),
        None => String::new(),
    };
    format!("there is no rule `{id}`{hint}; `restitch rules` lists them")
}
