//! Preconditions that rest on effects. Each is established, or says what stands against it.

use restitch_analysis::{Conflict, Effects, Location, Unknown, operations_in};
use restitch_core::{Declined, TextRange, Unproven};
use restitch_ir::{ExprId, Node};

use super::Site;
use crate::fault_text::quote;

pub(crate) type Proof = Result<(), Unproven>;

pub(crate) fn prove(holds: bool, otherwise: impl Into<String>) -> Proof {
    if holds { Ok(()) } else { Err(Unproven::because(otherwise)) }
}

impl Site<'_> {
    pub(crate) fn effects(&self, node: impl Into<Node>) -> Effects {
        Effects::of(&self.semantics, node)
    }

    /// The effects of the operations in `node` for which `counts` holds, each without its operands.
    pub(crate) fn effects_where(
        &self,
        node: impl Into<Node>,
        counts: impl Fn(Node) -> bool,
    ) -> Effects {
        let operations = operations_in(self.file, node).into_iter();
        Effects::of_operations(&self.semantics, operations.filter(|&it| counts(it)))
    }

    pub(crate) fn effects_of_all(&self, parts: impl IntoIterator<Item = ExprId>) -> Effects {
        parts.into_iter().fold(Effects::default(), |all, part| all.and(self.effects(part)))
    }

    /// The code changes nothing, so it may run again, or once instead of twice.
    pub(crate) fn pure(&self, effects: &Effects) -> Proof {
        if let Some((why, at)) = effects.unknown {
            return Err(self.unknown(why, at));
        }
        match effects.writes.values().min() {
            Some(&at) => Err(Unproven(format!("{} has a side effect", self.quote_at(at)))),
            None => Ok(()),
        }
    }

    /// Nor can it throw, so it need not run at all.
    pub(crate) fn skippable(&self, effects: &Effects) -> Proof {
        self.pure(effects)?;
        self.cannot_throw(effects, "and would no longer")
    }

    pub(crate) fn cannot_throw(&self, effects: &Effects, consequence: &str) -> Proof {
        match effects.throws {
            Some(at) => Err(Unproven(format!("{} may throw, {consequence}", self.quote_at(at)))),
            None => Ok(()),
        }
    }

    /// Declines if `effects` are seen to change one of `locations`.
    pub(crate) fn unchanged<'l>(
        &self,
        locations: impl IntoIterator<Item = &'l Location>,
        effects: &Effects,
        otherwise: &str,
    ) -> Result<Proof, Declined> {
        self.without(effects.changes(self.project, locations), otherwise)
    }

    pub(crate) fn without(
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
