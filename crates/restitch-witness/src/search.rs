//! Plays generated scripts for one case, and confirms what they seem to show.
//!
//! Scripts share their static state while they search, which is fast. Whatever is reported has
//! been cut down, and played again on newly loaded code.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::compare::{Aspect, Comparison, Difference, Sequel};
use crate::generate::Generator;
use crate::harness::{Loss, Version};
use crate::protocol::{Question, Run};
use crate::script::{Form, Script};
use crate::watch::Watch;

const SCRIPTS: usize = 120;
/// While a finding has no witness, or no script has come to the patch.
const MAX_SCRIPTS: usize = 600;
const CASE_LIMIT: Duration = Duration::from_secs(30);
const SCRIPT_LIMIT: Duration = Duration::from_secs(5);
/// For a program's `main`, and for a script that seemed to hang.
const PATIENT_LIMIT: Duration = Duration::from_secs(15);
/// Of processes, to scripts that hang or end them.
const MAX_LOSSES: usize = 2;
const MAX_ANSWERS: usize = 30;
const STUB_VARIANTS: usize = 20;
/// How often a script is played again without a step that threw.
const MAX_REPAIRS: usize = 3;
const MAX_SHRINKING_RUNS: usize = 150;
/// Of differences that did not come again.
const MAX_FALSE_ALARMS: usize = 5;
/// A difference counts once it has been the same in this many pairs of runs.
const CONFIRMATIONS: usize = 3;

/// A script that shows a fault before the patch.
#[derive(Debug, Clone)]
pub(crate) struct Witness {
    pub(crate) script: Script,
    pub(crate) before: Run,
    /// `None` without a patch.
    pub(crate) after: Option<Run>,
    pub(crate) sequel: Sequel,
}

/// A script on which the versions differ.
#[derive(Debug)]
pub(crate) struct Refutation {
    pub(crate) script: Script,
    pub(crate) difference: Difference,
    /// The cases whose patches may be to blame.
    pub(crate) suspects: BTreeSet<usize>,
    /// Probes have shown that the script ran one patch, and no other.
    pub(crate) is_sure: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// One for each watch. One that the patch does not mend is preferred.
    pub(crate) witnesses: Vec<Option<Witness>>,
    pub(crate) refutations: Vec<Refutation>,
    /// How many scripts ran the patch, and agreed.
    pub(crate) agreements: usize,
    /// How many hung, or ended their process, before the patch.
    pub(crate) losses: usize,
    /// How many seemed to differ, and were not played again.
    pub(crate) unsettled: usize,
}

pub(crate) struct Search<'a> {
    generator: Generator<'a>,
    watches: &'a [Option<Watch>],
    /// `None` without a patch.
    comparison: Option<Comparison<'a>>,
    case: usize,
    /// The cases whose patches have probes, which bear their numbers.
    probed: &'a BTreeSet<usize>,
    found: Findings,
    false_alarms: usize,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        generator: Generator<'a>,
        watches: &'a [Option<Watch>],
        comparison: Option<Comparison<'a>>,
        case: usize,
        probed: &'a BTreeSet<usize>,
    ) -> Self {
        let found = Findings { witnesses: vec![None; watches.len()], ..Findings::default() };
        Self { generator, watches, comparison, case, probed, found, false_alarms: 0 }
    }

    pub(crate) fn run(mut self) -> Findings {
        let (guide, start) = (self.generator.guide, Instant::now());
        let programs: Vec<_> =
            guide.programs.iter().filter_map(|entry| self.generator.program(entry)).collect();
        for script in programs {
            if !self.is_refuted() && self.generator.harness.reset().is_ok() {
                self.try_script(script, PATIENT_LIMIT);
            }
        }
        for (number, entry) in guide.entries.iter().cycle().take(MAX_SCRIPTS).enumerate() {
            let is_spent = self.found.losses >= MAX_LOSSES || start.elapsed() > CASE_LIMIT;
            if is_spent || self.is_refuted() || number >= SCRIPTS && self.is_content() {
                break;
            }
            if let Some(script) = self.generator.script(entry) {
                self.try_script(script, SCRIPT_LIMIT);
            }
        }
        self.finish()
    }

    /// Plays scripts that someone else wrote, each a few times if stubs may answer otherwise.
    pub(crate) fn run_given(mut self, scripts: &[Script]) -> Findings {
        for script in scripts {
            let has_stubs = script.values().any(|value| value.form == Form::Stub);
            for _ in 0..if has_stubs { STUB_VARIANTS } else { 1 } {
                if self.found.losses < MAX_LOSSES {
                    self.try_script(script.clone(), SCRIPT_LIMIT);
                }
            }
        }
        self.finish()
    }

    fn finish(mut self) -> Findings {
        for (index, watch) in self.watches.iter().enumerate() {
            let witness = self.found.witnesses[index].take().zip(watch.as_ref());
            self.found.witnesses[index] =
                witness.and_then(|(it, watch)| self.confirm_witness(it, watch));
        }
        self.found
    }

    fn is_refuted(&self) -> bool {
        self.found.refutations.iter().any(|it| it.suspects.contains(&self.case))
    }

    fn refute(&mut self, script: Script, difference: Difference, after: Option<&Run>) {
        let ran = |case: &usize| after.is_some_and(|run| run.probe(*case).is_some());
        let mut suspects: BTreeSet<_> = self.probed.iter().copied().filter(ran).collect();
        let is_seen = !suspects.is_empty() && self.probed.contains(&self.case);
        suspects.extend((!is_seen).then_some(self.case));
        let is_sure = is_seen && suspects.len() == 1;
        self.found.refutations.push(Refutation { script, difference, suspects, is_sure });
    }

    fn is_content(&self) -> bool {
        let mut pairs = self.watches.iter().zip(&self.found.witnesses);
        pairs.all(|(watch, witness)| watch.is_none() || witness.is_some())
            && (self.comparison.is_none() || self.found.agreements > 0)
    }

    fn try_script(&mut self, mut script: Script, limit: Duration) {
        for _ in 0..=MAX_REPAIRS {
            let Some(before) = self.play_answering(&mut script, limit) else { return };
            let played = before.steps.len();
            let rest = (played < script.steps.len()).then(|| script.without_step(played - 1));
            script.steps.truncate(played);
            self.judge(script, &before, limit);
            match rest {
                Some(rest) if rest.steps.len() >= played && !self.is_refuted() => {
                    script = rest;
                }
                _ => return,
            }
        }
    }

    /// Plays the untouched version, and gives stubs the answers that it asks for.
    fn play_answering(&mut self, script: &mut Script, limit: Duration) -> Option<Run> {
        loop {
            let played = self.generator.harness.play(Version::Before, script, limit);
            let run = played.inspect_err(|_| self.found.losses += 1).ok()?;
            match &run.question {
                Some(question) if script.answers.len() < MAX_ANSWERS => {
                    script.answers.push(self.generator.answer(question));
                }
                _ => return Some(run).filter(is_whole),
            }
        }
    }

    fn judge(&mut self, mut script: Script, before: &Run, limit: Duration) {
        // Past a mended fault, stubs are asked more. Elsewhere, only a new command can be judged.
        let is_faulty = self.watches.iter().flatten().any(|watch| watch.is_shown_by(before));
        let mut after = self.play_after(&script, limit);
        while let Some(Ok(Run { question: Some(question), .. })) = &after
            && (is_faulty || question.is_command())
            && script.answers.len() < MAX_ANSWERS
        {
            script
                .answers
                .push(self.generator.answer(&Question { does_io: false, ..question.clone() }));
            after = self.play_after(&script, limit);
        }
        let script = &script;
        for (index, watch) in self.watches.iter().enumerate() {
            let Some(watch) = watch.as_ref().filter(|it| it.is_shown_by(before)) else { continue };
            let witness = Witness::new(watch, script, before, after.as_ref());
            let rank = |it: &Witness| (it.sequel != Sequel::Remains, it.sequel, it.script.weight());
            let best = &mut self.found.witnesses[index];
            if best.as_ref().is_none_or(|best| rank(&witness) < rank(best)) {
                *best = Some(witness);
            }
        }
        let Some(after) = after else { return };
        // Another's patch is known to be wrong, and would only show it again.
        let mut suspects = self.found.refutations.iter().flat_map(|it| &it.suspects);
        if suspects.any(|&case| after.as_ref().is_ok_and(|run| run.probe(case).is_some())) {
            return;
        }
        match self.difference(script, before, &after) {
            Some(difference) if self.false_alarms < MAX_FALSE_ALARMS => {
                self.confirm_difference(script, before, &difference);
            }
            Some(_) => self.found.unsettled += 1,
            None => {
                let ran =
                    |run: &Run| !self.probed.contains(&self.case) || run.probe(self.case).is_some();
                self.found.agreements +=
                    usize::from(after.is_ok_and(|it| is_whole(&it) && ran(&it)));
            }
        }
    }

    fn play_after(&mut self, script: &Script, limit: Duration) -> Option<Result<Run, Loss>> {
        self.comparison.as_ref()?;
        Some(self.generator.harness.play(Version::After, script, limit))
    }

    fn difference(
        &self,
        script: &Script,
        before: &Run,
        after: &Result<Run, Loss>,
    ) -> Option<Difference> {
        match after {
            // An object that was made with a null may be unfit for any use.
            Ok(Run { thrown: Some(thrown), steps, .. })
                if thrown.is_for_null && script.has_null_before(steps.len() - 1) =>
            {
                None
            }
            // What a stub would answer to a new question, nothing says.
            Ok(after) => {
                self.comparison.as_ref()?.difference(before, after).filter(|_| is_whole(after))
            }
            Err(Loss::Hung) => Some(Difference::ending(before, "does not end")),
            Err(Loss::Ended(_)) => Some(Difference::ending(before, "ends the process")),
        }
    }

    /// Both versions' runs, if the first is whole.
    fn play_both(
        &mut self,
        script: &Script,
        limit: Duration,
    ) -> Option<(Run, Option<Result<Run, Loss>>)> {
        let before = self.generator.harness.play(Version::Before, script, limit).ok();
        Some((before.filter(is_whole)?, self.play_after(script, limit)))
    }

    fn play_anew(&mut self, script: &Script) -> Option<(Run, Option<Result<Run, Loss>>)> {
        self.generator.harness.reset().ok()?;
        self.play_both(script, PATIENT_LIMIT)
    }

    fn confirm_difference(&mut self, script: &Script, before: &Run, seen: &Difference) {
        let Some((first, Some(after))) = self.play_anew(script) else {
            self.found.unsettled += 1;
            self.false_alarms += 1;
            return;
        };
        let original = script;
        let script = match &after {
            Ok(_) if self.difference(script, &first, &after).is_some() => {
                self.shrink(script, |search, it| {
                    let Some((before, Some(after @ Ok(_)))) = search.play_both(it, SCRIPT_LIMIT)
                    else {
                        return false;
                    };
                    search
                        .difference(it, &before, &after)
                        .is_some_and(|it| it.aspect == seen.aspect)
                })
            }
            // Each further run would cost a process, and perhaps the whole time limit.
            Err(_) => {
                if let Some(difference) = self.difference(script, &first, &after) {
                    self.refute(script.clone(), difference, None);
                }
                return;
            }
            Ok(_) => script.clone(),
        };
        let mut results = Vec::new();
        for _ in 0..CONFIRMATIONS {
            let Some((before, Some(after))) = self.play_anew(&script) else { break };
            let Some(difference) = self.difference(&script, &before, &after) else { break };
            results.push((difference, after.ok()));
        }
        if results.len() == CONFIRMATIONS && results.iter().all(|it| it.0 == results[0].0) {
            let (difference, after) = results.swap_remove(0);
            return self.refute(script, difference, after.as_ref());
        }
        self.false_alarms += 1;
        let own = self.difference(original, before, &Ok(first)).map(|it| it.aspect);
        if let Some((comparison, aspect)) = self.comparison.as_mut().zip(own) {
            comparison.noisy.extend((aspect != Aspect::Ending).then_some(aspect));
        }
    }

    fn confirm_witness(&mut self, witness: Witness, watch: &Watch) -> Option<Witness> {
        let shown = |played: Option<(Run, Option<Result<Run, Loss>>)>, script: &Script| {
            let (before, after) = played.filter(|(before, _)| watch.is_shown_by(before))?;
            Some(Witness::new(watch, script, &before, after.as_ref()))
        };
        let script = self.shrink(&witness.script, |search, script| {
            shown(search.play_both(script, SCRIPT_LIMIT), script)
                .is_some_and(|smaller| smaller.sequel == witness.sequel)
        });
        [&script, &witness.script].into_iter().find_map(|it| shown(self.play_anew(it), it))
    }

    /// Cuts `script` down for as long as `holds`, and as long as that is quick.
    fn shrink(&mut self, script: &Script, holds: impl Fn(&mut Self, &Script) -> bool) -> Script {
        let (mut script, mut runs, start) = (script.clone(), 0..MAX_SHRINKING_RUNS, Instant::now());
        let mut passed = 0;
        loop {
            let candidates = script.smaller().enumerate().skip(passed);
            let mut affordable = candidates
                .filter(|(_, smaller)| !smaller.steps.is_empty())
                .take_while(|_| runs.next().is_some() && start.elapsed() < SCRIPT_LIMIT);
            let found = affordable.find(|(_, smaller)| holds(self, smaller));
            drop(affordable);
            let Some(smaller) = found else { return script };
            (passed, script) = smaller;
        }
    }
}

impl Witness {
    fn new(
        watch: &Watch,
        script: &Script,
        before: &Run,
        after: Option<&Result<Run, Loss>>,
    ) -> Self {
        let after = after.and_then(|after| after.clone().ok()).filter(is_whole);
        let sequel = after.as_ref().map_or(Sequel::Unknown, |after| watch.sequel(before, after));
        Self { script: script.clone(), before: before.clone(), after, sequel }
    }
}

fn is_whole(run: &Run) -> bool {
    run.error.is_none() && run.question.is_none() && !run.steps.is_empty()
}
