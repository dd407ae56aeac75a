//! The meaning of each instruction other than a call.

use restitch_ir::{BinaryOp, ExprId, MethodKind};

use super::Flow;
use super::state::{Key, LinkKind, State};
use super::symbols::{Knowledge, Sym, Term};
use crate::body::{Instr, Op, Place, Value};
use crate::{Handover, NullCause};

impl Flow<'_> {
    /// Adds to `out` the paths that go on after `instr`.
    pub(super) fn transfer(&mut self, mut state: State, instr: &Instr, out: &mut Vec<State>) {
        let (expr, at) = (instr.expr, &mut state);
        let (to, sym) = match instr.op {
            Op::Call(ref call) => return self.call(state, expr, call, out),
            Op::Set { to, value } => {
                let value = self.evaluate(at, expr, value);
                self.note_output(to, value, expr);
                (to, value)
            }
            Op::Load { to, from } => (to, self.load(at, expr, from)),
            Op::Compare { to, op, left, right } => {
                let (left, right) = (self.read(at, left), self.read(at, right));
                (to, self.compare(op, left, right))
            }
            Op::IsNull { to, value, explicit } => {
                let block = &self.graph[self.block];
                let is_loop_test = self
                    .graph
                    .blocks
                    .iter()
                    .skip(self.block.index())
                    .any(|it| it.end.successors().any(|next| next == self.block))
                    && block.in_loop;
                let written = explicit && !is_loop_test;
                let value = self.read(at, value);
                (to, self.symbols.intern(Term::IsNull(value, expr, written)))
            }
            Op::IsType { to, value, class: ty } => {
                let value = self.read(at, value);
                at.learn(&self.symbols, value, |known| known.consulted = true);
                (to, self.symbols.intern(Term::IsType(value, ty)))
            }
            Op::As { to, value, class: ty } => {
                let value = self.read(at, value);
                (to, self.cast(at, expr, value, ty))
            }
            Op::Query { to, of } => {
                let (of, query) = (self.read(at, of), self.fresh_with(at, 0, Knowledge::NOT_NULL));
                self.note_use(at, of, expr);
                self.link(at, query, of, LinkKind::Lazy, expr);
                (to, query)
            }
            Op::Cast { to, value, .. } => (to, self.read(at, value)),
            Op::HasNext { to, of, first: true } => {
                let of = self.read(at, of);
                let is_own = !(self.is_from_callers(of) && self.has_unknown_callers());
                let has_null = at.facts.iter().any(|(_, known)| known.null == Some(true));
                (
                    to,
                    if is_own && has_null {
                        self.symbols.intern(Term::Int(1))
                    } else {
                        self.fresh(0)
                    },
                )
            }
            Op::HasNext { to, .. } | Op::Unary { to, .. } | Op::Binary { to, .. } => {
                (to, self.fresh(0))
            }
            Op::Compose { to, kind, ref parts } => {
                for &part in parts.iter().filter(|_| kind != crate::body::Composite::Text) {
                    let part = self.read(at, part);
                    self.hand_over(at, part, expr, Handover::Kept);
                }
                (to, self.fresh_with(at, 0, Knowledge::NOT_NULL))
            }
            Op::Closure(ref closure) => {
                for &(_, var) in &closure.captured {
                    let (of, element) = (self.read(at, var), self.fresh(1));
                    self.note_use(at, of, expr);
                    self.unfilled.retain(|&unfilled| unfilled != of);
                    at.learn(&self.symbols, of, |known| known.consulted = true);
                    self.note_element(element, of, expr);
                }
                (closure.to, self.fresh_with(at, 0, Knowledge::NOT_NULL))
            }
            Op::Next { to, of } | Op::LoadElement { to, array: of, .. } => {
                let of = self.read(at, of);
                self.note_use(at, of, expr);
                self.unfilled.retain(|&unfilled| unfilled != of);
                at.learn(&self.symbols, of, |known| known.consulted = true);
                let element = self.fresh(0);
                self.note_element(element, of, expr);
                (to, element)
            }
            _ => {
                if self.perform(at, instr) {
                    out.push(state);
                }
                return;
            }
        };
        state.vars[to.0 as usize] = sym;
        out.push(state);
    }

    /// An instruction with no result. Returns whether the path goes on.
    fn perform(&mut self, state: &mut State, instr: &Instr) -> bool {
        match instr.op {
            Op::Dereference { value, usage } => {
                let value = self.read(state, value);
                return self.dereference(state, value, instr.expr, usage, None);
            }
            Op::Store { to, value } => {
                let value = self.read(state, value);
                self.store(state, instr.expr, to, value);
            }
            Op::HandOver { value, how } => {
                let value = self.read(state, value);
                self.hand_over(state, value, instr.expr, how);
            }
            Op::Dispose { value, .. } => {
                let value = self.read(state, value);
                self.close(state, value, instr.expr);
            }
            Op::StoreElement { array, value, .. } => {
                let (array, value) = (self.read(state, array), self.read(state, value));
                self.unfilled.retain(|&unfilled| unfilled != array);
                self.result.summary.effects.is_impure = true;
                self.hand_over(state, value, instr.expr, Handover::Kept);
            }
            Op::AssertionFails => return false,
            Op::Vouch(value) => self.excuse(state, state.vars[value.index()]),
            _ => {}
        }
        true
    }

    fn evaluate(&mut self, state: &mut State, expr: ExprId, value: Value) -> Sym {
        match value {
            Value::Copy(from) => self.read(state, from),
            Value::Unknown | Value::Shared(_) => self.fresh(0),
            Value::Opaque => {
                self.result.summary.effects.runs_unknown_code = true;
                self.fresh(0)
            }
            Value::NotNull => self.fresh_with(state, 0, Knowledge::NOT_NULL),
            Value::Null => {
                let defensive = state.defensive && !self.surroundings().ends_search(expr);
                let doubt = self.doubt(expr, NullCause::Literal, defensive, Vec::new);
                self.fresh_with(
                    state,
                    0,
                    Knowledge { null: Some(true), doubt, ..Knowledge::NOTHING },
                )
            }
            Value::SkippedChain(receiver) => {
                let receiver = self.read(state, receiver);
                let doubt = self.doubt(
                    expr,
                    NullCause::Conditional,
                    self.symbols.comes_from_parameter(receiver),
                    Vec::new,
                );
                self.fresh_with(
                    state,
                    0,
                    Knowledge { null: Some(true), doubt, ..Knowledge::NOTHING },
                )
            }
            Value::Int(number) => match i32::try_from(number) {
                Ok(number) => self.symbols.intern(Term::Int(number)),
                Err(_) => self.fresh_with(state, 0, Knowledge::NOT_NULL),
            },
            Value::Constant(name) | Value::Text(name) => self.symbols.intern(Term::Constant(name)),
        }
    }

    pub(super) fn fresh_with(
        &mut self,
        state: &mut State,
        slot: usize,
        knowledge: Knowledge,
    ) -> Sym {
        let sym = self.fresh(slot);
        if knowledge != Knowledge::NOTHING {
            state.learn(&self.symbols, sym, |known| *known = knowledge);
        }
        sym
    }

    pub(super) fn compare(&mut self, op: BinaryOp, left: Sym, right: Sym) -> Sym {
        let (term, negated) = match op {
            BinaryOp::Lt => (Term::Less(left, right), false),
            BinaryOp::Gt => (Term::Less(right, left), false),
            BinaryOp::Ge => (Term::Less(left, right), true),
            BinaryOp::Le => (Term::Less(right, left), true),
            _ => (Term::Equal(left.min(right), left.max(right)), op == BinaryOp::Ne),
        };
        let test = self.symbols.intern(term);
        if negated { self.symbols.intern(Term::Not(test)) } else { test }
    }

    fn cast(&mut self, state: &mut State, expr: ExprId, value: Sym, ty: crate::Class) -> Sym {
        let test = self.symbols.intern(Term::IsType(value, ty));
        if self.known(state, test).truth() == Some(true) {
            return value;
        }
        let key = Key { object: value, name: "as".into(), args: Some([test, Sym::NONE]) };
        state.stored(key).unwrap_or_else(|| {
            let is_checked = self.known(state, value).consulted || !self.is_open_cast(expr, value);
            let doubt =
                if is_checked { None } else { self.doubt(expr, NullCause::Cast, false, Vec::new) };
            let result = self.fresh_with(state, 0, Knowledge { doubt, ..Knowledge::NOTHING });
            self.link(state, result, value, LinkKind::Wraps, expr);
            state.store(key, result);
            result
        })
    }

    fn key(&mut self, state: &mut State, place: Place) -> Key {
        let object = place.object.map_or(Sym::NONE, |object| self.read(state, object));
        Key { object, name: place.name, args: None }
    }

    fn load(&mut self, state: &mut State, expr: ExprId, place: Place) -> Sym {
        let key = self.key(state, place);
        let is_first_read = state.stored(key).is_none();
        let value = self.load_key(state, key);
        self.note_field(value, key.object);
        if let Some(field) = place.field {
            self.held_in.insert(value, (key.name, Some(field).filter(|_| key.object <= Sym::THIS)));
            if is_first_read {
                self.doubt_field(state, expr, field, value);
            }
        }
        value
    }

    pub(super) fn load_key(&mut self, state: &mut State, key: Key) -> Sym {
        state.stored(key).unwrap_or_else(|| {
            let value = self.symbols.intern(Term::Field(key.object, key.name));
            self.held_in.entry(value).or_insert((key.name, None));
            state.heap.push((key, value));
            value
        })
    }

    fn store(&mut self, state: &mut State, expr: ExprId, place: Place, value: Sym) {
        let key = self.key(state, place);
        self.result.summary.effects.write(key.name);
        let in_own_field = key.object == Sym::THIS;
        if let (true, Some(field)) = (in_own_field, place.field) {
            self.note_owning(state, field, value);
        }
        if in_own_field && matches!(self.decl.kind, MethodKind::Constructor) {
            self.keep_in_new_object(state, value, expr);
        } else {
            self.hand_over_as(
                state,
                value,
                expr,
                Handover::Kept,
                place.field.map(|f| self.project.field_type(f).class),
            );
        }
        if !self.symbols.is_constant(value) {
            self.held_in.entry(value).or_insert((key.name, None));
        }
        // Another name may stand for the same object, and its methods may now answer otherwise.
        state.heap.retain(|(other, _)| match other.args {
            None => other.name != key.name || other.object == key.object,
            Some(_) => other.object != key.object,
        });
        let is_plain = place.field.is_some_and(|field| self.project[field].setter.is_none());
        if !is_plain {
            self.disturb(state, key.object, None);
        }
        // A setter may store something else than it is given.
        let stored =
            if is_plain || !self.known(state, value).may_be_null() { value } else { self.fresh(0) };
        state.store(key, stored);
    }
}
