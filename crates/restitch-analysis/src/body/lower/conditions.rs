//! Conditions and patterns, as branches.

use restitch_core::Language;
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Pattern, UnaryOp};

use super::Builder;
use crate::body::{Argument, BlockId, End, Op, Value, Var};
use crate::{Class, Target};

impl Builder<'_> {
    /// Goes on where `condition` holds, and to `otherwise` where it does not.
    pub(super) fn continue_if(&mut self, condition: ExprId, otherwise: BlockId) {
        self.continue_when(condition, true, otherwise);
    }

    fn continue_when(&mut self, condition: ExprId, wanted: bool, otherwise: BlockId) {
        self.marked_condition(condition, wanted, otherwise, |this, otherwise| {
            this.condition(condition, wanted, otherwise)
        });
    }

    fn condition(&mut self, condition: ExprId, wanted: bool, otherwise: BlockId) {
        let file = self.file;
        if let Some((operand, is_null)) = self.semantics.null_test(condition) {
            let value = self.value(operand);
            let test = self.compute(condition, |to| Op::IsNull { to, value, explicit: true });
            return self.branch(test, condition, wanted == is_null, otherwise);
        }
        if let Some((operand, truth)) = self.truth_test(condition) {
            return self.continue_when(operand, wanted == truth, otherwise);
        }
        match file[condition].kind {
            ExprKind::Paren(inner) => self.continue_when(inner, wanted, otherwise),
            ExprKind::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), left, right } => {
                self.logical(
                    op == BinaryOp::And,
                    wanted,
                    otherwise,
                    |this, side, wanted, other| {
                        this.continue_when([left, right][side], wanted, other);
                    },
                );
            }
            ExprKind::Binary { op: op @ (BinaryOp::BitAnd | BinaryOp::BitOr), left, right } => {
                let tests = [left, right].map(|side| (self.unboxed(side), side));
                self.logical(
                    op == BinaryOp::BitAnd,
                    wanted,
                    otherwise,
                    |this, side, wanted, other| {
                        this.branch(tests[side].0, tests[side].1, wanted, other);
                    },
                );
            }
            ExprKind::Is { value, ref pattern } => {
                let tested = self.value(value);
                let tested = self.argument(value, tested);
                self.continue_when_matches(condition, tested, pattern, wanted, otherwise);
            }
            _ => {
                let mut test = self.unboxed(condition);
                if self.tests_an_object(condition) {
                    let (value, class) = (test, Class::Unknown);
                    test = self.compute(condition, |to| Op::IsType { to, value, class });
                }
                self.branch(test, condition, wanted, otherwise);
            }
        }
    }

    /// `test` lowers the left side, as 0, or the right one.
    fn logical(
        &mut self,
        is_and: bool,
        wanted: bool,
        otherwise: BlockId,
        test: impl Fn(&mut Self, usize, bool, BlockId),
    ) {
        if is_and == wanted {
            test(self, 0, wanted, otherwise);
            test(self, 1, wanted, otherwise);
        } else {
            let decided = self.block();
            test(self, 0, !wanted, decided);
            test(self, 1, wanted, otherwise);
            self.fall_into(decided);
        }
    }

    /// A C# class may convert to `bool`, as Unity's do: `if (target)` then excludes null.
    fn tests_an_object(&self, condition: ExprId) -> bool {
        let class = self.semantics.class_of(condition);
        match self.file.language() {
            Language::Java => false,
            Language::CSharp => {
                matches!(class, Class::Project(_) | Class::Compiled(_) | Class::Foreign(_))
            }
        }
    }

    /// Whether `expr` is lowered to branches, not computed.
    pub(super) fn is_condition(&self, expr: ExprId) -> bool {
        match self.file[expr].kind {
            ExprKind::Is { .. } | ExprKind::Binary { op: BinaryOp::And | BinaryOp::Or, .. } => true,
            _ => self.semantics.null_test(expr).is_some() || self.truth_test(expr).is_some(),
        }
    }

    /// The `x` of `!x` or `x == false`, and the value of it that makes `expr` true.
    fn truth_test(&self, expr: ExprId) -> Option<(ExprId, bool)> {
        let file = self.file;
        let (op, left, right) = match file[expr].kind {
            ExprKind::Unary { op: UnaryOp::Not, operand } => return Some((operand, false)),
            ExprKind::Binary { op: op @ (BinaryOp::Eq | BinaryOp::Ne), left, right } => {
                (op, left, right)
            }
            _ => return None,
        };
        [(left, right), (right, left)].into_iter().find_map(|(operand, other)| {
            let ExprKind::Literal(Literal::Bool(truth)) = file[other].kind else { return None };
            // A `bool?` has a third value.
            let is_two_valued = match file.language() {
                Language::Java => true,
                Language::CSharp => {
                    self.is_condition(file.peel(operand))
                        || self.semantics.class_of(operand) == self.semantics.basics().boolean
                            && !file.text(operand).contains('?')
                }
            };
            is_two_valued.then_some((operand, truth == (op == BinaryOp::Eq)))
        })
    }

    fn branch(&mut self, test: Var, condition: ExprId, wanted: bool, elsewhere: BlockId) {
        let next = self.block();
        let (then, otherwise) = if wanted { (next, elsewhere) } else { (elsewhere, next) };
        self.end_then(End::Branch { test, condition, then, otherwise }, next);
    }

    /// The test that a `?.`, a `??` or a pattern implies.
    pub(super) fn continue_if_not_null(&mut self, expr: ExprId, value: Var, otherwise: BlockId) {
        let test = self.compute(expr, |to| Op::IsNull { to, value, explicit: false });
        self.branch(test, expr, false, otherwise);
    }

    fn continue_if_op(&mut self, at: ExprId, otherwise: BlockId, op: impl FnOnce(Var) -> Op) {
        let test = self.compute(at, op);
        self.branch(test, at, true, otherwise);
    }

    pub(super) fn continue_if_matches(
        &mut self,
        at: ExprId,
        tested: Argument,
        pattern: &Pattern,
        otherwise: BlockId,
    ) {
        let value = tested.var;
        match pattern {
            Pattern::Any(binding) => {
                binding.iter().for_each(|&local| self.write_local(at, local, value))
            }
            Pattern::Constant(constant) if self.semantics.is_null(*constant) => {
                self.continue_if_op(at, otherwise, |to| Op::IsNull { to, value, explicit: true });
            }
            Pattern::Constant(constant) if self.names_type(*constant) => {
                let class = match self.semantics.class_of(*constant) {
                    Class::Unknown => Class::Foreign(self.file.text(*constant).into()),
                    known => known,
                };
                self.continue_if_op(at, otherwise, |to| Op::IsType { to, value, class });
            }
            Pattern::Constant(bound) | Pattern::Relational(_, bound) => {
                let op = if let Pattern::Relational(op, _) = pattern { *op } else { BinaryOp::Eq };
                // Java names an enum's member without its class.
                let right = match (&self.file[*bound].kind, self.semantics.target(*bound)) {
                    (&ExprKind::Name(name), Target::Unknown) => {
                        self.constant(*bound, Value::Constant(name))
                    }
                    _ => self.value(*bound),
                };
                self.continue_if_op(at, otherwise, |to| Op::Compare { to, op, left: value, right });
            }
            Pattern::Object { ty, binding, parts } => {
                // All arrays share one class, which would make `int[]` and `long[]` one test.
                let class = ty.as_ref().map(|ty| match ty.array_depth {
                    0 => self.semantics.resolve(ty).class,
                    _ => Class::Foreign(self.file.source.slice(ty.range).into()),
                });
                match class {
                    Some(class) => {
                        self.continue_if_op(at, otherwise, |to| Op::IsType { to, value, class });
                    }
                    None => self.continue_if_not_null(at, value, otherwise),
                }
                let object = Argument { class: class.unwrap_or(tested.class), ..tested };
                for (member, part) in parts {
                    let var = match *member {
                        Some(name) => self.read(at, &self.member_of(object, name)),
                        None => self.constant(at, Value::Unknown),
                    };
                    let inner = Argument { var, class: Class::Unknown, ..tested };
                    self.continue_if_matches(at, inner, part, otherwise);
                }
                binding.iter().for_each(|&local| self.write_local(at, local, value));
            }
            Pattern::Not(inner) => self.continue_when_matches(at, tested, inner, false, otherwise),
            Pattern::And(pair) => {
                pair.iter().for_each(|part| self.continue_if_matches(at, tested, part, otherwise))
            }
            Pattern::Or(pair) => {
                self.logical(false, true, otherwise, |this, side, wanted, other| {
                    this.continue_when_matches(at, tested, &pair[side], wanted, other);
                })
            }
        }
    }

    fn continue_when_matches(
        &mut self,
        at: ExprId,
        value: Argument,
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
        match self.file.language() {
            Language::Java => false,
            Language::CSharp => is_bare || self.semantics.target(expr) == Target::Type,
        }
    }
}
