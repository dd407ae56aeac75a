//! Follows C#'s `#if`, `#elif`, `#else` and `#endif` through one file.

use restitch_core::TextRange;
use restitch_ir::File;

use super::conditions::Symbols;
use crate::lexer::{is_blank, line_end};

pub(super) struct Directives<'t> {
    text: &'t str,
    symbols: Symbols<'t>,
    open: Vec<Conditional>,
    /// A branch that was read holds an `#error`.
    pub(super) meets_error: bool,
}

struct Conditional {
    start: TextRange,
    /// One of its branches has been read.
    is_decided: bool,
}

impl<'t> Directives<'t> {
    pub(super) fn new(text: &'t str, defines_all: bool) -> Self {
        Self { text, symbols: Symbols::new(defines_all), open: Vec::new(), meets_error: false }
    }

    /// Takes in one directive, and gives the offset at which reading goes on.
    pub(super) fn read(&mut self, line: TextRange, file: &mut File) -> u32 {
        file.directives.push(line);
        let (keyword, rest) = split(&self.text[line.as_usize()]);
        if keyword == "if" {
            self.open.push(Conditional { start: line, is_decided: false });
        }
        match (keyword, self.open.last_mut()) {
            ("define" | "undef", _) => self.symbols.set(rest, keyword == "define"),
            ("if" | "elif" | "else", Some(conditional)) => {
                let holds = if keyword == "else" { Some(true) } else { self.symbols.test(rest) };
                if holds.is_none() {
                    file.syntax_errors.push(line);
                }
                if conditional.is_decided || holds != Some(true) {
                    return self.skip_branch(line.end as usize, file);
                }
                conditional.is_decided = true;
            }
            ("error", Some(_)) => self.meets_error = true,
            ("endif", Some(_)) => drop(self.open.pop()),
            ("elif" | "else" | "endif", None) => file.syntax_errors.push(line),
            _ => {}
        }
        line.end
    }

    pub(super) fn finish(self, file: &mut File) {
        file.syntax_errors.extend(self.open.iter().map(|conditional| conditional.start));
    }

    /// Goes by lines, as the compiler does: a skipped branch has no strings or comments.
    fn skip_branch(&self, from: usize, file: &mut File) -> u32 {
        let start = self.next_line(from);
        let (mut at, mut nested) = (start, 0);
        while at < self.text.len() {
            let end = line_end(self.text, at);
            let line = self.text[at..end].trim_start_matches(is_blank);
            if line.starts_with('#') {
                match split(line).0 {
                    "elif" | "else" | "endif" if nested == 0 => break,
                    "if" => nested += 1,
                    "endif" => nested -= 1,
                    _ => {}
                }
                file.directives.push(TextRange::new((end - line.len()) as u32, end as u32));
            }
            at = self.next_line(end);
        }
        if start < at {
            file.inactive.push(TextRange::new(start as u32, at as u32));
        }
        at as u32
    }

    fn next_line(&self, line_end: usize) -> usize {
        let ending = if self.text[line_end..].starts_with("\r\n") { 2 } else { 1 };
        self.text.len().min(line_end + ending)
    }
}

/// `# if A // why` is `("if", "A")`.
fn split(line: &str) -> (&str, &str) {
    let line = line[1..].trim_start();
    let end = line.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(line.len());
    let (keyword, rest) = line.split_at(end);
    (keyword, rest.split_once("//").map_or(rest, |(code, _)| code).trim())
}
