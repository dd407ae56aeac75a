//! What restitch reports and how it repairs it. A rule's folder holds its check, rewrites and page.

mod crash;
mod data_race;
mod edit;
mod fault_text;
mod null_dereference;
mod perf;
mod reasons;
mod resource_leak;
mod site;

pub use crash::causes_of_crash;
pub use edit::restyle_declarations;
pub use null_dereference::{annotations, is_about_declaration};
pub use reasons::why;
pub use restitch_analysis::is_test;
use restitch_analysis::{Analysis, FileId};
use restitch_core::{Declined, Finding, Fix, Kind, LanguageLevel};

pub struct Rule {
    pub id: &'static str,
    pub kind: Kind,
    pub summary: &'static str,
    /// Markdown. Its examples are fenced as `java before`, `java after`, and the same for `csharp`.
    pub page: &'static str,
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    [&null_dereference::RULE, &resource_leak::RULE, &data_race::RULE]
        .into_iter()
        .chain(perf::rules())
}

/// Every candidate of one file, however unlikely, in source order and without fingerprints.
pub fn check(analysis: &Analysis, file: FileId) -> Vec<Finding> {
    let mut findings = null_dereference::check(analysis, file);
    findings.extend(resource_leak::check(analysis, file));
    findings.extend(perf::check(analysis, file));
    findings.extend(data_race::check(analysis, file));
    findings.sort_by_key(|finding| (finding.location.range, finding.kind));
    findings
}

/// Gives a race from another tool the locks of its class and the other access, as ours have them,
/// and a crash its cause.
pub fn add_context(analysis: &Analysis, finding: &mut Finding) {
    if finding.kind == Kind::Race {
        let mut steps = data_race::context(analysis, finding);
        steps.retain(|step| step.location.range != finding.location.range);
        finding.trace.splice(..0, steps);
    } else if finding.kind == Kind::Other && finding.crash().is_some() {
        let cause = crash::context(analysis, finding);
        let before_fault = finding.trace.len().saturating_sub(1);
        finding.trace.splice(before_fault..before_fault, cause);
    }
}

/// Candidate patches for a finding from any source, best first.
pub fn rewrites(
    analysis: &Analysis,
    finding: &Finding,
    level: LanguageLevel,
) -> Result<Vec<Fix>, Declined> {
    match finding.kind {
        Kind::Null if is_about_declaration(finding) => {
            annotations(analysis, &[finding], &|_| level).into_iter().collect()
        }
        Kind::Null => null_dereference::rewrites(analysis, finding, level),
        Kind::Leak => resource_leak::rewrites(&site::Site::new(analysis, finding, level)?),
        Kind::Perf => perf::rewrites(analysis, finding, level),
        Kind::Race => data_race::rewrites(analysis, finding, level),
        Kind::Other if finding.crash().is_some() => crash::rewrites(analysis, finding, level),
        Kind::Other => Err(Declined::because(format!("no rewrite covers `{}`", finding.rule))),
    }
}
