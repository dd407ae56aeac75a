//! An engine that is taken up from its stored form finds what a new one finds, or is refused.

use restitch_core::{Finding, SourceFile, TextRange};
use restitch_engine::{Engine, Snapshot};
use restitch_ir::StmtKind;
use restitch_testkit::fuzz::{Rng, pick};
use restitch_testkit::seeds;

use crate::{LIBRARY, source};

const ROUNDS: u64 = 12;

/// Each finding of the last two rests on the body of a method in the first.
const LINKED: [(&str, &str); 3] = [
    (
        "Shelf.java",
        "import java.io.*; public class Shelf { String label; private int count;
            public String find(int id) { if (id < 0) return null; return label; }
            public InputStream open(File f) throws IOException { return new FileInputStream(f); }
            public boolean isNamed() { return label != null; }
            public synchronized void add() { count++; }
            public void drop() { count--; } }",
    ),
    (
        "Reader.java",
        "public class Reader { public int size(Shelf s) { return s.find(-1).length() + s.label.length(); }
            public int first(Shelf s, java.io.File f) throws Exception { return s.open(f).read(); } }",
    ),
    ("Clerk.java", "public class Clerk { public void start(Shelf s) { new Thread(() -> s.drop()).start(); } }"),
];

fn linked() -> Snapshot {
    Snapshot::of(LINKED.map(|(path, text)| source(path, text)))
}

fn stored(engine: &Engine) -> Vec<u8> {
    let mut bytes = Vec::new();
    engine.store("key", &mut bytes).unwrap();
    bytes
}

fn candidates(engine: &Engine) -> Vec<Finding> {
    engine.candidates(&|_| true, &|_| true)
}

/// The resumed engine, once it is shown to equal a new one.
fn resumed(bytes: &[u8], snapshot: &Snapshot) -> Engine {
    let engine = Engine::resume("key", bytes.to_vec(), snapshot, &LIBRARY).unwrap();
    let new = Engine::new(snapshot.clone(), LIBRARY.clone());
    assert_eq!((candidates(&engine), engine.skipped()), (candidates(&new), new.skipped()));
    engine
}

/// The file with each of its simple statements, in turn, replaced by something else.
fn edits(engine: &Engine, path: &str) -> Vec<SourceFile> {
    let file = engine.file(path).unwrap();
    let replaced = |range: TextRange, text: &str| {
        let mut edited = file.source.text().to_owned();
        edited.replace_range(range.as_usize(), text);
        file.source.with_text(edited)
    };
    let edit = |stmt: &restitch_ir::Stmt| match stmt.kind {
        StmtKind::Return(Some(value)) => Some(replaced(file.range(value), "\nnull")),
        StmtKind::Expr(_) | StmtKind::If { .. }
            if file.source.slice(stmt.range).ends_with([';', '}']) =>
        {
            Some(replaced(stmt.range, "\n;"))
        }
        _ => None,
    };
    file.stmts.iter().filter_map(|(_, stmt)| edit(stmt)).collect()
}

#[test]
fn each_edit_of_a_callee_reaches_its_callers() {
    let first = Engine::new(linked(), LIBRARY.clone());
    let (bytes, mut changes) = (stored(&first), 0);
    assert_eq!(resumed(&bytes, &linked()).analysis().stats().reanalysed, 0);
    for edited in LINKED.iter().flat_map(|(path, _)| edits(&first, path)) {
        let engine = resumed(&bytes, &linked().patched([edited]));
        changes += usize::from(candidates(&engine).len() != candidates(&first).len());
    }
    assert!(changes >= 4, "only {changes} edits mattered");

    resumed(&bytes, &linked().without(["Shelf.java"]));
    let other = "class Attic extends Shelf { public String find(int id) { return null; } }";
    resumed(&bytes, &linked().patched([source("Attic.java", other)]));
    resumed(&bytes, &linked().patched([source("Shelf.java", "class Shelf {")]));
}

#[test]
fn random_edits_of_the_acceptance_suites_change_nothing_but_the_time() {
    let seeds = seeds::all().into_iter().filter(|seed| seed.path.starts_with("acceptance"));
    let mut engine =
        Engine::new(Snapshot::of(seeds.map(|it| source(&it.path, &it.text))), LIBRARY.clone());
    let mut spared = 0;
    for round in 0..ROUNDS {
        let (mut random, paths) =
            (Rng::with_seed(round), Vec::from_iter(engine.files().map(|it| it.path())));
        let files =
            (0..3).map(|_| edits(&engine, pick::<&str>(&mut random, &paths))).collect::<Vec<_>>();
        let edited =
            files.iter().filter(|all| !all.is_empty()).map(|all| pick(&mut random, all).clone());
        engine = resumed(&stored(&engine), &engine.snapshot().patched(edited));
        let stats = engine.analysis().stats();
        spared += u64::from(stats.reanalysed * 4 < stats.methods);
    }
    assert!(spared * 2 > ROUNDS, "only {spared} rounds reused the analysis");
}

#[test]
fn what_is_damaged_or_not_ours_is_refused() {
    let (snapshot, bytes) = (linked(), stored(&Engine::new(linked(), LIBRARY.clone())));
    let resume = |key, bytes: Vec<u8>| Engine::resume(key, bytes, &snapshot, &LIBRARY);
    assert!(resume("key", bytes.clone()).is_some() && resume("other", bytes.clone()).is_none());
    for at in (0..bytes.len()).step_by(7) {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(resume("key", flipped).is_none() && resume("key", bytes[..at].to_vec()).is_none());
    }
}
