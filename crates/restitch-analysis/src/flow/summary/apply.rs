//! Reads a summary in the state of one caller.

use restitch_ir::BinaryOp;
use smallvec::{SmallVec, smallvec};

use super::{Case, Summary};
use crate::NullCause;
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::knowledge::{Knowledge, Range};
use crate::flow::state::{Key, State};
use crate::flow::symbols::{CLOSURE_INPUT, Sym, Term};

/// A summary with the caller's values for its inputs.
pub(in crate::flow) struct Instance<'a> {
    pub(in crate::flow) summary: &'a Summary,
    /// The object, which for a constructor is the new one, and then the arguments.
    pub(in crate::flow) inputs: SmallVec<[Sym; 4]>,
    /// The lambda that is called, if it is one.
    pub(in crate::flow) closure: Sym,
}

/// The caller's symbol for each of the summary's, on one path.
type Imported = SmallVec<[Sym; 16]>;

impl Instance<'_> {
    fn input(&self, input: u8) -> Option<Sym> {
        let given = match input {
            CLOSURE_INPUT => Some(self.closure),
            _ => self.inputs.get(usize::from(input)).copied(),
        };
        given.filter(|&sym| sym != Sym::NONE)
    }
}

impl Flow<'_> {
    /// The caller's value for `sym`, if the path has it already.
    pub(in crate::flow) fn peek(
        &mut self,
        state: &State,
        instance: &Instance<'_>,
        sym: Sym,
    ) -> Option<Sym> {
        match instance.summary.term(sym) {
            Term::Opaque => (sym == Sym::NONE).then_some(sym),
            Term::Input(input) => instance.input(input),
            term => {
                let [a, b] = term.operands().map(|operand| self.peek(state, instance, operand));
                match term.with_operands([a?, b?]) {
                    Term::Field(object, member) => state.stored(Key::field(object, member)),
                    Term::Offset(base, by) => self.symbols.offset(base, by),
                    term => Some(self.rebuild(state, term)),
                }
            }
        }
    }

    /// Whether the path knows that all of `conditions` hold, or that one does not.
    pub(in crate::flow) fn decide_all(
        &mut self,
        state: &State,
        instance: &Instance<'_>,
        conditions: &[(Sym, Knowledge)],
    ) -> Option<bool> {
        let mut are_known = true;
        for &condition in conditions {
            match self.decide_condition(state, instance, condition) {
                Some(false) => return Some(false),
                verdict => are_known &= verdict.is_some(),
            }
        }
        are_known.then_some(true)
    }

    pub(in crate::flow) fn decide_condition(
        &mut self,
        state: &State,
        instance: &Instance<'_>,
        (sym, wanted): (Sym, Knowledge),
    ) -> Option<bool> {
        let value = self.peek(state, instance, sym)?;
        let equals = self.peek(state, instance, wanted.equals)?;
        if let (true, Some(truth)) = (self.symbols.term(value).is_test(), wanted.truth()) {
            return state.decide(&self.symbols, value).map(|holds| holds == truth);
        }
        let known = self.known(state, value);
        let shared = known.range.meet(wanted.range);
        if shared.is_none()
            || known.null.zip(wanted.null).is_some_and(|(own, other)| own != other)
            || self.symbols.are_distinct(known.equals, equals)
        {
            return Some(false);
        }
        let is_implied = shared == Some(known.range)
            && (wanted.null.is_none() || known.null.is_some())
            && (equals == Sym::NONE || equals == known.equals);
        is_implied.then_some(true)
    }

    /// Continues `state` as `case` says, and gives its result. `None` if the path rules it out.
    pub(in crate::flow) fn enter_case(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        instance: &Instance<'_>,
        case: &Case,
    ) -> Option<Sym> {
        let summary = instance.summary;
        let blame = self.blame_for_case(state, site, instance, case);
        let mut imported: Imported = smallvec![Sym::NONE; summary.terms.len()];
        if case.result != Sym::NONE && summary.term(case.result) == Term::Opaque {
            imported[case.result.index()] = self.fresh(0);
        }
        let mut import = |flow: &mut Self, state: &mut State, sym| {
            flow.import(state, instance, &mut imported, sym)
        };
        for &(sym, wanted) in &case.conditions {
            let (value, equals) = (import(self, state, sym), import(self, state, wanted.equals));
            if !self.assume_condition(state, value, Knowledge { equals, ..wanted }) {
                return None;
            }
        }
        // All values are read in the state before the call, and only then assigned.
        let result = import(self, state, case.result);
        let outputs: SmallVec<[_; 2]> =
            case.outputs.iter().map(|&(input, sym)| (input, import(self, state, sym))).collect();
        let mut writes: SmallVec<[(Key, Sym); 4]> = SmallVec::new();
        for &(key, sym) in &case.writes {
            let key = Key::field(import(self, state, key.object), import(self, state, key.member));
            // Two inputs can turn out to be one object. Steps then add up, and all else is unknown.
            let earlier = writes.iter().rfind(|&&(other, _)| other == key);
            let value = match (earlier, summary.term(sym)) {
                (None, _) => Some(import(self, state, sym)),
                (Some(&(_, earlier)), Term::Offset(base, by)) => {
                    let is_step = state.stored(key) == Some(import(self, state, base));
                    self.add(state, earlier, by).filter(|_| is_step)
                }
                (Some(_), _) => None,
            };
            writes.push((key, value.unwrap_or_else(|| self.symbols.opaque())));
        }
        for &(sym, known) in &case.facts {
            let cause = match sym == case.result {
                true => NullCause::Callee,
                false if case.outputs.iter().any(|it| it.1 == sym) => NullCause::TryGet,
                false => NullCause::Reset,
            };
            let value = import(self, state, sym);
            let [equals, class] = [known.equals, known.class].map(|it| import(self, state, it));
            let known = self.import_null(
                site,
                summary,
                Knowledge { equals, class, ..known },
                cause,
                &blame,
            );
            if summary.term(sym) == Term::Opaque {
                state.learn(&self.symbols, value, |own| *own = known);
                if class != Sym::NONE {
                    self.symbols.set_allocated(value);
                }
            } else if matches!(summary.term(sym), Term::Field(..)) {
                self.adopt_source(state, value, known);
            }
        }
        self.apply_effects(state, site, instance, !summary.tracks_writes);
        for (key, value) in writes {
            self.assign(state, key, value);
        }
        self.overwrite_outputs(state, site);
        for (input, value) in outputs {
            let argument = site.call.input(input.into());
            argument.into_iter().for_each(|it| state.vars[it.var.index()] = value);
        }
        // What is read from an open resource is followed as a view of it.
        let is_view = matches!(summary.term(case.result), Term::Field(..))
            && self.holds_open(state, site.receiver());
        Some(if result == Sym::NONE || is_view { self.fresh(0) } else { result })
    }

    fn assume_condition(&mut self, state: &mut State, value: Sym, wanted: Knowledge) -> bool {
        let symbols = &self.symbols;
        if let (true, Some(truth)) = (symbols.term(value).is_test(), wanted.truth()) {
            return state.assume(symbols, value, truth);
        }
        if wanted.equals != Sym::NONE {
            state.learn(symbols, value, |known| known.equals = wanted.equals);
        }
        wanted.null.is_none_or(|is_null| state.assume_null(symbols, value, is_null))
            && (wanted.range == Range::ANY || state.assume_range(symbols, value, wanted.range))
    }

    fn import(
        &mut self,
        state: &mut State,
        instance: &Instance<'_>,
        imported: &mut Imported,
        sym: Sym,
    ) -> Sym {
        if sym == Sym::NONE || imported[sym.index()] != Sym::NONE {
            return imported.get(sym.index()).copied().unwrap_or(Sym::NONE);
        }
        let term = instance.summary.term(sym);
        let operands = term.operands().map(|it| self.import(state, instance, imported, it));
        let known = match term.with_operands(operands) {
            Term::Opaque => None,
            Term::Input(input) => instance.input(input),
            Term::Field(object, member) => Some(self.load_key(state, Key::field(object, member))),
            Term::Offset(base, by) => self.add(state, base, by),
            term => Some(self.rebuild(state, term)),
        };
        // Far above the slots that `add` and `set_defaults` derive from the caller's symbols.
        let value = known.unwrap_or_else(|| self.fresh(usize::MAX - sym.index()));
        imported[sym.index()] = value;
        value
    }

    /// A constant or a test, in the caller's normal form.
    fn rebuild(&mut self, state: &State, term: Term) -> Sym {
        match term {
            Term::Equal(a, b) => return self.symbols.compare(BinaryOp::Eq, a, b),
            Term::Less(a, b) => return self.symbols.compare(BinaryOp::Lt, a, b),
            Term::Not(test) => return self.symbols.not(test),
            Term::IsType(object, _) | Term::Selects(object, _) => {
                self.depend_on(self.symbols.class_of(self.known(state, object).class));
            }
            Term::Method(method) => self.depend_on_file(method.file),
            _ => {}
        }
        self.symbols.intern(term)
    }
}
