//! A patch brings no deadlock, and mends no race by taking protection away.

use std::collections::BTreeMap;

use restitch_analysis::{
    Body, Hazard, Holder, Lock, Locking, Project, Semantics, StallKind, State, Trait, Unit,
};
use restitch_core::Kind;
use restitch_ir::{Modifiers, Name};

use super::{Change, Member, Rejection, Verdict};
use crate::wording::one_line;

pub(super) fn judge(change: &Change) -> Verdict {
    let old = Side::of(change.before.analysis().project(), change, |member| member.old.as_ref());
    let new = Side::of(change.after.analysis().project(), change, |member| member.new.as_ref());
    keeps_protection(change, &old, &new)?;
    let mut known = old.risks(&mut Locking::new(old.project));
    let mut locking = Locking::new(new.project);
    let mut warnings = Vec::new();
    for risk in new.risks(&mut locking) {
        match known.iter().position(|it| it.key == risk.key) {
            Some(at) => drop(known.swap_remove(at)),
            None => warnings.extend(weigh(&risk, &old, &new, &mut locking)?),
        }
    }
    warnings.dedup();
    Ok(warnings)
}

/// The classes that a patch edits, before or after it.
struct Side<'a> {
    project: &'a Project,
    units: Vec<Unit<'a>>,
    members: Vec<&'a Semantics<'a>>,
}

struct Risk<'a> {
    hazard: Hazard,
    unit: &'a Unit<'a>,
    is_in_edited_member: bool,
    code: String,
    /// The same for the same hazard in another snapshot.
    key: String,
}

impl<'a> Side<'a> {
    fn of(
        project: &'a Project,
        change: &'a Change<'a>,
        side: fn(&'a Member<'a>) -> Option<&'a Semantics<'a>>,
    ) -> Self {
        let members: Vec<_> = change.members.iter().filter_map(side).collect();
        // A patch to a declaration alone edits no member, yet it may drop `volatile`.
        let targets = change.targets.iter().filter(|target| target.kind == Kind::Race);
        let files = targets.filter_map(|target| project.file_id(&target.location.file));
        let in_files = files.flat_map(|file| {
            let methods = project
                .file(file)
                .methods
                .iter()
                .filter(|(_, it)| it.body.is_some() && !it.has_errors);
            methods.map(move |(index, _)| restitch_analysis::MethodId { file, index })
        });
        let mut units: Vec<Unit> = Vec::new();
        for method in members.iter().map(|member| member.member).chain(in_files) {
            if !units.iter().any(|unit| unit.holds(method)) {
                units.push(Unit::around(project, method));
            }
        }
        Self { project, units, members }
    }

    fn is_edited(&self, body: &Body) -> bool {
        let range = self.project[body.method].range;
        let mut members = self.members.iter().map(|it| it.member);
        members.any(|it| it.file == body.method.file && self.project[it].range.contains(range))
    }

    fn edited_bodies(&self) -> impl Iterator<Item = &Body> {
        self.units.iter().flat_map(|unit| &unit.bodies).filter(|body| self.is_edited(body))
    }

    /// Of whole classes, as a new lock in a helper nests inside those of its callers.
    fn risks(&self, locking: &mut Locking) -> Vec<Risk<'_>> {
        let mut risks = Vec::new();
        for (unit, body) in
            self.units.iter().flat_map(|it| it.bodies.iter().map(move |body| (it, body)))
        {
            let file = self.project.file(body.method.file);
            for (hazard, expr) in locking.hazards(body) {
                let code = expr
                    .map_or(file[body.method.index].name.to_string(), |it| one_line(file.text(it)));
                let key = match hazard {
                    Hazard::Nests { outer, inner } => {
                        format!("{} > {}", self.name(outer), self.name(inner))
                    }
                    Hazard::Reenters(lock) => format!("{} again", self.name(lock)),
                    Hazard::Stalls { lock, kind, .. } => {
                        format!("{} {kind:?} {code}", self.name(lock))
                    }
                };
                risks.push(Risk {
                    hazard,
                    unit,
                    is_in_edited_member: self.is_edited(body),
                    code,
                    key,
                });
            }
        }
        risks
    }

    fn name(&self, lock: Lock) -> String {
        format!("{} {:?}", lock.label(self.project), lock.style)
    }

    fn takings_of(&self, name: &str) -> usize {
        let takings = self.edited_bodies().flat_map(|body| &body.takings);
        takings.filter(|taking| self.name(taking.held.lock) == name).count()
    }

    /// For each field, how many of its accesses have each kind of protection.
    fn protection(&self) -> BTreeMap<Name, Protection> {
        let mut fields = BTreeMap::<Name, BTreeMap<_, (bool, bool)>>::new();
        for unit in &self.units {
            for used in unit.uses() {
                let State::Field(field) = used.access.state else { continue };
                let decl = &self.project[field];
                let created = decl.initializer.map(|it| self.project.file(field.file).text(it));
                let class = self.project.field_type(field).class;
                let is_safe = used.access.atomic
                    || decl.modifiers.has(Modifiers::VOLATILE)
                    || [Trait::Atomic, Trait::ThreadSafe]
                        .iter()
                        .any(|&it| self.project.has_trait(class, it))
                    || created.is_some_and(|code| code.contains("Concurrent"));
                let place = (used.body.method, used.access.expr);
                let entry =
                    fields.entry(decl.name).or_default().entry(place).or_insert((true, is_safe));
                entry.0 &= !used.held.is_empty();
            }
        }
        let count = |(name, places): (Name, BTreeMap<_, (bool, bool)>)| {
            let those =
                |wanted: fn(&(bool, bool)) -> bool| places.values().filter(|it| wanted(it)).count();
            let protection = Protection {
                locked: those(|it| it.0),
                unlocked: those(|it| !it.0),
                bare: those(|it| !it.0 && !it.1),
                lock_free: those(|it| it.1),
            };
            (name, protection)
        };
        fields.into_iter().map(count).collect()
    }
}

#[derive(Clone, Copy)]
struct Protection {
    locked: usize,
    unlocked: usize,
    /// Volatile, atomic or concurrent.
    lock_free: usize,
    bare: usize,
}

fn keeps_protection(change: &Change, old: &Side, new: &Side) -> Result<(), Rejection> {
    let takings = |side: &Side| side.edited_bodies().map(|body| body.takings.len()).sum::<usize>();
    let (is_race, has_fewer) = (change.targets_kind(Kind::Race), takings(new) < takings(old));
    let after = new.protection();
    for (name, was) in old.protection() {
        let Some(is) = after.get(&name) else { continue };
        if is.locked < was.locked
            && is.unlocked > was.unlocked
            && (has_fewer || is_race && is.bare > was.bare)
        {
            return Err(Rejection(format!("it takes `{name}` out from under a lock")));
        }
        if is.lock_free < was.lock_free && is.bare > was.bare {
            return Err(Rejection(format!(
                "it drops what made `{name}` safe to share without a lock"
            )));
        }
    }
    let takes_none = new.edited_bodies().all(|body| body.takings.is_empty());
    match has_fewer && takes_none && is_race {
        true => Err(Rejection("it removes a lock".to_owned())),
        false => Ok(()),
    }
}

/// A warning, or the rejection, for a hazard that the code did not have.
fn weigh(
    risk: &Risk,
    old: &Side,
    new: &Side,
    locking: &mut Locking,
) -> Result<Option<String>, Rejection> {
    let (code, label) = (&risk.code, |lock: Lock| lock.label(new.project));
    let reason = match risk.hazard {
        Hazard::Nests { outer, inner } if locking.leads_to(risk.unit, inner, outer) => format!(
            "it can deadlock: `{code}` locks {} while {} is held, and the opposite order occurs too",
            label(inner),
            label(outer)
        ),
        Hazard::Nests { .. } => return Ok(None),
        Hazard::Reenters(lock) => {
            format!(
                "it can deadlock: `{code}` takes {} again, which its holder cannot do",
                label(lock)
            )
        }
        Hazard::Stalls { lock, kind, is_part } => {
            let name = new.name(lock);
            let is_new_lock = new.takings_of(&name) > old.takings_of(&name);
            let is_moved_in = lock.holder != Holder::Unknown
                && old.members.iter().any(|it| {
                    let words =
                        it.file.source.slice(it.file[it.member.index].range).split_whitespace();
                    words.collect::<Vec<_>>().join(" ").contains(code.trim_end_matches("..."))
                });
            match kind {
                StallKind::Await if is_new_lock || lock.holder != Holder::Unknown => {
                    format!(
                        "it holds {} across `{code}`, after which another thread may go on",
                        label(lock)
                    )
                }
                _ if !risk.is_in_edited_member || !is_new_lock && !is_moved_in => return Ok(None),
                _ if is_part => {
                    return Ok(Some(format!(
                        "`{code}` now runs under the lock on {}",
                        label(lock)
                    )));
                }
                StallKind::Blocking => {
                    format!("it blocks in `{code}` under the lock on {}", label(lock))
                }
                _ => format!(
                    "it runs the unknown code of `{code}` under the lock on {}",
                    label(lock)
                ),
            }
        }
    };
    Err(Rejection(reason))
}
