//! What an uninterpreted call is known by, and what kind of call it is.

use restitch_analysis::body::{Call, CallForm};
use restitch_analysis::{
    CallEffects, Callee as Resolved, Class, Convention, Fact, Source, Target, Trait,
};
use restitch_core::Language;
use restitch_ir::{ExprId, ExprKind, Name};

use super::calls::Invocation;
use super::frame::Frame;
use super::heap::Changes;
use super::models::simple_name;
use super::values::{is_class_name, last_word};
use super::{Callee, Depth, Head, Path, Term};

impl<'a> Frame<'_, '_, 'a> {
    pub(super) fn owner_of(&self, expr: ExprId, call: &Call) -> Option<Name> {
        let (semantics, file) = (&self.routine.semantics, self.file());
        let project = semantics.project;
        let written = match &file[expr].kind {
            ExprKind::Call(call) => call.receiver,
            _ => None,
        };
        match (call.form, call.target, call.receiver) {
            (CallForm::New, ..) => Some(simple_name(project, call.returns).unwrap_or_default()),
            (_, Target::Method(method), None) => Some(project[project.owner_of(method)].name),
            (_, Target::Library(member), None) => {
                simple_name(project, Class::Library(project.library().member(member).owner))
            }
            (.., None) => Some(written.map(|it| last_word(file.text(it))).unwrap_or_default()),
            // `Collectors` in `Collectors.joining()`, where that class is not known.
            (_, Target::Unknown, Some(_)) => written
                .filter(|&it| semantics.target(it) == Target::Unknown)
                .filter(|&it| matches!(file[it].kind, ExprKind::Name(_) | ExprKind::Member { .. }))
                .map(|it| last_word(file.text(it)))
                .filter(|it| match file.language() {
                    Language::Java => is_class_name(it),
                    // A property is named as a class is.
                    Language::CSharp => false,
                }),
            _ => None,
        }
    }

    pub(super) fn name_of(&self, it: &Invocation) -> Name {
        let (call, file) = (it.call, self.file());
        let is_described = !matches!(call.target, Target::Unknown);
        let mut name = match it.owner {
            Some(owner) => format!("{owner}.{}", call.name),
            None if call.form == CallForm::Setter => format!("{}=", call.name),
            None => call.name.to_string(),
        };
        if let ExprKind::Call(written) = &file[it.expr].kind {
            written.type_args.iter().for_each(|ty| name.extend(["<", ty.name.as_str()]));
        }
        call.args
            .iter()
            .filter_map(|it| it.label)
            .filter(|_| !is_described)
            .for_each(|label| name.extend([":", label.as_str()]));
        name.into()
    }

    pub(super) fn callee_of(&self, it: &Invocation) -> Callee {
        let (project, receiver) = (self.routine.semantics.project, it.call.receiver);
        let class =
            receiver.and_then(|it| simple_name(project, it.class)).or(it.owner).unwrap_or_default();
        let written = receiver.map(|it| last_word(self.file().text(it.expr))).unwrap_or_default();
        let is_logger = class.contains("Logger")
            || class == "Log"
            || class.is_empty()
                && written.trim_start_matches('_').to_lowercase().starts_with("log");
        match it.call.target {
            _ if self.caller.is_model => Callee::None,
            _ if is_logger => Callee::Logger,
            Target::Method(method) => Callee::Project(method),
            _ if class == "Console" || class == "PrintStream" => Callee::Console,
            _ => Callee::Library,
        }
    }

    /// To leave a stream open, a wrapper is given a flag and the defaults that come before it.
    pub(super) fn significant_inputs(&self, it: &Invocation, facts: &[Fact]) -> Vec<Term> {
        let may_leave_open = facts.iter().any(|fact| matches!(fact, Fact::LeaveOpen(_)));
        let is_default = |&(at, value): &(usize, Term)| {
            let written = it.call.input(at).map(|arg| self.file().text(arg.expr));
            matches!(self.head(value), Head::Int(_))
                || written.is_some_and(|it| it.contains("UTF8"))
        };
        it.inputs().filter(|input| !(may_leave_open && is_default(input))).map(|it| it.1).collect()
    }

    /// What can change its result, if the call itself changes nothing.
    pub(super) fn changes_of(
        &self,
        it: &Invocation,
        effects: &CallEffects,
        callee: Callee,
    ) -> Option<Changes> {
        let (project, call) = (self.routine.semantics.project, it.call);
        let is_discarded =
            self.routine.discarded.contains(&it.expr) || call.form == CallForm::Setter;
        let is_for_speed = self.run.side.is_for_speed && self.run.depth == Depth::Library;
        let subject = call.receiver.map_or(call.returns, |it| it.class);
        let is_immutable = (effects.source == Source::Library || call.form == CallForm::New)
            && project.has_trait(subject, Trait::Immutable);
        if is_immutable && (!effects.changes_state || is_for_speed) {
            return Some(Changes::Never);
        }
        let is_query = match effects.source {
            _ if is_for_speed && callee == Callee::Logger => true,
            _ if !effects.changes_state => {
                call.form != CallForm::New && !(is_discarded && effects.may_throw)
            }
            // A stage of a stream changes only the stream.
            Source::Library => {
                is_for_speed && !is_discarded && project.has_trait(subject, Trait::Lazy)
            }
            _ if is_discarded || call.form == CallForm::New || !effects.runs_unknown_code => false,
            // Code that cannot be read is judged by its name, but only where all else has failed.
            _ => {
                let is_getter = call.form == CallForm::Property
                    || project.library().follows(Convention::Queries, &call.name);
                is_for_speed || is_getter && self.run.depth == Depth::Library
            }
        };
        is_query.then_some(Changes::Effects)
    }

    pub(super) fn only_allocates(
        &self,
        it: &Invocation,
        facts: &[Fact],
        effects: &CallEffects,
    ) -> bool {
        let project = self.routine.semantics.project;
        let is_plain = match project.callee(it.call) {
            Resolved::Implicit => true,
            Resolved::Described(_) => {
                !effects.may_throw
                    && !effects.runs_unknown_code
                    && !facts.iter().any(|it| matches!(it, Fact::Opens | Fact::Wraps(_)))
            }
            Resolved::Declared { .. } | Resolved::Unknown => !effects.changes_state,
        };
        it.call.form == CallForm::New
            && (is_plain || it.owner.is_some_and(|it| it.ends_with("Exception")))
    }

    /// A number, or what a method of a string gives. After a `?.`, the call's own class is nullable.
    pub(super) fn gives_no_null(&self, call: &Call, facts: &[Fact]) -> bool {
        let (project, basics) = (self.routine.semantics.project, self.routine.semantics.basics());
        match call.target {
            Target::Method(method) => {
                project.has_trait(project.return_type(method).class, Trait::Value)
            }
            Target::Library(_)
                if !facts
                    .iter()
                    .any(|it| matches!(it, Fact::Nullable | Fact::Lookup | Fact::NullIfEmpty)) =>
            {
                project.has_trait(call.returns, Trait::Value)
                    || call.returns == basics.nullable
                        && call.returns != Class::Unknown
                        && call.form == CallForm::Property
                    || call.receiver.is_some_and(|it| it.class == basics.string)
            }
            _ => false,
        }
    }

    /// Whether it is a query of a whole list, or makes a text out of the one that it made before.
    pub(super) fn may_scan(&self, it: &Invocation, path: &Path<'a>) -> bool {
        let (call, terms) = (it.call, &self.run.machine.terms);
        let is_list = |(at, value): (usize, Term)| {
            self.given(call.input(at), value)
                .classes
                .iter()
                .any(|it| *it == "List" || *it == "IList")
        };
        let mut earlier = path.reads().filter(|read| read.code.range == self.code.range);
        let grows = call.returns == self.routine.semantics.basics().string
            && earlier.any(|read| it.inputs().any(|input| terms.mentions(input.1, read.term)));
        grows || !self.routine.discarded.contains(&it.expr) && it.inputs().any(is_list)
    }
}
