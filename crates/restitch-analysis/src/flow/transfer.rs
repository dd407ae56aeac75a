//! The meaning of each instruction other than a call.

use restitch_ir::{BinaryOp, ExprId, MethodKind};

use super::Flow;
use super::knowledge::{Knowledge, Range};
use super::resources::LinkKind;
use super::state::{Key, State};
use super::symbols::{NullTest, Sym, Term};
use crate::body::{Closure, Composite, Op, Value, Var};
use crate::{Class, Handover, MemberName, MethodId, NullCause, NullSign, Trait};

impl Flow<'_> {
    /// Returns whether the path goes on.
    pub(super) fn transfer(&mut self, state: &mut State, expr: ExprId, op: &Op) -> bool {
        match *op {
            Op::Dereference { value, usage } => {
                let value = self.read(state, value);
                return self.dereference(state, value, expr, usage);
            }
            Op::Store { to, value } => {
                let value = self.read(state, value);
                self.store(state, expr, to, value);
            }
            Op::StoreElement { array, index, value } => {
                let [array, value] = [array, value].map(|var| self.read(state, var));
                self.hand_over(state, value, expr, Handover::Kept);
                match index.map(|index| self.read(state, index)) {
                    Some(index) => self.assign(state, Key::field(array, index), value),
                    None => self.touch(state, array),
                }
            }
            Op::HandOver { value, how } => {
                let value = self.read(state, value);
                match how {
                    Handover::Captured => self.capture(state, value, expr),
                    _ => self.hand_over(state, value, expr, how),
                }
            }
            Op::Dispose { value, .. } => {
                let value = self.read(state, value);
                self.close(state, value, expr);
            }
            Op::AssertionFails => self.fail_assertion(state, expr),
            Op::Vouch(value) => self.vouch(state, state.vars[value.index()]),
            _ => {
                if let Some(to) = op.result() {
                    state.vars[to.index()] = self.compute(state, expr, op);
                }
            }
        }
        true
    }

    fn compute(&mut self, state: &mut State, expr: ExprId, op: &Op) -> Sym {
        match *op {
            Op::Set { to, value } => {
                let value = self.evaluate(state, expr, value);
                self.note_output(to, value, expr);
                value
            }
            Op::Load { from, .. } => self.load(state, expr, from),
            Op::LoadElement { array, index, .. } => {
                let array = self.read(state, array);
                let index = index.map(|index| self.read(state, index));
                let element = match index {
                    Some(index) => self.load_key(state, Key::field(array, index)),
                    None => self.fresh(0),
                };
                self.note_element(element, array, false);
                element
            }
            Op::Binary { op, left, right, .. } => {
                let [left, right] = [left, right].map(|var| self.read(state, var));
                self.arithmetic(state, op, left, right)
            }
            Op::Compare { op, left, right, .. } => {
                let [left, right] = [left, right].map(|var| self.read(state, var));
                self.compare(state, op, left, right)
            }
            Op::IsNull { value, explicit, .. } => {
                let value = self.read(state, value);
                self.symbols.intern(Term::IsNull(value, Some(NullTest { expr, explicit })))
            }
            Op::IsType { value, class, .. } => {
                let value = self.read(state, value);
                state.learn(&self.symbols, value, |known| known.inspected = true);
                self.type_test(state, value, class)
            }
            Op::As { value, class, .. } => {
                let value = self.read(state, value);
                self.try_cast(state, expr, value, class)
            }
            // A conversion between numbers may change the value.
            Op::Cast { class, .. } if self.project.has_trait(class, Trait::Value) => {
                self.fresh_with(state, 0, Knowledge::NOT_NULL)
            }
            Op::Cast { value, class, .. } => {
                let value = self.read(state, value);
                self.receive_argument(state, expr, value, class);
                value
            }
            Op::Compose { kind, ref parts, .. } => self.compose(state, expr, kind, parts),
            Op::Closure(ref closure) => self.closure(state, expr, closure),
            Op::HasNext { of, first, .. } => {
                let of = self.read(state, of);
                self.has_next(state, of, first)
            }
            Op::Next { of, .. } => {
                let of = self.read(state, of);
                self.note_use(state, of, expr);
                self.next_element(state, of)
            }
            Op::Query { of, .. } => {
                let (of, query) =
                    (self.read(state, of), self.fresh_with(state, 0, Knowledge::NOT_NULL));
                self.note_use(state, of, expr);
                self.link(state, query, of, LinkKind::Lazy, expr);
                query
            }
            _ => self.fresh(0),
        }
    }

    fn evaluate(&mut self, state: &mut State, expr: ExprId, value: Value) -> Sym {
        match value {
            Value::Copy(from) => self.read(state, from),
            Value::Unknown | Value::Shared(_) => self.fresh(0),
            Value::Opaque => {
                self.effects.runs_unknown_code = true;
                self.fresh(0)
            }
            Value::Caught if state.exception != Sym::NONE => std::mem::take(&mut state.exception),
            Value::NotNull | Value::Caught => self.fresh_with(state, 0, Knowledge::NOT_NULL),
            Value::Null => self.null_literal(state, expr),
            Value::SkippedChain(receiver) => {
                let receiver = self.read(state, receiver);
                self.skipped_chain(state, expr, receiver)
            }
            Value::Int(number) => match i32::try_from(number) {
                Ok(number) => self.symbols.intern(Term::Int(number)),
                Err(_) => self.fresh_with(state, 0, Knowledge::NOT_NULL),
            },
            Value::Text(text) => self.symbols.intern(Term::Text(text)),
            Value::Constant(name) => self.symbols.intern(Term::Constant(name)),
        }
    }

    fn arithmetic(&mut self, state: &mut State, op: BinaryOp, left: Sym, right: Sym) -> Sym {
        let is_text = |sym| matches!(self.symbols.term(sym), Term::Text(_));
        let sum = match (op, self.symbols.term(left), self.symbols.term(right)) {
            _ if is_text(left) || is_text(right) => None,
            (BinaryOp::Add, _, Term::Int(by)) => self.add(state, left, by),
            (BinaryOp::Add, Term::Int(by), _) => self.add(state, right, by),
            (BinaryOp::Sub, _, Term::Int(by)) => self.add(state, left, by.saturating_neg()),
            (BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor, Term::Int(a), Term::Int(b)) => {
                let bits = match op {
                    BinaryOp::BitAnd => a & b,
                    BinaryOp::BitOr => a | b,
                    _ => a ^ b,
                };
                Some(self.symbols.intern(Term::Int(bits)))
            }
            _ => None,
        };
        sum.unwrap_or_else(|| self.fresh(0))
    }

    /// In a loop the sum stands for those of all later rounds too, so it keeps only one bound.
    pub(super) fn add(&mut self, state: &mut State, value: Sym, by: i32) -> Option<Sym> {
        if self.known(state, value).may_be_null() {
            return None;
        }
        if !self.body[self.at.block].in_loop {
            return self.symbols.offset(value, by);
        }
        let Range { low, high } = self.known(state, value).range.shifted(by);
        let range = if by > 0 { Range::from(low) } else { Range::up_to(high) };
        let slot = Self::FIRST_FREE_SLOT + value.index();
        Some(self.fresh_with(state, slot, Knowledge { range, ..Knowledge::NOTHING }))
    }

    fn compare(&mut self, state: &mut State, op: BinaryOp, left: Sym, right: Sym) -> Sym {
        if !matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
            // C# orders nothing against null, so `a?.Count > 0` is a test for it too.
            if [left, right].iter().any(|&side| self.known(state, side).null == Some(true)) {
                return Sym::FALSE;
            }
            [left, right]
                .into_iter()
                .for_each(|side| self.weaken(state, side, NullSign::EqualsOther));
        }
        self.symbols.compare(op, left, right)
    }

    pub(super) fn type_test(&mut self, state: &State, value: Sym, class: Class) -> Sym {
        self.depend_on(self.symbols.class_of(self.known(state, value).class));
        let class = self.symbols.class(class);
        self.symbols.intern(Term::IsType(value, class))
    }

    fn try_cast(&mut self, state: &mut State, expr: ExprId, value: Sym, class: Class) -> Sym {
        let test = self.type_test(state, value, class);
        let fits = state.decide(&self.symbols, test);
        if fits == Some(true) {
            return value;
        }
        let key =
            Key { object: value, member: self.symbols.class(class), args: Some([Sym::NONE; 2]) };
        state.stored(key).unwrap_or_else(|| {
            let known = Knowledge {
                null: fits.map(|_| true),
                source: self.source(expr, NullCause::Cast, 0, Vec::new),
                evidence: self.cast_evidence(state, expr, value),
                ..Knowledge::NOTHING
            };
            let result = self.fresh_with(state, 0, known);
            self.link(state, result, value, LinkKind::Wraps, expr);
            state.store(key, result);
            result
        })
    }

    fn compose(&mut self, state: &mut State, expr: ExprId, kind: Composite, parts: &[Var]) -> Sym {
        let whole = self.fresh_with(state, 0, Knowledge::NOT_NULL);
        if kind == Composite::Text {
            return whole;
        }
        self.symbols.set_allocated(whole);
        for (index, &part) in (0..).zip(parts) {
            let part = self.read(state, part);
            self.hand_over(state, part, expr, Handover::Kept);
            let known = self.known(state, part);
            if kind == Composite::Array && (known.may_be_null() || known.class != Sym::NONE) {
                state.store(Key::field(whole, self.symbols.intern(Term::Int(index))), part);
            }
        }
        // C#'s `[..a, b]` may hold any number.
        let is_spread = || self.file.text(expr).contains("..");
        let size = match (kind, parts) {
            (Composite::Array, _) if !is_spread() => {
                self.symbols.intern(Term::Int(parts.len() as i32))
            }
            (Composite::SizedArray, &[size]) => self.read(state, size),
            _ => return whole,
        };
        state.store(Key::field(whole, Sym::SIZE), size);
        whole
    }

    fn closure(&mut self, state: &mut State, expr: ExprId, closure: &Closure) -> Sym {
        let lambda = closure.lambda.map(|index| MethodId { index, ..self.body.method });
        let class = lambda.map_or(Sym::NONE, |it| self.symbols.intern(Term::Method(it)));
        let value = self.fresh_with(state, 0, Knowledge { class, ..Knowledge::NOT_NULL });
        self.symbols.set_allocated(value);
        for &(local, var) in &closure.captured {
            let held = self.read(state, var);
            self.note_use(state, held, expr);
            self.note_capture(value, held);
            state.learn(&self.symbols, held, |known| known.inspected = true);
            let member = MemberName::captured(self.file[local].name);
            state.store(Key::field(value, self.symbols.intern(Term::Member(member))), held);
        }
        // It may run at any time from here on.
        let summary = lambda.and_then(|lambda| self.summaries.of(lambda));
        let effects = summary.map(|summary| &summary.effects);
        if effects.is_none_or(|effects| effects.is_impure) {
            let object = closure.object.map(|var| self.read(state, var));
            let captured = closure.captured.iter().map(|&(_, var)| state.vars[var.index()]);
            for held in captured.chain(object).collect::<Vec<_>>() {
                self.forget(state, held);
            }
        }
        match effects {
            Some(effects) if !effects.touched.has(0) => {
                self.forget_fields(state, effects, true);
                self.effects.include_names(effects);
            }
            _ => {
                self.forget(state, Sym::THIS);
                if self.decl.kind == MethodKind::Constructor {
                    self.effects.touched = self.effects.touched.with(0);
                }
            }
        }
        value
    }
}
