//! Where the variables of one member are given values and mentioned.

use std::cell::RefCell;

use restitch_ir::{
    ArgMode, Declarator, ExprId, ExprKind, File, LocalId, MethodIdx, Node, ParamMode, StmtId,
    StmtKind, UnaryOp,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Location, Object};
use crate::Semantics;

#[derive(Default)]
pub(crate) struct Variables {
    pub(super) parents: FxHashMap<ExprId, Node>,
    /// With the method or lambda that each stands in.
    pub(super) mentions: FxHashMap<LocalId, Vec<(ExprId, MethodIdx)>>,
    declarations: FxHashMap<LocalId, (StmtId, Option<ExprId>)>,
    assigned: FxHashSet<LocalId>,
    /// Those that a `ref` variable refers to, or that a query expression uses when it is consumed.
    pub(super) referenced: FxHashSet<LocalId>,
    /// `ref` variables, and parameters passed by reference.
    pub(super) references: FxHashSet<LocalId>,
    /// What has been worked out about the variables and fields that the member names.
    pub(super) objects: RefCell<FxHashMap<super::objects::Holder, Object>>,
}

impl Variables {
    /// Whether `local` keeps the value that it is declared with.
    pub(super) fn is_fixed(&self, local: LocalId) -> bool {
        !self.assigned.contains(&local) && !self.references.contains(&local)
    }

    fn of(file: &File, member: MethodIdx) -> Self {
        let mut variables = Self::default();
        variables.enter(file, member);
        variables
    }

    fn enter(&mut self, file: &File, method: MethodIdx) {
        let params = file[method].params.iter();
        let by_reference = params.filter(|it| matches!(it.mode, ParamMode::Ref | ParamMode::Out));
        self.references.extend(by_reference.map(|it| it.local));
        if let Some(body) = file[method].body {
            self.visit(file, method, body.into());
        }
    }

    fn visit(&mut self, file: &File, method: MethodIdx, node: Node) {
        let mut inner_methods: &[MethodIdx] = &[];
        match node {
            Node::Stmt(stmt) => match &file[stmt].kind {
                StmtKind::Declare { variables, .. } => {
                    for &Declarator { local, value } in variables {
                        self.declarations.insert(local, (stmt, value));
                        self.references
                            .extend(value.and_then(|it| referent(file, it)).map(|_| local));
                    }
                }
                StmtKind::LocalFunction(inner) => return self.enter(file, *inner),
                StmtKind::LocalType(ty) => inner_methods = &file[*ty].methods,
                _ => {}
            },
            Node::Expr(expr) => {
                let local = |it: ExprId| match file[it].kind {
                    ExprKind::Local(local) => Some(local),
                    _ => None,
                };
                self.assigned.extend(targets(file, expr).into_iter().filter_map(local));
                self.referenced.extend(referent(file, expr).and_then(local));
                match &file[expr].kind {
                    ExprKind::Local(it) => {
                        self.mentions.entry(*it).or_default().push((expr, method))
                    }
                    ExprKind::Lambda(inner) => return self.enter(file, *inner),
                    ExprKind::Query { deferred: parts, .. } | ExprKind::Unknown(parts) => {
                        self.referenced.extend(
                            parts.iter().flat_map(|&it| file.exprs_in(it)).filter_map(local),
                        );
                    }
                    ExprKind::New(new) => {
                        inner_methods = new.body.map_or(&[], |ty| &file[ty].methods)
                    }
                    _ => {}
                }
            }
        }
        inner_methods.iter().for_each(|&inner| self.enter(file, inner));
        file.for_each_child(node, &mut |child| match child {
            Node::Stmt(_) if !inner_methods.is_empty() => {}
            Node::Stmt(_) => self.visit(file, method, child),
            Node::Expr(expr) => {
                self.parents.insert(expr, node);
                self.visit(file, method, child);
            }
        });
    }
}

impl Semantics<'_> {
    pub(super) fn variables(&self) -> &Variables {
        self.variables.get_or_init(|| Variables::of(self.file, self.member.index))
    }

    /// The statement of this member that declares `local`, and its initialiser. `None` for a
    /// parameter, and for a variable of a pattern, `out` argument, `catch` or `foreach`.
    pub fn declaration_of(&self, local: LocalId) -> Option<(StmtId, Option<ExprId>)> {
        self.variables().declarations.get(&local).copied()
    }

    /// Every mention of `local` in this member but its declaration, each with its method or lambda.
    pub fn mentions_of(&self, local: LocalId) -> &[(ExprId, MethodIdx)] {
        self.variables().mentions.get(&local).map_or(&[], |all| all)
    }

    /// The initialiser of a variable that is never given another value.
    pub fn only_value(&self, local: LocalId) -> Option<ExprId> {
        let value = self.declaration_of(local)?.1.filter(|_| self.variables().is_fixed(local));
        value.map(|value| self.file.peel(value))
    }

    pub(super) fn variable(&self, local: LocalId) -> Location {
        let variables = self.variables();
        let is_captured = || {
            let mut mentions = variables.mentions.get(&local).into_iter().flatten();
            mentions.any(|&(_, method)| method != self.file[local].method)
        };
        let is_reached = || variables.referenced.contains(&local) || is_captured();
        let is_shared = variables.references.contains(&local)
            || (variables.assigned.contains(&local) && is_reached());
        Location::Variable { file: self.member.file, local, is_shared }
    }
}

/// What `expr` assigns, steps, deconstructs into, or lets a callee or a reference write.
pub fn targets(file: &File, expr: ExprId) -> Vec<ExprId> {
    use UnaryOp::{PostDecrement, PostIncrement, PreDecrement, PreIncrement};
    let args = match &file[expr].kind {
        ExprKind::Assign { target, .. }
        | ExprKind::Unary {
            op: PreIncrement | PreDecrement | PostIncrement | PostDecrement,
            operand: target,
        } => return parts(file, *target),
        ExprKind::Call(call) => &call.args,
        ExprKind::New(new) => &new.args,
        ExprKind::Invoke { args, .. } | ExprKind::ConstructorCall { args, .. } => args,
        _ => return referent(file, expr).into_iter().collect(),
    };
    args.iter().filter(|arg| arg.mode != ArgMode::Value).map(|arg| file.peel(arg.value)).collect()
}

fn parts(file: &File, target: ExprId) -> Vec<ExprId> {
    match &file[file.peel(target)].kind {
        ExprKind::Tuple(all) => all.iter().flat_map(|&part| parts(file, part)).collect(),
        _ => vec![file.peel(target)],
    }
}

/// The `x` of C#'s `ref x` and `&x`.
pub(super) fn referent(file: &File, expr: ExprId) -> Option<ExprId> {
    let ExprKind::Unary { op: UnaryOp::Other, operand } = file[expr].kind else { return None };
    file.text(expr).starts_with(['r', '&']).then(|| file.peel(operand))
}
