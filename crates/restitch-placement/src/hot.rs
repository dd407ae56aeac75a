//! Lines that a profile shows to be hot, or that the user says are.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use restitch_analysis::{FileId, MethodId, Project, Target};
use restitch_core::{Finding, Hotspot, Kind, Location, Origin, TextRange};
use restitch_engine::{Engine, Skipped};
use restitch_ir::{ExprId, File, MethodKind};
use restitch_reports::{Body, Call, Frame, Measure};

use crate::callee::Fit;
use crate::code::{Member, compact, line_code};
use crate::{Placed, UserCode};

pub const HOT_LINE: &str = "hot-line";

/// How many of the user's own methods may have been inlined between a caller and its callee.
const MAX_INLINED: u32 = 2;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LineError {
    #[error("it is not among the Java and C# sources that were read")]
    UnknownFile,
    #[error("the file ends before that line")]
    PastEnd,
    #[error("that line holds no code")]
    NoCode,
}

/// The finding for a line that the user names.
pub fn hot_line(engine: &Engine, path: &str, line: u32) -> Result<Finding, LineError> {
    let file = engine.file(path).ok_or(LineError::UnknownFile)?;
    file.source.line_range(line).ok_or(LineError::PastEnd)?;
    let range = line_code(file, line).ok_or(LineError::NoCode)?;
    Ok(finding(file, range, "this line was named as hot".to_owned(), None))
}

#[derive(Debug, Default)]
pub struct HotSpots {
    pub placed: Placed,
    /// The calls behind the findings.
    pub calls: Vec<Call>,
}

/// A finding for each line with a call of at least the `threshold` share, from 0 to 1.
pub fn hot_spots(engine: &Engine, user: &UserCode, calls: &[Call], threshold: f64) -> HotSpots {
    let project = engine.analysis().project();
    let mut spots = HotSpots::default();
    // Small shares may add up, as one call shows under other names once the JIT has inlined it.
    let mut sites = BTreeMap::<(Site, Measure), Vec<&Call>>::new();
    for call in calls.iter().filter(|call| call.share >= threshold / 10.0) {
        match locate(project, &user.members(&call.caller), call) {
            Some(site) => sites.entry((site, call.measure)).or_default().push(call),
            None if call.share >= threshold => spots.placed.unplaced.push(Skipped {
                file: call.caller.to_string(),
                reason: "the profile shows this method as hot, but the sources have no such \
                         method; it was recorded from another revision"
                    .to_owned(),
            }),
            None => {}
        }
    }
    let mut lines = BTreeMap::<(FileId, u32), Vec<(Site, Call)>>::new();
    for ((site, _), parts) in sites {
        let call =
            Call { share: parts.iter().map(|it| it.share).sum(), ..best_named(&parts).clone() };
        if call.share >= threshold {
            spots.calls.extend(parts.into_iter().cloned());
            lines.entry((site.file, site.line)).or_default().push((site, call));
        }
    }
    for ((file, line), mut calls) in lines {
        calls.sort_by(|(_, a), (_, b)| a.measure.cmp(&b.measure).then(b.share.total_cmp(&a.share)));
        let (file, (site, Call { caller, callee, share, .. })) = (project.file(file), &calls[0]);
        let hotspot =
            Hotspot { caller: caller.to_string(), callee: callee.to_string(), share: *share };
        let shares: Vec<_> = calls.iter().map(|(_, call)| describe(call)).collect();
        let doubt =
            if site.is_certain { "" } else { " (the profile does not tell the exact line)" };
        let range = line_code(file, line);
        let found =
            range.map(|range| finding(file, range, shares.join("; ") + doubt, Some(hotspot)));
        spots.placed.findings.extend(found);
    }
    spots
}

/// Of the names under which one call shows, heaviest first, a public one says the most.
fn best_named<'a>(parts: &[&'a Call]) -> &'a Call {
    let is_internal = |callee: &Frame| {
        let names = [callee.type_name(), &callee.method];
        callee.type_name() == "Buffer"
            || names.iter().any(|name| {
                ["Helper", "Internal", "Comparer"].iter().any(|mark| name.contains(mark))
            })
    };
    parts.iter().find(|call| !is_internal(&call.callee)).unwrap_or(&parts[0])
}

fn describe(call: &Call) -> String {
    let callee = Frame { owner: call.callee.type_name().to_owned(), ..call.callee.clone() };
    let name = match callee.is_constructor() {
        true => format!("new {}", callee.owner),
        false => callee.to_string(),
    };
    format!("`{name}` takes {:.1}% of the profile's {}", call.share * 100.0, call.measure.name())
}

fn finding(file: &File, range: TextRange, message: String, hotspot: Option<Hotspot>) -> Finding {
    // A one-line lambda or accessor may start before, or end after, the member that it is in.
    let member =
        crate::code::members(file).map(|it| file[it].name_range).find(|it| range.contains(*it));
    Finding {
        kind: Kind::Perf,
        rule: HOT_LINE.to_owned(),
        location: Location::new(&file.source, range),
        scope: file.scope_name(member.unwrap_or(range)),
        subject: compact(file, range),
        message,
        trace: Vec::new(),
        fingerprint: String::new(),
        origin: Origin::HotLine,
        hotspot,
        confidence: 1.0,
        signs: Vec::new(),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    file: FileId,
    line: u32,
    expr: Option<ExprId>,
    is_certain: bool,
}

fn locate(project: &Project, methods: &[MethodId], call: &Call) -> Option<Site> {
    let recorded = |method: &MethodId| {
        let (file, line) = (project.file(method.file), call.caller.line?);
        let name = call.caller.file.as_deref().and_then(|path| path.rsplit(['/', '\\']).next());
        let same_file = name.is_none_or(|name| file.path().rsplit('/').next() == Some(name));
        let code =
            line_code(file, line).filter(|it| same_file && file[method.index].range.overlaps(*it));
        Some((*method, line, code?))
    };
    let Some((method, line, code)) = methods.iter().find_map(recorded) else {
        let first = methods.first()?;
        let file = project.file(first.file);
        let line = file.source.line_of(file[first.index].name_range.start);
        let declaration = Site { file: first.file, line, expr: None, is_certain: false };
        return Some(search(project, methods, call, None, 0).unwrap_or(declaration));
    };
    let on_line = Site { file: method.file, line, expr: None, is_certain: true };
    Some(search(project, &[method], call, Some(code), 0).unwrap_or(on_line))
}

/// The expression that fits best, in `methods` or else in those that may be inlined into them.
fn search(
    project: &Project,
    methods: &[MethodId],
    call: &Call,
    line: Option<TextRange>,
    depth: u32,
) -> Option<Site> {
    let (mut candidates, mut called) = (Vec::new(), Vec::new());
    for &method in methods {
        let member = Member::new(project, method);
        for &expr in &member.exprs {
            let distance = line.map_or(0, |line| member.distance(expr, line));
            let is_near = distance <= 1;
            if let (true, Target::Method(target) | Target::Extension(target)) =
                (is_near, member.semantics.target(expr))
            {
                called.push(target);
            }
            // A recorded line gives way only to a lazy query, or to a sure match if the code moved.
            let counts = |&fit: &Fit| {
                is_near || fit == Fit::Exact || fit >= Fit::Implied && member.is_lazy(expr)
            };
            let fit = member.fit(expr, &call.callee).filter(counts);
            let Some(fit) = fit else { continue };
            let in_body = depth > 0 || is_in_body(&member, expr, &call.caller.body);
            let rank = (
                fit >= Fit::Implied,
                is_near,
                in_body,
                fit,
                Reverse(distance),
                member.repetition(expr),
            );
            let (file, line) = (method.file, member.line_of_call(expr));
            candidates.push((rank, Site { file, line, expr: Some(expr), is_certain: true }));
        }
    }
    candidates.sort_by_key(|&(rank, _)| Reverse(rank));
    let best = candidates.first().map(|&(rank, site)| {
        let rival = candidates
            .iter()
            .any(|it| it.0 == rank && (it.1.file, it.1.line) != (site.file, site.line));
        (rank.0 && rank.1, Site { is_certain: !rival, ..site })
    });
    called.sort();
    called.dedup();
    match best {
        Some((true, site)) => Some(site),
        _ if depth == MAX_INLINED || called.is_empty() => best.map(|(_, site)| site),
        _ => search(project, &called, call, None, depth + 1).or(best.map(|(_, site)| site)),
    }
}

fn is_in_body(member: &Member, expr: ExprId, body: &Body) -> bool {
    let Some(method) = member.file.method_at(member.file[expr].range) else { return false };
    match (body, member.file[method].kind) {
        (Body::Lambda, kind) => kind == MethodKind::Lambda,
        (Body::LocalFunction(name), _) => member.file[method].name == name.as_str(),
        (_, kind) => !matches!(kind, MethodKind::Lambda | MethodKind::LocalFunction),
    }
}
