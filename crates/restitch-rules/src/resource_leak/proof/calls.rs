//! What a call does with the values that depend on a resource: by its code, by library facts, or
//! else anything.

use std::collections::HashMap;

use restitch_analysis::{
    Class, Fact, FieldId, LibraryMember, MethodId, Operand, Project, Semantics, Target, Trait,
    TypeId, argument_for,
};
use restitch_core::Language;
use restitch_ir::{
    Arg, ArgMode, ExprId, ExprKind, Literal, MethodKind, Modifiers, Name, ParamMode, TypeKind,
};

use super::closer::is_closer;
use super::escape::{Context, Escape, Reach, Route, Tie, Walker};

/// How many bodies one proof may read.
const MAX_BODIES: usize = 400;
/// How many calls deep it may go.
const MAX_DEPTH: usize = 12;

/// What the methods of the project do with their inputs.
pub(super) struct Callees<'a> {
    project: &'a Project,
    /// The fields that hold something which depends on the resource, if their object does.
    pub(super) fields: Vec<FieldId>,
    /// By the ties of the inputs, and how many `fields` were known.
    known: HashMap<(MethodId, Vec<Tie>, usize), Reach>,
    open_classes: Vec<TypeId>,
    depth: usize,
}

/// A call with its operands evaluated.
struct Call<'c> {
    expr: ExprId,
    receiver: Tie,
    args: &'c [Arg],
    ties: Vec<Tie>,
}

/// The bodies that a call of `method` may run, if they are all in the project.
pub(super) fn bodies(project: &Project, method: MethodId) -> Option<Vec<MethodId>> {
    let is_abstract = |&it: &MethodId| project[it].modifiers.has(Modifiers::ABSTRACT);
    // A lambda, a proxy or a mock may stand behind an interface.
    let is_open = project.type_decl(project.owner_of(method)).kind == TypeKind::Interface
        && is_abstract(&method);
    let all = std::iter::once(method).chain(project.overriders(method).iter().copied());
    let all: Vec<_> = all.filter(|it| !is_abstract(it)).collect();
    let is_readable = |&it: &MethodId| project[it].body.is_some() && !project[it].has_errors;
    (!is_open && !all.is_empty() && all.iter().all(is_readable)).then_some(all)
}

/// A class of the project whose own method may run in place of the library's `member`, called on
/// a value of type `receiver`.
pub(super) fn overrider(
    project: &Project,
    receiver: Class,
    member: &LibraryMember,
) -> Option<Name> {
    let overrides = |&id: &TypeId| {
        member.name != "new"
            && (receiver == Class::Unknown || project.is_subclass(Class::Project(id), receiver))
            && project.is_subclass(Class::Project(id), Class::Library(member.owner))
            && !project.methods_named(id, member.name).is_empty()
    };
    let name = |id: TypeId| Some(project[id].name).filter(|name| !name.is_empty());
    project.type_ids().find(overrides).map(|id| name(id).unwrap_or_else(|| "new …".into()))
}

impl<'a> Callees<'a> {
    pub(super) fn new(project: &'a Project, fields: &[FieldId]) -> Self {
        let (known, open_classes) = Default::default();
        Self { project, fields: fields.to_vec(), known, open_classes, depth: 0 }
    }

    /// `None` past the budget.
    pub(super) fn reach(&mut self, method: MethodId, inputs: &[Tie]) -> Option<Reach> {
        let key = (method, inputs.to_vec(), self.fields.len());
        if let Some(known) = self.known.get(&key) {
            return Some(known.clone());
        }
        if self.known.len() >= MAX_BODIES || self.depth >= MAX_DEPTH {
            return None;
        }
        // A recursive call lets nothing escape that the outer one does not.
        let (this, result) = (inputs[0], Tie::Possible);
        self.known.insert(key.clone(), Reach { this, result, ..Reach::default() });
        self.depth += 1;
        let reach = Walker::run(self, &Semantics::of(self.project, method), method, &[], inputs);
        self.depth -= 1;
        self.known.insert(key, reach.clone());
        Some(reach)
    }

    /// The first way in which a method of `class` lets its object, or what it holds, escape.
    /// Returning them counts if the object `is_shared`, since its callers are then not followed.
    pub(super) fn escape_from_object(
        &mut self,
        class: TypeId,
        is_shared: bool,
    ) -> Option<(String, bool)> {
        if self.open_classes.contains(&class) {
            return None;
        }
        self.open_classes.push(class);
        let found = loop {
            let before = self.fields.len();
            let mut lineage = self.project.lineage(Class::Project(class)).iter();
            let found = lineage.find_map(|&above| self.escape_from_class(above, is_shared));
            if found.is_some() || self.fields.len() == before {
                break found;
            }
        };
        self.open_classes.pop();
        found
    }

    fn escape_from_class(&mut self, class: Class, is_shared: bool) -> Option<(String, bool)> {
        let project = self.project;
        let name = project.class_name(class).unwrap_or_default();
        let id = match class {
            Class::Project(id) => id,
            Class::Library(_) if !project.has_trait(class, Trait::Joinable) => return None,
            _ => return Some((format!("its holder is a `{name}`, which may use it later"), false)),
        };
        let has_object = |&it: &MethodId| !project[it].modifiers.has(Modifiers::STATIC);
        project.methods_of(id).filter(has_object).find_map(|method| {
            let decl = &project[method];
            let place = format!("`{name}.{}`", decl.name);
            let Some(reach) = self.reach(method, &[Tie::Sure]) else {
                return Some((format!("{place} is more code than was followed"), false));
            };
            let is_pending = decl.modifiers.has(Modifiers::ASYNC) && reach.touches;
            if is_shared
                && !decl.modifiers.has(Modifiers::PRIVATE)
                && (reach.result != Tie::None || is_pending)
            {
                return Some((format!("{place} returns what depends on it"), false));
            }
            let escape = reach.escapes.into_iter().find(|it| it.route == Route::Other)?;
            let always_runs = matches!(decl.kind, MethodKind::Constructor);
            Some((format!("in {place}, {}", escape.why), escape.is_sure && always_runs))
        })
    }
}

impl Walker<'_, '_> {
    /// Also a creation, an element and a library's property.
    pub(super) fn call(&mut self, expr: ExprId, context: Context) -> Tie {
        let (file, target) = (self.file, self.semantics.target(expr));
        let (object, args): (_, &[Arg]) = match &file[expr].kind {
            ExprKind::Call(call) => (call.receiver, &call.args),
            ExprKind::New(new) => (None, &new.args),
            ExprKind::ConstructorCall { args, .. } => (None, args),
            ExprKind::Invoke { callee: object, args } | ExprKind::Index { object, args, .. } => {
                (Some(*object), args)
            }
            &ExprKind::Member { object, .. } => (Some(object), &[]),
            _ => (None, &[]),
        };
        if let Some(task) = object.filter(|&object| self.is_step_of_task(expr, object, args)) {
            let is_task = self.project.has_trait(self.semantics.class_of(expr), Trait::Task);
            return self.expr(task, if is_task { context } else { Context::Awaited });
        }
        let receiver = match self.has_receiver(expr) {
            true => self.receiver(object),
            false => object.map_or(Tie::None, |object| self.value(object)),
        };
        if let ExprKind::New(new) = &file[expr].kind {
            self.unreadable(&new.initializers.iter().map(|it| it.value).collect::<Vec<_>>());
            if new.body.is_some() || self.sees_this(self.semantics.class_of(expr)) {
                self.inner_class(expr.into());
            }
        }
        let ties = args.iter().map(|arg| self.value(arg.value)).collect();
        let call = Call { expr, receiver, args, ties };
        let strongest = call.strongest();
        if strongest == Tie::None {
            return Tie::None;
        }
        for arg in args.iter().filter(|arg| arg.mode != ArgMode::Value) {
            let tie = self.by_type(self.semantics.type_of(arg.value), strongest);
            self.assign(expr, arg.value, tie);
        }
        match target {
            Target::Library(id) => {
                let tie = self.described(&call, object, self.project.library().member(id));
                self.finish_task(expr, tie, tie != Tie::None, context)
            }
            Target::Method(method) => self.in_project(&call, method, false, context),
            Target::Extension(method) => self.in_project(&call, method, true, context),
            Target::Field(_) if call.ties.iter().all(|&tie| tie == Tie::None) => {
                self.of_followed_object(&call, context)
            }
            _ if matches!(file[expr].kind, ExprKind::Invoke { .. } | ExprKind::Index { .. })
                && call.ties.iter().all(|&tie| tie == Tie::None) =>
            {
                self.of_followed_object(&call, context)
            }
            _ => self.unknown(&call),
        }
    }

    /// `object::name`, or a C# member that is not known to be a property.
    pub(super) fn bound_method(&mut self, at: ExprId, object: ExprId, name: Name, tie: Tie) -> Tie {
        let (project, class) = (self.project, self.semantics.class_of(object));
        let is_finished = |member: &LibraryMember| {
            !member.has(Fact::ChangesClose)
                && !member.has(Fact::Takes(Operand::This))
                && !project.has_trait(member.result_class(), Trait::Task)
        };
        let described: Vec<_> =
            project.described_members(class).filter(|it| it.name == name).collect();
        if !matches!(class, Class::Project(_))
            && (described.is_empty() || !described.into_iter().all(is_finished))
        {
            self.may_escape(at, tie, "is not known to be done with it when it returns");
        }
        if tie == Tie::None {
            return Tie::None;
        }
        self.reach.writes.push(at);
        Tie::Possible
    }

    /// Whether the call has a receiver, written or not.
    fn has_receiver(&self, expr: ExprId) -> bool {
        let is_static = |modifiers: Modifiers| modifiers.has(Modifiers::STATIC);
        match (&self.file[expr].kind, self.semantics.target(expr)) {
            (ExprKind::New(_) | ExprKind::ConstructorCall { .. }, _) => false,
            (_, Target::Method(method)) => !is_static(self.project[method].modifiers),
            // A delegate in a field gets nothing of its object.
            (ExprKind::Call(_), Target::Field(field)) => self.callees.fields.contains(&field),
            _ => true,
        }
    }

    /// Whether a new object of `class` gets `this` without being passed it.
    fn sees_this(&self, class: Class) -> bool {
        let Class::Project(id) = class else { return false };
        let decl = self.project.type_decl(id);
        match self.file.language() {
            Language::Java => {
                decl.outer.is_some() && !decl.modifiers.has(Modifiers::STATIC) && !decl.is_record
            }
            Language::CSharp => false,
        }
    }

    /// `task.Result` or `task.ConfigureAwait(false)`, but no wait that can time out.
    fn is_step_of_task(&self, expr: ExprId, object: ExprId, args: &[Arg]) -> bool {
        let is_flag =
            |arg: &Arg| matches!(self.file[arg.value].kind, ExprKind::Literal(Literal::Bool(_)));
        let waits =
            |it: &LibraryMember| it.has(Fact::Returns(Operand::This)) || it.has(Fact::Blocks);
        self.project.has_trait(self.semantics.class_of(object), Trait::Task)
            && self.semantics.library_member(expr).is_some_and(waits)
            && args.iter().all(is_flag)
    }

    /// The tie of the value of a call that may return a task. If the task `is_pending` on the
    /// resource, it must be waited for on the spot.
    fn finish_task(&mut self, expr: ExprId, tie: Tie, is_pending: bool, context: Context) -> Tie {
        let ty = self.semantics.type_of(expr);
        if !is_pending || !self.project.has_trait(ty.class, Trait::Task) {
            return tie;
        }
        let is_eager = self.semantics.library_member(expr).is_some_and(|it| it.has(Fact::Eager));
        match context {
            Context::Awaited if is_eager || ty.args().is_empty() => Tie::None,
            Context::Awaited => self.by_type(&ty.arg(0), tie),
            Context::Returned => Tie::Sure,
            Context::Value => {
                self.may_escape(expr, Tie::Possible, "is not awaited at once");
                Tie::Possible
            }
        }
    }

    fn unknown(&mut self, call: &Call) -> Tie {
        let why = format!("nothing says what {} does with it", self.code(call.expr));
        self.escape(call.expr, Tie::Possible, why);
        self.reach.writes.push(call.expr);
        self.by_type(self.semantics.type_of(call.expr), call.strongest())
    }

    /// A call on an object or a lambda, all of whose code was read where it got its tie.
    fn of_followed_object(&mut self, call: &Call, context: Context) -> Tie {
        self.reach.writes.push(call.expr);
        let tie = self.by_type(self.semantics.type_of(call.expr), call.receiver);
        self.finish_task(call.expr, tie, true, context)
    }

    fn described(&mut self, call: &Call, object: Option<ExprId>, member: &LibraryMember) -> Tie {
        let (project, expr) = (self.project, call.expr);
        let is_lazy = member.has(Fact::View(Operand::This));
        let (mut viewed, mut borrowed) = (Tie::None, Tie::None);
        for (operand, tie) in call.tied_operands() {
            let has = |fact: fn(Operand) -> Fact| member.has(fact(operand));
            let is_argument = operand != Operand::This;
            if has(Fact::Takes) {
                // It may be taken only to be read to its end and closed, as a parser does.
                let is_kept = member.has(Fact::Spawns);
                let tie = if is_kept { tie } else { tie.min(Tie::Possible) };
                self.escape(expr, tie, format!("{} takes it over", self.code(expr)));
            } else if member.has(Fact::ChangesClose) {
                self.may_escape(expr, tie, "has an effect that closing it ends or sets off");
            } else if [Fact::Wraps, Fact::View, Fact::Returns, Fact::Shares].into_iter().any(has)
                || is_lazy && member.has(Fact::Each)
            {
                viewed = viewed.max(tie);
            } else if is_argument && !self.only_borrows(member, call, operand) {
                self.may_escape(expr, tie, "may keep what depends on it");
            } else {
                borrowed = borrowed.max(tie);
            }
            self.reach.closes |= has(Fact::Closes);
            let is_wrapping = has(Fact::Wraps) || has(Fact::Closes);
            if !(is_wrapping || has(Fact::Reads) || member.has(Fact::Pure) || tie == Tie::Feed)
                && !member.has(Fact::Flushes)
            {
                self.reach.writes.push(expr);
            }
        }
        let class = object.map_or(Class::Unknown, |object| self.semantics.class_of(object));
        if call.receiver == Tie::None
            && let Some(name) = overrider(project, class, member)
        {
            self.may_escape(expr, Tie::Possible, &format!("may run the code of `{name}` instead"));
        }
        if matches!(self.file[expr].kind, ExprKind::ConstructorCall { .. }) {
            self.may_escape(expr, Tie::Possible, "gives it to a base class");
        }
        if call.receiver > Tie::Feed && member.has(Fact::Each) {
            self.pass_elements(call);
        }
        let ty = self.semantics.type_of(expr);
        let made = match borrowed <= Tie::Feed || member.has(Fact::Eager) {
            true => Tie::None,
            false => self.by_type(ty, borrowed),
        };
        made.max(self.of_view(ty, viewed))
    }

    /// Facts say how long a member needs a stream or a token. Of a function they say so by `each`.
    fn only_borrows(&self, member: &LibraryMember, call: &Call, operand: Operand) -> bool {
        let Operand::Arg(at) = operand else { return true };
        let class = self.semantics.class_of(call.args[usize::from(at)].value);
        let is_handle =
            [Trait::Closeable, Trait::Handle].map(|it| self.project.has_trait(class, it));
        !member.has(Fact::Spawns)
            && !member.has(Fact::CallsBack)
            && (is_handle.contains(&true)
                || call.ties[usize::from(at)] == Tie::Feed
                || member.has(Fact::Each)
                || member.has(Fact::Pure))
    }

    fn pass_elements(&mut self, call: &Call) {
        for arg in call.args {
            match self.file[arg.value].kind {
                ExprKind::Lambda(lambda) => {
                    for param in &self.file[lambda].params {
                        self.bind(param.local, Tie::Possible);
                    }
                }
                ExprKind::Literal(_) => {}
                _ => self.may_escape(arg.value, Tie::Possible, "may be given what depends on it"),
            }
        }
    }

    fn in_project(
        &mut self,
        call: &Call,
        method: MethodId,
        extends: bool,
        context: Context,
    ) -> Tie {
        let (project, expr) = (self.project, call.expr);
        let Some(bodies) = bodies(project, method) else {
            return match call.ties.iter().all(|&tie| tie == Tie::None) && !extends {
                true => self.of_followed_object(call, context),
                false => self.unknown(call),
            };
        };
        let inputs = call.inputs(project, method, extends);
        let (mut result, mut is_pending) = (Tie::None, false);
        for body in bodies {
            let decl = &project[body];
            let Some(reach) = self.callees.reach(body, &inputs) else {
                self.may_escape(expr, Tie::Possible, "leads to more code than was followed");
                return self.by_type(self.semantics.type_of(expr), Tie::Possible);
            };
            for escape in reach.escapes.iter().filter(|it| it.route == Route::Other) {
                let why = match escape.why.starts_with("in `") {
                    true => escape.why.clone(),
                    false => format!("in `{}`, {}", decl.name, escape.why),
                };
                self.reach.escapes.push(Escape { at: expr, why, ..*escape });
            }
            self.reach.writes.extend((!reach.writes.is_empty()).then_some(expr));
            self.reach.closes |= reach.closes || inputs[0] != Tie::None && is_closer(project, body);
            let is_async = decl.modifiers.has(Modifiers::ASYNC) && reach.touches;
            if is_async && !project.has_trait(project.return_type(body).class, Trait::Task) {
                let why = format!("{} goes on after it has returned", self.code(expr));
                self.escape(expr, call.strongest(), why);
            }
            is_pending |= is_async || reach.result != Tie::None;
            result = result.max(match decl.kind {
                MethodKind::Constructor => self.keep_in_object(expr, reach.this),
                _ => reach.result,
            });
        }
        self.finish_task(expr, result, is_pending, context)
    }

    /// A constructor has given its object `tie`.
    fn keep_in_object(&mut self, expr: ExprId, tie: Tie) -> Tie {
        match self.semantics.class_of(expr) {
            Class::Project(class) if tie != Tie::None => {
                if let Some((why, is_sure)) = self.callees.escape_from_object(class, false) {
                    self.escape(expr, if is_sure { tie } else { Tie::Possible }, why);
                }
            }
            Class::Project(_) => {}
            _ => self.tie_this(tie),
        }
        tie
    }
}

impl Call<'_> {
    fn strongest(&self) -> Tie {
        self.ties.iter().copied().fold(self.receiver, Tie::max)
    }

    fn tied_operands(&self) -> impl Iterator<Item = (Operand, Tie)> {
        let args = (0..=u8::MAX).map(Operand::Arg).zip(self.ties.iter().copied());
        std::iter::once((Operand::This, self.receiver)).chain(args).filter(|it| it.1 != Tie::None)
    }

    /// The ties of `this` and of each parameter of `method`.
    fn inputs(&self, project: &Project, method: MethodId, extends: bool) -> Vec<Tie> {
        let (file, decl) = (project.file(method.file), &project[method]);
        let of_param = |(position, param): (usize, &restitch_ir::Param)| {
            let at = argument_for(file, decl, self.args, usize::from(extends), position);
            match (at, param.mode) {
                (None, _) if extends && position == 0 => self.receiver,
                (None, _) => Tie::None,
                (Some(at), ParamMode::Variadic) => {
                    let is_tied = self.ties[at..].iter().any(|&tie| tie != Tie::None);
                    if is_tied { Tie::Possible } else { Tie::None }
                }
                (Some(at), _) => self.ties[at],
            }
        };
        let this = if extends { Tie::None } else { self.receiver };
        std::iter::once(this).chain(decl.params.iter().enumerate().map(of_param)).collect()
    }
}
