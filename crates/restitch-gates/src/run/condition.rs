use restitch_analysis::{Fact, Operand, Semantics};
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, Literal, Pattern, UnaryOp};

use super::{Suppose, Walker};
use crate::calls::operand_of;
use crate::one_line;

/// A condition that tells something of whether `value` is null.
pub(crate) struct NullTest {
    pub(crate) value: ExprId,
    if_null: bool,
    /// Whether it gives the opposite for every other value.
    pub(super) exact: bool,
}

pub(crate) fn null_test(semantics: &Semantics, expr: ExprId) -> Option<NullTest> {
    let file = semantics.file;
    let test = |value, if_null, exact| Some(NullTest { value, if_null, exact });
    match &file[expr].kind {
        &ExprKind::Binary { op: op @ (BinaryOp::Eq | BinaryOp::Ne), left, right } => {
            let value =
                [(left, right), (right, left)].into_iter().find(|&(_, it)| is_null(file, it))?.0;
            test(value, op == BinaryOp::Eq, true)
        }
        ExprKind::Is { value, pattern } => {
            let (if_null, exact) = on_null(file, pattern)?;
            test(*value, if_null, exact)
        }
        ExprKind::Member { object, name, .. } if name == "HasValue" => test(*object, false, true),
        ExprKind::Call(call) => match &*call.args {
            [only] if call.name.eq_ignore_ascii_case("equals") && is_null(file, only.value) => {
                test(call.receiver?, true, true)
            }
            _ => semantics.library_member(expr)?.facts.iter().find_map(|fact| {
                let (operand, if_null, exact): (Operand, _, _) = match *fact {
                    Fact::IsNull(operand) => (operand, true, true),
                    Fact::IsNotNull(operand) => (operand, false, true),
                    Fact::TrueIfNull(operand) => (operand, true, false),
                    Fact::FalseIfNull(operand) => (operand, false, false),
                    _ => return None,
                };
                test(operand_of(file, expr, operand)?, if_null, exact)
            }),
        },
        _ => None,
    }
}

fn is_null(file: &File, expr: ExprId) -> bool {
    matches!(file[file.peel(expr)].kind, ExprKind::Literal(Literal::Null))
}

/// Whether `pattern` matches null, and whether that is all that it tests.
fn on_null(file: &File, pattern: &Pattern) -> Option<(bool, bool)> {
    match pattern {
        Pattern::Constant(constant) => Some((is_null(file, *constant), is_null(file, *constant))),
        Pattern::Object { ty, parts, .. } => Some((false, ty.is_none() && parts.is_empty())),
        Pattern::Not(inner) => on_null(file, inner).map(|(matches, exact)| (!matches, exact)),
        _ => None,
    }
}

/// The value of `&&` or `||`, from what is known of its sides.
fn joined(op: BinaryOp, sides: [Option<bool>; 2]) -> Option<bool> {
    let decisive = Some(op == BinaryOp::Or);
    if sides.contains(&decisive) { decisive } else { sides[0].and(sides[1]) }
}

impl Walker<'_> {
    /// The value of a condition, if the supposition or a literal decides it.
    pub(super) fn decide(&self, condition: ExprId, suppose: Suppose) -> Option<bool> {
        let condition = self.file.peel(condition);
        if let Some(test) =
            null_test(self.semantics, condition).filter(|it| self.is_nulled(it.value))
        {
            return match suppose {
                Suppose::Null => Some(test.if_null),
                Suppose::NotNull if test.exact && self.is_subject(test.value) => {
                    Some(!test.if_null)
                }
                _ => None,
            };
        }
        match self.file[condition].kind {
            ExprKind::Literal(Literal::Bool(value)) => Some(value),
            ExprKind::Unary { op: UnaryOp::Not, operand } => {
                self.decide(operand, suppose).map(|it| !it)
            }
            ExprKind::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), left, right } => {
                joined(op, [self.decide(left, suppose), self.decide(right, suppose)])
            }
            // A null from `?.` is unequal to every literal, and neither less nor greater.
            ExprKind::Binary { op, left, right } if suppose == Suppose::Null => {
                let is_literal = matches!(self.file[right].kind, ExprKind::Literal(_));
                let compared = match op {
                    BinaryOp::Eq | BinaryOp::Ne => is_literal,
                    _ => matches!(op, BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge),
                };
                (compared && self.is_cut_short(left)).then_some(op == BinaryOp::Ne)
            }
            _ => None,
        }
    }

    /// The parts of a condition that the supposition leaves open.
    pub(super) fn open_parts(&self, condition: ExprId, suppose: Suppose) -> Vec<ExprId> {
        let mut parts = Vec::new();
        self.gather_open(condition, suppose, &mut parts);
        parts
    }

    /// Decides on the way, since deciding anew at each link of a chain is quadratic.
    fn gather_open(
        &self,
        condition: ExprId,
        suppose: Suppose,
        parts: &mut Vec<ExprId>,
    ) -> Option<bool> {
        let (condition, before) = (self.file.peel(condition), parts.len());
        let decided = match self.file[condition].kind {
            ExprKind::Unary { op: UnaryOp::Not, operand } => {
                self.gather_open(operand, suppose, parts).map(|it| !it)
            }
            ExprKind::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), left, right } => {
                joined(op, [left, right].map(|side| self.gather_open(side, suppose, parts)))
            }
            _ => {
                parts.push(condition);
                self.decide(condition, suppose)
            }
        };
        decided.inspect(|_| parts.truncate(before))
    }

    pub(super) fn depend_on(&mut self, condition: ExprId) {
        let file = self.file;
        let code = |part| one_line(file.text(part));
        self.run
            .conditions
            .extend(self.open_parts(condition, Suppose::Nothing).into_iter().map(code));
        self.conditions.extend(self.open_parts(condition, self.suppose).into_iter().map(code));
    }

    /// Whether the condition tests the value for null.
    pub(super) fn tests_subject(&self, condition: ExprId) -> bool {
        let mut tests = self
            .file
            .exprs_in(condition)
            .into_iter()
            .filter_map(|it| null_test(self.semantics, it));
        tests.any(|test| test.exact && self.is_subject(test.value))
    }

    /// Whether `expr` is null when the value is.
    fn is_nulled(&self, expr: ExprId) -> bool {
        self.is_subject(expr) || self.is_cut_short(expr)
    }

    /// Whether `expr` is a chain with a `?.` on the value.
    pub(super) fn is_cut_short(&self, expr: ExprId) -> bool {
        let (object, conditional) = match &self.file[expr].kind {
            ExprKind::Member { object, conditional, .. }
            | ExprKind::Index { object, conditional, .. } => (Some(*object), *conditional),
            ExprKind::Call(call) => (call.receiver, call.conditional),
            _ => (None, false),
        };
        object.is_some_and(|object| {
            conditional && self.is_subject(object) || self.is_cut_short(object)
        })
    }
}
