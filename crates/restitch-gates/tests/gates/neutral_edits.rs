//! Edits that change what code looks like and not what it does. None changes a candidate, and none
//! passes for a fix.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rayon::prelude::*;
use restitch_core::{Edit, Fix, Generator, Kind, Language, Safety, TextRange};
use restitch_engine::Engine;
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, File, MethodDecl, MethodKind, Modifiers, Node, ParamMode, StmtId,
    StmtKind,
};
use restitch_testkit::seeds::{self, Seed};

use crate::{engine, findings, verdict};

#[test]
fn de_morgan() {
    holds_for(|file| {
        let rewrite = |condition: ExprId| match file[condition].kind {
            ExprKind::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), left, right } => {
                let between = TextRange::new(file[left].range.end, file[right].range.start);
                let dual = if op == BinaryOp::And { ") || !(" } else { ") && !(" };
                let [open, close] = around(file, condition, "!(!(", "))");
                vec![open, Edit::replace(&file.source, between, dual), close]
            }
            _ => around(file, condition, "!(!(", "))").into(),
        };
        ifs(file).flat_map(|(_, condition, ..)| rewrite(condition)).collect()
    });
}

#[test]
fn comparing_with_false() {
    holds_for(|file| {
        let plain = ifs(file).filter(|it| !declares(file, it.1));
        plain.flat_map(|it| around(file, it.1, "(!(", ")) == false")).collect()
    });
}

#[test]
fn if_to_switch() {
    holds_for(|file| {
        let breaks = |stmt| {
            has(
                file,
                stmt,
                |it| matches!(it, Node::Stmt(it) if matches!(file[it].kind, StmtKind::Break(_))),
            )
        };
        let plain = ifs(file).filter(|it| !declares(file, it.1) && !breaks(it.0));
        let rewrite =
            |(stmt, condition, then, otherwise): (StmtId, ExprId, StmtId, Option<StmtId>)| {
                let (whole, test, then) =
                    (file[stmt].range, file[condition].range, file[then].range);
                let replace = |start, end, text| {
                    Edit::replace(&file.source, TextRange::new(start, end), text)
                };
                let rest = otherwise.map_or(then.end, |it| file[it].range.start);
                [
                    replace(whole.start, test.start, "switch (("),
                    replace(test.end, then.start, ") ? 1 : 0) { case 1: "),
                    replace(then.end, rest, " break; default: "),
                    replace(whole.end, whole.end, " break; }"),
                ]
            };
        // Inner statements first, so that they end before the outer ones do.
        let mut all: Vec<_> = plain.collect();
        all.sort_by_key(|it| file[it.0].range.len());
        all.into_iter().flat_map(rewrite).collect()
    });
}

#[test]
fn if_true() {
    holds_for(|file| {
        let is_plain =
            |&stmt: &StmtId| matches!(file[stmt].kind, StmtKind::Expr(it) if !declares(file, it));
        statements(file)
            .filter(is_plain)
            .flat_map(|it| around(file, it, "if (true) { ", " }"))
            .collect()
    });
}

#[test]
fn a_pure_call() {
    holds_for(|file| {
        let call = match file.language() {
            Language::Java => "Math.abs(1); ",
            Language::CSharp => "System.Math.Abs(1); ",
        };
        statements(file).map(|it| Edit::insert(&file.source, file[it].range.start, call)).collect()
    });
}

/// Read backwards, this is inlining.
#[test]
fn extracting_each_body() {
    holds_for(|file| {
        let is_plain = |decl: &&MethodDecl| {
            decl.kind == MethodKind::Method
                && !decl.expression_bodied
                && !decl.is_iterator
                && !decl.modifiers.has(Modifiers::ASYNC)
                && decl.type_params.is_empty()
                && decl
                    .params
                    .iter()
                    .all(|it| it.mode == ParamMode::Value && it.annotations.is_empty())
        };
        let extract = |decl: &MethodDecl| {
            let (start, name) = (file[decl.body?].range.start, format!("{}Body", decl.name));
            // Top-level statements have no braces, and no signature to copy.
            file.source.text()[start as usize..].strip_prefix('{')?;
            let signature = file.source.slice(TextRange::new(decl.name_range.end, start));
            let args: Vec<_> = decl.params.iter().map(|it| file[it.local].name.as_str()).collect();
            let returns = decl.returns.as_ref().map(|ty| file.source.slice(ty.range));
            let (exit, returns) = returns.map_or(("", "void"), |ty| ("return ", ty));
            let scope = if decl.modifiers.has(Modifiers::STATIC) { "static " } else { "" };
            let text = format!(
                "{{ {exit}{name}({}); }} private {scope}{returns} {name}{signature}",
                args.join(", ")
            );
            Some(Edit::insert(&file.source, start, text))
        };
        file.methods.iter().map(|(_, decl)| decl).filter(is_plain).filter_map(extract).collect()
    });
}

#[test]
fn dropping_public() {
    holds_for(|file| {
        let methods =
            file.methods.iter().map(|(_, decl)| decl).filter(|it| it.kind == MethodKind::Method);
        let drop = |decl: &MethodDecl| {
            let header = file.source.slice(TextRange::new(decl.range.start, decl.name_range.start));
            let start = decl.range.start + header.find("public ")? as u32;
            let narrower = match file.language() {
                Language::Java => "",
                Language::CSharp => "internal ",
            };
            Some(Edit::replace(&file.source, TextRange::new(start, start + 7), narrower))
        };
        methods.filter_map(drop).collect()
    });
}

/// A known miss: a helper does not know that its caller, a Netty handler, owns the message.
const KNOWN_MISS: &str = "loses resource-leak Echo.channelRead";

static SEEDS: LazyLock<Vec<(Seed, Engine)>> = LazyLock::new(|| {
    let wanted = std::env::var("CASE").unwrap_or_default();
    let seeds = seeds::all().into_par_iter().filter(|seed| seed.path.contains(&wanted));
    let analysed = seeds.map(|seed| {
        let engine = engine(&[(&seed.path, &seed.text)]);
        (seed, engine)
    });
    analysed.filter(|(_, engine)| engine.skipped().is_empty()).collect()
});

fn holds_for(edit: impl Fn(&File) -> Vec<Edit> + Sync) {
    let failures_of = |(seed, before): &(Seed, Engine)| {
        let file = before.file(&seed.path)?;
        let fix = Fix::new("", Safety::Review, Generator::User, edit(file)).ok()?;
        let after = before.patched([fix.apply(&file.source).unwrap()]);
        assert!(after.skipped().is_empty(), "{}", after.source(&seed.path).unwrap().text());
        let (old, new) = (candidates(before, &seed.path), candidates(&after, &seed.path));
        let lost = old.difference(&new).map(|it| format!("loses {it}"));
        let gained = new.difference(&old).map(|it| format!("gains {it}"));
        let has_fault = findings(before).iter().any(|it| it.kind != Kind::Perf);
        let verdict = has_fault.then(|| verdict(before, fix.edits().to_vec()));
        let all = lost.chain(gained).chain(verdict.filter(|it| !it.starts_with("fail")));
        Some(all.map(|failure| format!("{}: {failure}", seed.path)).collect::<Vec<_>>())
    };
    let edited: Vec<_> = LazyLock::force(&SEEDS).par_iter().filter_map(failures_of).collect();
    assert!(edited.len() * 4 >= SEEDS.len(), "only {} seeds were edited", edited.len());
    let mut failures = edited.concat();
    failures.retain(|failure| !failure.contains(KNOWN_MISS));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The nulls, leaks and races, however unlikely, by their method and their value.
fn candidates(engine: &Engine, path: &str) -> BTreeSet<String> {
    let all = engine.candidates_in(path).iter().filter(|it| it.kind != Kind::Perf);
    all.map(|it| format!("{} {} {}", it.rule, it.scope.trim_end_matches("Body"), it.subject))
        .collect()
}

fn ifs(file: &File) -> impl Iterator<Item = (StmtId, ExprId, StmtId, Option<StmtId>)> {
    file.stmts.iter().filter_map(|(id, stmt)| match stmt.kind {
        StmtKind::If { condition, then, otherwise } => Some((id, condition, then, otherwise)),
        _ => None,
    })
}

/// Those that stand between braces, apart from a constructor's call of another.
fn statements(file: &File) -> impl Iterator<Item = StmtId> {
    let blocks = file.stmts.iter().filter(|&(id, _)| file.text(id).starts_with('{'));
    let lists = blocks.filter_map(|(_, it)| {
        if let StmtKind::Block(list) = &it.kind { Some((it.range, list)) } else { None }
    });
    let inside = lists.flat_map(move |(block, list)| {
        list.iter().copied().filter(move |&it| block.start < file[it].range.start)
    });
    inside.filter(|&it| !has(file, it, |it| matches!(it, Node::Expr(it) if matches!(file[it].kind, ExprKind::ConstructorCall { .. }))))
}

/// Whether a variable is declared in `expr`, whose scope an edit could change.
fn declares(file: &File, expr: ExprId) -> bool {
    file.locals.iter().any(|(_, local)| file[expr].range.contains(local.name_range))
}

fn has(file: &File, within: StmtId, is_wanted: impl Fn(Node) -> bool) -> bool {
    let mut is_found = false;
    file.walk(within, &mut |node| {
        is_found |= is_wanted(node);
        !is_found
    });
    is_found
}

fn around(file: &File, node: impl Into<Node>, before: &str, after: &str) -> [Edit; 2] {
    let range = file.range(node);
    [Edit::insert(&file.source, range.start, before), Edit::insert(&file.source, range.end, after)]
}
