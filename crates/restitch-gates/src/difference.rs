//! Where two paths part: in an effect, its arguments, their order, or the result.

use restitch_ir::Name;

use crate::symbolic::{Code, Effect, End, EventKind, Head, Path, Term, Terms};

/// What a remedy may change besides closing resources and taking locks.
#[derive(Default, Clone)]
pub(crate) struct Latitude {
    /// A close flushes, and a field may forget what was closed.
    pub(crate) for_closing: bool,
    /// A value may be stored once it is complete.
    pub(crate) for_publishing: bool,
    /// No old code can read these.
    pub(crate) new_fields: Vec<Name>,
}

pub(crate) struct Difference<'a> {
    pub(crate) kind: DifferenceKind<'a>,
    /// How many effects of the old and of the new path lead up to it, and include it.
    pub(crate) extent: [usize; 2],
}

pub(crate) enum DifferenceKind<'a> {
    Skips(Effect<'a>),
    Adds(Code<'a>),
    Replaces { old: Code<'a>, new: Code<'a> },
    Reorders { earlier: Code<'a>, later: Code<'a> },
    Swallows(Code<'a>),
    Throws(Code<'a>),
    Dereferences(Code<'a>),
}

impl Latitude {
    pub(crate) fn difference<'a>(
        &self,
        terms: &Terms,
        old: &Path<'a>,
        new: &Path<'a>,
    ) -> Option<Difference<'a>> {
        use DifferenceKind::*;
        let whole =
            |kind| Some(Difference { kind, extent: [old.effects.len(), new.effects.len()] });
        if let Some(close) = new.condition.failures(terms).find(|&it| terms.head(it) == Head::Close)
        {
            // What a failed close leads to is the remedy's own affair, if it is not hidden.
            let failed = old.effects.iter().find(|it| it.term == close)?;
            let escapes = matches!(old.end, End::Throw(it) if terms.args(it) == [close]);
            return whole(Swallows(failed.code))
                .filter(|_| escapes && matches!(new.end, End::Return(_)));
        }
        if let (End::Throw(_), End::Return(_)) = (old.end, new.end)
            && new.condition.failures(terms).any(|it| new.has_effect(it))
        {
            return whole(Swallows(old.last));
        }
        let is_cut = old.end == End::Cut || new.end == End::Cut;
        let [olds, news] = [old, new].map(|path| self.visible(terms, path, is_cut));
        let same = olds.iter().zip(&news).take_while(|(a, b)| a.1.term == b.1.term).count();
        let (olds, news) = (&olds[same..], &news[same..]);
        let extent = [(olds, old), (news, new)]
            .map(|(rest, path)| rest.first().map_or(path.effects.len(), |it| it.0 + 1));
        let has = |all: &[(usize, Effect)], term: Term| all.iter().any(|it| it.1.term == term);
        let kind = match (olds.first().map(|it| it.1), news.first().map(|it| it.1)) {
            (Some(a), Some(b)) => match (has(news, a.term), has(olds, b.term)) {
                (true, true) => Reorders { earlier: b.code, later: a.code },
                (true, false) => Adds(b.code),
                (false, false)
                    if olds.len() < news.len() && terms.name(a.term) != terms.name(b.term) =>
                {
                    Adds(b.code)
                }
                (false, false) if olds.len() <= news.len() || a.code.reads_as(&b.code) => {
                    Replaces { old: a.code, new: b.code }
                }
                (false, _) => Skips(a),
            },
            _ if new.end == End::Null => Dereferences(new.last),
            (Some(skipped), None) if new.end != End::Cut => Skips(skipped),
            (None, Some(added)) if old.end != End::Cut => Adds(added.code),
            _ => match (old.end, new.end) {
                (a, b) if a == b || is_cut => return None,
                // Only a lambda or a task can lose its result and still compile, and then nobody wanted it.
                (End::Return(a), End::Return(b)) if a.is_none() || b.is_none() => return None,
                (End::Return(_), End::Throw(_)) => Throws(new.last),
                _ => Replaces { old: old.last, new: new.last },
            },
        };
        Some(Difference { kind, extent })
    }

    /// The effects that other code can tell, each with its index. Of the stores between two calls
    /// it can tell only the last to each field, and not their order.
    pub(crate) fn visible<'a>(
        &self,
        terms: &Terms,
        path: &Path<'a>,
        is_cut: bool,
    ) -> Vec<(usize, Effect<'a>)> {
        let is_store = |effect: &Effect| terms.head(effect.term) == Head::Assign;
        let mut effects: Vec<_> = path.effects.iter().copied().enumerate().collect();
        effects
            .retain(|(_, effect)| !effect.is_allocation && !self.excuses(terms, path, effect.term));
        if self.for_publishing {
            effects.sort_by_key(|(_, effect)| is_store(effect));
        }
        let is_unfinished = is_cut || self.for_publishing && matches!(path.end, End::Throw(_));
        while is_unfinished && effects.pop_if(|(_, last)| is_store(last)).is_some() {}
        let mut visible = Vec::new();
        for run in effects.chunk_by_mut(|a, b| is_store(&a.1) && is_store(&b.1)) {
            let place = |it: &(usize, Effect)| is_store(&it.1).then(|| terms.operand(it.1.term));
            run.sort_by_key(place);
            visible.extend(run.chunk_by(|a, b| place(a) == place(b)).filter_map(<[_]>::last));
        }
        visible
    }

    fn excuses(&self, terms: &Terms, path: &Path, effect: Term) -> bool {
        let is_closed =
            |value| terms.find(Head::Close, &[value]).is_some_and(|it| path.has_effect(it));
        match (terms.head(effect), terms.args(effect)) {
            (Head::Close, _) => true,
            (Head::Assign, &[field, value]) => {
                terms.root(field).is_some_and(|it| self.new_fields.contains(&it))
                    || self.for_closing && terms.head(value) == Head::Null && is_closed(field)
            }
            _ => {
                self.for_closing
                    && path.events.iter().any(|it| {
                        it.term == effect
                            && matches!(it.kind, EventKind::Cleans | EventKind::ClosesLater)
                    })
            }
        }
    }
}

impl<'a> DifferenceKind<'a> {
    pub(crate) fn code(&self) -> Code<'a> {
        match *self {
            Self::Skips(Effect { code, .. })
            | Self::Replaces { old: code, .. }
            | Self::Reorders { later: code, .. }
            | Self::Adds(code)
            | Self::Swallows(code)
            | Self::Throws(code)
            | Self::Dereferences(code) => code,
        }
    }
}

impl std::fmt::Display for DifferenceKind<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Skips(effect) => write!(out, "it skips {}", effect.code),
            Self::Adds(code) => write!(out, "it also runs {code}"),
            Self::Replaces { old, new } if old.reads_as(new) => {
                write!(out, "{new} now has other values")
            }
            Self::Replaces { old, new } => write!(out, "{new} differs from {old}"),
            Self::Reorders { earlier, later } => write!(out, "it runs {earlier} before {later}"),
            Self::Swallows(code) => write!(out, "it swallows what {code} throws"),
            Self::Throws(code) => write!(out, "it throws at {code}"),
            Self::Dereferences(code) => write!(out, "it dereferences {code}, which is null"),
        }
    }
}
