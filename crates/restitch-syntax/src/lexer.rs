//! Splits any text into lexemes. It never fails: what is unterminated ends with its line or text.

use restitch_core::{Language, TextRange};

use crate::{Token, TokenKind};

/// Longest first. `>>` is two tokens, since it more often closes two type argument lists.
const OPERATORS: [&str; 26] = [
    "<<=", "??=", "...", "==", "!=", "<=", ">=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=",
    "%=", "&=", "|=", "^=", "<<", "->", "=>", "::", "??", "?.", "..",
];

/// The byte order mark of a file that has stray bytes in it, and so is read as Windows-1252.
pub(crate) const MISREAD_MARK: &str = "\u{EF}\u{BB}\u{BF}";

pub(crate) const SPELLED_BACKSLASH: &str = r"\u005c";

/// Gives every word as an identifier.
pub(crate) struct Lexer<'t> {
    text: &'t str,
    is_csharp: bool,
    at: usize,
    /// The holes of interpolated strings around `at`, the innermost last.
    holes: Vec<Hole>,
}

#[derive(Clone, Copy)]
struct Quoting {
    /// How many quotes end the string.
    quotes: usize,
    verbatim: bool,
    /// How many braces open a hole; 0 if it has none.
    braces: usize,
}

struct Hole {
    string: Quoting,
    open_brackets: usize,
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        self.skip_white_space();
        let start = self.at;
        let kind = self.lexeme(*self.text.as_bytes().get(start)?);
        // An escape at the very end steps past it.
        self.at = self.at.min(self.text.len());
        Some(Token { range: TextRange::new(start as u32, self.at as u32), kind })
    }
}

impl<'t> Lexer<'t> {
    pub(crate) fn new(language: Language, text: &'t str) -> Self {
        let at = if text.starts_with(MISREAD_MARK) { MISREAD_MARK.len() } else { 0 };
        Self { text, is_csharp: language == Language::CSharp, at, holes: Vec::new() }
    }

    pub(crate) fn open_holes(&self) -> usize {
        self.holes.len()
    }

    pub(crate) fn skip_to(&mut self, offset: u32) {
        self.at = offset as usize;
    }

    fn lexeme(&mut self, first: u8) -> TokenKind {
        if let Some(string) = self.leave_hole(first) {
            self.string_rest(string);
            return TokenKind::Literal;
        }
        match (first, self.peek(1)) {
            (b'/', b'/') => {
                self.at = line_end(self.text, self.at);
                TokenKind::Comment
            }
            (b'/', b'*') => {
                let end = self.text[self.at + 2..].find("*/");
                self.at = end.map_or(self.text.len(), |end| self.at + end + 4);
                TokenKind::Comment
            }
            (b'#', _) if self.is_csharp && self.starts_line() => {
                self.at = line_end(self.text, self.at);
                TokenKind::Directive
            }
            (b'0'..=b'9', _) | (b'.', b'0'..=b'9') => self.number(),
            (b'\'', _) => self.character(),
            (b'"', _) => self.string(0),
            (b'@' | b'$', _) if self.is_csharp => self.prefixed(),
            _ if is_word_byte(first) => self.word(),
            _ => self.punctuation(first),
        }
    }

    fn peek(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn run(&self, test: impl Fn(u8) -> bool) -> usize {
        self.text.as_bytes()[self.at..].iter().take_while(|&&byte| test(byte)).count()
    }

    fn skip_white_space(&mut self) {
        loop {
            self.at += self.run(|byte| byte <= b' ');
            match self.text[self.at..].chars().next() {
                Some(next) if is_blank(next) => self.at += next.len_utf8(),
                _ => return,
            }
        }
    }

    fn starts_line(&self) -> bool {
        let before = &self.text[..self.at];
        let before = before.strip_prefix(MISREAD_MARK).unwrap_or(before);
        let before = before.chars().rfind(|&c| !is_blank(c) || c == '\n' || c == '\r');
        self.holes.is_empty() && matches!(before, None | Some('\n' | '\r'))
    }

    fn word(&mut self) -> TokenKind {
        self.at += self.run(|byte| byte.is_ascii() && is_word_byte(byte));
        if !self.peek(0).is_ascii() {
            let rest = &self.text[self.at..];
            let ends = |c: char| is_blank(c) || (c.is_ascii() && !is_word_byte(c as u8));
            self.at += rest.find(ends).unwrap_or(rest.len());
        }
        TokenKind::Identifier
    }

    fn number(&mut self) -> TokenKind {
        let exponent = if self.peek(1).eq_ignore_ascii_case(&b'x') { b'p' } else { b'e' };
        loop {
            let previous = self.peek(0);
            self.at += 1;
            let continues = match self.peek(0) {
                b'.' => !self.is_csharp || self.peek(1).is_ascii_digit(),
                b'+' | b'-' => previous.eq_ignore_ascii_case(&exponent),
                next => next.is_ascii_alphanumeric() || next == b'_',
            };
            if !continues {
                return TokenKind::Literal;
            }
        }
    }

    fn character(&mut self) -> TokenKind {
        self.at += 1;
        while self.at < self.text.len() && !matches!(self.peek(0), b'\n' | b'\r') {
            let byte = self.peek(0);
            self.at += if byte == b'\\' { self.escape() } else { 1 };
            if byte == b'\'' {
                break;
            }
        }
        TokenKind::Literal
    }

    /// The bytes to pass over at a backslash. In Java `\u005c` is one too, and escapes what follows.
    fn escape(&self) -> usize {
        let is_spelled = |at: usize| {
            let ahead = self.text.as_bytes().get(at..at + SPELLED_BACKSLASH.len());
            !self.is_csharp
                && ahead.is_some_and(|it| it.eq_ignore_ascii_case(SPELLED_BACKSLASH.as_bytes()))
        };
        let length = |at, plain| if is_spelled(at) { SPELLED_BACKSLASH.len() } else { plain };
        if is_spelled(self.at) {
            SPELLED_BACKSLASH.len() + length(self.at + SPELLED_BACKSLASH.len(), 1)
        } else {
            2
        }
    }

    /// C#'s `@name`, and strings that start with `@` or `$`.
    fn prefixed(&mut self) -> TokenKind {
        let prefix = self.run(|byte| byte == b'@' || byte == b'$');
        if self.peek(prefix) == b'"' {
            return self.string(prefix);
        }
        self.at += prefix;
        if is_word_byte(self.peek(0)) { self.word() } else { TokenKind::Punctuation }
    }

    fn string(&mut self, prefix: usize) -> TokenKind {
        let braces = self.text[self.at..][..prefix].matches('$').count();
        let verbatim = braces < prefix;
        self.at += prefix;
        let quotes = match self.run(|byte| byte == b'"') {
            3.. if !self.is_csharp => 3,
            quotes @ 3.. if !verbatim => quotes,
            _ => 1,
        };
        self.at += quotes;
        self.string_rest(Quoting { quotes, verbatim, braces });
        TokenKind::Literal
    }

    /// Reads to the end of a string, or into its next hole.
    fn string_rest(&mut self, string: Quoting) {
        let is_raw = string.quotes > 1;
        let has_escapes = !self.is_csharp || !(is_raw || string.verbatim);
        while self.at < self.text.len() {
            match self.peek(0) {
                b'\\' if has_escapes => self.at += self.escape(),
                b'\n' | b'\r' if !is_raw && !string.verbatim => return,
                b'"' if string.verbatim && self.peek(1) == b'"' => self.at += 2,
                b'"' => {
                    let quotes = self.run(|byte| byte == b'"').min(string.quotes);
                    self.at += quotes;
                    if quotes == string.quotes {
                        let suffix =
                            self.peek(0).eq_ignore_ascii_case(&b'u') && self.peek(1) == b'8';
                        self.at += if suffix { 2 } else { 0 };
                        return;
                    }
                }
                b'{' if string.braces > 0 => {
                    let braces = self.run(|byte| byte == b'{');
                    self.at += braces;
                    if if is_raw { braces >= string.braces } else { braces % 2 == 1 } {
                        self.holes.push(Hole { string, open_brackets: 0 });
                        return;
                    }
                }
                _ => self.at += 1,
            }
        }
    }

    /// A hole ends at its brace, or at the colon before its format.
    fn leave_hole(&mut self, first: u8) -> Option<Quoting> {
        let ends = first == b'}' || (first == b':' && self.peek(1) != b':');
        self.holes.pop_if(|hole| ends && hole.open_brackets == 0).map(|hole| hole.string)
    }

    fn punctuation(&mut self, first: u8) -> TokenKind {
        match (first, self.holes.last_mut()) {
            (b'(' | b'[' | b'{', Some(hole)) => hole.open_brackets += 1,
            (b')' | b']' | b'}', Some(hole)) => {
                hole.open_brackets = hole.open_brackets.saturating_sub(1);
            }
            _ => {}
        }
        let may_join = matches!(
            self.peek(1),
            b'=' | b'<' | b'>' | b'?' | b'.' | b':' | b'&' | b'|' | b'+' | b'-'
        );
        let rest = &self.text[self.at..];
        let joined = may_join.then(|| OPERATORS.into_iter().find(|&op| rest.starts_with(op)));
        self.at += match joined.flatten() {
            Some("?.") if self.peek(2).is_ascii_digit() => 1,
            operator => operator.map_or(1, str::len),
        };
        TokenKind::Punctuation
    }
}

/// Where the line that holds `at` ends, before its ending.
pub(crate) fn line_end(text: &str, at: usize) -> usize {
    let rest = &text.as_bytes()[at..];
    at + rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len())
}

pub(crate) fn is_blank(character: char) -> bool {
    character.is_whitespace() || character == '\u{FEFF}'
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}
