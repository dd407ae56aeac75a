//! The scripts of the GitHub action, and the pre-commit hook.
#![cfg(unix)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use restitch_mock_forge::{Kind, MockForge, Repository};

use crate::review::outside_ci;
use crate::{LEAK, Project, Run};

fn shipped(path: &str) -> PathBuf {
    Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../..").join(path)
}

/// With the binary under test on PATH.
fn program(name: impl AsRef<std::ffi::OsStr>) -> Command {
    let folder = Path::new(env!("CARGO_BIN_EXE_restitch")).parent().unwrap().display();
    let mut command = outside_ci(Command::new(name));
    command.env("PATH", format!("{folder}:{}", env::var("PATH").unwrap()));
    command
}

#[test]
fn the_action_saves_and_posts_and_fails_only_when_asked_to() {
    let repository = Repository::with_branch(&[], &[("my shop/A.java", LEAK)]);
    let (forge, runner) = (MockForge::start(Kind::GitHub, &repository), Project::new(&[]));
    let step = |mode, args, fail| {
        let mut script = program(shipped("integrations/github/review.sh"));
        script
            .current_dir(repository.path())
            .envs(forge.variables())
            .env("RUNNER_TEMP", runner.path(""));
        Run::of(script.envs([
            ("RESTITCH_MODE", mode),
            ("RESTITCH_ARGS", args),
            ("RESTITCH_FAIL_ON_FINDINGS", fail),
        ]))
    };
    step("both", "", "false").exits(2).says("give 'save' or 'post'");
    step("save", "--no-such-flag", "false").exits(2);
    step("save", "'my shop'\n--validate analysis", "true").exits(0);
    step("post", "", "false").exits(0).says("1 new comment");
    step("post", "", "true").exits(1);

    let elsewhere = Project::new(&[]);
    let through_cache = |mode, folder: &Path| {
        let mut script = program(shipped("integrations/github/review.sh"));
        script.current_dir(folder).envs(forge.variables()).env("RUNNER_TEMP", folder.join("none"));
        let args = if mode == "save" { "--validate analysis" } else { "" };
        script.envs([("RESTITCH_CARRIER", "cache"), ("RESTITCH_FAIL_ON_FINDINGS", "true")]);
        Run::of(script.envs([("RESTITCH_MODE", mode), ("RESTITCH_ARGS", args)]))
    };
    through_cache("save", repository.path()).exits(0);
    let cached = ".restitch-review/review.json";
    elsewhere.write(cached, fs::read(repository.path().join(cached)).unwrap());
    through_cache("post", &elsewhere.path("")).exits(1).says("1 new comment");
}

#[test]
fn the_action_installs_a_release_only_if_its_checksum_holds() {
    restitch_testkit::require!("curl", "sha256sum");
    let runner = Project::new(&[("site/a/b/releases/download/v1.2.3/restitch", "the program")]);
    let in_release = |line: &str| {
        let folder = runner.path("site/a/b/releases/download/v1.2.3");
        let line = line.replace("ARCHIVE", "restitch-Linux-X64.tar.gz");
        Run::of(Command::new("sh").args(["-c", &line]).current_dir(folder)).exits(0);
    };
    let install = || {
        let mut script = Command::new(shipped("integrations/github/install.sh"));
        // Without the folders in which a restitch of the user's may be.
        script.env("PATH", "/usr/bin:/bin").env("RUNNER_TEMP", runner.path(""));
        script.env("GITHUB_PATH", runner.path("path"));
        script.env("GITHUB_SERVER_URL", format!("file://{}", runner.path("site").display()));
        script.envs([("ACTION_REPOSITORY", "a/b"), ("ACTION_REF", "v1.2.3")]);
        Run::of(script.envs([("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64")]))
    };
    in_release("tar -czf ARCHIVE restitch && sha256sum ARCHIVE > ARCHIVE.sha256");
    install().exits(0);
    let folder = fs::read_to_string(runner.path("path")).unwrap();
    assert_eq!(
        fs::read_to_string(Path::new(folder.trim()).join("restitch")).unwrap(),
        "the program"
    );
    in_release("echo more >> ARCHIVE");
    install().exits(1).says("did NOT match");
}

#[test]
fn the_hook_stops_only_a_commit_that_introduces_a_finding() {
    restitch_testkit::require!("pre-commit");
    let manifest = fs::read_to_string(shipped(".pre-commit-hooks.yaml")).unwrap();
    let hooks: String = manifest.lines().map(|line| format!("  {line}\n")).collect();
    let config = format!("repos:\n- repo: local\n  hooks:\n{hooks}");
    let repository =
        Repository::with_branch(&[("A.java", LEAK), (".pre-commit-config.yaml", &config)], &[]);
    let stage_and_run = |path, text: String| {
        repository.write(path, text.as_bytes());
        repository.git(&["add", path]);
        let mut hook = program("pre-commit");
        hook.env("PRE_COMMIT_HOME", repository.path().join(".git/pre-commit"));
        Run::of(hook.arg("run").current_dir(repository.path()))
    };
    assert!(stage_and_run("A.java", format!("// old\n{LEAK}")).exits(0).stdout.contains("Passed"));
    let stopped = stage_and_run("B.java", LEAK.replace("class A", "class B")).exits(1);
    assert!(stopped.stdout.contains("+++ b/B.java") && !stopped.stdout.contains("+++ b/A.java"));
}
