//! Whether any code of the project can see which exception leaves a spot.

use restitch_analysis::MethodId;
use restitch_core::TextRange;
use restitch_ir::{ExprKind, File, MethodKind, Modifiers, Name, StmtKind};

use super::spot::Spot;

/// Past this many callers, one is taken to have a handler.
const MAX_CALLERS: usize = 32;

impl Spot<'_> {
    /// Whether the method goes on in a `catch` or `finally` after an exception from `node`.
    pub(super) fn is_caught(&self, node: impl Into<restitch_ir::Node>) -> bool {
        self.parents.ancestors(node).any(|outer| {
            matches!(outer, restitch_ir::Node::Stmt(stmt)
                if matches!(&self.file[stmt].kind, StmtKind::Try(it) if !it.catches.is_empty() || it.finally.is_some()))
        })
    }

    /// Follows the callers by name. A lambda, a task or an override ends in code that is not in sight.
    pub(super) fn may_be_handled(&self) -> bool {
        let project = self.project;
        let mut pending = vec![(self.method.file, self.file.range(self.expr))];
        let mut seen: Vec<MethodId> = Vec::new();
        while let Some((id, range)) = pending.pop() {
            let file = project.file(id);
            let Some(index) = file.method_at(range).filter(|_| !is_in_try(file, range)) else {
                return true;
            };
            let (method, decl) = (MethodId { file: id, index }, &file[index]);
            if seen.contains(&method) {
                continue;
            }
            let is_called_by_name = decl.kind == MethodKind::Method
                && !decl.is_iterator
                && !decl.modifiers.has(Modifiers::ASYNC | Modifiers::OVERRIDE)
                && (decl.modifiers.has(Modifiers::STATIC | Modifiers::PRIVATE)
                    || project.is_fully_known(restitch_analysis::Class::Project(
                        project.owner_of(method),
                    )));
            if !is_called_by_name || seen.len() == MAX_CALLERS {
                return true;
            }
            seen.push(method);
            for other in project.file_ids() {
                let Some(calls) = calls_of(project.file(other), decl.name) else { return true };
                pending.extend(calls.into_iter().map(|call| (other, call)));
            }
        }
        false
    }
}

fn is_in_try(file: &File, range: TextRange) -> bool {
    file.stmts.iter().any(|(_, stmt)| {
        matches!(&stmt.kind, StmtKind::Try(it) if !it.catches.is_empty() && stmt.range.contains(range))
    })
}

/// `None` if the name also stands as a value, which anything may call.
fn calls_of(file: &File, wanted: Name) -> Option<Vec<TextRange>> {
    let mut calls = Vec::new();
    if !file.source.text().contains(wanted.as_str()) {
        return Some(calls);
    }
    for (_, expr) in file.exprs.iter() {
        match &expr.kind {
            ExprKind::Call(call) if call.name == wanted => calls.push(expr.range),
            ExprKind::Name(name)
            | ExprKind::Member { name, .. }
            | ExprKind::MethodRef { name, .. }
                if *name == wanted =>
            {
                return None;
            }
            _ => {}
        }
    }
    Some(calls)
}
