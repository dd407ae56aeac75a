//! Takes the lock that already guards the state.

use restitch_analysis::{
    Body, Fact, Held, Holder, Lock, Locking, Mode, Op, Operand, RaceKind, State, Style, Use,
};
use restitch_core::{Declined, Fix, TextRange};
use restitch_ir::{ExprId, ExprKind, MethodKind, Modifiers, StmtKind, TypeKind};

use super::proof::locks::{self, Entry};
use super::proof::{self, declarations};
use super::region::Region;
use super::spelling::{self, Spelling};
use super::{Attempt, Scene, declaration};
use crate::edit::Patch;

pub(super) fn take(scene: &Scene) -> Attempt {
    let lock = scene.race.guard?.lock;
    let body = scene.body()?;
    let whole = Region::around(scene, body, &changed_together(scene, body, lock), Some(lock))?;
    let region = match whole {
        Ok(_) => whole,
        Err(_) => Region::around(scene, body, &scene.states(), Some(lock))?,
    };
    Some(region.and_then(|region| {
        let mut patch = Patch::new(&scene.site);
        enclose(scene, &mut patch, &region, lock)?;
        region.merge_inner(scene, &mut patch, lock);
        let title = format!(
            "Take the lock on {} that guards `{}`",
            lock.label(scene.site.project),
            scene.name()
        );
        let proof = locks::may_take(scene, lock, &[region.entry(scene)])?;
        proof::finish(patch, title, proof.and_then(|()| locks::is_oversight(scene, &region, lock)))
    }))
}

/// The state of the race, and whatever else `body` updates that holders of `lock` write too.
fn changed_together(scene: &Scene, body: &Body, lock: Lock) -> Vec<State> {
    let mut states = scene.states();
    let updates = body.accesses.iter().filter(|it| it.op == Op::Update && !it.atomic);
    for access in updates.filter(|it| it.held.is_empty()) {
        let is_locked_write = |it: &Use| it.access.is_write() && it.holds(lock);
        if !states.contains(&access.state)
            && scene.unit.uses_of(access.state).iter().any(is_locked_write)
        {
            states.push(access.state);
        }
    }
    states
}

/// Locking a reader is of no use while an update that no patch will mend keeps to another lock.
pub(super) fn check_writers(scene: &Scene) -> Result<(), Declined> {
    let is_bare_read = scene.race.kind == RaceKind::Unguarded && !scene.race.is_write;
    let Some(Held { lock, .. }) = scene.race.guard.filter(|_| is_bare_read) else { return Ok(()) };
    let is_mended = |used: &Use| {
        let mut races = scene.site.analysis.races(used.body.method.file).iter();
        races.any(|it| {
            it.evidence.is_likely()
                && it.with_repeats().any(|it| it.access.method == used.body.method)
        })
    };
    let uses = scene.unit.uses_of(scene.race.state);
    let mut updates = uses.iter().filter(|it| it.access.op == Op::Update);
    match updates.find(|it| !it.held.is_empty() && !it.holds(lock) && !is_mended(it)) {
        Some(stray) => Err(Declined::because(format!(
            "`{}` also changes it, under another lock",
            scene.site.project[stray.body.method].name
        ))),
        None => Ok(()),
    }
}

/// Puts `region` under `lock`, by a modifier where that covers the same statements.
pub(super) fn enclose(
    scene: &Scene,
    patch: &mut Patch,
    region: &Region,
    lock: Lock,
) -> Result<(), Declined> {
    let (site, project) = (&scene.site, scene.site.project);
    let (decl, owner) = (&project[region.method], project.owner_of(region.method));
    let own = match decl.modifiers.has(Modifiers::STATIC) {
        true => Holder::Class(project[owner].qualified),
        false => Holder::instance(project, owner),
    };
    let is_whole = decl.body.is_some_and(|block| site.statements(block) == region.statements);
    let takes_modifier = site.is_java()
        && decl.kind == MethodKind::Method
        && project.type_decl(owner).kind != TypeKind::Interface
        && declarations::may_change_modifiers(project, owner).is_ok();
    if takes_modifier && lock.holder == own && is_whole {
        declaration::add_synchronized(scene, patch, decl);
        return Ok(());
    }
    region.wrap(scene, patch, &Spelling::of(scene, lock, region.mode, region.method)?)
}

/// Replaces a monitor that guards nothing with the one that guards the state.
pub(super) fn swap_monitor(scene: &Scene) -> Attempt {
    let (site, body, guard) = (&scene.site, scene.body()?, scene.race.guard?.lock);
    let RaceKind::WrongLock(wrong) = scene.race.kind else { return None };
    let (stmt, monitor, block) =
        site.enclosing(site.expr).into_iter().find_map(|stmt| match site.file[stmt].kind {
            StmtKind::Lock { monitor, body } => Some((stmt, monitor, body)),
            _ => None,
        })?;
    let takings = scene.unit.bodies.iter().flat_map(|body| &body.takings);
    let is_only_use = takings.filter(|it| it.held.lock == wrong).all(|it| it.expr == Some(monitor));
    let covers_all =
        scene.unit.touches(body, &scene.states()).iter().all(|it| site.contains(stmt, it.0));
    let is_quick = !stalls_in(scene, body, site.file.range(stmt));
    let signals = site.file.text(stmt).matches(site.file.text(monitor)).count() > 1
        && wrong.holder != guard.holder;
    if guard.style != Style::Monitor || !is_only_use || !covers_all || !is_quick || signals {
        return None;
    }
    let Ok(Spelling::Monitor(_, object)) = Spelling::of(scene, guard, Mode::Write, body.method)
    else {
        return None;
    };
    let mut patch = Patch::new(site);
    patch.replace(monitor, &object);
    let title = format!("Lock {}, which guards `{}`", guard.label(site.project), scene.name());
    let entry = Entry {
        method: body.method,
        code: vec![block.into()],
        mode: Mode::Write,
        hoisted: Vec::new(),
        at: site.file.range(monitor),
    };
    Some(locks::may_take(scene, guard, &[entry]).and_then(|proof| {
        proof::finish(patch, title, proof.and_then(|()| locks::may_drop(scene, wrong, guard)))
    }))
}

pub(super) fn take_write_lock(scene: &Scene) -> Attempt {
    Some(upgrade(scene, scene.body()?, scene.race.guard?.lock))
}

fn upgrade(scene: &Scene, body: &Body, lock: Lock) -> Result<Fix, Declined> {
    let (site, file) = (&scene.site, scene.site.file);
    let elsewhere = || Declined::because("the read lock is taken outside the method that writes");
    let at = file.range(site.expr).start;
    let own = body.takings.iter().filter(|it| it.held.lock == lock).filter_map(|it| it.expr);
    let (before, after): (Vec<_>, Vec<_>) = own.partition(|&expr| file.range(expr).start < at);
    let taking = *before.last().ok_or_else(elsewhere)?;
    if scene.unit.held_by_callers(body.method).any(|held| held.lock == lock) {
        return Err(elsewhere());
    }
    let end =
        after.first().map_or(file[body.method.index].range.end, |&next| file.range(next).start);
    let span = TextRange::new(file.range(taking).start, end);
    let has = |expr, fact| site.semantics.library_member(expr).is_some_and(|it| it.has(fact));
    let mut calls = file.exprs_in(site.body());
    calls.retain(|&it| {
        span.contains(file.range(it))
            && has(it, Fact::Unlocks(Operand::This))
            && receiver_text(scene, it) == receiver_text(scene, taking)
    });
    if calls.is_empty() {
        return Err(Declined::because(
            "the read lock is not released before the next lock is taken",
        ));
    }
    let mut patch = Patch::new(site);
    for call in calls.into_iter().chain([taking]) {
        switch_side(scene, &mut patch, call, lock)?;
    }
    let section = site.parents.statement_of(taking).and_then(|stmt| {
        let (list, at) = site.siblings(stmt)?;
        list.get(at + 1).map(|&next| next.into())
    });
    let entry = Entry {
        method: body.method,
        code: section.into_iter().collect(),
        mode: Mode::Write,
        hoisted: Vec::new(),
        at: file.range(taking),
    };
    let title = format!("Take the write lock to change `{}`", scene.name());
    proof::finish(patch, title, locks::may_take(scene, lock, &[entry])?)
}

fn switch_side(scene: &Scene, patch: &mut Patch, expr: ExprId, lock: Lock) -> Result<(), Declined> {
    let (site, file) = (&scene.site, scene.site.file);
    let unfamiliar = || Declined::because("no rewrite changes the mode of this lock");
    let (ExprKind::Call(call), Holder::Field(field)) = (&file[expr].kind, lock.holder) else {
        return Err(unfamiliar());
    };
    if !site.is_java() {
        patch.replace_range(
            call.name_range,
            &call.name.replace("Upgradeable", "").replace("Read", "Write"),
        );
        return Ok(());
    }
    let receiver =
        call.receiver.filter(|_| lock.style == Style::Reentrant).ok_or_else(unfamiliar)?;
    match &file[receiver].kind {
        ExprKind::Call(side) if side.name == "readLock" => {
            patch.replace_range(side.name_range, "writeLock")
        }
        ExprKind::Name(_) | ExprKind::Member { .. } => {
            let whole = site.project[field].name;
            patch.replace(receiver, &spelling::side(scene, &whole, lock, Mode::Write, site.method));
        }
        _ => return Err(unfamiliar()),
    }
    Ok(())
}

fn receiver_text<'a>(scene: &'a Scene, expr: ExprId) -> Option<&'a str> {
    let ExprKind::Call(call) = &scene.site.file[expr].kind else { return None };
    Some(scene.site.file.text(call.receiver?))
}

/// Whether `range` holds a call that may block, or that cannot be seen into.
fn stalls_in(scene: &Scene, body: &Body, range: TextRange) -> bool {
    let stalls = Locking::new(scene.site.project).stalls(body);
    stalls.iter().any(|(expr, ..)| range.contains(scene.site.file.range(*expr)))
}
