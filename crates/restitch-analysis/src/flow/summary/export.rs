//! The paths that return, and the summary that they add up to.

use restitch_core::{Language, TextRange};
use restitch_ir::{ExprId, MethodKind, Modifiers, ParamMode};
use smallvec::SmallVec;

use super::{Case, Latent, MAX_DEPTH, Summary, Throws};
use crate::body::Var;
use crate::flow::knowledge::Knowledge;
use crate::flow::nulls::SourceId;
use crate::flow::state::{Key, State};
use crate::flow::symbols::{CLOSURE_INPUT, Sym, Symbols, Term};
use crate::flow::{Flow, merge};
use crate::{Event, Inputs, NullCause, Step};

const MAX_CASES: usize = 6;
const MAX_CONDITIONS: usize = 8;
const MAX_WRITES: usize = 12;

/// Paths with the same kind of result can become one case.
#[derive(Clone, Copy, PartialEq)]
enum ResultKind {
    Null,
    Number(Sym),
    OnEntry(Sym),
    Other,
}

impl Flow<'_> {
    pub(in crate::flow) fn return_from(
        &mut self,
        mut state: State,
        value: Option<(Var, ExprId)>,
        at: TextRange,
    ) {
        let returned = value.map(|(var, expr)| (self.read(&mut state, var), expr));
        if let Some((sym, expr)) = returned {
            self.return_resources(&mut state, sym, expr);
            self.note_returned_null(&mut state, sym, expr);
        }
        let mut values = vec![returned.map_or(Sym::NONE, |(sym, _)| self.simplified(&state, sym))];
        for input in self.outputs() {
            let sym = self.read(&mut state, Var(input.into()));
            self.hand_out(&mut state, sym);
            values.push(sym);
        }
        let end = self.step_at(at, Event::LeavesOpen);
        state.open.iter().chain(&state.lost).for_each(|&open| self.leak(open, end));
        let exit = self.seen_by_callers(state, values);
        self.add_exit(exit);
    }

    /// An exception leaves the body on this path, or may do so.
    pub(in crate::flow) fn throw_from(&mut self, state: &State) {
        let is_condition = |(sym, known): &(Sym, Knowledge)| {
            known.is_condition() && self.symbols.is_known_on_entry(*sym, MAX_DEPTH)
        };
        let tells_nothing =
            || state.exception == Sym::NONE && !state.facts.iter().any(is_condition);
        self.raises_anyhow = self.raises_anyhow || tells_nothing();
        if !self.raises_anyhow {
            let exit = self.seen_by_callers(state.clone(), vec![state.exception]);
            let either = self.raised.take().map(|it| merge::either(&it, &exit, &mut self.symbols));
            self.raised = either.or(Some(exit));
        }
    }

    /// The number or truth value that `sym` is known to be, if it is one.
    fn simplified(&mut self, state: &State, sym: Sym) -> Sym {
        let number = match self.symbols.term(sym).is_test() {
            true => state.decide(&self.symbols, sym).map(i32::from),
            false => self.known(state, sym).range.single(),
        };
        number.map_or(sym, |number| self.symbols.intern(Term::Int(number)))
    }

    fn outputs(&self) -> SmallVec<[u8; 4]> {
        let params = (1..CLOSURE_INPUT).zip(&self.decl.params);
        let outputs = params.filter(|(_, it)| matches!(it.mode, ParamMode::Out | ParamMode::Ref));
        outputs.map(|(input, _)| input).collect()
    }

    /// A state whose variables are the result and the outputs, with only what callers can reach.
    fn seen_by_callers(&mut self, state: State, vars: Vec<Sym>) -> State {
        let State { heap: all, mut facts, dereferenced, .. } = state;
        let symbols = &self.symbols;
        let mut heap: Vec<(Key, Sym)> = Vec::new();
        for _ in 0..2 {
            for &(key, value) in &all {
                let is_held = |sym| vars.contains(&sym) || heap.iter().any(|it| it.1 == sym);
                let is_visible = key.args.is_none()
                    && symbols.term(value) != Term::Field(key.object, key.member)
                    && symbols.is_known_on_entry(key.member, MAX_DEPTH)
                    && (symbols.is_known_on_entry(key.object, MAX_DEPTH - 1)
                        || symbols.is_allocated(key.object) && is_held(key.object));
                if is_visible && !heap.iter().any(|it| it.0 == key) {
                    self.has_untracked_writes |= heap.len() == MAX_WRITES;
                    heap.extend((heap.len() < MAX_WRITES).then_some((key, value)));
                }
            }
        }
        facts.retain_mut(|(sym, known)| {
            (known.inspected, known.dereferenced_at) = (false, None);
            vars.contains(sym)
                || heap.iter().any(|it| it.1 == *sym)
                || known.is_condition() && symbols.is_known_on_entry(*sym, MAX_DEPTH)
        });
        State { vars, heap, facts, dereferenced, ..State::default() }
    }

    fn add_exit(&mut self, exit: State) {
        let kind = self.result_kind(&exit);
        let is_full = self.exits.len() >= MAX_CASES;
        let is_alike = |other: &State| {
            self.result_kind(other) == kind
                && (is_full
                    || matches!(kind, ResultKind::Other | ResultKind::OnEntry(_))
                    || merge::is_lossless(other, &exit, &self.symbols))
        };
        let is_not_null = |other: &State| is_full && self.result_kind(other) != ResultKind::Null;
        let partner = self.exits.iter().position(is_alike).or_else(|| {
            self.exits.iter().rposition(is_not_null).filter(|_| kind != ResultKind::Null)
        });
        match partner {
            Some(at) => self.exits[at] = merge::either(&self.exits[at], &exit, &mut self.symbols),
            None => self.exits.push(exit),
        }
    }

    fn result_kind(&self, exit: &State) -> ResultKind {
        let result = exit.vars[0];
        match self.symbols.term(result) {
            Term::Int(_) => ResultKind::Number(result),
            _ if self.symbols.is_known_on_entry(result, MAX_DEPTH) => ResultKind::OnEntry(result),
            _ if self.known(exit, result).may_be_null() => ResultKind::Null,
            _ => ResultKind::Other,
        }
    }

    pub(in crate::flow) fn summarise(&mut self) -> Summary {
        // An iterator's body runs later, if at all, and so tells nothing about the call.
        let runs_later = self.decl.is_iterator;
        let never_ends = self.has_abandoned_loops && self.exits.is_empty();
        let mut summary = match self.is_partial() || runs_later || never_ends {
            true => Summary { perhaps_tests: Inputs::ALL, ..Summary::returning() },
            false => self.cases(),
        };
        summary.effects = std::mem::take(&mut self.effects);
        (summary.ownership, summary.refuses) = (self.ownership, self.refuses);
        // A caller cannot close what is sometimes its own and sometimes not.
        let is_shared = self.ledger.returns_shared || self.decl.kind == MethodKind::Getter;
        summary.opens = self.ledger.opens.take().filter(|_| !is_shared);
        if self.is_partial() {
            let effects = &mut summary.effects;
            (effects.is_impure, effects.runs_unknown_code, effects.touched) =
                (true, true, Inputs::ALL);
            summary.ownership.keeps = u32::MAX;
        }
        summary.throws = match self.file.language() {
            _ if runs_later => Throws::Never,
            Language::Java if self.decl.throws.is_empty() => self.throws.min(Throws::Conceivably),
            Language::Java => Throws::Expectedly,
            Language::CSharp => self.throws,
        };
        if runs_later {
            summary.ownership.views = !summary.ownership.closes;
            summary.ownership.keeps |= std::mem::take(&mut summary.ownership.closes);
        }
        summary
    }

    fn cases(&mut self) -> Summary {
        let (exits, outputs) = (std::mem::take(&mut self.exits), self.outputs());
        let mut latent = std::mem::take(&mut self.nulls.latent);
        if self.decl.modifiers.has(Modifiers::ASYNC) {
            latent.iter_mut().for_each(|it| it.is_exact = false);
        }
        let mut table = Table {
            symbols: &self.symbols,
            // Later rounds of a loop would have read further along a chain.
            depth: if self.has_abandoned_loops { 1 } else { MAX_DEPTH },
            terms: vec![Term::Opaque],
            exported: vec![Sym::NONE],
            sources: Vec::new(),
        };
        let cases = exits.iter().map(|exit| table.case(exit, &outputs)).collect();
        let raised =
            self.raised.as_ref().filter(|_| !self.raises_anyhow && !self.has_abandoned_loops);
        let raises = raised.map(|exit| Box::new(table.case(exit, &[])));
        let latent = latent.into_iter().map(|it| table.latent(it)).collect();
        let describe = |&id: &SourceId| -> (NullCause, Box<[Step]>) {
            (self.nulls[id].cause, self.nulls[id].trace.as_slice().into())
        };
        Summary {
            sources: table.sources.iter().map(describe).collect(),
            terms: if table.terms.len() > 1 { table.terms.into() } else { Box::default() },
            cases,
            raises,
            latent,
            tracks_writes: !self.has_untracked_writes && !self.has_abandoned_loops,
            perhaps_tests: self.nulls.perhaps_tested,
            ..Summary::default()
        }
    }
}

/// Renumbers the symbols of a body for its summary.
struct Table<'a> {
    symbols: &'a Symbols<'a>,
    depth: u32,
    terms: Vec<Term>,
    /// The body's symbol for each of `terms`.
    exported: Vec<Sym>,
    sources: Vec<SourceId>,
}

impl Table<'_> {
    fn case(&mut self, exit: &State, outputs: &[u8]) -> Case {
        let is_value = |sym| exit.vars.contains(&sym) || exit.heap.iter().any(|it| it.1 == sym);
        let values = exit.facts.iter().filter(|&&(sym, _)| is_value(sym));
        Case {
            conditions: self.conditions(&exit.facts).into(),
            result: self.export(exit.vars[0]),
            outputs: outputs
                .iter()
                .zip(&exit.vars[1..])
                .map(|(&at, &it)| (at, self.export(it)))
                .collect(),
            writes: exit.heap.iter().filter_map(|&(key, value)| self.write(key, value)).collect(),
            facts: values.map(|&(sym, known)| (self.export(sym), self.knowledge(known))).collect(),
            dereferenced: exit.dereferenced,
        }
    }

    fn latent(&mut self, latent: Latent) -> Latent {
        let conditions = self.conditions(&latent.conditions);
        let is_whole = conditions.len() == latent.conditions.len();
        let is_exact = latent.is_exact && is_whole;
        Latent { value: self.export(latent.value), conditions, is_exact, ..latent }
    }

    fn conditions(&mut self, facts: &[(Sym, Knowledge)]) -> Vec<(Sym, Knowledge)> {
        let (symbols, depth) = (self.symbols, self.depth);
        let is_condition = |(sym, known): &&(Sym, Knowledge)| {
            known.is_condition()
                && *known != Knowledge::inherent(*sym, symbols.term(*sym))
                && symbols.is_known_on_entry(*sym, depth)
        };
        let condition = |&(sym, known): &(Sym, Knowledge)| {
            let (null, equals) = (known.null.filter(|_| known.tested), self.export(known.equals));
            (self.export(sym), Knowledge { null, range: known.range, equals, ..Knowledge::NOTHING })
        };
        facts.iter().filter(is_condition).take(MAX_CONDITIONS).map(condition).collect()
    }

    fn write(&mut self, key: Key, value: Sym) -> Option<(Key, Sym)> {
        let is_visible = self.symbols.is_allocated(key.object)
            || self.symbols.is_known_on_entry(key.object, MAX_DEPTH - 1);
        is_visible.then(|| {
            (Key::field(self.export(key.object), self.export(key.member)), self.export(value))
        })
    }

    fn knowledge(&mut self, known: Knowledge) -> Knowledge {
        let source = known.source.map(|id| {
            let position = self.sources.iter().position(|&other| other == id);
            SourceId::new(position.unwrap_or_else(|| {
                self.sources.push(id);
                self.sources.len() - 1
            }))
        });
        let (equals, class) = (self.export(known.equals), self.export(known.class));
        Knowledge { source, equals, class, tested: false, ..known }
    }

    fn export(&mut self, sym: Sym) -> Sym {
        if let Some(position) = self.exported.iter().position(|&known| known == sym) {
            return Sym::new(position);
        }
        let term = match self.symbols.term(sym) {
            term if self.symbols.is_known_on_entry(sym, MAX_DEPTH) => {
                term.with_operands(term.operands().map(|operand| self.export(operand)))
            }
            _ => Term::Opaque,
        };
        self.terms.push(term);
        self.exported.push(sym);
        Sym::new(self.terms.len() - 1)
    }
}
