//! A task whose fix is known, as an example to train on.

use restitch_core::diff::changes;
use restitch_core::{Declined, TextRange};
use restitch_knowledge::Entry;

use crate::text::{fenced, outdent};
use crate::{Answer, Finish, Input, Prompt, Reading, Task};

impl Task {
    /// Puts the markers around the lines that `fix` changes. New lines count for the line after
    /// them, since a guard goes before the use.
    pub fn mark_changes(&mut self, fix: &Entry) -> Result<(), Declined> {
        let (source, whole) = (&self.file.source, self.target.range);
        let fixed = self.fixed(fix)?;
        let old: Vec<&str> = source.slice(whole).lines().map(str::trim).collect();
        let new: Vec<&str> = fixed.lines().map(str::trim).collect();
        let mut changes = changes(&old, &new);
        changes.retain(|change| {
            let mut lines = old[change.old.clone()].iter().chain(&new[change.new.clone()]);
            lines.any(|line| !line.is_empty())
        });
        let (Some(first), Some(last)) = (changes.first(), changes.last()) else { return Ok(()) };
        let line = |index: usize| {
            let number = source.line_of(whole.start) + index.min(old.len() - 1) as u32;
            source.line_range(number).unwrap_or(whole)
        };
        let start = line(first.old.start).start;
        let start = start + source.indent_at(start).len() as u32;
        let end = line(last.old.end.saturating_sub(1).max(first.old.start)).end;
        let within = |offset: u32| offset.clamp(whole.start, whole.end);
        self.buggy_lines = TextRange::new(within(start), within(end));
        Ok(())
    }

    /// What a model should say to `prompt`. It is known to read back as a patch.
    pub fn answer(&self, prompt: &Prompt, fix: &Entry) -> Result<String, Declined> {
        let indent = self.file.source.indent_at(self.target.range.start);
        let method = outdent(&self.fixed(fix)?, indent);
        let text = match (&prompt.input, method.strip_prefix(&prompt.stem)) {
            (Input::Chat(_), _) => fenced(self.file.language(), &method),
            (Input::Completion(_), Some(rest)) => rest.to_owned(),
            (Input::Completion(_), None) => {
                return Err(Declined::because("the fix changes code that the prompt dictates"));
            }
        };
        let answer = Answer { text, log_probability: None, finish: Finish::Complete };
        match self.read(prompt, &answer) {
            Reading::Patch(_) => Ok(answer.text),
            Reading::FalseFinding(problem) | Reading::Unusable(problem) => {
                Err(Declined(format!("the fix would be refused as an answer: {problem}")))
            }
        }
    }

    /// The target with the fix in it. The fixed method may be that of a class within the target.
    fn fixed(&self, fix: &Entry) -> Result<String, Declined> {
        let unix = |text: &str| text.trim().replace("\r\n", "\n");
        let target = unix(self.file.source.slice(self.target.range));
        let (before, after) = (unix(&fix.before), unix(&fix.after));
        match target.contains(&before) {
            true => Ok(target.replacen(&before, &after, 1)),
            false => Err(Declined::because("the report lies outside the method that was fixed")),
        }
    }
}
