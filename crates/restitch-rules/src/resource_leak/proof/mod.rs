//! The preconditions of a safe close. Every rewrite hands in a [`Draft`], and what cannot be shown
//! of it sends it to review:
//!
//! - the resource is ours, and closing it only frees it or writes its buffer (`origin`, `closer`);
//! - nothing that depends on it is used after the close (`escape`, `calls`);
//! - nothing can tell when the buffer is written, or in what order things are closed (`timing`).

mod calls;
mod closer;
mod escape;
mod origin;
mod owned_field;
mod timing;

use restitch_analysis::{Class, FieldId, Target, Trait};
use restitch_core::{Declined, Fix, Safety, TextRange, Unproven};
use restitch_ir::{ExprId, ExprKind, LocalId, StmtKind};

pub(super) use self::escape::Reach;
use self::escape::{Escape, Route, follow};
use self::origin::Origin;
use super::leave_open;
use super::resource::Resource;
use super::values::{is_null, values_of};
use crate::edit::Patch;
use crate::fault_text::quote;
use crate::site::Site;

pub(super) type Proof = Result<(), Unproven>;

/// Where a rewrite closes the resource.
#[derive(Clone, Copy)]
pub(super) enum Placement {
    /// On every way out of this code.
    Scope(TextRange),
    /// The same for each value that its variable is given, or else before the next replaces it.
    EachValue(TextRange),
    /// If this code fails, and on the ways out of its block that do not hand the resource on.
    UnlessHandedOn(TextRange),
    /// When the object that has it in this field is closed.
    WithOwner(FieldId),
    /// When the result of the method is done with it.
    WithResult,
}

/// A patch that has not been graded.
pub(super) struct Draft {
    fix: Fix,
    placement: Placement,
}

/// Why a close is not safe.
struct Objection {
    reason: String,
    /// The close is known to break the code.
    is_certain: bool,
}

impl Draft {
    /// `caveat` is what the rewrite itself could not show of the code that it wrote.
    pub(super) fn new(
        patch: Patch,
        title: String,
        placement: Placement,
        caveat: Proof,
    ) -> Result<Self, Declined> {
        Ok(Self { fix: patch.finish(title, Safety::Safe)?.requiring(caveat), placement })
    }

    pub(super) fn grade(self, resource: &Resource) -> Result<Fix, Declined> {
        match establish(resource, self.placement) {
            Err(Objection { reason, is_certain: true }) => Err(Declined::because(reason)),
            proof => Ok(self.fix.requiring(proof.map_err(Unproven::from))),
        }
    }
}

/// What depends on the value of `acquisition` in its method.
pub(super) fn reach_of(site: &Site, acquisition: ExprId) -> Reach {
    let mut origin = Origin::default();
    // Even what is not surely ours has its fields traced as far as they can be.
    _ = origin.add(site, acquisition);
    follow(site, &[acquisition], &origin.fields)
}

/// The proof for another variable of the method, which a patch closes on leaving `range` too.
pub(super) fn of_variable(site: &Site, local: LocalId, range: TextRange) -> Proof {
    let declined = |Declined(reason)| Unproven(reason);
    let values = values_of(site, local).ok_or_else(|| not_ours(site.file[local].name.as_str()))?;
    values.into_iter().filter(|&value| !is_null(site, value)).try_for_each(|value| {
        let there =
            Site::at(site.analysis, site.method.file, value, site.level).map_err(declined)?;
        Ok(establish(&Resource::of(&there).map_err(declined)?, Placement::Scope(range))?)
    })
}

fn establish(resource: &Resource, placement: Placement) -> Result<(), Objection> {
    let site = resource.site;
    let (range, values) = match placement {
        Placement::Scope(range) | Placement::UnlessHandedOn(range) => (range, vec![resource.expr]),
        Placement::EachValue(range) => {
            let values = resource.local().and_then(|local| values_of(site, local));
            (range, values.unwrap_or_else(|| vec![resource.expr]))
        }
        Placement::WithOwner(field) => return owned_field::establish(resource, field),
        Placement::WithResult => {
            return Err(doubt("the caller now decides when it is closed, and when its code runs"));
        }
    };
    let mut origin = Origin::default();
    if let Placement::Scope(_) = placement {
        origin.left_open = leave_open::wrapper_to_change(resource);
    }
    let is_ours = origin.add_values(resource, &values);
    let mut reach = follow(site, &[&values[..], &origin.layers].concat(), &origin.fields);
    reach.writes.extend(origin.is_written.then_some(resource.expr));
    // Of several objections, one that is certain comes first.
    let results = [is_ours, check_escapes(resource, &reach, placement)];
    results
        .into_iter()
        .filter_map(Result::err)
        .min_by_key(|it| !it.is_certain)
        .map_or(Ok(()), Err)?;
    check_uses(resource, &reach, placement, range)?;
    check_layers(resource, &origin, &reach, placement)?;
    closer::check_existing_closes(resource)?;
    timing::check_order(resource, &origin, range)?;
    let is_discarded =
        matches!(site.file[resource.stmt].kind, StmtKind::Expr(it) if it == resource.expr);
    let only_makes_file = is_discarded && !origin.keeps_contents;
    if origin.is_held && !only_makes_file && !timing::is_always_closed(resource) {
        return Err(ends_hold(&resource.label()));
    }
    match origin.is_buffered {
        true => timing::check_buffer(resource, &origin, &reach, range),
        false => Ok(()),
    }
}

/// Nothing that needs the resource leaves the method on a path that closes it.
fn check_escapes(
    resource: &Resource,
    reach: &Reach,
    placement: Placement,
) -> Result<(), Objection> {
    let (site, lifetime) = (resource.site, &resource.lifetime);
    let is_spared = |escape: &Escape| {
        let Placement::UnlessHandedOn(guarded) = placement else { return false };
        let is_handover = || {
            let stmt = site.parents.statement_of(escape.at).unwrap_or(resource.stmt);
            resource.handovers().into_iter().any(|handover| site.contains(stmt, handover))
        };
        // The rewrite has seen to it that nothing else can fail after a handover in its `try`.
        let cannot_fail = || match site.semantics.target(escape.at) {
            Target::Library(id) => {
                let member = site.project.library().member(id);
                site.project.has_trait(Class::Library(member.owner), Trait::Container)
            }
            _ => matches!(site.file[escape.at].kind, ExprKind::Assign { target, .. }
                if matches!(site.semantics.target(target), Target::Field(field)
                    if site.project[field].setter.is_none())),
        };
        escape.route == Route::Result
            || is_handover() && cannot_fail()
            || site.file.range(escape.at).start >= guarded.end
                && (!lifetime.leaks_on_normal_path || is_handover())
    };
    let closes_after = |escape: &Escape| {
        !matches!(placement, Placement::UnlessHandedOn(_))
            && (lifetime.leaks_on_normal_path || lifetime.closes.contains(&escape.at))
    };
    let escapes = reach.escapes.iter().filter(|escape| !is_spared(escape));
    let objections = escapes
        .map(|escape| escape.objection(&resource.label(), escape.is_sure && closes_after(escape)));
    objections.min_by_key(|objection| !objection.is_certain).map_or(Ok(()), Err)
}

/// Within the method, the resource is used before the new close, and not after it.
fn check_uses(
    resource: &Resource,
    reach: &Reach,
    placement: Placement,
    range: TextRange,
) -> Result<(), Objection> {
    let site = resource.site;
    if resource.is_only_held() {
        let label = resource.label();
        return Err(doubt(format!("{label} may be held for its own sake, as a lock is")));
    }
    let open = match placement {
        Placement::UnlessHandedOn(_) => {
            let (list, _) = site.list_around(resource.stmt);
            list.last().map_or(range, |&last| range.cover(site.file.range(last)))
        }
        _ => range,
    };
    let others = reach.locals.iter().filter(|&&local| Some(local) != resource.local());
    let mentions = others.flat_map(|&local| site.uses_of(local));
    let mentions = mentions.filter(|&it| !site.is_written(it) && resource.may_follow(it));
    let is_late = |&mention: &ExprId| {
        !open.cover(site.file.range(resource.stmt)).contains(site.file.range(mention))
            && !closer::is_in_close(site, mention)
    };
    match resource.needs().into_iter().chain(mentions).find(is_late) {
        Some(late) => {
            let (code, label) = (code_around(site, late), resource.label());
            Err(doubt(format!("{code} may need {label} after it is closed")))
        }
        None => Ok(()),
    }
}

/// What the resource wraps is not wrapped anew after the close.
fn check_layers(
    resource: &Resource,
    origin: &Origin,
    reach: &Reach,
    placement: Placement,
) -> Result<(), Objection> {
    let site = resource.site;
    let innermost = site.enclosing(resource.stmt).into_iter().find(|&outer| site.is_loop(outer));
    let is_reused = match placement {
        Placement::EachValue(_) => {
            reach.locals.iter().any(|it| !resource.reach.locals.contains(it))
        }
        _ => {
            innermost.is_some_and(|it| origin.layers.iter().any(|&layer| !site.contains(it, layer)))
        }
    };
    match is_reused {
        true => Err(doubt(format!(
            "what {} wraps may be used again after it is closed",
            resource.label()
        ))),
        false => Ok(()),
    }
}

fn code_around(site: &Site, expr: ExprId) -> String {
    quote(site.file.text(site.parents.of(expr).unwrap_or(expr.into())))
}

fn doubt(reason: impl Into<String>) -> Objection {
    Objection { reason: reason.into(), is_certain: false }
}

fn ends_hold(label: &str) -> Objection {
    doubt(format!("closing {label} ends a session or a lock that other code may rely on"))
}

fn not_ours(code: &str) -> Objection {
    doubt(format!("{} is not opened here, and others may go on using it", quote(code)))
}

impl From<Objection> for Unproven {
    fn from(objection: Objection) -> Self {
        Self(objection.reason)
    }
}

impl From<Declined> for Objection {
    fn from(Declined(reason): Declined) -> Self {
        doubt(reason)
    }
}
