use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;
use std::{env, thread};

use restitch_testkit::project;
use restitch_validate::process::{Command, Error};

use super::*;

/// Starts a grandchild that would outlive the shell, and writes down its id.
const LINGER: &str = "sleep 300 & echo $! > \"$NOTES/id.new\"; mv \"$NOTES/id.new\" \"$NOTES/id\"";

fn eventually(holds: impl Fn() -> bool) -> bool {
    (0..600).any(|_| {
        holds() || {
            thread::sleep(Duration::from_millis(50));
            false
        }
    })
}

fn grandchild_ends(notes: &Path) -> bool {
    let id = fs::read_to_string(notes.join("id")).unwrap();
    eventually(|| {
        let state = Command::new("ps").args(["-o", "stat=", "-p", id.trim()]).run().unwrap().text();
        state.is_empty() || state.starts_with('Z')
    })
}

#[test]
fn nothing_outlives_a_command_or_its_time_limit() {
    for (ending, limit, timed_out) in [("exit 0", 600, false), ("wait", 3, true)] {
        let notes = project(&[]);
        let command = Command::shell(&format!("echo started; {LINGER}; {ending}"));
        let command = command.env("NOTES", notes.path()).time_limit(Duration::from_secs(limit));
        let output = command.run().unwrap();
        assert_eq!((output.timed_out, output.text().as_str()), (timed_out, "started"));
        assert!(grandchild_ends(notes.path()));
    }
}

#[test]
fn a_missing_program_is_named() {
    let error = Command::new("restitch-no-such-program").run().unwrap_err();
    assert!(matches!(error, Error::NotFound { program } if program == "restitch-no-such-program"));
}

/// Runs itself a second time, as the process that holds a key and gets the signal.
#[test]
fn a_build_sees_no_key_and_ctrl_c_clears_everything_away() {
    if let Some(notes) = env::var_os("NOTES") {
        let build = format!("env > \"$NOTES/env\"; pwd > \"$NOTES/copy\"; {LINGER}; wait");
        let options = Options { build_command: Some(build), ..Options::default() };
        let outcome =
            Validator::new(Path::new(&notes), options).validate_files(&[change("A.java", "b")]);
        return assert!(matches!(outcome, Err(restitch_validate::Error::Interrupted)));
    }
    let notes = project(&[("A.java", "a")]);
    let read = |name| fs::read_to_string(notes.path().join(name)).unwrap();
    let mut child = this_test()
        .envs([("NOTES", notes.path()), ("OPENAI_API_KEY", "made-up".as_ref())])
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    assert!(eventually(|| notes.path().join("id").exists()));
    assert!(Command::shell(&format!("kill -INT {}", child.id())).run().unwrap().success());
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert!(grandchild_ends(notes.path()));
    assert!(!Path::new(read("copy").trim()).exists());
    assert!(read("env").contains("NOTES=") && !read("env").contains("made-up"));
    assert_eq!(read("A.java"), "a");
}

#[test]
fn a_killed_runs_build_ends_and_the_next_run_removes_its_copy_alone() {
    if let Some(notes) = env::var_os("NOTES") {
        let options =
            Options { build_command: Some(format!("{LINGER}; wait")), ..Options::default() };
        let mut validator = Validator::new(Path::new(&notes), options);
        if env::var_os("BUILD").is_some() {
            validator.validate_files(&[change("A.java", "b")]).unwrap();
        }
        return;
    }
    let (notes, temporary) = (project(&[("A.java", "a")]), project(&[]));
    let run = || {
        let mut command = this_test();
        command.envs([("NOTES", notes.path()), ("TMPDIR", temporary.path())]);
        command.stdout(std::process::Stdio::null());
        command
    };
    let mut child = run().env("BUILD", "1").spawn().unwrap();
    assert!(eventually(|| notes.path().join("id").exists()));
    let copy = fs::read_dir(temporary.path()).unwrap().next().unwrap().unwrap().path();
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let lookalikes = "cp -r restitch-* restitch-kept && mkdir restitch-notes && \
                      touch restitch-notes/lock && ln -s restitch-kept restitch-link";
    assert!(Command::shell(lookalikes).dir(temporary.path()).run().unwrap().success());

    assert!(run().status().unwrap().success());
    assert!(copy.join("tree").exists(), "a live run keeps its copy");
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(grandchild_ends(notes.path()));
    assert!(run().status().unwrap().success());
    assert!(!copy.exists());
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 3);
    assert!(temporary.path().join("restitch-link/tree").exists());
}
