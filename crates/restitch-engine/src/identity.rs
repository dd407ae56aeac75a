//! Telling that a finding in one snapshot is the same as one in another.

use std::collections::{BTreeMap, BTreeSet};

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
    let mut alike = BTreeMap::<_, BTreeSet<Point>>::new();
    for (index, old) in before.iter().enumerate() {
        let offset = moved(old.location.range.start);
        let point = Point { offset, is_new: false, index };
        alike.entry((&old.rule, &old.scope, &old.subject)).or_default().insert(point);
    }
    for (index, new) in after.iter().enumerate() {
        let point = Point { offset: new.location.range.start, is_new: true, index };
        alike.entry((&new.rule, &new.scope, &new.subject)).or_default().insert(point);
    }
    let mut paired = vec![None; before.len()];
    for [old, new] in alike.into_values().flat_map(nearest_pairs) {
        paired[old.index] = Some(new.index);
    }
    paired
}

/// The items of `after` that are in none of the `pairs` of [`pair_findings`].
pub fn unpaired<'a, T>(after: &'a [T], pairs: &[Option<usize>]) -> Vec<&'a T> {
    let taken: BTreeSet<_> = pairs.iter().flatten().collect();
    after.iter().enumerate().filter(|(at, _)| !taken.contains(at)).map(|(_, it)| it).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    offset: u32,
    is_new: bool,
    index: usize,
}

/// Takes out the closest old and new point, again and again. They are always neighbours.
fn nearest_pairs(mut points: BTreeSet<Point>) -> Vec<[Point; 2]> {
    let gap = |(&left, &right): (&Point, &Point)| {
        (left.is_new != right.is_new).then_some((right.offset - left.offset, left, right))
    };
    let mut gaps: BTreeSet<_> = points.iter().zip(points.iter().skip(1)).filter_map(gap).collect();
    let mut pairs = Vec::new();
    while let Some((_, left, right)) = gaps.pop_first() {
        if points.contains(&left) && points.contains(&right) {
            points.remove(&left);
            points.remove(&right);
            pairs.push(if left.is_new { [right, left] } else { [left, right] });
            let outer = points.range(..left).next_back().zip(points.range(right..).next());
            gaps.extend(outer.and_then(gap));
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_is_fnv_1a() {
        assert_eq!(super::fnv1a("foobar"), 0x8594_4171_f739_67e8);
    }
}
