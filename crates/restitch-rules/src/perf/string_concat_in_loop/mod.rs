//! A string grows in a loop, and is copied whole at each step.

mod builder;
mod identity;

use restitch_ir::{BinaryOp, ExprId, ExprKind, File, LocalId, Node, StmtId, StmtKind};

use super::{Family, Reported, Spot, Waste, rule, shapes};

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "string-concat-in-loop",
        "A string that grows in a loop is copied at each step",
        include_str!("page.md"),
    ),
    reported: Reported::InLoops,
    is_candidate: |file, expr| {
        let may_be_text = |local: LocalId| {
            file[local].ty.as_ref().is_none_or(|ty| ty.name.to_lowercase().ends_with("string"))
        };
        growth(file, expr).is_some_and(|(target, _)| match file[target].kind {
            ExprKind::Local(local) => may_be_text(local),
            _ => false,
        })
    },
    examine,
};

/// For `s += a` and `s = s + a + b`: `s`, and what is added to it.
fn growth(file: &File, expr: ExprId) -> Option<(ExprId, Vec<ExprId>)> {
    let ExprKind::Assign { op, target, value } = file[expr].kind else { return None };
    if op.is_some() {
        return (op == Some(BinaryOp::Add)).then(|| (target, vec![value]));
    }
    let (mut first, mut added) = (value, Vec::new());
    while let ExprKind::Binary { op: BinaryOp::Add, left, right } = file[first].kind {
        added.insert(0, right);
        first = left;
    }
    (!added.is_empty() && file.text(first) == file.text(target)).then_some((target, added))
}

fn examine(spot: &Spot) -> Option<Waste> {
    let (target, _) = growth(spot.file, spot.expr).filter(|&(it, _)| spot.is_string(it))?;
    let local = spot.local_of(target)?;
    let repeats = |&step: &ExprId| {
        let innermost = spot.loops_around(step).first().copied();
        growth(spot.file, step).is_some()
            && innermost.is_some_and(|it| spot.is_known_before(target, it.stmt))
    };
    let writes = spot.writes_of(local).into_iter().filter_map(|it| spot.parent_expr(it));
    let steps: Vec<_> = writes.filter(repeats).collect();
    if !steps.contains(&spot.expr) {
        return None;
    }
    let message = format!("{} is copied whole at each step of the loop", spot.quote(target));
    Some(
        Waste::new(message, builder::rewrite(spot, local, &steps))
            .repeated_at(steps[1..].to_vec())
            .evident_if(steps[0] == spot.expr && !is_read_while_growing(spot, local, &steps)),
    )
}

/// Whether an appending loop reads the whole text and goes on with it, as a builder would copy too.
fn is_read_while_growing(spot: &Spot, local: LocalId, steps: &[ExprId]) -> bool {
    let (file, writes) = (spot.file, spot.writes_of(local));
    let resets = |stmt: StmtId| {
        let mut changes = writes.iter().filter_map(|&write| spot.parent_expr(write));
        changes.any(|change| spot.contains(stmt, change) && growth(file, change).is_none())
    };
    let is_last_read = |mention: ExprId| {
        let (list, at) = spot.list_around(spot.parents.statement_of(mention).unwrap_or(spot.stmt));
        let leaves = |stmt: StmtId| {
            matches!(file[stmt].kind, StmtKind::Return(_) | StmtKind::Throw(_) | StmtKind::Break(_))
        };
        list[at..].iter().any(|&stmt| resets(stmt) || leaves(stmt))
    };
    let is_whole = |mention: ExprId| {
        let is_asked = |user: ExprId| match file[user].kind {
            ExprKind::Binary { op, .. } => matches!(op, BinaryOp::Eq | BinaryOp::Ne),
            _ => {
                shapes::size_of(file, user).is_some()
                    || shapes::is_call(
                        file,
                        user,
                        &["isEmpty", "IsNullOrEmpty", "charAt", "equals", "Equals"],
                    )
            }
        };
        let is_write = |outer| matches!(outer, Node::Expr(it) if shapes::written(file, it).and_then(|it| spot.local_of(it)) == Some(local));
        !spot.parents.ancestors(mention).any(is_write)
            && !spot.parent_expr(mention).is_some_and(is_asked)
    };
    let mut loops: Vec<_> = steps.iter().flat_map(|&step| spot.loops_around(step)).collect();
    loops.sort_by_key(|it| it.stmt);
    loops.dedup_by_key(|it| it.stmt);
    let in_loop = |mention| {
        loops
            .iter()
            .any(|it| spot.contains(it.stmt, mention) && spot.is_known_before(mention, it.stmt))
    };
    spot.uses_of(local).into_iter().any(|it| in_loop(it) && is_whole(it) && !is_last_read(it))
}
