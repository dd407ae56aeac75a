//! What a path has assumed, and what follows from it by equality and constant bounds.

use super::{Head, Term, Terms};

#[derive(Debug, Clone, Default)]
pub(crate) struct Condition(Vec<(Term, bool)>);

impl Condition {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_null(&self, terms: &Terms, value: Term) -> bool {
        matches!(terms.head(value), Head::Null | Head::Missing)
            || terms.find(Head::IsNull, &[value]).and_then(|it| self.stated(it)) == Some(true)
    }

    /// The calls and closes that throw.
    pub(crate) fn failures<'c>(&'c self, terms: &'c Terms) -> impl Iterator<Item = Term> + 'c {
        let failed =
            self.0.iter().filter(|&&(test, holds)| holds && terms.head(test) == Head::Throws);
        failed.map(|&(test, _)| terms.operand(test))
    }

    pub(super) fn assume(&mut self, terms: &mut Terms, test: Term, holds: bool) {
        match terms.head(test) {
            Head::Not => return self.assume(terms, terms.operand(test), !holds),
            Head::IsType(_) if holds => self.assume_not_null(terms, terms.operand(test)),
            _ => {}
        }
        if self.decides(terms, test).is_none() {
            self.0.push((test, holds));
        }
    }

    pub(super) fn assume_not_null(&mut self, terms: &mut Terms, value: Term) {
        let test = terms.make(Head::IsNull, &[value]);
        self.assume(terms, test, false);
    }

    pub(super) fn decides(&self, terms: &Terms, test: Term) -> Option<bool> {
        self.stated(test).or_else(|| match (terms.head(test), terms.args(test)) {
            (Head::Int(number), _) => Some(number != 0),
            (Head::Not, &[inner]) => self.decides(terms, inner).map(|holds| !holds),
            (Head::IsNull, [value]) if terms.values.contains(value) => Some(false),
            (Head::IsNull, &[value]) => nullness(terms.head(value)),
            (Head::IsType(_), &[value]) => self.is_null(terms, value).then_some(false),
            (Head::AtMost(bound), &[value]) => {
                let (low, high) = self.bounds(terms, value);
                (high <= bound || bound < low).then_some(high <= bound)
            }
            (Head::Equal, &[left, right]) => self.equals(terms, left, right),
            (Head::Less, &[left, right]) => {
                let opposite =
                    terms.find(Head::Less, &[right, left]).and_then(|it| self.stated(it));
                (left == right || opposite == Some(true)).then_some(false)
            }
            _ => None,
        })
    }

    /// The least and the greatest value of a number.
    pub(super) fn bounds(&self, terms: &Terms, value: Term) -> (i64, i64) {
        let (mut low, mut high) = match terms.head(value) {
            Head::Int(number) => return (number, number),
            Head::Length => (0, i64::MAX),
            Head::Sum => {
                let parts = terms.args(value).iter().map(|&part| self.bounds(terms, part));
                parts.fold((0_i64, 0_i64), |all, it| (add(all.0, it.0), add(all.1, it.1)))
            }
            _ => (i64::MIN, i64::MAX),
        };
        let mut excluded = Vec::new();
        for &(test, holds) in self.0.iter().filter(|it| terms.args(it.0).contains(&value)) {
            let number = terms.args(test).iter().find_map(|&it| match terms.head(it) {
                Head::Int(number) => Some(number),
                _ => None,
            });
            match (terms.head(test), number, holds) {
                (Head::AtMost(bound), _, true) => high = high.min(bound),
                (Head::AtMost(bound), _, false) => low = low.max(bound.saturating_add(1)),
                (Head::Equal, Some(number), true) => (low, high) = (number, number),
                (Head::Equal, Some(number), false) => excluded.push(number),
                _ => {}
            }
        }
        while low < high && excluded.contains(&low) {
            low += 1;
        }
        (low, high)
    }

    fn stated(&self, test: Term) -> Option<bool> {
        self.0.iter().find(|it| it.0 == test).map(|it| it.1)
    }

    fn equals(&self, terms: &Terms, left: Term, right: Term) -> Option<bool> {
        let [lefts, rights] = [left, right].map(|value| self.class_of(terms, value));
        let [(low, high), (least, most)] = [left, right].map(|value| self.bounds(terms, value));
        if lefts.contains(&right) || low == high && (low, high) == (least, most) {
            return Some(true);
        }
        let has_literal = |class: &[Term]| {
            let mut heads = class.iter().map(|&it| terms.head(it));
            heads.any(|it| matches!(it, Head::Int(_) | Head::Text(_) | Head::Constant(_)))
        };
        let is_fresh = |value| matches!(terms.head(value), Head::Fresh(..));
        let is_denied = self.equalities(terms, false).any(|pair| {
            pair.iter().any(|it| lefts.contains(it)) && pair.iter().any(|it| rights.contains(it))
        });
        let differs = is_denied
            || has_literal(&lefts) && has_literal(&rights)
            || is_fresh(left)
            || is_fresh(right)
            || self.is_null(terms, left) && has_literal(&rights)
            || self.is_null(terms, right) && has_literal(&lefts)
            || high < least
            || most < low;
        differs.then_some(false)
    }

    /// All that is known to equal `value`.
    fn class_of(&self, terms: &Terms, value: Term) -> Vec<Term> {
        let mut class = vec![value];
        let is_half_in =
            |class: &[Term], it: &[Term]| class.contains(&it[0]) != class.contains(&it[1]);
        while let Some(pair) = self.equalities(terms, true).find(|it| is_half_in(&class, it)) {
            class.extend(pair);
        }
        class
    }

    fn equalities<'c>(&'c self, terms: &'c Terms, holds: bool) -> impl Iterator<Item = &'c [Term]> {
        let tests =
            self.0.iter().filter(move |it| it.1 == holds && terms.head(it.0) == Head::Equal);
        tests.map(|it| terms.args(it.0))
    }
}

/// The extremes stand for no bound, and stay so.
fn add(left: i64, right: i64) -> i64 {
    let open = [left, right].into_iter().find(|&it| it == i64::MIN || it == i64::MAX);
    open.unwrap_or_else(|| left.saturating_add(right))
}

fn nullness(head: Head) -> Option<bool> {
    use Head::*;
    match head {
        Null | Missing => Some(true),
        Int(_) | Text(_) | Constant(_) | This | Fresh(..) | Escaped(..) | Closure(_)
        | Reference | New(..) | Exception | Sum | Concatenation | Sequence | Length => Some(false),
        _ => None,
    }
}
