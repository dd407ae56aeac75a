//! Writing a base in InferredBugs' layout.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use restitch_core::diff::changed_lines;
use restitch_core::{Kind, Language};
use serde_json::{Value, json};

use crate::layout::{Bug, CommitInfo, FORMAT, Mark, PARTS, TraceItem};
use crate::store::shelf;
use crate::words::hash;
use crate::{Entry, Error, FullEntry, Provenance, Step, Store};

/// Writes a folder `LANGUAGE/PROJECT/NUMBER` for each `wanted` fix, and counts them. `to` must be
/// new or empty, and is filled whole or not at all.
pub fn inferredbugs(
    store: &Store,
    to: &Path,
    wanted: &dyn Fn(&Entry) -> bool,
) -> Result<usize, Error> {
    let failed = |cause: io::Error| Error::Export { to: to.to_owned(), cause: cause.to_string() };
    let target = to.canonicalize().or_else(|_| std::path::absolute(to)).map_err(failed)?;
    if target.exists() && !target.read_dir().is_ok_and(|mut items| items.next().is_none()) {
        return Err(failed(io::Error::other("it is no empty folder; name a new one")));
    }
    let parent = target.parent().unwrap_or(&target);
    fs::create_dir_all(parent).map_err(failed)?;
    let scratch =
        tempfile::Builder::new().prefix(".restitch-").tempdir_in(parent).map_err(failed)?;
    let draft = scratch.path().join("export");
    fs::create_dir(&draft).map_err(failed)?;

    let mut numbers = HashMap::new();
    store.for_each_full(|full| {
        if !wanted(&full.entry) {
            return Ok(());
        }
        let [language, _] = shelf(full.entry.language, full.entry.kind);
        let project = folder_name(&full.entry.project);
        // Some disks take names that differ in case for the same.
        let number = numbers.entry((language, project.to_lowercase())).or_insert(0);
        *number += 1;
        write_report(&draft.join(format!("{language}/{project}/{number}")), &full).map_err(failed)
    })?;
    if target.exists() {
        fs::remove_dir(&target).map_err(failed)?;
    }
    fs::rename(&draft, &target).map_err(failed)?;
    Ok(numbers.values().sum())
}

/// A project's name may come from anyone's export, and must not lead out of the folder.
fn folder_name(project: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
    let name: String =
        project.chars().map(|c| if is_plain(c) { c } else { '_' }).take(60).collect();
    if name.trim_matches(['.', ' ']).is_empty() || name == ".git" {
        format!("_{name}_")
    } else {
        name
    }
}

/// A fix without provenance has no whole files to write.
fn write_report(folder: &Path, FullEntry { entry, provenance, .. }: &FullEntry) -> io::Result<()> {
    let unknown = Provenance { commit: entry.origin.clone(), ..Provenance::default() };
    let place = provenance.as_ref().unwrap_or(&unknown);
    let [bug, commit] = [bug(entry, place), commit_info(place)].map(|json| format!("{json:#}\n"));
    let texts = [
        Some(&bug),
        Some(&entry.before),
        Some(&entry.after),
        provenance.as_ref().map(|place| &place.file_before),
        provenance.as_ref().map(|place| &place.file_after),
        Some(&commit),
    ];
    fs::create_dir_all(folder)?;
    let mut known = PARTS.iter().zip(texts).filter_map(|(name, text)| Some((name, text?)));
    known.try_for_each(|(name, text)| fs::write(folder.join(name), text))
}

fn bug(entry: &Entry, place: &Provenance) -> Value {
    const UNKNOWN: i64 = -1;
    let item = |step: &Step| TraceItem {
        level: 0,
        filename: step.file.clone(),
        line_number: Some(step.line.into()),
        column_number: Some(UNKNOWN),
        description: step.message.clone(),
    };
    let bug_type = bug_type(entry);
    let mut bug = json!(Bug {
        bug_type: bug_type.to_owned(),
        qualifier: entry.message.clone(),
        file: place.file.clone(),
        line: Some(place.line.into()),
        column: Some(place.column.map_or(UNKNOWN, i64::from)),
        procedure: Some(place.method.clone()),
        procedure_start_line: Some(place.method_line.into()),
        bug_trace: Some(place.trace.iter().map(item).collect()),
        restitch: Some(Mark { format: FORMAT, kind: entry.kind, rule: entry.rule.clone() }),
    });
    let file_name = place.file.rsplit('/').next().unwrap_or_default();
    let key = format!("{file_name}|{}|{bug_type}", place.method);
    bug["severity"] = "ERROR".into();
    bug["bug_type_hum"] = in_title_case(bug_type).into();
    bug["hash"] = format!("{:016x}", hash([key.as_str(), &place.commit, &entry.before])).into();
    bug["key"] = key.into();
    bug
}

/// Infer's name for one of our rules. Those of other tools, which have capitals, stay.
fn bug_type(entry: &Entry) -> &str {
    match (entry.kind, entry.language) {
        _ if entry.rule.contains(char::is_uppercase) => &entry.rule,
        (Kind::Null, _) => "NULL_DEREFERENCE",
        (Kind::Leak, Language::Java) => "RESOURCE_LEAK",
        (Kind::Leak, Language::CSharp) => "DOTNET_RESOURCE_LEAK",
        (Kind::Race, _) => "THREAD_SAFETY_VIOLATION",
        (Kind::Perf, _) => "PERFORMANCE",
        (Kind::Other, _) => &entry.rule,
    }
}

fn in_title_case(name: &str) -> String {
    let word = |word: &str| {
        let (first, rest) = word.split_at_checked(1).unwrap_or((word, ""));
        format!("{first}{}", rest.to_lowercase())
    };
    name.split('_').map(word).collect::<Vec<_>>().join(" ")
}

fn commit_info(place: &Provenance) -> Value {
    let [old, new] =
        [&place.file_before, &place.file_after].map(|text| text.lines().collect::<Vec<_>>());
    let (mut deleted, mut added) = (Vec::new(), Vec::new());
    for change in changed_lines(&place.file_before, &place.file_after) {
        deleted.extend(change.old.map(|index| (index + 1, old.get(index))));
        added.extend(change.new.map(|index| (index + 1, new.get(index))));
    }
    let mut info = json!(CommitInfo {
        hash: place.commit.clone(),
        message: place.title.clone(),
        parent: place.parent.clone(),
        introduced_by: place.introduced_by.clone(),
    });
    info["file_num_lines"] = new.len().into();
    info["num_lines_added"] = added.len().into();
    info["num_lines_removed"] = deleted.len().into();
    info["diff_parsed"] = json!({ "added": added, "deleted": deleted });
    info
}
