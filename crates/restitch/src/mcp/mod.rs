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
    for message in queue {
        let mut answer = |message: &Value| match is_call(message) {
            true => call(message, &pending, tools),
            false => answer_at_once(message, &pending),
        };
        let response = match message.as_array() {
            Some(batch) => {
                let responses: Vec<_> = batch.iter().filter_map(answer).collect();
                (!responses.is_empty()).then(|| responses.into())
            }
            None => answer(&message),
        };
        ensure!(!restitch_validate::process::interrupted(), "interrupted");
        send(console, response)?;
    }
    listening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Listener {
    fn listen(&self, mut input: impl BufRead) -> Result<()> {
        loop {
            let mut line = Vec::new();
            let read = input.by_ref().take(LONGEST_MESSAGE).read_until(b'\n', &mut line);
            let refuse = |code, message| {
                send(&self.console, Some(response(&Value::Null, Err((code, message)))))
            };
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

    /// Tool calls wait their turn, and so does a batch, whose responses go out together.
    fn receive(&self, message: Value) -> Result<()> {
        let messages = match message.as_array() {
            Some(batch) if !batch.is_empty() => &batch[..],
            _ if is_call(&message) => std::slice::from_ref(&message),
            _ => return send(&self.console, answer_at_once(&message, &self.pending)),
        };
        let calls = messages.iter().filter(|message| is_call(message));
        self.pending.with(|ids| ids.extend(calls.map(|call| call["id"].clone())));
        Ok(self.calls.send(message)?)
    }
}

fn is_call(message: &Value) -> bool {
    message["method"] == "tools/call" && !message["id"].is_null()
}

/// `None` if it was cancelled.
fn call(message: &Value, pending: &Pending, tools: &mut Tools) -> Option<Value> {
    let (id, params) = (&message["id"], &message["params"]);
    if !pending.with(|ids| ids.contains(id)) || restitch_validate::process::interrupted() {
        return None;
    }
    let answer = tools.call(params).map(tool_result);
    let unknown = || (INVALID_PARAMS, format!("there is no tool {}", params["name"]));
    pending.remove(id).then(|| response(id, answer.ok_or_else(unknown)))
}

/// The response to any message but a tool call. A notification gets none.
fn answer_at_once(message: &Value, pending: &Pending) -> Option<Value> {
    let (id, params) = (&message["id"], &message["params"]);
    let answer = match message["method"].as_str() {
        None => Err((INVALID_REQUEST, "a request is an object with a method".to_owned())),
        Some("notifications/cancelled") => {
            pending.remove(&params["requestId"]);
            return None;
        }
        Some(_) if id.is_null() => return None,
        Some("initialize") => Ok(greeting(params)),
        Some("ping") => Ok(json!({})),
        Some("tools/list") => Ok(json!({"tools": tools::descriptions()})),
        Some(method) => Err((METHOD_NOT_FOUND, format!("there is no method {method}"))),
    };
    Some(response(id, answer))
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

fn response(id: &Value, answer: Result<Value, (i32, String)>) -> Value {
    match answer {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err((code, message)) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    }
}

fn send(console: &Console, response: Option<Value>) -> Result<()> {
    response.map_or(Ok(()), |response| console.print(format!("{response}\n")))
}
