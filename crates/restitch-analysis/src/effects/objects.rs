//! What is certain about a value: its class at run time, that it is not null, who else can reach it.

use restitch_core::Language;
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, FieldKind, Literal, LocalId, MethodIdx, Modifiers, Node, StmtKind,
    TypeKind, UnaryOp,
};

use super::Location;
use crate::body::{Mark, Visit};
use crate::{
    Class, Fact, FieldId, FileId, LibraryMember, MethodId, Operand, Project, Semantics, Target,
    Trait, Type,
};

/// A collection, array or builder, as far as one can be told from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub(super) holder: Option<Holder>,
    pub(super) class: Class,
    /// It was made for its holder by a `fresh` constructor, so no other holder's is the same.
    pub is_fresh: bool,
    /// Fresh, and nothing outside its method sees it before it is returned.
    pub is_confined: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Holder {
    Variable(FileId, LocalId),
    Field(FieldId),
}

impl Object {
    pub(super) fn any(class: Class) -> Self {
        Self { holder: None, class, is_fresh: false, is_confined: false }
    }

    pub(super) fn variable(&self) -> Option<(FileId, LocalId)> {
        if let Some(Holder::Variable(file, local)) = self.holder {
            Some((file, local))
        } else {
            None
        }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.holder.is_some() && self.holder == other.holder
    }

    pub(super) fn may_alias(&self, project: &Project, other: &Self) -> bool {
        let are_apart = self.is_confined || other.is_confined || (self.is_fresh && other.is_fresh);
        let excludes = |a: Class, b: Class| {
            project.has_trait(a, Trait::NonVirtual)
                && matches!(b, Class::Library(_))
                && !project.is_subclass(a, b)
        };
        !are_apart && !excludes(self.class, other.class) && !excludes(other.class, self.class)
    }
}

impl Location {
    /// The contents of an object that nothing holds.
    pub(super) fn is_temporary(&self) -> bool {
        matches!(self, Self::Contents(object) if object.is_fresh && object.holder.is_none())
    }
}

impl Project {
    /// A number, string or other library value that nothing can change, or a simple enum.
    pub fn is_plain(&self, ty: &Type) -> bool {
        match ty.class {
            Class::Library(id) => {
                let is_value = self.has_trait(ty.class, Trait::Value)
                    || self.has_trait(ty.class, Trait::Immutable)
                        && self.subclasses(ty.class).is_empty();
                let is_nullable = ty.class == self.basics(Language::CSharp).nullable;
                (is_value
                    && self.library().ty(id).params.is_empty()
                    && !self.has_trait(ty.class, Trait::Lock))
                    || (is_nullable && self.is_plain(&ty.arg(0)))
            }
            Class::Project(id) => {
                self.type_decl(id).kind == TypeKind::Enum
                    && self.type_decl(id).supertypes.is_empty()
                    && self.subclasses(ty.class).is_empty()
                    && self.methods_named(id, "toString".into()).is_empty()
            }
            Class::Unknown | Class::Variable(_) | Class::Foreign(_) => false,
        }
    }

    /// Whether the project holds every class that an object of `class` can have.
    pub fn is_closed(&self, class: Class) -> bool {
        let Class::Project(id) = class else { return false };
        let is_closed = |id| {
            let decl = self.type_decl(id);
            let is_exported = decl.modifiers.has(Modifiers::PUBLIC | Modifiers::PROTECTED);
            let is_final = decl.modifiers.has(Modifiers::FINAL)
                || match self.file(self[id].parts[0].0).language() {
                    Language::Java => decl.is_record,
                    Language::CSharp => false,
                };
            match decl.kind {
                TypeKind::Struct | TypeKind::Enum => true,
                TypeKind::Class => is_final || !is_exported,
                // A lambda or a proxy can implement it.
                TypeKind::Interface | TypeKind::Delegate => false,
            }
        };
        is_closed(id) && self.subclasses(class).iter().copied().all(is_closed)
    }
}

impl Semantics<'_> {
    /// Whether the value of `expr` is [plain](Project::is_plain), whichever branch of it gives it.
    pub fn is_plain(&self, expr: ExprId) -> bool {
        let expr = self.file.peel(expr);
        match self.file[expr].kind {
            ExprKind::Literal(literal) => literal != Literal::Default,
            ExprKind::Conditional { then: left, otherwise: right, .. }
            | ExprKind::Binary { op: BinaryOp::Coalesce, left, right } => {
                self.is_plain(left) && self.is_plain(right)
            }
            ExprKind::Binary { left, right, .. } => match self.file.language() {
                Language::Java => true,
                Language::CSharp => {
                    self.has_builtin_operators(left) && self.has_builtin_operators(right)
                }
            },
            ExprKind::Local(local) if self.file[local].ty.is_none() => {
                self.project.is_plain(self.type_of(expr))
                    && self.earlier_value(expr).is_none_or(|value| self.is_plain(value))
            }
            _ => self.project.is_plain(self.type_of(expr)),
        }
    }

    /// Whether an operator with this operand means what the language says.
    pub fn has_builtin_operators(&self, operand: ExprId) -> bool {
        match (self.file.language(), self.class_of(operand)) {
            (Language::Java, _) | (Language::CSharp, Class::Library(_) | Class::Variable(_)) => {
                true
            }
            (Language::CSharp, class @ Class::Project(_)) => {
                self.project.lineage(class).iter().all(|&above| match above {
                    Class::Project(id) => !self
                        .project
                        .declares_operator(id, |name| name != "implicit" && name != "explicit"),
                    other => matches!(other, Class::Library(_)),
                })
            }
            (Language::CSharp, Class::Unknown | Class::Foreign(_)) => self.is_plain(operand),
        }
    }

    /// Whether the library's own code answers calls on `expr`: it is no subclass, wrapper or view.
    pub fn is_stock(&self, expr: ExprId) -> bool {
        let class = self.class_of(expr);
        let is_exact = matches!(class, Class::Library(_))
            && self.project.has_trait(class, Trait::NonVirtual)
            && self.project.subclasses(class).is_empty();
        is_exact || self.is_plain(expr) || self.object(expr).is_fresh
    }

    pub fn is_never_null(&self, expr: ExprId) -> bool {
        let expr = self.file.peel(expr);
        self.cannot_be_null(expr) || self.has_passed_null_test(expr)
    }

    /// Whether `expr` is a variable that is never assigned, and null cannot get past a test to it.
    fn has_passed_null_test(&self, expr: ExprId) -> bool {
        let ExprKind::Local(local) = self.file[expr].kind else { return false };
        let variables = self.variables();
        let mentions = self.mentions_of(local);
        let tested = |condition| {
            let (operand, for_null) = self.null_test(condition)?;
            matches!(self.file[operand].kind, ExprKind::Local(it) if it == local)
                .then_some(for_null)
        };
        let is_tested = |it: &(ExprId, _)| matches!(variables.parents.get(&it.0), Some(&Node::Expr(test)) if tested(test).is_some());
        let method =
            mentions.iter().find(|it| it.0 == expr).filter(|_| mentions.iter().any(is_tested));
        let Some(map) = method.and_then(|it| self.source_map(it.1)) else { return false };
        variables.is_fixed(local)
            && self.has_builtin_operators(expr)
            && map.is_established(expr.into(), |mark| match mark {
                Mark::Finds(condition, outcome) if tested(condition) == Some(!outcome) => {
                    Visit::Turn
                }
                _ => Visit::GoOn,
            })
    }

    fn cannot_be_null(&self, expr: ExprId) -> bool {
        match (&self.file[expr].kind, self.target(expr)) {
            (ExprKind::Literal(literal), _) => !matches!(literal, Literal::Null | Literal::Default),
            (ExprKind::Conditional { then, otherwise, .. }, _) => {
                self.is_never_null(*then) && self.is_never_null(*otherwise)
            }
            (ExprKind::Binary { op: BinaryOp::Coalesce, right, .. }, _) => {
                self.is_never_null(*right)
            }
            (ExprKind::Binary { .. }, _) => match self.file.language() {
                Language::Java => true,
                Language::CSharp => self.is_plain(expr) && !self.has_nullable_part(expr),
            },
            (ExprKind::Unary { op, operand }, _) if *op != UnaryOp::Other => {
                match self.file.language() {
                    Language::Java => true,
                    Language::CSharp => self.is_never_null(*operand),
                }
            }
            (ExprKind::New(_), _) => self.class_of(expr) != self.basics().nullable,
            (
                ExprKind::Array { .. }
                | ExprKind::This(_)
                | ExprKind::Super
                | ExprKind::Interpolated(_)
                | ExprKind::Lambda(_)
                | ExprKind::MethodRef { .. }
                | ExprKind::TypeOf(_),
                _,
            )
            | (_, Target::Type) => true,
            _ if self.is_conditional(expr) => false,
            (_, Target::Field(field)) if self.project[field].ty.nullable => false,
            (ExprKind::Local(local), _)
                if self.file[*local].ty.as_ref().is_some_and(|it| it.nullable) =>
            {
                false
            }
            (ExprKind::Local(local), _)
                if self.file[*local].ty.is_none() && self.earlier_value(expr).is_some() =>
            {
                self.earlier_value(expr).is_some_and(|value| self.is_never_null(value))
            }
            _ if self.project.has_trait(self.class_of(expr), Trait::Value) => true,
            (ExprKind::Local(_), _) => {
                self.earlier_value(expr).is_some_and(|it| self.is_never_null(it))
            }
            (_, Target::Field(field)) => {
                self.project[field].kind == FieldKind::EnumConstant
                    || self.project.is_constant(field)
                    || (self.project[field].initializer.is_some() && self.object(expr).is_fresh)
            }
            (_, Target::Library(id)) => {
                self.gives_something(expr, self.project.library().member(id))
            }
            _ => false,
        }
    }

    /// The object that `expr` gives, or that it is a view of.
    pub fn object(&self, expr: ExprId) -> Object {
        let (expr, class) = (self.file.peel(expr), self.class_of(expr));
        let holder = match (&self.file[expr].kind, self.target(expr)) {
            _ if self.is_creation(expr) => {
                return Object { holder: None, class, is_fresh: true, is_confined: true };
            }
            (ExprKind::Local(local), _) => Holder::Variable(self.member.file, *local),
            (ExprKind::Name(_) | ExprKind::Member { .. }, Target::Field(field)) => {
                Holder::Field(field)
            }
            (_, Target::Library(id)) => {
                let member = self.project.library().member(id);
                return match self.receiver(expr).map(|it| self.object(it)) {
                    Some(whole) if member.has(Fact::Returns(Operand::This)) => whole,
                    Some(whole) if self.gives_view(member) => {
                        Object { holder: whole.holder, ..Object::any(class) }
                    }
                    _ => Object::any(class),
                };
            }
            _ => return Object::any(class),
        };
        if let Some(&known) = self.variables().objects.borrow().get(&holder) {
            return known;
        }
        let unknown = Object { holder: Some(holder), ..Object::any(class) };
        let object = match (holder, self.earlier_value(expr)) {
            (Holder::Field(field), _) => {
                Object { is_fresh: self.holds_only_fresh(field), ..unknown }
            }
            (Holder::Variable(_, local), Some(value)) if self.is_creation(value) => {
                Object { is_fresh: true, is_confined: self.is_confined(local), ..unknown }
            }
            (_, Some(value)) => {
                Some(self.object(value)).filter(|it| it.holder.is_some()).unwrap_or(unknown)
            }
            (_, None) => unknown,
        };
        self.variables().objects.borrow_mut().insert(holder, object);
        object
    }

    /// The [only value](Self::only_value) of the variable that `expr` reads.
    pub(super) fn earlier_value(&self, expr: ExprId) -> Option<ExprId> {
        let ExprKind::Local(local) = self.file[expr].kind else { return None };
        self.only_value(local)
            .filter(|&value| self.file.range(value).end <= self.file.range(expr).start)
    }

    /// What a call, property or indexer is applied to, unless that is a type.
    pub(super) fn receiver(&self, expr: ExprId) -> Option<ExprId> {
        let receiver = match &self.file[expr].kind {
            ExprKind::Call(call) => call.receiver?,
            ExprKind::Member { object, .. } | ExprKind::Index { object, .. } => *object,
            _ => return None,
        };
        (self.target(receiver) != Target::Type).then_some(receiver)
    }

    /// Whether the compiler may choose an extension method of the project for this call, where
    /// library facts do not tell its overloads apart.
    pub fn may_be_extension(&self, expr: ExprId) -> bool {
        let (ExprKind::Call(call), Some(receiver)) = (&self.file[expr].kind, self.receiver(expr))
        else {
            return false;
        };
        self.project.extends(self.class_of(receiver), call.name)
    }

    /// Whether `expr` is a link of a chain at or after a `?.`.
    pub fn is_conditional(&self, expr: ExprId) -> bool {
        let is_marked = match &self.file[expr].kind {
            ExprKind::Call(call) => call.conditional,
            ExprKind::Member { conditional, .. } | ExprKind::Index { conditional, .. } => {
                *conditional
            }
            _ => false,
        };
        is_marked || self.receiver(expr).is_some_and(|before| self.is_conditional(before))
    }

    fn has_nullable_part(&self, operation: ExprId) -> bool {
        let ExprKind::Binary { left, right, .. } = self.file[operation].kind else { return false };
        let class = self.class_of(operation);
        class != self.basics().string
            && class != self.basics().boolean
            && !(self.is_never_null(left) && self.is_never_null(right))
    }

    /// A string made from plain values, a new collection, or a stage of a pipeline.
    fn gives_something(&self, expr: ExprId, member: &LibraryMember) -> bool {
        let args = if let ExprKind::Call(call) = &self.file[expr].kind { &*call.args } else { &[] };
        let string = self.basics().string;
        let is_text = Class::Library(member.owner) == string
            && member.returns.class == string
            && (args.len() != 1
                || self.receiver(expr).is_some()
                || self.is_never_null(args[0].value) && self.is_plain(args[0].value));
        is_text
            || member.has(Fact::Fresh)
            || member.has(Fact::Returns(Operand::This))
            || member.has(Fact::View(Operand::This))
            || self.project.has_trait(member.returns.class, Trait::Lazy)
    }

    fn is_creation(&self, expr: ExprId) -> bool {
        match &self.file[expr].kind {
            // A collection expression makes what its target's type says.
            ExprKind::Array { .. } => {
                self.project.has_trait(self.class_of(expr), Trait::NonVirtual)
                    && matches!(self.class_of(expr), Class::Library(_))
            }
            ExprKind::New(new) if new.body.is_some() => false,
            _ => {
                !self.is_conditional(expr)
                    && self.library_member(expr).is_some_and(|it| it.has(Fact::Fresh))
            }
        }
    }

    /// Whether the result of `member` may give access to its receiver.
    fn gives_view(&self, member: &LibraryMember) -> bool {
        let result = &member.returns;
        member.has(Fact::View(Operand::This))
            || !(matches!(result.class, Class::Unknown | Class::Variable(_))
                || result.class == self.basics().array
                || member.has(Fact::Fresh)
                || self.project.is_plain(result))
    }

    /// Whether all code that can assign `field` is in sight, and gives it new collections.
    fn holds_only_fresh(&self, field: FieldId) -> bool {
        let (project, decl) = (self.project, &self.project[field]);
        let owner = project.owner_of_field(field);
        // An annotation may have a framework or a generated method assign it.
        let is_injected = !decl.annotations.is_empty()
            || !decl.modifiers.has(Modifiers::FINAL)
                && !project.type_decl(owner).annotations.is_empty();
        let is_sealed_off = decl.modifiers.has(Modifiers::FINAL | Modifiers::PRIVATE)
            && !decl.modifiers.has(Modifiers::VOLATILE | Modifiers::VIRTUAL | Modifiers::OVERRIDE)
            && matches!(decl.kind, FieldKind::Field | FieldKind::AutoProperty)
            && project[owner].parts.len() == 1;
        if is_injected || !is_sealed_off {
            return false;
        }
        let file = project.file(field.file);
        let is_fresh = |value: ExprId| {
            let method =
                file.method_at(file.range(value)).map(|index| MethodId { file: field.file, index });
            method
                .is_some_and(|method| Semantics::of(project, method).is_creation(file.peel(value)))
        };
        let stores = project.stores_in(field.file);
        let mut values = stores
            .get(&decl.name)
            .into_iter()
            .flatten()
            .copied()
            .chain(decl.initializer.map(Some))
            .peekable();
        values.peek().is_some() && values.all(|value| value.is_some_and(is_fresh))
    }

    fn is_confined(&self, local: LocalId) -> bool {
        if self.variables().referenced.contains(&local) {
            return false;
        }
        let home = self.file[local].method;
        let mut mentions = self.variables().mentions.get(&local).into_iter().flatten();
        mentions.all(|&(mention, method)| {
            self.runs_in_place(method, home) && self.stays(mention, method == home)
        })
    }

    /// Whether the code around `expr` uses its object without keeping it or passing it on.
    fn stays(&self, expr: ExprId, may_return: bool) -> bool {
        let parent = match self.variables().parents.get(&expr) {
            Some(&Node::Expr(parent)) => parent,
            Some(&Node::Stmt(stmt)) => {
                return match self.file[stmt].kind {
                    StmtKind::Return(_) => may_return,
                    StmtKind::ForEach { .. } | StmtKind::Expr(_) => true,
                    _ => false,
                };
            }
            None => return false,
        };
        let is_receiver = self.receiver(parent) == Some(expr);
        match (&self.file[parent].kind, self.library_member(parent)) {
            _ if self.file.peel(parent) != parent => self.stays(parent, may_return),
            _ if self.may_be_extension(parent) => false,
            // A method that is not called becomes a delegate.
            (ExprKind::Member { .. }, Some(member))
                if !member.has(Fact::Total) && !self.gives_view(member) =>
            {
                false
            }
            (_, Some(member)) if is_receiver => {
                // A map's entries write through to it.
                let has_entries = member.returns.args().iter().any(|it| !it.args().is_empty());
                let is_through =
                    self.gives_view(member) || member.has(Fact::Returns(Operand::This));
                !has_entries && (!is_through || self.stays(parent, may_return))
            }
            (ExprKind::Index { .. }, _) => {
                let user = self.variables().parents.get(&parent);
                is_receiver
                    && !matches!(user, Some(&Node::Expr(it)) if super::variables::referent(self.file, it).is_some())
            }
            (ExprKind::New(_), Some(member)) => member.has(Fact::Fresh),
            (ExprKind::Call(_), Some(member)) => {
                member.has(Fact::Pure)
                    && self.project.is_plain(&member.returns)
                    && self.receiver(parent).is_none_or(|it| self.is_plain(it))
            }
            _ => {
                self.class_of(parent) == self.basics().string
                    && matches!(self.file[parent].kind, ExprKind::Binary { .. })
            }
        }
    }

    /// Whether `method` is `home`, or a lambda that a pipeline in `home` uses up in one expression.
    fn runs_in_place(&self, method: MethodIdx, home: MethodIdx) -> bool {
        let parents = &self.variables().parents;
        let Some(outer) = self.file[method].parent.filter(|_| method != home) else {
            return method == home;
        };
        let is_lambda =
            |expr: ExprId| matches!(self.file[expr].kind, ExprKind::Lambda(it) if it == method);
        let call = parents.iter().find_map(|(&expr, &parent)| is_lambda(expr).then_some(parent));
        let Some(Node::Expr(call)) = call else { return false };
        self.library_member(call).is_some_and(|member| {
            member.has(Fact::Each) && (!self.gives_view(member) || self.stays(call, false))
        }) && self.runs_in_place(outer, home)
    }
}
