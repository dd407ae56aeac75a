//! Tokens with the layout around them, and a file's habits of layout.

use std::collections::BTreeMap;

use restitch_core::{Language, SourceFile};
use restitch_syntax::{TokenKind, tokens};

use crate::text::indentation;

const CONTROLS: [&str; 9] =
    ["if", "while", "for", "foreach", "using", "lock", "synchronized", "fixed", "switch"];

/// A token of code.
pub(super) struct Word<'a> {
    pub(super) text: &'a str,
    /// All between the word before and this one.
    pub(super) gap: &'a str,
    /// The comments and directives in the gap.
    pub(super) notes: Vec<Note<'a>>,
    /// Of the line that it stands on.
    pub(super) indent: &'a str,
    /// The blocks around it, and the controls without braces.
    pub(super) depth: usize,
    pub(super) starts_statement: bool,
    /// It comes straight after `if (..)`, `else` or the like.
    pub(super) follows_control: bool,
}

pub(super) struct Note<'a> {
    pub(super) text: &'a str,
    pub(super) starts_line: bool,
    pub(super) ends_line: bool,
    pub(super) indent: &'a str,
    pub(super) is_directive: bool,
}

impl Word<'_> {
    pub(super) fn starts_line(&self) -> bool {
        self.gap.contains(['\n', '\r'])
    }

    pub(super) fn continues_block(&self) -> bool {
        matches!(self.text, "else" | "catch" | "finally")
    }
}

pub(super) fn words(language: Language, text: &str) -> Vec<Word<'_>> {
    let (mut words, mut notes) = (Vec::<Word>::new(), Vec::new());
    let (mut nesting, mut word_end, mut token_end, mut indent) =
        (Nesting::default(), 0, 0, indentation(text));
    for token in tokens(language, text) {
        let range = token.range.as_usize();
        let new_line = text[token_end..range.start].rsplit_once(['\n', '\r']);
        indent = new_line.map_or(indent, |(_, indent)| indent);
        token_end = range.end;
        if matches!(token.kind, TokenKind::Comment | TokenKind::Directive) {
            notes.push(Note {
                text: text[range.clone()].trim_end(),
                starts_line: new_line.is_some(),
                ends_line: text[range.end..]
                    .trim_start_matches([' ', '\t'])
                    .starts_with(['\n', '\r']),
                indent,
                is_directive: token.kind == TokenKind::Directive,
            });
            continue;
        }
        let (gap, text) = (&text[word_end..range.start], &text[range]);
        let follows_control = nesting.after_control;
        let (depth, starts_statement) = nesting.step(words.last().map(|last| last.text), text);
        let notes = std::mem::take(&mut notes);
        words.push(Word { text, gap, notes, indent, depth, starts_statement, follows_control });
        word_end = token_end;
    }
    words
}

#[derive(Default)]
struct Nesting<'a> {
    outer: Vec<Block<'a>>,
    block: Block<'a>,
    in_statement: bool,
    after_control: bool,
}

#[derive(Default)]
struct Block<'a> {
    depth: usize,
    /// Controls without braces that the current statement stands under.
    hanging: usize,
    parentheses: usize,
    in_header: bool,
    /// The first word of the current statement.
    head: &'a str,
}

impl<'a> Nesting<'a> {
    /// The depth of `word`, and whether a statement starts with it.
    fn step(&mut self, last: Option<&str>, word: &'a str) -> (usize, bool) {
        let after_control = std::mem::take(&mut self.after_control);
        let goes_on = match last {
            Some("else") => word == "if",
            Some("}") => self.block.parentheses > 0 || matches!(word, "," | ";" | "." | "=" | ")"),
            _ => false,
        };
        let is_controls_own = after_control && matches!(word, "{" | ";");
        let starts = !(goes_on || self.in_statement || is_controls_own);
        if last == Some("}") && starts && !matches!(word, "catch" | "finally") {
            self.block.hanging = 0;
        }
        if starts {
            let is_stacked = word == "using" && self.block.head == "using";
            self.block.hanging += usize::from(after_control && !is_stacked);
            self.block.head = word;
        }
        if word == "}" {
            self.block = self.outer.pop().unwrap_or_default();
        }
        let block = &mut self.block;
        let depth = block.depth + block.hanging;
        match word {
            "(" if block.parentheses == 0 => {
                block.parentheses = 1;
                block.in_header = last.is_some_and(|last| CONTROLS.contains(&last));
            }
            "(" => block.parentheses += 1,
            ")" => {
                block.parentheses = block.parentheses.saturating_sub(1);
                self.after_control = block.parentheses == 0 && block.in_header;
            }
            ";" if block.parentheses == 0 => block.hanging = 0,
            "else" | "do" => self.after_control = true,
            _ => {}
        }
        let ends = match word {
            "{" | "}" => true,
            ";" => block.parentheses == 0,
            ":" => block.parentheses == 0 && matches!(block.head, "case" | "default"),
            _ => self.after_control,
        };
        self.in_statement = !ends;
        if word == "{" {
            self.outer
                .push(std::mem::replace(block, Block { depth: depth + 1, ..Block::default() }));
        }
        (depth, starts || word == "}")
    }
}

pub(super) struct Habits {
    pub(super) line_ending: &'static str,
    /// One level of indentation.
    pub(super) step: String,
    pub(super) brace_starts_line: bool,
    pub(super) else_starts_line: bool,
}

impl Habits {
    /// The line ending is that at `offset`, since a file may mix them.
    pub(super) fn of(source: &SourceFile, offset: u32) -> Self {
        let words = words(source.language(), source.text());
        let majority = |wanted: &dyn Fn(&Word, &Word) -> bool| {
            let pairs = words.windows(2).filter(|pair| wanted(&pair[0], &pair[1]));
            let lead: i32 = pairs.map(|pair| if pair[1].starts_line() { 1 } else { -1 }).sum();
            (lead != 0).then_some(lead > 0)
        };
        let brace_starts_line = majority(&|_, word| word.text == "{" && word.follows_control)
            .or_else(|| majority(&|last, word| word.text == "{" && last.text == ")"))
            .unwrap_or(source.language() == Language::CSharp);
        let else_starts_line = majority(&|last, word| last.text == "}" && word.continues_block());
        Self {
            line_ending: source.line_ending_at(offset),
            step: step_of(&words).to_owned(),
            brace_starts_line,
            else_starts_line: else_starts_line.unwrap_or(brace_starts_line),
        }
    }
}

/// What the line after a `{` most often adds to the indentation.
pub(super) fn step_of<'a>(words: &[Word<'a>]) -> &'a str {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for pair in words.windows(2).filter(|pair| pair[0].text == "{" && pair[1].starts_line()) {
        if let Some(step) =
            pair[1].indent.strip_prefix(pair[0].indent).filter(|step| !step.is_empty())
        {
            *counts.entry(step).or_default() += 1;
        }
    }
    counts.into_iter().rev().max_by_key(|&(_, count)| count).map_or("    ", |(step, _)| step)
}
