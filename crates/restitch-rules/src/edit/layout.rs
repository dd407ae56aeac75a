//! The habits of one file, and new code that follows them.

use std::collections::BTreeMap;

use restitch_core::{CodeStyle, Indent, Language, TextRange};
use restitch_ir::{ExprKind, File, StmtKind};
use restitch_syntax::{TokenKind, tokens};

#[derive(Debug, Clone)]
pub(crate) struct Layout {
    language: Language,
    /// One level of indentation.
    pub(crate) unit: String,
    /// A statement's `{` stands on a line of its own.
    pub(crate) brace_on_own_line: bool,
    /// `else`, `catch` and `finally` follow the `}` on its line.
    pub(crate) cuddled: bool,
    /// `if (` rather than `if(`.
    pub(crate) space_before_paren: bool,
    /// `Close ()` rather than `Close()`.
    pub(crate) space_before_arguments: bool,
    /// A branch of one statement has braces.
    pub(crate) braces_branches: bool,
}

/// Counts the cases for and against a habit.
#[derive(Default)]
struct Votes(i32);

impl Votes {
    fn cast(&mut self, in_favour: bool) {
        self.0 += if in_favour { 1 } else { -1 };
    }

    fn or(self, default: bool) -> bool {
        if self.0 == 0 { default } else { self.0 > 0 }
    }
}

impl Layout {
    /// The file's own habits go before the `stated` style, but for braces, which do no harm.
    pub(crate) fn of(file: &File, stated: &CodeStyle) -> Self {
        let (source, text) = (&file.source, file.source.text());
        let starts_line = |at: u32| source.line_start(at) + source.indent_at(at).len() as u32 == at;
        let [mut own_line, mut bodies, mut cuddled, mut spaced, mut braced] =
            std::array::from_fn(|_| Votes::default());
        let mut units = BTreeMap::<&str, u32>::new();
        for (_, stmt) in file.stmts.iter() {
            let (start, code) = (stmt.range.start, source.slice(stmt.range));
            let keyword = code.trim_start_matches(|letter: char| letter.is_ascii_lowercase());
            let branch = match &stmt.kind {
                StmtKind::Block(list) if code.starts_with('{') && code.contains('\n') => {
                    bodies.cast(starts_line(start));
                    let first = list.first().map(|&first| file.range(first).start);
                    let inner = first.filter(|&at| starts_line(at)).map(|at| source.indent_at(at));
                    let outer = source.indent_at(stmt.range.end - 1);
                    if let Some(unit) = inner.and_then(|inner| inner.strip_prefix(outer)) {
                        *units.entry(unit).or_default() += u32::from(!unit.is_empty());
                    }
                    continue;
                }
                StmtKind::If { then, otherwise, .. } => {
                    match &file[*then].kind {
                        StmtKind::Block(list) if list.len() != 1 => {}
                        kind => braced.cast(matches!(kind, StmtKind::Block(_))),
                    }
                    if otherwise.is_some() && file.text(*then).ends_with('}') {
                        cuddled.cast(continues_line(text, file.range(*then).end));
                    }
                    *then
                }
                StmtKind::Try(parts) => {
                    if !parts.catches.is_empty() || parts.finally.is_some() {
                        cuddled.cast(continues_line(text, file.range(parts.body).end));
                    }
                    parts.body
                }
                StmtKind::For(parts) => parts.body,
                StmtKind::While { body, .. }
                | StmtKind::ForEach { body, .. }
                | StmtKind::Using { body, .. } => *body,
                _ => continue,
            };
            if keyword.trim_start().starts_with('(') {
                spaced.cast(!keyword.starts_with('('));
            }
            if file.text(branch).starts_with('{') && file.text(branch).contains('\n') {
                own_line.cast(starts_line(file.range(branch).start));
            }
        }
        let mut spaced_calls = Votes::default();
        for (_, expr) in file.exprs.iter() {
            if let ExprKind::Call(call) = &expr.kind {
                spaced_calls.cast(text[call.name_range.end as usize..].starts_with(" ("));
            }
        }
        let as_bodies = bodies.or(match file.language() {
            Language::Java => false,
            Language::CSharp => true,
        });
        let brace_on_own_line = own_line.or(stated.brace_on_own_line.unwrap_or(as_bodies));
        let unit = units.into_iter().filter(|&(_, count)| count > 0).max_by_key(|&(_, n)| n);
        let usual = if text.contains("\n\t") { Indent::Tab } else { Indent::Spaces(4) };
        Self {
            language: file.language(),
            unit: unit
                .map_or_else(|| stated.indent.unwrap_or(usual).text(), |(unit, _)| unit.to_owned()),
            brace_on_own_line,
            cuddled: !brace_on_own_line && cuddled.or(stated.cuddled.unwrap_or(true)),
            space_before_paren: spaced.or(stated.space_before_paren.unwrap_or(true)),
            space_before_arguments: spaced_calls.or(false),
            braces_branches: stated.braces == Some(true) || braced.or(true),
        }
    }

    /// `keyword (inside)`
    pub(crate) fn header(&self, keyword: &str, inside: &str) -> String {
        format!("{keyword}{}({inside})", if self.space_before_paren { " " } else { "" })
    }

    /// `callee(arguments)`
    pub(crate) fn call(&self, callee: &str, arguments: &str) -> String {
        format!("{callee}{}({arguments})", if self.space_before_arguments { " " } else { "" })
    }

    /// `header {`
    pub(crate) fn open(&self, header: &str) -> String {
        format!("{header}{}{{", if self.brace_on_own_line { "\n" } else { " " })
    }

    /// `header { body }`, on lines of their own.
    pub(crate) fn block(&self, header: &str, body: &str) -> String {
        format!("{}\n{}\n}}", self.open(header), self.indent(body))
    }

    /// A header with one statement, in braces if the file would put them there.
    pub(crate) fn branch(&self, header: &str, statement: &str) -> String {
        match self.braces_branches || statement.contains('\n') {
            true => self.block(header, statement),
            false => format!("{header}\n{}", self.indent(statement)),
        }
    }

    /// An `else`, `catch` or `finally` clause, with what separates it from the `}` before it.
    pub(crate) fn clause(&self, header: &str, body: &str) -> String {
        format!("{}{}", if self.cuddled { " " } else { "\n" }, self.block(header, body))
    }

    /// `code` one level further in.
    pub(crate) fn indent(&self, code: &str) -> String {
        format!("{}{}", self.unit, self.indent_later_lines(code, &self.unit))
    }

    pub(super) fn indent_later_lines(&self, code: &str, indent: &str) -> String {
        let mut code = code.to_owned();
        for start in self.movable_lines(&code).into_iter().rev() {
            code.insert_str(start, indent);
        }
        code
    }

    pub(super) fn dedent(&self, code: &str, indent: &str) -> String {
        let mut code = code.replace("\r\n", "\n");
        for start in self.movable_lines(&code).into_iter().rev() {
            let shared = code[start..].bytes().zip(indent.bytes()).take_while(|(a, b)| a == b);
            code.replace_range(start..start + shared.count(), "");
        }
        code
    }

    /// Where each line after the first starts, unless it is empty, a directive, or part of a string.
    pub(super) fn movable_lines(&self, code: &str) -> Vec<usize> {
        if !code.contains('\n') {
            return Vec::new();
        }
        let is_fixed = |kind| matches!(kind, TokenKind::Literal | TokenKind::Directive);
        let fixed: Vec<TextRange> = tokens(self.language, code)
            .into_iter()
            .filter_map(|token| is_fixed(token.kind).then_some(token.range))
            .collect();
        let is_movable = |&start: &usize| {
            let line = code[start..].trim_start_matches([' ', '\t']);
            let before = fixed.partition_point(|range| (range.start as usize) < start);
            let in_string = before > 0 && start <= fixed[before - 1].end as usize;
            !in_string && !line.starts_with(['\r', '\n', '#'])
        };
        code.match_indices('\n').map(|(at, _)| at + 1).filter(is_movable).collect()
    }
}

fn continues_line(text: &str, at: u32) -> bool {
    text[at as usize..].trim_start_matches([' ', '\t']).starts_with(char::is_alphabetic)
}
