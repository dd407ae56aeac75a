//! Who calls each method: a request, only tests or `main`, or code that has seen to a field.

use enumset::EnumSet;
use rayon::prelude::*;

use crate::fault::signs;
use crate::flow::Slot;
use crate::schedule::Bodies;
use crate::{Convention, MemberName, MethodId, Project, ProjectSign, is_test_path};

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
        let is_uncalled = self.in_product(method).is_empty() && !self.is_endpoint(method);
        let is_main = |it: MethodId| self.project[it].name.eq_ignore_ascii_case("main");
        signs([
            (is_open && self.serves_request(method, MAX_DEPTH), ProjectSign::RequestInput),
            (is_uncalled && self.all(method).is_empty(), ProjectSign::Uncalled),
            (is_uncalled && !self.all(method).is_empty(), ProjectSign::OnlyFromTests),
            (
                is_main(method) || self.always_behind(method, MAX_DEPTH, &is_main),
                ProjectSign::OnlyFromMain,
            ),
        ])
    }

    /// Whether each way to `method` passes code that tests, sets or uses the field.
    pub(super) fn all_establish(&self, method: MethodId, field: MemberName) -> bool {
        self.always_behind(method, MAX_DEPTH, &|caller| {
            self.bodies.result(caller).is_some_and(|result| {
                let (uses, slot) = (&result.nulls, Slot::Field(field));
                uses.tested.iter().any(|it| it.0 == slot)
                    || uses.stored.iter().any(|it| it.0 == field)
                    || uses.trusted.iter().any(|it| it.slot == slot && it.in_callee.is_none())
            })
        })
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
        self.is_endpoint(method)
            || depth > 0
                && callers.len() <= MAX_CALLERS
                && callers.any(|&(.., caller)| self.serves_request(caller, depth - 1))
    }

    fn is_endpoint(&self, method: MethodId) -> bool {
        let decl = &self.project[method];
        decl.annotations
            .iter()
            .any(|it| self.project.library().names(Convention::Endpoints, &it.name))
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
