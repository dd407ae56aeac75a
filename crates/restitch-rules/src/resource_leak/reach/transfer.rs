//! How each instruction but a call passes a tie on.

use restitch_analysis::body::{self, Body, Closure, Instr, Op, Place, Var};
use restitch_analysis::{Class, Fact, MethodId, Operand, Trait};
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, MethodIdx, MethodKind, Name};

use super::state::{State, Value};
use super::walker::{Walker, add};
use super::{Escape, Route, Tie, Watch, is_scalar};

impl Walker<'_, '_> {
    /// The value of the instruction's result.
    pub(super) fn evaluate(&mut self, instr: &Instr, state: &mut State) -> Value {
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
                if state.tie(of) > Tie::Feed {
                    self.lose(expr, state.tie(of));
                }
                state.tie(of)
            }
            Op::Compose { ref parts, .. } => {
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
            (None, false) => {
                // A pattern reads a member too, with no expression of its own.
                let class = match self.file[expr].kind {
                    ExprKind::Member { object, .. } => self.semantics.class_of(object),
                    _ => Class::Unknown,
                };
                match self.is_subscribed(expr) {
                    true => Tie::Possible,
                    false => self.bound_method(expr, class, place.name, tie, state),
                }
            }
            (Some(field), false) => tie.of_part(project, &project.field_type(field)),
        }
    }

    fn names_method(&self, name: Name) -> bool {
        let declares = |class: &Class| match *class {
            Class::Project(id) => !self.project.methods_named(id, name).is_empty(),
            _ => false,
        };
        self.project.lineage(Class::Project(self.semantics.owner)).iter().any(declares)
            || self
                .file
                .methods
                .iter()
                .any(|(_, it)| it.kind == MethodKind::LocalFunction && it.name == name)
    }

    /// Whether `member` is the event in `member += handler`, or in its `-=`.
    fn is_subscribed(&self, member: ExprId) -> bool {
        self.body.instrs().any(|(_, instr)| match self.file[instr.expr].kind {
            ExprKind::Assign { op: Some(BinaryOp::Add | BinaryOp::Sub), target, .. } => {
                target == member
            }
            _ => false,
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
            self.escape_unread(at);
        }
        self.note_write(at, state);
        Tie::Possible
    }
}

fn is_function(file: &File, expr: ExprId) -> bool {
    matches!(file[expr].kind, ExprKind::Lambda(_) | ExprKind::MethodRef { .. })
}
