//! Which of several signatures a call's arguments select.

use restitch_core::Language;
use restitch_ir::{Arg, ArgMode, ExprId, ExprKind, Literal, MethodIdx, Modifiers, TypeRef};
use smallvec::SmallVec;

use super::Semantics;
use super::conversions::{Fit, are_alike};
use crate::{Class, Passing, Signature, Trait, Type};

/// What a call gives to its callee.
#[derive(Clone, Copy, Default)]
pub(super) struct Inputs<'c> {
    /// The receiver, where an extension method takes it as its first argument.
    pub(super) extended: Option<ExprId>,
    pub(super) args: &'c [Arg],
    pub(super) type_args: &'c [TypeRef],
}

/// How the arguments are spread over the parameters; a later way is preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Variadic,
    Defaults,
    Plain,
}

/// A signature that may take the inputs.
#[derive(Clone)]
pub(super) struct Match<'a> {
    pub(super) signature: &'a Signature,
    /// For each input, the type of the parameter that it goes to.
    pub(super) slots: SmallVec<[Slot<'a>; 3]>,
    /// The first slot holds the receiver of an extension method.
    pub(super) is_on_receiver: bool,
    form: Form,
}

#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub(super) value: ExprId,
    pub(super) param: &'a Type,
    pub(super) fit: Fit,
}

pub(super) type Matches<'a> = SmallVec<[Match<'a>; 1]>;

impl Match<'_> {
    pub(super) fn fit(&self) -> Fit {
        self.slots.iter().map(|slot| slot.fit).min().unwrap_or(Fit::Exact)
    }
}

impl<'a> Semantics<'a> {
    /// Those that fit at least as well as `floor`, and that no other is known to beat.
    pub(super) fn select(
        &self,
        candidates: impl IntoIterator<Item = &'a Signature>,
        inputs: Inputs,
        floor: Fit,
    ) -> Matches<'a> {
        let matches = candidates.into_iter().filter_map(|it| self.match_with(it, inputs));
        self.unbeaten(matches.filter(|it| it.fit() >= floor).collect())
    }

    /// Chooses again, now that the lambdas have been read and their results are known.
    pub(super) fn select_by_results(&self, mut matches: Matches<'a>) -> Matches<'a> {
        for Match { signature, slots, .. } in &mut matches {
            for slot in slots {
                if let ExprKind::Lambda(lambda) = self.file[slot.value].kind {
                    slot.fit = self.fit_result(lambda, slot.param, signature).unwrap_or(slot.fit);
                }
            }
        }
        if matches.iter().any(|it| it.fit() >= Fit::Maybe) {
            matches.retain(|it| it.fit() >= Fit::Maybe);
        }
        self.unbeaten(matches)
    }

    fn unbeaten(&self, matches: Matches<'a>) -> Matches<'a> {
        if matches.len() < 2 {
            return matches;
        }
        let is_beaten = |at: usize| {
            let mut others = matches.iter().enumerate().filter(|&(other, _)| other != at);
            others.any(|(other, it)| self.beats(it, &matches[at], other < at))
        };
        let best = Matches::from_iter(
            (0..matches.len()).filter(|&at| !is_beaten(at)).map(|at| matches[at].clone()),
        );
        if best.is_empty() { matches } else { best }
    }

    fn beats(&self, a: &Match, b: &Match, is_nearer: bool) -> bool {
        let callees = [a.signature, b.signature];
        let avoids_spreading = a.form > Form::Variadic && b.form == Form::Variadic;
        match self.file.language() {
            // Java spreads arguments only if nothing else applies.
            Language::Java if avoids_spreading && a.fit() > Fit::Maybe => return true,
            Language::Java if a.form < b.form => return false,
            Language::Java | Language::CSharp => {}
        }
        let mut is_better = false;
        for (first, second) in a.slots.iter().zip(&b.slots) {
            let results = self.results_wanted(first, second);
            let (narrow, wide) =
                results.as_ref().map_or((first.param, second.param), |(a, b)| (a, b));
            let is_narrower = || self.is_narrower(narrow, wide, callees);
            // What may fit a narrow parameter surely fits `Object`, which proves nothing.
            let takes_all = first.fit < Fit::Exact
                && (narrow.class == self.basics.object
                    || matches!(narrow.class, Class::Variable(_)));
            match () {
                () if first.fit < second.fit => return false,
                () if first.fit > second.fit
                    && second.fit == Fit::Maybe
                    && takes_all
                    && !avoids_spreading =>
                {
                    return false;
                }
                () if first.fit > second.fit => is_better = true,
                () if are_alike(narrow, wide) => {}
                () if first.fit > Fit::Maybe && is_narrower() => is_better = true,
                () if first.fit <= Fit::Maybe && avoids_spreading => {}
                () => return false,
            }
        }
        let rank = |it: &Match| (it.signature.variables.is_empty(), it.form);
        // Alike in a binary are an override and its original, or `params` as an array and a span.
        let is_twin =
            is_nearer && rank(a) == rank(b) && callees.iter().all(|it| it.method().is_none());
        is_better || is_twin || if a.form == b.form { rank(a) > rank(b) } else { a.form > b.form }
    }

    /// Of two parameters for a lambda that has been read, only the results matter.
    fn results_wanted(&self, a: &Slot, b: &Slot) -> Option<(Type, Type)> {
        let ExprKind::Lambda(lambda) = self.file[a.value].kind else { return None };
        let result = |slot: &Slot| Some(self.function(slot.param)?.returns.unwrap_or_default());
        self.results.contains_key(&lambda).then(|| result(a).zip(result(b)))?
    }

    fn match_with(&self, signature: &'a Signature, inputs: Inputs) -> Option<Match<'a>> {
        if !self.takes_type_arguments(signature, inputs.type_args.len()) {
            return None;
        }
        let (mut slots, mut form) = (SmallVec::new(), Form::Plain);
        let mut params = &*signature.params;
        if let Some(value) = inputs.extended {
            let param = &params.split_off_first()?.ty;
            slots.push(Slot { value, param, fit: self.fit_receiver(value, param, signature) });
        }
        let mut given = SmallVec::<[bool; 16]>::from_elem(false, params.len());
        let spreads = params.last().is_some_and(|it| it.passing == Passing::Variadic);
        for (at, arg) in inputs.args.iter().enumerate() {
            let position = match arg.label {
                Some(label) => params.iter().position(|param| param.name == label)?,
                None if spreads => at.min(params.len() - 1),
                None => at,
            };
            let declared = params.get(position)?;
            let mut slot = Slot { value: arg.value, param: &declared.ty, fit: Fit::Maybe };
            slot.fit = self.fit_argument(slot.value, slot.param, signature);
            let is_whole =
                at == position && at + 1 == inputs.args.len() && slot.fit > Fit::Converted;
            if declared.passing == Passing::Variadic && !is_whole && arg.label.is_none() {
                (form, slot.param) =
                    (Form::Variadic, declared.ty.args().first().unwrap_or(&super::UNKNOWN));
                slot.fit = self
                    .fit_argument(slot.value, slot.param, signature)
                    .max(slot.fit.min(Fit::Maybe));
            }
            match (declared.passing == Passing::Reference, arg.mode, signature.method()) {
                (true, ArgMode::Ref | ArgMode::Out, _) | (false, ArgMode::Value, _) => {}
                // A binary's `ref readonly` reads as `in`.
                (false, ArgMode::Ref, None) => slot.fit = slot.fit.min(Fit::Maybe),
                _ => return None,
            }
            given[position] = true;
            slots.push(slot);
        }
        for (param, _) in params.iter().zip(given).filter(|(_, is_given)| !is_given) {
            form = form.min(match param.passing {
                Passing::Optional => Form::Defaults,
                Passing::Variadic => Form::Variadic,
                Passing::Value | Passing::Reference => return None,
            });
        }
        Some(Match { signature, slots, is_on_receiver: inputs.extended.is_some(), form })
    }

    fn takes_type_arguments(&self, signature: &Signature, count: usize) -> bool {
        let is_inferred = |&(name, _): &(_, Class)| {
            signature.params.iter().any(|it| it.ty.any_class(&|it| it == Class::Variable(name)))
        };
        match (self.file.language(), count) {
            (Language::Java, _) => true,
            (Language::CSharp, 0) => signature.variables.iter().all(is_inferred),
            // A call of an extension member may leave out those of its block.
            (Language::CSharp, _) => {
                count == signature.variables.len()
                    || signature.is_extension()
                        && signature.method().is_some()
                        && count < signature.variables.len()
            }
        }
    }

    /// A receiver is not widened or converted, except from an array or string to a span.
    fn fit_receiver(&self, value: ExprId, param: &Type, callee: &Signature) -> Fit {
        let ty = self.receiver_type(value);
        let is_value = |class| self.project.has_trait(class, Trait::Value);
        match self.fit_type(&ty, param, callee) {
            Fit::Converted if ![self.basics.array, self.basics.string].contains(&ty.class) => {
                Fit::Unlikely
            }
            Fit::Subtype | Fit::Maybe
                if is_value(ty.class) && is_value(param.class) && ty.class != param.class =>
            {
                Fit::No
            }
            fit => fit,
        }
    }

    fn fit_argument(&self, arg: ExprId, param: &Type, callee: &Signature) -> Fit {
        let takes_no_reference = self.project.has_trait(param.class, Trait::Value);
        match self.file[arg].kind {
            ExprKind::Literal(Literal::Null) if takes_no_reference => Fit::Unlikely,
            ExprKind::Literal(Literal::Null) if self.project.has_known_supertypes(param.class) => {
                Fit::Subtype
            }
            ExprKind::Lambda(_) | ExprKind::MethodRef { .. }
                if takes_no_reference || param.class == self.basics.string =>
            {
                Fit::No
            }
            ExprKind::Lambda(lambda) => self.fit_function(Some(lambda), param),
            ExprKind::MethodRef { .. } => self.fit_function(None, param).min(Fit::Maybe),
            _ => self.fit_type(self.type_of(arg), param, callee),
        }
    }

    fn fit_function(&self, lambda: Option<MethodIdx>, param: &Type) -> Fit {
        let project = self.project;
        // C#'s `delegate { }` takes any arguments.
        let count = lambda.map(|it| &self.file[it]).and_then(|decl| {
            let is_open = decl.params.is_empty()
                && self.file.source.slice(decl.range).starts_with("delegate");
            (!is_open).then_some(decl.params.len())
        });
        match (self.function(param), self.file.language()) {
            (Some(function), _) if count.is_some_and(|it| it != function.params.len()) => {
                Fit::Unlikely
            }
            (Some(_), _) => Fit::Subtype,
            _ if matches!(param.class, Class::Project(_))
                || !project.has_known_supertypes(param.class) =>
            {
                Fit::Maybe
            }
            (None, Language::CSharp)
                if param.class == self.basics.object
                    || project.has_trait(param.class, Trait::Delegate) =>
            {
                Fit::Converted
            }
            (None, Language::Java | Language::CSharp) => Fit::Unlikely,
        }
    }

    fn fit_result(&self, lambda: MethodIdx, param: &Type, callee: &Signature) -> Option<Fit> {
        let decl = &self.file[lambda];
        Some(match (self.function(param)?.returns, self.value_of_lambda(lambda)) {
            (None, None) => Fit::Exact,
            (None, Some(_)) if decl.expression_bodied || decl.modifiers.has(Modifiers::ASYNC) => {
                Fit::Maybe
            }
            (None, Some(_)) | (Some(_), None) => Fit::Unlikely,
            (Some(wanted), Some(value)) => match self.fit_type(&value, &wanted, callee) {
                Fit::Maybe if !value.is_unknown() && matches!(wanted.class, Class::Variable(_)) => {
                    Fit::Exact
                }
                // So that it is preferred to a function without a result.
                Fit::Subtype | Fit::Converted if matches!(wanted.class, Class::Variable(_)) => {
                    Fit::Exact
                }
                fit => fit,
            },
        })
    }
}
