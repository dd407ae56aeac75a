//! A null test with the wrong operator, or on the wrong side of its `&&` or `||`.

use restitch_core::{Fix, TextRange};
use restitch_ir::{BinaryOp, ExprId, ExprKind, Node, StmtKind};

use super::binding::stays_assigned;
use super::predicate;
use super::proof;
use super::suspect::Suspect;
use super::usage::is_harmless;
use crate::edit::Patch;
use crate::site::prove;

/// The operands of a run of one logical operator, such as `a && b && c`.
struct Run {
    whole: ExprId,
    op: BinaryOp,
    operands: Vec<ExprId>,
    /// The operand that holds the site.
    at: usize,
}

/// The runs around the site, innermost first.
fn runs(suspect: &Suspect) -> Vec<Run> {
    use BinaryOp::{And, BitAnd, BitOr, Or};
    let (site, file) = (suspect.site, suspect.file);
    let operator = |node| match node {
        Node::Expr(expr) => match file[expr].kind {
            ExprKind::Binary { op: op @ (And | Or | BitAnd | BitOr), left, right } => {
                Some((expr, op, left, right))
            }
            _ => None,
        },
        Node::Stmt(_) => None,
    };
    let run = |node| {
        let (whole, op, ..) = operator(node)?;
        site.parents.of(whole).and_then(operator).is_none_or(|outer| outer.1 != op).then_some(())?;
        let (mut operands, mut rest) = (Vec::new(), whole);
        while let Some((_, _, left, right)) = operator(rest.into()).filter(|inner| inner.1 == op) {
            operands.insert(0, right);
            rest = left;
        }
        operands.insert(0, rest);
        let at = operands.iter().position(|&operand| site.contains(operand, site.expr))?;
        Some(Run { whole, op, operands, at })
    };
    site.ancestors(site.expr).into_iter().filter_map(run).collect()
}

/// `x != null & x.ready()` gets its short circuit.
pub(super) fn eager_operator(suspect: &Suspect) -> Option<Fix> {
    let (site, file) = (suspect.site, suspect.file);
    let is_eager = |run: &Run| matches!(run.op, BinaryOp::BitAnd | BinaryOp::BitOr);
    let run = runs(suspect).into_iter().find(is_eager)?;
    let is_or = run.op == BinaryOp::BitOr;
    let is_in_eager = site.parent_expr(run.whole).is_some_and(|outer| {
        site.with_parens(run.whole) == run.whole
            && matches!(file[outer].kind, ExprKind::Binary { op, .. }
                if op != BinaryOp::Or && is_or || !matches!(op, BinaryOp::And | BinaryOp::Or))
    });
    let decides = |&operand: &ExprId| suspect.value.when_null(operand, None) == Some(is_or);
    let all_harmless = run.operands[1..].iter().all(|&operand| is_harmless(site, operand));
    let is_exact = run.operands.len() == 2 && suspect.value.test(run.operands[0]).is_some();
    if is_in_eager || !run.operands[..run.at].iter().any(decides) || !(all_harmless || is_exact) {
        return None;
    }
    stays_assigned(site, run.whole, !is_or, &run.operands[1..]).then_some(())?;
    suspect
        .value
        .later_uses(Some((run.whole, is_or)))
        .iter()
        .all(|&later| site.contains(run.whole, later))
        .then_some(())?;
    let (old, new) = if is_or { ("|", "||") } else { ("&", "&&") };
    let mut patch = Patch::new(site);
    for pair in run.operands.windows(2) {
        swap(suspect, &mut patch, suspect.gap(pair[0], pair[1]), old, new)?;
    }
    let title = format!("Stop at the null test with `{new}`");
    let proof = prove(is_exact, format!("`{new}` also skips operands for values other than null"));
    let proof = proof
        .and_then(|()| proof::fails_within(suspect, run.operands[1]))
        .and_then(|()| proof::is_inert(site, run.operands[0]));
    suspect.finish(patch, &title, proof).ok()
}

/// `x.ready() && x != null` tests first.
pub(super) fn late_operand(suspect: &Suspect) -> Option<Fix> {
    let (site, value) = (suspect.site, suspect.value);
    runs(suspect).into_iter().find_map(|run| {
        let (is_or, joint) = match run.op {
            BinaryOp::Or => (true, " || "),
            BinaryOp::And => (false, " && "),
            _ => return None,
        };
        let mut later = run.operands.iter().enumerate().skip(run.at + 1);
        let (at, &test) = later.find(|&(_, &test)| value.test(test) == Some(is_or))?;
        let range = suspect.file.range(run.operands[run.at]).cover(suspect.file.range(test));
        let removed = TextRange::new(suspect.file.range(run.operands[at - 1]).end, range.end);
        let mut patch = Patch::new(site);
        if value.changes_between(range.start, range.end) || patch.has_comment(removed) {
            return None;
        }
        stays_assigned(site, run.whole, !is_or, &run.operands[run.at..at]).then_some(())?;
        let is_covered = |&later: &ExprId| site.contains(run.whole, later);
        value.later_uses(None).iter().all(is_covered).then_some(())?;
        patch.insert(range.start, &(patch.code(test) + joint));
        patch.replace_range(removed, "");
        let title = format!("Test {} for null before using it", suspect.quoted());
        let passed = run.operands[run.at..at].iter().map(|&operand| operand.into());
        let proof = proof::fails_within(suspect, run.operands[run.at])
            .and_then(|()| proof::is_inert(site, test))
            .and_then(|()| proof::is_unchanged_by(suspect, passed));
        suspect.finish(patch, &title, proof).ok()
    })
}

/// `x == null && x.isEmpty()` means `x == null || ...` or `x != null && ...`. The branch that
/// dereferences `x` tells which, or else the kind of test that follows.
pub(super) fn wrong_operator(suspect: &Suspect, test: ExprId) -> Option<Fix> {
    let (site, file, value) = (suspect.site, suspect.file, suspect.value);
    let (run, first) = runs(suspect).into_iter().find_map(|run| {
        let first = run.operands.iter().position(|&operand| file.peel(operand) == test)?;
        (first + 1 == run.at).then_some((run, first))
    })?;
    let dependent = run.operands[run.at..].iter().take_while(|&&o| value.is_dereferenced_in(o));
    let last = first + dependent.count().max(1);
    let is_whole = first == 0 && last + 1 == run.operands.len();
    let for_null = run.op == BinaryOp::And;
    let spares = |result: bool| {
        let uses = value.mentions_in(site.body()).into_iter().filter(|&mention| {
            file.range(mention).start >= file.range(run.whole).end
                && super::usage::usage(site, mention).is_some()
        });
        // Only a result that settles the whole run says where null goes.
        let assumed = (is_whole || result != for_null).then_some((run.whole, result));
        uses.filter(|&mention| value.is_guarded_at(mention, assumed)).count()
    };
    let result = match spares(true).cmp(&spares(false)) {
        std::cmp::Ordering::Equal => predicate::natural_result(suspect)?,
        order => order.is_gt(),
    };
    let mut patch = Patch::new(site);
    if result == for_null {
        let (old, new) = if result { ("&&", "||") } else { ("||", "&&") };
        for pair in run.operands[first..=last].windows(2).take(if result { usize::MAX } else { 1 })
        {
            swap(suspect, &mut patch, suspect.gap(pair[0], pair[1]), old, new)?;
        }
        // How further operands group is a guess, unless they test something else.
        (last == run.at).then_some(())?;
        if !is_whole {
            patch.insert(file.range(run.operands[first]).start, "(");
            patch.insert(file.range(run.operands[last]).end, ")");
        }
    } else {
        negate(suspect, &mut patch, test)?;
    }
    let title = format!("Correct the inverted null test of {}", suspect.quoted());
    suspect.finish(patch, &title, proof::choice("what the test was meant to be is a guess")).ok()
}

/// `if (x == null) x.close();` means `!=`.
pub(super) fn wrong_comparison(suspect: &Suspect, test: ExprId) -> Option<Fix> {
    let (site, file, value) = (suspect.site, suspect.file, suspect.value);
    let mut others: Vec<Node> = Vec::new();
    match site.parents.of(site.with_parens(test))? {
        Node::Expr(outer) => {
            let ExprKind::Conditional { then, otherwise, .. } = file[outer].kind else {
                return None;
            };
            others.extend([then, otherwise].map(Node::Expr));
        }
        Node::Stmt(stmt) => {
            let StmtKind::If { then, otherwise, .. } = file[stmt].kind else { return None };
            let branches = [Some(then), otherwise].into_iter().flatten();
            // A branch that reports the null, or replaces it, is where null belongs.
            let handles_null = |&branch: &_| {
                site.contains(branch, site.expr)
                    && (!site.all_complete(&site.statements(branch))
                        && site
                            .statements_in(branch)
                            .iter()
                            .any(|&s| matches!(file[s].kind, StmtKind::Throw(_)))
                        || value.mentions_in(branch).into_iter().any(|m| site.is_written(m)))
            };
            (!branches.clone().any(|branch| handles_null(&branch))).then_some(())?;
            others.extend(branches.map(Node::Stmt));
        }
    }
    others.retain(|&branch| !site.contains(branch, site.expr));
    let reports = site.ancestors(site.expr).into_iter().any(|node| {
        matches!(node, Node::Expr(expr)
            if matches!(file[expr].kind, ExprKind::Interpolated(_) | ExprKind::Throw(_))
            || (matches!(file[expr].kind, ExprKind::Binary { op: BinaryOp::Add, .. })
                && file.text(expr).contains('"')))
    });
    let is_unproven = |&later: &ExprId| value.proof_of_null(later) != Some(test);
    let fills = suspect.call().is_some_and(|(_, call)| super::words::is_mutator(&call.name));
    if others.iter().any(|&branch| !value.mentions_in(branch).is_empty())
        || ((reports || fills) && others.is_empty())
        || value.later_uses(None).iter().any(is_unproven)
    {
        return None;
    }
    let mut patch = Patch::new(site);
    negate(suspect, &mut patch, test)?;
    let title = format!("Correct the inverted null test of {}", suspect.quoted());
    suspect.finish(patch, &title, proof::choice("what the test was meant to be is a guess")).ok()
}

fn negate(suspect: &Suspect, patch: &mut Patch, test: ExprId) -> Option<()> {
    match suspect.file[test].kind {
        ExprKind::Binary { op, left, right } => {
            let (old, new) = if op == BinaryOp::Eq { ("==", "!=") } else { ("!=", "==") };
            swap(suspect, patch, suspect.gap(left, right), old, new)
        }
        _ => {
            let for_null = suspect.value.test(test)?;
            (!patch.has_comment(suspect.file.range(test))).then_some(())?;
            patch.replace(test, &suspect.test_for(&patch.code(suspect.value.expr), !for_null));
            Some(())
        }
    }
}

/// Replaces the operator in the `gap` between two operands.
fn swap(suspect: &Suspect, patch: &mut Patch, gap: TextRange, old: &str, new: &str) -> Option<()> {
    let found = suspect.file.source.slice(gap).match_indices(old);
    let mut ranges = found
        .map(|(at, _)| gap.start + at as u32)
        .map(|at| TextRange::new(at, at + old.len() as u32));
    let range = ranges.find(|&range| !patch.has_comment(range))?;
    patch.replace_range(range, new);
    Some(())
}
