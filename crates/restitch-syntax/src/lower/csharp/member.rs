//! Fields, properties, methods and their parameters.

use restitch_core::TextRange;
use restitch_ir::{
    ExprKind, FieldKind, MethodIdx, MethodKind, Modifiers, Name, Param, ParamMode, StmtKind,
    TypeRef,
};

use super::decl::has_access;
use crate::grammar::{Kind, Role};
use crate::lower::Lowerer;
use crate::lower::decl::Header;
use crate::lower::types::{bounds, declared_type, plain, type_params, type_ref, unless_void};
use crate::tree::{Node, children};

/// What the accessors of one property, indexer or event share.
struct Property<'t> {
    node: Node<'t>,
    header: Header,
    ty: TypeRef,
    receiver: Option<Node<'t>>,
}

impl Lowerer {
    /// `extension` is the `extension` block around the member.
    pub(super) fn csharp_member(&mut self, node: Node<'_>, extension: Option<Node<'_>>) {
        match node.kind() {
            Kind::FieldDeclaration => self.csharp_fields(node, FieldKind::Field),
            Kind::EventFieldDeclaration => self.csharp_fields(node, FieldKind::Event),
            Kind::EnumMemberDeclaration => self.enum_member(node),
            Kind::PropertyDeclaration => self.property(node, extension),
            Kind::MethodDeclaration => self.csharp_method(node, MethodKind::Method, extension),
            Kind::OperatorDeclaration => self.csharp_method(node, MethodKind::Operator, extension),
            Kind::ConstructorDeclaration => self.csharp_method(node, MethodKind::Constructor, None),
            Kind::DestructorDeclaration => self.csharp_method(node, MethodKind::Finalizer, None),
            Kind::ExtensionDeclaration => {
                for member in children(node.child(Kind::ExtensionBody)) {
                    self.csharp_member(member, Some(node));
                }
            }
            _ => self.csharp_type(node),
        }
    }

    fn csharp_fields(&mut self, node: Node<'_>, kind: FieldKind) {
        let Some(declaration) = node.child(Kind::VariableDeclaration) else { return };
        let Some(ty) = declaration.field(Role::Type).map(type_ref) else { return };
        let header = self.member_header(node, kind == FieldKind::Field);
        for declarator in declaration.children_of(Kind::VariableDeclarator) {
            let header = header.clone().named_by(declarator.field(Role::Name));
            let field = self.add_field(kind, header, ty.clone());
            if let Some(value) = declarator.after("=") {
                self.initialize(field, |this| this.expr(value));
            }
        }
    }

    fn enum_member(&mut self, node: Node<'_>) {
        let constant = Modifiers::CONST | Modifiers::STATIC | Modifiers::FINAL;
        let header = self.written_header(node).with(Modifiers::PUBLIC | constant);
        let ty = plain(self.file[self.owner()].name, header.name_range);
        let field = self.add_field(FieldKind::EnumConstant, header, ty);
        if let Some(value) = node.field(Role::Value) {
            self.initialize(field, |this| this.expr(value));
        }
    }

    fn member_header(&self, node: Node<'_>, has_body: bool) -> Header {
        let header = self.csharp_header(node);
        let is_abstract =
            self.in_interface() && !has_body && !header.modifiers.has(Modifiers::STATIC);
        header.with(if is_abstract { Modifiers::ABSTRACT } else { Modifiers::NONE })
    }

    fn property(&mut self, node: Node<'_>, extension: Option<Node<'_>>) {
        let Some(ty) = node.field(Role::Type).map(type_ref) else { return };
        let accessors = children(node.field(Role::Accessors));
        let arrow = node.child(Kind::ArrowExpressionClause);
        let has_body =
            arrow.is_some() || accessors.clone().any(|one| one.field(Role::Body).is_some());
        let mut header = self.member_header(node, has_body);
        if let Some(keyword) =
            node.child(Kind::This).filter(|keyword| keyword.role() == Role::Other)
        {
            (header.name, header.name_range) = ("this[]".into(), keyword.range());
        }
        let (header, receiver) = in_extension(header, extension);
        let property = Property { node, header, ty, receiver };
        let mut getter = arrow.map(|_| self.accessor(&property, None, arrow));
        let mut setter = None;
        for accessor in accessors.clone() {
            let Some(body) = accessor.field(Role::Body) else { continue };
            let method = self.accessor(&property, Some(accessor), Some(body));
            if is_getter(accessor) { &mut getter } else { &mut setter }.get_or_insert(method);
        }
        // An extension property is no member of the class that declares it.
        if extension.is_some() {
            return;
        }
        let Property { mut header, ty, .. } = property;
        let lacks_storage = Modifiers::ABSTRACT | Modifiers::NATIVE | Modifiers::PARTIAL;
        let is_auto = !has_body && !header.modifiers.has(lacks_storage);
        if accessors.clone().all(is_getter) {
            header = header.with(Modifiers::FINAL);
        }
        let kind = if is_auto { FieldKind::AutoProperty } else { FieldKind::Property };
        let field = self.add_field(kind, header, ty);
        (self.file.fields[field].getter, self.file.fields[field].setter) = (getter, setter);
        if let Some(value) = node.field(Role::Value).filter(|_| arrow.is_none()) {
            self.initialize(field, |this| this.expr(value));
        }
    }

    /// Without `accessor`, the getter of `T P => e;`.
    fn accessor(
        &mut self,
        property: &Property<'_>,
        accessor: Option<Node<'_>>,
        body: Option<Node<'_>>,
    ) -> MethodIdx {
        let header = accessor.map_or_else(
            || property.header.clone(),
            |accessor| self.accessor_header(&property.header, accessor),
        );
        let nowhere = TextRange::empty(header.name_range.end);
        let gets = accessor.is_none_or(is_getter);
        self.add_method(
            if gets { MethodKind::Getter } else { MethodKind::Setter },
            header,
            |this| {
                let mut params = this.signature_params(property.node, property.receiver);
                let ty = Some(property.ty.clone());
                if gets {
                    this.current_method().returns = ty;
                } else {
                    let local = this.declare_named("value".into(), nowhere, ty, false);
                    let (mode, annotations) = (ParamMode::Value, Box::default());
                    params.push(Param { local, mode, annotations, default: None });
                }
                this.current_method().params = params.into();
                this.set_body(body);
            },
        )
    }

    fn accessor_header(&self, property: &Header, accessor: Node<'_>) -> Header {
        let own = self.written_header(accessor);
        let mut modifiers = property.modifiers;
        if has_access(accessor) {
            let kept =
                [Modifiers::STATIC, Modifiers::VIRTUAL, Modifiers::OVERRIDE, Modifiers::FINAL];
            let kept = kept.into_iter().filter(|&one| property.modifiers.has(one));
            modifiers = kept.fold(own.modifiers, |all, one| all | one);
        }
        let annotations = property.annotations.iter().cloned().chain(own.annotations).collect();
        Header { name: property.name, modifiers, annotations, ..own }
    }

    fn csharp_method(&mut self, node: Node<'_>, mut kind: MethodKind, extension: Option<Node<'_>>) {
        let mut header = self.member_header(node, node.field(Role::Body).is_some());
        if kind == MethodKind::Operator {
            let conversion = || node.token("implicit").or_else(|| node.token("explicit"));
            header = header.named_by(node.field(Role::Operator).or_else(conversion));
        } else if kind == MethodKind::Constructor && header.modifiers.has(Modifiers::STATIC) {
            (kind, header.name) = (MethodKind::Initializer, Name::default());
        }
        let (header, receiver) = in_extension(header, extension);
        let method = self.add_method(kind, header, |this| this.function(node, receiver));
        if let Some(extension) = extension {
            let own = &mut self.file.methods[method].type_params;
            *own = type_params(extension).iter().chain(own.iter()).copied().collect();
        }
    }

    pub(super) fn local_function(&mut self, node: Node<'_>) -> MethodIdx {
        let header = self.written_header(node);
        self.add_method(MethodKind::LocalFunction, header, |this| this.function(node, None))
    }

    pub(super) fn csharp_lambda(&mut self, node: Node<'_>) -> MethodIdx {
        self.add_method(MethodKind::Lambda, self.written_header(node), |this| {
            // Untyped parameters are children of the lambda itself.
            let list = node.child(Kind::ParameterList).unwrap_or(node);
            this.current_method().params = this.csharp_params(Some(list)).into();
            this.set_body(node.field(Role::Body).or_else(|| node.child(Kind::Block)));
        })
    }

    /// Lowers the signature and body of the current method.
    fn function(&mut self, node: Node<'_>, receiver: Option<Node<'_>>) {
        let params = self.signature_params(node, receiver).into();
        let returns = node.field(Role::Returns).or_else(|| node.field(Role::Type));
        let method = self.current_method();
        (method.params, method.returns) = (params, returns.and_then(unless_void));
        (method.type_params, method.bounds) = (type_params(node), bounds(node));
        let call = node.child(Kind::ConstructorInitializer).and_then(|initializer| {
            let (keyword, arguments) =
                (initializer.first()?, initializer.child(Kind::ArgumentList)?);
            let range = keyword.range().cover(arguments.range());
            let call =
                self.csharp_constructor_call(keyword.kind() == Kind::Super, arguments, range);
            Some(self.push_stmt(call, range))
        });
        self.set_body(node.field(Role::Body));
        if let (Some(call), Some(body)) = (call, self.current_method().body)
            && let StmtKind::Block(stmts) = &mut self.file.stmts[body].kind
        {
            *stmts = [call].iter().chain(stmts.iter()).copied().collect();
        }
    }

    pub(super) fn csharp_constructor_call(
        &mut self,
        base: bool,
        arguments: Node<'_>,
        range: TextRange,
    ) -> StmtKind {
        let args = self.csharp_args(Some(arguments));
        StmtKind::Expr(self.push_expr(ExprKind::ConstructorCall { base, args }, range))
    }

    fn signature_params(&mut self, node: Node<'_>, receiver: Option<Node<'_>>) -> Vec<Param> {
        let receiver = receiver.and_then(|receiver| self.csharp_param(receiver));
        let mut params = self.csharp_params(node.field(Role::Parameters));
        params.splice(..0, receiver.map(|param| Param { mode: ParamMode::Extension, ..param }));
        params
    }

    /// The grammar wraps neither a `params` parameter nor an untyped one in a node of its own.
    pub(super) fn csharp_params(&mut self, list: Option<Node<'_>>) -> Vec<Param> {
        let Some(list) = list else { return Vec::new() };
        let mut params = Vec::new();
        let mut mode = ParamMode::Value;
        for part in list.children() {
            let (ty, annotations) = match (part.kind(), part.role()) {
                (Kind::Parameter, _) => {
                    params.extend(self.csharp_param(part));
                    continue;
                }
                (Kind::Modifier, _) => {
                    mode = param_mode(part).unwrap_or(mode);
                    continue;
                }
                (Kind::ImplicitParameter, _) => (None, Box::default()),
                (Kind::Identifier, Role::Name) => {
                    mode = ParamMode::Variadic;
                    let attributes = self.attributes(list.children_of(Kind::AttributeList));
                    (declared_type(list), attributes.collect())
                }
                _ => continue,
            };
            let local = self.declare(part, ty, false);
            params.push(Param { local, mode, annotations, default: None });
            mode = ParamMode::Value;
        }
        params
    }

    fn csharp_param(&mut self, node: Node<'_>) -> Option<Param> {
        let annotations = self.attributes(node.children_of(Kind::AttributeList)).collect();
        let modes = node.children_of(Kind::Modifier).filter_map(param_mode);
        let mode =
            modes.max_by_key(|&mode| mode == ParamMode::Extension).unwrap_or(ParamMode::Value);
        let default = node.after("=").map(|value| self.expr(value));
        let local = self.declare(node.field(Role::Name)?, declared_type(node), false);
        Some(Param { local, mode, annotations, default })
    }
}

/// A member of an `extension` block is static, and takes the receiver unless it was static before.
fn in_extension<'t>(header: Header, extension: Option<Node<'t>>) -> (Header, Option<Node<'t>>) {
    let Some(extension) = extension else { return (header, None) };
    let is_static = header.modifiers.has(Modifiers::STATIC);
    let receiver = extension.child(Kind::ReceiverParameter).filter(|_| !is_static);
    (header.with(Modifiers::STATIC), receiver)
}

fn is_getter(accessor: Node<'_>) -> bool {
    accessor.field(Role::Name).is_some_and(|keyword| keyword.text() == "get")
}

fn param_mode(modifier: Node<'_>) -> Option<ParamMode> {
    match modifier.text() {
        "this" => Some(ParamMode::Extension),
        "ref" => Some(ParamMode::Ref),
        "out" => Some(ParamMode::Out),
        _ => None,
    }
}
