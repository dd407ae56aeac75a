mod chain;
mod decl;
mod expr;
mod member;
mod pattern;
mod stmt;
