//! The packages of a .NET project, and the namespaces that its build imports.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use restitch_core::TextRange;
use restitch_ir::{Import, ImportKind};
use serde_json::Value;

use super::{Caches, Located, is_segment, numbers, versions_in};
use crate::layout::{files_ending, read_text};
use crate::level::dotnet::{Item, Project};
use crate::level::parse_xml;

const COMMAND: &str = "dotnet restore";

/// What the SDKs for services import under `ImplicitUsings`, besides what every SDK does.
const HOSTING: [&str; 4] = [
    "Microsoft.Extensions.Configuration",
    "Microsoft.Extensions.DependencyInjection",
    "Microsoft.Extensions.Hosting",
    "Microsoft.Extensions.Logging",
];
const WEB: [&str; 5] = [
    "Microsoft.AspNetCore.Builder",
    "Microsoft.AspNetCore.Hosting",
    "Microsoft.AspNetCore.Http",
    "Microsoft.AspNetCore.Routing",
    "System.Net.Http.Json",
];

pub(super) fn resolve(path: &Path, caches: &Caches) -> (Vec<Located>, Vec<Import>) {
    let project = Project::as_built(path, &read_text);
    let named = project.items("PackageReference").filter_map(|item| {
        let name = item.get("Include")?;
        let is_same =
            |it: &&Item| it.get("Include").is_some_and(|it| it.eq_ignore_ascii_case(name));
        let version = item.get("VersionOverride").or(item.get("Version"));
        let version =
            version.or_else(|| project.items("PackageVersion").find(is_same)?.get("Version"));
        Some((name.to_owned(), project.expand(version.unwrap_or_default())))
    });
    let named: Vec<_> = named.collect();
    let mut located = restored(path, &named).unwrap_or_else(|| cached(named, caches));
    located.extend(project.items("Reference").filter_map(|item| {
        let file = path.with_file_name(project.expand(item.get("HintPath")?).replace('\\', "/"));
        let name = item.get("Include")?.split(',').next()?.to_owned();
        Some(Located {
            name,
            files: file.is_file().then(|| vec![file]),
            is_direct: true,
            command: "nuget restore",
        })
    }));
    (located, imports(&project))
}

/// What the last restore chose, unless a package has been added since.
fn restored(project: &Path, named: &[(String, String)]) -> Option<Vec<Located>> {
    let assets: Value =
        serde_json::from_str(&read_text(&project.with_file_name("obj/project.assets.json"))?)
            .ok()?;
    let target = assets["targets"].as_object()?.values().next()?.as_object()?;
    let is_same = |key: &str, name: &str| {
        key.split('/').next().is_some_and(|it| it.eq_ignore_ascii_case(name))
    };
    let package = |(key, entry): (&String, &Value)| {
        let mut folders = assets["packageFolders"].as_object()?.keys();
        let path = assets["libraries"][key]["path"].as_str()?;
        let folder = folders.find_map(|it| Some(Path::new(it).join(path)).filter(|it| it.is_dir()));
        let compiled = entry["compile"].as_object().into_iter().flat_map(|it| it.keys());
        let files = folder.map(|folder| {
            compiled.filter(|it| it.ends_with(".dll")).map(|it| folder.join(it)).collect()
        });
        let is_direct = named.iter().any(|(name, _)| is_same(key, name));
        Some(Located { name: key.clone(), files, is_direct, command: COMMAND })
    };
    let is_current = named.iter().all(|(name, _)| target.keys().any(|key| is_same(key, name)));
    is_current.then(|| {
        target.iter().filter(|(_, it)| it["type"] == "package").filter_map(package).collect()
    })
}

/// For a checkout that was never restored, on a machine that has the packages.
fn cached(named: Vec<(String, String)>, caches: &Caches) -> Vec<Located> {
    let mut queue: VecDeque<_> = named.into_iter().map(|it| (it, true)).collect();
    let (mut seen, mut located) = (HashSet::new(), Vec::new());
    while let Some(((name, version), is_direct)) = queue.pop_front() {
        let id = name.to_lowercase();
        if !seen.insert(id.clone()) {
            continue;
        }
        let package = caches.nuget.as_ref().filter(|_| is_segment(&id)).map(|it| it.join(&id));
        // A version is the least that will do.
        let least = version
            .trim_start_matches(['[', '('])
            .split([',', ']', '*'])
            .next()
            .unwrap_or_default();
        let versions = package.as_deref().map(versions_in).unwrap_or_default();
        let chosen = versions.into_iter().rfind(|it| numbers(it) >= numbers(least));
        let folder = package.zip(chosen.as_ref()).map(|(package, version)| package.join(version));
        let manifest = folder.as_ref().and_then(|it| read_text(&it.join(format!("{id}.nuspec"))));
        if let Some(manifest) = manifest.as_deref().and_then(parse_xml) {
            let needed = manifest.descendants().filter(|it| it.tag_name().name() == "dependency");
            let needed = needed.filter_map(|it| {
                Some((it.attribute("id")?.into(), it.attribute("version")?.into()))
            });
            queue.extend(needed.map(|it| (it, false)));
        }
        let name = format!("{name}/{}", chosen.unwrap_or(version)).trim_end_matches('/').to_owned();
        located.push(Located {
            name,
            files: folder.map(|it| assemblies(&it)),
            is_direct,
            command: COMMAND,
        });
    }
    located
}

/// Those for the newest framework: `net8.0` before `netstandard2.0`, and that before `net462`.
fn assemblies(package: &Path) -> Vec<PathBuf> {
    let rank = |folder: &PathBuf| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let version = name.trim_start_matches(char::is_alphabetic);
        (
            version.contains('.'),
            !name.contains('-'),
            numbers(version),
            folder.parent().map(Path::to_owned),
        )
    };
    let frameworks =
        ["lib", "ref"].into_iter().flat_map(|it| files_ending(&package.join(it), &[""]));
    let best = frameworks.filter(|it| !files_ending(it, &[".dll"]).is_empty()).max_by_key(rank);
    best.map(|it| files_ending(&it, &[".dll"])).unwrap_or_default()
}

/// Conditions are not evaluated: a name resolves if it does in any configuration.
fn imports(project: &Project) -> Vec<Import> {
    let import = |kind, path: &str| Import {
        kind,
        path: path.into(),
        global: true,
        range: TextRange::default(),
    };
    let sdk = project.items("Project").filter_map(|it| it.get("Sdk")).last().unwrap_or_default();
    let implied: &[&[&str]] = match sdk.rsplit('.').next() {
        _ if !project.values("ImplicitUsings").any(|it| it == "enable" || it == "true") => &[],
        Some("Web") => &[&HOSTING, &WEB],
        Some("Worker" | "BlazorWebAssembly") => &[&HOSTING],
        _ => &[],
    };
    let mut imports: Vec<_> =
        implied.concat().into_iter().map(|it| import(ImportKind::Namespace, it)).collect();
    for item in project.items("Using") {
        let kind = match item.get("Alias") {
            Some(alias) => ImportKind::Type(alias.into()),
            None if item.get("Static").is_some_and(|it| it.eq_ignore_ascii_case("true")) => {
                ImportKind::StaticAll
            }
            None => ImportKind::Namespace,
        };
        imports.extend(listed(item, "Include").map(|it| import(kind, it)));
        imports.retain(|import| listed(item, "Remove").all(|it| import.path != it));
    }
    imports
}

fn listed<'a>(item: &'a Item, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    item.get(key).into_iter().flat_map(|list| list.split(';')).map(str::trim)
}
