//! Calls and creations.

use restitch_core::Language;
use restitch_ir::{
    self as ir, Arg, ArgMode, CONSTRUCTOR, ExprId, ExprKind, Modifiers, Name, ParamMode,
};
use smallvec::SmallVec;

use super::Builder;
use crate::body::{Argument, Call, CallForm, Composite, Op, Value, Var};
use crate::semantics::ForeignUse;
use crate::{
    Class, Convention, Fact, MethodId, NullUse, Nullness, Operand, Target, Trait, argument_for,
};

/// A call whose arguments are still to be evaluated.
pub(super) struct Callee {
    target: Target,
    name: Name,
    form: CallForm,
    receiver: Option<Argument>,
    awaited: bool,
}

impl Callee {
    pub(super) fn new(
        target: Target,
        name: impl Into<Name>,
        form: CallForm,
        receiver: Option<Argument>,
    ) -> Self {
        Self { target, name: name.into(), form, receiver, awaited: false }
    }
}

impl Builder<'_> {
    pub(super) fn call(&mut self, expr: ExprId, call: &ir::Call, awaited: bool) -> Var {
        let target = self.semantics.target(expr);
        if let Target::Field(_) = target {
            let receiver = self.receiver(expr, call.receiver, call.conditional);
            let from = self.place(target, receiver, call.name);
            let held = self.compute(expr, |to| Op::Load { to, from });
            return match self.file.language() {
                Language::Java => held,
                Language::CSharp => self.invoke_delegate(expr, expr, held, &call.args),
            };
        }
        let compares_to_null = matches!(&*call.args, [arg] if self.semantics.is_null(arg.value))
            && call.name.eq_ignore_ascii_case("equals");
        // An object of unknown class may be a placeholder that equals null on purpose.
        let is_ordinary =
            |object| self.semantics.class_of(object) != self.semantics.basics().object;
        let compares_to_null = compares_to_null && call.receiver.is_some_and(is_ordinary);
        if let (true, Some(object), false) = (compares_to_null, call.receiver, call.conditional) {
            let value = self.value(object);
            self.emit(object, Op::Dereference { value, usage: NullUse::EqualsNull });
            return self.constant(expr, Value::Unknown);
        }
        let receiver = self.receiver(expr, call.receiver, call.conditional);
        let form = if self.is_super(call.receiver) { CallForm::Direct } else { CallForm::Virtual };
        let callee = Callee::new(target, call.name, form, receiver);
        self.finish_call(expr, Callee { awaited, ..callee }, &call.args)
    }

    pub(super) fn await_task(&mut self, task: ExprId) -> Var {
        let (file, task) = (self.file, self.file.peel(task));
        let is_delegate = matches!(self.semantics.target(task), Target::Field(_));
        match &file[task].kind {
            ExprKind::Call(call) if call.name == "ConfigureAwait" && call.receiver.is_some() => {
                call.receiver.map_or(Var::THIS, |inner| self.await_task(inner))
            }
            ExprKind::Call(call) if !call.conditional && !is_delegate => {
                self.call(task, call, true)
            }
            _ => {
                let pending = self.dereferenced(task);
                let callee = Callee::new(
                    Target::Unknown,
                    "await",
                    CallForm::Virtual,
                    Some(self.argument(task, pending)),
                );
                self.finish_call(task, Callee { awaited: true, ..callee }, &[])
            }
        }
    }

    pub(super) fn invoke(&mut self, expr: ExprId, callee: ExprId, args: &[Arg]) -> Var {
        let delegate = self.value(callee);
        self.invoke_delegate(expr, callee, delegate, args)
    }

    fn invoke_delegate(
        &mut self,
        expr: ExprId,
        callee: ExprId,
        delegate: Var,
        args: &[Arg],
    ) -> Var {
        self.emit(callee, Op::Dereference { value: delegate, usage: NullUse::Dereference });
        let receiver = Some(self.argument(callee, delegate));
        self.finish_call(
            expr,
            Callee::new(Target::Unknown, "Invoke", CallForm::Virtual, receiver),
            args,
        )
    }

    pub(super) fn chain_constructor(&mut self, expr: ExprId, args: &[Arg]) -> Var {
        let this = Some(self.this_argument(expr));
        self.finish_call(
            expr,
            Callee::new(self.semantics.target(expr), CONSTRUCTOR, CallForm::Chained, this),
            args,
        )
    }

    pub(super) fn create(&mut self, expr: ExprId, new: &ir::New) -> Var {
        let callee = Callee::new(self.semantics.target(expr), CONSTRUCTOR, CallForm::New, None);
        let created = self.finish_call(expr, callee, &new.args);
        for entry in &new.initializers {
            self.with_temps(|this| this.initialise(this.argument(expr, created), entry));
        }
        if new.body.is_some() {
            let captured = self.capture(expr);
            self.closure(expr, Some(created), &captured);
        }
        created
    }

    fn initialise(&mut self, object: Argument, entry: &ir::Initializer) {
        let value = self.value(entry.value);
        match entry.member {
            Some(name) => {
                self.write(entry.value, &self.member_of(object, name), value, entry.value)
            }
            None => {
                self.emit(entry.value, Op::StoreElement { array: object.var, index: None, value })
            }
        }
    }

    pub(super) fn is_super(&self, receiver: Option<ExprId>) -> bool {
        receiver.is_some_and(|object| matches!(self.file[object].kind, ExprKind::Super))
    }

    pub(super) fn receiver(
        &mut self,
        expr: ExprId,
        object: Option<ExprId>,
        conditional: bool,
    ) -> Option<Argument> {
        let (semantics, project) = (self.semantics, self.semantics.project);
        let target = semantics.target(expr);
        let is_static = match target {
            Target::Method(method) => project[method].modifiers.has(Modifiers::STATIC),
            Target::Field(field) => project[field].modifiers.has(Modifiers::STATIC),
            _ => false,
        };
        let Some(object) = object else { return (!is_static).then(|| self.this_argument(expr)) };
        if is_static || semantics.target(object) == Target::Type {
            return None;
        }
        // What cannot be resolved in C# may be an extension method, and some of those accept null.
        let may_extend = match self.file.language() {
            Language::Java => false,
            Language::CSharp => {
                target == Target::Unknown
                    && match semantics.signatures(expr) {
                        [] => self.suggests_null_test(expr),
                        all => all.iter().any(|it| {
                            it.is_extension() && it.params[0].nullness != Nullness::NonNull
                        }),
                    }
            }
        };
        let takes_null = may_extend
            || matches!(target, Target::Extension(_))
            || self.is_nullable_value(object)
            || semantics.library_member(expr).is_some_and(|member| {
                member.facts.iter().any(|fact| fact.accepts_null(Operand::This))
            });
        let var = if takes_null {
            self.nullable_object(object, conditional)
        } else {
            self.object(object, conditional)
        };
        Some(self.argument(object, var))
    }

    fn suggests_null_test(&self, expr: ExprId) -> bool {
        let call = match &self.file[expr].kind {
            ExprKind::Call(call) => call,
            // A value of unknown type may be a `Nullable<T>`.
            ExprKind::Member { name, .. } => return *name == "HasValue" || *name == "Value",
            _ => return false,
        };
        let project = self.semantics.project;
        project.library().follows(Convention::Checks, &call.name)
            || project.library().mentions(Convention::TakesNull, &call.name)
            || !project.extensions(call.name).is_empty()
    }

    pub(super) fn argument(&self, expr: ExprId, var: Var) -> Argument {
        Argument {
            var,
            expr,
            class: self.semantics.class_of(expr),
            mode: ArgMode::Value,
            label: None,
        }
    }

    fn this_argument(&self, expr: ExprId) -> Argument {
        Argument { class: Class::Project(self.semantics.owner), ..self.argument(expr, Var::THIS) }
    }

    fn finish_call(&mut self, expr: ExprId, callee: Callee, written: &[Arg]) -> Var {
        let Callee { mut target, name, form, mut receiver, awaited } = callee;
        let evaluated: SmallVec<[Argument; 2]> = written
            .iter()
            .enumerate()
            .map(|(position, arg)| self.evaluate(target, position, arg))
            .collect();
        let args = match target {
            Target::Extension(method) => {
                target = Target::Method(method);
                self.by_parameter(expr, method, receiver.take(), written, &evaluated)
            }
            Target::Method(method) => self.by_parameter(expr, method, None, written, &evaluated),
            _ => evaluated.clone(),
        };
        let result = self.emit_call(expr, Callee { target, name, form, receiver, awaited }, args);
        for arg in evaluated.iter().filter(|arg| arg.mode != ArgMode::Value) {
            self.store(arg.expr, arg.var);
        }
        result
    }

    pub(super) fn emit_call(
        &mut self,
        expr: ExprId,
        callee: Callee,
        args: SmallVec<[Argument; 2]>,
    ) -> Var {
        let Callee { target, name, form, receiver, awaited } = callee;
        let ty = self.semantics.type_of(expr);
        let returns = match form {
            CallForm::Setter => Class::Unknown,
            _ if awaited => ty.arg(0).class,
            _ => ty.class,
        };
        let classes: SmallVec<[Class; 4]> = args.iter().map(|arg| arg.class).collect();
        let receiver_class = receiver.map_or(Class::Unknown, |it| it.class);
        let foreign = ForeignUse { expr, receiver: receiver_class, name, args: &classes };
        let is_foreign =
            matches!(target, Target::Unknown | Target::Library(_)) && form != CallForm::Setter;
        let absence = match target {
            Target::Method(method) => self
                .semantics
                .project
                .is_single_row_query(method)
                .then_some(crate::NullCause::Library),
            _ => is_foreign.then(|| self.semantics.absence(foreign)).flatten(),
        };
        let refuses_null = match is_foreign && args.iter().all(|arg| arg.label.is_none()) {
            true => self.semantics.refused_nulls(foreign),
            false => crate::Inputs::NONE,
        };
        let accessor_of =
            self.semantics.generated_accessor(expr).filter(|_| target == Target::Unknown);
        self.compute(expr, |result| {
            let call = Call {
                result,
                target,
                name,
                form,
                receiver,
                args,
                returns,
                awaited,
                absence,
                refuses_null,
                accessor_of,
            };
            Op::Call(Box::new(call))
        })
    }

    fn evaluate(&mut self, target: Target, position: usize, arg: &Arg) -> Argument {
        let (project, expr) = (self.semantics.project, arg.value);
        let var = match arg.mode {
            ArgMode::Out => self.constant(expr, Value::Unknown),
            ArgMode::Ref => {
                let current = self.value(expr);
                self.constant(expr, Value::Copy(current))
            }
            ArgMode::Value if self.runs_at_once(target, expr) => {
                let read = self.close_over(expr.into());
                self.closure(expr, None, &read)
            }
            ArgMode::Value => self.value_as(expr, |_| match target {
                Target::Method(method) => project.param_type(method, position).class,
                _ => Class::Unknown,
            }),
        };
        Argument { mode: arg.mode, label: arg.label, ..self.argument(expr, var) }
    }

    /// A lambda that the callee runs before it returns, and that does not close what it uses.
    fn runs_at_once(&self, target: Target, arg: ExprId) -> bool {
        let (Target::Library(id), ExprKind::Lambda(_)) = (target, &self.file[arg].kind) else {
            return false;
        };
        let project = self.semantics.project;
        let member = project.library().member(id);
        let is_lazy =
            member.facts.iter().any(|fact| matches!(fact, Fact::View(_) | Fact::Wraps(_)));
        let passes_on = |&inner: &ExprId| match &self.file[inner].kind {
            ExprKind::Call(call) => {
                let closes = self
                    .semantics
                    .library_member(inner)
                    .is_none_or(|m| m.has(Fact::Closes(Operand::This)));
                let is_resource =
                    |expr| project.has_trait(self.semantics.class_of(expr), Trait::Closeable);
                closes && call.receiver.is_some_and(is_resource)
                    || call.args.iter().any(|arg| is_resource(arg.value))
            }
            ExprKind::New(_) | ExprKind::Lambda(_) => inner != arg,
            _ => false,
        };
        member.has(Fact::Each) && !is_lazy && !self.file.exprs_in(arg).iter().any(passes_on)
    }

    /// One argument for each parameter: defaults are filled in, and variadic ones packed.
    fn by_parameter(
        &mut self,
        expr: ExprId,
        method: MethodId,
        extended: Option<Argument>,
        written: &[Arg],
        evaluated: &[Argument],
    ) -> SmallVec<[Argument; 2]> {
        let project = self.semantics.project;
        let (file, decl) = (project.file(method.file), &project[method]);
        let mut args: SmallVec<[Argument; 2]> = extended.into_iter().collect();
        let skipped = args.len();
        for (position, param) in decl.params.iter().enumerate().skip(skipped) {
            let given = argument_for(file, decl, written, skipped, position);
            if let (Some(at), false) = (given, param.mode == ParamMode::Variadic) {
                args.push(evaluated[at]);
                continue;
            }
            let packed = &evaluated[given.unwrap_or(evaluated.len())..];
            let is_reference =
                |class| class == self.semantics.basics().array || class == Class::Unknown;
            let var = match packed {
                _ if param.mode != ParamMode::Variadic => self.constant(expr, Value::Unknown),
                // It may be the array itself.
                [only] if is_reference(only.class) => {
                    self.hand_over(only.expr, only.var, crate::Handover::Kept);
                    self.constant(expr, Value::Unknown)
                }
                _ => {
                    let parts = packed.iter().map(|arg| arg.var).collect();
                    self.compute(expr, |to| Op::Compose { to, kind: Composite::Array, parts })
                }
            };
            args.push(Argument { class: Class::Unknown, ..self.argument(expr, var) });
        }
        args
    }
}
