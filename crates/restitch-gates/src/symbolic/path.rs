//! One way through a body: what it assumed, what it did, and how it ended.

use std::fmt;

use restitch_analysis::MethodId;
use restitch_core::{Location, TextRange};
use restitch_ir::{File, Name};

use super::calls::AWAIT;
use super::{Condition, Head, Term, Terms};

/// Objects within objects are followed this deep when they escape, which also ends a cycle.
const MAX_NESTING: usize = 6;

#[derive(Clone)]
pub(crate) struct Path<'a> {
    pub(crate) condition: Condition,
    /// Calls, stores and closes, in order.
    pub(crate) effects: Vec<Effect<'a>>,
    /// What nobody outside can see, in order.
    pub(crate) events: Vec<Event<'a>>,
    pub(crate) end: End,
    /// The statement or expression that it ends in.
    pub(crate) last: Code<'a>,
    /// It met the finding's null, and went on as though that were a value.
    pub(crate) fault: Option<Fault>,
    pub(crate) held: Vec<Term>,
    /// How many instructions it has executed.
    pub(crate) steps: u32,
    pub(super) vars: Vec<Term>,
    pub(super) exception: Option<Term>,
    /// How often it went from holding no lock to holding one.
    pub(super) sections: u32,
    /// The fields of fresh objects, with their values.
    pub(super) cells: Vec<(Term, Term)>,
    pub(super) closures: Vec<(Term, Lambda)>,
    escaped: Vec<(Term, Term)>,
}

#[derive(Clone)]
pub(super) enum Lambda {
    Body { method: MethodId, captured: Vec<(restitch_ir::LocalId, Term)> },
    Reference { class: Name, name: Name, object: Option<Term> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum End {
    Running,
    Return(Option<Term>),
    Throw(Term),
    /// It dereferences null.
    Null,
    /// It was not followed to its end.
    Cut,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Fault {
    pub(crate) value: Term,
    /// The index of its `Use` among the events.
    pub(crate) event: usize,
    /// The code had tested the value for null.
    pub(crate) after_test: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Effect<'a> {
    /// A `Call`, `New`, `Assign` or `Close`.
    pub(crate) term: Term,
    pub(crate) code: Code<'a>,
    pub(crate) callee: Callee,
    /// A store, or a call whose result is not used.
    pub(crate) is_command: bool,
    /// It makes an object and does nothing else, so only the uses of that object tell of it.
    pub(crate) is_allocation: bool,
    /// The critical section that it lies in, from 1.
    pub(crate) section: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Callee {
    Project(MethodId),
    /// Described or unknown.
    Library,
    Logger,
    Console,
    /// No call, or one that a model makes.
    None,
}

#[derive(Clone, Copy)]
pub(crate) struct Event<'a> {
    pub(crate) kind: EventKind,
    pub(crate) term: Term,
    pub(crate) code: Code<'a>,
    /// How many effects came before it.
    pub(crate) position: usize,
    pub(crate) section: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum EventKind {
    /// Of a field or a query.
    Read(Callee),
    /// A dereference, or an argument of the call with this name.
    Use(Option<Name>),
    /// The finding's site gives this value.
    Site,
    /// It is the second result of a call whose first was tested for null.
    Repeated,
    Test,
    /// It is given to a local variable.
    Kept,
    /// A for-each loop takes this element.
    Next,
    /// The name of the call that takes it, which tells a read lock from a write lock.
    Lock(Option<Name>),
    /// This lock would stay held if the call threw.
    Exposed,
    /// Closing it closes the other.
    Wraps(Term),
    /// It works only while the other is open.
    Needs(Term),
    /// A call may keep it for later.
    HandedOver {
        is_known: bool,
    },
    Opens,
    /// Closing it writes what it has buffered.
    Buffers,
    /// The call is part of closing: a flush, or a helper that cleans up after a failure.
    Cleans,
    /// The call arranges for a close, as `Stream.onClose` does.
    ClosesLater,
    /// A lambda that is run uses this value from outside it.
    Captured,
    /// A task that is not awaited.
    Running,
    Finished,
    /// Work that grows with the input to this power.
    Cost(u8),
    /// The text that a concatenation in a loop gave.
    Built,
}

/// A piece of the user's source. Whatever happens in an inlined call stands at that call.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    pub(crate) file: &'a File,
    pub(crate) range: TextRange,
}

impl Code<'_> {
    pub(crate) fn overlaps(&self, place: &Location) -> bool {
        self.file.path() == place.file && self.range.overlaps(place.range)
    }

    pub(crate) fn line(&self) -> u32 {
        self.file.source.line_of(self.range.start)
    }

    pub(crate) fn reads_as(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|it| it.file.source.slice(it.range));
        own.split_whitespace().eq(other.split_whitespace())
    }
}

/// On one line, between backticks.
impl fmt::Display for Code<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "`{}`", crate::wording::one_line(self.file.source.slice(self.range)))
    }
}

impl<'a> Path<'a> {
    pub(super) fn new(condition: Condition, last: Code<'a>) -> Self {
        Self {
            condition,
            effects: Vec::new(),
            events: Vec::new(),
            end: End::Running,
            last,
            fault: None,
            held: Vec::new(),
            steps: 0,
            vars: Vec::new(),
            exception: None,
            sections: 0,
            cells: Vec::new(),
            closures: Vec::new(),
            escaped: Vec::new(),
        }
    }

    pub(crate) fn events_of(&self, kind: EventKind) -> impl Iterator<Item = &Event<'a>> {
        self.events.iter().filter(move |event| event.kind == kind)
    }

    pub(crate) fn reads(&self) -> impl Iterator<Item = &Event<'a>> {
        self.events.iter().filter(|event| matches!(event.kind, EventKind::Read(_)))
    }

    pub(crate) fn result(&self) -> Option<Term> {
        if let End::Return(result) = self.end { result } else { None }
    }

    pub(crate) fn has_effect(&self, term: Term) -> bool {
        self.effects.iter().any(|effect| effect.term == term)
    }

    /// Reads `return await task`, and a last `await task`, as the `return task` that they stand for.
    pub(crate) fn return_last_task(&mut self, terms: &Terms) {
        let last = self.effects.iter().rposition(|it| terms.head(it.term) != Head::Close);
        if let (Some(at), End::Return(result)) = (last, self.end)
            && terms.name(self.effects[at].term) == Some(AWAIT.into())
            && let task = terms.operand(self.effects[at].term)
            && result.is_none_or(|it| it == task)
        {
            self.effects.remove(at);
            self.end = End::Return(Some(task));
        }
    }

    pub(super) fn section(&self) -> Option<u32> {
        (!self.held.is_empty()).then_some(self.sections)
    }

    pub(super) fn note(&mut self, kind: EventKind, term: Term, code: Code<'a>) {
        let (position, section) = (self.effects.len(), self.section());
        self.events.push(Event { kind, term, code, position, section });
    }

    pub(super) fn lock(&mut self, lock: Term, call: Option<Name>, code: Code<'a>) {
        self.sections += u32::from(self.held.is_empty());
        self.held.push(lock);
        self.note(EventKind::Lock(call), lock, code);
    }

    /// A task that was waited for needs its resources no longer.
    pub(super) fn finish_task(&mut self, task: Term) {
        for event in self.events.iter_mut().filter(|it| it.term == task) {
            if matches!(event.kind, EventKind::Needs(_) | EventKind::Running) {
                event.kind = EventKind::Finished;
            }
        }
    }

    pub(super) fn unlock(&mut self, lock: Term) {
        if let Some(at) = self.held.iter().rposition(|&it| it == lock) {
            self.held.remove(at);
        }
    }

    /// `value` by the name that it has since it escaped.
    pub(super) fn current(&self, value: Term) -> Term {
        self.escaped.iter().find(|it| it.0 == value).map_or(value, |it| it.1)
    }

    /// Names each fresh object in `value` by its contents, which do not depend on how it was built.
    pub(super) fn escape(&mut self, terms: &mut Terms, value: Term) -> Term {
        self.escape_within(terms, value, MAX_NESTING)
    }

    fn escape_within(&mut self, terms: &mut Terms, value: Term, depth: usize) -> Term {
        let value = self.current(value);
        if !terms.has_fresh(value) || depth == 0 {
            return value;
        }
        let (head, mut parts) = (terms.head(value), terms.args(value).to_vec());
        let Head::Fresh(class, _) = head else {
            parts.iter_mut().for_each(|it| *it = self.escape_within(terms, *it, depth - 1));
            return terms.make(head, &parts);
        };
        let mut fields = self.cells.clone();
        fields.retain(|&(cell, _)| terms.operand(cell) == value);
        fields.sort_by_key(|&(cell, _)| terms.name(cell));
        parts.extend(fields.iter().map(|it| self.escape_within(terms, it.1, depth - 1)));
        let is_like =
            |it: &&(Term, Term)| matches!(terms.head(it.0), Head::Fresh(of, _) if of == class);
        let named = Head::Escaped(class, self.escaped.iter().filter(is_like).count() as u32);
        let named = terms.make(named, &parts);
        self.escaped.push((value, named));
        named
    }

    /// Other code is about to run, and can see what the latest stores have stored.
    pub(super) fn publish(&mut self, terms: &mut Terms) {
        let is_call = |it: &Effect| matches!(terms.head(it.term), Head::Call(..) | Head::New(..));
        for at in self.effects.iter().rposition(is_call).map_or(0, |at| at + 1)..self.effects.len()
        {
            self.effects[at].term = self.escape(terms, self.effects[at].term);
        }
    }
}
