//! What is certain about a value: that nothing can change it, that it is not null.

use restitch_core::Language;
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, FieldKind, Literal, Modifiers, Node, TypeKind, UnaryOp,
};

use crate::body::{Mark, Visit};
use crate::{Class, Fact, LibraryMember, Operand, Project, Semantics, Target, Trait, Type};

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
            Class::Unknown | Class::Variable(_) | Class::Compiled(_) | Class::Foreign(_) => false,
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
                self.project.acting_lineage(class).all(|above| match above {
                    Class::Project(id) => !self
                        .project
                        .declares_operator(id, |name| name != "implicit" && name != "explicit"),
                    other => matches!(other, Class::Library(_)),
                })
            }
            (Language::CSharp, Class::Unknown | Class::Compiled(_) | Class::Foreign(_)) => {
                self.is_plain(operand)
            }
        }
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
}
