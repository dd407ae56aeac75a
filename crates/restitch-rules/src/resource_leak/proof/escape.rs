//! An escape analysis: which values depend on a resource, and where one of them leaves the method.
//! It ignores the order of statements, so what it finds holds for every path.

use restitch_analysis::{
    Class, Fact, FieldId, MethodId, Project, Semantics, Target, Trait, Type, TypeId,
};
use restitch_core::Language;
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, FieldKind, File, Literal, LocalId, MethodIdx, MethodKind,
    Modifiers, Node, ParamMode, Pattern, StmtId, StmtKind, Switch,
};

use super::Objection;
use super::calls::Callees;
use crate::fault_text::quote;
use crate::site::Site;

/// How a value depends on the resource.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Tie {
    #[default]
    None,
    /// A sequence that reads from it, of elements that do not.
    Feed,
    Possible,
    Sure,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// It goes to the caller, as the result or in the object that a constructor makes.
    Result,
    Other,
}

#[derive(Debug, Clone)]
pub(super) struct Escape {
    pub(super) at: ExprId,
    pub(super) route: Route,
    /// A clause in which "it" is the resource.
    pub(super) why: String,
    pub(super) is_sure: bool,
}

/// What one body does with the values that depend on the resource.
#[derive(Debug, Clone, Default)]
pub(in crate::resource_leak) struct Reach {
    /// The variables that may hold one.
    pub(in crate::resource_leak) locals: Vec<LocalId>,
    pub(super) escapes: Vec<Escape>,
    /// The calls that may leave data in its buffer.
    pub(super) writes: Vec<ExprId>,
    pub(super) result: Tie,
    pub(super) this: Tie,
    /// Some code of the body has to do with the resource.
    pub(super) touches: bool,
    /// It calls a method that closes one of the values.
    pub(super) closes: bool,
}

/// What becomes of an expression's value, where that matters to a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    Value,
    Awaited,
    Returned,
}

pub(super) struct Walker<'a, 'w> {
    pub(super) callees: &'w mut Callees<'a>,
    pub(super) project: &'a Project,
    pub(super) file: &'a File,
    pub(super) semantics: &'w Semantics<'a>,
    pub(super) method: MethodId,
    pub(super) reach: Reach,
    seeds: &'w [ExprId],
    /// Of `reach.locals`, in their order.
    ties: Vec<Tie>,
    /// The lambda or local function being read, or else `method`.
    current: MethodIdx,
    /// The strongest tie seen since the start of `current`.
    touched: Tie,
    has_grown: bool,
}

/// Follows the values of `seeds` through the method of `site`. Objects among them hold the
/// resource in `fields`.
pub(super) fn follow(site: &Site, seeds: &[ExprId], fields: &[FieldId]) -> Reach {
    let mut callees = Callees::new(site.project, fields);
    let mut reach = Walker::run(&mut callees, &site.semantics, site.method, seeds, &[]);
    if reach.this != Tie::None {
        let owner = site.semantics.owner;
        if let Some((why, _)) = callees.escape_from_object(owner, false) {
            reach.escapes.push(Escape { at: site.expr, route: Route::Other, why, is_sure: false });
        }
    }
    reach
}

impl Reach {
    /// Whether `call` surely gives the resource to something that outlives the call.
    pub(in crate::resource_leak) fn is_kept_by(&self, call: ExprId) -> bool {
        self.escapes.iter().any(|it| it.at == call && it.route == Route::Other && it.is_sure)
    }
}

impl Escape {
    pub(super) fn objection(&self, label: &str, is_certain: bool) -> Objection {
        let verb = if is_certain { "is still" } else { "may still be" };
        let reason = format!("{label} {verb} needed after the close: {}", self.why);
        Objection { reason, is_certain }
    }
}

impl<'a, 'w> Walker<'a, 'w> {
    /// `inputs` are the ties of `this` and of each parameter.
    pub(super) fn run(
        callees: &'w mut Callees<'a>,
        semantics: &'w Semantics<'a>,
        method: MethodId,
        seeds: &'w [ExprId],
        inputs: &[Tie],
    ) -> Reach {
        let (project, file) = (semantics.project, semantics.file);
        let mut walker = Self {
            callees,
            project,
            file,
            semantics,
            method,
            reach: Reach { this: inputs.first().copied().unwrap_or_default(), ..Reach::default() },
            seeds,
            ties: Vec::new(),
            current: method.index,
            touched: Tie::None,
            has_grown: true,
        };
        let decl = &file[method.index];
        for (param, &tie) in decl.params.iter().zip(inputs.iter().skip(1)) {
            walker.bind(param.local, tie);
        }
        while std::mem::take(&mut walker.has_grown) {
            walker.reach.escapes.clear();
            walker.reach.writes.clear();
            decl.body.into_iter().for_each(|body| walker.stmt(body));
        }
        let is_cut = file.inactive.iter().any(|&hidden| decl.range.overlaps(hidden));
        if let Some(&at) = decl.body.map(|body| file.exprs_in(body)).unwrap_or_default().first()
            && is_cut
        {
            walker.escape(at, Tie::Possible, "an `#if` branch that was not read may use it".into());
        }
        walker.reach.touches = walker.touched != Tie::None;
        if decl.is_iterator && walker.reach.touches {
            walker.reach.result = walker.touched.max(Tie::Possible);
        }
        walker.reach
    }

    pub(super) fn escape(&mut self, at: ExprId, tie: Tie, why: String) {
        if tie != Tie::None {
            let is_sure = tie == Tie::Sure;
            self.reach.escapes.push(Escape { at, route: Route::Other, why, is_sure });
        }
    }

    /// An escape of which it is unknown whether anything comes.
    pub(super) fn may_escape(&mut self, at: ExprId, tie: Tie, verb: &str) {
        self.escape(at, tie.min(Tie::Possible), format!("{} {verb}", self.code(at)));
    }

    pub(super) fn code(&self, node: impl Into<Node>) -> String {
        quote(self.file.text(node))
    }

    /// The tie of a value of which only the type is known, got from one with `tie`.
    pub(super) fn by_type(&self, ty: &Type, tie: Tie) -> Tie {
        if tie == Tie::None || is_plain(self.project, ty) { Tie::None } else { Tie::Possible }
    }

    /// The tie of a wrapper or view of type `ty`.
    pub(super) fn of_view(&self, ty: &Type, tie: Tie) -> Tie {
        let is_feed = matches!((ty.class, ty.args()), (Class::Library(_), [element])
            if is_plain(self.project, element) && !self.project.has_trait(ty.class, Trait::Task));
        if is_feed { tie.min(Tie::Feed) } else { tie }
    }

    /// `this`, where the code mentions it or leaves it out.
    pub(super) fn this(&mut self) -> Tie {
        self.touched = self.touched.max(self.reach.this);
        self.reach.this
    }

    pub(super) fn tie_this(&mut self, tie: Tie) {
        self.has_grown |= tie > self.reach.this;
        self.reach.this = self.reach.this.max(tie);
    }

    pub(super) fn bind(&mut self, local: LocalId, tie: Tie) {
        if tie == Tie::None || is_scalar(self.project, &self.semantics.local_type(local)) {
            return;
        }
        let at = self.reach.locals.iter().position(|&known| known == local).unwrap_or_else(|| {
            self.reach.locals.push(local);
            self.ties.push(Tie::None);
            self.ties.len() - 1
        });
        self.has_grown |= tie > self.ties[at];
        self.ties[at] = self.ties[at].max(tie);
    }

    fn stmt(&mut self, stmt: StmtId) {
        match &self.file[stmt].kind {
            StmtKind::Declare { variables, .. } => {
                for variable in variables {
                    let tie = variable.value.map_or(Tie::None, |value| self.value(value));
                    self.bind(variable.local, tie);
                }
            }
            &StmtKind::ForEach { target, iterable, body, .. } => {
                let tie = self.value(iterable);
                if tie > Tie::Feed {
                    self.assign(
                        iterable,
                        target,
                        self.by_type(self.semantics.type_of(target), tie),
                    );
                }
                self.stmt(body);
            }
            &StmtKind::Return(Some(value)) if self.current == self.method.index => {
                self.give_back(value);
            }
            &StmtKind::YieldReturn(value) | &StmtKind::Throw(Some(value)) => {
                let tie = self.value(value);
                self.may_escape(value, tie, "goes to the caller");
            }
            StmtKind::Switch(switch) => self.switch(switch),
            StmtKind::Unknown(parts) => _ = self.unreadable(parts),
            &StmtKind::LocalFunction(function) => {
                let tie = self.function(function).min(Tie::Possible);
                let why = format!("the local function `{}` uses it", self.file[function].name);
                self.file.exprs_in(stmt).first().into_iter().for_each(|&at| {
                    self.escape(at, tie, why.clone());
                });
            }
            StmtKind::LocalType(_) => self.inner_class(stmt.into()),
            _ => self.children(stmt.into()),
        }
    }

    fn children(&mut self, node: Node) {
        let file = self.file;
        file.for_each_child(node, &mut |child| match child {
            Node::Stmt(stmt) => self.stmt(stmt),
            Node::Expr(expr) => _ = self.value(expr),
        });
    }

    fn give_back(&mut self, value: ExprId) {
        let is_async = self.project[self.method].modifiers.has(Modifiers::ASYNC);
        let tie = self.expr(value, if is_async { Context::Value } else { Context::Returned });
        let declared = self.project.return_type(self.method);
        if tie == Tie::None || is_scalar(self.project, &declared) {
            return;
        }
        self.reach.result = self.reach.result.max(tie);
        let is_sure = tie == Tie::Sure || self.project.has_trait(declared.class, Trait::Delegate);
        let verb = if is_sure { "depends" } else { "may depend" };
        let why = format!("{} is returned, and {verb} on it", self.code(value));
        self.reach.escapes.push(Escape { at: value, route: Route::Result, why, is_sure });
    }

    pub(super) fn value(&mut self, expr: ExprId) -> Tie {
        self.expr(expr, Context::Value)
    }

    pub(super) fn expr(&mut self, expr: ExprId, context: Context) -> Tie {
        let mut tie = self.evaluate(expr, context);
        if self.seeds.contains(&expr) {
            tie = tie.max(self.of_view(self.semantics.type_of(expr), Tie::Sure));
        }
        self.touched = self.touched.max(tie);
        tie
    }

    fn evaluate(&mut self, expr: ExprId, context: Context) -> Tie {
        let file = self.file;
        match &file[expr].kind {
            ExprKind::Literal(_)
            | ExprKind::Type(_)
            | ExprKind::TypeOf(_)
            | ExprKind::Discard
            | ExprKind::Declare(_) => Tie::None,
            &ExprKind::Local(local) => self.read_local(local),
            ExprKind::This(_) | ExprKind::Super => self.this(),
            ExprKind::Name(_) => self.read_member(expr, None, context),
            &ExprKind::Member { object, .. } => self.read_member(expr, Some(object), context),
            ExprKind::Call(_)
            | ExprKind::New(_)
            | ExprKind::Invoke { .. }
            | ExprKind::Index { .. }
            | ExprKind::ConstructorCall { .. } => self.call(expr, context),
            &ExprKind::Paren(inner)
            | &ExprKind::Unary { operand: inner, .. }
            | &ExprKind::Cast { value: inner, .. }
            | &ExprKind::As { value: inner, .. } => self.expr(inner, context),
            &ExprKind::Await(task) => self.expr(task, Context::Awaited),
            &ExprKind::Binary { left, right, .. } => {
                let tie = self.value(left).max(self.value(right));
                if is_scalar(self.project, self.semantics.type_of(expr)) { Tie::None } else { tie }
            }
            &ExprKind::Conditional { condition, then, otherwise } => {
                self.value(condition);
                self.expr(then, context).max(self.expr(otherwise, context))
            }
            &ExprKind::Assign { op, target, value } => {
                let tie = self.value(value);
                if op == Some(BinaryOp::Add) {
                    self.subscribe(expr, target);
                }
                self.assign(expr, target, tie);
                if op.is_some() { tie.max(self.value(target)) } else { tie }
            }
            ExprKind::Is { value, pattern } => {
                let tie = self.value(*value);
                self.pattern(pattern, tie);
                Tie::None
            }
            &ExprKind::Lambda(lambda) => {
                let tie = self.function(lambda);
                if file[lambda].modifiers.has(Modifiers::ASYNC) {
                    self.may_escape(expr, tie, "may go on after its caller has returned");
                }
                tie
            }
            &ExprKind::MethodRef { object, name } => {
                let tie = self.value(object);
                self.bound_method(expr, object, name, tie)
            }
            ExprKind::Switch(switch) => self.apart(|walker| walker.switch(switch)),
            ExprKind::Interpolated(_) => {
                self.children(expr.into());
                Tie::None
            }
            ExprKind::Query { source, deferred } => {
                let source = self.value(*source);
                if source > Tie::Feed {
                    self.may_escape(expr, source, "may keep its elements");
                }
                source.max(self.apart(|it| deferred.iter().for_each(|&part| _ = it.value(part))))
            }
            ExprKind::Unknown(parts)
            | ExprKind::Array { items: parts, .. }
            | ExprKind::Tuple(parts) => self.unreadable(parts),
            ExprKind::Throw(thrown) => self.unreadable(&[*thrown]),
        }
    }

    /// Gives up on what becomes of `parts`.
    pub(super) fn unreadable(&mut self, parts: &[ExprId]) -> Tie {
        let of_part = |&part: &ExprId| {
            let tie = self.value(part);
            self.may_escape(part, tie, "is put where it cannot be followed");
            tie.min(Tie::Possible)
        };
        parts.iter().map(of_part).max().unwrap_or_default()
    }

    /// The tie of a value made of whatever `read` touches.
    fn apart(&mut self, read: impl FnOnce(&mut Self)) -> Tie {
        let before = std::mem::take(&mut self.touched);
        read(self);
        let inside = self.touched;
        self.touched = before.max(inside);
        if inside == Tie::None { inside } else { inside.max(Tie::Possible) }
    }

    fn function(&mut self, function: MethodIdx) -> Tie {
        let (outer, body) =
            (std::mem::replace(&mut self.current, function), self.file[function].body);
        let tie = self.apart(|walker| body.into_iter().for_each(|body| walker.stmt(body)));
        self.current = outer;
        tie
    }

    /// Its methods are members of their own, which any code may call.
    pub(super) fn inner_class(&mut self, class: Node) {
        let exprs = self.file.exprs_in(class);
        let is_tied = |&expr: &ExprId| match self.file[expr].kind {
            ExprKind::Local(local) => self.reach.locals.contains(&local),
            _ => self.reach.this != Tie::None,
        };
        if let Some(at) = exprs.into_iter().find(is_tied) {
            self.touched = self.touched.max(Tie::Possible);
            self.escape(at, Tie::Possible, "an inner class may use it at any time".into());
        }
    }

    fn switch(&mut self, switch: &Switch) {
        let tie = self.value(switch.value);
        for case in &switch.cases {
            case.patterns.iter().for_each(|pattern| self.pattern(pattern, tie));
            case.guard.into_iter().for_each(|guard| _ = self.value(guard));
            case.body.iter().for_each(|&stmt| self.stmt(stmt));
        }
    }

    fn pattern(&mut self, pattern: &Pattern, tie: Tie) {
        match pattern {
            Pattern::Any(binding) => binding.iter().for_each(|&local| self.bind(local, tie)),
            Pattern::Object { binding, parts, .. } => {
                binding.iter().for_each(|&local| self.bind(local, tie));
                parts.iter().for_each(|(_, part)| self.pattern(part, tie.min(Tie::Possible)));
            }
            Pattern::Not(inner) => self.pattern(inner, tie),
            Pattern::And(pair) | Pattern::Or(pair) => {
                pair.iter().for_each(|part| self.pattern(part, tie));
            }
            Pattern::Constant(_) | Pattern::Relational(..) => {}
        }
    }

    fn read_local(&self, local: LocalId) -> Tie {
        match self.reach.locals.iter().position(|&known| known == local) {
            Some(at) if self.ties[at] == Tie::Sure && self.is_reused(local) => Tie::Possible,
            Some(at) => self.ties[at],
            None => Tie::None,
        }
    }

    /// Whether the variable is assigned a value besides its first.
    fn is_reused(&self, local: LocalId) -> bool {
        let file = self.file;
        let body = file[self.method.index].body.map(|body| file.exprs_in(body));
        body.unwrap_or_default().into_iter().any(|expr| match file[expr].kind {
            ExprKind::Assign { target, value, .. } => {
                matches!(file[target].kind, ExprKind::Local(written) if written == local)
                    && !self.seeds.contains(&value)
                    && !matches!(file[value].kind, ExprKind::Literal(Literal::Null))
            }
            _ => false,
        })
    }

    /// A field, a property, or in C# a method group.
    fn read_member(&mut self, expr: ExprId, object: Option<ExprId>, context: Context) -> Tie {
        let is_own = object.is_none_or(|it| is_this(self.file, it));
        match (self.semantics.target(expr), &self.file[expr].kind) {
            (Target::Type, _) => Tie::None,
            (Target::Field(field), _) if self.project[field].modifiers.has(Modifiers::STATIC) => {
                Tie::None
            }
            (Target::Field(field), _) if is_own && self.is_stored(field) => {
                if self.callees.fields.contains(&field) { self.this() } else { Tie::None }
            }
            (Target::Field(_), _) => {
                let tie = self.receiver(object);
                self.by_type(self.semantics.type_of(expr), tie)
            }
            (Target::Library(id), _) if self.project.library().member(id).has(Fact::Property) => {
                self.call(expr, context)
            }
            (_, &ExprKind::Name(name)) => {
                let lineage = self.project.lineage(Class::Project(self.semantics.owner));
                let declares = |class: &Class| matches!(*class, Class::Project(it) if !self.project.methods_named(it, name).is_empty());
                let is_member = self.semantics.target(expr) != Target::Unknown;
                if is_member || lineage.iter().any(declares) { self.this() } else { Tie::None }
            }
            (_, &ExprKind::Member { object, name, .. }) => {
                let tie = self.value(object);
                match self.file.language() {
                    Language::Java => self.by_type(self.semantics.type_of(expr), tie),
                    Language::CSharp => self.bound_method(expr, object, name, tie),
                }
            }
            _ => Tie::None,
        }
    }

    pub(super) fn receiver(&mut self, object: Option<ExprId>) -> Tie {
        match object {
            Some(object) => self.value(object),
            None => self.this(),
        }
    }

    fn is_stored(&self, field: FieldId) -> bool {
        self.project[field].kind != FieldKind::Property
    }

    /// `x.Event += handler`
    fn subscribe(&mut self, at: ExprId, event: ExprId) {
        if let ExprKind::Member { object, .. } = self.file[event].kind
            && self.semantics.target(event) == Target::Unknown
        {
            let tie = self.value(object);
            self.escape(at, tie, format!("{} waits for its events", self.code(at)));
        }
    }

    pub(super) fn assign(&mut self, at: ExprId, target: ExprId, tie: Tie) {
        let (file, target) = (self.file, self.file.peel(target));
        let object = match &file[target].kind {
            &ExprKind::Local(local) | &ExprKind::Declare(local) => {
                if self.outlives_body(local) {
                    self.escape(at, tie, format!("{} stores what depends on it", self.code(at)));
                }
                return self.bind(local, tie);
            }
            ExprKind::Discard => return,
            ExprKind::Tuple(parts) => {
                let tie = tie.min(Tie::Possible);
                return parts.iter().for_each(|&part| self.assign(at, part, tie));
            }
            &ExprKind::Member { object, .. } => Some(object),
            ExprKind::Name(_) => None,
            _ => {
                self.children(target.into());
                return self.escape(at, tie, format!("{} stores it", self.code(at)));
            }
        };
        let holder = object.map_or(Tie::None, |object| self.value(object));
        let tie =
            if is_scalar(self.project, self.semantics.type_of(target)) { Tie::None } else { tie };
        match self.semantics.target(target) {
            Target::Field(field) if tie != Tie::None && self.is_part_of_this(object, field) => {
                return self.store_in_this(at, field, tie);
            }
            // A setter of `this` is read with its class, but what it is given is not followed.
            Target::Field(_) => {}
            Target::Library(id) if self.project.library().member(id).has(Fact::Property) => {}
            _ => self.may_escape(at, holder, "may change what it does"),
        }
        self.escape(at, tie, format!("{} stores what depends on it", self.code(at)));
    }

    /// Whether `field` belongs to an object that is being made, or is followed already.
    fn is_part_of_this(&self, object: Option<ExprId>, field: FieldId) -> bool {
        let (project, kind) = (self.project, self.project[self.method].kind);
        let owner = Class::Project(project.owner_of_field(field));
        object.is_none_or(|it| matches!(self.file[it].kind, ExprKind::This(None)))
            && project.is_subclass(Class::Project(self.semantics.owner), owner)
            && !project[field].modifiers.has(Modifiers::STATIC)
            && self.is_stored(field)
            && (self.reach.this != Tie::None
                || matches!(kind, MethodKind::Constructor | MethodKind::Initializer))
    }

    fn store_in_this(&mut self, at: ExprId, field: FieldId, tie: Tie) {
        if !self.callees.fields.contains(&field) {
            self.callees.fields.push(field);
            self.has_grown = true;
        }
        self.tie_this(tie.max(Tie::Possible));
        let why = format!("{} stores what depends on it", self.code(at));
        if !self.seeds.is_empty() {
            let is_sure = tie == Tie::Sure;
            self.reach.escapes.push(Escape { at, route: Route::Result, why, is_sure });
        }
    }

    /// An `out` or `ref` parameter, or a variable of the method around a lambda.
    fn outlives_body(&self, local: LocalId) -> bool {
        let file = self.file;
        let mut homes = std::iter::successors(Some(file[local].method), |&it| file[it].parent);
        let mut params = file[file[local].method].params.iter();
        !homes.any(|home| home == self.method.index)
            || params
                .any(|it| it.local == local && matches!(it.mode, ParamMode::Out | ParamMode::Ref))
    }
}

pub(super) fn is_this(file: &File, expr: ExprId) -> bool {
    matches!(file[expr].kind, ExprKind::This(_) | ExprKind::Super)
}

/// Data that cannot reach back to where it was read from: a number, a string, a list of them.
pub(super) fn is_plain(project: &Project, ty: &Type) -> bool {
    let has = |wanted| project.has_trait(ty.class, wanted);
    let is_enum = |id: TypeId| project.type_decl(id).kind == restitch_ir::TypeKind::Enum;
    match ty.class {
        Class::Library(_) => {
            let is_data = [Trait::Plain, Trait::Value, Trait::Boxed, Trait::Immutable].map(has);
            (is_data.contains(&true) || has(Trait::Container) && !ty.args().is_empty())
                && !has(Trait::Handle)
                && ty.args().iter().all(|arg| is_plain(project, arg))
        }
        Class::Project(id) => is_enum(id),
        Class::Unknown | Class::Variable(_) | Class::Foreign(_) => false,
    }
}

/// Plain, whoever made it: a list, on the other hand, may be a view.
fn is_scalar(project: &Project, ty: &Type) -> bool {
    is_plain(project, ty) && !project.has_trait(ty.class, Trait::Container)
}
