//! Bad input gives an error that names the cause, and never a panic or a huge allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{Cursor, Read};

use restitch_reports::{Profile, ProfileError, Report, ReportError, flame_graph};
use restitch_testkit::fuzz::{self, Rng, mutate_bytes};

use crate::{is_user, profile, sample};

thread_local! {
    static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// `read` tells whether it succeeded. Every cut must fail, and some of the mutations.
fn survives(path: &str, rounds: u64, read: impl Fn(&[u8]) -> bool) {
    let (original, mut refused) = (sample(path), 0);
    let cut = |random: &mut Rng| &original[..random.usize(..original.trim_ascii_end().len())];
    fuzz::run(rounds / 4, cut, |bytes, _| assert!(!read(bytes), "a cut {path} was accepted"));
    let mutate = |random: &mut Rng| mutate_bytes(random, &original);
    fuzz::run(rounds, mutate, |bytes, _| {
        LARGEST_ALLOCATION.set(0);
        refused += usize::from(!read(bytes));
        assert!(LARGEST_ALLOCATION.get() < 8 << 20, "{path}: {}", LARGEST_ALLOCATION.get());
    });
    assert!(refused > 0, "{path}");
}

#[test]
fn cut_and_mutated_reports() {
    for path in
        ["roslyn/findings-v1.sarif", "spotbugs/spotbugs-sourcepath.sarif", "spotbugs/spotbugs.xml"]
    {
        survives(path, 300, |bytes| Report::read(bytes).is_ok());
    }
}

#[test]
fn cut_and_mutated_profiles() {
    for (path, rounds) in
        [("jfr/cpu.jfr", 80), ("nettrace/cpu.nettrace", 60), ("nettrace/cpu.speedscope.json", 16)]
    {
        survives(path, rounds, |bytes| {
            let draw = |profile: Profile| {
                flame_graph(&[("", &profile)], &is_user, &profile.calls(&is_user)?)
            };
            profile(bytes).and_then(draw).is_ok()
        });
    }
}

#[test]
fn a_mutated_pdb_costs_at_most_the_lines() {
    let (trace, pdb) = (sample("nettrace/cpu.nettrace"), sample("nettrace/Hot.pdb"));
    let mutate = |random: &mut Rng| (0..20).flat_map(|_| mutate_bytes(random, &pdb)).collect();
    fuzz::run(8, mutate, |all: &Vec<u8>, _| {
        let symbols = |_: &str| all.chunks(pdb.len()).map(<[u8]>::to_vec).collect();
        let calls = Profile::read(Cursor::new(&trace), &symbols).unwrap().calls(&is_user).unwrap();
        assert_eq!(calls[0].callee.method, "ToList");
    });
}

#[test]
fn memory_follows_distinct_stacks() {
    let folded = "demo.A.run;java.util.List.get 1\n".repeat(50_000);
    let events = r#"{"type":"O","frame":0,"at":0},{"type":"C","frame":0,"at":1},"#.repeat(25_000);
    let evented = format!(
        r#"{{"shared":{{"frames":[{{"name":"a"}}]}},"profiles":[{{"events":[{}]}}]}}"#,
        events.trim_end_matches(',')
    );
    for text in [folded, evented] {
        LARGEST_ALLOCATION.set(0);
        profile(text.as_bytes()).unwrap();
        assert!(LARGEST_ALLOCATION.get() < 64 << 10);
    }
}

#[test]
fn each_bad_report_gets_its_cause() {
    let deep = format!("<BugCollection>{}", "<a b='/>'>".repeat(100_000));
    for (text, cause) in [
        (" \n", "it is empty"),
        ("Found 3 issues", "it is not a report"),
        (r#"{"name": "package"}"#, "it is not a report"),
        ("<html></html>", "it is not a report"),
        (r#"[{"bug_type": "NULL_"#, "it is cut off"),
        ("<BugCollection><BugInstance>", "it is cut off"),
        ("[1]", "it is malformed Infer JSON"),
        (&deep, "it is malformed SpotBugs XML"),
        (r#"<BugCollection><file classname="A"/></BugCollection>"#, "it is malformed SpotBugs XML"),
        (r#"{"version": "2.0.0", "runs": []}"#, "it is SARIF 2.0.0"),
        (r#"{"version": "2.1.0", "runs": [{"results": null}]}"#, "it records no analysis"),
        (
            r#"<BugCollection><FindBugsSummary total_classes="0"/></BugCollection>"#,
            "it records no analysis",
        ),
    ] {
        let error = Report::read(text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with(cause), "{error}");
    }
    let endless = b"[".chain(std::io::repeat(b' '));
    assert!(matches!(Report::read(endless), Err(ReportError::TooLarge)));
}

#[test]
fn each_bad_profile_gets_its_cause() {
    let (nettrace, jfr) = (sample("nettrace/cpu.nettrace"), sample("jfr/cpu.jfr"));
    let inputs: [(&[u8], &str); 12] = [
        (b"", "it is empty"),
        (b"\r\n", "it is empty"),
        (b"Chapter number 1\nIt was late.\n", "it is not a profile"),
        (b"\x7FELF\0\0", "it is not a profile"),
        (br#"{"runs": []}"#, "it is not a profile"),
        (b"\x1F\x8B\x08", "it is compressed"),
        (b"Nettrace\0\0\0\0\x06\0\0\0", "it is nettrace 6"),
        (&nettrace[..500_000], "it is cut off"),
        (&jfr[..100_000], "it is cut off"),
        (b"a;b 1\na;", "it is cut off"),
        (br#"{"shared": {"frames": []}, "profiles": []}"#, "it holds no samples"),
        (b"demo.A.run;java.lang.Thread.sleep 5", "every sample in the project's code is a wait"),
    ];
    for (bytes, cause) in inputs {
        let error = profile(bytes).and_then(|it| it.calls(&is_user)).unwrap_err().to_string();
        assert!(error.starts_with(cause), "{error}");
    }
    let foreign = profile(&jfr).unwrap().calls(&|_| false).unwrap_err();
    assert!(matches!(foreign, ProfileError::OtherSources(types) if types[0] == "demo.Report"));
}
