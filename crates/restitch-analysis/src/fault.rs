//! What the flow analysis finds, before it is put into words.

use enumset::{EnumSet, EnumSetType};
use restitch_core::TextRange;
use restitch_ir::{ExprId, Name};
use serde::{Deserialize, Serialize};

use crate::flow::Slot;
use crate::{FileId, LeakSign, MemberName, MethodId, NullSign, ProjectSign};

/// A candidate: a fault that some path shows, and that the analysis cannot rule out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The innermost method or lambda around `site`.
    pub method: MethodId,
    /// The expression that is null, or the one that acquires the resource. Of a chain of wrappers
    /// it is the outermost, which is the one to close.
    pub site: ExprId,
    /// From cause to fault.
    pub trace: Vec<Step>,
    /// Set by the ranking, from the evidence.
    pub confidence: f64,
    /// Where a null's value is read from, and what the rest of the project says of it.
    pub(crate) slot: Option<Slot>,
    pub context: EnumSet<ProjectSign>,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, method: MethodId, site: ExprId, trace: Vec<Step>) -> Self {
        Self { kind, method, site, trace, confidence: 0.0, slot: None, context: EnumSet::new() }
    }

    pub fn is_likely(&self) -> bool {
        self.confidence >= restitch_core::Finding::DEFAULT_MIN_CONFIDENCE
    }
}

/// Those of the signs whose condition holds.
pub(crate) fn signs<Sign: EnumSetType, const N: usize>(all: [(bool, Sign); N]) -> EnumSet<Sign> {
    all.into_iter().filter_map(|(holds, sign)| holds.then_some(sign)).collect()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum FaultKind {
    Null {
        cause: NullCause,
        /// Where this method gets the null, or tests for it.
        origin: ExprId,
        usage: NullUse,
        /// The field or method of the project that gives the value.
        member: Option<MemberName>,
        evidence: EnumSet<NullSign>,
    },
    Leak {
        /// Whether it leaks even if nothing throws.
        on_normal_path: bool,
        /// The innermost of the wrappers that `site` stands for.
        acquired: ExprId,
        evidence: EnumSet<LeakSign>,
    },
    /// `site` is stored in this field, which its owner never closes.
    ForgottenField { field: Name, evidence: EnumSet<LeakSign> },
}

#[derive(Debug, Hash, Deserialize, EnumSetType, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NullCause {
    Literal,
    /// A field of a new object that nothing has assigned.
    Unset,
    /// A field that a callee has set to null.
    Reset,
    /// A method of the project returns null on some path.
    Callee,
    /// A library call that returns null in normal use.
    Library,
    /// One that does so only for unusual input, as a root has no parent.
    Seldom,
    /// One whose binary declares that it may, with no word on when.
    LibraryAnnotation,
    /// A map without the key.
    Lookup,
    /// A collection without an element, or without a match.
    Empty,
    /// An `Optional` that nothing has asked.
    EmptyOptional,
    /// The `out` argument of a call that failed.
    TryGet,
    /// A failed `as`.
    Cast,
    /// A `?.` that was cut short.
    Conditional,
    /// A test before the dereference found it null.
    Tested,
    /// A test after the dereference expects it to be null.
    TestedLater,
    /// A field that other code tests, resets or gives null.
    OptionalField,
    /// The result of a call that other code tests, or that a null reaches.
    OptionalResult,
    /// A parameter that another path tests, or that is given null through an overridden method.
    OptionalParameter,
    /// An event with no subscriber.
    Event,
    /// Its declaration says that it may be null.
    Annotated,
    /// The argument of `equals`, which must accept null.
    EqualsArgument,
}

impl NullCause {
    /// It rests on what one method's author expected, and so says nothing to that method's callers.
    pub(crate) fn is_belief(self) -> bool {
        matches!(self, Self::Tested | Self::TestedLater | Self::Event | Self::EqualsArgument)
    }

    /// No path shows it: it rests on how the rest of the project treats the value.
    pub fn is_statistical(self) -> bool {
        matches!(self, Self::OptionalField | Self::OptionalResult | Self::OptionalParameter)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum NullUse {
    /// A member, element, iteration, lock or switch on it.
    Dereference,
    Unboxing,
    /// The `Value` of a `Nullable<T>`, or the `get` of an `Optional`.
    Unwrapping,
    /// It is an argument that the callee dereferences.
    Argument,
    /// The site is a call, whose callee dereferences a field or a captured local.
    InCallee,
    /// The receiver of `equals(null)`, which was meant as a null test.
    EqualsNull,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    pub file: FileId,
    pub range: TextRange,
    pub event: Event,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Event {
    Null(NullCause),
    /// Another place that expects the null.
    ExpectedNull,
    Returned,
    Passed,
    Stored,
    Dereferenced,
    Acquired,
    Wrapped,
    Throws,
    MayThrow,
    Overwritten,
    LeavesOpen,
    OwnerCloses,
}

/// All that one method does with one resource, over all its paths.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lifetime {
    /// The calls that close it, directly, through a wrapper or in a callee.
    pub closes: Vec<ExprId>,
    /// Every other call, creation or loop that uses it, a wrapper of it or a view of it.
    pub uses: Vec<ExprId>,
    /// Where it, a wrapper or a view outlives the method or gets another owner.
    pub handovers: Vec<(ExprId, Handover)>,
    /// Closing it would also close something that this method did not open.
    pub wraps_borrowed: bool,
    pub leaks_on_normal_path: bool,
    pub leaks_on_exception: bool,
    /// Every path was followed, so the lists above are whole.
    pub complete: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Handover {
    Returned,
    /// A query, iterator or stream that reads from it is returned.
    ViewReturned,
    /// A task that uses it is returned, or left running.
    TaskOutlives,
    /// It is put in a field or collection, or passed to code that may keep it.
    Kept,
    /// Something that reads from it is.
    ViewKept,
    /// A lambda or anonymous class that may run later uses it.
    Captured,
}
