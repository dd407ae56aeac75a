//! Turns each arrival of a null into a candidate, with the evidence of where its site stands.

use enumset::EnumSet;
use restitch_ir::{BinaryOp, ExprId, ExprKind};

use super::tests_of_null::Branching;
use super::{Arrival, LateTest, Source, SourceId};
use crate::body::{BlockId, End, Guard, Instr, Op, Point, Value};
use crate::fault::signs;
use crate::flow::Flow;
use crate::nullability::is_in_comment;
use crate::{Convention, Event, Fault, FaultKind, NullCause, NullSign, NullUse};

/// Guards further from a site than this are not looked at.
const MAX_GUARDS: usize = 32;

impl Flow<'_> {
    pub(in crate::flow) fn report_nulls(&mut self) {
        self.find_late_tests();
        self.finish_uses();
        let mut arrivals: Vec<_> =
            std::mem::take(&mut self.nulls.arrivals).into_values().flatten().collect();
        arrivals.sort_by_key(|it| (it.site, it.source));
        for arrival in arrivals {
            let Arrival { site, usage, slot, in_callee, .. } = arrival;
            let evidence = arrival.evidence | self.position_evidence(&arrival);
            let Source { cause, origin, member, ref trace, .. } = self.nulls[arrival.source];
            let mut trace = if usage == NullUse::EqualsNull { Vec::new() } else { trace.clone() };
            trace.extend(in_callee.map(|_| self.step(site, Event::Passed)));
            trace.push(in_callee.unwrap_or_else(|| self.step(site, Event::Dereferenced)));
            let kind =
                FaultKind::Null { cause, origin: origin.unwrap_or(site), usage, member, evidence };
            self.result
                .candidates
                .push(Fault { slot, ..Fault::new(kind, self.body.method, site, trace) });
        }
    }

    /// A test that every path reaches only after a dereference of the same value.
    fn find_late_tests(&mut self) {
        let tests = std::mem::take(&mut self.nulls.late_tests).into_iter();
        let mut late: Vec<_> =
            tests.filter_map(|(test, late)| Some((test, late.dereference?, late))).collect();
        late.sort_by_key(|&(test, ..)| test);
        for (test, site, LateTest { at: tested_at, slot, evidence, .. }) in
            late.into_iter().filter(|_| !self.is_partial()).collect::<Vec<_>>()
        {
            let is_it = |&&at: &&Point| {
                matches!(self.body.instr(at).map(|it| &it.op), Some(Op::Dereference { .. }))
            };
            let Some(&at) = self.control_flow.points_of(site).iter().find(is_it) else { continue };
            self.at = tested_at;
            let Some(source) = self.source(test, NullCause::TestedLater, 0, Vec::new) else {
                continue;
            };
            let usage = NullUse::Dereference;
            self.nulls.passed.insert(site);
            self.nulls.arrivals.entry(site).or_default().push(Arrival {
                site,
                at,
                usage,
                source,
                slot,
                evidence,
                in_callee: None,
            });
        }
    }

    fn position_evidence(&self, arrival: &Arrival) -> EnumSet<NullSign> {
        let source = &self.nulls[arrival.source];
        let mut evidence = self.guards_between(source.at, arrival.at)
            | self.variable_evidence(arrival.source, arrival.at)
            | self.handler_evidence(arrival.at.block)
            | signs([
                (
                    !self.nulls.passed.contains(&arrival.site) && !self.is_partial(),
                    NullSign::Certain,
                ),
                (self.is_in_case(source.at), NullSign::InCase),
                (arrival.usage == NullUse::Unwrapping, NullSign::Unwrapped),
                (
                    matches!(arrival.usage, NullUse::Argument | NullUse::InCallee),
                    NullSign::PassedOn,
                ),
            ]);
        let is_test = matches!(source.cause, NullCause::Tested | NullCause::TestedLater);
        if let Some(test) =
            source.origin.filter(|_| is_test && arrival.usage != NullUse::EqualsNull)
        {
            evidence |= self.test_evidence(test, source.at.block, arrival);
        }
        if source.cause == NullCause::TestedLater {
            let (flow, end) = (&self.control_flow, |block| self.body.end_of(block));
            let mut guards = flow.guards(source.at).take(1);
            let is_guarded = guards.any(|guard| !flow.dominates(end(guard.block), arrival.at));
            evidence.extend(is_guarded.then_some(NullSign::OpaqueGuard));
        }
        evidence
    }

    /// The author may know that a condition which stands over `later` alone rules the null out.
    fn guards_between(&self, earlier: Point, later: Point) -> EnumSet<NullSign> {
        let flow = &self.control_flow;
        if earlier.block == later.block {
            return EnumSet::new();
        }
        let guards = flow.guards(later).take(MAX_GUARDS);
        let own =
            guards.take_while(|guard| !flow.dominates(self.body.end_of(guard.block), earlier));
        let sign = |&(branching, is_open): &(Branching, bool)| match branching {
            Branching::Input => is_open.then_some(NullSign::InputGuard),
            Branching::Opaque => is_open.then_some(NullSign::OpaqueGuard),
        };
        own.filter_map(|guard| self.nulls.branches.get(&guard.block).and_then(sign)).collect()
    }

    /// Whether the nearest guard of `at` has found a value equal to another, as a `case` does.
    fn is_in_case(&self, at: Point) -> bool {
        let (body, flow) = (self.body, &self.control_flow);
        let is_case = |guard: Guard| {
            matches!(
                body[guard.block].instrs.last().map(|it| &it.op),
                Some(Op::Compare { op: BinaryOp::Eq, .. })
            )
        };
        at.block.index() > 0
            && flow.guards(at).next().is_some_and(|it| is_case(it) && it.holds == Some(true))
    }

    fn test_evidence(&self, test: ExprId, block: BlockId, arrival: &Arrival) -> EnumSet<NullSign> {
        let body = self.body;
        let is_same_statement = self.share_statement(test, arrival.site);
        let is_direct =
            matches!(body[block].instrs.last().map(|it| &it.op), Some(Op::IsNull { .. }));
        let (is_ignored, ends_loop) = match body[block].end {
            End::Branch { then: null_side, .. } if is_direct => {
                (!self.answers_null(null_side), body[block].in_loop && !body[null_side].in_loop)
            }
            _ => (false, false),
        };
        signs([
            (is_same_statement, NullSign::SameStatement),
            (is_ignored && !is_same_statement, NullSign::PresenceTest),
            (
                ends_loop || body[block].in_loop && !body[arrival.at.block].in_loop,
                NullSign::TestInLoop,
            ),
        ])
    }

    fn share_statement(&self, one: ExprId, other: ExprId) -> bool {
        let (file, one, other) = (self.file, self.file[one].range, self.file[other].range);
        let (start, end) = (one.end.min(other.end), one.start.max(other.start));
        let between = file.source.text().get(start as usize..end as usize).unwrap_or_default();
        between.match_indices([';', '{', '}']).all(|(at, _)| is_in_comment(file, start + at as u32))
    }

    /// Whether the side of a test that null takes does something about it: it leaves, or runs code
    /// of its own. The value of a condition and a failed assertion are no such code.
    fn answers_null(&self, mut side: BlockId) -> bool {
        let (body, flow) = (self.body, &self.control_flow);
        let mut is_own = flow.predecessors(side).len() == 1;
        while let (&End::Goto(next), []) = (&body[side].end, &*body[side].instrs)
            && next > side
        {
            side = next;
            is_own &= flow.predecessors(side).len() == 1;
        }
        let is_no_code = match body[side].instrs.first() {
            Some(Instr { op: Op::AssertionFails, .. }) => true,
            Some(&Instr { op: Op::Set { value: Value::Int(_), .. }, expr }) => {
                !matches!(self.file[expr].kind, ExprKind::Literal(_))
            }
            _ => false,
        };
        let leaves = matches!(body[side].end, End::Return { .. } | End::Throw { .. });
        !is_no_code && (is_own || leaves && side.index() + 1 < body.blocks.len())
    }

    /// How else the variable that starts as this null is assigned.
    pub(super) fn variable_evidence(&self, source: SourceId, used_at: Point) -> EnumSet<NullSign> {
        let (body, Source { cause, at, .. }) = (self.body, &self.nulls[source]);
        let next = body.instr(Point { index: at.index + 1, ..*at }).map(|it| &it.op);
        let (NullCause::Literal, Some(&Op::Set { to: var, value: Value::Copy(_) })) = (cause, next)
        else {
            return EnumSet::new();
        };
        let is_other = |it: &&Point| it.block > at.block && body.local_of(var).is_some();
        let others: Vec<_> = self.control_flow.assignments(var).iter().filter(is_other).collect();
        let is_loop_test = |block: BlockId| {
            !body[block].in_loop || body[block].end.successors().any(|next| !body[next].in_loop)
        };
        let needs_no_round = |&&set: &&Point| {
            let nearest = self.control_flow.guards(set).next().map(|guard| guard.block);
            nearest.is_some_and(|it| {
                is_loop_test(it) && self.nulls.branches.get(&it) == Some(&(Branching::Opaque, true))
            })
        };
        let is_set_before_try = !others.is_empty()
            && self.is_in_catch(used_at)
            && !others.iter().any(|it| body[it.block].guarded);
        let (looped, plain): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|it| body[it.block].in_loop);
        let is_used_in_loop = body[used_at.block].in_loop;
        signs([
            (is_set_before_try, NullSign::SetBeforeTry),
            (!is_used_in_loop && looped.iter().any(needs_no_round), NullSign::NeedsEmptyLoop),
            (
                !looped.is_empty() && is_used_in_loop && !body[at.block].in_loop,
                NullSign::CarriedByLoop,
            ),
            (
                plain
                    .iter()
                    .filter(|it| it.block < used_at.block && !body[it.block].guarded)
                    .count()
                    > 1,
                NullSign::NeedsNoCase,
            ),
        ])
    }

    pub(super) fn is_in_catch(&self, at: Point) -> bool {
        let Some(range) = self.body.instr(at).map(|instr| self.file[instr.expr].range) else {
            return false;
        };
        let before = self.body.blocks[..at.block.index()].iter().rev().take(MAX_GUARDS);
        before
            .map(|block| &block.end)
            .any(|end| matches!(end, End::Catch { at, .. } if at.contains(range)))
    }

    /// `try { x.close(); } catch (Exception e) {}` is its author's way of testing for null.
    pub(super) fn handler_evidence(&self, block: BlockId) -> EnumSet<NullSign> {
        let body = self.body;
        let is_for_null = |&class| self.is_named(Convention::NullExceptions, class);
        let mut next = body[block].handler;
        while let Some(handler) = next {
            next = match &body[handler].end {
                End::Catch { classes, caught, otherwise, .. } => {
                    let is_idle = body[*caught].instrs.is_empty()
                        && matches!(body[*caught].end, End::Goto(_));
                    if classes.iter().any(is_for_null) || classes.is_empty() && is_idle {
                        return NullSign::Caught.into();
                    }
                    let is_for_all = |&class| self.is_named(Convention::AllExceptions, class);
                    if classes.is_empty() || classes.iter().any(is_for_all) {
                        let throws = matches!(body[*caught].end, End::Throw { .. });
                        return signs([(!throws, NullSign::Survived)]);
                    }
                    Some(*otherwise)
                }
                _ => body[handler].handler,
            };
        }
        EnumSet::new()
    }
}
