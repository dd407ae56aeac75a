//! The one recogniser of a test for null.

use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Pattern};

use super::Semantics;
use crate::{Class, Fact, Operand};

impl Semantics<'_> {
    /// The value that `expr` compares with null and nothing else, and the result for null. A `!`
    /// or parentheses around the test are not looked through.
    pub fn null_test(&self, expr: ExprId) -> Option<(ExprId, bool)> {
        match &self.file[expr].kind {
            &ExprKind::Binary { op: op @ (BinaryOp::Eq | BinaryOp::Ne), left, right } => {
                Some((self.beside_null(left, right)?, op == BinaryOp::Eq))
            }
            ExprKind::Is { value, pattern } => {
                let (inner, for_null) = match &**pattern {
                    Pattern::Not(inner) => (&**inner, false),
                    plain => (plain, true),
                };
                matches!(*inner, Pattern::Constant(it) if self.is_null(it))
                    .then_some((*value, for_null))
            }
            &ExprKind::Member { object, name, conditional: false } if name == "HasValue" => {
                let class = self.class_of(object);
                (class != Class::Unknown && class == self.basics.nullable)
                    .then_some((object, false))
            }
            ExprKind::Call(call) => match (call.name.as_str(), &*call.args) {
                ("ReferenceEquals" | "Equals" | "equals" | "equal", [left, right]) => {
                    Some((self.beside_null(left.value, right.value)?, true))
                }
                (_, [only]) => {
                    self.library_member(expr)?.facts.iter().find_map(|fact| match fact {
                        Fact::IsNull(Operand::Arg(0)) => Some((only.value, true)),
                        Fact::IsNotNull(Operand::Arg(0)) => Some((only.value, false)),
                        _ => None,
                    })
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether `expr` is the literal.
    pub fn is_null(&self, expr: ExprId) -> bool {
        matches!(self.file[self.file.peel(expr)].kind, ExprKind::Literal(Literal::Null))
    }

    fn beside_null(&self, left: ExprId, right: ExprId) -> Option<ExprId> {
        if self.is_null(left) { Some(right) } else { self.is_null(right).then_some(left) }
    }
}
