use restitch_ir::{ExprId, ExprKind, Initializer, Literal, New, StmtKind, Switch, UnaryOp};

use super::chain::identifier;
use super::pattern::of_type;
use crate::grammar::{Kind, Role};
use crate::lower::switch::Cases;
use crate::lower::types::{declared_type, type_ref};
use crate::lower::{Lowerer, name};
use crate::tree::{Node, children};

impl Lowerer {
    pub(in crate::lower) fn csharp_expr(&mut self, node: Node<'_>) -> Option<ExprKind> {
        Some(match node.kind() {
            Kind::MemberAccessExpression
            | Kind::InvocationExpression
            | Kind::ElementAccessExpression => self.link(node, None)?,
            Kind::ConditionalAccessExpression => self.conditional_access(node)?,
            Kind::GenericName | Kind::AliasQualifiedName => {
                ExprKind::Name(name(identifier(node.field(Role::Name).unwrap_or(node))))
            }
            Kind::ObjectCreationExpression => self.csharp_new(node),
            Kind::AnonymousObjectCreationExpression => self.anonymous_object(node),
            Kind::ArrayCreationExpression => self.csharp_array(node),
            Kind::InitializerExpression => array(self.exprs(node.children())),
            Kind::CollectionExpression => {
                array(node.children().map(|one| self.element(one)).collect())
            }
            // Outside a `?[`, this is how the grammar reads some collection expressions.
            Kind::ElementBindingExpression => {
                array(self.exprs(node.children().filter_map(Node::last)))
            }
            Kind::AsExpression => {
                let ty = Box::new(type_ref(node.field(Role::Right)?));
                ExprKind::As { ty, value: self.expr_field(node, Role::Left) }
            }
            Kind::IsExpression | Kind::IsPatternExpression => {
                let value = self.expr(node.first()?);
                let pattern = match node.field(Role::Right) {
                    Some(ty) => of_type(ty),
                    None => self.csharp_pattern(node.field(Role::Pattern)?),
                };
                ExprKind::Is { value, pattern: Box::new(pattern) }
            }
            Kind::LambdaExpression => ExprKind::Lambda(self.csharp_lambda(node)),
            Kind::SwitchExpression => ExprKind::Switch(Box::new(self.switch_expression(node)?)),
            Kind::AwaitExpression => ExprKind::Await(self.expr(node.first()?)),
            Kind::ThrowExpression => ExprKind::Throw(self.expr(node.first()?)),
            Kind::RefExpression => {
                ExprKind::Unary { op: UnaryOp::Other, operand: self.expr(node.first()?) }
            }
            Kind::TypeofExpression => ExprKind::TypeOf(Box::new(type_ref(node.first()?))),
            Kind::DefaultExpression => ExprKind::Literal(Literal::Default),
            Kind::InterpolatedStringExpression => {
                let holes = node.children_of(Kind::Interpolation);
                ExprKind::Interpolated(self.exprs(holes.filter_map(|hole| hole.children().nth(1))))
            }
            Kind::TupleExpression => {
                ExprKind::Tuple(self.exprs(node.children().filter_map(Node::last)))
            }
            Kind::DeclarationExpression => self.designated(node.last()?, Some(node)),
            Kind::QueryExpression => self.scoped(|this| this.query(node))?,
            _ => ExprKind::Unknown(self.operands(node)),
        })
    }

    /// What is assigned to: the left of `=`, an `out` argument, a `foreach` variable.
    pub(in crate::lower) fn target(&mut self, node: Node<'_>) -> ExprId {
        let kind = match node.kind() {
            Kind::Identifier if node.text() == "_" && self.scopes.find(name(node)).is_none() => {
                ExprKind::Discard
            }
            Kind::TupleExpression => {
                let parts = node.children().filter_map(Node::last);
                ExprKind::Tuple(parts.map(|part| self.target(part)).collect())
            }
            _ => return self.expr(node),
        };
        self.push_expr(kind, node.range())
    }

    /// Declares `x`, `_` or `(x, y)`, with the type that `declaration` gives.
    pub(super) fn designated(&mut self, node: Node<'_>, declaration: Option<Node<'_>>) -> ExprKind {
        if node.kind() == Kind::ParenthesizedVariableDesignation {
            let parts = node.children().map(|part| {
                let kind = self.designated(part, None);
                self.push_expr(kind, part.range())
            });
            ExprKind::Tuple(parts.collect())
        } else if node.text() == "_" {
            ExprKind::Discard
        } else {
            ExprKind::Declare(self.declare(node, declaration.and_then(declared_type), false))
        }
    }

    pub(super) fn type_expr(&mut self, node: Node<'_>) -> ExprId {
        self.push_expr(ExprKind::Type(Box::new(type_ref(node))), node.range())
    }

    /// The expressions in `a with { B = c }`, `a..b`, `..a` and the like.
    fn operands(&mut self, node: Node<'_>) -> Box<[ExprId]> {
        if node.kind() == Kind::WithElement {
            return self.exprs(children(node.first()).filter_map(Node::last));
        }
        let parts = node.children().filter(|part| part.role() != Role::Type);
        self.exprs(parts.filter_map(|part| match part.kind() {
            Kind::WithInitializer => part.after("="),
            _ => Some(part),
        }))
    }

    fn element(&mut self, node: Node<'_>) -> ExprId {
        match (node.kind(), node.first()) {
            (Kind::CollectionElement | Kind::ExpressionElement, Some(inner)) => self.element(inner),
            _ => self.expr(node),
        }
    }

    fn csharp_new(&mut self, node: Node<'_>) -> ExprKind {
        let ty = node.field(Role::Type).map(type_ref);
        let args = self.csharp_args(node.child(Kind::ArgumentList));
        let entries = children(node.child(Kind::InitializerExpression));
        let initializers = entries.map(|entry| self.initializer(entry)).collect();
        ExprKind::New(Box::new(New { ty, anonymous: false, args, initializers, body: None }))
    }

    fn initializer(&mut self, entry: Node<'_>) -> Initializer {
        let is_assignment = entry.kind() == Kind::AssignmentExpression;
        let (true, Some(left), Some(right)) =
            (is_assignment, entry.field(Role::Left), entry.field(Role::Right))
        else {
            return Initializer { member: None, value: self.expr(entry) };
        };
        if left.kind() == Kind::Identifier {
            return Initializer { member: Some(name(left)), value: self.member_value(right) };
        }
        let mut items = self.exprs(left.children().filter_map(Node::last)).into_vec();
        items.push(self.member_value(right));
        Initializer { member: None, value: self.push_expr(array(items.into()), entry.range()) }
    }

    /// In `A = { B = c }` the name `B` is a member of `A`, so only the values are kept.
    fn member_value(&mut self, node: Node<'_>) -> ExprId {
        if node.kind() != Kind::InitializerExpression {
            return self.expr(node);
        }
        let items = node.children().map(|entry| self.initializer(entry).value).collect();
        self.push_expr(array(items), node.range())
    }

    fn anonymous_object(&mut self, node: Node<'_>) -> ExprKind {
        let mut initializers = Vec::new();
        let mut parts = node.all_children().skip(1).peekable();
        while let Some(part) = parts.next() {
            initializers.push(match parts.next_if(|next| next.kind() == Kind::Token) {
                Some(_) => Initializer {
                    member: Some(name(part)),
                    value: self.expr_in(node, parts.next()),
                },
                None if part.kind() == Kind::AssignmentExpression => self.initializer(part),
                None => Initializer { member: None, value: self.expr(part) },
            });
        }
        let (args, initializers) = (Box::default(), initializers.into());
        ExprKind::New(Box::new(New { ty: None, anonymous: true, args, initializers, body: None }))
    }

    fn csharp_array(&mut self, node: Node<'_>) -> ExprKind {
        let written = node.field(Role::Type);
        let values = node.child(Kind::InitializerExpression);
        let items = match values {
            Some(values) => self.exprs(values.children()),
            None => {
                let layers = std::iter::successors(written, |ty| ty.field(Role::Type));
                self.exprs(layers.flat_map(|ty| children(ty.field(Role::Rank))))
            }
        };
        let ty = written.map(|ty| Box::new(type_ref(ty)));
        ExprKind::Array { ty, items, items_are_sizes: values.is_none() }
    }

    fn switch_expression(&mut self, node: Node<'_>) -> Option<Switch> {
        let value = self.expr(node.first()?);
        let mut cases = Cases::default();
        for arm in node.children_of(Kind::SwitchExpressionArm) {
            let body = |this: &mut Self| {
                let value = this.expr_in(arm, arm.after("=>"));
                let range = this.file[value].range;
                [this.push_stmt(StmtKind::Yield(value), range)].into()
            };
            self.add_case(&mut cases, (arm.range(), false), |this| this.csharp_label(arm), body);
        }
        Some(Switch { value, cases: cases.finish() })
    }

    fn query(&mut self, node: Node<'_>) -> Option<ExprKind> {
        let mut parts = Vec::new();
        node.children().for_each(|clause| self.query_clause(clause, &mut parts));
        let (&source, deferred) = parts.split_first()?;
        Some(ExprKind::Query { source, deferred: deferred.into() })
    }

    fn query_clause(&mut self, clause: Node<'_>, parts: &mut Vec<ExprId>) {
        let mut values = clause.children().filter(|part| part.role() == Role::Other);
        let variable = match clause.kind() {
            Kind::Identifier => Some(clause),
            Kind::FromClause | Kind::JoinClause | Kind::LetClause | Kind::JoinIntoClause => {
                // Its variable is not in scope in its own source.
                parts.extend(values.next().map(|source| self.expr(source)));
                clause.field(Role::Name)
            }
            _ => None,
        };
        if let Some(variable) = variable {
            self.declare(variable, declared_type(clause), true);
        }
        for value in values {
            match value.kind() {
                Kind::JoinIntoClause => self.query_clause(value, parts),
                _ => parts.push(self.expr(value)),
            }
        }
    }
}

fn array(items: Box<[ExprId]>) -> ExprKind {
    ExprKind::Array { ty: None, items, items_are_sizes: false }
}
