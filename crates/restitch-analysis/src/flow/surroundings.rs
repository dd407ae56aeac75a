//! What stands around and between two places of a body, read from its text and not its paths.

use restitch_core::TextRange;
use restitch_ir::{BinaryOp, Catch, ExprId, ExprKind, File, MethodDecl, Node, StmtId, StmtKind};

use crate::{Convention, Library, spelling};

/// Exceptions that only waiting throws, by which time what is waited for has been assigned.
const FROM_WAITING: [&str; 4] =
    ["InterruptedException", "ExecutionException", "TimeoutException", "CancellationException"];

#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub(super) file: &'a File,
    pub(super) decl: &'a MethodDecl,
}

impl Surroundings<'_> {
    /// `x != null` that only skips a use, and has no branch for null.
    pub(super) fn is_presence_test(self, test: ExprId) -> bool {
        let file = self.file;
        let is_null_first = match &file[test].kind {
            ExprKind::Binary { op, .. } => *op == BinaryOp::Eq,
            ExprKind::Is { pattern, .. } => matches!(**pattern, restitch_ir::Pattern::Constant(_)),
            ExprKind::Call(_) => true,
            _ => false,
        };
        let answers_null = |node| match node {
            Node::Expr(expr) => match file[expr].kind {
                ExprKind::Conditional { condition, .. } => file.peel(condition) == test,
                _ => false,
            },
            Node::Stmt(stmt) => match file[stmt].kind {
                StmtKind::If { condition, otherwise: Some(_), .. } => file.peel(condition) == test,
                StmtKind::Return(_) => true,
                _ => false,
            },
        };
        !is_null_first && !self.around(test).into_iter().any(answers_null)
    }

    /// `x == null ^ y == null` ties two values together, which paths do not keep track of.
    pub(super) fn is_compared(self, test: ExprId) -> bool {
        use BinaryOp::{BitXor, Eq, Ne};
        self.around(test).into_iter().any(|node| match node {
            Node::Expr(expr) if expr != test => {
                matches!(self.file[expr].kind, ExprKind::Binary { op: BitXor | Eq | Ne, .. })
            }
            _ => false,
        })
    }

    /// Whether `test` is the whole condition of an `if` or `?:`.
    pub(super) fn is_whole_condition(self, test: ExprId) -> bool {
        let condition_of = |node| match node {
            Node::Stmt(stmt) => match self.file[stmt].kind {
                StmtKind::If { condition, .. } => Some(condition),
                _ => None,
            },
            Node::Expr(expr) => match self.file[expr].kind {
                ExprKind::Conditional { condition, .. } => Some(condition),
                _ => None,
            },
        };
        self.around(test).into_iter().any(|node| condition_of(node) == Some(test))
    }

    pub(super) fn shares_statement(self, test: ExprId, site: ExprId) -> bool {
        let statement = self.around(test).into_iter().rfind(|node| matches!(node, Node::Stmt(_)));
        statement.is_some_and(|statement| self.holds(statement, site))
    }

    /// `try { x.close(); } catch (Exception e) {}` is its author's way of testing for null.
    pub(super) fn is_swallowed(self, site: ExprId) -> bool {
        let is_ignored = |catch: &Catch| match &self.file[catch.body].kind {
            StmtKind::Block(stmts) => stmts.is_empty(),
            _ => false,
        };
        let swallows = |catch: &Catch| {
            let mut names = catch.types.iter().map(|ty| ty.name.as_str());
            names.clone().any(|name| name.starts_with("Null"))
                || is_ignored(catch)
                    && (catch.types.is_empty()
                        || names.any(|name| matches!(name, "Exception" | "Throwable")))
        };
        self.tries_around(site)
            .any(|parts| self.holds(parts.body, site) && parts.catches.iter().any(swallows))
    }

    pub(super) fn handles_only_waiting(self, site: ExprId) -> bool {
        let is_from_waiting = |catch: &Catch| {
            !catch.types.is_empty()
                && catch.types.iter().all(|ty| FROM_WAITING.contains(&ty.name.as_str()))
        };
        self.tries_around(site)
            .flat_map(|parts| &parts.catches)
            .any(|catch| self.holds(catch.body, site) && is_from_waiting(catch))
    }

    /// Whether `site` lies under a condition that `origin` does not. Its author may know that the
    /// condition rules the null out. Of clean-up after an exception, only its own conditions count.
    pub(super) fn has_condition_between(self, origin: TextRange, site: ExprId) -> bool {
        let mut is_conditional = false;
        for node in self.around(site) {
            if self.as_try(node).is_some_and(|parts| !self.holds(parts.body, site)) {
                is_conditional = false;
            }
            is_conditional |= !self.file.range(node).contains(origin)
                && self.condition_of(node, site).is_some_and(|first| !self.holds(first, site));
        }
        is_conditional
    }

    /// Whether a statement between the two may leave, for a reason that may go with the null.
    pub(super) fn has_exit_between(self, origin: TextRange, site: ExprId) -> bool {
        let (file, end) = (self.file, self.file[site].range.start);
        let mut found = false;
        self.walk(&mut |node| {
            let (Node::Stmt(stmt), range) = (node, file.range(node)) else { return false };
            let is_branching = matches!(file[stmt].kind, StmtKind::If { .. } | StmtKind::Switch(_));
            found |=
                is_branching && origin.end <= range.start && range.end <= end && self.leaves(stmt);
            self.holds(stmt, site) || range.contains(origin)
        });
        found
    }

    /// Whether a check by name, at or after `origin`, speaks of the value before `site` uses it.
    /// It may be switched off, or stand in a library that is not known, and still states a fact.
    pub(super) fn is_vouched_for(self, origin: TextRange, site: ExprId, library: &Library) -> bool {
        let (file, end) = (self.file, self.file[site].range.start);
        let is_check = |call: &restitch_ir::Call| {
            let class = call.receiver.and_then(|receiver| match file[receiver].kind {
                ExprKind::Name(name) if name.starts_with(char::is_uppercase) => Some(name),
                _ => None,
            });
            library.mentions(Convention::Checks, &call.name)
                || class.is_some_and(|name| library.follows(Convention::Checks, &name))
        };
        let mut found = false;
        self.walk(&mut |node| {
            let (Node::Stmt(stmt), range) = (node, file.range(node)) else { return false };
            if let StmtKind::Expr(expr) = file[stmt].kind
                && let ExprKind::Call(call) = &file[expr].kind
                && origin.start < range.end
                && range.end <= end
                && is_check(call)
            {
                let is_value = |&inner: &ExprId| spelling::is_same(file, inner, site);
                found |= range.contains(origin) || file.exprs_in(expr).iter().any(is_value);
            }
            range.start < end && origin.start < range.end
        });
        found
    }

    /// Whether `site` is clean-up for a `try` that never assigns it.
    pub(super) fn is_set_before_try(self, site: ExprId) -> bool {
        let file = self.file;
        let assigns = |&expr: &ExprId| match &file[expr].kind {
            ExprKind::Assign { target, .. } => spelling::is_same(file, *target, site),
            ExprKind::Call(call) => {
                call.args.iter().any(|arg| arg.mode != restitch_ir::ArgMode::Value)
            }
            _ => false,
        };
        let mut handled =
            self.tries_around(site).filter(|parts| !self.holds(parts.body, site)).peekable();
        handled.peek().is_some()
            && !handled.any(|parts| file.exprs_in(parts.body).iter().any(assigns))
    }

    /// Whether `site` is in a case of a `switch`, whose value often tells what else holds.
    pub(super) fn is_in_case(self, site: ExprId) -> bool {
        self.around(site)
            .into_iter()
            .any(|node| self.switch_value(node).is_some_and(|value| !self.holds(value, site)))
    }

    /// Whether `test` is in a loop that `site` is not, so that it may be about a later value.
    pub(super) fn repeats_without(self, test: ExprId, site: ExprId) -> bool {
        self.around(test).into_iter().any(|node| {
            let Node::Stmt(stmt) = node else { return false };
            self.is_loop(stmt) && !self.holds(stmt, site)
        })
    }

    /// Whether `null` is the body's last answer, after a loop that looked for another.
    pub(super) fn ends_search(self, null: ExprId) -> bool {
        let Some(StmtKind::Block(stmts)) = self.decl.body.map(|body| &self.file[body].kind) else {
            return false;
        };
        let [.., search, last] = **stmts else { return false };
        matches!(self.file[last].kind, StmtKind::Return(Some(value)) if value == null)
            && self.has_stmt(search, |stmt| self.is_loop(stmt))
    }

    fn is_loop(self, stmt: StmtId) -> bool {
        matches!(
            self.file[stmt].kind,
            StmtKind::While { .. }
                | StmtKind::DoWhile { .. }
                | StmtKind::For(_)
                | StmtKind::ForEach { .. }
        )
    }

    fn leaves(self, stmt: StmtId) -> bool {
        use StmtKind::{Break, Continue, Goto, Return, Throw};
        self.has_stmt(stmt, |inner| {
            matches!(self.file[inner].kind, Return(_) | Throw(_) | Break(_) | Continue(_) | Goto(_))
        })
    }

    fn has_stmt(self, within: StmtId, is_wanted: impl Fn(StmtId) -> bool) -> bool {
        let mut found = false;
        self.file.walk(within, &mut |node| {
            let Node::Stmt(stmt) = node else { return false };
            found |= is_wanted(stmt);
            !found
        });
        found
    }

    /// The part of `node` that decides whether the rest runs.
    fn condition_of(self, node: Node, site: ExprId) -> Option<ExprId> {
        let condition = match node {
            Node::Stmt(stmt) => match &self.file[stmt].kind {
                StmtKind::If { condition: first, .. }
                | StmtKind::While { condition: first, .. }
                | StmtKind::ForEach { iterable: first, .. } => Some(*first),
                StmtKind::For(parts) => parts.condition.filter(|_| self.holds(parts.body, site)),
                _ => None,
            },
            Node::Expr(expr) => match self.file[expr].kind {
                ExprKind::Conditional { condition: first, .. }
                | ExprKind::Binary { op: BinaryOp::And | BinaryOp::Or, left: first, .. } => {
                    Some(first)
                }
                _ => None,
            },
        };
        condition.or_else(|| self.switch_value(node))
    }

    fn switch_value(self, node: Node) -> Option<ExprId> {
        match node {
            Node::Stmt(stmt) => match &self.file[stmt].kind {
                StmtKind::Switch(switch) => Some(switch.value),
                _ => None,
            },
            Node::Expr(expr) => match &self.file[expr].kind {
                ExprKind::Switch(switch) => Some(switch.value),
                _ => None,
            },
        }
    }

    fn holds(self, outer: impl Into<Node>, inner: ExprId) -> bool {
        self.file.range(outer).contains(self.file[inner].range)
    }

    /// The nodes from the body down to `expr`.
    fn around(self, expr: ExprId) -> Vec<Node> {
        let mut found = Vec::new();
        self.walk(&mut |node| {
            let is_around = self.holds(node, expr);
            found.extend(is_around.then_some(node));
            is_around
        });
        found
    }

    fn walk(self, visit: &mut dyn FnMut(Node) -> bool) {
        if let Some(body) = self.decl.body {
            self.file.walk(body, visit);
        }
    }
}

impl<'a> Surroundings<'a> {
    fn tries_around(self, site: ExprId) -> impl Iterator<Item = &'a restitch_ir::Try> {
        self.around(site).into_iter().filter_map(move |node| self.as_try(node))
    }

    fn as_try(self, node: Node) -> Option<&'a restitch_ir::Try> {
        let Node::Stmt(stmt) = node else { return None };
        match &self.file[stmt].kind {
            StmtKind::Try(parts) => Some(parts),
            _ => None,
        }
    }
}
