//! The walk through a history: branches, renames, second runs and outside analyzers.

use std::sync::Arc;

use restitch_core::Kind;
use restitch_engine::Engine;
use restitch_knowledge::Store;
use restitch_knowledge::import::merge;
use restitch_mine::bugs::{Analyzer, Mined, Options, Report, mine};
use restitch_mine::{Error, Repository};
use restitch_testkit::require;

use crate::{History, entries, options};

/// A class with a leak. Those of different numbers are no duplicates.
fn leak(number: u32) -> String {
    format!(
        "import java.io.*;
class A{number} {{
    int first(File file) throws IOException {{
        InputStream in = new FileInputStream(file);
        return in.read() + {number};
    }}
}}
"
    )
}

fn closed(number: u32) -> String {
    leak(number).replace("InputStream in", "try (InputStream in").replace("file);", "file)) {")
        + "}"
}

fn started() -> History {
    let history = History::new();
    history.commit("Start", &[("README", "Hello")]);
    history
}

fn classes(mined: &Mined) -> [usize; 4] {
    [mined.introduced, mined.fixed, mined.preexisting, mined.fixes.added]
}

#[test]
fn a_fix_is_stored_with_its_kind_place_trace_and_commits() {
    require!("git");
    let history = started();
    let introduced = history.commit("Add", &[("src/é 1.java", leak(1)), ("test/T.java", leak(2))]);
    let parent = history.commit("Comment", &[("src/é 1.java", leak(1) + "// End\n")]);
    let files =
        [("src/é 1.java", String::new()), ("src/A1.java", closed(1)), ("test/T.java", closed(2))];
    let fix = history.commit("Rename and close", &files);

    let mut store = Store::in_memory([]).unwrap();
    assert_eq!(classes(&mine(&mut store, &history.repository(), options()).unwrap()), [1, 1, 1, 1]);
    let [full] = &entries(&store)[..] else { panic!("not one fix") };
    let place = full.provenance.as_ref().unwrap();
    assert_eq!((full.entry.kind, &full.entry.origin, full.own), (Kind::Leak, &fix, true));
    assert_eq!((place.file.as_str(), place.line, place.column), ("src/é 1.java", 4, Some(26)));
    assert_eq!((place.method.as_str(), place.title.as_str()), ("A1.first", "Rename and close"));
    assert_eq!((&place.parent, &place.introduced_by), (&Some(parent), &Some(introduced)));
    assert_eq!((place.trace[0].line, &place.file_after), (4, &closed(1)));
}

#[test]
fn code_that_moves_vanishes_or_breaks_is_no_fix() {
    require!("git");
    let history = started();
    history.commit("Add", &[("A.java", leak(1)), ("B.java", leak(2)), ("C.java", leak(3))]);
    let moved = [("A.java", "class A1 {}".to_owned()), ("D.java", leak(1).replace("A1", "D"))];
    history.commit("Move", &moved);
    history.commit("Delete", &[("B.java", "")]);
    history.commit("Break", &[("C.java", leak(3).replace("return", "return ) ("))]);
    let mined = mine(&mut Store::in_memory([]).unwrap(), &history.repository(), options()).unwrap();
    assert_eq!((classes(&mined), mined.fixes.not_fixes), ([3, 1, 1, 0], 1));
}

/// Three leaks, of which one is closed on a branch and two on main. Of its seven commits with one
/// parent, one changes no source.
fn branching() -> History {
    let history = started();
    history.commit("Add", &[("A.java", leak(1)), ("B.java", leak(2))]);
    history.git(&["checkout", "-q", "-b", "side"]);
    history.commit("Close one", &[("A.java", closed(1))]);
    history.git(&["checkout", "-q", "main"]);
    history.commit("Explain", &[("README", "More")]);
    history.commit("Close two", &[("B.java", closed(2))]);
    history.commit("Add more", &[("C.java", leak(3))]);
    history.git(&["merge", "-q", "--no-edit", "side"]);
    history.commit("Close three", &[("C.java", closed(3))]);
    history.commit("Add nothing", &[("D.java", "class D {}")]);
    history
}

#[test]
fn a_later_run_reads_only_new_commits_and_ends_as_a_single_run_does() {
    require!("git");
    let (history, mut whole) = (branching(), Store::in_memory([]).unwrap());
    let repository = history.repository();
    assert_eq!(classes(&mine(&mut whole, &repository, options()).unwrap()), [3, 3, 0, 3]);

    let mut store = Store::in_memory([]).unwrap();
    let mut run = |repository: &Repository, options| {
        let mined = mine(&mut store, repository, options).unwrap();
        (mined.known_commits, mined.new_commits, mined.fixes.added)
    };
    assert_eq!(run(&Repository { revision: "HEAD~2", ..repository }, options()), (0, 5, 2));
    assert_eq!(run(&repository, options()), (5, 2, 1));
    assert_eq!(run(&repository, options()), (7, 0, 0));
    assert_eq!(run(&repository, Options { again: true, ..options() }), (0, 7, 0));
    assert_eq!(entries(&store), entries(&whole));

    let mut merged = Store::in_memory([]).unwrap();
    merge(&mut merged, &whole).unwrap();
    assert_eq!(mine(&mut merged, &repository, options()).unwrap().new_commits, 0);
}

#[test]
fn a_run_for_other_kinds_hides_no_commit() {
    require!("git");
    let (history, mut store) = (branching(), Store::in_memory([]).unwrap());
    let added = [&[Kind::Null], &[Kind::Leak]].map(|kinds| {
        mine(&mut store, &history.repository(), Options { kinds, ..options() }).unwrap().fixes.added
    });
    assert_eq!(added, [0, 3]);
}

/// Passes on the built-in findings, and lists the commits that it was asked to build.
#[derive(Default)]
struct Echo {
    built: Vec<String>,
    broken: Option<String>,
    unread: Option<String>,
}

impl Analyzer for Echo {
    fn name(&self) -> &str {
        "echo"
    }

    fn report(
        &mut self,
        commit: &str,
        engine: &Arc<Engine>,
    ) -> Result<Result<Report, String>, Error> {
        self.built.push(commit.to_owned());
        if self.broken.as_deref() == Some(commit) {
            return Ok(Err("it does not build".to_owned()));
        }
        let is_read = self.unread.as_deref() != Some(commit);
        let analysed = engine.files().filter(|_| is_read).map(|it| it.path().to_owned()).collect();
        Ok(Ok(Report { findings: engine.findings(&|_| is_read), analysed }))
    }
}

fn mine_with(echo: &mut Echo, history: &History, store: &mut Store) -> Mined {
    mine(store, &history.repository(), Options { analyzer: Some(echo), ..options() }).unwrap()
}

#[test]
fn an_analyzer_builds_each_commit_once() {
    require!("git");
    let (history, mut echo) = (branching(), Echo::default());
    let mined = mine_with(&mut echo, &history, &mut Store::in_memory([]).unwrap());
    assert_eq!(classes(&mined), [3, 3, 0, 3]);
    let with_sources = history.git(&["rev-list", "--invert-grep", "--grep=Explain", "HEAD"]);
    let mut expected: Vec<_> = with_sources.lines().collect();
    expected.sort_unstable();
    echo.built.sort();
    assert_eq!(echo.built, expected);
}

#[test]
fn a_commit_that_does_not_build_is_listed_and_tried_again() {
    require!("git");
    let (history, mut store) = (branching(), Store::in_memory([]).unwrap());
    let side = history.git(&["rev-parse", "side"]);
    let mut echo = Echo { broken: Some(side.clone()), ..Echo::default() };
    let mined = mine_with(&mut echo, &history, &mut store);
    assert_eq!((mined.failures, mined.fixes.added), (vec![(side, "it does not build".into())], 2));
    let mined = mine_with(&mut Echo::default(), &history, &mut store);
    assert_eq!((mined.new_commits, mined.fixes.added), (1, 1));
}

#[test]
fn silence_on_a_file_that_was_not_built_fixes_nothing() {
    require!("git");
    let history = branching();
    let mut echo = Echo { unread: Some(history.git(&["rev-parse", "side"])), ..Echo::default() };
    assert_eq!(mine_with(&mut echo, &history, &mut Store::in_memory([]).unwrap()).fixed, 2);
}
