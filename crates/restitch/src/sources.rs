//! Where findings come from, and which of them the user asked for.

use anyhow::{Context, Result, bail};
use restitch_core::Finding;
use restitch_engine::Baseline;

use crate::args::FindingArgs;
use crate::config::read_text;
use crate::session::{Session, Setup};

pub(crate) struct Found {
    /// Sorted by place.
    pub(crate) findings: Vec<Finding>,
    /// How many more the baseline holds.
    pub(crate) baselined: usize,
    /// Whether the built-in analysis was among the sources.
    pub(crate) builtin: bool,
}

pub(crate) fn collect(session: &Session, args: &FindingArgs) -> Result<Found> {
    let selection = Selection::new(session.setup, args)?;
    let layout = &session.setup.layout;
    let findings = session.engine.findings(&|path| layout.selects(path));
    selection.narrow(findings, true)
}

/// The flags and settings that choose among findings, whatever their source.
pub(crate) struct Selection<'a> {
    setup: &'a Setup,
    args: &'a FindingArgs,
    baseline: Baseline,
}

impl<'a> Selection<'a> {
    pub(crate) fn new(setup: &'a Setup, args: &'a FindingArgs) -> Result<Self> {
        let path = match (&args.baseline, &setup.config.baseline) {
            (Some(path), _) => Some(path.clone()),
            (None, Some(path)) if !args.no_baseline => Some(setup.config.resolve(path)?),
            _ => None,
        };
        let baseline = match path {
            Some(path) => Baseline::parse(&read_text(&path)?)
                .with_context(|| format!("cannot use {}", path.display()))?,
            None => Baseline::default(),
        };
        Ok(Self { setup, args, baseline })
    }

    pub(crate) fn narrow(&self, mut findings: Vec<Finding>, builtin: bool) -> Result<Found> {
        self.check_names(&findings)?;
        findings.retain(|finding| self.wants(finding));
        let wanted = findings.len();
        // Naming a finding outweighs the baseline.
        findings.retain(|finding| !self.args.only.is_empty() || !self.baseline.contains(finding));
        Ok(Found { baselined: wanted - findings.len(), findings, builtin })
    }

    fn wants(&self, finding: &Finding) -> bool {
        let (args, config) = (self.args, &self.setup.config);
        let named = !(args.rule.is_empty() && args.only.is_empty());
        let kinds = if args.kind.is_empty() && !named { &config.kinds } else { &args.kind };
        self.setup.layout.selects(&finding.location.file)
            && (kinds.is_empty() || kinds.contains(&finding.kind))
            && (args.rule.is_empty() || args.rule.contains(&finding.rule))
            && (args.only.is_empty() || args.only.contains(&finding.fingerprint))
            && (named || !config.disable.contains(&finding.rule))
    }

    /// A misspelt name would otherwise pass for a clean project.
    fn check_names(&self, findings: &[Finding]) -> Result<()> {
        let is_known = |id: &&String| {
            restitch_rules::all().any(|rule| rule.id == *id)
                || findings.iter().any(|it| it.rule == **id)
        };
        // Other tools' rules, such as `CA2000`, are known only once they are reported.
        let looks_ours = |id: &&String| id.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        if let Some(id) = self.args.rule.iter().filter(looks_ours).find(|id| !is_known(id)) {
            bail!("there is no rule `{id}`; `restitch rules` lists them");
        }
        for id in self.setup.config.disable.iter().filter(looks_ours).filter(|id| !is_known(id)) {
            self.setup.console.warn(&format!("restitch.toml disables `{id}`, which is no rule"));
        }
        for fingerprint in &self.args.only {
            if !findings.iter().any(|finding| finding.fingerprint == *fingerprint) {
                self.setup.console.warn(&format!("no finding has the fingerprint {fingerprint}"));
            }
        }
        Ok(())
    }
}
