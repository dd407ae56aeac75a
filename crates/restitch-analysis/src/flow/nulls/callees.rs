//! Nulls that cross a call: results and fields that come back, and latent faults that go in.

use enumset::EnumSet;
use restitch_ir::{ExprId, MethodKind};

use super::Slot;
use crate::fault::signs;
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::knowledge::{Knowledge, Range};
use crate::flow::state::{Key, State};
use crate::flow::summary::{Case, Instance, Latent, MAX_DEPTH, Summary};
use crate::flow::symbols::{Sym, Term};
use crate::{Convention, Event, MemberName, NullCause, NullSign, NullUse, Target, Trait};

/// For one body, and of those, for fields and captured values.
const MAX_LATENT: usize = 12;
const MAX_LATENT_FIELDS: usize = 4;

/// What one call adds to the evidence of a null that it brings, and what it makes void.
#[derive(Default)]
pub(in crate::flow) struct Blame {
    added: EnumSet<NullSign>,
    void: EnumSet<NullSign>,
}

impl Flow<'_> {
    /// Notes a dereference with no test, which callers must know of if the value is theirs. The
    /// conditions of this path are added to those that `new` has.
    pub(super) fn add_latent(&mut self, state: &mut State, mut new: Latent, is_inevitable: bool) {
        let Latent { value, place, .. } = new;
        let symbols = &self.symbols;
        let is_parameter = symbols.is_parameter(value);
        if !is_parameter && (symbols.field(value).is_none() || !symbols.is_known_on_entry(value, 2))
        {
            return;
        }
        let latent = &mut self.nulls.latent;
        let is_condition = |(sym, known): &&(Sym, Knowledge)| {
            known.is_condition() && symbols.is_known_on_entry(*sym, MAX_DEPTH)
        };
        let position = latent.iter().position(|it| it.value == value);
        let fields = || latent.iter().filter(|it| !symbols.is_parameter(it.value)).count();
        let position = match position {
            Some(position) if latent[position].place == place => {
                let holds =
                    |it: &(Sym, Knowledge)| state.facts.contains(it) || new.conditions.contains(it);
                latent[position].conditions.retain(holds);
                position
            }
            Some(position) => position,
            None if latent.len() < MAX_LATENT && (is_parameter || fields() < MAX_LATENT_FIELDS) => {
                let perhaps_tested = symbols
                    .root(value)
                    .is_some_and(|it| is_parameter && self.nulls.perhaps_tested.has(it.into()));
                new.evidence |= signs([(perhaps_tested, NullSign::TestedByUnknown)]);
                new.conditions.extend(state.facts.iter().filter(is_condition));
                new.is_exact &= self.is_small && !self.nulls.has_opaque_branch;
                latent.push(new);
                latent.len() - 1
            }
            None => return,
        };
        state.dereferenced |= u32::from(is_inevitable) << position;
    }

    /// Reports, inherits or discharges each. `cases` are those that can follow. Returns whether
    /// the path goes on.
    pub(in crate::flow) fn meet_latent_faults(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        instance: &Instance<'_>,
        cases: &[&Case],
    ) -> bool {
        for (bit, latent) in instance.summary.latent.iter().enumerate() {
            let Some(value) = self.latent_value(state, instance, latent) else { continue };
            let (usage, expr) = match instance.summary.term(latent.value) {
                Term::Input(input) => match site.call.input(input.into()) {
                    Some(argument) => (NullUse::Argument, argument.expr),
                    None => continue,
                },
                _ => (NullUse::InCallee, site.expr),
            };
            let mut known = self.known(state, value);
            if known.null == Some(false) {
                self.arrive((value, known), expr, usage, None);
                continue;
            }
            let is_unavoidable =
                !cases.is_empty() && cases.iter().all(|it| it.dereferenced >> bit & 1 == 1);
            let is_reached = self.decide_all(state, instance, &latent.conditions);
            if is_reached == Some(false) && !is_unavoidable {
                continue;
            }
            let is_inevitable = (is_unavoidable
                || latent.is_exact && is_reached == Some(true) && !cases.is_empty())
                && latent.evidence.is_empty();
            let guarded = latent.evidence | signs([(!is_inevitable, NullSign::GuardInCallee)]);
            let was_null = known.null;
            known.null = known.null.filter(|_| is_inevitable);
            known.evidence |= guarded;
            self.arrive((value, known), expr, usage, Some(latent.place));
            if was_null.is_none() {
                if is_inevitable && usage == NullUse::Argument {
                    self.note_trust(
                        state,
                        value,
                        (expr, usage),
                        Some(latent.place),
                        EnumSet::new(),
                    );
                }
                let inherited = self.inherit(state, instance, latent, value, is_inevitable);
                self.add_latent(state, inherited, is_inevitable);
            }
            match (is_inevitable, was_null) {
                (true, Some(_)) => return false,
                (true, None) => self.survive(state, value, None),
                (false, _) => {}
            }
        }
        true
    }

    /// A field of this object that the path has not read is read now, so that callers inherit it.
    fn latent_value(
        &mut self,
        state: &mut State,
        instance: &Instance<'_>,
        latent: &Latent,
    ) -> Option<Sym> {
        self.peek(state, instance, latent.value).or_else(|| {
            let Term::Field(object, member) = instance.summary.term(latent.value) else {
                return None;
            };
            let has_room = self.is_small && self.nulls.latent.len() < MAX_LATENT_FIELDS;
            let object =
                self.peek(state, instance, object).filter(|&it| has_room && it == Sym::THIS)?;
            let member = self.peek(state, instance, member)?;
            Some(self.load_key(state, Key::field(object, member)))
        })
    }

    /// `latent` in the terms of this body, with those of its conditions that are still open.
    fn inherit(
        &mut self,
        state: &State,
        instance: &Instance<'_>,
        latent: &Latent,
        value: Sym,
        is_inevitable: bool,
    ) -> Latent {
        let mut new = Latent {
            value,
            conditions: Vec::new(),
            is_exact: is_inevitable || latent.is_exact,
            ..*latent
        };
        for &(sym, wanted) in latent.conditions.iter().filter(|_| !is_inevitable) {
            if self.decide_condition(state, instance, (sym, wanted)).is_some() {
                continue;
            }
            let (subject, equals) =
                (self.peek(state, instance, sym), self.peek(state, instance, wanted.equals));
            match subject.zip(equals).filter(|it| self.symbols.is_known_on_entry(it.0, MAX_DEPTH)) {
                Some((subject, equals)) => {
                    new.conditions.push((
                        subject,
                        Knowledge { equals, tested: wanted.null.is_some(), ..wanted },
                    ));
                }
                None => new.is_exact = false,
            }
        }
        new
    }

    /// Gives a null that is returned its step in the trace, and what the path says of it.
    pub(in crate::flow) fn note_returned_null(
        &mut self,
        state: &mut State,
        value: Sym,
        expr: ExprId,
    ) {
        let result = Slot::Result(self.body.method);
        let Some(mut id) = self.known(state, value).source else {
            return self.note_transfer(state, value, result, expr);
        };
        let is_asserted = self.nulls[id].is_asserted;
        id = self.nulls[id].behind.unwrap_or(id);
        let is_null_input = |(sym, known): &(Sym, Knowledge)| {
            known.tested && known.null == Some(true) && *sym != value && self.is_named_input(*sym)
        };
        let needed =
            state.facts.iter().find(|it| is_null_input(it)).map(|it| self.need_of_null(it.0));
        let mut evidence =
            signs([(state.tested_argument && needed.is_none(), NullSign::NeedsArgument)]);
        evidence.extend(needed.into_iter().chain(is_asserted.then_some(NullSign::Asserted)));
        if self.nulls[id].origin != Some(self.file.peel(expr)) {
            evidence |= self.variable_evidence(id, self.at);
            let key = (expr, NullCause::Callee, usize::MAX - id.index());
            id = self.nulls.source_ids.get(&key).copied().unwrap_or_else(|| {
                let mut source = self.nulls[id].clone();
                source.trace.push(self.step(expr, Event::Returned));
                self.nulls.add(source)
            });
            self.nulls.source_ids.insert(key, id);
        }
        state.learn(&self.symbols, value, |known| {
            (known.source, known.evidence) = (
                Some(id),
                (known.evidence - NullSign::AlsoTested - NullSign::TestOfOtherValue) | evidence,
            );
        });
        if !evidence.contains(NullSign::NeedsArgument) {
            self.note_transfer(state, value, result, expr);
        }
    }

    /// Which conditions of `case` this call leaves open, and who chose its arguments.
    pub(in crate::flow) fn blame_for_case(
        &mut self,
        state: &State,
        site: &Site<'_>,
        instance: &Instance<'_>,
        case: &Case,
    ) -> Blame {
        if case.facts.iter().all(|(_, known)| known.source.is_none()) {
            return Blame::default();
        }
        let summary = instance.summary;
        let is_informed = site.inputs.iter().any(|&sym| self.known(state, sym).inspected);
        let is_from_loop = site.args().any(|(arg, _)| self.is_from_loop(arg));
        let mut blame = Blame {
            added: self.question_evidence(site)
                | self.openness(is_from_loop, false)
                | signs([(is_informed, NullSign::Inspected)]),
            void: NullSign::OpenInput
                | NullSign::PublicInput
                | NullSign::Unprepared
                | NullSign::SameFile
                | NullSign::ConstantKey
                | NullSign::KeyFromLoop,
        };
        let is_shared =
            |condition| summary.cases.iter().all(|it| it.conditions.contains(condition));
        let is_only_presence =
            |known: &Knowledge| known.null == Some(false) && known.range == Range::ANY;
        for condition @ &(sym, wanted) in
            case.conditions.iter().filter(|it| !is_shared(it) && !is_only_presence(&it.1))
        {
            let is_open = self.decide_condition(state, instance, *condition).is_none();
            let given = self.peek(state, instance, sym).map(|value| self.known(state, value));
            let need = need_of(summary, sym, wanted);
            blame.void.extend(need);
            match given.filter(|known| wanted.null == Some(true) && known.source.is_some()) {
                Some(known) => {
                    blame.added |=
                        known.evidence & NullSign::AGAINST | signs([(is_open, NullSign::Relayed)])
                }
                None if is_open => blame.added.extend(need),
                None => {}
            }
        }
        blame
    }

    /// `known` with its source, which is one of `summary`, made one of this body.
    pub(in crate::flow) fn import_null(
        &mut self,
        site: &Site<'_>,
        summary: &Summary,
        known: Knowledge,
        cause: NullCause,
        blame: &Blame,
    ) -> Knowledge {
        let without = Knowledge { source: None, evidence: EnumSet::new(), ..known };
        let Some(id) = known.source else { return without };
        let (first_cause, trace) = &summary.sources[id.index()];
        // Until it is awaited, the null is the result of the task and not the task.
        let is_task = !site.call.awaited && self.project.has_trait(site.call.returns, Trait::Task);
        if first_cause.is_belief() || cause == NullCause::Callee && is_task {
            return without;
        }
        let (project, library) = (self.project, self.project.library());
        let owner = match site.call.target {
            Target::Method(method) => project[project.owner_of(method)].qualified,
            _ => Default::default(),
        };
        let source = self.source(site.expr, cause, id.index(), || trace.to_vec());
        if let (Some(id), NullCause::Callee) = (source, cause) {
            self.nulls.sources[id.index()].member =
                Some(MemberName { owner, name: site.call.name });
        }
        let is_first_hand =
            matches!(first_cause, NullCause::Literal | NullCause::Library | NullCause::Annotated);
        let is_method = !matches!(site.call.target, Target::Method(it) if project[it].kind == MethodKind::Getter);
        let evidence = (known.evidence - blame.void)
            | if cause == NullCause::Reset { blame.added & NullSign::AGAINST } else { blame.added }
            | signs([
                (!is_first_hand, NullSign::Relayed),
                (
                    self.decl.kind == MethodKind::Lambda && site.call.args.is_empty(),
                    NullSign::InLambda,
                ),
                (*first_cause == NullCause::Annotated, NullSign::Declared),
                (
                    is_method
                        && !blame.added.contains(NullSign::OpenInput)
                        && trace.iter().all(|it| it.file == self.body.method.file),
                    NullSign::SameFile,
                ),
                (library.starts_like(Convention::Platform, &owner), NullSign::StandIn),
            ]);
        Knowledge { source, evidence, ..known }
    }

    /// A callee has read `value` from a field or a map, and knows that it may be null.
    pub(in crate::flow) fn adopt_source(&self, state: &mut State, value: Sym, theirs: Knowledge) {
        let own = self.known(state, value);
        if theirs.source.is_some() && own.source.is_none() && own.null != Some(false) {
            state.learn(&self.symbols, value, |known| {
                (known.source, known.evidence) = (theirs.source, theirs.evidence);
            });
        }
    }

    fn is_named_input(&self, sym: Sym) -> bool {
        self.symbols.is_parameter(sym) || self.symbols.field(sym).is_some()
    }

    fn need_of_null(&self, input: Sym) -> NullSign {
        if self.symbols.is_parameter(input) {
            NullSign::NeedsNullArgument
        } else {
            NullSign::NeedsUnsetField
        }
    }
}

/// What a case asks of its caller with this condition; nothing, if it asks for a missing key.
fn need_of(summary: &Summary, sym: Sym, wanted: Knowledge) -> Option<NullSign> {
    let is_null = wanted.null == Some(true);
    Some(match summary.term(sym) {
        Term::Selects(..) => NullSign::SomeOverride,
        Term::Input(_) if is_null => NullSign::NeedsNullArgument,
        Term::Field(_, member) if is_null => {
            matches!(summary.term(member), Term::Member(_)).then_some(NullSign::NeedsUnsetField)?
        }
        Term::Field(object, _) if !matches!(summary.term(object), Term::Input(1..)) => {
            NullSign::NeedsState
        }
        _ => NullSign::NeedsArgument,
    })
}
