//! All that is known at one point of one path.

use restitch_ir::{ExprId, Name};

use super::symbols::{Knowledge, Range, Sym, Symbols, Term};
use crate::body::{BlockId, Liveness, Var};
use crate::{Class, Step};

#[derive(Debug, Clone, Default)]
pub(super) struct State {
    pub(super) vars: Vec<Sym>,
    /// The current values of fields, and the answers of calls that would answer the same again.
    pub(super) heap: Vec<(Key, Sym)>,
    pub(super) facts: Vec<(Sym, Knowledge)>,
    pub(super) links: Vec<Link>,
    pub(super) open: Vec<Open>,
    /// Open, and out of every variable's reach: leaked unless the process ends first.
    pub(super) lost: Vec<Open>,
    pub(super) thrown: Option<Thrown>,
    /// The inputs that were dereferenced with no test, as bits.
    pub(super) dereferenced: u32,
    /// The last branch was decided by a parameter.
    pub(super) defensive: bool,
    /// Code that may have set any field of `this` has run.
    pub(super) disturbed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    pub(super) object: Sym,
    pub(super) name: Name,
    /// `None` for a field.
    pub(super) args: Option<[Sym; 2]>,
}

/// `from` depends on the resource `to`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Link {
    pub(super) from: Sym,
    pub(super) to: Sym,
    pub(super) kind: LinkKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LinkKind {
    /// Closing it closes the resource.
    Wraps,
    /// It works only while the resource is open.
    View,
    /// A view that reads the resource only when it is consumed.
    Lazy,
    /// A task that may still be using the resource.
    Task,
    /// An unknown call made it from the resource, so it may be any of the above or none.
    Derived,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Open {
    pub(super) sym: Sym,
    pub(super) acquired: ExprId,
    /// The outermost wrapper so far.
    pub(super) site: ExprId,
    /// Nothing says that the method owns it, or that this path can be taken, unless the method
    /// closes it on another path.
    pub(super) tentative: bool,
    /// A constructor has stored it, so it is lost only if the constructor refuses to finish.
    pub(super) in_new_object: bool,
    /// The exception that this path took while it was open.
    pub(super) interrupted: Option<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Thrown {
    pub(super) class: Class,
    /// Nothing says that it can happen, except that the author wrote a `try`.
    pub(super) speculative: bool,
    /// It comes from a Java method that declares no exception.
    pub(super) unchecked: bool,
}

impl State {
    pub(super) fn known(&self, symbols: &Symbols, sym: Sym) -> Knowledge {
        let stored = self.facts.iter().find(|(about, _)| *about == sym);
        stored.map_or_else(|| symbols.inherent(sym), |&(_, knowledge)| knowledge)
    }

    pub(super) fn learn(
        &mut self,
        symbols: &Symbols,
        sym: Sym,
        change: impl FnOnce(&mut Knowledge),
    ) {
        if symbols.is_constant(sym) {
            return;
        }
        let position =
            self.facts.iter().position(|(about, _)| *about == sym).unwrap_or_else(|| {
                self.facts.push((sym, symbols.inherent(sym)));
                self.facts.len() - 1
            });
        change(&mut self.facts[position].1);
    }

    pub(super) fn stored(&self, key: Key) -> Option<Sym> {
        self.heap.iter().find(|(known, _)| *known == key).map(|&(_, value)| value)
    }

    pub(super) fn store(&mut self, key: Key, value: Sym) {
        match self.heap.iter_mut().find(|(known, _)| *known == key) {
            Some(entry) => entry.1 = value,
            None => self.heap.push((key, value)),
        }
    }

    /// Returns false if the path knows otherwise, and so cannot be taken.
    pub(super) fn assume_null(&mut self, symbols: &Symbols, sym: Sym, is_null: bool) -> bool {
        match self.known(symbols, sym).null {
            Some(known) => return known == is_null,
            None if is_null && !self.open.is_empty() => {
                let absent = super::resources::reach(self, sym);
                self.open.retain(|open| !absent.contains(&(open.sym, LinkKind::Wraps)));
            }
            None => {}
        }
        self.learn(symbols, sym, |known| {
            (known.null, known.tested) = (Some(is_null), true);
            known.doubt = known.doubt.filter(|_| is_null);
        });
        true
    }

    pub(super) fn assume_range(&mut self, symbols: &Symbols, sym: Sym, range: Range) -> bool {
        let Some(range) = self.known(symbols, sym).range.meet(range) else { return false };
        self.learn(symbols, sym, |known| known.range = range);
        true
    }

    pub(super) fn assume(&mut self, symbols: &Symbols, test: Sym, holds: bool) -> bool {
        let consequences_hold = match symbols.term(test) {
            Term::Not(inner) => return self.assume(symbols, inner, !holds),
            Term::IsNull(value, ..) => return self.assume_null(symbols, value, holds),
            Term::IsType(value, _) => !holds || self.assume_null(symbols, value, false),
            Term::Equal(a, b) => match self.assume_equal(symbols, a, b, holds) {
                Some(decided) => return decided,
                None => true,
            },
            Term::Less(a, b) => match self.assume_less(symbols, a, b, holds) {
                Some(decided) => return decided,
                None => true,
            },
            _ => true,
        };
        consequences_hold && self.assume_range(symbols, test, Range::exactly(holds.into()))
    }

    /// `Some` where the facts about the operands say all, so that the test need not be kept.
    fn assume_equal(&mut self, symbols: &Symbols, a: Sym, b: Sym, holds: bool) -> Option<bool> {
        let (of_a, of_b) = (self.known(symbols, a), self.known(symbols, b));
        if a == b || of_a.range.single().is_some() && of_a.range == of_b.range {
            return Some(holds);
        }
        if of_a.equals != Sym::NONE && of_b.equals != Sym::NONE {
            return Some(holds == (of_a.equals == of_b.equals));
        }
        if of_a.range.meet(of_b.range).is_none()
            || of_a.null.zip(of_b.null).is_some_and(|(a, b)| a != b)
        {
            return Some(!holds);
        }
        for (value, own, other) in [(a, of_a, of_b), (b, of_b, of_a)] {
            if holds {
                self.assume_range(symbols, value, other.range);
                if let (Some(is_null), true) =
                    (other.null, own.may_be_null() || other.null == Some(true))
                {
                    self.assume_null(symbols, value, is_null);
                }
                if !other.may_be_null() && own.null.is_none() && own.doubt.is_some() {
                    self.learn(symbols, value, |known| known.doubt = None);
                }
                if other.equals != Sym::NONE {
                    self.learn(symbols, value, |known| known.equals = other.equals);
                }
            } else if let Some(excluded) = other.range.single() {
                let Range { low, high } = own.range;
                let trimmed = Range {
                    low: low.saturating_add((low == excluded).into()),
                    high: high.saturating_sub((high == excluded).into()),
                };
                self.assume_range(symbols, value, trimmed);
            }
        }
        None
    }

    fn assume_less(&mut self, symbols: &Symbols, a: Sym, b: Sym, holds: bool) -> Option<bool> {
        // `a < b` is `a + 1 <= b`, and its opposite `b + 0 <= a`.
        let (small, large, gap) = if holds { (a, b, 1) } else { (b, a, 0) };
        let (of_small, of_large) =
            (self.known(symbols, small).range, self.known(symbols, large).range);
        // C# orders nothing against null, so a comparison that holds excludes it.
        for value in [a, b] {
            if self.known(symbols, value).may_be_null() && !self.assume_null(symbols, value, false)
            {
                return Some(false);
            }
        }
        let feasible = (of_large.high == i32::MAX
            || self.assume_range(
                symbols,
                small,
                Range { high: of_large.high.saturating_sub(gap), ..Range::ANY },
            ))
            && (of_small.low == i32::MIN
                || self.assume_range(
                    symbols,
                    large,
                    Range { low: of_small.low.saturating_add(gap), ..Range::ANY },
                ));
        let is_bound = |sym| matches!(symbols.term(sym), Term::Int(_));
        (!feasible || is_bound(a) || is_bound(b)).then_some(feasible)
    }

    /// Drops what no code from `block` on can read. `marks` is scratch space.
    pub(super) fn forget_dead(
        &mut self,
        symbols: &Symbols,
        liveness: &Liveness,
        last_read: &rustc_hash::FxHashMap<Name, usize>,
        block: BlockId,
        marks: &mut Marks,
    ) {
        marks.reset(symbols.len());
        marks.mark(symbols, Sym::THIS);
        for (var, sym) in self.vars.iter_mut().enumerate().skip(1) {
            if *sym != Sym::NONE && liveness.is_live(block, Var(var as u32)) {
                marks.mark(symbols, *sym);
            } else {
                *sym = Sym::NONE;
            }
        }
        // An entry stands after those that give its object, so one pass finds all that are reached.
        self.heap.retain(|&(key, value)| {
            let reached = |sym| marks.has(sym) || symbols.is_constant(sym);
            let is_live = reached(key.object)
                && key.args.into_iter().flatten().all(reached)
                && last_read.get(&key.name).is_some_and(|&last| last >= block.index());
            if is_live {
                marks.mark(symbols, value);
            }
            is_live
        });
        self.forget_unreachable_resources(symbols, marks);
        self.facts.retain(|&(sym, _)| {
            let [a, b] = symbols.operands(sym);
            marks.has(sym)
                || a != Sym::NONE
                    && [a, b]
                        .iter()
                        .all(|&operand| marks.has(operand) || symbols.is_constant(operand))
        });
    }

    fn forget_unreachable_resources(&mut self, symbols: &Symbols, marks: &mut Marks) {
        // Later links lead to earlier ones.
        for link in self.links.iter().rev() {
            if marks.has(link.from) {
                marks.mark(symbols, link.to);
            }
        }
        // Closing a statement closes its result set, so the one keeps the other within reach.
        for link in &self.links {
            if marks.has(link.to) && self.open.iter().any(|open| open.sym == link.from) {
                marks.mark(symbols, link.from);
            }
        }
        self.links.retain(|link| marks.has(link.from));
        self.lost.extend(self.open.extract_if(.., |open| !marks.has(open.sym)));
    }
}

/// A set of symbols that is cheap to empty.
#[derive(Default)]
pub(super) struct Marks {
    stamps: Vec<u32>,
    current: u32,
}

impl Marks {
    fn reset(&mut self, symbol_count: usize) {
        self.stamps.resize(symbol_count, 0);
        self.current += 1;
    }

    fn has(&self, sym: Sym) -> bool {
        self.stamps[sym.index()] == self.current
    }

    fn mark(&mut self, symbols: &Symbols, sym: Sym) {
        if sym != Sym::NONE && !self.has(sym) {
            self.stamps[sym.index()] = self.current;
            symbols.operands(sym).into_iter().for_each(|operand| self.mark(symbols, operand));
        }
    }
}
