//! What names suggest. They only ever silence a finding.

use super::Op;

/// Stages of a parallel stream whose functions, and those after them, need no lock.
pub(super) const ORDERED_STAGES: &[&str] =
    &["collect", "forEachOrdered", "sequential", "to", "To", "AsSequential", "Aggregate", "find"];

/// A stale value in the result of such a method harms nobody.
pub(super) fn is_descriptive(method: &str) -> bool {
    starts_with_any(&method.to_lowercase(), &["tostring", "hashcode", "gethashcode", "equals"])
}

/// Such a method prepares state for use, and holds a lock only so that it is done once.
pub(super) fn is_preparation(method: &str) -> bool {
    const VERBS: [&str; 12] = [
        "open",
        "init",
        "initialize",
        "prepare",
        "compile",
        "load",
        "create",
        "build",
        "configure",
        "ensure",
        "setup",
        "retrieve",
    ];
    split(method).next().is_some_and(|word| VERBS.contains(&word.as_str()))
}

/// Whether the name of a method, or the comment above it, says that callers hold the lock.
pub(super) fn expects_lock(method: &str, comment: &str) -> bool {
    const ENDINGS: [&str; 6] = ["Locked", "Unlocked", "NoLock", "Unsafe", "UnderLock", "Unsync"];
    const PHRASES: [&str; 8] = [
        "must hold",
        "must be held",
        "while holding",
        "lock held",
        "lock is held",
        "not thread-safe",
        "not thread safe",
        "externally synchronized",
    ];
    let comment = comment.to_lowercase();
    ENDINGS.iter().any(|ending| method.ends_with(ending))
        && !method.to_lowercase().starts_with("is")
        || PHRASES.iter().any(|phrase| comment.contains(phrase))
}

pub(super) fn speaks_of_locks(code: &str) -> bool {
    split(code).any(|word| {
        ["lock", "mutex", "acquire", "enter", "guard", "monitor"].contains(&word.as_str())
    })
}

/// Whether a method of this name takes a lock, or else releases one.
pub(super) fn lock_effect(method: &str) -> Option<bool> {
    let words: Vec<_> = split(method).collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    match has(&["unlock", "release", "exit"]) {
        true => Some(false),
        false => has(&["lock", "acquire"]).then_some(true),
    }
}

/// Whether a method of this name refuses all threads but the one that owns the object.
pub(super) fn checks_thread(method: &str) -> bool {
    const VERBS: [&str; 5] = ["verify", "check", "assert", "ensure", "require"];
    VERBS
        .iter()
        .any(|verb| method.get(..verb.len()).is_some_and(|it| it.eq_ignore_ascii_case(verb)))
        && (method == "VerifyAccess" || method.ends_with("Thread"))
}

pub(super) fn names_current_thread(code: &str) -> bool {
    let code = code.to_lowercase();
    ["currentthread", "threadid"].iter().any(|words| code.contains(words))
}

pub(super) fn is_logger(receiver: &str) -> bool {
    const WORDS: [&str; 7] = ["log", "logger", "debug", "dbg", "trace", "tracer", "diagnostics"];
    split(receiver).last().is_some_and(|word| WORDS.contains(&word.as_str()))
        || receiver.starts_with("Debug")
}

/// Losing or repeating an entry of such a map only costs time.
pub(super) fn is_cache(name: &str) -> bool {
    split(name).any(|word| word.starts_with("cache") || word.starts_with("memoi"))
}

pub(super) fn is_type_name(name: &str) -> bool {
    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
}

pub(super) fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

/// What a method of an atomic variable, or of `Interlocked`, does.
pub(super) fn atomic_op(method: &str) -> Op {
    match method {
        "get" | "sum" | "toString" | "length" | "Read" => Op::Read,
        "set" | "Write" => Op::Store,
        // Whoever chooses it knows that there is one writer.
        "lazySet" => Op::Exchange,
        _ if method.ends_with("Value") => Op::Read,
        _ if method.to_lowercase().contains("compare") => Op::Exchange,
        _ => Op::Update,
    }
}

/// The words of identifiers in `code`, in lower case.
fn split(code: &str) -> impl Iterator<Item = String> {
    let mut spaced = String::with_capacity(code.len() + 8);
    let mut after_lowercase = false;
    for letter in code.chars() {
        if letter.is_uppercase() && after_lowercase {
            spaced.push(' ');
        }
        after_lowercase = letter.is_lowercase();
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect::<Vec<_>>().into_iter()
}
