//! What runs mean: whether one shows a fault, and whether two differ off the faulty path.

use std::collections::BTreeSet;

use restitch_core::Kind;

use crate::guide::simple_name;
use crate::protocol::{Observation, Run, State, Thrown};
use crate::watch::Watch;

/// What a script that shows a fault before the patch does after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sequel {
    Mended,
    /// It ends in another exception, which is no repair.
    Throws,
    Unknown,
    Remains,
}

impl Watch {
    /// Whether a run of the untouched code shows the fault.
    pub(crate) fn is_shown_by(&self, run: &Run) -> bool {
        let for_null = run.thrown.as_ref().filter(|thrown| thrown.is_for_null);
        match (self.kind, for_null) {
            (Kind::Null, Some(Thrown { frames, .. })) => {
                // The site may be a call, inside which the null is met.
                let is_inside = !self.is_probed[0] || self.last_use != self.statement;
                frames.iter().any(|frame| self.statement.hold(frame))
                    && (run.probe(self.probe).is_some_and(|probe| probe.was_null)
                        || is_inside && frames.first().is_some_and(|it| self.last_use.hold(it)))
            }
            // A made-up null is no real failure, so a leak that it causes does not count.
            (Kind::Leak, None) => self.leaks_in(run),
            _ => false,
        }
    }

    fn leaks_in(&self, run: &Run) -> bool {
        run.probe(self.probe).is_some_and(|it| it.resources.contains(&State::Open) && !it.is_held)
    }

    pub(crate) fn sequel(&self, before: &Run, after: &Run) -> Sequel {
        let probe = after.probe(self.probe);
        match (self.kind, &after.thrown) {
            (Kind::Null, None) => Sequel::Mended,
            // It had been hidden by the null.
            (Kind::Null, Some(thrown)) if thrown.is_injected => Sequel::Mended,
            (Kind::Null, Some(thrown)) if thrown.is_for_null && is_at(thrown, before) => {
                if probe.is_some_and(|it| it.was_null) { Sequel::Remains } else { Sequel::Throws }
            }
            (Kind::Null, Some(_)) => Sequel::Throws,
            _ if self.leaks_in(after) => Sequel::Remains,
            (_, Some(_)) if before.thrown.is_none() => Sequel::Throws,
            _ if !self.is_probed[1] && before.open_files > 0 && after.open_files == 0 => {
                Sequel::Mended
            }
            _ if probe.is_some_and(|it| it.resources.iter().all(|&it| it == State::Closed)) => {
                Sequel::Mended
            }
            _ => Sequel::Unknown,
        }
    }
}

/// Whether it starts in the file in which the exception of `other` did.
fn is_at(thrown: &Thrown, other: &Run) -> bool {
    other.thrown.as_ref().is_some_and(|other| origin(other) == origin(thrown))
}

fn origin(thrown: &Thrown) -> &str {
    thrown.frames.first().and_then(|frame| frame.rsplit_once(':')).map_or("", |(file, _)| file)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Aspect {
    Ending,
    Result,
    Output,
    Files,
    Commands,
    State,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Difference {
    pub(crate) aspect: Aspect,
    pub(crate) before: String,
    pub(crate) after: String,
}

impl Difference {
    pub(crate) fn ending(before: &Run, after: &str) -> Self {
        let before = ending(before.thrown.as_ref());
        Self { aspect: Aspect::Ending, before, after: after.to_owned() }
    }

    /// As a clause: "returns 1 before the patch, and 2 after".
    pub(crate) fn words(&self) -> String {
        let verb = match self.aspect {
            Aspect::Ending => {
                return format!("{} before the patch, and {} after", self.before, self.after);
            }
            Aspect::Result => "returns",
            Aspect::Output => "prints",
            Aspect::Files => "leaves",
            Aspect::Commands => "calls",
            Aspect::State => "leaves its receiver and arguments as",
        };
        let shared =
            self.before.chars().zip(self.after.chars()).take_while(|(a, b)| a == b).count();
        let [before, after] = [&self.before, &self.after].map(|text| excerpt(text, shared));
        format!("{verb} `{before}` before the patch, and `{after}` after")
    }
}

/// One line of `text` around its character number `at`.
fn excerpt(text: &str, at: usize) -> String {
    const BEHIND: usize = 40;
    const LENGTH: usize = 100;
    let start = at.saturating_sub(BEHIND);
    let part: String = text.chars().skip(start).take(LENGTH).collect();
    let dots = |is_cut| if is_cut { "..." } else { "" };
    let is_longer = text.chars().count() > start + LENGTH;
    let part = part.replace('\n', "\\n").replace(char::is_control, "?").replace('`', "'");
    format!("{}{part}{}", dots(start > 0), dots(is_longer))
}

pub(crate) fn ending(thrown: Option<&Thrown>) -> String {
    thrown.map_or("returns".to_owned(), |thrown| format!("throws {}", simple_name(&thrown.ty)))
}

pub(crate) struct Comparison<'a> {
    /// Of every finding that the patched version mends.
    pub(crate) watches: Vec<&'a Watch>,
    /// The names of the project's source files.
    pub(crate) own_files: &'a BTreeSet<&'a str>,
    /// What differs between two runs of the same code, as the time does.
    pub(crate) noisy: BTreeSet<Aspect>,
}

impl Comparison<'_> {
    /// The first difference that no patch is meant to make.
    pub(crate) fn difference(&self, before: &Run, after: &Run) -> Option<Difference> {
        let probes = |kind| {
            let watches = self.watches.iter().filter(move |watch| watch.kind == kind);
            watches.filter_map(|watch| before.probe(watch.probe))
        };
        let is_revived = |watch: &&Watch| watch.was_dead && after.probe(watch.probe).is_some();
        if probes(Kind::Null).any(|probe| probe.was_null) || self.watches.iter().any(is_revived) {
            return None;
        }
        let leaking =
            probes(Kind::Leak).filter(|it| it.resources.iter().any(|&it| it != State::Closed));
        let leak = leaking.map(|probe| probe.step).min();
        for (step, (old, new)) in before.steps.iter().zip(&after.steps).enumerate() {
            let thrown = [before, after].map(|run| run.thrown_at(step));
            if thrown[0].is_some_and(|thrown| !self.is_meant(thrown)) {
                return None;
            }
            if leak == Some(step) {
                return self.beyond_closing(old, new, thrown);
            }
            let found = differences(old, new, thrown).find(|it| !self.noisy.contains(&it.aspect));
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// Closing writes out what was buffered, may fail as writing does, and frees what later steps
    /// can then use. So only the step that leaks is compared, and more may be written in it.
    fn beyond_closing(
        &self,
        old: &Observation,
        new: &Observation,
        thrown: [Option<&Thrown>; 2],
    ) -> Option<Difference> {
        let is_extended = old.files.keys().eq(new.files.keys())
            && old.files.values().zip(new.files.values()).all(|(old, new)| new.starts_with(old));
        let is_flushed = is_extended && old.files != new.files;
        let mut rest = new.output.chars();
        let prints_more = old.output.chars().all(|letter| rest.any(|it| it == letter));
        let counts = |difference: &Difference| match difference.aspect {
            _ if thrown[1].is_some_and(|thrown| thrown.is_injected) => false,
            Aspect::Ending | Aspect::Result => !is_flushed,
            Aspect::Output => !prints_more,
            Aspect::Files => !is_extended,
            Aspect::Commands | Aspect::State => false,
        };
        differences(old, new, thrown).filter(counts).find(|it| !self.noisy.contains(&it.aspect))
    }

    /// Whether the code is bound to keep an exception: one that it throws itself, or passes on
    /// from I/O. Any other says that the made-up input was outside its contract.
    fn is_meant(&self, thrown: &Thrown) -> bool {
        let is_exhaustion =
            ["OutOfMemory", "StackOverflow"].iter().any(|it| thrown.ty.contains(it));
        thrown.is_injected
            || self.own_files.contains(origin(thrown)) && !thrown.is_for_null && !is_exhaustion
    }
}

fn differences(
    old: &Observation,
    new: &Observation,
    thrown: [Option<&Thrown>; 2],
) -> impl Iterator<Item = Difference> {
    let files = |of: &Observation, other: &Observation| {
        let changed = of.files.iter().filter(|(name, text)| other.files.get(*name) != Some(text));
        let files: Vec<_> = changed.map(|(name, text)| format!("{name}: \"{text}\"")).collect();
        if files.is_empty() { "no such file".to_owned() } else { files.join(", ") }
    };
    let pairs = [
        (Aspect::Ending, thrown.map(ending)),
        (Aspect::Result, [old, new].map(|it| it.result.clone())),
        (Aspect::Output, [old, new].map(|it| it.output.clone())),
        (Aspect::Files, [files(old, new), files(new, old)]),
        (Aspect::Commands, [old, new].map(|it| it.commands.clone())),
        (Aspect::State, [old, new].map(|it| it.state.clone())),
    ];
    let differing = pairs.into_iter().filter(|(_, [before, after])| before != after);
    differing.map(|(aspect, [before, after])| Difference { aspect, before, after })
}
