//! What an exception's type and message say about its cause.

use super::Thrown;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    Null(NullClue),
    ChangeDuringIteration,
    UseAfterClose,
    Other,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NullClue {
    pub value: Option<NullValue>,
    /// The method or field that was wanted of the null.
    pub member: Option<String>,
    /// A method refused the null, rather than used it.
    pub is_refused: bool,
}

/// What was null, by the last part of its expression.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum NullValue {
    Named(String),
    ResultOf(String),
    Element,
    /// `<local4>`, from a class that was compiled without the names of variables.
    UnnamedVariable,
    /// The parameter of the method that threw.
    Parameter(String),
}

impl Thrown {
    pub fn failure(&self) -> Failure {
        let text = self.message.lines().next().unwrap_or_default().to_lowercase();
        let says = |words: &[&str]| words.iter().any(|it| text.contains(it));
        // The message is translated, and the frame is not.
        let is_in = |methods: &[&str]| {
            let top = self.frames.iter().take(3).filter(|it| it.owner.starts_with("System."));
            top.into_iter().any(|frame| methods.iter().any(|it| frame.method.contains(it)))
        };
        match self.name() {
            "NullPointerException" | "NullReferenceException" => {
                Failure::Null(helpful(&self.message))
            }
            "ArgumentNullException" => Failure::Null(refusal(parameter(&self.message))),
            "IllegalArgumentException"
                if says(&["not be null", "is null", "null input", "== null"]) =>
            {
                Failure::Null(refusal(None))
            }
            "InvalidOperationException"
                if says(&["nullable object must"]) || is_in(&["InvalidOperation_NoValue"]) =>
            {
                Failure::Null(NullClue { member: Some("Value".to_owned()), ..NullClue::default() })
            }
            "ConcurrentModificationException" => Failure::ChangeDuringIteration,
            "InvalidOperationException"
                if says(&["collection was modified"])
                    || is_in(&["EnumFailedVersion", "MoveNextRare"]) =>
            {
                Failure::ChangeDuringIteration
            }
            "ObjectDisposedException" | "ClosedChannelException" => Failure::UseAfterClose,
            _ if says(&CLOSED) => Failure::UseAfterClose,
            _ => Failure::Other,
        }
    }
}

const CLOSED: [&str; 9] = [
    "stream closed",
    "scanner closed",
    "file closed",
    "is closed",
    "already closed",
    "has been closed",
    "after resultset closed",
    "stream was not readable",
    "stream was not writable",
];

fn refusal(parameter: Option<&str>) -> NullClue {
    let value = parameter.map(|name| NullValue::Parameter(name.to_owned()));
    NullClue { value, member: None, is_refused: true }
}

/// From `(Parameter 'key')`, or from a second line such as `Parameter name: key`.
fn parameter(message: &str) -> Option<&str> {
    let quoted = message.split_once(" '").and_then(|(_, rest)| Some(rest.split_once("')")?.0));
    quoted.or_else(|| Some(message.lines().nth(1)?.rsplit_once(": ")?.1.trim()))
}

/// Reads `Cannot invoke "String.length()" because "this.name" is null`, and Android's
/// `Attempt to invoke virtual method 'int java.lang.String.length()' on a null object reference`.
fn helpful(message: &str) -> NullClue {
    // CSV doubles the quotes, and a log may have escaped them.
    let message = message.replace("\"\"", "\"").replace("\\\"", "\"");
    if !message.starts_with("Cannot ") && !message.starts_with("Attempt to ") {
        return NullClue::default();
    }
    let (action, cause) = message.split_once(" because ").unwrap_or((&message, ""));
    let value = quoted(cause).map(|code| match last_name(code) {
        _ if code.ends_with(']') => NullValue::Element,
        name if code.ends_with(')') => NullValue::ResultOf(name),
        name if name.starts_with('<') => NullValue::UnnamedVariable,
        name => NullValue::Named(name.trim_start_matches("val$").to_owned()),
    });
    let member = quoted(action).map(last_name).filter(|_| !action.contains("array"));
    NullClue { value, member, is_refused: false }
}

fn quoted(text: &str) -> Option<&str> {
    text.split(['"', '\'']).nth(1)
}

fn last_name(code: &str) -> String {
    let called = code.rsplit_once('(').filter(|_| code.ends_with(')')).map_or(code, |it| it.0);
    called.rsplit('.').next().unwrap_or(called).to_owned()
}
