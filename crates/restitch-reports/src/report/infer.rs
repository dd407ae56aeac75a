//! Infer's and InferSharp's `report.json`, and one record of it alone.

use serde::Deserialize;

use super::{Place, Report, ReportError, Reported, Step, infer_message, parse_json, position};

#[derive(Deserialize)]
struct Record {
    bug_type: String,
    #[serde(default)]
    qualifier: String,
    file: String,
    line: Option<i64>,
    column: Option<i64>,
    procedure: Option<String>,
    bug_trace: Option<Vec<TraceItem>>,
    suppressed: Option<bool>,
    censored_reason: Option<String>,
}

#[derive(Deserialize)]
struct TraceItem {
    #[serde(default)]
    filename: String,
    line_number: Option<i64>,
    column_number: Option<i64>,
    #[serde(default)]
    description: String,
}

pub(super) fn read_all(text: &str) -> Result<Report, ReportError> {
    let records: Vec<Record> = parse_json("Infer JSON", text)?;
    Ok(Report { results: records.into_iter().map(convert).collect(), ..Report::default() })
}

pub(super) fn read_one(text: &str) -> Result<Report, ReportError> {
    let record = parse_json("Infer JSON", text)?;
    Ok(Report { results: vec![convert(record)], ..Report::default() })
}

fn convert(record: Record) -> Reported {
    let mut subjects = infer_message::subjects(&record.qualifier);
    // Only the trace of a race names the call that leads to the access.
    if record.qualifier.contains(" indirectly ") {
        let calls = record.bug_trace.iter().flatten();
        let call = calls.filter_map(|item| item.description.strip_prefix("call to ")).next();
        for subject in &mut subjects {
            subject.passed_to = call.and_then(infer_message::method_name);
        }
    }
    let steps = record.bug_trace.into_iter().flatten().map(|item| Step {
        place: place(item.filename, item.line_number, item.column_number),
        message: item.description,
    });
    Reported {
        tool: if record.file.ends_with(".cs") { "InferSharp" } else { "Infer" }.to_owned(),
        rule: record.bug_type,
        categories: Vec::new(),
        subjects,
        message: record.qualifier,
        place: Some(place(record.file, record.line, record.column)),
        method: record.procedure.as_deref().map(infer_message::method),
        trace: steps.filter(|step| !step.message.is_empty()).collect(),
        suppressed: record.suppressed == Some(true)
            || record.censored_reason.is_some_and(|reason| !reason.is_empty()),
    }
}

fn place(path: String, line: Option<i64>, column: Option<i64>) -> Place {
    Place { path, line: position(line), column: position(column), ..Place::default() }
}
