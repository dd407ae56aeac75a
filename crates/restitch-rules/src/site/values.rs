//! Variables, and what evaluating an expression does.

use std::mem::discriminant;

use restitch_analysis::{Fact, MethodId, Semantics, Target, targets};
use restitch_core::TextRange;
use restitch_ir::{ExprId, ExprKind, LocalId, MethodIdx, Modifiers, Node, StmtId};

use super::Site;

impl Site<'_> {
    /// The variable that `expr` is, parentheses aside.
    pub(crate) fn local_of(&self, expr: ExprId) -> Option<LocalId> {
        match self.file[self.file.peel(expr)].kind {
            ExprKind::Local(local) => Some(local),
            _ => None,
        }
    }

    /// Every mention of `local` but its declaration, in source order: reads, writes and captures.
    pub(crate) fn uses_of(&self, local: LocalId) -> Vec<ExprId> {
        let mut uses: Vec<_> =
            self.at_home(local, |home| home.mentions_of(local).iter().map(|it| it.0).collect());
        uses.sort_by_key(|&expr| self.file.range(expr));
        uses
    }

    /// The mentions of `local` that change it. Its initialiser is not one.
    pub(crate) fn writes_of(&self, local: LocalId) -> Vec<ExprId> {
        self.uses_of(local).into_iter().filter(|&expr| self.is_written(expr)).collect()
    }

    /// Whether `expr` is assigned, incremented, deconstructed into, or passed by `ref` or `out`.
    pub(crate) fn is_written(&self, expr: ExprId) -> bool {
        let is_tuple = |&it: &ExprId| matches!(self.file[it].kind, ExprKind::Tuple(_));
        let mut around = std::iter::successors(self.parent_expr(expr), |&it| self.parent_expr(it));
        let (expr, write) = (self.file.peel(expr), around.find(|it| !is_tuple(it)));
        let is_in =
            |&target: &ExprId| target == expr || is_tuple(&expr) && self.contains(expr, target);
        write.is_some_and(|write| targets(self.file, write).iter().any(is_in))
    }

    /// Whether a lambda, local function, inner class or query expression mentions `local`.
    pub(crate) fn is_captured(&self, local: LocalId) -> bool {
        self.uses_of(local).into_iter().any(|expr| !self.runs_in(expr, self.file[local].method))
    }

    /// Whether `expr` is evaluated by `method` itself, and not put off.
    pub(crate) fn runs_in(&self, expr: ExprId, method: MethodIdx) -> bool {
        let puts_off = |outer: Node| {
            matches!(outer, Node::Expr(it)
            if matches!(self.file[it].kind, ExprKind::Query { source, .. } if !self.contains(source, expr)))
        };
        self.method_of(expr) == Some(method) && !self.parents.ancestors(expr).any(puts_off)
    }

    /// Whether the spelling of `local` matters: `nameof` gives it, or a member is named after it.
    pub(crate) fn lends_its_name(&self, local: LocalId) -> bool {
        let is_member =
            |mention| self.parent_expr(mention).is_some_and(|it| self.names_its_parts(it));
        self.uses_of(local).into_iter().any(is_member) || !self.nameofs(local).is_empty()
    }

    /// The text of each `nameof` that spells `local`. The tree holds nothing of what is inside one.
    pub(crate) fn nameofs(&self, local: LocalId) -> Vec<&str> {
        let (file, name) = (self.file, self.file[local].name);
        let exprs = file[file[local].method].body.into_iter().flat_map(|body| file.exprs_in(body));
        let literals = exprs.filter(|&expr| matches!(file[expr].kind, ExprKind::Literal(_)));
        let spells_it = |text: &&str| {
            text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == name)
        };
        literals
            .filter_map(|expr| file.text(expr).strip_prefix("nameof"))
            .filter(spells_it)
            .collect()
    }

    /// Whether `expr` names its members after the expressions in it, as `new { a.Count }` does.
    pub(crate) fn names_its_parts(&self, expr: ExprId) -> bool {
        match &self.file[expr].kind {
            ExprKind::New(new) => new.anonymous,
            kind => matches!(kind, ExprKind::Tuple(_) | ExprKind::Unknown(_)),
        }
    }

    /// The statement that declares `local`, and its initialiser. `None` for a parameter, and for
    /// a variable of a pattern, `out` argument, `catch` or `foreach`.
    pub(crate) fn declaration_of(&self, local: LocalId) -> Option<(StmtId, Option<ExprId>)> {
        self.at_home(local, |home| home.declaration_of(local))
    }

    /// Asks about the member that declares `local`, which need not be the site's.
    fn at_home<T>(&self, local: LocalId, ask: impl FnOnce(&Semantics) -> T) -> T {
        match self.file.member_of(self.file[local].method) {
            member if member == self.semantics.member.index => ask(&self.semantics),
            index => ask(&Semantics::of(self.project, MethodId { index, ..self.method })),
        }
    }

    /// The variables whose declaration stands anywhere in `node`.
    pub(crate) fn declared_in(&self, node: impl Into<Node>) -> Vec<LocalId> {
        self.declared_within(self.file.range(node))
    }

    pub(crate) fn declared_within(&self, range: TextRange) -> Vec<LocalId> {
        let name_of = |&local: &LocalId| self.file[local].name_range;
        let all = self.shared.locals.get_or_init(|| {
            let mut all: Vec<_> = self
                .file
                .locals
                .iter()
                .map(|(id, _)| id)
                .filter(|it| !name_of(it).is_empty())
                .collect();
            all.sort_by_key(name_of);
            all
        });
        let later = &all[all.partition_point(|it| name_of(it).start < range.start)..];
        later.iter().copied().take_while(|it| name_of(it).end <= range.end).collect()
    }

    /// Whether evaluating `expr` changes nothing, if its declared types are taken at their word.
    /// That may shape a patch; [`Self::pure`] is the proof. Creating a lambda changes nothing.
    pub(crate) fn is_effect_free(&self, expr: ExprId) -> bool {
        matches!(self.file[expr].kind, ExprKind::Lambda(_))
            || self.file.exprs_in(expr).into_iter().all(|step| self.step_is_effect_free(step))
    }

    /// The same for the last step of `expr`, leaving its operands aside.
    pub(crate) fn step_is_effect_free(&self, expr: ExprId) -> bool {
        use ExprKind::{Await, Call, ConstructorCall, Declare, Invoke, New, Throw, Unknown};
        match (&self.file[expr].kind, self.semantics.target(expr)) {
            (
                Unknown(_)
                | Invoke { .. }
                | ConstructorCall { .. }
                | Await(_)
                | Throw(_)
                | Declare(_),
                _,
            ) => false,
            (_, Target::Method(method) | Target::Extension(method)) => {
                self.analysis.is_pure(method)
            }
            (Call(_) | New(_), _) => {
                self.semantics.library_member(expr).is_some_and(|it| it.has(Fact::Pure))
            }
            (_, Target::Field(field)) => {
                let getter = self.project[field].getter;
                getter
                    .is_none_or(|index| self.analysis.is_pure(MethodId { file: field.file, index }))
            }
            _ => targets(self.file, expr).is_empty(),
        }
    }

    /// Whether `expr` is made of literals and operators, and so is the same wherever it stands.
    /// `also` is asked about any other step, and gives the operands that must be constant in turn.
    pub(crate) fn is_constant_with(
        &self,
        expr: ExprId,
        also: &dyn Fn(ExprId) -> Option<Vec<ExprId>>,
    ) -> bool {
        let operands = match self.file[expr].kind {
            ExprKind::Literal(_) => Some(Vec::new()),
            ExprKind::Binary { left, right, .. } => Some(vec![left, right]),
            ExprKind::Paren(operand) => Some(vec![operand]),
            ExprKind::Unary { operand, .. } if self.step_is_effect_free(expr) => {
                Some(vec![operand])
            }
            _ => also(expr),
        };
        operands.is_some_and(|all| all.into_iter().all(|it| self.is_constant_with(it, also)))
    }

    /// Whether `expr` is a variable or `this`, or a chain of fields from there. Reading it again is
    /// free, and gives what the fields hold.
    pub(crate) fn is_path(&self, expr: ExprId) -> bool {
        let expr = self.file.peel(expr);
        let is_stored = !matches!(self.semantics.target(expr), Target::Field(field)
            if self.project[field].getter.is_some() || self.project[field].modifiers.has(Modifiers::VOLATILE));
        match self.file[expr].kind {
            ExprKind::Local(_) | ExprKind::This(None) => true,
            ExprKind::Name(_) => is_stored,
            ExprKind::Member { object, conditional: false, .. } => {
                is_stored && self.is_path(object)
            }
            _ => false,
        }
    }

    /// Whether two expressions give the same value while nothing changes: they are spelt alike,
    /// layout, outer parentheses and `this.` aside, and mention the same variables.
    pub(crate) fn same_value(&self, a: ExprId, b: ExprId) -> bool {
        use ExprKind::{Call, Local, Member, Name, This};
        let file = self.file;
        let (a, b) = (file.peel(a), file.peel(b));
        let words = |expr| {
            let text = file.text(expr);
            let tokens = restitch_syntax::tokens(file.language(), text).into_iter();
            tokens.map(move |token| &text[token.range.as_usize()])
        };
        let free_variables = |expr| {
            let mentioned = file.exprs_in(expr).into_iter().filter_map(|it| self.local_of(it));
            mentioned.filter(move |&local| !file.range(expr).contains(file[local].name_range))
        };
        match (&file[a].kind, &file[b].kind) {
            (Local(a), Local(b)) => a == b,
            (Name(a), Name(b)) => a == b,
            (Name(bare), Member { object, name, .. })
            | (Member { object, name, .. }, Name(bare)) => {
                bare == name && matches!(file[*object].kind, This(None))
            }
            (
                &Member { object, name, conditional },
                &Member { object: theirs, name: other, conditional: skips },
            ) => (name, conditional) == (other, skips) && self.same_value(object, theirs),
            (Call(a), Call(b)) if a.name != b.name => false,
            (ours, theirs) => {
                discriminant(ours) == discriminant(theirs)
                    && words(a).eq(words(b))
                    && free_variables(a).eq(free_variables(b))
            }
        }
    }
}
