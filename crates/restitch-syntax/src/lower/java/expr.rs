use restitch_core::TextRange;
use restitch_ir::{
    Arg, ArgMode, Call, ExprId, ExprKind, LocalId, MethodKind, Modifiers, New, Pattern, TypeRef,
};

use crate::grammar::{Kind, Role};
use crate::lower::decl::Header;
use crate::lower::types::{dotted, type_args, type_ref, unless_var, with_dimensions};
use crate::lower::{Lowerer, name};
use crate::tree::{Node, children};

impl Lowerer {
    pub(in crate::lower) fn java_expr(&mut self, node: Node<'_>) -> Option<ExprKind> {
        Some(match node.kind() {
            Kind::FieldAccess => {
                let member = node.field(Role::Field)?;
                if member.kind() == Kind::This {
                    return Some(ExprKind::This(Some(dotted(node.field(Role::Object)?))));
                }
                let object = self.java_receiver(node)?;
                ExprKind::Member { object, name: name(member), conditional: false }
            }
            Kind::MethodInvocation => {
                let method = node.field(Role::Name)?;
                if let keyword @ ("super" | "this") = method.text() {
                    let args = self.java_args(node);
                    return Some(ExprKind::ConstructorCall { base: keyword == "super", args });
                }
                ExprKind::Call(Box::new(Call {
                    receiver: self.java_receiver(node),
                    name: name(method),
                    name_range: method.range(),
                    type_args: type_args(node.field(Role::TypeArguments)),
                    args: self.java_args(node),
                    conditional: false,
                }))
            }
            Kind::ArrayAccess => {
                let object = self.expr_field(node, Role::Array);
                let args = Box::new([by_value(self.expr_field(node, Role::Index))]);
                ExprKind::Index { object, args, conditional: false }
            }
            Kind::ObjectCreationExpression => self.java_creation(node)?,
            Kind::ArrayCreationExpression => self.java_array(node)?,
            Kind::ArrayInitializer => ExprKind::Array {
                ty: None,
                items: self.exprs(node.children()),
                items_are_sizes: false,
            },
            Kind::InstanceofExpression => self.instanceof(node)?,
            Kind::LambdaExpression => {
                let header = Header::unnamed(node.range(), Modifiers::NONE);
                ExprKind::Lambda(self.add_method(MethodKind::Lambda, header, |this| {
                    this.current_method().params = this.java_params(node.field(Role::Parameters));
                    this.set_body(node.field(Role::Body));
                }))
            }
            Kind::MethodReference => {
                let name = name(node.all_children().last()?);
                ExprKind::MethodRef { object: self.expr(node.first()?), name }
            }
            Kind::SwitchExpression => ExprKind::Switch(Box::new(self.java_switch(node, true))),
            Kind::ClassLiteral => ExprKind::TypeOf(Box::new(type_ref(node.first()?))),
            _ => return None,
        })
    }

    /// What stands before the dot; `Outer.super` is just `super`.
    fn java_receiver(&mut self, node: Node<'_>) -> Option<ExprId> {
        let object = node.field(Role::Object)?;
        Some(match node.child(Kind::Super) {
            Some(keyword) => self.push_expr(ExprKind::Super, object.range().cover(keyword.range())),
            None => self.expr(object),
        })
    }

    pub(super) fn java_args(&mut self, node: Node<'_>) -> Box<[Arg]> {
        children(node.field(Role::Arguments)).map(|arg| by_value(self.expr(arg))).collect()
    }

    fn java_creation(&mut self, node: Node<'_>) -> Option<ExprKind> {
        let (keyword, ty) = (node.token("new")?, type_ref(node.field(Role::Type)?));
        let outer = node.first().filter(|first| first.range().end <= keyword.range().start);
        let outer = outer.map(|outer| self.expr(outer));
        let creation = self.java_new(node, ty);
        let Some(outer) = outer else { return Some(creation) };
        let range = TextRange::new(keyword.range().start, node.range().end);
        Some(ExprKind::Unknown(Box::new([outer, self.push_expr(creation, range)])))
    }

    /// For an object creation or an enum constant.
    pub(super) fn java_new(&mut self, node: Node<'_>, ty: TypeRef) -> ExprKind {
        let args = self.java_args(node);
        let body = node.child(Kind::ClassBody).map(|body| self.anonymous_class(body, ty.clone()));
        let initializers = Box::default();
        ExprKind::New(Box::new(New { ty: Some(ty), anonymous: false, args, initializers, body }))
    }

    fn java_array(&mut self, node: Node<'_>) -> Option<ExprKind> {
        let ty = Some(Box::new(with_dimensions(type_ref(node.field(Role::Type)?), node)));
        let values = node.field(Role::Value);
        let items = match values {
            Some(values) => self.exprs(values.children()),
            None => self.exprs(node.children_of(Kind::DimensionsExpr).filter_map(Node::last)),
        };
        Some(ExprKind::Array { ty, items, items_are_sizes: values.is_none() })
    }

    fn instanceof(&mut self, node: Node<'_>) -> Option<ExprKind> {
        let value = self.expr_field(node, Role::Left);
        let locals = self.file.locals.len();
        let pattern = self.scoped(|this| match node.field(Role::Pattern) {
            Some(pattern) => this.java_pattern(pattern),
            None => Some(this.type_pattern(node.field(Role::Right)?, node.field(Role::Name))),
        })?;
        self.type_tests += usize::from(self.file.locals.len() > locals);
        Some(ExprKind::Is { value, pattern: Box::new(pattern) })
    }

    pub(super) fn java_pattern(&mut self, node: Node<'_>) -> Option<Pattern> {
        let (first, second) = (node.first()?, node.children().nth(1));
        Some(match node.kind() {
            Kind::Pattern => self.java_pattern(first)?,
            Kind::TypePattern => self.type_pattern(first, second),
            Kind::RecordPattern => {
                let parts = children(node.child(Kind::RecordPatternBody));
                let parts = parts.filter_map(|part| Some((None, self.java_pattern(part)?)));
                Pattern::Object { ty: Some(type_ref(first)), binding: None, parts: parts.collect() }
            }
            Kind::RecordPatternComponent => match unless_var(first) {
                Some(_) if first.kind() != Kind::Discard => self.type_pattern(first, second),
                _ => Pattern::Any(self.pattern_variable(second, None)),
            },
            _ => return None,
        })
    }

    fn type_pattern(&mut self, ty: Node<'_>, variable: Option<Node<'_>>) -> Pattern {
        let ty = Some(type_ref(ty));
        let binding = variable.and_then(|_| self.pattern_variable(variable, ty.clone()));
        Pattern::Object { ty, binding, parts: Box::default() }
    }

    fn pattern_variable(&mut self, node: Option<Node<'_>>, ty: Option<TypeRef>) -> Option<LocalId> {
        node.filter(|node| node.text() != "_").map(|node| self.declare(node, ty, false))
    }
}

fn by_value(value: ExprId) -> Arg {
    Arg { value, label: None, mode: ArgMode::Value }
}
