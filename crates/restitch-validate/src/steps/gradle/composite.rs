//! Finds the builds that include another one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::SETTINGS_FILES;
use crate::files;

/// What each build's settings include, by folder. None stands for a path that is computed.
pub(super) struct Inclusions(BTreeMap<PathBuf, Vec<Option<PathBuf>>>);

impl Inclusions {
    pub(super) fn read(tree: &Path) -> Self {
        let mut settings = files::find(tree, &["gradle", "kts"]);
        settings.retain(|file| SETTINGS_FILES.iter().any(|name| file.ends_with(name)));
        let builds = settings.iter().map(|file| {
            let folder = files::folder_of(file);
            let mut included = included_by(folder, &files::text(file));
            included.push(Some(folder.join("buildSrc")));
            (folder.to_owned(), included)
        });
        Self(builds.collect())
    }

    /// The builds that may include `build`, directly or not. One that is surely included by
    /// another of them is left out, as that one builds it.
    pub(super) fn around(&self, build: &Path) -> Vec<PathBuf> {
        let (mut all, mut queue) = (BTreeSet::from([build]), vec![build]);
        while let Some(inner) = queue.pop() {
            let may_be = |path: &Option<PathBuf>| path.as_deref().is_none_or(|path| path == inner);
            let outer = self.0.iter().filter(|(_, included)| included.iter().any(may_be));
            queue.extend(outer.map(|(folder, _)| &**folder).filter(|folder| all.insert(folder)));
        }
        all.remove(build);
        for folder in all.clone() {
            let inner = Some(folder.to_owned());
            if all.iter().any(|outer| *outer != folder && self.0[*outer].contains(&inner)) {
                all.remove(folder);
            }
        }
        all.into_iter().map(Path::to_owned).collect()
    }
}

fn included_by(folder: &Path, settings: &str) -> Vec<Option<PathBuf>> {
    let code = settings.lines().filter(|line| !line.trim_start().starts_with("//"));
    let literal = |call: &str| {
        let (path, rest) = call
            .trim_start_matches([' ', '('])
            .strip_prefix(['\'', '"'])?
            .split_once(['\'', '"'])?;
        let is_computed = path.contains('$') || rest.trim_start().starts_with('+');
        (!is_computed).then(|| files::normalize(&folder.join(path)))
    };
    code.flat_map(|line| line.split("includeBuild").skip(1)).map(literal).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_outermost_builds_around_one() {
        let tree = restitch_testkit::project(&[
            ("lib/settings.gradle", "includeBuild '.'"),
            ("app/settings.gradle.kts", "includeBuild(\"../lib\")"),
            ("all/settings.gradle", "includeBuild '../app'"),
            ("any/settings.gradle", "includeBuild \"$rootDir/../$name\""),
            ("other/settings.gradle", "// includeBuild '../lib'\nincludeBuild 'plugins'"),
        ]);
        let around = Inclusions::read(tree.path()).around(&tree.path().join("lib"));
        assert_eq!(around, ["all", "any"].map(|name| tree.path().join(name)));
    }
}
