//! A commit for each patch, in the user's name and through their hooks.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use restitch_core::{Generator, count};
use restitch_git::{Git, GitError};

use crate::{Entry, Landing, Report, Setup};

pub struct Committer {
    root: PathBuf,
}

impl Committer {
    /// Fails at once for what would stop every commit.
    pub fn new(setup: &Setup) -> Result<Self> {
        ensure!(setup.layout.repository().is_some(), "--commit needs a git repository");
        let committer = Self { root: setup.layout.root().to_owned() };
        let identity = committer.git(&["var", "GIT_COMMITTER_IDENT"], "");
        identity.context("git cannot commit here; set user.name and user.email")?;
        for state in ["MERGE_HEAD", "CHERRY_PICK_HEAD"] {
            let is_under_way =
                committer.git(&["rev-parse", "--quiet", "--verify", state], "").is_ok();
            ensure!(
                !is_under_way,
                "a merge or cherry-pick is under way; finish it before --commit"
            );
        }
        Ok(committer)
    }

    /// A commit takes whole files, and must not take the user's own work with it.
    pub(super) fn check_clean(&self, path: &str) -> Result<()> {
        let listing = ["status", "--porcelain", "--untracked-files=all", "--ignored", "--", path];
        ensure!(
            self.git(&listing, "")?.is_empty(),
            "it has changes that are not committed; commit or stash them, or use --apply"
        );
        Ok(())
    }

    /// Commits the files of `landing` as they are on disk, with its new `tests`. Whatever else is
    /// staged stays so.
    pub(super) fn commit(
        &self,
        report: &Report,
        landing: &Landing,
        tests: &[String],
    ) -> Result<()> {
        tests.iter().try_for_each(|test| self.git(&["add", "--", test], "").map(drop))?;
        let files = landing.fix.files().chain(tests.iter().map(String::as_str));
        let options = ["commit", "--quiet", "--only", "--file=-", "--"];
        let arguments: Vec<_> = options.into_iter().chain(files).collect();
        let message = message(report, landing);
        let subject = message.lines().next().unwrap_or_default();
        self.git(&arguments, &message).with_context(|| {
            format!("\"{subject}\" is written but not committed, and later patches are not written")
        })?;
        report.session.setup.observer.note(&format!("Committed: {subject}"));
        Ok(())
    }

    fn git(&self, arguments: &[&str], input: &str) -> Result<String, GitError> {
        Git::at(&self.root).run_on(&[&["--literal-pathspecs"], arguments].concat(), input)
    }
}

fn message(report: &Report, landing: &Landing) -> String {
    let entries: Vec<_> = landing.entries.iter().map(|&index| &report.entries[index]).collect();
    let repairs = || entries.iter().filter_map(|it| it.repair.as_ref()).filter(|it| it.applied);
    let verb = if repairs().next().is_some() { "Fix" } else { "Suppress" };
    let subject = match (&entries[..], repairs().next()) {
        ([only], Some(repair)) if repair.fix.generator == Generator::Rewrite => {
            format!("{}: {}", only.finding.scope, repair.fix.title)
        }
        ([only], _) => format!("{}: {verb} {}", only.finding.scope, only.finding.rule),
        _ => {
            let path = landing.fix.files().next().unwrap_or_default();
            let file = path.rsplit('/').next().unwrap_or(path);
            format!("{verb} {} in {file}", count(entries.len(), "finding"))
        }
    };
    let paragraph = |Entry { finding, repair, .. }: &&Entry| {
        let file = report.session.engine.snapshot().anchored_path(&finding.location.file);
        let mut lines = vec![format!(
            "{file}:{}: {}: {}",
            finding.location.line, finding.rule, finding.message
        )];
        if let Some(repair) = repair.as_ref().filter(|repair| repair.applied) {
            lines.extend(repair.fix.why_review().map(|reason| format!("Needs review: {reason}")));
            lines.push(format!("Checks: {}", repair.evidence.summary()));
        }
        lines.push(format!("Fingerprint: {}", finding.fingerprint));
        lines.iter().map(|line| one_line(line) + "\n").collect::<String>()
    };
    let paragraphs: Vec<_> = entries.iter().map(paragraph).collect();
    format!("{}\n\n{}", one_line(&subject), paragraphs.join("\n"))
}

/// A report's text cannot add a trailer.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
