//! Keeps the number of paths at a block small.
//!
//! Two paths that differ in one fact become one with no loss. Past a first limit, paths with the
//! same doubts and resources are joined. Past a second, doubts are given up, and then whole paths:
//! the limits lose bugs, and do not invent them.

use smallvec::SmallVec;

use super::state::{Key, Link, LinkKind, Open, State};
use super::symbols::{Knowledge, Range, Sym, Symbols, Term};

const EXACT_PATHS: usize = 12;
pub(super) const MAX_PATHS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    Lossless,
    SameDoubts,
    SameResources,
}

/// Returns false if a possible fault had to be given up.
pub(super) fn reduce(states: &mut Vec<State>, symbols: &mut Symbols) -> bool {
    if states.len() > 1 {
        join_all(states, symbols, Tolerance::Lossless);
    }
    if states.len() > EXACT_PATHS {
        join_all(states, symbols, Tolerance::SameDoubts);
    }
    if states.len() <= MAX_PATHS {
        return true;
    }
    join_all(states, symbols, Tolerance::SameResources);
    states.truncate(MAX_PATHS);
    false
}

fn join_all(states: &mut Vec<State>, symbols: &mut Symbols, tolerance: Tolerance) {
    for mut state in std::mem::take(states) {
        while let Some(position) =
            states.iter().rposition(|other| can_join(other, &state, symbols, tolerance))
        {
            state = join(&states.remove(position), &state, symbols, tolerance);
        }
        states.push(state);
    }
}

fn can_join(a: &State, b: &State, symbols: &Symbols, tolerance: Tolerance) -> bool {
    let identity = |open: &Open| (open.sym, open.site);
    if a.thrown != b.thrown || !a.open.iter().map(identity).eq(b.open.iter().map(identity)) {
        return false;
    }
    let is_sensitive =
        || !a.open.is_empty() || a.facts.iter().any(|(_, known)| known.doubt.is_some());
    let mut differences = 0;
    for_all_pairs(a, b, symbols, |x, y| match tolerance {
        Tolerance::SameResources => true,
        Tolerance::SameDoubts => {
            x.doubt.is_some() == y.doubt.is_some() && (x.doubt.is_none() || x.null == y.null)
        }
        Tolerance::Lossless if !differs(x, y) => true,
        Tolerance::Lossless => {
            differences += 1;
            differences == 1
                && (x.range.adjoins(y.range) && x.equals == y.equals || !is_sensitive())
        }
    })
}

/// Being not null matters only where a branch established it, or the other path has a doubt.
fn differs(x: Knowledge, y: Knowledge) -> bool {
    let null_matters = [x, y].iter().any(|known| known.tested || known.may_be_null());
    x.range != y.range
        || x.equals != y.equals
        || null_matters && (x.null, x.doubt.is_some()) != (y.null, y.doubt.is_some())
}

/// Whether `accept` holds for what the two paths know of each variable, field and test.
fn for_all_pairs(
    a: &State,
    b: &State,
    symbols: &Symbols,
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
    symbols: &'a Symbols,
) -> impl Iterator<Item = (Sym, Knowledge, Knowledge)> {
    // Two paths mostly share their past, and so the start of their lists needs no search.
    let side_by_side = a.facts.iter().zip(&b.facts).take_while(|(x, y)| x.0 == y.0);
    let shared = side_by_side.clone().count();
    let (rest_of_a, rest_of_b) = (&a.facts[shared..], &b.facts[shared..]);
    let find = |facts: &[(Sym, Knowledge)], sym| {
        facts.iter().find(|(about, _)| *about == sym).map(|&(_, known)| known)
    };
    let from_a = rest_of_a.iter().map(move |&(sym, x)| {
        (sym, x, find(rest_of_b, sym).unwrap_or_else(|| symbols.inherent(sym)))
    });
    let only_in_b = rest_of_b.iter().filter(move |(sym, _)| find(rest_of_a, *sym).is_none());
    side_by_side
        .map(|(x, y)| (x.0, x.1, y.1))
        .chain(from_a)
        .chain(only_in_b.map(|&(sym, y)| (sym, symbols.inherent(sym), y)))
}

fn join(a: &State, b: &State, symbols: &mut Symbols, tolerance: Tolerance) -> State {
    let mut joined = State {
        open: a.open.iter().zip(&b.open).map(|(x, y)| join_open(*x, *y)).collect(),
        lost: a.lost.clone(),
        links: a
            .links
            .iter()
            .chain(b.links.iter().filter(|link| !a.links.contains(link)))
            .copied()
            .collect(),
        thrown: a.thrown,
        dereferenced: a.dereferenced & b.dereferenced,
        defensive: a.defensive || b.defensive,
        disturbed: a.disturbed || b.disturbed,
        ..State::default()
    };
    for &lost in &b.lost {
        match joined.lost.iter_mut().find(|known| known.acquired == lost.acquired) {
            Some(known) => *known = join_open(*known, lost),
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

struct Joiner<'a> {
    a: &'a State,
    b: &'a State,
    symbols: &'a mut Symbols,
    tolerance: Tolerance,
    joined: State,
    /// So that two variables that are equal on both paths stay equal.
    chosen: SmallVec<[(Sym, Sym, Sym); 8]>,
}

impl Joiner<'_> {
    /// A field that a path has not touched still has its value from the entry.
    fn read(&mut self, state: &State, key: Key) -> Option<Sym> {
        state.stored(key).or_else(|| {
            key.args.is_none().then(|| self.symbols.intern(Term::Field(key.object, key.name)))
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
                || matches!(self.symbols.term(to), Term::Input(_) | Term::Field(Sym::THIS, _))
            {
                self.joined.links.push(Link { from: sym, to, kind: LinkKind::Wraps });
            }
        }
        self.chosen.push((x, y, sym));
        sym
    }
}

fn join_open(x: Open, y: Open) -> Open {
    Open {
        interrupted: y.interrupted.and(x.interrupted),
        tentative: x.tentative && y.tentative,
        ..x
    }
}

fn join_knowledge(x: Knowledge, y: Knowledge, tolerance: Tolerance) -> Knowledge {
    let null = x.null.filter(|_| x.null == y.null);
    let hull = x.range.hull(y.range);
    Knowledge {
        null,
        doubt: x.doubt.or(y.doubt).filter(|_| tolerance != Tolerance::SameResources),
        tested: null.is_some() && x.tested && y.tested,
        dereferenced_at: y.dereferenced_at.and(x.dereferenced_at),
        consulted: x.consulted || y.consulted,
        // Either truth value is no knowledge, and must not set the path apart.
        range: if hull == (Range { low: 0, high: 1 }) { Range::ANY } else { hull },
        equals: if x.equals == y.equals { x.equals } else { Sym::NONE },
    }
}
