//! Conditions and patterns, as branches.

use restitch_core::Language;
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Pattern, UnaryOp};

use super::builder::Builder;
use super::{BlockId, End, Op, Place, Value, Var};
use crate::{Class, Target};

impl Builder<'_> {
    /// Goes on where `condition` holds, and to `otherwise` where it does not.
    pub(super) fn continue_if(&mut self, condition: ExprId, otherwise: BlockId) {
        self.continue_when(condition, true, otherwise);
    }

    fn continue_when(&mut self, condition: ExprId, wanted: bool, otherwise: BlockId) {
        let file = self.file;
        match &file[condition].kind {
            ExprKind::Paren(inner) => self.continue_when(*inner, wanted, otherwise),
            ExprKind::Unary { op: UnaryOp::Not, operand } => {
                self.continue_when(*operand, !wanted, otherwise)
            }
            &ExprKind::Binary { op, left, right } if self.is_logical(op, left) => {
                if matches!(op, BinaryOp::And | BinaryOp::BitAnd) == wanted {
                    self.continue_when(left, wanted, otherwise);
                    self.continue_when(right, wanted, otherwise);
                } else {
                    let decided = self.block();
                    self.continue_when(left, !wanted, decided);
                    self.continue_when(right, wanted, otherwise);
                    self.fall_into(decided);
                }
            }
            ExprKind::Is { value, pattern } => {
                let tested = self.value(*value);
                self.continue_when_matches(condition, tested, pattern, wanted, otherwise);
            }
            &ExprKind::Binary { op: op @ (BinaryOp::Eq | BinaryOp::Ne), left, right }
                if self.is_null(left) || self.is_null(right) =>
            {
                let value = self.value(if self.is_null(left) { right } else { left });
                let written = !self.expects_no_null;
                let test = self.compute(condition, |to| Op::IsNull { to, value, written });
                self.branch(test, wanted == (op == BinaryOp::Eq), otherwise);
            }
            _ if self.tests_an_object(condition) => {
                let value = self.value(condition);
                let test =
                    self.compute(condition, |to| Op::IsType { to, value, ty: "true".into() });
                self.branch(test, wanted, otherwise);
            }
            _ => {
                let test = match self.compared_to_null(condition) {
                    Some(operand) => {
                        let (value, written) = (self.value(operand), !self.expects_no_null);
                        self.compute(condition, |to| Op::IsNull { to, value, written })
                    }
                    None => self.unboxed(condition),
                };
                self.branch(test, wanted, otherwise);
            }
        }
    }

    /// A C# class may convert to `bool`, as Unity's do: `if (target)` then excludes null.
    fn tests_an_object(&self, condition: ExprId) -> bool {
        self.file.language() == Language::CSharp
            && matches!(self.semantics.class_of(condition), Class::Project(_) | Class::Foreign(_))
    }

    /// Whether `expr` is lowered to branches, not computed.
    pub(super) fn is_condition(&self, expr: ExprId) -> bool {
        match self.file[expr].kind {
            ExprKind::Unary { op: UnaryOp::Not, .. } | ExprKind::Is { .. } => true,
            ExprKind::Binary { op: BinaryOp::Eq | BinaryOp::Ne, left, right } => {
                self.is_null(left) || self.is_null(right)
            }
            ExprKind::Binary { op, .. } => matches!(op, BinaryOp::And | BinaryOp::Or),
            _ => self.compared_to_null(expr).is_some(),
        }
    }

    /// The `x` of `ReferenceEquals(x, null)`, `Objects.equals(null, x)` and the like.
    fn compared_to_null(&self, expr: ExprId) -> Option<ExprId> {
        let ExprKind::Call(call) = &self.file[expr].kind else { return None };
        let [left, right] = *call.args else { return None };
        let is_equality =
            matches!(call.name.as_str(), "ReferenceEquals" | "Equals" | "equals" | "equal");
        let other = if self.is_null(left.value) { right } else { left };
        (is_equality && (self.is_null(left.value) || self.is_null(right.value)))
            .then_some(other.value)
    }

    /// In a condition, `&` and `|` on truth values decide as `&&` and `||` do.
    fn is_logical(&self, op: BinaryOp, left: ExprId) -> bool {
        match op {
            BinaryOp::And | BinaryOp::Or => true,
            BinaryOp::BitAnd | BinaryOp::BitOr => {
                self.semantics.class_of(left) == self.semantics.basics().boolean
            }
            _ => false,
        }
    }

    pub(super) fn is_null(&self, expr: ExprId) -> bool {
        matches!(self.file[self.file.peel(expr)].kind, ExprKind::Literal(Literal::Null))
    }

    pub(super) fn branch(&mut self, test: Var, wanted: bool, elsewhere: BlockId) {
        let next = self.block();
        let (then, otherwise) = if wanted { (next, elsewhere) } else { (elsewhere, next) };
        self.end_then(End::Branch { test, then, otherwise }, next);
    }

    /// `written` tells the author's own null test from one that a construct implies.
    pub(super) fn continue_if_not_null(
        &mut self,
        expr: ExprId,
        value: Var,
        written: bool,
        otherwise: BlockId,
    ) {
        let test = self.compute(expr, |to| Op::IsNull { to, value, written });
        self.branch(test, false, otherwise);
    }

    pub(super) fn continue_if_matches(
        &mut self,
        at: ExprId,
        value: Var,
        pattern: &Pattern,
        otherwise: BlockId,
    ) {
        match pattern {
            Pattern::Any(binding) => {
                binding.iter().for_each(|&local| self.write_local(at, local, value))
            }
            Pattern::Constant(constant) if self.is_null(*constant) => {
                let written = !self.expects_no_null;
                let test = self.compute(at, |to| Op::IsNull { to, value, written });
                self.branch(test, true, otherwise);
            }
            Pattern::Constant(constant) if self.names_type(*constant) => {
                let ty = self.file.text(*constant).into();
                let test = self.compute(at, |to| Op::IsType { to, value, ty });
                self.branch(test, true, otherwise);
            }
            Pattern::Constant(bound) | Pattern::Relational(_, bound) => {
                let op = if let Pattern::Relational(op, _) = pattern { *op } else { BinaryOp::Eq };
                let right = match self.file[*bound].kind {
                    ExprKind::Name(name) => self.constant(*bound, Value::Constant(name)),
                    _ => self.value(*bound),
                };
                let test = self.compute(at, |to| Op::Compare { to, op, left: value, right });
                self.branch(test, true, otherwise);
            }
            Pattern::Object { ty, binding, parts } => {
                match ty {
                    Some(ty) => {
                        let test = self.compute(at, |to| Op::IsType { to, value, ty: ty.name });
                        self.branch(test, true, otherwise);
                    }
                    None => self.continue_if_not_null(at, value, false, otherwise),
                }
                for (member, part) in parts {
                    let inner = match *member {
                        Some(name) => {
                            let from = Place { object: Some(value), name, field: None };
                            self.compute(at, |to| Op::Load { to, from })
                        }
                        None => self.constant(at, Value::Unknown),
                    };
                    self.continue_if_matches(at, inner, part, otherwise);
                }
                binding.iter().for_each(|&local| self.write_local(at, local, value));
            }
            Pattern::Not(inner) => self.continue_when_matches(at, value, inner, false, otherwise),
            Pattern::And(pair) => {
                pair.iter().for_each(|part| self.continue_if_matches(at, value, part, otherwise))
            }
            Pattern::Or(pair) => {
                let matched = self.block();
                self.continue_when_matches(at, value, &pair[0], false, matched);
                self.continue_if_matches(at, value, &pair[1], otherwise);
                self.fall_into(matched);
            }
        }
    }

    fn continue_when_matches(
        &mut self,
        at: ExprId,
        value: Var,
        pattern: &Pattern,
        wanted: bool,
        otherwise: BlockId,
    ) {
        if wanted {
            return self.continue_if_matches(at, value, pattern, otherwise);
        }
        let unmatched = self.block();
        self.continue_if_matches(at, value, pattern, unmatched);
        self.end_then(End::Goto(otherwise), unmatched);
    }

    /// In C#, `x is Name` with a name that is no known constant most likely tests a type.
    fn names_type(&self, expr: ExprId) -> bool {
        let is_bare = matches!(self.file[expr].kind, ExprKind::Name(_))
            && self.semantics.class_of(expr) == Class::Unknown;
        self.file.language() == Language::CSharp
            && (is_bare || self.semantics.target(expr) == Target::Type)
    }
}
