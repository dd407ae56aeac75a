//! Calls of the project's own code.

use restitch_core::Language;
use restitch_ir::{
    Arg, CONSTRUCTOR, ExprId, ExprKind, Literal, MethodKind, Modifiers, New, Node, Param, TypeKind,
    UnaryOp,
};

use super::{Effects, Location, Object, Reader, Unknown, operations_in};
use crate::body::CallForm;
use crate::{
    Class, Fact, FieldId, MethodId, Project, Semantics, Target, Trait, TypeId, argument_for,
};

impl Reader<'_> {
    pub(super) fn project_call(&mut self, expr: ExprId, method: MethodId) {
        let (args, receiver): (&[Arg], _) = match &self.file[expr].kind {
            ExprKind::Call(call) => (&call.args, call.receiver),
            ExprKind::New(new) => (&new.args, None),
            ExprKind::ConstructorCall { args, .. } => (args, None),
            _ => (&[], None),
        };
        let (file, decl) = (self.project.file(method.file), &self.project[method]);
        let skipped = usize::from(matches!(self.code.target(expr), Target::Extension(_)));
        let given = |position| match argument_for(file, decl, args, skipped, position) {
            _ if position < skipped => receiver,
            at => at.map(|at| args[at].value),
        };
        let operands: Vec<_> =
            (0..decl.params.len()).map(|at| given(at).map(|it| self.code.object(it))).collect();
        if receiver.is_some_and(|it| matches!(self.file[it].kind, ExprKind::Super)) {
            return self.run(method, &operands);
        }
        let class = receiver
            .map_or(Class::Project(self.project.owner_of(method)), |it| self.code.class_of(it));
        let is_exact = |at| {
            given(at).is_some_and(|it| {
                self.code.class_of(it) == self.project.param_type(method, at).class
            })
        };
        if !(0..decl.params.len()).all(is_exact) && self.project.may_be_overloaded(class, method) {
            self.unknown(Unknown::Unresolved);
        }
        self.dispatch(class, method, &operands);
        if decl.body.is_none() {
            self.suspect(decl.name.as_str(), self.code.receiver(expr));
        }
    }

    /// Runs `method`, and whatever may run in its place on an object of `class`.
    pub(super) fn dispatch(&mut self, class: Class, method: MethodId, operands: &[Option<Object>]) {
        let decl = &self.project[method];
        let is_virtual = decl.kind == MethodKind::Method
            && !decl.modifiers.has(Modifiers::FINAL)
            && match self.file.language() {
                Language::Java => !decl.modifiers.has(Modifiers::STATIC | Modifiers::PRIVATE),
                Language::CSharp => {
                    decl.modifiers
                        .has(Modifiers::VIRTUAL | Modifiers::OVERRIDE | Modifiers::ABSTRACT)
                        || self.project.type_decl(self.project.owner_of(method)).kind
                            == TypeKind::Interface
                }
            };
        if is_virtual {
            // A class may inherit its implementation of an interface from an unrelated one.
            let owner = self.project.type_decl(self.project.owner_of(method));
            if !self.project.is_closed(class) || owner.kind == TypeKind::Interface {
                self.unknown(Unknown::Dispatch);
            }
        }
        let form = if is_virtual { CallForm::Virtual } else { CallForm::Direct };
        match self.project.implementations(method, form) {
            Some(bodies) if is_virtual => bodies.for_each(|it| self.run(it, operands)),
            Some(_) => self.run(method, operands),
            None => self.unknown(Unknown::Budget),
        }
    }

    /// Runs this very body. `operands` are the objects that its parameters get.
    pub(super) fn run(&mut self, method: MethodId, operands: &[Option<Object>]) {
        let (project, decl) = (self.project, &self.project[method]);
        if decl.modifiers.has(Modifiers::STATIC) {
            self.initialize(project.owner_of(method));
        }
        (0..decl.params.len()).for_each(|at| self.convert(&project.param_type(method, at)));
        let Some(body) = decl.body else {
            let is_implied =
                decl.modifiers.has(Modifiers::ABSTRACT) || decl.kind == MethodKind::Constructor;
            if !is_implied {
                self.unknown(Unknown::Unresolved);
            }
            return;
        };
        // An annotation may have a framework put code around the method.
        let is_wrapped = decl.annotations.iter().any(|it| it.name != "Override");
        let is_partly_read = decl.has_errors
            || project.file(method.file).inactive.iter().any(|unread| unread.overlaps(decl.range));
        if decl.is_iterator || decl.modifiers.has(Modifiers::SYNCHRONIZED | Modifiers::ASYNC) {
            self.unknown(Unknown::Interleaving);
        } else if is_wrapped || is_partly_read {
            self.unknown(Unknown::Unresolved);
        }
        if self.bodies_left == 0 {
            return self.unknown(Unknown::Budget);
        }
        let code = Semantics::of(project, method);
        let mut effects = self.read_body(&code, body.into(), decl.range);
        let as_seen_here = |location: Location| match location {
            Location::Contents(object) => {
                let is_its = |param: &Param| object.variable() == Some((method.file, param.local));
                let position = decl.params.iter().position(is_its);
                // The parameter may have been given another object.
                let given =
                    position.and_then(|at| *operands.get(at)?).filter(|it| it.holder.is_some());
                [Some(location), given.map(Location::Contents)]
            }
            _ => [Some(location), None],
        };
        for accesses in [&mut effects.reads, &mut effects.writes] {
            let seen = accesses.keys().flat_map(|&it| as_seen_here(it)).flatten();
            *accesses = seen.map(|it| (it, self.at)).collect();
        }
        if matches!(decl.kind, MethodKind::Constructor | MethodKind::Initializer) {
            self.forget_construction(method, &mut effects);
        }
        self.absorb(effects);
    }

    /// Nothing else sees a new object yet, so what a constructor stores in `this` changes nothing.
    fn forget_construction(&self, method: MethodId, effects: &mut Effects) {
        let project = self.project;
        let is_set_once = |field: FieldId| {
            let modifiers = project[field].modifiers;
            project.owner_of_field(field) == project.owner_of(method)
                && modifiers.has(Modifiers::FINAL)
                && !modifiers.has(Modifiers::STATIC)
        };
        let initialised = |field: FieldId| {
            project[method].kind == MethodKind::Initializer
                && project[field].name == project[method].name
        };
        effects.writes.retain(|it, _| !matches!(*it, Location::Field(field) if is_set_once(field) || initialised(field)));
    }

    pub(super) fn creation(&mut self, expr: ExprId, new: &New) {
        let class = self.code.class_of(expr);
        let mut inner = Reader {
            at: self.at,
            depth: self.depth,
            bodies_left: self.bodies_left,
            is_surveying: self.is_surveying,
            ..Reader::new(self.code)
        };
        match (class, self.code.target(expr)) {
            (_, Target::Library(id)) => {
                let member = self.project.library().member(id);
                if member.has(Fact::Fresh) {
                    self.library_call(expr, member);
                } else {
                    self.unknown(Unknown::Unresolved);
                }
                if !new.initializers.is_empty() {
                    self.compare(&self.code.type_of(expr).arg(0));
                    self.may_throw();
                }
                return;
            }
            (Class::Project(id), target) if new.initializers.is_empty() => {
                inner.construct(expr, id, target)
            }
            _ => inner.unknown(Unknown::Unresolved),
        }
        // Which object a constructor writes to is not followed, so a write is no evidence.
        if !std::mem::take(&mut inner.found.writes).is_empty() {
            inner.unknown(Unknown::Implicit);
        }
        self.bodies_left = inner.bodies_left;
        self.absorb(inner.found);
    }

    fn construct(&mut self, expr: ExprId, id: TypeId, target: Target) {
        let project = self.project;
        self.initialize(id);
        if project.lineage(Class::Project(id)).len() > 1
            || !project.type_decl(id).annotations.is_empty()
        {
            return self.unknown(Unknown::Unresolved);
        }
        for method in project.methods_of(id) {
            match project[method].kind {
                MethodKind::Initializer if !project[method].modifiers.has(Modifiers::STATIC) => {
                    self.run(method, &[])
                }
                MethodKind::Finalizer => self.unknown(Unknown::Implicit),
                _ => {}
            }
        }
        match target {
            Target::Method(constructor) => self.project_call(expr, constructor),
            _ if project.methods_named(id, CONSTRUCTOR.into()).is_empty() => {}
            _ => self.unknown(Unknown::Unresolved),
        }
    }

    /// The first use of a class runs its static initialisers, so it matters when that comes.
    pub(super) fn initialize(&mut self, id: TypeId) {
        let has_begun = match self.file.language() {
            Language::Java => id == self.code.owner,
            // It may put off a class's field initialisers even while its methods run.
            Language::CSharp => false,
        };
        if !has_begun && self.project.initializers_with_code(id).next().is_some() {
            self.unknown(Unknown::Initializer);
        }
    }
}

impl Project {
    /// Whether the compiler has other methods to choose from, by rules that are only approximated.
    fn may_be_overloaded(&self, class: Class, method: MethodId) -> bool {
        let name = if self[method].kind == MethodKind::Constructor {
            CONSTRUCTOR.into()
        } else {
            self[method].name
        };
        let is_other =
            |&other: &MethodId| other != method && !self.overriders(other).contains(&method);
        self.lineage(class).iter().any(|above| match *above {
            Class::Project(id) => self.methods_named(id, name).iter().any(is_other),
            _ => true,
        })
    }

    /// The static initialisers of the type and its supertypes that do more than store constants and
    /// empty collections.
    pub fn initializers_with_code(&self, id: TypeId) -> impl Iterator<Item = MethodId> {
        let owners = self.lineage(Class::Project(id)).iter().filter_map(|class| match class {
            Class::Project(id) => Some(*id),
            _ => None,
        });
        let methods = owners.flat_map(|id| self.methods_of(id));
        methods.filter(|&method| {
            let decl = &self[method];
            let is_enum = self.type_decl(self.owner_of(method)).kind == TypeKind::Enum;
            match decl.kind {
                MethodKind::Initializer => {
                    (decl.modifiers.has(Modifiers::STATIC) || is_enum) && !self.only_stores(method)
                }
                MethodKind::Constructor => is_enum,
                _ => false,
            }
        })
    }

    fn only_stores(&self, initializer: MethodId) -> bool {
        let code = Semantics::of(self, initializer);
        let mut operations =
            self[initializer].body.into_iter().flat_map(|it| operations_in(code.file, it));
        operations.all(|node| {
            let Node::Expr(expr) = node else { return true };
            match (&code.file[expr].kind, code.target(expr)) {
                (_, Target::Type) => true,
                (ExprKind::Name(_), Target::Field(field))
                    if self[field].name == self[initializer].name =>
                {
                    true
                }
                (ExprKind::Name(_) | ExprKind::Member { .. }, Target::Field(field)) => {
                    self.is_constant(field)
                }
                (ExprKind::New(_) | ExprKind::Call(_), Target::Library(id)) => {
                    let member = self.library().member(id);
                    let is_value = self.is_plain(&Class::Library(member.owner).into());
                    member.has(Fact::Fresh)
                        || (is_value && (member.has(Fact::Pure) || member.name == CONSTRUCTOR))
                }
                (ExprKind::New(_), _) => {
                    self.is_plain(code.type_of(expr))
                        && matches!(code.class_of(expr), Class::Library(_))
                }
                (ExprKind::Member { object, .. }, _) => {
                    code.target(*object) == Target::Type && code.is_plain(*object)
                }
                (kind, _) => matches!(
                    kind,
                    ExprKind::Literal(_)
                        | ExprKind::Assign { .. }
                        | ExprKind::Binary { .. }
                        | ExprKind::Unary { op: UnaryOp::Negate, .. }
                        | ExprKind::Paren(_)
                        | ExprKind::Array { .. }
                        | ExprKind::TypeOf(_)
                ),
            }
        })
    }

    /// Whether the compiler puts the value of `field` in place of its name.
    pub fn is_constant(&self, field: FieldId) -> bool {
        let (file, decl) = (self.file(field.file), &self[field]);
        match file.language() {
            Language::CSharp => decl.modifiers.has(Modifiers::CONST),
            Language::Java => {
                let is_literal = |expr: ExprId| match file[expr].kind {
                    ExprKind::Literal(literal) => literal != Literal::Null,
                    ExprKind::Binary { .. }
                    | ExprKind::Paren(_)
                    | ExprKind::Unary { op: UnaryOp::Negate, .. } => true,
                    _ => false,
                };
                let class = self.field_type(field).class;
                decl.modifiers.has(Modifiers::FINAL)
                    && (self.has_trait(class, Trait::Value)
                        || class == self.basics(Language::Java).string)
                    && decl
                        .initializer
                        .is_some_and(|it| file.exprs_in(it).into_iter().all(is_literal))
            }
        }
    }
}
