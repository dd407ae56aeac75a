//! What the old code would have done on a faulty path, had the null been a value, and how much of
//! that a patch keeps.

use crate::symbolic::{Callee, Effect, End, Event, EventKind, Fault, Head, Path, Term, Terms};
use crate::wording::listed;
use crate::{Rejection, surplus};

pub(crate) struct Intent<'p, 'a> {
    terms: &'p Terms,
    old: &'p Path<'a>,
    fault: Fault,
    site: &'p Event<'a>,
}

impl<'p, 'a> Intent<'p, 'a> {
    pub(crate) fn of(terms: &'p Terms, old: &'p Path<'a>, fault: Fault) -> Self {
        Self { terms, old, fault, site: &old.events[fault.event] }
    }

    fn needs_value(&self, term: Term) -> bool {
        self.terms.mentions(term, self.fault.value)
    }

    fn later(&self, kind: EventKind) -> impl Iterator<Item = &Event<'a>> {
        self.old.events[self.fault.event..].iter().filter(move |it| it.kind == kind)
    }

    fn is_null_test(&self, test: &Event) -> bool {
        self.terms.head(test.term) == Head::IsNull
            && self.terms.operand(test.term) == self.fault.value
    }

    /// Whether the value decides which way the code goes, or what it returns.
    fn steers(&self) -> bool {
        self.later(EventKind::Test).any(|it| self.needs_value(it.term) && !self.is_null_test(it))
            || self.old.result().is_some_and(|it| self.needs_value(it))
    }

    /// A note on what `new` does in its place, unless that is to throw.
    pub(crate) fn judge(&self, new: &Path<'a>) -> Result<Option<String>, Rejection> {
        let (old, subject) = (self.old, self.site.code);
        let End::Return(result) = new.end else { return Ok(None) };
        let later = &old.effects[self.site.position..];
        let related: Vec<_> = later.iter().filter(|it| self.needs_value(it.term)).collect();
        let has_fallback = self.later(EventKind::Test).any(|it| self.is_null_test(it))
            && related.is_empty()
            && !self.steers();
        if has_fallback
            && old.result().is_some()
            && old.result() != result
            && !old.last.reads_as(&new.last)
        {
            let fallback = old.last;
            return Err(Rejection(format!(
                "the code meant a null {subject} to lead to {fallback}, and the patch leads it elsewhere"
            )));
        }
        let skipped = self.skipped(new);
        if matches!(old.end, End::Return(_)) {
            self.skips_little(new, &skipped, &related)?;
        }
        let skips = listed(skipped.iter().map(|it| it.1.code)).map(|list| format!("skips {list}"));
        let is_invented = result.is_some()
            && !new.events_of(self.site.kind).any(|it| it.code.reads_as(&subject))
            && !old.last.reads_as(&new.last)
            && new.events.iter().all(|it| !new.last.range.contains(it.code.range));
        let outcome = skips.or(is_invented.then(|| format!("leaves with {}", new.last)));
        Ok(outcome.map(|it| format!("when {subject} is null it {it}")))
    }

    /// The commands after the fault that `new` does not give, each with its index.
    fn skipped(&self, new: &Path<'a>) -> Vec<(usize, &'p Effect<'a>)> {
        let name = |effect: &Effect| self.terms.name(effect.term);
        let effects = self.old.effects.iter().enumerate();
        let (same, mut left): (Vec<_>, Vec<_>) = effects.partition(|it| new.has_effect(it.1.term));
        let others =
            new.effects.iter().filter(|it| !same.iter().any(|known| known.1.term == it.term));
        let mut lost =
            surplus(left.iter().map(|it| name(it.1)).collect(), others.map(name).collect());
        left.retain(|(at, effect)| {
            let found = lost.iter().position(|&it| it == name(effect));
            *at >= self.site.position
                && effect.is_command
                && found.map(|it| lost.remove(it)).is_some()
        });
        left
    }

    /// Skipping what needs the value is the point of a guard. Skipping the rest may be meant, unless
    /// a narrower guard would have served: one statement needs the value, and nothing comes of it.
    fn skips_little(
        &self,
        new: &Path,
        skipped: &[(usize, &Effect<'a>)],
        related: &[&Effect<'a>],
    ) -> Result<(), Rejection> {
        let (terms, subject) = (self.terms, self.site.code);
        let next = self
            .later(EventKind::Next)
            .find(|it| !self.needs_value(it.term) && it.code.range.start < subject.range.start);
        // Sorting a list that the skipped code would have filled is no loss.
        let filled = related
            .iter()
            .filter_map(|it| terms.args(it.term).first())
            .filter(|&&it| terms.head(it) != Head::This);
        let filled: Vec<_> = filled.filter_map(|&it| terms.root(it)).collect();
        let is_needless = |effect: &Effect| {
            !self.needs_value(effect.term)
                && !matches!(effect.callee, Callee::Logger | Callee::Console)
                && terms.head(effect.term) != Head::Close
        };
        let leaves_loop =
            |next: &Event| new.events_of(EventKind::Next).all(|it| it.term != next.term);
        if next
            .is_some_and(|next| leaves_loop(next) && skipped.iter().any(|it| it.0 >= next.position))
        {
            return Err(Rejection(format!("one null {subject} makes it skip all later elements")));
        }
        let follows_up = |effect: &Effect| {
            terms
                .args(effect.term)
                .iter()
                .any(|&it| terms.root(it).is_some_and(|it| filled.contains(&it)))
        };
        let last = skipped.iter().rev().map(|it| it.1).take_while(|it| !self.needs_value(it.term));
        let needless: Vec<_> = last.filter(|it| is_needless(it) && !follows_up(it)).collect();
        let spreads = self.later(EventKind::Kept).any(|it| self.needs_value(it.term));
        let is_one_statement = related.iter().all(|it| it.code.range.overlaps(subject.range));
        match listed(needless.iter().rev().map(|it| it.code)) {
            Some(list) if is_one_statement && !spreads && !self.steers() => Err(Rejection(
                format!("when {subject} is null it skips {list}, though a narrower guard would do"),
            )),
            _ => Ok(()),
        }
    }
}
