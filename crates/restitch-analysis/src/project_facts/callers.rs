//! Who calls each method: a request, only tests or `main`, or code that has seen to a field.

use enumset::EnumSet;
use rayon::prelude::*;
use restitch_ir::MethodIdx;

use super::is_endpoint;
use crate::fault::signs;
use crate::flow::Slot;
use crate::schedule::Bodies;
use crate::{Convention, MethodId, Project, ProjectSign, is_test_path};

/// How far up, and through how many callers of one method, a question is followed.
const MAX_DEPTH: u32 = 3;
const MAX_CALLERS: usize = 8;

pub(super) struct Callers<'a> {
    project: &'a Project,
    bodies: &'a Bodies,
    /// The callee, whether the call is in a test, and the caller; sorted.
    calls: Vec<(MethodId, bool, MethodId)>,
}

impl<'a> Callers<'a> {
    pub(super) fn of(project: &'a Project, bodies: &'a Bodies) -> Self {
        let mut calls = Vec::new();
        for file in project.file_ids() {
            let in_test = is_test_path(project.file(file).path());
            calls.extend(bodies.calls_in(file).map(|(caller, callee)| (callee, in_test, caller)));
        }
        calls.par_sort_unstable();
        Self { project, bodies, calls }
    }

    /// `is_open` says that the fault depends on what the callers of `method` pass.
    pub(super) fn reach(&self, method: MethodId, is_open: bool) -> EnumSet<ProjectSign> {
        let (project, file) = (self.project, self.project.file(method.file));
        let member = MethodId { index: file.member_of(method.index), ..method };
        let is_called = !self.in_product(member).is_empty();
        let is_tested = self.all(member).len() > self.in_product(member).len();
        let is_main = |it: MethodId| project[it].name.eq_ignore_ascii_case("main");
        let is_from_main = is_main(member) || self.always_behind(member, MAX_DEPTH, &is_main);
        let serves_request = self.serves_request(member, MAX_DEPTH);
        // Java's packages, as `com/example`, are no folders of samples.
        let mut folders =
            file.path().split('/').take_while(|it| !["src", "com", "org"].contains(it));
        signs([
            (is_open && serves_request, ProjectSign::RequestInput),
            (is_open && is_called && !serves_request, ProjectSign::CallersInSight),
            (serves_request, ProjectSign::ServesRequest),
            (!serves_request && (is_called || project.is_dispatched(member)), ProjectSign::InUse),
            (is_tested && is_called, ProjectSign::UnderTest),
            (is_tested && !is_called && !serves_request, ProjectSign::OnlyFromTests),
            (is_from_main, ProjectSign::OnlyFromMain),
            (
                folders.any(|it| project.library().names(Convention::Samples, it)),
                ProjectSign::InSample,
            ),
        ])
    }

    /// Whether each way to `method` passes code that tests the value, or sets or uses the field.
    pub(super) fn all_establish(&self, method: MethodId, slot: Slot) -> bool {
        self.always_behind(method, MAX_DEPTH, &|caller| {
            self.bodies.result(caller).is_some_and(|result| {
                let uses = &result.nulls;
                uses.tests(slot)
                    || slot.field().is_some_and(|field| uses.stored.iter().any(|it| it.0 == field))
                    || uses.trusted.iter().any(|it| it.slot == slot && it.in_callee.is_none())
            })
        })
    }

    /// As a `Where` that stands before the lambda `method` in a chain.
    pub(super) fn is_tested_beside(&self, method: MethodId, slot: Slot) -> bool {
        let Some(index) = self.project[method].parent else { return false };
        let parent = MethodId { index, ..method };
        let before = (parent.index.index()..method.index.index()).rev().take(MAX_CALLERS);
        let before = before.map(|at| MethodId { index: MethodIdx::new(at), ..method });
        let beside = before.filter(|&it| self.project[it].parent == Some(index));
        beside
            .chain([parent])
            .filter_map(|it| self.bodies.result(it))
            .any(|it| it.nulls.tests(slot))
    }

    fn always_behind(
        &self,
        method: MethodId,
        depth: u32,
        holds: &dyn Fn(MethodId) -> bool,
    ) -> bool {
        let callers = self.in_product(method);
        depth > 0
            && (1..=MAX_CALLERS).contains(&callers.len())
            && callers.iter().all(|&(.., it)| holds(it) || self.always_behind(it, depth - 1, holds))
    }

    fn serves_request(&self, method: MethodId, depth: u32) -> bool {
        let mut callers = self.in_product(method).iter();
        is_endpoint(self.project, method)
            || depth > 0
                && callers.len() <= MAX_CALLERS
                && callers.any(|&(.., caller)| self.serves_request(caller, depth - 1))
    }

    fn all(&self, method: MethodId) -> &[(MethodId, bool, MethodId)] {
        let from = &self.calls[self.calls.partition_point(|call| call.0 < method)..];
        &from[..from.partition_point(|call| call.0 == method)]
    }

    fn in_product(&self, method: MethodId) -> &[(MethodId, bool, MethodId)] {
        let all = self.all(method);
        &all[..all.partition_point(|&(_, in_test, _)| !in_test)]
    }
}
