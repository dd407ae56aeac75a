//! What can be told from the patched files alone: they parse, and nothing in them was muted.

use std::sync::Arc;

use rayon::prelude::*;
use restitch_core::{Fix, Generator, Safety, TextRange};
use restitch_ir::File;
use restitch_suppress::Suppression;
use restitch_suppress::{is_generated, marked_ranges};

use super::{Rejection, Verdict, abridged, surplus};
use restitch_engine::Engine;
use restitch_engine::lower;

/// Comments and annotations that silence other analyzers, in lower case.
const MUTING_WORDS: [&str; 6] =
    ["nosonar", "nopmd", "nosemgrep", "@infer-ignore", "noinspection", "resharper disable"];

/// The verdict on each of `fixes`, of which no two clash. Rewrites seldom fail, so they are first
/// tried all at once, which parses each file once and not once for each.
pub(super) fn judge_all(engine: &Engine, fixes: &[&Fix]) -> Vec<Verdict> {
    let is_rewrite = |fix: &Fix| fix.generator == Generator::Rewrite;
    let edits = fixes.iter().filter(|it| is_rewrite(it)).flat_map(|it| it.edits()).cloned();
    let all = Fix::new("", Safety::Review, Generator::Rewrite, edits.collect());
    let all_pass = all.is_ok_and(|all| judge(engine, &all).is_ok());
    let verdict =
        |fix: &&Fix| if all_pass && is_rewrite(fix) { Ok(Vec::new()) } else { judge(engine, fix) };
    fixes.par_iter().map(verdict).collect()
}

pub(super) fn judge(engine: &Engine, fix: &Fix) -> Verdict {
    let mut warnings = Vec::new();
    for path in fix.files() {
        let unfit = |reason: String| Rejection(format!("it does not fit {path}: {reason}"));
        let before = engine.file(path).ok_or_else(|| unfit("the file was not analysed".into()))?;
        let source = fix.apply(&before.source).map_err(|error| unfit(error.to_string()))?;
        source.encode().map_err(|error| unfit(error.to_string()))?;
        let after = lower(Arc::new(source)).map_err(unfit)?;
        parses(before, &after)?;
        mutes_nothing(before, &after)?;
        keeps_directives(before, &after)?;
        if let Some(comment) = lost_comment(before, &after) {
            let loss = abridged(&format!("it drops the comment `{comment}`"));
            // A person may mean to reword a comment; a generator has no call to.
            if fix.generator != Generator::User {
                return Err(Rejection(loss));
            }
            warnings.push(loss);
        }
    }
    Ok(warnings)
}

fn parses(before: &File, after: &File) -> Result<(), Rejection> {
    let broken = |file: &File| file.methods.iter().filter(|(_, method)| method.has_errors).count();
    if after.syntax_errors.len() <= before.syntax_errors.len() && broken(after) <= broken(before) {
        return Ok(());
    }
    let old = texts(before, &before.syntax_errors);
    let new = after.syntax_errors.iter().find(|&&error| !old.contains(&after.source.slice(error)));
    let place = new.or(after.syntax_errors.first()).map(|error| after.source.line_of(error.start));
    let place = place.map(|line| format!(" at line {line}")).unwrap_or_default();
    Err(Rejection(format!("the patched {} has a syntax error{place}", after.path())))
}

fn mutes_nothing(before: &File, after: &File) -> Result<(), Rejection> {
    match surplus(mutings(after), mutings(before)).first() {
        Some(name) => {
            Err(Rejection(format!("it adds a suppression (`{name}`), which fixes nothing")))
        }
        None => Ok(()),
    }
}

fn mutings(file: &File) -> Vec<String> {
    let suppressions = Suppression::all_in(file);
    // A cast that a patch must write may need these; they hide none of our kinds.
    let names = suppressions.iter().map(Suppression::name);
    let mut found: Vec<_> =
        names.filter(|name| !["unchecked", "rawtypes"].contains(name)).map(String::from).collect();
    for comment in texts(file, &file.comments).into_iter().map(str::to_lowercase) {
        found.extend(
            MUTING_WORDS.into_iter().filter(|word| comment.contains(word)).map(String::from),
        );
    }
    if is_generated(file) || marked_ranges(file).next().is_some() {
        found.push("generated".to_owned());
    }
    found
}

fn keeps_directives(before: &File, after: &File) -> Result<(), Rejection> {
    let trimmed =
        |file| texts(file, &file.directives).into_iter().map(str::trim).collect::<Vec<_>>();
    let (old, new) = (trimmed(before), trimmed(after));
    if let Some(lost) = surplus(old.clone(), new.clone()).first() {
        return Err(Rejection(format!("it drops the directive `{lost}`")));
    }
    match surplus(new, old).iter().find(|added| !added.contains("region")) {
        Some(added) => {
            Err(Rejection(format!("it adds `{added}`, which can hide code or warnings")))
        }
        None => Ok(()),
    }
}

fn lost_comment(before: &File, after: &File) -> Option<String> {
    let words = |file| {
        let comments = texts(file, &file.comments).into_iter();
        comments.map(|comment| comment.split_whitespace().collect::<Vec<_>>()).collect()
    };
    Some(surplus(words(before), words(after)).first()?.join(" "))
}

fn texts<'a>(file: &'a File, ranges: &[TextRange]) -> Vec<&'a str> {
    ranges.iter().map(|&range| file.source.slice(range)).collect()
}
