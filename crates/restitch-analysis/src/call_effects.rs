//! The one answer to "what does this call do": from summaries, else from library facts, else
//! unknown. A method's name is never part of it.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::body::{Call, CallForm};
use crate::{Class, Fact, LibraryMember, MethodId, Operand, Project, Target, Trait};

/// A call that can reach more methods than this is an unknown one.
const MAX_IMPLEMENTATIONS: usize = 8;

/// What runs for a call.
#[derive(Debug, Clone)]
pub enum Callee<'a> {
    Described(&'a LibraryMember),
    /// `bodies` are those of `declared` and its overrides. It is empty if there are none, or too
    /// many. Code outside the project may override it too.
    Declared {
        declared: MethodId,
        bodies: SmallVec<[MethodId; 2]>,
    },
    /// The constructor that a class of the project gets when it declares none.
    Implicit,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Summary,
    Library,
    Unknown,
}

/// Some inputs of a call: its receiver as 0, and its arguments from 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs(pub(crate) u32);

/// All that a call may do, on any path and in any override.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CallEffects {
    pub source: Source,
    /// It reaches code that is neither read nor described, so the rest says only what is known.
    pub runs_unknown_code: bool,
    pub changes_state: bool,
    /// Apart from a null or otherwise bad argument to a library.
    pub may_throw: bool,
    pub never_returns: bool,
    /// The input that it always returns, as a builder returns its receiver.
    pub returns_input: Option<usize>,
    pub closes: Inputs,
    /// These may outlive the call, other than through its result.
    pub keeps: Inputs,
    /// The result wraps these, or works only while they are open.
    pub result_needs: Inputs,
}

impl Project {
    pub fn callee(&self, call: &Call) -> Callee<'_> {
        match call.target {
            Target::Library(member) => Callee::Described(self.library().member(member)),
            Target::Method(declared) => {
                let bodies = self.implementations(declared, call.form).into_iter().flatten();
                Callee::Declared { declared, bodies: bodies.collect() }
            }
            _ if call.form == CallForm::New && self.has_implicit_constructor(call) => {
                Callee::Implicit
            }
            _ => Callee::Unknown,
        }
    }

    /// The bodies that a call of `method` may run; `None` if there are too many.
    pub fn implementations(
        &self,
        method: MethodId,
        form: CallForm,
    ) -> Option<impl Iterator<Item = MethodId>> {
        let overriders = if form == CallForm::Direct { &[] } else { self.overriders(method) };
        let all = std::iter::once(method).chain(overriders.iter().copied());
        (overriders.len() <= MAX_IMPLEMENTATIONS)
            .then(|| all.filter(|&method| self[method].body.is_some()))
    }

    fn has_implicit_constructor(&self, call: &Call) -> bool {
        matches!(call.returns, Class::Project(id) if call.args.is_empty()
            && self.methods_named(id, call.name).is_empty())
    }
}

impl CallEffects {
    pub(crate) const UNKNOWN: Self = Self {
        source: Source::Unknown,
        runs_unknown_code: true,
        changes_state: true,
        may_throw: true,
        never_returns: false,
        returns_input: None,
        closes: Inputs::NONE,
        keeps: Inputs::ALL,
        result_needs: Inputs::ALL,
    };

    pub(crate) fn described(project: &Project, call: &Call, member: &LibraryMember) -> Self {
        let inputs = |pick: fn(Fact) -> Option<Operand>| {
            let operands = member.facts.iter().filter_map(|&fact| pick(fact));
            operands.fold(Inputs::NONE, |all, operand| all.with(operand.input()))
        };
        let subject = call.receiver.map_or(Class::Library(member.owner), |it| it.class);
        let is_pure = member.has(Fact::Pure) && call.form != CallForm::Setter;
        let refuses = |fact: &Fact| {
            matches!(fact, Fact::Requires(_) | Fact::Asserts(_) | Fact::Denies(_) | Fact::Fallible)
        };
        let stores = !is_pure && project.has_trait(subject, Trait::Container)
            || call.form == CallForm::Setter;
        let taken = inputs(|fact| if let Fact::Takes(it) = fact { Some(it) } else { None });
        Self {
            source: Source::Library,
            runs_unknown_code: [Fact::CallsBack, Fact::Spawns, Fact::Parallel]
                .iter()
                .any(|&fact| member.has(fact)),
            changes_state: !is_pure,
            may_throw: member.has(Fact::NeverReturns)
                || member.facts.iter().any(refuses)
                || !is_pure && project.does_input_or_output(subject),
            never_returns: member.has(Fact::NeverReturns),
            returns_input: member.facts.iter().find_map(|fact| match fact {
                Fact::Returns(operand) => Some(operand.input()),
                _ => None,
            }),
            closes: inputs(|fact| if let Fact::Closes(it) = fact { Some(it) } else { None }),
            keeps: if stores { Inputs(taken.0 | !1) } else { taken },
            result_needs: inputs(|fact| match fact {
                Fact::Wraps(it) | Fact::View(it) | Fact::Returns(it) => Some(it),
                _ => None,
            }),
        }
    }

    /// What holds whichever of the two runs.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            source: if self.source == other.source { self.source } else { Source::Unknown },
            runs_unknown_code: self.runs_unknown_code || other.runs_unknown_code,
            changes_state: self.changes_state || other.changes_state,
            may_throw: self.may_throw || other.may_throw,
            never_returns: self.never_returns && other.never_returns,
            returns_input: self.returns_input.filter(|_| self.returns_input == other.returns_input),
            closes: Inputs(self.closes.0 | other.closes.0),
            keeps: Inputs(self.keeps.0 | other.keeps.0),
            result_needs: Inputs(self.result_needs.0 | other.result_needs.0),
        }
    }
}

impl Inputs {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    /// The last bit stands for every later input too.
    pub fn has(self, input: usize) -> bool {
        self.0 >> input.min(31) & 1 == 1
    }

    #[must_use]
    pub fn with(self, input: usize) -> Self {
        Self(self.0 | 1 << input.min(31))
    }
}
