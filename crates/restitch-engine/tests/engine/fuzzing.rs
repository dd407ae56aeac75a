//! Damaged sources, reports, profiles and patches, followed as far as they lead.

use std::fs;
use std::io::Cursor;

use restitch_analysis::Library;
use restitch_core::{Encoding, Finding, Kind, LanguageLevel, Location, Origin, TextRange, diff};
use restitch_engine::{Engine, Snapshot};
use restitch_gates::{self as gate, Patch, Trial};
use restitch_ir::File;
use restitch_placement::{self as placement, UserCode};
use restitch_reports::{Profile, Report, RuleKinds};
use restitch_testkit::fuzz::{self, Rng, mutate_text, pick};
use restitch_workspace::{Exclude, Layout};

use crate::properties::{SEEDS, only_file, reformatted};
use crate::{engine, findings, source};

const CODE_NOISE: [&str; 16] = [
    "{",
    "}",
    "(",
    ")",
    ";",
    ",",
    "\"",
    "/*",
    "?.",
    "!",
    "[0]",
    "<T>",
    " null ",
    " else ",
    "\n#if A\n",
    "\n#endif\n",
];
/// What a statement may come to stand in, at the `@`. Some are of the other language.
const SURROUNDINGS: [&str; 16] = [
    "if (a) @",
    "if (a) { } else @",
    "while (a) { @ if (b) break; }",
    "do @ while (a);",
    "for (;;) { @ continue; }",
    "again: @",
    "switch (a) { case 1: @ default: break; }",
    "try { @ } finally { a(); }",
    "try { a(); } finally { @ }",
    "try { a(); } catch (Exception e) { @ }",
    "synchronized (this) { @ }",
    "lock (this) @",
    "run(() -> { @ });",
    "Run(async () => { @ });",
    "\n#if NET\n@\n#endif\n",
    "@ @",
];
const OPERATORS: [&str; 8] =
    ["(@)", "(a ? @ : null)", "(a && @)", "((T) @)", "f(@)", "(@ ?? a)", "(a = @)", "null"];

#[test]
fn mutated_sources_are_analysed_rewritten_and_judged() {
    let make = |random: &mut Rng| {
        let (seed, analysed) = pick(random, &SEEDS);
        let text = match random.u8(..8) {
            0 => mutate_text(random, &seed.text, &CODE_NOISE),
            1 => reformatted(only_file(analysed), random),
            _ => spliced(random, only_file(analysed)),
        };
        format!("// {}\n{text}", seed.path)
    };
    let mut judged = 0;
    fuzz::run(250, make, |text, random| {
        let engine = engine(&[(&text.lines().next().unwrap()[3..], text)]);
        let mut all = findings(&engine);
        engine.skipped().iter().for_each(|skipped| no_crash(&skipped.reason));
        let Some(file) = engine.files().next() else { return };
        random.shuffle(&mut all);
        all.truncate(3);
        all.extend(engine.admit((0..4).filter_map(|_| reported(random, &engine, file)).collect()));
        judged += all.iter().filter(|finding| repair(random, &engine, finding)).count();
    });
    assert!(judged > 100, "the mutations leave too little to repair: {judged}");
}

#[test]
fn mutated_reports_are_placed_and_repaired() {
    const INFER: &str = r#"[{"bug_type": "NULL_DEREFERENCE", "line": 15, "column": 9,
        "qualifier": "object `name` last assigned on line 14 could be null and is dereferenced at line 15.",
        "procedure": "demo.Orders.label(int):java.lang.String", "file": "demo/Orders.java",
        "bug_trace": [{"filename": "demo/Orders.java", "line_number": 14, "description": "start"}]},
        {"bug_type": "RESOURCE_LEAK", "line": 22, "file": "demo/Orders.java", "procedure": "Orders.read()",
        "qualifier": "resource of type `java.io.FileReader` acquired by call to `new()` at line 21 is not released after line 22."}]"#;
    let paths = ["roslyn/findings-v1.sarif", "spotbugs/spotbugs.sarif", "spotbugs/spotbugs.xml"];
    let reports: Vec<_> = paths.map(sample).into_iter().chain([INFER.to_owned()]).collect();
    let engine =
        sample_engine(&["roslyn/src/Orders.cs", "spotbugs/src/main/java/demo/Orders.java"]);
    let (index, mut placed) = (placement::path_index(&engine, &[]), 0);
    let make = |random: &mut Rng| {
        let report = pick(random, &reports);
        mutate_text(random, report, &["%2", "`", "{1}", "../", "[]", "&#0;"])
    };
    fuzz::run(120, make, |text, random| {
        let Ok(report) = Report::read(text.as_bytes()) else { return };
        let origin = |tool| Origin::Report { tool };
        let found = placement::place(&engine, &index, &report, &RuleKinds::builtin(), origin);
        let all = engine.admit(found.findings);
        placed += all.len();
        random.choice(&all).map(|finding| repair(random, &engine, finding));
    });
    assert!(placed > 50, "{placed}");
}

#[test]
fn mutated_stacks_become_hot_spots() {
    const FOLDED: &str =
        "demo.Report.main;demo.Report.lambda$run$0;java.util.ArrayList.contains_[j] 60
main;demo/Report$Row.<init>(int[], String):12;java/lang/String.format_[i] 25
Hot!Shop.Program+<>c.<Main>b__0_0(class System.String);System.Linq!System.Linq.Enumerable.ToList 40
Hot!Shop.Program+<Run>d__3`1[System.__Canon].MoveNext();CPU_TIME 12.5
";
    const SPEEDSCOPE: &str = r#"{"shared": {"frames": [{"name": "demo.Report.main", "line": 9},
        {"name": "java.util.ArrayList.contains", "file": "ArrayList.java"}]}, "profiles": [
        {"type": "sampled", "unit": "seconds", "samples": [[0, 1], [0]], "weights": [3, 1]},
        {"type": "evented", "unit": "milliseconds", "events": [{"type": "O", "frame": 0, "at": 0},
        {"type": "O", "frame": 1, "at": 1}, {"type": "C", "frame": 1, "at": 7}, {"type": "C", "frame": 0, "at": 9}]}]}"#;
    let engine = sample_engine(&["jfr/src/demo/Report.java", "nettrace/src/Program.cs"]);
    let (user, mut read) = (UserCode::new(&engine), 0);
    let make = |random: &mut Rng| {
        let profile = *pick(random, &[FOLDED, SPEEDSCOPE]);
        mutate_text(random, profile, &[";", ".", "!", "+", "$", ">", "]", ")", "::", "|", " "])
    };
    fuzz::run(1000, make, |text, _| {
        let Ok(profile) = Profile::read(Cursor::new(text), &|_| Vec::new()) else { return };
        let is_user = |frame: &_| user.contains(frame);
        let Ok(calls) = profile.calls(&is_user) else { return };
        assert!(calls.iter().all(|call| (0.0..1.001).contains(&call.share)), "a share is none");
        placement::hot_spots(&engine, &user, &calls, 0.01);
        restitch_reports::flame_graph(&[("", &profile)], &is_user, &calls).unwrap();
        read += 1;
    });
    assert!(read > 200, "{read}");
}

#[test]
fn a_diff_gives_its_text_and_a_mutated_one_no_panic() {
    let texts = |random: &mut Rng| {
        let seed = &pick(random, &SEEDS).0;
        let noise = ["\n", "\r\n", "\r", "\n-- ", "\n++ ", "\n\\ ", "\n@@ -"];
        [0; 2].map(|_| source(&seed.path, &mutate_text(random, &seed.text, &noise)))
    };
    let make = |random: &mut Rng| {
        let [before, after] = texts(&mut random.clone());
        diff::unified(&before, &after)
    };
    fuzz::run(500, make, |sound, random| {
        let [before, after] = texts(random);
        if before == after {
            return;
        }
        let patch = diff::parse(sound.as_bytes()).unwrap().remove(0);
        assert!(patch.apply(&before).unwrap() == after, "the diff gives another text");
        let damaged =
            mutate_text(random, sound, &["\n", "\n\\", "\"", "\\3", "\n--- a/", "\n+++ b/"]);
        let encoding = *pick(random, &[Encoding::Utf8, Encoding::Utf16Le]);
        for patch in diff::parse(&encoding.encode(&damaged).unwrap()).unwrap_or_default() {
            assert!(!patch.path().split('/').any(|part| matches!(part, "" | "..")));
            patch.edits(&before).ok();
        }
    });
}

#[test]
fn mutated_library_facts_are_refused_or_used() {
    const FACTS: &str = r#"version = 1
language = "java"
[types."a.Pool<T>"]
extends = ["AutoCloseable", "Base<List<T>>"]
new = ": opens, wraps(0), leave-open(1)"
"borrow | any/0" = "T: nullable, view(this)"
"give(String, _) | find('a.*')" = "List<E0>: closes(0), requires(1), returns(0), try-get(1)"
[types."a.Base<T>"]
traits = ["lock"]
take = "A0: locks(0), takes(1), asserts(0), is-null(0), dereferences(0)"
"#;
    const USER: &str = r#"import a.*; class A { void f(String s) { Pool<A> p = new Pool<>(s);
        p.borrow().f(s); p.any(); p.give(s, null).size(); p.find("a.b"); if (p.take()) p.take(null, p); } }"#;
    let make =
        |random: &mut Rng| mutate_text(random, FACTS, &[",", "(", ")", "<", ">", "/", "|", ":"]);
    let mut used = 0;
    fuzz::run(20, make, |facts, _| {
        let mut library = Library::builtin();
        if library.extend("facts.toml", facts).is_ok() {
            let snapshot = Snapshot::of([source("A.java", USER)]);
            let engine = Engine::new(snapshot, library.into());
            findings(&engine);
            assert_eq!(engine.skipped(), []);
            used += 1;
        }
    });
    assert!(used > 0);
}

#[test]
fn mutated_build_files_give_a_layout_and_a_level() {
    const BUILDS: [(&str, &str); 4] = [
        ("pom.xml", "<project><parent><artifactId>a</artifactId><relativePath>.</relativePath></parent>
            <artifactId>a</artifactId><modules><module>src</module></modules><properties><a>1.${b}</a>
            <b>8</b><maven.compiler.source>${a}</maven.compiler.source></properties></project>"),
        ("build.gradle", "android {\nminSdk 21\nsourceCompatibility = JavaVersion.VERSION_1_8\n}"),
        ("A.csproj", r#"<Project><Import Project="A.csproj"/><PropertyGroup Condition="a"><A>net8.0;$(A)</A>
            <TargetFrameworks>$(A);netcoreapp3.1</TargetFrameworks><LangVersion>9</LangVersion></PropertyGroup></Project>"#),
        ("ProjectSettings/ProjectVersion.txt", "m_EditorVersion: 2021.3.1f1"),
    ];
    for (name, build) in BUILDS {
        let (folder, mut stated) = (restitch_testkit::project(&[(name, ""), ("src/a", "")]), 0);
        let make = |random: &mut Rng| mutate_text(random, build, &["${", "}", "$(", ")", "_", ";"]);
        fuzz::run(50, make, |text, _| {
            fs::write(folder.path().join(name), text).unwrap();
            let layout = Layout::find(&[folder.path().join("src"), folder.path().into()]).unwrap();
            let snapshot = restitch_workspace::read_folder(&layout, &Exclude::default());
            stated += ["src/A.java", "src/A.cs"]
                .iter()
                .filter_map(|it| snapshot.level(it).version)
                .count();
        });
        assert!(stated > 0, "{name}");
    }
}

/// Rewrites `finding` at some language level, and judges the best patch if there is one.
fn repair(random: &mut Rng, engine: &Engine, finding: &Finding) -> bool {
    let version = *pick(random, &[None, None, Some(5), Some(7), Some(12), Some(21)]);
    let level = LanguageLevel {
        version,
        runtime: Some(random.u8(..10)),
        nullable: random.bool(),
        ..LanguageLevel::default()
    };
    let Ok(fixes) = restitch_rules::rewrites(engine.analysis(), finding, level) else {
        return false;
    };
    let patch = Patch::new(engine, &fixes[0]).expect("a rewrite fits its file");
    let witness = engine.reproduction_of(finding);
    let (verdicts, step) = gate::judge(engine, &[Trial { patch: &patch, finding, witness }]);
    if let Err(rejection) = &verdicts[0] {
        no_crash(&rejection.0);
    }
    if let Some(step) = step.filter(|_| engine.skipped().is_empty()) {
        assert_eq!(step.after.skipped(), [], "an accepted patch parses");
    }
    true
}

fn no_crash(reason: &str) {
    assert!(!reason.contains("restitch failed"), "{reason}");
}

/// What another tool might say of any expression or line.
fn reported(random: &mut Rng, engine: &Engine, file: &File) -> Option<Finding> {
    let range = random.choice(ranges(file)[1].clone())?;
    let location = Location::new(&file.source, range);
    let hot = placement::hot_line(engine, file.path(), location.line).ok()?;
    Some(match *pick(random, &[Kind::Null, Kind::Leak, Kind::Race, Kind::Perf]) {
        Kind::Perf => hot,
        kind => Finding { kind, location, origin: Origin::Report { tool: "test".into() }, ..hot },
    })
}

/// Those of the statements, and those of the expressions.
fn ranges(file: &File) -> [Vec<TextRange>; 2] {
    let stmts = file.stmts.iter().map(|(_, stmt)| stmt.range);
    let exprs = file.exprs.iter().map(|(_, expr)| expr.range);
    let is_whole = |range: &TextRange| file.source.slice(*range).ends_with(';');
    [stmts.filter(is_whole).collect(), exprs.collect()]
}

/// With a few statements and expressions wrapped, or replaced by others. Most results parse.
fn spliced(random: &mut Rng, file: &File) -> String {
    let (own, mut edits) = (ranges(file), Vec::new());
    for _ in 0..2 + own[0].len() / 4 {
        let kind = random.usize(..2);
        let donor = if random.bool() { file } else { only_file(&pick(random, &SEEDS).1) };
        let donor = if donor.language() == file.language() { donor } else { file };
        let (Some(&range), Some(&other)) =
            (random.choice(&own[kind]), random.choice(&ranges(donor)[kind]))
        else {
            continue;
        };
        let forms = [&SURROUNDINGS[..], &OPERATORS][kind];
        edits.push(match random.u8(..3) {
            0 => (range, donor.source.slice(other).to_owned()),
            _ => (range, pick(random, forms).replace('@', file.source.slice(range))),
        });
    }
    edits.sort();
    let (mut text, mut limit) = (file.source.text().to_owned(), u32::MAX);
    for (range, new) in edits.into_iter().rev() {
        if range.end <= limit {
            text.replace_range(range.as_usize(), &new);
            limit = range.start;
        }
    }
    text
}

fn sample(path: &str) -> String {
    let folder = restitch_testkit::checkout().join("crates/restitch-reports/tests/samples");
    Encoding::decode(&fs::read(folder.join(path)).unwrap()).unwrap().1
}

fn sample_engine(paths: &[&str]) -> Engine {
    let texts: Vec<_> = paths.iter().map(|path| sample(path)).collect();
    engine(&paths.iter().copied().zip(texts.iter().map(String::as_str)).collect::<Vec<_>>())
}
