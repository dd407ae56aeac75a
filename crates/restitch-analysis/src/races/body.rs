//! What one method or lambda does that matters to other threads.

use restitch_core::TextRange;
use restitch_ir::{ExprId, LocalId, Modifiers, Name};
use serde::{Deserialize, Serialize};

use super::Held;
use super::domain::Hold;
use crate::body::Var;
use crate::{Class, FieldId, FileId, MethodId, Project};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum State {
    /// A static field, or one of `this`.
    Field(FieldId),
    /// A variable that a lambda has captured.
    Local(FileId, LocalId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    Read,
    Store,
    /// The new value depends on the old, as with `++` and `add`.
    Update,
    /// A compare-and-set, or a `putIfAbsent` whose answer is used.
    Exchange,
}

/// Where a value comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// A position in [`Body::accesses`].
    Read(usize),
    Result(ExprId),
    Variable(LocalId),
}

#[derive(Debug, Clone)]
pub struct Access {
    pub state: State,
    /// It concerns the object that the variable refers to, not the variable.
    pub contents: bool,
    pub op: Op,
    pub atomic: bool,
    /// The mention of the variable.
    pub expr: ExprId,
    /// The assignment, call or indexing that `expr` is part of; else `expr`.
    pub action: ExprId,
    /// On every path. A lock that only some paths hold is there as one that cannot be named.
    pub held: Vec<Held>,
    pub(super) is_repeated: bool,
    /// It decides whether a loop goes on.
    pub(super) polled: bool,
    /// It is part of an assertion or a line of log.
    pub(super) is_diagnostic: bool,
    pub(super) is_null_tested: bool,
    /// It is a call whose result is used.
    pub(super) is_answered: bool,
    /// A callee makes it, to a collection that is passed there.
    pub is_passed: bool,
    /// The body has waited for something before, perhaps for the other thread.
    pub(super) after_wait: bool,
    /// For a write: the class of the value, what it is made of, and what decides that it happens.
    pub(super) stored: Class,
    pub(super) stores_new: bool,
    pub(super) sources: Vec<Source>,
    pub(super) tests: Vec<Source>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Receiver {
    This,
    Static,
    /// The object in a variable, and its class.
    Variable(State, Class),
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Timing {
    Now,
    /// A callback, which runs at a time that cannot be told.
    Later,
    Started(Start),
}

/// Why code runs on other threads.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Start {
    pub file: FileId,
    pub range: TextRange,
    pub cause: Cause,
    /// The variables declared here are the same for all its threads.
    pub(super) captured: TextRange,
    /// If each thread has a `this` of its own, the classes of what they were all given.
    pub(super) given: Option<Vec<Name>>,
    /// Its threads come from another class through what may be a lock, or to a method that is not public.
    pub(super) may_be_locked: bool,
    /// Its tasks start on the caller's thread, and leave it at their first `await`.
    pub(super) is_async: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cause {
    OneThread,
    ManyThreads,
    /// The class is a servlet or a singleton, or claims to be thread-safe.
    Declared,
}

/// A call of the project's own code.
#[derive(Debug, Clone)]
pub(super) struct Edge {
    pub callee: MethodId,
    pub expr: ExprId,
    pub receiver: Receiver,
    pub timing: Timing,
    /// On every path, and on some.
    pub held: Vec<Held>,
    pub may_hold: Vec<Held>,
    pub tests: Vec<Source>,
    pub inputs: Vec<Source>,
    pub is_repeated: bool,
    pub polled: bool,
    /// The receiver is a new object that no other thread can have seen.
    pub is_on_new: bool,
    pub after_wait: bool,
}

#[derive(Debug, Clone)]
pub struct Taking {
    pub held: Held,
    /// The call or monitor expression; `None` for a `synchronized` method.
    pub expr: Option<ExprId>,
    pub(super) outer: Vec<Held>,
}

/// A step that may take any time, or any lock.
#[derive(Debug, Clone)]
pub(super) struct Stall {
    pub kind: StallKind,
    pub expr: ExprId,
    pub held: Vec<Held>,
    pub inputs: Vec<Source>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StallKind {
    Unknown,
    Blocking,
    Await,
}

#[derive(Debug, Clone)]
pub struct Body {
    pub method: MethodId,
    /// In the order in which they happen.
    pub accesses: Vec<Access>,
    pub takings: Vec<Taking>,
    pub(super) edges: Vec<Edge>,
    pub(super) stalls: Vec<Stall>,
    /// It releases a lock that it did not take, or seems to check which thread calls it.
    pub(super) expects_lock: bool,
    pub(super) uses_atomics: bool,
    /// What each value that it returns is computed from.
    pub(super) results: Vec<Vec<Source>>,
    /// Empty if it leaves the locks as it found them.
    pub(super) returns: Vec<Return>,
    /// What it does to the collections that it is given, while it holds no lock.
    pub(super) parameters: Vec<(Var, Op)>,
    /// The parameters that it calls, with the locks that it always holds then.
    pub(super) calls_back: Vec<(Var, Vec<Hold>)>,
}

/// One way in which a method such as `tryEnter` leaves the locks, and its result there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Return {
    pub truth: Option<bool>,
    pub taken: Vec<Hold>,
    pub released: Vec<Hold>,
}

impl Start {
    pub(super) fn new(file: FileId, range: TextRange, cause: Cause) -> Self {
        let captured = TextRange::default();
        Self { file, range, cause, captured, given: None, may_be_locked: false, is_async: false }
    }
}

impl State {
    pub fn name(self, project: &Project) -> Name {
        match self {
            Self::Field(field) => project[field].name,
            Self::Local(file, local) => project.file(file)[local].name,
        }
    }

    pub fn has(self, project: &Project, modifier: Modifiers) -> bool {
        matches!(self, Self::Field(field) if project[field].modifiers.has(modifier))
    }
}

impl Access {
    pub fn is_write(&self) -> bool {
        self.op != Op::Read
    }

    pub(super) fn is_same_place(&self, other: &Self) -> bool {
        (self.state, self.contents) == (other.state, other.contents)
    }
}

impl Body {
    pub(super) fn new(method: MethodId) -> Self {
        Self {
            method,
            accesses: Vec::new(),
            takings: Vec::new(),
            edges: Vec::new(),
            stalls: Vec::new(),
            expects_lock: false,
            uses_atomics: false,
            results: Vec::new(),
            returns: Vec::new(),
            parameters: Vec::new(),
            calls_back: Vec::new(),
        }
    }

    /// The lock that its callers seem to hold, if any.
    pub(super) fn expected(&self) -> &'static [Held] {
        if self.expects_lock { &[Held::UNKNOWN] } else { &[] }
    }

    pub(super) fn op_on(&self, parameter: Var) -> Option<Op> {
        let mut ops = self.parameters.iter().filter(|it| it.0 == parameter).map(|it| it.1);
        ops.next()
            .map(|first| if first == Op::Read && ops.next().is_none() { first } else { Op::Update })
    }

    /// The reads among `sources`.
    pub(super) fn reads<'a>(
        &'a self,
        sources: &'a [Source],
    ) -> impl Iterator<Item = &'a Access> + Clone {
        sources.iter().filter_map(|source| match source {
            Source::Read(at) => Some(&self.accesses[*at]),
            _ => None,
        })
    }

    /// The read of the same state that decides whether `write` happens.
    pub fn test_of<'a>(&'a self, write: &'a Access) -> Option<&'a Access> {
        self.reads(&write.tests).filter(|read| read.is_same_place(write)).last()
    }

    /// The read of the same state that the value of `write` is computed from.
    pub fn origin_of<'a>(&'a self, write: &'a Access) -> Option<&'a Access> {
        self.reads(&write.sources).find(|read| read.is_same_place(write))
    }
}

impl Edge {
    /// A plain call on `this`, or of a static method.
    pub(super) fn is_own_call(&self) -> bool {
        self.timing == Timing::Now && matches!(self.receiver, Receiver::This | Receiver::Static)
    }
}
