//! Seeded draws that depend on names alone, not on the order or the machine of reading.

use std::collections::{BTreeMap, BTreeSet};

/// The groups that are evaluated: drawn until they hold `percent` of the rows. `groups` names each
/// row's: its repository, or the row itself for a split at random.
pub fn held_out<'a>(
    groups: impl IntoIterator<Item = &'a str>,
    percent: u8,
    seed: u64,
) -> BTreeSet<&'a str> {
    let mut sizes = BTreeMap::new();
    groups.into_iter().for_each(|name| *sizes.entry((draw(seed, name), name)).or_insert(0) += 1);
    let wanted = (sizes.values().sum::<usize>() * usize::from(percent)).div_ceil(100);
    let (mut chosen, mut rows) = (BTreeSet::new(), 0);
    for ((_, name), size) in sizes {
        if rows < wanted {
            chosen.insert(name);
            rows += size;
        }
    }
    chosen
}

/// The place of `name` in a shuffle. Published figures depend on it, so it must never change.
pub fn draw(seed: u64, name: &str) -> u64 {
    let mix = |state: u64, byte: u8| {
        let state = (state ^ u64::from(byte)).wrapping_add(0x9E37_79B9_7F4A_7C15);
        let state = (state ^ (state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        state ^ (state >> 27)
    };
    seed.to_le_bytes().into_iter().chain(name.bytes()).fold(0, mix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_drawn_by_the_seed_and_not_by_the_order() {
        let names: Vec<String> = (0..200).map(|number| format!("java/p/{number}")).collect();
        let rows = || names.iter().map(String::as_str);
        let chosen = held_out(rows(), 10, 0);
        assert_eq!(chosen.len(), 20);
        assert_eq!(chosen, held_out(rows().rev(), 10, 0));
        assert!(chosen.intersection(&held_out(rows(), 10, 1)).count() < 10);
        assert_eq!(held_out(rows(), 100, 0).len(), 200);
    }

    #[test]
    fn a_repository_is_taken_whole_and_one_at_least() {
        assert_eq!(held_out(["a", "b", "a", "b", "c", "c"], 1, 0).len(), 1);
        assert_eq!(held_out(["a", "b", "a", "b", "c", "c"], 50, 0).len(), 2);
    }
}
