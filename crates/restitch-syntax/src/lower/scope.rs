//! Which local a name means.

use restitch_core::TextRange;
use restitch_ir::{Arg, ArgMode, ExprId, ExprKind, Local, LocalId, Name, TypeRef};
use ustr::UstrMap;

use super::{Lowerer, name};
use crate::tree::Node;

#[derive(Default)]
pub(super) struct Scopes {
    visible: UstrMap<Option<LocalId>>,
    /// Each binding in force, with what its name meant before.
    undo: Vec<(Name, Option<LocalId>)>,
}

#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

impl Scopes {
    pub(super) fn find(&self, name: Name) -> Option<LocalId> {
        *self.visible.get(&name)?
    }

    /// `None` hides a local behind a field.
    pub(super) fn bind(&mut self, name: Name, local: Option<LocalId>) {
        let before = self.visible.insert(name, local).flatten();
        self.undo.push((name, before));
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.undo.len())
    }

    pub(super) fn leave(&mut self, mark: Mark) {
        self.visible.extend(self.undo.drain(mark.0..).rev());
    }

    /// Ends the bindings made between the two marks, and keeps the later ones.
    pub(super) fn leave_between(&mut self, from: Mark, to: Mark) {
        let later = self.undo[to.0..].iter().map(|&(name, _)| (name, self.find(name)));
        let later: Vec<_> = later.collect();
        self.leave(from);
        for (name, local) in later {
            self.bind(name, local);
        }
    }
}

impl Lowerer {
    pub(super) fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.scopes.mark();
        let lowered = lower(self);
        self.scopes.leave(mark);
        lowered
    }

    pub(super) fn declare(
        &mut self,
        node: Node<'_>,
        ty: Option<TypeRef>,
        is_final: bool,
    ) -> LocalId {
        self.declare_named(name(node), node.range(), ty, is_final)
    }

    /// A variable that its own initialiser reads and never assigns does not compile. Such a read
    /// is unknown, so that following variables to their values always ends.
    pub(super) fn initial_value(&mut self, local: LocalId, node: Node<'_>) -> ExprId {
        let first = self.file.exprs.len();
        let value = self.expr(node);
        let (exprs, inside) = (&self.file.exprs, (first..self.file.exprs.len()).map(ExprId::new));
        let is_own = |expr: ExprId| matches!(exprs[expr].kind, ExprKind::Local(it) if it == local);
        let fills =
            |args: &[Arg]| args.iter().any(|it| it.mode != ArgMode::Value && is_own(it.value));
        let assigns = |expr: ExprId| match &exprs[expr].kind {
            ExprKind::Assign { target, .. } => is_own(*target),
            ExprKind::Call(call) => fills(&call.args),
            ExprKind::New(new) => fills(&new.args),
            ExprKind::Invoke { args, .. } => fills(args),
            _ => false,
        };
        let reads: Vec<_> = inside.clone().filter(|&expr| is_own(expr)).collect();
        if !reads.is_empty() && !inside.into_iter().any(assigns) {
            for read in reads {
                self.file.exprs[read].kind = ExprKind::Unknown(Box::default());
            }
        }
        value
    }

    pub(super) fn declare_named(
        &mut self,
        name: Name,
        name_range: TextRange,
        ty: Option<TypeRef>,
        is_final: bool,
    ) -> LocalId {
        let method = self.method();
        let local = self.file.locals.push(Local { name, ty, method, is_final, name_range });
        self.scopes.bind(name, Some(local));
        local
    }
}
