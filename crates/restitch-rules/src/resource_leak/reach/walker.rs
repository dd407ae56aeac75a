//! The domain: how each instruction but a call passes a tie on.

use restitch_analysis::body::{
    self, Body, CallForm, Closure, Composite, End, Instr, Op, Place, Point, Var,
};
use restitch_analysis::solver::{Domain, Exit, solve};
use restitch_analysis::{Class, Fact, MethodId, Operand, Project, Semantics, Target, Trait};
use restitch_core::{Language, TextRange};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, File, MethodIdx, MethodKind, Modifiers, Name, ParamMode,
};

use super::callees::Callees;
use super::calls::Failure;
use super::state::{State, Value};
use super::{Escape, NewClose, Reach, Route, Tie, Watch, is_scalar};
use crate::fault_text::quote;
use crate::resource_leak::resource::Holder;

pub(super) struct Walker<'a, 'w> {
    pub(super) callees: &'w mut Callees<'a>,
    pub(super) project: &'a Project,
    pub(super) file: &'a File,
    pub(super) semantics: &'w Semantics<'a>,
    pub(super) body: &'w Body,
    pub(super) watch: &'w Watch,
    pub(super) reach: Reach,
    is_complete: bool,
}

impl Domain for Walker<'_, '_> {
    type State = State;

    const ROUNDS: u32 = 32;

    fn execute(
        &mut self,
        at: Point,
        instr: &Instr,
        states: &mut Vec<State>,
        thrown: &mut Vec<State>,
    ) {
        let source = self.file.range(instr.expr);
        for state in states {
            self.arrive(at, source, state);
            let unflushed = state.unflushed;
            let value = self.evaluate(instr, state);
            self.note_use(instr, value, state);
            if self.watch.plan.settled_by.contains(&instr.expr) && settles(&instr.op) {
                state.settle();
            }
            if self.may_throw(instr, state) {
                thrown.push(self.failed(source, self.interrupted(instr, unflushed, state)));
            }
            if let Some(to) = instr.op.result() {
                let value = self.acquire(instr, value, state);
                self.write(instr.expr, to, value, state);
            }
        }
    }

    /// Nothing is open where the holder is null.
    fn branch(&mut self, at: Point, test: Var, state: State) -> [Option<State>; 2] {
        let mut if_true = state.clone();
        if let (Some(&Instr { op: Op::IsNull { to, value, .. }, .. }), Some(local)) =
            (self.body[at.block].instrs.last(), self.watch.holder.and_then(Holder::local))
            && to == test
            && self.body.local_of(value) == Some(local)
        {
            if_true.settle();
            if_true.set(value, Value::default());
        }
        [Some(if_true), Some(state)]
    }

    fn throw(&mut self, at: Point, state: &mut State) {
        let block = &self.body[at.block];
        let End::Throw { value, at: source, .. } = block.end else { return };
        self.arrive(at, source, state);
        if let (Some(value), Some(last)) = (value, block.instrs.last()) {
            self.may_escape(last.expr, state.tie(value), "is thrown");
        }
        *state = self.failed(source, state.clone());
    }

    fn exit(&mut self, at: Point, how: Exit, mut state: State) {
        match (how, &self.body[at.block].end) {
            (Exit::Return, &End::Return { value, .. }) => self.give_back(value, &mut state),
            (Exit::Exception, _) => {}
            _ => self.is_complete = false,
        }
        let plan = &self.watch.plan;
        if plan.on_leaving.is_some() || state.has_failed {
            self.close(&mut state);
        }
    }

    fn join(&mut self, _: Point, states: &mut Vec<State>) -> bool {
        states.sort_by_key(State::phase);
        states.dedup_by(|later, kept| {
            let is_alike = later.phase() == kept.phase();
            if is_alike {
                kept.absorb(later);
            }
            is_alike
        });
        true
    }

    fn covers(&self, seen: &State, new: &State) -> bool {
        let mut both = seen.clone();
        both.absorb(new);
        seen.phase() == new.phase() && both == *seen
    }
}

impl<'a, 'w> Walker<'a, 'w> {
    pub(super) fn run(
        callees: &'w mut Callees<'a>,
        semantics: &'w Semantics<'a>,
        body: &'w Body,
        watch: &'w Watch,
        entry: State,
    ) -> Reach {
        let (project, file) = (semantics.project, semantics.file);
        let reach = Reach { this: entry.tie(Var::THIS), ..Reach::default() };
        let mut walker =
            Self { callees, project, file, semantics, body, watch, reach, is_complete: true };
        let is_whole = solve(body, &mut walker, entry) && walker.is_complete;
        let decl = &project[body.method];
        let is_cut = file.inactive.iter().any(|&hidden| decl.range.overlaps(hidden));
        if let Some((_, first)) = body.instrs().next().filter(|_| is_cut || !is_whole) {
            let why = match is_cut {
                true => "an `#if` branch that was not read may use it",
                false => "not every path could be followed",
            };
            walker.escape(first.expr, Route::Other, Tie::Possible, why.to_owned());
        }
        let mut reach = walker.reach;
        if !reach.uses.is_empty() {
            reach.is_pending |= decl.modifiers.has(Modifiers::ASYNC);
            reach.result =
                reach.result.max(if decl.is_iterator { Tie::Possible } else { Tie::None });
        }
        reach
    }

    pub(super) fn escape(&mut self, at: ExprId, route: Route, tie: Tie, why: String) {
        if tie != Tie::None {
            add(&mut self.reach.escapes, Escape { at, route, why, is_sure: tie == Tie::Sure });
        }
    }

    /// An escape of which it is unknown whether anything comes.
    pub(super) fn may_escape(&mut self, at: ExprId, tie: Tie, predicate: &str) {
        if tie != Tie::None {
            self.escape(at, Route::Other, Tie::Possible, format!("{} {predicate}", self.code(at)));
        }
    }

    pub(super) fn code(&self, expr: ExprId) -> String {
        quote(self.file.text(expr))
    }

    pub(super) fn note_write(&mut self, expr: ExprId, state: &mut State) {
        self.reach.write.get_or_insert(expr);
        state.unflushed.get_or_insert(expr);
        state.is_idle = false;
    }

    /// Plays the close of the plan that comes just before the code at `source`.
    fn arrive(&mut self, at: Point, source: TextRange, state: &mut State) {
        let plan = &self.watch.plan;
        let has_left = |range: Option<TextRange>| range.is_some_and(|it| !it.contains(source));
        if plan.before.iter().any(|&start| self.first_instr(start) == at)
            || has_left(plan.on_leaving)
            || state.has_failed && has_left(plan.on_failure_in)
        {
            self.close(state);
        }
    }

    /// A statement may start at the very end of a block.
    fn first_instr(&self, start: Point) -> Point {
        match (self.body.instr(start), &self.body[start.block].end) {
            (None, &End::Goto(block)) => Point { block, index: 0 },
            _ => start,
        }
    }

    fn close(&mut self, state: &mut State) {
        if state.is_open {
            let State { has_failed: after_failure, unflushed, is_idle, .. } = *state;
            add(&mut self.reach.new_closes, NewClose { after_failure, unflushed, is_idle });
            state.close();
        }
    }

    fn failed(&self, source: TextRange, mut state: State) -> State {
        let plan = &self.watch.plan;
        let mut guarded = plan.on_leaving.iter().chain(&plan.on_failure_in);
        state.has_failed |= state.is_open && guarded.any(|range| range.contains(source));
        state
    }

    fn may_throw(&self, instr: &Instr, state: &State) -> bool {
        match instr.op {
            Op::Call(_) => {
                self.semantics.library_member(instr.expr).is_none_or(|it| !it.has(Fact::Total))
            }
            // What is null has nothing to close.
            Op::Dereference { value, .. } => {
                state.tie(value) == Tie::None && !self.semantics.is_never_null(instr.expr)
            }
            // `resource.Event += handler`
            Op::Binary { left, .. } if state.tie(left) != Tie::None => false,
            Op::Binary { op, .. } => {
                let is_data = |expr| is_scalar(self.project, self.semantics.type_of(expr));
                let is_text = self.semantics.class_of(instr.expr) == self.semantics.basics().string;
                !(op == BinaryOp::Add
                    && is_text
                    && self.file.exprs_in(instr.expr).into_iter().all(is_data))
            }
            Op::Compose { kind, .. } => kind != Composite::Array,
            Op::Set { value, .. } => value == body::Value::Opaque,
            Op::Cast { .. }
            | Op::LoadElement { .. }
            | Op::StoreElement { .. }
            | Op::HasNext { .. }
            | Op::Next { .. }
            | Op::Dispose { .. }
            | Op::AssertionFails => true,
            // An unknown property may run code, and an iterator may be disposed at a `yield`.
            Op::Load { from: place, .. } | Op::Store { to: place, .. } => {
                place.field.is_none()
                    && place.object.is_some_and(|it| it != Var::THIS && state.tie(it) == Tie::None)
            }
            Op::HandOver { .. } => self.project[self.body.method].is_iterator,
            _ => false,
        }
    }

    /// The state in which `instr` throws. Before it, `unflushed` had data in the buffer.
    fn interrupted(&self, instr: &Instr, unflushed: Option<ExprId>, state: &State) -> State {
        let (mut failed, Op::Call(call)) = (state.clone(), &instr.op) else { return state.clone() };
        match self.failure_of(call, state) {
            Failure::OfResource => {
                let class = call.receiver.map(|receiver| receiver.class).unwrap_or_default();
                failed.is_idle |=
                    self.project.described_members(class).any(|it| it.has(Fact::Finishes));
                failed.unflushed = None;
            }
            Failure::OfArgument => failed.unflushed = unflushed,
            Failure::Other => {}
        }
        failed
    }

    fn acquire(&self, instr: &Instr, value: Value, state: &mut State) -> Value {
        let is_whole = self.watch.acquisitions.contains(&instr.expr);
        let is_source = matches!(instr.op, Op::Call(_) | Op::Load { .. });
        if !is_source || !is_whole && !self.watch.layers.contains(&instr.expr) {
            return value;
        }
        if is_whole {
            let is_new = matches!(&instr.op, Op::Call(call) if call.form == CallForm::New);
            state.is_idle = is_new
                && self.project.has_trait(self.semantics.class_of(instr.expr), Trait::Dormant);
            (state.is_open, state.has_failed) = (true, false);
            state.unflushed = state.unflushed.or(self.watch.starts_unflushed.then_some(instr.expr));
        }
        Tie::Sure.of_view(self.project, self.semantics.type_of(instr.expr)).max(value.tie).into()
    }

    fn write(&mut self, at: ExprId, to: Var, mut value: Value, state: &mut State) {
        if let Some(local) = self.body.local_of(to).filter(|_| value.tie != Tie::None) {
            if is_scalar(self.project, &self.semantics.local_type(local)) {
                value = Value::default();
            } else {
                add(&mut self.reach.locals, local);
            }
            let mut params = self.project[self.body.method].params.iter();
            if params
                .any(|it| it.local == local && matches!(it.mode, ParamMode::Out | ParamMode::Ref))
            {
                let why = format!("{} takes what depends on it to the caller", self.code(at));
                self.escape(at, Route::Other, value.tie, why);
            }
        }
        state.set(to, value);
    }

    fn note_use(&mut self, instr: &Instr, result: Value, state: &State) {
        let reads_other_field =
            matches!(instr.op, Op::Load { .. } | Op::Store { .. }) && result.tie == Tie::None;
        let (mut is_used, mut closed) = (false, Tie::None);
        instr.op.for_each_read(|var| {
            let value = if var == Var::THIS && reads_other_field {
                Value::default()
            } else {
                state.get(var)
            };
            is_used |= value.tie != Tie::None;
            closed = closed.max(if value.is_closed { value.tie } else { Tie::None });
        });
        if is_used {
            add(&mut self.reach.uses, instr.expr);
        }
        let breaks = match &instr.op {
            Op::Call(_) if self.watch.plan.closes.contains(&instr.expr) => return,
            Op::Call(call) => {
                call.receiver.is_some_and(|it| state.get(it.var).is_closed)
                    && self
                        .semantics
                        .library_member(instr.expr)
                        .is_some_and(|it| !it.has(Fact::Pure))
                    && self
                        .project
                        .does_input_or_output(call.receiver.map(|it| it.class).unwrap_or_default())
            }
            Op::Store { .. } | Op::Next { .. } => true,
            Op::Closure(_) | Op::Load { .. } | Op::HandOver { .. } | Op::Query { .. } => false,
            _ => return,
        };
        self.use_late(instr.expr, if breaks { closed } else { closed.min(Tie::Possible) });
    }

    fn use_late(&mut self, at: ExprId, tie: Tie) {
        if tie != Tie::None {
            self.escape(at, Route::Late, tie, format!("{} can come later", self.code(at)));
        }
    }

    fn give_back(&mut self, returned: Option<(Var, ExprId)>, state: &mut State) {
        let value = returned.map(|(var, _)| state.get(var)).unwrap_or_default();
        let is_async = self.project[self.body.method].modifiers.has(Modifiers::ASYNC);
        match state.running {
            Some(_) if value.is_task && !is_async => self.reach.is_pending = true,
            Some(task) => self.may_escape(task, Tie::Possible, "is not awaited at once"),
            None => {}
        }
        self.reach.unflushed = self.reach.unflushed.or(state.unflushed);
        let declared = self.project.return_type(self.body.method);
        let Some((_, at)) = returned.filter(|_| !is_scalar(self.project, &declared)) else {
            return;
        };
        let is_function =
            value.tie != Tie::None && self.project.has_trait(declared.class, Trait::Delegate);
        let tie = if is_function { Tie::Sure } else { value.tie };
        self.reach.result = self.reach.result.max(value.tie);
        let verb = if tie == Tie::Sure { "depends" } else { "may depend" };
        let route = if value.is_closed { Route::Late } else { Route::Result };
        self.escape(at, route, tie, format!("{} is returned, and {verb} on it", self.code(at)));
    }

    /// The value of the instruction's result.
    fn evaluate(&mut self, instr: &Instr, state: &mut State) -> Value {
        let (expr, project) = (instr.expr, self.project);
        let ty = self.semantics.type_of(expr);
        let tie = match instr.op {
            Op::Set { value: body::Value::Copy(from) | body::Value::Shared(from), .. }
            | Op::Unary { value: from, .. }
            | Op::As { value: from, .. }
            | Op::Cast { value: from, .. } => return state.get(from),
            Op::Call(ref call) => return self.call(expr, call, state),
            Op::Load { from, .. } => self.load(expr, from, state),
            Op::Closure(ref closure) => self.closure(expr, closure, state),
            Op::LoadElement { array, .. } => state.tie(array).by_type(project, ty),
            Op::Next { of, .. } if state.tie(of) > Tie::Feed => Tie::Possible,
            Op::Binary { left, right, .. } if !is_scalar(project, ty) => {
                state.tie(left).max(state.tie(right))
            }
            Op::Query { of, .. } => {
                self.lose(expr, state.tie(Var::THIS));
                self.lose(
                    expr,
                    Some(state.tie(of)).filter(|&tie| tie > Tie::Feed).unwrap_or_default(),
                );
                state.tie(of)
            }
            Op::Compose { kind, ref parts, .. } if kind != Composite::Text => {
                self.lose(expr, parts.iter().map(|&part| state.tie(part)).max().unwrap_or_default())
            }
            Op::Set { value: body::Value::Opaque, .. } => self.lose(expr, state.tie(Var::THIS)),
            Op::StoreElement { value, .. } => self.lose(expr, state.tie(value)),
            // The closure that follows shows what a lambda does with what it captures.
            Op::HandOver { .. } if is_function(self.file, expr) => Tie::None,
            Op::HandOver { value, .. } => self.lose(expr, state.tie(value)),
            Op::Dispose { value, .. } => {
                self.reach.closes |=
                    state.tie(value) != Tie::None && !self.watch.acquisitions.contains(&expr);
                Tie::None
            }
            Op::Store { to, value } => {
                self.store(expr, to, state.tie(value), state);
                Tie::None
            }
            _ => Tie::None,
        };
        tie.into()
    }

    fn lose(&mut self, at: ExprId, tie: Tie) -> Tie {
        self.may_escape(at, tie, "puts it where it cannot be followed");
        tie.at_most_possible()
    }

    fn load(&mut self, expr: ExprId, place: Place, state: &mut State) -> Tie {
        let (project, tie) = (self.project, place.object.map_or(Tie::None, |it| state.tie(it)));
        match (place.field, place.object == Some(Var::THIS)) {
            _ if tie == Tie::None => tie,
            (Some(field), _) if self.callees.fields.contains(&field) => tie,
            (Some(_), true) => Tie::None,
            // Any name that is not understood is read from `this`, a type's name too.
            (None, true) if self.names_method(place.name) => tie,
            (None, true) => Tie::None,
            (None, false) => match (self.file.language(), &self.file[expr].kind) {
                (Language::CSharp, &ExprKind::Member { object, .. })
                    if !self.is_subscribed(expr) =>
                {
                    self.bound_method(expr, self.semantics.class_of(object), place.name, tie, state)
                }
                (Language::Java | Language::CSharp, _) => {
                    tie.by_type(project, self.semantics.type_of(expr))
                }
            },
            (Some(_), false) => tie.by_type(project, self.semantics.type_of(expr)),
        }
    }

    fn names_method(&self, name: Name) -> bool {
        let declares = |class: &Class| matches!(*class, Class::Project(it) if !self.project.methods_named(it, name).is_empty());
        self.project.lineage(Class::Project(self.semantics.owner)).iter().any(declares)
            || self
                .file
                .methods
                .iter()
                .any(|(_, it)| it.kind == MethodKind::LocalFunction && it.name == name)
    }

    /// Whether `member` is the event in `member += handler`, or in its `-=`.
    fn is_subscribed(&self, member: ExprId) -> bool {
        self.body.instrs().any(|(_, instr)| {
            matches!(self.file[instr.expr].kind, ExprKind::Assign { op: Some(BinaryOp::Add | BinaryOp::Sub), target, .. } if target == member)
        })
    }

    fn store(&mut self, expr: ExprId, place: Place, tie: Tie, state: &mut State) {
        let holder = place.object.map_or(Tie::None, |object| state.tie(object));
        let why = format!("{} keeps what depends on it", self.code(expr));
        let Some(field) = place.field else {
            if holder != Tie::None && self.is_subscribed(expr) {
                let why = format!("a handler of {} waits for its events", self.code(expr));
                return self.escape(expr, Route::Events, holder, why);
            }
            self.may_escape(expr, holder, "is set, which may change what it does");
            return self.escape(expr, Route::Other, tie, why);
        };
        if tie == Tie::None || is_scalar(self.project, &self.project.field_type(field)) {
            return;
        }
        let kind = self.project[self.body.method].kind;
        let is_followed = holder != Tie::None
            || matches!(kind, MethodKind::Constructor | MethodKind::Initializer);
        let owner = Class::Project(self.project.owner_of_field(field));
        if place.object != Some(Var::THIS)
            || !is_followed
            || !self.project.is_subclass(Class::Project(self.semantics.owner), owner)
        {
            let is_function =
                self.project.has_trait(self.project.field_type(field).class, Trait::Delegate);
            return self.escape(expr, Route::Other, if is_function { Tie::Sure } else { tie }, why);
        }
        add(&mut self.callees.fields, field);
        self.tie_this(tie.max(Tie::Possible), state);
        self.escape(expr, Route::Result, tie, why);
    }

    pub(super) fn tie_this(&mut self, tie: Tie, state: &mut State) {
        state.set(Var::THIS, state.tie(Var::THIS).max(tie).into());
        self.reach.this = self.reach.this.max(tie);
    }

    fn closure(&mut self, expr: ExprId, closure: &Closure, state: &mut State) -> Tie {
        match (&self.file[expr].kind, closure.object) {
            (&ExprKind::Lambda(lambda), _) => self.lambda(expr, lambda, Tie::None, state),
            (&ExprKind::MethodRef { object, name }, Some(var)) => self.bound_method(
                expr,
                self.semantics.class_of(object),
                name,
                state.tie(var),
                state,
            ),
            (ExprKind::MethodRef { .. }, None) => Tie::None,
            _ => self.lose(expr, state.tie(Var::THIS)),
        }
    }

    /// Reads a lambda whose parameters have the tie `given`, and gives the lambda's own tie.
    pub(super) fn lambda(
        &mut self,
        expr: ExprId,
        index: MethodIdx,
        given: Tie,
        state: &mut State,
    ) -> Tie {
        let method = MethodId { index, ..self.body.method };
        let Some(body) = Body::with(self.semantics, method) else {
            return self.lose(expr, Tie::Possible);
        };
        let outside = |local| self.body.var_of(local).map_or(Tie::None, |var| state.tie(var));
        let captured = body.locals.iter().map(|&(var, local)| (var, outside(local)));
        let params = (0..self.file[index].params.len()).map(|at| (Var::param(at), given));
        let ties: Vec<_> =
            captured.chain(params).chain([(Var::THIS, state.tie(Var::THIS))]).collect();
        let strongest = ties.iter().map(|&(_, tie)| tie).max().unwrap_or_default();
        if strongest == Tie::None {
            return Tie::None;
        }
        let inner =
            Walker::run(self.callees, self.semantics, &body, &Watch::default(), State::with(ties));
        for escape in inner.losses() {
            add(
                &mut self.reach.escapes,
                Escape { at: expr, route: Route::Other, ..escape.clone() },
            );
        }
        if inner.is_pending {
            self.may_escape(expr, strongest, "may go on after its caller has returned");
        }
        self.reach.closes |= inner.closes;
        inner.write.into_iter().for_each(|write| self.note_write(write, state));
        if inner.uses.is_empty() { Tie::None } else { strongest.max(Tie::Possible) }
    }

    /// `object::name`, or a C# member that is not known to be a property.
    pub(super) fn bound_method(
        &mut self,
        at: ExprId,
        class: Class,
        name: Name,
        tie: Tie,
        state: &mut State,
    ) -> Tie {
        if tie == Tie::None {
            return tie;
        }
        let mut described =
            self.project.described_members(class).filter(|it| it.name == name).peekable();
        let is_done_on_return = described.peek().is_some()
            && described.all(|member| {
                !member.has(Fact::ChangesClose)
                    && !member.has(Fact::Takes(Operand::This))
                    && !self.project.has_trait(member.result_class(), Trait::Task)
            });
        if !is_done_on_return && !matches!(class, Class::Project(_)) {
            self.escape(
                at,
                Route::Other,
                Tie::Possible,
                format!("nothing says what {} does with it", self.code(at)),
            );
        }
        self.note_write(at, state);
        Tie::Possible
    }

    /// Whether `expr` is the variable or field that holds the resource itself.
    pub(super) fn is_holder(&self, expr: ExprId) -> bool {
        let expr = self.file.peel(expr);
        match self.watch.holder {
            Some(Holder::Field(_, field)) => self.semantics.target(expr) == Target::Field(field),
            Some(holder) => match self.file[expr].kind {
                ExprKind::Local(local) => holder.local() == Some(local),
                _ => self.watch.acquisitions.contains(&expr),
            },
            None => false,
        }
    }
}

pub(super) fn add<T: PartialEq>(set: &mut Vec<T>, item: T) {
    if !set.contains(&item) {
        set.push(item);
    }
}

fn is_function(file: &File, expr: ExprId) -> bool {
    matches!(file[expr].kind, ExprKind::Lambda(_) | ExprKind::MethodRef { .. })
}

/// Several instructions may stand for one expression. These are the ones that act.
fn settles(op: &Op) -> bool {
    !matches!(op, Op::Dereference { .. } | Op::IsNull { .. } | Op::Load { .. })
}
