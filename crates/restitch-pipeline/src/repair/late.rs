//! Gates that run after the build, on the scratch copy.

use anyhow::Result;
use restitch_core::{Evidence, Finding, Fix, Kind};
use restitch_engine::Engine;
use restitch_gates::Patch;
use restitch_validate::{FileChange, Options, Validator};

/// One finding's candidate on its way through the gates.
#[derive(Debug, Clone)]
pub(crate) struct Attempt {
    pub(crate) finding: Finding,
    pub(crate) patch: Patch,
    pub(crate) evidence: Evidence,
    /// Set by the gate that fails it.
    pub(crate) rejection: Option<String>,
}

pub(crate) trait LateGate {
    /// Adds to the evidence of `attempts`, or rejects them. They have passed every earlier gate,
    /// and edit the sources of `engine`, which the validator's copy holds. Under `fix` their
    /// patches are disjoint; under `verify` they are all the same one.
    fn judge(
        &mut self,
        engine: &Engine,
        validator: &mut Validator,
        attempts: &mut [&mut Attempt],
    ) -> Result<()>;
}

/// Those that the validation flags ask for.
pub(crate) fn late_gates<'a>(options: &Options) -> Vec<Box<dyn LateGate + 'a>> {
    let benchmark = options.bench_command.as_ref().map(|_| Box::new(Benchmark) as _);
    benchmark.into_iter().collect()
}

struct Benchmark;

impl LateGate for Benchmark {
    fn judge(
        &mut self,
        engine: &Engine,
        validator: &mut Validator,
        attempts: &mut [&mut Attempt],
    ) -> Result<()> {
        let sources: Vec<_> = engine.snapshot().sources().map(|source| &**source).collect();
        let mut last: Option<(Fix, _)> = None;
        for attempt in attempts.iter_mut().filter(|it| it.finding.kind == Kind::Perf) {
            let fix = &attempt.patch.fix;
            let measured = match last.take() {
                Some((same, measured)) if same == *fix => measured,
                _ => validator.benchmark(&FileChange::of_fix(fix, &sources)?)?,
            };
            attempt.rejection = match &measured {
                Ok(speed) if speed.faster => None,
                Ok(speed) => Some(format!("the gain does not clear the noise: {speed}")),
                Err(reason) => Some(format!("its speed could not be measured: {reason}")),
            };
            attempt.evidence.speed = measured.as_ref().ok().cloned();
            last = Some((fix.clone(), measured));
        }
        Ok(())
    }
}
