//! A loop removes the first element of an array list, which shifts all the others each time.

use restitch_analysis::{Effects, Trait};
use restitch_core::{Declined, Fix, Language, TextRange};
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, Node, StmtId, StmtKind};

use super::proof::{Proof, finish, prove};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "front-removal",
        "A loop shifts a whole list to remove its first element",
        include_str!("page.md"),
    ),
    reported: Reported::InLoops,
    is_candidate: |file, expr| file.peel(expr) == expr && removal(file, expr).is_some(),
    examine,
};

fn removal(file: &File, expr: ExprId) -> Option<Link> {
    shapes::called(file, expr, &["remove", "RemoveAt"], 1).filter(|it| file.text(it.args[0]) == "0")
}

struct Drain<'a> {
    spot: &'a Spot<'a>,
    list: ExprId,
    around: StmtId,
}

fn examine(spot: &Spot) -> Option<Waste> {
    let list = removal(spot.file, spot.expr)?.receiver;
    let array_list = spot.pick("ArrayList", "List");
    let is_array =
        spot.created_as(list).map_or(spot.has_type(list, &[array_list]), |it| it == array_list);
    if !spot.has_type(list, &["List", "ArrayList"])
        || (!is_array && spot.created_as(list).is_some())
    {
        return None;
    }
    let around = spot.loops_around(spot.expr).first().filter(|it| !it.is_lambda)?.stmt;
    if !spot.is_path(list) || !spot.is_known_before(list, around) {
        return None;
    }
    let drain = Drain { spot, list, around };
    let message =
        format!("{} is shifted whole for each element that the loop removes", spot.quote(list));
    let is_only =
        spot.file.exprs_in(around).into_iter().find(|&it| removal(spot.file, it).is_some())
            == Some(spot.expr);
    Some(
        Waste::new(message, drain.trim().unwrap_or_else(|| drain.with_cursor()))
            .evident_if(is_array && is_only && drain.may_remove_many()),
    )
}

impl Drain<'_> {
    /// A loop that makes room for one more element removes one at a time.
    fn may_remove_many(&self) -> bool {
        let (spot, file) = (self.spot, self.spot.file);
        let StmtKind::While { condition, .. } = file[self.around].kind else { return true };
        let is_list = |it| spot.same_path(it, self.list);
        let (neighbours, _) = spot.list_around(self.around);
        let adds_one = |&stmt: &StmtId| {
            let call = shapes::statement_expr(file, stmt);
            call.and_then(|it| shapes::called(file, it, &["add", "Add"], 1))
                .is_some_and(|it| is_list(it.receiver))
        };
        let keeps_limit = matches!(file[condition].kind, ExprKind::Binary { op, left, .. }
            if matches!(op, BinaryOp::Gt | BinaryOp::Ge) && shapes::size_of(file, left).is_some())
            && shapes::zero_test(file, condition).is_none()
            && neighbours.iter().any(adds_one);
        !keeps_limit
    }

    /// `while (list.size() > limit) list.remove(0);`
    fn trim(&self) -> Option<Result<Fix, Declined>> {
        let (spot, file) = (self.spot, self.spot.file);
        let StmtKind::While { condition, body } = file[self.around].kind else { return None };
        let (size, limit, more) = match file[condition].kind {
            ExprKind::Binary { op: BinaryOp::Gt, left, right } => (left, right, ""),
            ExprKind::Binary { op: BinaryOp::Lt, left, right } => (right, left, ""),
            ExprKind::Binary { op: BinaryOp::Ge, left, right } => (left, right, " + 1"),
            _ => return None,
        };
        let is_trim = spot.same_path(shapes::size_of(file, size)?, self.list)
            && spot.statements(body) == [spot.as_statement(spot.expr)?]
            && spot.has_type(limit, &["int", "Integer"])
            && matches!(spot.invariant(limit, self.around, &self.removals()), Ok(Ok(())))
            && spot.siblings(self.around).is_some();
        is_trim.then(|| {
            let mut patch = Patch::new(spot);
            let start = file.range(self.around).start;
            patch.replace_range(TextRange::new(start, start + "while".len() as u32), "if");
            let excess = format!("{} - {}{more}", file.text(size), shapes::operand(file, limit));
            patch.replace(spot.expr, &self.remove_first(&excess));
            let least = i64::from(!more.is_empty());
            let is_in_range = shapes::int(file, limit).is_some_and(|it| it >= least);
            let doubt = format!(
                "if {} is below {least}, the list would not be emptied first, and the exception would be another",
                spot.quote(limit)
            );
            let proof =
                spot.stock(self.list).and(prove(is_in_range, doubt));
            finish(patch, "Remove the elements in one step", proof)
        })
    }

    /// The effects of the removal, as they are for the library's own list.
    fn removals(&self) -> Effects {
        Effects { unknown: None, ..self.spot.effects(self.spot.expr) }
    }

    /// Whether no code can look at the list after an exception from the loop.
    fn dies_with_exception(&self) -> bool {
        self.spot.semantics.object(self.list).is_confined && !self.spot.is_caught(self.spot.expr)
    }

    /// A test shows that there is an element at each of these uses of the first one.
    fn in_range(&self, firsts: &[ExprId]) -> Proof {
        let spot = self.spot;
        let is_in_range = |&first: &ExprId| spot.has_element_at(self.list, first, None);
        match firsts.iter().find(|it| !is_in_range(it)) {
            Some(&first) => prove(
                false,
                format!(
                    "{} may find the list empty, and would throw later or not at all",
                    spot.quote(first)
                ),
            ),
            None => Ok(()),
        }
    }

    /// Counts the elements that are done with, and removes them after the loop.
    fn with_cursor(&self) -> Result<Fix, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        require(
            spot.exits(self.around).is_empty() && spot.completes(self.around),
            "the loop can be left before the list is shortened",
        )?;
        require(
            !spot.is_caught(spot.expr) && !spot.suspends(self.around),
            "the list can be seen before it is shortened",
        )?;
        let mut inside = spot.statements_in(self.around).into_iter();
        let is_interrupted =
            inside.any(|it| matches!(file[it].kind, StmtKind::Lock { .. } | StmtKind::Throw(_)));
        require(
            !is_interrupted,
            "the loop locks or throws, so the list can be seen before it is shortened",
        )?;
        require(!self.is_window(), "the list would then keep all that passes through it")?;
        let mut patch = Patch::new(spot);
        let cursor = patch.fresh_name(&["removed", "head"]);
        let mut users = Vec::new();
        for mention in spot.mentions(self.around, self.list) {
            let user =
                spot.parent_expr(mention).filter(|_| spot.runs_in(mention, spot.method.index));
            let is_rewritten = user.is_some_and(|it| self.shift(&mut patch, it, &cursor).is_some());
            require(is_rewritten, "the loop also uses the list as a whole")?;
            users.extend(user);
        }
        let others = spot
            .effects_where(self.around, |it| !matches!(it, Node::Expr(it) if users.contains(&it)));
        let is_first =
            |&it: &ExprId| removal(file, it).is_some() || shapes::element(file, it).is_some();
        let firsts: Vec<_> = users.iter().copied().filter(is_first).collect();
        let unboxes = spot.project.has_trait(spot.element_type(self.list).class, Trait::Boxed);
        let is_used = |&it: &ExprId| unboxes && spot.as_statement(it).is_none();
        let others = Effects {
            throws: others
                .throws
                .or(firsts.iter().find(|it| is_used(it)).map(|&it| file.range(it))),
            ..others
        };
        let proof = spot
            .stock(self.list)
            .and(spot.without(
                others.touches(spot.project, &spot.contents(self.list)),
                "the loop calls code that uses the list",
            )?)
            .and(spot.unchanged(
                spot.effects(self.list).reads.keys(),
                &others,
                "the loop changes the list in other ways",
            )?)
            .and(self.in_range(&firsts))
            .and(match self.dies_with_exception() {
                true => Ok(()),
                false => spot.cannot_throw(&others, "and would leave the list unshortened"),
            });
        patch.insert_above(self.around, &format!("{} {cursor} = 0;", spot.pick("int", "var")))?;
        let removal = format!("{};", self.remove_first(&cursor));
        // Removing nothing would still upset a null or unmodifiable list, or a walk over it.
        let ending = match spot.semantics.object(self.list).is_confined {
            true => removal,
            false => {
                patch.layout.branch(&patch.layout.header("if", &format!("{cursor} > 0")), &removal)
            }
        };
        patch.insert_after(self.around, &ending)?;
        finish(patch, "Remove the elements in one step, after the loop", proof)
    }

    /// Whether the loop fills the list from elsewhere, so that only the removals keep it small.
    fn is_window(&self) -> bool {
        let spot = self.spot;
        let is_drained = matches!(spot.file[self.around].kind, StmtKind::While { condition, .. }
            if !spot.mentions(condition, self.list).is_empty());
        let links = spot.mentions(self.around, self.list).into_iter();
        let mut links = links.filter_map(|it| spot.link_on(it));
        !is_drained && links.any(|link| matches!(link.name, "add" | "Add"))
    }

    /// Rewrites one use of the list as if its first `cursor` elements were gone.
    fn shift(&self, patch: &mut Patch, user: ExprId, cursor: &str) -> Option<()> {
        let (spot, file, list) = (self.spot, self.spot.file, self.spot.file.text(self.list));
        let size = format!("{list}.{}", spot.pick("size()", "Count"));
        let compare =
            |wants_some| format!("{cursor} {} {size}", if wants_some { "<" } else { "==" });
        if removal(file, user).is_some() {
            // `RemoveAt` gives nothing.
            let is_statement = spot.pick(spot.as_statement(user).is_some(), true);
            patch.replace(
                user,
                &if is_statement {
                    format!("{cursor}++")
                } else {
                    format!("{list}.get({cursor}++)")
                },
            );
        } else if let Some((_, at)) = shapes::element(file, user) {
            (shapes::int(file, at)? == 0).then(|| patch.replace(at, cursor))?;
        } else if let Some(link) = shapes::called(file, user, &["isEmpty", "Any"], 0) {
            let (test, is_positive) = spot.with_not(user);
            patch.replace(
                test,
                &spot.in_place_of(test, compare((link.name == "Any") == is_positive)),
            );
        } else if shapes::size_of(file, user).is_some() {
            match spot.parent_expr(user).and_then(|it| Some((it, shapes::zero_test(file, it)?.1))) {
                Some((test, wants_some)) => patch.replace(test, &compare(wants_some)),
                None => patch.replace(user, &format!("({size} - {cursor})")),
            }
        } else {
            shapes::called(file, user, &["add", "Add"], 1)
                .filter(|it| spot.same_path(it.receiver, self.list))?;
        }
        Some(())
    }

    fn remove_first(&self, count: &str) -> String {
        let list = self.spot.file.text(self.list);
        match self.spot.file.language() {
            Language::Java => format!("{list}.subList(0, {count}).clear()"),
            Language::CSharp => format!("{list}.RemoveRange(0, {count})"),
        }
    }
}
