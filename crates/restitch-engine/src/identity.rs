//! Telling that a finding in one snapshot is the same as one in another.

use std::collections::BTreeMap;

use restitch_core::Finding;

/// Sets the fingerprints of one file's findings, which are in source order. `path` is the file's.
///
/// The recipe is stored in users' baselines, and must never change.
pub(crate) fn set_fingerprints(path: &str, findings: &mut [Finding]) {
    let mut seen = BTreeMap::new();
    for finding in findings {
        let name = [path, &finding.rule, &finding.scope, &finding.subject].join("\0");
        let earlier = seen.entry(name.clone()).or_insert(0);
        finding.fingerprint = format!("{:016x}", fnv1a(&format!("{name}\0{earlier}")));
        *earlier += 1;
    }
}

fn fnv1a(text: &str) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

/// For each finding of a file `before` a change, its index among that file's findings `after` it.
/// Among like findings, the nearest pair up; `moved` says where an old offset now lies.
pub fn pair_findings(
    before: &[Finding],
    after: &[Finding],
    moved: &dyn Fn(u32) -> u32,
) -> Vec<Option<usize>> {
    let mut pairs = Vec::new();
    for (old_index, old) in before.iter().enumerate() {
        let expected = moved(old.location.range.start);
        let alike = |(_, new): &(usize, &Finding)| {
            (&new.rule, &new.scope, &new.subject) == (&old.rule, &old.scope, &old.subject)
        };
        for (new_index, new) in after.iter().enumerate().filter(alike) {
            pairs.push((expected.abs_diff(new.location.range.start), old_index, new_index));
        }
    }
    pairs.sort_unstable();
    let (mut paired, mut taken) = (vec![None; before.len()], vec![false; after.len()]);
    for (_, old, new) in pairs {
        if paired[old].is_none() && !taken[new] {
            (paired[old], taken[new]) = (Some(new), true);
        }
    }
    paired
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_is_fnv_1a() {
        assert_eq!(super::fnv1a("foobar"), 0x8594_4171_f739_67e8);
    }
}
