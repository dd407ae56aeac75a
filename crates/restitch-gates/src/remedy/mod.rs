//! Whether a person's edit mends a bug, or only makes its finding go away.
//!
//! The other gates would refuse much that people rightly commit. This asks for less: the code at
//! fault is still there, and has gained a protection of its bug's kind.

mod locks;
mod nulls;
mod releases;

use restitch_analysis::Semantics;
use restitch_core::{Kind, TextRange};
use restitch_ir::{ExprId, ExprKind, Node, StmtKind};

use super::change::exprs_of;
use super::run::spelling;

/// `old` and `new` are one member on both sides of an edit, and `place` is the fault in `old`.
pub fn adds_remedy(old: &Semantics, new: &Semantics, kind: Kind, place: TextRange) -> bool {
    let mends = match kind {
        Kind::Null => nulls::mends,
        Kind::Leak => releases::mends,
        Kind::Race => locks::mends,
        Kind::Perf | Kind::Other => return false,
    };
    let mut sites = exprs_of(old);
    // Another tool may name no more than a line.
    let is_exact = sites.iter().any(|&it| old.file.range(it) == place);
    sites.retain(|&it| match is_exact {
        true => old.file.range(it) == place,
        false => place.contains(old.file.range(it)),
    });
    sites.into_iter().any(|site| mends(old, new, old.file.peel(site)))
}

/// Each value that the member stores, with the spelling of where it goes.
fn stores(member: &Semantics) -> Vec<(String, ExprId)> {
    let (file, mut found) = (member.file, Vec::new());
    let Some(body) = file[member.member.index].body else { return found };
    file.walk(body, &mut |node| {
        match node {
            Node::Stmt(stmt) => {
                if let StmtKind::Declare { variables, .. } = &file[stmt].kind {
                    let given = variables.iter().filter_map(|it| Some((it.local, it.value?)));
                    found.extend(given.map(|(local, value)| (file[local].name.to_string(), value)));
                }
            }
            Node::Expr(expr) => {
                if let ExprKind::Assign { target, value, .. } = file[expr].kind {
                    found.push((spelling(file.text(target)), value));
                }
            }
        }
        true
    });
    found
}
