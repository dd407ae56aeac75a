//! The readings of the real analyzer reports.

use restitch_core::{Encoding, SourceFile};
use restitch_reports::{PathIndex, Report, Reported, RuleKinds};

use crate::sample;

const FILES: [&str; 3] =
    ["src/Orders.cs", "src/Größe 1/Label.cs", "src/main/java/demo/Orders.java"];

fn read(path: &str) -> Vec<Reported> {
    Report::read(&sample(path)[..]).unwrap().results
}

fn summary(results: &[Reported]) -> Vec<String> {
    let (paths, kinds) = (PathIndex::new(Vec::new(), FILES), RuleKinds::builtin());
    let lines = results.iter().map(|result| {
        let place = result.place.as_ref().unwrap();
        let kind = if result.suppressed { "suppressed" } else { kinds.kind_of(result).name() };
        let column = place.column.map(|column| format!(":{column}")).unwrap_or_default();
        let file = paths.resolve(&place.path).unwrap();
        format!("{kind} {} {file}:{}{column}", result.rule, place.line.unwrap())
    });
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

fn find<'a>(results: &'a [Reported], rule: &str) -> &'a Reported {
    results.iter().find(|result| result.rule == rule).unwrap()
}

#[test]
fn roslyn_in_both_versions() {
    for log in ["roslyn/findings-v1.sarif", "roslyn/findings-v2.1.sarif"] {
        let results = read(log);
        let expected = [
            "leak CA1001 src/Orders.cs:54:21",
            "leak CA2000 src/Orders.cs:20:22",
            "null CA1062 src/Orders.cs:10:16",
            "null CA1062 src/Orders.cs:15:16",
            "null CS8602 src/Größe 1/Label.cs:5:53",
            "null CS8602 src/Orders.cs:10:16",
            "other CA2002 src/Orders.cs:60:15",
            "perf CA1827 src/Orders.cs:26:16",
            "perf CA1834 src/Orders.cs:40:21",
            "perf CA1854 src/Orders.cs:31:13",
            "suppressed CA1825 src/Orders.cs:51:38",
            "suppressed CS8602 src/Orders.cs:46:16",
        ];
        assert_eq!(summary(&results), expected, "{log}");
        assert_eq!(results[0].tool, "Roslyn");
        let lookup = find(&results, "CA1854");
        assert_eq!(lookup.trace[0].place.line, Some(33));
        assert!(lookup.categories.contains(&"Performance".to_owned()));

        let label = sample("roslyn/src/Größe 1/Label.cs");
        let label = SourceFile::decode("Label.cs", &label).unwrap();
        assert_eq!(label.slice(results[0].place.as_ref().unwrap().range(&label).unwrap()), "name");
    }
}

#[test]
fn spotbugs_in_each_format() {
    for log in ["spotbugs.sarif", "spotbugs-sourcepath.sarif", "spotbugs.xml"] {
        let results = read(&format!("spotbugs/{log}"));
        let expected = [
            "leak OS_OPEN_STREAM src/main/java/demo/Orders.java:22",
            "null NP_NULL_ON_SOME_PATH src/main/java/demo/Orders.java:18",
            "perf SBSC_USE_STRINGBUFFER_CONCATENATION src/main/java/demo/Orders.java:51",
            "perf WMI_WRONG_MAP_ITERATOR src/main/java/demo/Orders.java:42",
            "race LI_LAZY_INIT_UPDATE_STATIC src/main/java/demo/Orders.java:32",
            "race VO_VOLATILE_INCREMENT src/main/java/demo/Orders.java:27",
        ];
        assert_eq!(summary(&results), expected, "{log}");
        let null = find(&results, "NP_NULL_ON_SOME_PATH");
        let message = "Possible null pointer dereference of name in demo.Orders.nameLength(String)";
        assert_eq!(null.message.trim_end_matches('.'), message);
        assert_eq!(null.subjects[0].name.as_deref(), Some("name"));
        let lazy = find(&results, "LI_LAZY_INIT_UPDATE_STATIC");
        assert_eq!(lazy.place.as_ref().unwrap().end_line, Some(33));
        let concatenation = find(&results, "SBSC_USE_STRINGBUFFER_CONCATENATION");
        assert_eq!(concatenation.method.as_ref().unwrap().method, "join");
    }
}

#[test]
fn related_spotbugs_lines_are_the_trace() {
    let results = read("spotbugs/spotbugs.xml");
    let trace = &find(&results, "NP_NULL_ON_SOME_PATH").trace;
    assert_eq!(trace.iter().map(|step| step.place.line.unwrap()).collect::<Vec<_>>(), [15, 16]);
}

#[test]
fn spotbugs_without_messages() {
    let report = crate::report(
        r#"<BugCollection><Project><SrcDir>/ci/src</SrcDir></Project>
        <BugInstance type="IS2_INCONSISTENT_SYNC" category="MT_CORRECTNESS">
          <Class classname="a.B"><SourceLine start="1" end="40" sourcepath="a/B.java"/></Class>
          <SourceLine start="9" end="9" sourcepath="a/B.java"/><SourceLine start="20" sourcepath="a/B.java"/>
        </BugInstance>
        <BugInstance type="NP_ALWAYS_NULL" last="3"/></BugCollection>"#,
    );
    let [bug] = &report.results[..] else { panic!("{report:?}") };
    assert_eq!(
        (&*bug.message, bug.place.as_ref().unwrap().line),
        ("IS2_INCONSISTENT_SYNC", Some(9))
    );
    assert_eq!(report.source_folders, ["/ci/src"]);
}

#[test]
fn reports_saved_on_windows() {
    for log in ["roslyn/findings-v1.sarif", "spotbugs/spotbugs.xml"] {
        let text = String::from_utf8(sample(log)).unwrap().replace('\n', "\r\n");
        for encoding in [Encoding::Utf8WithMark, Encoding::Utf16Le, Encoding::Utf16Be] {
            let saved = encoding.encode(text.trim_start_matches('\u{FEFF}')).unwrap();
            assert_eq!(Report::read(&saved[..]).unwrap().results, read(log), "{log} {encoding:?}");
        }
    }
}
