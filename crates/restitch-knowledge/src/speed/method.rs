//! A method's statements, each abstracted by RAPGen's Algorithm 1.

use restitch_core::{Language, TextRange};

use super::Vocabulary;
use super::aroma::Features;
use super::tree::{Item, Role, Shape, Tree};

const HOLE: &str = "∅";

/// A statement with a hole for each part that holds no name of the standard library.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// Such as `∅.Where(∅).FirstOrDefault();`. Empty where it was too rare to keep.
    pub text: String,
    /// The library's names in it, in order.
    pub names: Vec<String>,
}

pub struct Method {
    pub(super) language: Language,
    /// In source order. Of an `if`, a loop or the like, only the header.
    pub(super) statements: Vec<Statement>,
    pub(super) features: Features,
}

pub(super) struct Statement {
    range: TextRange,
    /// Its tokens, with a space between.
    pub(super) code: String,
    pub(super) pattern: Pattern,
}

impl Method {
    pub fn parse(language: Language, code: &str, vocabulary: &Vocabulary) -> Option<Self> {
        let tree = Tree::parse(language, code, vocabulary)?;
        let mut statements = Vec::new();
        collect(&tree, &mut statements);
        Some(Self { language, statements, features: Features::of(&tree) })
    }

    /// That of the innermost statement at `offset` of the method's text.
    pub fn pattern_at(&self, offset: u32) -> Option<&Pattern> {
        let mut around =
            self.statements.iter().filter(|statement| statement.range.contains_offset(offset));
        around.next_back().map(|statement| &statement.pattern)
    }

    pub fn uses(&self, name: &str) -> bool {
        self.names().any(|used| used == name)
    }

    /// Those of the library, at each use.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.statements.iter().flat_map(|statement| &statement.pattern.names)
    }
}

fn collect(tree: &Tree, statements: &mut Vec<Statement>) {
    if tree.shape == Shape::Statement {
        let (mut words, mut names, mut abstracted) = (Vec::new(), Vec::new(), Vec::new());
        abstract_into(tree, &mut words, &mut names, &mut abstracted);
        let pattern = Pattern { text: spell(&abstracted), names };
        statements.push(Statement { range: tree.range, code: words.join(" "), pattern });
    }
    for item in &tree.items {
        if let Item::Tree(inner) = item {
            collect(inner, statements);
        }
    }
}

/// Algorithm 1. As printed it would blank punctuation too, but its worked example keeps that.
fn abstract_into<'a>(
    tree: &Tree<'a>,
    words: &mut Vec<&'a str>,
    names: &mut Vec<String>,
    pattern: &mut Vec<&'a str>,
) {
    for item in &tree.items {
        match *item {
            Item::Leaf(_, "else") => {}
            Item::Leaf(role, text) => {
                words.push(text);
                names.extend((role == Role::Common).then(|| text.to_owned()));
                pattern.push(if matches!(role, Role::Syntax | Role::Common) { text } else { HOLE });
            }
            Item::Tree(ref inner) if inner.shape == Shape::Expression => {
                let (named, written) = (names.len(), pattern.len());
                abstract_into(inner, words, names, pattern);
                if names.len() == named {
                    pattern.splice(written.., [HOLE]);
                }
            }
            Item::Tree(_) => {}
        }
    }
}

/// With a space only between two words.
fn spell(words: &[&str]) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || HOLE.starts_with(c);
    words.iter().fold(String::new(), |text, word| {
        let space = if text.ends_with(is_word) && word.starts_with(is_word) { " " } else { "" };
        text + space + word
    })
}
