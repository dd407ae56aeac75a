//! Chains of fields, by which two expressions name the same thing.

use restitch_analysis::Target;
use restitch_ir::{ExprId, ExprKind, LocalId, Modifiers, Name, Node};

use super::spot::Spot;

/// A variable or `this`, and the fields that lead on from it.
#[derive(PartialEq, Eq)]
pub(super) struct Path {
    root: Option<LocalId>,
    fields: Vec<Name>,
}

impl Path {
    pub(super) fn starts_with(&self, start: &Self) -> bool {
        self.root == start.root && self.fields.starts_with(&start.fields)
    }
}

impl Spot<'_> {
    /// `None` unless reading `expr` again is free and gives what the fields hold.
    pub(super) fn path(&self, expr: ExprId) -> Option<Path> {
        let expr = self.file.peel(expr);
        let (mut path, name) = match self.file[expr].kind {
            ExprKind::Local(local) => return Some(Path { root: Some(local), fields: Vec::new() }),
            ExprKind::This(None) => return Some(Path { root: None, fields: Vec::new() }),
            ExprKind::Name(name) => (Path { root: None, fields: Vec::new() }, name),
            ExprKind::Member { object, name, conditional: false } => (self.path(object)?, name),
            _ => return None,
        };
        if let Target::Field(field) = self.semantics.target(expr) {
            let decl = &self.project[field];
            if decl.getter.is_some() || decl.modifiers.has(Modifiers::VOLATILE) {
                return None;
            }
        }
        path.fields.push(name);
        Some(path)
    }

    pub(super) fn same_path(&self, a: ExprId, b: ExprId) -> bool {
        self.path(a).is_some_and(|path| Some(path) == self.path(b))
    }

    /// The places in `node` that name the same thing as `subject`.
    pub(super) fn mentions(&self, node: impl Into<Node>, subject: ExprId) -> Vec<ExprId> {
        let all = self.file.exprs_in(node).into_iter();
        all.filter(|&it| self.file.peel(it) == it && self.same_path(it, subject)).collect()
    }
}
