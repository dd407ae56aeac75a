//! Someone else's patch, through the gates that our own pass.

use anyhow::{Context, Result, ensure};
use restitch_core::diff::FilePatch;
use restitch_core::{
    Check, Evidence, Finding, Fix, Generator, Language, Location, Origin, Safety, SourceFile,
};
use restitch_engine::{Engine, Step};
use restitch_gates::{self as gate, Patch};
use restitch_validate::{FileChange, Level, Options};
use restitch_workspace::relative_path;
use serde::Serialize;

use crate::repair::{Attempt, LateGate, Proving, credit_witnesses, late_gates, validator};
use crate::report::{Entry, Repair};
use crate::session::Session;
use crate::sources::Found;

pub struct Verifier<'a> {
    session: &'a Session<'a>,
    options: Options,
    late_gates: Vec<Box<dyn LateGate + 'a>>,
}

#[derive(Debug, Default, Serialize)]
pub struct Verified {
    /// It removes a finding, and passes every gate that was asked for.
    pub passed: bool,
    /// Why it did not.
    pub reason: Option<String>,
    /// Its notes hold the gates' warnings.
    pub evidence: Evidence,
    /// No gate failed it, but the build that was asked for could not be run.
    #[serde(skip)]
    pub unbuilt: bool,
    /// The findings that it removes, or seems meant to.
    #[serde(skip)]
    pub entries: Vec<Entry>,
}

impl<'a> Verifier<'a> {
    /// Takes over the analyzers of `found`, which judge the patch too.
    pub fn new(session: &'a Session<'a>, options: Options, found: &mut Found) -> Result<Self> {
        let mut gates = found.take_gates();
        gates.extend(late_gates(&options));
        gates.extend(Proving::new(&options)?.map(|gate| Box::new(gate) as _));
        Ok(Self { session, options, late_gates: gates })
    }

    /// `files` are named from the session's first path. It is an error if they do not apply.
    pub fn verify(self, files: &[FilePatch], findings: &[Finding]) -> Result<Verified> {
        if let Some(reason) = files.iter().find_map(out_of_bounds) {
            return Ok(Verified::failed(reason, Vec::new()));
        }
        let created = self.created(files)?;
        let extended = (!created.is_empty()).then(|| self.session.engine.patched(created));
        let engine = extended.as_ref().unwrap_or(&self.session.engine);
        let Some(patch) = self.patch(engine, files)? else {
            return Ok(Verified::failed("it changes nothing".to_owned(), Vec::new()));
        };

        let claimed = claimed_by(&patch, engine, findings);
        let leads = removed_leads(&patch, engine, findings);
        let verification = gate::verify(engine, &patch, &[&claimed[..], &leads].concat());
        let gone = || verification.removed.iter().chain(&leads);
        let is_gone = |own: &Finding| gone().any(|it| it.fingerprint == own.fingerprint);
        let removed: Vec<_> = findings
            .iter()
            .filter(|it| witness_of(engine, it).is_some_and(is_gone))
            .cloned()
            .collect();
        let targets = [removed.clone(), claimed].concat();
        let notes = match verification.verdict {
            Ok(_) if targets.is_empty() => {
                return Ok(Verified::failed(no_effect(engine, &patch, findings), targets));
            }
            Ok(warnings) => warnings,
            Err(rejection) => return Ok(Verified::failed(rejection.0, targets)),
        };
        let attempt = |(index, finding): (usize, Finding)| {
            let is_shown =
                verification.ended.contains(&finding) && gate::confirms(engine, &finding, &notes);
            let analysis =
                if index < removed.len() || is_shown { Check::Passed } else { Check::NotRun };
            let evidence = Evidence { analysis, notes: notes.clone(), ..Evidence::default() };
            Attempt { finding, patch: patch.clone(), evidence, rejection: None }
        };
        self.build(engine, targets.into_iter().enumerate().map(attempt).collect())
    }

    /// The later gates, for `attempts` that all hold one patch.
    fn build(mut self, engine: &Engine, mut attempts: Vec<Attempt>) -> Result<Verified> {
        let need_build = self.options.level != Level::Analysis;
        let mut validator = validator(self.session, self.options)?;
        let sources: Vec<_> = engine.snapshot().sources().map(|source| &**source).collect();
        let verdict =
            validator.validate_files(&FileChange::of_fix(&attempts[0].patch.fix, &sources)?)?;
        if let Some(problem) = validator.baseline_problem() {
            self.session.setup.observer.warn(problem);
        }
        for attempt in &mut attempts {
            verdict.record(&attempt.finding.scope, &mut attempt.evidence);
            attempt.rejection = verdict.failure.clone();
        }
        for gate in &mut self.late_gates {
            let mut live: Vec<_> =
                attempts.iter_mut().filter(|it| it.rejection.is_none()).collect();
            gate.judge(engine, &mut validator, &mut live)?;
        }
        Ok(Verified::of(attempts, need_build))
    }

    /// An empty source for each file that the patch creates.
    fn created(&self, files: &[FilePatch]) -> Result<Vec<SourceFile>> {
        let create = |file: &FilePatch| {
            let path = self.path_of(file);
            let exists = self.session.setup.layout.root().join(&path).exists();
            ensure!(!exists, "it creates {}, which exists", file.path());
            Ok(SourceFile::decode(&path, b"")?)
        };
        files.iter().filter(|file| file.old_path.is_none()).map(create).collect()
    }

    fn patch(&self, engine: &Engine, files: &[FilePatch]) -> Result<Option<Patch>> {
        let mut edits = Vec::new();
        for file in files {
            let source = engine.source(&self.path_of(file)).with_context(|| {
                format!("{} is not among the sources read; paths start at PATH", file.path())
            })?;
            edits.extend(file.edits(source)?);
        }
        let fix = Fix::new("The verified patch", Safety::Review, Generator::User, edits).ok();
        Ok(fix.map(|fix| Patch::new(engine, &fix)).transpose()?)
    }

    fn path_of(&self, file: &FilePatch) -> String {
        let layout = &self.session.setup.layout;
        let mut around = layout.selected()[0].ancestors();
        let folder = around.find(|path| path.is_dir()).unwrap_or(layout.root());
        relative_path(layout.root(), &folder.join(file.path()))
    }
}

impl Verified {
    fn failed(reason: String, targets: Vec<Finding>) -> Self {
        let entry = |finding| Entry { finding, repair: None, declined: Some(reason.clone()) };
        Self {
            evidence: Evidence { analysis: Check::Failed, ..Evidence::default() },
            entries: targets.into_iter().map(entry).collect(),
            reason: Some(reason),
            ..Self::default()
        }
    }

    /// One finding that is shown to be gone is enough.
    fn of(attempts: Vec<Attempt>, need_build: bool) -> Self {
        let is_confirmed = |attempt: &Attempt| {
            let faster = attempt.evidence.speed.as_ref().is_some_and(|speed| speed.faster);
            attempt.evidence.analysis == Check::Passed || faster
        };
        let standing = || attempts.iter().filter(|attempt| attempt.rejection.is_none());
        let best =
            standing().find(|it| is_confirmed(it)).or(standing().next()).unwrap_or(&attempts[0]);
        let unbuilt =
            best.rejection.is_none() && need_build && best.evidence.build != Check::Passed;
        let reason = match &best.rejection {
            Some(rejection) => Some(rejection.clone()),
            None if unbuilt => Some("it could not be built".to_owned()),
            None if is_confirmed(best) => None,
            None => Some(UNCONFIRMED.to_owned()),
        };
        let evidence = best.evidence.clone();
        let entry = |Attempt { finding, patch, evidence, rejection }| {
            let repair =
                Repair { fix: patch.fix, evidence, alternatives: Vec::new(), applied: false };
            Entry { finding, repair: rejection.is_none().then_some(repair), declined: rejection }
        };
        let mut entries: Vec<_> = attempts.into_iter().map(entry).collect();
        credit_witnesses(&mut entries);
        Self { passed: reason.is_none(), reason, evidence, unbuilt, entries }
    }
}

const UNCONFIRMED: &str = "nothing shows that the finding is gone: its source cannot be run again, \
    and restitch's own analysis does not reproduce it";

fn witness_of<'a>(engine: &'a Engine, finding: &'a Finding) -> Option<&'a Finding> {
    if finding.origin == Origin::Builtin { Some(finding) } else { engine.reproduction_of(finding) }
}

/// The findings that we cannot reproduce, and that `patch` seems meant for: those in the members
/// that it edits, or else in its files, as when it only makes a field volatile.
fn claimed_by(patch: &Patch, engine: &Engine, findings: &[Finding]) -> Vec<Finding> {
    let unseen = findings.iter().filter(|finding| witness_of(engine, finding).is_none());
    let edits = |place: &Location| patch.fix.files().any(|path| path == place.file);
    let touches = |it: &Finding| places(it).any(|place| patch.touches(engine, place));
    let any_touched = findings.iter().any(touches);
    let in_files = unseen.filter(|it| places(it).any(edits));
    in_files.filter(|it| !any_touched || touches(it)).cloned().collect()
}

/// A crash may be mended anywhere on its trace.
fn places(finding: &Finding) -> impl Iterator<Item = &Location> {
    let trace = finding.trace.iter().filter(|_| finding.crash().is_some());
    trace.map(|step| &step.location).chain([&finding.location])
}

/// The unlikely candidates behind `findings` that `patch` removes. The gates look only for likely ones.
fn removed_leads(patch: &Patch, engine: &Engine, findings: &[Finding]) -> Vec<Finding> {
    let witnesses = findings.iter().filter_map(|finding| witness_of(engine, finding));
    let mut leads: Vec<_> = witnesses.filter(|it| !it.is_likely()).cloned().collect();
    if !leads.is_empty() {
        let step = Step::new(engine, &[&patch.fix]);
        leads.retain(|lead| step.as_ref().is_ok_and(|step| step.follow(lead).is_none()));
    }
    leads
}

/// What no fix does to a file, whatever it writes there.
fn out_of_bounds(file: &FilePatch) -> Option<String> {
    let path = file.path();
    match (&file.old_path, &file.new_path) {
        (_, None) => Some(format!("it deletes {path}")),
        // `diff -u` may name a backup as the old side.
        _ if Language::of_path(path).is_some() => None,
        _ => {
            Some(format!("it edits {path}; a fix leaves build files and all but source code alone"))
        }
    }
}

fn no_effect(engine: &Engine, patch: &Patch, findings: &[Finding]) -> String {
    match findings.iter().find(|finding| patch.touches(engine, &finding.location)) {
        Some(Finding { location, message, .. }) => {
            format!("the finding at {}:{} is still there: {message}", location.file, location.line)
        }
        None => "it removes no finding".to_owned(),
    }
}
