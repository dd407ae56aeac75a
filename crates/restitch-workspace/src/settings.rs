//! What a project's own files say of a source: its encoding, and what is not to be reported in it.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use restitch_core::{Encoding, Language, SourceFile};

use crate::layout::{files_ending, read_text};
use crate::level::dotnet::Project;
use crate::level::editorconfig::properties_of;

/// Gives a file's text. A review reads the base's, so that a branch cannot silence itself.
pub type Reader<'a> = &'a dyn Fn(&Path) -> Option<String>;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Silenced {
    /// By `generated_code` in `.editorconfig`.
    pub is_generated: bool,
    /// Rules that are off, by a severity in `.editorconfig`, `NoWarn`, or a suppression without a target.
    pub rules: Vec<String>,
    /// From `GlobalSuppressions.cs`: a rule, and the dotted name of the type or member that it is off for.
    pub targets: Vec<(String, String)>,
}

static SUPPRESSION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?m)^\s*\[assembly:[\w.\s]*SuppressMessage\(\s*"[^"]*",\s*"([^":]+)[^"]*"(?:[^"\]]|"[^"]*")*?(?:Target\s*=\s*"(?:~?\w:)?([^"(~]*)|\])"#;
    Regex::new(pattern).expect("a fixed pattern")
});

/// Maven's property, Gradle's option, and MSBuild's property.
static ENCODING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:<project\.build\.sourceEncoding>|<encoding>|\.encoding\s*=\s*["']|<CodePage>)([\w-]+)"#;
    Regex::new(pattern).expect("a fixed pattern")
});

impl Silenced {
    /// For the source at the absolute path `file`.
    pub fn of(file: &Path, read: Reader) -> Self {
        let mut silenced = Self::default();
        for (key, value) in properties_of(file, read).iter() {
            let value = value.into_str().to_lowercase();
            let rule =
                key.strip_prefix("dotnet_diagnostic.").and_then(|it| it.strip_suffix(".severity"));
            silenced
                .rules
                .extend(rule.filter(|_| value == "none" || value == "silent").map(str::to_owned));
            silenced.is_generated |= key == "generated_code" && value == "true";
        }
        let project = match Language::of_path(&file.to_string_lossy()) {
            Some(Language::CSharp) => {
                file.ancestors().skip(1).find_map(|it| files_ending(it, &[".csproj"]).pop())
            }
            Some(Language::Java) | None => None,
        };
        let Some(project) = project else { return silenced };
        let evaluated = Project::as_built(&project, read);
        let lists: Vec<_> = evaluated.values("NoWarn").collect();
        silenced.rules.extend(lists.iter().flat_map(|it| it.split([',', ' '])).map(str::to_owned));
        let files = ["GlobalSuppressions.cs", "Properties/GlobalSuppressions.cs"];
        for text in files.iter().filter_map(|name| read(&project.with_file_name(name))) {
            for found in SUPPRESSION.captures_iter(&text) {
                match found.get(2) {
                    Some(target) => {
                        silenced.targets.push((found[1].into(), target.as_str().into()))
                    }
                    None => silenced.rules.push(found[1].into()),
                }
            }
        }
        silenced
    }
}

/// `source`, read again if it is no Unicode and the nearest declaration names another encoding.
pub(crate) fn as_declared(source: SourceFile, root: &Path) -> SourceFile {
    if source.encoding() != Encoding::Windows1252 {
        return source;
    }
    let file = root.join(source.path());
    let properties = properties_of(&file, &read_text);
    let in_build = || {
        let folders = file.ancestors().skip(1).take_while(|it| it.starts_with(root));
        let endings = ["pom.xml", ".gradle", ".gradle.kts", ".csproj", "Directory.Build.props"];
        let mut texts =
            folders.flat_map(|it| files_ending(it, &endings)).filter_map(|it| read_text(&it));
        texts.find_map(|text| Encoding::multi_byte(&ENCODING.captures(&text)?[1]))
    };
    let declared =
        Encoding::multi_byte(properties.get_raw_for_key("charset").into_str()).or_else(in_build);
    declared.and_then(|it| source.read_as(it)).unwrap_or(source)
}
