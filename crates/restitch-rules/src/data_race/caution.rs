//! When a person should confirm that a method may wait for a lock.

use restitch_analysis::{Hazard, Lock, Locking, StallKind};
use restitch_core::Safety;

use super::Scene;
use super::region::Region;

/// A lock under which more unknown calls are made may be held for long, or beside foreign locks.
const MAX_CALLS_OUT: usize = 2;

/// Collections call these while they hold locks of their own.
const CALLED_BY_COLLECTIONS: [&str; 4] = ["equals", "hashCode", "Equals", "GetHashCode"];

/// Starts of words with which a comment shows that its author has thought about the lock.
const LOCK_WORDS: [&str; 7] =
    ["lock", "unlock", "deadlock", "synchroni", "unsynchroni", "race", "unprotected"];

pub(super) fn of_taking(scene: &Scene, lock: Lock) -> Safety {
    let stalls = stalls_under(scene, lock);
    let name = scene.site.project[scene.site.method].name;
    let is_risky = stalls.contains(&StallKind::Blocking)
        || stalls.iter().filter(|&&kind| kind == StallKind::Unknown).count() > MAX_CALLS_OUT
        || CALLED_BY_COLLECTIONS.contains(&name.as_str())
        || has_comment_on_locks(scene);
    if is_risky { Safety::Review } else { Safety::Safe }
}

/// Whether a holder of `lock` may be waiting, perhaps for the very thread that is to take it.
pub(super) fn is_held_while_blocking(scene: &Scene, lock: Lock) -> bool {
    stalls_under(scene, lock).contains(&StallKind::Blocking)
}

/// Whether `region` uses state that another lock guards, so that the two would nest.
pub(super) fn needs_other_lock(scene: &Scene, region: &Region, lock: Lock) -> bool {
    let others = scene.race.locks.iter().filter(|it| it.0 != lock);
    let theirs: Vec<_> = others.flat_map(|it| scene.unit.guarded_by(it.0)).collect();
    let touches = scene.body().map(|body| scene.unit.touches(body, &theirs)).unwrap_or_default();
    touches.iter().any(|it| region.range(scene).contains(scene.site.file.range(it.0)))
}

/// Whether `region` takes the lock itself, and so was written to do without it where it can.
pub(super) fn ends_fast_path(scene: &Scene, region: &Region, lock: Lock) -> bool {
    let takings = scene.body().into_iter().flat_map(|body| &body.takings);
    let mut own = takings.filter(|it| it.held.lock == lock).filter_map(|it| it.expr);
    own.any(|expr| region.range(scene).contains(scene.site.file.range(expr)))
}

fn stalls_under(scene: &Scene, lock: Lock) -> Vec<StallKind> {
    let mut locking = Locking::new(scene.site.project);
    let hazards = scene.unit.bodies.iter().flat_map(|body| locking.hazards(body));
    let kinds = hazards.filter_map(|(hazard, _)| match hazard {
        Hazard::Stalls { lock: held, kind, .. } if held == lock => Some(kind),
        _ => None,
    });
    kinds.collect()
}

fn has_comment_on_locks(scene: &Scene) -> bool {
    let (file, method) = (scene.site.file, scene.site.project[scene.site.method].range);
    file.comments.iter().filter(|&&comment| method.contains(comment)).any(|&comment| {
        let text = file.source.slice(comment).to_lowercase();
        let mut words = text.split(|letter: char| !letter.is_alphabetic());
        words.any(|word| LOCK_WORDS.iter().any(|start| word.starts_with(start)))
    })
}
