//! Symbolic values. Equal terms get the same symbol on every path, which lets paths be compared.

use restitch_ir::{BinaryOp, ExprId, Name};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Class, FileId, MemberName, MethodId, Project};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(super) struct Sym(u32);

/// Parameters past this many are not told apart. The input of this number is the running lambda.
pub(super) const CLOSURE_INPUT: u8 = 31;

impl Sym {
    /// No value: a variable that is unset or dead, the object of a static field, a missing argument.
    pub(super) const NONE: Self = Self(0);
    pub(super) const THIS: Self = Self(1);
    /// The member of a collection that counts its elements.
    pub(super) const SIZE: Self = Self(2);
    pub(super) const FALSE: Self = Self(3);
    pub(super) const TRUE: Self = Self(4);

    pub(super) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Term {
    Opaque,
    /// The value on entry of `this`, as 0, or of a parameter, from 1.
    Input(u8),
    /// What an object held when it was first read: under a member, an index or a key.
    Field(Sym, Sym),
    Size,
    Member(MemberName),
    Int(i32),
    Text(Name),
    Constant(Name),
    Class(ClassName),
    Method(MethodId),
    /// A number plus a constant.
    Offset(Sym, i32),
    Equal(Sym, Sym),
    Less(Sym, Sym),
    Not(Sym),
    IsNull(Sym, Option<NullTest>),
    IsType(Sym, Sym),
    /// Whether a virtual call on an object runs this method.
    Selects(Sym, Sym),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct NullTest {
    pub(super) expr: ExprId,
    /// The author wrote it as a comparison, and not as `?.` or `??`.
    pub(super) explicit: bool,
}

/// A class as a summary holds it, which outlives the ids of a snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum ClassName {
    Project(FileId, Name),
    Other(Class),
}

impl Term {
    pub(super) fn operands(self) -> [Sym; 2] {
        match self {
            Self::Field(a, b)
            | Self::Equal(a, b)
            | Self::Less(a, b)
            | Self::IsType(a, b)
            | Self::Selects(a, b) => [a, b],
            Self::Offset(a, _) | Self::Not(a) | Self::IsNull(a, _) => [a, Sym::NONE],
            _ => [Sym::NONE; 2],
        }
    }

    /// The same operation on other values, without its place in the source.
    pub(super) fn with_operands(self, [a, b]: [Sym; 2]) -> Self {
        match self {
            Self::Field(..) => Self::Field(a, b),
            Self::Equal(..) => Self::Equal(a, b),
            Self::Less(..) => Self::Less(a, b),
            Self::IsType(..) => Self::IsType(a, b),
            Self::Selects(..) => Self::Selects(a, b),
            Self::Offset(_, by) => Self::Offset(a, by),
            Self::Not(_) => Self::Not(a),
            Self::IsNull(..) => Self::IsNull(a, None),
            leaf => leaf,
        }
    }

    pub(super) fn is_constant(self) -> bool {
        use Term::*;
        matches!(self, Size | Member(_) | Int(_) | Text(_) | Constant(_) | Class(_) | Method(_))
    }

    pub(super) fn is_test(self) -> bool {
        use Term::*;
        matches!(self, Equal(..) | Less(..) | Not(_) | IsNull(..) | IsType(..) | Selects(..))
    }
}

pub(super) struct Symbols<'a> {
    pub(super) project: &'a Project,
    entries: Vec<Entry>,
    interned: FxHashMap<Term, Sym>,
}

#[derive(Clone, Copy)]
struct Entry {
    term: Term,
    /// An object that this body created, and which so is no other.
    is_allocated: bool,
    /// A field that was first read after code that may have changed it.
    is_stale: bool,
}

impl<'a> Symbols<'a> {
    pub(super) fn new(project: &'a Project) -> Self {
        let mut symbols = Self {
            project,
            entries: Vec::with_capacity(32),
            interned: FxHashMap::with_capacity_and_hasher(14, Default::default()),
        };
        for term in [Term::Opaque, Term::Input(0), Term::Size, Term::Int(0), Term::Int(1)] {
            symbols.push(term);
        }
        symbols
    }

    pub(super) fn opaque(&mut self) -> Sym {
        self.push(Term::Opaque)
    }

    pub(super) fn intern(&mut self, term: Term) -> Sym {
        self.find(term).unwrap_or_else(|| {
            let sym = self.push(term);
            self.interned.insert(term, sym);
            sym
        })
    }

    pub(super) fn find(&self, term: Term) -> Option<Sym> {
        match term {
            Term::Input(0) => Some(Sym::THIS),
            Term::Size => Some(Sym::SIZE),
            Term::Int(0) => Some(Sym::FALSE),
            Term::Int(1) => Some(Sym::TRUE),
            _ => self.interned.get(&term).copied(),
        }
    }

    pub(super) fn term(&self, sym: Sym) -> Term {
        self.entries[sym.index()].term
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn member(&mut self, owner: Name, name: Name) -> Sym {
        self.intern(Term::Member(MemberName { owner, name }))
    }

    /// `None` for an index, a key or the size.
    pub(super) fn member_name(&self, member: Sym) -> Option<MemberName> {
        if let Term::Member(name) = self.term(member) { Some(name) } else { None }
    }

    /// The object and the member, if `sym` is the first value of a field with a name.
    pub(super) fn field(&self, sym: Sym) -> Option<(Sym, MemberName)> {
        let Term::Field(object, member) = self.term(sym) else { return None };
        Some((object, self.member_name(member)?))
    }

    pub(super) fn class(&mut self, class: Class) -> Sym {
        self.intern(Term::Class(match class {
            Class::Project(id) => {
                ClassName::Project(self.project[id].parts[0].0, self.project[id].qualified)
            }
            other => ClassName::Other(other),
        }))
    }

    pub(super) fn class_of(&self, sym: Sym) -> Class {
        match self.term(sym) {
            Term::Class(ClassName::Other(class)) => class,
            Term::Class(ClassName::Project(file, name)) => {
                self.project.type_in(file, name).map_or(Class::Unknown, Class::Project)
            }
            _ => Class::Unknown,
        }
    }

    pub(super) fn not(&mut self, test: Sym) -> Sym {
        match self.term(test) {
            Term::Not(inner) => inner,
            Term::Int(value) => self.intern(Term::Int((value == 0).into())),
            _ => self.intern(Term::Not(test)),
        }
    }

    /// `None` if the sum overflows.
    pub(super) fn offset(&mut self, value: Sym, by: i32) -> Option<Sym> {
        let (base, so_far) = self.split_offset(value);
        Some(match (base, so_far.checked_add(by)?) {
            (Sym::NONE, total) => self.intern(Term::Int(total)),
            (base, 0) => base,
            (base, total) => self.intern(Term::Offset(base, total)),
        })
    }

    /// In a normal form, so that `a >= b` is the opposite of `a < b`, and `i + 1 < 3` is `i < 2`.
    pub(super) fn compare(&mut self, op: BinaryOp, mut left: Sym, mut right: Sym) -> Sym {
        let (of_left, of_right) = (self.split_offset(left), self.split_offset(right));
        for ((base, by), (other, bound), is_left) in
            [(of_left, of_right, true), (of_right, of_left, false)]
        {
            let base = if base == other { Sym::FALSE } else { base };
            let is_reducible = other == Sym::NONE || of_left.0 == of_right.0;
            if let (true, Some(bound)) = (is_reducible && by != 0, bound.checked_sub(by)) {
                let bound = self.intern(Term::Int(bound));
                (left, right) = if is_left { (base, bound) } else { (bound, base) };
                break;
            }
        }
        let (term, negated) = match op {
            BinaryOp::Lt => (Term::Less(left, right), false),
            BinaryOp::Gt => (Term::Less(right, left), false),
            BinaryOp::Ge => (Term::Less(left, right), true),
            BinaryOp::Le => (Term::Less(right, left), true),
            _ => (Term::Equal(left.min(right), left.max(right)), op == BinaryOp::Ne),
        };
        let (test, negated) = match term {
            Term::Equal(truth @ (Sym::FALSE | Sym::TRUE), test) if self.term(test).is_test() => {
                (test, negated != (truth == Sym::FALSE))
            }
            _ => (self.intern(term), negated),
        };
        if negated { self.not(test) } else { test }
    }

    pub(super) fn is_constant(&self, sym: Sym) -> bool {
        sym == Sym::NONE || self.term(sym).is_constant()
    }

    pub(super) fn is_parameter(&self, sym: Sym) -> bool {
        matches!(self.term(sym), Term::Input(1..CLOSURE_INPUT))
    }

    /// The input that `sym` is, or that it was read from through any number of fields.
    pub(super) fn root(&self, sym: Sym) -> Option<u8> {
        match self.term(sym) {
            Term::Input(input) => Some(input),
            Term::Field(object, _) => self.root(object),
            _ => None,
        }
    }

    pub(super) fn comes_from_parameter(&self, sym: Sym) -> bool {
        matches!(self.root(sym), Some(1..CLOSURE_INPUT))
    }

    /// Whether a caller can work it out from its own state, reading at most `depth` fields deep.
    pub(super) fn is_known_on_entry(&self, sym: Sym, depth: u32) -> bool {
        let Entry { term, is_stale, .. } = self.entries[sym.index()];
        let depth = match term {
            Term::Opaque => return sym == Sym::NONE,
            Term::Field(..) if is_stale || depth == 0 => return false,
            Term::Field(..) => depth - 1,
            _ => depth,
        };
        let is_known =
            |&operand: &Sym| operand == Sym::NONE || self.is_known_on_entry(operand, depth);
        term.operands().iter().all(is_known)
    }

    pub(super) fn is_allocated(&self, sym: Sym) -> bool {
        self.entries[sym.index()].is_allocated
    }

    pub(super) fn set_allocated(&mut self, sym: Sym) {
        self.entries[sym.index()].is_allocated = true;
    }

    pub(super) fn set_stale(&mut self, sym: Sym) {
        self.entries[sym.index()].is_stale = true;
    }

    /// Whether the two are surely not the same object, index or key.
    pub(super) fn are_distinct(&self, a: Sym, b: Sym) -> bool {
        a != b
            && match (self.term(a), self.term(b)) {
                (Term::Int(_), Term::Int(_))
                | (Term::Text(_), Term::Text(_))
                | (Term::Constant(_), Term::Constant(_)) => true,
                _ => self.is_allocated(a) || self.is_allocated(b),
            }
    }

    /// A constant has no base.
    fn split_offset(&self, sym: Sym) -> (Sym, i32) {
        match self.term(sym) {
            Term::Offset(base, by) => (base, by),
            Term::Int(value) => (Sym::NONE, value),
            _ => (sym, 0),
        }
    }

    fn push(&mut self, term: Term) -> Sym {
        self.entries.push(Entry { term, is_allocated: false, is_stale: false });
        Sym::new(self.entries.len() - 1)
    }
}
