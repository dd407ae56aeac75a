//! The types of expressions other than calls.

use restitch_core::Language;
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Name, UnaryOp};

use super::{Semantics, Target};
use crate::dialect::Dialect;
use crate::{Class, Fact, Trait, Type, TypeId};

pub(crate) type Meaning = (Type, Target);

impl Semantics<'_> {
    /// `expected` types what has no type of its own: `new()`, `out var x`, `[1, 2]`.
    pub(super) fn read_expr(&mut self, expr: ExprId, expected: &Type) -> Type {
        let file = self.file;
        let meaning = match &file[expr].kind {
            ExprKind::Name(name) => self.read_name(*name),
            ExprKind::Member { object, name, .. } => self.read_member(*object, *name),
            ExprKind::Type(written) => (self.resolve(written), Target::Type),
            ExprKind::Call(call) => self.read_call(call),
            ExprKind::New(new) => self.read_new(new, expected),
            ExprKind::ConstructorCall { base, args } => {
                let ty = if *base { self.base_type() } else { self.this_type(self.owner) };
                (Type::UNKNOWN, self.read_construction(&ty, args))
            }
            ExprKind::Index { object, args, .. } => self.read_index(*object, args),
            _ => (self.read_operation(expr, expected), Target::Unknown),
        };
        let ty = meaning.0.clone();
        if !ty.is_unknown() || meaning.1 != Target::Unknown {
            self.exprs.insert(expr, meaning);
        }
        ty
    }

    fn read_operation(&mut self, expr: ExprId, expected: &Type) -> Type {
        let (file, unknown) = (self.file, &Type::UNKNOWN);
        match &file[expr].kind {
            ExprKind::Literal(literal) => self.literal_type(expr, *literal),
            ExprKind::Local(local) => self.local_type(*local),
            ExprKind::Declare(local) => self.declare(*local, expected),
            ExprKind::This(qualifier) => {
                let named =
                    |&ty: &TypeId| qualifier.is_none_or(|name| self.project[ty].name == name);
                self.enclosing_types().find(named).map(|ty| self.this_type(ty)).unwrap_or_default()
            }
            ExprKind::Super => self.base_type(),
            ExprKind::Paren(inner) => self.read_expr(*inner, expected),
            ExprKind::Unary { op: UnaryOp::Other, operand } => {
                self.read_expr(*operand, unknown);
                Type::UNKNOWN
            }
            ExprKind::Unary { operand, .. } => self.read_expr(*operand, unknown),
            ExprKind::Binary { op, left, right } => {
                let left = self.read_expr(*left, unknown);
                let right = self.read_expr(*right, &left);
                self.binary_type(*op, left, right)
            }
            ExprKind::Assign { target, value, .. } => {
                let ty = self.read_expr(*target, unknown);
                let value = self.read_expr(*value, &ty);
                ty.or_else(|| value)
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                self.read_expr(*condition, unknown);
                let (then, otherwise) =
                    (self.read_expr(*then, expected), self.read_expr(*otherwise, expected));
                if self.project.is_subclass(then.class, otherwise.class) {
                    otherwise
                } else {
                    then.or_else(|| otherwise)
                }
            }
            ExprKind::Cast { ty, value } | ExprKind::As { ty, value } => {
                self.read_expr(*value, unknown);
                self.resolve(ty)
            }
            ExprKind::Is { value, pattern } => {
                let tested = self.read_expr(*value, unknown);
                self.read_pattern(pattern, &tested);
                self.basics.boolean.into()
            }
            ExprKind::Await(task) => {
                let task = self.read_expr(*task, unknown);
                if self.project.has_trait(task.class, Trait::Task) {
                    task.arg(0)
                } else {
                    Type::UNKNOWN
                }
            }
            ExprKind::Lambda(method) => {
                self.read_method(*method);
                Type::UNKNOWN
            }
            ExprKind::Switch(switch) => {
                self.read_switch(switch);
                Type::UNKNOWN
            }
            other => {
                self.read_children(expr.into());
                match other {
                    ExprKind::Array { ty: Some(written), .. } => self.resolve(written),
                    ExprKind::Array { .. } => expected.clone(),
                    ExprKind::Interpolated(_) => self.basics.string.into(),
                    ExprKind::TypeOf(written) => {
                        let name = Dialect::of(file.language()).class_literal;
                        let class = self.project.library().find(file.language(), name.into());
                        Type::new(
                            class.map_or(Class::Unknown, Class::Library),
                            vec![self.resolve(written)],
                        )
                    }
                    _ => Type::UNKNOWN,
                }
            }
        }
    }

    fn literal_type(&self, expr: ExprId, literal: Literal) -> Type {
        let suffix = || self.file.text(expr).bytes().last().map(|last| last.to_ascii_lowercase());
        let class = match literal {
            Literal::Null | Literal::Default => Class::Unknown,
            Literal::Bool(_) => self.basics.boolean,
            // C#'s `2u` and `3000000000` are unsigned.
            Literal::Int(_) if self.file.text(expr).contains(['u', 'U']) => Class::Unknown,
            Literal::Int(value) if value > 1 << 31 && suffix() != Some(b'l') => Class::Unknown,
            Literal::Int(_) if suffix() == Some(b'l') => self.basics.long,
            Literal::Int(_) => self.basics.int,
            Literal::Number => match suffix() {
                Some(b'f') => self.project.resolve_class(self.scope(), "float".into(), 0),
                Some(b'm') => self.project.resolve_class(self.scope(), "decimal".into(), 0),
                Some(b'l' | b')') => Class::Unknown,
                _ => self.basics.double,
            },
            Literal::Char => self.basics.character,
            Literal::String => self.basics.string,
        };
        class.into()
    }

    fn binary_type(&self, op: BinaryOp, left: Type, right: Type) -> Type {
        use BinaryOp::*;
        let either = |class: Class| left.class == class || right.class == class;
        let both_values =
            [&left, &right].iter().all(|ty| self.project.has_trait(ty.class, Trait::Value));
        match op {
            And | Or | Eq | Ne | Lt | Le | Gt | Ge => self.basics.boolean.into(),
            Coalesce if left.class == self.basics.nullable => right,
            Coalesce => left.or_else(|| right),
            Add if either(self.basics.string) => self.basics.string.into(),
            _ if !both_values => Type::UNKNOWN,
            _ if left.class == self.basics.character => self.basics.int.into(),
            Shift => left,
            _ if either(self.basics.double) => self.basics.double.into(),
            _ if left.class == self.basics.int && right.class != self.basics.character => right,
            _ => left,
        }
    }

    fn read_name(&self, name: Name) -> Meaning {
        let owners = self.enclosing_types().map(|owner| self.this_type(owner));
        let imported = self.project.static_imports(self.member.file, name);
        let holders = owners.chain(imported.into_iter().map(Type::from));
        // In Java a field may share its name with a method.
        let is_field = |(_, target): &Meaning| match (self.file.language(), *target) {
            (Language::Java, Target::Library(id)) => {
                self.project.library().member(id).has(Fact::Property)
            }
            (Language::Java | Language::CSharp, _) => true,
        };
        if let Some(field) =
            holders.filter_map(|holder| self.find_field(&holder, name)).find(is_field)
        {
            return field;
        }
        match self.project.resolve_class(self.scope(), name, 0) {
            Class::Foreign(_) => Meaning::default(),
            class => (class.into(), Target::Type),
        }
    }

    fn read_member(&mut self, object: ExprId, name: Name) -> Meaning {
        let holder = self.read_receiver(object);
        if let Some(field) = self.find_field(&holder, name) {
            return field;
        }
        let class = if self.target(object) == Target::Type {
            self.project.nested_class(self.file.language(), holder.class, name)
        } else {
            let namespace = holder.is_unknown().then(|| self.dotted_name(object)).flatten();
            let qualified = namespace.map(|namespace| Name::from(&format!("{namespace}.{name}")));
            qualified.map(|qualified| self.project.resolve_class(self.scope(), qualified, 0))
        };
        match class {
            None | Some(Class::Foreign(_)) => Meaning::default(),
            Some(class) => (class.into(), Target::Type),
        }
    }

    /// `a.b.c`, if `expr` is only names that mean nothing else.
    fn dotted_name(&self, expr: ExprId) -> Option<String> {
        match self.file[expr].kind {
            _ if self.target(expr) != Target::Unknown => None,
            ExprKind::Name(name) => Some(name.to_string()),
            ExprKind::Member { object, name, .. } => {
                Some(format!("{}.{name}", self.dotted_name(object)?))
            }
            _ => None,
        }
    }

    pub(super) fn read_receiver(&mut self, object: ExprId) -> Type {
        self.read_expr(object, &Type::UNKNOWN)
    }

    pub(crate) fn find_field(&self, holder: &Type, name: Name) -> Option<Meaning> {
        let project = self.project;
        for &class in project.lineage(holder.class) {
            match class {
                Class::Project(owner) => {
                    let Some(field) = project.field_named(owner, name) else { continue };
                    let ty = self.seen_through(holder, class, project.field_type(field), &|_| None);
                    return Some((ty, Target::Field(field)));
                }
                Class::Library(owner) => {
                    if let Some(member) = self.select_library(owner, name, &[]) {
                        return Some(self.library_meaning(holder, member, &[], &[]));
                    }
                }
                _ => {}
            }
        }
        None
    }

    pub(super) fn enclosing_types(&self) -> impl Iterator<Item = TypeId> {
        std::iter::successors(Some(self.owner), |&ty| self.project[ty].outer)
    }

    fn this_type(&self, id: TypeId) -> Type {
        let params = self.project.type_decl(id).type_params.iter();
        Type::new(Class::Project(id), params.map(|&name| Class::Variable(name).into()).collect())
    }

    fn base_type(&self) -> Type {
        self.project[self.owner].supertypes.first().cloned().unwrap_or_default()
    }
}
