//! Makes the graphs of bodies as the calls lead to them, and holds each until it is solved.

use std::sync::Arc;

use rayon::prelude::*;
use restitch_ir::MethodIdx;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Bodies;
use crate::body::{Body as Graph, CallForm, Op};
use crate::{Class, FileId, MethodId, Project, Semantics, Target};

/// A call with too many overriders to follow is tried on this many of the classes that its body creates.
const MAX_CREATED: usize = 8;

pub(super) struct Reader<'a> {
    project: &'a Project,
    /// Each member that is still to be read, as its own body and those of its lambdas.
    unread: FxHashMap<MethodId, SmallVec<[MethodIdx; 2]>>,
    graphs: FxHashMap<MethodId, Graph>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(project: &'a Project) -> Self {
        Self { project, unread: FxHashMap::default(), graphs: FxHashMap::default() }
    }

    /// The callees of this file's bodies are not known yet.
    pub(super) fn expect(&mut self, file: FileId) {
        let tree = self.project.file(file);
        for (index, _) in tree.methods.iter().filter(|(_, decl)| decl.body.is_some()) {
            self.unread
                .entry(MethodId { file, index: tree.member_of(index) })
                .or_default()
                .push(index);
        }
    }

    /// Finds the callees of `roots`, and of all that they lead to.
    pub(super) fn read_from(&mut self, roots: &[MethodId], bodies: &mut Bodies) {
        let (project, mut frontier) = (self.project, roots.to_vec());
        while !frontier.is_empty() && !self.unread.is_empty() {
            frontier.retain(|&it| !std::mem::replace(&mut bodies.body_mut(it).is_reached, true));
            let members = frontier.iter().filter_map(|&method| {
                let index = project.file(method.file).member_of(method.index);
                self.unread.remove_entry(&MethodId { index, ..method })
            });
            let members: Vec<_> = members.collect();
            let read: Vec<Vec<_>> =
                members.par_iter().map(|(member, parts)| read(project, *member, parts)).collect();
            for (graph, callees) in read.into_iter().flatten() {
                bodies.body_mut(graph.method).callees = callees;
                self.graphs.insert(graph.method, graph);
            }
            frontier = frontier.iter().flat_map(|&it| &*bodies.body(it).callees).copied().collect();
        }
    }

    pub(super) fn take(&mut self, method: MethodId) -> Option<Graph> {
        self.graphs.remove(&method)
    }
}

fn read(project: &Project, member: MethodId, parts: &[MethodIdx]) -> Vec<(Graph, Arc<[MethodId]>)> {
    let semantics = Semantics::of(project, member);
    let graphs =
        parts.iter().filter_map(|&index| Graph::with(&semantics, MethodId { index, ..member }));
    let with_callees = |graph| {
        let callees = callees(project, &graph);
        (graph, callees)
    };
    graphs.map(with_callees).collect()
}

/// With its lambdas, whose summaries tell what a call of them does.
fn callees(project: &Project, graph: &Graph) -> Arc<[MethodId]> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut add = |callee: MethodId| found.extend(seen.insert(callee).then_some(callee));
    let mut created = SmallVec::<[Class; MAX_CREATED]>::new();
    for (_, instr) in graph.instrs() {
        match &instr.op {
            Op::Closure(closure) => {
                closure
                    .lambda
                    .into_iter()
                    .for_each(|index| add(MethodId { index, ..graph.method }));
            }
            Op::Call(call) => {
                let is_new =
                    call.form == CallForm::New && matches!(call.returns, Class::Project(_));
                if is_new && created.len() < MAX_CREATED && !created.contains(&call.returns) {
                    created.push(call.returns);
                }
                let Target::Method(method) = call.target else { continue };
                match project.implementations(method, call.form) {
                    Some(bodies) => bodies.for_each(&mut add),
                    None => {
                        let owner = Class::Project(project.owner_of(method));
                        let fitting = created.iter().filter(|&&it| project.is_subclass(it, owner));
                        fitting.filter_map(|&it| project.dispatch(it, method)).for_each(&mut add);
                    }
                }
            }
            _ => {}
        }
    }
    found.into()
}
