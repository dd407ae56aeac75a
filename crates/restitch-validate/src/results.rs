//! Reads JUnit XML and TRX reports, and compares a run of the tests with the baseline's.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use roxmltree::{Document, Node};

use crate::process::Output;
use crate::{excerpt, files, mask};

pub(crate) const REPORT_KINDS: &[&str] = &["xml", "trx"];

/// What a test command that reports nothing and succeeds says when it had nothing to run.
const NO_TESTS_SIGNS: &[&str] = &[
    "No tests to run",
    "Tests are skipped",
    "No test is available",
    "No test matches",
    ":test NO-SOURCE",
];

#[derive(Debug, Default)]
pub(crate) struct TestRun {
    pub(crate) output: Output,
    /// The tests that ran, by class and name. Several may share a name.
    classes: BTreeMap<String, BTreeMap<String, Tally>>,
    /// The reports in which a test passed.
    pub(crate) reports: BTreeSet<PathBuf>,
}

#[derive(Debug, Default)]
struct Tally {
    passed: usize,
    failures: Vec<String>,
}

/// What went wrong since the baseline: a test or class, and the words for it.
pub(crate) type Regressions = BTreeMap<String, String>;

struct Case<'a> {
    class: &'a str,
    name: &'a str,
    failure: Option<String>,
}

impl TestRun {
    pub(crate) fn read(output: Output, reports: &[PathBuf]) -> Self {
        let mut run = Self { output, ..Self::default() };
        for report in reports {
            let before = run.passed();
            run.add(&files::text(report));
            if run.passed() > before {
                run.reports.insert(report.clone());
            }
        }
        run
    }

    /// A report that is cut off adds nothing, so its tests show as missing.
    fn add(&mut self, report: &str) {
        let Some(document) = crate::files::xml(report) else { return };
        let cases = match document.root_element().tag_name().name() {
            "testsuite" | "testsuites" => junit_cases(&document),
            "TestRun" => trx_cases(&document),
            _ => return,
        };
        for Case { class, name, failure } in cases {
            let tally = self.classes.entry(mask(class)).or_default().entry(mask(name)).or_default();
            match failure {
                Some(words) => tally.failures.push(words),
                None => tally.passed += 1,
            }
        }
    }

    pub(crate) fn passed(&self) -> usize {
        self.classes.keys().map(|class| self.counts(class).0).sum()
    }

    pub(crate) fn failed(&self) -> usize {
        self.classes.keys().map(|class| self.counts(class).1).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub(crate) fn says_no_tests_ran(&self) -> bool {
        let text = self.output.text();
        NO_TESTS_SIGNS.iter().any(|sign| text.contains(sign))
    }

    /// How many tests of a class passed and failed.
    fn counts(&self, class: &str) -> (usize, usize) {
        let tallies = self.classes.get(class).into_iter().flat_map(BTreeMap::values);
        tallies.fold((0, 0), |sum, tally| (sum.0 + tally.passed, sum.1 + tally.failures.len()))
    }

    pub(crate) fn regressions(&self, baseline: &Self) -> Regressions {
        if self.output.timed_out {
            return [("the test command".to_owned(), excerpt::of(&self.output))].into();
        }
        let mut found = self.new_failures(baseline);
        // Counted by class, since the names of parameterised tests may differ from run to run.
        for class in baseline.classes.keys() {
            let (now, before) = (self.counts(class), baseline.counts(class));
            if now.0 < before.0 && now.1 <= before.1 {
                let missing = before.0 - now.0;
                found
                    .insert(class.clone(), format!("{missing} of its passing tests no longer ran"));
            }
        }
        let unexplained = self.failed() <= baseline.failed() && !self.output.success();
        if unexplained && baseline.output.success() {
            found.insert("the test command".to_owned(), excerpt::of(&self.output));
        }
        found
    }

    fn new_failures(&self, baseline: &Self) -> Regressions {
        let mut found = Regressions::new();
        for (class, tests) in &self.classes {
            for (name, tally) in tests {
                let is_new = match baseline.classes.get(class).and_then(|tests| tests.get(name)) {
                    Some(before) => tally.failures.len() > before.failures.len(),
                    None => self.counts(class).1 > baseline.counts(class).1,
                };
                if let (true, Some(words)) = (is_new, tally.failures.last()) {
                    let name = name.strip_prefix(&format!("{class}.")).unwrap_or(name);
                    found.insert(format!("{class}.{name}"), words.clone());
                }
            }
        }
        found
    }
}

fn junit_cases<'a>(document: &'a Document) -> Vec<Case<'a>> {
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let case = |node: Node<'a, 'a>| Case {
        class: node.attribute("classname").unwrap_or_default(),
        name: node.attribute("name").unwrap_or_default(),
        failure: below(node, "failure").or_else(|| below(node, "error")).map(|failure| {
            let trace = failure.text().filter(|text| !text.trim().is_empty());
            first_lines(trace.or(failure.attribute("message")).unwrap_or("it failed"))
        }),
    };
    cases.filter(|node| below(*node, "skipped").is_none()).map(case).collect()
}

fn trx_cases<'a>(document: &'a Document) -> Vec<Case<'a>> {
    let named = |tag| document.descendants().filter(move |node| node.has_tag_name(tag));
    let classes: HashMap<_, _> = named("UnitTest")
        .filter_map(|test| {
            Some((test.attribute("id")?, below(test, "TestMethod")?.attribute("className")?))
        })
        .collect();
    let case = |node: Node<'a, 'a>| {
        let failure = match node.attribute("outcome")? {
            "Passed" | "PassedButRunAborted" | "Warning" => None,
            "Failed" | "Error" | "Timeout" | "Aborted" => {
                let parts =
                    ["Message", "StackTrace"].map(|tag| below(node, tag).and_then(|n| n.text()));
                Some(first_lines(&parts.into_iter().flatten().collect::<Vec<_>>().join("\n")))
            }
            _ => return None,
        };
        let class = node.attribute("testId").and_then(|id| classes.get(id)).unwrap_or(&"");
        Some(Case { class, name: node.attribute("testName")?, failure })
    };
    named("UnitTestResult").filter_map(case).collect()
}

fn below<'a>(node: Node<'a, 'a>, tag: &str) -> Option<Node<'a, 'a>> {
    node.descendants().find(|inner| inner.has_tag_name(tag))
}

/// The message and the first frames outside the test framework.
fn first_lines(trace: &str) -> String {
    let frameworks =
        ["at org.junit.", "at junit.", "at org.hamcrest.", "at java.base/", "at Xunit."];
    let trace = mask(trace);
    let lines = trace.lines().map(str::trim).filter(|line| !line.is_empty());
    let own = lines.filter(|line| !frameworks.iter().any(|frame| line.starts_with(frame)));
    own.take(4).collect::<Vec<_>>().join("\n  ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAILED: &str = "<failure message='expected 1'/>";

    fn run(report: &str) -> TestRun {
        let mut run = TestRun::default();
        run.add(report);
        run
    }

    fn junit(cases: &[(&str, &str)]) -> TestRun {
        let case = |(name, body): &(&str, &str)| {
            format!("<testcase classname='T' name='{name}'>{body}</testcase>")
        };
        run(&format!("<testsuite>{}</testsuite>", cases.iter().map(case).collect::<String>()))
    }

    fn blamed(before: &[(&str, &str)], after: &[(&str, &str)]) -> Vec<String> {
        junit(after).regressions(&junit(before)).into_keys().collect()
    }

    #[test]
    fn only_a_test_that_passed_before_is_blamed() {
        assert_eq!(blamed(&[("a", FAILED), ("b", "")], &[("a", FAILED), ("b", FAILED)]), ["T.b"]);
        assert_eq!(blamed(&[("a", FAILED), ("b", "")], &[("a", ""), ("b", "<error/>")]), ["T.b"]);
        assert_eq!(blamed(&[("a", FAILED), ("a", "")], &[("a", FAILED), ("a", FAILED)]), ["T.a"]);
        assert!(blamed(&[("a", FAILED), ("b", "")], &[("a", FAILED), ("b", "")]).is_empty());
    }

    #[test]
    fn a_test_that_vanishes_or_is_skipped_counts_against_the_patch() {
        assert_eq!(blamed(&[("a", ""), ("b", "")], &[("a", "")]), ["T"]);
        assert_eq!(blamed(&[("a", "")], &[("a", "<skipped/>")]), ["T"]);
        assert_eq!(run("<testsuite><testcase").regressions(&junit(&[("a", "")])).len(), 1);
    }

    #[test]
    fn names_that_change_between_runs_blame_nothing() {
        assert!(
            blamed(
                &[("[1] X@1a", ""), ("[2] X@2b", FAILED)],
                &[("[1] X@3c", ""), ("[2] X@4d", FAILED)]
            )
            .is_empty()
        );
        assert_eq!(blamed(&[("[1] X@1a", "")], &[("[1] X@3c", FAILED)]), ["T.[1] X@3c"]);
    }

    #[test]
    fn reads_trx() {
        let trx = |outcome: &str| {
            run(&format!(
                "<TestRun xmlns='http://microsoft.com/schemas/VisualStudio/TeamTest/2010'><Results>
                 <UnitTestResult testId='1' testName='N.T.Adds' outcome='{outcome}'><Output>
                 <ErrorInfo><Message>expected 2</Message><StackTrace> at N.T.Adds()</StackTrace>
                 </ErrorInfo></Output></UnitTestResult>
                 <UnitTestResult testId='2' testName='Later' outcome='NotExecuted'/></Results>
                 <TestDefinitions><UnitTest id='1'><TestMethod className='N.T' name='Adds'/>
                 </UnitTest></TestDefinitions></TestRun>"
            ))
        };
        assert_eq!((trx("Passed").passed(), trx("Passed").failed()), (1, 0));
        let expected = [("N.T.Adds".to_owned(), "expected 2\n  at N.T.Adds()".to_owned())];
        assert_eq!(trx("Failed").regressions(&trx("Passed")), expected.into());
    }
}
