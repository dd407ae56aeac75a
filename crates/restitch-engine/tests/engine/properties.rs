//! What holds for every seed, however its author names things and lays them out.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use restitch_core::{Finding, LanguageLevel, TextRange};
use restitch_engine::Engine;
use restitch_ir::{ExprKind, FieldKind, File, MethodKind, Modifiers};
use restitch_syntax::{Token, TokenKind, tokens};
use restitch_testkit::fuzz::{Rng, pick};
use restitch_testkit::seeds::{self, Seed};

use crate::{engine, findings};

/// The seeds that parse, each analysed alone.
pub(crate) static SEEDS: LazyLock<Vec<(Seed, Engine)>> = LazyLock::new(|| {
    let analysed = seeds::all().into_iter().map(|seed| {
        let engine = engine(&[(&seed.path, &seed.text)]);
        (seed, engine)
    });
    analysed.filter(|(_, engine)| engine.skipped().is_empty()).collect()
});

/// A name that states an intent, such as `keepOpen` or `cache`, may quiet a finding. No other
/// name matters, and none makes a finding.
#[test]
fn renaming_changes_no_finding() {
    for_all_seeds(|seed, before| {
        let (own, mut random) = (places(before), seed.random());
        let [first, second] = [["v", "größe"], ["_w", "値"]].map(|it| *pick(&mut random, &it));
        let text = renamed(only_file(before), first);
        let plain = places(&engine(&[(&seed.path, &text)]));
        if plain != own && plain.is_superset(&own) {
            let other = renamed(only_file(before), second);
            return same(plain, places(&engine(&[(&seed.path, &other)])), &other);
        }
        same(own, plain, &text)
    });
}

#[test]
fn reformatting_changes_no_finding_or_fingerprint_and_every_patch_parses() {
    for_all_seeds(|seed, before| {
        let text = reformatted(only_file(before), &mut seed.random());
        let after = engine(&[(&seed.path, &text)]);
        same(places(before), places(&after), &text)?;
        let prints = |engine| findings(engine).into_iter().map(|it| it.fingerprint).collect();
        // A comment inside the faulty expression is part of its fingerprint.
        if only_file(before).comments.len() == only_file(&after).comments.len() {
            same(prints(before), prints(&after), &text)?;
        }
        findings(&after).iter().try_for_each(|finding| patches_parse(&after, finding))
    });
}

/// Whether each rewrite of `finding` gives code that parses.
pub(crate) fn patches_parse(engine: &Engine, finding: &Finding) -> Result<(), String> {
    let fixes = restitch_rules::rewrites(engine.analysis(), finding, LanguageLevel::default());
    for fix in fixes.unwrap_or_default() {
        let after = fix.apply(&only_file(engine).source).map_err(|error| error.to_string())?;
        let after = restitch_syntax::lower(after.into()).map_err(|error| error.to_string())?;
        if let Some(error) = after.syntax_errors.first() {
            let (line, text) = (after.source.line_of(error.start), after.source.text());
            return Err(format!("\"{}\" breaks line {line} of:\n{text}", fix.title));
        }
    }
    Ok(())
}

pub(crate) fn only_file(engine: &Engine) -> &File {
    engine.files().next().unwrap()
}

fn for_all_seeds(holds: impl Fn(&Seed, &Engine) -> Result<(), String>) {
    let failure = |(seed, engine): &(Seed, Engine)| {
        Some(format!("{}: {}\n", seed.path, holds(seed, engine).err()?))
    };
    let failures: Vec<_> = SEEDS.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}{} seeds fail", failures.join("\n"), failures.len());
}

fn same<T: Ord + std::fmt::Debug>(
    before: BTreeSet<T>,
    after: BTreeSet<T>,
    text: &str,
) -> Result<(), String> {
    let lost: Vec<_> = before.difference(&after).collect();
    let gained: Vec<_> = after.difference(&before).collect();
    (before == after)
        .then_some(())
        .ok_or_else(|| format!("lost {lost:?}, gained {gained:?}:\n{text}"))
}

/// Each finding's rule, after the number of tokens of code before it.
fn places(engine: &Engine) -> BTreeSet<(usize, String)> {
    let mut code = all_tokens(only_file(engine));
    code.retain(|token| token.kind != TokenKind::Comment);
    let place = |finding: Finding| {
        (code.partition_point(|it| it.range.start < finding.location.range.start), finding.rule)
    };
    let skipped = engine.skipped().into_iter().map(|it| (0, it.reason));
    findings(engine).into_iter().map(place).chain(skipped).collect()
}

fn all_tokens(file: &File) -> Vec<Token> {
    tokens(file.language(), file.source.text())
}

/// With new names for the locals, parameters and private fields that nothing else is named as.
fn renamed(file: &File, prefix: &str) -> String {
    let text = |range: TextRange| file.source.slice(range);
    let is_private = |modifiers: Modifiers| modifiers.has(Modifiers::PRIVATE);
    let fields = file.fields.iter().map(|(_, field)| field);
    let fields = fields.filter(|it| it.kind == FieldKind::Field && is_private(it.modifiers));
    // A primary constructor's parameters are members too.
    let locals = file.locals.iter().map(|(_, local)| local);
    let locals = locals.filter(|it| {
        file[it.method].kind != MethodKind::Constructor || file[it.method].body.is_some()
    });
    let declared: Vec<_> =
        fields.map(|it| it.name_range).chain(locals.map(|it| it.name_range)).collect();
    let mut ends: HashSet<u32> = declared.iter().map(|range| range.end).collect();
    ends.extend(file.exprs.iter().filter_map(|(_, expr)| match expr.kind {
        ExprKind::Local(_) | ExprKind::Name(_) => Some(expr.range.end),
        ExprKind::Member { object, .. } if matches!(file[object].kind, ExprKind::This(_)) => {
            Some(expr.range.end)
        }
        _ => None,
    }));
    let all = all_tokens(file);
    let has_lombok = all.iter().any(|token| text(token.range) == "lombok");
    let is_getter = |word: &str, field: &str| {
        has_lombok && word.strip_prefix("get").is_some_and(|it| it.eq_ignore_ascii_case(field))
    };
    let is_elsewhere = |name: &str| {
        all.iter().any(|token| match token.kind {
            // Lombok names a getter after its field.
            TokenKind::Identifier if is_getter(text(token.range), name) => true,
            TokenKind::Identifier => text(token.range) == name && !ends.contains(&token.range.end),
            // As in `@GuardedBy("lock")`.
            _ => text(token.range).trim_matches('"').trim_start_matches("this.") == name,
        })
    };
    let names = declared.iter().map(|&range| text(range));
    let names: BTreeSet<_> =
        names.filter(|name| !matches!(*name, "" | "_") && !is_elsewhere(name)).collect();
    let mut new = file.source.text().to_owned();
    for token in all.iter().rev().filter(|token| token.kind == TokenKind::Identifier) {
        if let Some(index) = names.iter().rev().position(|name| *name == text(token.range)) {
            new.replace_range(token.range.as_usize(), &format!("{prefix}{index}"));
        }
    }
    new
}

/// The same tokens with other white space and further comments between them.
pub(crate) fn reformatted(file: &File, random: &mut Rng) -> String {
    const STYLES: [&[&str]; 4] = [
        &[" "],
        &["\r\n"],
        &[" ", " ", " ", "  ", "\t", "\n", "\r\n\t", "\n\n      "],
        &[" ", " ", " ", " ", " ", "\n  ", " /* é; */ ", " // { \"\n"],
    ];
    let (text, style) = (file.source.text(), *pick(random, &STYLES));
    let is_interpolated = |at: u32| {
        let mut around =
            file.exprs.iter().filter(|(_, it)| it.range.start < at && at < it.range.end);
        around.any(|(_, it)| matches!(it.kind, ExprKind::Interpolated(_)))
    };
    let all = all_tokens(file);
    let mut new = String::new();
    for (token, next) in all.iter().zip(all.iter().skip(1).chain(all.last())) {
        let [word, next_word] = [token, next].map(|it| file.source.slice(it.range));
        let gap = text.get(token.range.end as usize..next.range.start as usize).unwrap_or("\n");
        let is_bound_to_line = [token, next].iter().any(|it| it.kind == TokenKind::Directive)
            || word.starts_with("//")
            || next_word.starts_with("// restitch");
        let may_part = !gap.is_empty()
            || random.u8(..4) == 0 && [word, next_word].iter().any(|it| "(){};,.".contains(it));
        let is_free = may_part && !is_bound_to_line && !is_interpolated(token.range.end);
        new += word;
        new += if is_free { *pick(random, style) } else { gap };
    }
    new
}
