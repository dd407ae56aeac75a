//! From the trees of a snapshot to faults, with no build. Nothing here reads a disk or a grammar.

mod analysis;
pub mod body;
mod call_effects;
mod candidates;
mod changes;
mod dialect;
mod effects;
mod fault;
mod flow;
mod ids;
mod leaks;
mod library;
mod nullability;
mod project;
mod project_facts;
mod races;
mod ranking;
mod schedule;
mod semantics;
mod signature;
pub mod solver;
mod test_code;
mod types;

pub use analysis::{Analysis, Stats, StoredAnalysis};
pub use call_effects::{CallEffects, Callee, Inputs, Source};
pub use effects::{Conflict, Effects, Location, Object, Unknown, operations_in, targets};
pub use fault::{Event, Fault, FaultKind, Handover, Lifetime, NullCause, NullUse, Step};
pub use ids::{
    CompiledId, FieldId, FileId, LibraryMemberId, LibraryTypeId, MemberName, MethodId, TypeId,
};
pub use library::{
    Convention, Fact, Library, LibraryError, LibraryMember, LibraryType, Operand, Role, SpeedList,
    Trait,
};
pub use project::{Basics, Project, ProjectType, Scope};
pub use races::{
    Access, Body, Cause, Hazard, Held, Holder, Lock, Locking, Mode, Nature, Op, Point, Race,
    RaceEvidence, RaceKind, RaceSign, Root, StallKind, Start, State, Style, Taking, Unit, Use,
};
pub use ranking::{LeakSign, NullSign, ProjectSign};
pub use semantics::{Semantics, Target, argument_for};
pub use signature::{MemberKind, Nullness, Origin, Parameter, Passing, Signature};
pub use test_code::{is_test, is_test_path};
pub use types::{Class, Type};
