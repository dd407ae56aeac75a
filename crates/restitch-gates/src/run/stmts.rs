use restitch_ir::{
    Catch, ExprId, ExprKind, LocalId, Modifiers, Name, Node, StmtId, StmtKind, Switch, Try,
};

use super::{Action, Reach, Suppose, Walker, spelling};
use crate::calls::{classify, only_closes};
use crate::one_line;

impl Walker<'_> {
    pub(super) fn member(&mut self) {
        let method = &self.file[self.semantics.member.index];
        if method.modifiers.has(Modifiers::SYNCHRONIZED) {
            self.record(Action::Lock, "", "synchronized");
        }
        method.body.into_iter().for_each(|body| self.stmt(body));
    }

    pub(super) fn stmt(&mut self, stmt: StmtId) {
        let file = self.file;
        if self.reach == Reach::Reached && is_simple(&file[stmt].kind) {
            self.run.statements.push(spelling(file.text(stmt)));
        }
        match &file[stmt].kind {
            &StmtKind::If { condition, then, otherwise } => {
                self.if_else(condition, then, otherwise)
            }
            &StmtKind::While { condition, body } => {
                self.repeat(Some(condition), None, &[body.into()])
            }
            &StmtKind::DoWhile { body, condition } => {
                self.repeat(None, None, &[body.into(), condition.into()])
            }
            StmtKind::For(parts) => {
                parts.init.iter().for_each(|&init| self.stmt(init));
                let update = parts.update.iter().map(|&update| update.into());
                let body: Vec<Node> = [parts.body.into()].into_iter().chain(update).collect();
                self.repeat(parts.condition, None, &body);
            }
            &StmtKind::ForEach { iterable, body, .. } => {
                let related = self.whole_expr(iterable, false);
                let each = |walker: &mut Self| walker.repeat(None, Some(stmt), &[body.into()]);
                self.within(|context| context.related |= related, each);
            }
            StmtKind::Switch(switch) => self.switch(switch),
            StmtKind::Try(parts) => self.attempt(parts),
            StmtKind::Declare { variables, .. } => {
                for variable in variables {
                    variable.value.into_iter().for_each(|value| {
                        self.whole_expr(value, false);
                        self.bind(variable.local, value);
                    });
                }
            }
            &StmtKind::Expr(expr) => drop(self.whole_expr(expr, true)),
            StmtKind::LocalFunction(_) | StmtKind::LocalType(_) => self.later(stmt.into()),
            _ => self.other(stmt),
        }
    }

    fn other(&mut self, stmt: StmtId) {
        let (file, code) = (self.file, self.file.text(stmt));
        if let StmtKind::Lock { monitor, .. } = file[stmt].kind {
            self.record(Action::Lock, "", &format!("the lock on {}", file.text(monitor)));
        }
        let mut related = false;
        file.for_each_child(stmt, &mut |child| match child {
            Node::Expr(expr) => related |= self.whole_expr(expr, false),
            Node::Stmt(inner) => self.stmt(inner),
        });
        match file[stmt].kind {
            StmtKind::Throw(value) => self.throw(value, code),
            StmtKind::YieldReturn(_) => self.record(Action::Yield, "", code).related |= related,
            StmtKind::Return(_)
            | StmtKind::Break(_)
            | StmtKind::Continue(_)
            | StmtKind::Goto(_) => self.jump(stmt),
            StmtKind::Labeled { .. } if self.reach == Reach::Ended => self.reach = Reach::Reached,
            _ => {}
        }
    }

    pub(super) fn throw(&mut self, value: Option<ExprId>, code: &str) {
        let created = value.and_then(|value| match &self.file[value].kind {
            ExprKind::New(new) => Some(new.ty.as_ref()?.name),
            _ => None,
        });
        self.record(Action::Throw, created.unwrap_or_default().as_str(), code);
        self.end();
    }

    pub(super) fn end(&mut self) {
        if self.reach == Reach::Reached {
            self.reach = Reach::Ended;
        }
    }

    fn jump(&mut self, stmt: StmtId) {
        if self.reach != Reach::Reached || !self.context.decided {
            return self.end();
        }
        self.reach = Reach::Skipped;
        let kind = &self.file[stmt].kind;
        if matches!(kind, StmtKind::Return(_)) {
            self.returned = true;
            self.run.returns.push(one_line(self.file.text(stmt)));
        }
        let per_element = |each: StmtId| {
            let born_in =
                |local: &LocalId| self.file[each].range.contains(self.file[*local].name_range);
            self.aliases.iter().any(born_in)
        };
        if matches!(kind, StmtKind::Return(None) | StmtKind::Break(None))
            && self.context.each.is_some_and(per_element)
        {
            self.run.abandoned_loops.push(one_line(self.file.text(stmt)));
        }
    }

    fn if_else(&mut self, condition: ExprId, then: StmtId, otherwise: Option<StmtId>) {
        if self.tests_subject(condition) {
            let (null, sound) =
                (self.decide(condition, Suppose::Null), self.decide(condition, Suppose::NotNull));
            let for_null =
                if null == Some(true) || sound == Some(false) { Some(then) } else { None };
            let for_null = for_null.or(otherwise.filter(|_| null == Some(false)));
            self.run.fallbacks.extend(for_null.and_then(|branch| first_statement(self, branch)));
        }
        self.choose(condition, [Some(then.into()), otherwise.map(Node::from)]);
    }

    /// An `if`, a `?:` or a short circuit: the branch for true, and that for false.
    pub(super) fn choose(&mut self, condition: ExprId, branches: [Option<Node>; 2]) {
        self.whole_expr(condition, false);
        let decided = self.decide(condition, self.suppose);
        let related = self
            .open_parts(condition, self.suppose)
            .into_iter()
            .any(|part| self.mentions_subject(part));
        let (start, outer) = (self.reach, self.conditions.len());
        self.depend_on(condition);
        let own = self.conditions.len();

        let mut ends = Vec::new();
        for (branch, value) in branches.into_iter().zip([true, false]) {
            let taken = decided != Some(!value);
            self.reach = if taken || start != Reach::Reached { start } else { Reach::Skipped };
            let inside = |context: &mut super::Context| {
                context.decided |= decided.is_some();
                context.related |= related;
            };
            self.within(inside, |walker| branch.into_iter().for_each(|node| walker.node(node)));
            ends.extend(taken.then_some(self.reach));
        }
        self.reach = ends.iter().copied().max().unwrap_or(start);
        // What follows `if (c) return;` depends on `c`.
        let leaves = |node: &Node| matches!(node, Node::Stmt(stmt) if ends_in_jump(self, *stmt));
        let kept = if branches.iter().flatten().any(leaves) { own } else { outer };
        self.conditions.truncate(kept);
    }

    fn node(&mut self, node: Node) {
        match node {
            Node::Stmt(stmt) => self.stmt(stmt),
            Node::Expr(expr) => self.expr(expr, false),
        }
    }

    fn repeat(&mut self, condition: Option<ExprId>, each: Option<StmtId>, body: &[Node]) {
        let (start, outer) = (self.reach, self.conditions.len());
        let related = condition.is_some_and(|condition| self.whole_expr(condition, false));
        if let Some(condition) = condition {
            self.depend_on(condition);
            if start == Reach::Reached && self.decide(condition, self.suppose) == Some(false) {
                self.reach = Reach::Skipped;
            }
        }
        let entry = self.reach;
        let inside = |context: &mut super::Context| {
            (context.each, context.decided) = (each, false);
            context.related |= related;
        };
        self.within(inside, |walker| {
            for &part in body {
                walker.node(part);
                walker.resume(entry);
            }
        });
        self.resume(start);
        self.conditions.truncate(outer);
    }

    /// After a loop, a case or a `try`, which a jump out of it comes to as well.
    fn resume(&mut self, start: Reach) {
        self.reach = if self.returned && start == Reach::Reached { Reach::Skipped } else { start };
    }

    pub(super) fn switch(&mut self, switch: &Switch) {
        let related = self.whole_expr(switch.value, false);
        let (start, outer) = (self.reach, self.conditions.len());
        for case in &switch.cases {
            self.reach = start;
            let inside = |context: &mut super::Context| {
                (context.each, context.decided) = (None, false);
                context.related |= related;
            };
            self.within(inside, |walker| {
                case.guard.into_iter().for_each(|guard| walker.expr(guard, false));
                case.body.iter().for_each(|&stmt| walker.stmt(stmt));
            });
        }
        self.resume(start);
        self.conditions.truncate(outer);
    }

    fn attempt(&mut self, parts: &Try) {
        let start = self.reach;
        let quiet = parts.catches.iter().filter(|catch| !self.passes_on(catch));
        let swallowed: Vec<_> = quiet.flat_map(caught_types).collect();
        self.run.swallowing.extend(&swallowed);
        let body = parts.resources.iter().chain([&parts.body]);
        self.within(
            |it| it.swallowed.extend(swallowed),
            |walker| body.for_each(|&it| walker.stmt(it)),
        );

        let (mut end, cleanup) = (self.reach, only_closes(self.semantics, parts.body));
        for catch in &parts.catches {
            self.reach = start;
            self.within(|context| context.cleanup |= cleanup, |walker| walker.stmt(catch.body));
            end = end.max(self.reach);
        }
        self.reach = start;
        parts.finally.into_iter().for_each(|finally| self.stmt(finally));
        self.reach = if self.reach == Reach::Skipped { Reach::Skipped } else { end };
    }

    /// Whether the exception, or another in its place, still reaches the caller.
    fn passes_on(&self, catch: &Catch) -> bool {
        let mut passes = false;
        self.file.walk(catch.body, &mut |node| {
            passes |= match node {
                Node::Stmt(stmt) => matches!(self.file[stmt].kind, StmtKind::Throw(_)),
                Node::Expr(expr) => {
                    classify(self.semantics, expr, true).is_some_and(|(action, name)| {
                        action == Action::Throw || name == "addSuppressed"
                    })
                }
            };
            !passes
        });
        passes
    }

    /// Code that is written here and runs at another time.
    pub(super) fn later(&mut self, node: Node) {
        let (reach, returned, outer, file) =
            (self.reach, self.returned, self.conditions.len(), self.file);
        let inside =
            |it: &mut super::Context| (it.deferred, it.decided, it.each) = (true, false, None);
        self.within(inside, |walker| {
            file.for_each_child(node, &mut |child| {
                // A local function may be declared after the last `return`.
                walker.reach = reach.max(Reach::Reached);
                walker.node(child);
            });
        });
        (self.reach, self.returned) = (reach, returned);
        self.conditions.truncate(outer);
    }
}

fn caught_types(catch: &Catch) -> Vec<Name> {
    let simple = |name: Name| name.rsplit('.').next().unwrap_or_default().into();
    match &*catch.types {
        [] => vec!["Exception".into()],
        types => types.iter().map(|ty| simple(ty.name)).collect(),
    }
}

fn is_simple(kind: &StmtKind) -> bool {
    use StmtKind::*;
    matches!(kind, Expr(_) | Return(_) | Throw(_) | Break(_) | Continue(_) | YieldReturn(_))
}

fn first_statement(walker: &Walker, branch: StmtId) -> Option<String> {
    match &walker.file[branch].kind {
        StmtKind::Block(stmts) => first_statement(walker, *stmts.first()?),
        kind => is_simple(kind).then(|| walker.file.text(branch).to_owned()),
    }
}

fn ends_in_jump(walker: &Walker, stmt: StmtId) -> bool {
    match &walker.file[stmt].kind {
        StmtKind::Block(stmts) => stmts.last().is_some_and(|&last| ends_in_jump(walker, last)),
        kind => matches!(kind, StmtKind::Return(_) | StmtKind::Break(_) | StmtKind::Continue(_)),
    }
}
