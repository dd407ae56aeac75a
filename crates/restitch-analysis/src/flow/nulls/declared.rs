//! Declared nullability: `T?`, the `@Nullable` families, and C#'s attributes for guards.

use restitch_ir::{
    Annotation, ExprId, ExprKind, FieldKind, Literal, MethodKind, Modifiers, Name, Param, ParamMode,
};

use super::Source;
use crate::fault::signs;
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::knowledge::Knowledge;
use crate::flow::state::{Key, State};
use crate::flow::symbols::Sym;
use crate::{
    Convention, Event, FieldId, MemberName, MethodId, NullCause, NullSign, NullUse, Step, Trait,
};

impl Flow<'_> {
    pub(in crate::flow) fn apply_declared_parameter(
        &mut self,
        state: &mut State,
        param: &Param,
        value: Sym,
    ) {
        let local = &self.file[param.local];
        let is_compared = self.decl.params.len() == 1
            && self.decl.name.eq_ignore_ascii_case("equals")
            && local.ty.as_ref().is_some_and(|ty| ty.name.eq_ignore_ascii_case("object"));
        let is_null =
            |expr: ExprId| matches!(self.file[expr].kind, ExprKind::Literal(Literal::Null));
        let cause = match param.mode {
            ParamMode::Out | ParamMode::Variadic => return,
            _ if is_compared => NullCause::EqualsArgument,
            _ if self.project.is_declared_nullable(
                self.file,
                &param.annotations,
                local.ty.as_ref(),
            ) =>
            {
                NullCause::Annotated
            }
            _ if param.default.is_some_and(is_null) => NullCause::Annotated,
            _ if self.project.is_marked(Convention::NeverNull, &param.annotations) => {
                return self.nulls.declared_present.push(value);
            }
            _ => return,
        };
        let trace = vec![self.step_at(local.name_range, Event::Null(cause))];
        let source = self.nulls.add(Source::new(cause, None, self.at, trace));
        state.learn(&self.symbols, value, |known| known.source = Some(source));
    }

    /// `value` is what the field held when it was first read.
    pub(in crate::flow) fn apply_declared_field(
        &mut self,
        state: &mut State,
        expr: ExprId,
        field: FieldId,
        value: Sym,
    ) {
        let decl = &self.project[field];
        let cause = match decl.kind {
            FieldKind::Event
                if decl.initializer.is_none() && !decl.modifiers.has(Modifiers::ABSTRACT) =>
            {
                NullCause::Event
            }
            _ if self.project.is_declared_nullable(
                self.project.file(field.file),
                &decl.annotations,
                Some(&decl.ty),
            ) =>
            {
                NullCause::Annotated
            }
            _ => return,
        };
        let known = self.known(state, value);
        if known.null.is_some() || known.source.is_some() {
            return;
        }
        let declared = Step { file: field.file, range: decl.name_range, event: Event::Null(cause) };
        let before = || Vec::from_iter((cause == NullCause::Annotated).then_some(declared));
        let source = self.source(expr, cause, 0, before);
        let field_of = self.symbols.field(value);
        source
            .into_iter()
            .for_each(|id| self.nulls.sources[id.index()].member = field_of.map(|it| it.1));
        let is_prepared = field_of.is_some_and(|(object, _)| self.is_prepared(state, object));
        let evidence = signs([
            (cause == NullCause::Event && self.is_public_event(field), NullSign::PublicInput),
            (cause == NullCause::Annotated && is_prepared, NullSign::Inspected),
            (self.effects.writes.contains(&decl.name), NullSign::PerhapsSet),
            (self.decl.kind == MethodKind::Lambda, NullSign::InLambda),
            (
                cause == NullCause::Annotated && self.decl.modifiers.has(Modifiers::PRIVATE),
                NullSign::PrivateMethod,
            ),
        ]);
        state.learn(&self.symbols, value, |known| {
            (known.source, known.evidence) = (source, evidence)
        });
    }

    /// `value` is that of a library's field or property.
    pub(in crate::flow) fn apply_library_member(
        &mut self,
        state: &mut State,
        expr: ExprId,
        cause: NullCause,
        value: Sym,
    ) {
        let known = self.known(state, value);
        if let (Some((object, _)), None, None) =
            (self.symbols.field(value), known.null, known.source)
        {
            let source = self.source(expr, cause, 0, Vec::new);
            let evidence = signs([
                (self.is_prepared(state, object), NullSign::Inspected),
                (self.decl.kind == MethodKind::Lambda, NullSign::InLambda),
            ]);
            state.learn(&self.symbols, value, |known| {
                (known.source, known.evidence) = (source, evidence)
            });
        }
    }

    /// A signature is no proof that the call throws, so the path goes on.
    pub(in crate::flow) fn pass_to_refusing(&mut self, state: &State, site: &Site<'_>) {
        for (_, (value, arg)) in
            (1..).zip(site.args()).filter(|it| site.call.refuses_null.has(it.0))
        {
            let known = self.known(state, value);
            let is_meant = matches!(self.file[self.file.peel(arg.expr)].kind, ExprKind::Literal(_));
            if known.null == Some(false) || is_meant {
                continue;
            }
            let evidence = known.evidence | NullSign::PerhapsRefused;
            self.arrive(
                (value, Knowledge { null: None, evidence, ..known }),
                arg.expr,
                NullUse::Argument,
                None,
            );
            if known.null.is_none() {
                self.note_trust(
                    state,
                    value,
                    (arg.expr, NullUse::Argument),
                    None,
                    NullSign::PerhapsRefused.into(),
                );
            }
        }
    }

    pub(in crate::flow) fn never_returns(&self, method: MethodId) -> bool {
        find(&self.project[method].annotations, "DoesNotReturn").is_some()
    }

    /// Adds what the declaration of `method` says to the paths of `out` from `first` on.
    pub(in crate::flow) fn apply_declarations(
        &mut self,
        site: &Site<'_>,
        method: MethodId,
        first: usize,
        out: &mut Vec<State>,
    ) {
        let decl = &self.project[method];
        if self.returns_nullable(site, method) {
            out[first..]
                .iter_mut()
                .for_each(|state| self.apply_declared_result(state, site, method));
        }
        let on_parameters = (1..)
            .zip(&decl.params)
            .flat_map(|(input, it)| it.annotations.iter().map(move |it| (input, it)));
        for (input, attribute) in decl.annotations.iter().map(|it| (0, it)).chain(on_parameters) {
            let arguments = self.project.file(method.file).source.slice(attribute.arguments);
            let is_true = arguments.split(',').next().is_some_and(|first| first.contains("true"));
            let when = match (attribute.name.as_str(), input) {
                ("NotNullWhen", 1..) | ("MemberNotNullWhen", 0) => Some(is_true),
                ("MaybeNullWhen", 1..) => Some(!is_true),
                ("NotNull" | "DoesNotReturnIf", 1..) | ("MemberNotNull", 0) => None,
                _ => continue,
            };
            // Java's `@NotNull` is a demand on callers, and no promise.
            match self.file.language() {
                restitch_core::Language::Java => return,
                restitch_core::Language::CSharp => self.depend_on_file(method.file),
            }
            for mut state in out.split_off(first) {
                let result = state.vars[site.call.result.index()];
                if let Some(holds) = when {
                    let mut other = state.clone();
                    out.extend(other.assume(&self.symbols, result, !holds).then_some(other));
                    if !state.assume(&self.symbols, result, holds) {
                        continue;
                    }
                }
                let argument = site
                    .call
                    .input(input)
                    .filter(|_| input > 0)
                    .map(|it| state.vars[it.var.index()]);
                let is_feasible = match argument {
                    Some(test) if attribute.name == "DoesNotReturnIf" => {
                        state.assume(&self.symbols, test, !is_true)
                    }
                    Some(value) => state.assume_null(&self.symbols, value, false),
                    None => {
                        self.assume_members(&mut state, site, method, arguments);
                        true
                    }
                };
                out.extend(is_feasible.then_some(state));
            }
        }
    }

    /// Each field that `arguments` names, as in `nameof(_a), "_b"`, is set.
    fn assume_members(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        method: MethodId,
        arguments: &str,
    ) {
        let owner = self.project.owner_of(method);
        let words = arguments.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        for name in
            words.map(Name::from).filter(|&name| self.project.field_named(owner, name).is_some())
        {
            let member = self.symbols.member(self.project[owner].qualified, name);
            let value =
                self.fresh_with(state, Self::FIRST_FREE_SLOT + member.index(), Knowledge::NOT_NULL);
            state.store(Key::field(site.receiver(), member), value);
        }
    }

    fn apply_declared_result(&mut self, state: &mut State, site: &Site<'_>, method: MethodId) {
        let (decl, result) = (&self.project[method], state.vars[site.call.result.index()]);
        let known = self.known(state, result);
        if known.source.is_some() {
            return self.weaken(state, result, NullSign::Declared);
        }
        if known.null.is_some() || site.inputs.contains(&result) || self.is_explained(result) {
            return;
        }
        let declared = Step {
            file: method.file,
            range: decl.name_range,
            event: Event::Null(NullCause::Annotated),
        };
        self.depend_on_file(method.file);
        let source = self.source(site.expr, NullCause::Callee, usize::MAX, || vec![declared]);
        let member = MemberName {
            owner: self.project[self.project.owner_of(method)].qualified,
            name: decl.name,
        };
        source.into_iter().for_each(|id| self.nulls.sources[id.index()].member = Some(member));
        let evidence = self.question_evidence(site) | NullSign::Declared;
        state.learn(&self.symbols, result, |known| {
            (known.source, known.evidence) = (source, evidence)
        });
    }

    fn returns_nullable(&self, site: &Site<'_>, method: MethodId) -> bool {
        let decl = &self.project[method];
        let written = match decl.returns.as_ref() {
            Some(task) if site.call.awaited => task.args.first(),
            plain => plain,
        };
        // An unconstrained `T?` is no null for a number.
        self.project.is_declared_nullable(
            self.project.file(method.file),
            &decl.annotations,
            written,
        ) && find(&decl.annotations, "NotNullIfNotNull").is_none()
            && !self.project.has_trait(site.call.returns, Trait::Value)
    }

    /// The subscribers of an internal event are known to its author.
    fn is_public_event(&self, field: FieldId) -> bool {
        let owner = &self.file[self.decl.owner];
        let header = restitch_core::TextRange { end: owner.name_range.start, ..owner.range };
        let mut words = self.file.source.slice(header).split_whitespace();
        self.project[field].modifiers.has(Modifiers::PUBLIC)
            && self.decl.kind != MethodKind::Lambda
            && !words.any(|word| word == "internal" || word == "private")
    }
}

fn find<'a>(annotations: &'a [Annotation], name: &str) -> Option<&'a Annotation> {
    annotations.iter().find(|annotation| annotation.name == name)
}
