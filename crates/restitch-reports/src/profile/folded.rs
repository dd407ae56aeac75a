//! Lines of `root;...;leaf COUNT`.

use std::io::{BufRead, Read};

use rustc_hash::FxHashMap;

use super::{Frame, Measure, Profile, ProfileError, Result};

const MAX_LINE_BYTES: u64 = 16 << 20;

pub(super) fn read(mut input: impl BufRead) -> Result<Profile> {
    let mut profile = Profile::default();
    let tree = profile.trees.entry(Measure::Samples).or_default();
    let mut known = FxHashMap::<String, _>::default();
    let (mut line, mut saw_call) = (Vec::new(), false);
    while input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        if line.contains(&0) || line.len() as u64 == MAX_LINE_BYTES {
            return Err(ProfileError::UnknownFormat);
        }
        let text = String::from_utf8_lossy(&line);
        match stack_and_count(&text) {
            Some((stack, count)) => {
                saw_call |= stack.contains(';') || !stack.contains(' ');
                let frames = stack.split(';').filter_map(|name| match known.get(name) {
                    Some(&id) => id,
                    None => *known
                        .entry(name.to_owned())
                        .or_insert(profile.frames.intern(Frame::parse(name))),
                });
                let node = tree.path(frames)?;
                tree.add(node, count);
            }
            None if saw_call && text.contains(';') && !text.ends_with('\n') => {
                return Err(ProfileError::CutOff);
            }
            None => {}
        }
        line.clear();
    }
    // Any prose may have a line that ends in a number.
    if !saw_call {
        return Err(ProfileError::UnknownFormat);
    }
    profile.with_samples("every count is zero")
}

fn stack_and_count(line: &str) -> Option<(&str, f64)> {
    let (stack, count) = line.trim().rsplit_once([' ', '\t'])?;
    let count = count.parse().ok().filter(|count: &f64| count.is_finite() && *count >= 0.0)?;
    Some((stack.trim_end(), count))
}
