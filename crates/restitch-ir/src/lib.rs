//! One representation of Java and C#: declarations, and bodies as trees that keep their source
//! ranges. It knows no grammar, and nothing outside the one file.

mod arena;
mod decl;
mod derived;
mod expr;
mod file;
mod lookup;
mod stmt;
mod walk;

pub use arena::{Arena, Idx};
pub use decl::*;
pub use derived::Derived;
pub use expr::*;
pub use file::File;
pub use stmt::*;
pub use walk::{Node, Parents};

/// An interned identifier or dotted name. C#'s `@` prefix is not part of it.
pub type Name = ustr::Ustr;

/// What constructors are called wherever methods are looked up by name, as in Java's `List::new`.
pub const CONSTRUCTOR: &str = "new";

pub type TypeIdx = Idx<TypeDecl>;
pub type MethodIdx = Idx<MethodDecl>;
pub type FieldIdx = Idx<FieldDecl>;
pub type LocalId = Idx<Local>;
pub type ExprId = Idx<Expr>;
pub type StmtId = Idx<Stmt>;
