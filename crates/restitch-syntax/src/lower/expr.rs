//! The expressions that both languages write alike.

use restitch_core::TextRange;
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Name, UnaryOp};

use super::types::type_ref;
use super::{Lowerer, name};
use crate::grammar::{Kind, Role};
use crate::tree::Node;

impl Lowerer {
    pub(super) fn expr(&mut self, node: Node<'_>) -> ExprId {
        let kind = self.expr_kind(node).unwrap_or_else(|| ExprKind::Unknown(Box::default()));
        self.push_expr(kind, node.range())
    }

    /// A child that `parent` must have: unknown where a syntax error took it away.
    pub(super) fn expr_in(&mut self, parent: Node<'_>, child: Option<Node<'_>>) -> ExprId {
        let Some(child) = child else {
            let range = TextRange::empty(parent.range().end);
            return self.push_expr(ExprKind::Unknown(Box::default()), range);
        };
        self.expr(child)
    }

    pub(super) fn expr_field(&mut self, parent: Node<'_>, field: Role) -> ExprId {
        self.expr_in(parent, parent.field(field))
    }

    pub(super) fn exprs<'t>(&mut self, nodes: impl Iterator<Item = Node<'t>>) -> Box<[ExprId]> {
        nodes.map(|node| self.expr(node)).collect()
    }

    fn expr_kind(&mut self, node: Node<'_>) -> Option<ExprKind> {
        Some(match node.kind() {
            Kind::Identifier if node.text().starts_with('*') => self.stepped_pointer(node),
            Kind::Identifier if !self.is_java && node.text().contains('.') => {
                self.masked_name(node)?
            }
            Kind::Identifier => self.resolve(name(node)),
            Kind::IntegerLiteral if !node.text().starts_with(|c: char| c.is_ascii_digit()) => {
                self.masked_name(node)?
            }
            Kind::This => ExprKind::This(None),
            Kind::Super => ExprKind::Super,
            Kind::NullLiteral => ExprKind::Literal(Literal::Null),
            Kind::BooleanLiteral => ExprKind::Literal(Literal::Bool(node.text() == "true")),
            Kind::IntegerLiteral => ExprKind::Literal(integer(node.text(), self.is_java)),
            Kind::RealLiteral | Kind::SizeofExpression => ExprKind::Literal(Literal::Number),
            Kind::CharacterLiteral => ExprKind::Literal(Literal::Char),
            Kind::StringLiteral => ExprKind::Literal(Literal::String),
            Kind::PredefinedType | Kind::GenericType | Kind::ArrayType | Kind::AnnotatedType => {
                ExprKind::Type(Box::new(type_ref(node)))
            }
            Kind::QualifiedName => {
                let (first, last) = (node.first()?, node.last()?);
                if self.is_java && first.kind() == Kind::GenericType {
                    return Some(ExprKind::Type(Box::new(type_ref(node))));
                }
                let name = name(last.child(Kind::Identifier).unwrap_or(last));
                ExprKind::Member { object: self.expr(first), name, conditional: false }
            }
            Kind::ParenthesizedExpression => ExprKind::Paren(self.expr(node.first()?)),
            Kind::UnaryExpression => {
                ExprKind::Unary { op: unary_op(node)?, operand: self.expr(node.first()?) }
            }
            Kind::BinaryExpression => self.binary(node)?,
            Kind::AssignmentExpression => {
                let op = binary_op(node.field(Role::Operator)?.text().strip_suffix('=')?);
                let target = self.target(node.field(Role::Left)?);
                ExprKind::Assign { op, target, value: self.expr_field(node, Role::Right) }
            }
            Kind::ConditionalExpression => {
                let condition = self.condition(node, node.field(Role::Condition));
                let mut branch = |field, outcome| {
                    self.assuming(condition, outcome, |this| this.expr_field(node, field))
                };
                let then = branch(Role::Consequence, true);
                let otherwise = branch(Role::Alternative, false);
                ExprKind::Conditional { condition: condition.expr, then, otherwise }
            }
            Kind::CastExpression => {
                let ty = Box::new(type_ref(node.field(Role::Type)?));
                ExprKind::Cast { ty, value: self.expr_field(node, Role::Value) }
            }
            _ if self.is_java => self.java_expr(node)?,
            _ => self.csharp_expr(node)?,
        })
    }

    fn resolve(&self, name: Name) -> ExprKind {
        self.scopes.find(name).map_or(ExprKind::Name(name), ExprKind::Local)
    }

    /// A dotted name that the parser was shown as one token.
    fn masked_name(&mut self, node: Node<'_>) -> Option<ExprKind> {
        let mut parts = node.text().split('.');
        let first = parts.next()?;
        let mut range = TextRange::new(node.range().start, node.range().start + first.len() as u32);
        let mut kind = self.resolve(first.into());
        for part in parts {
            let object = self.push_expr(kind, range);
            kind = ExprKind::Member { object, name: part.into(), conditional: false };
            range.end += 1 + part.len() as u32;
        }
        Some(kind)
    }

    /// `*p++` or `*--p`, which the parser was shown as one token.
    fn stepped_pointer(&mut self, node: Node<'_>) -> ExprKind {
        let (text, whole) = (node.text(), node.range());
        let is_operator = |c: char| matches!(c, '*' | '+' | '-') || c.is_whitespace();
        let start = whole.end - text.trim_start_matches(is_operator).len() as u32;
        let name = text.trim_matches(is_operator);
        let pointer = self.resolve(name.trim_start_matches('@').into());
        let pointer = self.push_expr(pointer, TextRange::new(start, start + name.len() as u32));
        let op = match (text.ends_with(is_operator), text.contains("++")) {
            (true, true) => UnaryOp::PostIncrement,
            (true, false) => UnaryOp::PostDecrement,
            (false, true) => UnaryOp::PreIncrement,
            (false, false) => UnaryOp::PreDecrement,
        };
        let step = ExprKind::Unary { op, operand: pointer };
        let operand = self.push_expr(step, TextRange::new(whole.start + 1, whole.end));
        ExprKind::Unary { op: UnaryOp::Other, operand }
    }

    fn binary(&mut self, node: Node<'_>) -> Option<ExprKind> {
        let op = binary_op(node.field(Role::Operator)?.text())?;
        let left = self.condition(node, node.field(Role::Left));
        let right = |this: &mut Self| this.expr_field(node, Role::Right);
        let right = match op {
            BinaryOp::And | BinaryOp::Or => self.assuming(left, op == BinaryOp::And, right),
            _ => right(self),
        };
        Some(ExprKind::Binary { op, left: left.expr, right })
    }
}

pub(super) fn unary_op(node: Node<'_>) -> Option<UnaryOp> {
    let operator = node.child(Kind::Token)?;
    let is_prefix = operator.range().start == node.range().start;
    Some(match (operator.text(), is_prefix) {
        ("!", true) => UnaryOp::Not,
        ("!", false) => UnaryOp::AssertNotNull,
        ("-", _) => UnaryOp::Negate,
        ("++", true) => UnaryOp::PreIncrement,
        ("--", true) => UnaryOp::PreDecrement,
        ("++", false) => UnaryOp::PostIncrement,
        ("--", false) => UnaryOp::PostDecrement,
        _ => UnaryOp::Other,
    })
}

pub(super) fn binary_op(operator: &str) -> Option<BinaryOp> {
    Some(match operator {
        "&&" => BinaryOp::And,
        "||" => BinaryOp::Or,
        "??" => BinaryOp::Coalesce,
        "==" => BinaryOp::Eq,
        "!=" => BinaryOp::Ne,
        "<" => BinaryOp::Lt,
        "<=" => BinaryOp::Le,
        ">" => BinaryOp::Gt,
        ">=" => BinaryOp::Ge,
        "+" => BinaryOp::Add,
        "-" => BinaryOp::Sub,
        "*" => BinaryOp::Mul,
        "/" => BinaryOp::Div,
        "%" => BinaryOp::Rem,
        "&" => BinaryOp::BitAnd,
        "|" => BinaryOp::BitOr,
        "^" => BinaryOp::BitXor,
        "<<" | ">>" | ">>>" => BinaryOp::Shift,
        _ => return None,
    })
}

fn integer(text: &str, is_java: bool) -> Literal {
    let digits = text.trim_end_matches(['l', 'L', 'u', 'U']);
    let is_java_int = is_java && digits.len() == text.len();
    let (radix, prefix) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        [b'0', _, ..] if is_java => (8, 1),
        _ => (10, 0),
    };
    let value = digits[prefix..].chars().filter(|&c| c != '_').try_fold(0_i64, |value, digit| {
        value.checked_mul(radix.into())?.checked_add(digit.to_digit(radix)?.into())
    });
    match value {
        // In Java these spell the bits of an `int`: `0xFFFFFFFF` is -1.
        Some(bits) if is_java_int && radix != 10 => Literal::Int((bits as i32).into()),
        Some(value) => Literal::Int(value),
        None => Literal::Number,
    }
}
