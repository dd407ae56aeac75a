//! Symbolic execution, as a domain of the solver. It follows a body path by path, over terms that
//! the bodies before and after a patch share.

mod callees;
mod calls;
mod condition;
mod frame;
mod heap;
mod holding;
mod inline;
mod models;
mod path;
mod program;
mod term;
mod values;

use std::rc::Rc;

use restitch_analysis::body::{Point, Var};
use restitch_analysis::{MethodId, Trait};
use restitch_core::{Location, TextRange};
use restitch_ir::{Name, ParamMode};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::condition::Condition;
use self::frame::{Caller, Frame};
pub(crate) use self::path::{Callee, Code, Effect, End, Event, EventKind, Fault, Path};
pub(crate) use self::program::{Program, Routine};
pub(crate) use self::term::{Head, Term, Terms};
pub(crate) use self::values::YIELD;

/// How much of what a body calls is executed too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// Every call is uninterpreted.
    Body,
    /// Getters are inlined, and the helpers that the patch is about.
    Helpers,
    /// So are the models of library methods.
    Library,
}

/// One side of a patch, and how to read it.
pub(crate) struct Side<'a> {
    pub(crate) program: Program<'a>,
    /// The methods of the project that are inlined.
    pub(crate) helpers: FxHashSet<Name>,
    /// The names that lambdas go by in place of their text, as they are compared on their own.
    pub(crate) lambdas: FxHashMap<MethodId, Name>,
    /// The lambdas that have been inlined.
    pub(crate) inlined: FxHashSet<MethodId>,
    /// Where the findings say that a null is used.
    pub(crate) null_sites: Vec<Site>,
    /// A patch for speed may ask less often for what only yields a result, and may log lazily.
    pub(crate) is_for_speed: bool,
}

pub(crate) struct Site {
    pub(crate) place: Location,
    /// It is an expression. Another tool may name no more than a line.
    pub(crate) is_exact: bool,
}

/// What all executions for one patch share.
pub(crate) struct Machine<'a> {
    pub(crate) terms: Terms,
    /// The instructions that may still be executed.
    pub(crate) fuel: usize,
    /// No path was left out since this was last set.
    pub(crate) is_complete: bool,
    models: Option<Program<'a>>,
}

/// One execution of one body.
struct Run<'r, 'a> {
    machine: &'r mut Machine<'a>,
    side: &'r mut Side<'a>,
    depth: Depth,
    forks: usize,
    /// The branches of which both sides were taken, each with the call that it is inlined at.
    forked: FxHashSet<(TextRange, MethodId, Point)>,
    /// The number of fresh objects.
    objects: u32,
}

impl<'a> Side<'a> {
    pub(crate) fn new(program: Program<'a>) -> Self {
        Self {
            program,
            helpers: FxHashSet::default(),
            lambdas: FxHashMap::default(),
            inlined: FxHashSet::default(),
            null_sites: Vec::new(),
            is_for_speed: false,
        }
    }
}

impl<'a> Machine<'a> {
    pub(crate) fn new() -> Self {
        Self { terms: Terms::default(), fuel: 0, is_complete: true, models: None }
    }

    /// The paths of `routine` that agree with `given`. Its parameters go by the names of `inputs`.
    pub(crate) fn paths(
        &mut self,
        side: &mut Side<'a>,
        (routine, inputs): (&Rc<Routine<'a>>, &[Name]),
        depth: Depth,
        given: Condition,
    ) -> Vec<Path<'a>> {
        let (body, file) = (&routine.body, routine.semantics.file);
        let decl = &file[body.method.index];
        let mut vars = vec![self.terms.make(Head::This, &[]); body.var_count];
        let locals = body.locals.iter().map(|&(var, local)| (var, file[local].name));
        for (var, name) in locals.chain((0..).map(Var::param).zip(inputs.iter().copied())) {
            vars[var.index()] = self.terms.make(Head::Input(name), &[]);
        }
        for (position, param) in decl.params.iter().enumerate() {
            if routine
                .semantics
                .project
                .has_trait(routine.semantics.local_type(param.local).class, Trait::Value)
            {
                self.terms.values.insert(vars[Var::param(position).index()]);
            }
        }
        let mut path = Path::new(given, Code { file, range: decl.name_range });
        path.vars.clone_from(&vars);

        let forked = FxHashSet::default();
        let mut run = Run { machine: self, side, depth, forks: 0, forked, objects: 0 };
        let mut paths = Frame::run(&mut run, routine.clone(), Caller::default(), path);
        let outputs = decl.params.iter().enumerate();
        let outputs = outputs.filter(|(_, it)| matches!(it.mode, ParamMode::Ref | ParamMode::Out));
        for path in &mut paths {
            for at in outputs.clone().map(|(position, _)| Var::param(position).index()) {
                if matches!(path.end, End::Return(_)) && path.vars[at] != vars[at] {
                    let term = self.terms.make(Head::Assign, &[vars[at], path.vars[at]]);
                    path.effects.push(Effect::store(term, path.last, None));
                }
            }
            path.publish(&mut self.terms);
            if let End::Return(result) = path.end {
                path.end = End::Return(result.map(|it| path.escape(&mut self.terms, it)));
            }
        }
        paths
    }
}
