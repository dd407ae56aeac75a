use std::os::unix::fs::symlink;

use restitch_testkit::{project, require};
use restitch_validate::process::Command;

use super::*;

#[track_caller]
fn shell(folder: &Path, line: &str) -> String {
    let output = Command::shell(line).dir(folder).run().unwrap();
    assert!(output.success(), "{line}: {}", output.text());
    output.text()
}

fn in_copy(root: &Path, line: &str) -> String {
    Validator::new(root, Options::default()).with_files(&[], |copy| shell(copy, line)).unwrap()
}

#[test]
fn patches_are_undone_unless_kept_and_the_copy_is_removed() {
    let project = project(&[("A.java", "a"), ("B.java", "b")]);
    let mut validator = Validator::new(project.path(), Options::default());
    let show = |copy: &Path| shell(copy, "cat *.java");
    let patch = [change("A.java", "1"), change("C.java", "3")];
    assert_eq!(validator.with_files(&patch, show).unwrap(), "1b3");
    validator.keep(&[change("B.java", "2")]);
    assert_eq!(validator.with_files(&[], show).unwrap(), "a2");
    let copy = validator.with_files(&[], Path::to_owned).unwrap();
    drop(validator);
    assert!(!copy.exists());
    assert_eq!(show(project.path()), "ab");
}

#[test]
fn no_link_or_path_leads_back_to_the_users_files() {
    let outer = project(&[("app/src/A.java", "a"), ("common/B.java", "b")]);
    let root = outer.path().join("app");
    symlink(root.join("src"), root.join("absolute")).unwrap();
    symlink("../app/src/A.java", root.join("Linked.java")).unwrap();
    symlink("../common", root.join("common")).unwrap();
    symlink("..", root.join("up")).unwrap();
    let mut validator = Validator::new(&root, Options::default());
    let patch = [change("Linked.java", "1"), change("common/B.java", "2")];
    let line = "test ! -e up && touch absolute/made && cat src/A.java common/B.java";
    assert_eq!(validator.with_files(&patch, |copy| shell(copy, line)).unwrap(), "12");
    assert_eq!(shell(&root, "cat src/* common/*; ls src"), "abA.java");
    let escape = validator.with_files(&[change("../../C.java", "")], |_| ());
    assert!(escape.unwrap_err().to_string().contains("outside the repository"));
}

#[test]
fn build_output_is_left_behind_and_parent_files_come_along() {
    let project = project(&[
        ("pom.xml", "parent"),
        ("app/pom.xml", ""),
        ("app/target/classes/A.class", ""),
        ("app/src/target/A.java", ""),
        ("app/net/A.csproj", ""),
        ("app/net/obj/project.assets.json", ""),
    ]);
    let listing =
        in_copy(&project.path().join("app"), "cat ../pom.xml; echo; find . -type f | sort");
    assert_eq!(listing, "parent\n./net/A.csproj\n./pom.xml\n./src/target/A.java");
}

#[test]
fn git_works_in_the_copy_and_cannot_touch_the_original() {
    require!("git");
    let outer = project(&[("main/src/A.java", "a"), ("main/.gitignore", "out/\nlocal.properties")]);
    let (main, linked) = (outer.path().join("main"), outer.path().join("linked"));
    let commit = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm change";
    shell(
        &main,
        &format!("git init -q && {commit} && git tag v1 && git worktree add -q ../linked"),
    );
    for repository in [&main, &linked] {
        shell(repository, "mkdir out && touch out/A.class local.properties");
        let line = format!("git describe --tags && ls .. && echo b > A.java && {commit}");
        assert_eq!(in_copy(&repository.join("src"), &line), "v1\nlocal.properties\nsrc");
        assert_eq!(shell(repository, "git describe --tags; git status --short"), "v1");
    }
}

#[test]
fn a_link_to_a_huge_folder_is_left_out_and_named() {
    let outer = project(&[("app/A.java", "a"), ("data/kept", "mine")]);
    let (root, data) = (outer.path().join("app"), outer.path().join("data"));
    fs::File::create(data.join("sparse")).unwrap().set_len(2 << 30).unwrap();
    symlink(&data, root.join("data")).unwrap();
    let build_command = Some("echo spoilt > data/kept; touch A.class".into());
    let mut run = Run::new(&root, Options { build_command, ..at_build_level() });
    assert_says(&run.expect(&[("A.java", "a", "b", BUILT)])[0], "the build ran without data");
    assert_eq!(shell(&data, "cat kept"), "mine");
}

#[test]
fn links_that_git_checks_out_lead_nowhere_either() {
    require!("git");
    let outer = project(&[("app/src/A.java", "a"), ("data/kept", "mine")]);
    let root = outer.path().join("app");
    symlink(root.join("src"), root.join("inside")).unwrap();
    symlink(outer.path().join("data"), root.join("outside")).unwrap();
    symlink("../data/kept", root.join("file")).unwrap();
    shell(&root, "git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm a");
    let before = contents(outer.path());
    let write = "for file in inside/A.java outside/kept file; do echo spoilt > $file; done";
    let options = Options { revision: Some("HEAD".into()), ..Options::default() };
    let line = format!("cat inside/A.java outside/kept file; {write}");
    let read = Validator::new(&root, options).with_files(&[], |copy| shell(copy, &line));
    assert_eq!(read.unwrap(), "aminemine");
    in_copy(&root, &format!("git checkout -f . && {write}"));
    assert_eq!(contents(outer.path()), before);
}
