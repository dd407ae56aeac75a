//! Which values come from outside the program's own data, so that nothing is known of them.

use restitch_ir::{ExprKind, MethodKind, Modifiers, Node};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::state::State;
use crate::flow::symbols::Sym;
use crate::{Target, Trait};

/// A member of a member is part of a structure that the program built and keeps consistent.
const MAX_HOPS: u8 = 1;

/// For each such value, the members read on the way to it.
#[derive(Default)]
pub(super) struct Provenance {
    from_callers: FxHashMap<Sym, u8>,
    /// A loop's element stands for all that a collection may hold.
    from_loops: FxHashMap<Sym, u8>,
    /// Lambdas that capture a value from callers or from a loop.
    open_lambdas: FxHashSet<Sym>,
    /// The tests of loops over what any caller may pass, unseen so far.
    open_loops: FxHashSet<Sym>,
    /// The result of a call, and each of its arguments that callers chose.
    answers: Vec<(Sym, Sym)>,
}

impl Flow<'_> {
    pub(in crate::flow) fn note_parameter(&mut self, value: Sym) {
        if self.decl.kind != MethodKind::Lambda || self.walks_a_parameter() {
            self.nulls.provenance.from_callers.insert(value, 0);
        }
    }

    pub(in crate::flow) fn note_element(&mut self, value: Sym, of: Sym, by_loop: bool) {
        self.derive(value, &[of], 0);
        if by_loop {
            self.nulls.provenance.from_loops.insert(value, 0);
        }
    }

    pub(in crate::flow) fn note_capture(&mut self, lambda: Sym, value: Sym) {
        if self.is_from_callers(value) || self.is_from_loop(value) {
            self.nulls.provenance.open_lambdas.insert(lambda);
        }
    }

    pub(in crate::flow) fn note_loop_test(&mut self, state: &State, test: Sym, of: Sym) {
        if self.symbols.is_parameter(of)
            && self.has_unknown_callers()
            && !self.known(state, of).inspected
        {
            self.nulls.provenance.open_loops.insert(test);
        }
    }

    pub(in crate::flow) fn note_field(&mut self, value: Sym, object: Sym) {
        self.derive(value, &[object], 1);
    }

    /// A key that one lookup has found is likely to be found by the next.
    pub(in crate::flow) fn note_found(&self, state: &mut State, value: Sym) {
        for &(_, key) in self.nulls.provenance.answers.iter().filter(|(answer, _)| *answer == value)
        {
            state.learn(&self.symbols, key, |known| known.inspected = true);
        }
    }

    pub(in crate::flow) fn note_result(&mut self, value: Sym, site: &Site<'_>) {
        for &arg in &site.inputs[1..] {
            if self.symbols.is_parameter(arg)
                && !self.nulls.provenance.answers.contains(&(value, arg))
            {
                self.nulls.provenance.answers.push((value, arg));
            }
        }
        let string = self.project.basics(self.file.language()).string;
        let is_plain =
            site.call.returns == string || self.project.has_trait(site.call.returns, Trait::Value);
        match site.call.target {
            Target::Library(_) => self.derive(value, &site.inputs, 0),
            _ if site.call.args.is_empty() => self.derive(value, &site.inputs, 1),
            // A conversion, such as `normalise(name)`.
            _ if is_plain => self.derive(value, &site.inputs[1..], 0),
            _ => {}
        }
    }

    pub(super) fn is_from_callers(&self, value: Sym) -> bool {
        self.nulls.provenance.from_callers.contains_key(&value)
    }

    pub(super) fn is_from_loop(&self, value: Sym) -> bool {
        self.nulls.provenance.from_loops.contains_key(&value)
    }

    pub(super) fn is_open_lambda(&self, value: Sym) -> bool {
        self.nulls.provenance.open_lambdas.contains(&value)
    }

    pub(super) fn is_open_loop(&self, test: Sym) -> bool {
        self.nulls.provenance.open_loops.contains(&test)
    }

    /// The callers of any other method are known to its author.
    pub(super) fn has_unknown_callers(&self) -> bool {
        let member = &self.file[self.file.member_of(self.body.method.index)];
        member.modifiers.has(Modifiers::PUBLIC) && !self.file[member.owner].name.is_empty()
    }

    /// A base class or framework chooses the arguments, by a protocol of its own.
    pub(super) fn is_dispatched(&self) -> bool {
        self.project.is_dispatched(self.body.method)
    }

    fn derive(&mut self, value: Sym, from: &[Sym], hops: u8) {
        if self.symbols.is_constant(value) {
            return;
        }
        for known in
            [&mut self.nulls.provenance.from_callers, &mut self.nulls.provenance.from_loops]
        {
            let nearest = from.iter().filter_map(|sym| known.get(sym)).min();
            if let Some(total) = nearest.map(|&so_far| so_far + hops).filter(|&n| n <= MAX_HOPS) {
                known.entry(value).or_insert(total);
            }
        }
    }

    /// Whether this lambda is an argument in a chain of calls on a parameter of its member.
    fn walks_a_parameter(&self) -> bool {
        let (file, lambda) = (self.file, self.body.method.index);
        let member = &file[file.member_of(lambda)];
        let Some(body) = member.body.filter(|_| self.has_unknown_callers()) else { return false };
        let mut root = None;
        file.walk(body, &mut |node| {
            if let Node::Expr(expr) = node
                && let ExprKind::Call(call) = &file[expr].kind
                && call.args.iter().any(|arg| file[arg.value].range == self.decl.range)
            {
                root = call.receiver;
            }
            file.range(node).contains(self.decl.range)
        });
        while let Some(ExprKind::Call(call)) = root.map(|expr| &file[expr].kind) {
            root = call.receiver;
        }
        let Some(&ExprKind::Local(local)) = root.map(|expr| &file[expr].kind) else { return false };
        member.params.iter().any(|param| param.local == local)
    }
}
