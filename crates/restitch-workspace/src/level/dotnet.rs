use std::path::{Path, PathBuf};

use restitch_core::{CodeStyle, LanguageLevel};

use super::{Properties, expand, leading_number, parse_xml};
use crate::layout::{files_ending, read_text};
use crate::settings::Reader;

const PARENTHESES: [&str; 2] = ["$(", ")"];
const SHARED: &str = "Directory.Build.props";
/// What every SDK opens under `ImplicitUsings`.
const IMPLICIT: [&str; 7] = [
    "System",
    "System.Collections.Generic",
    "System.IO",
    "System.Linq",
    "System.Net.Http",
    "System.Threading",
    "System.Threading.Tasks",
];

/// The level of the project files in `folder`.
pub(super) fn level_in(folder: &Path) -> Option<LanguageLevel> {
    let levels = files_ending(folder, &[".csproj"]).into_iter().map(|path| {
        let mut project = Project::after(&[SHARED], &path, &read_text);
        project.opened.extend(global_usings_in(folder));
        project.level()
    });
    levels.min_by_key(|level| (level.version, level.runtime))
}

fn nearest(folder: &Path, name: &str) -> Option<PathBuf> {
    folder.ancestors().map(|above| above.join(name)).find(|path| path.is_file())
}

/// The `global using` lines of the files that are named for them, up to any `#if`.
fn global_usings_in(folder: &Path) -> Vec<String> {
    let files = [folder, &folder.join("Properties")]
        .map(|it| files_ending(it, &["Usings.cs", "Imports.cs"]));
    let text: Vec<_> = files.iter().flatten().filter_map(|path| read_text(path)).collect();
    let lines = text
        .iter()
        .flat_map(|it| it.lines().take_while(|line| !line.contains("#if") && !line.contains("/*")));
    let name =
        |line: &str| Some(line.trim().strip_prefix("global using ")?.split_once(';')?.0.to_owned());
    lines.filter_map(name).collect()
}

#[derive(Default)]
pub(crate) struct Project {
    properties: Properties,
    has_implicit_usings: bool,
    /// By `<Using>` items.
    opened: Vec<String>,
    closed: Vec<String>,
    items: Vec<(String, Item)>,
    files_read: usize,
}

/// The metadata of an item, which may be written as attributes or as children.
pub(crate) struct Item(Properties);

impl Item {
    fn of(node: roxmltree::Node) -> Self {
        let attributes = node.attributes().map(|it| (it.name(), it.value()));
        let children =
            node.children().filter_map(|it| Some((it.tag_name().name(), it.text()?.trim())));
        Self(attributes.chain(children).map(|(key, value)| (key.into(), value.into())).collect())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }
}

impl Project {
    pub(crate) fn as_built(path: &Path, read: Reader) -> Self {
        Self::after(&[SHARED, "Directory.Packages.props"], path, read)
    }

    /// Reads the nearest file of each of these names first, as MSBuild does.
    fn after(shared: &[&str], path: &Path, read: Reader) -> Self {
        let mut project = Self::default();
        let shared = shared.iter().filter_map(|name| nearest(path.parent()?, name));
        shared.chain([path.to_owned()]).for_each(|it| project.read(&it, read));
        project
    }

    /// The root element of each file counts as an item too.
    pub(crate) fn items(&self, kind: &str) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |(own, _)| own == kind).map(|(_, item)| item)
    }

    pub(crate) fn expand(&self, text: &str) -> String {
        expand(text, &self.properties, PARENTHESES)
    }

    fn read(&mut self, path: &Path, read: Reader) {
        // Imports may form a loop.
        const MAX_FILES: usize = 32;
        self.files_read += 1;
        let Some(text) = read(path).filter(|_| self.files_read <= MAX_FILES) else { return };
        let (Some(document), Some(folder)) = (parse_xml(&text), path.parent()) else { return };
        for node in document.descendants().filter(|node| node.is_element()) {
            let name = node.tag_name().name();
            let conditional = node.ancestors().any(|up| up.has_attribute("Condition"));
            if node.parent_element().is_none_or(|up| up.tag_name().name() == "ItemGroup") {
                self.items.push((name.to_owned(), Item::of(node)));
            }
            if let ("Import", Some(imported)) = (name, node.attribute("Project")) {
                self.import(folder, imported, read);
            } else if name == "Using" {
                let list = |key| {
                    node.attribute(key).into_iter().flat_map(|it| it.split(';')).map(str::to_owned)
                };
                let is_plain = !conditional && node.attributes().len() == 1 && !node.has_children();
                self.opened.extend(list("Include").filter(|_| is_plain));
                self.closed.extend(list("Remove"));
            } else if node.parent().is_some_and(|up| up.tag_name().name() == "PropertyGroup") {
                if name == "ImplicitUsings" {
                    let is_on = matches!(node.text().map(str::trim), Some("enable" | "true"));
                    self.has_implicit_usings = is_on && (self.has_implicit_usings || !conditional);
                }
                self.set(name, node.text().unwrap_or_default(), conditional);
            }
        }
    }

    fn import(&mut self, folder: &Path, imported: &str, read: Reader) {
        let path = if imported.contains("FileAbove") && imported.contains(SHARED) {
            folder.parent().and_then(|above| nearest(above, SHARED))
        } else {
            let relative = imported.replace("$(MSBuildThisFileDirectory)", "").replace('\\', "/");
            Some(folder.join(relative.trim_start_matches('/')))
        };
        path.iter().for_each(|path| self.read(path, read));
    }

    /// Conditions are not evaluated: a conditional value joins the list of possible ones.
    fn set(&mut self, name: &str, value: &str, conditional: bool) {
        let value = self.expand(value);
        let known = self.properties.entry(name.to_owned()).or_default();
        *known = if conditional && !known.is_empty() { format!("{known};{value}") } else { value };
    }

    pub(crate) fn values(&self, name: &str) -> impl Iterator<Item = String> {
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
        let style = CodeStyle { global_usings: self.global_usings(runtime), ..CodeStyle::UNSTATED };
        LanguageLevel { version: stated.min().or(implied), runtime, nullable, checked, style }
    }

    fn global_usings(&self, runtime: Option<u8>) -> &'static str {
        let is_wpf = self.values("UseWPF").any(|value| value == "true");
        let is_implicit = |namespace: &&str| match *namespace {
            "System.IO" => !is_wpf,
            // .NET Framework lacks it.
            "System.Net.Http" => !is_wpf && runtime > Some(0),
            _ => true,
        };
        let implicit =
            IMPLICIT.into_iter().filter(is_implicit).filter(|_| self.has_implicit_usings);
        let mut all: Vec<_> = implicit.chain(self.opened.iter().map(String::as_str)).collect();
        all.retain(|namespace| {
            !self.closed.iter().any(|closed| closed == namespace || closed.contains('@'))
        });
        ustr::ustr(&all.join(";")).as_str()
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
