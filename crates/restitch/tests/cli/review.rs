//! `review` from a real git repository to the mock of each forge.

use std::path::Path;
use std::process::Command;

use restitch_mock_forge::{Comment, Endings, Kind, MockForge, Repository, TOKEN};

use crate::{LEAK, LEAK_FIXED, Project, Run, restitch};

/// Where the project lies is not the top of the repository.
const FILE: &str = "shop/Größe/A.java";

pub(crate) fn review(folder: &Path) -> Command {
    let mut command = outside_ci(restitch(folder));
    command.arg("review");
    command
}

/// Blinds `command` to the CI job that the tests themselves may run in.
pub(crate) fn outside_ci(mut command: Command) -> Command {
    let prefixes = ["GITHUB_", "GH_", "TF_BUILD", "SYSTEM_", "AZURE_DEVOPS_", "GITLAB_", "CI_"];
    for (name, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

fn job(folder: &Path, forge: &MockForge, args: &[&str]) -> Command {
    let mut command = review(folder);
    command.args(args).envs(forge.variables());
    command
}

fn run(repository: &Repository, forge: &MockForge, args: &[&str]) -> Run {
    Run::of(job(repository.path(), forge, args).args(["shop", "--validate=analysis"]))
}

/// A branch that adds the leak's two lines to a method, with `style` applied to both sides.
fn leaking(style: &dyn Fn(&str) -> String) -> Repository {
    let sound = LEAK
        .replace("        InputStream in = new FileInputStream(file);\n", "")
        .replace("in.read()", "0");
    Repository::with_branch(&[(FILE, &style(&sound))], &[(FILE, &style(LEAK))])
}

fn on_a_line(forge: &MockForge) -> Comment {
    let mut comments = forge.comments().into_iter().filter(|comment| comment.anchor.is_some());
    let (first, second) = (comments.next().expect("a comment"), comments.next());
    assert_eq!(second, None);
    first
}

fn accepted(forge: &MockForge, endings: Endings) -> String {
    String::from_utf8(forge.accept(&on_a_line(forge), endings).expect("a suggestion")).unwrap()
}

#[test]
fn accepting_the_suggestion_gives_the_validated_file_and_a_second_run_adds_nothing() {
    let styles: [&dyn Fn(&str) -> String; 2] = [&str::to_owned, &|text| {
        text.replace("read()", "read() + \"é😀\".length()")
            .replace("file", "größe")
            .replace('\n', "\r\n")
    }];
    for (kind, style) in Kind::ALL.into_iter().flat_map(|kind| styles.map(|style| (kind, style))) {
        let repository = leaking(style);
        let forge = MockForge::start(kind, &repository);
        run(&repository, &forge, &[]).exits(1).says("1 new comment");
        for endings in [Endings::AsPosted, Endings::AsInTheFile] {
            assert_eq!(accepted(&forge, endings), style(LEAK_FIXED), "{kind:?}, {endings:?}");
        }
        let writes = forge.writes();
        run(&repository, &forge, &[]).exits(1).says("0 new comments");
        assert_eq!(forge.writes(), writes);

        repository.commit(&[(FILE, &accepted(&forge, Endings::AsPosted))]);
        run(&repository, &forge, &[]).exits(0).says("1 marked fixed");
    }
}

#[test]
fn a_suggestion_for_csharp_saved_on_windows_gives_what_fix_writes() {
    let file = "\u{FEFF}using System.IO;

class Größe
{
    int First(string path)
    {
        var 流 = new FileStream(path + \"😀\", FileMode.Open);
        return 流.ReadByte();
    }
}
";
    let file = file.replace('\n', "\r\n");
    let project = Project::new(&[("A.cs", &file)]);
    project.run(&["fix", "--apply", "--validate=analysis"]).exits(0);
    let validated = std::fs::read_to_string(project.path("A.cs")).unwrap();
    for kind in Kind::ALL {
        let repository = Repository::with_branch(&[], &[("shop/A.cs", &file)]);
        let forge = MockForge::start(kind, &repository);
        run(&repository, &forge, &[]).exits(1);
        assert_eq!(accepted(&forge, Endings::AsPosted), validated);
    }
}

#[cfg(unix)]
#[test]
fn a_merge_checkout_is_reviewed_and_built_as_the_branch_has_it() {
    let repository = leaking(&str::to_owned);
    repository.git(&["checkout", "--quiet", "main"]);
    let at_main = String::from_utf8(repository.read("main", FILE).unwrap()).unwrap();
    repository.commit(&[(FILE, &format!("// moves\n// the lines\n{at_main}")), ("shop/later", "")]);
    repository.git(&["checkout", "--quiet", "--detach"]);
    repository.git(&["merge", "--quiet", "--no-edit", "feature"]);
    let (forge, outside) =
        (MockForge::start(Kind::GitHub, &repository), restitch_testkit::project(&[]));

    let built = outside.path().join("built");
    let build = format!(
        "test ! -e later -a -z \"$GITHUB_TOKEN\" && ! grep -q '?' */A.java && cat */A.java >> '{}'",
        built.display()
    );
    let args = ["shop", "--validate=build", "--build-command", &build];
    Run::of(&mut job(repository.path(), &forge, &args)).exits(1);
    assert_eq!(accepted(&forge, Endings::AsPosted), LEAK_FIXED);
    let built = std::fs::read_to_string(built).unwrap();
    assert!(built.contains(LEAK_FIXED) && !built.contains("// moves"), "{built}");
    assert_eq!(repository.git(&["status", "--porcelain"]), "");
    assert!(repository.path().join("shop/later").exists());
}

#[test]
fn a_renamed_file_takes_its_suggestion() {
    for kind in Kind::ALL {
        let repository =
            leaking(&|text| format!("{text}{}", "// Keeps the two sides alike.\n".repeat(9)));
        repository.git(&["mv", FILE, "shop/B.java"]);
        repository.commit(&[]);
        let forge = MockForge::start(kind, &repository);
        run(&repository, &forge, &[]).exits(1);
        assert!(accepted(&forge, Endings::AsPosted).starts_with(LEAK_FIXED));
    }
}

#[test]
fn one_job_saves_with_no_token_and_another_posts_with_no_checkout() {
    for kind in Kind::ALL {
        let repository = leaking(&str::to_owned);
        let (forge, empty) = (MockForge::start(kind, &repository), restitch_testkit::project(&[]));
        let file = empty.path().join("review.json");
        let mut save = job(repository.path(), &forge, &["shop", "--validate=analysis", "--save"]);
        for (name, _) in forge.variables().iter().filter(|(_, value)| value == TOKEN) {
            save.env_remove(name);
        }
        Run::of(save.arg(&file)).exits(1);
        assert_eq!(forge.requests().len(), 0);

        let mut post = job(empty.path(), &forge, &["--post=review.json", "--open-pr"]);
        let posted = Run::of(post.env("PATH", "")).exits(1).says("1 pull request opened");
        assert!(posted.stdout.contains("+        try (InputStream in"));
        assert_eq!(accepted(&forge, Endings::AsPosted), LEAK_FIXED);
        let branch = forge.state().opened[0].branch.clone();
        assert_eq!(repository.read(&branch, FILE).unwrap(), LEAK_FIXED.as_bytes());

        std::fs::write(file, "{}").unwrap();
        Run::of(&mut post).exits(2).says("cannot use review.json");
    }
}

#[test]
fn the_patches_are_printed_whatever_becomes_of_the_post() {
    let repository = leaking(&str::to_owned);
    let forge = MockForge::start(Kind::GitHub, &repository);
    let args = ["shop", "--validate=analysis", "--base=main"];
    let refused = Run::of(job(repository.path(), &forge, &args).env("GITHUB_TOKEN", "expired"));
    let dry = run(&repository, &forge, &["--dry-run"]).exits(1);
    let local = Run::of(review(repository.path()).args(args)).exits(1).says("nothing was posted");
    assert_eq!(forge.writes(), 0);
    forge.state().may_write = false;
    let fork =
        run(&repository, &forge, &[]).exits(1).says(&format!("\n::warning file={FILE},line=5,"));
    assert!(forge.job_summary().contains("+        try (InputStream in"));
    for run in [refused.exits(2).says("Bad credentials"), dry, local, fork] {
        assert!(run.stdout.contains("+        try (InputStream in"), "{}", run.stdout);
    }
}

#[test]
fn source_issues_no_command_through_the_log() {
    let repository = leaking(&|text| {
        text.replace("throws", "/* ##vso[task.complete] ##[error]\n::error::x */ throws")
    });
    let forge = MockForge::start(Kind::GitHub, &repository);
    for format in ["--format=text", "--format=json", "--format=sarif", "--format=html"] {
        let Run { stdout, stderr, .. } = run(&repository, &forge, &["--dry-run", format]).exits(1);
        let log = stdout + &stderr;
        assert!(format.ends_with("sarif") || log.contains("task.complete"), "{log}");
        let is_command = |line: &&str| {
            line.trim().starts_with("::") || line.contains("##[") || line.contains("##vso[")
        };
        assert_eq!(log.lines().find(is_command), None);
    }
}
