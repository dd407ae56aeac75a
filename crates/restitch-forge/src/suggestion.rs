//! A patch as one block of lines that a forge replaces with one click.

use restitch_core::Encoding;
use restitch_core::diff::changed_lines;

use crate::Forge;
use crate::hunks::Hunks;
use crate::markdown::{fenced, is_unprintable};
use crate::review::Patched;

/// GitLab's suggestions reach this many lines above, and below, the line that they stand on.
const GITLAB_REACH: u32 = 100;
const LONGEST_TEXT: usize = 30_000;

/// Lines of the head commit's file, from 1.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    pub(crate) first: u32,
    pub(crate) last: u32,
    /// The length of the last line in UTF-16 units, without its ending.
    pub(crate) last_length: usize,
}

#[derive(Debug)]
pub(crate) struct Suggestion {
    pub(crate) span: Span,
    /// Whole lines, with the file's endings.
    text: String,
}

impl Suggestion {
    /// Fails, with the reason, unless accepting it is sure to give the patched file.
    pub(crate) fn of(file: &Patched, hunks: &Hunks, forge: Forge) -> Result<Self, &'static str> {
        let (before, after) = (file.before.text(), file.after.text());
        let (old, new) = (lines(before), lines(after));
        let changes = changed_lines(before, after);
        let (first, last) = changes.first().zip(changes.last()).ok_or("it changes no line")?;
        // A block must stand on a line, and what an empty block does is not documented: so a patch
        // that only adds or only deletes takes in a neighbouring line.
        let widened = |(above, below): (usize, usize)| {
            let start = first.old.start.checked_sub(above)?;
            let replaced = old.get(start..last.old.end + below).filter(|it| !it.is_empty())?;
            let replacement = new.get(start..last.new.end + below)?;
            let span = Span::over(start, replaced);
            let has_text = replacement.iter().any(|line| !line.trim().is_empty());
            (has_text && hunks.show(span.first, span.last)).then_some((span, replaced, replacement))
        };
        let choices = [(0, 0), (1, 0), (0, 1), (2, 0), (0, 2)].into_iter().filter_map(widened);
        let is_barred = |span: &Span| {
            forge == Forge::GitHub && hunks.has_deletion_within(span.first, span.last)
        };
        let (span, replaced, replacement) = (choices.min_by_key(|(span, ..)| is_barred(span)))
            .ok_or("it does not lie within one hunk of the diff")?;
        if is_barred(&span) {
            return Err(
                "it spans a line that the branch deletes or changes, which GitHub cannot apply",
            );
        }

        match file.before.encoding() {
            Encoding::Utf8 => {}
            Encoding::Utf8WithMark if span.first > 1 => {}
            Encoding::Utf8WithMark => return Err("it would drop the byte order mark"),
            _ => return Err("the file is not UTF-8"),
        }
        let same_ending = |line: &&str| ending(line).is_some() && ending(line) == ending(old[0]);
        if !replaced.iter().chain(replacement).all(same_ending) || has_lone_return(before) {
            return Err("a suggestion would not keep the line endings");
        }
        let suggestion = Self { span, text: replacement.concat() };
        suggestion.obstacle(forge).map_or(Ok(suggestion), Err)
    }

    pub(crate) fn block(&self, forge: Forge) -> String {
        // These two keep the ending of the last line that they replace.
        let bare_end =
            || self.text.strip_suffix("\r\n").map_or(self.text.clone(), |it| format!("{it}\n"));
        match forge {
            Forge::GitHub => fenced("suggestion", &self.text),
            Forge::AzureDevOps => fenced("suggestion", &bare_end()),
            Forge::GitLab => {
                let line = self.span.gitlab_line();
                let (above, below) = (line - self.span.first, self.span.last - line);
                fenced(&format!("suggestion:-{above}+{below}"), &bare_end())
            }
        }
    }

    fn obstacle(&self, forge: Forge) -> Option<&'static str> {
        let is_quick_action = |line: &str| {
            line.strip_prefix('/').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
        };
        let (acts, is_out_of_reach) = match forge {
            Forge::GitHub => (false, false),
            Forge::AzureDevOps => (self.text.contains("@<"), false),
            Forge::GitLab => (
                self.text.lines().any(is_quick_action),
                self.span.last - self.span.first > 2 * GITLAB_REACH,
            ),
        };
        if is_out_of_reach || self.text.len() > LONGEST_TEXT {
            Some("it is too long")
        } else if acts || self.text.lines().any(|line| line.contains(is_unprintable)) {
            Some("it holds text that a comment would not keep as text")
        } else {
            None
        }
    }
}

impl Span {
    pub(crate) fn line(text: &str, line: u32) -> Option<Self> {
        let index = (line as usize).checked_sub(1)?;
        Some(Self::over(index, lines(text).get(index..=index)?))
    }

    pub(crate) fn gitlab_line(self) -> u32 {
        self.last.min(self.first + GITLAB_REACH)
    }

    fn over(start: usize, lines: &[&str]) -> Self {
        let last_line = lines.last().map_or("", |line| line.trim_end_matches(['\r', '\n']));
        Self {
            first: start as u32 + 1,
            last: (start + lines.len()) as u32,
            last_length: last_line.encode_utf16().count(),
        }
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn ending(line: &str) -> Option<&'static str> {
    ["\r\n", "\n"].into_iter().find(|ending| line.ends_with(ending))
}

/// Git does not count one as a line break, and editors do.
fn has_lone_return(text: &str) -> bool {
    text.split('\r').skip(1).any(|rest| !rest.starts_with('\n'))
}
