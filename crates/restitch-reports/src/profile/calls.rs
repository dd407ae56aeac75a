//! Where the user's code spends its time in code that is not the user's.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::tree::{CallTree, FrameId, NodeId, ROOT};
use super::{Body, Frame, Measure, Profile, ProfileError, Result};

/// A library method, and the place in the user's code that calls it.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub caller: Frame,
    /// One call may show several callees of one name as the JIT inlines; this is the heaviest.
    pub callee: Frame,
    pub measure: Measure,
    pub weight: f64,
    /// Of the work done in the user's stacks, and on their threads where the profile tells those.
    pub share: f64,
}

/// What lies between the root and one node.
#[derive(Clone, Copy, Default)]
struct Trail {
    thread: NodeId,
    /// The user's frame nearest the leaf. Those further out may merely be awaiting it.
    caller: Option<FrameId>,
    callee: Option<FrameId>,
    waits: bool,
}

impl Profile {
    /// Every call out of the user's code, largest share first.
    pub fn calls(&self, is_user: &dyn Fn(&Frame) -> bool) -> Result<Vec<Call>> {
        let users = self.user_frames(is_user);
        if !users.contains(&true) {
            return Err(ProfileError::OtherSources(self.typical_types()));
        }
        let (mut calls, mut worked) = (Vec::new(), false);
        for (&measure, tree) in &self.trees {
            let trails = self.trails(tree, &users);
            let work = work(tree, &trails);
            let total: f64 = work.iter().sum();
            let mut pairs = FxHashMap::<_, f64>::default();
            for (trail, &weight) in trails.iter().zip(&work).filter(|(_, weight)| **weight > 0.0) {
                worked |= trail.caller.is_some();
                if let Some(pair) = trail.caller.zip(trail.callee) {
                    *pairs.entry(pair).or_default() += weight;
                }
            }
            calls.extend(self.merge(pairs).into_iter().map(|(caller, callee, weight)| Call {
                caller: caller.clone(),
                callee: Frame { file: None, line: None, ..callee.clone() },
                measure,
                weight,
                share: weight / total,
            }));
        }
        calls.sort_by(|a, b| b.share.total_cmp(&a.share));
        if worked { Ok(calls) } else { Err(ProfileError::OnlyWaits) }
    }

    /// The weight of each node that counts towards shares.
    pub(super) fn work(&self, tree: &CallTree<FrameId>, users: &[bool]) -> Vec<f64> {
        work(tree, &self.trails(tree, users))
    }

    pub(super) fn user_frames(&self, is_user: &dyn Fn(&Frame) -> bool) -> Vec<bool> {
        self.frames.all().iter().map(|frame| frame.is_code() && is_user(frame)).collect()
    }

    fn trails(&self, tree: &CallTree<FrameId>, users: &[bool]) -> Vec<Trail> {
        let frames = self.frames.all();
        let waits: Vec<bool> = frames.iter().map(Frame::is_wait).collect();
        let mut trails = vec![Trail::default()];
        for (id, node) in tree.nodes() {
            let above = trails[node.parent];
            trails.push(if frames[node.key].body == Body::Thread {
                Trail { thread: id, ..above }
            } else if users[node.key] {
                Trail { thread: above.thread, caller: Some(node.key), ..Trail::default() }
            } else {
                let callee = above.callee.or(above.caller.and(Some(node.key)));
                Trail { callee, waits: above.waits || waits[node.key], ..above }
            });
        }
        trails
    }

    /// Joins the pairs that are one call in the source.
    fn merge(&self, pairs: FxHashMap<(FrameId, FrameId), f64>) -> Vec<(&Frame, &Frame, f64)> {
        let frames = self.frames.all();
        let mut sites = BTreeMap::<_, BTreeMap<&str, (&Frame, f64)>>::new();
        for ((caller, callee), weight) in pairs {
            let callee = &frames[callee];
            if callee.is_callable() {
                let owners = sites.entry((&frames[caller], callee.source_name())).or_default();
                owners.entry(&callee.owner).or_insert((callee, 0.0)).1 += weight;
            }
        }
        let merged = sites.into_iter().filter_map(|((caller, _), owners)| {
            let (callee, _) = owners.values().max_by(|a, b| a.1.total_cmp(&b.1))?;
            Some((caller, *callee, owners.values().map(|(_, weight)| weight).sum()))
        });
        merged.collect()
    }

    /// A few types that tell which program was recorded.
    fn typical_types(&self) -> Vec<String> {
        const PLATFORM: [&str; 6] = ["java.", "jdk.", "sun.", "System.", "Microsoft.", "Interop"];
        let code = self.frames.all().iter().filter(|frame| frame.is_code());
        let mut names: Vec<&str> = code
            .map(|frame| if frame.owner.is_empty() { &*frame.method } else { &frame.owner })
            .collect();
        names.sort_by_key(|name| {
            (!name.contains('.'), PLATFORM.iter().any(|start| name.starts_with(start)), *name)
        });
        names.dedup();
        names.into_iter().take(3).map(str::to_owned).collect()
    }
}

/// Wall-clock samplers record idle and runtime threads too, which would drown the program's work.
fn work(tree: &CallTree<FrameId>, trails: &[Trail]) -> Vec<f64> {
    let mut runs_user_code = vec![false; tree.len()];
    for trail in trails.iter().filter(|trail| trail.caller.is_some() && trail.thread != ROOT) {
        runs_user_code[trail.thread] = true;
    }
    let weights = trails.iter().enumerate().map(|(id, trail)| {
        let counts = !trail.waits && (trail.caller.is_some() || runs_user_code[trail.thread]);
        if counts { tree.node(id).weight } else { 0.0 }
    });
    weights.collect()
}
