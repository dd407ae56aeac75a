//! What can be read and assigned: locals, fields, properties, array cells and indexers.

use restitch_core::Language;
use restitch_ir::{Arg, ExprId, ExprKind, FieldKind, Literal, LocalId, Modifiers, Name};
use smallvec::SmallVec;

use super::Builder;
use super::calls::Callee;
use crate::body::{Argument, CallForm, Op, Place, Value, Var};
use crate::ids::NO_CLASS;
use crate::semantics::ForeignUse;
use crate::{Class, FieldId, Handover, MethodId, Target};

/// An assignable expression whose object and indices have been evaluated.
pub(super) enum Location {
    Local(LocalId),
    Field(Place),
    Element {
        array: Var,
        index: Option<Var>,
    },
    Accessor(Accessor),
    /// The target of a deconstruction, a discard, or what the graph cannot follow.
    Other,
}

/// A property or indexer that may run code.
pub(super) struct Accessor {
    target: Target,
    name: Name,
    receiver: Option<Argument>,
    args: SmallVec<[Argument; 2]>,
    is_direct: bool,
}

impl Builder<'_> {
    pub(super) fn location(&mut self, expr: ExprId) -> Location {
        let (file, expr) = (self.file, self.file.peel(expr));
        match file[expr].kind {
            ExprKind::Local(local) | ExprKind::Declare(local) => Location::Local(local),
            ExprKind::Name(name) => self.member(expr, None, name, false),
            ExprKind::Member { object, name, conditional } => {
                self.member(expr, Some(object), name, conditional)
            }
            ExprKind::Index { object, ref args, conditional } => {
                self.indexed(expr, object, args, conditional)
            }
            _ => Location::Other,
        }
    }

    pub(super) fn read(&mut self, expr: ExprId, location: &Location) -> Var {
        match *location {
            Location::Local(local) => self.read_local(expr, local),
            Location::Field(from) => self.compute(expr, |to| Op::Load { to, from }),
            Location::Element { array, index } => {
                self.compute(expr, |to| Op::LoadElement { to, array, index })
            }
            Location::Accessor(ref accessor) => {
                let target = self.accessor_target(accessor.target, |field| field.getter);
                let form = if accessor.is_direct { CallForm::Direct } else { CallForm::Property };
                let args = accessor.args.clone();
                self.emit_call(
                    expr,
                    Callee::new(target, accessor.name, form, accessor.receiver),
                    args,
                )
            }
            Location::Other => self.constant(expr, Value::Opaque),
        }
    }

    /// `source` is the expression that gave `value`.
    pub(super) fn write(&mut self, expr: ExprId, location: &Location, value: Var, source: ExprId) {
        match *location {
            Location::Local(local) => self.write_local(expr, local, value),
            Location::Field(to) => self.emit(expr, Op::Store { to, value }),
            Location::Element { array, index } => {
                self.emit(expr, Op::StoreElement { array, index, value });
            }
            Location::Accessor(Accessor { target, name, receiver, ref args, .. }) => {
                let target = self.accessor_target(target, |field| field.setter);
                let args = args.iter().copied().chain([self.argument(source, value)]).collect();
                self.emit_call(expr, Callee::new(target, name, CallForm::Setter, receiver), args);
            }
            Location::Other => match &self.file[self.file.peel(expr)].kind {
                ExprKind::Discard => {}
                ExprKind::Tuple(parts) => {
                    for &part in parts {
                        let unknown = self.constant(part, Value::Unknown);
                        self.store(part, unknown);
                    }
                }
                _ => {
                    self.constant(expr, Value::Opaque);
                    self.hand_over(expr, value, Handover::Kept);
                }
            },
        }
    }

    pub(super) fn store(&mut self, target: ExprId, value: Var) {
        let location = self.location(target);
        self.write(target, &location, value, target);
    }

    /// A name or member access that is read.
    pub(super) fn read_member(&mut self, expr: ExprId, object: Option<ExprId>, name: Name) -> Var {
        let constant = match self.semantics.target(expr) {
            Target::Type => Some(Value::NotNull),
            Target::Field(field) => self.constant_value(field),
            Target::Unknown => self.looks_constant(object, name).then_some(Value::Constant(name)),
            _ => None,
        };
        if let Some(value) = constant {
            return self.constant(expr, value);
        }
        let location = self.location(expr);
        self.read(expr, &location)
    }

    /// The member `name` of an object of `class`, as a pattern or an initialiser names it.
    pub(super) fn member_of(&self, object: Argument, name: Name) -> Location {
        let found = self.semantics.find_field(&object.class.into(), name);
        self.resolved_member(found.map_or(Target::Unknown, |it| it.1), Some(object), name, false)
    }

    fn member(
        &mut self,
        expr: ExprId,
        object: Option<ExprId>,
        name: Name,
        conditional: bool,
    ) -> Location {
        let target = self.semantics.target(expr);
        let receiver = self.receiver(expr, object, conditional);
        let mut location = self.resolved_member(target, receiver, name, self.is_super(object));
        if let Location::Field(place @ Place { field: None, .. }) = &mut location {
            if let (None, Some(class)) = (place.object, object) {
                place.owner = self.file.text(class).into();
            }
            let receiver = receiver.map_or(Class::Unknown, |it| it.class);
            place.absence = self.semantics.absence(ForeignUse { expr, receiver, name, args: &[] });
        }
        location
    }

    fn resolved_member(
        &self,
        target: Target,
        receiver: Option<Argument>,
        name: Name,
        is_direct: bool,
    ) -> Location {
        let runs_code = match target {
            Target::Field(field) => self.semantics.project[field].kind == FieldKind::Property,
            Target::Library(_) => true,
            _ => false,
        };
        if runs_code {
            let args = SmallVec::new();
            return Location::Accessor(Accessor { target, name, receiver, args, is_direct });
        }
        Location::Field(self.place(target, receiver, name))
    }

    pub(super) fn place(&self, target: Target, receiver: Option<Argument>, name: Name) -> Place {
        let project = self.semantics.project;
        let field = if let Target::Field(field) = target { Some(field) } else { None };
        let owner = field.map(|field| project[project.owner_of_field(field)].qualified);
        Place {
            object: receiver.map(|it| it.var),
            name,
            owner: owner.unwrap_or(*NO_CLASS),
            field,
            absence: None,
        }
    }

    fn indexed(
        &mut self,
        expr: ExprId,
        object: ExprId,
        args: &[Arg],
        conditional: bool,
    ) -> Location {
        let array = self.object(object, conditional);
        let is_array = match self.file.language() {
            Language::Java => true,
            Language::CSharp => self.semantics.class_of(object) == self.semantics.basics().array,
        };
        let mut index = |arg: &Arg| {
            let var = self.unboxed(arg.value);
            self.argument(arg.value, var)
        };
        let args: SmallVec<[Argument; 2]> = args.iter().map(&mut index).collect();
        if is_array {
            return Location::Element { array, index: (args.len() == 1).then(|| args[0].var) };
        }
        Location::Accessor(Accessor {
            target: self.semantics.target(expr),
            name: "this[]".into(),
            receiver: Some(self.argument(object, array)),
            args,
            is_direct: self.is_super(Some(object)),
        })
    }

    fn accessor_target(
        &self,
        target: Target,
        pick: fn(&restitch_ir::FieldDecl) -> Option<restitch_ir::MethodIdx>,
    ) -> Target {
        let Target::Field(field) = target else { return target };
        let body = pick(&self.semantics.project[field]);
        body.map_or(target, |index| Target::Method(MethodId { file: field.file, index }))
    }

    /// Of an enum member, or a static final number or text. A constant flag is a build's setting,
    /// and so stays unknown.
    fn constant_value(&self, field: FieldId) -> Option<Value> {
        let (project, decl) = (self.semantics.project, &self.semantics.project[field]);
        if decl.kind == FieldKind::EnumConstant {
            return Some(Value::Constant(decl.name));
        }
        let is_fixed =
            decl.modifiers.has(Modifiers::STATIC) && decl.modifiers.has(Modifiers::FINAL);
        let (file, value) = (project.file(field.file), decl.initializer.filter(|_| is_fixed)?);
        match file[value].kind {
            ExprKind::Literal(literal @ (Literal::Int(_) | Literal::String | Literal::Char)) => {
                Some(super::exprs::literal_value(file, value, literal))
            }
            _ => None,
        }
    }

    /// `Level.DEBUG`, where `Level` is not known.
    fn looks_constant(&self, object: Option<ExprId>, name: Name) -> bool {
        let is_named_class = |object: ExprId| {
            self.semantics.target(object) == Target::Type
                || self.semantics.class_of(object) == Class::Unknown
        };
        match self.file.language() {
            Language::Java => {
                object.is_some_and(is_named_class) && !name.contains(char::is_lowercase)
            }
            Language::CSharp => false,
        }
    }
}
