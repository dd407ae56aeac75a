//! The hidden first line by which a later run knows its comments. Pull requests outlive releases,
//! so neither the line nor the digest may change.

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Marker {
    Summary,
    /// Digests of the fingerprint, and of the patch that the comment suggests.
    Finding {
        key: String,
        patch: Option<String>,
    },
    Fixed,
}

impl Marker {
    /// Only the first line counts, which text from elsewhere never reaches.
    pub(crate) fn read(selection: &str, body: &str) -> Option<Self> {
        let words = body.lines().next()?.strip_prefix(&opening(selection))?.strip_suffix(" -->")?;
        match words.split(' ').collect::<Vec<_>>()[..] {
            ["summary"] => Some(Self::Summary),
            ["fixed"] => Some(Self::Fixed),
            ["finding", key] => Some(Self::Finding { key: key.into(), patch: None }),
            ["finding", key, patch] => {
                Some(Self::Finding { key: key.into(), patch: Some(patch.into()) })
            }
            _ => None,
        }
    }

    pub(crate) fn line(&self, selection: &str) -> String {
        let words = match self {
            Self::Summary => "summary".to_owned(),
            Self::Fixed => "fixed".to_owned(),
            Self::Finding { key, patch: None } => format!("finding {key}"),
            Self::Finding { key, patch: Some(patch) } => format!("finding {key} {patch}"),
        };
        format!("{}{words} -->", opening(selection))
    }
}

fn opening(selection: &str) -> String {
    format!("<!-- restitch v1 {} ", digest(selection))
}

/// FNV-1a.
pub(crate) fn digest(text: &str) -> String {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// The same for a patch wherever in the file its lines have moved.
pub(crate) fn patch_digest(diff: &str) -> String {
    digest(
        &diff.split_inclusive('\n').filter(|line| line.starts_with(['+', '-'])).collect::<String>(),
    )
}
