//! eWASH: the file around the buggy method, as its syntax hierarchy, by priority.

use std::collections::HashSet;
use std::fmt;

use restitch_core::TextRange;
use restitch_ir::{File, ImportKind, TypeIdx};
use restitch_knowledge::code_words;

use super::augmented::Budget;
use crate::Task;
use crate::member::{Member, doc_words, header};
use crate::text::{abridge, excerpt};

/// A longer field is shown without its value.
const LONGEST_FIELD: u32 = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    UsedImport,
    UsedField,
    CalledMethod,
    Import,
    Documentation,
    Field,
    Method,
}

struct Line {
    priority: Priority,
    offset: u32,
    /// How many of the types around the buggy method it stands in.
    depth: usize,
    text: String,
}

pub(super) struct Outline {
    waiting: Vec<Line>,
    chosen: Vec<Line>,
    /// Of the types around the buggy method, outermost first.
    headers: Vec<String>,
}

impl Outline {
    pub(super) fn of(task: &Task, focal_are_shown: bool) -> Self {
        let (file, target) = (&*task.file, task.target);
        let method = file.source.slice(target.range);
        let used: HashSet<&str> = code_words(file.language(), method).into_iter().collect();
        let mut types: Vec<TypeIdx> =
            std::iter::successors(Some(target.owner), |&ty| file[ty].outer).collect();
        types.retain(|&ty| !file[ty].body_range.is_empty());
        types.reverse();

        let mut waiting = Vec::new();
        for import in &file.imports {
            let priority = match import.kind {
                ImportKind::Type(name) | ImportKind::StaticMember(name) => {
                    used.contains(name.as_str()).then_some(Priority::UsedImport)
                }
                // What a namespace holds is not known here, but the runtime's own tell nothing.
                ImportKind::Namespace | ImportKind::StaticAll => {
                    let top = import.path.split('.').next();
                    (!matches!(top, Some("java" | "System"))).then_some(Priority::Import)
                }
            };
            let Some(priority) = priority else { continue };
            let text = file.source.slice(import.range).to_owned();
            waiting.push(Line { priority, offset: import.range.start, depth: 0, text });
        }
        waiting.extend(types.first().and_then(|&ty| summary(file, ty)));
        let is_focal = |member: Member| {
            task.focal.iter().any(|(other, focal)| other.path() == file.path() && *focal == member)
        };
        let mut members = Member::all(file);
        members.sort_by_key(|member| (member.range, !used.contains(member.name.as_str())));
        members.dedup_by_key(|member| member.range);
        for member in members {
            let Some(depth) = types.iter().position(|&ty| ty == member.owner) else { continue };
            if member.range == target.range
                || member.name.is_empty()
                || focal_are_shown && is_focal(member)
            {
                continue;
            }
            let priority = match (member.method.is_some(), used.contains(member.name.as_str())) {
                (false, true) => Priority::UsedField,
                (true, true) => Priority::CalledMethod,
                (false, false) => Priority::Field,
                (true, false) => Priority::Method,
            };
            let text = signature(file, member);
            waiting.push(Line { priority, offset: member.range.start, depth: depth + 1, text });
        }
        waiting.sort_by_key(|line| (line.priority, line.offset.abs_diff(target.range.start)));
        let headers = types.iter().map(|&ty| abridge(file.source.slice(header(file, ty)), 400));
        Self { waiting, chosen: Vec::new(), headers: headers.collect() }
    }

    /// The types' headers, and what the buggy method names.
    pub(super) fn add_essentials(&mut self, budget: &mut Budget) {
        if !budget.take(&self.headers.join(" { }\n")) {
            self.headers.clear();
            self.waiting.clear();
        }
        let count = self.waiting.partition_point(|line| line.priority <= Priority::CalledMethod);
        self.chosen.extend(self.waiting.drain(..count).filter(|line| budget.take(&line.text)));
    }

    pub(super) fn add_rest(&mut self, budget: &mut Budget) {
        self.chosen.extend(self.waiting.drain(..).filter(|line| budget.take(&line.text)));
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut chosen: Vec<&Line> = self.chosen.iter().collect();
        chosen.sort_by_key(|line| line.offset);
        let indent = |depth| "    ".repeat(depth);
        let mut lines = Vec::new();
        for depth in 0..=self.headers.len() {
            let here = chosen.iter().filter(|line| line.depth == depth);
            lines.extend(here.map(|line| indent(depth) + &line.text));
            lines.extend(
                self.headers.get(depth).map(|header| format!("{}{header} {{", indent(depth))),
            );
        }
        lines.extend((0..self.headers.len()).rev().map(|depth| indent(depth) + "}"));
        f.write_str(&lines.join("\n"))
    }
}

/// The start of a type's doc comment.
fn summary(file: &File, ty: TypeIdx) -> Option<Line> {
    let text = format!("// {}", doc_words(file, file[ty].range, 200)?);
    Some(Line { priority: Priority::Documentation, offset: file[ty].range.start, depth: 0, text })
}

/// A declaration on one line, without its body or a long value.
fn signature(file: &File, member: Member) -> String {
    let text = |range| {
        let mut code = excerpt(&file.source, range);
        for comment in file.comments.iter().filter(|comment| range.contains(**comment)) {
            code = code.replacen(file.source.slice(*comment).trim_end(), "", 1);
        }
        abridge(&code, 400)
    };
    match member.body(file) {
        Some(body) if member.method.is_some() || member.range.len() > LONGEST_FIELD => {
            let head = text(TextRange::new(member.range.start, body.start.max(member.range.start)));
            let head = head.split('{').next().unwrap_or_default();
            format!("{};", head.trim_end_matches("=>").trim_end_matches([' ', '=']))
        }
        _ => text(member.range),
    }
}
