//! Hash-consed terms in normal form, so that equal values of two bodies are one number.

use restitch_ir::Name;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Head {
    Null,
    /// The null at a finding's site, told apart from the other nulls.
    Missing,
    /// Also the truth values, as 0 and 1.
    Int(i64),
    /// As it is spelt, without its quotes.
    Text(Name),
    Constant(Name),
    This,
    /// A parameter or a captured local.
    Input(Name),
    /// An object of a model's class that no other code has seen. Its fields are in its path.
    Fresh(Name, u32),
    /// The nth such object that other code has seen, with the fields that it had then.
    Escaped(Name, u32),
    Closure(Name),
    /// A field of the argument. As a value, it is what the field held on entry.
    Field(Name),
    /// An atomic variable, as the field that holds it.
    Reference,
    /// A call that changes nothing.
    Query(Name),
    /// A field or query, as it is after this effect.
    After(Term),
    /// A call that may change something, after so many like it with the same arguments.
    Call(Name, u32),
    /// As `Call`, of a constructor.
    New(Name, u32),
    /// The field and its new value.
    Assign,
    Close,
    Monitor,
    /// What the call throws.
    Exception,
    /// A function of the arguments alone.
    Function(Name),
    Sum,
    Negation,
    Concatenation,
    /// Its arguments are elements and `Spread`s. Any other term stands for its own `Spread`.
    Sequence,
    Spread,
    Element,
    Length,
    /// Where a loop over the argument stands: the part, and the offset in a `Spread`.
    Cursor(u32, u32),
    Not,
    IsNull,
    IsType(Name),
    Equal,
    Less,
    AtMost(i64),
    Throws,
}

type Node = (Head, SmallVec<[Term; 2]>);

#[derive(Default)]
pub(crate) struct Terms {
    nodes: Vec<Node>,
    has_fresh: Vec<bool>,
    known: FxHashMap<Node, Term>,
    /// Those that are never null by their type.
    pub(super) values: FxHashSet<Term>,
}

impl Terms {
    pub(crate) fn make(&mut self, head: Head, args: &[Term]) -> Term {
        let node = (head, SmallVec::from_slice(args));
        if let Some(&term) = self.known.get(&node) {
            return term;
        }
        let term = Term(self.nodes.len() as u32);
        let has_fresh =
            matches!(head, Head::Fresh(..)) || args.iter().any(|&it| self.has_fresh(it));
        self.has_fresh.push(has_fresh);
        self.nodes.push(node.clone());
        self.known.insert(node, term);
        term
    }

    pub(crate) fn find(&self, head: Head, args: &[Term]) -> Option<Term> {
        self.known.get(&(head, SmallVec::from_slice(args))).copied()
    }

    pub(crate) fn head(&self, term: Term) -> Head {
        self.nodes[term.0 as usize].0
    }

    pub(crate) fn args(&self, term: Term) -> &[Term] {
        &self.nodes[term.0 as usize].1
    }

    /// The first argument, which `term` must have.
    pub(crate) fn operand(&self, term: Term) -> Term {
        self.args(term)[0]
    }

    pub(super) fn has_fresh(&self, term: Term) -> bool {
        self.has_fresh[term.0 as usize]
    }

    pub(super) fn is_number(&self, term: Term) -> bool {
        match self.head(term) {
            Head::Int(_) | Head::Sum => true,
            // A text that a query gives is never null either.
            Head::Query(_) | Head::After(_) => false,
            _ => self.values.contains(&term),
        }
    }

    /// `roots` and all that they are made of.
    pub(crate) fn parts(&self, roots: impl IntoIterator<Item = Term>) -> FxHashSet<Term> {
        let (mut pending, mut seen) = (Vec::from_iter(roots), FxHashSet::default());
        while let Some(term) = pending.pop() {
            if seen.insert(term) {
                pending.extend(self.args(term));
            }
        }
        seen
    }

    pub(crate) fn mentions(&self, term: Term, part: Term) -> bool {
        // A term is younger than its parts.
        part <= term && self.parts([term]).contains(&part)
    }

    /// The method that is called, or the field that is read or assigned.
    pub(crate) fn name(&self, term: Term) -> Option<Name> {
        match self.head(term) {
            Head::Call(name, _) | Head::New(name, _) | Head::Query(name) | Head::Field(name) => {
                Some(name)
            }
            Head::Assign | Head::After(_) => self.name(self.operand(term)),
            _ => None,
        }
    }

    /// The parameter or own field that `term` is reached from: `a` in `this.a.b().c`.
    pub(crate) fn root(&self, mut term: Term) -> Option<Name> {
        loop {
            let object = self.args(term).first().copied();
            match (self.head(term), object.map(|it| self.head(it))) {
                (Head::Input(name), _) => return Some(name),
                (Head::Field(name), Some(Head::This | Head::Constant(_))) => return Some(name),
                (Head::Escaped(..), _) => return None,
                _ => term = object?,
            }
        }
    }

    pub(super) fn int(&mut self, number: i64) -> Term {
        self.make(Head::Int(number), &[])
    }

    pub(super) fn null(&mut self) -> Term {
        self.make(Head::Null, &[])
    }

    pub(super) fn constant(&mut self, name: impl Into<Name>) -> Term {
        self.make(Head::Constant(name.into()), &[])
    }

    pub(super) fn function(&mut self, name: impl Into<Name>, args: &[Term]) -> Term {
        self.make(Head::Function(name.into()), args)
    }

    pub(super) fn field(&mut self, object: Term, name: Name) -> Term {
        match self.head(object) {
            Head::Reference => self.operand(object),
            _ => self.make(Head::Field(name), &[object]),
        }
    }

    pub(super) fn not(&mut self, test: Term) -> Term {
        match self.head(test) {
            Head::Not => self.operand(test),
            Head::Int(number) => self.int((number == 0).into()),
            _ => self.make(Head::Not, &[test]),
        }
    }

    pub(super) fn equal(&mut self, left: Term, right: Term) -> Term {
        for (value, other) in [(left, right), (right, left)] {
            match self.head(other) {
                Head::Null | Head::Missing => return self.make(Head::IsNull, &[value]),
                Head::Text(text) if text.is_empty() => {
                    let length = self.length(value);
                    return self.at_most(length, 0);
                }
                _ => {}
            }
        }
        self.make(Head::Equal, &[left.min(right), left.max(right)])
    }

    pub(super) fn less(&mut self, left: Term, right: Term) -> Term {
        match (self.head(left), self.head(right)) {
            (_, Head::Int(bound)) => self.at_most(left, bound.saturating_sub(1)),
            (Head::Int(bound), _) => {
                let at_most = self.at_most(right, bound);
                self.not(at_most)
            }
            _ => self.make(Head::Less, &[left, right]),
        }
    }

    fn at_most(&mut self, value: Term, bound: i64) -> Term {
        self.make(Head::AtMost(bound), &[value])
    }

    pub(super) fn sum(&mut self, operands: &[Term]) -> Term {
        let (mut parts, mut constant) = (Vec::new(), 0_i64);
        for part in self.flattened(Head::Sum, operands) {
            match self.head(part) {
                Head::Int(number) => constant = constant.wrapping_add(number),
                _ => parts.push(part),
            }
        }
        if constant != 0 || parts.is_empty() {
            parts.push(self.int(constant));
        }
        parts.sort_unstable();
        if let [only] = *parts { only } else { self.make(Head::Sum, &parts) }
    }

    pub(super) fn negation(&mut self, value: Term) -> Term {
        match self.head(value) {
            Head::Int(number) => self.int(number.wrapping_neg()),
            Head::Negation => self.operand(value),
            Head::Sum => {
                let parts = self.args(value).to_vec().into_iter();
                let parts: Vec<_> = parts.map(|part| self.negation(part)).collect();
                self.sum(&parts)
            }
            _ => self.make(Head::Negation, &[value]),
        }
    }

    pub(super) fn concatenation(&mut self, operands: &[Term]) -> Term {
        let (mut parts, mut text) = (Vec::new(), String::new());
        for part in
            self.flattened(Head::Concatenation, operands).into_iter().map(Some).chain([None])
        {
            if let Some(Head::Text(more)) = part.map(|it| self.head(it)) {
                text.push_str(&more);
                continue;
            }
            if !text.is_empty() || part.is_none() && parts.is_empty() {
                parts.push(self.make(Head::Text(std::mem::take(&mut text).into()), &[]));
            }
            parts.extend(part);
        }
        match *parts {
            [only] if !matches!(self.head(only), Head::Null | Head::Int(_) | Head::Sum) => only,
            _ => self.make(Head::Concatenation, &parts),
        }
    }

    fn flattened(&self, head: Head, operands: &[Term]) -> Vec<Term> {
        let parts = |it| if self.head(it) == head { self.args(it).to_vec() } else { vec![it] };
        operands.iter().copied().flat_map(parts).collect()
    }

    /// The elements and `Spread`s of `sequence`.
    pub(super) fn items(&mut self, sequence: Term) -> Vec<Term> {
        match self.head(sequence) {
            Head::Sequence => self.args(sequence).to_vec(),
            _ => vec![self.make(Head::Spread, &[sequence])],
        }
    }

    pub(super) fn element(&mut self, sequence: Term, mut index: Term) -> Term {
        if self.head(index) == Head::Function("^".into()) {
            let offset = [self.length(sequence), self.negation(self.operand(index))];
            index = self.sum(&offset);
        }
        let items = self.items(sequence);
        let mut known = items.into_iter().take_while(|&it| self.head(it) != Head::Spread);
        let found = match self.head(index) {
            Head::Int(at) => usize::try_from(at).ok().and_then(|at| known.nth(at)),
            _ => None,
        };
        found.unwrap_or_else(|| self.make(Head::Element, &[sequence, index]))
    }

    /// Of a sequence or a text.
    pub(super) fn length(&mut self, value: Term) -> Term {
        let parts = self.args(value).to_vec().into_iter();
        let lengths: Vec<_> = match self.head(value) {
            Head::Text(text) => return self.int(text.replace('\\', "").chars().count() as i64),
            Head::Concatenation => parts.map(|part| self.length(part)).collect(),
            Head::Sequence => parts
                .map(|part| match self.head(part) {
                    Head::Spread => self.length(self.operand(part)),
                    _ => self.int(1),
                })
                .collect(),
            _ => return self.make(Head::Length, &[value]),
        };
        self.sum(&lengths)
    }
}
