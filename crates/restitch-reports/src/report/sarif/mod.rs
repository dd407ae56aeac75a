//! SARIF 2.1.0.

mod message;
mod schema;

use schema::{ArtifactLocation, Component, Location, Log, Message, Outcome, Rule, Run};
pub(super) use schema::{Properties, Region};

use super::{
    Columns, Place, Report, ReportError, Reported, Step, Subject, infer_message, parse_json,
    simple_name, uri,
};

/// Bases may refer to each other, even in a circle.
const MAX_BASES: usize = 16;

pub(super) fn read(text: &str) -> Result<Report, ReportError> {
    let log: Log = parse_json("SARIF 2.1.0", text)?;
    log.runs.iter().try_for_each(Run::succeeded)?;
    if log.runs.iter().all(|run| run.results.is_none()) {
        return Err(ReportError::NoAnalysis);
    }
    let results = log.runs.iter().flat_map(|run| {
        let defects = run.results.iter().flatten().filter(|outcome| {
            outcome.kind.as_deref().is_none_or(|kind| kind == "fail")
                && outcome.baseline_state != "absent"
        });
        defects.map(|outcome| run.convert(outcome))
    });
    Ok(Report { results: results.collect(), ..Report::default() })
}

pub(super) fn tool_name(recorded: &str) -> String {
    match recorded {
        "" => "SARIF",
        name if name.contains("Visual C# Compiler") => "Roslyn",
        "QDJVM" | "QDJVMC" | "QDAND" | "QDANDC" | "QDNET" | "QDNETC" => "Qodana",
        name => name,
    }
    .to_owned()
}

fn item<T>(items: &[T], index: Option<i64>) -> Option<&T> {
    items.get(usize::try_from(index?).ok()?)
}

impl Run {
    fn succeeded(&self) -> Result<(), ReportError> {
        let failed = self.invocations.iter().find(|it| it.execution_successful == Some(false));
        // SpotBugs says so of every run that lacked a class, though it analysed the rest.
        let is_partial =
            self.tool.driver.name == "SpotBugs" && self.results.iter().flatten().count() > 0;
        let Some(failed) = failed.filter(|_| !is_partial) else { return Ok(()) };
        let errors = failed.tool_execution_notifications.iter().filter(|it| it.level == "error");
        let mut causes = errors.filter_map(|it| render(&it.message, None, &self.tool.driver));
        let cause = causes.next().unwrap_or_else(|| "it gives no cause".to_owned());
        Err(ReportError::FailedRun { tool: tool_name(&self.tool.driver.name), cause })
    }

    fn convert(&self, outcome: &Outcome) -> Reported {
        let component = item(&self.tool.extensions, outcome.rule.tool_component.index);
        let component = component.unwrap_or(&self.tool.driver);
        let stated_id = outcome.rule_id.as_ref().or(outcome.rule.id.as_ref());
        let rule = item(&component.rules, outcome.rule.index)
            .or_else(|| item(&component.rules, outcome.rule_index))
            .or_else(|| {
                let components = [component].into_iter().chain(&self.tool.extensions);
                components.flat_map(|it| &it.rules).find(|rule| Some(&rule.id) == stated_id)
            });
        let id = stated_id.or(rule.map(|rule| &rule.id)).map_or("unknown-rule", String::as_str);
        let render = |message: &Message| render(message, rule, component);
        let message = render(&outcome.message).unwrap_or_else(|| id.to_owned());

        let location = outcome.locations.first();
        let logical = |kinds: &[&str]| {
            let found = location?.logical_locations.iter().find(|it| kinds.contains(&&*it.kind));
            found.map(|it| it.name.as_str())
        };
        let subjects = match logical(&["variable", "member"]).filter(|name| !name.contains('(')) {
            Some(name) => {
                vec![Subject { name: Some(simple_name(name).to_owned()), ..Subject::default() }]
            }
            None if self.tool.driver.name.starts_with("Infer") => infer_message::subjects(&message),
            None => Vec::new(),
        };
        let steps = self.trace(outcome).into_iter().filter_map(|location| {
            let message = render(&location.message).unwrap_or_else(|| Step::RELATED.to_owned());
            Some(Step { place: self.place(location)?, message })
        });
        Reported {
            tool: tool_name(&self.tool.driver.name),
            rule: id.to_owned(),
            categories: rule.map(Rule::categories).unwrap_or_default(),
            message,
            place: location.and_then(|location| self.place(location)),
            method: logical(&["function"]).map(infer_message::method),
            subjects,
            trace: steps.collect(),
            suppressed: is_suppressed(outcome),
        }
    }

    /// The first code flow, or else the related locations.
    fn trace<'a>(&'a self, outcome: &'a Outcome) -> Vec<&'a Location> {
        let Some(flow) = outcome.code_flows.first() else {
            return outcome.related_locations.iter().collect();
        };
        let steps = flow.thread_flows.iter().flat_map(|thread| &thread.locations);
        steps
            .filter_map(|step| {
                let shared = || item(&self.thread_flow_locations, step.index)?.location.as_ref();
                step.location.as_ref().or_else(shared)
            })
            .collect()
    }

    fn place(&self, location: &Location) -> Option<Place> {
        let columns = match &*self.column_kind {
            "unicodeCodePoints" => Columns::CodePoints,
            _ => Columns::Utf16,
        };
        let physical = &location.physical_location;
        Some(physical.region.place(self.path(&physical.artifact_location)?, columns))
    }

    fn path(&self, stated: &ArtifactLocation) -> Option<String> {
        let artifact = match stated.uri {
            Some(_) => stated,
            None => &item(&self.artifacts, stated.index)?.location,
        };
        let mut full = artifact.uri.clone()?;
        let bases = std::iter::successors(Some(artifact), |location| {
            self.original_uri_base_ids.get(location.uri_base_id.as_ref()?)
        });
        for base in bases.skip(1).take(MAX_BASES).filter_map(|base| base.uri.as_deref()) {
            if !uri::is_absolute(&full) {
                full = format!("{}/{full}", base.strip_suffix('/').unwrap_or(base));
            }
        }
        Some(uri::to_path(&full))
    }
}

fn render(message: &Message, rule: Option<&Rule>, component: &Component) -> Option<String> {
    message::render(message, |id| {
        let own = rule.and_then(|rule| rule.message_strings.get(id));
        own.or_else(|| component.global_message_strings.get(id))?.text.as_deref()
    })
}

/// A suppression that is rejected or still under review leaves the result live.
fn is_suppressed(outcome: &Outcome) -> bool {
    let statuses = || outcome.suppressions.iter().map(|it| it.status.as_deref());
    statuses().next().is_some() && statuses().all(|it| matches!(it, None | Some("accepted")))
}
