//! A Gradle script is a program, so this reads only the usual ways of naming a dependency.

use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use regex_lite::Regex;
use toml::{Table, Value};

use super::Located;
use super::maven::{Artifact, Managed, Repository};
use crate::layout::read_text;
use crate::level::Properties;

pub(super) const SCRIPTS: [&str; 2] = [".gradle", ".gradle.kts"];

struct Patterns {
    declaration: Regex,
    coordinates: Regex,
    labelled: Regex,
    alias: Regex,
    assignment: Regex,
    variable: Regex,
    spring_boot: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let regex = |pattern| Regex::new(pattern).expect("a fixed pattern");
    Patterns {
        declaration: regex(
            r"(?:^|[{;])\s*(?:\w*(?:[iI]mplementation|[aA]pi|[cC]ompile(?:Only)?)|mavenBom)[ (](.*)",
        ),
        coordinates: regex(r#"["']([\w.-]+):([\w.-]+)(?::([^"':@]*))?"#),
        labelled: regex(r#"(group|name|version)\s*[:=]\s*["']([^"']*)"#),
        alias: regex(r"\blibs\.([\w.]+)"),
        assignment: regex(r#"(\w+)\s*=\s*["']?(\d[\w.+-]*)"#),
        variable: regex(r"\$\{?(?:\w+\.)*(\w+)\}?"),
        spring_boot: regex(r#"["']org\.springframework\.boot["']\)?\s+version\s*\(?["']([^"']+)"#),
    }
});

pub(super) fn resolve(repository: &mut Repository, scripts: &[&Path]) -> Vec<Located> {
    let beside = |name| scripts.iter().filter_map(move |it| read_text(&it.with_file_name(name)));
    let texts: Vec<_> =
        scripts.iter().filter_map(|it| read_text(it)).chain(beside("gradle.properties")).collect();
    let lines = || texts.iter().flat_map(|it| it.lines()).filter_map(|it| it.split("//").next());
    let catalog = beside("gradle/libs.versions.toml")
        .find_map(|it| it.parse::<Table>().ok())
        .unwrap_or_default();
    let assigned = lines().filter_map(|line| PATTERNS.assignment.captures(line));
    let variables: Properties = assigned.map(|it| (it[1].to_owned(), it[2].to_owned())).collect();
    let (mut direct, mut managed) = (Vec::new(), Managed::new());
    for line in lines() {
        if let Some(plugin) = PATTERNS.spring_boot.captures(line) {
            let bom = artifact("org.springframework.boot", "spring-boot-dependencies", &plugin[1]);
            managed.extend(Managed::clone(&repository.bom(&bom, 0)));
        }
        let Some(declaration) = PATTERNS.declaration.captures(line) else { continue };
        for mut named in artifacts(&declaration[1], &catalog) {
            let value =
                |it: &regex_lite::Captures| variables.get(&it[1]).map_or("$", |it| it).to_owned();
            named.version = PATTERNS.variable.replace_all(&named.version, value).into_owned();
            if ["latform(", "mavenBom"].iter().any(|it| line.contains(it)) {
                managed.extend(Managed::clone(&repository.bom(&named, 0)));
            } else {
                direct.push(named);
            }
        }
    }
    let managed = Rc::new(managed);
    repository.resolve(
        direct.into_iter().map(|it| (it, Rc::clone(&managed))).collect(),
        "gradle testClasses",
    )
}

fn artifacts(arguments: &str, catalog: &Table) -> Vec<Artifact> {
    if let Some(alias) = PATTERNS.alias.captures(arguments) {
        return in_catalog(catalog, &alias[1]);
    }
    let labelled = |label| {
        let mut all = PATTERNS.labelled.captures_iter(arguments);
        all.find(|it| &it[1] == label).map(|it| it[2].to_owned())
    };
    match labelled("group").zip(labelled("name")) {
        Some((group, name)) => {
            vec![artifact(&group, &name, &labelled("version").unwrap_or_default())]
        }
        None => (PATTERNS.coordinates.captures_iter(arguments))
            .map(|it| artifact(&it[1], &it[2], it.get(3).map_or("", |it| it.as_str())))
            .collect(),
    }
}

/// What `libs.a.b` stands for in a version catalogue.
fn in_catalog(catalog: &Table, alias: &str) -> Vec<Artifact> {
    let entry = |section: &str, alias: &str| {
        let dotted = |key: &str| key.replace(['-', '_'], ".");
        let mut entries = catalog.get(section)?.as_table()?.iter();
        entries.find(|(key, _)| dotted(key) == dotted(alias)).map(|(_, value)| value)
    };
    let library = |alias: &str| {
        let entry = entry("libraries", alias)?;
        let text = |key| entry.get(key).and_then(Value::as_str);
        let mut parts = entry.as_str().or(text("module")).unwrap_or_default().split(':');
        let referred =
            || catalog.get("versions")?.get(entry.get("version")?.get("ref")?.as_str()?)?.as_str();
        let (group, name) = (text("group").or(parts.next())?, text("name").or(parts.next())?);
        Some(artifact(
            group,
            name,
            parts.next().or(text("version")).or_else(referred).unwrap_or_default(),
        ))
    };
    match alias.strip_prefix("bundles.").and_then(|it| entry("bundles", it)?.as_array()) {
        Some(bundle) => bundle.iter().filter_map(|it| library(it.as_str()?)).collect(),
        None => Vec::from_iter(library(alias)),
    }
}

fn artifact(group: &str, name: &str, version: &str) -> Artifact {
    Artifact { group: group.to_owned(), name: name.to_owned(), version: version.to_owned() }
}
