use std::path::{Path, PathBuf};

use restitch_core::LanguageLevel;

use super::{Properties, expand, leading_number, parse_xml};
use crate::layout::{files_ending, read_text};

const PARENTHESES: [&str; 2] = ["$(", ")"];
const SHARED: &str = "Directory.Build.props";

/// The level of the project files in `folder`.
pub(super) fn level_in(folder: &Path) -> Option<LanguageLevel> {
    let levels = files_ending(folder, &[".csproj"]).into_iter().map(|path| {
        let mut project = Project::default();
        if let Some(shared) = nearest_shared(folder) {
            project.read(&shared);
        }
        project.read(&path);
        project.level()
    });
    levels.min_by_key(|level| (level.version, level.runtime))
}

fn nearest_shared(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().map(|above| above.join(SHARED)).find(|path| path.is_file())
}

#[derive(Default)]
struct Project {
    properties: Properties,
    files_read: usize,
}

impl Project {
    fn read(&mut self, path: &Path) {
        // Imports may form a loop.
        const MAX_FILES: usize = 32;
        self.files_read += 1;
        let Some(text) = read_text(path).filter(|_| self.files_read <= MAX_FILES) else { return };
        let (Some(document), Some(folder)) = (parse_xml(&text), path.parent()) else { return };
        for node in document.descendants().filter(|node| node.is_element()) {
            let name = node.tag_name().name();
            if let ("Import", Some(imported)) = (name, node.attribute("Project")) {
                self.import(folder, imported);
            } else if node.parent().is_some_and(|up| up.tag_name().name() == "PropertyGroup") {
                let conditional = node.ancestors().any(|up| up.has_attribute("Condition"));
                self.set(name, node.text().unwrap_or_default(), conditional);
            }
        }
    }

    fn import(&mut self, folder: &Path, imported: &str) {
        let path = if imported.contains("FileAbove") && imported.contains(SHARED) {
            folder.parent().and_then(nearest_shared)
        } else {
            let relative = imported.replace("$(MSBuildThisFileDirectory)", "").replace('\\', "/");
            Some(folder.join(relative.trim_start_matches('/')))
        };
        path.iter().for_each(|path| self.read(path));
    }

    /// Conditions are not evaluated: a conditional value joins the list of possible ones.
    fn set(&mut self, name: &str, value: &str, conditional: bool) {
        let value = expand(value, &self.properties, PARENTHESES);
        let known = self.properties.entry(name.to_owned()).or_default();
        *known = if conditional && !known.is_empty() { format!("{known};{value}") } else { value };
    }

    fn values(&self, name: &str) -> impl Iterator<Item = String> {
        let values = self.properties.get(name).into_iter().flat_map(|list| list.split(';'));
        values.map(|value| value.trim().to_lowercase())
    }

    fn level(&self) -> LanguageLevel {
        let names = ["TargetFramework", "TargetFrameworks", "TargetFrameworkVersion"];
        let runtime = names.iter().flat_map(|name| self.values(name)).filter_map(runtime_of).min();
        let implied = runtime.map(|runtime| match runtime {
            0 => 7,
            3 => 8,
            later => later.saturating_add(4),
        });
        let stated = self.values("LangVersion").filter_map(|value| match value.as_str() {
            // Whatever the installed SDK knows, which is C# 10 or later wherever it is supported.
            "latest" | "latestmajor" | "preview" | "default" => implied.max(Some(10)),
            number => leading_number(number.trim_start_matches("iso-")),
        });
        let nullable =
            self.values("Nullable").any(|value| value == "enable" || value == "annotations");
        let checked = self.values("CheckForOverflowUnderflow").any(|value| value == "true");
        LanguageLevel { version: stated.min().or(implied), runtime, nullable, checked }
    }
}

fn runtime_of(framework: String) -> Option<u8> {
    if framework.is_empty() || framework.contains('$') {
        return None;
    }
    let modern =
        framework.strip_prefix("net").and_then(|rest| rest.split_once('.')?.0.parse().ok());
    let core = framework.starts_with("netcoreapp3") || framework == "netstandard2.1";
    Some(modern.filter(|&version| version >= 5).unwrap_or(if core { 3 } else { 0 }))
}
