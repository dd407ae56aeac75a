//! What a model is first told of a finding: what a maintainer would open to judge it.

use restitch_core::{Finding, Kind, Location};

use crate::estimate_tokens;
use crate::index::{Declaration, Index, Item, Named};
use crate::listing::{Excerpt, Listing, Section};
use crate::text::{abridge, file_name};

/// With one round of look-ups, which repeats it, a finding should still cost under 8,000.
const TOKENS: usize = 2600;
const TRACE_STEPS: usize = 10;
const FIELDS: usize = 3;

pub(super) fn write(finding: &Finding, index: &dyn Index, listing: &mut Listing) -> String {
    let steps = &finding.trace[finding.trace.len().saturating_sub(TRACE_STEPS)..];
    let traced = steps.iter().map(|step| &step.location);
    let places: Vec<_> = [&finding.location].into_iter().chain(traced).collect();
    let mut text = String::new();
    // The report comes first in the brief, but its lines count as shown only after the code.
    for (section, most) in sections(finding, &places, index) {
        text += &listing.show(&section, most.min(TOKENS.saturating_sub(estimate_tokens(&text))));
    }
    let mut quote = |place: &Location, message: &str| {
        let file = index.file(&place.file).filter(|_| !listing.has_shown(&place.file, place.line));
        let code = file
            .and_then(|it| Some(abridge(it.source.slice(it.source.line_range(place.line)?), 200)));
        let code = code.map(|code| format!(" `{code}`")).unwrap_or_default();
        listing.note(&place.file, place.line);
        format!("{}:{}: {}{code}\n", file_name(&place.file), place.line, abridge(message, 400))
    };
    let report = quote(&finding.location, &finding.message);
    let trace: String =
        steps.iter().map(|it| format!("- {}", quote(&it.location, &it.message))).collect();
    format!("## Report ({})\n{report}{trace}\n{}", finding.rule, text.trim_end())
}

/// Each with the most tokens that it may take, in the order in which they claim them.
fn sections(finding: &Finding, places: &[&Location], index: &dyn Index) -> Vec<(Section, usize)> {
    let mut holders: Vec<(Declaration, Vec<_>)> = Vec::new();
    for place in places {
        let holder = index.file(&place.file).and_then(|it| Declaration::around(&it, place.range));
        match holders.iter_mut().find(|(known, _)| Some(known) == holder.as_ref()) {
            Some((_, marks)) => marks.push(place.range),
            None => holders.extend(holder.map(|holder| (holder, vec![place.range]))),
        }
    }
    let Some((own, _)) = holders.first() else { return Vec::new() };
    let mut code = holders.iter().map(|(holder, marks)| Excerpt::definition(holder, marks));
    let owner = own.file.type_at(own.range());
    let owner = owner.map(|ty| Declaration { file: own.file.clone(), item: Item::Type(ty) });
    let mut sections = vec![
        (Section::new("Its class", owner.iter().map(Excerpt::heading)), 200),
        (Section::new("The code", code.next()), 1500),
        (Section::new("Other code on the trace", code), 700),
    ];
    sections.retain(|(section, _)| !section.is_empty());
    sections.push((Section::callers(own, &index.references(own)), 550));

    let Named { mut callees, fields } = Named::at(index, places.iter().copied());
    for field in fields.iter().take(FIELDS) {
        let references = index.references(field);
        sections.push((Section::new("Field", [Excerpt::definition(field, &[])]), 150));
        sections.push((Section::writers(field, &references), 350));
        if finding.kind == Kind::Race {
            sections.push((Section::readers(field, &references), 250));
        }
    }
    // Any call may close the resource, throw past it, or be what takes the time.
    if matches!(finding.kind, Kind::Leak | Kind::Perf) {
        callees.extend(Named::at(index, [own.location()].iter()).callees);
    }
    callees.retain(|callee| holders.iter().all(|(holder, _)| holder != callee));
    let callees =
        Section::new("What it calls", callees.iter().map(|it| Excerpt::definition(it, &[])));
    sections.extend((!callees.is_empty()).then_some((callees, 700)));
    sections
}
