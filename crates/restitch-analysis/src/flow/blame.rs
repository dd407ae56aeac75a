//! Which possible nulls deserve a finding.
//!
//! Most code that could see a null never does, for reasons that lie outside it. A finding needs
//! more than the possibility: an input that callers choose, or a use that nothing stands before.

use restitch_core::TextRange;
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, FieldKind, MethodKind, Modifiers, TypeKind, UnaryOp,
};

use super::Flow;
use super::calls::Site;
use super::state::State;
use super::surroundings::Surroundings;
use super::symbols::{Doubt, Sym, Term};
use crate::body::{Argument, CallForm};
use crate::{Class, Event, FieldId, NullCause, NullUse, Step, Trait, is_test, spelling};

/// Why a caller should expect the null that its callee can return.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expectation {
    /// Callers or a loop choose what is asked for, or there is no other answer.
    Open,
    /// Only that the callee stands in the same file, where its null is in plain view.
    Nearby,
}

impl<'a> Flow<'a> {
    pub(super) fn surroundings(&self) -> Surroundings<'a> {
        Surroundings { file: self.file, decl: self.decl }
    }

    /// Whether the call asks for something that any caller of this method chooses.
    pub(super) fn is_open_question(&self, site: &Site<'_>) -> bool {
        let string = self.project.basics(self.file.language()).string;
        let mut args = site.call.args.iter().zip(&site.inputs[1..]);
        self.has_unknown_callers()
            && args.any(|(arg, &sym)| {
                self.is_from_callers(sym)
                    && self
                        .project
                        .class_name(arg.class)
                        .is_none_or(|name| name != "CancellationToken")
                    && (arg.class == string
                        || self.project.has_trait(arg.class, Trait::Value)
                        || !self.is_dispatched())
            })
    }

    /// Most lookups use a key that the program put there itself.
    pub(super) fn is_open_lookup(&self, state: &State, site: &Site<'_>) -> bool {
        let Some((key, argument)) = site.input(1) else { return false };
        let map = site.receiver();
        let is_untouched = matches!(self.symbols.term(map), Term::Field(..) | Term::Input(_));
        let is_foreign_map = self.is_from_callers(map)
            && self.has_unknown_callers()
            && (self.symbols.is_constant(key) || self.symbols.is_parameter(map));
        let is_foreign_key = is_untouched && self.is_open_question(site) && !state.disturbed;
        self.unfilled.contains(&map)
            || (is_foreign_map || is_foreign_key)
                && !self.known(state, key).consulted
                && !self.is_own_object(argument)
    }

    /// Callers can make up a name or a number, but get such a key from the program itself.
    fn is_own_object(&self, key: &Argument) -> bool {
        let Class::Project(id) = key.class else {
            return matches!(self.file[key.expr].kind, ExprKind::TypeOf(_));
        };
        let decl = self.project.type_decl(id);
        let compares_by_value = ["equals", "Equals"]
            .iter()
            .any(|&name| !self.project.methods_named(id, name.into()).is_empty());
        matches!(decl.kind, TypeKind::Class | TypeKind::Interface)
            && !decl.is_record
            && !compares_by_value
    }

    /// Most collections that are asked for an element are known to have one.
    pub(super) fn may_be_empty(&self, state: &State, site: &Site<'_>, removes: bool) -> bool {
        let of = site.receiver();
        let is_own = of == Sym::THIS
            || matches!(self.symbols.term(of), Term::Field(Sym::THIS | Sym::NONE, _));
        let is_untouched = !state.disturbed && !self.known(state, Sym::THIS).consulted;
        let is_unprepared =
            is_own && is_untouched && site.call.args.is_empty() && !self.is_dispatched();
        let is_open = self.is_from_callers(of) || self.has_open_lambda(site) || is_unprepared;
        // Whoever takes elements out empties the collection sooner or later.
        let drains = removes && is_unprepared && !self.decl.modifiers.has(Modifiers::PRIVATE);
        self.unfilled.contains(&of) || drains || is_open && self.has_unknown_callers()
    }

    /// Whether this call is likely to get the null that came about as `trace` tells. The further
    /// a null has travelled, the likelier it is that something on the way rules it out.
    pub(super) fn expectation(
        &self,
        state: &State,
        site: &Site<'_>,
        trace: &[Step],
    ) -> Option<Expectation> {
        let basics = self.project.basics(self.file.language());
        let is_selector = |(arg, &sym): (&Argument, &Sym)| {
            [basics.boolean, basics.int].contains(&arg.class) && self.symbols.is_constant(sym)
        };
        let is_informed = site.inputs.iter().any(|&sym| self.known(state, sym).consulted);
        if is_informed || site.call.args.iter().zip(&site.inputs[1..]).any(is_selector) {
            return None;
        }
        let is_in_loop = site.inputs[1..].iter().any(|&arg| self.is_from_loop(arg));
        if trace.len() <= 2 && self.is_open_question(site)
            || trace.len() == 1 && is_in_loop && self.has_unknown_callers()
        {
            return Some(Expectation::Open);
        }
        let is_nearby = match trace {
            [first] | [first, Step { event: Event::Returned, .. }] => {
                first.file == self.graph.method.file
                    && matches!(first.event, Event::Null(NullCause::Literal | NullCause::Library))
            }
            _ => false,
        };
        (is_nearby && site.call.form != CallForm::Property).then_some(Expectation::Nearby)
    }

    /// A project declares a class of the platform only to compile where the platform lacks it.
    pub(super) fn calls_stand_in(&self, site: &Site<'_>) -> bool {
        let crate::Target::Method(method) = site.call.target else { return false };
        let name = self.project[self.project.owner_of(method)].qualified;
        ["java.", "javax.", "com.sun.", "sun.", "android."]
            .iter()
            .any(|start| name.starts_with(start))
    }

    /// `as` often stands for a cast that cannot fail. It can where callers choose the object, and
    /// no framework or base class has chosen it for them.
    pub(super) fn is_open_cast(&self, cast: ExprId, value: Sym) -> bool {
        let file = self.file;
        let ExprKind::As { value: operand, .. } = file[cast].kind else { return false };
        let is_variable = match &file[operand].kind {
            ExprKind::Local(local) => file[*local].name != "sender",
            ExprKind::Index { args, .. } => {
                args.iter().all(|arg| matches!(file[arg.value].kind, ExprKind::Literal(_)))
            }
            _ => false,
        };
        is_variable
            && self.decl.modifiers.has(Modifiers::PUBLIC)
            && self.decl.kind != MethodKind::Lambda
            && (!self.is_dispatched() || self.decl.name == "Equals")
            && (self.is_from_callers(value) || self.is_from_loop(value))
    }

    /// The subscribers of an internal event are known to its author.
    pub(super) fn may_lack_subscribers(&self, field: FieldId) -> bool {
        let decl = &self.project[field];
        let owner = &self.file[self.decl.owner];
        let header =
            || self.file.source.slice(TextRange { end: owner.name_range.start, ..owner.range });
        decl.kind == FieldKind::Event
            && decl.modifiers.has(Modifiers::PUBLIC)
            && !decl.modifiers.has(Modifiers::ABSTRACT)
            && decl.initializer.is_none()
            && self.decl.kind != MethodKind::Lambda
            && !header().split_whitespace().any(|word| word == "internal" || word == "private")
    }

    /// `tested` tells that a branch of this path found the value null.
    pub(super) fn is_to_blame(
        &self,
        doubt: &Doubt,
        tested: bool,
        site: ExprId,
        usage: NullUse,
    ) -> bool {
        let (around, origin) = (self.surroundings(), self.file[doubt.origin].range);
        if around.is_swallowed(site)
            || self.is_declared_present(doubt.origin)
            || self.is_declared_present(site)
            || around.is_vouched_for(origin, site, self.project.library())
        {
            return false;
        }
        if doubt.cause == NullCause::Tested {
            return self.contradicts(doubt.origin, site, usage);
        }
        let is_argument = usage == NullUse::Argument;
        let is_conditional = || around.has_condition_between(origin, site);
        let is_plausible = match doubt.cause {
            // Variables that are gathered for one call are usually set under conditions that go together.
            NullCause::Literal if is_argument => self.file.peel(site) == doubt.origin,
            NullCause::Literal => {
                !is_conditional()
                    && !around.handles_only_waiting(site)
                    && !around.is_set_before_try(site)
            }
            NullCause::Conditional => {
                !is_argument && !is_conditional() && !around.has_exit_between(origin, site)
            }
            NullCause::TryGet => !is_conditional(),
            NullCause::Cast => !is_argument && !is_conditional() && !around.is_in_case(site),
            NullCause::Callee if self.result.nearby_nulls.contains(&doubt.origin) => {
                !is_argument
                    && !is_conditional()
                    && !around.is_in_case(site)
                    && !around.has_exit_between(origin, site)
            }
            NullCause::Callee => !is_conditional(),
            _ => !(tested && is_conditional()),
        };
        // A test's inputs are fixed, and a null would fail it at once.
        is_plausible && !is_test(self.file)
    }

    /// `a?.B!`, or a call such as `castNonNull(a)` that only tells a checker so.
    fn is_declared_present(&self, expr: ExprId) -> bool {
        match &self.file[expr].kind {
            ExprKind::Unary { op, .. } => *op == UnaryOp::AssertNotNull,
            ExprKind::Call(call) => ["castNonNull", "castToNonNull"].contains(&call.name.as_str()),
            _ => false,
        }
    }

    /// Whether the use at `site` goes against the author's own null test.
    fn contradicts(&self, test: ExprId, site: ExprId, usage: NullUse) -> bool {
        let (around, origin) = (self.surroundings(), self.file[test].range);
        let is_same_statement = around.shares_statement(test, site);
        if is_test(self.file) {
            // A lambda may be a query, which is translated and never run.
            return is_same_statement && self.decl.kind != MethodKind::Lambda;
        }
        (is_same_statement || usage != NullUse::Argument && !self.is_habitual(test))
            && spelling::contains(self.file, test, self.bare(site))
            && !around.is_compared(test)
            && !around.has_condition_between(origin, site)
            && !around.has_exit_between(origin, site)
    }

    /// `expr` without casts and indices.
    fn bare(&self, expr: ExprId) -> ExprId {
        let expr = self.file.peel(expr);
        match self.file[expr].kind {
            ExprKind::Cast { value: inner, .. } | ExprKind::Index { object: inner, .. } => {
                self.bare(inner)
            }
            _ => expr,
        }
    }

    /// Other objects' properties, and fields in a longer condition, are often tested out of habit,
    /// which says little about a later statement.
    fn is_habitual(&self, test: ExprId) -> bool {
        let file = self.file;
        let tested = match file[test].kind {
            ExprKind::Binary { op: BinaryOp::Ne, left, right } => [left, right],
            ExprKind::Is { value, .. } if self.surroundings().is_presence_test(test) => [value; 2],
            _ => return false,
        };
        let is_deliberate = |&side: &ExprId| {
            let is_own_field = match file[file.peel(side)].kind {
                ExprKind::Local(_) => return true,
                ExprKind::Member { object, .. } => matches!(file[object].kind, ExprKind::This(_)),
                ref other => matches!(other, ExprKind::Name(_)),
            };
            is_own_field && self.surroundings().is_whole_condition(test)
        };
        !tested.iter().any(is_deliberate)
    }

    /// Whether `test`, which every path reaches after the dereference at `site`, was meant for it.
    pub(super) fn comes_too_late(&self, test: ExprId, site: ExprId) -> bool {
        let (file, around) = (self.file, self.surroundings());
        // A test that only skips a later use is redundant; one with a branch for null is too late.
        let has_purpose = !around.is_presence_test(test) || around.shares_statement(test, site);
        let is_refused_on_entry = self.decl.params.iter().any(|param| {
            file[param.local].name == file.text(site)
                && param.annotations.iter().any(|annotation| annotation.name == "NonNull")
        });
        !is_refused_on_entry
            && file[site].range.start < file[test].range.start
            && spelling::contains(file, test, site)
            && has_purpose
            && !around.has_condition_between(file[test].range, site)
            && !around.has_condition_between(file[site].range, test)
            && !around.repeats_without(test, site)
    }

    /// Why the declaration says that the untested parameter `value` may be null at `site`.
    pub(super) fn declared_nullable(
        &self,
        state: &State,
        value: Sym,
        site: ExprId,
    ) -> Option<NullCause> {
        let Term::Input(input @ 1..) = self.symbols.term(value) else { return None };
        let known = self.known(state, value);
        let param = self.decl.params.get(usize::from(input) - 1)?;
        let takes_object = || {
            let ty = self.file[param.local].ty.as_ref();
            ty.is_some_and(|ty| ty.name.eq_ignore_ascii_case("object"))
        };
        let (around, start) = (self.surroundings(), self.decl.name_range);
        let cause = if known.null.is_some() || known.consulted || self.is_declared_present(site) {
            return None;
        } else if self.decl.params.len() == 1
            && self.decl.name.eq_ignore_ascii_case("equals")
            && takes_object()
        {
            NullCause::EqualsArgument
        } else if super::nulls::says_nullable(&param.annotations)
            && !around.has_exit_between(start, site)
        {
            NullCause::Annotated
        } else {
            return None;
        };
        (!is_test(self.file) && !around.has_condition_between(start, site)).then_some(cause)
    }
}
