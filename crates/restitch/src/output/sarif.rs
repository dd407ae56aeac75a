//! SARIF 2.1.0, within the limits of GitHub code scanning.

use std::collections::{BTreeMap, HashMap};

use restitch_core::{Edit, Encoding, Finding, Fix, Kind, Location, SourceFile, TextRange};
use restitch_pipeline::{Entry, Report};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const MAX_RESULTS: usize = 25_000;
/// From this confidence, a result has the level of its rule.
const LIKELY: f64 = 0.6;
const MAX_FLOW_STEPS: usize = 1000;
const MAX_DESCRIPTION: usize = 1024;

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    runs: [Run<'a>; 1],
    version: &'static str,
}

#[derive(Serialize)]
struct Run<'a> {
    #[serde(flatten)]
    header: Value,
    results: Results<'a>,
}

/// Each is made as it is written: together they would take many times the room of their text.
struct Results<'a> {
    report: &'a Report<'a>,
    entries: &'a [Entry],
    rule_indexes: HashMap<&'a str, usize>,
}

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut hashes = HashMap::new();
        serializer.collect_seq(self.entries.iter().map(|entry| {
            let index = self.rule_indexes.get(entry.finding.rule.as_str()).copied();
            result(self.report, entry, index, &mut hashes)
        }))
    }
}

pub(super) fn log<'a>(report: &'a Report) -> impl Serialize + 'a {
    let entries = &report.entries[..report.entries.len().min(MAX_RESULTS)];
    let mut rules: BTreeMap<&str, Value> = BTreeMap::new();
    rules
        .extend(restitch_rules::all().map(|it| (it.id, rule(it.id, it.kind, it.summary, it.page))));
    for Finding { rule: id, kind, .. } in entries.iter().map(|entry| &entry.finding) {
        let summary = format!("{id}: a finding of kind {}", kind.name());
        rules.entry(id).or_insert_with(|| rule(id, *kind, &summary, &summary));
    }
    let results =
        Results { report, entries, rule_indexes: rules.keys().copied().zip(0..).collect() };
    let rules: Vec<_> = rules.into_values().collect();
    let version = env!("CARGO_PKG_VERSION");
    let header = json!({
        "tool": {"driver": {"name": "restitch", "semanticVersion": version, "rules": rules}},
        "invocations": [{
            "executionSuccessful": true,
            "toolExecutionNotifications": notifications(report),
        }],
        "columnKind": "utf16CodeUnits",
    });
    Log { schema: SCHEMA, runs: [Run { header, results }], version: "2.1.0" }
}

fn rule(id: &str, kind: Kind, summary: &str, page: &str) -> Value {
    let description: String = summary.chars().take(MAX_DESCRIPTION).collect();
    json!({
        "id": id,
        "shortDescription": {"text": description},
        "fullDescription": {"text": description},
        "help": {"text": page, "markdown": page},
        "defaultConfiguration": {"level": level(kind)},
        "properties": {"tags": [kind.name()]},
    })
}

fn level(kind: Kind) -> &'static str {
    if kind == Kind::Perf { "warning" } else { "error" }
}

fn result<'a>(
    report: &Report,
    entry: &'a Entry,
    rule_index: Option<usize>,
    hashes: &mut HashMap<&'a str, Vec<String>>,
) -> Value {
    let finding = &entry.finding;
    let mut result = json!({
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": match finding.confidence {
            LIKELY.. => level(finding.kind),
            Finding::DEFAULT_MIN_CONFIDENCE.. => "warning",
            _ => "note",
        },
        "rank": (finding.confidence * 100.0).round(),
        "message": message(&finding.message),
        "locations": [{"physicalLocation": physical(report, &finding.location)}],
        "partialFingerprints": {"restitch/v1": finding.fingerprint},
        "properties": {"kind": finding.kind, "confidence": finding.confidence},
    });
    if let Some(source) = report.source_at(&finding.location) {
        let lines = hashes.entry(&finding.location.file).or_insert_with(|| line_hashes(source));
        if let Some(hash) = lines.get(source.line_of(finding.location.range.start) as usize - 1) {
            result["partialFingerprints"]["primaryLocationLineHash"] = json!(hash);
        }
    }
    if !finding.trace.is_empty() {
        let steps = finding.trace.iter().take(MAX_FLOW_STEPS).map(|step| {
            let place = physical(report, &step.location);
            json!({"location": {"physicalLocation": place, "message": message(&step.message)}})
        });
        result["codeFlows"] = json!([{"threadFlows": [{"locations": steps.collect::<Vec<_>>()}]}]);
    }
    if let Some(repair) = &entry.repair {
        let all = [repair].into_iter().chain(&repair.alternatives);
        result["fixes"] = all.map(|repair| fix(report, &repair.fix)).collect();
        result["properties"]["safety"] = json!(repair.fix.safety);
        if let Some(reason) = repair.fix.why_review() {
            result["properties"]["reviewReason"] = json!(reason);
        }
        result["properties"]["evidence"] = json!(repair.evidence);
    }
    if let Some(words) = report.opinion(finding) {
        result["properties"]["triage"] = json!(words);
    }
    if let Some(reason) = &entry.declined {
        result["properties"]["declined"] = json!(reason);
    }
    result
}

/// `[words](target)` would be read as a link, and `{0}` as a placeholder, so both are escaped.
fn message(text: &str) -> Value {
    let text = match text.trim() {
        "" => "(no message)".to_owned(),
        text if text.contains("](") => {
            text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
        }
        text => text.to_owned(),
    };
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn notifications(report: &Report) -> Vec<Value> {
    let note = |text: &str, place: Value| {
        let locations = json!([{"physicalLocation": place}]);
        json!({"level": "warning", "message": message(text), "locations": locations})
    };
    let skipped = report.skipped.iter().map(|it| {
        note(
            &format!("skipped: {}", it.reason),
            json!({"artifactLocation": artifact(report, &it.file)}),
        )
    });
    let stale = report.stale.iter().map(|it| note(&it.message, physical(report, &it.location)));
    let cut = (report.entries.len() > MAX_RESULTS).then(|| {
        let text =
            format!("only the first {MAX_RESULTS} of {} findings are listed", report.entries.len());
        json!({"level": "warning", "message": message(&text)})
    });
    skipped.chain(stale).chain(cut).collect()
}

fn fix(report: &Report, fix: &Fix) -> Value {
    let changes = fix.edits().chunk_by(|a, b| a.file == b.file).filter_map(|edits| {
        let source = report.session.engine.source(&edits[0].file)?;
        let replacements: Vec<_> = edits.iter().map(|edit| replacement(source, edit)).collect();
        let file = artifact(report, source.path());
        Some(json!({"artifactLocation": file, "replacements": replacements}))
    });
    json!({"description": message(&fix.title), "artifactChanges": changes.collect::<Vec<_>>()})
}

fn replacement(source: &SourceFile, edit: &Edit) -> Value {
    let deleted = region(source, edit.range);
    match edit.text.as_str() {
        "" => json!({"deletedRegion": deleted}),
        text => json!({"deletedRegion": deleted, "insertedContent": {"text": text}}),
    }
}

fn physical(report: &Report, location: &Location) -> Value {
    let line = location.line.max(1);
    let region = match report.source_at(location) {
        Some(source) => region(source, location.range),
        None => json!({"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 1}),
    };
    json!({"artifactLocation": artifact(report, &location.file), "region": region})
}

fn region(source: &SourceFile, range: TextRange) -> Value {
    json!({
        "startLine": source.line_of(range.start),
        "startColumn": source.column_of(range.start),
        "endLine": source.line_of(range.end),
        "endColumn": source.column_of(range.end),
    })
}

/// From the top of the repository, as code scanning needs; outside one, from the current folder.
fn artifact(report: &Report, path: &str) -> Value {
    let setup = report.session.setup;
    let path = match setup.layout.repository() {
        Some(top) => setup.layout.path_from(top, path),
        None if setup.is_below_current_folder("") => setup.display(path),
        None => path.to_owned(),
    };
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    json!({"uri": path.bytes().map(escape).collect::<String>(), "uriBaseId": "%SRCROOT%"})
}

/// GitHub's fingerprint of each line: a hash of the 100 units from its start, blanks left out,
/// and which of the lines with that hash it is.
fn line_hashes(source: &SourceFile) -> Vec<String> {
    const WINDOW: usize = 100;
    let mark = if source.encoding() == Encoding::Utf8WithMark { "\u{FEFF}" } else { "" };
    let text = source.text().replace("\r\n", "\n").replace('\r', "\n").replace([' ', '\t'], "");
    let units: Vec<u16> =
        mark.encode_utf16().chain(text.encode_utf16()).chain([u16::MAX]).collect();
    let starts = (0..units.len()).filter(|&at| at == 0 || units[at - 1] == u16::from(b'\n'));
    let mut seen = HashMap::new();
    let hash_from = |start: usize| {
        let window = units[start..].iter().copied().chain(std::iter::repeat(0)).take(WINDOW);
        let hash = window.fold(0u64, |hash, unit| hash.wrapping_mul(37).wrapping_add(unit.into()));
        format!("{hash:x}:{}", seen.entry(hash).and_modify(|count| *count += 1).or_insert(1))
    };
    starts.map(hash_from).collect()
}
