//! Puts a race into words.

use restitch_analysis::{
    Analysis, Cause, FileId, MethodId, Nature, Point, Project, Race, RaceKind, RaceSign,
};
use restitch_core::{Finding, Location, Origin, TextRange, TraceStep};

use super::RULE;

/// A trace names no more of the class's locks than this.
const MAX_LOCKS: usize = 4;

pub(crate) fn check(analysis: &Analysis, file: FileId) -> Vec<Finding> {
    let (project, tree) = (analysis.project(), analysis.project().file(file));
    let finding = |race: &Race| {
        let range = tree.range(race.site.expr);
        Finding {
            kind: RULE.kind,
            rule: RULE.id.to_owned(),
            location: Location::new(&tree.source, range),
            scope: tree.scope_name(range),
            subject: race.state.name(project).to_string(),
            message: match race.repeats.len() {
                0 => message(project, race),
                more => format!("{}; {more} more methods do the same", message(project, race)),
            },
            trace: trace(project, race),
            fingerprint: String::new(),
            origin: Origin::Builtin,
            hotspot: None,
            confidence: race.evidence.confidence,
            signs: race.evidence.names(),
        }
    };
    analysis.races(file).iter().map(finding).collect()
}

fn message(project: &Project, race: &Race) -> String {
    let name = format!("`{}`", race.state.name(project));
    let others: Vec<_> = race.also.iter().map(|it| format!("`{}`", it.name(project))).collect();
    let (all, are) = match others.split_last() {
        None => (name.clone(), "is"),
        Some((last, rest)) => (
            format!("{} and {last}", [std::slice::from_ref(&name), rest].concat().join(", ")),
            "are",
        ),
    };
    let used = if others.is_empty() { verb(race.is_write) } else { "used" };
    let guard = race.guard.map(|held| held.lock.label(project)).unwrap_or_default();
    let elsewhere = race.other.map_or("the class asks for".to_owned(), |(other, _)| {
        format!("{} holds", scope(project, other))
    });
    match race.kind {
        RaceKind::Unguarded => {
            format!(
                "{all} {are} {used} without the lock on {guard}, which {elsewhere}, so {}",
                harm(race)
            )
        }
        RaceKind::WrongLock(held) => {
            let held = held.label(project);
            let held = if held == guard { "the monitor of the lock object" } else { &held };
            format!(
                "{all} {are} {used} under {held}, but {elsewhere} the lock on {guard}, so {}",
                harm(race)
            )
        }
        RaceKind::InstanceLock => {
            format!(
                "{all} {are} static, but changed under {guard}, which differs for each instance"
            )
        }
        RaceKind::ReplacedLock => format!(
            "{name} is replaced while its monitor is held, so the next thread locks another object"
        ),
        RaceKind::Flag if !race.is_write => {
            let writer = race.other.map(|(write, _)| scope(project, write)).unwrap_or_default();
            format!("{name} is not volatile, so this loop may never see the change in {writer}")
        }
        RaceKind::ReadLock => {
            format!("{all} {are} changed under a read lock, which other threads can hold too")
        }
        RaceKind::Flag => {
            let poller = race.other.map(|(poll, _)| scope(project, poll)).unwrap_or_default();
            format!("{name} is not volatile, so the loop in {poller} may never see this change")
        }
        RaceKind::LazyInit if race.evidence.signs.contains(RaceSign::HalfBuilt) => format!(
            "{name} is set and then filled without a lock, so another thread can use it half built"
        ),
        RaceKind::LazyInit => {
            format!(
                "{name} is tested and set without a lock, so two threads can both initialise it"
            )
        }
        RaceKind::DoubleCheck => format!(
            "{name} is checked without the lock and is not volatile, so a thread can see the initialisation half done"
        ),
        RaceKind::EarlyPublication => {
            format!(
                "{name} is set before its initialisation is complete, and is checked without the lock"
            )
        }
        RaceKind::CompoundUpdate => {
            format!(
                "{name} is read and then written, so another thread's change in between is lost"
            )
        }
        RaceKind::CheckThenAct => {
            format!(
                "an entry of {name} is looked up and then stored, and another thread can come in between"
            )
        }
        RaceKind::Unprotected if race.nature == Nature::Stateful => {
            format!("{name} is changed by every use and has no lock, so {}", harm(race))
        }
        RaceKind::Unprotected => format!(
            "{all} {are} changed without a lock where threads share {}, so {}",
            if others.is_empty() { "it" } else { "them" },
            harm(race)
        ),
    }
}

/// What goes wrong.
fn harm(race: &Race) -> &'static str {
    match (race.nature, race.is_write) {
        (Nature::Stateful, _) => "two threads at once get wrong results",
        (Nature::Container, true) => "it can lose entries or be corrupted",
        (Nature::Container, false) => "it can be seen in the middle of a change",
        (_, true) => "one thread's change can be lost",
        (_, false) if race.also.is_empty() => "the value can be stale or half updated",
        (_, false) => "the values can belong to different moments",
    }
}

/// Why there are threads, the locks of the class, the other access, and this one.
pub(super) fn trace(project: &Project, race: &Race) -> Vec<TraceStep> {
    let step = |file, range, message| TraceStep {
        location: Location::new(&project.file(file).source, range),
        message,
    };
    let at = |point: Point, message| step(point.method.file, range_of(project, point), message);
    let name = race.state.name(project);
    let mut steps = Vec::new();
    steps.extend(race.start.iter().map(|start| {
        let message = match start.cause {
            Cause::OneThread => "this runs on another thread",
            Cause::ManyThreads => "this runs on many threads at once",
            Cause::Declared => "one instance serves many threads",
        };
        step(start.file, start.range, message.to_owned())
    }));
    for (at, root) in race
        .evidence
        .threads
        .iter()
        .flat_map(|[a, b]| [Some(a), (a != b).then_some(b)])
        .flatten()
        .enumerate()
    {
        let (decl, entry) = (&project[root.method], member_name(project, root.method));
        let what = if decl.parent.is_some() { format!("a function of {entry}") } else { entry };
        let who = match (root.is_many, at) {
            (true, _) => "many threads run",
            (false, 0) => "one thread runs",
            (false, _) => "another thread runs",
        };
        let range = if decl.parent.is_some() { decl.range } else { decl.name_range };
        steps.push(step(root.method.file, range, format!("{who} {what}, which leads to `{name}`")));
    }
    for &(lock, method, expr) in race.locks.iter().take(MAX_LOCKS) {
        let range =
            expr.map_or(project[method].name_range, |it| project.file(method.file).range(it));
        let role = match race.guard.is_some_and(|guard| guard.lock == lock) {
            true => format!(", which guards `{name}`"),
            false => String::new(),
        };
        steps.push(step(
            method.file,
            range,
            format!("the class locks {}{role}", lock.label(project)),
        ));
    }
    steps.extend(race.other.map(|(other, is_write)| {
        at(other, format!("`{name}` is {} in {}", verb(is_write), scope(project, other)))
    }));
    steps.extend(race.repeats.iter().map(|it| {
        at(
            it.site,
            format!(
                "{} uses `{}` in the same way",
                scope(project, it.site),
                it.state.name(project)
            ),
        )
    }));
    let entry = race.entered_by.filter(|call| call.method != race.site.method);
    steps.extend(entry.map(|call| {
        at(call, format!("{} leads to {}", scope(project, call), scope(project, race.site)))
    }));
    if race.site.method != race.access.method {
        let callee = scope(project, race.access);
        steps.push(at(race.site, format!("this leads to {callee} without the lock")));
    }
    steps.push(at(race.access, format!("`{name}` is {} here", verb(race.is_write))));
    steps
}

fn verb(is_write: bool) -> &'static str {
    if is_write { "written" } else { "read" }
}

fn range_of(project: &Project, point: Point) -> TextRange {
    project.file(point.method.file).range(point.expr)
}

/// The member around `point`.
fn scope(project: &Project, point: Point) -> String {
    member_name(project, point.method)
}

fn member_name(project: &Project, method: MethodId) -> String {
    let index = project.file(method.file).member_of(method.index);
    format!("`{}`", project[MethodId { index, ..method }].name)
}
