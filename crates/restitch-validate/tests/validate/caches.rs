//! Nothing that is built from patched code stays behind.

use restitch_testkit::{TempDir, example, project, require};

use super::*;

const PRICES: &str = "src/main/java/com/example/shop/PriceList.java";

fn with_command(line: &str) -> Options {
    Options { build_command: Some(line.into()), ..at_build_level() }
}

fn write(project: &TempDir, path: &str, text: &str) {
    let path = project.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn mavens_build_cache_stays_empty() {
    require!("mvn");
    let (shop, cache) = (example("java"), project(&[]));
    let extension = "<extensions><extension><groupId>org.apache.maven.extensions</groupId>\
                     <artifactId>maven-build-cache-extension</artifactId><version>1.2.0</version>\
                     </extension></extensions>";
    write(&shop, ".mvn/extensions.xml", extension);
    let (_maven, wrapper) = maven_4();
    write(&shop, "mvnw", &wrapper);
    let location = format!("-Dmaven.build.cache.location={}", cache.path().display());
    write(&shop, ".mvn/maven.config", &location);
    for options in [at_build_level(), with_command("sh mvnw -B compile")] {
        Run::new(shop.path(), options).expect(&[(PRICES, "unknown item", "unknown", BUILT)]);
        assert_eq!(contents(cache.path()), []);
    }
}

#[test]
fn maven_installs_into_a_repository_of_its_own() {
    require!("mvn");
    let shop = example("java");
    let notes = project(&[]);
    let log = notes.path().join("log");
    let build = format!("mvn -B -Dmaven.test.skip install > '{}'", log.display());
    Run::new(shop.path(), with_command(&build)).expect(&[(
        PRICES,
        "unknown item",
        "unknown",
        BUILT,
    )]);
    let log = fs::read_to_string(log).unwrap();
    let installed = log.lines().filter(|line| line.contains("Installing "));
    let installed: Vec<_> = installed.map(|line| line.rsplit_once(" to ").unwrap().1).collect();
    assert_eq!(installed.len(), 2, "{log}");
    assert!(installed.iter().all(|path| !Path::new(path).exists()), "{installed:?}");
}

#[test]
fn gradle_caches_and_publishes_nothing_under_the_users_command() {
    require!("gradle");
    let outside = project(&[("m2/demo/lib/1/lib-1.jar", "a release that was downloaded")]);
    let folder = outside.path().display();
    let project = project(&[
        (
            "settings.gradle",
            &format!("rootProject.name = 'lib'\nbuildCache.local.directory = '{folder}/cache'"),
        ),
        ("gradle.properties", "org.gradle.caching=true"),
        (".mvn/maven.config", &format!("-Dmaven.repo.local={folder}/m2")),
        (
            "build.gradle",
            "plugins { id 'java'; id 'maven-publish' }\ngroup = 'demo'\nversion = '1'\n\
             publishing.publications.create('lib', MavenPublication) { from components.java }",
        ),
        ("src/main/java/A.java", "class A { int n = 1; }"),
    ]);
    let before = contents(outside.path());
    let build = "gradle publishToMavenLocal && jar tf \"${GRADLE_OPTS##*=}/demo/lib/1/lib-1.jar\"";
    Run::new(project.path(), with_command(build)).expect(&[(
        "src/main/java/A.java",
        "1",
        "2",
        BUILT,
    )]);
    assert_eq!(contents(outside.path()), before);
}

#[test]
fn nuget_unpacks_a_patched_package_in_the_copy() {
    require!("dotnet");
    let packages = project(&[]);
    if !runs_with(&[("NUGET_PACKAGES", packages.path().to_str().unwrap())]) {
        return assert_eq!(contents(packages.path()), []);
    }
    let csproj = |items: &str| {
        format!(
            "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup><TargetFramework>net10.0\
             </TargetFramework></PropertyGroup><ItemGroup>{items}</ItemGroup></Project>"
        )
    };
    let project = project(&[
        ("Lib/Lib.csproj", &csproj("")),
        ("Lib/A.cs", "public class A { public int N = 1; }"),
        ("App/App.csproj", &csproj("<PackageReference Include='Lib' Version='1.0.0'/>")),
    ]);
    let build = "dotnet pack Lib -o feed && dotnet restore App --source \"$PWD/feed\"";
    Run::new(project.path(), with_command(build)).expect(&[("Lib/A.cs", "1", "2", BUILT)]);
}
