//! Matching the declarations in an answer with those of the project.

mod additions;
mod fragment;

use std::collections::HashSet;
use std::sync::Arc;

use restitch_core::diff::edits_between;
use restitch_core::{Edit, Fix, Generator, Safety, TextRange};
use restitch_ir::{File, TypeIdx};
use restitch_knowledge::code_words;

use self::fragment::Fragment;
use super::layout::{Habits, words};
use super::merge::{keys, merge};
use crate::Task;
use crate::member::{Member, header};

const TITLE: &str = "Apply the model's patch";

/// From the least telling to the most.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(super) enum Problem {
    #[error("the answer holds no method of this code")]
    NoCode,
    #[error("the answer is not a whole, well-formed method (at `{0}`)")]
    Syntax(String),
    #[error("the answer changes nothing")]
    Unchanged,
    #[error("the answer leaves out part of the method (at `{0}`)")]
    Elided(String),
    #[error("the answer cannot be applied: {0}")]
    Unfit(String),
}

/// A declaration of the project, and the answer's text for it.
struct Rewrite<'a> {
    file: &'a Arc<File>,
    range: TextRange,
    code: &'a str,
    is_header: bool,
}

pub(super) fn fix(task: &Task, blocks: &[String]) -> Result<Fix, Problem> {
    let (mut fragments, mut problem) = (Vec::new(), Problem::NoCode);
    for block in blocks {
        match Fragment::parse(task, block) {
            Ok(fragment) => fragments.push(fragment),
            Err(found) => problem = problem.max(found),
        }
    }
    let (mut rewrites, mut unknown) = (Vec::new(), Vec::new());
    for fragment in &fragments {
        rewrites.extend(widened_header(task, fragment));
        for member in fragment.members(task) {
            let Some((file, old)) = counterpart(task, fragment, member) else {
                unknown.push((fragment, member));
                continue;
            };
            let code = fragment.code(member.range);
            if !is_changed(file, old, fragment, member) {
                problem = problem.max(Problem::Unchanged);
            } else if let Some(comment) = elision(file, old, code) {
                return Err(Problem::Elided(comment));
            } else {
                rewrites.push(Rewrite { file, range: old.range, code, is_header: false });
            }
        }
    }
    // Of two versions of one method, the second is an alternative.
    let mut taken: Vec<Rewrite> = Vec::new();
    for rewrite in rewrites {
        if !taken.iter().any(|first| {
            first.file.path() == rewrite.file.path() && first.range.overlaps(rewrite.range)
        }) {
            taken.push(rewrite);
        }
    }
    if taken.is_empty() {
        return Err(problem);
    }
    let mut edits: Vec<Edit> = taken.iter().flat_map(Rewrite::edits).collect();
    edits.extend(additions::edits(task, &fragments, &unknown, &taken));
    let fix = Fix::new(TITLE, Safety::Review, Generator::Model, edits);
    let fix = fix.map_err(|error| Problem::Unfit(error.to_string()))?;
    taken.iter().try_for_each(|rewrite| check_fit(rewrite.file, &fix))?;
    Ok(fix)
}

impl Rewrite<'_> {
    fn edits(&self) -> Vec<Edit> {
        let (source, start) = (&self.file.source, self.range.start);
        let old = source.with_text(source.slice(self.range).to_owned());
        let habits = Habits::of(source, start);
        let new = merge(source.language(), old.text(), self.code, source.indent_at(start), &habits);
        let moved = |range: TextRange| TextRange::new(start + range.start, start + range.end);
        let edits = edits_between(&old, &new).into_iter();
        edits.map(|edit| Edit { range: moved(edit.range), ..edit }).collect()
    }
}

/// The project's declaration that `member` of the answer stands for. Only the buggy method's file
/// and the focal methods were shown, so only those can be meant.
fn counterpart<'a>(
    task: &'a Task,
    fragment: &Fragment,
    member: Member,
) -> Option<(&'a Arc<File>, Member)> {
    let (file, target) = (&task.file, task.target);
    let owners: Vec<TypeIdx> =
        std::iter::successors(Some(target.owner), |&ty| file[ty].outer).collect();
    let stated_owner = fragment.owner_name(member);
    let peers = Member::all(file).into_iter().filter(|peer| {
        stated_owner.is_some() || owners.contains(&peer.owner) || target.range.contains(peer.range)
    });
    let focal = task.focal.iter().map(|(file, member)| (file, *member));
    let known = [(file, target)].into_iter().chain(peers.map(|peer| (file, peer))).chain(focal);
    let namesakes: Vec<_> = known
        .filter(|(_, old)| {
            old.name == member.name && old.method.is_some() == member.method.is_some()
        })
        .filter(|(file, old)| stated_owner.is_none_or(|name| file[old.owner].name == name))
        .collect();
    let parameters = member.parameters(&fragment.file);
    let same = namesakes.iter().find(|(file, old)| old.parameters(file) == parameters);
    // The buggy method with other parameters is still that method, unless both are in the answer.
    let namesakes_in_answer =
        fragment.members(task).filter(|other| other.name == member.name).count();
    let reshaped = namesakes.first().filter(|(_, old)| *old == target && namesakes_in_answer == 1);
    same.or(reshaped).copied()
}

/// Models repeat the outline too, whose declarations lack their bodies and long values.
fn is_changed(file: &File, old: Member, fragment: &Fragment, new: Member) -> bool {
    let keys_of = |code| keys(&words(file.language(), code));
    let (before, after) =
        (keys_of(file.source.slice(old.range)), keys_of(fragment.code(new.range)));
    let is_outline = match new.method {
        Some(_) => new.body(&fragment.file).is_none(),
        None => after.split_last().is_some_and(|(_, head)| before.starts_with(head)),
    };
    before != after && !is_outline
}

/// A new comment such as `// ... rest unchanged` in a method that has become shorter.
fn elision(file: &File, old: Member, code: &str) -> Option<String> {
    let (language, before) = (file.language(), file.source.slice(old.range));
    let kept: HashSet<&str> = code_words(language, code).into_iter().collect();
    let loses_code = code_words(language, before).iter().any(|word| !kept.contains(word));
    let answer = words(language, code);
    let comments = answer.iter().flat_map(|word| &word.notes).map(|note| note.text);
    let mut added = comments.filter(|comment| loses_code && !before.contains(comment));
    let signs = ["...", "…", "rest of", "unchanged", "existing code", "as before", "omitted"];
    added
        .find(|comment| signs.iter().any(|sign| comment.to_lowercase().contains(sign)))
        .map(str::to_owned)
}

/// The answer's header for the buggy method's type, if it only adds supertypes: `IDisposable`, say.
fn widened_header<'a>(task: &'a Task, fragment: &'a Fragment) -> Option<Rewrite<'a>> {
    let (file, owner) = (&task.file, task.target.owner);
    let (new, _) = fragment.declared_types().find(|(_, ty)| ty.name == file[owner].name)?;
    let (range, code) = (header(file, owner), fragment.code(header(&fragment.file, new)));
    let (before, after) =
        (code_words(file.language(), file.source.slice(range)), code_words(file.language(), code));
    let is_wider = fragment.file[new].supertypes.len() > file[owner].supertypes.len();
    (is_wider && after.starts_with(&before)).then_some(Rewrite {
        file,
        range,
        code,
        is_header: true,
    })
}

fn check_fit(file: &File, fix: &Fix) -> Result<(), Problem> {
    let unfit = |error: &dyn std::fmt::Display| Problem::Unfit(error.to_string());
    let patched = fix.apply(&file.source).map_err(|error| unfit(&error))?;
    patched.encode().map_err(|error| unfit(&error))?;
    let patched = restitch_syntax::lower(Arc::new(patched)).map_err(|error| unfit(&error))?;
    if patched.syntax_errors.len() > file.syntax_errors.len() {
        return Err(unfit(&format_args!("{} would no longer parse", file.path())));
    }
    Ok(())
}
