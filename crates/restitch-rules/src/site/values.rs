//! Variables, and what evaluating an expression does.

use restitch_analysis::{Fact, MethodId, Target};
use restitch_ir::{ArgMode, ExprId, ExprKind, FieldKind, LocalId, Node, StmtId, StmtKind, UnaryOp};

use super::Site;

impl Site<'_> {
    /// The variable that `expr` is, parentheses aside.
    pub(crate) fn local_of(&self, expr: ExprId) -> Option<LocalId> {
        match self.file[self.file.peel(expr)].kind {
            ExprKind::Local(local) => Some(local),
            _ => None,
        }
    }

    /// Every mention of `local` but its declaration, in source order: reads, writes and captures.
    pub(crate) fn uses_of(&self, local: LocalId) -> Vec<ExprId> {
        let mentions = self.file.exprs.iter().filter(|(_, expr)| match expr.kind {
            ExprKind::Local(used) => used == local,
            _ => false,
        });
        let mut uses: Vec<_> = mentions.map(|(id, _)| id).collect();
        uses.sort_by_key(|&expr| self.file.range(expr));
        uses
    }

    /// The mentions of `local` that change it. Its initialiser is not one.
    pub(crate) fn writes_of(&self, local: LocalId) -> Vec<ExprId> {
        self.uses_of(local).into_iter().filter(|&expr| self.is_written(expr)).collect()
    }

    /// Whether `expr` is assigned, incremented, deconstructed into, or passed by `ref` or `out`.
    pub(crate) fn is_written(&self, expr: ExprId) -> bool {
        let (expr, Some(parent)) = (self.with_parens(expr), self.parent_expr(expr)) else {
            return false;
        };
        let args = match &self.file[parent].kind {
            ExprKind::Assign { target, .. } => return *target == expr,
            ExprKind::Unary { op, .. } => return steps(*op),
            ExprKind::Tuple(_) => return self.is_written(parent),
            ExprKind::Call(call) => &call.args,
            ExprKind::New(new) => &new.args,
            ExprKind::Invoke { args, .. } | ExprKind::ConstructorCall { args, .. } => args,
            _ => return false,
        };
        args.iter().any(|arg| arg.value == expr && arg.mode != ArgMode::Value)
    }

    /// Whether a lambda, local function or inner class mentions `local`.
    pub(crate) fn is_captured(&self, local: LocalId) -> bool {
        let home = Some(self.file[local].method);
        self.uses_of(local).into_iter().any(|expr| self.method_of(expr) != home)
    }

    /// The statement that declares `local`, and its initialiser. `None` for a parameter, and for
    /// a variable of a pattern, `out` argument, `catch` or `foreach`.
    pub(crate) fn declaration_of(&self, local: LocalId) -> Option<(StmtId, Option<ExprId>)> {
        self.file.stmts.iter().find_map(|(id, stmt)| {
            let StmtKind::Declare { variables, .. } = &stmt.kind else { return None };
            variables.iter().find(|variable| variable.local == local).map(|found| (id, found.value))
        })
    }

    /// The variables whose declaration stands anywhere in `node`.
    pub(crate) fn declared_in(&self, node: impl Into<Node>) -> Vec<LocalId> {
        let range = self.file.range(node);
        let inside =
            self.file.locals.iter().filter(|(_, local)| {
                !local.name_range.is_empty() && range.contains(local.name_range)
            });
        inside.map(|(id, _)| id).collect()
    }

    /// Whether evaluating `expr` is known to change nothing. It may still throw. Creating a
    /// lambda is free of effects, whatever the lambda does, unless it is an argument.
    pub(crate) fn is_effect_free(&self, expr: ExprId) -> bool {
        let mut free = true;
        self.file.walk(expr, &mut |node| {
            let Node::Expr(inner) = node else { return free };
            free &= self.step_is_effect_free(inner);
            free && (inner != expr || !matches!(self.file[inner].kind, ExprKind::Lambda(_)))
        });
        free
    }

    /// The same for the last step of `expr`, leaving its operands aside.
    pub(crate) fn step_is_effect_free(&self, expr: ExprId) -> bool {
        let target = self.semantics.target(expr);
        match &self.file[expr].kind {
            ExprKind::Unknown(_)
            | ExprKind::Assign { .. }
            | ExprKind::Invoke { .. }
            | ExprKind::ConstructorCall { .. }
            | ExprKind::Await(_)
            | ExprKind::Throw(_)
            | ExprKind::Declare(_) => false,
            ExprKind::Unary { op, .. } => !steps(*op),
            ExprKind::Call(_) | ExprKind::New(_) => match target {
                Target::Method(method) | Target::Extension(method) => self.analysis.is_pure(method),
                Target::Library(id) => self.project.library().member(id).has(Fact::Pure),
                _ => false,
            },
            // A library's properties are taken to follow the convention that reading is harmless.
            _ => match target {
                Target::Field(field) if self.project[field].kind == FieldKind::Property => {
                    let pure = |index| self.analysis.is_pure(MethodId { file: field.file, index });
                    self.project[field].getter.is_none_or(pure)
                }
                _ => true,
            },
        }
    }

    /// Whether two expressions are spelt alike, layout and outer parentheses aside, and mention
    /// the same variables.
    pub(crate) fn same_code(&self, a: ExprId, b: ExprId) -> bool {
        let file = self.file;
        let words = |expr| {
            let text = file.text(file.peel(expr));
            let tokens = restitch_syntax::tokens(file.language(), text).into_iter();
            tokens.map(move |token| &text[token.range.as_usize()])
        };
        let free_variables = |expr| {
            let own = self.declared_in(expr);
            let mentioned = file.exprs_in(file.peel(expr)).into_iter();
            mentioned.filter_map(|e| self.local_of(e)).filter(move |local| !own.contains(local))
        };
        words(a).eq(words(b)) && free_variables(a).eq(free_variables(b))
    }
}

fn steps(op: UnaryOp) -> bool {
    use UnaryOp::{PostDecrement, PostIncrement, PreDecrement, PreIncrement};
    matches!(op, PreIncrement | PreDecrement | PostIncrement | PostDecrement)
}
