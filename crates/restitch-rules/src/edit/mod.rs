//! Builds a patch in the layout of the file that it changes.
//!
//! New code is written from column zero with `\n`, by [`Layout`] and [`Patch::code`]. The patch
//! gives it its indentation and the file's line ending.

mod declarations;
mod deletion;
mod layout;
mod names;
mod render;
mod room;
mod statements;

pub use declarations::restyle_declarations;
pub(crate) use layout::Layout;
pub(crate) use names::unqualified_words;
use render::{Piece, Role};
use restitch_core::{Declined, Edit, Fix, Generator, Safety, SourceFile, TextRange};
use restitch_ir::{ExprId, Node, StmtId};

use crate::site::Site;

/// Lines are joined only up to this length.
const LONGEST_LINE: usize = 100;

/// Edits to the file of one site. They may nest: what lies in a wrapped range is indented with it.
pub(crate) struct Patch<'a> {
    site: &'a Site<'a>,
    source: &'a SourceFile,
    pub(crate) layout: Layout,
    pieces: Vec<Piece>,
    /// Statements that this patch has put on lines of their own, with their new indentation.
    opened: Vec<(StmtId, String)>,
    /// Left to the end, when it is known what comes to stand around them.
    deleted: Vec<TextRange>,
    names: Vec<String>,
    imports: Vec<String>,
    unused_imports: Vec<TextRange>,
}

impl<'a> Patch<'a> {
    pub(crate) fn new(site: &'a Site<'a>) -> Self {
        Self {
            site,
            source: &site.file.source,
            layout: site
                .shared
                .layout
                .get_or_init(|| Layout::of(site.file, &site.level.style))
                .clone(),
            pieces: Vec::new(),
            opened: Vec::new(),
            deleted: Vec::new(),
            names: Vec::new(),
            imports: Vec::new(),
            unused_imports: Vec::new(),
        }
    }

    /// The text of `node` as new code: its later lines lose the indentation of its first.
    pub(crate) fn code(&self, node: impl Into<Node>) -> String {
        self.code_at(self.site.file.range(node))
    }

    pub(crate) fn code_at(&self, range: TextRange) -> String {
        self.layout.dedent(self.source.slice(range), self.source.indent_at(range.start))
    }

    pub(crate) fn replace(&mut self, node: impl Into<Node>, code: &str) {
        self.replace_range(self.site.file.range(node), code);
    }

    pub(crate) fn replace_range(&mut self, range: TextRange, code: &str) {
        self.replace_aligned(range, code, range.start);
    }

    /// Insertions at one offset keep the order of the calls.
    pub(crate) fn insert(&mut self, at: u32, code: &str) {
        self.replace_range(TextRange::empty(at), code);
    }

    /// Replaces `range` by code whose later lines are indented as the line of `like` is.
    pub(crate) fn replace_aligned(&mut self, range: TextRange, code: &str, like: u32) {
        let text = self.layout.indent_later_lines(code, self.source.indent_at(like));
        self.push(range, Role::Plain, text);
    }

    /// Replaces `expr` by a short `name`, which moves up if the expression had begun a new line.
    pub(crate) fn shorten(&mut self, expr: ExprId, name: &str) {
        let (range, text) = (self.site.file.range(expr), self.source.text());
        let gap = TextRange::new(self.code_before(range.start), range.start);
        let previous =
            self.source.slice(TextRange::new(self.source.line_start(gap.start), gap.start));
        let rest = text[range.end as usize..].lines().next().unwrap_or_default();
        let joins = self.source.slice(gap).contains('\n')
            && previous.ends_with(['(', ',', '='])
            && !self.has_comment(gap)
            && self.check_directives(gap).is_ok()
            && previous.len() + name.len() + rest.len() < LONGEST_LINE;
        match (joins, previous.ends_with('(')) {
            (false, _) => self.replace(expr, name),
            (true, true) => self.replace_range(gap.cover(range), name),
            (true, false) => self.replace_range(gap.cover(range), &format!(" {name}")),
        }
    }

    /// Inserts code that belongs to what ends at `at`, and so precedes anything added after that.
    pub(crate) fn append(&mut self, at: u32, code: &str) {
        let text = self.layout.indent_later_lines(code, self.source.indent_at(at));
        self.push(TextRange::empty(at), Role::Suffix, text);
    }

    /// Whether this patch already changes something within `range`.
    pub(crate) fn is_edited(&self, range: TextRange) -> bool {
        self.pieces
            .iter()
            .any(|piece| piece.range.start < range.end && range.start < piece.range.end)
    }

    /// Whether `range` holds a comment, which replacing it would lose.
    pub(crate) fn has_comment(&self, range: TextRange) -> bool {
        self.site.file.comments.iter().any(|comment| comment.overlaps(range))
    }

    pub(crate) fn finish(self, title: impl Into<String>, safety: Safety) -> Result<Fix, Declined> {
        let imports = self.check_imports();
        Ok(Fix::new(title, safety, Generator::Rewrite, self.edits()?)?.requiring(imports))
    }

    /// For a fix that joins patches to several files or members.
    pub(crate) fn edits(mut self) -> Result<Vec<Edit>, Declined> {
        self.write_deletions();
        let mut replaced = self.pieces.iter().map(|piece| piece.range);
        let directives = &self.site.file.directives;
        if replaced.any(|range| directives.iter().any(|line| range.overlaps(*line))) {
            return Err(Declined::because("the change would cross a preprocessor directive"));
        }
        self.write_imports();
        Ok(render::edits(self.source, &self.layout, self.pieces)?)
    }

    fn push(&mut self, range: TextRange, role: Role, text: String) {
        self.pieces.push(Piece { range, role, text });
    }
}
