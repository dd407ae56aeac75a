//! Where doubts about null arise, and where they become faults.

use restitch_ir::{Annotation, ExprId, Name};

use super::Flow;
use super::state::{Key, State};
use super::symbols::{Doubt, DoubtId, Sym, Term};
use crate::{Event, Fault, FaultKind, FieldId, NullCause, NullUse, Step};

/// A longer chain of calls shows its start and its end.
const MAX_TRACE: usize = 8;

pub(super) fn says_nullable(annotations: &[Annotation]) -> bool {
    let names = ["Nullable", "CheckForNull", "NullableDecl", "CanBeNull", "MaybeNull"];
    annotations.iter().any(|annotation| names.contains(&annotation.name.as_str()))
}

impl Flow<'_> {
    /// `before` gives the steps in other methods that lead to `origin`.
    pub(super) fn doubt(
        &mut self,
        origin: ExprId,
        cause: NullCause,
        defensive: bool,
        before: impl FnOnce() -> Vec<Step>,
    ) -> Option<DoubtId> {
        let next = self.doubts.len() as u32;
        let id = *self.doubt_ids.entry((origin, cause, defensive)).or_insert(next);
        if id == next {
            let mut trace = before();
            trace.truncate(MAX_TRACE);
            trace.push(self.step(origin, Event::Null(cause)));
            self.doubts.push(Doubt { cause, origin, trace, defensive });
        }
        Some(DoubtId(id))
    }

    pub(super) fn excuse(&self, state: &mut State, sym: Sym) {
        if let Some((_, known)) = state.facts.iter_mut().find(|(about, _)| *about == sym) {
            known.doubt = None;
        }
    }

    pub(super) fn doubt_field(
        &mut self,
        state: &mut State,
        expr: ExprId,
        field: FieldId,
        value: Sym,
    ) {
        if self.may_lack_subscribers(field) {
            let doubt = self.doubt(expr, NullCause::Event, false, Vec::new);
            state.learn(&self.symbols, value, |known| known.doubt = doubt);
        }
    }

    /// Returns whether the path goes on. `in_callee` is the dereference of an argument.
    pub(super) fn dereference(
        &mut self,
        state: &mut State,
        value: Sym,
        site: ExprId,
        usage: NullUse,
        in_callee: Option<Step>,
    ) -> bool {
        let known = self.known(state, value);
        if usage == NullUse::EqualsNull && known.null != Some(false) {
            // Tests ask this on purpose, of an object that they have just made.
            if !crate::is_test(self.file) {
                self.report_null(site, NullCause::TestedLater, site, usage, Vec::new());
            }
        } else if let Some(DoubtId(id)) = known.doubt.filter(|&DoubtId(id)| {
            self.is_to_blame(&self.doubts[id as usize], known.tested, site, usage)
        }) {
            let Doubt { cause, origin, ref trace, .. } = self.doubts[id as usize];
            let passed = in_callee.map(|_| self.step(site, Event::Passed));
            let last = in_callee.unwrap_or_else(|| self.step(site, Event::Dereferenced));
            let trace = trace.iter().copied().chain(passed).chain([last]).collect();
            self.report_null(site, cause, origin, usage, trace);
        } else if let Some(cause) = self.declared_nullable(state, value, site) {
            self.report_null(site, cause, site, usage, Vec::new());
        }
        if usage == NullUse::Dereference {
            self.note_field_dereference(state, value, site);
        }
        if known.null.is_none() {
            if let (Term::Input(input), false) =
                (self.symbols.term(value), self.perhaps_tested.contains(&value))
            {
                state.dereferenced |= 1 << input;
                if !self.first_dereferences.iter().any(|&(other, _)| other == input) {
                    self.first_dereferences.push((
                        input,
                        in_callee.unwrap_or_else(|| self.step(site, Event::Dereferenced)),
                    ));
                }
            }
            let is_own = usage != NullUse::Argument && known.doubt.is_none();
            state.learn(&self.symbols, value, |known| {
                (known.null, known.doubt, known.dereferenced_at) =
                    (Some(false), None, is_own.then_some(site));
            });
        }
        known.null != Some(true)
    }

    fn note_field_dereference(&mut self, state: &State, value: Sym, site: ExprId) {
        let Term::Field(Sym::THIS, _) = self.symbols.term(value) else { return };
        let Some(&(_, Some(field))) = self.held_in.get(&value) else { return };
        let known = self.known(state, value);
        let (list, place) = match self.field_tests.get(&value) {
            Some(&test) if known.tested && known.null == Some(false) => {
                (&mut self.result.fields.guarded, test)
            }
            // Fields are often set together, so that a test of one stands for the other.
            None if known.null.is_none()
                && self.field_tests.is_empty()
                && !state.disturbed
                && !state.known(&self.symbols, Sym::THIS).consulted =>
            {
                (&mut self.result.fields.unguarded, site)
            }
            _ => return,
        };
        if !list.contains(&(field, place)) {
            list.push((field, place));
        }
    }

    fn report_null(
        &mut self,
        site: ExprId,
        cause: NullCause,
        origin: ExprId,
        usage: NullUse,
        mut trace: Vec<Step>,
    ) {
        let is_reported =
            |fault: &Fault| fault.site == site && matches!(fault.kind, FaultKind::Null { .. });
        if self.result.faults.iter().any(is_reported) {
            return;
        }
        if trace.is_empty() {
            trace.push(self.step(site, Event::Dereferenced));
        }
        let kind = FaultKind::Null { cause, origin, usage };
        self.result.faults.push(Fault { kind, method: self.graph.method, site, trace });
    }

    /// Notes, before a branch on `test`, what the test says of its author's beliefs.
    pub(super) fn note_test(&mut self, state: &mut State, test: Sym) {
        let test = if let Term::Not(inner) = self.symbols.term(test) { inner } else { test };
        let operands = self.symbols.operands(test);
        let subject = if operands[0] == Sym::NONE { [test, Sym::NONE] } else { operands };
        state.defensive = subject.iter().any(|&sym| {
            self.symbols.comes_from_parameter(sym)
                || !matches!(self.symbols.term(test), Term::IsNull(..))
                    && self.answers_for_parameter(state, sym)
                || matches!(self.symbols.term(sym), Term::Field(..))
                    && self.symbols.operands(test)[1] == Sym::NONE
        });
        // A search compares a parameter with other values, and its miss is no bad argument.
        if let Term::Equal(a, b) = self.symbols.term(test) {
            let is_static = |sym| {
                matches!(self.symbols.term(sym), Term::Field(Sym::NONE, _))
                    || state.heap.iter().any(|&(key, value)| {
                        value == sym && key.object == Sym::NONE && key.args == Some([Sym::NONE; 2])
                    })
            };
            let is_sentinel = is_static(a) || is_static(b);
            state.defensive = is_sentinel
                || state.defensive && (self.symbols.is_constant(a) || self.symbols.is_constant(b));
        }
        let Term::IsNull(value, written, is_explicit) = self.symbols.term(test) else { return };
        if matches!(self.symbols.term(value), Term::Field(Sym::THIS, _)) {
            self.field_tests.entry(value).or_insert(written);
            // A `?.` is a test and a use in one.
            let field =
                self.held_in.get(&value).and_then(|&(_, field)| field).filter(|_| !is_explicit);
            self.result.fields.guarded.extend(field.map(|field| (field, written)));
        }
        if is_explicit && self.symbols.comes_from_parameter(value) {
            self.note_late_test(state, value, written);
        }
    }

    pub(super) fn note_late_test(&mut self, state: &State, value: Sym, written: ExprId) {
        let dereference = self.known(state, value).dereferenced_at;
        match self.late_tests.iter_mut().find(|(known, _)| *known == written) {
            Some((_, earlier)) => *earlier = dereference.and(*earlier),
            None => self.late_tests.push((written, dereference)),
        }
    }

    /// Whether `sym` is the answer of a plain query on a parameter, such as its length.
    fn answers_for_parameter(&self, state: &State, sym: Sym) -> bool {
        state.heap.iter().any(|&(key, value)| {
            let subject = if key.object == Sym::NONE {
                key.args.map_or(Sym::NONE, |args| args[0])
            } else {
                key.object
            };
            let is_plain = key.args.is_none_or(|args| {
                args[1] == Sym::NONE
                    && (key.object == Sym::NONE || self.symbols.is_constant(args[0]))
            });
            value == sym && is_plain && self.symbols.is_parameter(subject)
        })
    }

    pub(super) fn take_branch(&mut self, state: &mut State, test: Sym, holds: bool) -> bool {
        let (inner, is_true) = match self.symbols.term(test) {
            Term::Not(inner) => (inner, !holds),
            _ => (test, holds),
        };
        let newly_null = match self.symbols.term(inner) {
            Term::IsNull(value, written, true) if is_true => {
                let known = self.known(state, value);
                (known.null.is_none() && known.doubt.is_none()).then_some((value, written))
            }
            _ => None,
        };
        if let (Term::IsNull(value, ..), false) = (self.symbols.term(inner), is_true) {
            self.note_found(state, value);
        }
        let is_feasible = state.assume(&self.symbols, test, holds);
        if let Some((value, written)) = newly_null {
            let doubt = self.doubt(written, NullCause::Tested, true, Vec::new);
            state.learn(&self.symbols, value, |known| known.doubt = doubt);
        }
        is_feasible
    }

    /// A test that every path reaches only after a dereference of the same value.
    pub(super) fn report_late_tests(&mut self) {
        for (test, dereference) in std::mem::take(&mut self.late_tests) {
            let Some(site) = dereference.filter(|&site| self.comes_too_late(test, site)) else {
                continue;
            };
            let trace = vec![
                self.step(test, Event::Null(NullCause::TestedLater)),
                self.step(site, Event::Dereferenced),
            ];
            self.report_null(site, NullCause::TestedLater, test, NullUse::Dereference, trace);
        }
    }

    /// Code ran that may have changed `object`; only `fields` of it, if they are known.
    pub(super) fn disturb(&mut self, state: &mut State, object: Sym, fields: Option<&[Name]>) {
        state.disturbed |= object == Sym::THIS && fields.is_none();
        state.heap.retain(|(key, _)| {
            key.args.is_none_or(|args| {
                key.object != object && (object == Sym::NONE || !args.contains(&object))
            })
        });
        // A field that has left the heap must not come back with what was known of it.
        for position in 0..state.facts.len() {
            let (value, known) = state.facts[position];
            if let (Term::Field(holder, name), true) =
                (self.symbols.term(value), known.may_be_null())
            {
                let key = Key { object: holder, name, args: None };
                if state.stored(key).is_none() {
                    state.heap.push((key, value));
                }
            }
        }
        for position in 0..state.heap.len() {
            let (key, value) = state.heap[position];
            let is_changed = match fields {
                Some(fields) => fields.contains(&key.name),
                // Other facts are kept: to forget a flag would invent paths.
                None => {
                    (key.object == object || key.object == Sym::NONE)
                        && self.known(state, value).may_be_null()
                }
            };
            if is_changed {
                state.heap[position].1 = self.changed_field(key.name);
            }
        }
    }

    pub(super) fn changed_field(&mut self, name: Name) -> Sym {
        let value = self.symbols.opaque();
        self.held_in.insert(value, (name, None));
        value
    }
}
