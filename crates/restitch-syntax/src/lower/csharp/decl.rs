//! Namespaces, imports and types.

use restitch_ir::{
    Annotation, Import, ImportKind, MethodKind, Modifiers, Name, Param, ParamMode, StmtKind,
    TypeKind,
};

use crate::grammar::{Kind, Role};
use crate::lower::decl::{Header, modifier};
use crate::lower::types::{array_of, dotted, plain, type_ref, unless_void};
use crate::lower::{Lowerer, name};
use crate::tree::{Node, children};

impl Lowerer {
    pub(in crate::lower) fn csharp_unit(&mut self, root: Node<'_>) {
        self.top_level_statements(root);
        root.children().for_each(|node| self.namespace_member(node));
    }

    fn top_level_statements(&mut self, root: Node<'_>) {
        let statements = root.children_of(Kind::GlobalStatement).filter_map(Node::first);
        let Some(range) = statements.clone().map(Node::range).reduce(|all, one| all.cover(one))
        else {
            return;
        };
        let header = |name: &str, modifiers| Header {
            name: name.into(),
            ..Header::unnamed(range, modifiers)
        };
        self.add_type(TypeKind::Class, header("Program", Modifiers::PARTIAL), |this, _| {
            let main = header("Main", Modifiers::PRIVATE | Modifiers::STATIC);
            let nowhere = main.name_range;
            this.add_method(MethodKind::Method, main, |this| {
                let ty = array_of(plain("string".into(), nowhere), 1);
                let local = this.declare_named("args".into(), nowhere, Some(ty), false);
                let (mode, annotations) = (ParamMode::Value, Box::default());
                let body = StmtKind::Block(statements.map(|stmt| this.stmt(stmt)).collect());
                let body = this.push_stmt(body, range);
                let main = this.current_method();
                main.params = Box::new([Param { local, mode, annotations, default: None }]);
                main.body = Some(body);
            });
        });
    }

    fn namespace_member(&mut self, node: Node<'_>) {
        match node.kind() {
            Kind::UsingDirective => self.file.imports.extend(import(node)),
            Kind::NamespaceDeclaration => {
                let around = self.namespace;
                let inner = node.field(Role::Name).map(dotted).unwrap_or_default();
                self.namespace = if around.is_empty() {
                    inner
                } else {
                    Name::from(&format!("{around}.{inner}"))
                };
                let members = node.field(Role::Body).unwrap_or(node);
                members.children().for_each(|member| self.namespace_member(member));
                self.namespace = around;
            }
            _ => self.csharp_type(node),
        }
    }

    /// Does nothing if `node` declares no type.
    pub(super) fn csharp_type(&mut self, node: Node<'_>) {
        let kind = match node.kind() {
            Kind::RecordDeclaration if node.has_token("struct") => TypeKind::Struct,
            Kind::ClassDeclaration | Kind::RecordDeclaration => TypeKind::Class,
            Kind::StructDeclaration => TypeKind::Struct,
            Kind::InterfaceDeclaration => TypeKind::Interface,
            Kind::EnumDeclaration => TypeKind::Enum,
            Kind::DelegateDeclaration => TypeKind::Delegate,
            _ => return,
        };
        self.add_type(kind, self.csharp_header(node), |this, _| {
            let bases = node.child(Kind::BaseList).filter(|_| kind != TypeKind::Enum);
            let supertypes = children(bases).filter(|base| base.kind() != Kind::ArgumentList);
            this.describe_type(node, supertypes.map(type_ref).collect());
            match node.child(Kind::ParameterList) {
                _ if kind == TypeKind::Delegate => this.delegate_signature(node),
                Some(list) => this.primary_constructor(list, bases),
                None => {}
            }
            for member in children(node.field(Role::Body)) {
                this.csharp_member(member, None);
            }
        });
    }

    fn delegate_signature(&mut self, node: Node<'_>) {
        let modifiers = Modifiers::PUBLIC | Modifiers::ABSTRACT;
        let header = Header { name: "Invoke".into(), modifiers, ..self.csharp_header(node) };
        self.add_method(MethodKind::Method, header, |this| {
            this.current_method().params = this.csharp_params(node.field(Role::Parameters)).into();
            this.current_method().returns = node.field(Role::Type).and_then(unless_void);
        });
    }

    /// The constructor has no body, so the arguments for the base class go into an initialiser.
    fn primary_constructor(&mut self, list: Node<'_>, bases: Option<Node<'_>>) {
        let constructor =
            self.add_primary_constructor(list, |this| this.csharp_params(Some(list)).into());
        let ty = &self.file[self.owner()];
        let modifiers = match (ty.is_record, ty.kind) {
            (true, TypeKind::Struct) if !ty.modifiers.has(Modifiers::FINAL) => Modifiers::PUBLIC,
            (true, _) => Modifiers::PUBLIC | Modifiers::FINAL,
            (false, _) => Modifiers::PRIVATE,
        };
        self.add_components(constructor, modifiers);
        let holder =
            bases.map(|bases| bases.child(Kind::PrimaryConstructorBaseType).unwrap_or(bases));
        if let Some(arguments) = holder.and_then(|holder| holder.child(Kind::ArgumentList)) {
            let header = Header::unnamed(arguments.range(), Modifiers::NONE);
            self.add_method(MethodKind::Initializer, header, |this| {
                let call = this.csharp_constructor_call(true, arguments, arguments.range());
                this.current_method().body = Some(this.block_of(call, arguments.range()));
            });
        }
    }

    /// With the access that a member or nested type has by default.
    pub(super) fn csharp_header(&self, node: Node<'_>) -> Header {
        let header = self.written_header(node);
        let is_member = self.owner.is_some() && self.method.is_none();
        header.with(if !is_member || has_access(node) {
            Modifiers::NONE
        } else if self.in_interface() || node.child(Kind::ExplicitInterfaceSpecifier).is_some() {
            Modifiers::PUBLIC
        } else {
            Modifiers::PRIVATE
        })
    }

    pub(super) fn written_header(&self, node: Node<'_>) -> Header {
        let keywords = node.children_of(Kind::Modifier).map(Node::text);
        // On a method or property, `readonly` only promises not to change the struct.
        let is_data = !matches!(node.kind(), Kind::MethodDeclaration | Kind::PropertyDeclaration);
        let keywords = keywords.filter(|&keyword| is_data || keyword != "readonly");
        let modifiers = keywords.fold(Modifiers::NONE, |all, keyword| all | modifier(keyword));
        let annotations = self.attributes(node.children_of(Kind::AttributeList)).collect();
        let header = Header { annotations, ..Header::unnamed(node.range(), modifiers) };
        header.named_by(node.field(Role::Name))
    }

    pub(super) fn attributes<'t>(
        &self,
        lists: impl Iterator<Item = Node<'t>>,
    ) -> impl Iterator<Item = Annotation> {
        lists.flat_map(|list| list.children_of(Kind::Annotation)).map(|one| self.annotation(one))
    }
}

pub(super) fn has_access(node: Node<'_>) -> bool {
    let mut keywords = node.children_of(Kind::Modifier).map(Node::text);
    keywords.any(|keyword| matches!(keyword, "public" | "protected" | "internal" | "private"))
}

fn import(node: Node<'_>) -> Option<Import> {
    let kind = match node.field(Role::Name) {
        Some(alias) => ImportKind::Type(name(alias)),
        None if node.has_token("static") => ImportKind::StaticAll,
        None => ImportKind::Namespace,
    };
    let target = type_ref(node.last()?);
    // An alias of `Stream[]` must not pass for a `Stream`.
    let path = if target.array_depth > 0 { "System.Array".into() } else { target.name };
    Some(Import { kind, path, global: node.has_token("global"), range: node.range() })
}
