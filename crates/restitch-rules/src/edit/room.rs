//! Makes room for new statements beside one that has no line or block of its own.

use restitch_core::{Declined, TextRange};
use restitch_ir::{ExprKind, MethodIdx, MethodKind, Node, StmtId, StmtKind};

use super::{Patch, Role};

impl Patch<'_> {
    /// Sees to it that `stmt` starts a line of a list of statements, and gives its indentation.
    pub(super) fn open_up(&mut self, stmt: StmtId) -> Result<String, Declined> {
        if let Some((_, indent)) = self.opened.iter().find(|(opened, _)| *opened == stmt) {
            return Ok(indent.clone());
        }
        let (file, start) = (self.site.file, self.site.file.range(stmt).start);
        let is_constructor_call = matches!(file[stmt].kind, StmtKind::Expr(expr)
            if matches!(file[expr].kind, ExprKind::ConstructorCall { .. }));
        let in_initializer = self.site.method_of(stmt).is_some_and(|method| {
            file[method].kind == MethodKind::Initializer && !file[method].name.is_empty()
        });
        if is_constructor_call || in_initializer {
            return Err(no_room());
        }
        match (self.expression_body(stmt), self.site.siblings(stmt)) {
            (Some(method), _) => self.give_block_body(method, stmt)?,
            (None, Some(_)) if self.starts_line(start) => {
                return Ok(self.source.indent_at(start).to_owned());
            }
            (None, Some((list, _))) => self.spread(list),
            (None, None) => self.add_braces(stmt)?,
        }
        self.open_up(stmt)
    }

    /// Gives each statement of a list that shares lines a line of its own.
    fn spread(&mut self, list: &[StmtId]) {
        let file = self.site.file;
        let first = file.range(list[0]).start;
        let outer = self.source.indent_at(first);
        let indent = match self.starts_line(first) {
            true => outer.to_owned(),
            false => format!("{outer}{}", self.layout.unit),
        };
        for &stmt in list {
            let start = file.range(stmt).start;
            if !self.starts_line(start) {
                self.push(self.space_before(start), Role::Plain, format!("\n{indent}"));
            }
            self.opened.push((stmt, indent.clone()));
        }
        let end = self.end_of(list[list.len() - 1]);
        if self.source.text()[end as usize..].trim_start_matches([' ', '\t']).starts_with('}') {
            let brace = end + self.source.text()[end as usize..].find('}').unwrap_or(0) as u32;
            self.push(TextRange::new(end, brace), Role::Plain, format!("\n{outer}"));
        }
    }

    fn add_braces(&mut self, stmt: StmtId) -> Result<(), Declined> {
        let file = self.site.file;
        let Some(Node::Stmt(parent)) = self.site.parents.of(stmt) else { return Err(no_room()) };
        let is_branch = match &file[parent].kind {
            StmtKind::For(parts) => parts.body == stmt,
            StmtKind::Using { body, .. } => *body == stmt,
            StmtKind::If { .. } | StmtKind::Lock { .. } | StmtKind::Switch(_) => true,
            _ => self.site.is_loop(parent),
        };
        if !is_branch {
            return Err(no_room());
        }
        let (start, end) = (file.range(stmt).start, self.end_of(stmt));
        let header_end = self.code_before(start);
        self.check_directives(TextRange::new(header_end, end))?;
        let outer = match self.starts_line(start) {
            true => self.source.indent_at(file.range(parent).start),
            false => self.source.indent_at(start),
        };
        let opening = self.layout.indent_later_lines(&self.layout.open(""), outer);
        let line = self.source.indent_at(start);
        self.push(TextRange::empty(header_end), Role::Trailing, opening);
        let indent = if self.starts_line(start) && line.len() > outer.len() {
            self.push(TextRange::empty(end), Role::Plain, format!("\n{outer}}}"));
            line
        } else {
            let space = if self.starts_line(start) {
                TextRange::empty(start)
            } else {
                self.space_before(start)
            };
            let text = if self.starts_line(start) { String::new() } else { format!("\n{outer}") };
            self.push(space, Role::Open(end), text);
            self.push(TextRange::empty(end), Role::Close(space.start), format!("\n{outer}}}"));
            outer
        };
        let rest = self.source.text()[end as usize..].trim_start();
        if self.layout.cuddled && rest.starts_with("else") && end == file.range(stmt).end {
            let next = (self.source.text().len() - rest.len()) as u32;
            self.push(TextRange::new(end, next), Role::Plain, " ".to_owned());
        }
        self.opened.push((stmt, indent.to_owned()));
        Ok(())
    }

    /// Turns `=> e` into a block.
    fn give_block_body(&mut self, method: MethodIdx, stmt: StmtId) -> Result<(), Declined> {
        let (file, decl) = (self.site.file, &self.site.file[method]);
        let range = file.range(stmt);
        let arrow_end = self.code_before(range.start);
        let is_lambda = decl.kind == MethodKind::Lambda;
        let returns = match file[stmt].kind {
            StmtKind::Return(Some(value)) => match file[value].kind {
                ExprKind::Throw(_) => false,
                // Such a body fits a lambda with a result and one without alike.
                ExprKind::Call(_)
                | ExprKind::Invoke { .. }
                | ExprKind::New(_)
                | ExprKind::Assign { .. }
                | ExprKind::Await(_)
                | ExprKind::Unary { .. }
                    if is_lambda =>
                {
                    return Err(no_room());
                }
                _ => true,
            },
            _ => false,
        };
        // A C# lambda may be an expression tree, which cannot have a block.
        if decl.kind == MethodKind::Getter
            || (is_lambda && self.site.dialect().has_expression_trees)
        {
            return Err(no_room());
        }
        let from = if is_lambda { arrow_end } else { self.code_before(arrow_end - 2) };
        let head = TextRange::new(from, range.start);
        if self.has_comment(head) {
            return Err(no_room());
        }
        let outer = self.source.indent_at(if is_lambda { arrow_end } else { decl.range.start });
        let indent = format!("{outer}{}", self.layout.unit);
        let opening = self.layout.indent_later_lines(&self.layout.open(""), outer);
        self.push(head, Role::Plain, format!("{opening}\n{indent}"));
        if returns {
            self.push(TextRange::empty(range.start), Role::Return, "return ".to_owned());
        }
        if is_lambda {
            self.push(TextRange::empty(range.end), Role::Trailing, ";".to_owned());
        }
        self.insert_raw(self.end_of(stmt), format!("\n{outer}}}"));
        self.opened.push((stmt, indent));
        Ok(())
    }

    /// The method whose `=> e` is `stmt`.
    pub(super) fn expression_body(&self, stmt: StmtId) -> Option<MethodIdx> {
        let file = self.site.file;
        self.site.method_of(stmt).filter(|&method| {
            file[method].expression_bodied
                && file[method].body.map(Node::Stmt) == self.site.parents.of(stmt)
        })
    }

    fn insert_raw(&mut self, at: u32, text: String) {
        self.push(TextRange::empty(at), Role::Plain, text);
    }

    /// Where the last token before `at` ends, comments aside.
    pub(crate) fn code_before(&self, at: u32) -> u32 {
        let end = self.source.text()[..at as usize].trim_end().len() as u32;
        let mut comments = self.site.file.comments.iter();
        match comments.find(|comment| comment.contains_offset(end.saturating_sub(1))) {
            Some(comment) => self.code_before(comment.start),
            None => end,
        }
    }

    fn space_before(&self, at: u32) -> TextRange {
        let before = self.source.text()[..at as usize].trim_end_matches([' ', '\t']);
        TextRange::new(before.len() as u32, at)
    }

    pub(super) fn starts_line(&self, at: u32) -> bool {
        self.space_before(at).start == self.source.line_start(at)
    }
}

fn no_room() -> Declined {
    Declined::because("no statement can be added at this place")
}
