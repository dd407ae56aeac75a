//! What running some code may read, write and throw, and whether it runs code that cannot be read.
//!
//! Every answer errs towards "may": an operation that is not understood counts as unknown code.
//! Two things are taken on trust: library facts, and that `equals`, `hashCode` and `compareTo`
//! change nothing where code outside the project implements them.
//!
//! It is no domain of the solver: the answer is a union over the operations of any part of a body,
//! whatever their order, and it reads types and arguments that a graph does not keep.

mod callees;
mod escape;
mod implicit;
mod library_calls;
mod objects;
mod operations;
mod survey;
mod values;
mod variables;

use std::collections::BTreeMap;

use restitch_core::TextRange;
use restitch_ir::{ExprId, ExprKind, File, LocalId, Node, StmtKind};

pub use objects::Object;
pub(crate) use survey::Survey;
pub(crate) use variables::Variables;
pub use variables::targets;

use crate::{FieldId, FileId, Project, Semantics};

/// How many calls deep the project's own methods are read.
const MAX_DEPTH: u8 = 4;
/// How many callees and lambdas one question reads.
const MAX_BODIES: u32 = 200;

/// Each range is that of the operation, in the code that was asked about, which has the effect.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Effects {
    pub reads: BTreeMap<Location, TextRange>,
    pub writes: BTreeMap<Location, TextRange>,
    pub throws: Option<TextRange>,
    /// Code that may do anything, except to locations that are private.
    pub unknown: Option<(Unknown, TextRange)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    /// `is_shared` if a lambda or a reference can change it from elsewhere.
    Variable { file: FileId, local: LocalId, is_shared: bool },
    /// In any object.
    Field(FieldId),
    /// The elements of a collection, array or builder.
    Contents(Object),
    /// What the runtime keeps or does: output, system properties, the culture.
    Outside,
}

/// Why the effects of an operation are not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unknown {
    /// Neither the project nor the library facts say what it does.
    Unresolved,
    /// The run-time type of an operand decides.
    Dispatch,
    /// It runs a `toString`, `equals`, comparer, operator or conversion that is not known to be pure.
    Implicit,
    /// It may start the initialisation of a class.
    Initializer,
    /// Other threads, or the caller, get to run or to be seen.
    Interleaving,
    /// The calls go deeper than the budget allows.
    Budget,
}

/// An operation that changes what other code reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conflict {
    /// It writes the same variable, field or collection.
    Direct(TextRange),
    /// It writes what may be an alias, or runs unknown code.
    Possible(TextRange),
}

impl Effects {
    /// Of all of `node`, as code around it sees them: without the variables that it declares.
    pub fn of(code: &Semantics, node: impl Into<Node>) -> Self {
        let node = node.into();
        let mut effects = Self::of_operations(code, operations_in(code.file, node));
        effects.forget_own(code, code.file.range(node));
        effects
    }

    /// Of these operations alone, each without its operands.
    pub fn of_operations(code: &Semantics, operations: impl IntoIterator<Item = Node>) -> Self {
        let mut reader = Reader::new(code);
        operations.into_iter().for_each(|it| reader.operation(it));
        reader.found
    }

    /// Of drawing the elements of `sequence`, with all that a lazy one has put off until then.
    pub fn of_drawing(code: &Semantics, sequence: ExprId) -> Self {
        Self::read_at(code, sequence, |reader| reader.draw(sequence))
    }

    /// Of calling a lambda or a method reference.
    pub fn of_calling(code: &Semantics, function: ExprId) -> Self {
        Self::read_at(code, function, |reader| reader.call_function(code.file.peel(function)))
    }

    /// Of printing `value`, as a concatenation does.
    pub fn of_printing(code: &Semantics, value: ExprId) -> Self {
        Self::read_at(code, value, |reader| reader.print(value))
    }

    /// What `read` finds, placed at `expr`.
    fn read_at(code: &Semantics, expr: ExprId, read: impl FnOnce(&mut Reader)) -> Self {
        let mut reader = Reader::new(code);
        reader.at = code.file.range(expr);
        read(&mut reader);
        reader.found
    }

    /// Whether the code is known to change nothing. It may still throw.
    pub fn is_pure(&self) -> bool {
        self.writes.is_empty() && self.unknown.is_none()
    }

    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        other.reads.into_iter().for_each(|(it, at)| _ = self.reads.entry(it).or_insert(at));
        other.writes.into_iter().for_each(|(it, at)| _ = self.writes.entry(it).or_insert(at));
        self.throws = self.throws.or(other.throws);
        self.unknown = self.unknown.or(other.unknown);
        self
    }

    /// The operation that most plainly changes one of `locations`.
    pub fn changes<'l>(
        &self,
        project: &Project,
        locations: impl IntoIterator<Item = &'l Location>,
    ) -> Option<Conflict> {
        locations.into_iter().filter_map(|it| self.conflict(project, &self.writes, it)).min()
    }

    /// The operation that most plainly reads or changes `location`.
    pub fn touches(&self, project: &Project, location: &Location) -> Option<Conflict> {
        let both = [&self.reads, &self.writes].into_iter();
        both.filter_map(|accesses| self.conflict(project, accesses, location)).min()
    }

    fn conflict(
        &self,
        project: &Project,
        accesses: &BTreeMap<Location, TextRange>,
        location: &Location,
    ) -> Option<Conflict> {
        let known = accesses.iter().filter_map(|(other, &at)| match (location, other) {
            (Location::Contents(a), Location::Contents(b)) if a.is_same(b) => {
                Some(Conflict::Direct(at))
            }
            (Location::Contents(a), Location::Contents(b)) => {
                a.may_alias(project, b).then_some(Conflict::Possible(at))
            }
            (Location::Outside, Location::Outside) => Some(Conflict::Possible(at)),
            _ => (location == other).then_some(Conflict::Direct(at)),
        });
        let unknown = self.unknown.filter(|_| !location.is_private());
        known.chain(unknown.map(|(_, at)| Conflict::Possible(at))).min()
    }

    /// Drops the variables that `scope` declares, and the objects that only they hold.
    fn forget_own(&mut self, code: &Semantics, scope: TextRange) {
        let declares = |file, local: LocalId| {
            file == code.member.file && scope.contains(code.file[local].name_range)
        };
        let is_own = |location: &Location| match *location {
            Location::Variable { file, local, .. } => declares(file, local),
            Location::Contents(object) => {
                object.is_fresh && object.variable().is_some_and(|(file, it)| declares(file, it))
            }
            Location::Field(_) | Location::Outside => false,
        };
        self.reads.retain(|location, _| !is_own(location));
        self.writes.retain(|location, _| !is_own(location));
    }
}

impl Location {
    /// Whether only the code of its own method can reach it.
    pub fn is_private(&self) -> bool {
        match self {
            Self::Variable { is_shared, .. } => !is_shared,
            Self::Contents(object) => object.is_confined,
            Self::Field(_) | Self::Outside => false,
        }
    }
}

/// The statements and expressions in `node`, with those of its lambdas, which may be called at once.
/// Local functions count where they are called.
pub fn operations_in(file: &File, node: impl Into<Node>) -> Vec<Node> {
    let mut found = Vec::new();
    file.walk(node, &mut |node| {
        found.push(node);
        match node {
            Node::Stmt(stmt) => {
                !matches!(file[stmt].kind, StmtKind::LocalFunction(_) | StmtKind::LocalType(_))
            }
            Node::Expr(expr) => {
                !matches!(&file[expr].kind, ExprKind::New(new) if new.body.is_some())
            }
        }
    });
    found
}

/// Gathers the effects of operations in one member.
struct Reader<'a> {
    code: &'a Semantics<'a>,
    project: &'a Project,
    file: &'a File,
    found: Effects,
    /// The operation that gets the blame.
    at: TextRange,
    depth: u8,
    bodies_left: u32,
    /// Every `equals` of the project is being read, so one that calls another adds nothing.
    is_surveying: bool,
}

impl<'a> Reader<'a> {
    fn new(code: &'a Semantics<'a>) -> Self {
        Self {
            code,
            project: code.project,
            file: code.file,
            found: Effects::default(),
            at: TextRange::empty(0),
            depth: 0,
            bodies_left: MAX_BODIES,
            is_surveying: false,
        }
    }

    fn read(&mut self, location: Location) {
        if !location.is_temporary() {
            self.found.reads.entry(location).or_insert(self.at);
        }
    }

    fn write(&mut self, location: Location) {
        if !location.is_temporary() {
            self.found.writes.entry(location).or_insert(self.at);
        }
    }

    fn may_throw(&mut self) {
        self.found.throws.get_or_insert(self.at);
    }

    fn unknown(&mut self, why: Unknown) {
        self.found.unknown.get_or_insert((why, self.at));
        self.may_throw();
    }

    /// Takes over the effects of code that the current operation runs.
    fn absorb(&mut self, inner: Effects) {
        inner.reads.into_keys().for_each(|location| self.read(location));
        inner.writes.into_keys().for_each(|location| self.write(location));
        if let Some((why, _)) = inner.unknown {
            self.unknown(why);
        } else if inner.throws.is_some() {
            self.may_throw();
        }
    }

    /// The effects of `body`, a callee's or a lambda's, without the variables declared in `scope`.
    fn read_body(&mut self, code: &Semantics, body: Node, scope: TextRange) -> Effects {
        if self.depth >= MAX_DEPTH || self.bodies_left == 0 {
            return Effects { unknown: Some((Unknown::Budget, self.at)), ..Effects::default() };
        }
        let mut inner = Reader {
            depth: self.depth + 1,
            bodies_left: self.bodies_left - 1,
            is_surveying: self.is_surveying,
            ..Reader::new(code)
        };
        operations_in(code.file, body).into_iter().for_each(|it| inner.operation(it));
        self.bodies_left = inner.bodies_left;
        inner.found.forget_own(code, scope);
        inner.found
    }
}
