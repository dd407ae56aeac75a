use rayon::prelude::*;
use restitch_analysis::MethodId;
use restitch_core::{Finding, Kind, Location, Origin, TextRange, TraceStep};
use restitch_engine::{Engine, Skipped, guarded};
use restitch_ir::{File, MethodIdx};
use restitch_reports::{PathIndex, Place, Report, Reported, RuleKinds, Subject};

use crate::Placed;
use crate::code::{Member, compact, line_code, members};
use crate::site::{Search, Suspects};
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
    let live: Vec<_> = report.results.iter().filter(|result| !result.suppressed).collect();
    let mut spots: Vec<_> =
        live.par_iter().map(|it| guarded(|| placer.spot(it)).flatten()).enumerate().collect();
    // The results in one member share the reading of it.
    let member_of = |(_, spot): &(_, Result<Spot, _>)| spot.as_ref().ok()?.member;
    spots.sort_by_key(member_of);
    let groups = spots.par_chunk_by(|a, b| member_of(a).is_some() && member_of(a) == member_of(b));
    let place_all = |group: &[(usize, Result<Spot, String>)]| {
        let project = engine.analysis().project();
        let read = |method| (Member::new(project, method), null_suspects(engine, method));
        let member = guarded(|| member_of(&group[0]).map(read));
        let place = |index: usize, spot: &Result<Spot, String>| {
            let (spot, member) = (spot.as_ref()?, member.as_ref()?);
            guarded(|| placer.findings(live[index], spot, member.as_ref()))
        };
        Vec::from_iter(group.iter().map(|(index, spot)| (*index, place(*index, spot))))
    };
    let mut outcomes: Vec<_> = groups.flat_map_iter(place_all).collect();
    outcomes.sort_by_key(|&(index, _)| index);

    let mut placed = Placed::default();
    for (result, (_, outcome)) in live.into_iter().zip(outcomes) {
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

/// Where in the sources a result lies, before its expression is sought.
struct Spot<'a> {
    file: &'a File,
    place: &'a Place,
    member: Option<MethodId>,
    /// The reported lines, unless they lie outside the member.
    lines: Option<TextRange>,
    /// The reported text, where the report has both its ends.
    region: Option<TextRange>,
    /// The site, if no expression is singled out.
    fallback: TextRange,
}

impl<'a> Placer<'a> {
    fn spot(&self, result: &'a Reported) -> Result<Spot<'a>, String> {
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

        let id = self.engine.analysis().project().file_id(file.path());
        Ok(Spot {
            file,
            place,
            member: id.zip(member).map(|(file, index)| MethodId { file, index }),
            lines: reported.filter(inside).map(|range| whole_lines(file, range)),
            region: reported.filter(|_| place.has_end()),
            fallback,
        })
    }

    fn findings(
        &self,
        result: &Reported,
        spot: &Spot,
        member: Option<&(Member, Suspects)>,
    ) -> Vec<Finding> {
        let &Spot { file, place, lines, region, fallback, .. } = spot;
        let (kind, trace) = (self.kinds.kind_of(result), self.trace(result));
        let unset = unset_field(file, result, fallback);
        let finding = |subject: &Subject| {
            let site = member.and_then(|(member, suspects)| {
                Search::new(member, suspects, subject, lines, region).site(kind)
            });
            let site = unset.clone().or(site);
            let is_exact = site.is_some();
            let (range, name) = site.unwrap_or_else(|| {
                (fallback, subject.name.clone().unwrap_or_else(|| compact(file, fallback)))
            });
            let line =
                place.line.filter(|&line| line <= file.source.line_count() && unset.is_none());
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
                signs: Vec::new(),
            };
            self.adopt(finding, is_exact)
        };
        match &result.subjects[..] {
            [] => vec![finding(&Subject::default())],
            subjects => subjects.iter().map(finding).collect(),
        }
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

    fn file(&self, place: &Place) -> Result<&'a File, String> {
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

pub(crate) fn null_suspects(engine: &Engine, member: MethodId) -> Suspects {
    let file = engine.analysis().project().file(member.file);
    let within = file[member.index].range;
    let nulls = (engine.candidates_in(file.path()).iter())
        .filter(|it| it.kind == Kind::Null && within.contains(it.location.range));
    nulls.filter_map(|it| Some((file.expr_at(it.location.range)?, it.confidence))).collect()
}

/// The C# compiler reports each field that a constructor leaves null at that constructor.
fn unset_field(file: &File, result: &Reported, place: TextRange) -> Option<(TextRange, String)> {
    let name = result.message.split('\'').nth(1).filter(|_| result.rule == "CS8618")?;
    let mut fields = file[file.type_at(place)?].fields.iter().map(|&it| &file[it]);
    Some((fields.find(|field| field.name == name)?.name_range, name.to_owned()))
}

/// The text that a place selects, or its line's code where it marks only a start.
fn code_at(file: &File, place: &Place) -> Option<TextRange> {
    let range = place.range(&file.source)?;
    let Some(line) = place.line.filter(|_| !place.has_end() || range.is_empty()) else {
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
    let at_start =
        reported.filter(|it| !it.is_empty()).map(|it| TextRange::new(it.start, it.start + 1));
    let at_start = at_start.and_then(|it| file.method_at(it)).map(|it| file.member_of(it));
    if at_start
        .is_some_and(|it| file[it].body.is_some() && (result.method.is_none() || is_named(&it)))
    {
        return at_start;
    }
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
