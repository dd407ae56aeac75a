//! Analyses callees before their callers, in parallel, and reuses what a new snapshot leaves valid.

mod reader;

use std::sync::Arc;

use rayon::prelude::*;
use restitch_ir::MethodIdx;
use serde::{Deserialize, Serialize};

use self::reader::Reader;
use crate::body::Body as Graph;
use crate::flow::{self, BodyResult};
use crate::{FileId, MethodId, Project};

/// Graphs take more room than all else together, so bodies are read and solved this many at a time,
/// with all that they call. No result depends on the number.
const WAVE: usize = 1024;

/// The bodies of a snapshot, by file id and then by method.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Bodies {
    files: Vec<Vec<Body>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Body {
    /// The bodies that it may call.
    callees: Arc<[MethodId]>,
    /// Above that of every callee, except where a call closes a recursion.
    level: u32,
    /// When the walk of the calls left it, which is also after those callees.
    order: u32,
    /// The [`Reader`] has come to it.
    #[serde(skip)]
    is_reached: bool,
    result: Option<Arc<BodyResult>>,
}

/// The snapshot before, and which of its files must be read again.
#[derive(Clone, Copy)]
pub(crate) struct Earlier<'a> {
    pub(crate) bodies: &'a Bodies,
    pub(crate) is_stale: &'a (dyn Fn(FileId) -> bool + Sync),
}

impl Bodies {
    pub(crate) fn analyse(project: &Project, earlier: Option<Earlier<'_>>) -> Self {
        let (mut bodies, mut reader, mut roots) = (Self::default(), Reader::new(project), vec![]);
        let count = project.file_ids().map(|id| id.0 as usize + 1).max().unwrap_or(0);
        bodies.files.resize_with(count, Vec::new);
        for file in project.file_ids() {
            let methods = project.file(file).methods.iter().map(|(index, _)| index);
            roots.extend(methods.clone().map(|index| MethodId { file, index }));
            bodies.files[file.0 as usize] = match earlier.filter(|it| !(it.is_stale)(file)) {
                Some(earlier) => earlier.bodies.files[file.0 as usize]
                    .iter()
                    .map(Body::with_same_callees)
                    .collect(),
                None => {
                    reader.expect(file);
                    methods.map(|_| Body::default()).collect()
                }
            };
        }
        let mut order = 0;
        for roots in roots.chunks(WAVE) {
            reader.read_from(roots, &mut bodies);
            for level in bodies.assign_levels(roots, &mut order) {
                let level: Vec<_> = level.into_iter().map(|it| (it, reader.take(it))).collect();
                let solved = level.into_par_iter().with_min_len(8).map(|(method, graph)| {
                    let reused = earlier.and_then(|earlier| bodies.reusable(method, earlier));
                    (method, reused.unwrap_or_else(|| bodies.solve(project, method, graph)))
                });
                for (method, result) in solved.collect::<Vec<_>>() {
                    bodies.body_mut(method).result = result;
                }
            }
        }
        bodies
    }

    pub(crate) fn result(&self, method: MethodId) -> Option<&Arc<BodyResult>> {
        self.files.get(method.file.0 as usize)?.get(method.index.index())?.result.as_ref()
    }

    pub(crate) fn results_in(
        &self,
        file: FileId,
    ) -> impl Iterator<Item = (MethodId, &Arc<BodyResult>)> {
        let bodies = self.files[file.0 as usize].iter().enumerate();
        bodies.filter_map(move |(at, body)| {
            Some((MethodId { file, index: MethodIdx::new(at) }, body.result.as_ref()?))
        })
    }

    /// The summary of `callee` as `caller` sees it: only if it is sure to be done by then, so that
    /// results depend neither on the threads nor on the waves.
    fn summary(&self, caller: MethodId, callee: MethodId) -> Option<&flow::Summary> {
        let result = self.result(callee)?;
        let (caller, callee) = (self.body(caller), self.body(callee));
        (callee.level < caller.level && callee.order < caller.order).then_some(&result.summary)
    }

    fn body(&self, method: MethodId) -> &Body {
        &self.files[method.file.0 as usize][method.index.index()]
    }

    fn body_mut(&mut self, method: MethodId) -> &mut Body {
        &mut self.files[method.file.0 as usize][method.index.index()]
    }

    fn solve(
        &self,
        project: &Project,
        method: MethodId,
        graph: Option<Graph>,
    ) -> Option<Arc<BodyResult>> {
        let graph = graph.or_else(|| Graph::of(project, method))?;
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
    /// Gives the bodies that no earlier walk has seen, by level.
    fn assign_levels(&mut self, roots: &[MethodId], order: &mut u32) -> Vec<Vec<MethodId>> {
        const UNSEEN: u32 = 0;
        const IN_PROGRESS: u32 = u32::MAX;
        let mut levels: Vec<Vec<MethodId>> = Vec::new();
        let mut stack: Vec<(MethodId, usize, u32)> = Vec::new();
        for &root in roots {
            stack.extend((self.body(root).level == UNSEEN).then_some((root, 0, 0)));
            while let Some((method, next, highest)) = stack.pop() {
                let callee = self.body(method).callees.get(next).copied();
                self.body_mut(method).level = callee.map_or(highest + 1, |_| IN_PROGRESS);
                match callee.map(|callee| (callee, self.body(callee).level)) {
                    Some((callee, UNSEEN)) => {
                        stack.extend([(method, next, highest), (callee, 0, 0)])
                    }
                    Some((_, IN_PROGRESS)) => stack.push((method, next + 1, highest)),
                    Some((_, level)) => stack.push((method, next + 1, highest.max(level))),
                    None => {
                        *order += 1;
                        self.body_mut(method).order = *order;
                        levels.resize_with(levels.len().max(highest as usize + 1), Vec::new);
                        levels[highest as usize].push(method);
                    }
                }
            }
        }
        levels.retain(|level| !level.is_empty());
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
