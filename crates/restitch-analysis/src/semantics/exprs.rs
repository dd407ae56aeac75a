//! The types of expressions other than calls.

use restitch_core::Language;
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Name, StmtKind, UnaryOp};

use super::inference::agreed;
use super::lookup::Found;
use super::{Semantics, Target};
use crate::dialect::Dialect;
use crate::{Class, Fact, Trait, Type, TypeId};

pub(crate) type Meaning = (Type, Target);

impl Semantics<'_> {
    /// `expected` types what has no type of its own: `new()`, `out var x`, `[1, 2]`.
    pub(super) fn read_expr(&mut self, expr: ExprId, expected: &Type) -> Type {
        let file = self.file;
        let meaning = match &file[expr].kind {
            ExprKind::Name(name) => self.read_name(expr, *name),
            ExprKind::Member { object, name, conditional } => {
                self.read_member(expr, *object, *name, *conditional)
            }
            ExprKind::Type(written) => (self.resolve(written), Target::Type),
            ExprKind::Call(call) => self.read_call(expr, call, expected),
            ExprKind::New(new) => self.read_new(expr, new, expected),
            ExprKind::ConstructorCall { base, args } => {
                let ty = if *base { self.base_type() } else { self.project.this_type(self.owner) };
                (Type::UNKNOWN, self.read_construction(expr, &ty, args))
            }
            ExprKind::Index { object, args, .. } => self.read_index(expr, *object, args),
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
                self.enclosing_types()
                    .find(named)
                    .map(|ty| self.project.this_type(ty))
                    .unwrap_or_default()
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
                let params = self.function(expected).map(|it| it.params).unwrap_or_default();
                self.read_lambda(*method, &params);
                Type::UNKNOWN
            }
            ExprKind::Invoke { callee, .. } => {
                self.read_children(expr.into());
                self.result_of_invoking(self.type_of(*callee))
            }
            ExprKind::Switch(switch) => {
                self.read_switch(switch);
                let values =
                    switch.cases.iter().filter_map(|case| match file[*case.body.last()?].kind {
                        StmtKind::Yield(value)
                            if !self.is_null(value)
                                && !matches!(file[value].kind, ExprKind::Throw(_)) =>
                        {
                            Some(self.type_of(value).clone())
                        }
                        StmtKind::Yield(_) | StmtKind::Throw(_) => None,
                        _ => Some(Type::UNKNOWN),
                    });
                agreed(values)
            }
            other => {
                self.read_children(expr.into());
                match other {
                    ExprKind::Array { ty: Some(written), .. } => self.resolve(written),
                    ExprKind::Array { items, .. } => expected.clone().or_else(|| {
                        // C#'s `new[] { a, b }`, but not `[a, b]`, which may be any collection.
                        let element = agreed(items.iter().map(|&it| self.type_of(it).clone()));
                        if file.text(expr).starts_with("new") {
                            Type::new(self.basics.array, vec![element])
                        } else {
                            Type::UNKNOWN
                        }
                    }),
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
            Shift if both_values => self.promoted(left.class, left.class).map_or(left, Type::from),
            _ => match self.promoted(left.class, right.class) {
                Some(class) => class.into(),
                None if !both_values => Type::UNKNOWN,
                None if left.class == self.basics.int => right,
                None => left,
            },
        }
    }

    fn read_name(&mut self, expr: ExprId, name: Name) -> Meaning {
        // In Java a field may share its name with a method.
        let is_field = |(_, found): &(Type, Found)| match (self.file.language(), found.target) {
            (Language::Java, Target::Library(id)) => {
                self.project.library().member(id).has(Fact::Property) || !found.matches.is_empty()
            }
            (Language::Java | Language::CSharp, _) => true,
        };
        let field = self
            .implicit_holders(name)
            .filter_map(|it| self.find_value(&it, name, &[]))
            .find(is_field);
        if let Some((ty, found)) = field {
            return (ty, self.record(expr, found));
        }
        match self.project.resolve_class(self.scope(), name, 0) {
            Class::Foreign(_) => Meaning::default(),
            class => (class.into(), Target::Type),
        }
    }

    fn read_member(
        &mut self,
        expr: ExprId,
        object: ExprId,
        name: Name,
        conditional: bool,
    ) -> Meaning {
        let holder = self.read_receiver(object, conditional);
        if let Some((ty, found)) = self.find_value(&holder, name, &[]) {
            return (ty, self.record(expr, found));
        }
        if let Some((ty, found)) = self.find_extension_property(&holder, object, name) {
            return (ty, self.record(expr, found));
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
            _ if self.exprs.contains_key(&expr) => None,
            ExprKind::Name(name) => Some(name.to_string()),
            ExprKind::Member { object, name, .. } => {
                Some(format!("{}.{name}", self.dotted_name(object)?))
            }
            _ => None,
        }
    }

    pub(super) fn read_receiver(&mut self, object: ExprId, conditional: bool) -> Type {
        if self.read_expr(object, &Type::UNKNOWN).class == self.basics.nullable && conditional {
            self.unwrapped.insert(object);
        }
        self.receiver_type(object)
    }

    pub(super) fn enclosing_types(&self) -> impl Iterator<Item = TypeId> {
        std::iter::successors(Some(self.owner), |&ty| self.project[ty].outer)
    }

    fn base_type(&self) -> Type {
        self.project[self.owner].supertypes.first().cloned().unwrap_or_default()
    }
}
