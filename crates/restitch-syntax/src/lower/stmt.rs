//! The statements that both languages write alike.

use restitch_core::TextRange;
use restitch_ir::{For, StmtId, StmtKind, Try};

use super::java::Condition;
use super::{Lowerer, name};
use crate::grammar::{Kind, Role};
use crate::tree::{Node, children};

impl Lowerer {
    pub(super) fn stmt(&mut self, node: Node<'_>) -> StmtId {
        let kind = self.stmt_kind(node).unwrap_or_else(|| StmtKind::Unknown(Box::default()));
        self.push_stmt(kind, node.range())
    }

    /// The body of `parent`, which has a scope of its own even without braces.
    pub(super) fn embedded(&mut self, parent: Node<'_>, body: Option<Node<'_>>) -> StmtId {
        let Some(body) = body else {
            let range = TextRange::empty(parent.range().end);
            return self.push_stmt(StmtKind::Unknown(Box::default()), range);
        };
        self.scoped(|this| this.stmt(body))
    }

    pub(super) fn body_of(&mut self, parent: Node<'_>) -> StmtId {
        self.embedded(parent, parent.field(Role::Body))
    }

    /// A declaration or an expression in the header of a `for`, `using` or `fixed`.
    pub(super) fn header_stmt(&mut self, node: Node<'_>) -> StmtId {
        if matches!(node.kind(), Kind::VariableDeclaration | Kind::LocalVariableDeclaration) {
            return self.stmt(node);
        }
        let value = self.expr(node);
        self.push_stmt(StmtKind::Expr(value), node.range())
    }

    fn stmt_kind(&mut self, node: Node<'_>) -> Option<StmtKind> {
        let label = || node.child(Kind::Identifier).map(name);
        Some(match node.kind() {
            Kind::Semicolon | Kind::EmptyStatement => StmtKind::Empty,
            Kind::Block => StmtKind::Block(
                self.scoped(|this| node.all_children().map(|child| this.stmt(child)).collect()),
            ),
            Kind::ExpressionStatement => match node.first()? {
                // A Java switch statement with a needless `;` after it.
                switch if self.is_java && switch.kind() == Kind::SwitchExpression => {
                    self.java_stmt(switch)?
                }
                value => StmtKind::Expr(self.expr(value)),
            },
            Kind::IfStatement => self.if_stmt(node),
            Kind::WhileStatement => self.in_loop(|this| {
                let condition = this.header_condition(node);
                let body = this.assuming(condition, true, |this| this.body_of(node));
                (StmtKind::While { condition: condition.expr, body }, Some(condition), body)
            }),
            Kind::DoStatement => self.in_loop(|this| {
                let body = this.body_of(node);
                let condition = this.header_condition(node);
                (StmtKind::DoWhile { body, condition: condition.expr }, Some(condition), body)
            }),
            Kind::ForStatement => self.in_loop(|this| this.for_stmt(node)),
            Kind::TryStatement => StmtKind::Try(Box::new(self.try_stmt(node))),
            Kind::LockStatement => {
                let monitor = self.expr_in(node, self.unparenthesized(node.first()));
                StmtKind::Lock { monitor, body: self.embedded(node, node.children().nth(1)) }
            }
            Kind::ReturnStatement => StmtKind::Return(node.first().map(|value| self.expr(value))),
            Kind::ThrowStatement => StmtKind::Throw(node.first().map(|value| self.expr(value))),
            Kind::BreakStatement => StmtKind::Break(label()),
            Kind::ContinueStatement => StmtKind::Continue(label()),
            Kind::LabeledStatement => {
                StmtKind::Labeled { label: label()?, body: self.stmt(node.all_children().nth(1)?) }
            }
            _ if self.is_java => self.java_stmt(node)?,
            _ => self.csharp_stmt(node)?,
        })
    }

    /// The Java grammar counts a statement's own parentheses as part of the expression.
    pub(super) fn unparenthesized<'t>(&self, header: Option<Node<'t>>) -> Option<Node<'t>> {
        if self.is_java { header?.first() } else { header }
    }

    fn header_condition(&mut self, node: Node<'_>) -> Condition {
        self.condition(node, self.unparenthesized(node.field(Role::Condition)))
    }

    fn if_stmt(&mut self, node: Node<'_>) -> StmtKind {
        let condition = self.header_condition(node);
        let mut branch =
            |body, outcome| self.assuming(condition, outcome, |this| this.embedded(node, body));
        let then = branch(node.field(Role::Consequence), true);
        let otherwise = node.field(Role::Alternative).map(|body| branch(Some(body), false));
        self.bind_after_if(condition, then, otherwise);
        StmtKind::If { condition: condition.expr, then, otherwise }
    }

    /// `lower` gives the loop, its condition and its body.
    fn in_loop(
        &mut self,
        lower: impl FnOnce(&mut Self) -> (StmtKind, Option<Condition>, StmtId),
    ) -> StmtKind {
        let (kind, condition, body) = self.scoped(lower);
        if let Some(condition) = condition {
            self.bind_after_loop(condition, body);
        }
        kind
    }

    fn for_stmt(&mut self, node: Node<'_>) -> (StmtKind, Option<Condition>, StmtId) {
        let init = node.fields(if self.is_java { Role::Init } else { Role::Initializer });
        let init = init.map(|part| self.header_stmt(part)).collect();
        let condition = node.field(Role::Condition).map(|test| self.condition(node, Some(test)));
        let rest = |this: &mut Self| (this.exprs(node.fields(Role::Update)), this.body_of(node));
        let (update, body) = match condition {
            Some(condition) => self.assuming(condition, true, rest),
            None => rest(self),
        };
        let parts = For { init, condition: condition.map(|test| test.expr), update, body };
        (StmtKind::For(Box::new(parts)), condition, body)
    }

    fn try_stmt(&mut self, node: Node<'_>) -> Try {
        let (resources, body) = self.scoped(|this| {
            let resources = children(node.field(Role::Resources));
            (resources.map(|resource| this.java_resource(resource)).collect(), this.body_of(node))
        });
        let catch = if self.is_java { Self::java_catch } else { Self::csharp_catch };
        let catches = node.children_of(Kind::CatchClause);
        let catches = catches.map(|clause| self.scoped(|this| catch(this, clause))).collect();
        let finally =
            node.child(Kind::FinallyClause).map(|clause| self.embedded(clause, clause.first()));
        Try { resources, body, catches, finally }
    }
}
