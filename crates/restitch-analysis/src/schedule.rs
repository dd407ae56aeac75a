//! Analyses callees before their callers, in parallel, and reuses what a new snapshot leaves valid.

use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;
use restitch_ir::MethodIdx;
use rustc_hash::FxHashSet;

use crate::body::{Body as Graph, Op};
use crate::flow::{self, BodyResult};
use crate::{FileId, MethodId, Project, Semantics, Target};

/// The bodies of a snapshot, by file id and then by method.
#[derive(Default)]
pub(crate) struct Bodies {
    files: Vec<Vec<Body>>,
}

#[derive(Default)]
pub(crate) struct Body {
    /// The bodies that it may call.
    callees: Arc<[MethodId]>,
    /// Above that of every callee, except where a call closes a recursion. A body sees only the
    /// summaries from below its level, so results do not depend on the order of the threads.
    level: u32,
    graph: Mutex<Option<Graph>>,
    result: OnceLock<Option<Arc<BodyResult>>>,
}

/// The snapshot before, and which of its files must be read again.
#[derive(Clone, Copy)]
pub(crate) struct Earlier<'a> {
    pub(crate) bodies: &'a Bodies,
    pub(crate) is_stale: &'a (dyn Fn(FileId) -> bool + Sync),
}

impl Bodies {
    pub(crate) fn analyse(project: &Project, earlier: Option<Earlier<'_>>) -> Self {
        let ids: Vec<FileId> = project.file_ids().collect();
        let read: Vec<Vec<Body>> = ids
            .par_iter()
            .map(|&file| match earlier.filter(|e| !(e.is_stale)(file)) {
                Some(earlier) => earlier.bodies.files[file.0 as usize]
                    .iter()
                    .map(Body::with_same_callees)
                    .collect(),
                None => read_file(project, file),
            })
            .collect();
        let mut bodies = Self::default();
        bodies
            .files
            .resize_with(ids.iter().map(|id| id.0 as usize + 1).max().unwrap_or(0), Vec::new);
        for (id, read) in ids.iter().zip(read) {
            bodies.files[id.0 as usize] = read;
        }
        for level in bodies.assign_levels(&ids) {
            level.par_iter().with_min_len(8).for_each(|&method| {
                let reused = earlier.and_then(|earlier| bodies.reusable(method, earlier));
                bodies
                    .body(method)
                    .result
                    .get_or_init(|| reused.unwrap_or_else(|| bodies.solve(project, method)));
            });
        }
        bodies
    }

    pub(crate) fn result(&self, method: MethodId) -> Option<&Arc<BodyResult>> {
        self.files.get(method.file.0 as usize)?.get(method.index.index())?.result.get()?.as_ref()
    }

    pub(crate) fn results_in(
        &self,
        file: FileId,
    ) -> impl Iterator<Item = (MethodId, &Arc<BodyResult>)> {
        let bodies = self.files[file.0 as usize].iter().enumerate();
        bodies.filter_map(move |(at, body)| {
            Some((MethodId { file, index: MethodIdx::new(at) }, body.result.get()?.as_ref()?))
        })
    }

    /// The summary of `callee` as `caller` sees it.
    fn summary(&self, caller: MethodId, callee: MethodId) -> Option<&flow::Summary> {
        let result =
            self.result(callee).filter(|_| self.body(callee).level < self.body(caller).level);
        result.map(|result| &result.summary)
    }

    fn body(&self, method: MethodId) -> &Body {
        &self.files[method.file.0 as usize][method.index.index()]
    }

    fn solve(&self, project: &Project, method: MethodId) -> Option<Arc<BodyResult>> {
        let kept = self.body(method).graph.lock().ok().and_then(|mut graph| graph.take());
        let graph = kept.or_else(|| Graph::of(project, method))?;
        Some(Arc::new(flow::analyse(project, &graph, &SeenFrom(self, method))))
    }

    fn reusable(&self, method: MethodId, earlier: Earlier<'_>) -> Option<Option<Arc<BodyResult>>> {
        let is_same = |&callee: &MethodId| {
            let (old, new) = (earlier.bodies.summary(method, callee), self.summary(method, callee));
            old.zip(new).is_some_and(|(old, new)| std::ptr::eq(old, new)) || old == new
        };
        let is_unaffected = |old: &Arc<BodyResult>| {
            !old.indirect_files.iter().copied().any(earlier.is_stale)
                && old.indirect_callees.iter().all(|it| !(earlier.is_stale)(it.file) && is_same(it))
        };
        let is_valid = !(earlier.is_stale)(method.file)
            && self.body(method).callees.iter().all(&is_same)
            && earlier.bodies.result(method).is_none_or(is_unaffected);
        is_valid.then(|| earlier.bodies.result(method).cloned())
    }

    /// A depth-first walk in path order, so that each recursion is always cut at the same call.
    fn assign_levels(&mut self, files: &[FileId]) -> Vec<Vec<MethodId>> {
        const UNSEEN: u32 = 0;
        const IN_PROGRESS: u32 = u32::MAX;
        let mut levels: Vec<Vec<MethodId>> = Vec::new();
        let mut stack: Vec<(MethodId, usize, u32)> = Vec::new();
        for &file in files {
            for index in (0..self.files[file.0 as usize].len()).map(MethodIdx::new) {
                let root = MethodId { file, index };
                stack.extend((self.body(root).level == UNSEEN).then_some((root, 0, 0)));
                while let Some((method, next, highest)) = stack.pop() {
                    let callee = self.body(method).callees.get(next).copied();
                    self.files[method.file.0 as usize][method.index.index()].level =
                        callee.map_or(highest + 1, |_| IN_PROGRESS);
                    match callee.map(|callee| (callee, self.body(callee).level)) {
                        Some((callee, UNSEEN)) => {
                            stack.extend([(method, next, highest), (callee, 0, 0)])
                        }
                        Some((_, IN_PROGRESS)) => stack.push((method, next + 1, highest)),
                        Some((_, level)) => stack.push((method, next + 1, highest.max(level))),
                        None => {
                            levels.resize_with(levels.len().max(highest as usize + 1), Vec::new);
                            levels[highest as usize].push(method);
                        }
                    }
                }
            }
        }
        levels
    }

    /// Each body of `file`, with each body that it may call.
    pub(crate) fn calls_in(&self, file: FileId) -> impl Iterator<Item = (MethodId, MethodId)> {
        self.files[file.0 as usize].iter().enumerate().flat_map(move |(at, body)| {
            let caller = MethodId { file, index: MethodIdx::new(at) };
            body.callees.iter().map(move |&callee| (caller, callee))
        })
    }

    /// Whether a body of `file` calls one in a file for which `wanted` holds.
    pub(crate) fn calls_into(&self, file: FileId, wanted: impl Fn(FileId) -> bool) -> bool {
        self.files[file.0 as usize]
            .iter()
            .flat_map(|body| body.callees.iter())
            .any(|callee| wanted(callee.file))
    }
}

/// The summaries that one caller may use.
pub(crate) struct SeenFrom<'a>(pub(crate) &'a Bodies, pub(crate) MethodId);

impl flow::Summaries for SeenFrom<'_> {
    fn of(&self, callee: MethodId) -> Option<&flow::Summary> {
        self.0.summary(self.1, callee)
    }
}

impl Body {
    fn with_same_callees(&self) -> Self {
        Self { callees: Arc::clone(&self.callees), ..Self::default() }
    }
}

fn read_file(project: &Project, file: FileId) -> Vec<Body> {
    let tree = project.file(file);
    let mut bodies: Vec<Body> = tree.methods.iter().map(|_| Body::default()).collect();
    let mut by_member: Vec<_> =
        tree.methods.iter().map(|(index, _)| (tree.member_of(index), index)).collect();
    by_member.sort_unstable();
    for group in by_member.chunk_by(|a, b| a.0 == b.0) {
        let semantics = Semantics::of(project, MethodId { file, index: group[0].0 });
        for graph in
            group.iter().filter_map(|&(_, index)| Graph::with(&semantics, MethodId { file, index }))
        {
            let at = graph.method.index.index();
            bodies[at] = Body {
                callees: callees(project, &graph),
                graph: Mutex::new(Some(graph)),
                ..Body::default()
            };
        }
    }
    bodies
}

/// With its lambdas, whose summaries tell what a call of them does.
fn callees(project: &Project, graph: &Graph) -> Arc<[MethodId]> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for (_, instr) in graph.instrs() {
        let mut add = |callee: MethodId| found.extend(seen.insert(callee).then_some(callee));
        match &instr.op {
            Op::Closure(closure) => {
                closure
                    .lambda
                    .into_iter()
                    .for_each(|index| add(MethodId { index, ..graph.method }));
            }
            Op::Call(call) => {
                let Target::Method(method) = call.target else { continue };
                project.implementations(method, call.form).into_iter().flatten().for_each(add);
            }
            _ => {}
        }
    }
    found.into()
}
