//! A patch stays with its finding, and leaves the tests that judge it alone.

use std::collections::HashSet;

use restitch_analysis::Semantics;
use restitch_core::{Finding, Kind, Language};
use restitch_ir::MethodKind;
use restitch_rules::is_test;
use restitch_syntax::{TokenKind, tokens};

use super::change::holds;
use super::{Change, Member, Rejection};

pub(super) fn judge(change: &Change) -> Result<(), Rejection> {
    for path in change.patch.fix.files() {
        let holds_target = change.targets.iter().any(|target| target.location.file == path);
        let sides = [change.before.file(path), change.after.file(path)];
        if !holds_target && sides.into_iter().flatten().any(|file| is_test(file)) {
            return Err(Rejection(format!("it edits the tests in {path}")));
        }
    }
    let related = related_words(change);
    let Some(stray) = change.members.iter().find_map(|member| strays(change, member, &related))
    else {
        return Ok(());
    };
    let method = &stray.file[stray.member.index];
    let (name, path) = (stray.file.scope_name(method.range), stray.file.path());
    Err(Rejection(format!("it strays from the finding: it changes `{name}` in {path}")))
}

/// The old side of `member`, if the patch has no business changing it.
fn strays<'a>(
    change: &Change,
    member: &'a Member<'a>,
    related: &HashSet<String>,
) -> Option<&'a Semantics<'a>> {
    let old = member.old.as_ref()?;
    let method = &old.file[old.member.index];
    let code = |side| words(side, |kind| kind != TokenKind::Comment);
    let unchanged = member.new.as_ref().is_some_and(|new| code(old) == code(new));
    let on_trace =
        change.targets.iter().any(|target| places(target).any(|place| holds(old, place)));
    let names = words(old, |kind| kind == TokenKind::Identifier);
    let shares_subject = change.targets.iter().any(|target| {
        let site = target.scope.rsplit('.').next().unwrap_or_default();
        let subject =
            words_in(old.file.language(), &target.subject, |kind| kind == TokenKind::Identifier);
        // Other users of a field must follow when its type or its lock changes; callers, a signature.
        let is_field = |word: &&str| old.file.fields.iter().any(|(_, field)| field.name == **word);
        let same_type = target.kind == Kind::Race && target.location.file == old.file.path();
        same_type
            || names.contains(&site)
            || subject.iter().any(|word| is_field(word) && names.contains(word))
    });
    let owns = change.targets_kind(Kind::Leak)
        && ["close", "Dispose", "DisposeAsync"].contains(&method.name.as_str());
    let sets_up =
        method.kind == MethodKind::Constructor && names.iter().any(|name| related.contains(*name));
    let is_used = related.contains(method.name.as_str());
    (!(unchanged || on_trace || shares_subject || owns || sets_up || is_used)).then_some(old)
}

/// The names that the members around the targets and their traces use.
fn related_words(change: &Change) -> HashSet<String> {
    let mut related = HashSet::new();
    for place in change.targets.iter().flat_map(|target| places(target)) {
        let Some(file) = change.before.file(&place.file) else { continue };
        let around =
            file.method_at(place.range).map_or(place.range, |it| file[file.member_of(it)].range);
        let code = file.source.text().get(around.as_usize()).unwrap_or_default();
        let names = words_in(file.language(), code, |kind| kind == TokenKind::Identifier);
        related.extend(names.into_iter().map(String::from));
    }
    related
}

fn places(target: &Finding) -> impl Iterator<Item = &restitch_core::Location> {
    target.trace.iter().map(|step| &step.location).chain([&target.location])
}

fn words<'a>(member: &Semantics<'a>, wanted: fn(TokenKind) -> bool) -> Vec<&'a str> {
    let file = member.file;
    words_in(file.language(), file.source.slice(file[member.member.index].range), wanted)
}

fn words_in(language: Language, code: &str, wanted: fn(TokenKind) -> bool) -> Vec<&str> {
    let tokens = tokens(language, code).into_iter().filter(|token| wanted(token.kind));
    tokens.map(|token| &code[token.range.as_usize()]).collect()
}
