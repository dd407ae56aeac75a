//! Expressions other than calls and conditions.

use restitch_core::Language;
use restitch_ir::{BinaryOp, ExprId, ExprKind, FieldKind, Literal, Modifiers, Name, UnaryOp};

use super::builder::{Builder, is_step};
use super::regions::Region;
use super::{End, Op, Place, Value, Var};
use crate::{Class, FieldId, Handover, NullUse, Target, Trait};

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
            self.continue_if_not_null(object, value, false, skipped);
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
        let value = self.value(expr);
        if self.has_trait(expr, Trait::Boxed) {
            self.emit(expr, Op::Dereference { value, usage: NullUse::Unboxing });
        }
        value
    }

    /// `expr` converted to the class that `wanted` gives.
    pub(super) fn value_as(&mut self, expr: ExprId, wanted: impl FnOnce(&Self) -> Class) -> Var {
        let unboxes = self.has_trait(expr, Trait::Boxed)
            && self.semantics.project.has_trait(wanted(self), Trait::Value);
        if unboxes { self.unboxed(expr) } else { self.value(expr) }
    }

    fn has_trait(&self, expr: ExprId, wanted: Trait) -> bool {
        self.semantics.project.has_trait(self.semantics.class_of(expr), wanted)
    }

    /// One link of a chain, which a `?.` before it skips.
    fn link(&mut self, expr: ExprId) -> Var {
        let file = self.file;
        match &file[expr].kind {
            _ if self.is_condition(expr) => {
                self.select(expr, expr, |this, holds| this.constant(expr, Value::Int(holds.into())))
            }
            ExprKind::Literal(literal) => self.constant(expr, self.literal(expr, *literal)),
            ExprKind::Local(local) => self.read_local(expr, *local),
            ExprKind::This(_) | ExprKind::Super => Var::THIS,
            ExprKind::Name(name) => self.read_member(expr, None, *name, false),
            &ExprKind::Member { object, name, conditional } => {
                self.read_member(expr, Some(object), name, conditional)
            }
            ExprKind::Call(call) => self.call(expr, call, false),
            ExprKind::Invoke { callee, args } => self.invoke(expr, *callee, args),
            ExprKind::ConstructorCall { args, .. } => self.chain_constructor(expr, args),
            ExprKind::New(new) => self.create(expr, new),
            ExprKind::Index { object, args, conditional } => {
                self.index(expr, *object, args, *conditional)
            }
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
            ExprKind::Cast { value, .. }
                if self.has_trait(expr, Trait::Value) && !self.has_trait(*value, Trait::Value) =>
            {
                self.unboxed(*value);
                self.constant(expr, Value::NotNull)
            }
            ExprKind::Cast { value, .. } => self.value(*value),
            ExprKind::As { ty, value: operand } => {
                let (value, semantics) = (self.value(*operand), self.semantics);
                let to = semantics.class_of(expr);
                let is_upcast = to == semantics.basics().object
                    || semantics.project.is_subclass(semantics.class_of(*operand), to);
                if is_upcast {
                    value
                } else {
                    self.compute(expr, |to| Op::As { to, value, ty: ty.name })
                }
            }
            ExprKind::Switch(switch) => {
                let (result, exit) = (self.temp(), self.block());
                self.within(Region::SwitchValue { result, exit }, |this| {
                    this.switch(switch, exit, false)
                });
                result
            }
            ExprKind::Throw(thrown) => {
                let class = self.thrown_class(*thrown);
                self.end(End::Throw { class, at: file[expr].range });
                self.temp()
            }
            ExprKind::Query { source, deferred } => {
                let of = self.value(*source);
                deferred.iter().for_each(|&part| self.capture(part));
                self.compute(expr, |to| Op::Query { to, of })
            }
            ExprKind::Lambda(_) | ExprKind::MethodRef { .. } => {
                self.capture(expr);
                self.constant(expr, Value::NotNull)
            }
            ExprKind::Interpolated(parts) => {
                for &part in parts {
                    self.value(part);
                }
                self.constant(expr, Value::NotNull)
            }
            ExprKind::Array { items, .. } | ExprKind::Tuple(items) => {
                items.iter().for_each(|&item| self.keep(item));
                self.constant(expr, Value::NotNull)
            }
            ExprKind::TypeOf(ty) => self.constant(expr, Value::Constant(ty.name)),
            ExprKind::Unknown(_) => {
                self.capture(expr);
                self.constant(expr, Value::Unknown)
            }
            ExprKind::Type(_) | ExprKind::Declare(_) | ExprKind::Discard | ExprKind::Is { .. } => {
                self.constant(expr, Value::Unknown)
            }
        }
    }

    /// Evaluates `expr` into a container that the graph does not follow.
    pub(super) fn keep(&mut self, expr: ExprId) {
        if !matches!(self.file[expr].kind, ExprKind::Literal(_)) {
            self.with_temps(|this| {
                let value = this.value(expr);
                this.hand_over(expr, value, Handover::Kept);
            });
        }
    }

    fn literal(&self, expr: ExprId, literal: Literal) -> Value {
        match literal {
            Literal::Null => Value::Null,
            Literal::Bool(truth) => Value::Int(truth.into()),
            Literal::Int(number) => Value::Int(number),
            Literal::String | Literal::Char if self.file[expr].range.len() < 64 => {
                Value::Constant(self.file.text(expr).into())
            }
            Literal::String | Literal::Char | Literal::Number => Value::NotNull,
            Literal::Default => Value::Unknown,
        }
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
                let vouched = self.constant(expr, Value::Copy(value));
                self.emit(expr, Op::Excuse { vars: [vouched].into(), unless: None });
                vouched
            }
            _ if is_step(op) => {
                self.unboxed(operand);
                let stepped = self.constant(expr, Value::NotNull);
                self.store(operand, stepped);
                stepped
            }
            _ => {
                self.unboxed(operand);
                self.constant(expr, Value::Unknown)
            }
        }
    }

    fn binary(&mut self, expr: ExprId, op: BinaryOp, left: ExprId, right: ExprId) -> Var {
        use BinaryOp::*;
        if op == Coalesce {
            return self.coalesce(expr, left, |this| this.value(right));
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
            _ if is_text => self.constant(expr, Value::NotNull),
            _ => self.constant(expr, Value::Unknown),
        }
    }

    fn coalesce(
        &mut self,
        expr: ExprId,
        left: ExprId,
        fallback: impl FnOnce(&mut Self) -> Var,
    ) -> Var {
        let (missing, after) = (self.block(), self.block());
        let value = self.value(left);
        let result = self.constant(expr, Value::Copy(value));
        self.continue_if_not_null(expr, result, false, missing);
        self.end_then(End::Goto(after), missing);
        let fallback = fallback(self);
        self.copy(expr, result, fallback);
        self.fall_into(after);
        result
    }

    fn assign(&mut self, expr: ExprId, op: Option<BinaryOp>, target: ExprId, value: ExprId) -> Var {
        let plain = |this: &mut Self| {
            let assigned = this.value_as(value, |this| this.semantics.class_of(target));
            this.store(target, assigned);
            assigned
        };
        match op {
            None => plain(self),
            Some(BinaryOp::Coalesce) => self.coalesce(expr, target, plain),
            Some(_) => {
                self.unboxed(target);
                self.value_as(value, |this| this.semantics.class_of(target));
                let combined = self.constant(expr, Value::Unknown);
                self.store(target, combined);
                combined
            }
        }
    }

    pub(super) fn store(&mut self, target: ExprId, value: Var) {
        let file = self.file;
        match &file[file.peel(target)].kind {
            ExprKind::Local(local) | ExprKind::Declare(local) => {
                self.write_local(target, *local, value)
            }
            ExprKind::Name(name) => self.write_member(target, None, *name, false, value),
            &ExprKind::Member { object, name, conditional } => {
                self.write_member(target, Some(object), name, conditional, value)
            }
            ExprKind::Index { object, args, conditional } => {
                self.write_index(target, *object, args, *conditional, value)
            }
            ExprKind::Tuple(parts) => {
                for &part in parts {
                    let unknown = self.constant(part, Value::Unknown);
                    self.store(part, unknown);
                }
            }
            ExprKind::Discard => {}
            _ => self.hand_over(target, value, Handover::Kept),
        }
    }

    fn read_member(
        &mut self,
        expr: ExprId,
        object: Option<ExprId>,
        name: Name,
        conditional: bool,
    ) -> Var {
        let project = self.semantics.project;
        match self.semantics.target(expr) {
            Target::Type => self.constant(expr, Value::NotNull),
            Target::Field(field) if self.is_constant(field) => {
                self.constant(expr, Value::Constant(name))
            }
            Target::Field(field) if project[field].kind == FieldKind::Property => {
                self.read_property(expr, object, name, conditional)
            }
            Target::Library(_) => self.read_property(expr, object, name, conditional),
            Target::Unknown if self.looks_constant(object, name) => {
                self.constant(expr, Value::Constant(name))
            }
            _ => {
                let from = self.place(expr, object, name, conditional);
                self.compute(expr, |to| Op::Load { to, from })
            }
        }
    }

    fn write_member(
        &mut self,
        expr: ExprId,
        object: Option<ExprId>,
        name: Name,
        conditional: bool,
        value: Var,
    ) {
        let to = self.place(expr, object, name, conditional);
        self.emit(expr, Op::Store { to, value });
    }

    pub(super) fn place(
        &mut self,
        expr: ExprId,
        object: Option<ExprId>,
        name: Name,
        conditional: bool,
    ) -> Place {
        let field = match self.semantics.target(expr) {
            Target::Field(field) => Some(field),
            _ => None,
        };
        let is_static = field
            .is_some_and(|field| self.semantics.project[field].modifiers.has(Modifiers::STATIC));
        let object = match object {
            _ if is_static => None,
            Some(object) if self.semantics.target(object) == Target::Type => None,
            // An unknown member of a nullable value may be one of `Nullable<T>`.
            Some(object)
                if matches!(name.as_str(), "HasValue" | "Value")
                    && (field.is_none()
                        || !matches!(self.semantics.class_of(object), Class::Project(_))) =>
            {
                Some(self.nullable_object(object, conditional))
            }
            Some(object) => Some(self.object(object, conditional)),
            None => Some(Var::THIS),
        };
        Place { object, name, field }
    }

    /// Enum constants, and static final values that are compared with, not tested.
    fn is_constant(&self, field: FieldId) -> bool {
        let (project, decl) = (self.semantics.project, &self.semantics.project[field]);
        let is_literal = |expr: ExprId| {
            matches!(
                project.file(field.file)[expr].kind,
                ExprKind::Literal(Literal::Int(_) | Literal::String | Literal::Char)
            )
        };
        decl.kind == FieldKind::EnumConstant
            || decl.modifiers.has(Modifiers::STATIC)
                && decl.modifiers.has(Modifiers::FINAL)
                && decl.initializer.is_some_and(is_literal)
    }

    /// `Level.DEBUG`, where `Level` is not known.
    fn looks_constant(&self, object: Option<ExprId>, name: Name) -> bool {
        self.file.language() == Language::Java
            && object.is_some()
            && !name.contains(char::is_lowercase)
    }
}
