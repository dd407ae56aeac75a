use restitch_core::TextRange;
use restitch_ir::{
    Annotation, FieldKind, Import, ImportKind, MethodKind, Modifiers, Param, ParamMode, TypeIdx,
    TypeKind, TypeRef,
};

use super::stmt::is_final;
use crate::grammar::{Kind, Role};
use crate::lower::decl::{Header, modifier};
use crate::lower::types::{
    array_of, bounds, dotted, plain, type_params, type_ref, unless_void, with_dimensions,
};
use crate::lower::{Lowerer, name};
use crate::tree::{Node, children};

impl Lowerer {
    pub(in crate::lower) fn java_unit(&mut self, root: Node<'_>) {
        for node in root.children() {
            match node.kind() {
                Kind::PackageDeclaration => {
                    self.namespace = node.last().map(dotted).unwrap_or_default()
                }
                Kind::ImportDeclaration => match module_imports(node) {
                    Some(packages) => self.file.imports.extend(packages),
                    None => self.file.imports.extend(import(node)),
                },
                _ => drop(self.java_type(node)),
            }
        }
        if root.child(Kind::MethodDeclaration).is_some() {
            self.implicit_class(root);
        }
    }

    /// Methods and fields outside any class belong to one that is named as the file.
    fn implicit_class(&mut self, root: Node<'_>) {
        let file_name = self.file.path().rsplit('/').next().unwrap_or_default();
        let name = file_name.trim_end_matches(".java").into();
        let header = Header { name, ..Header::unnamed(root.range(), Modifiers::FINAL) };
        self.add_type(TypeKind::Class, header, |this, _| {
            for node in root.children() {
                match node.kind() {
                    Kind::MethodDeclaration => this.java_method(node),
                    Kind::LocalVariableDeclaration => this.java_fields(node),
                    _ => {}
                }
            }
        });
    }

    /// `None` if `node` declares no type.
    pub(super) fn java_type(&mut self, node: Node<'_>) -> Option<TypeIdx> {
        let (kind, mut implied) = match node.kind() {
            Kind::ClassDeclaration => (TypeKind::Class, Modifiers::NONE),
            Kind::RecordDeclaration => (TypeKind::Class, Modifiers::FINAL),
            Kind::InterfaceDeclaration => (TypeKind::Interface, Modifiers::NONE),
            Kind::EnumDeclaration => (TypeKind::Enum, Modifiers::NONE),
            _ => return None,
        };
        if self.in_interface() {
            implied |= Modifiers::PUBLIC | Modifiers::STATIC;
        } else if self.owner.is_some() && node.kind() != Kind::ClassDeclaration {
            implied |= Modifiers::STATIC;
        }
        Some(self.add_type(kind, self.java_header(node).with(implied), |this, _| {
            let supertypes = node.children_of(Kind::Superclass);
            let supertypes = supertypes
                .flat_map(|clause| clause.child(Kind::TypeList).unwrap_or(clause).children());
            this.describe_type(node, supertypes.map(type_ref).collect());
            if let Some(body) = node.field(Role::Body) {
                this.java_members(body, node.field(Role::Parameters));
            }
        }))
    }

    pub(super) fn anonymous_class(&mut self, body: Node<'_>, supertype: TypeRef) -> TypeIdx {
        let header = Header::unnamed(body.range(), Modifiers::NONE);
        self.add_type(TypeKind::Class, header, |this, ty| {
            this.file.types[ty].supertypes = Box::new([supertype]);
            this.file.types[ty].body_range = body.range();
            this.java_members(body, None);
        })
    }

    fn java_members(&mut self, body: Node<'_>, components: Option<Node<'_>>) {
        let members = body.children().chain(children(body.child(Kind::EnumBodyDeclarations)));
        // Its fields hide the locals around a local or anonymous class.
        let declarators = members.clone().flat_map(|member| member.fields(Role::Declarator));
        for field in declarators.chain(children(components)).filter_map(|one| one.field(Role::Name))
        {
            self.scopes.bind(name(field), None);
        }
        if let Some(components) = components {
            self.record_components(components, body);
        }
        for member in members {
            match member.kind() {
                Kind::FieldDeclaration => self.java_fields(member),
                Kind::EnumConstant => self.enum_constant(member),
                Kind::MethodDeclaration | Kind::ConstructorDeclaration => self.java_method(member),
                Kind::Block => self.initializer_block(member, Some(member), Modifiers::NONE),
                Kind::StaticInitializer => {
                    self.initializer_block(member, member.first(), Modifiers::STATIC);
                }
                _ => drop(self.java_type(member)),
            }
        }
    }

    /// The fields, and the canonical constructor unless it is written out in full.
    fn record_components(&mut self, list: Node<'_>, body: Node<'_>) {
        let params = |this: &mut Self| this.java_params(Some(list));
        let compact = body.child(Kind::CompactConstructorDeclaration);
        let types = |list| children(list).map(|one| one.field(Role::Type).map(dotted));
        let mut constructors = body.children_of(Kind::ConstructorDeclaration);
        let is_written =
            constructors.any(|one| types(one.field(Role::Parameters)).eq(types(Some(list))));
        if let Some(compact) = compact {
            self.add_method(MethodKind::Constructor, self.java_header(compact), |this| {
                this.current_method().params = params(this);
                this.set_body(compact.field(Role::Body));
            });
        } else if !is_written {
            self.add_primary_constructor(list, params);
        }
        for component in list.children() {
            let Some((name, ty)) = parameter_parts(component) else { continue };
            let annotations = self.value_annotations(component, &ty);
            let header = Header::unnamed(component.range(), Modifiers::PRIVATE | Modifiers::FINAL);
            let header = Header { annotations, ..header.named_by(Some(name)) };
            self.add_field(FieldKind::Component, header, ty);
        }
    }

    fn initializer_block(&mut self, node: Node<'_>, body: Option<Node<'_>>, modifiers: Modifiers) {
        let header = Header::unnamed(node.range(), modifiers);
        self.add_method(MethodKind::Initializer, header, |this| this.set_body(body));
    }

    fn java_fields(&mut self, node: Node<'_>) {
        let Some(ty) = node.field(Role::Type).map(type_ref) else { return };
        let mut header = self.java_header(node);
        if self.in_interface() {
            header = header.with(Modifiers::PUBLIC | Modifiers::STATIC | Modifiers::FINAL);
        }
        for declarator in node.fields(Role::Declarator) {
            let ty = with_dimensions(ty.clone(), declarator);
            let header = header.clone().named_by(declarator.field(Role::Name));
            let header = Header { annotations: self.value_annotations(node, &ty), ..header };
            let field = self.add_field(FieldKind::Field, header, ty);
            if let Some(value) = declarator.field(Role::Value) {
                self.initialize(field, |this| this.expr(value));
            }
        }
    }

    fn enum_constant(&mut self, node: Node<'_>) {
        let header = self.java_header(node);
        let header = header.with(Modifiers::PUBLIC | Modifiers::STATIC | Modifiers::FINAL);
        let ty = plain(self.file[self.owner()].name, header.name_range);
        let field = self.add_field(FieldKind::EnumConstant, header, ty.clone());
        if let Some(first) = node.field(Role::Arguments).or(node.field(Role::Body)) {
            let range = TextRange::new(first.range().start, node.range().end);
            self.initialize(field, |this| {
                let creation = this.java_new(node, ty);
                this.push_expr(creation, range)
            });
        }
    }

    fn java_method(&mut self, node: Node<'_>) {
        let is_constructor = node.kind() == Kind::ConstructorDeclaration;
        let body = node.field(Role::Body);
        let returns = node.field(Role::Type).and_then(unless_void);
        let returns = returns.map(|ty| with_dimensions(ty, node));
        let mut header = self.java_header(node);
        if let Some(ty) = &returns {
            header.annotations = self.value_annotations(node, ty);
        }
        if self.in_interface() && !header.modifiers.has(Modifiers::PRIVATE) {
            let implied = if body.is_some() { Modifiers::NONE } else { Modifiers::ABSTRACT };
            header = header.with(Modifiers::PUBLIC | implied);
        } else if is_constructor && self.file[self.owner()].kind == TypeKind::Enum {
            header = header.with(Modifiers::PRIVATE);
        }
        let kind = if is_constructor { MethodKind::Constructor } else { MethodKind::Method };
        self.add_method(kind, header, |this| {
            let params = this.java_params(node.field(Role::Parameters));
            let method = this.current_method();
            (method.params, method.returns) = (params, returns);
            (method.type_params, method.bounds) = (type_params(node), bounds(node));
            method.throws = children(node.child(Kind::Throws)).map(type_ref).collect();
            this.set_body(body);
        });
    }

    /// A list of parameters, or a lambda's lone name.
    pub(super) fn java_params(&mut self, list: Option<Node<'_>>) -> Box<[Param]> {
        let lone = list.filter(|list| list.kind() == Kind::Identifier);
        lone.into_iter().chain(children(list)).filter_map(|node| self.java_param(node)).collect()
    }

    fn java_param(&mut self, node: Node<'_>) -> Option<Param> {
        let (local, annotations) = if node.kind() == Kind::Identifier {
            (self.declare(node, None, false), Box::default())
        } else {
            let (name, ty) = parameter_parts(node)?;
            let annotations = self.value_annotations(node, &ty);
            (
                self.declare(name, Some(ty).filter(|ty| ty.name != "var"), is_final(node)),
                annotations,
            )
        };
        let is_spread = node.kind() == Kind::SpreadParameter;
        let mode = if is_spread { ParamMode::Variadic } else { ParamMode::Value };
        Some(Param { local, mode, annotations, default: None })
    }

    fn java_header(&self, node: Node<'_>) -> Header {
        let list = node.child(Kind::Modifiers);
        let keywords = list.into_iter().flat_map(|list| list.children_of(Kind::Token));
        // Java's `sealed` still allows subclasses.
        let keywords = keywords.map(Node::text).filter(|&keyword| keyword != "sealed");
        let modifiers = keywords.fold(Modifiers::NONE, |all, keyword| all | modifier(keyword));
        let annotations = children(list).map(|annotation| self.annotation(annotation)).collect();
        let header = Header { annotations, ..Header::unnamed(node.range(), modifiers) };
        header.named_by(node.field(Role::Name))
    }

    /// The annotations of a field, parameter or method, with those inside its type that speak of
    /// the value itself: `Map.@Nullable Entry`, `String @Nullable []`.
    fn value_annotations(&self, node: Node<'_>, ty: &TypeRef) -> Box<[Annotation]> {
        let leading =
            children(node.child(Kind::Modifiers)).chain(node.children_of(Kind::Annotation));
        let mut found: Vec<_> = leading.map(|one| self.annotation(one)).collect();
        if ty.array_depth > 0 {
            found.retain(|annotation| !self.speaks_of_elements(annotation));
        }
        let written = node.field(Role::Type);
        let inside = written.and_then(|written| match written.kind() {
            Kind::ArrayType => written.field(Role::Dimensions),
            Kind::GenericType => written.first(),
            _ => Some(written),
        });
        if let Some(inside) = inside {
            let first_bracket = inside.text().find('[').unwrap_or(inside.text().len()) as u32;
            let own = inside.children_of(Kind::Annotation);
            let own = own.filter(|one| one.range().start < inside.range().start + first_bracket);
            found.extend(own.map(|one| self.annotation(one)));
        }
        found.into()
    }

    /// These libraries annotate types, so their `@Nullable String[]` is an array of nullable strings.
    fn speaks_of_elements(&self, annotation: &Annotation) -> bool {
        const TYPE_USE: [&str; 2] = ["org.jspecify.", "org.checkerframework.checker.nullness."];
        let is_type_use = |path: &str| TYPE_USE.iter().any(|library| path.starts_with(library));
        let gives_name = |import: &&Import| match import.kind {
            ImportKind::Type(name) => name == annotation.name,
            _ => matches!(annotation.name.as_str(), "Nullable" | "NonNull"),
        };
        is_type_use(self.file.source.slice(annotation.range).trim_start_matches('@'))
            || self.file.imports.iter().filter(gives_name).any(|import| is_type_use(&import.path))
    }
}

/// The name and type of a parameter or record component.
fn parameter_parts(node: Node<'_>) -> Option<(Node<'_>, TypeRef)> {
    match node.kind() {
        Kind::FormalParameter => {
            let ty = with_dimensions(type_ref(node.field(Role::Type)?), node);
            Some((node.field(Role::Name)?, ty))
        }
        Kind::SpreadParameter => {
            let ty = type_ref(node.children().find(|child| child.kind() != Kind::Modifiers)?);
            Some((node.child(Kind::VariableDeclarator)?.field(Role::Name)?, array_of(ty, 1)))
        }
        _ => None,
    }
}

fn import(node: Node<'_>) -> Option<Import> {
    let path = dotted(node.first()?);
    let (parent, last) = path.rsplit_once('.').unwrap_or(("", &path));
    let (kind, path) = match (node.has_token("static"), node.child(Kind::Asterisk).is_some()) {
        (false, false) => (ImportKind::Type(last.into()), path),
        (false, true) => (ImportKind::Namespace, path),
        (true, false) => (ImportKind::StaticMember(last.into()), parent.into()),
        (true, true) => (ImportKind::StaticAll, path),
    };
    Some(Import { kind, path, global: false, range: node.range() })
}

/// `import module M` opens the packages of `M`. Most modules are named after their main one.
fn module_imports(node: Node<'_>) -> Option<Vec<Import>> {
    const JAVA_BASE: &str = "java.io java.math java.net java.nio java.nio.channels \
        java.nio.charset java.nio.file java.text java.time java.util java.util.concurrent \
        java.util.concurrent.atomic java.util.concurrent.locks java.util.function java.util.jar \
        java.util.regex java.util.stream java.util.zip";
    let name = node.first()?;
    let before = node.text().get(..(name.range().start - node.range().start) as usize)?;
    before.trim_end().ends_with("module").then(|| {
        let module = dotted(name);
        let packages = if module == "java.base" { JAVA_BASE } else { module.as_str() };
        let (kind, range) = (ImportKind::Namespace, node.range());
        packages
            .split(' ')
            .map(|it| Import { kind, path: it.into(), global: false, range })
            .collect()
    })
}
