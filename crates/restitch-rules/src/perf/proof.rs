//! The preconditions that the families share. Each is established, or says what stands against it.

use restitch_analysis::{Conflict, Effects, Location, Unknown, operations_in};
use restitch_core::{Declined, Fix, Safety, TextRange, Unproven};
use restitch_ir::{ExprId, ExprKind, Node, StmtKind};

use super::spot::Spot;
use crate::edit::Patch;
use crate::fault_text::quote;

pub(super) type Proof = Result<(), Unproven>;

pub(super) fn prove(holds: bool, otherwise: impl Into<String>) -> Proof {
    if holds { Ok(()) } else { Err(Unproven::because(otherwise)) }
}

/// The patch, which is safe if `proof` holds.
pub(super) fn finish(
    patch: Patch,
    title: impl Into<String>,
    proof: Proof,
) -> Result<Fix, Declined> {
    Ok(patch.finish(title, Safety::Safe)?.requiring(proof))
}

impl Spot<'_> {
    pub(super) fn effects(&self, node: impl Into<Node>) -> Effects {
        Effects::of(&self.semantics, node)
    }

    /// The effects of the operations in `node` for which `counts` holds, each without its operands.
    pub(super) fn effects_where(
        &self,
        node: impl Into<Node>,
        counts: impl Fn(Node) -> bool,
    ) -> Effects {
        let operations = operations_in(self.file, node).into_iter();
        Effects::of_operations(&self.semantics, operations.filter(|&it| counts(it)))
    }

    pub(super) fn effects_of_all(&self, parts: impl IntoIterator<Item = ExprId>) -> Effects {
        parts.into_iter().fold(Effects::default(), |all, part| all.and(self.effects(part)))
    }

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

    /// The code changes nothing, so it may run again, or once instead of twice.
    pub(super) fn pure(&self, effects: &Effects) -> Proof {
        if let Some((why, at)) = effects.unknown {
            return Err(self.unknown(why, at));
        }
        match effects.writes.values().min() {
            Some(&at) => Err(Unproven(format!("{} has a side effect", self.quote_at(at)))),
            None => Ok(()),
        }
    }

    /// Nor can it throw, so it need not run at all.
    pub(super) fn skippable(&self, effects: &Effects) -> Proof {
        self.pure(effects)?;
        self.cannot_throw(effects, "and would no longer")
    }

    pub(super) fn cannot_throw(&self, effects: &Effects, consequence: &str) -> Proof {
        match effects.throws {
            Some(at) => Err(Unproven(format!("{} may throw, {consequence}", self.quote_at(at)))),
            None => Ok(()),
        }
    }

    /// Declines if `effects` are seen to change one of `locations`.
    pub(super) fn unchanged<'l>(
        &self,
        locations: impl IntoIterator<Item = &'l Location>,
        effects: &Effects,
        otherwise: &str,
    ) -> Result<Proof, Declined> {
        self.without(effects.changes(self.project, locations), otherwise)
    }

    pub(super) fn without(
        &self,
        conflict: Option<Conflict>,
        otherwise: &str,
    ) -> Result<Proof, Declined> {
        match conflict {
            None => Ok(Ok(())),
            Some(Conflict::Direct(_)) => Err(Declined::because(otherwise)),
            Some(Conflict::Possible(at)) => Ok(Err(Unproven(format!(
                "it may be that {otherwise}, through {}",
                self.quote_at(at)
            )))),
        }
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
            self.semantics.is_never_null(expr) || !self.may_be_handled(),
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

    fn unknown(&self, why: Unknown, at: TextRange) -> Unproven {
        let doubt = match why {
            Unknown::Unresolved => "is not known to be free of effects",
            Unknown::Dispatch => {
                "may run other code, depending on a type that is known only at run time"
            }
            Unknown::Implicit => {
                "may run a `toString`, comparison, operator or conversion with effects"
            }
            Unknown::Initializer => "may start the initialisation of a class",
            Unknown::Interleaving => "lets other code run, or waits for it",
            Unknown::Budget => "calls more code than was read",
        };
        Unproven(format!("{} {doubt}", self.quote_at(at)))
    }

    fn quote_at(&self, range: TextRange) -> String {
        quote(self.file.source.slice(range))
    }
}
