//! A method as Aroma's simplified parse tree: tokens, nested as its statements and expressions are.

use std::cmp::Reverse;
use std::sync::Arc;

use restitch_core::{Encoding, Language, SourceFile, TextRange};
use restitch_ir::{ExprKind, File, StmtKind};
use restitch_syntax::{TokenKind, tokens};
use rustc_hash::FxHashSet;

use super::Vocabulary;

/// A member parses only inside a class.
const OPENING: &str = "class C {\n";

pub(super) struct Tree<'a> {
    /// Within the method's text.
    pub(super) range: TextRange,
    pub(super) shape: Shape,
    pub(super) items: Vec<Item<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    Block,
    Statement,
    Expression,
}

pub(super) enum Item<'a> {
    Leaf(Role, &'a str),
    Tree(Tree<'a>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A keyword or a sign.
    Syntax,
    /// A standard library's name, used as a call, member or type.
    Common,
    Variable,
    /// Any other name, or a literal.
    Specific,
}

impl<'a> Tree<'a> {
    pub(super) fn parse(
        language: Language,
        code: &'a str,
        vocabulary: &Vocabulary,
    ) -> Option<Self> {
        // A rule's example is a whole file, whose imports cannot stand in a class.
        let is_import = |line: &&str| {
            line.trim().is_empty() || line.starts_with("using ") || line.starts_with("import ")
        };
        let imports: usize = code.split_inclusive('\n').take_while(is_import).map(str::len).sum();
        let text = format!("{OPENING}{}{}\n}}", " ".repeat(imports), &code[imports..]);
        let source = SourceFile::new("", language, Encoding::Utf8, text);
        let file = restitch_syntax::lower(Arc::new(source)).ok()?;
        let shift = |range: TextRange| {
            let unwrapped = |offset: u32| offset.saturating_sub(OPENING.len() as u32);
            TextRange::new(unwrapped(range.start), unwrapped(range.end))
        };
        let mut nodes: Vec<_> =
            nodes(&file).into_iter().map(|(range, shape)| (shift(range), shape)).collect();
        nodes.sort_by_key(|&(range, shape)| (range.start, Reverse(range.end), shape));
        let mut nodes = nodes.into_iter().peekable();
        let starts = |wanted: fn(&ExprKind) -> bool| -> FxHashSet<u32> {
            file.exprs
                .iter()
                .filter(|(_, expr)| wanted(&expr.kind))
                .map(|(_, expr)| shift(expr.range).start)
                .collect()
        };
        let mut variables = starts(|kind| matches!(kind, ExprKind::Local(_)));
        variables.extend(file.locals.iter().map(|(_, local)| shift(local.name_range).start));
        let bare = starts(|kind| match kind {
            ExprKind::Call(call) => call.receiver.is_none(),
            kind => matches!(kind, ExprKind::Name(_)),
        });

        let whole = TextRange::new(0, code.len() as u32);
        let mut open = vec![Self { range: whole, shape: Shape::Block, items: Vec::new() }];
        for token in tokens(language, code) {
            let (text, start) = (&code[token.range.as_usize()], token.range.start);
            close(&mut open, start);
            while let Some((range, shape)) = nodes.next_if(|(range, _)| range.start <= start) {
                open.extend((range.end > start).then(|| Self { range, shape, items: Vec::new() }));
            }
            // A bare name is the project's own, unless it is a class whose member follows.
            let is_class = text.starts_with(char::is_uppercase)
                && code[token.range.end as usize..].trim_start().starts_with('.');
            let is_own =
                bare.contains(&start) && !is_class || code[..start as usize].ends_with("this.");
            let role = match token.kind {
                TokenKind::Comment | TokenKind::Directive => continue,
                TokenKind::Keyword | TokenKind::Punctuation => Role::Syntax,
                TokenKind::Identifier if variables.contains(&start) => Role::Variable,
                TokenKind::Identifier if !is_own && vocabulary.has(language, text) => Role::Common,
                TokenKind::Identifier | TokenKind::Literal => Role::Specific,
            };
            open.last_mut()?.items.push(Item::Leaf(role, text));
        }
        close(&mut open, u32::MAX);
        open.pop()
    }
}

/// Ends the open trees, but for the root, that do not reach past `offset`.
fn close(open: &mut Vec<Tree>, offset: u32) {
    while let [.., _, last] = &open[..]
        && last.range.end <= offset
        && let Some(done) = open.pop()
    {
        open.last_mut()
            .into_iter()
            .zip([done])
            .for_each(|(parent, done)| parent.items.push(Item::Tree(done)));
    }
}

fn nodes(file: &File) -> Vec<(TextRange, Shape)> {
    let methods = file.methods.iter().map(|(_, method)| method);
    // The `e` of a lambda `x => e` is lowered as a block, but belongs to the statement around it.
    let short_lambdas =
        methods.filter(|method| method.expression_bodied && method.parent.is_some());
    let short_bodies: FxHashSet<TextRange> =
        short_lambdas.filter_map(|method| Some(file.range(method.body?))).collect();
    let statements = file.stmts.iter().map(|(_, statement)| statement);
    let statements =
        statements.filter(|statement| !short_bodies.contains(&statement.range)).map(|statement| {
            let is_block = matches!(statement.kind, StmtKind::Block(_));
            (statement.range, if is_block { Shape::Block } else { Shape::Statement })
        });
    statements.chain(file.exprs.iter().map(|(_, expr)| (expr.range, Shape::Expression))).collect()
}
