use std::path::{Path, PathBuf};

use restitch_core::LanguageLevel;
use roxmltree::Node;

use super::{BRACES, Properties, child, expand, leading_number, parse_xml, text_of};
use crate::layout::{files_ending, read_text};

/// The level that a build file in `folder` states.
pub(super) fn level_in(folder: &Path) -> Option<LanguageLevel> {
    let version = maven(folder).or_else(|| gradle(folder)).or_else(|| ant(folder))?;
    Some(LanguageLevel { version: Some(version), ..LanguageLevel::default() })
}

fn maven(folder: &Path) -> Option<u8> {
    const MAX_PARENTS: usize = 16;
    let own = Pom::read(&folder.join("pom.xml"));
    let chain: Vec<_> = std::iter::successors(own, Pom::read_parent).take(MAX_PARENTS).collect();
    let properties: Properties =
        chain.iter().rev().flat_map(|pom| pom.properties.clone()).collect();
    // The last is Spring Boot's, whose parent is not on disk.
    let keys = [
        "<release>",
        "maven.compiler.release",
        "<source>",
        "maven.compiler.source",
        "java.version",
    ];
    keys.iter().find_map(|key| version(&expand(properties.get(*key)?, &properties, BRACES)))
}

struct Pom {
    artifact: String,
    /// The parent's artifact, and where its file should be.
    parent: Option<(String, PathBuf)>,
    /// With the compiler plugin's settings, as `<source>` and `<release>`.
    properties: Properties,
}

impl Pom {
    fn read(path: &Path) -> Option<Self> {
        let text = read_text(path)?;
        let document = parse_xml(&text)?;
        let project = document.root_element();
        let declared = child(project, "properties").into_iter().flat_map(|all| all.children());
        let entry = |node: Node| Some((node.tag_name().name().into(), node.text()?.into()));
        let mut properties: Properties = declared.filter_map(entry).collect();

        let plugins = child(project, "build").into_iter().flat_map(|build| build.descendants());
        let is_compiler =
            |node: &Node| text_of(*node, "artifactId") == Some("maven-compiler-plugin");
        for settings in plugins.filter(is_compiler).filter_map(|node| child(node, "configuration"))
        {
            let setting = |name| Some((format!("<{name}>"), text_of(settings, name)?.to_owned()));
            properties.extend(["source", "release"].into_iter().filter_map(setting));
        }

        let parent = child(project, "parent").and_then(|parent| {
            let place = path.parent()?.join(text_of(parent, "relativePath").unwrap_or(".."));
            let file = if place.is_dir() { place.join("pom.xml") } else { place };
            Some((text_of(parent, "artifactId")?.to_owned(), file))
        });
        let artifact = text_of(project, "artifactId").unwrap_or_default().to_owned();
        Some(Self { artifact, parent, properties })
    }

    fn read_parent(&self) -> Option<Self> {
        let (artifact, path) = self.parent.as_ref()?;
        Self::read(path).filter(|parent| parent.artifact == *artifact)
    }
}

/// A script is a program, so this reads only the usual ways of writing a literal level.
fn gradle(folder: &Path) -> Option<u8> {
    let scripts = files_ending(folder, &[".gradle", ".gradle.kts"]);
    let text: String = scripts.iter().filter_map(|path| Some(read_text(path)? + "\n")).collect();
    let code: Vec<_> = text.lines().filter_map(|line| line.split("//").next()).collect();
    let keys = ["sourceCompatibility", "options.release", "JavaLanguageVersion.of"];
    let stated = |line: &str| {
        let rest = keys.iter().find_map(|key| Some(line.split_once(key)?.1))?;
        let rest = rest.trim_start_matches(".set").trim_start_matches([' ', '=', '(', '\'', '"']);
        let rest = rest.trim_start_matches("JavaVersion.").trim_start_matches("VERSION_");
        version(&rest.replace('_', "."))
    };
    code.iter().copied().filter_map(stated).chain(android(&code)).min()
}

/// The Java whose library the oldest device has. A newer call compiles, and fails on that device.
fn android(code: &[&str]) -> Option<u8> {
    /// What a version catalogue or a shared script is taken to say.
    const USUAL_OLDEST: u8 = 21;
    let mut blocks = code.iter().filter_map(|line| line.split_once('{'));
    blocks.find(|(name, _)| name.trim() == "android")?;
    let oldest = |line: &&str| {
        let rest = line.split_once("minSdk")?.1.trim_start_matches("Version");
        leading_number(rest.trim_start_matches([' ', '=', '(']))
    };
    let desugars = |line: &&str| line.contains("LibraryDesugaringEnabled") && line.contains("true");
    Some(match code.iter().filter_map(oldest).min().unwrap_or(USUAL_OLDEST) {
        ..19 => 6,
        19..24 if !code.iter().any(desugars) => 7,
        _ => 8,
    })
}

fn ant(folder: &Path) -> Option<u8> {
    let text = read_text(&folder.join("build.xml"))?;
    let document = parse_xml(&text)?;
    let tagged = |name| document.descendants().filter(move |node| node.has_tag_name(name));
    let entry =
        |node: Node| Some((node.attribute("name")?.into(), node.attribute("value")?.into()));
    // In Ant the first definition wins.
    let properties: Properties = tagged("property").rev().filter_map(entry).collect();
    let stated =
        tagged("javac").filter_map(|task| task.attribute("release").or(task.attribute("source")));
    stated.filter_map(|value| version(&expand(value, &properties, BRACES))).min()
}

fn version(text: &str) -> Option<u8> {
    leading_number(text.strip_prefix("1.").unwrap_or(text))
}
