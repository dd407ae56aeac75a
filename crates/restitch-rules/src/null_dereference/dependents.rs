//! Finds the statements that need the value, and judges whether the method can do without them.

use restitch_analysis::{Target, Trait};
use restitch_core::Declined;
use restitch_ir::{ExprId, ExprKind, LocalId, MethodKind, Modifiers, Node, StmtId, StmtKind};

use super::siblings::Coping;
use super::suspect::{Source, Suspect};
use super::value::{chain_end, link, step_is_harmless};
use super::words;

pub(super) enum Refusal {
    /// The method cannot do its job without the value.
    Needed,
    /// It could, but no guard would skip just what depends on the value.
    Declined(Declined),
}

impl From<Declined> for Refusal {
    fn from(declined: Declined) -> Self {
        Self::Declined(declined)
    }
}

fn tangled(reason: &str) -> Refusal {
    Declined::because(reason).into()
}

/// Neighbouring statements that one guard covers.
pub(super) type Group = Vec<StmtId>;

/// The groups to skip for null, in source order.
pub(super) fn groups(suspect: &Suspect) -> Result<Vec<Group>, Refusal> {
    let site = suspect.site;
    let mut walk = Walk { suspect, derived: Vec::new() };
    let mut groups: Vec<Group> = Vec::new();
    for mention in std::iter::once(suspect.value.expr).chain(suspect.value.later_uses(None)) {
        if groups.iter().flatten().any(|&stmt| site.contains(stmt, mention)) {
            continue;
        }
        groups.push(walk.group_from(mention)?);
    }
    let mut tangle = None;
    for &stmt in groups.iter().flatten() {
        match walk.judge(stmt, &groups) {
            Err(Refusal::Needed) => return Err(Refusal::Needed),
            judged => tangle = tangle.or(judged.err()),
        }
    }
    match tangle {
        Some(_) if !suspect.is_optional() && !walk.has_other_effects(&groups) => {
            Err(Refusal::Needed)
        }
        Some(refusal) => Err(refusal),
        None => Ok(groups),
    }
}

struct Walk<'a> {
    suspect: &'a Suspect<'a>,
    /// The variables that skipped statements declare.
    derived: Vec<LocalId>,
}

impl Walk<'_> {
    fn group_from(&mut self, mention: ExprId) -> Result<Group, Refusal> {
        let (site, file) = (self.suspect.site, self.suspect.file);
        let in_method = |node| site.method_of(node) == Some(site.method.index);
        let mut statements = site.parents.ancestors(mention).filter_map(|node| match node {
            Node::Stmt(stmt) => Some(stmt).filter(|_| in_method(node)),
            Node::Expr(_) => None,
        });
        let first = statements.next().ok_or(Refusal::Needed)?;
        let is_counted_loop = matches!(&file[first].kind, StmtKind::For(parts)
            if parts.condition.is_some_and(|condition| site.contains(condition, mention)));
        if !(site.runs_once(mention) || (is_counted_loop && self.suspect.value.is_path())) {
            let reason = "the value is used on only some evaluations of its statement";
            return Err(if self.suspect.is_optional() { tangled(reason) } else { Refusal::Needed });
        }
        let alone = [first];
        let (list, at) = site.siblings(first).unwrap_or((&alone, 0));
        let (mut end, mut next) = (at + 1, at);
        while next < end {
            let stmt = list[next];
            let declared = site.declared_in(stmt);
            let holds = |later: StmtId| {
                let mut locals = file.exprs_in(later).into_iter().filter_map(|e| site.local_of(e));
                locals.any(|local| declared.contains(&local))
            };
            let last_use = list.iter().rposition(|&later| holds(later)).unwrap_or(0);
            // A `using` declaration lasts to the end of its block.
            let is_scoped = matches!(file[stmt].kind, StmtKind::Declare { using: Some(_), .. });
            end = if is_scoped { list.len() } else { end.max(last_use + 1) };
            let escapes = |&local: &LocalId| {
                site.uses_of(local)
                    .into_iter()
                    .any(|read| !list.iter().any(|&s| site.contains(s, read)))
            };
            if declared.iter().any(escapes) {
                return Err(Refusal::Needed);
            }
            self.derived.extend(declared);
            next += 1;
            if next == end && list.get(end).is_some_and(|&later| self.joins(later)) {
                end += 1;
            }
        }
        Ok(list[at..end].to_vec())
    }

    /// Whether a neighbour dereferences the value too, and so shares the guard.
    fn joins(&self, stmt: StmtId) -> bool {
        let (site, value) = (self.suspect.site, self.suspect.value);
        let is_whole = || {
            site.statements_in(stmt)
                .into_iter()
                .all(|inner| self.needs_value(inner) || self.is_inert(inner))
        };
        value.later_uses(None).into_iter().any(|later| site.contains(stmt, later)) && is_whole()
    }

    fn needs_value(&self, node: impl Into<Node>) -> bool {
        let site = self.suspect.site;
        self.suspect.file.exprs_in(node).into_iter().any(|expr| {
            self.suspect.value.is(expr)
                || site.local_of(expr).is_some_and(|local| self.derived.contains(&local))
        })
    }

    /// Whether anything with an effect, and no need of the value, runs after the site.
    fn has_other_effects(&self, groups: &[Group]) -> bool {
        let (site, file) = (self.suspect.site, self.suspect.file);
        let is_dependent = |expr| {
            groups.iter().flatten().any(|&stmt| site.contains(stmt, expr) && self.needs_value(stmt))
        };
        self.suspect.innermost_loop().is_some()
            || file.exprs_in(site.body()).into_iter().any(|expr| {
                file.range(expr).start >= file.range(site.stmt).end
                    && !step_is_harmless(site, expr)
                    && !self.only_creates(expr)
                    && !is_dependent(expr)
            })
    }

    fn is_inert(&self, stmt: StmtId) -> bool {
        let (site, file) = (self.suspect.site, self.suspect.file);
        matches!(
            file[stmt].kind,
            StmtKind::Declare { .. } | StmtKind::Empty | StmtKind::Continue(None)
        ) && file.exprs_in(stmt).into_iter().all(|expr| step_is_harmless(site, expr))
    }

    /// Whether leaving out `stmt` loses nothing but work on the value.
    fn judge(&self, stmt: StmtId, groups: &[Group]) -> Result<(), Refusal> {
        let (suspect, site, file) = (self.suspect, self.suspect.site, self.suspect.file);
        let mut tangle = None;
        // Statements under a header that needs the value are decided by it.
        let mut decided: Vec<StmtId> = Vec::new();
        for inner in site.statements_in(stmt) {
            let is_decided = decided.iter().any(|&outer| site.contains(outer, inner));
            let mut own = Vec::new();
            file.for_each_child(inner, &mut |child| {
                own.extend(if let Node::Expr(e) = child { Some(e) } else { None })
            });
            let header_needs = own.iter().any(|&expr| self.needs_value(expr));
            match &file[inner].kind {
                StmtKind::ForEach { .. } | StmtKind::For(_) | StmtKind::While { .. }
                    if header_needs =>
                {
                    self.judge_loop(inner)?;
                    return self.judge_rest(stmt, inner, tangle);
                }
                StmtKind::If { otherwise: None, .. } if header_needs && suspect.is_optional() => {
                    decided.push(inner)
                }
                StmtKind::Return(_)
                | StmtKind::Throw(_)
                | StmtKind::Yield(_)
                | StmtKind::Goto(_)
                | StmtKind::Break(_) => {
                    let finds = is_decided
                        && site.completes(stmt)
                        && !matches!(file[inner].kind, StmtKind::Throw(_));
                    if !finds {
                        return Err(Refusal::Needed);
                    }
                }
                StmtKind::Continue(_) if !self.ends_iteration(groups) => {
                    return Err(Refusal::Needed);
                }
                StmtKind::Labeled { .. }
                | StmtKind::LocalFunction(_)
                | StmtKind::LocalType(_)
                | StmtKind::Unknown(_)
                | StmtKind::Assert { .. } => {
                    return Err(Refusal::Needed);
                }
                _ => {}
            }
            for expr in own.into_iter().flat_map(|expr| file.exprs_in(expr)) {
                if step_is_harmless(site, expr) || site.contains(suspect.value.expr, expr) {
                    continue;
                }
                if !(self.needs_value(expr) || is_decided || self.only_creates(expr)) {
                    let is_chosen = site
                        .enclosing(inner)
                        .into_iter()
                        .any(|outer| site.contains(stmt, outer) && self.chooses(outer));
                    if is_chosen {
                        return Err(Refusal::Needed);
                    }
                    tangle = Some(tangled(
                        "a guard would also skip an effect that does not depend on the value",
                    ));
                    continue;
                }
                self.judge_effect(expr, groups)?;
            }
        }
        tangle.map_or(Ok(()), Err)
    }

    fn chooses(&self, stmt: StmtId) -> bool {
        match &self.suspect.file[stmt].kind {
            StmtKind::If { condition, .. } => self.needs_value(*condition),
            StmtKind::Switch(switch) => self.needs_value(switch.value),
            _ => false,
        }
    }

    fn only_creates(&self, expr: ExprId) -> bool {
        matches!(self.suspect.file[expr].kind, ExprKind::New(_) | ExprKind::Declare(_))
    }

    /// A loop over what is missing runs no times, whatever its body does; the compiler already
    /// allows for that. A loop that checks each element must not be left out.
    fn judge_loop(&self, stmt: StmtId) -> Result<(), Refusal> {
        let (site, file) = (self.suspect.site, self.suspect.file);
        let is_over_value = match file[stmt].kind {
            StmtKind::ForEach { iterable, .. } => self.suspect.value.is(iterable),
            _ => site.semantics.class_of(self.suspect.value.expr) == site.semantics.basics().array,
        };
        let is_collected = self.suspect.is_optional() || is_over_value;
        if is_collected && site.completes(stmt) { Ok(()) } else { Err(Refusal::Needed) }
    }

    /// A loop is judged whole, so it must be the last thing in the statement around it.
    fn judge_rest(
        &self,
        stmt: StmtId,
        inner: StmtId,
        tangle: Option<Refusal>,
    ) -> Result<(), Refusal> {
        let (site, file) = (self.suspect.site, self.suspect.file);
        let follows = |&other: &StmtId| file.range(other).start >= file.range(inner).end;
        if site.statements_in(stmt).iter().any(follows) {
            return Err(tangled("a guard would also skip what follows the loop"));
        }
        tangle.map_or(Ok(()), Err)
    }

    fn ends_iteration(&self, groups: &[Group]) -> bool {
        matches!(groups, [only] if super::skip::ends_loop_body(self.suspect, only))
    }

    fn judge_effect(&self, expr: ExprId, groups: &[Group]) -> Result<(), Refusal> {
        let (suspect, site, file) = (self.suspect, self.suspect.site, self.suspect.file);
        let can_go = match &file[expr].kind {
            ExprKind::Assign { target, .. } | ExprKind::Unary { operand: target, .. } => {
                self.can_stay_unassigned(*target, groups)
            }
            ExprKind::Call(call) => {
                let mut written = call.args.iter().filter(|arg| site.is_written(arg.value));
                written.all(|arg| self.can_stay_unassigned(arg.value, groups))
                    && self.can_omit_call(expr, call, groups)
            }
            ExprKind::Throw(_) | ExprKind::ConstructorCall { .. } | ExprKind::Unknown(_) => false,
            _ => true,
        };
        if can_go && !suspect.could_spin() { Ok(()) } else { Err(Refusal::Needed) }
    }

    fn can_stay_unassigned(&self, target: ExprId, groups: &[Group]) -> bool {
        let (suspect, site, file) = (self.suspect, self.suspect.site, self.suspect.file);
        let steers_loop = suspect.innermost_loop().is_some_and(|stmt| match file[stmt].kind {
            StmtKind::While { condition, .. } | StmtKind::DoWhile { condition, .. } => file
                .exprs_in(condition)
                .into_iter()
                .any(|read| super::value::same_value(site, read, target)),
            _ => false,
        });
        let has_value = match (&file[file.peel(target)].kind, site.semantics.target(target)) {
            (ExprKind::Declare(_) | ExprKind::Discard, _) => return true,
            (ExprKind::Local(local), _) if self.derived.contains(local) => return true,
            // A variable that starts as null would carry the fault further.
            (ExprKind::Local(local), _) => {
                site.declaration_of(*local).and_then(|(_, value)| value).is_some_and(|value| {
                    !super::value::is_null(file, value)
                        || super::value::Value::new(site, target).is_tested()
                        || suspect.innermost_loop().is_some()
                })
            }
            (ExprKind::Tuple(_), _) => false,
            (_, Target::Field(field)) if site.project[field].modifiers.has(Modifiers::FINAL) => {
                false
            }
            _ if self.starts_with_value(target) => {
                let is_plain = site.parent_expr(target).is_some_and(|write| {
                    matches!(file[write].kind, ExprKind::Assign { op: None, .. })
                });
                return suspect.is_optional() || (is_plain && self.has_other_effects(groups));
            }
            _ => suspect.method().kind != MethodKind::Constructor,
        };
        has_value && !steers_loop && suspect.is_optional()
    }

    fn starts_with_value(&self, mut expr: ExprId) -> bool {
        while let Some((before, _)) = link(self.suspect.file, self.suspect.file.peel(expr)) {
            if self.suspect.value.is(before) {
                return true;
            }
            expr = before;
        }
        false
    }

    fn can_omit_call(&self, expr: ExprId, call: &restitch_ir::Call, groups: &[Group]) -> bool {
        let (suspect, site, file) = (self.suspect, self.suspect.site, self.suspect.file);
        let is_on_value = self.starts_with_value(expr);
        if is_on_value && words::is_cleanup(&call.name) {
            return true;
        }
        let is_container =
            |object| site.project.has_trait(site.semantics.class_of(object), Trait::Container);
        let loses_item = words::is_mutator(&call.name)
            && call.receiver.is_some_and(|object| suspect.value.is(object) && is_container(object));
        let others_skip = suspect.copings.contains(&Coping::Skips);
        if (loses_item || words::is_vital(&call.name))
            && !(others_skip && suspect.source == Source::Field)
        {
            return false;
        }
        if suspect.is_optional() {
            return true;
        }
        let refuses = matches!(site.semantics.target(expr), Target::Method(method)
            if site.project.file(method.file).source.slice(site.project[method].range).contains("throw "));
        // A result that is kept is judged where it is used.
        let is_operand = !super::siblings::is_statement(site, chain_end(site, expr))
            && site
                .parent_expr(expr)
                .is_none_or(|outer| !matches!(file[outer].kind, ExprKind::Await(_)));
        let is_all_about_value = call.args.iter().all(|arg| self.needs_value(arg.value));
        let goes_on = self.has_other_effects(groups);
        is_operand
            || words::is_notice(&call.name)
            || (!refuses
                && goes_on
                && (is_on_value || is_all_about_value || suspect.innermost_loop().is_some()))
    }
}
