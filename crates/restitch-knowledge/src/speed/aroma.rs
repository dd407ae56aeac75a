//! The structural features of Aroma (Luan et al., 2019), by which RAPGen ranks similar methods.

use rustc_hash::FxHashMap;

use super::tree::{Item, Role, Tree};
use crate::words::hash;

const ANCESTORS: usize = 3;

/// Sorted and distinct.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Features(Vec<i64>);

impl Features {
    pub(super) fn of(tree: &Tree) -> Self {
        let mut walk = Walk::default();
        walk.visit(tree);
        Self::new(walk.features)
    }

    /// The token features of these names, for a method whose code is not kept.
    pub(super) fn of_names<'a>(names: impl Iterator<Item = &'a String>) -> Self {
        Self::new(names.map(|name| hash([name.as_str()])).collect())
    }

    fn new(mut features: Vec<i64>) -> Self {
        features.sort_unstable();
        features.dedup();
        Self(features)
    }

    /// The cosine between the two sets.
    pub(super) fn similarity(&self, other: &Self) -> f32 {
        let shared = self.0.iter().filter(|feature| other.0.binary_search(feature).is_ok()).count();
        shared as f32 / ((self.0.len() * other.0.len()).max(1) as f32).sqrt()
    }
}

#[derive(Default)]
struct Walk<'a> {
    features: Vec<i64>,
    /// For each tree around the token, its label and the place in it of the way down.
    path: Vec<String>,
    last_token: Option<&'a str>,
    /// Where each variable was last used.
    last_use: FxHashMap<&'a str, String>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, tree: &Tree<'a>) {
        if let [Item::Tree(only)] = &tree.items[..] {
            return self.visit(only);
        }
        let syntax =
            |item: &Item<'a>| if let Item::Leaf(Role::Syntax, text) = *item { text } else { "#" };
        let label: String = tree.items.iter().map(syntax).collect();
        for (place, item) in tree.items.iter().enumerate() {
            // A lone token is its own node.
            let is_node = tree.items.len() > 1;
            self.path.extend(is_node.then(|| format!("{place} {label}")));
            match *item {
                Item::Tree(ref inner) => self.visit(inner),
                Item::Leaf(Role::Syntax, _) => {}
                Item::Leaf(role, text) => self.token(role, text),
            }
            self.path.truncate(self.path.len() - usize::from(is_node));
        }
    }

    /// Its token, parent, sibling and variable-usage features.
    fn token(&mut self, role: Role, text: &'a str) {
        let token = if role == Role::Variable { "#VAR" } else { text };
        self.features.push(hash([token]));
        let ancestors = self.path.iter().rev().take(ANCESTORS);
        self.features.extend(ancestors.map(|ancestor| hash(["parent", token, ancestor])));
        self.features
            .extend(self.last_token.replace(token).map(|last| hash(["sibling", last, token])));
        if let (Role::Variable, Some(context)) = (role, self.path.last()) {
            let last = self.last_use.insert(text, context.clone());
            self.features.extend(last.map(|last| hash(["usage", &last, context])));
        }
    }
}
