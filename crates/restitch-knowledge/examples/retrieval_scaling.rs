//! How the cost of a sparse search grows from 10,000 fixes to 100,000, and what its shortcut loses.
//!
//! `cargo run --release -p restitch-knowledge --example retrieval_scaling -- INFERREDBUGS/java`
//!
//! Two numbers after the folder give other sizes.
//!
//! No data set has that many distinct fixes of one kind, so each is spliced from three real methods.
//! The queries are real methods of other projects.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use restitch_core::{Kind, Language};
use restitch_knowledge::{Entry, Query, Store};

const SIZES: [usize; 2] = [10_000, 100_000];
const QUERIES: usize = 200;
const ROUNDS: usize = 3;
const CHECKED_QUERIES: usize = 50;

type Fallible<T> = Result<T, Box<dyn Error>>;

fn main() -> Fallible<()> {
    let root = std::env::args_os().nth(1).ok_or("name the java folder of InferredBugs")?;
    let sizes = std::env::args().skip(2).map(|size| size.parse()).collect::<Result<Vec<_>, _>>()?;
    let sizes = if sizes.is_empty() { SIZES } else { sizes[..].try_into()? };
    let (mut stock, mut queries) = (Vec::new(), Vec::new());
    for (index, project) in folders(Path::new(&root))?.iter().enumerate() {
        for record in folders(project)? {
            let method = std::fs::read_to_string(record.join("method_before.txt"))?;
            if index % 10 == 0 { &mut queries } else { &mut stock }.push(method);
        }
    }
    let queries: Vec<Query> =
        (queries.iter().step_by((queries.len() / QUERIES).max(1)).take(QUERIES))
            .map(|code| Query {
                language: Language::Java,
                kind: Kind::Null,
                code,
                limit: 2,
                threshold: Some(0.0),
            })
            .collect();
    let folder = tempfile::tempdir()?;
    let [small, large] =
        sizes.map(|size| build(&folder.path().join(size.to_string()), size, &stock));
    let stores = [small?, large?];

    // Each query's fastest round on each base, taken in turn, so that other load falls on both.
    let mut totals = [Duration::ZERO; 2];
    for query in &queries {
        let mut fastest = [Duration::MAX; 2];
        for turn in 0..2 * ROUNDS {
            let start = Instant::now();
            stores[turn % 2].search(query)?;
            fastest[turn % 2] = fastest[turn % 2].min(start.elapsed());
        }
        totals = [totals[0] + fastest[0], totals[1] + fastest[1]];
    }
    for (size, total) in sizes.iter().zip(totals) {
        println!("{size} fixes: {:.1?} a search", total / queries.len() as u32);
    }
    println!("ratio: {:.2} over {} queries", totals[1].div_duration_f64(totals[0]), queries.len());

    let checked = &queries[..CHECKED_QUERIES.min(queries.len())];
    let (mut same, mut share) = (0, 0.0);
    for query in checked {
        let best =
            |hits: Vec<restitch_knowledge::Hit>| hits.first().map_or(0.0, |hit| hit.similarity);
        let (found, possible) =
            (best(stores[0].search(query)?), best(stores[0].search_exhaustively(query)?));
        same += usize::from(found >= possible);
        share += found / possible / checked.len() as f32;
    }
    println!(
        "at {}: the best fix for {same} of {} queries, {share:.3} of its similarity on average",
        sizes[0],
        checked.len()
    );
    Ok(())
}

fn folders(parent: &Path) -> Fallible<Vec<PathBuf>> {
    let mut paths =
        parent.read_dir()?.map(|item| Ok(item?.path())).collect::<Fallible<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn build(path: &Path, size: usize, stock: &[String]) -> Fallible<Store> {
    let mut state = 1_u64;
    let mut third = |part: usize| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let lines: Vec<&str> = stock[(state >> 33) as usize % stock.len()].lines().collect();
        lines[part * lines.len() / 3..(part + 1) * lines.len() / 3].join("\n")
    };
    let mut store = Store::open_or_create(path)?;
    store.write(|writer| {
        let mut added = 0;
        while added < size {
            let entry = Entry {
                language: Language::Java,
                kind: Kind::Null,
                rule: String::new(),
                project: String::new(),
                origin: String::new(),
                message: String::new(),
                before: [0, 1, 2].map(&mut third).join("\n"),
                after: String::new(),
            };
            added += usize::from(writer.add(&entry)?);
        }
        Fallible::Ok(())
    })?;
    Ok(store)
}
