//! A seeded mutation fuzzer. `RESTITCH_FUZZ=N` runs N times as many rounds, and
//! `RESTITCH_FUZZ_SEED=N` starts at round N.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, fs, thread};

pub use fastrand::Rng;

const EDGE_NUMBERS: [&str; 9] =
    ["0", "1", "-1", "255", "65536", "2147483647", "4294967295", "9223372036854775807", "1e308"];
const ODD_WORDS: [&str; 12] = ["", "é", "😀", "..", "/", "%", "$", "`", "<", "(", "{0}", "\\u0000"];

/// Gives `check` the input that `make` draws in each round. It fails at the end, once for each
/// kind of panic, with the round and a file that holds the smallest such input.
pub fn run<T: AsRef<[u8]>>(
    rounds: u64,
    make: impl Fn(&mut Rng) -> T,
    mut check: impl FnMut(&T, &mut Rng),
) {
    let number = |name| Some(env::var(name).ok()?.parse::<u64>().expect("a whole number"));
    let first = number("RESTITCH_FUZZ_SEED").unwrap_or(0);
    let test = thread::current().name().unwrap_or("test").replace("::", "-");
    let (scale, current) = (number("RESTITCH_FUZZ"), env::temp_dir().join(format!("{test}-last")));
    let mut failures: BTreeMap<String, (u64, T)> = BTreeMap::new();
    for round in first..first + rounds * scale.unwrap_or(1) {
        let mut random = Rng::with_seed(round);
        let input = make(&mut random);
        if scale.is_some() {
            // A stack overflow or an endless loop leaves no other trace.
            fs::write(&current, format!("round {round}\n")).expect("a writable temporary folder");
        }
        let Err(panic) = catch_unwind(AssertUnwindSafe(|| check(&input, &mut random))) else {
            continue;
        };
        let words = panic.downcast_ref::<String>().map(String::as_str);
        let words = words.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        let kind = words.lines().next().unwrap_or_default().replace(char::is_numeric, "");
        if failures.get(&kind).is_none_or(|(_, old)| input.as_ref().len() < old.as_ref().len()) {
            failures.insert(kind, (round, input));
        }
    }
    let save = |(kind, (round, input)): (String, (u64, T))| {
        let path = env::temp_dir().join(format!("{test}-{round}"));
        fs::write(&path, input).expect("a writable temporary folder");
        format!("round {round}, {}: {kind}\n", path.display())
    };
    let failures: String = failures.into_iter().map(save).collect();
    assert!(failures.is_empty(), "\n{failures}");
}

/// One of `items`, of which there must be some.
pub fn pick<'a, T>(random: &mut Rng, items: &'a [T]) -> &'a T {
    &items[random.usize(..items.len())]
}

/// A few damaged bytes, most of which could be lengths or counts. `original` has over 8 bytes.
pub fn mutate_bytes(random: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..1 << random.usize(..4) {
        // Headers decide the most, so half of the changes fall near the start.
        let reach = if random.bool() { bytes.len().min(600) } else { bytes.len() };
        let at = random.usize(..reach - 8);
        match random.usize(..5) {
            0 => bytes[at] ^= 1 << random.usize(..8),
            1 => bytes[at..at + 8].fill(0xFF),
            2 => bytes[at..at + 4].copy_from_slice(&[0xFF, 0xFF, 0xFF, 0x07]),
            3 => bytes[at..at + 4].fill(0),
            _ => bytes[at] = *pick(random, original),
        }
    }
    bytes
}

/// A few changed words, numbers and lines. Most changes keep the format, so as to get past its
/// parser. `noise` is what means something in that format.
pub fn mutate_text(random: &mut Rng, original: &str, noise: &[&str]) -> String {
    let all = pieces(original);
    let of_kind = |test: fn(char) -> bool| -> Vec<usize> {
        (0..all.len()).filter(|&at| all[at].starts_with(test)).collect()
    };
    let (words, numbers) = (of_kind(char::is_alphabetic), of_kind(char::is_numeric));
    let mut text: Vec<String> = all.iter().map(|&piece| piece.to_owned()).collect();
    for _ in 0..1 << random.usize(..4) {
        let (at, word) = (random.usize(..all.len()), *pick(random, &words));
        let line = at..all.len().min(at + random.usize(1..24));
        match random.usize(..12) {
            0..3 if !numbers.is_empty() => {
                let small = random.u8(..60).to_string();
                let number = if random.bool() { &small } else { *pick(random, &EDGE_NUMBERS) };
                text[*pick(random, &numbers)] = number.to_owned();
            }
            0..5 => text[word] = all[*pick(random, &words)].to_owned(),
            5..7 => text[word] = (*pick(random, &ODD_WORDS)).to_owned(),
            7 => text[word] += *pick(random, &ODD_WORDS),
            8..10 if !noise.is_empty() => text[at] += *pick(random, noise),
            10 => text[random.usize(..all.len())] += &all[line].concat(),
            _ => text[line].iter_mut().for_each(String::clear),
        }
    }
    text.concat()
}

/// Runs of letters and digits, and each other character.
fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = text.len() - text.trim_start_matches(char::is_alphanumeric).len();
        let piece;
        (piece, text) = text.split_at(word.max(first.len_utf8()));
        pieces.push(piece);
    }
    pieces
}
