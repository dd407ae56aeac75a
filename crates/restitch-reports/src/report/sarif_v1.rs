//! SARIF 1.0.0, which Roslyn writes unless it is asked for 2.1.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::sarif::{Properties, Region, tool_name};
use super::{Columns, Place, Report, ReportError, Reported, Step, parse_json, uri};

#[derive(Deserialize)]
struct Log {
    runs: Vec<Run>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Run {
    tool: Tool,
    results: Option<Vec<Outcome>>,
    rules: FxHashMap<String, Rule>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Tool {
    name: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Rule {
    properties: Properties,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Outcome {
    rule_id: String,
    level: String,
    message: String,
    locations: Vec<Location>,
    related_locations: Vec<Location>,
    suppression_states: Vec<String>,
    baseline_state: String,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Location {
    result_file: Option<File>,
    analysis_target: Option<File>,
    physical_location: Option<File>,
    message: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct File {
    uri: String,
    region: Region,
}

pub(super) fn read(text: &str) -> Result<Report, ReportError> {
    let log: Log = parse_json("SARIF 1.0.0", text)?;
    if log.runs.iter().all(|run| run.results.is_none()) {
        return Err(ReportError::NoAnalysis);
    }
    let results = log.runs.iter().flat_map(|run| {
        let defects = run.results.iter().flatten().filter(|outcome| {
            !matches!(&*outcome.level, "pass" | "notApplicable")
                && outcome.baseline_state != "absent"
        });
        defects.map(|outcome| convert(run, outcome))
    });
    Ok(Report { results: results.collect(), ..Report::default() })
}

fn convert(run: &Run, outcome: &Outcome) -> Reported {
    let related = outcome.related_locations.iter().filter_map(|location| {
        let message = location.message.clone().unwrap_or_else(|| Step::RELATED.to_owned());
        Some(Step { place: location.place()?, message })
    });
    let rule = run.rules.get(&outcome.rule_id);
    Reported {
        tool: tool_name(&run.tool.name),
        rule: outcome.rule_id.clone(),
        categories: rule.map(|rule| rule.properties.categories()).unwrap_or_default(),
        message: outcome.message.clone(),
        place: outcome.locations.first().and_then(Location::place),
        trace: related.collect(),
        suppressed: !outcome.suppression_states.is_empty(),
        ..Reported::default()
    }
}

impl Location {
    fn place(&self) -> Option<Place> {
        let files = [&self.result_file, &self.physical_location, &self.analysis_target];
        let file = files.into_iter().flatten().next()?;
        Some(file.region.place(uri::to_path(&file.uri), Columns::Utf16))
    }
}
