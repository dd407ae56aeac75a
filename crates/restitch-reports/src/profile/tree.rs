use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{Frame, ProfileError, Result};

const MAX_NODES: usize = 10_000_000;

/// The position of a node in its tree. The root, which stands for no frame, is [`ROOT`].
pub(super) type NodeId = usize;
pub(super) const ROOT: NodeId = 0;

pub(super) type FrameId = usize;

#[derive(Debug)]
pub(super) struct Node<K> {
    pub parent: NodeId,
    pub key: K,
    /// Of the stacks that end here.
    pub weight: f64,
}

/// Stacks with their common roots shared, so that its size follows the distinct stacks alone.
#[derive(Debug)]
pub(super) struct CallTree<K> {
    nodes: Vec<Node<K>>,
    children: FxHashMap<(NodeId, K), NodeId>,
}

impl<K: Default> Default for CallTree<K> {
    fn default() -> Self {
        let root = Node { parent: ROOT, key: K::default(), weight: 0.0 };
        Self { nodes: vec![root], children: FxHashMap::default() }
    }
}

impl<K: Copy + Eq + Hash> CallTree<K> {
    pub(super) fn child(&mut self, parent: NodeId, key: K) -> Result<NodeId> {
        match self.children.entry((parent, key)) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(_) if self.nodes.len() >= MAX_NODES => {
                Err(ProfileError::TooLarge("10 million distinct call paths"))
            }
            Entry::Vacant(new) => {
                self.nodes.push(Node { parent, key, weight: 0.0 });
                Ok(*new.insert(self.nodes.len() - 1))
            }
        }
    }

    /// The node at the end of a stack that is given from its root.
    pub(super) fn path(&mut self, stack: impl IntoIterator<Item = K>) -> Result<NodeId> {
        stack.into_iter().try_fold(ROOT, |parent, key| self.child(parent, key))
    }

    pub(super) fn add(&mut self, node: NodeId, weight: f64) {
        self.nodes[node].weight += weight;
    }

    pub(super) fn node(&self, node: NodeId) -> &Node<K> {
        &self.nodes[node]
    }

    /// All but the root, each after its parent.
    pub(super) fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node<K>)> {
        self.nodes.iter().enumerate().skip(1)
    }

    /// With the root.
    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn total(&self) -> f64 {
        self.nodes.iter().map(|node| node.weight).sum()
    }

    /// Adds these stacks to `target` under other keys; a frame without one is left out of them.
    pub(super) fn copy_into<L: Copy + Eq + Hash>(
        &self,
        target: &mut CallTree<L>,
        scale: f64,
        mut relabel: impl FnMut(K) -> Result<Option<L>>,
    ) -> Result<()> {
        let mut copies = vec![ROOT];
        for (_, node) in self.nodes() {
            let parent = copies[node.parent];
            let copy = relabel(node.key)?.map_or(Ok(parent), |key| target.child(parent, key))?;
            target.add(copy, node.weight * scale);
            copies.push(copy);
        }
        Ok(())
    }
}

/// The distinct frames of one profile.
#[derive(Debug, Default)]
pub(super) struct Frames {
    all: Vec<Frame>,
    ids: FxHashMap<Frame, FrameId>,
}

impl Frames {
    /// `None` for glue that a runtime generates between a caller and its callee.
    pub(super) fn intern(&mut self, frame: Frame) -> Option<FrameId> {
        if frame.is_glue() {
            return None;
        }
        let id = self.ids.entry(frame).or_insert_with_key(|frame| {
            self.all.push(frame.clone());
            self.all.len() - 1
        });
        Some(*id)
    }

    pub(super) fn all(&self) -> &[Frame] {
        &self.all
    }
}
