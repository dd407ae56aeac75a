//! Leaves out the findings that the project's own settings turn off.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use restitch_core::Finding;
use restitch_suppress::{is_alias, names_rule};
use restitch_workspace::Silenced;

use crate::config::MAX_INPUT_BYTES;
use crate::session::Setup;

#[derive(Default)]
pub(crate) struct Silencer {
    /// In a review, reading one asks git.
    texts: Mutex<HashMap<PathBuf, Option<String>>>,
    sources: Mutex<HashMap<String, Silenced>>,
}

impl Silencer {
    pub(crate) fn hides(&self, setup: &Setup, finding: &Finding) -> bool {
        let read = |path: &Path| {
            let mut texts = self.texts.lock().unwrap_or_else(PoisonError::into_inner);
            let read = || {
                setup.files.has(path).then(|| setup.files.read(path, MAX_INPUT_BYTES).ok()?)?
            };
            texts.entry(path.to_owned()).or_insert_with(read).clone()
        };
        let (file, kind, rule) = (&finding.location.file, finding.kind, &finding.rule);
        let mut sources = self.sources.lock().unwrap_or_else(PoisonError::into_inner);
        let of_file = || Silenced::of(&setup.layout.root().join(file), &read);
        let silenced = sources.entry(file.clone()).or_insert_with(of_file);
        // Turning another tool's check off everywhere is no judgement of any code, as a target is.
        silenced.is_generated
            || silenced.rules.iter().any(|name| names_rule(name, kind, rule))
            || silenced.targets.iter().any(|(name, target)| {
                (names_rule(name, kind, rule) || is_alias(name, kind))
                    && is_within(&finding.scope, target)
            })
    }
}

/// `scope` is `Type.Member`, and `target` a documentation id such as ``Shop.Cart`1.#ctor``.
fn is_within(scope: &str, target: &str) -> bool {
    let (ty, member) = scope.split_once('.').unwrap_or((scope, ""));
    let mut parts = target.rsplit('.').map(|part| part.split('`').next().unwrap_or(part));
    let (last, owner) = (parts.next().unwrap_or_default(), parts.next());
    last == ty || owner == Some(ty) && (last == member || last == "#ctor" && member == ty)
}
