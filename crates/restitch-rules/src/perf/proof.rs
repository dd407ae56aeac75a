//! The preconditions that the families share. Each is established, or says what stands against it.

use restitch_analysis::{Class, Effects, Location, operations_in};
use restitch_core::{Declined, Fix, Safety, Unproven};
use restitch_ir::{ExprId, ExprKind, MethodKind, Modifiers, Node, StmtId, StmtKind};

use super::spot::Spot;
use crate::edit::Patch;
use crate::site::Site;
pub(super) use crate::site::{Proof, prove};

/// The patch, which is safe if `proof` holds.
pub(super) fn finish(
    patch: Patch,
    title: impl Into<String>,
    proof: Proof,
) -> Result<Fix, Declined> {
    Ok(patch.finish(title, Safety::Safe)?.requiring(proof))
}

impl Spot<'_> {
    pub(super) fn drawing(&self, sequence: ExprId) -> Effects {
        Effects::of_drawing(&self.semantics, sequence)
    }

    /// The effects of calling these lambdas or methods with any element.
    pub(super) fn calling(&self, functions: &[ExprId]) -> Effects {
        functions
            .iter()
            .fold(Effects::default(), |all, &it| all.and(Effects::of_calling(&self.semantics, it)))
    }

    /// What changing the collection `expr` writes.
    pub(super) fn contents(&self, expr: ExprId) -> Location {
        Location::Contents(self.semantics.object(expr))
    }

    /// What the elements of the collection `expr` depend on: the way to it, and its contents.
    pub(super) fn state_of(&self, expr: ExprId) -> Vec<Location> {
        self.effects(expr).reads.into_keys().chain([self.contents(expr)]).collect()
    }

    /// The library's own code answers the calls on `collection`, and getting at it changes nothing.
    pub(super) fn stock(&self, collection: ExprId) -> Proof {
        let doubt = "may be a subclass, wrapper or view that behaves otherwise";
        prove(self.semantics.is_stock(collection), format!("{} {doubt}", self.quote(collection)))?;
        self.pure(&self.effects(collection))
    }

    /// For a patch that throws another exception where `expr` is null.
    pub(super) fn null_goes_unseen(&self, expr: ExprId) -> Proof {
        let doubt = "may be null, and a handler could tell the new exception from the old";
        prove(
            self.semantics.is_never_null(expr)
                || self.up_the_stack(&|site| prove(lets_exceptions_pass(site), "")).is_ok(),
            format!("{} {doubt}", self.quote(expr)),
        )
    }

    /// What every family takes for granted: names mean the library's methods, and control follows
    /// the statements.
    pub(super) fn ground(&self, fix: &Fix) -> Proof {
        let file = self.file;
        let old = file[self.semantics.member.index]
            .body
            .into_iter()
            .flat_map(|it| operations_in(file, it));
        let mut names = Vec::new();
        for operation in old {
            match operation {
                Node::Stmt(stmt) => {
                    prove(!matches!(file[stmt].kind, StmtKind::Goto(_)), "its method has a `goto`")?
                }
                Node::Expr(expr) => {
                    if let (ExprKind::Call(call), Some(_)) =
                        (&file[expr].kind, self.semantics.library_member(expr))
                    {
                        names.push(call.name.as_str());
                    }
                }
            }
        }
        let new =
            fix.edits().iter().flat_map(|edit| edit.text.split(|it: char| !it.is_alphanumeric()));
        match names.into_iter().chain(new).find(|&name| self.project.has_extension(name.into())) {
            Some(name) => {
                Err(Unproven(format!("the project has an extension method `{name}` of its own")))
            }
            None => Ok(()),
        }
    }

    /// Whether the method goes on in a `catch` or `finally` after an exception from `node`.
    pub(super) fn is_caught(&self, node: impl Into<Node>) -> bool {
        self.parents.ancestors(node).any(|outer| {
            matches!(outer, Node::Stmt(stmt)
                if matches!(&self.file[stmt].kind, StmtKind::Try(it) if !it.catches.is_empty() || it.finally.is_some()))
        })
    }
}

/// No handler gets an exception from `site`, unless a caller's does. A lambda, a task or an
/// override ends in code that is not in sight.
fn lets_exceptions_pass(site: &Site) -> bool {
    let decl = &site.file[site.method.index];
    let catches = |stmt: &StmtId| matches!(&site.file[*stmt].kind, StmtKind::Try(it) if !it.catches.is_empty());
    matches!(site.file[site.expr].kind, ExprKind::Call(_))
        && !site.enclosing(site.expr).iter().any(catches)
        && decl.kind == MethodKind::Method
        && !decl.is_iterator
        && !decl.modifiers.has(Modifiers::ASYNC | Modifiers::OVERRIDE)
        && (decl.modifiers.has(Modifiers::STATIC | Modifiers::PRIVATE)
            || site.project.is_fully_known(Class::Project(site.semantics.owner)))
}
