//! The gate that runs an outside analyzer again, on the patched copy.

use anyhow::Result;
use restitch_core::{Check, Finding, Kind, Language, Origin};
use restitch_engine::{Engine, Step};
use restitch_placement::difference;
use restitch_validate::{FileChange, Validator};

use super::Driver;
use super::analyzer::Run;
use crate::repair::{Attempt, LateGate};

impl LateGate for Driver {
    fn judge(
        &mut self,
        engine: &Engine,
        validator: &mut Validator,
        attempts: &mut [&mut Attempt],
    ) -> Result<()> {
        let language = Some(self.analyzer.language());
        let is_read = |attempt: &Attempt| {
            attempt.patch.fix.files().any(|it| Language::of_path(it) == language)
        };
        let mut attempts: Vec<_> =
            attempts.iter_mut().map(|it| &mut **it).filter(|it| is_read(it)).collect();
        if attempts.is_empty() { Ok(()) } else { self.confirm(engine, validator, &mut attempts) }
    }
}

impl Driver {
    /// One run serves all patches; they are halved only where it cannot tell which is at fault.
    fn confirm(
        &mut self,
        engine: &Engine,
        validator: &mut Validator,
        attempts: &mut [&mut Attempt],
    ) -> Result<()> {
        let mut fixes: Vec<_> = attempts.iter().map(|attempt| &attempt.patch.fix).collect();
        fixes.dedup();
        let (step, is_one_patch) = (Step::new(engine, &fixes)?, fixes.len() == 1);
        let patched =
            fixes.iter().flat_map(|fix| fix.files()).filter_map(|it| step.after.source(it));
        let files = patched.map(|source| FileChange::of(source)).collect::<Result<Vec<_>, _>>()?;
        let before = self.run(engine, validator, &[])?;
        let after = self.run(&step.after, validator, &files)?;
        let targets: Vec<_> = attempts.iter().map(|attempt| &attempt.finding).collect();
        let changes = difference(&step, &before.findings, &after.findings, &targets);

        let is_explained = |new: &&Finding| attempts.iter().any(|it| touches(&step, it, new));
        // A `?` changes no code, so what it brings to light was there before.
        let changes_code = attempts.iter().any(|it| !it.patch.only_annotates());
        let stray = changes
            .introduced
            .iter()
            .find(|new| changes_code && new.kind != Kind::Other && !is_explained(new));
        let lost_files = !after.analysed.is_superset(&before.analysed);
        if !is_one_patch && (stray.is_some() || lost_files) {
            let (first, second) = attempts.split_at_mut(attempts.len() / 2);
            self.confirm(engine, validator, first)?;
            return self.confirm(engine, validator, second);
        }
        for (index, attempt) in attempts.iter_mut().enumerate() {
            let own = changes.introduced.iter().filter(|new| touches(&step, attempt, new));
            let introduced: Vec<_> = own.chain(stray).copied().collect();
            let still_there = changes.remaining[index];
            self.record(attempt, &before, &after, still_there, &introduced);
        }
        Ok(())
    }

    fn record(
        &self,
        attempt: &mut Attempt,
        before: &Run,
        after: &Run,
        still_there: Option<&Finding>,
        introduced: &[&Finding],
    ) {
        let (tool, file) = (self.analyzer.name(), &attempt.finding.location.file);
        let is_own =
            matches!(&attempt.finding.origin, Origin::Analyzer { tool: origin } if origin == tool);
        let quote = |it: &Finding| {
            format!("{} at {}:{}: {}", it.rule, it.location.file, it.location.line, it.message)
        };
        let (harmless, harmful): (Vec<&Finding>, Vec<_>) = introduced
            .iter()
            .partition(|it| it.kind == Kind::Other || attempt.patch.only_annotates());
        if !after.analysed.is_superset(&before.analysed) || is_own && !after.analysed.contains(file)
        {
            attempt.rejection = Some(format!(
                "{tool} did not analyse the patched code: {}",
                after.why_not_analysed()
            ));
        } else if let Some(finding) = still_there {
            attempt.rejection = Some(format!("{tool} still reports {}", quote(finding)));
        } else if let Some(finding) = harmful.first() {
            attempt.rejection = Some(format!("{tool} now reports {}", quote(finding)));
        } else {
            let evidence = &mut attempt.evidence;
            if is_own {
                evidence.analysis = Check::Passed;
                evidence.notes.push(format!("{tool} no longer reports it"));
            }
            evidence
                .notes
                .extend(harmless.iter().map(|it| format!("{tool} now reports {}", quote(it))));
        }
    }
}

fn touches(step: &Step, attempt: &Attempt, finding: &Finding) -> bool {
    attempt.patch.touches(&step.after, &finding.location)
}
