mod check;
mod closer;
mod closing;
mod companions;
mod deferred;
mod extent;
mod failure;
mod finally;
mod header;
mod leave_open;
mod naming;
mod owner;
mod paths;
mod pooled;
mod proof;
mod reach;
mod release;
mod resource;
mod scope;
mod unlock;
mod values;
mod variable;

pub(crate) use check::check;
use proof::Draft;
use resource::{Holder, Resource};
use restitch_analysis::{Fault, FaultKind, Handover, LeakSign, Trait, is_test};
use restitch_core::{Declined, Fix, Kind, Language, SourceFile};

use crate::Rule;
use crate::site::Site;

pub(crate) const RULE: Rule = Rule {
    id: "resource-leak",
    kind: Kind::Leak,
    summary: "A resource is not closed on every path",
    page: include_str!("page.md"),
};

pub(crate) fn rewrites(site: &Site) -> Result<Vec<Fix>, Declined> {
    if let Some(hold) = unlock::Hold::of(site) {
        return Ok(vec![hold.rewrite()?]);
    }
    let is_skipped = |it: &Fault| matches!(it.kind, FaultKind::Leak { evidence, .. } if evidence.contains(LeakSign::SkippedByOwner));
    if candidates_at(site).any(is_skipped) {
        return Ok(vec![finally::close_despite_failure(site)?]);
    }
    let resource = Resource::of(site)?;
    match (pooled::rewrite(&resource), close(&resource)) {
        (Some(pooled), closes) => {
            Ok(std::iter::once(pooled).chain(closes.into_iter().flatten()).collect())
        }
        (None, closes) => closes,
    }
}

fn candidates_at<'a>(site: &'a Site) -> impl Iterator<Item = &'a Fault> {
    site.analysis.candidates(site.method.file).iter().filter(|fault| fault.site == site.expr)
}

fn close(resource: &Resource) -> Result<Vec<Fix>, Declined> {
    let site = resource.site;
    // .NET's analyzers ask for a `using` even around a memory stream.
    let is_expected = match site.file.language() {
        Language::Java => false,
        Language::CSharp => !is_test(site.file),
    };
    if site.project.has_trait(resource.ty.class, Trait::HoldsNothing) && !is_expected {
        return Err(resource.declined("holds nothing that closing it would free"));
    }
    if let Some(lent) = site.semantics.lent_body(resource.ty.class) {
        let reason = format!("may hold `{}`, and would close that too", site.file.text(lent));
        return Err(resource.declined(&reason));
    }
    let draft = match resource.holder {
        Holder::Field(..) if is_lost_on_failure(site) => failure::rewrite(resource),
        Holder::Field(_, field) => owner::rewrite(resource, field),
        _ => within_method(resource),
    };
    let fix = draft?.grade(resource)?;
    if is_test(site.file) && !resource.lifetime.leaks_on_normal_path && adds_finally(site, &fix) {
        return Err(resource.declined(
            "stays open only when the test fails, which is not worth a `finally` block",
        ));
    }
    Ok([Some(fix), from_source(resource)].into_iter().flatten().collect())
}

fn adds_finally(site: &Site, fix: &Fix) -> bool {
    let count = |source: &SourceFile| source.text().matches("finally").count();
    fix.apply(&site.file.source).is_ok_and(|patched| count(&patched) > count(&site.file.source))
}

/// A wrapper's own scope leaves what it wraps open if the wrapping fails. This one starts there.
fn from_source(wrapper: &Resource) -> Option<Fix> {
    let site = wrapper.site;
    let holds_resource =
        |&local: &_| site.project.needs_closing(site.semantics.local_type(local).class);
    let source = match site.file.language() {
        Language::Java => wrapper.sources().into_iter().rfind(holds_resource)?,
        Language::CSharp => return None,
    };
    let value = site.declaration_of(source)?.1.filter(|&value| values::is_own(site, value))?;
    let there = Site::at(site.analysis, site.method.file, value, site.level).ok()?;
    let source = Resource::of(&there).ok().filter(|it| it.lifetime.handovers.is_empty())?;
    let fix = within_method(&source).ok()?.grade(&source).ok()?;
    let declaration = site.file.text(wrapper.stmt).trim_end_matches(';');
    let is_in_header = |text: &str| text.contains(&format!("{declaration})"));
    is_in_header(fix.apply(&site.file.source).ok()?.text()).then_some(fix)
}

fn within_method(resource: &Resource) -> Result<Draft, Declined> {
    let lifetime = &resource.lifetime;
    if !lifetime.complete {
        return Err(resource.declined("has more paths than the analysis could follow"));
    }
    if let Some(field) =
        owner::forgotten_field(resource).filter(|_| !is_lost_on_failure(resource.site))
    {
        return owner::rewrite(resource, field);
    }
    let has = |kinds: &[Handover]| lifetime.handovers.iter().any(|(_, kind)| kinds.contains(kind));
    if has(&[Handover::Captured, Handover::ViewKept]) {
        return Err(resource.declined("is used by something that outlives the method"));
    }
    if has(&[Handover::ViewReturned, Handover::TaskOutlives]) {
        return deferred::rewrite(resource);
    }
    if !lifetime.handovers.is_empty() {
        return failure::rewrite(resource);
    }
    if resource.works_in_background() {
        return Err(resource.declined("may have work to do after the method has returned"));
    }
    let Some(local) = resource.local() else { return scope::rewrite(resource) };
    if values::reopens(resource.site, local, resource.expr) {
        return Err(resource.declined("is opened from its earlier value, which would stay open"));
    }
    match finally::closing_finally(resource, local) {
        Some((stmt, closing)) => variable::rewrite(resource, local)
            .or_else(|_| finally::rewrite(resource, stmt, &closing)),
        None => scope::rewrite(resource).or_else(|reason| {
            match resource.site.writes_of(local).is_empty() {
                true => Err(reason),
                false => variable::rewrite(resource, local),
            }
        }),
    }
}

/// Whether the analysis blames the method that fills the field, and not the one that should close it.
fn is_lost_on_failure(site: &Site) -> bool {
    let likeliest = candidates_at(site).max_by(|a, b| a.confidence.total_cmp(&b.confidence));
    likeliest.is_some_and(|fault| matches!(fault.kind, FaultKind::Leak { .. }))
}
