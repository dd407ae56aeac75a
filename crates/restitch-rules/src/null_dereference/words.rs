//! What names suggest. A guess from here only chooses between remedies that need review, or rules
//! one out.

use restitch_ir::{Call, File};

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

fn starts_with_any(name: &str, list: &str) -> bool {
    words(name).first().is_some_and(|first| list.split(' ').any(|word| word == first))
}

fn holds_any(code: &str, list: &str) -> bool {
    words(code).iter().any(|found| list.split(' ').any(|word| word == found))
}

/// A method that has nothing to do where there is no object.
pub(super) fn is_cleanup(name: &str) -> bool {
    starts_with_any(
        name,
        "close dispose release shutdown stop cancel abort abandon rollback destroy disconnect \
         terminate interrupt kill free recycle unsubscribe unregister detach clear flush",
    )
}

/// A method that adds to a collection, builder or counter.
pub(super) fn is_mutator(name: &str) -> bool {
    starts_with_any(name, "add put push offer enqueue append insert increment union")
}

pub(super) fn is_getter(name: &str) -> bool {
    starts_with_any(name, "get")
}

pub(super) fn is_setter(name: &str) -> bool {
    starts_with_any(name, "set update rename change")
}

/// A method that undoes something, given what to undo.
pub(super) fn is_undoing(name: &str) -> bool {
    is_cleanup(name) || starts_with_any(name, "delete remove return give discard unlock")
}

/// A method that tells somebody, so that there may be nothing to tell.
pub(super) fn is_notice(name: &str) -> bool {
    starts_with_any(
        name,
        "accept invoke send notify on fire raise publish emit post mail email alert remind log \
         trace debug info print println printf show display report track",
    )
}

/// A method whose silent omission lets something through, or loses money or data.
pub(super) fn is_vital(name: &str) -> bool {
    starts_with_any(
        name,
        "assert check require ensure verify validate authorize authorise authenticate demand \
         lock acquire wait await begin commit save persist store withdraw deposit debit credit \
         charge pay refund transfer reserve deduct encrypt sign",
    )
}

/// A call that reports a failure to more than a log.
pub(super) fn reports_failure(file: &File, call: &Call) -> bool {
    holds_any(&call.name, "error exception fatal fail throw exit die panic") && !logs(file, call)
}

/// A call that writes to a log or to the console.
pub(super) fn logs(file: &File, call: &Call) -> bool {
    let is_log = |receiver| holds_any(file.text(receiver), "log logger trace tracer console");
    call.receiver.is_some_and(is_log) || matches!(&*call.name, "printStackTrace" | "println")
}

/// A call such as `Kind.LINK.value()`, which reads what a constant stands for.
pub(super) fn reads_constant(file: &File, call: &Call) -> bool {
    let is_constant = |receiver| {
        super::usage::last_name(file, receiver)
            .is_some_and(|name| !name.contains(char::is_lowercase))
    };
    call.args.is_empty()
        && matches!(&*call.name, "value" | "name" | "code" | "key" | "id" | "label" | "ordinal")
        && call.receiver.is_some_and(is_constant)
}

/// A method that writes one piece of a longer text.
pub(super) fn is_piece(name: &str) -> bool {
    matches!(name, "print" | "append" | "write" | "Append" | "Write")
}

/// A test that fails open if it is taken as false.
pub(super) fn is_refusal(code: &str) -> bool {
    holds_any(
        code,
        "not no non banned blocked locked expired revoked disabled suspended denied deny invalid \
         forbidden frozen restricted blacklist blacklisted blocklist rejected unsafe guest \
         anonymous exceeded exceeds overdue failed error errors requires needs",
    )
}

/// A comment by which an author says that no null test is needed.
pub(super) fn rules_out_null(comment: &str) -> bool {
    let text = format!(" {} ", words(comment).join(" "));
    let claims = [
        " never null ",
        " never be null ",
        " cannot be null ",
        " can t be null ",
        " won t be null ",
        " no null check ",
        " null check is not ",
        " no need to check ",
    ];
    claims.iter().any(|claim| text.contains(claim))
}

/// A value that must stay out of messages.
pub(super) fn is_secret(code: &str) -> bool {
    holds_any(
        code,
        "password passwd pwd passphrase secret token credential credentials pin ssn \
         session cookie api card",
    )
}

/// What a method such as `findLastOrder` returns: `last order`. Nothing if its verb is unknown.
pub(super) fn object_of(name: &str) -> Vec<String> {
    let mut words = words(name);
    let count = words.len();
    let verbs = "get getenv find lookup look up load fetch read list resolve try poll peek select \
                 query parse create open take remove";
    while words.first().is_some_and(|word| starts_with_any(word, verbs)) {
        words.remove(0);
    }
    if words.len() == count {
        return Vec::new();
    }
    let ends = |word: &String| starts_with_any(word, "by for or as from of in with at async");
    words.truncate(words.iter().position(ends).unwrap_or(words.len()));
    words
}
