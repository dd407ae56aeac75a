//! Slow uses of libraries. Each rule is a [`Family`]; this module decides where they are tried.

mod boxed_accumulator;
mod case_folded_comparison;
mod check_before_change;
mod concat_in_append;
mod count_for_any;
mod eager_log_message;
mod emptiness;
mod front_removal;
mod key_lookup_in_loop;
mod linq_search;
mod list_search_in_loop;
mod loops;
mod needless_copy;
mod needless_substring;
mod proof;
mod relevance;
mod repeated_lookup;
mod repeated_regex;
mod shapes;
mod sort_for_first;
mod split_for_first;
mod spot;
mod string_concat_in_loop;

use std::collections::HashSet;

use restitch_analysis::{Analysis, FileId};
use restitch_core::{Declined, Finding, Fix, Kind, LanguageLevel, Origin, TextRange};
use restitch_ir::{ExprId, File};

use crate::Rule;
use crate::fault_text::finding_at;
use loops::LoopRanges;
use relevance::FEW_ROUNDS;
use spot::{Purpose, Spot};

const FAMILIES: &[&Family] = &[
    &boxed_accumulator::FAMILY,
    &case_folded_comparison::FAMILY,
    &check_before_change::FAMILY,
    &concat_in_append::FAMILY,
    &count_for_any::FAMILY,
    &eager_log_message::FAMILY,
    &front_removal::FAMILY,
    &key_lookup_in_loop::FAMILY,
    &linq_search::FAMILY,
    &list_search_in_loop::FAMILY,
    &needless_copy::FAMILY,
    &needless_substring::FAMILY,
    &repeated_lookup::FAMILY,
    &repeated_regex::FAMILY,
    &sort_for_first::FAMILY,
    &split_for_first::FAMILY,
    &string_concat_in_loop::FAMILY,
];

struct Family {
    rule: Rule,
    reported: Reported,
    /// Judges by the tree alone whether an expression is worth resolving.
    is_candidate: fn(&File, ExprId) -> bool,
    /// `None` if the code at the spot is not this waste.
    examine: fn(&Spot) -> Option<Waste>,
}

/// Where `check` looks for a family. On a hot line, all are tried.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reported {
    Anywhere,
    InLoops,
    OnlyIfHot,
}

struct Waste {
    message: String,
    /// Best first.
    fixes: Result<Vec<Fix>, Declined>,
    /// Other code that the fix speeds up, so that a hot line there leads here too.
    related: Vec<ExprId>,
    /// Later spots that are the same waste, so that `check` need not examine them.
    repeats: Vec<ExprId>,
    /// False where only a profile can tell that it matters, or another finding covers it.
    is_evident: bool,
}

impl Waste {
    fn new(message: impl Into<String>, fix: Result<Fix, Declined>) -> Self {
        Self::with_choices(message, fix.map(|fix| vec![fix]))
    }

    fn with_choices(message: impl Into<String>, fixes: Result<Vec<Fix>, Declined>) -> Self {
        Self {
            message: message.into(),
            fixes,
            related: Vec::new(),
            repeats: Vec::new(),
            is_evident: true,
        }
    }

    fn related(self, related: Vec<ExprId>) -> Self {
        Self { related, ..self }
    }

    fn repeated_at(self, repeats: Vec<ExprId>) -> Self {
        Self { repeats, ..self }
    }

    fn evident_if(self, is_evident: bool) -> Self {
        Self { is_evident, ..self }
    }
}

const fn rule(id: &'static str, summary: &'static str, page: &'static str) -> Rule {
    Rule { id, kind: Kind::Perf, summary, page }
}

/// Declines unless the precondition holds.
fn require(holds: bool, otherwise: &str) -> Result<(), Declined> {
    if holds { Ok(()) } else { Err(Declined::because(otherwise)) }
}

pub(crate) fn rules() -> impl Iterator<Item = &'static Rule> {
    FAMILIES.iter().map(|family| &family.rule)
}

/// Waste is reported only where a faster form is known to exist, at some language level.
pub(crate) fn check(analysis: &Analysis, file_id: FileId) -> Vec<Finding> {
    const NEWEST: LanguageLevel = LanguageLevel {
        version: Some(u8::MAX),
        runtime: Some(u8::MAX),
        nullable: false,
        checked: false,
        style: restitch_core::CodeStyle::UNSTATED,
    };
    let file: &File = analysis.project().file(file_id);
    if crate::is_test(file) {
        return Vec::new();
    }
    let loops = LoopRanges::of(file);
    let (mut findings, mut spot, mut covered) = (Vec::new(), None, HashSet::new());
    for (expr, node) in file.exprs.iter() {
        for family in FAMILIES.iter().filter(|family| family.reported != Reported::OnlyIfHot) {
            if !(family.is_candidate)(file, expr)
                || covered.contains(&(family.rule.id, expr))
                || (family.reported == Reported::InLoops && !loops.cover(node.range))
            {
                continue;
            }
            let spot = Spot::visit(&mut spot, analysis, file_id, expr, NEWEST, Purpose::Check);
            let Some((spot, waste)) = spot.and_then(|it| Some((it, examine(family, it)?))) else {
                continue;
            };
            covered.extend(waste.repeats.iter().map(|&it| (family.rule.id, it)));
            let is_slight = || {
                spot.is_on_failure_path()
                    || family.reported == Reported::InLoops && spot.repeats_at_most(FEW_ROUNDS)
            };
            if waste.is_evident && waste.fixes.is_ok() && !is_slight() {
                let found = finding_at(file, &family.rule, expr, waste.message);
                findings.push(Finding { subject: shapes::subject(file, expr), ..found });
            }
        }
    }
    findings
}

pub(crate) fn rewrites(
    analysis: &Analysis,
    finding: &Finding,
    level: LanguageLevel,
) -> Result<Vec<Fix>, Declined> {
    let (project, range) = (analysis.project(), finding.location.range);
    let Some(file_id) = project.file_id(&finding.location.file) else {
        return Err(Declined::because("its file was not analysed"));
    };
    let file: &File = project.file(file_id);
    let is_builtin = finding.origin == Origin::Builtin;
    let (mut fixes, mut reason, mut spot) = (Vec::new(), None, None);
    for expr in candidates(file, range, is_builtin) {
        for family in FAMILIES.iter().filter(|it| !is_builtin || it.rule.id == finding.rule) {
            if !(family.is_candidate)(file, expr) {
                continue;
            }
            let spot = Spot::visit(&mut spot, analysis, file_id, expr, level, Purpose::Fix);
            let Some((spot, waste)) = spot.and_then(|it| Some((it, examine(family, it)?))) else {
                continue;
            };
            if !waste.related.iter().chain([&expr]).any(|&part| file.range(part).overlaps(range)) {
                continue;
            }
            let unhindered = waste.fixes.and_then(|fixes| {
                let is_free = fixes.iter().all(|fix| keeps_comments(file, fix));
                require(is_free, "a comment stands in the way").map(|()| fixes)
            });
            match unhindered {
                Ok(found) => fixes.extend(found.into_iter().map(|fix| {
                    let ground = spot.ground(&fix);
                    fix.requiring(ground)
                })),
                Err(Declined(why)) => {
                    reason = reason.or(Some(format!("{}, but {why}", waste.message)))
                }
            }
        }
    }
    fixes.dedup();
    match fixes.is_empty() {
        true => Err(Declined(reason.unwrap_or_else(|| "no rewrite covers this code".to_owned()))),
        false => Ok(fixes),
    }
}

/// The expressions that a finding may mean: those that it touches first, outermost first.
fn candidates(file: &File, range: TextRange, is_exact: bool) -> Vec<ExprId> {
    if is_exact {
        return file.exprs_at(range).collect();
    }
    let members = file.methods.iter().filter(|(_, method)| method.range.overlaps(range));
    let reach = members.fold(range, |reach, (_, method)| reach.cover(method.range));
    let mut found: Vec<_> = file.exprs.iter().filter(|(_, it)| reach.contains(it.range)).collect();
    found.sort_by_key(|(_, it)| (!it.range.overlaps(range), std::cmp::Reverse(it.range.len())));
    found.into_iter().map(|(id, _)| id).collect()
}

/// Adds the preconditions that all families share.
fn examine(family: &Family, spot: &Spot) -> Option<Waste> {
    let mut waste = (family.examine)(spot)?;
    let file = spot.file;
    waste.fixes = waste.fixes.and_then(|fixes| {
        let member = file[spot.semantics.member.index].range;
        let is_read = !file.inactive.iter().any(|unread| unread.overlaps(member));
        require(is_read, "its method has an `#if` branch that was not read")?;
        require(!spot.may_be_expression_tree(), "it may be part of an expression tree")?;
        Ok(fixes)
    });
    Some(waste)
}

fn keeps_comments(file: &File, fix: &Fix) -> bool {
    let edits = fix.edits();
    let mut touched =
        file.comments.iter().filter(|&&it| edits.iter().any(|e| e.range.contains(it)));
    touched.all(|&comment| {
        let mut lines = file.source.slice(comment).lines();
        lines.all(|line| edits.iter().any(|edit| edit.text.contains(line.trim())))
    })
}
