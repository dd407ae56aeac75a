use super::*;

/// An archive without entries.
const JAR: &str = "PK\x05\x06\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

/// The project lies in `app`, and the caches beside it.
fn find(files: &[(&str, &str)]) -> Dependencies {
    let folder = restitch_testkit::project(files);
    let cache = |name| Some(folder.path().join(name));
    let caches = Caches { maven: cache("m2"), gradle: cache("gradle"), nuget: cache("nuget") };
    let layout = Layout::find(&[folder.path().join("app")]).unwrap();
    Dependencies::find(&layout, &Exclude::default(), &caches)
}

fn states(found: &Dependencies) -> Vec<String> {
    let state = |it: &Dependency| match it.problem.as_deref() {
        None => it.name.clone(),
        Some(problem) if problem.contains("damaged") => format!("{} damaged", it.name),
        Some(_) => format!("{}: {}", it.name, it.command),
    };
    found.listed.iter().map(state).collect()
}

fn pom(name: &str, rest: &str) -> String {
    format!(
        "<project><groupId>g</groupId><artifactId>{name}</artifactId><version>1</version>{rest}</project>"
    )
}

fn needs(entries: &[(&str, &str)]) -> String {
    let entry = |(name, rest): &(&str, &str)| {
        format!(
            "<dependency><groupId>g</groupId><artifactId>{name}</artifactId>{rest}</dependency>"
        )
    };
    format!("<dependencies>{}</dependencies>", entries.iter().map(entry).collect::<String>())
}

#[test]
fn maven_follows_parents_boms_and_what_libraries_need() {
    let manages =
        |entries| format!("<dependencyManagement>{}</dependencyManagement>", needs(entries));
    let one = "<version>1</version>";
    let parent =
        |name| format!("<parent><groupId>g</groupId><artifactId>{name}</artifactId>{one}</parent>");
    let starter = manages(&[
        ("bom", "<version>1</version><scope>import</scope>"),
        ("web", "<version>${web}</version>"),
    ]);
    let starter = pom("starter", &format!("<properties><web>1</web></properties>{starter}"));
    let bom = pom("bom", &manages(&[("core", "<version>2</version>")]));
    let top = pom("top", &format!("{}<properties><web>3</web></properties>", parent("starter")));
    let direct =
        needs(&[("web", ""), ("top", one), ("absent", one), ("broken", one), ("../web", one)]);
    let module = pom("module", &(parent("top") + &direct));
    let web = pom(
        "web",
        &needs(&[
            ("core", one),
            ("web", one),
            ("extra", "<version>1</version><optional>true</optional>"),
        ]),
    );
    let found = find(&[
        ("app/pom.xml", &top),
        ("app/module/pom.xml", &module),
        ("m2/g/starter/1/starter-1.pom", &starter),
        ("m2/g/bom/1/bom-1.pom", &bom),
        ("m2/g/web/3/web-3.pom", &web),
        ("m2/g/web/3/web-3.jar", JAR),
        ("m2/g/core/1/core-1.jar", JAR),
        ("m2/g/core/2/core-2.jar", JAR),
        ("m2/g/extra/1/extra-1.jar", JAR),
        ("m2/g/broken/1/broken-1.jar", "half a download"),
    ]);
    let absent = ["g:../web:1", "g:absent:1"].map(|it| format!("{it}: mvn dependency:resolve"));
    assert_eq!(states(&found), [&*absent[0], &absent[1], "g:broken:1 damaged", "g:web:3"]);
    assert_eq!(found.binaries.len(), 2);
    assert!(found.stamp.contains("core-2.jar"), "{}", found.stamp);
}

#[test]
fn a_pom_that_is_its_own_parent_and_bom_ends() {
    let own = "<groupId>g</groupId><artifactId>a</artifactId><version>1</version>";
    let bom = needs(&[("a", "<version>1</version><scope>import</scope>")]);
    let text = pom(
        "a",
        &format!(
            "<parent>{own}<relativePath>.</relativePath></parent><dependencyManagement>{bom}</dependencyManagement>"
        ),
    );
    assert_eq!(find(&[("app/pom.xml", &text), ("m2/g/a/1/a-1.pom", &text)]).listed, []);
}

#[test]
fn gradle_reads_literals_variables_and_the_catalogue() {
    let script =
        "def bVersion = '2'\ndependencies {\n implementation 'g:a:1'\n api(\"g:b:${bVersion}\")
        testImplementation group: 'g', name: 'c', version: '3'\n implementation(libs.my.d)
        implementation 'g:unversioned'\n classpath 'g:plugin:1'\n // implementation 'g:old:1'\n}";
    let catalog = "[versions]\nd = '4'\n[libraries]\nmy-d = { module = 'g:d', version.ref = 'd' }";
    let found = find(&[
        ("app/build.gradle", script),
        ("app/gradle/libs.versions.toml", catalog),
        ("gradle/caches/modules-2/files-2.1/g/a/1/0f3a/a-1.jar", JAR),
        ("gradle/caches/modules-2/files-2.1/g/d/4/77b1/d-4.aar", JAR),
        ("m2/g/b/2/b-2.jar", JAR),
        ("m2/g/unversioned/9/unversioned-9.jar", JAR),
        ("m2/g/unversioned/10/unversioned-10.jar", JAR),
    ]);
    assert_eq!(
        states(&found),
        ["g:a:1", "g:b:2", "g:c:3: gradle testClasses", "g:d:4", "g:unversioned:10"]
    );
}

#[test]
fn nuget_takes_central_versions_and_the_newest_framework() {
    let project = r#"<Project><ItemGroup><PackageReference Include="Acme" />
        <PackageReference Include="Absent"><Version>2.0.0</Version></PackageReference></ItemGroup></Project>"#;
    let central = r#"<Project><PropertyGroup><V>1.2.0</V></PropertyGroup>
        <ItemGroup><PackageVersion Include="Acme" Version="$(V)" /></ItemGroup></Project>"#;
    let found = find(&[
        ("app/a/A.csproj", project),
        ("app/Directory.Packages.props", central),
        (
            "nuget/acme/1.2.0/acme.nuspec",
            r#"<package><dependency id="Base" version="[1.0.0, )" /></package>"#,
        ),
        ("nuget/acme/1.10.0/acme.nuspec", "<package />"),
        ("nuget/base/1.0.0/lib/net462/Base.dll", ""),
        ("nuget/base/1.0.0/lib/net8.0/Base.dll", "MZ"),
        ("nuget/base/1.0.0/lib/netstandard2.0/Base.dll", ""),
    ]);
    assert_eq!(
        states(&found),
        ["Absent/2.0.0: dotnet restore", "Acme/1.2.0", "Base/1.0.0 damaged"]
    );
    assert!(found.stamp.contains("net8.0"), "{}", found.stamp);
}

#[test]
fn the_build_imports_namespaces() {
    let project = r#"<Project Sdk="Microsoft.NET.Sdk.Worker">
        <PropertyGroup><ImplicitUsings>enable</ImplicitUsings></PropertyGroup><ItemGroup>
        <Using Include="System.Math" Static="true" /><Using Remove="Microsoft.Extensions.Logging" />
        </ItemGroup></Project>"#;
    let found = find(&[
        ("app/a/A.csproj", project),
        ("app/b/B.csproj", r#"<Project Sdk="Microsoft.NET.Sdk.Web" />"#),
    ]);
    let last_words = |all: &[Import]| {
        Vec::from_iter(all.iter().filter_map(|it| it.path.as_str().rsplit('.').next()))
    };
    let opened: Vec<_> =
        found.imports.iter().map(|(folder, all)| (&**folder, last_words(all))).collect();
    assert_eq!(
        opened,
        [("a", vec!["Configuration", "DependencyInjection", "Hosting", "Math"]), ("b", vec![])]
    );
}
