//! Calls whose code is executed: helpers of the project, lambdas, and the models of libraries.

use std::rc::Rc;

use restitch_analysis::body::{Argument, CallForm, Var};
use restitch_analysis::{Callee as Resolved, Class, MethodId, Trait};
use restitch_ir::{ArgMode, MethodKind, Modifiers, Name};

use super::calls::Invocation;
use super::frame::{Caller, Frame};
use super::heap::Changes;
use super::models::{Given, Models, simple_name};
use super::path::Lambda;
use super::{Callee, Depth, End, EventKind, Head, Path, Program, Routine, Term};

const MAX_CALLS: u8 = 8;
/// A method that changes nothing and has no more instructions is a getter.
const MAX_GETTER: usize = 16;
const MAX_HELPER: usize = 400;

pub(super) enum Inlinee<'a> {
    Helper(Rc<Routine<'a>>),
    Model(MethodId),
    /// A method of the models' class `Core`, which has no body.
    Intrinsic,
    /// The call of a delegate whose code is known.
    Lambda,
}

/// The paths that come back from a call, each with the result.
type Results<'a> = Vec<(Path<'a>, Option<Term>)>;

impl<'a> Frame<'_, '_, 'a> {
    pub(super) fn inlinee(&mut self, it: &Invocation, path: &Path<'a>) -> Option<Inlinee<'a>> {
        let (project, call) = (self.routine.semantics.project, it.call);
        if self.caller.is_model && it.owner.is_some_and(|it| it == "Core") {
            return Some(Inlinee::Intrinsic);
        }
        if self.run.depth == Depth::Body || self.caller.calls >= MAX_CALLS {
            return None;
        }
        if call.name == "Invoke" && path.closures.iter().any(|known| Some(known.0) == it.receiver) {
            return Some(Inlinee::Lambda);
        }
        match project.callee(call) {
            Resolved::Declared { bodies, .. } if !self.caller.is_model => {
                let [method] = *bodies else { return None };
                let (decl, is_helper) =
                    (&project[method], self.run.side.helpers.contains(&call.name));
                let is_plain = call.form != CallForm::New
                    && call.form != CallForm::Chained
                    && !decl.is_iterator
                    && method != self.routine.body.method;
                let may_be_getter = !self.routine.analysis.call_effects(call).changes_state;
                if !is_plain || !is_helper && !may_be_getter {
                    return None;
                }
                let routine = self.run.side.program.routine(method)?;
                let most = if is_helper { MAX_HELPER } else { MAX_GETTER };
                (routine.body.instrs().count() <= most).then_some(Inlinee::Helper(routine))
            }
            _ if self.run.depth == Depth::Library && call.form != CallForm::Setter => {
                let args = call.args.iter().zip(&it.args);
                let args: Vec<_> = args.map(|(arg, &value)| self.given(Some(arg), value)).collect();
                let classes = match it.receiver {
                    Some(receiver) => self.given(call.receiver.as_ref(), receiver).classes,
                    None if matches!(call.returns, Class::Project(_))
                        && call.form == CallForm::New =>
                    {
                        Vec::from_iter(it.owner.filter(|_| self.caller.is_model))
                    }
                    None => Vec::from_iter(it.owner),
                };
                let language = self.file().language();
                let found = Models::get().find(
                    language,
                    (&classes, call.name),
                    it.receiver.is_some(),
                    &args,
                );
                found.map(Inlinee::Model)
            }
            _ => None,
        }
    }

    /// The library classes that `value` belongs to, nearest first.
    pub(super) fn given(&self, written: Option<&Argument>, value: Term) -> Given {
        let (project, basics) = (self.routine.semantics.project, self.routine.semantics.basics());
        let class = match self.head(value) {
            Head::Fresh(class, _) => {
                let classes = Models::get().lineage(self.file().language(), class);
                return Given { classes, is_value: false };
            }
            _ if written.is_some_and(|it| it.class != Class::Unknown) => written.map(|it| it.class),
            Head::Text(_) | Head::Concatenation => Some(basics.string),
            Head::Int(_) | Head::Sum | Head::Length => Some(basics.int),
            _ => None,
        };
        let class = class.unwrap_or_default();
        let all = [class]
            .into_iter()
            .chain(project.lineage(class).iter().copied())
            .chain([basics.object]);
        let of_library = all.filter(|it| self.caller.is_model || !matches!(it, Class::Project(_)));
        let classes = of_library.filter_map(|it| simple_name(project, it)).collect();
        Given { classes, is_value: project.has_trait(class, Trait::Value) }
    }

    pub(super) fn inline(
        &mut self,
        inlinee: Inlinee<'a>,
        it: &Invocation,
        path: Path<'a>,
        out: &mut Vec<Path<'a>>,
    ) {
        let outputs = it.call.args.iter().enumerate().filter(|(_, arg)| arg.mode != ArgMode::Value);
        let outputs: Vec<_> = outputs.map(|(at, arg)| (Var::param(at), arg.var)).collect();
        let results = match inlinee {
            Inlinee::Helper(routine) => {
                let vars = self.variables(&routine, it.receiver, &it.args, &path);
                self.enter(routine, vars, &outputs, path)
            }
            Inlinee::Model(method) => self.run_model(method, it.receiver, &it.args, &outputs, path),
            Inlinee::Intrinsic => self.intrinsic(it.call.name, &it.args, path),
            Inlinee::Lambda => self.invoke(it.receiver.unwrap_or(path.vars[0]), &it.args, path),
        };
        for (mut path, result) in results {
            path.vars[it.call.result.index()] = result.unwrap_or_else(|| self.terms().null());
            out.push(path);
        }
    }

    pub(super) fn initialise(
        &mut self,
        initialiser: MethodId,
        path: Path<'a>,
        out: &mut Vec<Path<'a>>,
    ) {
        let routine =
            self.run.side.program.routine(initialiser).filter(|_| self.caller.calls < MAX_CALLS);
        let Some(routine) = routine else { return out.push(path) };
        let vars = self.variables(&routine, None, &[], &path);
        out.extend(self.enter(routine, vars, &[], path).into_iter().map(|it| it.0));
    }

    fn variables(
        &mut self,
        routine: &Routine,
        receiver: Option<Term>,
        args: &[Term],
        path: &Path,
    ) -> Vec<Term> {
        let mut vars = vec![receiver.unwrap_or(path.vars[0]); routine.body.var_count];
        // A local function shares the variables of its caller.
        for &(var, local) in &routine.body.locals {
            let shared = self
                .routine
                .body
                .var_of(local)
                .filter(|_| routine.body.method.file == self.routine.body.method.file);
            let is_same_program = std::ptr::eq(routine.analysis, self.routine.analysis);
            shared
                .filter(|_| is_same_program)
                .into_iter()
                .for_each(|it| vars[var.index()] = path.vars[it.index()]);
        }
        let count = routine.semantics.project[routine.body.method].params.len();
        vars[1..=count].iter_mut().zip(args).for_each(|(param, &arg)| *param = arg);
        vars
    }

    fn run_model(
        &mut self,
        method: MethodId,
        mut receiver: Option<Term>,
        args: &[Term],
        outputs: &[(Var, Var)],
        mut path: Path<'a>,
    ) -> Results<'a> {
        let models =
            self.run.machine.models.get_or_insert_with(|| Program::new(&Models::get().analysis));
        let routine = models.routine(method).expect("a model has a body");
        let (project, mut created) = (routine.semantics.project, None);
        if project[method].kind == MethodKind::Constructor {
            self.run.objects += 1;
            let fresh = Head::Fresh(project[project.owner_of(method)].name, self.run.objects);
            created = Some(self.terms().make(fresh, &[]));
            receiver = created;
        }
        if project[method].annotations.iter().any(|it| it.name == "WholePass") {
            path.note(EventKind::Cost(self.loops() + 1), path.vars[0], self.code);
        }
        let vars = self.variables(&routine, receiver, args, &path);
        let results = self.enter(routine, vars, outputs, path).into_iter();
        results.map(|(path, result)| (path, created.or(result))).collect()
    }

    /// `outputs` are the callee's variables that are copied back, each with the caller's.
    fn enter(
        &mut self,
        routine: Rc<Routine<'a>>,
        vars: Vec<Term>,
        outputs: &[(Var, Var)],
        mut path: Path<'a>,
    ) -> Results<'a> {
        let decl = &routine.semantics.project[routine.body.method];
        let is_model = !std::ptr::eq(routine.analysis, self.run.side.program.analysis);
        let caller = Caller {
            code: Some(self.code),
            calls: self.caller.calls + 1,
            loops: self.loops(),
            has_handler: self.has_handler(),
            is_model,
            is_amortized: is_model
                && (self.caller.is_amortized
                    || decl.annotations.iter().any(|it| it.name == "Amortized")),
        };
        let is_async = decl.modifiers.has(Modifiers::ASYNC);
        let own = std::mem::replace(&mut path.vars, vars);
        path.last = self.code;
        let come_back = |mut path: Path<'a>| {
            let inner = std::mem::replace(&mut path.vars, own.clone());
            outputs.iter().for_each(|&(from, to)| path.vars[to.index()] = inner[from.index()]);
            let result = path.result();
            if let End::Return(_) = path.end {
                path.end = End::Running;
            }
            (
                path,
                result.filter(|_| {
                    !is_async || decl.returns.as_ref().is_some_and(|it| !it.args.is_empty())
                }),
            )
        };
        Frame::run(self.run, routine.clone(), caller, path).into_iter().map(come_back).collect()
    }

    fn invoke(&mut self, function: Term, args: &[Term], mut path: Path<'a>) -> Results<'a> {
        let known = path.closures.iter().rfind(|it| it.0 == function).map(|it| it.1.clone());
        match known {
            Some(Lambda::Body { method, captured }) => {
                if let Some(routine) = self.run.side.program.routine(method) {
                    self.run.side.inlined.insert(method);
                    let this = self.terms().make(Head::This, &[]);
                    let mut vars = self.variables(&routine, Some(this), args, &path);
                    for (local, value) in captured {
                        path.note(EventKind::Captured, value, self.code);
                        routine
                            .body
                            .var_of(local)
                            .into_iter()
                            .for_each(|it| vars[it.index()] = value);
                    }
                    return self.enter(routine, vars, &[], path);
                }
            }
            Some(Lambda::Reference { class, name, object }) => {
                let inputs: Vec<_> = object.into_iter().chain(args.iter().copied()).collect();
                let given: Vec<_> = inputs.iter().map(|&it| self.given(None, it)).collect();
                let language = self.file().language();
                if let Some(model) = Models::get().find(language, (&[class], name), false, &given) {
                    return self.run_model(model, None, &inputs, &[], path);
                }
                let inputs: Vec<_> =
                    inputs.iter().map(|&it| path.escape(self.terms(), it)).collect();
                let query = self.terms().make(Head::Query(name), &inputs);
                let result = self.load(query, Changes::Effects, Callee::Library, &mut path);
                return vec![(path, Some(result))];
            }
            None => {}
        }
        let result = self.effect("Invoke".into(), &[&[function], args].concat(), &mut path);
        vec![(path, Some(result))]
    }

    /// The methods of `Core`, which `models/README.md` lists.
    fn intrinsic(&mut self, name: Name, args: &[Term], mut path: Path<'a>) -> Results<'a> {
        let result = match (name.as_str(), args) {
            ("invoke", &[function, ref rest @ ..]) => return self.invoke(function, rest, path),
            ("items", &[collection]) => self.items_of(collection, &mut path),
            ("element", &[items, index]) => self.element(items, index, &mut path),
            ("text", parts) => self.concatenate(parts, &mut path),
            ("list", elements) => self.terms().make(Head::Sequence, elements),
            ("chain", &[first, second]) => {
                let terms = self.terms();
                let all = [terms.items(first), terms.items(second)].concat();
                match *all {
                    [only] if terms.head(only) == Head::Spread => terms.operand(only),
                    _ => terms.make(Head::Sequence, &all),
                }
            }
            ("length", &[value]) => {
                let terms = self.terms();
                let length = terms.length(value);
                let (low, high) = path.condition.bounds(terms, length);
                if low == high { terms.int(low) } else { length }
            }
            ("isFunction", &[value]) => {
                let is_function = matches!(self.head(value), Head::Closure(_));
                self.terms().int(is_function.into())
            }
            ("present", &[value]) => {
                path.condition.assume_not_null(self.terms(), value);
                value
            }
            ("interferes", &[expected]) => match self.head(expected) {
                Head::Int(_) | Head::Null | Head::Constant(_) => self.terms().int(0),
                _ => {
                    let attempt = self.terms().int(path.sections.into());
                    self.terms().function(name, &[attempt])
                }
            },
            _ => self.terms().function(name, args),
        };
        vec![(path, Some(result))]
    }
}
