//! What names suggest, by the lists of `words.toml`.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use restitch_analysis::Convention;
use restitch_ir::{Call, ExprId, ExprKind, File};
use serde::Deserialize;

use crate::site::Site;

pub(super) static WORDS: LazyLock<Words> =
    LazyLock::new(|| toml::from_str(include_str!("words.toml")).expect("well-formed lists"));

type List = HashSet<String>;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) struct Words {
    first_words: FirstWords,
    any_word: AnyWord,
    pub(super) names: Names,
    pub(super) phrases: Phrases,
    pub(super) exceptions: HashMap<String, String>,
    pub(super) zeros: HashMap<String, String>,
    pub(super) collections: HashMap<String, String>,
    pub(super) empty_results: HashMap<String, String>,
    pub(super) not_found: HashMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct FirstWords {
    cleanup: List,
    mutator: List,
    getter: List,
    setter: List,
    undoing: List,
    notice: List,
    vital: List,
    fetching: List,
    preposition: List,
    computing: List,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct AnyWord {
    failure: List,
    log: List,
    refusal: List,
    prose: List,
    log_entry: List,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) struct Names {
    prints: List,
    constant_part: List,
    pub(super) piece: List,
    pub(super) size: List,
    pub(super) emptiness: List,
    pub(super) to_text: List,
    pub(super) never_throws: List,
    pub(super) lists_folder: List,
    pub(super) reads_line: List,
    pub(super) probes_folder: List,
    pub(super) reads_entry: List,
    pub(super) stores_entry: List,
    pub(super) accumulator: List,
    pub(super) takes_null: List,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) struct Phrases {
    pub(super) never_null: List,
    pub(super) gives_null: List,
    pub(super) absence: List,
}

/// The words of identifiers in `code`, in lower case.
pub(super) fn words(code: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let (mut after_lower, mut letters) = (false, code.chars().peekable());
    while let Some(letter) = letters.next() {
        let starts_word = after_lower || letters.peek().is_some_and(|next| next.is_lowercase());
        if !letter.is_alphanumeric() || (letter.is_uppercase() && starts_word) {
            words.push(String::new());
        }
        if let (true, Some(word)) = (letter.is_alphanumeric(), words.last_mut()) {
            word.extend(letter.to_lowercase());
        }
        after_lower = letter.is_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

fn starts_with_any(name: &str, list: &List) -> bool {
    words(name).first().is_some_and(|first| list.contains(first))
}

fn holds_any(code: &str, list: &List) -> bool {
    words(code).iter().any(|word| list.contains(word))
}

/// Whether `comment` holds one of the `phrases`, whatever its markup.
pub(super) fn says(comment: &str, phrases: &List) -> bool {
    let is_markup =
        |word: &String| matches!(word.as_str(), "code" | "c" | "see" | "langword" | "tt");
    let plain: Vec<_> = words(comment).into_iter().filter(|word| !is_markup(word)).collect();
    let text = format!(" {} ", plain.join(" "));
    phrases.iter().any(|phrase| text.contains(&format!(" {phrase} ")))
}

pub(super) fn is_cleanup(name: &str) -> bool {
    starts_with_any(name, &WORDS.first_words.cleanup)
}

pub(super) fn is_mutator(name: &str) -> bool {
    starts_with_any(name, &WORDS.first_words.mutator)
}

pub(super) fn is_getter(name: &str) -> bool {
    starts_with_any(name, &WORDS.first_words.getter)
}

pub(super) fn is_setter(name: &str) -> bool {
    starts_with_any(name, &WORDS.first_words.setter)
}

pub(super) fn is_notice(name: &str) -> bool {
    starts_with_any(name, &WORDS.first_words.notice)
}

pub(super) fn is_vital(name: &str) -> bool {
    starts_with_any(name, &WORDS.first_words.vital)
}

pub(super) fn is_undoing(name: &str) -> bool {
    is_cleanup(name) || starts_with_any(name, &WORDS.first_words.undoing)
}

pub(super) fn is_refusal(code: &str) -> bool {
    holds_any(code, &WORDS.any_word.refusal)
}

pub(super) fn is_prose(name: &str) -> bool {
    words(name).last().is_some_and(|last| WORDS.any_word.prose.contains(last))
}

/// Whether a call in `expr` is named for an action, as `getAndIncrement` and `getNextId` are.
pub(super) fn acts(site: &Site, expr: ExprId) -> bool {
    site.file.exprs_in(expr).into_iter().any(|step| {
        matches!(&site.file[step].kind, ExprKind::Call(call) if site.project.library().mentions(Convention::Acts, &call.name))
    })
}

/// A call that is named for its result alone.
pub(super) fn computes(site: &Site, call: &Call) -> bool {
    let is_action = [is_undoing, is_setter, is_notice, is_vital].iter().any(|is| is(&call.name));
    let is_noun = call.args.is_empty() && words(&call.name).len() == 1 && !is_action;
    (is_noun || starts_with_any(&call.name, &WORDS.first_words.computing))
        && !site.project.library().mentions(Convention::Acts, &call.name)
}

/// An event or exception that is made to be logged.
pub(super) fn is_log_entry(name: &str) -> bool {
    words(name).last().is_some_and(|last| WORDS.any_word.log_entry.contains(last))
}

/// A call that reports a failure to more than a log.
pub(super) fn reports_failure(file: &File, call: &Call) -> bool {
    holds_any(&call.name, &WORDS.any_word.failure) && !logs(file, call)
}

/// A call that writes to a log or to the console.
pub(super) fn logs(file: &File, call: &Call) -> bool {
    let is_log = |receiver| holds_any(file.text(receiver), &WORDS.any_word.log);
    call.receiver.is_some_and(is_log) || WORDS.names.prints.contains(call.name.as_str())
}

/// A call such as `Kind.LINK.value()`, which reads what a constant stands for.
pub(super) fn reads_constant(file: &File, call: &Call) -> bool {
    let is_constant = |receiver| {
        super::usage::last_name(file, receiver)
            .is_some_and(|name| !name.contains(char::is_lowercase))
    };
    call.args.is_empty()
        && WORDS.names.constant_part.contains(call.name.as_str())
        && call.receiver.is_some_and(is_constant)
}

/// What a method such as `findLastOrder` returns: `last order`. Nothing if its verb is unknown.
pub(super) fn object_of(name: &str) -> Vec<String> {
    let (all, lists) = (words(name), &WORDS.first_words);
    let verbs = all.iter().take_while(|word| lists.fetching.contains(*word)).count();
    let object = all.into_iter().skip(verbs).take_while(|word| !lists.preposition.contains(word));
    object.filter(|_| verbs > 0).collect()
}
