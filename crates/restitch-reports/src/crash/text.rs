//! Gathers lines into traces.

use std::borrow::Cow;

use super::{MAX_CAUSES, MAX_FRAMES, Sink, Thrown, frame};
use crate::profile::head;

/// How many other entries of a log may stand between two frames, and before the first.
const MAX_GAP: usize = 3;
const MAX_MESSAGE_LINES: usize = 60;
const MAX_MESSAGE_BYTES: usize = 1000;
const ENDINGS: [&str; 3] = ["Exception", "Error", "Throwable"];
/// What separates the parts of a trace in XML, HTML and syslog.
const BREAKS: [&str; 10] = [
    "<![CDATA[",
    "]]>",
    "\">",
    "</",
    "<Message>",
    "<StackTrace>",
    "<br>",
    "<br/>",
    "#012",
    "\u{2028}",
];

pub(super) struct Text<'a> {
    found: Sink<'a>,
    /// The outermost first, as Java prints them. .NET's outer frames simply follow the inner ones.
    chain: Vec<Thrown>,
    /// The column of a `Suppressed:` or the like, whose frames and causes are passed over.
    aside: Option<usize>,
    /// Entries since the last that belonged to the trace.
    gap: usize,
}

impl<'a> Text<'a> {
    pub(super) fn new(found: Sink<'a>) -> Self {
        Self { found, chain: Vec::new(), aside: None, gap: 0 }
    }

    pub(super) fn read(&mut self, text: &str) {
        if !self.chain.is_empty() || may_hold_trace(text) {
            plain(text).split(['\n', '\r']).for_each(|line| self.read_line(line));
            self.gap -= usize::from(self.gap > 0 && text.trim().is_empty());
        }
    }

    /// A line or a record of the log is over.
    pub(super) fn end_entry(&mut self) {
        self.gap += 1;
        let has_frames = self.chain.last().is_some_and(|last| !last.frames.is_empty());
        if self.gap > if has_frames { MAX_GAP + 1 } else { MAX_MESSAGE_LINES } {
            self.flush();
        }
    }

    pub(super) fn flush(&mut self) {
        let chain = std::mem::take(&mut self.chain);
        self.aside = None;
        self.emit(chain.into_iter().rev().collect());
    }

    pub(super) fn emit(&mut self, chain: Vec<Thrown>) {
        if chain.iter().any(|thrown| !thrown.frames.is_empty()) {
            (self.found)(chain);
        }
    }

    /// A log may have put a whole trace on one line.
    fn read_line(&mut self, mut line: &str) {
        while let Some((frame, range)) = frame::find(line) {
            let lead = line[..range.start].trim_end();
            self.read_words(lead.strip_suffix("at").unwrap_or(lead), false);
            line = &line[range.end..];
            if self.chain.is_empty() {
                self.chain.push(Thrown::default());
            }
            let open = self.chain.last_mut().filter(|it| it.frames.len() < MAX_FRAMES);
            open.filter(|_| self.aside.is_none())
                .into_iter()
                .for_each(|it| it.frames.push(frame.clone()));
            self.gap = 0;
        }
        self.read_words(line, true);
    }

    fn read_words(&mut self, words: &str, may_be_message: bool) {
        if words.trim().is_empty() {
            return;
        }
        if let Some(count) = omitted_frames(words) {
            self.copy_omitted(count);
        }
        if let Some(column) = ["Suppressed: ", "Wrapped by: "].iter().find_map(|it| words.find(it))
        {
            self.aside = self.aside.or(Some(column)).filter(|_| !self.chain.is_empty());
            self.gap = 0;
        } else if let Some((lead, cause)) = words.split_once("Caused by: ") {
            self.aside = self.aside.filter(|&column| column > 0 && lead.len() >= column);
            header(cause).filter(|_| self.aside.is_none()).into_iter().for_each(|it| self.nest(it));
        } else {
            let mut parts = words.split("---> ");
            self.read_outermost(parts.next().unwrap_or_default(), may_be_message);
            parts.for_each(|inner| self.read_inner(inner));
        }
    }

    fn read_outermost(&mut self, words: &str, may_be_message: bool) {
        let waiting = self.chain.last_mut().filter(|last| last.frames.is_empty());
        // A message may go on for lines, and name other exceptions.
        let is_own = |new: &Thrown| {
            waiting.is_none()
                || new.exception.contains('.')
                || words.trim().starts_with(&new.exception)
        };
        match (header(words).filter(is_own), waiting) {
            (Some(new), _) => {
                self.flush();
                self.nest(new);
            }
            (None, Some(last)) if may_be_message && last.message.len() < MAX_MESSAGE_BYTES => {
                last.message = shortened(&format!("{}\n{}", last.message, words.trim()));
            }
            (None, _) => {}
        }
    }

    /// What follows .NET's `--->`: an inner exception, or the next of an aggregate.
    fn read_inner(&mut self, words: &str) {
        if self.aside.is_some() || self.chain.last().is_some_and(|last| !last.frames.is_empty()) {
            self.flush();
        }
        header(words).into_iter().for_each(|inner| self.nest(inner));
        // .NET Framework prints the first of an aggregate twice.
        self.aside = self.aside.or(words.contains("#0)").then_some(0));
    }

    fn nest(&mut self, thrown: Thrown) {
        self.chain.truncate(MAX_CAUSES - 1);
        self.chain.push(thrown);
        self.gap = 0;
    }

    fn copy_omitted(&mut self, count: usize) {
        if let ([.., outer, cause], None) = (&mut self.chain[..], self.aside) {
            let shared = &outer.frames[outer.frames.len().saturating_sub(count)..];
            cause.frames.extend(shared.iter().take(MAX_FRAMES - cause.frames.len()).cloned());
        }
        self.gap = 0;
    }
}

pub(super) fn may_hold_trace(text: &str) -> bool {
    text.contains(['(', ':']) || ENDINGS.iter().any(|ending| text.contains(ending))
}

/// Without colours and markup.
fn plain(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if text.contains('\x1b') {
        text = anstream::adapter::strip_str(&text).to_string().into();
    }
    if text.contains(['<', '>', '#', '\u{2028}']) {
        for separator in BREAKS {
            if text.contains(separator) {
                text = text.replace(separator, "\n").into();
            }
        }
    }
    if text.contains('&') {
        text = html_escape::decode_html_entities(&text).into_owned().into();
    }
    if text.contains('\u{a0}') { text.replace('\u{a0}', " ").into() } else { text }
}

/// The number in `... 12 more`, or in `... 12 common frames omitted`.
fn omitted_frames(words: &str) -> Option<usize> {
    let (count, rest) = words.split_once("... ")?.1.split_once(' ')?;
    count.parse().ok().filter(|_| rest.starts_with("more") || rest.starts_with("common"))
}

/// The exception that `words` introduce, with its message. A qualified name goes before a bare one.
pub(super) fn header(words: &str) -> Option<Thrown> {
    let is_name = |it: char| it.is_alphanumeric() || matches!(it, '.' | '_' | '$' | '+' | '`');
    let words = words.trim();
    let named = |name: &str| {
        let rest = words[name.as_ptr().addr() - words.as_ptr().addr() + name.len()..].trim_start();
        // `SqlException (0x80131904): text`
        let coded = rest.strip_prefix('(').and_then(|code| code.split_once("):"));
        let message = match coded {
            Some((_, message)) => message,
            None if rest.is_empty() || rest.starts_with(['"', ']']) => "",
            None => rest.strip_prefix(':')?,
        };
        Some(Thrown { exception: name.to_owned(), message: shortened(message), frames: Vec::new() })
    };
    let is_exception = |name: &&str| {
        ENDINGS.iter().any(|ending| name.len() > ending.len() && name.ends_with(ending))
    };
    let names = || words.split(|it| !is_name(it)).filter(is_exception);
    let qualified = || names().filter(|name| name.contains('.'));
    // A type of any name, where nothing stands before it.
    let first = words.split(|it| !is_name(it)).next().filter(|name| {
        let last = name.rsplit_once('.').map(|(_, last)| last);
        name.starts_with(char::is_alphabetic)
            && last.is_some_and(|it| it.starts_with(char::is_uppercase))
    });
    let has_ending = ENDINGS.iter().any(|ending| words.contains(ending));
    let by_ending = has_ending.then(|| qualified().chain(names()).find_map(named));
    by_ending.flatten().or_else(|| named(first?))
}

pub(super) fn shortened(message: &str) -> String {
    head(message.trim(), MAX_MESSAGE_BYTES).to_owned()
}
