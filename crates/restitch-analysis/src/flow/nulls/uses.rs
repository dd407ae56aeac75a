//! How a body tests, trusts, stores and passes on the values that other bodies see too. The
//! [project facts](crate::project_facts) judge that for all bodies together.

use enumset::{EnumSet, EnumSetType};
use restitch_ir::{ExprId, MethodKind};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::fault::signs;
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::state::{Key, State};
use crate::flow::symbols::{Sym, Term};
use crate::{MemberName, MethodId, NullCause, NullSign, NullUse, Step, Target, Trait};

/// Further fields that a body's branches ask about are not noted.
const MAX_CONSULTED: usize = 16;

/// A place whose values many bodies see.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Slot {
    Field(MemberName),
    /// The values of the map in this field.
    Entry(MemberName),
    Result(MethodId),
    /// From 1, as an input.
    Parameter(MethodId, u8),
    /// The result of a method that the project does not declare.
    Foreign(MemberName),
}

impl Slot {
    pub(crate) fn field(self) -> Option<MemberName> {
        if let Self::Field(member) = self { Some(member) } else { None }
    }
}

/// Each list names a slot once.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct NullUses {
    pub(crate) tested: Vec<(Slot, ExprId)>,
    pub(crate) trusted: Vec<Trust>,
    pub(crate) stored: Vec<(MemberName, EnumSet<Given>)>,
    /// The fields whose maps it puts entries in, as `true`, or removes them from.
    pub(crate) filled: Vec<(MemberName, bool)>,
    pub(crate) transfers: Vec<Transfer>,
    /// The fields that its branches ask about, in order.
    pub(crate) consulted: Vec<MemberName>,
}

impl NullUses {
    pub(crate) fn tests(&self, slot: Slot) -> bool {
        self.tested.iter().any(|it| it.0 == slot)
    }
}

/// A dereference on a path that has neither tested nor assigned the value.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Trust {
    pub(crate) slot: Slot,
    pub(crate) site: ExprId,
    /// The call that gave the value, or else the site.
    pub(crate) origin: ExprId,
    pub(crate) usage: NullUse,
    pub(crate) in_callee: Option<Step>,
    pub(crate) evidence: EnumSet<NullSign>,
    /// The path knows whether and why it may be null, so that the project has nothing to add.
    pub(crate) is_explained: bool,
    /// How many of the consulted fields come before it.
    pub(crate) consulted: u8,
}

/// What a field is given.
#[derive(Debug, EnumSetType)]
pub(crate) enum Given {
    Null,
    /// A value that is not null.
    Present,
    /// An argument, or whatever code outside the object chooses.
    Handed,
    Computed,
}

/// A value that is stored, passed or returned at `expr`, and is not known to be present.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Transfer {
    pub(crate) from: Supply,
    pub(crate) to: Slot,
    pub(crate) expr: ExprId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Supply {
    Null(NullCause, ExprId),
    Slot(Slot),
}

/// What the lists hold so far.
#[derive(Default)]
pub(super) struct Noted {
    results: FxHashMap<Sym, (Slot, ExprId)>,
    /// The results of calls whose summary says when they are null.
    explained: FxHashSet<Sym>,
    tested: FxHashSet<Slot>,
    tested_values: FxHashSet<Sym>,
    trusted: FxHashMap<Slot, Sym>,
    stored: FxHashMap<MemberName, usize>,
    filled: FxHashSet<(MemberName, bool)>,
    transfers: FxHashSet<(Supply, Slot)>,
}

impl Flow<'_> {
    pub(super) fn slot_of(&self, value: Sym) -> Option<Slot> {
        let declared = |sym| self.symbols.field(sym).map(|it| it.1).filter(|it| it.is_declared());
        match self.symbols.term(value) {
            Term::Opaque => self.nulls.noted.results.get(&value).map(|&(slot, _)| slot),
            Term::Input(input) if self.decl.kind != MethodKind::Lambda => {
                self.symbols.is_parameter(value).then_some(Slot::Parameter(self.body.method, input))
            }
            Term::Field(map, key) if self.symbols.member_name(key).is_none() => {
                declared(map).filter(|_| key != Sym::SIZE).map(Slot::Entry)
            }
            _ => declared(value).map(Slot::Field),
        }
    }

    pub(in crate::flow) fn note_result_slot(
        &mut self,
        state: &State,
        site: &Site<'_>,
        result: Sym,
    ) {
        let (project, call) = (self.project, site.call);
        if self.symbols.term(result) != Term::Opaque
            || self.known(state, result).null == Some(false)
            || site.inputs.contains(&result)
            || project.has_trait(call.returns, Trait::Value)
            || project.has_trait(call.returns, Trait::Task)
        {
            return;
        }
        let slot = match call.target {
            Target::Method(method) => {
                project[method].returns.as_ref().map(|_| Slot::Result(method))
            }
            // What one collection holds says nothing of another.
            _ => call
                .receiver
                .filter(|it| !project.has_trait(it.class, Trait::Container))
                .and_then(|it| project.class_name(it.class))
                .map(|owner| Slot::Foreign(MemberName { owner, name: call.name })),
        };
        if let Some(slot) = slot {
            self.nulls.noted.results.entry(result).or_insert((slot, site.expr));
        }
    }

    pub(in crate::flow) fn note_explained(&mut self, result: Sym) {
        self.nulls.noted.explained.insert(result);
    }

    pub(super) fn is_explained(&self, result: Sym) -> bool {
        self.nulls.noted.explained.contains(&result)
    }

    pub(in crate::flow) fn note_store(&mut self, state: &State, key: Key, value: Sym, at: ExprId) {
        let Some(member) = self.symbols.member_name(key.member).filter(|it| it.is_declared())
        else {
            return;
        };
        let known = self.known(state, value);
        let given = match known.null {
            Some(true) => Given::Null,
            _ if key.object > Sym::THIS => Given::Handed,
            Some(false) => Given::Present,
            None if self.symbols.is_parameter(value) => Given::Handed,
            None => Given::Computed,
        };
        let all = &mut self.result.nulls.stored;
        let position = *self.nulls.noted.stored.entry(member).or_insert_with(|| {
            all.push((member, EnumSet::new()));
            all.len() - 1
        });
        all[position].1 |= given;
        if given != Given::Null {
            self.note_transfer(state, value, Slot::Field(member), at);
        }
    }

    pub(in crate::flow) fn note_filling(&mut self, map: Sym, puts: bool) {
        let Some((_, member)) = self.symbols.field(map) else { return };
        if self.nulls.noted.filled.insert((member, puts)) {
            self.result.nulls.filled.push((member, puts));
        }
    }

    pub(in crate::flow) fn note_arguments(&mut self, state: &State, site: &Site<'_>, to: MethodId) {
        for (input, (value, arg)) in (1..=u8::MAX).zip(site.args()) {
            if !self.project.has_trait(arg.class, Trait::Value) {
                self.note_transfer(state, value, Slot::Parameter(to, input), arg.expr);
            }
        }
    }

    pub(super) fn note_transfer(&mut self, state: &State, value: Sym, to: Slot, expr: ExprId) {
        let known = self.known(state, value);
        let source = known.source.map(|id| &self.nulls[id]).filter(|it| !it.cause.is_belief());
        let from = match source {
            _ if known.null == Some(false) => return,
            Some(_) if !known.evidence.is_disjoint(NullSign::AGAINST) => return,
            Some(source) => Supply::Null(source.cause, source.origin.unwrap_or(expr)),
            None => match (self.slot_of(value), to) {
                // Only the caller that passed the null gets it back.
                (Some(Slot::Parameter(..)), Slot::Result(_)) => return,
                (Some(Slot::Foreign(_) | Slot::Entry(_)) | None, _) => return,
                (Some(slot), _) => Supply::Slot(slot),
            },
        };
        if self.nulls.noted.transfers.insert((from, to)) {
            self.result.nulls.transfers.push(Transfer { from, to, expr });
        }
    }

    pub(in crate::flow) fn note_slot_test(&mut self, value: Sym, test: ExprId) {
        let Some(slot) = self.slot_of(value) else { return };
        self.nulls.noted.tested_values.insert(value);
        if self.nulls.noted.tested.insert(slot) {
            self.result.nulls.tested.push((slot, test));
        }
    }

    pub(super) fn note_consulted(&mut self, subject: Sym) {
        let consulted = &mut self.result.nulls.consulted;
        if let Some((_, member)) = self.symbols.field(subject)
            && consulted.len() < MAX_CONSULTED
            && !consulted.contains(&member)
        {
            consulted.push(member);
        }
    }

    pub(super) fn note_trust(
        &mut self,
        state: &State,
        value: Sym,
        (site, usage): (ExprId, NullUse),
        in_callee: Option<Step>,
        evidence: EnumSet<NullSign>,
    ) {
        let noted = &self.nulls.noted;
        let Some(slot) = self.slot_of(value).filter(|it| !noted.trusted.contains_key(it)) else {
            return;
        };
        let (object, origin) = match slot {
            Slot::Field(_) => (self.symbols.term(value).operands()[0], site),
            Slot::Parameter(..) => (value, site),
            // The call that was tested before will most likely give the same again.
            _ if noted.tested.contains(&slot) => return,
            _ => (Sym::NONE, noted.results.get(&value).map_or(site, |it| it.1)),
        };
        let is_open = object == Sym::THIS || self.symbols.is_parameter(object);
        let evidence = evidence
            | signs([
                (object == Sym::THIS, NullSign::OwnField),
                (self.decl.kind == MethodKind::Lambda, NullSign::InLambda),
                (
                    is_open && self.decl.kind == MethodKind::Method && self.has_unknown_callers(),
                    NullSign::PublicMethod,
                ),
                (self.nulls.has_tested_state, NullSign::AfterStateTest),
                (object != Sym::NONE && self.is_prepared(state, object), NullSign::Inspected),
                (
                    matches!(slot, Slot::Field(member) if self.effects.writes.contains(&member.name)),
                    NullSign::PerhapsSet,
                ),
                (usage == NullUse::Argument, NullSign::PassedOn),
            ])
            | self.handler_evidence(self.at.block);
        let is_explained =
            state.known(&self.symbols, value).source.is_some() || self.is_explained(value);
        let uses = &mut self.result.nulls;
        let consulted = uses.consulted.len() as u8;
        uses.trusted.push(Trust {
            slot,
            site,
            origin,
            usage,
            in_callee,
            evidence,
            is_explained,
            consulted,
        });
        self.nulls.noted.trusted.insert(slot, value);
    }

    /// Latent faults tell callers of a parameter, unless the call goes through an overridden method.
    pub(super) fn finish_uses(&mut self) {
        let mut uses = std::mem::take(&mut self.result.nulls);
        let noted = &self.nulls.noted;
        let is_dispatched = !uses.trusted.is_empty() && self.is_dispatched();
        uses.trusted.retain_mut(|trust| {
            let is_tested = noted.tested_values.contains(&noted.trusted[&trust.slot]);
            trust.evidence.extend(is_tested.then_some(NullSign::TestedOnOtherPath));
            is_tested || is_dispatched || !matches!(trust.slot, Slot::Parameter(..))
        });
        uses.consulted.truncate(uses.trusted.last().map_or(0, |it| it.consulted.into()));
        uses.tested.shrink_to_fit();
        uses.trusted.shrink_to_fit();
        uses.stored.shrink_to_fit();
        uses.transfers.shrink_to_fit();
        uses.consulted.shrink_to_fit();
        self.result.nulls = uses;
    }
}
