//! One module for each command: its own flags, and what it does.

pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod doctor;
pub(crate) mod eval;
pub(crate) mod fix;
pub(crate) mod kb;
pub(crate) mod lsp;
pub(crate) mod mcp;
pub(crate) mod prompt;
pub(crate) mod review;
pub(crate) mod rules;
pub(crate) mod verify;
