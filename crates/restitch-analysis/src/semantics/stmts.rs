//! Statements and patterns: where variables get their types.

use restitch_ir::{ExprId, ExprKind, LocalId, MethodIdx, Node, Pattern, StmtId, StmtKind, Switch};

use super::Semantics;
use crate::{MethodId, Trait, Type};

impl Semantics<'_> {
    pub(super) fn read_method(&mut self, method: MethodIdx) {
        let outer = std::mem::replace(&mut self.current, method);
        for param in &self.file[method].params {
            if let Some(written) = &self.file[param.local].ty {
                self.locals.insert(param.local, self.resolve(written));
            }
        }
        if let Some(body) = self.file[method].body {
            self.read_stmt(body);
        }
        self.current = outer;
    }

    /// `params` type those of its parameters that have no type written.
    pub(super) fn read_lambda(&mut self, lambda: MethodIdx, params: &[Type]) {
        for (param, ty) in self.file[lambda].params.iter().zip(params) {
            self.declare(param.local, ty);
        }
        self.results.insert(lambda, None);
        self.read_method(lambda);
    }

    pub(super) fn declare(&mut self, local: LocalId, inferred: &Type) -> Type {
        let written = self.file[local].ty.as_ref();
        let ty = written.map_or_else(|| inferred.clone(), |written| self.resolve(written));
        self.locals.insert(local, ty.clone());
        ty
    }

    fn read_stmt(&mut self, stmt: StmtId) {
        let file = self.file;
        match &file[stmt].kind {
            StmtKind::Block(stmts) => {
                // A local function can be called before it is declared.
                self.local_functions.extend(stmts.iter().filter_map(
                    |&stmt| match file[stmt].kind {
                        StmtKind::LocalFunction(method) => Some(method),
                        _ => None,
                    },
                ));
                stmts.iter().for_each(|&stmt| self.read_stmt(stmt));
            }
            StmtKind::Declare { variables, .. } => {
                for variable in variables {
                    let declared = self.declare(variable.local, &Type::UNKNOWN);
                    let value = variable.value.map(|value| self.read_expr(value, &declared));
                    if let (Some(value), None) = (value, &file[variable.local].ty) {
                        self.locals.insert(variable.local, value);
                    }
                }
            }
            StmtKind::ForEach { target, iterable, body, .. } => {
                let iterable = self.read_receiver(*iterable, false);
                self.read_expr(*target, &self.project.element_type(&iterable, file.language()));
                self.read_stmt(*body);
            }
            StmtKind::Return(Some(value)) => self.read_return(*value),
            StmtKind::Switch(switch) => self.read_switch(switch),
            StmtKind::LocalFunction(method) => self.read_method(*method),
            StmtKind::LocalType(_) => {}
            _ => self.read_children(stmt.into()),
        }
    }

    pub(super) fn read_children(&mut self, node: Node) {
        let file = self.file;
        file.for_each_child(node, &mut |child| match child {
            Node::Stmt(stmt) => self.read_stmt(stmt),
            Node::Expr(expr) => drop(self.read_expr(expr, &Type::UNKNOWN)),
        });
    }

    fn read_return(&mut self, value: ExprId) {
        let mut expected = Type::UNKNOWN;
        let kind = &self.file[value].kind;
        if matches!(kind, ExprKind::Lambda(_))
            || matches!(kind, ExprKind::New(new) if new.ty.is_none())
        {
            expected = self.project.return_type(MethodId { index: self.current, ..self.member });
            if self.project.has_trait(expected.class, Trait::Task) {
                expected = expected.arg(0);
            }
        }
        let ty = self.read_expr(value, &expected);
        let callees = self.signatures(value);
        let is_void = !callees.is_empty()
            && callees.iter().all(|it| it.returns.is_none() && it.name != "new");
        if self.current != self.member.index && !is_void {
            let result = self.results.entry(self.current).or_default();
            *result = Some(result.take().unwrap_or_default().or_else(|| ty));
        }
    }

    pub(super) fn read_switch(&mut self, switch: &Switch) {
        let value = self.read_expr(switch.value, &Type::UNKNOWN);
        for case in &switch.cases {
            case.patterns.iter().for_each(|pattern| self.read_pattern(pattern, &value));
            if let Some(guard) = case.guard {
                self.read_expr(guard, &Type::UNKNOWN);
            }
            case.body.iter().for_each(|&stmt| self.read_stmt(stmt));
        }
    }

    pub(super) fn read_pattern(&mut self, pattern: &Pattern, tested: &Type) {
        match pattern {
            Pattern::Any(binding) => drop(binding.map(|local| self.declare(local, tested))),
            Pattern::Constant(expr) | Pattern::Relational(_, expr) => {
                self.read_expr(*expr, &Type::UNKNOWN);
            }
            Pattern::Object { ty, binding, parts } => {
                let matched = match ty {
                    Some(written) => self.resolve(written),
                    None if tested.class == self.basics.nullable => tested.arg(0),
                    None => tested.clone(),
                };
                for (member, part) in parts {
                    let member = member.and_then(|name| self.find_field(&matched, name));
                    self.read_pattern(part, &member.map(|(ty, _)| ty).unwrap_or_default());
                }
                self.locals.extend(binding.map(|local| (local, matched)));
            }
            Pattern::Not(inner) => self.read_pattern(inner, tested),
            Pattern::And(pair) | Pattern::Or(pair) => {
                pair.iter().for_each(|part| self.read_pattern(part, tested));
            }
        }
    }
}
