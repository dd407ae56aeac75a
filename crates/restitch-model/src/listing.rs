//! Code from anywhere in the project, as numbered lines that a model can cite.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use restitch_core::TextRange;
use restitch_ir::{File, Node, Parents, StmtKind};

use crate::estimate_tokens;
use crate::index::{Declaration, Item, Reference, References};
use crate::member::{Member, documented, header};
use crate::text::{abridge, file_name, indentation};

/// Of a longer declaration, only the start and what leads up to the marks is shown.
const LONGEST_WHOLE: u32 = 60;
const LINES_BEFORE_MARK: u32 = 20;
const LINES_AFTER_MARK: u32 = 8;
const DOC_LINES: usize = 14;
/// What a caller has just done often settles what it passes.
const LINES_BEFORE_CALL: u32 = 4;
const LONGEST_LINE: usize = 200;

/// Some lines of one file.
#[derive(Clone)]
pub(crate) struct Excerpt {
    file: Arc<File>,
    scope: String,
    lines: BTreeSet<u32>,
}

impl Excerpt {
    pub(crate) fn lines(file: &Arc<File>, lines: RangeInclusive<u32>) -> Self {
        Self { file: file.clone(), scope: String::new(), lines: lines.collect() }
    }

    /// With its doc comment. `marks` are the places in it that must be shown.
    pub(crate) fn definition(declaration: &Declaration, marks: &[TextRange]) -> Self {
        let (file, range) = (&declaration.file, declaration.range());
        let mut excerpt = Self::empty(file, declaration.name());
        let line = |offset| file.source.line_of(offset);
        let (first, last) = (line(range.start), line(range.end));
        excerpt.lines.extend((line(documented(file, range).start)..first).take(DOC_LINES));
        let name_line = line(declaration.name_range().start);
        match declaration.item {
            Item::Type(ty) => {
                excerpt.add(header(file, ty));
                let members = Member::all(file).into_iter().filter(|member| member.owner == ty);
                excerpt.lines.extend(members.map(|member| line(member.name_start(file))));
            }
            _ if declaration.line_count() <= LONGEST_WHOLE => excerpt.add(range),
            _ if marks.is_empty() => excerpt.lines.extend(first..first + LONGEST_WHOLE),
            _ => excerpt.lines.extend(first..=name_line + 2),
        }
        for &mark in marks {
            let at = line(mark.start);
            let around =
                at.saturating_sub(LINES_BEFORE_MARK).max(first)..=last.min(at + LINES_AFTER_MARK);
            excerpt.lines.extend(around.filter(|_| !matches!(declaration.item, Item::Type(_))));
            excerpt.add_statement(mark);
        }
        excerpt
    }

    /// A type's doc comment and header, without its members.
    pub(crate) fn heading(declaration: &Declaration) -> Self {
        let mut excerpt = Self::definition(declaration, &[]);
        if let Item::Type(ty) = declaration.item {
            let file = &declaration.file;
            excerpt.lines.retain(|&line| line <= file.source.line_of(header(file, ty).end));
        }
        excerpt
    }

    fn reference(Reference { file, range, .. }: &Reference, lines_before: u32) -> Self {
        let mut excerpt = Self::empty(file, file.scope_name(*range));
        excerpt.add_statement(*range);
        if let Some(around) = Declaration::around(file, *range) {
            let [name, at] = [around.name_range(), *range].map(|it| file.source.line_of(it.start));
            excerpt.lines.insert(name);
            excerpt.lines.extend(at.saturating_sub(lines_before).max(name)..at);
        }
        excerpt
    }

    fn empty(file: &Arc<File>, scope: String) -> Self {
        Self { file: file.clone(), scope, lines: BTreeSet::new() }
    }

    fn add(&mut self, range: TextRange) {
        let source = &self.file.source;
        self.lines.extend(source.line_of(range.start)..=source.line_of(range.end));
    }

    /// The first lines of `range`, and that of each statement around it: its tests and locks.
    fn add_statement(&mut self, range: TextRange) {
        let (file, source) = (&*self.file, &self.file.source);
        self.lines.extend((source.line_of(range.start)..=source.line_of(range.end)).take(4));
        let Some(expr) = file.expr_at(range) else { return };
        for node in Parents::new(file).ancestors(expr) {
            if let Node::Stmt(stmt) = node
                && !matches!(file[stmt].kind, StmtKind::Block(_))
            {
                self.lines.insert(source.line_of(file[stmt].range.start));
            }
        }
    }

    /// Each line that is not blank, moved left as far as all can be, after a `...` if it follows
    /// a gap.
    fn numbered(&self) -> Vec<(u32, String)> {
        let source = &self.file.source;
        let text = |&line: &u32| Some((line, source.slice(source.line_range(line)?)));
        let lines: Vec<_> =
            self.lines.iter().filter_map(text).filter(|(_, it)| !it.trim().is_empty()).collect();
        let margin = lines.iter().map(|(_, text)| indentation(text).len()).min().unwrap_or(0);
        let number = |(at, &(line, text)): (usize, &(u32, &str))| {
            let gap = if at > 0 && !self.lines.contains(&(line - 1)) { "...\n" } else { "" };
            let (indent, code) = (&indentation(text)[margin..], abridge(text, LONGEST_LINE));
            (line, format!("{gap}{line} {indent}{code}\n"))
        };
        lines.iter().enumerate().map(number).collect()
    }
}

/// A heading, and the excerpts to go under it as far as there is room.
pub(crate) struct Section {
    heading: String,
    excerpts: Vec<Excerpt>,
}

impl Section {
    pub(crate) fn new(heading: &str, excerpts: impl IntoIterator<Item = Excerpt>) -> Self {
        Self { heading: heading.to_owned(), excerpts: excerpts.into_iter().collect() }
    }

    pub(crate) fn callers(of: &Declaration, references: &References) -> Self {
        let excerpts = references.found.iter().map(|it| Excerpt::reference(it, LINES_BEFORE_CALL));
        Self::counted(&format!("Callers of {}", of.name()), excerpts.collect(), references)
    }

    pub(crate) fn writers(of: &Declaration, references: &References) -> Self {
        Self::of_field(&format!("Code that sets or changes {}", of.name()), references, true)
    }

    pub(crate) fn readers(of: &Declaration, references: &References) -> Self {
        Self::of_field(&format!("Code that only reads {}", of.name()), references, false)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.excerpts.is_empty()
    }

    fn of_field(heading: &str, references: &References, writes: bool) -> Self {
        let wanted = references.found.iter().filter(|reference| reference.writes == writes);
        Self::counted(heading, wanted.map(|it| Excerpt::reference(it, 0)).collect(), references)
    }

    /// The places in one method share an excerpt.
    fn counted(heading: &str, mut excerpts: Vec<Excerpt>, references: &References) -> Self {
        let mut heading = format!("{heading}: {} in the project", excerpts.len());
        if references.unexamined > 0 {
            heading += &format!(", and {} namesakes that were not examined", references.unexamined);
        }
        excerpts.dedup_by(|next, kept| {
            let is_same = Arc::ptr_eq(&next.file, &kept.file) && next.scope == kept.scope;
            kept.lines.extend(next.lines.iter().filter(|_| is_same));
            is_same
        });
        Self { heading, excerpts }
    }
}

/// Remembers what a model was shown, so that nothing is paid for twice and citations can be checked.
#[derive(Default)]
pub(crate) struct Listing {
    shown: BTreeMap<String, BTreeSet<u32>>,
}

impl Listing {
    /// As much of `section` as fits in about `tokens`. Only its first excerpt may be cut.
    pub(crate) fn show(&mut self, section: &Section, tokens: usize) -> String {
        let (mut text, mut room) = (format!("## {}\n", section.heading), tokens);
        let (mut above, mut left_out) = (0, 0);
        for excerpt in &section.excerpts {
            let (path, mut lines) = (excerpt.file.path(), excerpt.numbered());
            if lines.iter().all(|&(line, _)| self.has_shown(path, line)) {
                above += 1;
                continue;
            }
            let name = if self.shown.contains_key(path) { file_name(path) } else { path };
            let title = format!("# {name} {}", excerpt.scope).trim_end().to_owned() + "\n";
            let (mut cost, is_first, all) = (estimate_tokens(&title), room == tokens, lines.len());
            let fitting = lines.iter().take_while(|(_, line)| {
                cost += estimate_tokens(line);
                cost <= room
            });
            let fitting = fitting.count();
            if fitting < all && !(is_first && fitting > 1) {
                left_out += 1;
                continue;
            }
            lines.truncate(fitting);
            room = room.saturating_sub(cost);
            text += &title;
            for (line, code) in lines {
                self.note(path, line);
                text += &code;
            }
            text += if fitting < all { "... (cut short)\n" } else { "" };
        }
        text.extend((above > 0).then(|| format!("({above} shown above)\n")));
        text.extend((left_out > 0).then(|| format!("({left_out} left out for want of room)\n")));
        text + "\n"
    }

    pub(crate) fn note(&mut self, path: &str, line: u32) {
        self.shown.entry(path.to_owned()).or_default().insert(line);
    }

    pub(crate) fn has_shown(&self, path: &str, line: u32) -> bool {
        self.shown.get(path).is_some_and(|lines| lines.contains(&line))
    }

    /// The paths that were shown and end in `name`.
    pub(crate) fn paths<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.shown.keys().map(String::as_str).filter(move |path| {
            path.strip_suffix(name).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
        })
    }
}
