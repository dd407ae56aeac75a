//! Establishes that a build which passed really compiled the patched lines.
//!
//! Compiler output usually shows it at no cost. What stays in doubt is settled by planting
//! errors there: a build that still passes did not read those lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use restitch_core::{Language, SourceFile, TextRange};

use crate::baseline::{Plan, Workbench};
use crate::patches::Patched;
use crate::{Error, FileChange, files};

/// Lines that are compiled or left out as one: a file, or one branch of an `#if` in it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Region {
    pub(crate) path: String,
    /// The line of the directive that opens the branch.
    pub(crate) branch: Option<u32>,
}

/// The patched regions that the build's output does not vouch for, each with its patches.
pub(crate) fn in_doubt(
    bench: &Workbench,
    plan: &Plan,
    patched: &[Patched],
) -> Result<BTreeMap<Region, BTreeSet<usize>>, Error> {
    let mut outputs = None;
    let mut doubts: BTreeMap<Region, BTreeSet<usize>> = BTreeMap::new();
    for Patched { source, changes } in patched {
        let file = bench.scratch.locate(source.path())?;
        let is_read = plan.working.iter().any(|step| step.lists_sources() && step.covers(&file))
            || outputs
                .get_or_insert_with(|| Outputs::of(&bench.scratch.layout.tree))
                .show(source, &file);
        let branches = branches_by_line(source);
        for &(patch, range) in changes {
            for branch in lines_of(source, range).map(|line| branches[line as usize - 1]) {
                if branch.is_some() || !is_read {
                    let region = Region { path: source.path().to_owned(), branch };
                    doubts.entry(region).or_default().insert(patch);
                }
            }
        }
    }
    Ok(doubts)
}

/// Those of `regions` that the build does not compile. `laid` holds every patched file.
pub(crate) fn probe(
    bench: &mut Workbench,
    plan: &Plan,
    laid: &[FileChange],
    patched: &[Patched],
    regions: Vec<Region>,
) -> Result<Vec<Region>, Error> {
    let (mut groups, mut unread) = (vec![regions], Vec::new());
    while let Some(group) = groups.pop() {
        if group.is_empty() {
            continue;
        }
        let planted = patched.iter().map(|file| FileChange::of(&with_errors(&file.source, &group)));
        bench.lay(&[laid, &planted.collect::<Result<Vec<_>, _>>()?].concat())?;
        let files = group.iter().map(|region| bench.scratch.locate(&region.path));
        let steps = plan.steps_for(&files.collect::<Result<Vec<_>, _>>()?);
        let failure = bench.build_all(&steps, "to learn whether it compiles the patched lines")?;
        let Some(output) = failure.filter(|output| !output.timed_out) else {
            unread.extend(group);
            continue;
        };
        // A build stops at its first failing module, so the unnamed regions get another try.
        let text = output.text();
        let unnamed = (0..group.len()).filter(|&index| !text.contains(&marker(index)));
        let unnamed: Vec<_> = unnamed.map(|index| group[index].clone()).collect();
        if unnamed.len() < group.len() {
            groups.push(unnamed);
        } else if group.len() > 1 {
            groups.extend(group.chunks(group.len().div_ceil(2)).map(<[_]>::to_vec));
        }
    }
    Ok(unread)
}

fn marker(index: usize) -> String {
    format!("RestitchProbe{index}_")
}

fn with_errors(source: &SourceFile, regions: &[Region]) -> SourceFile {
    let mut text = source.text().to_owned();
    // Backwards, so that offsets stay right: regions are sorted.
    let ours = regions.iter().enumerate().rev().filter(|(_, region)| region.path == source.path());
    for (index, region) in ours {
        let (marker, directive) = (marker(index), region.branch.and_then(|l| source.line_range(l)));
        match (source.language(), directive) {
            (Language::Java, _) => {
                text += &format!("\nclass Planted{index} extends {marker} {{}}\n")
            }
            (_, Some(line)) => text.insert_str(line.end as usize, &format!("\n#error {marker}")),
            (_, None) => text.insert_str(0, &format!("#error {marker}\n")),
        }
    }
    source.with_text(text)
}

fn lines_of(source: &SourceFile, range: TextRange) -> std::ops::RangeInclusive<u32> {
    source.line_of(range.start)..=source.line_of(range.end.saturating_sub(1).max(range.start))
}

/// For each line, the line of the `#if`, `#elif` or `#else` whose branch holds it.
fn branches_by_line(source: &SourceFile) -> Vec<Option<u32>> {
    let mut open = Vec::new();
    let branch_of = |line| {
        let text = source.line_range(line).map_or("", |range| source.slice(range));
        let is_csharp = source.language() == Language::CSharp;
        let directive =
            text.trim_start().strip_prefix('#').filter(|_| is_csharp).unwrap_or_default();
        let word = directive.trim_start().split(|c: char| !c.is_ascii_alphabetic()).next();
        let inside = open.last().copied();
        if let Some("elif" | "else" | "endif") = word {
            open.pop();
        }
        if let Some("if" | "elif" | "else") = word {
            open.push(line);
        }
        inside
    };
    (1..=source.line_count()).map(branch_of).collect()
}

/// The files in a built tree that tell what the compilers read.
struct Outputs {
    java: Vec<PathBuf>,
    symbols: Vec<PathBuf>,
}

impl Outputs {
    fn of(tree: &Path) -> Self {
        let found = files::find(tree, &["class", "java", "pdb"]);
        let (symbols, java) =
            found.into_iter().partition(|path| files::has_extension(path, &["pdb"]));
        Self { java, symbols }
    }

    fn show(&self, source: &SourceFile, file: &Path) -> bool {
        let is_newer = |output: &&PathBuf| files::modified(output) >= files::modified(file);
        match source.language() {
            Language::Java => {
                let package = package_folder(source.text());
                let class = package.join(files::name_of(file)).with_extension("class");
                // A class of that name could as well come from another source.
                let has_namesake = self.java.iter().any(|other| {
                    other.file_name() == file.file_name()
                        && other != file
                        && package_folder(&files::text(other)).ends_with(&package)
                });
                let mut classes = self.java.iter().filter(|path| path.ends_with(&class));
                !has_namesake && classes.any(|path| is_newer(&path))
            }
            // Debug symbols hold the checksum of every source.
            Language::CSharp => {
                let checksum = hmac_sha256::Hash::hash(&fs::read(file).unwrap_or_default());
                let mut symbols = self.symbols.iter().filter(is_newer).flat_map(fs::read);
                symbols.any(|bytes| bytes.windows(checksum.len()).any(|part| part == checksum))
            }
        }
    }
}

/// `a/b` for a Java file in `package a.b`.
pub(crate) fn package_folder(text: &str) -> PathBuf {
    let declared = text
        .lines()
        .find_map(|line| Some(line.trim_start().strip_prefix("package ")?.split_once(';')?.0));
    declared.into_iter().flat_map(|name| name.split('.')).map(str::trim).collect()
}
