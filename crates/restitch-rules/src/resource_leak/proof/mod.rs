//! The preconditions of a safe close. Every rewrite hands in a [`Draft`], and what cannot be shown
//! of it sends it to review:
//!
//! - the resource is ours, and it is known what closing it does (`origin`);
//! - nothing that depends on it is used after the close (`reach`, played with the patch's closes);
//! - nothing can tell that it is closed, or in what order (`timing`, `hidden_calls`).

mod hidden_calls;
mod origin;
mod owned_field;
mod timing;

use restitch_analysis::FieldId;
use restitch_core::{Declined, Fix, Safety, TextRange, Unproven};
use restitch_ir::{ExprId, LocalId, StmtId};

pub(super) use self::origin::Origin;
use super::closing::Closing;
use super::extent::check_splits;
use super::reach::{Escape, Plan, Reach, Route, Watch, follow};
use super::resource::Resource;
use super::values::{alternatives, is_null, mentions, values_of};
use super::{leave_open, naming};
use crate::edit::Patch;
use crate::fault_text::quote;
use crate::site::{Proof, Site};

/// Where a rewrite closes the resource.
pub(super) enum Placement {
    /// On every way out of this code.
    Scope(TextRange),
    /// The same for each value that its variable is given, and before each of these statements.
    EachValue(TextRange, Vec<StmtId>),
    /// If this code fails, and on the ways out of its block that do not hand the resource on.
    UnlessHandedOn(TextRange),
    /// When the object that has it in this field is closed.
    WithOwner(FieldId),
    /// When the method's result is done with it, which changes the method in this way.
    WithResult(&'static str),
}

/// A patch that has not been graded.
pub(super) struct Draft {
    fix: Fix,
    placement: Placement,
}

/// Why a close is not safe.
pub(super) struct Objection {
    reason: String,
    /// The close is known to break the code.
    is_certain: bool,
}

type Checked = Result<(), Objection>;

impl Draft {
    /// `caveat` is what the rewrite itself could not show of the code that it wrote.
    pub(super) fn new(
        site: &Site,
        patch: Patch,
        title: String,
        placement: Placement,
        caveat: Proof,
    ) -> Result<Self, Declined> {
        let caveat = caveat.and_then(|()| check_splits(&patch, site));
        Ok(Self { fix: patch.finish(title, Safety::Safe)?.requiring(caveat), placement })
    }

    pub(super) fn grade(self, resource: &Resource) -> Result<Fix, Declined> {
        match establish(resource, &self.placement) {
            Err(Objection { reason, is_certain: true }) => Err(Declined::because(reason)),
            proof => Ok(self.fix.requiring(proof.map_err(Unproven::from))),
        }
    }
}

/// The proof for another variable of the method, which a patch closes on leaving `range` too.
pub(super) fn of_variable(site: &Site, local: LocalId, range: TextRange) -> Proof {
    let values = values_of(site, local).ok_or_else(|| not_ours(&site.file[local].name))?;
    let prove = |value| {
        let there = Site::at(site.analysis, site.method.file, value, site.level)?;
        establish(&Resource::of(&there)?, &Placement::Scope(range))
    };
    Ok(values.into_iter().filter(|&value| !is_null(site, value)).try_for_each(prove)?)
}

fn establish(resource: &Resource, placement: &Placement) -> Checked {
    let (site, label) = (resource.site, resource.label());
    let (mut origin, mut values) = (Origin::default(), vec![resource.expr]);
    if resource.release.pool.is_some() {
        return Err(doubt(format!(
            "the pool lends {label} to others, so no code may have kept it"
        )));
    }
    let range = match *placement {
        Placement::WithOwner(field) => return owned_field::establish(resource, field),
        Placement::WithResult(change) => return Err(doubt(change)),
        Placement::Scope(range) => {
            origin.left_open = leave_open::wrapper_to_change(resource);
            range
        }
        Placement::EachValue(range, _) => {
            values.extend(
                resource.local().and_then(|local| values_of(site, local)).into_iter().flatten(),
            );
            range
        }
        Placement::UnlessHandedOn(range) => range,
    };
    let is_ours = origin.add_values(resource, &values);
    let closings = resource.closings();
    let flushes_itself =
        values.iter().all(|&it| is_null(site, it) || timing::flushes_itself(site, it));
    let watch = Watch {
        acquisitions: values.iter().flat_map(|&value| alternatives(site, value)).collect(),
        layers: origin.layers.clone(),
        fields: origin.fields.clone(),
        holder: Some(resource.holder),
        starts_unflushed: origin.is_written && !flushes_itself,
        flushes_itself,
        plan: plan(resource, placement, range, &closings),
    };
    let reach = follow(site, &resource.map.body, &watch);
    let escapes = reach.escapes.iter().filter(|it| !is_spared(resource, &reach, placement, it));
    let escapes =
        escapes.map(|it| still_needed(&label, &it.why, breaks(resource, &reach, placement, it)));
    // Of several objections, one that is certain comes first.
    if let Some(objection) =
        is_ours.err().into_iter().chain(escapes).min_by_key(|it| !it.is_certain)
    {
        return Err(objection);
    }
    if !resource.lifetime.complete {
        return Err(doubt(format!("not every path of {label} could be followed")));
    }
    if resource.is_unused() {
        return Err(doubt(format!("{label} is never used, so it may be held as a lock is")));
    }
    if let Some(joint) = closings.iter().find(|closing| closing.subjects.len() > 1) {
        let code = quote(site.file.text(joint.call));
        return Err(doubt(format!("{code} closes more than {label}")));
    }
    naming::check_type(resource)?;
    timing::check_order(resource, &origin, range)?;
    timing::check_effect(resource, &origin, &reach)?;
    hidden_calls::check(resource, placement)
}

fn plan(
    resource: &Resource,
    placement: &Placement,
    range: TextRange,
    closings: &[Closing],
) -> Plan {
    let (site, map, lifetime) = (resource.site, &resource.map, &resource.lifetime);
    let all = site.statements_in(site.body()).into_iter().filter_map(|it| Closing::of(site, it));
    let closes: Vec<_> = all.map(|closing| closing.call).collect();
    // Closing a wrapper closes the resource, but closing what it wraps leaves its buffer behind.
    let sources = resource.sources();
    let is_whole = |&close: &ExprId| {
        closes.contains(&close) && !sources.iter().any(|&it| mentions(site, close, it))
    };
    let own = closings.iter().map(|closing| closing.call);
    let settled_by = own.chain(lifetime.closes.iter().copied().filter(is_whole)).collect();
    let mut plan = Plan { settled_by, closes, on_leaving: Some(range), ..Plan::default() };
    match placement {
        Placement::EachValue(_, overwrites) => {
            plan.before.extend(overwrites.iter().flat_map(|&it| map.points_of(it.into())))
        }
        Placement::UnlessHandedOn(_) => {
            let (list, _) = site.list_around(resource.stmt);
            let rest = list.last().map(|&last| range.cover(site.file.range(last)));
            plan.on_leaving = rest.filter(|_| lifetime.leaks_on_normal_path);
            plan.on_failure_in = Some(range);
            plan.settled_by.extend(resource.handovers());
        }
        _ => plan.before.extend(map.points_of(resource.stmt.into())),
    }
    plan
}

/// Whether no close of the patch can follow `escape`, or none that matters to it.
fn is_spared(resource: &Resource, reach: &Reach, placement: &Placement, escape: &Escape) -> bool {
    let site = resource.site;
    let is_handover = || {
        let stmt = site.parents.statement_of(escape.at).unwrap_or(resource.stmt);
        resource.handovers().into_iter().any(|handover| site.contains(stmt, handover))
    };
    match (escape.route, placement) {
        (Route::Late, _) => false,
        (Route::Events, _) => reach.new_closes.iter().all(|it| it.is_idle),
        (Route::Result, Placement::UnlessHandedOn(_)) => true,
        (_, Placement::UnlessHandedOn(guarded)) => {
            site.file.range(escape.at).start >= guarded.end
                && (!resource.lifetime.leaks_on_normal_path || is_handover())
        }
        _ => false,
    }
}

/// Whether the patch surely closes the resource under what `escape` has given it to.
fn breaks(resource: &Resource, reach: &Reach, placement: &Placement, escape: &Escape) -> bool {
    let lifetime = &resource.lifetime;
    let is_closed_after = !matches!(placement, Placement::UnlessHandedOn(_))
        && (lifetime.leaks_on_normal_path || lifetime.closes.contains(&escape.at));
    escape.is_sure
        && match escape.route {
            Route::Late => true,
            Route::Events => {
                reach.new_closes.iter().any(|close| !close.after_failure && !close.is_idle)
            }
            Route::Result | Route::Other => is_closed_after,
        }
}

fn doubt(reason: impl Into<String>) -> Objection {
    Objection { reason: reason.into(), is_certain: false }
}

fn still_needed(label: &str, why: &str, is_certain: bool) -> Objection {
    let verb = if is_certain { "is still" } else { "may still be" };
    Objection { reason: format!("{label} {verb} needed after the close: {why}"), is_certain }
}

fn not_ours(code: &str) -> Objection {
    doubt(format!("{} is not opened here, and others may go on using it", quote(code)))
}

impl From<Objection> for Unproven {
    fn from(objection: Objection) -> Self {
        Self(objection.reason)
    }
}

impl From<Unproven> for Objection {
    fn from(Unproven(reason): Unproven) -> Self {
        doubt(reason)
    }
}

impl From<Declined> for Objection {
    fn from(Declined(reason): Declined) -> Self {
        doubt(reason)
    }
}
