//! The JSON format. Fields may be added; none may be removed or change its meaning.

use anyhow::Result;
use restitch_core::{Crash, Evidence, Generator, Hotspot, Kind, Location, Origin, Safety};
use restitch_model::Verdict;
use restitch_pipeline::{Counts, Entry, Repair, Report};
use restitch_workspace::Dependency;
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Document<'a> {
    version: u32,
    findings: Vec<Finding<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dismissed: Vec<Finding<'a>>,
    skipped: Vec<Skipped<'a>>,
    stale_suppressions: Vec<Remark<'a>>,
    stats: Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    dependencies: Option<Dependencies<'a>>,
}

#[derive(Serialize)]
struct Dependencies<'a> {
    resolved: Vec<&'a str>,
    unresolved: Vec<Unresolved<'a>>,
}

#[derive(Serialize)]
struct Unresolved<'a> {
    name: &'a str,
    reason: &'a str,
    command: &'a str,
}

#[derive(Serialize)]
pub(crate) struct Finding<'a> {
    kind: Kind,
    rule: &'a str,
    #[serde(flatten)]
    place: Place,
    scope: &'a str,
    message: &'a str,
    fingerprint: &'a str,
    confidence: f64,
    why: Option<String>,
    signs: &'a [&'a str],
    source: &'a str,
    trace: Vec<Remark<'a>>,
    hotspot: Option<&'a Hotspot>,
    #[serde(skip_serializing_if = "Option::is_none")]
    crash: Option<&'a Crash>,
    declined: Option<&'a str>,
    fix: Option<Fix<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    triage: Option<Triage>,
}

#[derive(Serialize)]
struct Triage {
    verdict: Verdict,
    reason: String,
    lines: Vec<Place>,
    confidence_before: f64,
    tokens: usize,
}

#[derive(Serialize)]
struct Place {
    file: String,
    line: u32,
    column: Option<u32>,
}

#[derive(Serialize)]
pub(crate) struct Remark<'a> {
    #[serde(flatten)]
    place: Place,
    message: &'a str,
}

#[derive(Serialize)]
struct Skipped<'a> {
    file: String,
    reason: &'a str,
}

#[derive(Serialize)]
struct Fix<'a> {
    title: &'a str,
    safety: Safety,
    review_reason: Option<&'a str>,
    generator: Generator,
    diff: String,
    evidence: &'a Evidence,
    applied: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    alternatives: Vec<Fix<'a>>,
}

pub(crate) fn document<'a>(report: &'a Report) -> Document<'a> {
    let skipped = report
        .skipped
        .iter()
        .map(|it| Skipped { file: report.display(&it.file), reason: &it.reason });
    Document {
        version: 1,
        findings: report.entries.iter().map(|entry| finding(report, entry)).collect(),
        dismissed: report.triage.dismissed.iter().map(|it| unrepaired(report, it)).collect(),
        skipped: skipped.collect(),
        stale_suppressions: report
            .stale
            .iter()
            .map(|it| remark(report, &it.location, &it.message))
            .collect(),
        stats: report.counts,
        dependencies: dependencies(&report.session.setup.dependencies),
    }
}

fn dependencies(all: &[Dependency]) -> Option<Dependencies<'_>> {
    let resolved = all.iter().filter(|it| it.problem.is_none()).map(|it| it.name.as_str());
    let unresolved = all.iter().filter_map(|it| {
        Some(Unresolved { name: &it.name, reason: it.problem.as_deref()?, command: it.command })
    });
    (!all.is_empty())
        .then(|| Dependencies { resolved: resolved.collect(), unresolved: unresolved.collect() })
}

pub(crate) fn finding<'a>(report: &Report, entry: &'a Entry) -> Finding<'a> {
    Finding {
        declined: entry.declined.as_deref(),
        fix: entry.repair.as_ref().map(|repair| fix(report, repair)),
        ..unrepaired(report, &entry.finding)
    }
}

pub(crate) fn unrepaired<'a>(report: &Report, finding: &'a restitch_core::Finding) -> Finding<'a> {
    Finding {
        kind: finding.kind,
        rule: &finding.rule,
        place: place(report, &finding.location),
        scope: &finding.scope,
        message: &finding.message,
        fingerprint: &finding.fingerprint,
        confidence: finding.confidence,
        why: restitch_rules::why(finding),
        signs: &finding.signs,
        source: match &finding.origin {
            Origin::Builtin => "builtin",
            Origin::Report { tool } | Origin::Analyzer { tool } => tool,
            Origin::HotLine if finding.hotspot.is_some() => "profile",
            Origin::HotLine => "at",
            Origin::Crash(_) => "crash",
        },
        trace: finding.trace.iter().map(|it| remark(report, &it.location, &it.message)).collect(),
        hotspot: finding.hotspot.as_ref(),
        crash: finding.crash(),
        declined: None,
        fix: None,
        triage: report.triage.opinion(finding).map(|opinion| Triage {
            verdict: opinion.verdict,
            reason: opinion.reason.clone(),
            lines: opinion.cited.iter().map(|it| place(report, it)).collect(),
            confidence_before: opinion.confidence_before,
            tokens: opinion.tokens,
        }),
    }
}

pub(crate) fn pretty(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(value)?;
    bytes.push(b'\n');
    Ok(bytes)
}

fn remark<'a>(report: &Report, location: &Location, message: &'a str) -> Remark<'a> {
    Remark { place: place(report, location), message }
}

fn place(report: &Report, location: &Location) -> Place {
    Place {
        file: report.display(&location.file),
        line: location.line,
        column: report.column_of(location),
    }
}

fn fix<'a>(report: &Report, repair: &'a Repair) -> Fix<'a> {
    Fix {
        title: &repair.fix.title,
        safety: repair.fix.safety,
        review_reason: repair.fix.why_review(),
        generator: repair.fix.generator,
        diff: report.diff(&repair.fix) + &report.test_diff(repair),
        evidence: &repair.evidence,
        applied: repair.applied,
        alternatives: repair.alternatives.iter().map(|other| fix(report, other)).collect(),
    }
}
