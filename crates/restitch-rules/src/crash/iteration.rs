//! A collection that is changed while a loop goes through it.

use restitch_analysis::{Conflict, Effects, Location, Target, Trait};
use restitch_core::{Declined, Fix, Language, Safety, TextRange, Unproven};
use restitch_ir::{ExprId, ExprKind, Node, StmtId, StmtKind};

use crate::edit::Patch;
use crate::fault_text::quote;
use crate::site::Site;

pub(super) struct Change {
    sequence: ExprId,
    /// The code that makes it.
    pub(super) at: TextRange,
    /// Else that code is not in sight, as a listener's is not.
    is_seen: bool,
}

impl Change {
    pub(super) fn describe(&self) -> &'static str {
        if self.is_seen { "this changes the collection" } else { "this may change the collection" }
    }
}

/// The change that `stmt`, a loop or a call such as `forEach`, makes to what it goes through.
pub(super) fn change_in(site: &Site, stmt: StmtId) -> Option<Change> {
    let (sequence, effects) = match site.file[stmt].kind {
        StmtKind::ForEach { iterable, body, .. } => {
            let map = site.source_map(stmt)?;
            // A change that the loop does not outlive is harmless.
            let goes_on =
                |node: Node| site.located(node).is_none_or(|it| map.is_in_round(it.1, stmt, body));
            (iterable, site.effects_where(body, goes_on))
        }
        StmtKind::Expr(expr) => {
            let ExprKind::Call(call) = &site.file[expr].kind else { return None };
            let [action] = *call.args else { return None };
            call.name.eq_ignore_ascii_case("foreach").then_some(())?;
            (call.receiver?, Effects::of_calling(&site.semantics, action.value))
        }
        _ => return None,
    };
    let drawn = Effects::of_drawing(&site.semantics, sequence).reads;
    let contents = drawn.keys().filter(|it| matches!(it, Location::Contents(_)));
    let conflict =
        effects.changes(site.project, contents).filter(|_| !tolerates_change(site, sequence))?;
    let (Conflict::Direct(at) | Conflict::Possible(at)) = conflict;
    Some(Change { sequence, at, is_seen: matches!(conflict, Conflict::Direct(_)) })
}

/// A copy, an array or a concurrent collection.
fn tolerates_change(site: &Site, sequence: ExprId) -> bool {
    let (project, class) = (site.project, site.semantics.class_of(sequence));
    let is_concurrent = |part: ExprId| {
        let Target::Field(field) = site.semantics.target(part) else { return false };
        let made = project[field].initializer.map(|it| &project.file(field.file)[it].kind);
        let made = if let Some(ExprKind::New(new)) = made { new.ty.as_ref() } else { None };
        let class =
            made.map_or(site.semantics.class_of(part), |ty| site.semantics.resolve(ty).class);
        project.has_trait(class, Trait::ThreadSafe)
    };
    let is_copy = match &site.file[site.file.peel(sequence)].kind {
        ExprKind::New(_) | ExprKind::Array { .. } => true,
        _ => site
            .semantics
            .library_member(sequence)
            .is_some_and(|it| it.has(restitch_analysis::Fact::Fresh)),
    };
    is_copy
        || class == site.semantics.basics().array
        || site.file.exprs_in(sequence).into_iter().any(is_concurrent)
}

pub(super) fn over_copy(site: &Site, change: &Change) -> Result<Fix, Declined> {
    let (sequence, mut patch) = (change.sequence, Patch::new(site));
    let (range, class) = (site.file.range(sequence), site.semantics.class_of(sequence));
    match site.file.language() {
        Language::Java => {
            let copy = match site.project.is_a(class, "java.util.Map") {
                true => "java.util.LinkedHashMap",
                false if site.project.is_a(class, "java.util.Collection") => "java.util.ArrayList",
                false => {
                    return Err(Declined::because(
                        "it is not known how to copy what the loop goes through",
                    ));
                }
            };
            if site.version() < 7 {
                return Err(Declined::because("a copy needs its type spelt out before Java 7"));
            }
            let copy = patch.spell_named(copy);
            patch.insert(range.start, &format!("new {copy}<>("));
            patch.insert(range.end, ")");
        }
        Language::CSharp => {
            let is_simple = matches!(
                site.file[sequence].kind,
                ExprKind::Local(_)
                    | ExprKind::Name(_)
                    | ExprKind::Member { .. }
                    | ExprKind::Call(_)
                    | ExprKind::Index { .. }
            );
            patch.import_namespace("System.Linq");
            patch.insert(range.start, if is_simple { "" } else { "(" });
            patch.insert(range.end, if is_simple { ".ToList()" } else { ").ToList()" });
        }
    }
    let changer = quote(site.file.source.slice(change.at));
    let doubt = match change.is_seen {
        true => format!("the loop no longer sees what {changer} adds or removes"),
        false => {
            format!("it helps if {changer} changed the collection, and not if another thread did")
        }
    };
    let title = format!("Go through a copy of {}", quote(site.file.text(sequence)));
    Ok(patch.finish(title, Safety::Review)?.requiring(Err(Unproven(doubt))))
}
