//! CodeBLEU (Ren et al., 2020), counted as the `codebleu` package 0.7 counts it, so that figures
//! can stand beside published ones. It is defined on tree-sitter's own trees, not on our IR.

mod flow;

use std::hash::BuildHasher;
use std::iter::Sum;

use restitch_core::Language;
use restitch_syntax::{MAX_NESTING, TokenKind, tokens};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::Serialize;
use tree_sitter::{Node, Parser};

use self::flow::Edge;

/// RAPGen's, in the order of [`CodeBleu`]'s parts.
const WEIGHTS: [f64; 4] = [0.1, 0.1, 0.4, 0.4];
const LONGEST_RUN: usize = 4;
/// What a word counts for beside a keyword.
const PLAIN_WORD: f64 = 0.2;
/// Stands for a count of zero, which would make the whole mean zero.
const SMOOTHING: f64 = 0.1;

/// From 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct CodeBleu {
    pub total: f64,
    pub ngram: f64,
    pub weighted_ngram: f64,
    pub syntax: f64,
    pub data_flow: f64,
}

/// What candidates share with their references. A set's score comes from the sum, not from a mean.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Overlap {
    precision: [Share; LONGEST_RUN],
    weighted_recall: [Share; LONGEST_RUN],
    length: Share,
    syntax: Share,
    data_flow: Share,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Share {
    part: f64,
    whole: f64,
}

/// One method, as the measure sees it.
pub(crate) struct Reading {
    /// Split at white space, each with its weight.
    words: Vec<(String, f64)>,
    /// A hash of each inner node's kinds and nesting.
    subtrees: Vec<u64>,
    edges: Vec<Edge>,
}

impl Overlap {
    pub(crate) fn of(candidate: &Reading, reference: &Reading) -> Self {
        let mut overlap = Self::default();
        for at in 0..LONGEST_RUN {
            let (ours, theirs) = (candidate.runs(at + 1), reference.runs(at + 1));
            let (mut shared, mut recall) = (0.0, Share::default());
            for (run, &(count, weight)) in &theirs {
                let both = ours.get(run).map_or(0.0, |own| own.0.min(count));
                shared += both;
                recall.add(Share { part: both * weight, whole: count * weight });
            }
            let offered = candidate.words.len().saturating_sub(at).max(1);
            overlap.precision[at] = Share { part: shared, whole: offered as f64 };
            overlap.weighted_recall[at] = Share { whole: recall.whole.max(1.0), ..recall };
        }
        let shapes: FxHashSet<_> = candidate.subtrees.iter().collect();
        let shared = reference.subtrees.iter().filter(|shape| shapes.contains(shape)).count();
        overlap.syntax = Share::of(shared, reference.subtrees.len());
        overlap.length = Share::of(candidate.words.len(), reference.words.len());
        let shared = flow::shared(&candidate.edges, &reference.edges);
        Self { data_flow: Share::of(shared, reference.edges.len()), ..overlap }
    }

    pub fn score(&self) -> CodeBleu {
        let brevity = (1.0 - 1.0 / self.length.ratio()).exp().min(1.0);
        let parts = [
            brevity * geometric_mean(&self.precision),
            geometric_mean(&self.weighted_recall),
            self.syntax.ratio(),
            // Code without data flow has none to miss.
            if self.data_flow.whole == 0.0 { 1.0 } else { self.data_flow.ratio() },
        ];
        let total = parts.iter().zip(WEIGHTS).map(|(part, weight)| part * weight).sum();
        let [ngram, weighted_ngram, syntax, data_flow] = parts;
        CodeBleu { total, ngram, weighted_ngram, syntax, data_flow }
    }
}

impl Sum for Overlap {
    fn sum<I: Iterator<Item = Self>>(overlaps: I) -> Self {
        overlaps.fold(Self::default(), |mut sum, next| {
            for at in 0..LONGEST_RUN {
                sum.precision[at].add(next.precision[at]);
                sum.weighted_recall[at].add(next.weighted_recall[at]);
            }
            sum.length.add(next.length);
            sum.syntax.add(next.syntax);
            sum.data_flow.add(next.data_flow);
            sum
        })
    }
}

impl Share {
    fn of(part: usize, whole: usize) -> Self {
        Self { part: part as f64, whole: whole as f64 }
    }

    fn add(&mut self, other: Self) {
        self.part += other.part;
        self.whole += other.whole;
    }

    fn ratio(self) -> f64 {
        if self.whole == 0.0 { 0.0 } else { self.part / self.whole }
    }
}

fn geometric_mean(shares: &[Share; LONGEST_RUN]) -> f64 {
    if shares[0].part == 0.0 {
        return 0.0;
    }
    let logarithm = |share: &Share| (share.part.max(SMOOTHING) / share.whole).ln();
    (shares.iter().map(logarithm).sum::<f64>() / LONGEST_RUN as f64).exp()
}

impl Reading {
    pub(crate) fn of(language: Language, code: &str) -> Self {
        let weighed = |word: &str| {
            (word.to_owned(), if is_keyword(language, word) { 1.0 } else { PLAIN_WORD })
        };
        let words = code.split_whitespace().map(weighed).collect();
        let code = without_comments(language, code);
        let tree = parse(language, &code);
        let root = tree.as_ref().map(tree_sitter::Tree::root_node);
        let Some((root, subtrees)) = root.and_then(|root| Some((root, subtrees(root)?))) else {
            return Self { words, subtrees: Vec::new(), edges: Vec::new() };
        };
        Self { words, subtrees, edges: flow::edges(language, root, &code) }
    }

    /// Each run of `length` words, with its count and weight. Only single words are weighed.
    fn runs(&self, length: usize) -> FxHashMap<u64, (f64, f64)> {
        let hashes: Vec<u64> = self.words.iter().map(|it| FxBuildHasher.hash_one(&it.0)).collect();
        let mut runs = FxHashMap::default();
        for (run, (_, weight)) in hashes.windows(length).zip(&self.words) {
            let weight = if length == 1 { *weight } else { 1.0 };
            runs.entry(FxBuildHasher.hash_one(run)).or_insert((0.0, weight)).0 += 1.0;
        }
        runs
    }
}

fn is_keyword(language: Language, word: &str) -> bool {
    match word {
        "null" | "true" | "false" | "var" | "yield" => match language {
            Language::Java => false,
            Language::CSharp => true,
        },
        _ if !word.bytes().all(|byte| byte.is_ascii_lowercase()) => false,
        _ => matches!(tokens(language, word)[..], [only] if only.kind == TokenKind::Keyword),
    }
}

fn without_comments(language: Language, code: &str) -> String {
    let (mut kept, mut copied) = (String::new(), 0);
    for comment in tokens(language, code).iter().filter(|it| it.kind == TokenKind::Comment) {
        kept.extend([&code[copied..comment.range.start as usize], " "]);
        copied = comment.range.end as usize;
    }
    kept + &code[copied..]
}

fn parse(language: Language, code: &str) -> Option<tree_sitter::Tree> {
    let grammar = match language {
        Language::Java => tree_sitter_java::LANGUAGE,
        Language::CSharp => tree_sitter_c_sharp::LANGUAGE,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    parser.parse(code, None)
}

/// `None` if the tree is too deep to be walked by recursion.
fn subtrees(root: Node) -> Option<Vec<u64>> {
    let (mut nodes, mut open, mut cursor) = (Vec::new(), vec![(root, 0)], root.walk());
    while let Some((node, depth)) = open.pop() {
        if depth > MAX_NESTING {
            return None;
        }
        nodes.push(node);
        let inner = node.children(&mut cursor).filter(|child| child.child_count() > 0);
        open.extend(inner.map(|child| (child, depth + 1)));
    }
    Some(nodes.iter().map(|node| FxBuildHasher.hash_one(node.to_sexp())).collect())
}

#[cfg(test)]
mod tests;
