//! Which possible nulls deserve a finding.
//!
//! Most code that could see a null never does, for reasons that lie outside it. A finding needs
//! more than the possibility: an input that callers choose, or a use that nothing stands before.

use restitch_ir::{BinaryOp, ExprId, ExprKind, MethodKind, Modifiers, Node, StmtKind};

use super::Flow;
use super::calls::Site;
use super::state::State;
use super::symbols::{DoubtId, Sym, Term};
use crate::cfg::CallForm;
use crate::{MethodId, NullCause, NullUse};

impl Flow<'_> {
    pub(super) fn derive(&mut self, value: Sym, from: &[Sym]) {
        if !self.symbols.is_constant(value) && from.iter().any(|&sym| self.is_from_callers(sym)) {
            self.from_callers.insert(value);
        }
    }

    fn is_from_callers(&self, sym: Sym) -> bool {
        self.symbols.is_parameter(sym) || self.from_callers.contains(&sym)
    }

    /// The callers of a private method or a lambda are known to its author.
    fn has_unknown_callers(&self) -> bool {
        !self.decl.modifiers.has(Modifiers::PRIVATE) && self.decl.parent.is_none()
    }

    /// Whether the call asks for something that any caller of this method chooses.
    pub(super) fn is_open_question(&self, site: &Site<'_>) -> bool {
        self.has_unknown_callers() && site.inputs[1..].iter().any(|&arg| self.is_from_callers(arg))
    }

    /// Most lookups use a key that the program put there itself.
    pub(super) fn is_open_lookup(&self, state: &State, site: &Site<'_>) -> bool {
        let Some((key, _)) = site.input(1) else { return false };
        let is_untouched =
            matches!(self.symbols.term(site.receiver()), Term::Field(..) | Term::Input(_));
        let is_foreign_map = self.symbols.is_constant(key) && self.is_from_callers(site.receiver());
        let is_foreign_key = is_untouched && self.is_open_question(site) && !state.disturbed;
        (is_foreign_map || is_foreign_key) && !self.known(state, key).consulted
    }

    /// Whether this call is likely to get the null that `callee` returns for "there is none".
    pub(super) fn may_miss(&self, state: &State, site: &Site<'_>, callee: MethodId) -> bool {
        let is_informed =
            site.inputs.iter().any(|&sym| sym != Sym::THIS && self.known(state, sym).consulted);
        let is_helper =
            callee.file == self.graph.method.file && site.call.form != CallForm::Property;
        !is_informed && (self.is_open_question(site) || is_helper)
    }

    /// `as` often stands for a cast that cannot fail. It can where callers choose the object, and
    /// no framework or base class has chosen it for them.
    pub(super) fn is_open_cast(&self, cast: ExprId, value: Sym) -> bool {
        let ExprKind::As { value: operand, .. } = self.file[cast].kind else { return false };
        let is_variable = matches!(self.file[operand].kind, ExprKind::Local(local) if self.file[local].name != "sender");
        let is_dispatched =
            self.decl.modifiers.has(Modifiers::OVERRIDE) && self.decl.name != "Equals";
        let is_public =
            self.decl.modifiers.has(Modifiers::PUBLIC) && self.decl.kind != MethodKind::Lambda;
        is_variable && is_public && !is_dispatched && self.is_from_callers(value)
    }

    pub(super) fn is_to_blame(&self, DoubtId(id): DoubtId, site: ExprId, usage: NullUse) -> bool {
        let doubt = &self.doubts[id as usize];
        match doubt.cause {
            NullCause::Tested => !self.has_condition_between(doubt.origin, site),
            // A test's inputs are fixed, and a null would fail it at once.
            _ if is_test(self.file.path()) => false,
            NullCause::Literal | NullCause::Conditional => {
                !self.has_condition_between(doubt.origin, site)
            }
            NullCause::Cast => usage != NullUse::Argument,
            _ => true,
        }
    }

    /// Whether `site` lies under a condition that `origin` does not. Its author may know that the
    /// condition rules the null out. Clean-up after an exception gets no such credit.
    fn has_condition_between(&self, origin: ExprId, site: ExprId) -> bool {
        let (file, origin, site) = (self.file, self.file[origin].range, self.file[site].range);
        let holds_site = |node: Node| file.range(node).contains(site);
        let (mut is_conditional, mut is_clean_up) = (false, false);
        let Some(body) = self.decl.body else { return false };
        file.walk(body, &mut |node| {
            if !holds_site(node) {
                return false;
            }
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
            true
        });
        is_conditional && !is_clean_up
    }
}

/// By the layouts of Maven, Gradle and Ant, and by the names of .NET test projects.
fn is_test(path: &str) -> bool {
    let names_tests = |folder: &str| {
        let last = folder.rsplit('.').next().unwrap_or(folder);
        ["test", "tests"].contains(&last) || last.ends_with("Test") || last.ends_with("Tests")
    };
    path.rsplit('/').skip(1).any(names_tests)
}
