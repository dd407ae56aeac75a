//! The state is still used, and now under a lock or atomically.

use restitch_analysis::Semantics;
use restitch_ir::{ExprId, ExprKind, Modifiers, Node, Parents, StmtKind};

use crate::change::exprs_of;
use crate::run::{is_spelled, spelling};
use crate::surplus;

/// How the names of calls that take a lock start, in lower case.
const TAKING_WORDS: [&str; 6] = ["lock", "trylock", "enter", "tryenter", "acquire", "wait"];
const ATOMIC_CLASSES: [&str; 3] = ["Interlocked", "Volatile", "LazyInitializer"];

pub(super) fn mends(old: &Semantics, new: &Semantics, site: ExprId) -> bool {
    let state = match &old.file[site].kind {
        // A trace also points at the monitor, which is no state.
        ExprKind::This(_) => return false,
        ExprKind::Call(call) => call.receiver.unwrap_or(site),
        &ExprKind::Assign { target: inner, .. }
        | &ExprKind::Unary { operand: inner, .. }
        | &ExprKind::Index { object: inner, .. } => inner,
        _ => site,
    };
    let names = [spelling(old.file.text(state))];
    let [before, after] = [old, new].map(|member| protections(member, &names));
    let bare = |uses: &[Vec<String>]| uses.iter().filter(|locks| locks.is_empty()).count();
    let held = before.concat();
    let gained = surplus(after.concat(), held.clone());
    match bare(&before) {
        // The lock was the wrong one. More uses under the same lock mend nothing.
        0 => gained.iter().any(|lock| !held.contains(lock)),
        unprotected => bare(&after) < unprotected && !gained.is_empty(),
    }
}

/// For each use of the state, what protects it.
fn protections(member: &Semantics, names: &[String]) -> Vec<Vec<String>> {
    let (file, exprs) = (member.file, exprs_of(member));
    let parents = Parents::new(file);
    let around = |node| match node {
        Node::Stmt(stmt) => match file[stmt].kind {
            StmtKind::Lock { monitor, .. } => Some(spelling(file.text(monitor))),
            _ => None,
        },
        Node::Expr(expr) => {
            let ExprKind::Call(call) = &file[expr].kind else { return None };
            let class = file.text(call.receiver?).rsplit('.').next()?;
            ATOMIC_CLASSES.contains(&class).then(|| class.to_owned())
        }
    };
    let takes_lock = |expr: &&ExprId| {
        matches!(&file[**expr].kind, ExprKind::Call(call)
            if TAKING_WORDS.iter().any(|word| call.name.to_lowercase().starts_with(word)))
    };
    let of_use = |&expr: &ExprId| {
        let range = file.range(expr);
        let is_synchronized =
            file.method_at(range).is_some_and(|it| file[it].modifiers.has(Modifiers::SYNCHRONIZED));
        let earlier = exprs.iter().filter(|&&it| file.range(it).end <= range.start);
        let taken = earlier.filter(takes_lock).map(|&it| spelling(file.text(it)));
        let own = is_synchronized.then(|| "this".to_owned());
        parents.ancestors(expr).filter_map(around).chain(taken).chain(own).collect()
    };
    exprs.iter().filter(|&&expr| is_spelled(file, expr, names)).map(of_use).collect()
}
