//! Building blocks for types, fields and methods.

use restitch_core::TextRange;
use restitch_ir::{
    Annotation, ExprId, ExprKind, FieldDecl, FieldIdx, FieldKind, MethodDecl, MethodIdx,
    MethodKind, Modifiers, Name, Param, StmtId, StmtKind, TypeDecl, TypeIdx, TypeKind, TypeRef,
};

use super::types::{bounds, dotted, type_params};
use super::{Lowerer, name};
use crate::grammar::{Kind, Role};
use crate::tree::Node;

/// What every declaration starts with.
#[derive(Clone)]
pub(super) struct Header {
    pub(super) name: Name,
    pub(super) modifiers: Modifiers,
    pub(super) annotations: Box<[Annotation]>,
    pub(super) range: TextRange,
    pub(super) name_range: TextRange,
}

impl Header {
    pub(super) fn unnamed(range: TextRange, modifiers: Modifiers) -> Self {
        let name_range = TextRange::empty(range.start);
        Self { name: Name::default(), modifiers, annotations: Box::default(), range, name_range }
    }

    pub(super) fn named_by(self, identifier: Option<Node<'_>>) -> Self {
        match identifier {
            Some(node) => Self { name: name(node), name_range: node.range(), ..self },
            None => self,
        }
    }

    pub(super) fn with(self, modifiers: Modifiers) -> Self {
        Self { modifiers: self.modifiers | modifiers, ..self }
    }
}

impl Lowerer {
    /// Declares a type, and runs `members` inside it.
    pub(super) fn add_type(
        &mut self,
        kind: TypeKind,
        header: Header,
        members: impl FnOnce(&mut Self, TypeIdx),
    ) -> TypeIdx {
        let ty = self.file.types.push(TypeDecl {
            kind,
            name: header.name,
            namespace: self.namespace,
            outer: self.owner,
            declared_in: self.method,
            modifiers: header.modifiers,
            is_record: false,
            annotations: header.annotations,
            type_params: Box::default(),
            bounds: Box::default(),
            supertypes: Box::default(),
            fields: Vec::new(),
            methods: Vec::new(),
            range: header.range,
            name_range: header.name_range,
            body_range: TextRange::empty(header.range.end),
        });
        let around = (self.owner.replace(ty), self.method.take());
        self.scoped(|this| members(this, ty));
        (self.owner, self.method) = around;
        ty
    }

    /// Fills in what both grammars write alike.
    pub(super) fn describe_type(&mut self, node: Node<'_>, supertypes: Box<[TypeRef]>) {
        let owner = self.owner();
        let ty = &mut self.file.types[owner];
        ty.is_record = node.kind() == Kind::RecordDeclaration;
        (ty.type_params, ty.bounds) = (type_params(node), bounds(node));
        ty.supertypes = supertypes;
        ty.body_range = node.field(Role::Body).map_or(ty.body_range, Node::range);
    }

    pub(super) fn in_interface(&self) -> bool {
        self.method.is_none()
            && self.owner.is_some_and(|owner| self.file[owner].kind == TypeKind::Interface)
    }

    pub(super) fn add_field(&mut self, kind: FieldKind, header: Header, ty: TypeRef) -> FieldIdx {
        let owner = self.owner();
        let field = self.file.fields.push(FieldDecl {
            kind,
            name: header.name,
            owner,
            ty,
            modifiers: header.modifiers,
            annotations: header.annotations,
            initializer: None,
            getter: None,
            setter: None,
            range: header.range,
            name_range: header.name_range,
        });
        self.file.types[owner].fields.push(field);
        field
    }

    /// Gives `field` the method that assigns its first value.
    pub(super) fn initialize(&mut self, field: FieldIdx, value: impl FnOnce(&mut Self) -> ExprId) {
        let FieldDecl { name, name_range, modifiers, ref annotations, .. } = self.file[field];
        let is_static = modifiers.has(Modifiers::STATIC);
        let modifiers = if is_static { Modifiers::STATIC } else { Modifiers::NONE };
        let (annotations, range) = (annotations.clone(), name_range);
        let header = Header { name, modifiers, annotations, range, name_range };
        let declaration = self.file[field].range;
        self.add_method(MethodKind::Initializer, header, |this| {
            let target = this.push_expr(ExprKind::Name(name), name_range);
            let value = value(this);
            this.file.fields[field].initializer = Some(value);
            let range = name_range.cover(this.file[value].range);
            let assignment = this.push_expr(ExprKind::Assign { op: None, target, value }, range);
            let body = this.block_of(StmtKind::Expr(assignment), range);
            let has_errors = this.has_errors(declaration);
            let method = this.current_method();
            (method.body, method.range, method.has_errors) = (Some(body), range, has_errors);
        });
    }

    /// Declares a method, and runs `contents` inside it.
    pub(super) fn add_method(
        &mut self,
        kind: MethodKind,
        header: Header,
        contents: impl FnOnce(&mut Self),
    ) -> MethodIdx {
        let (owner, parent) = (self.owner(), self.method);
        let has_errors = self.has_errors(header.range)
            || parent.is_some_and(|parent| self.file[parent].has_errors);
        let method = self.file.methods.push(MethodDecl {
            kind,
            name: header.name,
            owner,
            parent,
            modifiers: header.modifiers,
            annotations: header.annotations,
            type_params: Box::default(),
            bounds: Box::default(),
            params: Box::default(),
            returns: None,
            throws: Box::default(),
            body: None,
            expression_bodied: false,
            is_iterator: false,
            has_errors,
            range: header.range,
            name_range: header.name_range,
        });
        if parent.is_none() {
            self.file.types[owner].methods.push(method);
        }
        self.method = Some(method);
        self.scoped(contents);
        self.method = parent;
        method
    }

    pub(super) fn current_method(&mut self) -> &mut MethodDecl {
        let method = self.method();
        &mut self.file.methods[method]
    }

    /// Lowers a block, or the expression after an arrow, as the current method's body.
    pub(super) fn set_body(&mut self, body: Option<Node<'_>>) {
        let Some(node) = body else { return };
        let is_block = node.kind() == Kind::Block;
        let body = if is_block {
            self.stmt(node)
        } else {
            let is_clause = node.kind() == Kind::ArrowExpressionClause;
            let value = self.expr_in(node, if is_clause { node.first() } else { Some(node) });
            let kind = if returns_nothing(self.current_method()) {
                StmtKind::Expr(value)
            } else {
                StmtKind::Return(Some(value))
            };
            self.block_of(kind, self.file[value].range)
        };
        let method = self.current_method();
        (method.body, method.expression_bodied) = (Some(body), !is_block);
    }

    pub(super) fn block_of(&mut self, only: StmtKind, range: TextRange) -> StmtId {
        let only = self.push_stmt(only, range);
        self.push_stmt(StmtKind::Block(Box::new([only])), range)
    }

    /// The bodiless constructor of a record or primary constructor, whose parameters are in `list`.
    pub(super) fn add_primary_constructor(
        &mut self,
        list: Node<'_>,
        params: impl FnOnce(&mut Self) -> Box<[Param]>,
    ) -> MethodIdx {
        let name = self.file[self.owner()].name;
        let header = Header { name, ..Header::unnamed(list.range(), Modifiers::PUBLIC) };
        self.add_method(MethodKind::Constructor, header, |this| {
            this.current_method().params = params(this);
        })
    }

    /// A field for each parameter of `constructor`.
    pub(super) fn add_components(&mut self, constructor: MethodIdx, modifiers: Modifiers) {
        for Param { local, annotations, .. } in self.file[constructor].params.clone() {
            let local = self.file[local].clone();
            let Some(ty) = local.ty else { continue };
            let (name, name_range) = (local.name, local.name_range);
            let range = ty.range.cover(name_range);
            let header = Header { name, modifiers, annotations, range, name_range };
            self.add_field(FieldKind::Component, header, ty);
        }
    }

    pub(super) fn annotation(&self, node: Node<'_>) -> Annotation {
        let path = node.field(Role::Name).map(dotted).unwrap_or_default().as_str();
        let last = path.rsplit_once('.').map_or(path, |(_, last)| last);
        let short =
            last.strip_suffix("Attribute").filter(|short| !self.is_java && !short.is_empty());
        let arguments = match node.child(Kind::AnnotationArgumentList) {
            Some(list) if list.text().starts_with('(') && list.text().ends_with(')') => {
                TextRange::new(list.range().start + 1, list.range().end - 1)
            }
            _ => TextRange::empty(node.range().end),
        };
        Annotation { name: short.unwrap_or(last).into(), arguments, range: node.range() }
    }

    fn has_errors(&self, range: TextRange) -> bool {
        let errors = &self.file.syntax_errors;
        let (before, after) = errors.split_at(errors.partition_point(|e| e.start < range.start));
        // Errors do not nest, except in the root, which comes first.
        after.first().is_some_and(|error| error.start <= range.end)
            || before.first().into_iter().chain(before.last()).any(|error| error.end > range.start)
    }
}

fn returns_nothing(method: &MethodDecl) -> bool {
    match &method.returns {
        None => method.kind != MethodKind::Lambda,
        Some(ty) => method.modifiers.has(Modifiers::ASYNC) && ty.args.is_empty(),
    }
}

pub(super) fn modifier(keyword: &str) -> Modifiers {
    match keyword {
        "public" => Modifiers::PUBLIC,
        "protected" => Modifiers::PROTECTED,
        "private" => Modifiers::PRIVATE,
        "static" => Modifiers::STATIC,
        "final" | "readonly" | "sealed" => Modifiers::FINAL,
        "abstract" => Modifiers::ABSTRACT,
        "virtual" => Modifiers::VIRTUAL,
        "override" => Modifiers::OVERRIDE,
        "volatile" => Modifiers::VOLATILE,
        "synchronized" => Modifiers::SYNCHRONIZED,
        "async" => Modifiers::ASYNC,
        "partial" => Modifiers::PARTIAL,
        "native" | "extern" => Modifiers::NATIVE,
        "const" => Modifiers::CONST | Modifiers::FINAL | Modifiers::STATIC,
        _ => Modifiers::NONE,
    }
}
