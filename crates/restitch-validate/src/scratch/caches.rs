//! Keeps what is built from patched code out of the user's caches and package folders.
//!
//! It works through the environment, which also reaches the user's own commands.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use walkdir::WalkDir;

use super::{Layout, copy};
use crate::files;

/// For Apache's build cache extension, and Develocity's under both of its names.
const MAVEN_PROPERTIES: &[&str] = &[
    "-Dmaven.build.cache.enabled=false",
    "-Ddevelocity.cache.local.enabled=false",
    "-Ddevelocity.cache.remote.enabled=false",
    "-Dgradle.cache.local.enabled=false",
    "-Dgradle.cache.remote.enabled=false",
];

/// Isolated projects would turn the configuration cache on again.
const GRADLE_PROPERTIES: &[&str] = &[
    "-Dorg.gradle.caching=false",
    "-Dorg.gradle.configuration-cache=false",
    "-Dorg.gradle.unsafe.configuration-cache=false",
    "-Dorg.gradle.unsafe.isolated-projects=false",
    "-Dorg.gradle.daemon=false",
];

/// No project cache, and no server that would outlive the run.
const DOTNET_VARIABLES: [(&str, &str); 4] = [
    ("MSBuildCacheEnabled", "false"),
    ("MSBUILDDISABLENODEREUSE", "1"),
    ("DOTNET_CLI_USE_MSBUILD_SERVER", "0"),
    ("UseSharedCompilation", "false"),
];

/// What shows in a build file that even a plain build may install something.
const INSTALL_SIGNS: &[&str] = &["<goal>install", "install</defaultGoal>", "ToMavenLocal"];

const LOCAL_REPOSITORY: &str = "-Dmaven.repo.local=";

/// The variables for every command in the copy. `commands` are the user's own.
pub(super) fn variables(
    layout: &Layout,
    commands: &[&str],
) -> io::Result<Vec<(&'static str, OsString)>> {
    let mut variables = Vec::from(DOTNET_VARIABLES.map(|(name, value)| (name, value.into())));
    let mut properties =
        [("MAVEN_OPTS", MAVEN_PROPERTIES.join(" ")), ("GRADLE_OPTS", GRADLE_PROPERTIES.join(" "))]
            .to_vec();
    let installs = commands.iter().any(|line| may_install(line));
    if installs {
        variables.extend(private_nuget_packages(layout));
    }
    let build_files = jvm_build_files(&layout.tree);
    let text = Vec::from_iter(build_files.iter().map(|file| files::text(file))).join("\n");
    if installs && !build_files.is_empty() || INSTALL_SIGNS.iter().any(|sign| text.contains(sign)) {
        // Gradle names an artifact after its folder.
        let folders = build_files.iter().map(|file| files::name_of(files::folder_of(file)));
        let names = [text, commands.join(" "), Vec::from_iter(folders).join(" ")].join(" ");
        let private = private_repository(layout);
        mirror(&users_repository(layout), &private, &names)?;
        let path = private.display().to_string();
        match path.contains(char::is_whitespace) {
            // Maven's script would split it. The JVM's own variable is noisier, but takes quotes.
            true => properties.push(("_JAVA_OPTIONS", format!("{LOCAL_REPOSITORY}\"{path}\""))),
            false => {
                properties.iter_mut().for_each(|it| it.1 += &format!(" {LOCAL_REPOSITORY}{path}"))
            }
        }
    }
    variables.extend(properties.into_iter().map(|(name, ours)| {
        let mut value = env::var_os(name).unwrap_or_default();
        value.push(format!(" {ours}"));
        (name, value)
    }));
    Ok(variables)
}

/// The same properties as arguments, which outrank `.mvn/maven.config` and `~/.mavenrc`.
pub(crate) fn maven_arguments(layout: &Layout) -> Vec<String> {
    let private = Some(private_repository(layout)).filter(|folder| folder.exists());
    let private = private.map(|folder| format!("{LOCAL_REPOSITORY}{}", folder.display()));
    MAVEN_PROPERTIES.iter().map(|&property| property.to_owned()).chain(private).collect()
}

/// Whether a command line asks for it, or runs anything but a build tool.
fn may_install(line: &str) -> bool {
    let is_build_tool = |command: &str| {
        let program = Path::new(command.split_whitespace().next().unwrap_or("mvn")).file_stem();
        ["mvn", "mvnw", "gradle", "gradlew", "dotnet"]
            .iter()
            .any(|tool| program == Some(tool.as_ref()))
    };
    let installs = |word: &str| {
        ["install", "deploy", "pack", "nuget"].contains(&word) || word.starts_with("publish")
    };
    !line.split(['&', '|', ';', '\n']).all(is_build_tool)
        || line.to_lowercase().split(|c: char| !c.is_alphanumeric()).any(installs)
}

/// NuGet only reads a fallback folder.
fn private_nuget_packages(layout: &Layout) -> Vec<(&'static str, OsString)> {
    let users = env::var_os("NUGET_PACKAGES").map(PathBuf::from);
    let users = users.or_else(|| Some(env::home_dir()?.join(".nuget/packages")));
    let users = users.filter(|folder| folder.is_dir()).map(PathBuf::into_os_string);
    let fallbacks = Vec::from_iter(users.into_iter().chain(env::var_os("NUGET_FALLBACK_PACKAGES")));
    vec![
        ("NUGET_PACKAGES", layout.work.join("nuget").into()),
        ("NUGET_FALLBACK_PACKAGES", fallbacks.join(";".as_ref())),
    ]
}

fn jvm_build_files(tree: &Path) -> Vec<PathBuf> {
    let mut found = files::find(tree, &["xml", "gradle", "kts"]);
    found.retain(|file| file.ends_with("pom.xml") || !files::has_extension(file, &["xml"]));
    found
}

fn private_repository(layout: &Layout) -> PathBuf {
    layout.work.join("m2")
}

/// Where Maven would look. A wrong guess costs only downloads.
fn users_repository(layout: &Layout) -> PathBuf {
    let configured = |name| {
        let file = layout.around(&layout.root).map(|it| it.join(name)).find(|it| it.exists());
        file.map(|file| files::text(&file)).unwrap_or_default()
    };
    let variable = |name| env::var(name).unwrap_or_default();
    let options = [
        configured(".mvn/jvm.config"),
        variable("MAVEN_OPTS"),
        configured(".mvn/maven.config"),
        variable("MAVEN_ARGS"),
    ];
    let options = options.join(" ");
    let option = |name| options.split_whitespace().rev().find_map(|it| it.strip_prefix(name));
    let home = option("-Duser.home=").map(PathBuf::from).or_else(env::home_dir).unwrap_or_default();
    let in_settings = || {
        let text = files::text(&home.join(".m2/settings.xml"));
        let settings = files::xml(&text)?;
        let path = settings.descendants().find(|it| it.has_tag_name("localRepository"))?.text()?;
        Some(path.trim().replace("${user.home}", &home.to_string_lossy()))
    };
    let named = option(LOCAL_REPOSITORY).map(str::to_owned).or_else(in_settings);
    named.map_or(home.join(".m2/repository"), |path| layout.root.join(path))
}

/// Fills `to` with the repository `from`. Maven never writes to a release that it has downloaded,
/// so those are linked, unless `names` mentions the artifact. All else is copied.
fn mirror(from: &Path, to: &Path, names: &str) -> io::Result<()> {
    let names: HashSet<_> =
        names.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).collect();
    let is_settled = |file: &Path| {
        let (name, version) = (files::name_of(file), files::folder_of(file));
        let artifact = files::folder_of(version);
        name.starts_with(&format!("{}-{}", files::name_of(artifact), files::name_of(version)))
            && !name.contains("SNAPSHOT")
            && !name.ends_with(".lastUpdated")
            && !names.contains(files::name_of(artifact).as_str())
            && !artifact.join("maven-metadata-local.xml").exists()
    };
    fs::create_dir(to)?;
    for entry in WalkDir::new(from).min_depth(1).follow_links(true).into_iter().flatten() {
        let (original, copy) = (entry.path(), to.join(files::relative(entry.path(), from)));
        if entry.file_type().is_dir() {
            fs::create_dir(copy)?;
        } else if !is_settled(original) || files::symlink(original, &copy, false).is_err() {
            copy::file(original, &copy)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_plain_builds_are_known_to_install_nothing() {
        for line in ["./mvnw -B package && mvn test", "gradle check", "dotnet test A.sln"] {
            assert!(!super::may_install(line), "{line}");
        }
        for line in ["mvn install", "gradle :a:publishToMavenLocal", "dotnet pack", "mvn -v; make"]
        {
            assert!(super::may_install(line), "{line}");
        }
    }
}
