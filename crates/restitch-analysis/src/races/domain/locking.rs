//! Taking and releasing locks: by statement, by a library's call, or by a method that wraps one.

use restitch_ir::{ArgMode, ExprId, ExprKind};

use super::state::{Origin, Path, Value};
use super::{Hold, Locks};
use crate::body::{Argument, Call, Point, Var};
use crate::library::Role;
use crate::races::body::Return;
use crate::races::lock::{self, Held, Holder, Lock, Mode, Operation, Style};
use crate::{Class, Fact, LibraryMember, Operand, Trait};

impl Locks<'_> {
    pub(super) fn enter(&mut self, expr: ExprId, monitor: Var, path: &mut Path) {
        let hold = self.identify(path[monitor], expr).as_monitor();
        self.take(expr, Hold { scope: Some(expr), ..hold }, path);
    }

    /// Does what the library's `member` does with a lock.
    pub(super) fn operate(
        &mut self,
        at: Point,
        expr: ExprId,
        call: &Call,
        member: &LibraryMember,
        path: &mut Path,
        forks: &mut Vec<Path>,
    ) {
        let Some((operation, operand)) = Operation::of(member) else { return };
        let Some(object) = call.input(operand.input()) else { return };
        let named = self.identify(path[object.var], object.expr);
        let hold = match operand {
            Operand::Arg(_) => Some(named.as_monitor()),
            Operand::This => lock::explicit(self.project, named.held, object.class)
                .map(|held| Hold { held, ..named }),
        };
        let Some(mut hold) = hold else { return };
        // `Monitor.Enter(gate, ref taken)` answers through its last argument.
        let answer =
            call.args.last().filter(|it| it.mode == ArgMode::Ref).map_or(call.result, |it| it.var);
        match operation {
            Operation::Release => self.release(hold, path),
            Operation::Query if path.held.iter().any(|it| it.held.lock == hold.held.lock) => {
                path[answer].truth = Some(true)
            }
            Operation::Query => {
                forks.push(answered(path.clone(), answer, false));
                path[answer].truth = Some(true);
                path.held.push(Hold { is_found: true, ..hold });
            }
            Operation::Take(mode) => {
                hold.held.mode = mode.unwrap_or(hold.held.mode);
                let is_truth =
                    [Class::Unknown, self.semantics.basics().boolean].contains(&call.returns);
                if member.has(Fact::MayFail) || is_truth && self.is_used(at, call.result) {
                    forks.push(answered(path.clone(), answer, false));
                }
                path[answer].truth = Some(true);
                self.take(expr, self.guarded_by_result(expr, call, hold), path);
            }
        }
    }

    /// Does to the locks what the callee does, on each of its ways to return.
    pub(super) fn apply(
        &mut self,
        expr: ExprId,
        call: &Call,
        returns: &[Return],
        path: &mut Path,
        forks: &mut Vec<Path>,
    ) {
        let mut paths = returns.iter().map(|effect| {
            let mut after = path.clone();
            after[call.result].truth = effect.truth;
            for &hold in &effect.released {
                self.release(self.seen_by_caller(hold, call, path), &mut after);
            }
            for &hold in &effect.taken {
                let hold =
                    self.guarded_by_result(expr, call, self.seen_by_caller(hold, call, path));
                after.held.extend((hold.held.lock.holder != Holder::Unshared).then_some(hold));
            }
            after
        });
        let Some(first) = paths.next() else { return };
        forks.extend(paths);
        *path = first;
    }

    /// A lock of the callee's parameter is that of the argument, and one of its `this` the receiver's.
    pub(super) fn seen_by_caller(&self, hold: Hold, call: &Call, path: &Path) -> Hold {
        let Lock { style, foreign, .. } = hold.held.lock;
        let mut seen = match hold.parameter.and_then(|var| call.input(var.index())) {
            Some(Argument { var, expr, .. }) => self.identify(path[*var], *expr),
            None => {
                let is_own =
                    call.receiver.is_some_and(|it| path[it.var].origin == Origin::Input(Var::THIS));
                let foreign = foreign || !is_own && !hold.held.lock.is_static(self.project);
                Held { lock: Lock { foreign, ..hold.held.lock }, ..hold.held }.into()
            }
        };
        seen.held.lock.style = style;
        if seen.held.mode == Mode::Write {
            seen.held.mode = hold.held.mode;
        }
        Hold { is_found: hold.is_found, ..seen }
    }

    /// Where neither code nor facts tell, a name such as `lockForWriting` suggests some lock.
    pub(super) fn guess_lock(&mut self, call: &Call, path: &mut Path) {
        let guess = Hold { is_found: true, ..Held::UNKNOWN.into() };
        if self.suggests(Role::ReleasesLock, &call.name) {
            path.held.retain(|hold| *hold != guess);
        } else if self.suggests(Role::TakesLock, &call.name) && !path.held.contains(&guess) {
            path.held.push(guess);
        }
    }

    /// The same for a resource whose name speaks of locks.
    pub(super) fn open_scope(&mut self, expr: ExprId, to: Var, value: Value, path: &mut Path) {
        let is_open = |hold: &Hold| {
            hold.scope == Some(expr) || hold.scope.is_some() && hold.scope == value.made_by()
        };
        if !self.resources.contains(&expr) || path.held.iter().any(is_open) {
            return;
        }
        let variable = self.graph.local_of(to).map(|local| self.file[local].name.as_str());
        if variable
            .into_iter()
            .chain([self.file.text(expr)])
            .any(|it| self.suggests(Role::LockWord, it))
        {
            path.held.push(Hold { scope: Some(expr), ..Held::UNKNOWN.into() });
        }
    }

    /// The lock that `value` is, which `mention` names.
    fn identify(&self, value: Value, mention: ExprId) -> Hold {
        let (semantics, mention) = (self.semantics, self.file.peel(mention));
        let by_class = || lock::of_object(self.project, semantics.class_of(mention));
        let mut hold: Hold = match value.origin {
            _ if value.is_owned => Held::monitor(Holder::Unshared).into(),
            // `Outer.this` is another object than `this`.
            _ if matches!(self.file[mention].kind, ExprKind::This(_)) => {
                lock::resolve(semantics, mention).into()
            }
            Origin::Input(Var::THIS) => {
                Held::monitor(Holder::instance(self.project, semantics.owner)).into()
            }
            Origin::Input(var) => Hold { parameter: Some(var), ..by_class().into() },
            Origin::Expr(made) if matches!(self.file[made].kind, ExprKind::New(_)) => {
                by_class().into()
            }
            Origin::Expr(made) => match lock::resolve(semantics, made) {
                held if held.lock.holder == Holder::Unknown => by_class().into(),
                held => held.into(),
            },
            Origin::Unknown => by_class().into(),
        };
        hold.held.mode = value.side.unwrap_or(hold.held.mode);
        hold
    }

    /// What a call takes is held until its result is closed, if that can be closed.
    fn guarded_by_result(&self, expr: ExprId, call: &Call, hold: Hold) -> Hold {
        Hold {
            scope: self.project.has_trait(call.returns, Trait::Closeable).then_some(expr),
            ..hold
        }
    }

    /// A lock that no other thread can have keeps nobody out.
    fn take(&mut self, expr: ExprId, hold: Hold, path: &mut Path) {
        if hold.held.lock.holder != Holder::Unshared {
            self.record.taking(expr, hold.held, path.taken());
            path.held.push(hold);
        }
    }

    /// A body that releases a lock which it never took was called with it.
    fn release(&mut self, hold: Hold, path: &mut Path) {
        let lock = hold.held.lock;
        if let Some(at) = path.held.iter().rposition(|it| it.held.lock == lock) {
            path.held.remove(at);
        } else if !path.released.contains(&hold) {
            let body = &mut self.record.body;
            body.expects_lock |=
                lock.is_known() && !body.takings.iter().any(|it| it.held.lock == lock);
            path.released.push(hold);
        }
    }
}

impl Hold {
    fn as_monitor(self) -> Self {
        Self {
            held: Held {
                lock: Lock { style: Style::Monitor, ..self.held.lock },
                mode: Mode::Write,
            },
            ..self
        }
    }
}

fn answered(mut path: Path, answer: Var, truth: bool) -> Path {
    path[answer].truth = Some(truth);
    path
}
