//! Learns whether the tests run the patched lines, from probes that leave a mark on disk.

use std::path::{Path, PathBuf};

use restitch_core::{Language, SourceFile, TextRange, count};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::patches::Patched;
use crate::plant::{Wrap, literal, plant};
use crate::{Error, FileChange};

/// A place in patched code, of which a run should tell whether it came there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub patch: usize,
    /// `Type.method` around it.
    pub scope: String,
    /// It starts a branch that the patch adds.
    pub is_new_branch: bool,
}

/// Places a probe at each site among the numbered changes of a source. The last argument gives
/// a site's probe, which is a call that returns true.
pub type SiteFinder =
    fn(&SourceFile, &[(usize, TextRange)], &mut dyn FnMut(Site) -> String) -> Vec<Wrap>;

/// Patched sources with probes in them.
pub(crate) struct Probes {
    pub(crate) files: Vec<FileChange>,
    sites: Vec<(Site, PathBuf)>,
    _marks: TempDir,
}

impl Probes {
    /// None if no change has a site.
    pub(crate) fn plant(
        find: SiteFinder,
        patched: &[Patched],
        work: &Path,
    ) -> Result<Option<Self>, Error> {
        let marks = tempfile::tempdir_in(work).map_err(Error::io("make a folder in", work))?;
        let (mut files, mut sites) = (Vec::new(), Vec::new());
        for Patched { source, changes } in patched {
            let mut types = String::new();
            let wraps = find(source, changes, &mut |site| {
                let name = format!("RestitchProbe{}", sites.len());
                let mark = marks.path().join(&name);
                types += &probe_type(source.language(), &name, &mark);
                sites.push((site, mark));
                format!("{name}.hit()")
            });
            if !wraps.is_empty() {
                files.push(FileChange::of(&plant(source, &wraps, &types))?);
            }
        }
        Ok((!sites.is_empty()).then_some(Self { files, sites, _marks: marks }))
    }

    /// Each site of `patch`, and whether it has run.
    pub(crate) fn read(&self, patch: usize) -> Vec<(Site, bool)> {
        let own = self.sites.iter().filter(|(site, _)| site.patch == patch);
        own.map(|(site, mark)| (site.clone(), mark.exists())).collect()
    }
}

/// The mark is made when the type is first used, so a probe in a hot loop costs nothing.
fn probe_type(language: Language, name: &str, mark: &Path) -> String {
    let mark = literal(&mark.to_string_lossy());
    match language {
        Language::Java => format!(
            "final class {name} {{ static {{ new java.io.File({mark}).mkdir(); }} \
             static boolean hit() {{ return true; }} }}\n"
        ),
        Language::CSharp => format!(
            "internal static class {name} {{ \
             static {name}() {{ global::System.IO.Directory.CreateDirectory({mark}); }} \
             internal static bool hit() {{ return true; }} }}\n"
        ),
    }
}

/// What a passing run of the tests did with one patch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    /// 0 if the command wrote no report.
    pub(crate) tests_passed: usize,
    /// Each with whether it ran.
    pub(crate) sites: Vec<(Site, bool)>,
}

impl Reach {
    /// Whether a test ran the patched lines, and the words for it. Patches that were built as one
    /// are told apart by the `scope` of their findings.
    pub(crate) fn within(&self, scope: &str) -> Option<(bool, String)> {
        let is_known = self.sites.iter().any(|(site, _)| site.scope == scope);
        let sites: Vec<_> =
            self.sites.iter().filter(|it| !is_known || it.0.scope == scope).collect();
        let reached = sites.iter().map(|&&(_, ran)| ran).max()?;
        let branches = sites.iter().filter(|(site, _)| site.is_new_branch);
        let (tests, run) = match self.tests_passed {
            0 => ("the tests".to_owned(), "they run"),
            1 => (count(1, "test"), "it runs"),
            passed => (count(passed, "test"), "they run"),
        };
        let words = match (reached, branches.map(|&&(_, ran)| ran).min()) {
            (false, _) => "none runs this patch".to_owned(),
            (true, None) => format!("{run} this patch"),
            (true, Some(true)) => format!("{run} this patch and its new branch"),
            (true, Some(false)) => format!("{run} this patch, but not its new branch"),
        };
        Some((reached, format!("{tests} passed; {words}")))
    }
}
