//! Member accesses, calls and indexing. The grammar hangs everything after a `?` to its right;
//! the IR nests to the left, with a mark on the conditional link.

use restitch_ir::{Arg, ArgMode, Call, ExprId, ExprKind, Literal, Name, UnaryOp};

use crate::MAX_NESTING;
use crate::grammar::{Kind, Role};
use crate::lower::types::type_args;
use crate::lower::{Lowerer, name};
use crate::tree::{Node, children};

impl Lowerer {
    pub(super) fn conditional_access(&mut self, node: Node<'_>) -> Option<ExprKind> {
        let links = count_links(node);
        if self.chain_links + links > MAX_NESTING {
            self.too_deep_at = Some(node.range().start);
            return None;
        }
        self.chain_links += links;
        let kind = self.link(node, None);
        self.chain_links -= links;
        kind
    }

    /// `subject` is what stands before the `?` that `node` follows, if it follows one.
    pub(super) fn link(&mut self, node: Node<'_>, subject: Option<ExprId>) -> Option<ExprKind> {
        Some(match node.kind() {
            Kind::ConditionalAccessExpression => {
                let tested = self.operand(node.field(Role::Condition)?, subject);
                self.link(node.children().nth(1)?, Some(tested))?
            }
            Kind::MemberAccessExpression | Kind::MemberBindingExpression => {
                let name = name(identifier(node.field(Role::Name)?));
                let (object, conditional) = self.link_object(node, subject)?;
                ExprKind::Member { object, name, conditional }
            }
            Kind::ElementAccessExpression | Kind::ElementBindingExpression => {
                let (object, conditional) = self.link_object(node, subject)?;
                let subscript = node.field(Role::Subscript).unwrap_or(node);
                // Most `?[` reach the parser without their `?`.
                let before =
                    &self.file.source.text().as_bytes()[..subscript.range().start as usize];
                let conditional = conditional || before.ends_with(b"?");
                let args = self.csharp_args(Some(subscript));
                ExprKind::Index { object, args, conditional }
            }
            Kind::InvocationExpression => self.invocation(node, subject)?,
            Kind::UnaryExpression => {
                let operand = self.operand(node.first()?, subject);
                ExprKind::Unary { op: UnaryOp::AssertNotNull, operand }
            }
            _ => return None,
        })
    }

    fn operand(&mut self, node: Node<'_>, subject: Option<ExprId>) -> ExprId {
        let Some(subject) = subject else { return self.expr(node) };
        let kind = self.link(node, Some(subject));
        let range = self.file[subject].range.cover(node.range());
        self.push_expr(kind.unwrap_or_else(|| ExprKind::Unknown(Box::new([subject]))), range)
    }

    /// The object of an access, and whether the access is conditional.
    fn link_object(&mut self, node: Node<'_>, subject: Option<ExprId>) -> Option<(ExprId, bool)> {
        match node.field(Role::Expression) {
            Some(ty) if ty.kind() == Kind::GenericName => Some((self.type_expr(ty), false)),
            Some(object) => Some((self.operand(object, subject), false)),
            None => Some((subject?, true)),
        }
    }

    fn invocation(&mut self, node: Node<'_>, subject: Option<ExprId>) -> Option<ExprKind> {
        let (function, list) = (node.field(Role::Function)?, node.field(Role::Arguments));
        let (method, receiver, conditional) = match function.kind() {
            Kind::MemberAccessExpression | Kind::MemberBindingExpression => {
                let (object, conditional) = self.link_object(function, subject)?;
                (function.field(Role::Name)?, Some(object), conditional)
            }
            Kind::QualifiedName => (function.last()?, Some(self.expr(function.first()?)), false),
            Kind::Identifier if function.text() == "nameof" => {
                return Some(ExprKind::Literal(Literal::String));
            }
            Kind::Identifier if self.scopes.find(name(function)).is_none() => {
                (function, None, false)
            }
            Kind::GenericName => (function, None, false),
            _ => {
                let callee = self.operand(function, subject);
                return Some(ExprKind::Invoke { callee, args: self.csharp_args(list) });
            }
        };
        Some(ExprKind::Call(Box::new(Call {
            receiver,
            name: name(identifier(method)),
            name_range: identifier(method).range(),
            type_args: type_args(method.child(Kind::TypeArgumentList)),
            args: self.csharp_args(list),
            conditional,
        })))
    }

    pub(super) fn csharp_args(&mut self, list: Option<Node<'_>>) -> Box<[Arg]> {
        children(list).map(|arg| self.csharp_arg(arg)).collect()
    }

    fn csharp_arg(&mut self, node: Node<'_>) -> Arg {
        let label: Option<Name> = node.field(Role::Name).map(name);
        let mut value = node.last();
        let mut mode = match node.child(Kind::Token).map(Node::text) {
            Some("out") => ArgMode::Out,
            Some("ref") => ArgMode::Ref,
            _ => ArgMode::Value,
        };
        if let Some(reference) = value.filter(|value| value.kind() == Kind::RefExpression) {
            (value, mode) = (reference.first(), ArgMode::Ref);
        }
        let value = match value {
            Some(target) if mode == ArgMode::Out => self.target(target),
            _ => self.expr_in(node, value),
        };
        Arg { value, label, mode }
    }
}

/// `A` in `A` or `A<T>`.
pub(super) fn identifier(simple_name: Node<'_>) -> Node<'_> {
    simple_name.child(Kind::Identifier).unwrap_or(simple_name)
}

/// The links after the first `?` of a conditional access.
fn count_links(node: Node<'_>) -> usize {
    fn count(link: Node<'_>) -> usize {
        match link.kind() {
            Kind::ConditionalAccessExpression => link.children().map(count).sum(),
            Kind::MemberBindingExpression | Kind::ElementBindingExpression => 1,
            _ => 1 + link.first().map_or(0, count),
        }
    }
    node.children().nth(1).map_or(0, count)
}
