//! New imports, fields, methods and types: those that the changed code needs, and no others.

use std::collections::HashSet;

use restitch_core::{Edit, Language, SourceFile, TextRange};
use restitch_ir::{File, Import, ImportKind, Name};
use restitch_knowledge::code_words;
use restitch_syntax::{TokenKind, tokens};

use super::Rewrite;
use super::fragment::{Fragment, is_shown};
use crate::Task;
use crate::answer::layout::Habits;
use crate::answer::merge::merge;
use crate::member::{Member, documented};

struct Addition<'a> {
    name: Name,
    code: &'a str,
    is_field: bool,
}

pub(super) fn edits(
    task: &Task,
    fragments: &[Fragment],
    unknown: &[(&Fragment, Member)],
    rewrites: &[Rewrite],
) -> Vec<Edit> {
    let members = unknown.iter().map(|(fragment, member)| Addition {
        name: member.name,
        code: fragment.code(member.range),
        is_field: member.method.is_none(),
    });
    let types = fragments.iter().flat_map(|fragment| {
        let new = fragment.declared_types().filter(|(_, ty)| !is_shown(task, ty.name));
        new.map(|(_, ty)| Addition {
            name: ty.name,
            code: fragment.code(ty.range),
            is_field: false,
        })
    });
    let mut offered: Vec<Addition> = members.chain(types).collect();
    let mut seen = HashSet::new();
    offered.retain(|addition| seen.insert(addition.code));

    let mut edits = Vec::new();
    let mut files: Vec<&Rewrite> = rewrites.iter().collect();
    files.sort_by_key(|rewrite| (rewrite.file.path() != task.file.path(), rewrite.file.path()));
    files.dedup_by_key(|rewrite| rewrite.file.path());
    for first in files {
        let file = &**first.file;
        let here = || rewrites.iter().filter(|rewrite| rewrite.file.path() == file.path());
        let focal = Member::around(file, first.range).filter(|_| file.path() != task.file.path());
        let anchor = focal.unwrap_or(task.target);
        let mut names: HashSet<&str> =
            here().flat_map(|rewrite| code_words(file.language(), rewrite.code)).collect();
        // A new supertype asks for methods that nothing here calls.
        let takes_all = here().any(|rewrite| rewrite.is_header);
        while let Some(at) =
            offered.iter().position(|new| takes_all || names.contains(new.name.as_str()))
        {
            let addition = offered.remove(at);
            names.extend(code_words(file.language(), addition.code));
            edits.push(insert_member(file, anchor, &addition));
        }
        edits.extend(insert_imports(task, file, fragments, &names));
    }
    edits
}

/// A field goes after the last field above `anchor`, or else above it; the rest go below it.
fn insert_member(file: &File, anchor: Member, addition: &Addition) -> Edit {
    let source = &file.source;
    let habits = Habits::of(source, anchor.range.start);
    let (indent, ending) = (source.indent_at(anchor.range.start), habits.line_ending);
    let code = merge(file.language(), "", addition.code, indent, &habits);
    if !addition.is_field {
        return Edit::insert(
            source,
            end_of_line(file, anchor.range.end),
            format!("{ending}{ending}{indent}{code}"),
        );
    }
    let is_field_above = |peer: &Member| {
        peer.owner == anchor.owner && peer.method.is_none() && peer.range.end <= anchor.range.start
    };
    match Member::all(file).into_iter().rfind(is_field_above) {
        Some(field) => Edit::insert(
            source,
            end_of_line(file, field.range.end),
            format!("{ending}{indent}{code}"),
        ),
        None => Edit::insert(
            source,
            documented(file, anchor.range).start,
            format!("{code}{ending}{ending}{indent}"),
        ),
    }
}

/// Past a comment that ends the line, but not past code.
fn end_of_line(file: &File, offset: u32) -> u32 {
    let end = file.source.line_range(file.source.line_of(offset)).map_or(offset, |line| line.end);
    let rest = file.source.slice(TextRange::new(offset, end)).trim();
    if rest.is_empty() || rest.starts_with("//") { end } else { offset }
}

fn insert_imports(
    task: &Task,
    file: &File,
    fragments: &[Fragment],
    names: &HashSet<&str>,
) -> Vec<Edit> {
    let source = &file.source;
    let is_global = |import: &Import| {
        file.path() == task.file.path()
            && import.kind == ImportKind::Namespace
            && task.level.style.opens(&import.path)
    };
    let offered = fragments.iter().flat_map(|fragment| {
        let needed = fragment
            .file
            .imports
            .iter()
            .filter(|import| is_needed(file, import, names) && !is_global(import));
        needed.map(|import| fragment.code(import.range))
    });
    let order =
        |line: &str| (!line.starts_with("using System"), line.trim_end_matches(';').to_owned());
    let mut lines: Vec<&str> = offered.collect();
    lines.sort_by_key(|line| order(line));
    lines.dedup();
    let ending = source.line_ending_at(0);
    let Some(first) = file.imports.first() else {
        let lines = lines.join(ending);
        return Vec::from_iter((!lines.is_empty()).then(|| match package_end(source) {
            Some(end) => {
                Edit::insert(source, end_of_line(file, end), format!("{ending}{ending}{lines}"))
            }
            None => Edit::insert(source, first_code(source), format!("{lines}{ending}{ending}")),
        }));
    };
    let indent = source.indent_at(first.range.start);
    // Past a directive, an import may hold for only some builds.
    let directive =
        file.directives.iter().find(|line| source.slice(**line).trim_start().starts_with("#if"));
    let plain =
        file.imports.iter().filter(|old| directive.is_none_or(|line| old.range.end < line.start));
    let insert = |line: &str| match plain
        .clone()
        .rfind(|old| order(source.slice(old.range)) < order(line))
    {
        Some(old) => Edit::insert(
            source,
            end_of_line(file, old.range.end),
            format!("{ending}{indent}{line}"),
        ),
        None => {
            let start =
                directive.map_or(first.range.start, |line| line.start.min(first.range.start));
            Edit::insert(source, start, format!("{line}{ending}{indent}"))
        }
    };
    lines.into_iter().map(insert).collect()
}

/// What a namespace holds is not known here, so one that the answer opens is taken on trust.
fn is_needed(file: &File, import: &Import, names: &HashSet<&str>) -> bool {
    let opened = |namespace: &str| {
        file.imports.iter().any(|old| old.kind == ImportKind::Namespace && old.path == namespace)
    };
    let is_used = match import.kind {
        ImportKind::Type(name) => {
            let package = import.path.rsplit_once('.').map_or("", |(package, _)| package);
            let is_visible =
                file.language() == Language::Java && (package == "java.lang" || opened(package));
            names.contains(name.as_str()) && !is_visible
        }
        ImportKind::StaticMember(name) => names.contains(name.as_str()),
        ImportKind::Namespace | ImportKind::StaticAll => true,
    };
    is_used && !file.imports.iter().any(|old| old.kind == import.kind && old.path == import.path)
}

fn package_end(source: &SourceFile) -> Option<u32> {
    let all = tokens(source.language(), source.text());
    let mut from = all.iter().skip_while(|token| {
        token.kind != TokenKind::Keyword || source.slice(token.range) != "package"
    });
    from.find(|token| source.slice(token.range) == ";").map(|token| token.range.end)
}

/// After a licence or `#define`, and before a doc comment.
fn first_code(source: &SourceFile) -> u32 {
    let all = tokens(source.language(), source.text());
    let first = all.iter().find(|token| match token.kind {
        TokenKind::Comment => {
            ["///", "/** "].iter().any(|doc| source.slice(token.range).starts_with(doc))
        }
        TokenKind::Directive => source.slice(token.range).starts_with("#if"),
        _ => true,
    });
    first.map_or(0, |token| token.range.start)
}
