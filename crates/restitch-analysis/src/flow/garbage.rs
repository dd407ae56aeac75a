//! Drops from a path what no later code can read, so that paths which differ only there can merge.

use restitch_ir::Name;
use rustc_hash::FxHashMap;

use super::state::{Key, State};
use super::summary::MAX_DEPTH;
use super::symbols::{Sym, Symbols, Term};
use super::{Flow, Summaries};
use crate::body::{BlockId, Body, Op, Var};
use crate::{Project, Target};

/// For each name of a field or method, the last block from which it can still be read.
pub(super) struct LastReads(FxHashMap<Name, usize>);

impl LastReads {
    pub(super) fn of(project: &Project, body: &Body, summaries: &dyn Summaries) -> Self {
        let (mut last, mut until) = (FxHashMap::default(), 0);
        for (at, block) in body.blocks.iter().enumerate().rev() {
            // Inside a loop, everything is read again until the loop's last block.
            let loop_goes_on =
                block.in_loop && body.blocks.get(at + 1).is_some_and(|it| it.in_loop);
            until = if loop_goes_on { until } else { at };
            let mut read = |name| _ = last.entry(name).or_insert(until);
            for instr in &block.instrs {
                match &instr.op {
                    Op::Load { from, .. } => read(from.name),
                    Op::Call(call) => {
                        read(call.name);
                        let Target::Method(method) = call.target else { continue };
                        let bodies = project.implementations(method, call.form);
                        let known = bodies.into_iter().flatten().filter_map(|it| summaries.of(it));
                        known.flat_map(|summary| summary.members()).for_each(&mut read);
                    }
                    _ => {}
                }
            }
        }
        Self(last)
    }

    pub(super) fn is_read_from(&self, block: BlockId, name: Name) -> bool {
        self.0.get(&name).is_some_and(|&last| last >= block.index())
    }
}

impl Flow<'_> {
    pub(super) fn forget_dead(&mut self, state: &mut State, block: BlockId) {
        let mut marks = std::mem::take(&mut self.marks);
        let symbols = &self.symbols;
        marks.reset(symbols.len());
        marks.mark(symbols, Sym::THIS);
        marks.mark(symbols, state.exception);
        for (var, sym) in (0..).map(Var).zip(&mut state.vars).skip(1) {
            if *sym != Sym::NONE && self.liveness.is_live(block, var) {
                marks.mark(symbols, *sym);
            } else {
                *sym = Sym::NONE;
            }
        }
        // Most entries stand after the one that gives their object, so two passes find them.
        for _ in 0..2 {
            for &(key, value) in &state.heap {
                if !marks.has(value) && self.is_needed(&marks, key, value, block) {
                    marks.mark(symbols, value);
                }
            }
        }
        state
            .heap
            .retain(|&(key, value)| marks.has(value) && self.is_needed(&marks, key, value, block));
        state.forget_unreachable_resources(symbols, &mut marks);
        state.facts.retain(|&(sym, known)| {
            let term = symbols.term(sym);
            marks.has(sym)
                || term.is_test() && term.operands().iter().all(|&it| marks.reaches(symbols, it))
                || self.is_small
                    && known.is_condition()
                    && symbols.is_known_on_entry(sym, MAX_DEPTH)
        });
        self.marks = marks;
    }

    fn is_needed(&self, marks: &Marks, key: Key, value: Sym, block: BlockId) -> bool {
        let symbols = &self.symbols;
        let mut parts = [key.object, key.member].into_iter().chain(key.args.into_iter().flatten());
        let is_written =
            || key.args.is_none() && symbols.term(value) != Term::Field(key.object, key.member);
        // Callers can reach it though this body no longer does.
        let is_for_callers =
            |part| self.is_small && is_written() && symbols.is_known_on_entry(part, MAX_DEPTH);
        parts.all(|part| marks.reaches(symbols, part) || is_for_callers(part))
            && symbols.member_name(key.member).is_none_or(|member| {
                member.is_captured()
                    || self.last_reads().is_read_from(block, member.name)
                    || self.is_small && is_written()
            })
    }
}

/// A set of symbols that is cheap to empty.
#[derive(Default)]
pub(super) struct Marks {
    stamps: Vec<u32>,
    current: u32,
}

impl Marks {
    fn reset(&mut self, symbol_count: usize) {
        self.stamps.resize(symbol_count, 0);
        self.current += 1;
    }

    pub(super) fn has(&self, sym: Sym) -> bool {
        self.stamps[sym.index()] == self.current
    }

    fn reaches(&self, symbols: &Symbols<'_>, sym: Sym) -> bool {
        self.has(sym) || symbols.is_constant(sym)
    }

    pub(super) fn mark(&mut self, symbols: &Symbols<'_>, sym: Sym) {
        if sym == Sym::NONE || self.has(sym) {
            return;
        }
        self.stamps[sym.index()] = self.current;
        let term = symbols.term(sym);
        if !matches!(term, Term::Field(..)) {
            term.operands().into_iter().for_each(|operand| self.mark(symbols, operand));
        }
    }
}
