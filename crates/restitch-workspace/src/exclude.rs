use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// The paths that a configuration leaves out, in the syntax of `.gitignore`.
#[derive(Debug, Clone, Default)]
pub struct Exclude(Option<Gitignore>);

impl Exclude {
    /// `folder` is the configuration's, and absolute.
    pub fn new(folder: &Path, patterns: &[String]) -> Result<Self, ignore::Error> {
        let mut builder = GitignoreBuilder::new(folder);
        for pattern in patterns {
            builder.add_line(None, pattern)?;
        }
        Ok(Self(Some(builder.build()?)))
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.0.as_ref().map(Gitignore::path)
    }

    pub fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let Some(patterns) = self.0.as_ref().filter(|own| path.starts_with(own.path())) else {
            return false;
        };
        patterns.matched_path_or_any_parents(path, is_folder).is_ignore()
    }
}
