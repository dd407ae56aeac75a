//! Deciding and assuming tests: null, bounds, equality, order and run-time types. There is no
//! search, so a path that needs several steps of reasoning to rule out is kept.

use restitch_ir::TypeKind;

use super::knowledge::Range;
use super::state::State;
use super::symbols::{Sym, Symbols, Term};
use crate::Class;

impl State {
    /// The outcome of `test`, if the path knows it.
    pub(super) fn decide(&self, symbols: &Symbols<'_>, test: Sym) -> Option<bool> {
        let derived = match symbols.term(test) {
            Term::Not(inner) => return self.decide(symbols, inner).map(|holds| !holds),
            Term::IsNull(value, _) => return self.known(symbols, value).null,
            Term::Equal(a, b) => self.are_equal(symbols, a, b),
            Term::Less(a, b) => self.is_less(symbols, a, b),
            Term::IsType(value, class) => self.has_type(symbols, value, symbols.class_of(class)),
            Term::Selects(object, method) => self.selects(symbols, object, method),
            _ => None,
        };
        derived.or_else(|| self.known(symbols, test).truth())
    }

    /// Returns false if the path knows otherwise, and so cannot be taken.
    pub(super) fn assume(&mut self, symbols: &Symbols<'_>, test: Sym, holds: bool) -> bool {
        if let Some(known) = self.decide(symbols, test) {
            return known == holds;
        }
        let is_bound = |sym| matches!(symbols.term(sym), Term::Int(_));
        let consequences_hold = match symbols.term(test) {
            Term::Not(inner) => return self.assume(symbols, inner, !holds),
            Term::IsNull(value, _) => return self.assume_null(symbols, value, holds),
            Term::IsType(value, _) => !holds || self.assume_null(symbols, value, false),
            Term::Equal(a, b) => {
                let is_feasible = self.assume_equal(symbols, a, b, holds);
                if self.are_equal(symbols, a, b).is_some() {
                    return is_feasible;
                }
                is_feasible
            }
            // The bounds say all, so the test need not be kept.
            Term::Less(a, b) if is_bound(a) || is_bound(b) => {
                return self.assume_less(symbols, a, b, holds);
            }
            Term::Less(a, b) => self.assume_less(symbols, a, b, holds),
            _ => true,
        };
        consequences_hold && self.assume_range(symbols, test, Range::exactly(holds.into()))
    }

    pub(super) fn assume_null(&mut self, symbols: &Symbols<'_>, sym: Sym, is_null: bool) -> bool {
        match self.known(symbols, sym).null {
            Some(known) => return known == is_null,
            None if is_null => self.drop_absent_resources(sym),
            None => {}
        }
        self.learn(symbols, sym, |known| {
            (known.null, known.tested) = (Some(is_null), true);
            known.source = known.source.filter(|_| is_null);
        });
        // What equals it is null too, and what differs from null is not.
        let mut position = 0;
        while let Some(&(test, known)) = self.facts.get(position) {
            position += 1;
            if let (Term::Equal(a, b), Some(are_equal)) = (symbols.term(test), known.truth())
                && (a == sym || b == sym)
                && (are_equal || is_null)
                && !self.assume_null(symbols, if a == sym { b } else { a }, are_equal && is_null)
            {
                return false;
            }
        }
        true
    }

    pub(super) fn assume_range(&mut self, symbols: &Symbols<'_>, sym: Sym, range: Range) -> bool {
        if let Term::Offset(base, by) = symbols.term(sym) {
            return self.assume_range(symbols, base, range.shifted(by.saturating_neg()));
        }
        let known = self.known(symbols, sym).range;
        let Some(range) = known.meet(range) else { return false };
        if range != known {
            self.learn(symbols, sym, |known| known.range = range);
        }
        true
    }

    fn recorded(&self, symbols: &Symbols<'_>, test: Term) -> Option<bool> {
        self.known(symbols, symbols.find(test)?).truth()
    }

    fn are_equal(&self, symbols: &Symbols<'_>, a: Sym, b: Sym) -> Option<bool> {
        let (of_a, of_b) = (self.known(symbols, a), self.known(symbols, b));
        let are_null = of_a.null == Some(true) && of_b.null == Some(true);
        let is_same_constant = of_a.range.single().is_some() && of_a.range == of_b.range
            || of_a.equals != Sym::NONE && of_a.equals == of_b.equals;
        if a == b || are_null || is_same_constant {
            return Some(true);
        }
        let is_ordered =
            |small, large| self.recorded(symbols, Term::Less(small, large)) == Some(true);
        let differ = symbols.are_distinct(of_a.equals, of_b.equals)
            || of_a.range.meet(of_b.range).is_none()
            || of_a.null.zip(of_b.null).is_some_and(|(a, b)| a != b)
            || is_ordered(a, b)
            || is_ordered(b, a);
        differ.then_some(false)
    }

    fn is_less(&self, symbols: &Symbols<'_>, a: Sym, b: Sym) -> Option<bool> {
        let (of_a, of_b) = (self.known(symbols, a), self.known(symbols, b));
        if of_a.range.high < of_b.range.low {
            return Some(true);
        }
        let is_impossible = a == b
            || of_a.range.low >= of_b.range.high
            || self.recorded(symbols, Term::Less(b, a)) == Some(true)
            || self.recorded(symbols, Term::Equal(a.min(b), a.max(b))) == Some(true);
        if is_impossible {
            return Some(false);
        }
        let is_between = |&(test, known): &(Sym, super::knowledge::Knowledge)| {
            matches!(symbols.term(test), Term::Less(small, middle) if small == a
                && known.truth() == Some(true)
                && self.recorded(symbols, Term::Less(middle, b)) == Some(true))
        };
        self.facts.iter().any(is_between).then_some(true)
    }

    fn has_type(&self, symbols: &Symbols<'_>, value: Sym, wanted: Class) -> Option<bool> {
        let (project, known) = (symbols.project, self.known(symbols, value));
        if known.null == Some(true) {
            return Some(false);
        }
        if !matches!(wanted, Class::Project(_) | Class::Library(_)) {
            return None;
        }
        let exact = symbols.class_of(known.class);
        if exact != Class::Unknown && project.is_subclass(exact, wanted) {
            return Some(true);
        }
        let has_known_line = |class| {
            project
                .lineage(class)
                .iter()
                .all(|it| matches!(it, Class::Project(_) | Class::Library(_) | Class::Compiled(_)))
        };
        let excludes = |class| {
            class != Class::Unknown
                && matches!(wanted, Class::Project(_))
                && has_known_line(class)
                && !project.is_subclass(class, wanted)
        };
        if excludes(exact) {
            return Some(false);
        }
        let is_class = |class| matches!(class, Class::Project(id) if project.type_decl(id).kind == TypeKind::Class);
        self.facts.iter().find_map(|&(test, outcome)| {
            let Term::IsType(tested, class) = symbols.term(test) else { return None };
            let holds = outcome.truth().filter(|_| tested == value)?;
            let class = symbols.class_of(class);
            let is_above = project.is_subclass(wanted, class);
            match holds {
                true if project.is_subclass(class, wanted) => Some(true),
                true if is_class(class) && is_class(wanted) && has_known_line(wanted) => {
                    (!is_above && excludes(class)).then_some(false)
                }
                _ => (!holds && is_above).then_some(false),
            }
        })
    }

    fn selects(&self, symbols: &Symbols<'_>, object: Sym, method: Sym) -> Option<bool> {
        let Term::Method(method) = symbols.term(method) else { return None };
        let exact = symbols.class_of(self.known(symbols, object).class);
        (exact != Class::Unknown).then(|| symbols.project.dispatch(exact, method) == Some(method))
    }

    fn assume_equal(&mut self, symbols: &Symbols<'_>, a: Sym, b: Sym, holds: bool) -> bool {
        let (of_a, of_b) = (self.known(symbols, a), self.known(symbols, b));
        [(a, of_a, of_b), (b, of_b, of_a)].into_iter().all(|(value, own, other)| {
            if !holds {
                let range = other.range.single().map_or(own.range, |it| own.range.without(it));
                return (other.null != Some(true) || self.assume_null(symbols, value, false))
                    && (own.may_be_null() || self.assume_range(symbols, value, range));
            }
            if other.equals != Sym::NONE {
                self.learn(symbols, value, |known| known.equals = other.equals);
            }
            if own.null.is_none() && own.source.is_some() && !other.may_be_null() {
                self.learn(symbols, value, |known| known.evidence |= crate::NullSign::EqualsOther);
            }
            let null = other.null.filter(|&is_null| is_null || own.may_be_null());
            null.is_none_or(|is_null| self.assume_null(symbols, value, is_null))
                && self.assume_range(symbols, value, other.range)
        })
    }

    fn assume_less(&mut self, symbols: &Symbols<'_>, a: Sym, b: Sym, holds: bool) -> bool {
        // `a < b` is `a + 1 <= b`, and its opposite `b + 0 <= a`.
        let (small, large, gap) = if holds { (a, b, 1) } else { (b, a, 0) };
        let (of_small, of_large) =
            (self.known(symbols, small).range, self.known(symbols, large).range);
        self.assume_range(symbols, small, Range::up_to(of_large.high).shifted(-gap))
            && self.assume_range(symbols, large, Range::from(of_small.low).shifted(gap))
    }
}
