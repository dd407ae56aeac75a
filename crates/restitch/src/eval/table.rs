//! The results by language and kind, as text and as JSON.

use std::collections::{BTreeMap, BTreeSet};

use restitch_core::{Kind, Language};
use restitch_eval::{CodeBleu, Overlap, Score};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Data, Measured, Outcome, System};

/// How many columns from the left hold names, not figures.
const NAME_COLUMNS: usize = 3;

pub(crate) struct Table {
    lines: Vec<Line>,
    /// Each k that can count more matches than the one before it.
    telling: Vec<u16>,
    has_choice: bool,
}

/// One system on one group of rows. All figures but CodeBLEU count rows.
#[derive(Serialize)]
struct Line {
    /// `None` in the totals, as is the kind.
    language: Option<Language>,
    kind: Option<Kind>,
    system: System,
    rows: usize,
    /// `None` for a baseline, as are the next three.
    found: Option<usize>,
    patched: Option<usize>,
    validated: Option<usize>,
    confirmed: Option<usize>,
    /// By k.
    verbatim: BTreeMap<u16, usize>,
    abstracted: BTreeMap<u16, usize>,
    codebleu: CodeBleu,
    closest_codebleu: CodeBleu,
}

type Cell<'a> = (&'a Measured<'a>, &'a Outcome);

impl Table {
    pub(crate) fn new(rows: &[Measured], top: &[u16]) -> Self {
        let mut groups: BTreeMap<_, Vec<Cell>> = BTreeMap::new();
        let shelf = |row: &Measured| (row.entry.kind, row.entry.language);
        let needs_total = rows.iter().any(|row| shelf(row) != shelf(&rows[0]));
        for row in rows {
            for outcome in &row.outcomes {
                for shelf in [Some(shelf(row))].into_iter().chain(needs_total.then_some(None)) {
                    let key = (shelf.is_none(), shelf, outcome.system);
                    groups.entry(key).or_default().push((row, outcome));
                }
            }
        }
        let lines = groups.iter().map(|(key, cells)| Line::new(key.1, key.2, cells, top)).collect();
        let most = rows.iter().flat_map(|row| &row.outcomes).map(|it| it.candidates).max();
        let mut telling = Vec::from_iter(BTreeSet::from_iter(top.iter().copied()));
        telling.truncate(1 + telling.partition_point(|&k| Some(usize::from(k)) < most));
        Self { lines, telling, has_choice: most > Some(1) }
    }

    pub(crate) fn text(&self) -> String {
        let names =
            ["kind", "language", "system", "rows", "found", "patched", "validated", "confirmed"];
        let mut header = Vec::from(names.map(str::to_owned));
        for measure in ["verbatim", "abstracted"] {
            header.extend(self.telling.iter().map(|k| format!("{measure}@{k}")));
        }
        header.push("CodeBLEU".to_owned());
        header.extend(self.has_choice.then(|| "closest".to_owned()));
        let rows: Vec<_> =
            [header].into_iter().chain(self.lines.iter().map(|line| self.cells(line))).collect();
        let width = |at: usize| rows.iter().map(|row| row[at].len()).max().unwrap_or_default();
        let pad = |(at, cell): (usize, &String)| match at < NAME_COLUMNS {
            true => format!("{cell:<0$}", width(at)),
            false => format!("{cell:>0$}", width(at)),
        };
        let line =
            |row: &Vec<String>| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ");
        rows.iter().map(|row| line(row) + "\n").collect()
    }

    fn cells(&self, line: &Line) -> Vec<String> {
        let percent = |share: f64| format!("{:.1}", 100.0 * share);
        let rate = |rows: usize| percent(rows as f64 / line.rows as f64);
        let system = match line.system {
            System::Unchanged => "unchanged",
            System::CopyNearest => "copy-nearest",
            System::Rewrite => "rewrite",
            System::Model => "model",
        };
        let (kind, language) = (line.kind.map(Kind::name), line.language.map(Language::name));
        let names = [kind.unwrap_or("all"), language.unwrap_or("all"), system];
        let mut cells = Vec::from(names.map(str::to_owned));
        cells.push(line.rows.to_string());
        let gates = [line.found, line.patched, line.validated, line.confirmed];
        cells.extend(gates.map(|rows| rows.map_or("-".to_owned(), rate)));
        for matches in [&line.verbatim, &line.abstracted] {
            cells.extend(self.telling.iter().map(|k| rate(matches[k])));
        }
        cells.push(percent(line.codebleu.total));
        cells.extend(self.has_choice.then(|| percent(line.closest_codebleu.total)));
        cells
    }

    pub(crate) fn json(&self, data: &Data, details: &[Measured]) -> Value {
        let skipped = data.skipped.iter().map(|it| json!({ "file": it.file, "reason": it.reason }));
        json!({
            "version": 1,
            "evaluated": data.evaluated.len(),
            "known": data.known.len(),
            "results": self.lines,
            "rows": details.iter().map(detail).collect::<Value>(),
            "skipped": skipped.collect::<Value>(),
        })
    }
}

impl Line {
    fn new(shelf: Option<(Kind, Language)>, system: System, cells: &[Cell], top: &[u16]) -> Self {
        let count = |holds: &dyn Fn(&Cell) -> bool| cells.iter().filter(|it| holds(it)).count();
        let gated = |holds| matches!(system, System::Rewrite | System::Model).then(|| count(holds));
        let within = |rank: fn(&Score) -> Option<usize>| {
            let matches =
                |k: u16| count(&|(_, it)| rank(&it.score).is_some_and(|at| at <= k.into()));
            top.iter().map(|&k| (k, matches(k))).collect()
        };
        let codebleu = |overlap: fn(&Score) -> Overlap| {
            cells.iter().map(|(_, outcome)| overlap(&outcome.score)).sum::<Overlap>().score()
        };
        let (kind, language) = shelf.unzip();
        Self {
            language,
            kind,
            system,
            rows: cells.len(),
            found: gated(&|(row, _)| row.found == Some(true)),
            patched: gated(&|(_, outcome)| outcome.candidates > 0),
            validated: gated(&|(_, outcome)| matches!(outcome.verdict, Some(Ok(_)))),
            confirmed: gated(&|(_, outcome)| outcome.verdict == Some(Ok(true))),
            verbatim: within(|score| score.verbatim),
            abstracted: within(|score| score.abstracted),
            codebleu: codebleu(|score| score.first_overlap),
            closest_codebleu: codebleu(|score| score.closest_overlap),
        }
    }
}

fn detail(Measured { id, entry, found, outcomes }: &Measured) -> Value {
    let outcome = |Outcome { system, score, candidates, first, closest, verdict }: &Outcome| {
        json!({
            "system": system,
            "candidates": candidates,
            "validated": verdict.as_ref().map(Result::is_ok),
            "declined": verdict.as_ref().and_then(|verdict| verdict.as_ref().err()),
            "verbatim_rank": score.verbatim,
            "abstracted_rank": score.abstracted,
            "closest_rank": score.closest,
            "codebleu": score.first_overlap.score(),
            "first": first,
            "closest": closest,
        })
    };
    json!({
        "id": id,
        "language": entry.language,
        "kind": entry.kind,
        "found": found,
        "before": entry.before,
        "after": entry.after,
        "systems": outcomes.iter().map(outcome).collect::<Value>(),
    })
}
