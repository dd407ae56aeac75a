//! Fields, array cells and map entries: reading, writing, and forgetting what other code may change.

use restitch_ir::{ExprId, ExprKind, FieldKind, Literal, MethodKind, Modifiers, Name};
use smallvec::SmallVec;

use super::Flow;
use super::knowledge::Knowledge;
use super::state::{Key, State};
use super::summary::{Effects, MAX_DEPTH};
use super::symbols::{Sym, Term};
use crate::body::Place;
use crate::{Class, Event, FieldId, Handover, MethodId, NullCause, NullSign, Step, Trait, TypeId};

impl Flow<'_> {
    pub(super) fn load(&mut self, state: &mut State, expr: ExprId, place: Place) -> Sym {
        let key = self.key(state, place);
        let value = self.load_key(state, key);
        self.note_field(value, key.object);
        if let (Some(field), Term::Field(..)) = (place.field, self.symbols.term(value)) {
            self.apply_declared_field(state, expr, field, value);
        }
        if let Some(cause) = place.absence {
            self.apply_library_member(state, expr, cause, value);
        }
        value
    }

    pub(super) fn load_key(&mut self, state: &mut State, key: Key) -> Sym {
        state.stored(key).unwrap_or_else(|| {
            let value = self.symbols.intern(Term::Field(key.object, key.member));
            let name = self.symbols.member_name(key.member).map(|member| member.name);
            let is_assigned = self.has_untracked_writes
                && name.is_some_and(|it| self.effects.writes.contains(&it));
            if is_assigned || self.has_changed(key.object) {
                self.symbols.set_stale(value);
            }
            self.held_in.extend(name.map(|name| (value, name)));
            state.heap.push((key, value));
            value
        })
    }

    pub(super) fn store(&mut self, state: &mut State, expr: ExprId, place: Place, value: Sym) {
        let key = self.key(state, place);
        let in_own_field = key.object == Sym::THIS;
        if let (true, Some(field)) = (in_own_field, place.field) {
            self.note_owning(state, field, value);
        }
        if in_own_field && self.decl.kind == MethodKind::Constructor {
            self.keep_in_new_object(state, value, expr);
        } else {
            let declared = place.field.map(|field| self.project.field_type(field).class);
            self.hand_over_as(state, value, expr, Handover::Kept, declared);
        }
        if !self.symbols.is_constant(value) {
            self.held_in.entry(value).or_insert(place.name);
        }
        self.note_store(state, key, value, expr);
        // An unknown member may be a property, whose setter stores something else than it is given.
        let is_kept = place.field.is_some() || !self.known(state, value).may_be_null();
        if place.field.is_none() {
            self.forget(state, key.object);
        }
        let stored = if is_kept { value } else { self.fresh(0) };
        self.assign(state, key, stored);
    }

    /// Another name may stand for the same object or index, and methods may now answer otherwise.
    pub(super) fn assign(&mut self, state: &mut State, key: Key, value: Sym) {
        let name = self.symbols.member_name(key.member).map(|member| member.name);
        if !self.symbols.is_allocated(key.object) {
            match name {
                Some(name) => self.effects.write(name),
                None => self.note_change(key.object),
            }
            self.has_untracked_writes |= !self.symbols.is_known_on_entry(key.object, MAX_DEPTH - 1);
        }
        state.heap.retain(|(other, _)| other.args.is_none() || other.object != key.object);
        self.replace_entries(state, |flow, _, other, _| {
            let symbols = &flow.symbols;
            let is_indexed = |member| member != Sym::SIZE && symbols.member_name(member).is_none();
            match other.member == key.member {
                true => {
                    let is_input = |object| matches!(symbols.term(object), Term::Input(_));
                    // A caller that passes one object twice finds that out for itself.
                    let are_apart = is_input(other.object) && is_input(key.object)
                        || symbols.are_distinct(other.object, key.object);
                    other.object != key.object && !are_apart
                }
                false => {
                    other.object == key.object
                        && is_indexed(key.member)
                        && is_indexed(other.member)
                        && !symbols.are_distinct(other.member, key.member)
                }
            }
        });
        state.store(key, value);
    }

    /// Code that the path does not follow may have changed `object`, and callers must know that.
    pub(super) fn touch(&mut self, state: &mut State, object: Sym) {
        if object == Sym::NONE || !self.symbols.is_constant(object) {
            self.note_change(object);
            self.forget(state, object);
        }
    }

    /// Gives up the nulls, constants and sizes that `object` holds, and those of what it holds.
    /// Other facts are kept: to forget that a flag was tested would invent paths.
    pub(super) fn forget(&mut self, state: &mut State, object: Sym) {
        let mut objects: SmallVec<[Sym; 4]> = smallvec::smallvec![object];
        let mut next = 0;
        while let Some(&holder) = objects.get(next) {
            next += 1;
            self.changed.insert(holder);
            let held =
                state.heap.iter().filter(|(key, _)| key.object == holder && key.args.is_none());
            for &(_, value) in held.filter(|(_, value)| !self.symbols.is_constant(*value)) {
                if !objects.contains(&value) {
                    objects.push(value);
                }
            }
        }
        self.forget_answers(state, object);
        self.replace_entries(state, |flow, state, key, value| {
            (objects.contains(&key.object) || key.object == Sym::NONE)
                && (key.member == Sym::SIZE
                    || flow.symbols.is_constant(value)
                    || flow.known(state, value).may_be_null())
        });
    }

    /// Calls on `object`, or that are given it, may now answer otherwise.
    pub(super) fn forget_answers(&self, state: &mut State, object: Sym) {
        let is_argument =
            |args: [Sym; 2]| !self.symbols.is_constant(object) && args.contains(&object);
        state.heap.retain(|(key, _)| {
            key.args.is_none_or(|args| key.object != object && !is_argument(args))
        });
    }

    pub(super) fn forget_size(&mut self, state: &mut State, object: Sym) {
        self.replace_entries(state, |_, _, key, _| key == Key::field(object, Sym::SIZE));
    }

    /// Applies what a callee may assign and change, by the names of the fields.
    pub(super) fn forget_fields(&mut self, state: &mut State, effects: &Effects, assigned: bool) {
        let name_of =
            |flow: &Self, key: Key| flow.symbols.member_name(key.member).map(|it| it.name);
        let is_in = |names: &[Name], name: Option<Name>| name.is_some_and(|it| names.contains(&it));
        for position in (0..state.heap.len()).filter(|_| !effects.changes.is_empty()) {
            let Some(&(key, value)) = state.heap.get(position) else { break };
            if key.args.is_none() && is_in(&effects.changes, name_of(self, key)) {
                self.forget(state, value);
            }
        }
        if assigned && !effects.writes.is_empty() {
            self.has_untracked_writes = true;
            self.replace_entries(state, |flow, _, key, _| {
                is_in(&effects.writes, name_of(flow, key))
            });
        }
    }

    /// Whether code before this point may have changed what `object` holds.
    pub(super) fn has_changed(&self, object: Sym) -> bool {
        self.changed.contains(&object)
            || self.symbols.field(object).is_some_and(|(holder, member)| {
                self.effects.changes.contains(&member.name) || self.has_changed(holder)
            })
    }

    /// A field with no initialiser, which the constructor does not assign, is null in a new object.
    pub(super) fn set_defaults(
        &mut self,
        state: &mut State,
        expr: ExprId,
        (object, class): (Sym, TypeId),
        constructor: &Effects,
    ) {
        let project = self.project;
        for field in project.fields_of(class) {
            let decl = &project[field];
            if !self.last_reads().is_read_from(self.at.block, decl.name) {
                continue;
            }
            self.depend_on(Class::Project(class));
            if constructor.writes.contains(&decl.name) || !self.starts_as_null(class, field) {
                continue;
            }
            let member = self.symbols.member(project[class].qualified, decl.name);
            let event = Event::Null(NullCause::Unset);
            let declared = Step { file: field.file, range: decl.name_range, event };
            let source = self.source(expr, NullCause::Unset, member.index(), || vec![declared]);
            let null = Knowledge { null: Some(true), source, ..Knowledge::NOTHING };
            let value = self.fresh_with(state, member.index() + Self::FIRST_FREE_SLOT, null);
            state.store(Key::field(object, member), value);
        }
    }

    fn starts_as_null(&self, class: TypeId, field: FieldId) -> bool {
        let (project, decl) = (self.project, &self.project[field]);
        let is_block = |method: MethodId| {
            let decl = &project[method];
            decl.kind == MethodKind::Initializer && decl.name.is_empty()
        };
        let is_null = |value: ExprId| {
            matches!(project.file(field.file)[value].kind, ExprKind::Literal(Literal::Null))
        };
        let ty = project.field_type(field).class;
        let is_reference = match project.file(field.file).language() {
            restitch_core::Language::Java => true,
            restitch_core::Language::CSharp => matches!(ty, Class::Project(_) | Class::Library(_)),
        };
        matches!(decl.kind, FieldKind::Field | FieldKind::AutoProperty)
            && decl.initializer.is_none_or(is_null)
            && decl.annotations.is_empty()
            && !decl.modifiers.has(Modifiers::STATIC)
            && is_reference
            && !project.has_trait(ty, Trait::Value)
            && !project.methods_of(class).any(is_block)
    }

    fn key(&mut self, state: &mut State, place: Place) -> Key {
        let object = place.object.map_or(Sym::NONE, |object| self.read(state, object));
        Key::field(object, self.symbols.member(place.owner, place.name))
    }

    fn note_change(&mut self, object: Sym) {
        if self.symbols.is_allocated(object) {
            return;
        }
        self.effects.is_impure = true;
        match (self.held_in.get(&object), self.symbols.root(object)) {
            (Some(&name), _) if !self.symbols.is_parameter(object) => self.effects.change(name),
            (_, Some(input)) => self.effects.touched = self.effects.touched.with(input.into()),
            _ => {}
        }
    }

    /// Gives the chosen fields new values. One that was null may still be, but less surely.
    fn replace_entries(
        &mut self,
        state: &mut State,
        is_chosen: impl Fn(&Self, &State, Key, Sym) -> bool,
    ) {
        // Looking each of many fields up among all facts would take time with their product.
        let mut sourced: Option<SmallVec<[(Sym, Knowledge); 4]>> = None;
        for position in 0..state.heap.len() {
            let (key, old) = state.heap[position];
            if key.args.is_some() || !is_chosen(self, state, key, old) {
                continue;
            }
            let sourced = sourced.get_or_insert_with(|| {
                state.facts.iter().copied().filter(|(_, known)| known.source.is_some()).collect()
            });
            let known = sourced.iter().find(|it| it.0 == old).map_or(Knowledge::NOTHING, |it| it.1);
            let new = self.symbols.opaque();
            let name = self.symbols.member_name(key.member).map(|member| member.name);
            self.held_in.extend(name.map(|name| (new, name)));
            let evidence = known.evidence | NullSign::PerhapsSet;
            if let Some(source) =
                known.source.filter(|_| !known.evidence.contains(NullSign::PerhapsSet))
            {
                state.facts.push((
                    new,
                    Knowledge { source: Some(source), evidence, ..Knowledge::NOTHING },
                ));
            } else if key.member == Sym::SIZE {
                state.assume_range(&self.symbols, new, super::knowledge::Range::from(0));
            }
            state.heap[position].1 = new;
        }
    }
}
