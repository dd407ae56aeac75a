//! What a fix did, in the terms by which a retriever is trained and judged.

use std::collections::BTreeMap;

use restitch_core::Kind;
use serde::Serialize;

use crate::{Entry, code_words, obfuscate};

const RUN_LENGTH: usize = 3;

/// How a bug was fixed: a finer label than its kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Remedy {
    /// A new exception, or a helper that throws one.
    Throw,
    /// A conditional expression, `?.` or `??`.
    Fallback,
    /// A new test that returns, breaks or continues.
    EarlyExit,
    /// A new test around the use.
    Guard,
    /// One more clause in a test that was there.
    Condition,
    /// try-with-resources, or `using`.
    Scope,
    Finally,
    Release,
    /// `synchronized`, or C#'s `lock`.
    Monitor,
    ExplicitLock,
    Atomic,
}

impl Entry {
    /// Which remedy the fix is, given that it is one. Only nulls, leaks and races have any.
    pub fn remedy(&self) -> Option<Remedy> {
        let [before, after] = [&self.before, &self.after].map(|it| code_words(self.language, it));
        let gains_run = |run: &[&str]| {
            let count = |words: &[&str]| words.windows(run.len()).filter(|it| *it == run).count();
            count(&after) > count(&before)
        };
        let gains = |words: &[&str]| words.iter().any(|word| gains_run(&[word]));
        let throws = ["throw", "requireNonNull", "checkNotNull", "notNull", "ThrowIfNull"];
        Some(match self.kind {
            Kind::Null if gains(&throws) => Remedy::Throw,
            Kind::Null if gains(&["?", "?.", "??", "??=", "ofNullable"]) => Remedy::Fallback,
            Kind::Null if !gains(&["if"]) => Remedy::Condition,
            Kind::Null if gains(&["return", "break", "continue"]) => Remedy::EarlyExit,
            Kind::Null => Remedy::Guard,
            Kind::Leak if gains(&["using"]) || gains_run(&["try", "("]) => Remedy::Scope,
            Kind::Leak if gains(&["finally"]) => Remedy::Finally,
            Kind::Leak => Remedy::Release,
            Kind::Race if gains(&["synchronized"]) => Remedy::Monitor,
            Kind::Race if gains(&["unlock", "readLock", "writeLock", "Monitor"]) => {
                Remedy::ExplicitLock
            }
            Kind::Race if gains(&["lock"]) => Remedy::Monitor,
            Kind::Race => Remedy::Atomic,
            Kind::Perf | Kind::Other => return None,
        })
    }

    /// The runs of three tokens that the method has more of after the fix, sorted.
    pub fn gained(&self) -> Vec<String> {
        let mut counts: BTreeMap<String, i32> = BTreeMap::new();
        for (method, sign) in [(&self.before, -1), (&self.after, 1)] {
            for run in code_words(self.language, method).windows(RUN_LENGTH) {
                *counts.entry(run.join(" ")).or_default() += sign;
            }
        }
        counts.into_iter().filter(|&(_, count)| count > 0).map(|(run, _)| run).collect()
    }

    /// Whether `self`, as a hint for `bug`, would give its answer away: it is a fix of the same
    /// code, names aside, or the fix just before or after it in its project.
    pub fn gives_away(&self, bug: &Self) -> bool {
        let keys = |fix: &Self| [&fix.before, &fix.after].map(|it| obfuscate(fix.language, it));
        let (ours, theirs) = (keys(self), keys(bug));
        ours[0] == theirs[0]
            || self.project == bug.project && ours.iter().any(|key| theirs.contains(key))
    }
}
