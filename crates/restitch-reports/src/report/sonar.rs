//! One page of the answer of SonarQube's `api/issues/search`.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{Place, Report, ReportError, Reported, Step, parse_json, position};

#[derive(Deserialize)]
struct Page {
    issues: Vec<Issue>,
    #[serde(default)]
    components: Vec<Component>,
    paging: Option<Paging>,
}

#[derive(Deserialize)]
struct Paging {
    total: usize,
}

#[derive(Deserialize)]
struct Component {
    key: String,
    path: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issue {
    rule: String,
    component: String,
    project: Option<String>,
    line: Option<i64>,
    text_range: Option<Range>,
    #[serde(default)]
    message: String,
    #[serde(default)]
    flows: Vec<Flow>,
    #[serde(default)]
    tags: Vec<String>,
    /// The two that servers before 10.4 have in place of `issue_status`.
    status: Option<String>,
    resolution: Option<String>,
    issue_status: Option<String>,
}

/// Offsets count from 0 within their lines.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Range {
    start_line: Option<i64>,
    end_line: Option<i64>,
    start_offset: Option<u32>,
    end_offset: Option<u32>,
}

#[derive(Deserialize)]
struct Flow {
    #[serde(default)]
    locations: Vec<FlowLocation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FlowLocation {
    component: Option<String>,
    text_range: Option<Range>,
    msg: Option<String>,
}

type Paths<'a> = FxHashMap<&'a str, &'a str>;

pub(super) fn read(text: &str) -> Result<Report, ReportError> {
    let page: Page = parse_json("Sonar JSON", text)?;
    let paths = page.components.iter().filter_map(|it| Some((&*it.key, it.path.as_deref()?)));
    let paths: Paths = paths.collect();
    let remaining = page.issues.iter().filter(|issue| !issue.is_any(&["CLOSED", "FIXED"]));
    Ok(Report {
        results: remaining.map(|issue| issue.convert(&paths)).collect(),
        on_other_pages: page.paging.map_or(0, |it| it.total.saturating_sub(page.issues.len())),
        ..Report::default()
    })
}

impl Issue {
    fn is_any(&self, states: &[&str]) -> bool {
        let own = [&self.status, &self.resolution, &self.issue_status];
        own.into_iter().flatten().any(|state| states.contains(&state.as_str()))
    }

    fn convert(&self, paths: &Paths) -> Reported {
        // A flow runs from the fault back to its cause. Each secondary location is a flow of one.
        let locations: Vec<_> = match self.flows.iter().find(|flow| flow.locations.len() > 1) {
            Some(flow) => flow.locations.iter().rev().collect(),
            None => self.flows.iter().flat_map(|flow| &flow.locations).collect(),
        };
        let step = |location: &FlowLocation| {
            let component = location.component.as_ref().unwrap_or(&self.component);
            Step {
                place: self.place(component, location.text_range.as_ref(), paths),
                message: location.msg.clone().unwrap_or_else(|| Step::RELATED.to_owned()),
            }
        };
        let place = self.place(&self.component, self.text_range.as_ref(), paths);
        // What Sonar only imported keeps its own tool's id, as in `external_roslyn:CS8602`.
        let imported = self.rule.strip_prefix("external_").and_then(|rule| rule.split_once(':'));
        Reported {
            tool: "Sonar".to_owned(),
            rule: imported.map_or(&*self.rule, |(_, id)| id).to_owned(),
            categories: self.tags.clone(),
            message: self.message.clone(),
            place: Some(Place { line: place.line.or(position(self.line)), ..place }),
            trace: locations.into_iter().map(step).collect(),
            suppressed: self.is_any(&["ACCEPTED", "WONTFIX", "FALSE_POSITIVE", "FALSE-POSITIVE"]),
            ..Reported::default()
        }
    }

    /// A component's key is that of its project, a colon, and its path.
    fn place(&self, component: &str, range: Option<&Range>, paths: &Paths) -> Place {
        let in_project = || component.strip_prefix(self.project.as_deref()?)?.strip_prefix(':');
        let path = paths.get(component).copied().or_else(in_project);
        let path = path.or(component.rsplit(':').next()).unwrap_or_default().to_owned();
        let Some(range) = range else { return Place { path, ..Place::default() } };
        let column = |offset: Option<u32>| offset?.checked_add(1);
        Place {
            path,
            line: position(range.start_line),
            column: column(range.start_offset),
            end_line: position(range.end_line),
            end_column: column(range.end_offset),
            ..Place::default()
        }
    }
}
