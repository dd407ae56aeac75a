//! Adding, wrapping and deleting statements.

use restitch_core::{Declined, TextRange};
use restitch_ir::{MethodKind, StmtId, StmtKind};

use super::{Patch, Role};

impl Patch<'_> {
    /// Adds statements just before `stmt`, below its comments. An unbraced branch gets braces, and
    /// an expression body becomes a block.
    pub(crate) fn insert_before(&mut self, stmt: StmtId, code: &str) -> Result<(), Declined> {
        let start = self.site.file.range(stmt).start;
        let indent = self.open_up(stmt)?;
        let text = self.layout.indent_later_lines(&format!("{code}\n"), &indent);
        self.push(TextRange::empty(start), Role::Leading, text);
        Ok(())
    }

    /// The same, but above the comment lines that introduce `stmt`.
    pub(crate) fn insert_above(&mut self, stmt: StmtId, code: &str) -> Result<(), Declined> {
        let start = self.start_with_comments(stmt);
        if start == self.site.file.range(stmt).start {
            return self.insert_before(stmt, code);
        }
        let indent = self.open_up(stmt)?;
        let text = self.layout.indent_later_lines(&format!("{code}\n"), &indent);
        self.push(TextRange::empty(start), Role::Leading, text);
        Ok(())
    }

    /// Adds statements after `stmt` and the comment at the end of its line.
    pub(crate) fn insert_after(&mut self, stmt: StmtId, code: &str) -> Result<(), Declined> {
        let indent = self.open_up(stmt)?;
        let text = self.layout.indent_later_lines(&format!("\n{code}"), &indent);
        self.push(TextRange::empty(self.end_of(stmt)), Role::Trailing, text);
        Ok(())
    }

    /// Puts the neighbours `first..=last` in `header { ... }trailer`. The header may start with
    /// whole statements; the trailer is empty, or made of [`Layout::clause`](super::Layout::clause).
    /// What is inserted before `first` or after `last` lies inside.
    pub(crate) fn wrap(
        &mut self,
        first: StmtId,
        last: StmtId,
        header: &str,
        trailer: &str,
    ) -> Result<(), Declined> {
        let indent = self.open_up(first)?;
        let range = TextRange::new(self.start_with_comments(first), self.end_of(last));
        let opening = format!("{}\n", self.layout.open(header));
        self.enclose(range, &indent, &opening, trailer)
    }

    /// Opens a block after `head`, which the caller turns into its header, and closes it after the
    /// later neighbour `last`, or at once if that is `head`. `ending` replaces the `;` of `head`.
    pub(crate) fn wrap_after(
        &mut self,
        head: StmtId,
        ending: &str,
        last: StmtId,
        trailer: &str,
    ) -> Result<(), Declined> {
        let indent = self.open_up(head)?;
        let end = self.site.file.range(head).end;
        let (same_line, next_line) = match self.layout.brace_on_own_line {
            true => (ending.to_owned(), "\n{"),
            false => (self.layout.open(ending), ""),
        };
        self.push(TextRange::new(end - 1, end), Role::Plain, same_line);
        if head == last {
            let text = format!("{next_line}\n}}{trailer}");
            let text = self.layout.indent_later_lines(&text, &indent);
            self.push(TextRange::empty(self.end_of(head)), Role::Trailing, text);
            return Ok(());
        }
        let range = TextRange::new(self.end_of(head), self.end_of(last));
        self.enclose(range, &indent, next_line, trailer)
    }

    /// Puts the neighbours after `previous`, up to `last`, in a clause such as `finally`. `previous`
    /// ends in a brace, or is the last statement of a wrap.
    pub(crate) fn wrap_in_clause(
        &mut self,
        previous: StmtId,
        last: StmtId,
        header: &str,
    ) -> Result<(), Declined> {
        let indent = self.open_up(last)?;
        let (start, end) = (self.end_of(previous), self.end_of(last));
        let is_wrapped = self
            .pieces
            .iter()
            .any(|piece| matches!(piece.role, Role::Close(_)) && piece.range.start == start);
        let follows_brace = is_wrapped || start == self.site.file.range(previous).end;
        let joint = if self.layout.cuddled && follows_brace { " " } else { "\n" };
        let opening = format!("{joint}{}", self.layout.open(header));
        self.enclose(TextRange::new(start, end), &indent, &opening, "")?;
        self.deleted.push(TextRange::empty(start));
        Ok(())
    }

    /// Adds a [`Layout::clause`](super::Layout::clause) to a statement that ends in a brace.
    pub(crate) fn append_clause(&mut self, stmt: StmtId, clause: &str) {
        self.append(self.site.file.range(stmt).end, clause);
    }

    /// Moves the opening of `later`, up to the brace of its `block`, to before its neighbour `first`.
    pub(crate) fn start_block_at(
        &mut self,
        first: StmtId,
        later: StmtId,
        block: StmtId,
    ) -> Result<(), Declined> {
        let file = self.site.file;
        let indent = self.open_up(first)?;
        let opening = TextRange::new(file.range(later).start, file.range(block).start + 1);
        let start = self.start_with_comments(first);
        self.check_directives(TextRange::new(start, opening.end))?;
        if self.has_comment(opening) {
            return Err(Declined::because("a comment stands in the way"));
        }
        let text = self.layout.indent_later_lines(&(self.code_at(opening) + "\n"), &indent);
        let line = self.source.text()[..opening.start as usize].trim_end().len() as u32;
        self.push(TextRange::empty(start), Role::Open(opening.end), text);
        self.push(TextRange::new(line, opening.end), Role::Close(start), String::new());
        Ok(())
    }

    /// Puts statements in a block that has none.
    pub(crate) fn fill_block(&mut self, block: StmtId, code: &str) {
        let range = self.site.file.range(block);
        let inner = self.source.slice(TextRange::new(range.start, range.end - 1)).trim_end();
        let space = TextRange::new(range.start + inner.len() as u32, range.end - 1);
        let code = format!("\n{}\n", self.layout.indent(code));
        let text = self.layout.indent_later_lines(&code, self.source.indent_at(range.end - 1));
        self.push(space, Role::Plain, text);
    }

    /// Turns `return e;`, or the `=> e` that stands for it, into `e;`.
    pub(crate) fn drop_return(&mut self, stmt: StmtId) -> Result<(), Declined> {
        let StmtKind::Return(Some(value)) = self.site.file[stmt].kind else { return Ok(()) };
        let keyword =
            TextRange::new(self.site.file.range(stmt).start, self.site.file.range(value).start);
        if self.has_comment(keyword) {
            return Err(Declined::because("a comment stands in the way"));
        }
        self.open_up(stmt)?;
        self.pieces
            .retain(|piece| piece.role != Role::Return || piece.range.start != keyword.start);
        self.push(keyword, Role::Plain, String::new());
        Ok(())
    }

    /// Removes `stmt` and its line. Comments in and beside it stay.
    pub(crate) fn delete(&mut self, stmt: StmtId) {
        match self.site.siblings(stmt) {
            Some(_) => self.delete_range(self.site.file.range(stmt)),
            None => self.replace(stmt, "{ }"),
        }
    }

    /// Removes whole statements or a clause, as [`Self::delete`] does.
    pub(crate) fn delete_range(&mut self, range: TextRange) {
        self.deleted.push(range);
    }

    /// Refuses a range whose ends lie in different `#if` branches, or that holds
    /// code which the analysis has not seen.
    pub(crate) fn check_directives(&self, range: TextRange) -> Result<(), Declined> {
        let file = self.site.file;
        let mut depth = 0;
        let mut balanced = !file.inactive.iter().any(|unread| unread.overlaps(range));
        for &line in file.directives.iter().filter(|&&line| range.overlaps(line)) {
            let word = self.source.slice(line).trim_start_matches(['#', ' ', '\t']);
            if word.starts_with("if") {
                depth += 1;
            } else if word.starts_with("el") || word.starts_with("endif") {
                balanced &= depth > 0;
                depth -= i32::from(word.starts_with("endif"));
            }
        }
        match balanced && depth == 0 {
            true => Ok(()),
            false => Err(Declined::because("the change would cross an `#if` branch")),
        }
    }

    /// Where `stmt` ends, with the comment that ends its line.
    pub(crate) fn end_of(&self, stmt: StmtId) -> u32 {
        let file = self.site.file;
        let mut end = file.range(stmt).end;
        if let Some(method) =
            self.expression_body(stmt).filter(|&m| file[m].kind != MethodKind::Lambda)
        {
            end = file[method].range.end;
        }
        let text = self.source.text();
        let mut last = end;
        loop {
            let rest = text[last as usize..].trim_start_matches([' ', '\t']);
            let next = (text.len() - rest.len()) as u32;
            match file.comments.iter().find(|comment| comment.start == next) {
                Some(comment) => {
                    last = comment.end - u32::from(self.source.slice(*comment).ends_with('\r'))
                }
                None if rest.is_empty() || rest.starts_with(['\r', '\n']) => return next,
                None => return end,
            }
        }
    }

    /// Where the comment lines directly above `stmt` start, or else `stmt`.
    fn start_with_comments(&self, stmt: StmtId) -> u32 {
        let mut start = self.site.file.range(stmt).start;
        if self.site.siblings(stmt).is_none() || self.expression_body(stmt).is_some() {
            return start;
        }
        let indent = self.source.indent_at(start);
        for comment in self.site.file.comments.iter().rev() {
            let Some(gap) = self.source.text().get(comment.end as usize..start as usize) else {
                continue;
            };
            let adjacent = gap.trim().is_empty() && gap.matches('\n').count() == 1;
            let aligned = self.source.indent_at(comment.start) == indent;
            if !adjacent || !aligned || !self.starts_line(comment.start) {
                break;
            }
            start = comment.start;
        }
        start
    }

    fn enclose(
        &mut self,
        range: TextRange,
        indent: &str,
        opening: &str,
        trailer: &str,
    ) -> Result<(), Declined> {
        self.check_directives(range)?;
        let opening = self.layout.indent_later_lines(opening, indent);
        let closing = self.layout.indent_later_lines(&format!("\n}}{trailer}"), indent);
        self.push(TextRange::empty(range.start), Role::Open(range.end), opening);
        self.push(TextRange::empty(range.end), Role::Close(range.start), closing);
        Ok(())
    }
}
