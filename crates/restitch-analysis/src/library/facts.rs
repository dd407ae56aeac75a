//! The vocabulary of library facts. `docs/library-facts.md` gives the meaning of each word.

use serde::Deserialize;

/// The receiver of a call, or an argument by its 0-based position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operand {
    This,
    Arg(u8),
}

impl Operand {
    /// The receiver as 0, and the arguments from 1.
    pub fn input(self) -> usize {
        match self {
            Self::This => 0,
            Self::Arg(position) => usize::from(position) + 1,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fact {
    Pure,
    Total,
    AcceptsNull,
    Fresh,
    Fallible,
    Infallible,
    NeverReturns,
    Returns(Operand),
    Each,
    Nullable,
    SeldomNull,
    Lookup,
    NullIfEmpty,
    TryGet(Operand),
    Dereferences(Operand),
    Requires(Operand),
    Asserts(Operand),
    Denies(Operand),
    Expects(Operand),
    IsNull(Operand),
    IsNotNull(Operand),
    TrueIfNull(Operand),
    FalseIfNull(Operand),
    AreSame,
    Counts,
    IsEmpty,
    HasElement,
    HasMatch,
    NeedsElement,
    OfOne,
    OrElse,
    Adds,
    Clears,
    Keyed,
    HasKey,
    Keys,
    Puts,
    RemovesKey,
    Opens,
    OpensWhenWrapped,
    OpensIfClosed,
    Collected,
    Rents,
    IsClosed,
    IsOpen,
    Pooled,
    Closes(Operand),
    Wraps(Operand),
    View(Operand),
    Takes(Operand),
    LeaveOpen(Operand),
    FreesOnClose,
    FlushesOnClose,
    ReleasesOnClose,
    Options(Operand),
    Shares(Operand),
    CommitsOnClose,
    Consumes,
    Finishes,
    Truncates,
    Buffers,
    ChangesClose,
    Flushes,
    Reads(Operand),
    Eager,
    Property,
    Locks(Operand),
    ReadLocks(Operand),
    Unlocks(Operand),
    Holds(Operand),
    MayFail,
    Upgradeable,
    Optimistic,
    PerThread,
    Reader,
    Writer,
    Atomic(Operand),
    Spawns,
    Parallel,
    Blocks,
    CallsBack,
}

impl Fact {
    /// Whether it shows that `operand` may be null without a fault.
    pub(crate) fn accepts_null(self, operand: Operand) -> bool {
        use Fact::*;
        [Requires, IsNull, IsNotNull, TrueIfNull, FalseIfNull]
            .iter()
            .any(|fact| fact(operand) == self)
            || (self, operand) == (AcceptsNull, Operand::This)
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let Some((word, operand)) = text.strip_suffix(')').and_then(|t| t.split_once('(')) else {
            return Some(match text {
                "pure" => Self::Pure,
                "accepts-null" => Self::AcceptsNull,
                "total" => Self::Total,
                "fresh" => Self::Fresh,
                "fallible" => Self::Fallible,
                "infallible" => Self::Infallible,
                "never-returns" => Self::NeverReturns,
                "each" => Self::Each,
                "nullable" => Self::Nullable,
                "lookup" => Self::Lookup,
                "null-if-empty" => Self::NullIfEmpty,
                "are-same" => Self::AreSame,
                "counts" => Self::Counts,
                "is-empty" => Self::IsEmpty,
                "has-element" => Self::HasElement,
                "has-match" => Self::HasMatch,
                "needs-element" => Self::NeedsElement,
                "of-one" => Self::OfOne,
                "or-else" => Self::OrElse,
                "adds" => Self::Adds,
                "clears" => Self::Clears,
                "keyed" => Self::Keyed,
                "has-key" => Self::HasKey,
                "keys" => Self::Keys,
                "puts" => Self::Puts,
                "removes-key" => Self::RemovesKey,
                "seldom-null" => Self::SeldomNull,
                "opens" => Self::Opens,
                "opens-when-wrapped" => Self::OpensWhenWrapped,
                "opens-if-closed" => Self::OpensIfClosed,
                "collected" => Self::Collected,
                "rents" => Self::Rents,
                "pooled" => Self::Pooled,
                "is-closed" => Self::IsClosed,
                "is-open" => Self::IsOpen,
                "frees-on-close" => Self::FreesOnClose,
                "flushes-on-close" => Self::FlushesOnClose,
                "releases-on-close" => Self::ReleasesOnClose,
                "changes-close" => Self::ChangesClose,
                "flushes" => Self::Flushes,
                "commits-on-close" => Self::CommitsOnClose,
                "finishes" => Self::Finishes,
                "consumes" => Self::Consumes,
                "buffers" => Self::Buffers,
                "truncates" => Self::Truncates,
                "eager" => Self::Eager,
                "property" => Self::Property,
                "may-fail" => Self::MayFail,
                "upgradeable" => Self::Upgradeable,
                "optimistic" => Self::Optimistic,
                "per-thread" => Self::PerThread,
                "reader" => Self::Reader,
                "writer" => Self::Writer,
                "spawns" => Self::Spawns,
                "parallel" => Self::Parallel,
                "blocks" => Self::Blocks,
                "calls-back" => Self::CallsBack,
                _ => return None,
            });
        };
        let operand = match operand {
            "this" => Operand::This,
            position => Operand::Arg(position.parse().ok()?),
        };
        Some(match word {
            "returns" => Self::Returns(operand),
            "try-get" => Self::TryGet(operand),
            "dereferences" => Self::Dereferences(operand),
            "requires" => Self::Requires(operand),
            "asserts" => Self::Asserts(operand),
            "expects" => Self::Expects(operand),
            "denies" => Self::Denies(operand),
            "is-null" => Self::IsNull(operand),
            "is-not-null" => Self::IsNotNull(operand),
            "true-if-null" => Self::TrueIfNull(operand),
            "false-if-null" => Self::FalseIfNull(operand),
            "closes" => Self::Closes(operand),
            "wraps" => Self::Wraps(operand),
            "view" => Self::View(operand),
            "takes" => Self::Takes(operand),
            "leave-open" => Self::LeaveOpen(operand),
            "options" => Self::Options(operand),
            "shares" => Self::Shares(operand),
            "reads" => Self::Reads(operand),
            "locks" => Self::Locks(operand),
            "read-locks" => Self::ReadLocks(operand),
            "unlocks" => Self::Unlocks(operand),
            "holds" => Self::Holds(operand),
            "atomic" => Self::Atomic(operand),
            _ => return None,
        })
    }
}

/// A property of a type, which its subtypes inherit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trait {
    Closeable,
    Releasable,
    HoldsNothing,
    Light,
    Scarce,
    Fallible,
    Provider,
    Dormant,
    Input,
    Output,
    Active,
    Plain,
    Handle,
    Value,
    Boxed,
    Immutable,
    Container,
    NonVirtual,
    Task,
    Lazy,
    Delegate,
    Unsynchronized,
    Positional,
    Stateful,
    ThreadSafe,
    Atomic,
    Lock,
    NonReentrant,
    Semaphore,
    Joinable,
    Shared,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Traits(u64);

impl Traits {
    pub(crate) fn has(self, wanted: Trait) -> bool {
        self.0 & 1 << wanted as u8 != 0
    }

    pub(crate) fn with(self, added: Trait) -> Self {
        Self(self.0 | 1 << added as u8)
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What a name suggests, where nothing else is known about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Convention {
    Opens,
    Borrows,
    Queries,
    Checks,
    Fails,
    Complains,
    Mutates,
    Ends,
    Wakes,
    Keeps,
    Acquires,
    HardlyFails,
    Waits,
    Relays,
    Boilerplate,
    Injects,
    Endpoints,
    TakesNull,
    Nullable,
    NeverNull,
    RefusesNull,
    Stores,
    Finds,
    Aggregates,
    Identifies,
    Optional,
    Demanded,
    AllExceptions,
    Samples,
    NullExceptions,
    Checked,
    Misuse,
    Waiting,
    Streams,
    Platform,
    Acts,
}
