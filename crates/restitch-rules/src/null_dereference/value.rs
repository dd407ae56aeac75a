//! A value that may be null: where a method tests it, and where it relies on it.

use std::mem::discriminant;

use restitch_analysis::{Convention, Fact, MethodId, Operand, Target, Trait};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, File, Literal, Modifiers, Name, Node, Pattern, StmtKind, UnaryOp,
};

use super::words;
use crate::site::Site;

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub(super) site: &'a Site<'a>,
    pub(super) expr: ExprId,
    /// Evaluating it again gives the same value.
    repeatable: bool,
}

/// A condition, and the result that it has for null once it is patched.
pub(super) type Assumption = Option<(ExprId, bool)>;

/// What the code around an expression does that fails on null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    /// This call, member or element is taken from it.
    Receiver(ExprId),
    Iteration,
    Argument,
    /// It is unboxed, locked, switched on, awaited or thrown.
    Other,
}

impl<'a> Value<'a> {
    pub(super) fn new(site: &'a Site<'a>, expr: ExprId) -> Self {
        let expr = uncast(site.file, expr);
        Self { site, expr, repeatable: is_harmless(site, expr) }
    }

    pub(super) fn is(&self, other: ExprId) -> bool {
        let other = uncast(self.site.file, other);
        other == self.expr || (self.repeatable && same_value(self.site, self.expr, other))
    }

    /// Whether a maintainer would spell it out again in a test, rather than give it a name.
    pub(super) fn is_path(&self) -> bool {
        self.repeatable && is_path(self.site, self.expr)
    }

    pub(super) fn mentions_in(&self, node: impl Into<Node>) -> Vec<ExprId> {
        let file = self.site.file;
        let mut mentions = file.exprs_in(node);
        mentions.retain(|&expr| uncast(file, expr) == expr && self.is(expr));
        mentions
    }

    pub(super) fn is_dereferenced_in(&self, node: impl Into<Node>) -> bool {
        self.mentions_in(node).into_iter().any(|expr| usage(self.site, expr).is_some())
    }

    /// Whether it, or a variable that it is computed from, is assigned between two offsets.
    pub(super) fn changes_between(&self, start: u32, end: u32) -> bool {
        let (site, file) = (self.site, self.site.file);
        let parts = file.exprs_in(self.expr);
        file.exprs_in(site.body()).into_iter().any(|expr| {
            site.is_written(expr)
                && site.parent_expr(expr).is_some_and(|write| {
                    (start + 1..=end).contains(&file.range(write).end)
                        && parts.iter().any(|&part| same_value(site, part, expr))
                })
        })
    }

    /// For a test of this value against null and nothing else, its result for null.
    pub(super) fn test(&self, condition: ExprId) -> Option<bool> {
        let (operand, for_null) = null_test(self.site, condition)?;
        self.is(operand).then_some(for_null)
    }

    pub(super) fn is_tested(&self) -> bool {
        let is_lenient = |expr: ExprId| match &self.site.file[expr].kind {
            ExprKind::Binary { op: BinaryOp::Coalesce, left, .. } => self.is(*left),
            _ => link(self.site.file, expr).is_some_and(|(to, skips)| skips && self.is(to)),
        };
        let mut all = self.site.file.exprs_in(self.site.body()).into_iter();
        all.any(|expr| self.test(expr).is_some() || is_lenient(expr))
    }

    /// The result of `condition` if this value is null, where that alone decides it.
    pub(super) fn when_null(&self, condition: ExprId, assumed: Assumption) -> Option<bool> {
        let file = self.site.file;
        let condition = file.peel(condition);
        if let Some((_, result)) = assumed.filter(|&(atom, _)| file.peel(atom) == condition) {
            return Some(result);
        }
        let of = |inner| self.when_null(inner, assumed);
        self.test(condition).or_else(|| match &file[condition].kind {
            ExprKind::Unary { op: UnaryOp::Not, operand } => Some(!of(*operand)?),
            ExprKind::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), left, right } => {
                let (decisive, results) = (*op == BinaryOp::Or, [of(*left), of(*right)]);
                match results.contains(&Some(decisive)) {
                    true => Some(decisive),
                    false => results[0].and(results[1]),
                }
            }
            ExprKind::Is { value, pattern } if self.is(*value) => matches_null(file, pattern),
            _ => {
                let (operand, result) = tolerant_call(self.site, condition)?;
                self.is(operand).then_some(result)
            }
        })
    }

    /// Whether `node` is out of reach while this value is null.
    pub(super) fn is_guarded_at(&self, node: impl Into<Node>, assumed: Assumption) -> bool {
        let mut known = self.conditions_at(node.into()).into_iter();
        known.any(|(condition, result)| self.when_null(condition, assumed) == Some(!result))
    }

    /// The test that lets only null through to `node`.
    pub(super) fn proof_of_null(&self, node: impl Into<Node>) -> Option<ExprId> {
        let mut known = self.conditions_at(node.into()).into_iter();
        known.find_map(|(condition, result)| self.proof_in(condition, result))
    }

    fn proof_in(&self, condition: ExprId, result: bool) -> Option<ExprId> {
        let condition = self.site.file.peel(condition);
        match (&self.site.file[condition].kind, result) {
            (ExprKind::Unary { op: UnaryOp::Not, operand }, _) => self.proof_in(*operand, !result),
            (ExprKind::Binary { op: BinaryOp::And, left, right }, true)
            | (ExprKind::Binary { op: BinaryOp::Or, left, right }, false) => {
                self.proof_in(*right, result).or_else(|| self.proof_in(*left, result))
            }
            _ => (self.test(condition) == Some(result)).then_some(condition),
        }
    }

    /// The conditions whose result is known at `node`, nearest first.
    fn conditions_at(&self, node: Node) -> Vec<(ExprId, bool)> {
        let (site, file) = (self.site, self.site.file);
        let mut known = Vec::new();
        for inner in std::iter::once(node).chain(site.parents.ancestors(node)) {
            if let Node::Stmt(stmt) = inner
                && let Some((list, at)) = site.siblings(stmt)
            {
                for &earlier in list[..at].iter().rev() {
                    let StmtKind::If { condition, then, otherwise } = file[earlier].kind else {
                        continue;
                    };
                    if !site.completes(then) {
                        known.push((condition, false));
                    } else if otherwise.is_some_and(|otherwise| !site.completes(otherwise)) {
                        known.push((condition, true));
                    }
                }
            }
            known.extend(site.parents.of(inner).and_then(|outer| condition_of(file, outer, inner)));
        }
        let start = file.range(node).start;
        known.retain(|&(condition, _)| !self.changes_between(file.range(condition).end, start));
        known
    }

    /// The dereferences that null would reach if this one no longer stopped it.
    pub(super) fn later_uses(&self, assumed: Assumption) -> Vec<ExprId> {
        self.reached(assumed, &|expr| usage(self.site, expr).is_some())
    }

    /// The same for the places where it is the one argument of a call.
    pub(super) fn later_handovers(&self) -> Vec<ExprId> {
        let (site, file) = (self.site, self.site.file);
        self.reached(None, &|expr| {
            let Some(parent) = site.parent_expr(expr) else { return false };
            let ExprKind::Call(call) = &file[parent].kind else { return false };
            call.args.len() == 1
                && call.receiver != Some(expr)
                && tolerant_call(site, parent).is_none()
        })
    }

    fn reached(&self, assumed: Assumption, is_wanted: &dyn Fn(ExprId) -> bool) -> Vec<ExprId> {
        let (site, file) = (self.site, self.site.file);
        let (end, faults) = (file.range(self.expr).end, site.analysis.faults(site.method.file));
        let mut uses = self.mentions_in(site.body());
        uses.retain(|&expr| {
            let start = file.range(expr).start;
            let is_own_finding = || {
                !self.dominates(expr) && faults.iter().any(|fault| uncast(file, fault.site) == expr)
            };
            start >= end
                && is_wanted(expr)
                && self.leads_to(expr)
                && !self.changes_between(end, start)
                && !self.is_guarded_at(expr, assumed)
                && !is_own_finding()
        });
        uses
    }

    fn dominates(&self, later: ExprId) -> bool {
        let stmt = self.site.parents.statement_of(self.expr);
        let list = stmt.and_then(|stmt| self.site.parents.of(stmt));
        list.is_some_and(|list| self.site.contains(list, later))
    }

    /// Whether control can go on from here to `later`, rather than to it instead.
    fn leads_to(&self, later: ExprId) -> bool {
        let (site, file) = (self.site, self.site.file);
        let mut inner = Node::Expr(self.expr);
        for outer in site.ancestors(self.expr) {
            if site.contains(outer, later) {
                let chooses = match outer {
                    Node::Stmt(stmt) => matches!(file[stmt].kind, StmtKind::If { .. }),
                    Node::Expr(expr) => matches!(file[expr].kind, ExprKind::Conditional { .. }),
                };
                return !chooses || condition_of(file, outer, inner).is_none();
            }
            let returns =
                |&stmt: &restitch_ir::StmtId| matches!(file[stmt].kind, StmtKind::Return(_));
            if matches!(outer, Node::Stmt(stmt)
                if site.statements(stmt).last().is_some_and(returns))
            {
                return false;
            }
            inner = outer;
        }
        false
    }
}

/// The condition under which `outer` runs its child `inner`.
fn condition_of(file: &File, outer: Node, inner: Node) -> Option<(ExprId, bool)> {
    let (condition, result) = match outer {
        Node::Expr(expr) => match file[expr].kind {
            ExprKind::Binary { op: BinaryOp::And, left, .. } => (left, true),
            ExprKind::Binary { op: BinaryOp::Or, left, .. } => (left, false),
            ExprKind::Conditional { condition, then, .. } => (condition, inner == then.into()),
            _ => return None,
        },
        Node::Stmt(stmt) => match &file[stmt].kind {
            StmtKind::If { condition, then, .. } => (*condition, inner == (*then).into()),
            StmtKind::While { condition, .. } => (*condition, true),
            StmtKind::For(parts) if inner == parts.body.into() => (parts.condition?, true),
            _ => return None,
        },
    };
    (inner != condition.into()).then_some((condition, result))
}

/// What `condition` compares with null, and its result for null.
pub(super) fn null_test(site: &Site, condition: ExprId) -> Option<(ExprId, bool)> {
    let file = site.file;
    let condition = file.peel(condition);
    let (operand, for_null) = match &file[condition].kind {
        ExprKind::Binary { op: op @ (BinaryOp::Eq | BinaryOp::Ne), left, right } => {
            let operand = if is_null(file, *right) { *left } else { *right };
            (is_null(file, *left) || is_null(file, *right))
                .then_some((operand, *op == BinaryOp::Eq))?
        }
        ExprKind::Is { value, pattern } => {
            let inner = if let Pattern::Not(inner) = &**pattern { inner } else { pattern };
            let is_plain =
                matches!(**inner, Pattern::Constant(constant) if is_null(file, constant));
            (*value, matches_null(file, pattern).filter(|_| is_plain)?)
        }
        ExprKind::Unary { op: UnaryOp::Not, operand } => {
            return null_test(site, *operand).map(|(operand, for_null)| (operand, !for_null));
        }
        ExprKind::Call(call) if call.name == "ReferenceEquals" => match &*call.args {
            [null, other] | [other, null] if is_null(file, null.value) => (other.value, true),
            _ => return None,
        },
        _ => {
            site.semantics.library_member(condition)?.facts.iter().find_map(|fact| match *fact {
                Fact::IsNull(at) => Some((operand(file, condition, at)?, true)),
                Fact::IsNotNull(at) => Some((operand(file, condition, at)?, false)),
                _ => None,
            })?
        }
    };
    match file[file.peel(operand)].kind {
        ExprKind::Assign { op: None, target, .. } => Some((target, for_null)),
        _ => Some((operand, for_null)),
    }
}

/// The operand of a call such as `string.IsNullOrEmpty`, and the call's result for null.
pub(super) fn tolerant_call(site: &Site, call: ExprId) -> Option<(ExprId, bool)> {
    site.semantics.library_member(call)?.facts.iter().find_map(|fact| match *fact {
        Fact::TrueIfNull(at) => Some((operand(site.file, call, at)?, true)),
        Fact::FalseIfNull(at) => Some((operand(site.file, call, at)?, false)),
        _ => None,
    })
}

pub(super) fn operand(file: &File, call: ExprId, which: Operand) -> Option<ExprId> {
    match (&file[call].kind, which) {
        (_, Operand::This) => link(file, call).map(|(receiver, _)| receiver),
        (ExprKind::Call(call), Operand::Arg(at)) => Some(call.args.get(usize::from(at))?.value),
        (ExprKind::New(new), Operand::Arg(at)) => Some(new.args.get(usize::from(at))?.value),
        _ => None,
    }
}

pub(super) fn matches_null(file: &File, pattern: &Pattern) -> Option<bool> {
    match pattern {
        Pattern::Any(_) => Some(true),
        Pattern::Constant(constant) => Some(is_null(file, *constant)),
        Pattern::Relational(..) | Pattern::Object { .. } => Some(false),
        Pattern::Not(inner) => Some(!matches_null(file, inner)?),
        Pattern::And(_) | Pattern::Or(_) => None,
    }
}

/// `None` where null is harmless, as far as can be told.
pub(super) fn usage(site: &Site, expr: ExprId) -> Option<Usage> {
    let (file, outer) = (site.file, with_casts(site, expr));
    let class = site.semantics.class_of(outer);
    let unboxed = site.project.has_trait(class, Trait::Boxed).then_some(Usage::Other);
    let parent = match site.parents.of(outer)? {
        Node::Expr(parent) => parent,
        Node::Stmt(stmt) => {
            return match file[stmt].kind {
                StmtKind::ForEach { .. } => Some(Usage::Iteration),
                StmtKind::Lock { .. } | StmtKind::Throw(_) => Some(Usage::Other),
                StmtKind::Switch(_) if site.is_java() => Some(Usage::Other),
                StmtKind::If { .. } | StmtKind::While { .. } => unboxed,
                _ => None,
            };
        }
    };
    if let Some((_, skips)) = link(file, parent).filter(|&(receiver, _)| receiver == outer) {
        let is_test = null_test(site, parent).is_some();
        return (!skips && !is_test).then_some(Usage::Receiver(parent));
    }
    match &file[parent].kind {
        ExprKind::Await(_) | ExprKind::MethodRef { .. } => Some(Usage::Other),
        ExprKind::Binary { .. } if null_test(site, parent).is_some() => None,
        ExprKind::Binary { .. }
            if site.semantics.class_of(parent) == site.semantics.basics().string =>
        {
            None
        }
        ExprKind::Binary { .. } | ExprKind::Unary { .. } => unboxed,
        ExprKind::Call(_) | ExprKind::New(_) => {
            dereferences_argument(site, parent, outer).then_some(Usage::Argument)
        }
        _ => None,
    }
}

fn dereferences_argument(site: &Site, call: ExprId, argument: ExprId) -> bool {
    let is_given = |at| operand(site.file, call, at) == Some(argument);
    let Target::Method(MethodId { file, index }) = site.semantics.target(call) else {
        let facts = site.semantics.library_member(call).map_or(&[][..], |member| &member.facts);
        return facts.iter().any(|fact| matches!(*fact, Fact::Dereferences(at) if is_given(at)));
    };
    let callee = site.project.file(file);
    let mut params = (0..).zip(&callee[index].params);
    let (Some((_, param)), Some(body)) =
        (params.find(|&(at, _)| is_given(Operand::Arg(at))), callee[index].body)
    else {
        return false;
    };
    // Parents come first, so this finds what the callee does with the parameter first.
    let is_param =
        |expr: ExprId| matches!(callee[expr].kind, ExprKind::Local(l) if l == param.local);
    let exprs = callee.exprs_in(body);
    exprs
        .iter()
        .find(|&&expr| is_param(expr))
        .is_some_and(|&first| exprs.iter().any(|&expr| link(callee, expr) == Some((first, false))))
}

/// What a call, member or element is taken from, and whether that is done with `?.`.
pub(super) fn link(file: &File, expr: ExprId) -> Option<(ExprId, bool)> {
    match &file[expr].kind {
        ExprKind::Call(call) => Some((call.receiver?, call.conditional)),
        ExprKind::Invoke { callee, .. } => Some((*callee, false)),
        ExprKind::Member { object, conditional, .. }
        | ExprKind::Index { object, conditional, .. } => Some((*object, *conditional)),
        _ => None,
    }
}

/// The last link of the chain that starts with `expr`: `a.b().c` for `a`.
pub(super) fn chain_end(site: &Site, expr: ExprId) -> ExprId {
    let mut end = with_casts(site, expr);
    while let Some(Node::Expr(parent)) = site.parents.of(end)
        && link(site.file, parent).is_some_and(|(receiver, _)| receiver == end)
    {
        end = parent;
    }
    end
}

/// The name of the variable, member or method that `expr` ends in.
pub(super) fn last_name(file: &File, expr: ExprId) -> Option<Name> {
    match &file[uncast(file, expr)].kind {
        ExprKind::Local(local) => Some(file[*local].name),
        ExprKind::Name(name) | ExprKind::Member { name, .. } => Some(*name),
        ExprKind::Call(call) => Some(call.name),
        _ => None,
    }
}

pub(super) fn is_null(file: &File, expr: ExprId) -> bool {
    matches!(file[uncast(file, expr)].kind, ExprKind::Literal(Literal::Null))
}

pub(super) fn uncast(file: &File, expr: ExprId) -> ExprId {
    match file[file.peel(expr)].kind {
        ExprKind::Cast { value, .. } => uncast(file, value),
        _ => file.peel(expr),
    }
}

/// The opposite of [`uncast`], short of a cast that unboxes.
pub(super) fn with_casts(site: &Site, expr: ExprId) -> ExprId {
    let keeps_null = |&parent: &ExprId| {
        matches!(site.file[parent].kind, ExprKind::Cast { .. })
            && !site.project.has_trait(site.semantics.class_of(parent), Trait::Value)
    };
    match site.parent_expr(expr).filter(keeps_null) {
        Some(cast) => with_casts(site, cast),
        None => site.with_parens(expr),
    }
}

pub(super) fn same_value(site: &Site, a: ExprId, b: ExprId) -> bool {
    let file = site.file;
    let own_field = |expr: ExprId| match file[expr].kind {
        ExprKind::Name(name) => Some(name),
        ExprKind::Member { object, name, .. } => {
            matches!(file[object].kind, ExprKind::This(None)).then_some(name)
        }
        _ => None,
    };
    let (a, b) = (file.peel(a), file.peel(b));
    match (own_field(a), own_field(b)) {
        (None, None) => {
            discriminant(&file[a].kind) == discriminant(&file[b].kind)
                && last_name(file, a) == last_name(file, b)
                && site.same_code(a, b)
        }
        (a, b) => a == b,
    }
}

/// Whether evaluating `expr` changes nothing, as far as facts, or else naming conventions, tell.
pub(super) fn is_harmless(site: &Site, expr: ExprId) -> bool {
    site.file.exprs_in(expr).into_iter().all(|step| step_is_harmless(site, step))
}

pub(super) fn step_is_harmless(site: &Site, expr: ExprId) -> bool {
    let is_query = |name: Name| site.project.library().follows(Convention::Queries, &name);
    site.step_is_effect_free(expr)
        || match (&site.file[expr].kind, site.semantics.target(expr)) {
            (ExprKind::Call(_), Target::Field(_)) => site.is_java(),
            (ExprKind::Call(call), Target::Method(method)) => {
                site.project[method].body.is_none() && is_query(call.name)
            }
            (ExprKind::Call(call), Target::Unknown) => {
                is_query(call.name) || words::reads_constant(site.file, call)
            }
            _ => false,
        }
}

/// A variable, or a chain of members and getters, none of them volatile.
pub(super) fn is_path(site: &Site, expr: ExprId) -> bool {
    let is_volatile = matches!(site.semantics.target(expr),
        Target::Field(field) if site.project[field].modifiers.has(Modifiers::VOLATILE));
    !is_volatile
        && match &site.file[expr].kind {
            ExprKind::Local(_) | ExprKind::Name(_) | ExprKind::This(_) | ExprKind::Super => true,
            ExprKind::Member { object, .. } => is_path(site, *object),
            ExprKind::Call(call) => {
                let is_accessor = matches!(site.semantics.target(expr), Target::Field(_));
                site.is_java()
                    && call.args.is_empty()
                    && (is_accessor || (call.name.starts_with("get") && call.name.len() > 3))
                    && call.receiver.is_none_or(|receiver| is_path(site, receiver))
            }
            _ => false,
        }
}
