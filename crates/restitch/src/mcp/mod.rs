//! The Model Context Protocol over stdio: JSON-RPC, one message a line. A server of tools needs
//! five methods, too few to be worth the SDK and its asynchronous runtime.

mod tools;

use std::io::{BufRead, Read};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
pub(crate) use tools::Tools;

use crate::console::Console;

/// Newest first. A client of a later revision falls back on their handshake.
const REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const LONGEST_MESSAGE: u64 = 32 << 20;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

/// Reads on a thread of its own, so that pings and cancellations are heard during a build.
struct Listener {
    console: Console,
    calls: Sender<Value>,
    pending: Pending,
}

/// The ids of the tool calls that are neither answered nor cancelled.
#[derive(Clone, Default)]
struct Pending(Arc<Mutex<Vec<Value>>>);

/// Serves until the client closes `input`.
pub(crate) fn serve(
    input: impl BufRead + Send + 'static,
    console: &Console,
    tools: &mut Tools,
) -> Result<()> {
    let ((calls, queue), pending) = (mpsc::channel(), Pending::default());
    let listener = Listener { console: console.clone(), calls, pending: pending.clone() };
    let listening = std::thread::spawn(move || listener.listen(input));
    for call in queue.iter().filter(|call| pending.with(|ids| ids.contains(&call["id"]))) {
        let answer = tools.call(&call["params"]).map(tool_result);
        ensure!(!restitch_validate::process::interrupted(), "interrupted");
        if pending.remove(&call["id"]) {
            let unknown =
                || (INVALID_PARAMS, format!("there is no tool {}", call["params"]["name"]));
            respond(console, &call["id"], answer.ok_or_else(unknown))?;
        }
    }
    listening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Listener {
    fn listen(&self, mut input: impl BufRead) -> Result<()> {
        loop {
            let mut line = Vec::new();
            let read = input.by_ref().take(LONGEST_MESSAGE).read_until(b'\n', &mut line);
            let refuse = |code, message| respond(&self.console, &Value::Null, Err((code, message)));
            match read.context("cannot read standard input")? as u64 {
                0 => return Ok(()),
                LONGEST_MESSAGE if !line.ends_with(b"\n") => {
                    input.skip_until(b'\n')?;
                    refuse(
                        INVALID_REQUEST,
                        format!("a message is at most {} MB", LONGEST_MESSAGE >> 20),
                    )?;
                }
                _ if line.trim_ascii().is_empty() => {}
                _ => match serde_json::from_slice(&line) {
                    Ok(message) => self.receive(message)?,
                    Err(error) => refuse(PARSE_ERROR, error.to_string())?,
                },
            }
        }
    }

    fn receive(&self, message: Value) -> Result<()> {
        let (id, params) = (&message["id"], &message["params"]);
        let answer = match message["method"].as_str() {
            None => Err((INVALID_REQUEST, "a request is one object with a method".to_owned())),
            Some("notifications/cancelled") => {
                self.pending.remove(&params["requestId"]);
                return Ok(());
            }
            Some(_) if id.is_null() => return Ok(()),
            Some("initialize") => Ok(greeting(params)),
            Some("ping") => Ok(json!({})),
            Some("tools/list") => Ok(json!({"tools": tools::descriptions()})),
            Some("tools/call") => {
                self.pending.with(|ids| ids.push(id.clone()));
                return Ok(self.calls.send(message)?);
            }
            Some(method) => Err((METHOD_NOT_FOUND, format!("there is no method {method}"))),
        };
        respond(&self.console, id, answer)
    }
}

impl Pending {
    fn with<T>(&self, work: impl FnOnce(&mut Vec<Value>) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether it was pending.
    fn remove(&self, id: &Value) -> bool {
        self.with(|ids| ids.extract_if(.., |it| it == id).next().is_some())
    }
}

fn greeting(params: &Value) -> Value {
    let revision = REVISIONS.into_iter().find(|revision| params["protocolVersion"] == *revision);
    json!({
        "protocolVersion": revision.unwrap_or(REVISIONS[0]),
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "restitch", "version": env!("CARGO_PKG_VERSION")},
        "instructions": tools::INSTRUCTIONS,
    })
}

/// A tool's failure is a result, so that the agent reads it and can try again.
fn tool_result(answer: Result<Value>) -> Value {
    let content = |text: String| json!([{"type": "text", "text": text}]);
    match answer {
        Ok(Value::String(text)) => json!({"content": content(text), "isError": false}),
        Ok(data) => {
            let content = content(data.to_string());
            json!({"content": content, "structuredContent": data, "isError": false})
        }
        Err(error) => json!({"content": content(format!("{error:#}")), "isError": true}),
    }
}

fn respond(console: &Console, id: &Value, answer: Result<Value, (i32, String)>) -> Result<()> {
    let response = match answer {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err((code, message)) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    };
    console.print(format!("{response}\n"))
}
