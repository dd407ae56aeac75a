//! What a project file and its imports say, as far as that can be told without running MSBuild.
//!
//! Whatever cannot be told becomes a wildcard, so the answer errs towards building more.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::{files, wildcard};

pub(super) const IMPORT_KINDS: &[&str] = &["props", "targets", "projitems"];
const IMPLICIT_IMPORTS: &[&str] =
    &["Directory.Build.props", "Directory.Build.targets", "Directory.Packages.props"];

const SPECIAL: &AsciiSet =
    &CONTROLS.add(b'%').add(b'$').add(b'@').add(b'\'').add(b';').add(b'?').add(b'*');

/// Stands for the value of an expression that we cannot evaluate.
const UNKNOWN: &str = "\0";
/// How deep properties may be made of other properties.
const MAX_DEPTH: usize = 4;

/// `path` as the value of a property, which MSBuild would otherwise split and expand.
pub(crate) fn escape(path: &Path) -> String {
    let escape = |c: char| match c.is_ascii() {
        true => utf8_percent_encode(c.encode_utf8(&mut [0]), SPECIAL).to_string(),
        false => c.to_string(),
    };
    path.to_string_lossy().chars().map(escape).collect()
}

/// The elements of one file that matter here.
#[derive(Default)]
pub(super) struct File {
    pub(super) lowercase: String,
    /// By lowercase name. A value that is set under a condition is none.
    properties: Vec<(String, Option<String>)>,
    imports: Vec<String>,
    /// Each with whether it holds unconditionally.
    references: Vec<(String, bool)>,
    assemblies: Vec<String>,
    sources: Vec<String>,
    removes_references: bool,
}

impl File {
    pub(super) fn read(path: &Path) -> Self {
        let text = files::text(path);
        let mut file = Self { lowercase: text.to_lowercase(), ..Self::default() };
        let Some(document) = files::xml(&text) else { return file };
        for node in document.descendants().filter(roxmltree::Node::is_element) {
            let name = node.tag_name().name().to_lowercase();
            let inside = |tag| node.ancestors().any(|outer| outer.has_tag_name(tag));
            let is_sure = !node.ancestors().any(|outer| outer.has_attribute("Condition"))
                && !inside("Choose")
                && !inside("Target");
            let value = node.text().unwrap_or_default().trim().to_owned();
            let include = node.attribute("Include").map(str::to_owned);
            match name.as_str() {
                _ if node.parent().is_some_and(|parent| parent.has_tag_name("PropertyGroup")) => {
                    file.properties.push((name, is_sure.then_some(value)));
                }
                "import" if !node.has_attribute("Sdk") => {
                    file.imports.extend(node.attribute("Project").map(str::to_owned));
                }
                "projectreference" => {
                    let is_plain = node.attributes().len() == 1 && !node.has_children();
                    file.removes_references |= node.has_attribute("Remove");
                    file.references.extend(include.map(|it| (it, is_sure && is_plain)));
                }
                "reference" => file.assemblies.extend(include),
                "hintpath" => file.assemblies.push(value),
                // What a target adds, it has generated.
                "compile" if !inside("Target") => file.sources.extend(include),
                _ => {}
            }
        }
        file
    }
}

/// A project with the files that it may import.
pub(super) struct Evaluation<'a> {
    project: &'a Path,
    pub(super) files: BTreeMap<&'a Path, &'a File>,
    /// Those that are set once and always, each with the file that sets it.
    properties: HashMap<&'a str, Option<(&'a str, &'a Path)>>,
}

impl<'a> Evaluation<'a> {
    pub(super) fn of(project: &'a Path, own: &'a File, all: &'a BTreeMap<PathBuf, File>) -> Self {
        let mut evaluation = Self { project, files: BTreeMap::new(), properties: HashMap::new() };
        let is_above = |path: &Path| project.starts_with(files::folder_of(path));
        let all = all.iter().map(|(path, file)| (&**path, file));
        let implicit = all.clone().filter(|(path, _)| {
            is_above(path) && IMPLICIT_IMPORTS.iter().any(|name| path.ends_with(name))
        });
        let mut queue = Vec::from_iter(implicit.chain([(project, own)]));
        while let Some((path, file)) = queue.pop() {
            if evaluation.files.insert(path, file).is_some() {
                continue;
            }
            for import in &file.imports {
                let patterns = evaluation.patterns(import, path, files::folder_of(path));
                // As in `GetPathOfFileAbove('Directory.Build.props')`.
                let looks_above = import.contains("FileAbove");
                queue.extend(all.clone().filter(|(other, _)| {
                    patterns.iter().any(|it| it.matches(other)) && (!looks_above || is_above(other))
                }));
            }
        }
        for (&path, file) in &evaluation.files {
            for (name, value) in &file.properties {
                let entry = evaluation.properties.entry(name).and_modify(|it| *it = None);
                entry.or_insert(value.as_deref().map(|value| (value, path)));
            }
        }
        evaluation
    }

    /// The projects that it may refer to, each with whether it surely does.
    pub(super) fn references(&self) -> Vec<(Pattern, bool)> {
        let removes = self.files.values().any(|file| file.removes_references);
        let mut found = Vec::new();
        for (&path, file) in &self.files {
            for (text, is_sure) in &file.references {
                let is_literal = !text.contains(['$', '@', '*', '?']);
                let is_sure = *is_sure && is_literal && path == self.project && !removes;
                found.extend(self.items(text, path).into_iter().map(|it| (it, is_sure)));
            }
        }
        found
    }

    /// The sources that it lists, which may lie outside its folder.
    pub(super) fn sources(&self) -> Vec<Pattern> {
        let listed = self
            .files
            .iter()
            .flat_map(|(path, file)| file.sources.iter().flat_map(|text| self.items(text, path)));
        listed.collect()
    }

    /// The lowercase names of the assemblies that it refers to as files.
    pub(super) fn assemblies(&self) -> BTreeSet<String> {
        let name = |text: &String| {
            let name = text.split(',').next()?.rsplit(['/', '\\', ')']).next()?.to_lowercase();
            Some(name.trim_end_matches(".dll").trim_end_matches(".exe").to_owned())
        };
        self.files.values().flat_map(|file| &file.assemblies).filter_map(name).collect()
    }

    /// Every target framework that it may have. One that a condition chooses is empty.
    pub(super) fn frameworks(&self) -> BTreeSet<String> {
        let properties = self.files.values().flat_map(|file| &file.properties);
        let lists = properties.filter(|(name, _)| name.trim_end_matches('s') == "targetframework");
        let names = lists.flat_map(|(_, value)| value.as_deref().unwrap_or_default().split(';'));
        names.map(|name| name.trim().to_lowercase()).collect()
    }

    /// In lowercase.
    pub(super) fn assembly_name(&self) -> String {
        let name = self.expand("$(AssemblyName)", self.project, 0);
        let default = || self.expand("$(MSBuildProjectName)", self.project, 0);
        if name.contains(UNKNOWN) { default() } else { name }.to_lowercase()
    }

    /// An item's path starts at the project, whichever file lists it.
    fn items(&self, text: &str, file: &Path) -> Vec<Pattern> {
        self.patterns(text, file, files::folder_of(self.project))
    }

    fn patterns(&self, text: &str, file: &Path, start: &Path) -> Vec<Pattern> {
        let text = self.expand(text, file, 0).replace('\\', "/");
        let items = text.split(';').map(str::trim).filter(|item| !item.is_empty());
        items.map(|item| Pattern::new(start, item)).collect()
    }

    fn expand(&self, mut text: &str, file: &Path, depth: usize) -> String {
        let mut expanded = String::new();
        while let Some((before, expression, after)) = next_expression(text) {
            expanded += before;
            expanded +=
                &self.value(&expression.to_lowercase(), file, depth).unwrap_or(UNKNOWN.into());
            text = after;
        }
        expanded + text
    }

    fn value(&self, expression: &str, file: &Path, depth: usize) -> Option<String> {
        Some(match expression.strip_prefix("$(")?.strip_suffix(')')? {
            "msbuildthisfiledirectory" => escape(files::folder_of(file)) + "/",
            "msbuildprojectdirectory" => escape(files::folder_of(self.project)),
            "msbuildprojectname" => escape(self.project.file_stem()?.as_ref()),
            name => {
                let (value, file) = (*self.properties.get(name)?).filter(|_| depth < MAX_DEPTH)?;
                self.expand(value, file, depth + 1)
            }
        })
    }
}

/// Splits `text` around its first `$(…)`, `@(…)` or `%(…)`.
fn next_expression(text: &str) -> Option<(&str, &str, &str)> {
    let (open, _) =
        text.match_indices('(').find(|(at, _)| text[..*at].ends_with(['$', '@', '%']))?;
    let mut depth = 0;
    let length = text[open..].bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    });
    let end = length.map_or(text.len(), |length| open + length + 1);
    Some((&text[..open - 1], &text[open - 1..end], &text[end..]))
}

/// The literal pieces of a path with wildcards. Case is ignored, as on Windows.
pub(super) struct Pattern(Vec<String>);

impl Pattern {
    fn new(start: &Path, item: &str) -> Self {
        let whole = match item.starts_with(UNKNOWN) || Path::new(item).is_absolute() {
            true => item.to_owned(),
            false => format!("{}/{item}", escape(start).replace('\\', "/")),
        };
        // A folder's property usually ends in a slash, as in `$(SolutionDir)../Lib`.
        let whole = whole.replace(&format!("{UNKNOWN}../"), &format!("{UNKNOWN}/../"));
        let mut parts = Vec::new();
        for part in whole.split('/') {
            match part {
                "." => {}
                "" if !parts.is_empty() => {}
                ".." if parts.pop().is_none_or(|it: &str| it.contains(UNKNOWN)) => {
                    parts = vec![UNKNOWN]
                }
                ".." => {}
                _ => parts.push(part),
            }
        }
        let path = parts.join("/").replace("**/", "*").replace(UNKNOWN, "*");
        let piece = |piece| percent_decode_str(piece).decode_utf8_lossy().to_lowercase();
        Self(path.split(['*', '?']).map(piece).collect())
    }

    pub(super) fn matches(&self, path: &Path) -> bool {
        self.matches_key(&Self::key(path))
    }

    /// What a path is compared as, for a caller that tries many patterns on it.
    pub(super) fn key(path: &Path) -> String {
        path.to_string_lossy().replace('\\', "/").to_lowercase()
    }

    pub(super) fn matches_key(&self, key: &str) -> bool {
        wildcard::matches(self.0.iter().map(String::as_str), key)
    }
}
