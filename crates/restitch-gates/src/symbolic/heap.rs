//! Fields and queries, whose values depend on the effects before them.

use restitch_analysis::body::{Instr, Op, Place};
use restitch_analysis::{Fact, FieldId, Target, Trait};
use restitch_ir::{ArgMode, ExprId, MethodKind, Modifiers, Name};

use super::frame::Frame;
use super::values::last_word;
use super::{Callee, Code, Depth, Effect, EventKind, Head, Path, Term};

/// The field in which the models keep the elements of any collection.
const ITEMS: &str = "items";

/// The calls that store an entry of a map, each with the query that reads it back.
const ENTRIES: [(&str, &str); 2] = [("put", "get"), ("this[]=", "this[]")];

/// Which effects can change a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Changes {
    Never,
    /// A field of the project changes only where it is assigned.
    Assignments,
    /// Anything else changes with any effect on its objects.
    Effects,
}

impl<'a> Effect<'a> {
    pub(super) fn store(term: Term, code: Code<'a>, section: Option<u32>) -> Self {
        Self { term, code, callee: Callee::None, is_command: true, is_allocation: false, section }
    }
}

impl<'a> Frame<'_, '_, 'a> {
    pub(super) fn load_place(
        &mut self,
        instr: &Instr,
        place: Place,
        mut path: Path<'a>,
        out: &mut Vec<Path<'a>>,
    ) {
        let (project, cell) = (self.routine.semantics.project, self.cell_of(place, &path));
        let declared = place.field.filter(|_| !self.caller.is_model);
        let is_final = declared.is_some_and(|it| project[it].modifiers.has(Modifiers::FINAL));
        let is_reference =
            place.object.is_some_and(|it| self.head(path.vars[it.index()]) == Head::Reference);
        let changes = match declared {
            _ if is_final => Changes::Never,
            None if !is_reference => Changes::Effects,
            _ => Changes::Assignments,
        };
        let to = instr.op.result().map_or(0, |it| it.index());
        if let Some(constant) = declared.and_then(|it| self.hoisted_constant(it)) {
            let start = out.len();
            self.initialise(constant, path, out);
            for path in &mut out[start..] {
                // The constant was made long ago, so making it is no effect of this path.
                if let Some(made) = path
                    .effects
                    .pop_if(|it| self.run.machine.terms.args(it.term).first() == Some(&cell))
                {
                    path.vars[to] = self.run.machine.terms.args(made.term)[1];
                }
            }
            return;
        }
        path.vars[to] = match self.is_atomic(place) {
            true => self.terms().make(Head::Reference, &[cell]),
            false => self.load(cell, changes, Callee::None, &mut path),
        };
        if declared.is_some_and(|it| project.has_trait(project.field_type(it).class, Trait::Value))
        {
            self.terms().values.insert(path.vars[to]);
        }
        out.push(path);
    }

    /// The initialiser of a static and immutable field, where a patch for speed may have put code.
    fn hoisted_constant(&self, field: FieldId) -> Option<restitch_analysis::MethodId> {
        let project = self.routine.semantics.project;
        let (decl, class) = (&project[field], project.field_type(field).class);
        let is_hoisted = self.run.side.is_for_speed
            && self.run.depth == Depth::Library
            && decl.modifiers.has(Modifiers::STATIC)
            && decl.modifiers.has(Modifiers::FINAL)
            && project.has_trait(class, Trait::Immutable);
        let mut methods = project.methods_of(project.owner_of_field(field)).filter(|_| is_hoisted);
        methods.find(|&it| {
            project[it].kind == MethodKind::Initializer && project[it].name == decl.name
        })
    }

    pub(super) fn store_place(
        &mut self,
        expr: ExprId,
        place: Place,
        mut value: Term,
        path: &mut Path<'a>,
    ) {
        let cell = self.cell_of(place, path);
        self.code = self.caller.code.unwrap_or_else(|| self.routine.code_of(expr));
        if self.is_atomic(place) && matches!(self.head(value), Head::Fresh(..)) {
            let content = self.terms().field(value, "value".into());
            value = self.load(content, Changes::Never, Callee::None, path);
        }
        // A `ref` argument is stored after its call, whatever that did with it.
        let routine = self.routine.clone();
        let before = routine.body[self.at.block].instrs[..self.at.index as usize].iter().rev();
        let call = before
            .filter_map(|it| if let Op::Call(call) = &it.op { Some(call) } else { None })
            .next();
        let passed = call
            .filter(|it| it.args.iter().any(|arg| arg.expr == expr && arg.mode == ArgMode::Ref));
        let Some(call) = passed else { return self.store(cell, value, path) };
        let old = self.value_of(cell, Changes::Assignments, path);
        if value == old {
            return;
        }
        let library = self.routine.semantics.project.library();
        let is_atomic = matches!(call.target, Target::Library(member)
            if library.member(member).facts.iter().any(|it| matches!(it, Fact::Atomic(_))));
        // `Interlocked.Exchange(ref n, n + 1)` is no one step, but a comparison with `n` makes it one.
        let others = || call.args.iter().skip(1).map(|arg| path.vars[arg.var.index()]);
        let terms = &self.run.machine.terms;
        if is_atomic
            && (others().any(|it| it == old) || !others().any(|it| terms.mentions(it, old)))
        {
            let monitor = self.terms().make(Head::Monitor, &[cell]);
            path.lock(monitor, None, self.code);
            path.note(EventKind::Read(Callee::None), cell, self.code);
            self.store(cell, value, path);
            return path.unlock(monitor);
        }
        self.store(cell, value, path);
    }

    fn cell_of(&mut self, place: Place, path: &Path<'a>) -> Term {
        let object = match place.object {
            Some(var) => path.current(path.vars[var.index()]),
            None => self.terms().constant(last_word(&place.owner)),
        };
        self.terms().field(object, place.name)
    }

    /// An atomic variable in a field is read as that field, so that it equals a plain one.
    fn is_atomic(&self, place: Place) -> bool {
        let project = self.routine.semantics.project;
        self.run.depth == Depth::Library
            && place
                .field
                .is_some_and(|it| project.has_trait(project.field_type(it).class, Trait::Atomic))
    }

    pub(super) fn items_of(&mut self, collection: Term, path: &mut Path<'a>) -> Term {
        let cell = self.terms().field(collection, ITEMS.into());
        match (self.head(collection), self.load(cell, Changes::Effects, Callee::None, path)) {
            (Head::Sequence, items) if items == cell => collection,
            (_, items) => items,
        }
    }

    /// All that a query can tell of `value`: a copy of a collection is as good as the collection.
    pub(super) fn contents(&mut self, value: Term, path: &mut Path<'a>) -> Term {
        let cell = self.terms().find(Head::Field(ITEMS.into()), &[path.current(value)]);
        match path.cells.iter().find(|it| Some(it.0) == cell).map(|it| it.1) {
            Some(items) if self.head(items) == Head::Field(ITEMS.into()) => {
                self.terms().operand(items)
            }
            Some(items) => path.escape(self.terms(), items),
            None => self.printed(value, path),
        }
    }

    pub(super) fn element(&mut self, items: Term, index: Term, path: &mut Path<'a>) -> Term {
        if self.loops() > 1 {
            path.note(EventKind::Cost(self.loops()), items, self.code);
        }
        self.terms().element(items, index)
    }

    pub(super) fn store_element(
        &mut self,
        array: Term,
        index: Option<Term>,
        value: Term,
        path: &mut Path<'a>,
    ) {
        let (items, terms) = (self.items_of(array, path), self.terms());
        let changed = match index {
            Some(index) => terms.function("with", &[items, index, value]),
            None => {
                let all = [terms.items(items), vec![value]].concat();
                terms.make(Head::Sequence, &all)
            }
        };
        let cell = terms.field(array, ITEMS.into());
        self.store(cell, changed, path);
    }

    pub(super) fn store(&mut self, cell: Term, value: Term, path: &mut Path<'a>) {
        if self.is_private(cell) {
            path.cells.retain(|it| it.0 != cell);
            return path.cells.push((cell, value));
        }
        let term = self.terms().make(Head::Assign, &[cell, value]);
        path.effects.push(Effect::store(term, self.code, path.section()));
    }

    fn is_private(&self, cell: Term) -> bool {
        let terms = &self.run.machine.terms;
        matches!(terms.head(cell), Head::Field(_))
            && matches!(terms.head(terms.operand(cell)), Head::Fresh(..))
    }

    /// Reads a field or a query.
    pub(super) fn load(
        &mut self,
        cell: Term,
        changes: Changes,
        callee: Callee,
        path: &mut Path<'a>,
    ) -> Term {
        if self.is_private(cell) {
            let value = path.cells.iter().find(|it| it.0 == cell).map(|it| it.1);
            return value.unwrap_or_else(|| self.terms().null());
        }
        path.note(EventKind::Read(callee), cell, self.code);
        self.value_of(cell, changes, path)
    }

    fn value_of(&mut self, cell: Term, changes: Changes, path: &Path<'a>) -> Term {
        let (terms, program) = (&self.run.machine.terms, &mut self.run.side.program);
        let is_object =
            |it: &&Term| !matches!(terms.head(**it), Head::Int(_) | Head::Text(_) | Head::Null);
        // The arguments of a library's method, as a map's key, are seldom what changes its result.
        let objects = terms.args(cell).iter().filter(is_object).take(1);
        let object = objects.copied().next();
        let field: Option<Name> =
            if let Head::Field(name) = terms.head(cell) { Some(name) } else { None };
        let is_entry = |put: Name| {
            ENTRIES.iter().any(|it| put == it.0 && terms.head(cell) == Head::Query(it.1.into()))
        };
        for effect in path.effects.iter().rev() {
            let args = terms.args(effect.term);
            let is_given = object.is_some_and(|it| args.contains(&it));
            let is_changed = match (terms.head(effect.term), changes, effect.callee) {
                (Head::Assign, ..) if args[0] == cell => return path.current(args[1]),
                (Head::Call(put, _), ..)
                    if is_entry(put)
                        && args.starts_with(terms.args(cell))
                        && args.len() == terms.args(cell).len() + 1 =>
                {
                    return args[args.len() - 1];
                }
                (Head::Assign, Changes::Effects, _) => {
                    field.is_none() && terms.args(args[0]).first().copied() == object
                }
                (Head::Assign | Head::Close, ..) | (_, Changes::Never, _) => false,
                (_, Changes::Effects, _) => is_given,
                (_, Changes::Assignments, Callee::Project(method)) => {
                    let is_static =
                        object.is_some_and(|it| matches!(terms.head(it), Head::Constant(_)));
                    (is_given || is_static) && field.is_some_and(|it| program.assigns(method, it))
                }
                (_, Changes::Assignments, _) => false,
            };
            if is_changed {
                return self.terms().make(Head::After(effect.term), &[cell]);
            }
        }
        cell
    }
}
