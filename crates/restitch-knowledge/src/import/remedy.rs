//! Telling a fix from a commit after which a report merely vanished.

use restitch_core::{Kind, Language};

use crate::{Entry, code_words};

const NULL_HELPERS: [&str; 9] = [
    "requireNonNull",
    "checkNotNull",
    "notNull",
    "nonNull",
    "isNull",
    "ofNullable",
    "IsNullOrEmpty",
    "IsNullOrWhiteSpace",
    "ThrowIfNull",
];
const RELEASES: [&str; 9] = [
    "close",
    "closeQuietly",
    "disconnect",
    "destroy",
    "Close",
    "Dispose",
    "DisposeAsync",
    "using",
    "finally",
];
const LOCKS: [&str; 9] = [
    "synchronized",
    "lock",
    "readLock",
    "writeLock",
    "Monitor",
    "Interlocked",
    "Volatile",
    "compareAndSet",
    "incrementAndGet",
];

pub(super) fn is_fix(entry: &Entry, file_before: &str) -> bool {
    let before = code_words(entry.language, &entry.before);
    let after = code_words(entry.language, &entry.after);
    // The data set sometimes pairs a method with an untouched neighbour.
    if before == after
        || name_of(&before) != name_of(&after)
        || file_before.contains(entry.after.trim())
    {
        return false;
    }
    let gains = |count: &dyn Fn(&[&str]) -> usize| count(&after) > count(&before);
    let gains_any = |names: &[&str]| names.iter().any(|name| gains(&|words| runs(words, &[name])));
    match entry.kind {
        Kind::Null => {
            let suspects = suspects(entry.language, &entry.message, &after);
            gains(&|words| null_guards(words, &suspects))
        }
        Kind::Leak => gains_any(&RELEASES) || gains(&|words| runs(words, &["try", "("])),
        Kind::Race => gains_any(&LOCKS),
        Kind::Perf | Kind::Other => true,
    }
}

/// The word before the first parenthesis that is not an annotation's or an attribute's.
fn name_of<'a>(words: &[&'a str]) -> Option<&'a str> {
    let mut brackets = 0;
    (1..words.len()).find_map(|at| {
        brackets += i32::from(words[at - 1] == "[") - i32::from(words[at - 1] == "]");
        let is_annotation = at >= 2 && words[at - 2] == "@";
        (words[at] == "(" && brackets == 0 && !is_annotation).then_some(words[at - 1])
    })
}

fn runs(words: &[&str], run: &[&str]) -> usize {
    words.windows(run.len()).filter(|window| *window == run).count()
}

/// The names in the first quotation of Infer's message, and the variables that they are stored in.
fn suspects<'a>(language: Language, message: &'a str, method: &[&'a str]) -> Vec<&'a str> {
    let quoted = message.split('`').skip(1).find(|part| !part.is_empty()).unwrap_or_default();
    let mut names = code_words(language, quoted);
    names.retain(|word| word.starts_with(|c: char| c.is_alphabetic() || c == '_'));
    let stores = method.split(|word| *word == ";").filter_map(|statement| {
        let at = statement.iter().position(|word| *word == "=")?;
        statement[at..].contains(names.last()?).then_some(*statement.get(at.checked_sub(1)?)?)
    });
    let stores: Vec<&str> = stores.collect();
    names.extend(stores);
    names
}

/// How many tests for null stand within a few words of one of `suspects`.
fn null_guards(words: &[&str], suspects: &[&str]) -> usize {
    let is_comparison = |at: usize| matches!(words.get(at), Some(&("==" | "!=" | "is" | "not")));
    let is_guard = |at: usize| match words[at] {
        "null" => is_comparison(at + 1) || is_comparison(at.wrapping_sub(1)),
        "?." | "??" | "??=" => true,
        word => NULL_HELPERS.contains(&word),
    };
    let is_near_suspect = |at: usize| {
        let mut around = words[at.saturating_sub(6)..words.len().min(at + 4)].iter();
        suspects.is_empty() || around.any(|word| suspects.contains(word))
    };
    (0..words.len()).filter(|&at| is_guard(at) && is_near_suspect(at)).count()
}
