//! What a call does with the values that depend on a resource: by its code, by library facts, or
//! else anything.

use restitch_analysis::body::{Argument, Call, CallForm, Var};
use restitch_analysis::{Callee, Class, Fact, LibraryMember, MethodId, Operand, Target, Trait};
use restitch_core::Language;
use restitch_ir::{ArgMode, CONSTRUCTOR, ExprId, ExprKind, MethodKind, Modifiers};

use super::callees::{known_bodies, overrider};
use super::state::{State, Value};
use super::walker::{Walker, add};
use super::{Escape, Route, Tie};
use crate::resource_leak::closer::is_closer;

/// What a call gives back.
#[derive(Default)]
struct Outcome {
    tie: Tie,
    /// If it is a task, that may still be using the resource.
    is_pending: bool,
}

impl Walker<'_, '_> {
    pub(super) fn call(&mut self, expr: ExprId, call: &Call, state: &mut State) -> Value {
        if let Some(task) = call.receiver.filter(|&task| self.only_waits(expr, call, task)) {
            return self.wait(expr, call, state.get(task.var), state);
        }
        if let Some(task) = state.running.take() {
            self.may_escape(task, Tie::Possible, "is not awaited at once");
        }
        if call.form == CallForm::New && self.gets_this(call.returns) {
            self.may_escape(expr, state.tie(Var::THIS), "can reach it through the outer object");
        }
        let strongest = call.inputs().map(|input| state.tie(input.var)).max().unwrap_or_default();
        if strongest == Tie::None {
            return Value::default();
        }
        let outcome = match self.project.callee(call) {
            Callee::Described(member) => self.described(expr, call, member, state),
            Callee::Declared { declared, .. } => {
                match known_bodies(self.project, declared, call.form) {
                    Some(bodies) => self.declared(expr, call, &bodies, state),
                    None => self.unread(expr, call, state),
                }
            }
            Callee::Implicit | Callee::Unknown => self.unread(expr, call, state),
        };
        for arg in call.args.iter().filter(|arg| arg.mode != ArgMode::Value) {
            state.set(
                arg.var,
                strongest.by_type(self.project, self.semantics.type_of(arg.expr)).into(),
            );
        }
        if !outcome.is_pending
            || !self.project.has_trait(self.semantics.class_of(expr), Trait::Task)
        {
            return outcome.tie.into();
        }
        if call.awaited {
            return self.of_awaited(expr, outcome.tie).into();
        }
        state.running = Some(expr);
        Value { tie: Tie::Sure, is_task: true, is_closed: false }
    }

    /// `await task`, `task.Result` or `task.ConfigureAwait(false)`, but no wait that can time out.
    fn only_waits(&self, expr: ExprId, call: &Call, task: Argument) -> bool {
        let waits =
            |it: &LibraryMember| it.has(Fact::Returns(Operand::This)) || it.has(Fact::Blocks);
        let is_await = call.awaited && task.expr == expr && call.target == Target::Unknown;
        self.project.has_trait(task.class, Trait::Task)
            && (is_await || self.semantics.library_member(expr).is_some_and(waits))
            && call.args.iter().all(|arg| arg.class == self.semantics.basics().boolean)
    }

    fn wait(&mut self, expr: ExprId, call: &Call, task: Value, state: &mut State) -> Value {
        let is_task = self.project.has_trait(self.semantics.class_of(expr), Trait::Task);
        if is_task && !call.awaited {
            return task;
        }
        if task.is_task {
            state.running = None;
        }
        let awaited = call.receiver.map_or(expr, |task| task.expr);
        self.of_awaited(awaited, task.tie).into()
    }

    fn of_awaited(&self, task: ExprId, tie: Tie) -> Tie {
        let ty = self.semantics.type_of(task);
        let is_eager = self.semantics.library_member(task).is_some_and(|it| it.has(Fact::Eager));
        if is_eager || ty.args().is_empty() {
            Tie::None
        } else {
            tie.by_type(self.project, &ty.arg(0))
        }
    }

    /// Whether a new object of `class` gets `this` without being passed it.
    fn gets_this(&self, class: Class) -> bool {
        let Class::Project(id) = class else { return false };
        let decl = self.project.type_decl(id);
        match self.file.language() {
            Language::Java => {
                decl.outer.is_some() && !decl.modifiers.has(Modifiers::STATIC) && !decl.is_record
            }
            Language::CSharp => false,
        }
    }

    fn unread(&mut self, expr: ExprId, call: &Call, state: &mut State) -> Outcome {
        // A lambda, or an object of the project, had all its code read where it got its tie.
        let is_read = matches!(call.target, Target::Method(_) | Target::Field(_))
            || matches!(self.file[expr].kind, ExprKind::Invoke { .. })
            || call.receiver.is_some_and(|it| self.project.has_trait(it.class, Trait::Delegate));
        if !is_read || call.args.iter().any(|arg| state.tie(arg.var) != Tie::None) {
            self.escape_unread(expr);
        }
        self.note_write(expr, state);
        let tie_of = if is_read { Tie::of_part } else { Tie::by_type };
        Outcome {
            tie: tie_of(Tie::Possible, self.project, self.semantics.type_of(expr)),
            is_pending: true,
        }
    }

    fn described(
        &mut self,
        expr: ExprId,
        call: &Call,
        member: &LibraryMember,
        state: &mut State,
    ) -> Outcome {
        let project = self.project;
        let (class, receiver) =
            call.receiver.map_or_else(Default::default, |it| (it.class, state.tie(it.var)));
        let may_be_method = match self.file.language() {
            Language::Java => false,
            Language::CSharp => {
                !member.has(Fact::Property)
                    && !matches!(self.file[expr].kind, ExprKind::Index { .. })
            }
        };
        let is_initial =
            call.receiver.is_some_and(|it| matches!(self.file[it.expr].kind, ExprKind::New(_)));
        match call.form {
            CallForm::Property if may_be_method => {
                let tie = self.bound_method(expr, class, call.name, receiver, state);
                return Outcome { tie, is_pending: false };
            }
            CallForm::Setter if may_be_method || member.has(Fact::Flushes) && !is_initial => {
                self.may_escape(expr, receiver, "is set, which may change what it does")
            }
            CallForm::Chained => self.may_escape(
                expr,
                call.args.iter().map(|it| state.tie(it.var)).max().unwrap_or_default(),
                "gives it to a base class",
            ),
            _ => {}
        }
        // The class of the resource is known, and the code of its holders has been read.
        if let Some(name) = overrider(project, class, member).filter(|_| receiver == Tie::None) {
            self.may_escape(expr, Tie::Possible, &format!("may run the code of `{name}` instead"));
        }
        let can_copy = project.has_trait(class, Trait::Container) && !member.has(Fact::Pure);
        if receiver > Tie::Feed && (member.has(Fact::Each) || can_copy) {
            self.pass_elements(call, state);
        }
        let (mut viewed, mut borrowed) = (Tie::None, Tie::None);
        for operand in std::iter::once(Operand::This)
            .chain((0..=u8::MAX).take(call.args.len()).map(Operand::Arg))
        {
            let Some(input) =
                call.input(operand.input()).filter(|it| state.tie(it.var) != Tie::None)
            else {
                continue;
            };
            let tie = state.tie(input.var);
            let has = |fact: fn(Operand) -> Fact| member.has(fact(operand));
            if has(Fact::Takes) || call.form == CallForm::Setter && operand != Operand::This {
                self.give_away(expr, member, tie);
            } else if member.has(Fact::ChangesClose) {
                self.may_escape(expr, tie, "has an effect that closing it ends or sets off");
            } else if [Fact::Wraps, Fact::View, Fact::Returns, Fact::Shares].into_iter().any(has)
                || member.has(Fact::View(Operand::This)) && member.has(Fact::Each)
            {
                viewed = viewed.max(tie);
            } else if operand == Operand::This
                || self.only_borrows(member, operand, input.class, tie)
            {
                borrowed = borrowed.max(tie);
            } else {
                self.may_escape(expr, tie, "may keep what depends on it");
            }
            self.reach.closes |= has(Fact::Closes);
            let leaves_buffer = [Fact::Wraps, Fact::Closes, Fact::Reads].into_iter().any(has)
                || [Fact::Pure, Fact::Flushes].into_iter().any(|fact| member.has(fact));
            let is_flushed = self.watch.flushes_itself && self.is_holder(input.expr);
            if !leaves_buffer && !is_flushed && tie != Tie::Feed {
                self.note_write(expr, state);
            }
        }
        if call.form != CallForm::Setter && call.receiver.is_some_and(|it| self.is_holder(it.expr))
        {
            state.unflushed.take_if(|_| member.has(Fact::Flushes) && !member.has(Fact::Property));
            state.is_idle |= member.has(Fact::Finishes);
        }
        let ty = self.semantics.type_of(expr);
        let is_complete = borrowed <= Tie::Feed || member.has(Fact::Eager);
        let made = match project.has_trait(class, Trait::Container) && receiver > Tie::Feed {
            true => receiver.of_part(project, ty),
            false if is_complete => Tie::None,
            false => borrowed.by_type(project, ty),
        };
        let tie = made.max(viewed.of_view(project, ty));
        Outcome { tie, is_pending: tie != Tie::None }
    }

    fn give_away(&mut self, expr: ExprId, member: &LibraryMember, tie: Tie) {
        let is_collection = self.project.has_trait(Class::Library(member.owner), Trait::Container);
        // A parser takes a stream only to read it to its end and close it.
        let tie = if is_collection || member.has(Fact::Spawns) { tie } else { Tie::Possible };
        self.escape(expr, Route::Other, tie, format!("{} takes it over", self.code(expr)));
    }

    /// Whether the facts show that `member` is done with its argument when it returns: a stream
    /// that it does input or output on, a sequence that it drains, a function that it calls.
    fn only_borrows(
        &self,
        member: &LibraryMember,
        operand: Operand,
        class: Class,
        tie: Tie,
    ) -> bool {
        let project = self.project;
        let has_any = |facts: &[Fact]| facts.iter().any(|&fact| member.has(fact));
        let is_handle =
            project.has_trait(class, Trait::Closeable) || project.has_trait(class, Trait::Handle);
        let works_on_it = has_any(&[Fact::Fallible, Fact::Reads(operand), Fact::Closes(operand)])
            || project.does_input_or_output(Class::Library(member.owner));
        let is_drained = tie == Tie::Feed && (works_on_it || member.name == CONSTRUCTOR);
        !has_any(&[Fact::Spawns, Fact::CallsBack])
            && (is_handle && works_on_it || is_drained || has_any(&[Fact::Each, Fact::Pure]))
    }

    fn pass_elements(&mut self, call: &Call, state: &mut State) {
        for arg in &call.args {
            match self.file[arg.expr].kind {
                ExprKind::Lambda(lambda) => _ = self.lambda(arg.expr, lambda, Tie::Possible, state),
                ExprKind::Literal(_) => {}
                _ => self.may_escape(arg.expr, Tie::Possible, "may be given what depends on it"),
            }
        }
    }

    fn declared(
        &mut self,
        expr: ExprId,
        call: &Call,
        bodies: &[MethodId],
        state: &mut State,
    ) -> Outcome {
        let (project, mut outcome) = (self.project, Outcome::default());
        let tie_of = |input| call.input(input).map_or(Tie::None, |it| state.tie(it.var));
        let inputs: Vec<_> = (0..=call.args.len()).map(tie_of).collect();
        for &body in bodies {
            let decl = &project[body];
            let Some(reach) = self.callees.reach(body, &inputs) else {
                self.may_escape(expr, Tie::Possible, "leads to more code than was followed");
                return Outcome { tie: Tie::Possible, is_pending: false };
            };
            for escape in reach.losses() {
                let why = match escape.why.starts_with("in `") {
                    true => escape.why.clone(),
                    false => format!("in `{}`, {}", decl.name, escape.why),
                };
                add(
                    &mut self.reach.escapes,
                    Escape { at: expr, route: Route::Other, why, ..*escape },
                );
            }
            if reach.write.is_some() {
                self.note_write(expr, state);
            }
            self.reach.closes |= reach.closes || inputs[0] != Tie::None && is_closer(project, body);
            if reach.is_pending && !project.has_trait(project.return_type(body).class, Trait::Task)
            {
                let why = format!("{} goes on after it has returned", self.code(expr));
                self.escape(
                    expr,
                    Route::Other,
                    inputs.iter().copied().max().unwrap_or_default(),
                    why,
                );
            }
            outcome.is_pending |= reach.is_pending || reach.result != Tie::None;
            outcome.tie = outcome.tie.max(match (decl.kind, call.form) {
                (MethodKind::Constructor, CallForm::Chained) => {
                    self.tie_this(reach.this, state);
                    Tie::None
                }
                (MethodKind::Constructor, _) => self.keep_in_object(expr, call.returns, reach.this),
                _ => reach.result,
            });
        }
        outcome
    }

    /// A constructor has given its object `tie`, so any method of its class may use the resource.
    fn keep_in_object(&mut self, expr: ExprId, class: Class, tie: Tie) -> Tie {
        if let (Class::Project(class), true) = (class, tie != Tie::None)
            && let Some((why, is_sure)) = self.callees.escape_from_object(class, false)
        {
            self.escape(expr, Route::Other, if is_sure { tie } else { Tie::Possible }, why);
        }
        tie
    }
}
