//! The order of work. Every message is read before any step is taken, so that work which a later
//! edit or a cancellation makes stale is never started, and its result never sent.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use crossbeam_channel::RecvTimeoutError;
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, RequestId, Response};
use restitch_engine::guarded;
use serde_json::{Value, from_value, json};

use crate::Settings;
use crate::actions::{QUICK_FIX, SUPPRESS};
use crate::protocol::{
    Abilities, About, Cancel, CodeActions, DidChange, DidChangeWatchedFiles, ExecuteCommand, Item,
    Range, Resource, Suppress,
};
use crate::workspace::{View, Workspace};

/// Findings wait for a pause of this length in the typing.
const PAUSE: Duration = Duration::from_millis(100);
/// How long the reader may take to hand over a message that has arrived.
const HANDOVER: Duration = Duration::from_millis(2);

const WATCHED: [&str; 2] =
    ["**/*.{java,cs,toml,csproj,props,gradle,kts}", "**/{pom.xml,.editorconfig,*baseline*}"];
/// The protocol can ask the user for a choice, but not for a text.
const REASONS: [&str; 3] = ["this cannot happen", "this is intended", "the risk is accepted"];
const WHOLE_TEXT: u8 = 1;
const ERROR: u8 = 1;
const INFO: u8 = 3;

struct Server {
    connection: Connection,
    abilities: Abilities,
    workspace: Workspace,
    waiting: VecDeque<Task>,
    /// The suppressions for whose reasons the user has been asked.
    questions: HashMap<RequestId, Suppress>,
    requests_sent: i32,
    last_edit: Instant,
    /// Not repeated at each keystroke.
    last_error: String,
    is_shut_down: bool,
}

struct Task {
    /// `None` if the editor waits for no answer.
    id: Option<RequestId>,
    uri: String,
    work: Work,
}

enum Work {
    Actions(Range),
    Suppress { fingerprint: String, reason: String },
}

/// Returns whether the editor asked for a shutdown before it left.
pub(crate) fn run(connection: Connection, settings: Settings) -> Result<bool> {
    let (id, initialize) = connection.initialize_start()?;
    let capabilities = json!({
        "textDocumentSync": {"openClose": true, "change": WHOLE_TEXT, "save": true},
        "codeActionProvider": {"codeActionKinds": [QUICK_FIX]},
        "executeCommandProvider": {"commands": [SUPPRESS]},
    });
    let about = json!({"name": "restitch", "version": env!("CARGO_PKG_VERSION")});
    connection.initialize_finish(id, json!({"capabilities": capabilities, "serverInfo": about}))?;
    let mut server = Server::new(connection, Abilities::of(&initialize), settings);
    server.run();
    Ok(server.is_shut_down)
}

impl Server {
    fn new(connection: Connection, abilities: Abilities, settings: Settings) -> Self {
        Self {
            connection,
            abilities,
            workspace: Workspace::new(settings),
            waiting: VecDeque::new(),
            questions: HashMap::new(),
            requests_sent: 0,
            last_edit: Instant::now(),
            last_error: String::new(),
            is_shut_down: false,
        }
    }

    fn run(&mut self) {
        if self.abilities.watches_files {
            let watchers = WATCHED.map(|pattern| json!({"globPattern": pattern}));
            let method = "workspace/didChangeWatchedFiles";
            let watch =
                json!({"id": method, "method": method, "registerOptions": {"watchers": watchers}});
            self.ask("client/registerCapability", json!({"registrations": [watch]}));
        }
        loop {
            match self.connection.receiver.recv_timeout(self.patience()) {
                Ok(Message::Notification(it)) if it.method == "exit" => return,
                Ok(message) => self.receive(message),
                Err(RecvTimeoutError::Timeout) => self.step(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// How long to wait for a message before the next step.
    fn patience(&self) -> Duration {
        match (self.waiting.is_empty(), self.workspace.outdated()) {
            _ if self.is_shut_down => Duration::MAX,
            (false, _) => HANDOVER,
            (true, Some(_)) => PAUSE.saturating_sub(self.last_edit.elapsed()).max(HANDOVER),
            (true, None) => Duration::MAX,
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Request(request) => {
                let id = request.id.clone();
                if let Err(error) = self.take_request(request) {
                    self.refuse(id, ErrorCode::InvalidParams, &error.to_string());
                }
            }
            Message::Notification(Notification { method, params }) => {
                if let Err(error) = self.take_notification(&method, params) {
                    self.show_error(format!("cannot read `{method}`: {error}"));
                }
            }
            Message::Response(Response { id, response_result }) => {
                let reason = response_result.ok().and_then(|it| Some(it["title"].as_str()?.into()));
                if let Some((question, reason)) = self.questions.remove(&id).zip(reason) {
                    let work = Work::Suppress { fingerprint: question.fingerprint, reason };
                    self.waiting.push_back(Task { id: None, uri: question.uri, work });
                }
            }
        }
    }

    fn take_request(&mut self, Request { id, method, params }: Request) -> Result<()> {
        match method.as_str() {
            _ if self.is_shut_down => self.refuse(id, ErrorCode::InvalidRequest, "shut down"),
            "shutdown" => {
                self.abandon(|_| true, ErrorCode::RequestCanceled);
                self.is_shut_down = true;
                self.send(Response::new_ok(id, ()));
            }
            "textDocument/codeAction" => {
                let CodeActions { text_document: Resource { uri }, range, context } =
                    from_value(params)?;
                let is_wanted = context.only.is_none_or(|all| all.iter().any(|it| it == QUICK_FIX));
                match is_wanted && self.workspace.version(&uri).is_some() {
                    true => self.waiting.push_back(Task {
                        id: Some(id),
                        uri,
                        work: Work::Actions(range),
                    }),
                    false => self.send(Response::new_ok(id, json!([]))),
                }
            }
            "workspace/executeCommand" => {
                let ExecuteCommand { command, arguments: (suppress,) } = from_value(params)?;
                ensure!(command == SUPPRESS, "there is no command `{command}`");
                self.send(Response::new_ok(id, ()));
                self.start_suppressing(suppress);
            }
            _ => self.refuse(id, ErrorCode::MethodNotFound, &format!("no method `{method}`")),
        }
        Ok(())
    }

    fn take_notification(&mut self, method: &str, params: Value) -> Result<()> {
        match method {
            "textDocument/didOpen" => {
                let About { text_document: Item { uri, version, text } } = from_value(params)?;
                self.workspace.open(uri, version, text);
            }
            "textDocument/didChange" => {
                let DidChange { text_document: document, mut content_changes } =
                    from_value(params)?;
                if let Some(whole) = content_changes.pop() {
                    self.workspace.change(&document.uri, document.version, whole.text);
                }
                self.last_edit = Instant::now();
                // Their ranges are in the old text.
                let is_stale = |it: &Task| it.id.is_some() && it.uri == document.uri;
                self.abandon(is_stale, ErrorCode::ContentModified);
            }
            "textDocument/didSave" if !self.abilities.watches_files => self.workspace.reread(),
            "textDocument/didClose" => {
                let About { text_document: Resource { uri } } = from_value(params)?;
                self.workspace.close(&uri);
                self.abandon(|task| task.uri == uri, ErrorCode::ContentModified);
                self.publish(&uri, Vec::new());
            }
            "workspace/didChangeWatchedFiles" => {
                let DidChangeWatchedFiles { changes } = from_value(params)?;
                changes.iter().for_each(|change| self.workspace.notice(&change.uri));
                self.last_edit = Instant::now();
            }
            "$/cancelRequest" => {
                let Cancel { id } = from_value(params)?;
                self.abandon(|task| task.id.as_ref() == Some(&id), ErrorCode::RequestCanceled);
            }
            _ => {}
        }
        Ok(())
    }

    fn start_suppressing(&mut self, suppress: Suppress) {
        if let Some(reason) = suppress.reason {
            let work = Work::Suppress { fingerprint: suppress.fingerprint, reason };
            return self.waiting.push_back(Task { id: None, uri: suppress.uri, work });
        }
        let actions = REASONS.map(|reason| json!({"title": reason}));
        let question = json!({"type": INFO, "message": "Why suppress it?", "actions": actions});
        let id = self.ask("window/showMessageRequest", question);
        self.questions.insert(id, suppress);
    }

    /// Analyses, answers or publishes. The analysis is a step of its own, since it may take long.
    fn step(&mut self) {
        let asked = self.waiting.front().map(|task| task.uri.clone());
        let Some(uri) = asked.or_else(|| self.workspace.outdated()) else { return };
        if !self.workspace.is_analysed(&uri) && self.with_view(&uri, |_| Ok(())).is_some() {
            return;
        }
        let abilities = self.abilities;
        match self.waiting.pop_front() {
            Some(Task { id, work: Work::Actions(range), .. }) => {
                let actions = self.with_view(&uri, |view| view.actions(range, abilities));
                id.into_iter().for_each(|id| self.send(Response::new_ok(id, &actions)));
            }
            Some(Task { work: Work::Suppress { fingerprint, reason }, .. }) => {
                let edit =
                    self.with_view(&uri, |it| it.suppression(&fingerprint, &reason, abilities));
                if let Some(edit) = edit {
                    self.ask("workspace/applyEdit", json!({"label": "Suppress", "edit": edit}));
                }
            }
            None => {
                let diagnostics = self.with_view(&uri, |view| view.diagnostics());
                self.publish(&uri, diagnostics.unwrap_or_default());
                self.workspace.mark_published(&uri);
            }
        }
    }

    /// `None` after a failure, which the user is shown.
    fn with_view<T>(&mut self, uri: &str, work: impl FnOnce(&View) -> Result<T>) -> Option<T> {
        let result = guarded(|| work(&self.workspace.view(uri)?));
        let result = result.unwrap_or_else(|panic| Err(anyhow!(panic)));
        result.map_err(|error| self.show_error(format!("{error:#}"))).ok()
    }

    fn abandon(&mut self, is_stale: impl Fn(&Task) -> bool, code: ErrorCode) {
        let stale: VecDeque<_>;
        (stale, self.waiting) = std::mem::take(&mut self.waiting).into_iter().partition(is_stale);
        for id in stale.into_iter().filter_map(|task| task.id) {
            self.refuse(id, code, "the request is out of date");
        }
    }

    fn publish(&self, uri: &str, diagnostics: Vec<Value>) {
        let mut params = json!({"uri": uri, "diagnostics": diagnostics});
        self.workspace.version(uri).into_iter().for_each(|it| params["version"] = json!(it));
        self.send(Notification::new("textDocument/publishDiagnostics".into(), params));
    }

    fn show_error(&mut self, error: String) {
        if error != self.last_error {
            let params = json!({"type": ERROR, "message": format!("restitch: {error}")});
            self.send(Notification::new("window/showMessage".into(), params));
            self.last_error = error;
        }
    }

    fn ask(&mut self, method: &str, params: Value) -> RequestId {
        self.requests_sent += 1;
        self.send(Request::new(self.requests_sent.into(), method.into(), params));
        self.requests_sent.into()
    }

    fn refuse(&self, id: RequestId, code: ErrorCode, reason: &str) {
        self.send(Response::new_err(id, code as i32, reason.into()));
    }

    /// If the editor is gone, the next read tells.
    fn send(&self, message: impl Into<Message>) {
        self.connection.sender.send(message.into()).ok();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    struct Deaf;

    impl restitch_pipeline::Observer for Deaf {
        fn status(&self, _: &str) {}
        fn progress(&self, _: &str) {}
        fn note(&self, _: &str) {}
        fn warn(&self, _: &str) {}
    }

    /// All messages are queued before the server starts, so no timing decides what is stale.
    #[test]
    fn stale_work_is_not_done() {
        let folder = restitch_testkit::project(&[("A.java", "")]);
        let uri = crate::uri::of_path(&folder.path().join("A.java"));
        let fault = "class A { int f() { String s = null; return s.length(); } }";
        let (connection, editor) = Connection::memory();
        let tell = |method: &str, params| {
            editor.sender.send(Notification::new(method.into(), params).into()).unwrap();
        };
        let request = |id: i32| {
            let start = json!({"line": 0, "character": 0});
            let params =
                json!({"textDocument": {"uri": uri}, "range": {"start": start, "end": start}});
            let request = Request::new(id.into(), "textDocument/codeAction".into(), params);
            editor.sender.send(request.into()).unwrap();
        };
        tell(
            "textDocument/didOpen",
            json!({"textDocument": {"uri": uri, "version": 1, "text": ""}}),
        );
        request(1);
        for (version, text) in [(2, "class A {"), (3, fault)] {
            let document = json!({"uri": uri, "version": version});
            tell(
                "textDocument/didChange",
                json!({"textDocument": document, "contentChanges": [{"text": text}]}),
            );
        }
        request(2);
        tell("$/cancelRequest", json!({"id": 2}));

        let settings =
            Settings { config: None, min_confidence: None, cache: None, observer: Arc::new(Deaf) };
        let server = std::thread::spawn(|| {
            Server::new(connection, Abilities::of(&Value::Null), settings).run();
        });
        let sent: Vec<_> = editor.receiver.iter().take(3).map(|it| json!(it)).collect();
        assert_eq!(sent[0]["error"]["code"], ErrorCode::ContentModified as i32);
        assert_eq!(sent[1]["error"]["code"], ErrorCode::RequestCanceled as i32);
        assert_eq!(sent[2]["params"]["version"], 3);
        assert_eq!(sent[2]["params"]["diagnostics"][0]["code"], "null-dereference");
        tell("exit", Value::Null);
        server.join().unwrap();
        assert!(editor.receiver.try_recv().is_err());
    }
}
