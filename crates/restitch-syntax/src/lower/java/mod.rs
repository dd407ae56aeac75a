mod decl;
mod expr;
mod flow;
mod stmt;

pub(super) use flow::Condition;
