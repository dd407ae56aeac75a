//! The language level of a source file, from the build files above it. Where they state several,
//! the oldest wins: code for it compiles under all.

pub(crate) mod dotnet;
pub(crate) mod editorconfig;
mod java;
mod unity;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use restitch_core::limits::xml_nests_too_deep;
use restitch_core::{Language, LanguageLevel};
use restitch_engine::Levels;
use roxmltree::Node;

#[derive(Debug)]
pub(crate) struct BuildFiles {
    root: PathBuf,
    known: Mutex<HashMap<(PathBuf, Language), LanguageLevel>>,
}

impl BuildFiles {
    pub(crate) fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), known: Mutex::default() }
    }
}

impl Levels for BuildFiles {
    fn of(&self, path: &str) -> LanguageLevel {
        let file = self.root.join(path);
        let (Some(folder), Some(language)) = (file.parent(), Language::of_path(path)) else {
            return LanguageLevel::default();
        };
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let level = *known.entry((folder.to_owned(), language)).or_insert_with(|| {
            let mut folders = folder.ancestors().take_while(|above| above.starts_with(&self.root));
            let level = match language {
                Language::Java => folders.find_map(java::level_in),
                Language::CSharp => {
                    folders.find_map(|it| unity::level_in(it).or_else(|| dotnet::level_in(it)))
                }
            };
            level.unwrap_or_default()
        });
        drop(known);
        LanguageLevel { style: editorconfig::applied(level.style, &file, language), ..level }
    }
}

pub(crate) const BRACES: [&str; 2] = ["${", "}"];

pub(crate) type Properties = HashMap<String, String>;

/// `text` with each known `${name}` or `$(name)` filled in.
pub(crate) fn expand(text: &str, properties: &Properties, [open, close]: [&str; 2]) -> String {
    // Properties may refer to each other in a loop.
    const MAX_STEPS: usize = 16;
    let mut text = text.trim().to_owned();
    for _ in 0..MAX_STEPS {
        let Some((before, rest)) = text.split_once(open) else { break };
        let Some((name, after)) = rest.split_once(close) else { break };
        let Some(value) = properties.get(name).filter(|value| value.len() < 1024) else { break };
        text = format!("{before}{}{after}", value.trim());
    }
    text
}

pub(crate) fn parse_xml(text: &str) -> Option<roxmltree::Document<'_>> {
    if xml_nests_too_deep(text) {
        return None;
    }
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    roxmltree::Document::parse_with_options(text.trim_start(), options).ok()
}

pub(crate) fn child<'a, 'text>(node: Node<'a, 'text>, name: &str) -> Option<Node<'a, 'text>> {
    node.children().find(|child| child.tag_name().name() == name)
}

pub(crate) fn text_of<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    Some(child(node, name)?.text()?.trim())
}

/// The number that `text` starts with.
fn leading_number(text: &str) -> Option<u8> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level(files: &[(&str, &str)], path: &str) -> (Option<u8>, Option<u8>, bool) {
        let level = BuildFiles::new(restitch_testkit::project(files).path()).of(path);
        (level.version, level.runtime, level.nullable)
    }

    #[test]
    fn maven_inherits_and_overrides_properties() {
        let parent = "<project><artifactId>top</artifactId><properties><jdk>1.6</jdk></properties>
            <build><pluginManagement><plugins><plugin><artifactId>maven-compiler-plugin</artifactId>
            <configuration><source>${jdk}</source></configuration></plugin></plugins>
            </pluginManagement></build></project>";
        let child = |more| {
            format!("<project><parent><artifactId>top</artifactId></parent>{more}</project>")
        };
        let (plain, newer) = (child(""), child("<properties><jdk>11</jdk></properties>"));
        let files = [("pom.xml", parent), ("a/pom.xml", &plain), ("b/pom.xml", &newer)];
        assert_eq!(level(&files, "a/src/A.java").0, Some(6));
        assert_eq!(level(&files, "b/src/A.java").0, Some(11));
        let looping = "<project><properties><java.version>${java.version}</java.version></properties></project>";
        assert_eq!(level(&[("pom.xml", looping)], "A.java").0, None);
    }

    #[test]
    fn the_nearest_editorconfig_section_that_fits_the_file_wins() {
        let top = "root = true\n[*]\nindent_size = 2\n[*.cs]\ncsharp_prefer_braces = true:warning\n\
            dotnet_diagnostic.IDE0090.severity = error\n[old/**.java]\nindent_style = tab\n";
        let files =
            [(".editorconfig", top), ("a/.editorconfig", "[*.cs]\ncsharp_prefer_braces = false")];
        let project = restitch_testkit::project(&files);
        let style = |path| BuildFiles::new(project.path()).of(path).style;
        assert_eq!([style("A.cs").braces, style("a/A.cs").braces], [Some(true), Some(false)]);
        assert_eq!(
            [style("a/A.cs").target_typed_new, style("A.java").target_typed_new],
            [Some(true), None]
        );
        let indents = [style("a/A.java").indent, style("old/b/A.java").indent];
        assert_eq!(
            indents,
            [restitch_core::Indent::Spaces(2), restitch_core::Indent::Tab].map(Some)
        );
    }

    #[test]
    fn only_usings_that_hold_in_every_build_count_as_global() {
        let on = "<PropertyGroup><ImplicitUsings>enable</ImplicitUsings></PropertyGroup>";
        let items = r#"<ItemGroup><Using Include="System.Text"/><Using Remove="System.IO"/>
            <Using Include="System.Linq.Enumerable" Static="true"/></ItemGroup>"#;
        for (inner, expected) in [
            (on.to_owned(), [true, true, false]),
            (format!("{on}{items}"), [true, false, true]),
            (
                on.replace(
                    "enable<",
                    "enable</ImplicitUsings><UseWPF>true</UseWPF><ImplicitUsings>enable<",
                ),
                [true, false, false],
            ),
            (on.replace("<PropertyGroup>", r#"<PropertyGroup Condition="x">"#), [false; 3]),
            (String::new(), [false; 3]),
        ] {
            let usings =
                "global using System.Globalization;\n#if A\nglobal using System.Text;\n#endif";
            let files = [
                ("A.csproj", &*format!("<Project>{inner}</Project>")),
                ("GlobalUsings.cs", usings),
            ];
            let style =
                BuildFiles::new(restitch_testkit::project(&files).path()).of("b/A.cs").style;
            assert_eq!(
                ["System", "System.IO", "System.Text"].map(|it| style.opens(it)),
                expected,
                "{inner}"
            );
            assert!(style.opens("System.Globalization") && !style.opens("System.Linq.Enumerable"));
        }
    }

    #[test]
    fn gradle_and_ant() {
        for (name, text, version) in [
            ("build.gradle", "// sourceCompatibility = 5\nsourceCompatibility = '1.7'", 7),
            ("build.gradle", "java { sourceCompatibility JavaVersion.VERSION_1_8 }", 8),
            ("build.gradle.kts", "JavaLanguageVersion.of(21)\noptions.release.set(11)", 11),
            (
                "build.xml",
                r#"<project><property name="v" value="1.5"/><javac source="${v}"/></project>"#,
                5,
            ),
        ] {
            assert_eq!(level(&[(name, text)], "app/src/A.java").0, Some(version), "{text}");
        }
    }

    #[test]
    fn android_is_held_to_the_library_of_its_oldest_device() {
        let stated = "android {\ncompileOptions { sourceCompatibility JavaVersion.VERSION_17 }";
        for (more, version) in [
            ("minSdk = 26", 8),
            ("minSdkVersion 21", 7),
            ("minSdk libs.versions.minSdk.get().toInteger()", 7),
            ("minSdkVersion(21)\nisCoreLibraryDesugaringEnabled = true", 8),
            ("minSdk 21\ncoreLibraryDesugaringEnabled false", 7),
            ("minSdkVersion 16", 6),
        ] {
            let files = [("app/build.gradle", &*format!("{stated}\n{more}\n}}"))];
            assert_eq!(level(&files, "app/src/A.java").0, Some(version), "{more}");
        }
        assert_eq!(level(&[("build.gradle", "android {\nminSdk 21 }")], "A.java").0, Some(7));
    }

    #[test]
    fn unity_has_the_level_of_its_editor() {
        for (editor, version, runtime) in [
            ("6000.0.23f1", 9, 3),
            ("2021.2.0f1", 9, 3),
            ("2020.3.48f1", 8, 0),
            ("2019.4.1f1", 7, 0),
            ("5.6.7f1", 4, 0),
        ] {
            let text = format!("m_EditorVersion: {editor}\r\n");
            let level = level(&[("ProjectSettings/ProjectVersion.txt", &text)], "Assets/A.cs");
            assert_eq!(level, (Some(version), Some(runtime), false), "{editor}");
        }
    }

    #[test]
    fn dotnet_takes_the_oldest_framework_and_shared_properties() {
        let group =
            |inner: &str| format!("<Project><PropertyGroup>{inner}</PropertyGroup></Project>");
        let shared = group("<Main>net8.0</Main><Nullable>enable</Nullable>");
        for (inner, expected) in [
            ("<TargetFramework>$(Main)</TargetFramework>", (Some(12), Some(8), true)),
            (
                "<TargetFrameworks>net10.0;netstandard2.0</TargetFrameworks>",
                (Some(7), Some(0), true),
            ),
            (
                "<TargetFramework>net48</TargetFramework><LangVersion>9.0</LangVersion>",
                (Some(9), Some(0), true),
            ),
            (
                "<TargetFramework>netcoreapp3.1</TargetFramework><Nullable>disable</Nullable>",
                (Some(8), Some(3), false),
            ),
            (
                "<TargetFrameworkVersion>v4.5</TargetFrameworkVersion><LangVersion>5</LangVersion>",
                (Some(5), Some(0), true),
            ),
        ] {
            let files = [("Directory.Build.props", &*shared), ("a/A.csproj", &group(inner))];
            assert_eq!(level(&files, "a/b/A.cs"), expected, "{inner}");
        }
    }
}
