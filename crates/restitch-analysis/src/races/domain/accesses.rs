//! Reads and writes of fields, of captured variables, and of what these refer to.

use restitch_ir::{BinaryOp, ExprId, ExprKind, FieldKind, LocalId, Modifiers};

use super::Locks;
use super::state::{Origin, Path, Sources, Value};
use crate::body::{Place, Point, Var};
use crate::library::Role;
use crate::races::body::{Access, Op, Source, State};
use crate::races::{Held, lock};
use crate::{Class, Fact, Operand, Target};

/// The state that an access is to, and the expression that names it.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    state: State,
    contents: bool,
    mention: ExprId,
}

impl Locks<'_> {
    pub(super) fn load(&mut self, at: Point, expr: ExprId, from: Place, path: &mut Path) -> Value {
        let mut sources = from.object.map_or(Sources::NONE, |object| path[object].sources);
        // The call of a delegate loads it, but is no expression that a patch could put elsewhere.
        let is_named = !matches!(self.file[expr].kind, ExprKind::Call(_));
        let read = match (self.state_of(from, path), from.object, &self.file[expr].kind) {
            (Some(state), ..) if is_named => self.read(at, state, expr, path),
            (None, Some(object), &ExprKind::Member { object: mention, .. })
                if !self.lists(Role::Constant, &from.name) =>
            {
                self.look_into(at, object, mention, expr, path)
            }
            _ => Sources::NONE,
        };
        sources = self.record.union(sources, read);
        if self.is_method_group(expr) {
            self.note_function(at, expr, Vec::new(), path);
        }
        Value { sources, ..expr.into() }
    }

    pub(super) fn store(
        &mut self,
        at: Point,
        expr: ExprId,
        to: Place,
        value: Var,
        path: &mut Path,
    ) {
        let stored = path[value];
        path.publish(stored);
        match (self.state_of(to, path), to.object) {
            (Some(state), _) => self.write(
                at,
                Subject { state, contents: false, mention: self.file.peel(expr) },
                expr,
                stored,
                path,
            ),
            (None, Some(object)) => self.store_element(at, expr, object, value, path),
            (None, None) => {}
        }
    }

    /// `object[key] = value` or `object.member = value`.
    pub(super) fn store_element(
        &mut self,
        at: Point,
        target: ExprId,
        object: Var,
        value: Var,
        path: &mut Path,
    ) {
        let (stored, target) = (path[value], self.file.peel(target));
        path.publish(stored);
        if let ExprKind::Index { object: mention, .. } | ExprKind::Member { object: mention, .. } =
            self.file[target].kind
            && let Some(subject) = self.contents_of(path[object], mention)
        {
            self.write(at, subject, target, stored, path);
        }
    }

    pub(super) fn read_captured(
        &mut self,
        at: Point,
        expr: ExprId,
        from: Var,
        value: Value,
        path: &Path,
    ) -> Value {
        let is_named =
            |&local: &LocalId| matches!(self.file[expr].kind, ExprKind::Local(it) if it == local);
        let Some(state) =
            self.graph.local_of(from).filter(is_named).and_then(|it| self.captured(it))
        else {
            return value;
        };
        let read = self.read(at, state, expr, path);
        Value { sources: self.record.union(value.sources, read), ..expr.into() }
    }

    pub(super) fn write_captured(
        &mut self,
        at: Point,
        expr: ExprId,
        local: LocalId,
        value: Value,
        path: &Path,
    ) {
        if let Some(state) = self.captured(local) {
            self.write(
                at,
                Subject { state, contents: false, mention: self.file.peel(expr) },
                expr,
                value,
                path,
            );
        }
    }

    /// `action` reads the contents of `object`, which `mention` names.
    pub(super) fn look_into(
        &mut self,
        at: Point,
        object: Var,
        mention: ExprId,
        action: ExprId,
        path: &Path,
    ) -> Sources {
        let Some(subject) = self.contents_of(path[object], mention) else { return Sources::NONE };
        let read = self.access(at, subject, action, Op::Read, Sources::NONE, path);
        self.note(read)
    }

    /// What `value` refers to, if that is shared. A copy of a field that is replaced may be the only
    /// way left to its old object.
    pub(super) fn contents_of(&self, value: Value, mention: ExprId) -> Option<Subject> {
        let (loaded, mention) = (value.made_by()?, self.file.peel(mention));
        let state = *self.record.places.get(&loaded)?;
        (loaded == mention || state.has(self.project, Modifiers::FINAL)).then_some(Subject {
            state,
            contents: true,
            mention,
        })
    }

    pub(super) fn access(
        &self,
        at: Point,
        subject: Subject,
        action: ExprId,
        op: Op,
        sources: Sources,
        path: &Path,
    ) -> Access {
        let Subject { state, contents, mention } = subject;
        let made = match self.file[mention].kind {
            ExprKind::Local(local) => Some(lock::initializer(self.file, local).unwrap_or(mention)),
            _ => None,
        };
        Access {
            state,
            contents,
            op,
            atomic: false,
            expr: mention,
            action,
            held: path.locks(),
            is_repeated: self.graph[at.block].in_loop,
            polled: false,
            is_diagnostic: false,
            is_null_tested: false,
            is_answered: false,
            is_passed: false,
            after_wait: path.has_waited,
            stored: made.map_or(Class::Unknown, |it| self.class_made_by(it, mention)),
            stores_new: false,
            sources: self.record.sources(sources).to_vec(),
            tests: if op == Op::Read { Vec::new() } else { self.tests(at, path) },
        }
    }

    /// The class of `value`, or else that of the variable `mention`, which it initialises.
    fn class_made_by(&self, value: ExprId, mention: ExprId) -> Class {
        match self.semantics.class_of(value) {
            Class::Unknown => self.semantics.class_of(mention),
            class => class,
        }
    }

    /// Gives `access` as the source of a value, if it is a read.
    pub(super) fn note(&mut self, access: Access) -> Sources {
        let is_read = !access.is_write();
        let position = self.record.access(access);
        if is_read {
            self.record.with(Sources::NONE, Source::Read(position))
        } else {
            Sources::NONE
        }
    }

    /// The reads of a condition that is asserted.
    pub(super) fn mark_assertion(&mut self, condition: ExprId) {
        let (file, range) = (self.file, self.file.range(condition));
        let latest = self.record.body.accesses.iter_mut().rev();
        latest
            .take_while(|it| range.contains(file.range(it.expr)))
            .for_each(|it| it.is_diagnostic = true);
    }

    pub(super) fn is_new(&self, value: Value) -> bool {
        value.made_by().is_some_and(|it| matches!(self.file[it].kind, ExprKind::New(_)))
    }

    fn read(&mut self, at: Point, state: State, expr: ExprId, path: &Path) -> Sources {
        let mention = self.file.peel(expr);
        self.record.places.insert(expr, state);
        let action = self.member.actions.get(&mention).copied();
        if action.is_some_and(|it| self.atomic_op(it, mention).is_some()) {
            return Sources::NONE;
        }
        let mut read = self.access(
            at,
            Subject { state, contents: false, mention },
            mention,
            Op::Read,
            Sources::NONE,
            path,
        );
        read.held.extend(action.filter(|&it| self.guards_references(it)).map(|_| Held::UNKNOWN));
        self.note(read)
    }

    fn write(&mut self, at: Point, subject: Subject, target: ExprId, value: Value, path: &Path) {
        let target = self.file.peel(target);
        let action = self.member.actions.get(&target).copied().unwrap_or(target);
        let atomic = self.atomic_op(action, target).filter(|_| !subject.contents);
        let (op, assigned) = match self.file[action].kind {
            ExprKind::Assign { op: None | Some(BinaryOp::Coalesce), value, .. } => {
                (Op::Store, Some(value))
            }
            ExprKind::Assign { value, .. } => (Op::Update, Some(value)),
            ExprKind::Unary { .. } => (Op::Update, None),
            _ => (atomic.unwrap_or(Op::Store), None),
        };
        let mut write = self.access(at, subject, action, op, value.sources, path);
        write.atomic = atomic.is_some();
        write.is_answered = write.atomic && self.record.answered.contains(&action);
        write.stored = assigned.map_or(write.stored, |it| self.semantics.class_of(it));
        write.stores_new = self.is_new(value);
        write.held.extend(self.guards_references(action).then_some(Held::UNKNOWN));
        self.note(write);
    }

    /// What `Interlocked.Add(ref target, 1)` or the like does, if `action` is that.
    pub(super) fn atomic_op(&self, action: ExprId, target: ExprId) -> Option<Op> {
        let ExprKind::Call(call) = &self.file[action].kind else { return None };
        let is_atomic = self.semantics.library_member(action)?.has(Fact::Atomic(Operand::Arg(0)));
        (is_atomic && self.file.peel(call.args.first()?.value) == target)
            .then(|| self.op_of_atomic(&call.name))
    }

    pub(super) fn op_of_atomic(&self, method: &str) -> Op {
        let ops =
            [(Role::Reads, Op::Read), (Role::Stores, Op::Store), (Role::Exchanges, Op::Exchange)];
        ops.into_iter().find(|&(role, _)| self.lists(role, method)).map_or(Op::Update, |(_, op)| op)
    }

    /// Whether `action` passes a variable to a helper that changes it atomically, or under a lock.
    fn guards_references(&self, action: ExprId) -> bool {
        let Target::Method(callee) = self.semantics.target(action) else { return false };
        let bodies = self.member.reader.summary(self.semantics.member, callee, true);
        bodies.is_some_and(|all| all.iter().any(|it| it.uses_atomics || !it.takings.is_empty()))
    }

    fn state_of(&self, place: Place, path: &Path) -> Option<State> {
        let (field, language) = (place.field?, self.file.language());
        let decl = &self.project[field];
        let is_storage =
            matches!(decl.kind, FieldKind::Field | FieldKind::AutoProperty | FieldKind::Component);
        let is_ours = place.object.is_none_or(|it| path[it].origin == Origin::Input(Var::THIS));
        let roles = self.project.library().roles();
        let is_variable = !decl.modifiers.has(Modifiers::CONST)
            && roles.annotation(language, Role::PerThread, &decl.annotations).is_none();
        (is_storage && is_ours && is_variable).then_some(State::Field(field))
    }

    fn captured(&self, local: LocalId) -> Option<State> {
        let (method, declared) = (self.record.body.method, self.file[local].name_range);
        (!declared.is_empty() && !self.file[method.index].range.contains(declared))
            .then_some(State::Local(method.file, local))
    }
}
