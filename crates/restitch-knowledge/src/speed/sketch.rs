//! A method as RAPGen's measures compare it with another.

use restitch_core::Language;
use rustc_hash::FxHashMap;

use super::Vocabulary;
use super::aroma::Features;
use super::tree::{Item, Role, Tree};

pub struct Sketch {
    /// Its tokens, each parameter and local variable as `VAR_N`, numbered by first use.
    pub abstracted: Vec<String>,
    features: Features,
}

impl Sketch {
    pub fn parse(language: Language, code: &str) -> Option<Self> {
        let tree = Tree::parse(language, code, Vocabulary::bundled())?;
        let mut abstracted = Vec::new();
        abstract_into(&tree, &mut FxHashMap::default(), &mut abstracted);
        Some(Self { abstracted, features: Features::of(&tree) })
    }

    /// By Aroma's features, from 0 to 1.
    pub fn similarity(&self, other: &Self) -> f32 {
        self.features.similarity(&other.features)
    }
}

fn abstract_into<'a>(
    tree: &Tree<'a>,
    numbers: &mut FxHashMap<&'a str, usize>,
    words: &mut Vec<String>,
) {
    for item in &tree.items {
        match *item {
            Item::Tree(ref inner) => abstract_into(inner, numbers, words),
            Item::Leaf(Role::Variable, name) => {
                let next = numbers.len();
                words.push(format!("VAR_{}", numbers.entry(name).or_insert(next)));
            }
            Item::Leaf(_, text) => words.push(text.to_owned()),
        }
    }
}
