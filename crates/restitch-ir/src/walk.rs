use std::sync::Arc;

use crate::{Arg, ExprId, ExprKind, File, MethodIdx, Pattern, StmtId, StmtKind, Switch};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Expr(ExprId),
    Stmt(StmtId),
}

impl From<ExprId> for Node {
    fn from(expr: ExprId) -> Self {
        Self::Expr(expr)
    }
}

impl From<StmtId> for Node {
    fn from(stmt: StmtId) -> Self {
        Self::Stmt(stmt)
    }
}

impl File {
    /// Visits the direct children of `node` in source order. The body of a lambda or local
    /// function is its child; those of a local or anonymous class's methods are its children.
    pub fn for_each_child(&self, node: impl Into<Node>, visit: &mut dyn FnMut(Node)) {
        let mut children = Children { file: self, visit };
        match node.into() {
            Node::Expr(expr) => children.of_expr(expr),
            Node::Stmt(stmt) => children.of_stmt(stmt),
        }
    }

    /// Visits `node` and all below it, parents first. Returning false skips a node's children.
    pub fn walk(&self, node: impl Into<Node>, visit: &mut dyn FnMut(Node) -> bool) {
        let node = node.into();
        if visit(node) {
            self.for_each_child(node, &mut |child| self.walk(child, visit));
        }
    }

    /// Every expression in `node`, itself and nested bodies included, parents first.
    pub fn exprs_in(&self, node: impl Into<Node>) -> Vec<ExprId> {
        let mut found = Vec::new();
        self.walk(node, &mut |node| {
            if let Node::Expr(expr) = node {
                found.push(expr);
            }
            true
        });
        found
    }
}

/// The way up from any node of one file.
#[derive(Debug, Clone)]
pub struct Parents {
    of_expr: Arc<[Option<Node>]>,
    of_stmt: Arc<[Option<Node>]>,
}

impl Parents {
    /// They are worked out once for each file, and shared.
    pub fn new(file: &File) -> Self {
        file.indexes.parents.get_or_init(|| Self::find(file)).clone()
    }

    fn find(file: &File) -> Self {
        let mut of_expr = vec![None; file.exprs.len()];
        let mut of_stmt = vec![None; file.stmts.len()];
        let exprs = file.exprs.iter().map(|(id, _)| Node::Expr(id));
        for parent in exprs.chain(file.stmts.iter().map(|(id, _)| Node::Stmt(id))) {
            file.for_each_child(parent, &mut |child| match child {
                Node::Expr(expr) => of_expr[expr.index()] = Some(parent),
                Node::Stmt(stmt) => of_stmt[stmt.index()] = Some(parent),
            });
        }
        Self { of_expr: of_expr.into(), of_stmt: of_stmt.into() }
    }

    pub fn of(&self, node: impl Into<Node>) -> Option<Node> {
        match node.into() {
            Node::Expr(expr) => self.of_expr[expr.index()],
            Node::Stmt(stmt) => self.of_stmt[stmt.index()],
        }
    }

    /// From the parent of `node` outwards, through lambdas and anonymous classes too.
    pub fn ancestors(&self, node: impl Into<Node>) -> impl Iterator<Item = Node> {
        std::iter::successors(self.of(node), |&node| self.of(node))
    }

    /// The innermost statement around `node`.
    pub fn statement_of(&self, node: impl Into<Node>) -> Option<StmtId> {
        self.ancestors(node).find_map(|ancestor| match ancestor {
            Node::Stmt(stmt) => Some(stmt),
            Node::Expr(_) => None,
        })
    }
}

struct Children<'a> {
    file: &'a File,
    visit: &'a mut dyn FnMut(Node),
}

impl Children<'_> {
    fn of_expr(&mut self, expr: ExprId) {
        match &self.file[expr].kind {
            ExprKind::Literal(_)
            | ExprKind::Local(_)
            | ExprKind::Name(_)
            | ExprKind::This(_)
            | ExprKind::Super
            | ExprKind::Type(_)
            | ExprKind::Declare(_)
            | ExprKind::Discard
            | ExprKind::TypeOf(_) => {}
            ExprKind::Unknown(items)
            | ExprKind::Array { items, .. }
            | ExprKind::Interpolated(items)
            | ExprKind::Tuple(items) => self.all(items.iter()),
            ExprKind::Member { object: inner, .. }
            | ExprKind::MethodRef { object: inner, .. }
            | ExprKind::Unary { operand: inner, .. }
            | ExprKind::Cast { value: inner, .. }
            | ExprKind::As { value: inner, .. }
            | ExprKind::Paren(inner)
            | ExprKind::Await(inner)
            | ExprKind::Throw(inner) => self.all([inner]),
            ExprKind::Call(call) => {
                self.all(&call.receiver);
                self.args(&call.args);
            }
            ExprKind::Invoke { callee: first, args }
            | ExprKind::Index { object: first, args, .. } => {
                self.all([first]);
                self.args(args);
            }
            ExprKind::ConstructorCall { args, .. } => self.args(args),
            ExprKind::New(new) => {
                self.args(&new.args);
                self.all(new.initializers.iter().map(|entry| &entry.value));
                if let Some(class) = new.body {
                    self.bodies(&self.file[class].methods);
                }
            }
            ExprKind::Binary { left, right, .. } => self.all([left, right]),
            ExprKind::Assign { target, value, .. } => self.all([target, value]),
            ExprKind::Conditional { condition, then, otherwise } => {
                self.all([condition, then, otherwise]);
            }
            ExprKind::Is { value, pattern } => {
                self.all([value]);
                self.pattern(pattern);
            }
            ExprKind::Lambda(method) => self.bodies(&[*method]),
            ExprKind::Switch(switch) => self.switch(switch),
            ExprKind::Query { source, deferred } => {
                self.all([source]);
                self.all(deferred.iter());
            }
        }
    }

    fn of_stmt(&mut self, stmt: StmtId) {
        match &self.file[stmt].kind {
            StmtKind::Empty | StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Goto(_) => {}
            StmtKind::Unknown(exprs) => self.all(exprs.iter()),
            StmtKind::Block(stmts) => self.all(stmts.iter()),
            StmtKind::Scoped { header, body } => self.all(header.iter().chain([body])),
            StmtKind::Expr(expr) | StmtKind::Yield(expr) | StmtKind::YieldReturn(expr) => {
                self.all([expr]);
            }
            StmtKind::Declare { variables, .. } => {
                self.all(variables.iter().filter_map(|variable| variable.value.as_ref()));
            }
            StmtKind::If { condition, then, otherwise } => {
                self.all([condition]);
                self.all([then].into_iter().chain(otherwise));
            }
            StmtKind::While { condition: header, body }
            | StmtKind::Lock { monitor: header, body } => {
                self.all([header]);
                self.all([body]);
            }
            StmtKind::DoWhile { body, condition } => {
                self.all([body]);
                self.all([condition]);
            }
            StmtKind::For(parts) => {
                self.all(parts.init.iter());
                self.all(parts.condition.iter().chain(&parts.update));
                self.all([&parts.body]);
            }
            StmtKind::ForEach { target, iterable, body, .. } => {
                self.all([target, iterable]);
                self.all([body]);
            }
            StmtKind::Switch(switch) => self.switch(switch),
            StmtKind::Try(parts) => {
                self.all(parts.resources.iter().chain([&parts.body]));
                for catch in &parts.catches {
                    self.all(&catch.filter);
                    self.all([&catch.body]);
                }
                self.all(&parts.finally);
            }
            StmtKind::Using { resource, body, .. } => self.all([resource, body]),
            StmtKind::Return(value) | StmtKind::Throw(value) => self.all(value),
            StmtKind::Labeled { body, .. } => self.all([body]),
            StmtKind::Assert { condition, message } => {
                self.all([condition].into_iter().chain(message));
            }
            StmtKind::LocalFunction(method) => self.bodies(&[*method]),
            StmtKind::LocalType(ty) => self.bodies(&self.file[*ty].methods),
        }
    }

    fn all<'n, N: Into<Node> + Copy + 'n>(&mut self, nodes: impl IntoIterator<Item = &'n N>) {
        for &node in nodes {
            (self.visit)(node.into());
        }
    }

    fn args(&mut self, args: &[Arg]) {
        self.all(args.iter().map(|arg| &arg.value));
    }

    fn bodies(&mut self, methods: &[MethodIdx]) {
        let file = self.file;
        self.all(methods.iter().filter_map(|&method| file[method].body.as_ref()));
    }

    fn switch(&mut self, switch: &Switch) {
        self.all([&switch.value]);
        for case in &switch.cases {
            for pattern in &case.patterns {
                self.pattern(pattern);
            }
            self.all(&case.guard);
            self.all(case.body.iter());
        }
    }

    fn pattern(&mut self, pattern: &Pattern) {
        match pattern {
            Pattern::Any(_) => {}
            Pattern::Constant(expr) | Pattern::Relational(_, expr) => self.all([expr]),
            Pattern::Object { parts, .. } => parts.iter().for_each(|(_, part)| self.pattern(part)),
            Pattern::Not(inner) => self.pattern(inner),
            Pattern::And(pair) | Pattern::Or(pair) => {
                pair.iter().for_each(|part| self.pattern(part))
            }
        }
    }
}
