//! Answers that give only the changed lines. They are turned into the whole members that they
//! change, and from there are read as any other.

use std::sync::Arc;

use restitch_core::TextRange;
use restitch_core::diff::edits_between;
use restitch_ir::File;
use restitch_knowledge::code_words;

use super::patch::Problem;
use crate::Task;
use crate::member::{Member, header};
use crate::text::abridge;

/// Line numbers are not read: models get them wrong, and the prompt has none.
#[derive(Default)]
struct Hunk<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
}

/// `blocks`, with the members that its diffs change in place of those.
pub(super) fn expanded(task: &Task, blocks: Vec<String>) -> Result<Vec<String>, Problem> {
    let (diffs, mut code): (Vec<_>, Vec<_>) = blocks.into_iter().partition(|it| is_diff(it));
    let mut files = vec![&task.file];
    for (file, _) in &task.focal {
        files.extend(files.iter().all(|known| known.path() != file.path()).then_some(file));
    }
    let mut changes = vec![Vec::new(); files.len()];
    for hunk in diffs.iter().flat_map(|diff| hunks(diff)) {
        // An import or a new member needs no place.
        if hunk.old.is_empty() {
            code.push(hunk.new.join("\n"));
            continue;
        }
        let (file, range) = locate(task, &files, &hunk.old)?;
        changes[file].push((range, hunk.new.join(files[file].source.line_ending_at(range.start))));
    }
    for (file, changes) in files.into_iter().zip(changes).filter(|(_, it)| !it.is_empty()) {
        code.extend(changed_members(file, changes)?);
    }
    Ok(code)
}

fn is_diff(block: &str) -> bool {
    let lines = || block.lines().filter(|line| !line.is_empty() && !is_header(line));
    // Code at the left margin may start with `++` or `--`, but not every line of it.
    lines().all(|line| line.starts_with([' ', '+', '-'])) && lines().any(|it| !it.starts_with(' '))
        || block.lines().any(|line| line.starts_with("@@"))
}

fn is_header(line: &str) -> bool {
    ["@@", "--- ", "+++ ", "diff ", "index ", "\\ "].iter().any(|start| line.starts_with(start))
}

fn hunks(diff: &str) -> Vec<Hunk<'_>> {
    let mut hunks = vec![Hunk::default()];
    for line in diff.lines() {
        if is_header(line) || matches!(line.trim(), "..." | "// ...") {
            hunks.push(Hunk::default());
            continue;
        }
        let Some(Hunk { old, new }) = hunks.last_mut() else { continue };
        let (added, removed) = (line.strip_prefix('+'), line.strip_prefix('-'));
        let text = added.or(removed).or(line.strip_prefix(' ')).unwrap_or(line);
        old.extend((added.is_none() && !text.trim().is_empty()).then_some(text));
        new.extend(removed.is_none().then_some(text));
    }
    hunks.retain(|hunk| hunk.old != hunk.new);
    hunks
}

/// Which file has the `old` lines, and where. The buggy lines go before the rest of their method,
/// and that before other code.
fn locate(task: &Task, files: &[&Arc<File>], old: &[&str]) -> Result<(usize, TextRange), Problem> {
    // By tokens, since the outline shows declarations without their layout and comments.
    let words = |line| code_words(task.file.language(), line);
    let wanted: Vec<_> = old.iter().map(|line| words(line)).collect();
    let mut found = Vec::new();
    for (at, file) in files.iter().enumerate() {
        let lines = (1..=file.source.line_count()).filter_map(|line| file.source.line_range(line));
        let lines = lines.filter(|&line| !file.source.slice(line).trim().is_empty());
        let lines: Vec<_> = lines.map(|line| (line, words(file.source.slice(line)))).collect();
        let runs = lines.windows(old.len()).filter(|run| run.iter().map(|it| &it.1).eq(&wanted));
        found.extend(runs.map(|run| (at, run[0].0.cover(run[old.len() - 1].0))));
    }
    let nearness = |&(file, range): &(usize, TextRange)| {
        [task.buggy_lines, task.target.range].map(|near| file == 0 && near.overlaps(range))
    };
    let best = found.iter().map(nearness).max();
    found.retain(|place| Some(nearness(place)) == best);
    let problem = match found[..] {
        [only] => return Ok(only),
        [] => "are not in the code",
        _ => "fit several places; add context",
    };
    Err(Problem::Unfit(format!("the diff's lines from `{}` {problem}", abridge(old[0], 80))))
}

/// The new imports, and each changed member within its type's header.
fn changed_members(
    file: &File,
    mut changes: Vec<(TextRange, String)>,
) -> Result<Vec<String>, Problem> {
    changes.sort();
    if changes.windows(2).any(|pair| pair[0].0.end > pair[1].0.start) {
        return Err(Problem::Unfit("two hunks of the diff overlap".to_owned()));
    }
    let mut text = file.source.text().to_owned();
    changes.iter().rev().for_each(|(range, new)| text.replace_range(range.as_usize(), new));
    let patched = restitch_syntax::lower(Arc::new(file.source.with_text(text)));
    let patched = patched.map_err(|error| Problem::Unfit(error.to_string()))?;
    if patched.syntax_errors.len() > file.syntax_errors.len() {
        return Err(Problem::Unfit(format!("{} would no longer parse", file.path())));
    }
    let (source, edits) = (&patched.source, edits_between(&patched.source, file.source.text()));
    let is_changed = |range: TextRange| {
        edits.iter().any(|edit| edit.range.start <= range.end && range.start <= edit.range.end)
    };
    let imports = patched.imports.iter().filter(|import| is_changed(import.range));
    let mut blocks: Vec<_> = imports.map(|import| source.slice(import.range).to_owned()).collect();
    let mut end = 0;
    for member in Member::all(&patched).into_iter().filter(|member| is_changed(member.range)) {
        // The members of an anonymous class come with the method around them.
        if member.range.end <= end {
            continue;
        }
        end = member.range.end;
        let code = source.slice(member.range);
        blocks.push(match member.is_top_level(&patched) {
            true => code.to_owned(),
            false => format!("{} {{\n{code}\n}}", source.slice(header(&patched, member.owner))),
        });
    }
    Ok(blocks)
}
