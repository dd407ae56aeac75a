use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use restitch_engine::Snapshot;
use restitch_workspace::{Exclude, Layout, read_folder, read_revision};

fn paths(snapshot: &Snapshot) -> Vec<&str> {
    snapshot.sources().map(|source| source.path()).collect()
}

fn git(folder: &Path, args: &[&str]) {
    let settings =
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    assert!(
        Command::new("git")
            .args(settings)
            .args(args)
            .current_dir(folder)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_folder_leaves_out_what_is_ignored_built_or_excluded() {
    let folder = restitch_testkit::project(&[
        ("pom.xml", "<project/>"),
        (".gitignore", "ignored/\n"),
        ("ignored/A.java", ""),
        ("target/B.java", ""),
        (".hidden/C.java", ""),
        ("vendor/deep/D.java", ""),
        ("src/target/E.java", ""),
        ("app/App.csproj", ""),
        ("app/obj/F.cs", ""),
        ("app/G.cs", ""),
    ]);
    let layout = Layout::find(&[folder.path().into()]).unwrap();
    let exclude = Exclude::new(layout.root(), &["vendor/".into()]).unwrap();
    assert_eq!(paths(&read_folder(&layout, &exclude)), ["app/G.cs", "src/target/E.java"]);

    let named = Layout::find(&[folder.path().into(), folder.path().join("ignored")]).unwrap();
    assert!(paths(&read_folder(&named, &exclude)).contains(&"ignored/A.java"));
}

#[test]
fn a_revision_is_read_from_git_and_shares_what_is_unchanged() {
    restitch_testkit::require!("git");
    let folder = restitch_testkit::project(&[
        ("app/é b.java", "old"),
        ("app/Same.cs", "same"),
        ("Other.java", ""),
    ]);
    git(folder.path(), &["init", "-q"]);
    git(folder.path(), &["add", "."]);
    git(folder.path(), &["commit", "-qm", "first"]);
    fs::write(folder.path().join("app/é b.java"), "new").unwrap();
    git(folder.path(), &["commit", "-qam", "second"]);

    let (layout, all) = (Layout::find(&[folder.path().join("app")]).unwrap(), Exclude::default());
    let head = read_revision(&layout, &all, "HEAD", None).unwrap();
    let base = read_revision(&layout, &all, "HEAD~", Some(("HEAD", &head))).unwrap();
    assert_eq!(paths(&base), ["Same.cs", "é b.java"]);
    assert_eq!([&base, &head].map(|it| it.source("é b.java").unwrap().text()), ["old", "new"]);
    assert!(Arc::ptr_eq(base.source("Same.cs").unwrap(), head.source("Same.cs").unwrap()));
    assert_eq!(base.anchored_path("Same.cs"), "app/Same.cs");
    assert!(read_revision(&layout, &all, "--help", None).is_err());
}
