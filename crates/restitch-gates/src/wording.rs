//! Code inside messages.

/// Code on one line. It is whole; [`abridged`] cuts it for a message.
pub(crate) fn one_line(code: &str) -> String {
    code.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `message` with the code between its backticks cut to a length that can be read.
pub(crate) fn abridged(message: &str) -> String {
    const LONGEST: usize = 60;
    let cut = |(at, part): (usize, &str)| match part.char_indices().nth(LONGEST) {
        Some((end, _)) if at % 2 == 1 => format!("{}...", &part[..end]),
        _ => part.to_owned(),
    };
    message.split('`').enumerate().map(cut).collect::<Vec<_>>().join("`")
}

/// "a, b, c and 2 more", each once; `None` for nothing.
pub(crate) fn listed(items: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    const MOST: usize = 3;
    let mut all = Vec::new();
    for item in items.into_iter().map(|it| it.to_string()) {
        if !all.contains(&item) {
            all.push(item);
        }
    }
    match all.len() {
        0 => None,
        count if count > MOST => {
            Some(format!("{} and {} more", all[..MOST].join(", "), count - MOST))
        }
        _ => Some(all.join(", ")),
    }
}
