//! The parts of the protocol's messages that the server reads.

use lsp_server::RequestId;
use restitch_core::{SourceFile, TextRange};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// From 0, in UTF-16 units.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) line: u32,
    character: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Range {
    pub(crate) start: Position,
    pub(crate) end: Position,
}

impl Range {
    pub(crate) fn of(source: &SourceFile, range: TextRange) -> Self {
        let position =
            |at| Position { line: source.line_of(at) - 1, character: source.column_of(at) - 1 };
        Self { start: position(range.start), end: position(range.end) }
    }
}

/// What the editor can do, of what not all can.
#[derive(Clone, Copy)]
pub(crate) struct Abilities {
    pub(crate) watches_files: bool,
    pub(crate) checks_versions: bool,
    pub(crate) shows_disabled_actions: bool,
}

impl Abilities {
    pub(crate) fn of(initialize: &Value) -> Self {
        let has = |path| initialize["capabilities"].pointer(path) == Some(&Value::Bool(true));
        Self {
            watches_files: has("/workspace/didChangeWatchedFiles/dynamicRegistration"),
            checks_versions: has("/workspace/workspaceEdit/documentChanges"),
            shows_disabled_actions: has("/textDocument/codeAction/disabledSupport"),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Resource {
    pub(crate) uri: String,
}

#[derive(Deserialize)]
pub(crate) struct Versioned {
    pub(crate) uri: String,
    pub(crate) version: i32,
}

#[derive(Deserialize)]
pub(crate) struct Item {
    pub(crate) uri: String,
    pub(crate) version: i32,
    pub(crate) text: String,
}

/// `didOpen`, `didSave` and `didClose`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct About<Document> {
    pub(crate) text_document: Document,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DidChange {
    pub(crate) text_document: Versioned,
    pub(crate) content_changes: Vec<WholeText>,
}

#[derive(Deserialize)]
pub(crate) struct WholeText {
    pub(crate) text: String,
}

#[derive(Deserialize)]
pub(crate) struct DidChangeWatchedFiles {
    pub(crate) changes: Vec<Resource>,
}

#[derive(Deserialize)]
pub(crate) struct Cancel {
    pub(crate) id: RequestId,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CodeActions {
    pub(crate) text_document: Resource,
    pub(crate) range: Range,
    #[serde(default)]
    pub(crate) context: ActionContext,
}

#[derive(Default, Deserialize)]
pub(crate) struct ActionContext {
    /// The kinds that are asked for.
    pub(crate) only: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(crate) struct ExecuteCommand {
    pub(crate) command: String,
    pub(crate) arguments: (Suppress,),
}

/// The argument of the one command.
#[derive(Serialize, Deserialize)]
pub(crate) struct Suppress {
    pub(crate) uri: String,
    pub(crate) fingerprint: String,
    /// An editor that can ask for a line of text adds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}
