//! Classes a branch's findings against its base, and repairs those that it introduces.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use restitch_core::{Finding, Origin};
use restitch_engine::{Comparison, Engine, Snapshot};
use restitch_validate::Options;
use restitch_workspace::Layout;

use super::notices::{self, Notice, Sides};
use super::settings::BaseFiles;
use super::{Git, Revisions};
use crate::config::{Disk, SettingsFiles};
use crate::model::triage_with;
use crate::repair::{Outcome, Repairer};
use crate::report::Report;
use crate::session::{Session, Setup};
use crate::sources::{self, Selection};
use crate::{Observer, Query};

/// A change to review, with the settings that hold for it.
pub struct Branch {
    pub setup: Setup,
    pub revisions: Revisions,
    /// From a file's path at the head to its path at the base.
    pub(super) renames: BTreeMap<String, String>,
    pub(super) git: Git,
    /// `None` where the settings are the work tree's.
    settings: Option<Arc<BaseFiles>>,
}

pub struct Reviewed<'a> {
    pub branch: &'a Branch,
    /// The introduced findings, with their patches.
    pub report: Report<'a>,
    pub outcome: Outcome,
    /// The project at the base, where the fixed findings lie.
    pub base: Session<'a>,
    pub fixed: Vec<Finding>,
    pub preexisting: Vec<Finding>,
    pub notices: Vec<Notice>,
}

impl Branch {
    pub fn new(
        layout: Layout,
        revisions: Revisions,
        config: Option<&Path>,
        observer: Arc<dyn Observer>,
    ) -> Result<Self> {
        // What is staged is the user's own, and so are the settings that are committed with it.
        let git = Git::new(&layout)?;
        let settings = (!revisions.is_staged).then(|| Arc::new(BaseFiles::new(&git, &revisions)));
        let files = settings.clone().map_or(Arc::new(Disk) as Arc<dyn SettingsFiles>, |it| it);
        let setup = Setup::with_files(layout, config, files, observer)?;
        // The settings may have moved the root, which git's paths start from.
        let git = Git::new(&setup.layout)?;
        Ok(Self { renames: git.renames(&revisions)?, setup, revisions, git, settings })
    }

    /// Reads and analyses the head.
    pub fn open(&self) -> Result<Session<'_>> {
        self.setup.observer.status("reading the project");
        let session = self.setup.analyse(self.snapshot(&self.revisions.head, None)?);
        session.require_sources()?;
        Ok(session)
    }

    /// `options` with the tree to build.
    pub fn validation(&self, options: Options) -> Options {
        let revision = (!self.revisions.is_checked_out).then(|| self.revisions.head.clone());
        Options { revision, ..options }
    }

    /// `session` holds the head, and `repairer` works on it. With `triage`, its model also judges
    /// the leads and the doubtful findings that the branch introduces.
    pub fn review<'a>(
        &'a self,
        session: &'a Session<'a>,
        query: &Query,
        options: &Options,
        repairer: Repairer<'a>,
        triage: bool,
    ) -> Result<Reviewed<'a>> {
        let (setup, head) = (&self.setup, &*session.engine);
        let mut found = sources::collect(session, query, options)?;

        setup.observer.status("comparing with the base");
        let base =
            self.snapshot(&self.revisions.base, Some((&self.revisions.head, head.snapshot())))?;
        let selection = Selection::new(setup, query)?;
        let shown = found.findings.iter().map(|it| it.confidence);
        let least = shown.fold(selection.min_confidence(), f64::min);
        let comparison = Comparison::new(head, base, &self.renames, least);
        let preexisting = found.findings.extract_if(.., |it| !comparison.introduces(it)).collect();
        let judge = repairer.model.clone().filter(|_| triage);
        let mut leads = self.new_leads(head, &selection, &comparison, judge.is_some());
        for finding in found.findings.iter_mut().chain(&mut leads) {
            if finding.origin == Origin::Builtin && comparison.wrote(&finding.location) {
                count_as_new(finding);
            }
        }
        found.add(leads.extract_if(.., |lead| selection.wants(lead)));
        let Comparison { base, mut fixed, .. } = comparison;
        let sides =
            Sides { base: &base, head: session, renames: &self.renames, selection: &selection };
        fixed.retain(|it| found.builtin && selection.wants(it) && !sides.hides(it));
        let mut notices = self.notices(&sides)?;

        if let Some(model) = &judge {
            triage_with(leads, session, &selection, &mut found, model);
        }
        let (report, outcome) = repairer.mend(found)?;
        notices.extend(notices::of_dismissed(&report));
        let base = Session { setup, engine: base };
        Ok(Reviewed { branch: self, report, outcome, base, fixed, preexisting, notices })
    }

    /// The leads that the branch introduces: `all`, or only those on lines that it wrote.
    fn new_leads(
        &self,
        head: &Engine,
        selection: &Selection,
        shown: &Comparison,
        all: bool,
    ) -> Vec<Finding> {
        let mut leads = selection.leads(head);
        leads.retain(|lead| all || shown.wrote(&lead.location));
        if !leads.is_empty() {
            // Apart from the first comparison, in which a lead that has become a finding is new.
            let base = shown.base.snapshot().clone();
            let comparison = Comparison::new(head, base, &self.renames, Finding::LEAD_CONFIDENCE);
            leads.retain(|lead| comparison.introduces(lead));
        }
        leads
    }

    fn snapshot(&self, revision: &str, known: Option<(&str, &Snapshot)>) -> Result<Snapshot> {
        Ok(restitch_workspace::read_revision(
            &self.setup.layout,
            &self.setup.exclude,
            revision,
            known,
        )?)
    }

    fn notices(&self, sides: &Sides) -> Result<Vec<Notice>> {
        let changed = self.settings.as_ref().map(|it| it.changed()).transpose()?;
        let settings = changed.into_iter().flatten().map(notices::of_settings);
        let written = self.git.written(&self.revisions)?;
        Ok(settings.chain(written.iter().flat_map(|path| sides.notices_in(path))).collect())
    }
}

/// Lines under 30 days old hold twice their share of the faults that are later fixed, so a new
/// line doubles the odds.
fn count_as_new(finding: &mut Finding) {
    finding.confidence = (200.0 * finding.confidence / (1.0 + finding.confidence)).round() / 100.0;
    finding.signs.insert(finding.signs.len().min(1), "new-line");
}
