//! Taking a lock is safe if that lock is a leaf: every holder, old or new, runs only known code
//! that neither waits nor takes another lock. Whoever waits for such a lock soon gets it,
//! whatever else they hold.

use restitch_analysis::{Holder, Lock, MethodId, Mode, Race, Role, Semantics, Style, Trait};
use restitch_core::{Declined, Language, TextRange, Unproven};
use restitch_ir::{Local, LocalId, Modifiers, Node, StmtKind};

use super::declarations;
use super::footprint::Footprint;
use super::holders::{self, Section};
use super::values::semantics_at;
use crate::data_race::Scene;
use crate::data_race::region::Region;
use crate::site::{Proof, prove};

/// Code that a patch puts under a lock, or under another side of it.
pub(in crate::data_race) struct Entry {
    pub method: MethodId,
    pub code: Vec<Node>,
    pub mode: Mode,
    /// Variables whose declarations move out of it.
    pub hoisted: Vec<LocalId>,
    /// Where in `method` the lock will be taken.
    pub at: TextRange,
}

pub(in crate::data_race) fn may_take(
    scene: &Scene,
    lock: Lock,
    entries: &[Entry],
) -> Result<Proof, Declined> {
    let project = scene.site.project;
    let (mut sections, label) = (Vec::new(), lock.label(project));
    let mut proof = holders::find(scene, lock, &mut sections);
    let mut blocks_itself = false;
    for Section { method, code, is_own } in &sections {
        let footprint = Footprint::of(&Semantics::of(project, *method), code.iter().copied());
        let is_around = |entry: &Entry| {
            let file = project.file(method.file);
            entry.method == *method && code.iter().any(|&it| file.range(it).contains(entry.at))
        };
        let comes_back = entries
            .iter()
            .any(|it| is_around(it) || footprint.reached.contains(&(it.method, true)));
        blocks_itself |= comes_back && *is_own && !lock.is_reentrant();
        let who = format!("while it holds {label}, `{}`", name_of(scene, *method));
        proof = proof.and_then(|()| {
            prove(!comes_back || can_nest(scene, lock), format!("{who} comes to take it again"))?;
            is_leaf(scene, lock, entries, &footprint, *is_own, &who)
        });
    }
    let holders_proof = proof.clone();
    for entry in entries {
        let footprint =
            Footprint::of(&Semantics::of(project, entry.method), entry.code.iter().copied());
        let retakes = footprint.takings.contains(&lock);
        blocks_itself |= retakes && !lock.is_reentrant();
        let who = format!("under the lock on {label}, the patch");
        proof = is_leaf(scene, lock, entries, &footprint, true, &who).and(proof);
        proof =
            proof.and(prove(!retakes || can_nest(scene, lock), format!("{who} takes it again")));
        let is_upgrade = entry.mode == Mode::Write
            && scene
                .unit
                .held_by_callers(entry.method)
                .any(|it| it.lock == lock && it.mode == Mode::Read);
        blocks_itself |= is_upgrade
            || !lock.is_reentrant()
                && scene.unit.held_by_callers(entry.method).any(|it| it.lock == lock);
    }
    if blocks_itself {
        return Err(Declined::because(
            "the thread may already hold the lock, and cannot take it again",
        ));
    }
    let is_not_callback = entries.iter().try_for_each(|it| is_not_called_back(scene, it.method));
    if let (Err(Unproven(reason)), Err(Unproven(cause))) = (&is_not_callback, holders_proof) {
        return Err(Declined::because(format!("{reason}, and {cause}")));
    }
    Ok(is_not_callback.and(proof).and_then(|()| is_at_hand(scene, lock, entries)))
}

/// The lock exists, and can be taken, wherever the patch takes it.
fn is_at_hand(scene: &Scene, lock: Lock, entries: &[Entry]) -> Proof {
    let project = scene.site.project;
    entries.iter().try_for_each(|it| fits_there(scene, lock, it))?;
    if !can_nest(scene, lock) {
        filters_stay_out(scene, entries)?;
    }
    match lock.holder {
        Holder::Field(field) => {
            let is_static = project[field].modifiers.has(Modifiers::STATIC);
            declarations::is_set_before_use(
                scene,
                field,
                is_static,
                &entries.iter().map(|it| it.method).collect::<Vec<_>>(),
            )
        }
        _ => Ok(()),
    }
}

/// Whether nothing suggests that `region` was left outside `lock` on purpose.
pub(in crate::data_race) fn is_oversight(scene: &Scene, region: &Region, lock: Lock) -> Proof {
    let (file, range, label) =
        (scene.site.file, region.range(scene), lock.label(scene.site.project));
    let is_dictated = scene.unit.uses_of(scene.race.state).iter().any(|it| it.holds(lock));
    prove(is_dictated, format!("only an annotation says that {label} guards `{}`", scene.name()))?;
    let takings = scene.body().into_iter().flat_map(|body| &body.takings);
    let mut own = takings.filter(|it| it.held.lock == lock).filter_map(|it| it.expr);
    prove(
        !own.any(|it| range.contains(file.range(it))),
        "the code takes the lock further in, and so avoids it where it can",
    )?;
    let others = scene.race.locks.iter().filter(|it| it.0 != lock);
    let theirs: Vec<_> = others.flat_map(|it| scene.unit.guarded_by(it.0)).collect();
    let touches = scene.body().map(|body| scene.unit.touches(body, &theirs)).unwrap_or_default();
    prove(
        !touches.iter().any(|it| range.contains(file.range(it.0))),
        "the code also uses state that another lock guards",
    )?;
    has_no_remark(scene)
}

pub(in crate::data_race) fn has_no_remark(scene: &Scene) -> Proof {
    let (file, method) = (scene.site.file, scene.site.project[scene.site.method].range);
    let library = scene.site.project.library();
    let has_remark =
        file.comments.iter().filter(|&&comment| method.contains(comment)).any(|&comment| {
            let text = file.source.slice(comment).to_lowercase();
            let mut words = text.split(|letter: char| !letter.is_alphabetic());
            words.any(|word| library.suggests(file.language(), Role::LockRemark, word))
        });
    prove(!has_remark, "a comment in the method speaks of locking")
}

/// Nothing is lost when `wrong`, which the class takes in one place, gives way to `guard`.
pub(in crate::data_race) fn may_drop(scene: &Scene, wrong: Lock, guard: Lock) -> Proof {
    let (project, label) = (scene.site.project, wrong.label(scene.site.project));
    prove(
        matches!(wrong.holder, Holder::Field(_)),
        format!("other code may rely on the lock on {label}"),
    )?;
    prove(
        guard.is_static(project) || !wrong.is_static(project),
        format!("{label} also keeps other instances out"),
    )?;
    let mut sections = Vec::new();
    holders::find(scene, wrong, &mut sections)?;
    prove(sections.len() == 1, format!("other code relies on the lock on {label}"))
}

fn is_leaf(
    scene: &Scene,
    lock: Lock,
    entries: &[Entry],
    footprint: &Footprint,
    is_own: bool,
    who: &str,
) -> Proof {
    let (project, analysis) = (scene.site.project, scene.site.analysis);
    footprint.is_known(who)?;
    let is_same = |on_this: bool| lock.is_static(project) || is_own && on_this;
    if let Some(other) = footprint.takings.iter().find(|&&it| it != lock || !is_same(true)) {
        return Err(Unproven::because(format!("{who} also locks {}", other.label(project))));
    }
    // The patches of other races are applied together with this one.
    for &(method, on_this) in &footprint.reached {
        let mut races =
            analysis.races(method.file).iter().flat_map(Race::with_repeats).filter(|it| {
                it.site.method == method
                    && (it.evidence.is_likely() || !scene.race.evidence.is_likely())
            });
        let is_ours = is_same(on_this);
        let may_nest = entries.iter().any(|it| it.method == method) && !is_ours
            || races.any(|it| {
                !is_ours || it.guard.map(|held| held.lock) != Some(lock) || !can_nest(scene, lock)
            });
        prove(
            !may_nest,
            format!("{who} calls `{}`, which needs a lock too", name_of(scene, method)),
        )?;
    }
    Ok(())
}

/// The new statement compiles where it is put.
fn fits_there(scene: &Scene, lock: Lock, entry: &Entry) -> Proof {
    let (file, decl) = (scene.site.file, &scene.site.project[entry.method]);
    let is_async = decl.modifiers.has(Modifiers::ASYNC);
    prove(
        !(is_async && decl.expression_bodied),
        "it is not known whether the expression's value is returned",
    )?;
    prove(!(is_async && lock.style == Style::Semaphore), "the method gains an `await`")?;
    let is_plain = |&local: &LocalId| {
        let Local { ty, is_final, name_range, .. } = &file[local];
        ty.is_some()
            && !is_final
            && !file.source.text()[name_range.end as usize..].trim_start().starts_with('[')
    };
    let moved = entry.hoisted.iter().find(|it| !is_plain(it));
    moved.map_or(Ok(()), |&it| {
        Err(Unproven::because(format!(
            "`{}` is declared anew, and may change its type",
            file[it].name
        )))
    })
}

/// A holder may take it again, whatever the mode.
fn can_nest(scene: &Scene, lock: Lock) -> bool {
    let project = scene.site.project;
    let has_sides = matches!(lock.holder, Holder::Field(field) if {
        let class = project.field_type(field).class;
        project.is_a(class, "java.util.concurrent.locks.ReadWriteLock") || project.has_trait(class, Trait::NonReentrant)
    });
    lock.style == Style::Monitor || lock.is_reentrant() && !has_sides
}

/// A sorted or hashed collection calls these methods from wherever it is used.
fn is_not_called_back(scene: &Scene, method: MethodId) -> Proof {
    let (project, name) = (scene.site.project, name_of(scene, method));
    prove(
        !project.library().lists(scene.site.file.language(), Role::CalledBack, name),
        format!("collections call `{name}` while their users hold other locks"),
    )
}

/// C# runs a caller's exception filter before the `finally` that releases the lock.
fn filters_stay_out(scene: &Scene, entries: &[Entry]) -> Proof {
    let project = scene.site.project;
    for id in project.file_ids().filter(|&it| project.file(it).language() == Language::CSharp) {
        for (_, stmt) in project.file(id).stmts.iter() {
            let StmtKind::Try(parts) = &stmt.kind else { continue };
            for filter in parts.catches.iter().filter_map(|it| it.filter) {
                let Some(semantics) = semantics_at(project, id, filter) else { continue };
                let footprint = Footprint::of(&semantics, [filter]);
                let who = "an exception filter, which runs before the lock is released,";
                footprint.is_known(who)?;
                let comes_back = footprint
                    .reached
                    .iter()
                    .any(|it| entries.iter().any(|entry| entry.method == it.0));
                prove(!comes_back && footprint.takings.is_empty(), format!("{who} may take it"))?;
            }
        }
    }
    Ok(())
}

fn name_of(scene: &Scene, method: MethodId) -> &'static str {
    let file = scene.site.project.file(method.file);
    file[file.member_of(method.index)].name.as_str()
}
