use std::sync::Arc;

use restitch_core::{Declined, Finding, LanguageLevel, Location, TextRange};
use restitch_ir::{File, StmtKind};

use crate::member::Member;
use crate::text::excerpt;

/// A site that spans more lines is a whole block, and its first line stands for it.
const LONGEST_SITE: u32 = 8;

/// One finding with the code that a model may see and change.
pub struct Task {
    pub(crate) finding: Finding,
    pub(crate) level: LanguageLevel,
    pub(crate) file: Arc<File>,
    pub(crate) target: Member,
    /// Whole lines of the target, without their indentation.
    pub(crate) buggy_lines: TextRange,
    /// The other members that the trace runs through or the buggy lines call, most telling first.
    pub(crate) focal: Vec<(Arc<File>, Member)>,
    /// The code at each step of the trace, where its file is known.
    pub(crate) traced_lines: Vec<Option<String>>,
}

impl Task {
    /// `callees` gives the project's methods that are called within a range of the finding's file.
    pub fn new(
        finding: &Finding,
        level: LanguageLevel,
        files: &dyn Fn(&str) -> Option<Arc<File>>,
        callees: &dyn Fn(TextRange) -> Vec<Location>,
    ) -> Result<Self, Declined> {
        let site = &finding.location;
        let file =
            files(&site.file).ok_or_else(|| Declined(format!("{} was not read", site.file)))?;
        let target = Member::around(&file, site.range)
            .or_else(|| Member::around(&file, TextRange::empty(site.range.end)))
            .ok_or_else(|| {
                Declined::because("it lies in no method or field that a model could rewrite")
            })?;
        let buggy_lines = buggy_lines(&file, target, site.range);

        let traced = finding.trace.iter().map(|step| step.location.clone());
        let mut focal: Vec<(Arc<File>, Member)> = Vec::new();
        for place in traced.chain(callees(buggy_lines)) {
            let Some(other) = files(&place.file) else { continue };
            let holds = |file: &File, member: &Member| {
                file.path() == place.file && member.range.contains(place.range)
            };
            if !holds(&file, &target) && !focal.iter().any(|(file, member)| holds(file, member)) {
                focal.extend(Member::around(&other, place.range).map(|member| (other, member)));
            }
        }
        let traced_lines = finding.trace.iter().map(|step| {
            let source = &files(&step.location.file)?.source;
            Some(source.slice(source.line_range(step.location.line)?).trim().to_owned())
        });
        let traced_lines = traced_lines.collect();
        Ok(Self { finding: finding.clone(), level, file, target, buggy_lines, focal, traced_lines })
    }

    pub fn finding(&self) -> &Finding {
        &self.finding
    }

    pub fn file(&self) -> &Arc<File> {
        &self.file
    }

    /// The buggy method as the file has it, and the offset of the finding in that.
    pub fn site(&self) -> (&str, u32) {
        let offset = self.finding.location.range.start.saturating_sub(self.target.range.start);
        (self.file.source.slice(self.target.range), offset)
    }

    /// The buggy method, which is also the query for similar fixes.
    pub fn method(&self) -> String {
        excerpt(&self.file.source, self.target.range)
    }
}

/// The lines of the simple statement around `site`, or else those of `site` itself.
fn buggy_lines(file: &File, target: Member, site: TextRange) -> TextRange {
    let source = &file.source;
    let statements = file.stmts.iter().map(|(_, statement)| statement).filter(|statement| {
        let is_simple = matches!(
            statement.kind,
            StmtKind::Expr(_) | StmtKind::Declare { .. } | StmtKind::Return(_) | StmtKind::Throw(_)
        );
        is_simple && statement.range.contains(site)
    });
    let lines_of = |range: TextRange| (source.line_of(range.start), source.line_of(range.end));
    let ranges = statements.map(|statement| statement.range).min_by_key(|range| range.len());
    let (first, last) = (ranges.into_iter().chain([site]).map(lines_of))
        .find(|(first, last)| last - first < LONGEST_SITE)
        .unwrap_or((source.line_of(site.start), source.line_of(site.start)));
    let line = |number| source.line_range(number).unwrap_or(site);
    let start = line(first).start + source.indent_at(line(first).start).len() as u32;
    let within = |offset: u32| offset.clamp(target.range.start, target.range.end);
    TextRange::new(within(start), within(line(last).end))
}
