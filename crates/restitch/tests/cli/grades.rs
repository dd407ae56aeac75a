//! What is claimed for a patch is true: its grade, and the findings that it mends.

use serde_json::json;

use crate::reports::listed;
use crate::{LEAK, Project};

const FIX: [&str; 3] = ["fix", "--validate=analysis", "--format=json"];
const LOOKUP: &str = "import java.util.*;

public class B {
    public String trimmed(Map<String, String> names, String key) {
        String name = names.get(key);
        return name.trim();
    }
}
";

#[test]
fn every_format_says_why_a_patch_needs_review() {
    let project = Project::new(&[("A.java", LEAK), ("B.java", LOOKUP)]);
    let reason = "it picks a behaviour for null: the absence is passed on";
    let grades = listed(&project.run(&FIX), &["fix/safety", "fix/review_reason"]);
    assert_eq!(grades, ["safe null".to_owned(), format!("review {reason}")]);
    for format in ["--format=text", "--format=sarif", "--format=html"] {
        let printed = project.run(&["fix", "--validate=analysis", format]).stdout;
        assert_eq!(printed.matches(reason).count(), 1, "{printed}");
    }
}

#[test]
fn a_finding_that_only_went_quiet_is_not_credited_to_a_patch() {
    let watchers = "import java.util.*;
public class X {
    private final Map<Long, Set<Object>> watchers = new HashMap<>();
    private final Map<Long, Set<Long>> rooms = new HashMap<>();
    public void watch(long user, Object watcher) {
        var mine = watchers.get(user);
        if (mine == null) {
            mine = new HashSet<>();
            watchers.put(user, mine);
            rooms.put(user, com.example.Store.load(user));
        }
        mine.add(watcher);
    }
    public void unwatch(long user, Object watcher) {
        var mine = watchers.get(user);
        mine.remove(watcher);
        if (mine.isEmpty()) {
            watchers.remove(user);
            rooms.remove(user).forEach(room -> System.out.println(room));
        }
    }
}
";
    let run = Project::new(&[("X.java", watchers)]).run(&FIX);
    let findings = listed(&run, &["line", "fix/title"]);
    let of_line = |line: &str| findings.iter().find(|it| it.starts_with(line));
    assert!(of_line("16 ").unwrap().contains("`mine`"), "{findings:?}");
    assert!(!of_line("19 ").unwrap().contains("`mine`"), "{findings:?}");
}

#[test]
fn a_warning_about_a_declared_type_gets_no_patch_though_we_see_the_null_too() {
    let source = "class C
{
    public int Size(bool set)
    {
        string text = null;
        if (set) text = \"a\";
        return Measure(text);
    }
    int Measure(string text) => text.Length;
}
";
    let region = json!({"startLine": 7, "startColumn": 24, "endColumn": 28});
    let place =
        json!({"physicalLocation": {"artifactLocation": {"uri": "C.cs"}, "region": region}});
    let run = json!({"results": [{"ruleId": "CS8604", "locations": [place]}]});
    let log = json!({"version": "2.1.0", "runs": [run]}).to_string();
    let build = "<Project><PropertyGroup><Nullable>enable</Nullable></PropertyGroup></Project>";
    let project = Project::new(&[("C.cs", source), ("C.csproj", build), ("log.sarif", &log)]);
    let run = project.run(&[&FIX[..], &["--report=log.sarif"]].concat()).exits(1);
    let [finding] = &listed(&run, &["fix", "declined"])[..] else { panic!("{}", run.stdout) };
    assert!(finding.starts_with("null a `?` would only move the warning: at C.cs:9"), "{finding}");
}

#[test]
fn a_failed_run_of_an_analyzer_is_no_clean_project() {
    let log = |succeeded: bool| {
        let notes = json!([{"level": "error", "message": {"text": "the build failed"}}]);
        let run = json!({"executionSuccessful": succeeded, "toolExecutionNotifications": notes});
        json!({"version": "2.1.0", "runs": [{"invocations": [run], "results": []}]}).to_string()
    };
    let project = Project::new(&[("A.java", LEAK), ("bad", &log(false)), ("good", &log(true))]);
    project.run(&["check", "--report=bad"]).exits(2).says("failed (the build failed)");
    project.run(&["check", "--report=good"]).exits(0);
}
