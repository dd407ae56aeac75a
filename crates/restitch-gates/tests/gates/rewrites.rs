//! What holds for every case of the rules.

use std::sync::Arc;

use rayon::prelude::*;
use restitch_core::{Edit, Finding, Language, LanguageLevel, Origin, Safety, TextRange};
use restitch_engine::Engine;
use restitch_gates::{Patch, Trial, judge};
use restitch_ir::{ExprKind, File, Parents, StmtKind};

use crate::{findings, sections, verdict};

/// Rewrites that need review and do change what happens off the faulty path, by case and method.
const CHANGING_REWRITES: [(&str, &str); 12] = [
    // A stale entry is no longer replaced.
    ("Java: one call for a lookup and a store", "Nodes.fresh"),
    ("C#: one call for a lookup and a store", "Rooms.Open"),
    // It no longer waits for every task.
    ("C# code that would be skipped", "Case.Failed"),
    // The set goes stale when the list is cleared.
    ("Aliases in Java", "Case.captured"),
    // The file is truncated before it is measured.
    ("The order of closing and opening", "A.measured"),
    // The code that it runs first asks for the field.
    ("Java: code that runs while the field is still unset", "Registry.get"),
    // The right side of the `&` has an effect.
    ("A use that null does not always reach", "Case.eager"),
    // It counts before a constructor that is given the list.
    ("Aliases in C#", "Case.Constructed"),
    // The project's own `Any` is another function.
    ("A project with comparers, subclasses or operators of its own", "Case.Captured"),
    // It can deadlock.
    ("Java: what the holders of a lock run", "Compares.count"),
    // A closed stream is read.
    ("What a wrapper closes may be wrapped again", "A.twice"),
    ("The old value serves if the new one cannot be opened", "A.last"),
];

fn for_each_finding(problems: impl Fn(&str, &Engine, &Finding) -> Vec<String> + Sync) {
    let cases = sections("../restitch-rules/tests/cases");
    let of_case = |case: &crate::Section| {
        let engine = case.engine();
        let told = |it: &Finding| {
            let told = |problem| format!("{}, in {}: {problem}", case.title, it.scope);
            problems(&case.title, &engine, it).into_iter().map(told).collect::<Vec<_>>()
        };
        findings(&engine).iter().chain(&hot_lines(&engine)).map(told).collect::<Vec<_>>()
    };
    let all: Vec<_> = cases.par_iter().flat_map_iter(of_case).collect();
    assert!(!all.is_empty() && all.concat().is_empty(), "\n{}", all.concat().join("\n"));
}

/// The lines that a case marks as hot.
fn hot_lines(engine: &Engine) -> Vec<Finding> {
    let of_file = |file: &Arc<File>| {
        let lines = (1..).zip(file.source.text().lines()).filter(|it| it.1.contains("// hot"));
        lines
            .filter_map(|it| restitch_placement::hot_line(engine, file.path(), it.0).ok())
            .collect::<Vec<_>>()
    };
    engine.files().flat_map(of_file).collect()
}

#[test]
fn every_rewrite_passes_that_keeps_the_behaviour() {
    for_each_finding(|title, engine, finding| {
        let is_changing =
            CHANGING_REWRITES.iter().any(|it| title.ends_with(it.0) && finding.scope == it.1);
        let fixes = restitch_rules::rewrites(engine.analysis(), finding, LanguageLevel::default());
        let witness = Some(finding).filter(|it| it.origin == Origin::Builtin);
        let rejection = |fix: &restitch_core::Fix| {
            let patch = Patch::new(engine, fix).unwrap();
            let verdict = judge(engine, &[Trial { patch: &patch, finding, witness }]).0.remove(0);
            match verdict {
                Err(_) if is_changing && fix.safety == Safety::Review => None,
                Ok(_) if is_changing => {
                    Some("it passes, though it changes the behaviour".to_owned())
                }
                verdict => verdict.err().map(|it| format!("{}: {it}", fix.title)),
            }
        };
        fixes.iter().flatten().take(1).filter_map(rejection).collect()
    });
}

#[test]
fn no_edit_that_keeps_the_behaviour_passes() {
    for_each_finding(|_, engine, finding| {
        let verdicts = idle_edits(engine, finding)
            .into_iter()
            .map(|edits| (edits[0].text.clone(), verdict(engine, edits)));
        verdicts
            .filter(|it| !it.1.starts_with("fail"))
            .map(|it| format!("`{}`: {}", it.0, it.1))
            .collect()
    });
}

/// Edits around a finding that change nothing that happens.
fn idle_edits(engine: &Engine, finding: &Finding) -> Vec<Vec<Edit>> {
    let (file, site) = (engine.file(&finding.location.file).unwrap(), finding.location.range);
    let (source, mut edits) = (&*file.source, Vec::new());
    let Some(method) = file.method_at(site).map(|it| &file[file.member_of(it)]) else {
        return edits;
    };
    if let Some(at) =
        source.slice(TextRange::new(method.range.start, method.name_range.start)).find("public ")
    {
        let start = method.range.start + at as u32;
        edits.push(vec![Edit::replace(source, TextRange::new(start, start + 6), "private")]);
    }
    let parents = Parents::new(file);
    let statement = file.expr_at(site).and_then(|it| parents.statement_of(it)).map(|it| &file[it]);
    if let Some(statement) = statement.filter(|it| {
        source.slice(it.range).ends_with(';')
            && matches!(it.kind, StmtKind::Expr(_) | StmtKind::Return(_))
    }) {
        let query = match file.language() {
            Language::Java => "Math.abs(1);",
            Language::CSharp => "System.Math.Abs(1);",
        };
        let around = |before: &str| {
            vec![
                Edit::insert(source, statement.range.start, before),
                Edit::insert(source, statement.range.end, " }"),
            ]
        };
        edits.extend([around("if (true) { "), around(&format!("{{ {query} "))]);
    }
    let is_inside = |range: TextRange| method.range.contains(range);
    let conditions = file.stmts.iter().filter_map(|(_, it)| match it.kind {
        StmtKind::If { condition, .. } if is_inside(it.range) => Some(file.range(condition)),
        _ => None,
    });
    let negated = |it: TextRange| {
        [Edit::insert(source, it.start, "!("), Edit::insert(source, it.end, ") == false")]
    };
    edits.push(conditions.take(1).flat_map(negated).collect());
    if let Some(ExprKind::Local(local)) = file.expr_at(site).map(|it| &file[it].kind) {
        let uses = file
            .exprs
            .iter()
            .filter(|it| matches!(it.1.kind, ExprKind::Local(used) if used == *local));
        let ranges = uses.map(|it| it.1.range).chain([file[*local].name_range]);
        edits.push(ranges.map(|it| Edit::replace(source, it, "renamed")).collect());
    }
    edits.retain(|it| !it.is_empty());
    edits
}
