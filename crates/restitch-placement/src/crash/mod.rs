//! From stack traces to findings: one for each place that failed, however often it did.

mod frames;
mod nulls;
mod suspects;

use std::collections::{BTreeMap, BTreeSet};

use restitch_core::{Crash, Finding, Kind, Location, Origin, TraceStep};
use restitch_engine::{Engine, Skipped, guarded};
use restitch_reports::{Failure, Frame, PathIndex, Thrown};

use self::frames::{Frames, Spot};
use crate::code::compact;
use crate::{Placed, UserCode};

/// Different crashes past this many are only counted.
const MAX_CRASHES: usize = 2000;
/// How many of the project's frames are followed.
const MAX_FRAMES: usize = 6;
/// How many of a library's frames are kept above each. `ThrowIfNull` stands below `Throw`.
const MAX_CALLEES: usize = 2;

/// The traces that have been read, each kind once.
pub struct Crashes<'a> {
    engine: &'a Engine,
    frames: Frames<'a>,
    seen: BTreeMap<Key, Seen>,
    /// A frame of each of the first traces that never enter the project.
    foreign: BTreeSet<String>,
    left_out: u64,
}

/// Messages differ in ids and times, so only what they say of the cause tells crashes apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    exception: String,
    top: Frame,
    failure: Failure,
}

/// The first trace of a kind.
struct Seen {
    message: String,
    stack: Vec<Level>,
    count: u64,
}

/// A frame of the project, and the frames that it called, nearest first.
struct Level {
    frame: Frame,
    callees: Vec<Frame>,
}

impl<'a> Crashes<'a> {
    pub fn new(engine: &'a Engine, paths: PathIndex<'a>) -> Self {
        let frames = Frames::new(engine, UserCode::new(engine), paths);
        Self { engine, frames, seen: BTreeMap::new(), foreign: BTreeSet::new(), left_out: 0 }
    }

    /// Takes in a trace, whose root cause comes first.
    pub fn add(&mut self, chain: &[Thrown]) {
        let entry = |thrown| Some((thrown, self.frames.first_own(thrown)?));
        let Some((thrown, top)) = chain.iter().find_map(entry) else {
            let first = chain.iter().find_map(|it| Some((it.name(), it.frames.first()?)));
            let first = first.filter(|_| self.foreign.len() < MAX_FRAMES);
            return self.foreign.extend(first.map(|(name, frame)| format!("{name} at {frame}")));
        };
        let (exception, failure) = (thrown.name().to_owned(), thrown.failure());
        let key = Key { exception, top: thrown.frames[top].clone(), failure };
        if let Some(seen) = self.seen.get_mut(&key) {
            seen.count += 1;
        } else if self.seen.len() < MAX_CRASHES {
            let message = thrown.message.lines().next().unwrap_or_default().to_owned();
            self.seen.insert(key, Seen { message, stack: self.stack(thrown), count: 1 });
        } else {
            self.left_out += 1;
        }
    }

    /// `name` is that of the input. `mask` takes secrets out of a message.
    pub fn place(mut self, name: &str, mask: fn(&str) -> String) -> Placed {
        // A log holds bare frames for other reasons too, such as a dump of its threads.
        if self.seen.keys().any(|key| !key.exception.is_empty()) {
            self.seen.retain(|key, _| !key.exception.is_empty());
        }
        let (mut placed, mut sites) = (Placed::default(), BTreeMap::<_, Site>::new());
        let mut skip = |reason| placed.unplaced.push(Skipped { file: name.to_owned(), reason });
        for (key, seen) in &self.seen {
            match guarded(|| self.site(key, seen, mask)).flatten() {
                Ok(site) => {
                    let place = (site.location.file.clone(), site.location.range);
                    let same = sites.entry((place, key.exception.clone())).or_insert(site);
                    same.crash.count += seen.count;
                }
                Err(cause) => skip(format!("{} at {}: {cause}", key.exception, key.top)),
            }
        }
        for trace in self.foreign.iter().filter(|_| self.seen.is_empty()) {
            skip(format!("{} has no frame in these sources", trace.trim()));
        }
        if self.left_out > 0 {
            let traces = self.left_out;
            skip(format!(
                "it holds over {MAX_CRASHES} different crashes; {traces} traces were left out"
            ));
        }
        placed.findings = sites.into_values().filter_map(|it| it.finding(self.engine)).collect();
        placed
    }

    fn stack(&self, thrown: &Thrown) -> Vec<Level> {
        let frames = &thrown.frames;
        let own = frames.iter().enumerate().filter(|(_, frame)| self.frames.is_own(frame));
        let level = |(at, frame): (usize, &Frame)| Level {
            frame: frame.clone(),
            callees: frames[..at].iter().rev().take(MAX_CALLEES).cloned().collect(),
        };
        own.take(MAX_FRAMES).map(level).collect()
    }

    fn site(&self, key: &Key, seen: &Seen, mask: fn(&str) -> String) -> Result<Site, String> {
        let spots: Vec<_> = seen.stack.iter().map_while(|it| self.frames.spot(it)).collect();
        let top = spots.first().ok_or("the sources no longer have that method")?;
        let (kind, rule) = match key.failure {
            Failure::Null(_) => (Kind::Null, Crash::NULL),
            Failure::ChangeDuringIteration => (Kind::Other, Crash::ITERATION),
            Failure::UseAfterClose => (Kind::Other, Crash::CLOSED),
            Failure::Other => (Kind::Other, Crash::OTHER),
        };
        let mut site = Site {
            kind,
            rule,
            location: top.location(top.failing_code()),
            cause: mask(&seen.message),
            trace: Vec::new(),
            crash: Crash { exception: key.exception.clone(), ..Crash::default() },
            recorded_line: top.level.frame.line,
        };
        match &key.failure {
            Failure::Null(clue) => nulls::explain(self.engine, &spots, clue, &mut site),
            _ => {
                site.crash.callers = site.add_steps(spots[1..].iter().map(Spot::as_caller));
                site.trace.push(top.step(top.failing_code(), "it fails here".to_owned()));
            }
        }
        Ok(site)
    }
}

/// A finding in the making.
struct Site {
    kind: Kind,
    rule: &'static str,
    location: Location,
    cause: String,
    trace: Vec<TraceStep>,
    crash: Crash,
    recorded_line: Option<u32>,
}

impl Site {
    /// Adds steps that are given from the fault outwards, and gives their places in that order.
    fn add_steps(&mut self, steps: impl DoubleEndedIterator<Item = TraceStep>) -> Vec<usize> {
        let first = self.trace.len();
        self.trace.extend(steps.rev());
        (first..self.trace.len()).rev().collect()
    }

    fn finding(self, engine: &Engine) -> Option<Finding> {
        let Self { kind, rule, location, cause, trace, crash, recorded_line } = self;
        let file = engine.file(&location.file)?;
        let mut message = match crash.exception.as_str() {
            "" => "an exception".to_owned(),
            exception => exception.to_owned(),
        };
        if crash.count > 1 {
            message += &format!(", {} times", crash.count);
        }
        if !cause.is_empty() {
            message += &format!(": {cause}");
        }
        if let Some(line) = recorded_line.filter(|&line| line != location.line) {
            message += &format!(" (the trace has line {line}, of other source)");
        }
        Some(Finding {
            kind,
            rule: rule.to_owned(),
            scope: file.scope_name(location.range),
            subject: compact(file, location.range),
            location,
            message,
            trace,
            fingerprint: String::new(),
            origin: Origin::Crash(crash),
            hotspot: None,
            signs: Vec::new(),
            confidence: 1.0,
        })
    }
}
