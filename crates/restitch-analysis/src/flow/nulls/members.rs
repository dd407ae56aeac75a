//! How a body treats the project's fields and methods, which is judged for all bodies together.

use enumset::EnumSet;
use restitch_ir::{ExprId, MethodKind};

use crate::fault::signs;
use crate::flow::Flow;
use crate::flow::knowledge::Knowledge;
use crate::flow::state::{Key, State};
use crate::flow::symbols::Sym;
use crate::{MemberName, NullSign};

/// Each list names a member once.
#[derive(Debug, Default)]
pub(crate) struct MemberUses {
    /// Tested for null here.
    pub(crate) tested: Vec<(MemberName, ExprId)>,
    /// Fields that are dereferenced here, with no test and no assignment before.
    pub(crate) trusted: Vec<(MemberName, ExprId, EnumSet<NullSign>)>,
    pub(crate) stored: Vec<(MemberName, Stored)>,
}

/// What a field is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stored {
    /// Null, or what a caller of a setter hands in.
    Optional,
    Computed,
    OnCreation,
}

impl Flow<'_> {
    pub(in crate::flow) fn note_store(&mut self, state: &State, key: Key, value: Sym) {
        let Some(member) = self.symbols.member_name(key.member).filter(|it| it.is_declared())
        else {
            return;
        };
        let is_creation =
            matches!(self.decl.kind, MethodKind::Constructor | MethodKind::Initializer);
        let stored = match self.known(state, value).null {
            Some(true) => Stored::Optional,
            _ if is_creation && key.object <= Sym::THIS => Stored::OnCreation,
            _ if self.symbols.is_parameter(value) || key.object > Sym::THIS => Stored::Optional,
            _ => Stored::Computed,
        };
        let all = &mut self.result.members.stored;
        match all.iter_mut().find(|(known, _)| *known == member) {
            Some((_, known)) => *known = stored.max(*known),
            None => all.push((member, stored)),
        }
    }

    pub(super) fn note_member_test(&mut self, state: &State, value: Sym, test: ExprId) {
        let of_source = self.known(state, value).source.and_then(|id| self.nulls[id].member);
        let field = self.symbols.field(value).map(|(_, member)| member);
        for member in of_source.into_iter().chain(field).filter(|it| it.is_declared()) {
            let tested = &mut self.result.members.tested;
            if !tested.iter().any(|(known, _)| *known == member) {
                tested.push((member, test));
            }
        }
    }

    pub(super) fn note_trust(&mut self, state: &State, value: Sym, known: Knowledge, site: ExprId) {
        let Some((object, member)) = self.symbols.field(value) else { return };
        let MemberUses { tested, trusted, .. } = &self.result.members;
        if known.source.is_some()
            || !member.is_declared()
            || tested.iter().any(|it| it.0 == member)
            || trusted.iter().any(|it| it.0 == member)
        {
            return;
        }
        let is_open = object == Sym::THIS || self.symbols.is_parameter(object);
        let evidence = signs([
            (object == Sym::THIS, NullSign::OwnField),
            (self.decl.kind == MethodKind::Lambda, NullSign::InLambda),
            (
                is_open && self.decl.kind == MethodKind::Method && self.has_unknown_callers(),
                NullSign::PublicMethod,
            ),
            // Fields are often set together, so that a test of one stands for the other.
            (self.nulls.has_tested_state, NullSign::OpaqueGuard),
            (self.is_prepared(state, object), NullSign::Inspected),
            (self.effects.writes.contains(&member.name), NullSign::PerhapsSet),
        ]);
        self.result.members.trusted.push((member, site, evidence));
    }
}
