//! Which possible nulls deserve a finding.
//!
//! Most code that could see a null never does, for reasons that lie outside it. A finding needs
//! more than the possibility: an input that callers choose, or a use that nothing stands before.

use restitch_core::TextRange;
use restitch_ir::{BinaryOp, ExprId, ExprKind, MethodKind, Modifiers, Node, StmtKind};

use super::Flow;
use super::calls::Site;
use super::state::State;
use super::symbols::{DoubtId, Sym, Term};
use crate::cfg::CallForm;
use crate::{Event, NullCause, NullUse, Step, is_test};

impl Flow<'_> {
    pub(super) fn derive(&mut self, value: Sym, from: &[Sym]) {
        if !self.symbols.is_constant(value) && from.iter().any(|&sym| self.is_from_callers(sym)) {
            self.from_callers.insert(value);
        }
        if !self.symbols.is_constant(value) && from.iter().any(|sym| self.from_loops.contains(sym))
        {
            self.from_loops.insert(value);
        }
    }

    fn is_from_callers(&self, sym: Sym) -> bool {
        self.symbols.is_parameter(sym) || self.from_callers.contains(&sym)
    }

    /// The callers of any other method are known to its author.
    fn has_unknown_callers(&self) -> bool {
        let member = &self.file[self.file.member_of(self.graph.method.index)];
        member.modifiers.has(Modifiers::PUBLIC) && !self.file[member.owner].name.is_empty()
    }

    /// Whether the call asks for something that any caller of this method chooses.
    pub(super) fn is_open_question(&self, site: &Site<'_>) -> bool {
        self.has_unknown_callers() && site.inputs[1..].iter().any(|&arg| self.is_from_callers(arg))
    }

    /// Most lookups use a key that the program put there itself.
    pub(super) fn is_open_lookup(&self, state: &State, site: &Site<'_>) -> bool {
        let Some((key, key_class)) = site.input(1).map(|(key, arg)| (key, arg.class)) else {
            return false;
        };
        let is_untouched =
            matches!(self.symbols.term(site.receiver()), Term::Field(..) | Term::Input(_));
        let is_foreign_map = key_class == self.project.basics(self.file.language()).string
            && self.symbols.is_constant(key)
            && self.is_from_callers(site.receiver())
            && self.has_unknown_callers();
        let is_foreign_key = is_untouched && self.is_open_question(site) && !state.disturbed;
        self.unfilled.contains(&site.receiver())
            || (is_foreign_map || is_foreign_key) && !self.known(state, key).consulted
    }

    /// Whether this call is likely to get the null that came about as `trace` tells. The further
    /// a null has travelled, the likelier it is that something on the way rules it out.
    pub(super) fn may_miss(&self, state: &State, site: &Site<'_>, trace: &[Step]) -> bool {
        let is_informed = site.inputs.iter().any(|&sym| self.known(state, sym).consulted);
        let boolean = self.project.basics(self.file.language()).boolean;
        let has_flag = site
            .call
            .args
            .iter()
            .zip(&site.inputs[1..])
            .any(|(arg, &sym)| arg.class == boolean && self.symbols.is_constant(sym));
        let is_from_helper = matches!(trace, [Step { file, event: Event::Null(NullCause::Literal | NullCause::Library), .. }] if *file == self.graph.method.file);
        let is_likely = is_from_helper && site.call.form != CallForm::Property
            || trace.len() <= 2 && self.is_open_question(site)
            || trace.len() == 1
                && self.has_unknown_callers()
                && site.inputs[1..].iter().any(|arg| self.from_loops.contains(arg));
        is_likely && !is_informed && !has_flag
    }

    /// `as` often stands for a cast that cannot fail. It can where callers choose the object, and
    /// no framework or base class has chosen it for them.
    pub(super) fn is_open_cast(&self, cast: ExprId, value: Sym) -> bool {
        let ExprKind::As { value: operand, .. } = self.file[cast].kind else { return false };
        let is_variable = match self.file[operand].kind {
            ExprKind::Local(local) => self.file[local].name != "sender",
            ExprKind::Index { object, .. } => {
                matches!(self.file[object].kind, ExprKind::Local(local) if self.decl.params.iter().any(|param| param.local == local))
            }
            _ => false,
        };
        let is_dispatched =
            self.decl.modifiers.has(Modifiers::OVERRIDE) && self.decl.name != "Equals";
        let is_public =
            self.decl.modifiers.has(Modifiers::PUBLIC) && self.decl.kind != MethodKind::Lambda;
        is_variable
            && is_public
            && !is_dispatched
            && (self.is_from_callers(value) || self.from_loops.contains(&value))
    }

    pub(super) fn is_to_blame(&self, DoubtId(id): DoubtId, site: ExprId, usage: NullUse) -> bool {
        let doubt = &self.doubts[id as usize];
        match doubt.cause {
            _ if self.is_swallowed(site) => false,
            // Variables that are gathered for one call are usually set under conditions that go together.
            NullCause::Literal
                if usage == NullUse::Argument && self.file.peel(site) != doubt.origin =>
            {
                false
            }
            NullCause::Tested
                if usage == NullUse::Argument && !self.shares_statement(doubt.origin, site) =>
            {
                false
            }
            NullCause::Tested if is_test(self.file) => self.shares_statement(doubt.origin, site),
            NullCause::Tested if self.is_habitual(doubt.origin, site) => false,
            NullCause::Tested => !self.has_condition_between(self.file[doubt.origin].range, site),
            // A test's inputs are fixed, and a null would fail it at once.
            _ if is_test(self.file) => false,
            NullCause::Literal | NullCause::Conditional | NullCause::TryGet => {
                !self.has_condition_between(self.file[doubt.origin].range, site)
            }
            NullCause::Cast => usage != NullUse::Argument,
            _ => true,
        }
    }

    /// Why the declaration says that the untested parameter `value` may be null at `site`.
    pub(super) fn declared_nullable(
        &self,
        state: &State,
        value: Sym,
        site: ExprId,
    ) -> Option<NullCause> {
        let (Term::Input(input @ 1..), known) =
            (self.symbols.term(value), self.known(state, value))
        else {
            return None;
        };
        let param = self
            .decl
            .params
            .get(usize::from(input) - 1)
            .filter(|_| known.null.is_none() && !known.consulted)?;
        let takes_object = || {
            self.file[param.local]
                .ty
                .as_ref()
                .is_some_and(|ty| ty.name.eq_ignore_ascii_case("object"))
        };
        let cause = if self.decl.params.len() == 1
            && self.decl.name.eq_ignore_ascii_case("equals")
            && takes_object()
        {
            NullCause::EqualsArgument
        } else if super::nulls::says_nullable(&param.annotations) {
            NullCause::Annotated
        } else {
            return None;
        };
        (!is_test(self.file) && !self.has_condition_between(self.decl.name_range, site))
            .then_some(cause)
    }

    /// `x != null`, as a statement's or an operator's condition.
    pub(super) fn is_presence_test(&self, test: ExprId) -> bool {
        let is_unequal = matches!(self.file[test].kind, ExprKind::Binary { op: BinaryOp::Ne, .. });
        let is_operator = |node: &Node| match *node {
            Node::Expr(expr) => {
                matches!(self.file[expr].kind, ExprKind::Binary { .. } | ExprKind::Paren(_))
            }
            Node::Stmt(_) => false,
        };
        let answers_null = |node| match node {
            Node::Expr(expr) => matches!(self.file[expr].kind, ExprKind::Conditional { .. }),
            Node::Stmt(stmt) => matches!(
                self.file[stmt].kind,
                StmtKind::If { otherwise: Some(_), .. } | StmtKind::Return(_)
            ),
        };
        is_unequal
            && !self
                .around(test)
                .into_iter()
                .rfind(|node| !is_operator(node))
                .is_some_and(answers_null)
    }

    /// Whether `test` is the whole condition of an `if` or `?:`.
    pub(super) fn is_fallback_test(&self, test: ExprId) -> bool {
        self.around(test).into_iter().any(|node| match node {
  Node::Stmt(stmt) => matches!(self.file[stmt].kind, StmtKind::If { condition, .. } if condition == test),
  Node::Expr(expr) => matches!(self.file[expr].kind, ExprKind::Conditional { condition, .. } if condition == test),
 })
    }

    /// Other objects' properties, and fields in a longer condition, are often tested out of habit,
    /// which says little about a later statement.
    fn is_habitual(&self, test: ExprId, site: ExprId) -> bool {
        let ExprKind::Binary { op: BinaryOp::Ne, left, right } = self.file[test].kind else {
            return false;
        };
        let is_local = [left, right]
            .iter()
            .any(|&side| matches!(self.file[self.file.peel(side)].kind, ExprKind::Local(_)));
        let is_field = matches!(self.file[left].kind, ExprKind::Name(_))
            || matches!(self.file[left].kind, ExprKind::Member { object, .. } if matches!(self.file[object].kind, ExprKind::This(_)));
        let is_deliberate = is_local || is_field && self.is_fallback_test(test);
        !is_deliberate && !self.shares_statement(test, site)
    }

    pub(super) fn shares_statement(&self, test: ExprId, site: ExprId) -> bool {
        let statement = self.around(test).into_iter().rfind(|node| matches!(node, Node::Stmt(_)));
        statement
            .is_some_and(|statement| self.file.range(statement).contains(self.file[site].range))
    }

    /// `try { x.close(); } catch (Exception e) {}` is its author's way of testing for null.
    fn is_swallowed(&self, site: ExprId) -> bool {
        let file = self.file;
        let takes_null = |catch: &restitch_ir::Catch| {
            catch.types.is_empty()
                || catch.types.iter().any(|ty| {
                    ["Exception", "Throwable"].contains(&ty.name.as_str())
                        || ty.name.starts_with("Null")
                })
        };
        let stmts_of = |block: restitch_ir::StmtId| match &file[block].kind {
            StmtKind::Block(stmts) => Some(&**stmts),
            _ => None,
        };
        let is_throw = |&stmt: &restitch_ir::StmtId| matches!(file[stmt].kind, StmtKind::Throw(_));
        let rethrows = |catch: &restitch_ir::Catch| {
            stmts_of(catch.body).is_some_and(|stmts| stmts.iter().any(is_throw))
        };
        self.around(site).into_iter().any(|node| {
            let Node::Stmt(stmt) = node else { return false };
            let StmtKind::Try(parts) = &file[stmt].kind else { return false };
            let is_alone = matches!(stmts_of(parts.body), Some([only]) if matches!(file[*only].kind, StmtKind::Expr(_)));
            let is_ignored = parts.catches.iter().all(|catch| matches!(stmts_of(catch.body), Some([])));
            (is_alone || is_ignored)
                && file[parts.body].range.contains(file[site].range)
                && parts.catches.iter().any(|catch| takes_null(catch) && !rethrows(catch))
        })
    }

    /// The nodes from the body down to `expr`.
    fn around(&self, expr: ExprId) -> Vec<Node> {
        let mut found = Vec::new();
        if let Some(body) = self.decl.body {
            self.file.walk(body, &mut |node| {
                let is_around = self.file.range(node).contains(self.file[expr].range);
                found.extend(is_around.then_some(node));
                is_around
            });
        }
        found
    }

    /// Whether `site` lies under a condition that `origin` does not. Its author may know that the
    /// condition rules the null out. Clean-up after an exception gets no such credit.
    fn has_condition_between(&self, origin: TextRange, site: ExprId) -> bool {
        let file = self.file;
        let holds_site = |node: Node| file.range(node).contains(file[site].range);
        let (mut is_conditional, mut is_clean_up) = (false, false);
        for node in self.around(site) {
            let always_run = match node {
                Node::Stmt(stmt) => match &file[stmt].kind {
                    StmtKind::If { condition: first, .. }
                    | StmtKind::While { condition: first, .. }
                    | StmtKind::ForEach { iterable: first, .. } => Some(*first),
                    StmtKind::For(parts) => {
                        parts.condition.filter(|_| holds_site(parts.body.into()))
                    }
                    StmtKind::Switch(switch) => Some(switch.value),
                    StmtKind::Try(parts) => {
                        is_clean_up |= !holds_site(parts.body.into());
                        None
                    }
                    _ => None,
                },
                Node::Expr(expr) => match &file[expr].kind {
                    ExprKind::Conditional { condition: first, .. }
                    | ExprKind::Binary { op: BinaryOp::And | BinaryOp::Or, left: first, .. } => {
                        Some(*first)
                    }
                    ExprKind::Switch(switch) => Some(switch.value),
                    _ => None,
                },
            };
            let is_around_origin = file.range(node).contains(origin);
            is_conditional |=
                !is_around_origin && always_run.is_some_and(|first| !holds_site(first.into()));
        }
        is_conditional && !is_clean_up
    }
}
