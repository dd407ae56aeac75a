//! Jumps, and the clean-up that runs when one leaves a `try`, `using` or loop.

use restitch_ir::{Catch, ExprId, Name, StmtId, StmtKind, Try};

use super::Builder;
use crate::Class;
use crate::body::{BlockId, End, Op, Value, Var};

#[derive(Clone, Copy)]
pub(super) enum Region {
    /// A loop, a switch statement or a labelled statement.
    Breakable {
        label: Option<Name>,
        by_label_only: bool,
        exit: BlockId,
        repeat: Option<BlockId>,
    },
    SwitchValue {
        result: Var,
        exit: BlockId,
        unboxes: bool,
    },
    Cleanup {
        action: Cleanup,
        handler: Option<BlockId>,
        guarded: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Cleanup {
    Finally(StmtId),
    Dispose(Var, ExprId),
    Unlock(Var, ExprId),
}

impl Builder<'_> {
    /// Leaves every region from `depth` inwards, running their clean-up, and ends with `end`.
    pub(super) fn leave(&mut self, depth: usize, end: End) {
        self.note_jump(depth);
        let (regions, handler, guarded) = (self.regions.clone(), self.handler, self.guarded);
        while self.regions.len() > depth {
            if let Some(Region::Cleanup { action, handler, guarded }) = self.regions.pop() {
                (self.handler, self.guarded) = (handler, guarded);
                self.clean_up(action);
            }
        }
        (self.regions, self.handler, self.guarded) = (regions, handler, guarded);
        self.end(end);
    }

    /// Jumps to the block that `pick` gives for the innermost region that it accepts.
    pub(super) fn jump(&mut self, pick: impl Fn(&Region) -> Option<BlockId>) {
        let mut outwards = self.regions.iter().enumerate().rev();
        match outwards.find_map(|(depth, region)| Some((depth, pick(region)?))) {
            Some((depth, target)) => self.leave(depth + 1, End::Goto(target)),
            None => self.end(End::Lost),
        }
    }

    pub(super) fn within(&mut self, region: Region, body: impl FnOnce(&mut Self)) {
        self.regions.push(region);
        body(self);
        self.regions.pop();
    }

    pub(super) fn try_stmt(&mut self, parts: &Try) {
        let attempt = |this: &mut Self| {
            this.with_catches(&parts.catches, |this| {
                this.with_resources(&parts.resources, &mut |this| this.stmt(parts.body));
            });
        };
        match parts.finally {
            Some(finally) => self.with_cleanup(Cleanup::Finally(finally), attempt),
            None => attempt(self),
        }
    }

    /// Acquires each of `resources` in turn, runs `body`, and disposes of them in reverse.
    pub(super) fn with_resources(&mut self, resources: &[StmtId], body: &mut dyn FnMut(&mut Self)) {
        let Some((&first, rest)) = resources.split_first() else { return body(self) };
        let file = self.file;
        let mut go_on = |this: &mut Self| {
            this.complete();
            this.with_resources(rest, body);
        };
        self.enter(first);
        match &file[first].kind {
            StmtKind::Declare { variables, .. } => self.with_variables(variables, &mut go_on),
            StmtKind::Expr(expr) => {
                let value = self.value(*expr);
                self.with_disposal(*expr, value, go_on);
            }
            _ => go_on(self),
        }
        // The disposal is the statement's doing too.
        self.mark(crate::body::Mark::Leaves(first.into()));
    }

    fn with_variables(
        &mut self,
        variables: &[restitch_ir::Declarator],
        body: &mut dyn FnMut(&mut Self),
    ) {
        let Some((first, rest)) = variables.split_first() else { return body(self) };
        let Some(expr) = first.value else { return self.with_variables(rest, body) };
        let value = self.value(expr);
        self.write_local(expr, first.local, value);
        self.with_disposal(expr, value, |this| this.with_variables(rest, body));
    }

    pub(super) fn lock_stmt(&mut self, monitor: ExprId, body: StmtId) {
        let value = self.dereferenced(monitor);
        let held = self.constant(monitor, Value::Copy(value));
        self.emit(monitor, Op::Lock(held));
        self.with_cleanup(Cleanup::Unlock(held, monitor), |this| this.stmt(body));
    }

    fn with_disposal(&mut self, expr: ExprId, value: Var, body: impl FnOnce(&mut Self)) {
        let held = self.constant(expr, Value::Copy(value));
        self.with_cleanup(Cleanup::Dispose(held, expr), body);
    }

    fn with_cleanup(&mut self, action: Cleanup, body: impl FnOnce(&mut Self)) {
        let (handler, guarded) = (self.handler, self.guarded);
        let (on_exception, on_success) = (self.block(), self.block());
        self.handler = Some(on_exception);
        self.guarded |= matches!(action, Cleanup::Finally(_));
        self.split();
        self.within(Region::Cleanup { action, handler, guarded }, body);
        (self.handler, self.guarded) = (handler, guarded);
        self.end_then(End::Goto(on_success), on_exception);
        self.clean_up(action);
        self.end_then(End::Rethrow, on_success);
        self.clean_up(action);
    }

    fn clean_up(&mut self, action: Cleanup) {
        self.split();
        match action {
            Cleanup::Finally(block) => self.stmt(block),
            Cleanup::Dispose(value, expr) => {
                self.emit(expr, Op::Dispose { value, class: self.semantics.class_of(expr) });
            }
            Cleanup::Unlock(monitor, expr) => self.emit(expr, Op::Unlock(monitor)),
        }
    }

    fn with_catches(&mut self, catches: &[Catch], body: impl FnOnce(&mut Self)) {
        if catches.is_empty() {
            return body(self);
        }
        let (handler, guarded) = (self.handler, self.guarded);
        let (dispatch, after) = (self.block(), self.block());
        (self.handler, self.guarded) = (Some(dispatch), true);
        self.split();
        body(self);
        (self.handler, self.guarded) = (handler, guarded);
        self.end_then(End::Goto(after), dispatch);
        for catch in catches {
            let (caught, otherwise) = (self.block(), self.block());
            self.end_then(
                End::Catch {
                    classes: self.caught_classes(catch),
                    caught,
                    otherwise,
                    at: catch.range,
                },
                caught,
            );
            if let (Some(local), Some(&expr)) =
                (catch.variable, self.file.exprs_in(catch.body).first())
            {
                let exception = self.constant(expr, Value::Caught);
                self.write_local(expr, local, exception);
            }
            if let Some(filter) = catch.filter {
                self.continue_if(filter, otherwise);
            }
            self.stmt(catch.body);
            self.end_then(End::Goto(after), otherwise);
        }
        self.end_then(End::Rethrow, after);
    }

    fn caught_classes(&self, catch: &Catch) -> Box<[Class]> {
        let is_root = |ty: &restitch_ir::TypeRef| {
            matches!(ty.name.rsplit('.').next(), Some("Exception" | "Throwable"))
        };
        let named = if catch.types.iter().any(is_root) { &[] } else { &*catch.types };
        named.iter().map(|ty| self.semantics.resolve(ty).class).collect()
    }
}
