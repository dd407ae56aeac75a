//! A full disk, a kill, and two runs at once.
#![cfg(unix)]

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::{LEAK, LEAK_FIXED, Project, Run};

const APPLY: &str = "fix --apply --validate=analysis";
const SHARP: &str = "using System.IO;

class B
{
    int First(string path)
    {
        var stream = File.OpenRead(path);
        return stream.ReadByte();
    }
}
";
/// Past 1 or 2 KiB a write fails, or with the signal at its default, kills the process.
const SMALL_FILES: &str = "ulimit -c 0; ulimit -f 2";

/// restitch with `args`, after `limits` in a shell.
pub(crate) fn limited(project: &Project, limits: &str, args: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{limits}; exec \"$0\" {args}"), env!("CARGO_BIN_EXE_restitch")]);
    command.current_dir(project.0.path());
    command
}

fn contents(project: &Project) -> Vec<(String, String)> {
    let entries = fs::read_dir(project.0.path()).unwrap().flatten();
    let read = |entry: fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())
    };
    let mut files: Vec<_> = entries.map(read).collect();
    files.sort();
    files
}

/// The second file is the one that does not fit.
fn small_and_large() -> Project {
    Project::new(&[("A.java", LEAK), ("B.cs", &format!("{SHARP}{}", "// more\n".repeat(500)))])
}

#[test]
fn a_full_disk_changes_no_file_and_leaves_none() {
    let (project, full) = (small_and_large(), format!("trap '' XFSZ; {SMALL_FILES}"));
    let before = contents(&project);
    let run =
        Run::of(&mut limited(&project, &full, APPLY)).exits(2).says("B.cs; nothing was changed");
    assert!(run.stdout.contains("+++ b/A.java") && !run.stdout.contains("(written)"));
    let mut baseline =
        limited(&project, "trap '' XFSZ; ulimit -f 0", "check --write-baseline=b.json");
    Run::of(&mut baseline).exits(2).says("cannot write b.json");
    assert_eq!(contents(&project), before);
}

#[test]
fn a_kill_in_mid_write_changes_no_file_and_the_next_run_tidies_up() {
    let project = small_and_large();
    let before = contents(&project);
    assert_eq!(limited(&project, SMALL_FILES, APPLY).output().unwrap().status.code(), None);
    let left = contents(&project);
    assert_eq!((left.len(), &left[2..]), (4, &before[..]));
    Run::of(&mut limited(&project, ":", APPLY)).exits(0);
    let after = contents(&project);
    assert_eq!((after.len(), after[0].1.as_str()), (2, LEAK_FIXED));
}

#[test]
fn a_patch_may_have_more_files_than_can_be_open() {
    let project = Project::new(&[]);
    for index in 0..40 {
        project
            .write(&format!("A{index}.java"), LEAK.replace("class A", &format!("class A{index}")));
    }
    Run::of(&mut limited(&project, "ulimit -n 32", &format!("--jobs=1 {APPLY}")))
        .exits(0)
        .says("for 40 findings");
}

#[test]
fn of_two_runs_at_once_neither_undoes_the_other() {
    let slow = "    String join(java.util.List<String> all) {
        String text = \"\";
        for (String one : all) {
            text += one;
        }
        return text;
    }
    int first";
    let project =
        Project::new(&[("A.java", &LEAK.replace("    int first", slow)), ("B.cs", SHARP)]);
    let before = contents(&project);
    // The lock is held until both have analysed the same text and stand ready to write.
    let folder = File::open(project.0.path()).unwrap();
    folder.lock().unwrap();
    let mut runs = ["leak", "perf"].map(|kind| {
        let mut command = limited(&project, ":", &format!("{APPLY} --kind={kind}"));
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    });
    let waiting = runs.each_mut().map(|run| {
        let mut lines = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains("waiting for another run")));
        lines
    });
    assert_eq!(contents(&project), before);
    drop(folder);
    let said = waiting.map(|lines| lines.collect::<String>());
    let [leak, perf] = runs.map(|mut run| run.wait().unwrap().success());
    assert!(
        leak != perf && said[usize::from(leak)].contains("changed while restitch ran"),
        "{said:?}"
    );
    let after = contents(&project);
    let found = [(0, "try ("), (1, "using ("), (0, "StringBuilder")];
    assert_eq!(found.map(|(file, words)| after[file].1.contains(words)), [leak, leak, perf]);
}

#[test]
fn ctrl_c_in_mid_write_leaves_all_files_patched_or_none_and_says_which() {
    let project = Project::new(&[]);
    for index in 0..200 {
        project
            .write(&format!("A{index}.java"), LEAK.replace("class A", &format!("class A{index}")));
    }
    let mut command = limited(&project, ":", APPLY);
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let has_begun = || {
        let first = fs::read_to_string(project.path("A0.java")).unwrap();
        fs::read_dir(project.0.path()).unwrap().count() > 200 || first.contains("try (")
    };
    while !has_begun() && run.try_wait().unwrap().is_none() {}
    Command::new("sh").args(["-c", &format!("kill -INT {}", run.id())]).status().unwrap();
    let said = String::from_utf8(run.wait_with_output().unwrap().stderr).unwrap();

    let after = contents(&project);
    let patched = after.iter().filter(|(_, text)| text.contains("try (")).count();
    let expected = if said.contains("interrupted; nothing was changed") { 0 } else { 200 };
    assert_eq!((after.len(), patched), (200, expected), "{said}");
}
