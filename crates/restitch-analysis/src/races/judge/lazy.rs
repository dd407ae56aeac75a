//! State that is set up on first use.

use restitch_core::Language;
use restitch_ir::{Literal, StmtKind};

use super::RaceKind;
use super::case::{Case, Nature, Suspect, stored_literal};
use crate::races::body::Source;
use crate::races::{Access, Body, Held, Op, State, Use};

impl Case<'_> {
    /// A store that sets the variable because a test found it unset.
    pub(super) fn initialises(&self, used: &Use) -> bool {
        let is_tested = used.body.test_of(used.access).is_some()
            || used.context.tested.contains(&used.access.state);
        let value = stored_literal(self.file(used), used.access);
        is_tested
            && used.access.op == Op::Store
            && !used.access.contents
            && used.body.origin_of(used.access).is_none()
            && !matches!(value, Some(Literal::Null | Literal::Bool(false) | Literal::Int(_)))
            && (self.nature != Nature::Value || self.is_boolean() || !self.is_primitive())
    }

    /// The test is one for null: neither a setter's for a change, nor a question to the old object.
    pub(super) fn is_lazy(&self, write: &Use) -> bool {
        let text = self.file(write).source.text();
        let is_asked = |read: &Access| {
            text[self.file(write).range(read.expr).end as usize..].trim_start().starts_with('.')
        };
        let mut tests = write
            .body
            .reads(&write.access.tests)
            .filter(|it| it.is_same_place(write.access))
            .peekable();
        self.initialises(write)
            && !self.is_primitive()
            && !self.is_setter(write)
            && (tests.peek().is_none() || !tests.all(is_asked))
    }

    /// Whether all writes belong to an initialisation that a test lets happen only once.
    pub(super) fn is_set_once(&self, contents: bool, all: &[Case]) -> bool {
        let is_latch = |state: State| {
            let case = all.iter().find(|case| case.state == state);
            case.is_some_and(|case| {
                let stores = case.writes().filter(|it| !it.access.contents);
                let mut working = stores.filter(|it| !it.context.is_lifecycle()).peekable();
                working.peek().is_some() && working.all(|it| case.initialises(it))
            })
        };
        let mut writes = self.writes().filter(|it| it.access.contents == contents);
        writes.all(|it| {
            let own = it.body.reads(&it.access.tests).map(|read| read.state);
            it.context.is_lifecycle() || own.chain(it.context.tested.iter().copied()).any(is_latch)
        })
    }

    /// .NET orders the stores of an initialisation before the one that publishes it; Java does not.
    pub(super) fn is_unsafe_first_check(&self, read: &Use) -> bool {
        let file = self.file(read);
        let is_among = |body: &Body, tests: &[Source]| {
            body.method == read.body.method
                && body.reads(tests).any(|it| std::ptr::eq(it, read.access))
        };
        let is_first_check = |write: &Use| {
            let mut calls = read.body.edges.iter().filter(|it| it.callee == write.body.method);
            is_among(write.body, &write.access.tests) && !write.access.held.is_empty()
                || calls.any(|call| !call.held.is_empty() && is_among(read.body, &call.tests))
        };
        file.language() == Language::Java
            && (self.nature != Nature::Value || self.is_boolean())
            && self.writes().any(|it| self.initialises(it) && is_first_check(it))
    }

    /// The variable that an unlocked first check reads is set before the rest is filled in.
    pub(super) fn early_publication(&self) -> Option<Suspect<'_>> {
        let stores = self.writes().filter(|it| self.initialises(it) && !it.access.held.is_empty());
        stores.into_iter().find_map(|store| {
            let is_first_check = |it: &&Use| {
                it.held.is_empty()
                    && store
                        .body
                        .reads(&store.access.tests)
                        .any(|read| std::ptr::eq(read, it.access))
            };
            let culprit = self.uses.iter().find(is_first_check)?;
            let kind = RaceKind::EarlyPublication;
            self.is_filled_after(store).then_some(Suspect { kind, culprit, other: Some(store) })
        })
    }

    /// Whether the same branch, under the same lock, goes on to change what `store` publishes.
    fn is_filled_after(&self, store: &Use) -> bool {
        let (body, file) = (store.body, self.file(store));
        let around = file.stmts.iter().filter(|(_, it)| {
            matches!(it.kind, StmtKind::Block(_))
                && it.range.contains(file.range(store.access.action))
        });
        let block =
            around.map(|(_, it)| it.range).min_by_key(|range| range.len()).unwrap_or_default();
        let follows = |expr, held: &[Held], tests: &[Source]| {
            block.contains(file.range(expr))
                && file.range(expr).start >= file.range(store.access.action).end
                && held == store.access.held
                && store.access.tests.iter().all(|test| tests.contains(test))
        };
        let fills = |it: &Access| {
            it.is_write()
                && if self.is_boolean() {
                    it.state != self.state
                        && self
                            .unit
                            .uses_of(it.state)
                            .iter()
                            .any(|used| used.held.is_empty() && used.access.is_same_place(it))
                } else {
                    it.state == self.state && it.contents
                }
        };
        let mut calls = body
            .edges
            .iter()
            .filter(|it| it.is_own_call() && follows(it.expr, &it.held, &it.tests));
        body.accesses.iter().any(|it| fills(it) && follows(it.expr, &it.held, &it.tests))
            || calls.any(|call| {
                body.reads(&call.inputs).any(|it| it.state == self.state)
                    || self.unit.body(call.callee).is_some_and(|it| it.accesses.iter().any(fills))
            })
    }
}
