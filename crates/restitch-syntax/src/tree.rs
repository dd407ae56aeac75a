//! A parse tree copied into one array, without errors and mute punctuation. Asking tree-sitter for
//! a child costs a walk each time; here it is walked once, and without recursion.

use restitch_core::{SourceFile, TextRange};

use crate::MAX_NESTING;
use crate::grammar::{Grammar, Kind, Role};
use crate::prepare::Squeezed;

pub(crate) struct Tree<'t> {
    text: &'t str,
    /// Parents first.
    entries: Vec<Entry>,
    depth: usize,
}

struct Entry {
    kind: Kind,
    field: Role,
    range: TextRange,
    /// The index after its last descendant.
    end: u32,
}

/// An entry whose children are being read.
struct Open {
    index: usize,
    /// If it holds an error, how many had been found before it.
    errors_before: Option<usize>,
}

impl<'t> Tree<'t> {
    /// Fails with the offset at which the nesting passes the limit.
    pub(crate) fn new(
        parsed: &tree_sitter::Tree,
        squeezed: &Squeezed,
        source: &'t SourceFile,
        errors: &mut Vec<TextRange>,
    ) -> Result<Self, u32> {
        let grammar = Grammar::of(source.language());
        let mut cursor = parsed.walk();
        let entries = Vec::with_capacity(cursor.node().descendant_count());
        let mut tree = Self { text: source.text(), entries, depth: 0 };
        let mut open: Vec<Open> = Vec::new();
        loop {
            let node = cursor.node();
            let range = || squeezed.origin(node.start_byte(), node.end_byte());
            let may_be_broken = open.last().is_none_or(|parent| parent.errors_before.is_some());
            let has_error = may_be_broken && node.has_error();
            let is_error = has_error && (node.is_error() || node.is_missing());
            if is_error {
                errors.push(range());
            }
            let kind = grammar.kind(node.kind_id()).filter(|_| !is_error);
            // A root that is an error may still hold whole declarations.
            if let Some(kind) = kind.or(open.is_empty().then_some(Kind::Other)) {
                let errors_before = has_error.then(|| errors.len() - usize::from(is_error));
                let entry = Open { index: tree.entries.len(), errors_before };
                let field = grammar.field(cursor.field_id());
                tree.entries.push(Entry { kind, field, range: range(), end: 0 });
                if !is_leaf(kind) && cursor.goto_first_child() {
                    open.push(entry);
                    tree.depth = tree.depth.max(open.len());
                    if open.len() > MAX_NESTING {
                        return Err(range().start);
                    }
                    continue;
                }
                tree.close(entry, errors);
            }
            while !cursor.goto_next_sibling() {
                let Some(parent) = open.pop() else {
                    return Ok(tree);
                };
                cursor.goto_parent();
                tree.close(parent, errors);
            }
        }
    }

    fn close(&mut self, open: Open, errors: &mut Vec<TextRange>) {
        self.entries[open.index].end = self.entries.len() as u32;
        // The error is in a hidden token, or below a leaf.
        if open.errors_before == Some(errors.len()) {
            errors.push(self.entries[open.index].range);
        }
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0 }
    }

    pub(crate) fn depth(&self) -> usize {
        self.depth
    }
}

/// Whether the lowering needs no more of a node than its text.
fn is_leaf(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        Token
            | Semicolon
            | Identifier
            | PredefinedType
            | Modifier
            | BooleanLiteral
            | CharacterLiteral
            | StringLiteral
            | AnnotationArgumentList
    )
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'t> {
    tree: &'t Tree<'t>,
    index: u32,
}

impl<'t> Node<'t> {
    fn entry(self) -> &'t Entry {
        &self.tree.entries[self.index as usize]
    }

    pub(crate) fn kind(self) -> Kind {
        self.entry().kind
    }

    pub(crate) fn role(self) -> Role {
        self.entry().field
    }

    pub(crate) fn range(self) -> TextRange {
        self.entry().range
    }

    /// As the user wrote it, whatever was masked for the parser.
    pub(crate) fn text(self) -> &'t str {
        self.tree.text.get(self.range().as_usize()).unwrap_or_default()
    }

    /// With keywords and operators.
    pub(crate) fn all_children(self) -> impl Iterator<Item = Self> + Clone {
        let end = self.entry().end;
        let at = move |index| (index < end).then_some(Self { tree: self.tree, index });
        std::iter::successors(at(self.index + 1), move |child| at(child.entry().end))
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> + Clone {
        self.all_children().filter(|child| !matches!(child.kind(), Kind::Token | Kind::Semicolon))
    }

    pub(crate) fn first(self) -> Option<Self> {
        self.children().next()
    }

    pub(crate) fn last(self) -> Option<Self> {
        self.children().last()
    }

    pub(crate) fn child(self, kind: Kind) -> Option<Self> {
        self.children_of(kind).next()
    }

    pub(crate) fn children_of(self, kind: Kind) -> impl Iterator<Item = Self> + Clone {
        self.all_children().filter(move |child| child.kind() == kind)
    }

    pub(crate) fn field(self, field: Role) -> Option<Self> {
        self.fields(field).next()
    }

    pub(crate) fn fields(self, field: Role) -> impl Iterator<Item = Self> + Clone {
        self.all_children().filter(move |child| child.role() == field)
    }

    pub(crate) fn token(self, text: &str) -> Option<Self> {
        self.children_of(Kind::Token).find(|token| token.text() == text)
    }

    pub(crate) fn has_token(self, text: &str) -> bool {
        self.token(text).is_some()
    }

    /// The child that follows the token `text`.
    pub(crate) fn after(self, text: &str) -> Option<Self> {
        let token = self.token(text)?;
        self.children().find(|child| child.index > token.index)
    }
}

/// The children of a node that may be missing.
pub(crate) fn children(node: Option<Node<'_>>) -> impl Iterator<Item = Node<'_>> + Clone {
    node.into_iter().flat_map(Node::children)
}
