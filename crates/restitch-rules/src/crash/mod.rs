//! Crashes other than nulls whose cause the code shows, and their rewrites.

mod closed;
mod iteration;

use restitch_analysis::{Analysis, MethodId};
use restitch_core::{Crash, Declined, Finding, Fix, LanguageLevel, Location, TraceStep};
use restitch_ir::StmtId;

use crate::site::Site;

enum Cause {
    Change(iteration::Change),
    Closing(closed::Closing),
}

fn cause_at(site: &Site, rule: &str, stmt: StmtId) -> Option<Cause> {
    match rule {
        Crash::ITERATION => iteration::change_in(site, stmt).map(Cause::Change),
        Crash::CLOSED => closed::closing_before(site, stmt).map(Cause::Closing),
        _ => None,
    }
}

/// The cause in the top frame, or else in the nearest caller that has one.
fn find_cause<'a>(
    analysis: &'a Analysis,
    finding: &Finding,
    level: LanguageLevel,
) -> Option<(Site<'a>, Cause)> {
    finding.sites().find_map(|place| {
        let site = Site::of(analysis, place, level).ok()?;
        let cause = cause_at(&site, &finding.rule, site.stmt)?;
        Some((site, cause))
    })
}

pub(crate) fn context(analysis: &Analysis, finding: &Finding) -> Option<TraceStep> {
    let (site, cause) = find_cause(analysis, finding, LanguageLevel::default())?;
    let (file, range, message) = match cause {
        Cause::Change(change) => (site.method.file, change.at, change.describe()),
        Cause::Closing(closing) => {
            let range = site.project.file(closing.file).range(closing.stmt);
            (closing.file, range, "it is closed here")
        }
    };
    let location = Location::new(&site.project.file(file).source, range);
    Some(TraceStep { location, message: message.to_owned() })
}

pub(crate) fn rewrites(
    analysis: &Analysis,
    finding: &Finding,
    level: LanguageLevel,
) -> Result<Vec<Fix>, Declined> {
    let fix = match (find_cause(analysis, finding, level), finding.rule.as_str()) {
        (Some((site, Cause::Change(change))), _) => iteration::over_copy(&site, &change),
        (Some((site, Cause::Closing(closing))), _) => closed::keep_open(&site, &closing),
        (None, Crash::ITERATION) => Err(Declined::because(
            "no loop in these frames changes its collection; another thread may",
        )),
        (None, Crash::CLOSED) => {
            Err(Declined::because("none of these frames closes it before its use"))
        }
        (None, _) => Err(Declined::because("no rewrite covers this exception; a model can try")),
    };
    Ok(vec![fix?])
}

/// How many statements of `member` can end in a crash of this `rule`.
pub fn causes_of_crash(analysis: &Analysis, member: MethodId, rule: &str) -> usize {
    let file = analysis.project().file(member.file);
    let first = file[member.index].body.and_then(|body| file.exprs_in(body).first().copied());
    let site = first.map(|expr| Site::at(analysis, member.file, expr, LanguageLevel::default()));
    let Some(Ok(site)) = site else { return 0 };
    let inside = file.stmts.iter().filter(|it| file[member.index].range.contains(it.1.range));
    inside.filter(|it| cause_at(&site, rule, it.0).is_some()).count()
}
