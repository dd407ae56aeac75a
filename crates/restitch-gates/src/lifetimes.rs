//! What a path opens, wraps, hands on and closes.

use restitch_core::Location;

use crate::pairing::Pair;
use crate::symbolic::{Code, Effect, EventKind, Head, Path, Term, Terms};

/// What one path does with resources.
#[derive(Clone, Copy)]
pub(crate) struct Resources<'p, 'a> {
    pub(crate) terms: &'p Terms,
    pub(crate) path: &'p Path<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Close<'a> {
    pub(crate) resource: Term,
    /// The index of the effect.
    pub(crate) at: usize,
    code: Code<'a>,
}

impl<'p, 'a> Resources<'p, 'a> {
    pub(crate) fn of_pair(terms: &'p Terms, pair: &'p Pair<'a>) -> [Self; 2] {
        pair.sides().map(|path| Self { terms, path })
    }

    /// With those of what the closed wrappers wrap.
    pub(crate) fn closes(self) -> Vec<Close<'a>> {
        let effects = self
            .path
            .effects
            .iter()
            .enumerate()
            .filter(|it| self.terms.head(it.1.term) == Head::Close);
        let direct = effects.map(|(at, it)| Close {
            resource: self.terms.operand(it.term),
            at,
            code: it.code,
        });
        let (mut all, mut next): (Vec<_>, _) = (direct.collect(), 0);
        while let Some(&close) = all.get(next) {
            next += 1;
            for resource in self.wrapped(close.resource).filter(|&it| it < close.resource) {
                all.push(Close { resource, ..close });
            }
        }
        all
    }

    fn wrapped(self, outer: Term) -> impl Iterator<Item = Term> {
        self.path.events.iter().filter_map(move |event| match event.kind {
            EventKind::Wraps(inner) if event.term == outer => Some(inner),
            _ => None,
        })
    }

    /// Whether `value` is `resource`, holds it, or works only while it is open.
    pub(crate) fn needs(self, value: Term, resource: Term) -> bool {
        let linked = self.path.events.iter().filter_map(|event| match event.kind {
            EventKind::Wraps(inner) | EventKind::Needs(inner) if event.term == value => Some(inner),
            _ => None,
        });
        let is_holder =
            matches!(self.terms.head(value), Head::Sequence | Head::Escaped(..) | Head::Closure(_));
        let held = self.terms.args(value).iter().copied().filter(|_| is_holder);
        value == resource
            || linked.chain(held).any(|inner| inner < value && self.needs(inner, resource))
    }

    /// A wrapper of an unknown class is taken to close what it was made of.
    pub(crate) fn releases(self, resource: Term) -> bool {
        let is_related = |it: &Close| {
            self.terms.mentions(it.resource, resource) && self.may_wrap(it.resource, resource)
                || self.needs(resource, it.resource)
        };
        self.closes().iter().any(is_related)
    }

    fn may_wrap(self, value: Term, resource: Term) -> bool {
        let is_made = matches!(self.terms.head(value), Head::New(..) | Head::Call(..));
        let is_given = |&it: &Term| {
            self.path
                .events
                .iter()
                .any(|event| event.term == it && matches!(event.kind, EventKind::HandedOver { .. }))
        };
        value == resource
            || self.wrapped(value).any(|it| it < value && self.may_wrap(it, resource))
            || is_made
                && self
                    .terms
                    .args(value)
                    .iter()
                    .any(|it| is_given(it) && self.may_wrap(*it, resource))
    }

    pub(crate) fn hands_on(self, resource: Term) -> bool {
        let given = self
            .path
            .events
            .iter()
            .filter(|it| matches!(it.kind, EventKind::HandedOver { .. }))
            .map(|it| it.term);
        let mut values = given
            .chain(self.stores().map(|it| self.terms.args(it.term)[1]))
            .chain(self.path.result());
        values.any(|it| self.needs(it, resource) || self.may_wrap(it, resource))
    }

    /// Those that no later one overwrites.
    pub(crate) fn stores(self) -> impl Iterator<Item = &'p Effect<'a>> {
        let (terms, effects) = (self.terms, &self.path.effects);
        let field = move |it: &Effect| {
            (terms.head(it.term) == Head::Assign).then(|| terms.operand(it.term))
        };
        let is_last = move |&(at, effect): &(usize, &Effect)| {
            field(effect).is_some() && effects[at + 1..].iter().all(|it| field(it) != field(effect))
        };
        effects.iter().enumerate().filter(is_last).map(|it| it.1)
    }

    /// What the code at `place` opens, if this path gets there and it does not fail.
    pub(crate) fn opened_at(self, place: &Location) -> Option<Term> {
        let made = self
            .path
            .effects
            .iter()
            .filter(|it| matches!(self.terms.head(it.term), Head::Call(..) | Head::New(..)));
        let made =
            made.map(|it| (it.term, it.code)).chain(self.path.reads().map(|it| (it.term, it.code)));
        let inside = made.filter(|it| it.1.overlaps(place) && place.range.contains(it.1.range));
        let resource = inside.min_by_key(|it| place.range.len() - it.1.range.len())?.0;
        self.has(resource).then_some(resource)
    }

    pub(crate) fn has(self, resource: Term) -> bool {
        let (terms, path) = (self.terms, self.path);
        (path.has_effect(resource) || path.reads().any(|it| it.term == resource))
            && !path.condition.is_null(terms, resource)
            && !path.condition.failures(terms).any(|it| it == resource)
    }

    /// The calls after `close` that still need what it closed.
    pub(crate) fn late_uses(self, close: Close) -> impl Iterator<Item = (Term, Code<'a>)> {
        let terms = self.terms;
        let is_direct = terms.operand(self.path.effects[close.at].term) == close.resource;
        let is_open =
            is_direct || self.path.events_of(EventKind::Opens).any(|it| it.term == close.resource);
        let calls = self.path.effects[close.at..]
            .iter()
            .filter(|it| matches!(terms.head(it.term), Head::Call(..) | Head::New(..)));
        let calls = calls.filter(move |it| {
            terms.args(it.term).iter().any(|&arg| self.needs(arg, close.resource))
        });
        // A query of the resource itself, as `toString`, may work on a closed one. A view does not.
        let reads = self.path.reads().filter(move |it| {
            let object = terms.args(it.term).first().filter(|&&it| it != close.resource);
            it.position > close.at && object.is_some_and(|&it| self.needs(it, close.resource))
        });
        let uses = calls.map(|it| (it.term, it.code)).chain(reads.map(|it| (it.term, it.code)));
        uses.filter(move |_| is_open && terms.head(close.resource) != Head::This)
    }

    /// How messages call `resource`: by the code that makes or reads it.
    pub(crate) fn name(self, close: Close<'a>) -> String {
        let made = self.path.effects.iter().map(|it| (it.term, it.code));
        let mut all = made.chain(self.path.events.iter().map(|it| (it.term, it.code)));
        match (self.terms.head(close.resource), all.find(|it| it.0 == close.resource)) {
            (Head::Input(name), _) => format!("`{name}`"),
            (_, found) => found.map_or(close.code, |it| it.1).to_string(),
        }
    }
}
