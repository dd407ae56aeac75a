//! What the text around a call says of how long it needs its arguments.

use restitch_ir::{ExprId, ExprKind, File, LocalId, Node, StmtId, StmtKind};

use super::LinkKind;
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::state::State;
use crate::flow::symbols::Sym;
use crate::{Convention, Library, Trait};

/// Members of a task that return once it is done.
const WAITS: [&str; 4] = ["await", "Wait", "Result", "GetResult"];

impl Flow<'_> {
    /// Whether the file also makes this call inside a `try` that closes the same argument. A callee
    /// that only passes it on to callbacks then does not keep it.
    pub(super) fn is_lent_elsewhere(&self, site: &Site<'_>, input: usize) -> bool {
        let file = self.file;
        let (ExprKind::Call(this), Some((_, argument))) =
            (&file[site.expr].kind, site.input(input))
        else {
            return false;
        };
        let Some(position) = this.args.iter().position(|arg| arg.value == argument.expr) else {
            return false;
        };
        let callee = |call: &restitch_ir::Call| {
            (call.name, call.args.len(), call.receiver.map(|receiver| file.text(receiver)))
        };
        file.exprs.iter().any(|(other, expr)| match &expr.kind {
            ExprKind::Call(call) if other != site.expr && callee(call) == callee(this) => {
                local_of(file, call.args[position].value).is_some_and(|local| {
                    is_closed_around(file, self.project.library(), other, local)
                })
            }
            _ => false,
        })
    }

    /// A number or text that a finished task gave no longer needs what the task was reading.
    pub(in crate::flow) fn finish_task(&self, state: &mut State, site: &Site<'_>, result: Sym) {
        let is_done = || site.call.awaited || WAITS.contains(&site.call.name.as_str());
        let is_plain = || {
            let has = |wanted| self.project.has_trait(site.call.returns, wanted);
            has(Trait::Value) || has(Trait::Immutable)
        };
        if !state.links.is_empty() && is_done() && is_plain() {
            let links = state.links.iter_mut().filter(|link| link.from == result);
            links.for_each(|link| link.kind = LinkKind::Derived);
        }
    }
}

fn is_closed_around(file: &File, library: &Library, call: ExprId, local: LocalId) -> bool {
    let closes = |expr: ExprId| match &file[expr].kind {
        ExprKind::Call(call) if library.follows(Convention::Ends, &call.name) => {
            let mut operands = call.args.iter().map(|arg| arg.value).chain(call.receiver);
            operands.any(|operand| local_of(file, operand) == Some(local))
        }
        _ => false,
    };
    let declares = |stmt: StmtId| file.range(stmt).contains(file[local].name_range);
    file.stmts.iter().any(|(id, stmt)| match &stmt.kind {
        StmtKind::Try(parts) if stmt.range.contains(file.range(call)) => {
            parts.resources.iter().copied().any(declares)
                || parts.finally.is_some_and(|block| file.exprs_in(block).into_iter().any(closes))
        }
        StmtKind::Using { resource, .. } => declares(*resource),
        StmtKind::Declare { using: Some(_), .. } => declares(id),
        _ => false,
    })
}

/// Whether the method waits for `task` where it starts it, or later in the same block with no
/// way out in between.
pub(super) fn is_waited_for(file: &File, task: ExprId) -> bool {
    let is_task = |expr| expr == task;
    if file.exprs.iter().any(|(expr, _)| waits_for(file, expr, &is_task)) {
        return true;
    }
    file.stmts.iter().any(|(_, stmt)| {
        let StmtKind::Block(list) = &stmt.kind else { return false };
        let holder = |(at, &stmt): (usize, &StmtId)| match &file[stmt].kind {
            StmtKind::Declare { variables, .. } => {
                let mut all = variables.iter();
                all.find(|it| it.value.is_some_and(|value| is_of(file, value, &is_task)))
                    .map(|it| (at, it.local))
            }
            _ => None,
        };
        let Some((at, local)) = list.iter().enumerate().find_map(holder) else { return false };
        let is_held = |expr| local_of(file, expr) == Some(local);
        let waits = |&stmt: &StmtId| {
            matches!(
                file[stmt].kind,
                StmtKind::Expr(_) | StmtKind::Declare { .. } | StmtKind::Return(_)
            ) && surely_waits(file, stmt, &is_held)
        };
        let later = &list[at + 1..];
        later.iter().position(waits).is_some_and(|end| {
            !later[..end].iter().any(|&stmt| leaves_or_replaces(file, stmt, local))
        })
    })
}

type Wanted<'a> = &'a dyn Fn(ExprId) -> bool;

fn surely_waits(file: &File, stmt: StmtId, is_task: Wanted) -> bool {
    let mut found = false;
    file.walk(stmt, &mut |node| {
        let Node::Expr(expr) = node else { return true };
        found |= waits_for(file, expr, is_task);
        !matches!(file[expr].kind, ExprKind::Lambda(_) | ExprKind::Conditional { .. })
    });
    found
}

fn waits_for(file: &File, expr: ExprId, is_task: Wanted) -> bool {
    let is_it = |task| is_of(file, task, is_task);
    match &file[expr].kind {
        ExprKind::Await(task) => is_it(*task),
        ExprKind::Member { object, name, .. } => *name == "Result" && is_it(*object),
        ExprKind::Call(call) if call.name == "WaitAll" => {
            let has_time_limit = |value: ExprId| matches!(file[value].kind, ExprKind::Literal(_));
            call.args.iter().any(|arg| is_it(arg.value))
                && !call.args.iter().any(|arg| has_time_limit(arg.value))
        }
        ExprKind::Call(call) => {
            WAITS.contains(&call.name.as_str())
                && call.args.is_empty()
                && call.receiver.is_some_and(is_it)
        }
        _ => false,
    }
}

/// Whether `expr` is the task, or one that is done only when the task is.
fn is_of(file: &File, expr: ExprId, is_task: Wanted) -> bool {
    let expr = file.peel(expr);
    is_task(expr)
        || matches!(&file[expr].kind, ExprKind::Call(call) if match call.name.as_str() {
            "ConfigureAwait" | "GetAwaiter" | "AsTask" => {
                call.receiver.is_some_and(|inner| is_of(file, inner, is_task))
            }
            "WhenAll" => call.args.iter().any(|arg| is_of(file, arg.value, is_task)),
            _ => false,
        })
}

fn leaves_or_replaces(file: &File, stmt: StmtId, local: LocalId) -> bool {
    use StmtKind::{Break, Continue, Goto, Return, YieldReturn};
    let mut found = false;
    file.walk(stmt, &mut |node| {
        found |= match node {
            Node::Stmt(inner) => {
                matches!(
                    file[inner].kind,
                    Return(_) | Break(_) | Continue(_) | Goto(_) | YieldReturn(_)
                )
            }
            Node::Expr(expr) => matches!(file[expr].kind, ExprKind::Assign { target, .. }
                if local_of(file, target) == Some(local)),
        };
        !matches!(node, Node::Expr(expr) if matches!(file[expr].kind, ExprKind::Lambda(_)))
    });
    found
}

fn local_of(file: &File, expr: ExprId) -> Option<LocalId> {
    match file[file.peel(expr)].kind {
        ExprKind::Local(local) => Some(local),
        _ => None,
    }
}
