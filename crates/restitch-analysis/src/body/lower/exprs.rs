//! Expressions other than calls, conditions and locations.

use restitch_ir::{BinaryOp, ExprId, ExprKind, File, Literal, Switch, UnaryOp};

use super::locations::Location;
use super::regions::Region;
use super::{Builder, is_step};
use crate::body::{Composite, End, Op, Value, Var};
use crate::dialect::Dialect;
use crate::{Class, Handover, NullUse, Trait};

/// The items of a longer array are not told apart, and a longer text is no constant.
const MAX_ITEMS: usize = 16;
const MAX_TEXT: u32 = 64;

impl Builder<'_> {
    pub(super) fn value(&mut self, expr: ExprId) -> Var {
        let outer_chain = self.skipped_chain.take();
        let mut value = self.link(expr);
        if let Some((skipped, receiver)) = std::mem::replace(&mut self.skipped_chain, outer_chain) {
            let after = self.block();
            value = self.constant(expr, Value::Copy(value));
            self.end_then(End::Goto(after), skipped);
            self.emit(expr, Op::Set { to: value, value: Value::SkippedChain(receiver) });
            self.fall_into(after);
        }
        value
    }

    /// The object of a member access, call or index, which is not null afterwards.
    pub(super) fn object(&mut self, object: ExprId, conditional: bool) -> Var {
        let value = self.nullable_object(object, conditional);
        if !conditional && value != Var::THIS {
            self.emit(object, Op::Dereference { value, usage: NullUse::Dereference });
        }
        value
    }

    /// The object of an extension method or a member of `Nullable<T>`, which accept null.
    pub(super) fn nullable_object(&mut self, object: ExprId, conditional: bool) -> Var {
        let value = self.link(object);
        if conditional {
            let (skipped, receiver) =
                self.skipped_chain.unwrap_or_else(|| (self.block(), self.temp()));
            self.skipped_chain = Some((skipped, receiver));
            self.copy(object, receiver, value);
            self.continue_if_not_null(object, value, skipped);
        }
        value
    }

    pub(super) fn dereferenced(&mut self, expr: ExprId) -> Var {
        let value = self.value(expr);
        self.emit(expr, Op::Dereference { value, usage: NullUse::Dereference });
        value
    }

    /// `expr` where a primitive is needed.
    pub(super) fn unboxed(&mut self, expr: ExprId) -> Var {
        if !Dialect::of(self.file.language()).unboxes {
            return self.value(expr);
        }
        match self.file[self.file.peel(expr)].kind {
            ExprKind::Conditional { condition, then, otherwise } => self.marked(expr, |this| {
                this.select(expr, condition, |this, holds| {
                    this.unboxed(if holds { then } else { otherwise })
                })
            }),
            ExprKind::Switch(ref switch) => {
                self.marked(expr, |this| this.switch_value(switch, true))
            }
            _ => {
                let value = self.value(expr);
                if self.has_trait(expr, Trait::Boxed) || self.semantics.is_null(expr) {
                    self.emit(expr, Op::Dereference { value, usage: NullUse::Unboxing });
                }
                value
            }
        }
    }

    /// `expr` converted to the class that `wanted` gives.
    pub(super) fn value_as(&mut self, expr: ExprId, wanted: impl FnOnce(&Self) -> Class) -> Var {
        let has_arms = matches!(
            self.file[self.file.peel(expr)].kind,
            ExprKind::Conditional { .. } | ExprKind::Switch(_)
        );
        let unboxes = (has_arms || self.has_trait(expr, Trait::Boxed))
            && self.semantics.project.has_trait(wanted(self), Trait::Value);
        if unboxes { self.unboxed(expr) } else { self.value(expr) }
    }

    fn has_trait(&self, expr: ExprId, wanted: Trait) -> bool {
        self.semantics.project.has_trait(self.semantics.class_of(expr), wanted)
    }

    /// One link of a chain, which a `?.` before it skips.
    fn link(&mut self, expr: ExprId) -> Var {
        self.marked(expr, |this| this.operation(expr))
    }

    fn operation(&mut self, expr: ExprId) -> Var {
        let file = self.file;
        match &file[expr].kind {
            _ if self.is_condition(expr) => {
                self.select(expr, expr, |this, holds| this.constant(expr, Value::Int(holds.into())))
            }
            ExprKind::Literal(literal) => self.constant(expr, literal_value(file, expr, *literal)),
            ExprKind::Local(local) => self.read_local(expr, *local),
            ExprKind::This(_) | ExprKind::Super => Var::THIS,
            ExprKind::Name(name) => self.read_member(expr, None, *name),
            &ExprKind::Member { object, name, conditional: false }
                if name == "Value" && self.is_nullable_value(object) =>
            {
                let value = self.link(object);
                self.emit(object, Op::Dereference { value, usage: NullUse::Unwrapping });
                value
            }
            &ExprKind::Member { object, name, .. } => self.read_member(expr, Some(object), name),
            ExprKind::Index { .. } => {
                let location = self.location(expr);
                self.read(expr, &location)
            }
            ExprKind::Call(call) => self.call(expr, call, false),
            ExprKind::Invoke { callee, args } => self.invoke(expr, *callee, args),
            ExprKind::ConstructorCall { args, .. } => self.chain_constructor(expr, args),
            ExprKind::New(new) => self.create(expr, new),
            ExprKind::Await(task) => self.await_task(*task),
            &ExprKind::Unary { op, operand } => self.unary(expr, op, operand),
            &ExprKind::Binary { op, left, right } => self.binary(expr, op, left, right),
            &ExprKind::Assign { op, target, value } => self.assign(expr, op, target, value),
            &ExprKind::Conditional { condition, then, otherwise } => {
                self.select(expr, condition, |this, holds| {
                    this.value(if holds { then } else { otherwise })
                })
            }
            ExprKind::Paren(inner) => self.value(*inner),
            ExprKind::Cast { value, .. } => self.cast(expr, *value),
            ExprKind::As { value: operand, .. } => {
                let (value, semantics) = (self.value(*operand), self.semantics);
                let class = semantics.class_of(expr);
                let is_upcast = class == semantics.basics().object
                    || semantics.project.is_subclass(semantics.class_of(*operand), class);
                if is_upcast { value } else { self.compute(expr, |to| Op::As { to, value, class }) }
            }
            ExprKind::Switch(switch) => self.switch_value(switch, false),
            ExprKind::Throw(thrown) => {
                self.throw(Some(*thrown), file[expr].range);
                self.temp()
            }
            ExprKind::Query { source, deferred } => {
                let of = self.value(*source);
                deferred.iter().for_each(|&part| _ = self.capture(part));
                self.compute(expr, |to| Op::Query { to, of })
            }
            ExprKind::Lambda(_) | ExprKind::MethodRef { .. } => {
                let captured = self.capture(expr);
                self.closure(expr, None, &captured)
            }
            ExprKind::Interpolated(parts) => self.compose(expr, Composite::Text, parts),
            ExprKind::Tuple(items) => self.compose(expr, Composite::Tuple, items),
            ExprKind::Array { items, items_are_sizes: true, .. } => {
                self.compose(expr, Composite::SizedArray, items)
            }
            ExprKind::Array { items, .. } if items.len() > MAX_ITEMS => {
                items.iter().for_each(|&item| self.keep(item));
                self.compose(expr, Composite::LongArray, &[])
            }
            ExprKind::Array { items, .. } => self.compose(expr, Composite::Array, items),
            ExprKind::TypeOf(ty) => self.constant(expr, Value::Constant(ty.name)),
            ExprKind::Unknown(_) => {
                self.capture(expr);
                self.constant(expr, Value::Opaque)
            }
            ExprKind::Type(_) | ExprKind::Declare(_) | ExprKind::Discard | ExprKind::Is { .. } => {
                self.constant(expr, Value::Unknown)
            }
        }
    }

    /// Whether `expr` is one of C#'s nullable value types.
    pub(super) fn is_nullable_value(&self, expr: ExprId) -> bool {
        let class = self.semantics.class_of(expr);
        class != Class::Unknown && class == self.semantics.basics().nullable
    }

    fn compose(&mut self, expr: ExprId, kind: Composite, items: &[ExprId]) -> Var {
        let parts = items.iter().map(|&item| self.value(item)).collect();
        self.compute(expr, |to| Op::Compose { to, kind, parts })
    }

    /// Evaluates `expr` into a container that the graph does not follow.
    fn keep(&mut self, expr: ExprId) {
        if !matches!(self.file[expr].kind, ExprKind::Literal(_)) {
            self.with_temps(|this| {
                let value = this.value(expr);
                this.hand_over(expr, value, Handover::Kept);
            });
        }
    }

    fn cast(&mut self, expr: ExprId, operand: ExprId) -> Var {
        let class = self.semantics.class_of(expr);
        let value = self.value_as(operand, |_| class);
        if self.is_nullable_value(operand) && self.has_trait(expr, Trait::Value) {
            self.emit(operand, Op::Dereference { value, usage: NullUse::Unwrapping });
        }
        self.compute(expr, |to| Op::Cast { to, value, class })
    }

    fn switch_value(&mut self, switch: &Switch, unboxes: bool) -> Var {
        let (result, exit) = (self.temp(), self.block());
        let region = Region::SwitchValue { result, exit, unboxes };
        self.within(region, |this| this.switch(switch, exit, false));
        result
    }

    /// The value that `arm` gives where `condition` holds, and where it does not.
    fn select(
        &mut self,
        expr: ExprId,
        condition: ExprId,
        arm: impl Fn(&mut Self, bool) -> Var,
    ) -> Var {
        let (result, otherwise, after) = (self.temp(), self.block(), self.block());
        self.continue_if(condition, otherwise);
        for (holds, next) in [(true, otherwise), (false, after)] {
            let value = arm(self, holds);
            self.copy(expr, result, value);
            self.end_then(End::Goto(after), next);
        }
        result
    }

    fn unary(&mut self, expr: ExprId, op: UnaryOp, operand: ExprId) -> Var {
        match (op, &self.file[operand].kind) {
            (UnaryOp::Negate, ExprKind::Literal(Literal::Int(number))) => {
                self.constant(expr, Value::Int(number.wrapping_neg()))
            }
            (UnaryOp::AssertNotNull, _) => {
                let value = self.link(operand);
                self.emit(expr, Op::Vouch(value));
                value
            }
            _ if is_step(op) => self.step(expr, op, operand),
            _ => {
                let value = self.unboxed(operand);
                self.compute(expr, |to| Op::Unary { to, op, value })
            }
        }
    }

    fn step(&mut self, expr: ExprId, step: UnaryOp, operand: ExprId) -> Var {
        use UnaryOp::{PostDecrement, PostIncrement, PreIncrement};
        let location = self.location(operand);
        let mut left = self.read_number(operand, &location);
        let is_postfix = matches!(step, PostIncrement | PostDecrement);
        if is_postfix && matches!(location, Location::Local(_)) {
            left = self.constant(expr, Value::Copy(left));
        }
        let rises = matches!(step, PreIncrement | PostIncrement);
        let op = if rises { BinaryOp::Add } else { BinaryOp::Sub };
        let right = self.constant(expr, Value::Int(1));
        let stepped = self.compute(expr, |to| Op::Binary { to, op, left, right });
        self.write(operand, &location, stepped, expr);
        if is_postfix { left } else { stepped }
    }

    fn read_number(&mut self, expr: ExprId, location: &Location) -> Var {
        let value = self.read(expr, location);
        if self.has_trait(expr, Trait::Boxed) {
            self.emit(expr, Op::Dereference { value, usage: NullUse::Unboxing });
        }
        value
    }

    fn binary(&mut self, expr: ExprId, op: BinaryOp, left: ExprId, right: ExprId) -> Var {
        use BinaryOp::*;
        if op == Coalesce {
            let value = self.value(left);
            return self.coalesce(expr, value, |this| this.value(right));
        }
        let is_text = self.semantics.class_of(expr) == self.semantics.basics().string;
        let mut operand = |own: ExprId, other: ExprId| match op {
            Eq | Ne | Add
                if is_text
                    || !(self.has_trait(other, Trait::Value)
                        || op == Add && self.has_trait(other, Trait::Boxed)) =>
            {
                self.value(own)
            }
            _ => self.unboxed(own),
        };
        let (left, right) = (operand(left, right), operand(right, left));
        match op {
            Eq | Ne | Lt | Le | Gt | Ge => {
                self.compute(expr, |to| Op::Compare { to, op, left, right })
            }
            _ => self.compute(expr, |to| Op::Binary { to, op, left, right }),
        }
    }

    fn coalesce(
        &mut self,
        expr: ExprId,
        value: Var,
        fallback: impl FnOnce(&mut Self) -> Var,
    ) -> Var {
        let (missing, after) = (self.block(), self.block());
        let result = self.constant(expr, Value::Copy(value));
        self.continue_if_not_null(expr, result, missing);
        self.end_then(End::Goto(after), missing);
        let fallback = fallback(self);
        self.copy(expr, result, fallback);
        self.fall_into(after);
        result
    }

    fn assign(&mut self, expr: ExprId, op: Option<BinaryOp>, target: ExprId, value: ExprId) -> Var {
        let mut location = self.location(target);
        // In `last.next = last = node`, the object is the old `last`.
        if let (Location::Field(place), ExprKind::Assign { .. }) =
            (&mut location, &self.file[self.file.peel(value)].kind)
            && let Some(object) = place.object.as_mut().filter(|object| **object != Var::THIS)
        {
            *object = self.constant(target, Value::Copy(*object));
        }
        let evaluate = |this: &mut Self| this.value_as(value, |it| it.semantics.class_of(target));
        let plain = |this: &mut Self| {
            let assigned = evaluate(this);
            this.write(target, &location, assigned, value);
            assigned
        };
        match op {
            None => plain(self),
            Some(BinaryOp::Coalesce) => {
                let current = self.read(target, &location);
                self.coalesce(expr, current, plain)
            }
            Some(op) => {
                let (left, right) = (self.read_number(target, &location), evaluate(self));
                let combined = self.compute(expr, |to| Op::Binary { to, op, left, right });
                self.write(target, &location, combined, expr);
                combined
            }
        }
    }
}

pub(super) fn literal_value(file: &File, expr: ExprId, literal: Literal) -> Value {
    match literal {
        Literal::Null => Value::Null,
        Literal::Bool(truth) => Value::Int(truth.into()),
        Literal::Int(number) => Value::Int(number),
        Literal::String | Literal::Char if file[expr].range.len() < MAX_TEXT => {
            Value::Text(file.text(expr).into())
        }
        Literal::String | Literal::Char | Literal::Number => Value::NotNull,
        Literal::Default => Value::Unknown,
    }
}
