//! What a branch does that keeps findings from being shown. It may be right to, but a reviewer
//! has to be told.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use restitch_core::{Finding, Language};
use restitch_engine::{Engine, Muting};
use restitch_forge::Note;
use restitch_ir::File;
use restitch_workspace::relative_path;

use crate::report::Report;
use crate::session::Session;
use crate::sources::Selection;

/// Of a generated file, which may hide hundreds.
const MAX_NAMED: usize = 3;

#[derive(Debug, Clone)]
pub struct Notice {
    /// Absolute, since the settings may lie above the project's root.
    pub(crate) file: PathBuf,
    pub(crate) line: u32,
    pub(crate) message: String,
}

impl Notice {
    /// With its file named from `folder`.
    pub fn note(&self, folder: &Path) -> Note {
        Note {
            file: relative_path(folder, &self.file),
            line: self.line,
            message: self.message.clone(),
        }
    }
}

pub(super) fn of_settings(file: PathBuf) -> Notice {
    let message = "the branch changes these settings; the review used those of the base";
    Notice { file, line: 1, message: message.to_owned() }
}

/// The model read the branch's comments, which may have been written to sway it.
pub(super) fn of_dismissed(report: &Report) -> impl Iterator<Item = Notice> {
    report.triage.dismissed.iter().map(|finding| Notice {
        file: report.session.setup.layout.root().join(&finding.location.file),
        line: finding.location.line,
        message: format!(
            "left out, since {}: {}",
            report.opinion(finding).unwrap_or_default(),
            finding.message
        ),
    })
}

/// The two sides of a review, and how their files correspond.
pub(super) struct Sides<'a> {
    pub(super) base: &'a Engine,
    pub(super) head: &'a Session<'a>,
    pub(super) renames: &'a BTreeMap<String, String>,
    pub(super) selection: &'a Selection<'a>,
}

impl Sides<'_> {
    /// For a file that the branch adds or edits.
    pub(super) fn notices_in(&self, path: &str) -> Vec<Notice> {
        let head = &self.head.engine;
        if Language::of_path(path).is_none() || !self.head.setup.layout.selects(path) {
            return Vec::new();
        }
        let root = self.head.setup.layout.root();
        let notice = |line, message: String| Notice { file: root.join(path), line, message };
        let old_path = self.renames.get(path).map_or(path, String::as_str);
        let Some(file) = head.file(path) else {
            let message = self.why_unread(path, old_path).map(|it| notice(1, it.to_owned()));
            return message.into_iter().collect();
        };
        let mut notices = Vec::new();
        let mut earlier = Earlier::of(self.base.mutings(old_path));
        for mut muting in head.mutings(path) {
            let is_new = earlier.take_muting(&muting);
            muting.hidden.retain(|it| earlier.take_finding(it) && self.selection.wants(it));
            if is_new && muting.may_hide || !muting.hidden.is_empty() {
                notices.push(notice(muting.location.line, describe(&muting, is_new)));
            }
        }
        if let Some(line) = new_inactive_line(self.base.file(old_path).map(|it| &**it), file) {
            let message = "the branch writes code in a part of an `#if` that is not analysed";
            notices.push(notice(line, message.to_owned()));
        }
        notices
    }

    /// Whether a finding of the base is only muted, less likely or unread at the head, not fixed.
    pub(super) fn hides(&self, old: &Finding) -> bool {
        let moved = self.renames.iter().find(|(_, from)| **from == old.location.file);
        let (head, path) = (&self.head.engine, moved.map_or(&old.location.file, |(to, _)| to));
        let unlikely = head.candidates_in(path).iter().filter(|it| !self.selection.wants(it));
        let muted = head.mutings(path).into_iter().flat_map(|muting| muting.hidden);
        let mut hidden = muted.chain(unlikely.cloned());
        moved.is_some() && head.source(path).is_none()
            || hidden.any(|new| Earlier::finding_key(&new) == Earlier::finding_key(old))
    }

    /// `None` where the base's own `exclude` asks for it, or the file is listed as skipped.
    fn why_unread(&self, path: &str, old_path: &str) -> Option<&'static str> {
        let (engine, setup) = (&self.head.engine, self.head.setup);
        let is_skipped = || engine.skipped().iter().any(|it| it.file == path);
        if self.base.source(old_path).is_some() && engine.source(path).is_none() && old_path != path
        {
            Some("the branch moves this file to where it is not analysed")
        } else if setup.exclude.matches(&setup.layout.root().join(path), false) || is_skipped() {
            None
        } else {
            Some("the branch writes this file in a hidden or vendored place, which is not analysed")
        }
    }
}

/// What the base already muted in a file, to be ticked off.
struct Earlier(BTreeMap<[String; 3], usize>);

impl Earlier {
    fn of(mutings: Vec<Muting>) -> Self {
        let mut counts = BTreeMap::new();
        for muting in &mutings {
            for key in muting.hidden.iter().map(Self::finding_key).chain([Self::key(muting)]) {
                *counts.entry(key).or_insert(0) += 1;
            }
        }
        Self(counts)
    }

    /// Whether it is new.
    fn take_muting(&mut self, muting: &Muting) -> bool {
        self.take(&Self::key(muting))
    }

    fn take_finding(&mut self, finding: &Finding) -> bool {
        self.take(&Self::finding_key(finding))
    }

    fn take(&mut self, key: &[String; 3]) -> bool {
        self.0.get_mut(key).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    }

    fn key(muting: &Muting) -> [String; 3] {
        [muting.description.clone(), String::new(), String::new()]
    }

    fn finding_key(finding: &Finding) -> [String; 3] {
        [&finding.rule, &finding.scope, &finding.subject].map(String::clone)
    }
}

fn describe(Muting { description, hidden, .. }: &Muting, is_new: bool) -> String {
    let name = |it: &Finding| format!("{} at line {}", it.rule, it.location.line);
    let mut names: Vec<_> = hidden.iter().take(MAX_NAMED).map(name).collect();
    names.extend((hidden.len() > MAX_NAMED).then(|| format!("{} more", hidden.len() - MAX_NAMED)));
    match (is_new, names.join(", ")) {
        (true, names) if names.is_empty() => format!("the branch adds {description}"),
        (true, names) => format!("the branch adds {description}, which hides {names}"),
        (false, names) => format!("{description} now also hides {names}"),
    }
}

fn new_inactive_line(old: Option<&File>, new: &File) -> Option<u32> {
    let code = |file: &File, range| file.source.slice(range).split_whitespace().collect::<String>();
    let known: Vec<_> =
        old.iter().flat_map(|old| old.inactive.iter().map(|&range| code(old, range))).collect();
    let written = new.inactive.iter().find(|&&range| {
        let code = code(new, range);
        !code.is_empty() && !known.contains(&code)
    });
    written.map(|range| new.source.line_of(range.start))
}
