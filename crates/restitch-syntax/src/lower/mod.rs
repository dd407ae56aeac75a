//! From a parse tree to the IR. What the grammars share is lowered here, the rest in `java` and
//! `csharp`. Any child may be missing, since errors are cut out of the tree.

mod csharp;
mod decl;
mod expr;
mod java;
mod scope;
mod stmt;
mod switch;
mod types;

use restitch_core::{Language, TextRange};
use restitch_ir::{Expr, ExprId, ExprKind, File, MethodIdx, Name, Stmt, StmtId, StmtKind, TypeIdx};

use crate::tree::Node;
use scope::Scopes;

/// Fails with the offset at which the nesting passes the limit.
pub(crate) fn lower(root: Node<'_>, file: File) -> Result<File, u32> {
    let mut lowerer = Lowerer {
        is_java: file.language() == Language::Java,
        file,
        scopes: Scopes::default(),
        namespace: Name::default(),
        owner: None,
        method: None,
        type_tests: 0,
        chain_links: 0,
        too_deep_at: None,
    };
    if lowerer.is_java {
        lowerer.java_unit(root);
    } else {
        lowerer.csharp_unit(root);
    }
    let mut file = lowerer.file;
    file.types.shrink_to_fit();
    file.fields.shrink_to_fit();
    file.methods.shrink_to_fit();
    file.locals.shrink_to_fit();
    file.stmts.shrink_to_fit();
    file.exprs.shrink_to_fit();
    file.comments.shrink_to_fit();
    lowerer.too_deep_at.map_or(Ok(file), Err)
}

struct Lowerer {
    file: File,
    is_java: bool,
    scopes: Scopes,
    namespace: Name,
    owner: Option<TypeIdx>,
    method: Option<MethodIdx>,
    /// How many `instanceof` patterns with variables have been lowered.
    type_tests: usize,
    /// The length of the `?.` chains around the current node, which nest deeper than their syntax.
    chain_links: usize,
    too_deep_at: Option<u32>,
}

impl Lowerer {
    fn push_expr(&mut self, kind: ExprKind, range: TextRange) -> ExprId {
        self.file.exprs.push(Expr { kind, range })
    }

    fn push_stmt(&mut self, kind: StmtKind, range: TextRange) -> StmtId {
        self.file.stmts.push(Stmt { kind, range })
    }

    fn owner(&self) -> TypeIdx {
        self.owner.expect("members are lowered inside a type")
    }

    fn method(&self) -> MethodIdx {
        self.method.expect("code is lowered inside a method")
    }
}

/// The name that an identifier spells.
fn name(identifier: Node<'_>) -> Name {
    let text = identifier.text();
    Name::from(text.strip_prefix('@').unwrap_or(text))
}
