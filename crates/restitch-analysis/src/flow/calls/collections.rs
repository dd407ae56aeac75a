//! What a collection is known to hold: how many elements, and for a map which keys. An `Optional`
//! is a collection of at most one.

use restitch_ir::{BinaryOp, ExprKind};

use super::Site;
use crate::flow::Flow;
use crate::flow::knowledge::{Knowledge, Range};
use crate::flow::state::{Key, State};
use crate::flow::symbols::{Sym, Term};
use crate::{Class, Fact, LibraryMember, NullCause, NullUse, Trait};

impl Flow<'_> {
    /// The result of a call that only reads the receiver's contents.
    pub(super) fn read_contents(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        member: &LibraryMember,
    ) -> Option<Sym> {
        let of = site.receiver();
        member.facts.iter().find_map(|fact| match fact {
            Fact::Counts => Some(self.size(state, of)),
            Fact::IsEmpty | Fact::HasElement => {
                let size = self.size(state, of);
                let op = if *fact == Fact::IsEmpty { BinaryOp::Le } else { BinaryOp::Gt };
                Some(self.symbols.compare(op, size, Sym::FALSE))
            }
            Fact::HasMatch => self.has_match(state, site),
            Fact::HasKey => self.has_key(state, site),
            Fact::Keyed if member.has(Fact::Lookup) => self.look_up(state, site, member),
            Fact::Keyed if site.inputs.len() > 2 => self.has_key(state, site),
            Fact::Keys => {
                let view = self.fresh_with(state, 0, Knowledge::NOT_NULL);
                self.nulls.key_views.insert(view, of);
                Some(view)
            }
            Fact::OfOne => {
                let holder = self.fresh_with(state, 0, Knowledge::NOT_NULL);
                state.store(Key::field(holder, Sym::SIZE), Sym::TRUE);
                Some(holder)
            }
            Fact::OrElse => self.or_else(state, site),
            _ => None,
        })
    }

    /// After a call that changed the receiver.
    pub(super) fn update_contents(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        member: &LibraryMember,
    ) {
        for fact in &member.facts {
            match (fact, site.inputs.get(1)) {
                (Fact::Adds, _) => self.add_element(state, site.receiver()),
                (Fact::Puts, _) => self.put(state, site),
                (Fact::Clears, _) => {
                    state.store(Key::field(site.receiver(), Sym::SIZE), Sym::FALSE)
                }
                (Fact::RemovesKey, Some(&key)) => {
                    self.note_filling(site.receiver(), false);
                    let null = Knowledge { null: Some(true), ..Knowledge::NOTHING };
                    let absent = self.fresh_with(state, Self::FIRST_FREE_SLOT, null);
                    state.store(Key::field(site.receiver(), key), absent);
                }
                _ => {}
            }
        }
    }

    pub(super) fn put(&mut self, state: &mut State, site: &Site<'_>) {
        let &[map, key, value, ..] = &*site.inputs else { return };
        self.add_element(state, map);
        self.note_filling(map, true);
        let held = match self.known(state, value).may_be_null() {
            true => value,
            false => self.fresh_with(state, Self::FIRST_FREE_SLOT, Knowledge::NOT_NULL),
        };
        state.store(Key::field(map, key), held);
    }

    /// A new object is no other, has its exact class, and if it is a collection no element.
    pub(super) fn start_object(&mut self, state: &mut State, site: &Site<'_>, object: Sym) {
        let ExprKind::New(new) = &self.file[site.expr].kind else { return };
        let (project, class) = (self.project, site.call.returns);
        // A box is followed as the number in it.
        if self.symbols.term(object) != Term::Opaque || project.has_trait(class, Trait::Boxed) {
            return;
        }
        self.symbols.set_allocated(object);
        if new.body.is_some() || !matches!(class, Class::Project(_) | Class::Library(_)) {
            return;
        }
        let exact = self.symbols.class(class);
        state.learn(&self.symbols, object, |known| known.class = exact);
        let int = project.basics(self.file.language()).int;
        if matches!(class, Class::Library(_))
            && project.has_trait(class, Trait::Container)
            && site.call.args.iter().all(|capacity| capacity.class == int)
        {
            state.store(Key::field(object, Sym::SIZE), Sym::FALSE);
        }
    }

    pub(in crate::flow) fn is_empty(&self, state: &State, of: Sym) -> Option<bool> {
        let Range { low, high } = self.known(state, state.stored(Key::field(of, Sym::SIZE))?).range;
        (low > 0 || high == 0).then_some(high == 0)
    }

    pub(in crate::flow) fn has_next(&mut self, state: &mut State, of: Sym, is_first: bool) -> Sym {
        let test = match state.stored(Key::field(of, Sym::SIZE)).filter(|_| is_first) {
            Some(size) => self.symbols.compare(BinaryOp::Gt, size, Sym::FALSE),
            None => self.fresh(0),
        };
        self.note_loop_test(state, test, of);
        test
    }

    pub(in crate::flow) fn next_element(&mut self, state: &mut State, of: Sym) -> Sym {
        state.learn(&self.symbols, of, |known| known.inspected = true);
        let element = self.fresh(0);
        self.note_element(element, of, true);
        if let Some(&map) = self.nulls.key_views.get(&of) {
            let value = self.fresh_with(state, 1, Knowledge::NOT_NULL);
            state.store(Key::field(map, element), value);
        }
        element
    }

    /// Returns whether the path goes on.
    pub(super) fn needs_element(&mut self, state: &mut State, site: &Site<'_>) -> bool {
        let Some((of, holder)) = site.input(0) else { return true };
        let known = match self.is_empty(state, of) {
            Some(false) => Knowledge::NOT_NULL,
            is_empty => Knowledge {
                null: is_empty,
                source: self.source(holder.expr, NullCause::EmptyOptional, 0, Vec::new),
                evidence: self.receiver_evidence(state, of),
                ..Knowledge::NOTHING
            },
        };
        let element = self.fresh_with(state, Self::FIRST_FREE_SLOT, known);
        let size = self.size(state, of);
        self.dereference(state, element, holder.expr, NullUse::Unwrapping)
            && state.assume_range(&self.symbols, size, Range::from(1))
    }

    fn size(&mut self, state: &mut State, of: Sym) -> Sym {
        self.load_key(state, Key::field(of, Sym::SIZE))
    }

    fn add_element(&mut self, state: &mut State, to: Sym) {
        let some = Knowledge { range: Range::from(1), ..Knowledge::NOTHING };
        let size = self.fresh_with(state, Self::FIRST_FREE_SLOT + 1, some);
        state.store(Key::field(to, Sym::SIZE), size);
    }

    /// A key with a null value counts as missing.
    fn has_key(&mut self, state: &mut State, site: &Site<'_>) -> Option<Sym> {
        if self.is_empty(state, site.receiver()) == Some(true) {
            return Some(Sym::FALSE);
        }
        let entry = self.load_key(state, Key::field(site.receiver(), *site.inputs.get(1)?));
        let is_missing = self.symbols.intern(Term::IsNull(entry, None));
        Some(self.symbols.not(is_missing))
    }

    fn look_up(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        member: &LibraryMember,
    ) -> Option<Sym> {
        let missing = self.library_null(state, site, member);
        // The zero of a missing number is no null.
        let (source, &key) = (missing.source?, site.inputs.get(1)?);
        let entry = self.load_key(state, Key::field(site.receiver(), key));
        state.learn(&self.symbols, entry, |known| {
            known.null = missing.null.or(known.null);
            if known.null != Some(false) && known.source.is_none() {
                (known.source, known.evidence) = (Some(source), known.evidence | missing.evidence);
            }
        });
        Some(entry)
    }

    fn or_else(&mut self, state: &mut State, site: &Site<'_>) -> Option<Sym> {
        let fallback = self.known(state, *site.inputs.get(1)?);
        let is_empty = self.is_empty(state, site.receiver());
        let known = match (is_empty, fallback.null) {
            (Some(false), _) | (_, Some(false)) => Knowledge::NOT_NULL,
            (_, Some(true)) => Knowledge {
                null: is_empty,
                source: self.source(site.expr, NullCause::Library, 0, Vec::new),
                ..Knowledge::NOTHING
            },
            (_, None) => return None,
        };
        Some(self.fresh_with(state, 0, known))
    }
}
