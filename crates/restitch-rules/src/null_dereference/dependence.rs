//! What in a method depends on the value, through variables or through branches.

use restitch_analysis::body::{ControlFlow, Guard};
use restitch_ir::{ExprId, ExprKind, LocalId, StmtKind};

use super::siblings::is_statement;
use super::suspect::Suspect;
use super::usage::step_is_harmless;
use super::words;
use crate::site::Site;

#[derive(Default)]
pub(super) struct Influence {
    /// A `return` gives, or is chosen by, something that comes from the value.
    pub(super) on_result: bool,
    /// Effects that have no need of the value.
    pub(super) other_effect_before: bool,
    /// Where each later one starts, and whether it only logs.
    pub(super) other_effects: Vec<(u32, bool)>,
}

impl Influence {
    pub(super) fn of(suspect: &Suspect) -> Self {
        let (site, file) = (suspect.site, suspect.file);
        let mut influence = Self::default();
        let mut derived: Vec<LocalId> = Vec::new();
        let Some(map) = site.source_map(site.stmt) else { return influence };
        let flow = ControlFlow::of(&map.body);
        for stmt in site.statements_in(site.body()) {
            let (range, steps) = (file.range(stmt), site.own_steps(stmt));
            let has_effect = steps.iter().any(|&step| is_effect(suspect, step));
            if range.start < file.range(site.stmt).start {
                let is_declaration = matches!(file[stmt].kind, StmtKind::Declare { .. });
                let gives_value = site.contains(stmt, suspect.origin);
                influence.other_effect_before |= has_effect && !is_declaration && !gives_value;
                continue;
            }
            let is_derived = |step| site.local_of(step).is_some_and(|l| derived.contains(&l));
            let reads = |steps: &[ExprId]| {
                steps.iter().any(|&step| suspect.value.is(step) || is_derived(step))
            };
            let decides = |guard: Guard| {
                file.range(guard.condition).end > file.range(site.stmt).start
                    && reads(&file.exprs_in(guard.condition))
            };
            if !reads(&steps) && !map.points_of(stmt.into()).any(|at| flow.guards(at).any(decides))
            {
                let logs = |&step: &ExprId| matches!(&file[step].kind, ExprKind::Call(call) if words::logs(file, call));
                influence
                    .other_effects
                    .extend(has_effect.then(|| (range.start, steps.first().is_some_and(logs))));
                continue;
            }
            influence.on_result |= matches!(file[stmt].kind, StmtKind::Return(Some(_)));
            let written = steps.iter().filter(|&&step| site.is_written(step));
            derived.extend(written.filter_map(|&step| site.local_of(step)));
            derived.extend(site.declared_in(stmt));
            // One missing item of many need not spoil what is built from them.
            if !suspect.is_repeated() {
                derived.extend(steps.iter().filter_map(|&step| filled_by(site, step)));
            }
        }
        influence
    }
}

/// The variable, holding an object that this method made, into which `step` puts something.
fn filled_by(site: &Site, step: ExprId) -> Option<LocalId> {
    let ExprKind::Call(call) = &site.file[step].kind else { return None };
    let fills = words::is_mutator(&call.name) || words::is_setter(&call.name);
    let local = site.local_of(call.receiver.filter(|_| fills)?)?;
    let made = site.declaration_of(local)?.1?;
    matches!(site.file[made].kind, ExprKind::New(_)).then_some(local)
}

/// Creating an object or declaring a variable is nothing that a caller would miss.
pub(super) fn is_effect(suspect: &Suspect, step: ExprId) -> bool {
    let site = suspect.site;
    match &site.file[step].kind {
        ExprKind::New(_) | ExprKind::Declare(_) => false,
        // A call whose result is dropped is made for its effect, if only to throw.
        ExprKind::Call(_) if is_statement(site, step) => true,
        // What a crash cut short is lost already, so the name may speak for a call.
        ExprKind::Call(call) if suspect.has_happened && words::computes(site, call) => false,
        _ => !step_is_harmless(site, step),
    }
}
