//! The answer's code in the file's layout.
//!
//! Models reindent, rewrap and drop comments. So only the answer's tokens are taken. Between two
//! that were neighbours before, the old text stays; elsewhere the file's habits decide, and the
//! comments that stood there move along. The model's own comments are left out.

use std::ops::Range;

use restitch_core::Language;
use restitch_core::diff::changes;

use super::layout::{Habits, Note, Word, step_of, words};
use crate::text::indentation;

/// `old` stands at `indent`, which neither it nor the result starts with.
pub(super) fn merge(
    language: Language,
    old: &str,
    new: &str,
    indent: &str,
    habits: &Habits,
) -> String {
    let (old, new) = (words(language, old), words(language, new));
    let origins = align(&old, &new);
    let mut printer = Printer {
        answer_step: step_of(&new).len(),
        levels: vec![Level { indent: indent.to_owned(), ..Level::default() }],
        open_blocks: Vec::new(),
        owes_blank_line: false,
        statement: 0,
        old: &old,
        new: &new,
        origins: &origins,
        habits,
    };
    let mut gaps: Vec<Gap> = (0..new.len()).map(|at| printer.gap(at)).collect();
    printer.move_notes(&mut gaps);
    let mut text = String::new();
    for (at, gap) in gaps.iter().enumerate() {
        gap.print(&mut text, at, habits);
        match origins[at] {
            Some(origin) => text += old[origin].text,
            None => text += &new[at].text.replace('\n', habits.line_ending),
        }
    }
    text
}

/// For each new word, the old one that it is: whole statements first, then within those that differ.
fn align(old: &[Word], new: &[Word]) -> Vec<Option<usize>> {
    let (old_keys, new_keys) = (keys(old), keys(new));
    let (old_starts, new_starts) = (statement_starts(old), statement_starts(new));
    let mut differing: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for change in changes(&statements(&old_keys, &old_starts), &statements(&new_keys, &new_starts))
    {
        let from = old_starts[change.old.start]..old_starts[change.old.end];
        let to = new_starts[change.new.start]..new_starts[change.new.end];
        let moved = |range: Range<usize>, by: usize| range.start + by..range.end + by;
        let inner = changes(&old_keys[from.clone()], &new_keys[to.clone()]).into_iter();
        differing
            .extend(inner.map(|inner| (moved(inner.old, from.start), moved(inner.new, to.start))));
    }
    differing.push((old.len()..old.len(), new.len()..new.len()));
    let (mut origins, mut next) = (Vec::new(), 0);
    for (from, to) in differing {
        origins.extend((next..from.start).map(Some));
        origins.extend(to.map(|_| None));
        next = from.end;
    }
    origins
}

/// A text block is the same whatever its line endings, and wherever it stands as a whole.
pub(super) fn keys(words: &[Word]) -> Vec<String> {
    let key = |word: &Word| match word.text.contains('\n') {
        true => word.text.lines().map(str::trim_start).collect::<Vec<_>>().join("\n"),
        false => word.text.to_owned(),
    };
    words.iter().map(key).collect()
}

/// With the end of the last.
fn statement_starts(words: &[Word]) -> Vec<usize> {
    (0..=words.len()).filter(|&at| words.get(at).is_none_or(|word| word.starts_statement)).collect()
}

fn statements<'a>(keys: &'a [String], starts: &[usize]) -> Vec<&'a [String]> {
    starts.windows(2).map(|pair| &keys[pair[0]..pair[1]]).collect()
}

/// What is printed before a word.
#[derive(Default)]
struct Gap<'a> {
    /// Comments that end the line before.
    trailing: Vec<&'a Note<'a>>,
    /// Up to and with the last line ending.
    breaks: String,
    above: Vec<&'a Note<'a>>,
    /// The word's indentation, or the space before it.
    lead: String,
    inline: Vec<&'a Note<'a>>,
}

impl Gap<'_> {
    fn of(text: &str) -> Self {
        let (breaks, lead) = text.split_at(text.rfind(['\n', '\r']).map_or(0, |last| last + 1));
        Self { breaks: breaks.to_owned(), lead: lead.to_owned(), ..Self::default() }
    }

    fn print(&self, text: &mut String, at: usize, habits: &Habits) {
        self.trailing.iter().for_each(|note| text.extend([" ", note.text]));
        *text += &self.breaks;
        let indent = indentation(&self.lead);
        for note in &self.above {
            // A directive's indentation does not follow the code's.
            let own = if note.is_directive { note.indent } else { indent };
            let moved = note.text.replace(&format!("\n{}", note.indent), &format!("\n{own}"));
            match at {
                0 => text.extend([&moved, habits.line_ending, indent]),
                _ => text.extend([own, &moved, habits.line_ending]),
            }
        }
        if at > 0 {
            *text += &self.lead;
        }
        self.inline.iter().for_each(|note| text.extend([note.text, " "]));
    }
}

/// The last statement printed at one depth.
#[derive(Clone, Default)]
struct Level {
    indent: String,
    is_label: bool,
    /// That of the last `case` in the block.
    label_indent: Option<String>,
}

struct Printer<'a> {
    old: &'a [Word<'a>],
    new: &'a [Word<'a>],
    origins: &'a [Option<usize>],
    habits: &'a Habits,
    answer_step: usize,
    levels: Vec<Level>,
    /// For each open `{`, whether a line has ended since.
    open_blocks: Vec<bool>,
    /// The old text had a blank line where the present change starts.
    owes_blank_line: bool,
    /// The first word of the current statement.
    statement: usize,
}

impl<'a> Printer<'a> {
    fn gap(&mut self, at: usize) -> Gap<'a> {
        let word = &self.new[at];
        if at == 0 {
            return Gap::of(&self.levels[0].indent);
        }
        let gap = match self.origins[at] {
            Some(origin) if self.keeps_gap(at) => self.kept_gap(at, &self.old[origin]),
            _ => self.new_gap(at),
        };
        if word.starts_statement {
            self.statement = at;
        }
        if !gap.breaks.is_empty() {
            self.open_blocks.iter_mut().for_each(|has_lines| *has_lines = true);
            if word.starts_statement {
                self.note_level(word, indentation(&gap.lead));
            }
        }
        match word.text {
            "{" => {
                self.levels.truncate(word.depth + 1);
                self.open_blocks.push(false);
            }
            "}" => drop(self.open_blocks.pop()),
            _ => {}
        }
        gap
    }

    fn keeps_gap(&self, at: usize) -> bool {
        at > 0 && self.origins[at - 1].is_some_and(|last| self.origins[at] == Some(last + 1))
    }

    fn kept_gap(&mut self, at: usize, old: &Word) -> Gap<'a> {
        self.owes_blank_line = false;
        let word = &self.new[at];
        if self.opens_up(at, old) {
            return Gap::of(&(self.habits.line_ending.to_owned() + &self.indent(at)));
        }
        let mut lines = old.gap.split_inclusive('\n').chain(old.gap.ends_with('\n').then_some(""));
        let mut text = lines.next().unwrap_or_default().to_owned();
        for line in lines {
            let stays = line.trim_start().starts_with('#')
                || line.ends_with('\n') && line.trim().is_empty();
            text +=
                &if stays { line.to_owned() } else { self.shifted(line, old.depth, word.depth) };
        }
        Gap::of(&text)
    }

    /// Whether `old` stood in a block on one line, which the change has spread over several.
    fn opens_up(&self, at: usize, old: &Word) -> bool {
        let word = &self.new[at];
        let is_own_statement =
            word.starts_statement && !word.follows_control && !word.continues_block();
        let inside = old.depth + usize::from(old.text == "}");
        let before = self.old[..self.origins[at].unwrap_or_default()].iter().rev();
        is_own_statement
            && self.open_blocks.last() == Some(&true)
            && !old.starts_line()
            && old.notes.is_empty()
            && !before.take_while(|earlier| earlier.depth >= inside).any(Word::starts_line)
    }

    fn new_gap(&mut self, at: usize) -> Gap<'a> {
        let (last, word) = (&self.new[at - 1], &self.new[at]);
        let old = self.origins[at].map(|origin| &self.old[origin]);
        let old =
            old.filter(|old| old.starts_line() && old.starts_statement == word.starts_statement);
        if let Some(replaced) = self.origins[at - 1].and_then(|last| self.old.get(last + 1)) {
            self.owes_blank_line = has_blank_line(replaced);
        }
        let opens_lines = self.new.get(at + 1).is_some_and(Word::starts_line);
        let starts_line = match word.text {
            "{" if opens_lines && !word.starts_statement => {
                self.habits.brace_starts_line && !matches!(last.text, "=" | "]" | "(" | ",")
            }
            _ if word.continues_block() && last.text == "}" => self.habits.else_starts_line,
            _ => word.starts_line() || word.starts_statement && old.is_some(),
        };
        if !starts_line {
            return Gap::of(if word.gap.is_empty() { "" } else { " " });
        }
        let may_be_blank = word.starts_statement && word.text != "}" && !word.continues_block();
        let is_blank =
            may_be_blank && (std::mem::take(&mut self.owes_blank_line) || has_blank_line(word));
        let indent = match old {
            Some(old) if word.text != "}" => self.shifted(old.indent, old.depth, word.depth),
            _ => self.indent(at),
        };
        Gap::of(&(self.habits.line_ending.repeat(1 + usize::from(is_blank)) + &indent))
    }

    /// For a word that starts a line which the old text does not have.
    fn indent(&self, at: usize) -> String {
        let word = &self.new[at];
        let known = word.depth.min(self.levels.len() - 1);
        let level = &self.levels[known];
        let mut steps = word.depth - known;
        if !word.starts_statement && word.text != "{" {
            let first = &self.new[self.statement];
            steps += (word.indent.len().saturating_sub(first.indent.len()) / self.answer_step)
                .clamp(1, 2);
        } else if let (0, true, Some(indent)) = (steps, is_label(word), &level.label_indent) {
            return indent.clone();
        } else if level.is_label && steps == 0 && !matches!(word.text, "{" | "}") {
            steps = 1;
        }
        level.indent.clone() + &self.habits.step.repeat(steps)
    }

    fn note_level(&mut self, word: &Word, indent: &str) {
        let level = Level { indent: indent.to_owned(), ..Level::default() };
        self.levels.resize(word.depth + 1, level);
        let level = &mut self.levels[word.depth];
        (level.indent, level.is_label) = (indent.to_owned(), is_label(word));
        if level.is_label {
            level.label_indent = Some(indent.to_owned());
        }
    }

    fn shifted(&self, line: &str, from: usize, to: usize) -> String {
        let step = self.habits.step.as_str();
        let line = (to..from).fold(line, |line, _| line.strip_prefix(step).unwrap_or(line));
        step.repeat(to.saturating_sub(from)) + line
    }

    /// Finds a place for the comments of each old gap that was not kept.
    fn move_notes(&self, gaps: &mut [Gap<'a>]) {
        let mut places = vec![None; self.old.len()];
        for (at, origin) in self.origins.iter().enumerate() {
            origin.iter().for_each(|&origin| places[origin] = Some(at));
        }
        for (origin, old) in self.old.iter().enumerate() {
            if old.notes.is_empty() || places[origin].is_some_and(|at| self.keeps_gap(at)) {
                continue;
            }
            let after_last =
                places[..origin].iter().rev().flatten().next().map_or(0, |last| last + 1);
            let statement = (origin..self.old.len())
                .take_while(|&at| at == origin || !self.old[at].starts_statement);
            let with_statement = statement.filter_map(|at| places[at]).next();
            for note in &old.notes {
                let next_line =
                    |from: usize| (from..gaps.len()).find(|&at| !gaps[at].breaks.is_empty());
                let this_line =
                    |from: usize| (0..=from).rfind(|&at| !gaps[at].breaks.is_empty()).unwrap_or(0);
                let answered = self.place_in_answer(note, after_last);
                let trails =
                    next_line(answered.unwrap_or(after_last)).filter(|_| !note.starts_line);
                match (places[origin], trails) {
                    (Some(at), _) if !note.ends_line && note.text.starts_with("/*") => {
                        gaps[at].inline.push(note)
                    }
                    (_, Some(at)) => gaps[at].trailing.push(note),
                    _ => {
                        let at = answered.or(with_statement).or(next_line(after_last));
                        let at = this_line(at.unwrap_or(gaps.len() - 1));
                        gaps[at].above.push(note);
                    }
                }
            }
        }
    }

    /// The first changed gap from `start` in which the answer repeats `note`.
    fn place_in_answer(&self, note: &Note, start: usize) -> Option<usize> {
        let repeats = |at: usize| self.new[at].notes.iter().any(|other| other.text == note.text);
        (start..self.new.len()).find(|&at| !self.keeps_gap(at) && repeats(at))
    }
}

fn is_label(word: &Word) -> bool {
    matches!(word.text, "case" | "default")
}

fn has_blank_line(word: &Word) -> bool {
    word.gap
        .split_inclusive('\n')
        .skip(1)
        .any(|line| line.ends_with('\n') && line.trim().is_empty())
}
