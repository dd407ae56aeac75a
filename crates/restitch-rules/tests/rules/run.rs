//! Runs one case.

use std::fmt::Write;
use std::ops::Range;

use restitch_core::{
    Declined, Finding, Fix, Location, Origin, Safety, SourceFile, TextRange, diff,
};

use crate::document::{Block, Case};
use crate::gates;
use crate::marker::{self, Marker, Source};
use crate::world::World;

const MAX_ROUNDS: usize = 20;

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) problems: Vec<String>,
    pub(crate) stale: Vec<Stale>,
}

/// An `after` or `diff` block that differs from what happened.
pub(crate) struct Stale {
    pub(crate) range: Range<usize>,
    pub(crate) actual: String,
}

impl Stale {
    pub(crate) fn describe(&self, document: &str) -> String {
        format!("expected:\n{}got:\n{}", &document[self.range.clone()], self.actual)
    }
}

/// On the page of a rule, its findings need no markers, and there must be one.
pub(crate) fn run(case: &Case, page_of: Option<&str>) -> Outcome {
    let mut outcome = Outcome::default();
    if let Err(problem) = outcome.check(case, page_of) {
        outcome.problems.push(problem);
    }
    outcome
}

/// The sources of `case`, and every fix that is offered for its findings.
pub(crate) fn offered(case: &Case) -> Result<(Vec<SourceFile>, Vec<Fix>), String> {
    let (world, marked) = Outcome::default().start(case, "\n", None)?;
    let fixes = marked.iter().flat_map(|(finding, _)| rewrites(case, &world, finding)).flatten();
    Ok((world.files.iter().map(|file| (*file.source).clone()).collect(), fixes.collect()))
}

/// With `SIGNS=FILE`, appends what the cases show and hide, which a fit of the weights must keep so.
fn write_signs(world: &World) {
    let Some(path) = std::env::var_os("SIGNS") else { return };
    let line =
        |it: &Finding| format!("{}\t{}\t{}\n", it.kind.name(), it.is_likely(), it.signs.join(" "));
    let lines: String = world.findings.iter().chain(&world.unlikely).map(line).collect();
    let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
    std::io::Write::write_all(&mut file, lines.as_bytes()).unwrap();
}

impl Outcome {
    fn check(&mut self, case: &Case, page_of: Option<&str>) -> Result<(), String> {
        let (world, marked) = self.start(case, "\n", page_of)?;
        let mut log = String::new();
        for (finding, marker) in &marked {
            let fixes = rewrites(case, &world, finding);
            let entry = describe(&world, finding, &fixes);
            let line = finding.location.line;
            if marker.as_ref().is_some_and(|marker| !marker.verdict.admits(&fixes)) {
                self.problems.push(format!("line {line} goes against its marker:\n{entry}"));
            }
            for fix in fixes.iter().flatten() {
                if let Err(problem) = gates::pass(&world, finding, fix) {
                    self.problems.push(format!("line {line}, \"{}\": {problem}", fix.title));
                }
            }
            log += &entry;
        }
        if page_of.is_some() && marked.is_empty() {
            self.problems.push("the example has no finding".to_owned());
        }
        self.compare(case.diff.as_ref(), &log);
        if !self.problems.is_empty() {
            return Ok(());
        }
        let fixed = fix_all(case, world, marked)?;
        for after in &case.afters {
            self.compare(Some(after), fixed.file(&after.path).source.text());
        }
        self.check_crlf(case, page_of, &fixed)
    }

    fn check_crlf(&mut self, case: &Case, page_of: Option<&str>, lf: &World) -> Result<(), String> {
        let (world, marked) = self.start(case, "\r\n", page_of)?;
        let crlf = fix_all(case, world, marked)?;
        for (lf, crlf) in lf.files.iter().zip(&crlf.files) {
            if lf.source.text().replace('\n', "\r\n") != crlf.source.text() {
                return Err(format!("with CRLF it gives {:?}", crlf.source.text()));
            }
        }
        Ok(())
    }

    /// The analysed sources, and their findings from all sources, each with its marker.
    fn start(
        &mut self,
        case: &Case,
        ending: &str,
        page_of: Option<&str>,
    ) -> Result<(World, Marked), String> {
        let (mut sources, mut markers) = (Vec::new(), Vec::new());
        for block in &case.sources {
            let (text, found) = marker::extract(&block.text)?;
            let source = SourceFile::decode(&block.path, text.replace('\n', ending).as_bytes());
            sources.push(source.map_err(|error| error.to_string())?);
            markers.extend(found.into_iter().map(|marker| (&block.path, marker)));
        }
        let world = World::new(sources)?;
        write_signs(&world);
        let (mut unmarked, mut marked) = (world.findings.clone(), Vec::new());
        for (path, marker) in markers {
            if let Source::Unlikely { rule } | Source::RuledOut { rule } = &marker.source {
                let is_here = |it: &Finding| {
                    (&it.rule, &it.location.file, it.location.line) == (rule, path, marker.line)
                };
                let is_wanted = matches!(marker.source, Source::Unlikely { .. });
                if world.unlikely.iter().any(is_here) != is_wanted {
                    let verb = if is_wanted { "lacks its" } else { "has an" };
                    self.problems.push(format!("{path}:{} {verb} unlikely candidate", marker.line));
                }
                continue;
            }
            let is_meant = |found: &Finding| {
                matches!(&marker.source, Source::Builtin { rule } if *rule == found.rule)
                    && (&found.location.file, found.location.line) == (path, marker.line)
            };
            let builtin = unmarked.iter().position(is_meant).map(|at| unmarked.remove(at));
            match builtin.or(marker.outside_finding(world.file(path))?) {
                Some(finding) => marked.push((finding, Some(marker))),
                None => self.problems.push(format!("{path}:{} lacks its finding", marker.line)),
            }
        }
        for finding in unmarked {
            let Finding { rule, message, location: Location { file, line, .. }, .. } = &finding;
            let is_reported = |(other, _): &(Finding, _)| gates::stands_in_for(other, &finding);
            if page_of == Some(rule) {
                marked.push((finding, None));
            } else if !marked.iter().any(is_reported) {
                self.problems.push(format!("{file}:{line} has an unmarked {rule}: {message}"));
            }
        }
        Ok((world, marked))
    }

    fn compare(&mut self, expected: Option<&Block>, actual: &str) {
        if let Some(block) = expected.filter(|block| block.text != actual) {
            self.stale.push(Stale { range: block.range.clone(), actual: actual.to_owned() });
        }
    }
}

type Marked = Vec<(Finding, Option<Marker>)>;

fn rewrites(case: &Case, world: &World, finding: &Finding) -> Result<Vec<Fix>, Declined> {
    restitch_rules::rewrites(&world.analysis, finding, case.level)
}

/// Applies one best fix after another, until only declined findings are left.
fn fix_all(case: &Case, mut world: World, marked: Marked) -> Result<World, String> {
    let mut outside: Vec<Finding> = marked.into_iter().map(|(finding, _)| finding).collect();
    outside.retain(|finding| finding.origin != Origin::Builtin);
    for _ in 0..MAX_ROUNDS {
        let best = |finding: &Finding| Some(rewrites(case, &world, finding).ok()?.remove(0));
        let mut candidates = outside.iter().chain(&world.findings);
        let Some((done, fix)) = candidates.find_map(|found| Some((found.clone(), best(found)?)))
        else {
            return Ok(world);
        };
        let patched = gates::pass(&world, &done, &fix);
        world = patched.map_err(|problem| format!("in a later round, {problem}"))?;
        outside.retain_mut(|finding| *finding != done && follow(finding, &fix, &world));
    }
    Err(format!("the fixes have not converged after {MAX_ROUNDS} rounds"))
}

/// Moves a finding with the text around it. False if the fix changed its own text.
fn follow(finding: &mut Finding, fix: &Fix, world: &World) -> bool {
    let (range, mut start) = (finding.location.range, finding.location.range.start);
    for edit in fix.edits().iter().filter(|edit| edit.file == finding.location.file) {
        if edit.range.end <= range.start {
            start = start + edit.text.len() as u32 - edit.range.len();
        } else if edit.range.start < range.end {
            return false;
        }
    }
    let source = &world.file(&finding.location.file).source;
    finding.location = Location::new(source, TextRange::new(start, start + range.len()));
    true
}

/// One finding's entry in a `diff` block.
fn describe(world: &World, finding: &Finding, fixes: &Result<Vec<Fix>, Declined>) -> String {
    let scope = &finding.scope;
    let fix = match fixes {
        Ok(fixes) => &fixes[0],
        Err(reason) => return format!("@@ {scope}: declined: {reason}\n"),
    };
    let safety = if fix.safety == Safety::Safe { "safe" } else { "review" };
    let mut entry = format!("@@ {scope}: {safety}: {}\n", fix.title);
    if let Some(reason) = &fix.review_reason {
        writeln!(entry, "@@ because {reason}").unwrap();
    }
    for path in fix.files() {
        let before = &world.file(path).source;
        let Ok(after) = fix.apply(before) else { continue };
        let unified = diff::unified(before, &after);
        let lines: Vec<&str> = unified.lines().skip_while(|line| !line.starts_with("@@")).collect();
        for (at, line) in lines.iter().enumerate().filter(|(_, line)| !line.starts_with("@@")) {
            let mut near = lines.iter().skip(at - 1).take(3);
            if near.any(|line| line.starts_with(['+', '-'])) {
                writeln!(entry, "{}", line.trim_end()).unwrap();
            }
        }
    }
    entry
}
