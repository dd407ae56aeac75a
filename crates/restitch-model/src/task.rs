use std::sync::Arc;

use restitch_core::{Declined, Finding, Language, LanguageLevel, Location, TextRange};
use restitch_ir::{File, StmtKind};
use restitch_syntax::{Token, TokenKind, tokens};

use crate::index::{Declaration, Index, Named};
use crate::listing::Section;
use crate::member::Member;
use crate::text::excerpt;

/// A site that spans more lines is a whole block, and its first line stands for it.
const LONGEST_SITE: u32 = 8;
/// How many of the fields that the finding names get their writers shown.
const FIELDS: usize = 2;

/// One finding with the code that a model may see and change.
pub struct Task {
    pub(crate) finding: Finding,
    pub(crate) level: LanguageLevel,
    pub(crate) file: Arc<File>,
    pub(crate) target: Member,
    /// Whole lines of the target, without their indentation.
    pub(crate) buggy_lines: TextRange,
    /// The other members that the trace runs through or the buggy lines name, most telling first.
    pub(crate) focal: Vec<(Arc<File>, Member)>,
    /// The code at each step of the trace, where its file is known.
    pub(crate) traced_lines: Vec<Option<String>>,
    pub(crate) callers: Section,
    pub(crate) writers: Vec<Section>,
    /// The target's other findings, each with its line of code.
    pub(crate) others: Vec<(String, String)>,
}

impl Task {
    /// `others` are further findings, of which those in the same member are asked about too.
    pub fn new(
        finding: &Finding,
        others: &[&Finding],
        level: LanguageLevel,
        index: &dyn Index,
    ) -> Result<Self, Declined> {
        let files = |path: &str| index.file(path);
        let site = &finding.location;
        let file =
            files(&site.file).ok_or_else(|| Declined(format!("{} was not read", site.file)))?;
        let target = Member::around(&file, site.range)
            .or_else(|| Member::around(&file, TextRange::empty(site.range.end)))
            .ok_or_else(|| {
                Declined::because("it lies in no method or field that a model could rewrite")
            })?;
        let buggy_lines = buggy_lines(&file, target, site.range);

        let traced = || finding.trace.iter().map(|step| &step.location);
        let callees = Named::at(index, [Location::new(&file.source, buggy_lines)].iter()).callees;
        let mut fields = Named::at(index, [site].into_iter().chain(traced())).fields;
        fields.truncate(FIELDS);
        // The outline has the fields of the same file.
        let foreign = fields.iter().filter(|field| field.file.path() != file.path());
        let named = callees.iter().chain(foreign);
        let named = named.map(|it| Location::new(&it.file.source, it.name_range()));
        let mut focal: Vec<(Arc<File>, Member)> = Vec::new();
        for place in traced().cloned().chain(named) {
            let Some(other) = files(&place.file) else { continue };
            let holds = |file: &File, member: &Member| {
                file.path() == place.file && member.range.contains(place.range)
            };
            if !holds(&file, &target) && !focal.iter().any(|(file, member)| holds(file, member)) {
                focal.extend(Member::around(&other, place.range).map(|member| (other, member)));
            }
        }
        let code_at = |place: &Location| {
            let source = &files(&place.file)?.source;
            Some(source.slice(source.line_range(place.line)?).trim().to_owned())
        };
        let others = others.iter().filter(|other| {
            other.location.file == site.file && target.range.contains(other.location.range)
        });
        let callers = match Declaration::around(&file, site.range) {
            Some(own) => Section::callers(&own, &index.references(&own)),
            None => Section::new("", []),
        };
        Ok(Self {
            finding: finding.clone(),
            traced_lines: traced().map(code_at).collect(),
            callers,
            writers: fields.iter().map(|it| Section::writers(it, &index.references(it))).collect(),
            others: others
                .filter_map(|it| Some((it.message.clone(), code_at(&it.location)?)))
                .collect(),
            level,
            file,
            target,
            buggy_lines,
            focal,
        })
    }

    /// Whether `code` calls anything that the buggy lines or the trace's do.
    pub fn shares_a_call_with(&self, code: &str) -> bool {
        let calls = |code| called_names(self.file.language(), code);
        let traced = self.traced_lines.iter().flatten().map(String::as_str);
        let own: Vec<_> =
            traced.chain([self.file.source.slice(self.buggy_lines)]).flat_map(calls).collect();
        calls(code).iter().any(|call| own.contains(call))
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

fn called_names(language: Language, code: &str) -> Vec<&str> {
    let text = |token: &Token| &code[token.range.as_usize()];
    let is_call = |pair: &&[Token]| pair[0].kind == TokenKind::Identifier && text(&pair[1]) == "(";
    tokens(language, code).windows(2).filter(is_call).map(|pair| text(&pair[0])).collect()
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
