//! CodeBLEU's data-flow graph: for each name in the text, the words that its value comes from.

use std::collections::{BTreeMap, BTreeSet};

use restitch_core::Language;
use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node;

/// A loop is walked twice, so that its end reaches its start; each level doubles the work.
const DEEPEST_REPEATED_LOOP: u32 = 6;

/// Words are numbered by first appearance, so that names do not count.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Edge {
    word: usize,
    relation: Relation,
    sources: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Relation {
    ComesFrom,
    ComputedFrom,
}

/// A name or literal, and its offset.
type Word<'a> = (&'a str, usize);
/// The offsets at which each name may last have been given its value.
type Definitions<'a> = FxHashMap<&'a str, BTreeSet<usize>>;

struct Walk<'a> {
    language: Language,
    code: &'a str,
    definitions: Definitions<'a>,
    /// By the word's offset.
    flows: BTreeMap<usize, (&'a str, Relation, Vec<&'a str>)>,
    /// The offsets of the words that are the source of another.
    sources: FxHashSet<usize>,
    loops: u32,
}

pub(super) fn edges(language: Language, root: Node, code: &str) -> Vec<Edge> {
    let (definitions, flows, sources) = Default::default();
    let mut walk = Walk { language, code, definitions, flows, sources, loops: 0 };
    walk.visit(root);
    let mut numbers = FxHashMap::default();
    let mut number = |word| {
        let next = numbers.len();
        *numbers.entry(word).or_insert(next)
    };
    let linked = walk.flows.into_iter();
    let linked = linked.filter(|(at, flow)| !flow.2.is_empty() || walk.sources.contains(at));
    let edge = |(_, (word, relation, sources)): (_, (_, _, Vec<_>))| {
        let sources = sources.into_iter().map(&mut number).collect();
        Edge { word: number(word), relation, sources }
    };
    linked.map(edge).collect()
}

/// How many of the reference's edges the candidate has, each of its own counting once.
pub(super) fn shared(candidate: &[Edge], reference: &[Edge]) -> usize {
    let mut spare: FxHashMap<&Edge, usize> = FxHashMap::default();
    candidate.iter().for_each(|edge| *spare.entry(edge).or_default() += 1);
    let mut take = |edge| spare.get_mut(edge).filter(|left| **left > 0).map(|left| *left -= 1);
    reference.iter().filter(|&edge| take(edge).is_some()).count()
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: Node) {
        let is_java = match self.language {
            Language::Java => true,
            Language::CSharp => false,
        };
        let field = |name| node.child_by_field_name(name);
        match node.kind() {
            _ if is_word(node) => self.read(node),
            "variable_declarator" if is_java => self.declare(field("name"), field("value")),
            // The package's rule for C# predates its grammar, and passes over initialisers.
            "variable_declarator" => {
                self.declare(node.child(0), node.child(1).filter(|_| node.child_count() == 2));
            }
            "assignment_expression" => {
                self.assign(field("left"), field("right"), Relation::ComputedFrom);
            }
            "update_expression" | "postfix_unary_expression" => {
                self.link(Some(node), Some(node), Relation::ComputedFrom);
            }
            "if_statement" => self.branch(node),
            "for_statement" => {
                let parts = children(node);
                let declaration =
                    parts.iter().position(|it| it.kind() == "local_variable_declaration");
                let (head, rest) = parts.split_at(declaration.map_or(parts.len(), |at| at + 1));
                self.visit_all(head);
                self.repeat(&|walk| walk.visit_all(rest));
            }
            "enhanced_for_statement" => self.repeat(&|walk| {
                walk.assign(field("name"), field("value"), Relation::ComputedFrom);
                walk.visit_all(field("body").as_slice());
            }),
            "while_statement" => self.repeat(&|walk| walk.visit_all(&children(node))),
            _ => self.visit_all(&children(node)),
        }
    }

    fn visit_all(&mut self, nodes: &[Node]) {
        nodes.iter().for_each(|&node| self.visit(node));
    }

    fn repeat(&mut self, round: &dyn Fn(&mut Self)) {
        self.loops += 1;
        round(self);
        if self.loops <= DEEPEST_REPEATED_LOOP {
            round(self);
        }
        self.loops -= 1;
    }

    fn branch(&mut self, node: Node) {
        let parts = children(node);
        let other = parts.iter().position(|it| matches!(it.kind(), "else" | "if_statement"));
        let (first, others) = parts.split_at(other.unwrap_or(parts.len()));
        let before = self.definitions.clone();
        let mut joined = before.clone();
        for arm in std::iter::once(first).chain(others.chunks(1)) {
            self.definitions.clone_from(&before);
            self.visit_all(arm);
            for (name, places) in self.definitions.drain() {
                joined.entry(name).or_default().extend(places);
            }
        }
        self.definitions = joined;
    }

    /// The first mention of any identifier counts as its definition.
    fn read(&mut self, node: Node) {
        let [(word, at)] = self.words(Some(node))[..] else { return };
        let known = self.definitions.get(word).into_iter().flatten();
        let sources: Vec<Word> = known.map(|&place| (word, place)).collect();
        if sources.is_empty() && node.kind() == "identifier" {
            self.definitions.insert(word, BTreeSet::from([at]));
        }
        self.record((word, at), Relation::ComesFrom, &sources);
    }

    fn declare(&mut self, name: Option<Node>, value: Option<Node>) {
        if value.is_none() {
            for word in self.words(name) {
                self.record(word, Relation::ComesFrom, &[]);
            }
        }
        self.assign(name, value, Relation::ComesFrom);
    }

    fn assign(&mut self, target: Option<Node>, value: Option<Node>, relation: Relation) {
        self.visit_all(value.as_slice());
        self.link(target, value, relation);
    }

    fn link(&mut self, target: Option<Node>, value: Option<Node>, relation: Relation) {
        let sources = self.words(value);
        for (word, at) in self.words(target) {
            if !sources.is_empty() {
                self.record((word, at), relation, &sources);
            }
            self.definitions.insert(word, BTreeSet::from([at]));
        }
    }

    fn record(&mut self, (word, at): Word<'a>, relation: Relation, sources: &[Word<'a>]) {
        let (.., known) = self.flows.entry(at).or_insert((word, relation, Vec::new()));
        for &(source, place) in sources {
            known.extend((!known.contains(&source)).then_some(source));
            self.sources.insert(place);
        }
    }

    /// The names and literals below `node`. A keyword or sign is its own kind.
    fn words(&self, node: Option<Node>) -> Vec<Word<'a>> {
        let Some(node) = node else { return Vec::new() };
        if !is_word(node) {
            return children(node).into_iter().flat_map(|it| self.words(Some(it))).collect();
        }
        let text = self.code.get(node.byte_range()).filter(|&text| text != node.kind());
        Vec::from_iter(text.map(|text| (text, node.start_byte())))
    }
}

fn is_word(node: Node) -> bool {
    node.child_count() == 0
        || matches!(node.kind(), "string_literal" | "string" | "character_literal")
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}
