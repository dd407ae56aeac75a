//! How often the code of a leak runs.

use enumset::EnumSet;
use restitch_ir::{MethodKind, Modifiers};
use rustc_hash::FxHashMap;

use crate::body::{Body, Op};
use crate::fault::signs;
use crate::schedule::Bodies;
use crate::{Class, FileId, LeakSign, MethodId, Project, Role, Target, Trait};

/// Answers for the methods of one file, which holds all the callers of a private one.
pub(super) struct Reach<'a> {
    project: &'a Project,
    bodies: &'a Bodies,
    file: FileId,
    callers: Option<FxHashMap<MethodId, Vec<MethodId>>>,
    runs_once: FxHashMap<MethodId, bool>,
}

impl<'a> Reach<'a> {
    /// How many private helpers may stand between `main` and a leak.
    const MAX_DEPTH: usize = 8;

    pub(super) fn new(project: &'a Project, bodies: &'a Bodies, file: FileId) -> Self {
        Self { project, bodies, file, callers: None, runs_once: FxHashMap::default() }
    }

    pub(super) fn evidence(
        &mut self,
        method: MethodId,
        own: EnumSet<LeakSign>,
    ) -> EnumSet<LeakSign> {
        let (project, owner) = (self.project, self.project.owner_of(method));
        let language = project.file(self.file).language();
        let mut annotations = project.type_decl(owner).annotations.iter();
        let is_shared = project.has_trait(Class::Project(owner), Trait::Shared)
            || annotations.any(|it| project.library().lists_annotation(language, Role::Shared, it));
        let is_once = !own.contains(LeakSign::InLoop) && self.runs_once(method, 0);
        signs([
            (is_once, LeakSign::RunsOnce),
            (is_shared && !is_once && !own.contains(LeakSign::InField), LeakSign::PerRequest),
        ])
    }

    fn runs_once(&mut self, method: MethodId, depth: usize) -> bool {
        let (project, decl) = (self.project, &self.project[method]);
        let is_start = match decl.kind {
            MethodKind::Method => decl.name.eq_ignore_ascii_case("main"),
            MethodKind::Initializer | MethodKind::Constructor => {
                decl.modifiers.has(Modifiers::STATIC)
            }
            _ => false,
        };
        if is_start || !decl.modifiers.has(Modifiers::PRIVATE) || depth == Self::MAX_DEPTH {
            return is_start;
        }
        if let Some(&known) = self.runs_once.get(&method) {
            return known;
        }
        self.runs_once.insert(method, false);
        let is_repeated_in = |caller: MethodId| {
            Body::of(project, caller).is_none_or(|body| {
                body.instrs().any(|(at, it)| {
                    body[at.block].in_loop
                        && matches!(&it.op, Op::Call(call) if call.target == Target::Method(method))
                })
            })
        };
        let callers = self.callers_of(method);
        let is_once = !callers.is_empty()
            && callers.into_iter().all(|it| self.runs_once(it, depth + 1) && !is_repeated_in(it));
        self.runs_once.insert(method, is_once);
        is_once
    }

    fn callers_of(&mut self, method: MethodId) -> Vec<MethodId> {
        let callers = self.callers.get_or_insert_with(|| {
            let mut callers: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for (caller, callee) in self.bodies.calls_in(self.file) {
                callers.entry(callee).or_default().push(caller);
            }
            callers
        });
        callers.get(&method).cloned().unwrap_or_default()
    }
}
