use rayon::prelude::*;
use restitch_analysis::MethodId;
use restitch_core::{Finding, Kind, Location, Origin, TextRange, TraceStep};
use restitch_engine::{Engine, Skipped, guarded};
use restitch_ir::{File, MethodIdx};
use restitch_reports::{PathIndex, Place, Report, Reported, RuleKinds, Subject};

use crate::Placed;
use crate::code::{Member, compact, line_code, members};
use crate::site::Search;
use crate::user_code::runs;

/// Infer's traces follow every branch from the method's start; the fault is at their end.
const MAX_STEPS: usize = 50;

/// Finds each live result of `report` in the engine's sources. `origin` gets the tool's name.
pub fn place(
    engine: &Engine,
    paths: &PathIndex,
    report: &Report,
    kinds: &RuleKinds,
    origin: fn(String) -> Origin,
) -> Placed {
    let placer = Placer { engine, paths, report, kinds, origin };
    let live = report.results.par_iter().filter(|result| !result.suppressed);
    let mut placed = Placed::default();
    for (result, outcome) in
        live.map(|it| (it, guarded(|| placer.findings(it)).flatten())).collect::<Vec<_>>()
    {
        match outcome {
            Ok(findings) => placed.findings.extend(findings),
            Err(cause) => placed.unplaced.push(Skipped {
                file: result.place.as_ref().map(|place| place.path.clone()).unwrap_or_default(),
                reason: format!("{} reports {} there, but {cause}", result.tool, result.rule),
            }),
        }
    }
    placed
}

struct Placer<'a> {
    engine: &'a Engine,
    paths: &'a PathIndex<'a>,
    report: &'a Report,
    kinds: &'a RuleKinds,
    origin: fn(String) -> Origin,
}

impl Placer<'_> {
    fn findings(&self, result: &Reported) -> Result<Vec<Finding>, String> {
        let place = result.place.as_ref().ok_or("it names no file")?;
        let file = self.file(place)?;
        let reported = code_at(file, place);
        let member = member_for(file, result, reported);
        let inside = |range: &TextRange| member.is_none_or(|it| file[it].range.overlaps(*range));
        let whole_file = (place == &Place { path: place.path.clone(), ..Place::default() })
            .then(|| file.types.iter().next().map_or(TextRange::empty(0), |(_, ty)| ty.name_range));
        let fallback =
            reported.filter(inside).or(member.map(|it| file[it].name_range)).or(whole_file);
        let fallback = fallback.ok_or("it has no such code; the report is of another revision")?;

        let project = self.engine.analysis().project();
        let member = project.file_id(file.path()).zip(member);
        let member = member.map(|(file, index)| Member::new(project, MethodId { file, index }));
        let (kind, trace) = (self.kinds.kind_of(result), self.trace(result));
        let finding = |subject: &Subject| {
            let lines = reported.filter(inside).map(|range| whole_lines(file, range));
            let region = reported.filter(|_| place.end_column.is_some() || place.line.is_none());
            let site = member
                .as_ref()
                .and_then(|member| Search { member, subject, lines, region }.site(kind));
            let is_exact = site.is_some();
            let (range, name) = site.unwrap_or_else(|| {
                (fallback, subject.name.clone().unwrap_or_else(|| compact(file, fallback)))
            });
            let line = place.line.filter(|&line| line <= file.source.line_count());
            let location = Location::new(&file.source, range);
            let finding = Finding {
                kind,
                rule: result.rule.clone(),
                location: Location { line: line.unwrap_or(location.line), ..location },
                scope: file.scope_name(range),
                subject: name,
                message: result.message.clone(),
                trace: trace.clone(),
                fingerprint: String::new(),
                origin: (self.origin)(result.tool.clone()),
                hotspot: None,
                confidence: 1.0,
            };
            self.adopt(finding, is_exact)
        };
        Ok(match &result.subjects[..] {
            [] => vec![finding(&Subject::default())],
            subjects => subjects.iter().map(finding).collect(),
        })
    }

    /// Where our analysis sees the same fault, it knows the site and the way there better.
    fn adopt(&self, mut finding: Finding, is_exact: bool) -> Finding {
        let is_same = |own: &&Finding| {
            // `a` and `a.b` overlap, but are different values.
            !(is_exact && finding.kind == Kind::Null)
                || own.location.range == finding.location.range
                || own.subject == finding.subject
        };
        if let Some(own) = self.engine.reproduction_of(&finding).filter(is_same) {
            finding.location.range = own.location.range;
            finding.subject.clone_from(&own.subject);
            if !own.trace.is_empty() {
                finding.trace.clone_from(&own.trace);
            }
        }
        finding
    }

    fn file(&self, place: &Place) -> Result<&File, String> {
        let path = self.paths.resolve_under(&self.report.source_folders, &place.path);
        let file = self.engine.file(path.map_err(|error| error.to_string())?);
        Ok(file.ok_or("it cannot be parsed")?)
    }

    fn trace(&self, result: &Reported) -> Vec<TraceStep> {
        let telling =
            result.trace.iter().rev().filter(|step| !step.message.starts_with("Skipping "));
        let steps = telling.filter_map(|step| {
            let file = self.file(&step.place).ok()?;
            let location = Location::new(&file.source, code_at(file, &step.place)?);
            Some(TraceStep { location, message: step.message.clone() })
        });
        let mut trace: Vec<_> = steps.take(MAX_STEPS).collect();
        trace.reverse();
        trace
    }
}

/// The text that a place selects, or its line's code where it marks only a start.
fn code_at(file: &File, place: &Place) -> Option<TextRange> {
    let range = place.range(&file.source)?;
    let Some(line) = place.line.filter(|_| place.end_column.is_none() || range.is_empty()) else {
        return Some(range);
    };
    let first = line_code(file, line).unwrap_or(range);
    Some(
        place.end_line.and_then(|end| line_code(file, end)).map_or(first, |last| first.cover(last)),
    )
}

fn whole_lines(file: &File, range: TextRange) -> TextRange {
    let last = file.source.line_range(file.source.line_of(range.end));
    TextRange::new(
        file.source.line_start(range.start),
        last.map_or(range.end, |it| it.end.max(range.end)),
    )
}

/// The member at the reported place. If the report names another, as when its line is hidden or
/// has moved, that one: of overloads, one that mentions the subject, then the nearest.
fn member_for(file: &File, result: &Reported, reported: Option<TextRange>) -> Option<MethodIdx> {
    let range_of = |member: &MethodIdx| file[*member].range;
    let is_named = |member: &MethodIdx| {
        let types = std::iter::successors(Some(file[*member].owner), |&ty| file[ty].outer);
        let mut names = types.map(|ty| file[ty].name);
        result.method.as_ref().is_some_and(|method| {
            runs(method, &file[*member])
                && (method.owner.is_empty() || names.any(|name| name == method.type_name()))
        })
    };
    let here = |member: &MethodIdx| reported.is_some_and(|it| range_of(member).overlaps(it));
    let starts_in =
        |member: &MethodIdx| reported.is_some_and(|it| range_of(member).contains_offset(it.start));
    let innermost = members(file)
        .filter(here)
        .min_by_key(|member| (!is_named(member), !starts_in(member), range_of(member).len()));
    if innermost.as_ref().is_some_and(is_named) {
        return innermost;
    }
    let mentions = |member: &MethodIdx| {
        let names = result.subjects.iter().flat_map(|it| [&it.name, &it.returned_by]).flatten();
        names.filter(|name| file.source.slice(range_of(member)).contains(*name)).count()
    };
    let named = members(file).filter(is_named).min_by_key(|member| {
        let distance = reported.map(|it| it.start.abs_diff(range_of(member).start));
        (std::cmp::Reverse(mentions(member)), distance)
    });
    named.or(innermost)
}
