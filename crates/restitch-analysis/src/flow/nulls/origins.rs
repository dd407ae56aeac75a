//! The evidence that a null has where it arises.

use enumset::EnumSet;
use restitch_ir::{ExprId, ExprKind, MethodKind, Modifiers, TypeKind, UnaryOp};

use crate::body::Argument;
use crate::fault::signs;
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::knowledge::Knowledge;
use crate::flow::state::State;
use crate::flow::symbols::{Sym, Term};
use crate::{Class, NullCause, NullSign, Trait};

impl Flow<'_> {
    pub(in crate::flow) fn null_literal(&mut self, state: &mut State, expr: ExprId) -> Sym {
        let known = Knowledge {
            null: Some(true),
            source: self.source(expr, NullCause::Literal, 0, Vec::new),
            evidence: signs([(self.is_in_catch(self.at), NullSign::AfterFailure)]),
            ..Knowledge::NOTHING
        };
        self.fresh_with(state, 0, known)
    }

    /// A `?.` passes on the null of its receiver, or is its author's word that there may be one.
    pub(in crate::flow) fn skipped_chain(
        &mut self,
        state: &mut State,
        expr: ExprId,
        receiver: Sym,
    ) -> Sym {
        let is_vouched =
            matches!(self.file[expr].kind, ExprKind::Unary { op: UnaryOp::AssertNotNull, .. });
        let known = Knowledge {
            null: Some(true),
            source: self.source(expr, NullCause::Conditional, 0, Vec::new),
            evidence: self.known(state, receiver).evidence & NullSign::AGAINST
                | signs([(is_vouched, NullSign::Vouched)]),
            ..Knowledge::NOTHING
        };
        self.fresh_with(state, 0, known)
    }

    /// `as` often stands for a cast that cannot fail. It can where callers choose the object, and
    /// no framework or base class has chosen it for them.
    pub(in crate::flow) fn cast_evidence(
        &self,
        state: &State,
        cast: ExprId,
        value: Sym,
    ) -> EnumSet<NullSign> {
        let file = self.file;
        let ExprKind::As { value: operand, .. } = file[cast].kind else { return EnumSet::new() };
        let is_variable = match &file[operand].kind {
            ExprKind::Local(local) => file[*local].name != "sender",
            ExprKind::Index { args, .. } => {
                args.iter().all(|arg| matches!(file[arg.value].kind, ExprKind::Literal(_)))
            }
            _ => false,
        };
        let is_open = is_variable
            && self.decl.kind != MethodKind::Lambda
            && (self.is_from_callers(value) || self.is_from_loop(value))
            && (!self.is_dispatched() || self.decl.name == "Equals");
        self.openness(is_open, true)
            | signs([(self.known(state, value).inspected, NullSign::Inspected)])
    }

    pub(in crate::flow) fn library_evidence(
        &self,
        state: &State,
        site: &Site<'_>,
        is_pure: bool,
        cause: NullCause,
    ) -> EnumSet<NullSign> {
        match cause {
            NullCause::Library | NullCause::LibraryAnnotation => {
                self.nullable_evidence(state, site)
            }
            NullCause::Seldom => {
                // What a result set or a stream holds is not its caller's choice.
                let is_source = site
                    .call
                    .receiver
                    .is_some_and(|it| self.project.has_trait(it.class, Trait::Closeable));
                self.openness(self.symbols.is_parameter(site.receiver()) && !is_source, true)
            }
            NullCause::Empty => self.emptiness_evidence(state, site, !is_pure),
            _ => self.lookup_evidence(state, site),
        }
    }

    pub(in crate::flow) fn receiver_evidence(&self, state: &State, of: Sym) -> EnumSet<NullSign> {
        self.openness(self.symbols.is_parameter(of), true)
            | signs([(self.is_prepared(state, of), NullSign::Inspected)])
    }

    /// Whether the call asks for something that the callers of this method choose.
    pub(super) fn question_evidence(&self, site: &Site<'_>) -> EnumSet<NullSign> {
        let basics = self.project.basics(self.file.language());
        let is_key = |arg: &Argument| [basics.string, basics.int, basics.long].contains(&arg.class);
        let mut chosen = site.args().filter(|&(sym, _)| self.is_from_callers(sym)).peekable();
        // A framework passes an override the objects that it was given.
        let is_open =
            chosen.peek().is_some() && (chosen.any(|it| is_key(it.1)) || !self.is_dispatched());
        self.openness(is_open, true) | self.key_evidence(site)
    }

    pub(in crate::flow) fn note_asked_key(&mut self, site: &Site<'_>) {
        if let Some((key, _)) =
            site.input(1).filter(|it| matches!(self.symbols.term(it.0), Term::Text(_)))
        {
            self.nulls.asked_keys.insert((site.receiver(), key));
        }
    }

    fn key_evidence(&self, site: &Site<'_>) -> EnumSet<NullSign> {
        let is_named =
            |(key, _)| matches!(self.symbols.term(key), Term::Text(_) | Term::Constant(_));
        signs([
            (site.args().any(is_named), NullSign::ConstantKey),
            (site.args().any(|(key, _)| self.is_from_loop(key)), NullSign::KeyFromLoop),
        ])
    }

    /// The callers of a private method are all in sight of its author.
    pub(super) fn openness(
        &self,
        is_from_callers: bool,
        counts_if_public: bool,
    ) -> EnumSet<NullSign> {
        let member = &self.file[self.file.member_of(self.body.method.index)];
        signs([
            (is_from_callers && !member.modifiers.has(Modifiers::PRIVATE), NullSign::OpenInput),
            (
                is_from_callers && counts_if_public && self.has_unknown_callers(),
                NullSign::PublicInput,
            ),
        ])
    }

    pub(super) fn is_prepared(&self, state: &State, object: Sym) -> bool {
        self.known(state, object).inspected || self.has_changed(object)
    }

    fn nullable_evidence(&self, state: &State, site: &Site<'_>) -> EnumSet<NullSign> {
        let receiver = site.call.receiver;
        let is_stream =
            receiver.is_some_and(|it| self.project.has_trait(it.class, Trait::Closeable));
        // A setting that has a constant for its name is one that the program relies on.
        let is_named_setting = site.receiver() == Sym::NONE
            && site.input(1).is_some_and(|(key, arg)| self.is_named_constant(key, arg.expr));
        let is_reflection =
            receiver.is_some_and(|it| matches!(self.file[it.expr].kind, ExprKind::TypeOf(_)));
        let was_asked =
            is_stream && site.call.args.is_empty() && self.known(state, site.receiver()).inspected;
        signs([
            (is_named_setting || is_reflection, NullSign::OwnKey),
            (was_asked, NullSign::Inspected),
        ])
    }

    fn lookup_evidence(&self, state: &State, site: &Site<'_>) -> EnumSet<NullSign> {
        let (map, key) = (site.receiver(), site.input(1));
        let is_foreign_map = self.is_from_callers(map)
            && (self.symbols.is_parameter(map)
                || key.is_some_and(|it| self.symbols.is_constant(it.0)));
        let is_held = matches!(self.symbols.term(map), Term::Field(..) | Term::Input(_));
        let openness = match (is_foreign_map, is_held) {
            (true, _) => self.openness(true, true),
            (false, true) => self.question_evidence(site),
            (false, false) => EnumSet::new(),
        };
        let was_found = key.is_some_and(|(key, _)| self.known(state, key).inspected);
        let is_new = self.is_empty(state, map) == Some(true);
        // A question about one name says nothing of another.
        let is_prepared = match key.filter(|it| matches!(self.symbols.term(it.0), Term::Text(_))) {
            Some((key, _)) => self.has_changed(map) || self.nulls.asked_keys.contains(&(map, key)),
            None => self.is_prepared(state, map),
        };
        openness
            | self.key_evidence(site)
            | signs([
                (is_new, NullSign::Unprepared),
                (!is_new && (was_found || is_prepared), NullSign::Inspected),
                (!is_new && key.is_some_and(|(_, key)| self.is_own_object(key)), NullSign::OwnKey),
            ])
    }

    /// Whoever takes elements out empties the collection sooner or later.
    fn emptiness_evidence(
        &self,
        state: &State,
        site: &Site<'_>,
        removes: bool,
    ) -> EnumSet<NullSign> {
        let of = site.receiver();
        let is_own =
            of == Sym::THIS || matches!(self.symbols.field(of), Some((Sym::THIS | Sym::NONE, _)));
        let is_prepared = self.is_prepared(state, of);
        let is_unprepared = is_own
            && site.call.args.is_empty()
            && !self.known(state, Sym::THIS).inspected
            && (self.has_unknown_callers()
                || removes && !self.decl.modifiers.has(Modifiers::PRIVATE))
            && !self.is_dispatched();
        let is_element = site
            .call
            .receiver
            .is_some_and(|it| matches!(self.file[it.expr].kind, ExprKind::Index { .. }));
        let is_open =
            self.is_from_callers(of) || site.args().any(|(arg, _)| self.is_open_lambda(arg));
        let is_new = self.is_empty(state, of) == Some(true);
        self.openness(is_open && !is_element, true)
            | signs([
                (is_new || is_unprepared, NullSign::Unprepared),
                (is_prepared && !is_new, NullSign::Inspected),
            ])
    }

    /// Callers can make up a name or a number, but get such a key from the program itself.
    fn is_own_object(&self, key: &Argument) -> bool {
        let Class::Project(id) = key.class else {
            return matches!(self.file[key.expr].kind, ExprKind::TypeOf(_));
        };
        let decl = self.project.type_decl(id);
        let declares = |name: &str| !self.project.methods_named(id, name.into()).is_empty();
        matches!(decl.kind, TypeKind::Class | TypeKind::Interface)
            && !decl.is_record
            && !declares("equals")
            && !declares("Equals")
    }

    fn is_named_constant(&self, value: Sym, expr: ExprId) -> bool {
        match self.file[expr].kind {
            ExprKind::Literal(_) => false,
            ExprKind::Name(name) | ExprKind::Member { name, .. }
                if !name.contains(char::is_lowercase) =>
            {
                true
            }
            _ => self.symbols.is_constant(value),
        }
    }
}
