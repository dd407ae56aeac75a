//! Keeps the number of paths at a block small.
//!
//! Two paths that differ in one fact become one with no loss. Past a first limit, paths with the
//! same nulls and resources are joined. Past a second, nulls are marked as uncertain, and then whole paths:
//! the limits lose bugs, and do not invent them.

use smallvec::SmallVec;

use super::knowledge::Knowledge;
use super::resources::{Link, LinkKind, Open};
use super::state::{Key, State};
use super::symbols::{Sym, Symbols, Term};
use crate::NullSign;

const EXACT_PATHS: usize = 12;
const MAX_PATHS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    Lossless,
    SameNulls,
    SameResources,
}

/// Returns false if a possible fault had to be given up.
pub(super) fn reduce(states: &mut Vec<State>, symbols: &mut Symbols<'_>) -> bool {
    if states.len() > 1 {
        join_all(states, symbols, Tolerance::Lossless);
    }
    if states.len() > EXACT_PATHS {
        join_all(states, symbols, Tolerance::SameNulls);
    }
    if states.len() <= MAX_PATHS {
        return true;
    }
    join_all(states, symbols, Tolerance::SameResources);
    states.truncate(MAX_PATHS);
    false
}

/// One path for both, whatever is lost.
pub(super) fn either(a: &State, b: &State, symbols: &mut Symbols<'_>) -> State {
    join(a, b, symbols, Tolerance::SameNulls)
}

pub(super) fn is_lossless(a: &State, b: &State, symbols: &Symbols<'_>) -> bool {
    can_join(a, b, symbols, Tolerance::Lossless)
}

fn join_all(states: &mut Vec<State>, symbols: &mut Symbols<'_>, tolerance: Tolerance) {
    for mut state in std::mem::take(states) {
        while let Some(position) =
            states.iter().rposition(|other| can_join(other, &state, symbols, tolerance))
        {
            state = join(&states.remove(position), &state, symbols, tolerance);
        }
        states.push(state);
    }
}

fn can_join(a: &State, b: &State, symbols: &Symbols<'_>, tolerance: Tolerance) -> bool {
    let identity = |open: &Open| (open.sym, open.site, open.lost_its_wrapper);
    if a.thrown != b.thrown || !a.open.iter().map(identity).eq(b.open.iter().map(identity)) {
        return false;
    }
    let is_sensitive =
        || !a.open.is_empty() || a.facts.iter().any(|(_, known)| known.source.is_some());
    let mut differences = 0;
    for_all_pairs(a, b, symbols, |x, y| match tolerance {
        Tolerance::SameResources => true,
        Tolerance::SameNulls => {
            x.source.is_some() == y.source.is_some() && (x.source.is_none() || x.null == y.null)
        }
        Tolerance::Lossless if !differs(x, y) => true,
        Tolerance::Lossless => {
            differences += 1;
            differences == 1
                && (x.range.adjoins(y.range) && x.equals == y.equals || !is_sensitive())
        }
    })
}

/// Being not null matters only where a branch established it, or on the other path it may be.
fn differs(x: Knowledge, y: Knowledge) -> bool {
    let null_matters = [x, y].iter().any(|known| known.tested || known.may_be_null());
    x.range != y.range
        || x.equals != y.equals
        || x.class != y.class && x.class != Sym::NONE && y.class != Sym::NONE
        || null_matters && (x.null, x.source.is_some()) != (y.null, y.source.is_some())
}

/// Whether `accept` holds for what the two paths know of each variable, field and test.
fn for_all_pairs(
    a: &State,
    b: &State,
    symbols: &Symbols<'_>,
    mut accept: impl FnMut(Knowledge, Knowledge) -> bool,
) -> bool {
    let mut replaced = SmallVec::<[(Sym, Sym); 8]>::new();
    let in_heap = a.heap.iter().filter_map(|&(key, x)| Some((x, b.stored(key)?)));
    for (x, y) in a.vars.iter().copied().zip(b.vars.iter().copied()).chain(in_heap) {
        if x != y && !replaced.contains(&(x, y)) {
            replaced.push((x, y));
            if !accept(a.known(symbols, x), b.known(symbols, y)) {
                return false;
            }
        }
    }
    let is_compared = |sym: Sym| replaced.iter().any(|&(x, y)| sym == x || sym == y);
    let is_shared = |sym: Sym| a.vars.iter().zip(&b.vars).any(|(&x, &y)| x == sym && y == sym);
    paired_facts(a, b, symbols)
        .all(|(sym, x, y)| x == y || is_compared(sym) && !is_shared(sym) || accept(x, y))
}

/// Each value that either path knows something of, with what the two know.
fn paired_facts<'a>(
    a: &'a State,
    b: &'a State,
    symbols: &'a Symbols<'a>,
) -> impl Iterator<Item = (Sym, Knowledge, Knowledge)> {
    // Two paths mostly share their past, and so the start of their lists needs no search.
    let side_by_side = a.facts.iter().zip(&b.facts).take_while(|(x, y)| x.0 == y.0);
    let shared = side_by_side.clone().count();
    let (rest_of_a, rest_of_b) = (&a.facts[shared..], &b.facts[shared..]);
    let find = |facts: &[(Sym, Knowledge)], sym| {
        facts.iter().find(|(about, _)| *about == sym).map(|&(_, known)| known)
    };
    let inherent = move |sym| Knowledge::inherent(sym, symbols.term(sym));
    let from_a = rest_of_a
        .iter()
        .map(move |&(sym, x)| (sym, x, find(rest_of_b, sym).unwrap_or_else(|| inherent(sym))));
    let only_in_b = rest_of_b.iter().filter(move |(sym, _)| find(rest_of_a, *sym).is_none());
    side_by_side
        .map(|(x, y)| (x.0, x.1, y.1))
        .chain(from_a)
        .chain(only_in_b.map(move |&(sym, y)| (sym, inherent(sym), y)))
}

fn join(a: &State, b: &State, symbols: &mut Symbols<'_>, tolerance: Tolerance) -> State {
    let mut joined = State {
        open: a.open.iter().zip(&b.open).map(|(x, y)| x.join(*y)).collect(),
        lost: a.lost.clone(),
        links: a
            .links
            .iter()
            .chain(b.links.iter().filter(|link| !a.links.contains(link)))
            .copied()
            .collect(),
        thrown: a.thrown,
        exception: if a.exception == b.exception { a.exception } else { Sym::NONE },
        dereferenced: a.dereferenced & b.dereferenced,
        tested_argument: a.tested_argument && b.tested_argument,
        ..State::default()
    };
    for &lost in &b.lost {
        match joined.lost.iter_mut().find(|known| known.acquired == lost.acquired) {
            Some(known) => *known = known.join(lost),
            None => joined.lost.push(lost),
        }
    }
    let facts =
        paired_facts(a, b, symbols).map(|(sym, x, y)| (sym, join_knowledge(x, y, tolerance)));
    joined.facts = facts.filter(|&(_, known)| known != Knowledge::NOTHING).collect();
    let mut joiner = Joiner { a, b, symbols, tolerance, joined, chosen: SmallVec::new() };
    joiner.joined.vars = a.vars.iter().zip(&b.vars).map(|(&x, &y)| joiner.either(x, y)).collect();
    for &(key, _) in a.heap.iter().chain(b.heap.iter().filter(|(key, _)| a.stored(*key).is_none()))
    {
        if let (Some(x), Some(y)) = (joiner.read(a, key), joiner.read(b, key)) {
            let value = joiner.either(x, y);
            joiner.joined.heap.push((key, value));
        }
    }
    joiner.joined
}

struct Joiner<'a, 'p> {
    a: &'a State,
    b: &'a State,
    symbols: &'a mut Symbols<'p>,
    tolerance: Tolerance,
    joined: State,
    /// So that two variables that are equal on both paths stay equal.
    chosen: SmallVec<[(Sym, Sym, Sym); 8]>,
}

impl Joiner<'_, '_> {
    /// A field that a path has not touched still has its value from the entry.
    fn read(&mut self, state: &State, key: Key) -> Option<Sym> {
        state.stored(key).or_else(|| {
            key.args.is_none().then(|| self.symbols.intern(Term::Field(key.object, key.member)))
        })
    }

    fn either(&mut self, x: Sym, y: Sym) -> Sym {
        if x == y {
            return x;
        }
        if let Some(&(.., chosen)) = self.chosen.iter().find(|&&(a, b, _)| (a, b) == (x, y)) {
            return chosen;
        }
        let sym = self.symbols.opaque();
        let known = join_knowledge(
            self.a.known(self.symbols, x),
            self.b.known(self.symbols, y),
            self.tolerance,
        );
        if known != Knowledge::NOTHING {
            self.joined.facts.push((sym, Knowledge { dereferenced_at: None, ..known }));
        }
        for to in [x, y] {
            let is_resource = self.joined.open.iter().any(|open| open.sym == to)
                || self.joined.links.iter().any(|link| link.from == to);
            if is_resource
                || matches!(self.symbols.term(to), Term::Input(_))
                || matches!(self.symbols.field(to), Some((Sym::THIS, _)))
            {
                self.joined.links.push(Link { from: sym, to, kind: LinkKind::Wraps });
            }
        }
        self.chosen.push((x, y, sym));
        sym
    }
}

fn join_knowledge(x: Knowledge, y: Knowledge, tolerance: Tolerance) -> Knowledge {
    let mut joined = x.join(y);
    if tolerance == Tolerance::SameResources && joined.source.is_some() && x.source != y.source {
        joined.evidence |= NullSign::PathsMerged;
    }
    joined
}
