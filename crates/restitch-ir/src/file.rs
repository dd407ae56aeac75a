use std::ops::Index;
use std::sync::Arc;

use restitch_core::{Encoding, Language, SourceFile, TextRange};
use serde::{Deserialize, Serialize};

use crate::lookup::Indexes;
use crate::{
    Arena, Expr, ExprId, ExprKind, FieldDecl, Idx, Import, Local, MethodDecl, MethodIdx, Node,
    Stmt, TypeDecl, UnaryOp,
};

/// One source file. Index it with any of its ids: `file[expr]`, `file[method]`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    /// Whoever stores a file keeps its source apart, and puts it back.
    #[serde(skip, default = "no_source")]
    pub source: Arc<SourceFile>,
    pub imports: Vec<Import>,
    pub types: Arena<TypeDecl>,
    pub fields: Arena<FieldDecl>,
    pub methods: Arena<MethodDecl>,
    pub locals: Arena<Local>,
    pub stmts: Arena<Stmt>,
    pub exprs: Arena<Expr>,
    /// In source order, as are the lists below.
    pub comments: Vec<TextRange>,
    /// C# preprocessor lines, without their endings.
    pub directives: Vec<TextRange>,
    /// The text of `#if` branches that were not read.
    pub inactive: Vec<TextRange>,
    pub syntax_errors: Vec<TextRange>,
    #[serde(skip)]
    pub(crate) indexes: Indexes,
}

impl File {
    pub fn empty(source: Arc<SourceFile>) -> Self {
        Self {
            source,
            imports: Vec::new(),
            types: Arena::default(),
            fields: Arena::default(),
            methods: Arena::default(),
            locals: Arena::default(),
            stmts: Arena::default(),
            exprs: Arena::default(),
            comments: Vec::new(),
            directives: Vec::new(),
            inactive: Vec::new(),
            syntax_errors: Vec::new(),
            indexes: Indexes::default(),
        }
    }

    pub fn path(&self) -> &str {
        self.source.path()
    }

    pub fn language(&self) -> Language {
        self.source.language()
    }

    pub fn range(&self, node: impl Into<Node>) -> TextRange {
        match node.into() {
            Node::Expr(expr) => self[expr].range,
            Node::Stmt(stmt) => self[stmt].range,
        }
    }

    pub fn text(&self, node: impl Into<Node>) -> &str {
        self.source.slice(self.range(node))
    }

    /// `expr` without the parentheses and `!` assertions around it.
    pub fn peel(&self, mut expr: ExprId) -> ExprId {
        while let ExprKind::Paren(inner)
        | ExprKind::Unary { op: UnaryOp::AssertNotNull, operand: inner } = self[expr].kind
        {
            expr = inner;
        }
        expr
    }

    /// The member of a type that `method` is, or is a lambda or local function of.
    pub fn member_of(&self, mut method: MethodIdx) -> MethodIdx {
        while let Some(parent) = self[method].parent {
            method = parent;
        }
        method
    }

    /// `Type.method` or `Type` around `range`, by their nearest names; empty outside any type.
    pub fn scope_name(&self, range: TextRange) -> String {
        let Some(mut owner) = self.type_at(range) else {
            return String::new();
        };
        while let (true, Some(outer)) = (self[owner].name.is_empty(), self[owner].outer) {
            owner = outer;
        }
        match self.method_at(range).map(|method| self[self.member_of(method)].name) {
            Some(member) if !member.is_empty() => format!("{}.{member}", self[owner].name),
            _ => self[owner].name.to_string(),
        }
    }
}

fn no_source() -> Arc<SourceFile> {
    Arc::new(SourceFile::new("", Language::Java, Encoding::Utf8, String::new()))
}

macro_rules! index_by {
    ($($item:ty => $arena:ident),*) => {$(
        impl Index<Idx<$item>> for File {
            type Output = $item;

            #[inline]
            fn index(&self, id: Idx<$item>) -> &$item {
                &self.$arena[id]
            }
        }
    )*};
}

index_by!(
    TypeDecl => types, FieldDecl => fields, MethodDecl => methods,
    Local => locals, Stmt => stmts, Expr => exprs
);
