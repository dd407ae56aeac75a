use restitch_ir::{ExprKind, LocalId, Name, Pattern, TypeRef};

use crate::grammar::{Kind, Role};
use crate::lower::expr::binary_op;
use crate::lower::switch::Label;
use crate::lower::types::{declared_type, type_ref};
use crate::lower::{Lowerer, name};
use crate::tree::Node;

impl Lowerer {
    /// The label of a switch section or arm.
    pub(super) fn csharp_label(&mut self, node: Node<'_>) -> Label {
        if node
            .all_children()
            .next()
            .is_some_and(|first| first.kind() == Kind::Token && first.text() == "default")
        {
            return Label { is_default: true, ..Label::default() };
        }
        let patterns = node.first().map(|first| self.csharp_pattern(first)).into_iter().collect();
        let guard = node.child(Kind::WhenClause).map(|clause| self.expr_in(clause, clause.first()));
        Label { patterns, is_default: false, guard }
    }

    /// Also takes the bare expression after `case`.
    pub(super) fn csharp_pattern(&mut self, node: Node<'_>) -> Pattern {
        self.known_pattern(node).unwrap_or_else(|| {
            Pattern::Constant(self.push_expr(ExprKind::Unknown(Box::default()), node.range()))
        })
    }

    fn known_pattern(&mut self, node: Node<'_>) -> Option<Pattern> {
        Some(match node.kind() {
            _ if node.text() == "_" => Pattern::Any(None),
            Kind::TypePattern => of_type(node.first()?),
            Kind::ConstantPattern | Kind::ParenthesizedPattern => {
                self.csharp_pattern(node.first()?)
            }
            Kind::GenericName => of_type(node),
            Kind::VarPattern => self.var_pattern(node.last()?),
            Kind::DeclarationPattern | Kind::DeclarationExpression => match declared_type(node) {
                None => self.var_pattern(node.last()?),
                ty => {
                    Pattern::Object { binding: self.binding(node, &ty), ty, parts: Box::default() }
                }
            },
            Kind::RecursivePattern | Kind::ListPattern => self.object_pattern(node),
            Kind::SlicePattern => {
                node.first().map_or(Pattern::Any(None), |p| self.csharp_pattern(p))
            }
            Kind::NegatedPattern => Pattern::Not(Box::new(self.csharp_pattern(node.first()?))),
            Kind::RelationalPattern => {
                let op = binary_op(node.child(Kind::Token)?.text())?;
                Pattern::Relational(op, self.expr(node.first()?))
            }
            Kind::AndPattern | Kind::OrPattern => {
                let sides = [node.field(Role::Left)?, node.field(Role::Right)?];
                let pair = Box::new(sides.map(|side| self.csharp_pattern(side)));
                if node.kind() == Kind::AndPattern { Pattern::And(pair) } else { Pattern::Or(pair) }
            }
            // Where a pattern could be an expression, the grammar reads it as one.
            Kind::ParenthesizedExpression if node.text().starts_with('(') => {
                self.csharp_pattern(node.first()?)
            }
            Kind::TupleExpression => self.positional(None, node),
            Kind::InvocationExpression => match node.field(Role::Function)? {
                ty if ty.text() == "nameof" => Pattern::Constant(self.expr(node)),
                ty if ty.text() == "var" => self.var_pattern(node),
                ty => self.positional(Some(type_ref(ty)), node.field(Role::Arguments)?),
            },
            _ => Pattern::Constant(self.expr(node)),
        })
    }

    fn positional(&mut self, ty: Option<TypeRef>, arguments: Node<'_>) -> Pattern {
        let parts = arguments.children().filter_map(Node::last);
        let parts = parts.map(|part| (None, self.csharp_pattern(part))).collect();
        Pattern::Object { ty, binding: None, parts }
    }

    /// What follows `var`.
    fn var_pattern(&mut self, designation: Node<'_>) -> Pattern {
        let list = designation.field(Role::Arguments).unwrap_or(designation);
        if list.first().is_none() {
            let is_named = designation.text() != "_";
            return Pattern::Any(is_named.then(|| self.declare(designation, None, false)));
        }
        let part = |part| {
            if list.kind() == Kind::ParenthesizedVariableDesignation {
                Some(part)
            } else {
                Node::last(part)
            }
        };
        let parts =
            list.children().filter_map(part).map(|part| (None, self.var_pattern(part))).collect();
        Pattern::Object { ty: None, binding: None, parts }
    }

    fn object_pattern(&mut self, node: Node<'_>) -> Pattern {
        let mut parts = Vec::new();
        for part in node.children().filter(|part| !matches!(part.role(), Role::Type | Role::Name)) {
            match part.kind() {
                Kind::PositionalPatternClause | Kind::PropertyPatternClause => {
                    parts.extend(part.children().filter_map(|one| self.subpattern(one)));
                }
                _ => parts.push((None, self.csharp_pattern(part))),
            }
        }
        let ty = declared_type(node);
        Pattern::Object { binding: self.binding(node, &ty), ty, parts: parts.into() }
    }

    fn subpattern(&mut self, node: Node<'_>) -> Option<(Option<Name>, Pattern)> {
        let mut pattern = self.csharp_pattern(node.last()?);
        let mut path = node.first().filter(|_| node.children().count() > 1);
        // `A.B: p` is short for `A: { B: p }`.
        while let Some(access) = path.filter(|path| path.kind() == Kind::MemberAccessExpression) {
            let parts = Box::new([(access.field(Role::Name).map(name), pattern)]);
            pattern = Pattern::Object { ty: None, binding: None, parts };
            path = access.field(Role::Expression);
        }
        Some((path.map(name), pattern))
    }

    fn binding(&mut self, node: Node<'_>, ty: &Option<TypeRef>) -> Option<LocalId> {
        let variable = node.field(Role::Name).filter(|variable| variable.text() != "_")?;
        Some(self.declare(variable, ty.clone(), false))
    }
}

pub(super) fn of_type(ty: Node<'_>) -> Pattern {
    Pattern::Object { ty: Some(type_ref(ty)), binding: None, parts: Box::default() }
}
