//! What the paths to a statement have done with a resource's variable, by the body model.

use restitch_analysis::body::{ControlFlow, Definition, End, Instr, Op, Point};
use restitch_ir::{ExprId, LocalId, StmtId};

use super::resource::Resource;
use crate::site::Site;

pub(super) struct Paths<'r> {
    resource: &'r Resource<'r>,
    site: &'r Site<'r>,
    flow: ControlFlow<'r>,
}

/// What the last step of each path to a statement has left.
#[derive(Clone, Copy, Default)]
pub(super) struct Status {
    pub(super) may_be_open: bool,
    /// It was closed, or got another owner.
    pub(super) may_be_settled: bool,
}

impl<'r> Paths<'r> {
    pub(super) fn of(resource: &'r Resource<'r>) -> Self {
        Self { resource, site: resource.site, flow: ControlFlow::of(&resource.map.body) }
    }

    /// `opening` are the statements that give the variable a resource, and `settling` the
    /// expressions that end it, besides the statements that close the variable.
    pub(super) fn status(&self, stmt: StmtId, opening: &[StmtId], settling: &[ExprId]) -> Status {
        let (site, body, local) = (self.site, self.flow.body, self.resource.local());
        let declaration = local.and_then(|local| site.declaration_of(local));
        let births: Vec<_> = declaration.iter().flat_map(|it| self.starts(it.0)).collect();
        let closings: Vec<_> =
            self.resource.closings().iter().map(|closing| closing.stmt).collect();
        let is_in =
            |list: &[StmtId], instr: &Instr| list.iter().any(|&it| site.contains(it, instr.expr));
        let mut status = Status::default();
        for start in
            self.starts(stmt).filter(|start| !births.contains(start) && !self.is_null_at(*start))
        {
            self.flow.search_back(start, |at| {
                let Some(instr) = body.instr(at) else { return !births.contains(&at) };
                if settling.contains(&instr.expr) || is_in(&closings, instr) {
                    status.may_be_settled = true;
                    return false;
                }
                let is_write = match local.and_then(|local| body.var_of(local)) {
                    Some(var) => instr.op.writes(var),
                    None => instr.expr == site.expr,
                };
                status.may_be_open |= is_write && is_in(opening, instr);
                !is_write && !births.contains(&at)
            });
        }
        status
    }

    /// Whether `local` may be null, or have no value yet, when `stmt` starts.
    pub(super) fn may_be_unset(&self, local: LocalId, stmt: StmtId, opening: &[StmtId]) -> bool {
        let body = self.flow.body;
        let is_set = |definition| match definition {
            Definition::At(at) => body
                .instr(at)
                .is_some_and(|instr| opening.iter().any(|&it| self.site.contains(it, instr.expr))),
            Definition::Entry => false,
        };
        body.var_of(local).is_none_or(|var| {
            self.starts(stmt)
                .any(|start| !self.flow.reaching_definitions(var, start).into_iter().all(is_set))
        })
    }

    /// Whether `statements` can fail after `handover`, and before the next acquisition.
    pub(super) fn can_fail_after(&self, handover: ExprId, statements: &[StmtId]) -> bool {
        let (site, body) = (self.site, self.flow.body);
        let own = site.parents.statement_of(handover);
        let can_fail = |&at: &Point| match body.instr(at) {
            Some(instr) => {
                matches!(instr.op, Op::Call(_))
                    && !site.step_is_effect_free(instr.expr)
                    && (body[at.block].in_loop || site.parents.statement_of(instr.expr) != own)
            }
            None => matches!(body[at.block].end, End::Throw { .. }),
        };
        let points =
            statements.iter().flat_map(|&it| self.flow.points_in(site.file, site.file.range(it)));
        points.filter(can_fail).any(|failing| {
            let mut is_found = false;
            self.flow.search_back(failing, |at| {
                let expr = body
                    .instr(at)
                    .filter(|it| !matches!(it.op, Op::Dereference { .. }))
                    .map(|it| it.expr);
                is_found |= expr == Some(handover);
                !is_found && expr != Some(site.expr)
            });
            is_found
        })
    }

    /// Whether `stmt` can run again after it has failed.
    pub(super) fn is_retried(&self, stmt: StmtId) -> bool {
        self.starts(stmt).any(|start| {
            let handler = self.flow.body[start.block].handler;
            handler.is_some_and(|block| self.flow.can_reach(Point { block, index: 0 }, start))
        })
    }

    fn starts(&self, stmt: StmtId) -> impl Iterator<Item = Point> {
        self.resource.map.points_of(stmt.into())
    }

    /// Whether a test has found the variable null on every way to `at`.
    fn is_null_at(&self, at: Point) -> bool {
        let body = self.flow.body;
        let var = self.resource.local().and_then(|local| body.var_of(local));
        self.flow.guards(at).any(|guard| {
            let is_test = |instr: &Instr| match instr.op {
                Op::IsNull { to, value, .. } => to == guard.test && Some(value) == var,
                _ => false,
            };
            let definitions = |at| var.map(|var| self.flow.reaching_definitions(var, at));
            guard.holds == Some(true)
                && body[guard.block].instrs.last().is_some_and(is_test)
                && definitions(at) == definitions(body.end_of(guard.block))
        })
    }
}
