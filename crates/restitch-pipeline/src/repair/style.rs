//! Puts patches in the project's style before they are judged. Only the lines that a patch wrote
//! may change, whatever a formatter does to the rest.

use std::collections::BTreeMap;

use anyhow::Result;
use restitch_core::diff::{changed_lines, edits_between};
use restitch_core::{Edit, Fix, SourceFile, TextRange};
use restitch_engine::{Engine, guarded};
use restitch_knowledge::code_words;
use restitch_validate::Formatter;

use crate::Observer;

/// For each of some disjoint `fixes` its restyled form, unless it stays as it is.
pub(super) fn restyle(
    engine: &Engine,
    fixes: &[&Fix],
    formatter: &mut Formatter,
    observer: &dyn Observer,
) -> Result<Vec<Option<Fix>>> {
    let mut drafts = BTreeMap::new();
    for path in fixes.iter().flat_map(|fix| fix.files()) {
        drafts.entry(path).or_insert_with(|| Draft::new(engine.source(path)?, fixes));
    }
    for (path, draft) in drafts.iter_mut().filter_map(|(path, it)| Some((path, it.as_mut()?))) {
        let ((patched, written), level) = (draft.patched(), engine.snapshot().level(path));
        let restyled = guarded(|| restitch_rules::restyle_declarations(&patched, &written, &level));
        restyled.iter().flatten().for_each(|restyled| draft.adopt(restyled.text()));
    }
    let patched: Vec<_> = drafts.values().flatten().map(|draft| draft.patched().0).collect();
    let formatted = formatter.format(&patched)?;
    formatted.problems.iter().for_each(|problem| observer.warn(problem));
    for source in &formatted.sources {
        drafts.get_mut(source.path()).into_iter().flatten().for_each(|it| it.adopt(source.text()));
    }
    let changed = |path: &str| drafts.get(path)?.as_ref().filter(|draft| draft.is_changed);
    let restyled = |(number, fix): (usize, &&Fix)| {
        fix.files().find_map(changed)?;
        let kept = fix.edits().iter().filter(|edit| changed(&edit.file).is_none());
        let hunks = fix.files().filter_map(changed).flat_map(|draft| &draft.hunks);
        let own = hunks.filter(|(of, _)| *of == number).map(|(_, edit)| edit);
        fix.with_edits(kept.chain(own).cloned().collect()).ok()
    };
    Ok(fixes.iter().enumerate().map(restyled).collect())
}

/// One file under several patches.
#[derive(Clone)]
struct Draft<'a> {
    source: &'a SourceFile,
    /// The whole lines that each patch, by its number, replaces. They are sorted and disjoint.
    hunks: Vec<(usize, Edit)>,
    is_changed: bool,
}

impl<'a> Draft<'a> {
    /// `None` if two of the patches share a line.
    fn new(source: &'a SourceFile, fixes: &[&Fix]) -> Option<Self> {
        let lines: Vec<_> = source.text().split_inclusive('\n').collect();
        let ends = lines.iter().scan(0, |end, line| {
            *end += line.len() as u32;
            Some(*end)
        });
        let starts: Vec<_> = [0].into_iter().chain(ends).collect();
        let mut hunks = Vec::new();
        let edits_file = |(_, fix): &(_, &&Fix)| fix.files().any(|path| path == source.path());
        for (number, fix) in fixes.iter().enumerate().filter(edits_file) {
            let patched = fix.apply(source).ok()?;
            let new: Vec<_> = patched.text().split_inclusive('\n').collect();
            hunks.extend(changed_lines(source.text(), patched.text()).into_iter().map(|change| {
                let range = TextRange::new(starts[change.old.start], starts[change.old.end]);
                (number, Edit::replace(source, range, new[change.new].concat()))
            }));
        }
        hunks.sort_by_key(|(_, edit)| edit.range);
        let are_apart = hunks.windows(2).all(|pair| pair[0].1.range.end <= pair[1].1.range.start);
        are_apart.then_some(Self { source, hunks, is_changed: false })
    }

    /// The file with all patches, and where each hunk lies in that.
    fn patched(&self) -> (SourceFile, Vec<TextRange>) {
        let (mut text, mut written, mut copied) = (String::new(), Vec::new(), 0);
        for (_, edit) in &self.hunks {
            text += self.source.slice(TextRange::new(copied, edit.range.start));
            written.push(TextRange::new(text.len() as u32, (text.len() + edit.text.len()) as u32));
            text += &edit.text;
            copied = edit.range.end;
        }
        (self.source.with_text(text + &self.source.text()[copied as usize..]), written)
    }

    /// Takes from a `restyled` text of the patched file what lies within the hunks. Changes to the
    /// code itself may come in pairs, such as braces, so they are taken only if all lie within.
    fn adopt(&mut self, restyled: &str) {
        let (patched, language) = (self.patched().0, self.source.language());
        let restyled = restyled.replace("\r\n", "\n").replace('\n', self.source.line_ending_at(0));
        let edits = edits_between(&patched, &restyled);
        let is_layout = |edit: &&Edit| {
            edit.text.trim().is_empty() && patched.slice(edit.range).trim().is_empty()
        };
        let choices = [
            (edits.iter().collect(), &*restyled),
            (edits.iter().filter(is_layout).collect(), patched.text()),
        ];
        let chosen = choices.into_iter().find_map(|(edits, meaning): (Vec<_>, _)| {
            let draft = self.with(&edits);
            let result = draft.patched().0;
            let is_sound = code_words(language, result.text()) == code_words(language, meaning);
            (is_sound && result.encode().is_ok()).then_some(draft)
        });
        if let Some(draft) = chosen {
            *self = draft;
        }
    }

    /// With those of some sorted `edits` to the patched file that lie within a hunk.
    fn with(&self, edits: &[&Edit]) -> Self {
        let mut draft = self.clone();
        for ((_, hunk), written) in draft.hunks.iter_mut().zip(self.patched().1) {
            // What is inserted at its very end starts the next line, unless it is a blank line.
            let within = |edit: &&&Edit| {
                let is_blank_line = edit.text.trim().is_empty() && edit.text.ends_with('\n');
                written.contains(edit.range) && (edit.range.start < written.end || is_blank_line)
            };
            for edit in edits.iter().rev().filter(within) {
                let at = |offset: u32| (offset - written.start) as usize;
                hunk.text.replace_range(at(edit.range.start)..at(edit.range.end), &edit.text);
                draft.is_changed = true;
            }
        }
        draft
    }
}
