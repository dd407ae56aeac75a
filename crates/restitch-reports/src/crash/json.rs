//! Traces in JSON: as text in any field, or as lists of frames, as Sentry and Log4j write them.
//!
//! A parser would want whole, well-formed values. Logs have records that are cut off, stand after a
//! prefix or fill a gigabyte, so this follows only strings and braces.

use super::text::{self, Text};
use super::{MAX_CAUSES, MAX_FRAMES, Thrown, frame};
use crate::Frame;

const MAX_DEPTH: usize = 64;
/// An object's texts are held back until its end, which may name their exception.
const MAX_HELD_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Json {
    open: Vec<Object>,
    /// Braces that are open past the depth that is followed.
    too_deep: usize,
    /// The last line was cut short.
    goes_on: bool,
}

#[derive(Default)]
struct Object {
    /// The last part of the key being read, in lower case.
    key: String,
    kind: String,
    message: String,
    owner: String,
    method: String,
    file: Option<String>,
    line: Option<u32>,
    texts: String,
    frames: Vec<Frame>,
    /// The root cause first.
    causes: Vec<Thrown>,
}

impl Json {
    /// Where JSON starts in `line`, or goes on from the lines before.
    pub(super) fn start_in(&self, line: &str) -> Option<usize> {
        let code = line.trim();
        let is_part = code.is_empty() || code.starts_with(['"', '{', '}', ']']) || {
            let value = code.trim_end_matches(',');
            code.starts_with("[\"") || matches!(value, "[" | "null") || value.parse::<f64>().is_ok()
        };
        if self.goes_on || !self.open.is_empty() && is_part {
            return Some(0);
        }
        let brace = line.find('{')?;
        let (lead, rest) = (line[..brace].trim(), line[brace + 1..].trim_start());
        // An exception's message may quote JSON.
        let opens = rest.starts_with('"') || rest.is_empty() && matches!(lead, "" | "[");
        (opens && text::header(lead).is_none()).then_some(brace)
    }

    /// Gives back a string that `is_cut` off, to be read again with its rest.
    pub(super) fn read<'l>(&mut self, line: &'l str, is_cut: bool, text: &mut Text) -> &'l str {
        if !self.goes_on && line.starts_with("{\"") && self.open.len() == 1 && self.too_deep == 0 {
            self.close_all(text);
        }
        self.goes_on = is_cut;
        let mut rest = line;
        while let Some(at) = rest.find(['"', '{', '}']) {
            self.read_number(&rest[..at]);
            let (mark, after) = rest[at..].split_at(1);
            match (mark, string_length(&rest[at..])) {
                ("{", _) if self.open.len() == MAX_DEPTH => self.too_deep += 1,
                ("{", _) => self.open.push(Object::default()),
                ("}", _) if self.too_deep > 0 => self.too_deep -= 1,
                ("}", _) => self.close(text),
                (_, Some(length)) => {
                    let literal;
                    (literal, rest) = rest[at..].split_at(length);
                    self.read_string(literal, rest.trim_start().starts_with(':'), text);
                    continue;
                }
                (_, None) if is_cut => return &rest[at..],
                // The log has cut the record off.
                (_, None) => {
                    let literal = format!("\"{}\"", after.trim_end().trim_end_matches('\\'));
                    self.read_string(&literal, false, text);
                    self.close_all(text);
                    return "";
                }
            }
            rest = after;
        }
        self.read_number(rest);
        ""
    }

    pub(super) fn close_all(&mut self, text: &mut Text) {
        self.too_deep = 0;
        while !self.open.is_empty() {
            self.close(text);
        }
    }

    fn read_number(&mut self, between: &str) {
        if let Some(object) = self.open.last_mut().filter(|it| it.key.starts_with("line")) {
            let number = between.trim_matches(|it: char| !it.is_ascii_digit() && it != '-').parse();
            object.line = object.line.or(number.ok().filter(|&line| line > 0));
        }
    }

    fn read_string(&mut self, literal: &str, is_key: bool, text: &mut Text) {
        let Some(object) = self.open.last_mut() else { return };
        let inner = &literal[1..literal.len() - 1];
        if is_key {
            object.key = inner.rsplit('.').next().unwrap_or(inner).to_lowercase().replace('_', "");
            return;
        }
        let decoded = inner.contains('\\').then(|| serde_json::from_str::<String>(literal).ok());
        let value = decoded.as_ref().and_then(Option::as_deref).unwrap_or(inner);
        let short = || text::shortened(value);
        match object.key.as_str() {
            "type" | "name" | "exceptiontype" | "exceptionclass" | "kind" => object.kind = short(),
            "class" | "classname" | "module" | "declaringclass" => object.owner = short(),
            "method" | "methodname" | "function" => object.method = short(),
            "file" | "filename" | "abspath" => object.file = Some(short()),
            key if value.starts_with("{\"") && key != "value" => {
                let mut nested = Self::default();
                nested.read(value, false, text);
                nested.close_all(text);
            }
            key => {
                if matches!(key, "message" | "value" | "exceptionmessage") {
                    object.message = short();
                }
                if text::may_hold_trace(value) {
                    object.texts.extend([value, "\n"]);
                }
            }
        }
        if object.texts.len() > MAX_HELD_BYTES {
            text.read(&std::mem::take(&mut object.texts));
        }
    }

    fn close(&mut self, text: &mut Text) {
        let Some(mut object) = self.open.pop() else { return };
        let named = [&object.kind, &object.owner].into_iter().find_map(|it| text::header(it));
        if let Some(parent) = self.open.last_mut().filter(|it| it.lists_frames()) {
            let room = parent.frames.len() < MAX_FRAMES;
            return parent.frames.extend(object.into_frame().filter(|_| room));
        }
        if object.frames.is_empty() && object.causes.is_empty() {
            let heading = named.map(|it| format!("{}: {}\n", it.exception, object.message));
            if !object.texts.is_empty() || self.open.is_empty() {
                text.read(&(heading.unwrap_or_default() + &object.texts));
                text.end_entry();
            }
            return;
        }
        let parent = self.open.last_mut();
        match (parent, object.kind.is_empty()) {
            // Sentry's `stacktrace` holds `frames`, with the caller first.
            (Some(parent), true) if parent.key == "stacktrace" => {
                object.frames.reverse();
                parent.frames = object.frames;
            }
            (parent, _) => {
                let Object { kind: exception, message, frames, mut causes, .. } = object;
                causes.extend((!frames.is_empty()).then_some(Thrown {
                    exception,
                    message,
                    frames,
                }));
                match parent.filter(|it| matches!(&*it.key, "values" | "cause" | "innerexception"))
                {
                    Some(parent) if parent.causes.len() < MAX_CAUSES => {
                        parent.causes.extend(causes)
                    }
                    _ => text.emit(causes),
                }
            }
        }
    }
}

impl Object {
    fn lists_frames(&self) -> bool {
        matches!(&*self.key, "frames" | "extendedstacktrace" | "parsedstack")
    }

    fn into_frame(self) -> Option<Frame> {
        let signature = self.method.split('(').next()?;
        let method = signature.rsplit(' ').next().filter(|name| !name.is_empty())?;
        let is_java = self.file.as_ref().is_some_and(|file| file.ends_with(".java"));
        let frame = match (
            self.owner.is_empty() || method.trim_start_matches('.').contains('.'),
            is_java,
        ) {
            (true, _) => frame::dotnet_method(method),
            (false, true) => Frame::java(&self.owner, method),
            (false, false) => frame::dotnet_method(&format!("{}.{method}", self.owner)),
        };
        Some(Frame { file: self.file, line: self.line, ..frame })
    }
}

/// The length of the string that `code` starts with, with its quotes.
fn string_length(code: &str) -> Option<usize> {
    let mut is_escaped = false;
    let end = code.strip_prefix('"')?.bytes().position(|byte| {
        let ends = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    });
    Some(end? + 2)
}
