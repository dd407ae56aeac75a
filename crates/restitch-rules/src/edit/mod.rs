//! Builds a patch in the layout of the file that it changes.
//!
//! New code is written from column zero with `\n`, by [`Layout`] and [`Patch::code`]. The patch
//! gives it its indentation and the file's line ending.

mod deletion;
mod layout;
mod names;
mod render;
mod room;
mod statements;

pub use layout::Layout;
use render::{Piece, Role};
use restitch_core::{Declined, Edit, Fix, Generator, Safety, SourceFile, TextRange};
use restitch_ir::{Node, StmtId};

use crate::site::Site;

/// Edits to the file of one site. They may nest: what lies in a wrapped range is indented with it.
pub struct Patch<'a> {
    site: &'a Site<'a>,
    source: &'a SourceFile,
    pub layout: Layout,
    pieces: Vec<Piece>,
    /// Statements that this patch has put on lines of their own, with their new indentation.
    opened: Vec<(StmtId, String)>,
    /// Left to the end, when it is known what comes to stand around them.
    deleted: Vec<TextRange>,
    names: Vec<String>,
    imports: Vec<String>,
}

impl<'a> Patch<'a> {
    pub fn new(site: &'a Site<'a>) -> Self {
        Self {
            site,
            source: &site.file.source,
            layout: Layout::of(site.file),
            pieces: Vec::new(),
            opened: Vec::new(),
            deleted: Vec::new(),
            names: Vec::new(),
            imports: Vec::new(),
        }
    }

    /// The text of `node` as new code: its later lines lose the indentation of its first.
    pub fn code(&self, node: impl Into<Node>) -> String {
        self.code_at(self.site.file.range(node))
    }

    pub fn code_at(&self, range: TextRange) -> String {
        self.layout.dedent(self.source.slice(range), self.source.indent_at(range.start))
    }

    pub fn replace(&mut self, node: impl Into<Node>, code: &str) {
        self.replace_range(self.site.file.range(node), code);
    }

    pub fn replace_range(&mut self, range: TextRange, code: &str) {
        let text = self.layout.indent_later_lines(code, self.source.indent_at(range.start));
        self.push(range, Role::Plain, text);
    }

    /// Insertions at one offset keep the order of the calls.
    pub fn insert(&mut self, at: u32, code: &str) {
        self.replace_range(TextRange::empty(at), code);
    }

    /// The same for code that belongs to what ends at `at`, and so precedes anything added after that.
    pub fn append(&mut self, at: u32, code: &str) {
        let text = self.layout.indent_later_lines(code, self.source.indent_at(at));
        self.push(TextRange::empty(at), Role::Suffix, text);
    }

    /// Whether this patch already changes something within `range`.
    pub fn is_edited(&self, range: TextRange) -> bool {
        self.pieces
            .iter()
            .any(|piece| piece.range.start < range.end && range.start < piece.range.end)
    }

    /// Whether `range` holds a comment, which replacing it would lose.
    pub fn has_comment(&self, range: TextRange) -> bool {
        self.site.file.comments.iter().any(|comment| comment.overlaps(range))
    }

    pub fn finish(self, title: impl Into<String>, safety: Safety) -> Result<Fix, Declined> {
        Ok(Fix::new(title, safety, Generator::Rewrite, self.edits()?)?)
    }

    /// For a fix that joins patches to several files or members.
    pub fn edits(mut self) -> Result<Vec<Edit>, Declined> {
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
