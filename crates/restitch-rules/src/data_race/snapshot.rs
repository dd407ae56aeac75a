//! Reads under the lock, and leaves the code that uses the result outside it.

use restitch_analysis::{Fact, Mode, Nature, Type};
use restitch_core::{Declined, Fix, Unproven};
use restitch_ir::{ExprId, ExprKind, Node, StmtKind};

use super::proof::locks::{self, Entry};
use super::proof::{self, steps};
use super::spelling::Spelling;
use super::{Attempt, Scene};
use crate::edit::Patch;
use crate::site::Proof;

/// A loop over a guarded collection runs over a copy.
pub(super) fn copy_for_loop(scene: &Scene) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let mention = only_read(scene).filter(|_| scene.race.nature == Nature::Container)?;
    let whole = view_around(scene, mention).unwrap_or(mention);
    let is_iterated = match (&file[site.stmt].kind, site.parent_expr(whole)) {
        (StmtKind::ForEach { iterable, .. }, None) => file.peel(*iterable) == whole,
        (StmtKind::Expr(_), Some(parent)) => matches!(&file[parent].kind, ExprKind::Call(call)
            if call.receiver == Some(whole) && call.name.eq_ignore_ascii_case("foreach")),
        _ => false,
    };
    if !is_iterated {
        return None;
    }
    let mut patch = Patch::new(site);
    // The keys or values of a map make a list. Entries need a map, which compares keys its own way.
    let is_map = site.is_java()
        && site.project.is_a(site.semantics.class_of(mention), "java.util.Map")
        && (whole == mention || file.text(whole).contains("entrySet"));
    let is_by_identity =
        scene.field().is_some_and(|it| file.source.slice(it.range).contains("Identity"));
    // Entries of the copy no longer write through to the map.
    if is_map && is_by_identity || file.text(site.stmt).contains(".setValue(") {
        return None;
    }
    let copied = if is_map { mention } else { whole };
    let ty = site.semantics.type_of(copied);
    let args: Vec<Type> = if is_map {
        ty.args().to_vec()
    } else {
        vec![site.project.element_type(ty, file.language())]
    };
    let args: Vec<_> = args.iter().map(|arg| patch.spell(arg)).collect::<Option<_>>()?;
    let args = Some(args.join(", ")).filter(|args| !args.is_empty())?;
    let (declared, created) = match (site.is_java(), is_map) {
        (true, true) => ("java.util.Map", "java.util.LinkedHashMap"),
        (true, false) => ("java.util.List", "java.util.ArrayList"),
        (false, _) => ("System.Collections.Generic.List", "System.Collections.Generic.List"),
    };
    let declared = format!("{}<{args}>", patch.spell_named(declared));
    let inferred = if site.is_java() { "" } else { &args };
    let value = format!("new {}<{inferred}>({})", patch.spell_named(created), patch.code(copied));
    let name = patch.fresh_name(&["snapshot", "copy"]);
    let proof = steps::may_loop_over_copy(scene, whole).and_then(|()| locks::has_no_remark(scene));
    let title = format!("Copy `{}` under its lock, and run the loop outside", scene.name());
    Some(read_into(scene, patch, copied, [&declared, &name, &value], title, proof))
}

/// A single value is read into a variable first.
pub(super) fn read_first(scene: &Scene) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let mention = only_read(scene)?;
    let read = if scene.race.nature == Nature::Container {
        scene.action_of(scene.race.access)?
    } else {
        mention
    };
    let facts = site.semantics.library_member(read).map_or(&[][..], |member| &member.facts);
    let is_whole = scene.race.nature != Nature::Container
        || facts.contains(&Fact::Pure)
            && !facts.iter().any(|it| matches!(it, Fact::View(_)))
            && view_around(scene, mention).is_none()
            && !site
                .project
                .has_trait(site.semantics.class_of(read), restitch_analysis::Trait::Lazy);
    let is_first = site.runs_once(read)
        && site.evaluated_before(read).iter().all(|&it| site.is_effect_free(it));
    let declares =
        file.exprs_in(read).iter().any(|&it| matches!(file[it].kind, ExprKind::Declare(_)));
    if !is_whole
        || !is_first
        || declares
        || matches!(scene.race.nature, Nature::Array | Nature::Stateful)
    {
        return None;
    }
    let mut patch = Patch::new(site);
    let ty = match scene.field() {
        Some(field) if read == mention => patch.code_at(field.ty.range),
        _ => patch.spell(site.semantics.type_of(read))?,
    };
    let (name, value) = (patch.fresh_name(&["current", "seen"]), patch.code(read));
    let title = format!("Read `{}` under its lock, and use the value outside", scene.name());
    let proof = Err(Unproven::because("the value may be stale by the time that it is used"));
    Some(read_into(scene, patch, read, [&ty, &name, &value], title, proof))
}

fn read_into(
    scene: &Scene,
    mut patch: Patch,
    replaced: ExprId,
    [ty, name, value]: [&str; 3],
    title: String,
    proof: Proof,
) -> Result<Fix, Declined> {
    let (site, lock) = (&scene.site, scene.race.guard.map(|guard| guard.lock));
    let lock = lock.ok_or_else(|| Declined::because("no lock guards it"))?;
    let (header, trailer) = Spelling::of(scene, lock, Mode::Read, site.method)?.clauses(&patch);
    let locked = patch.layout.block(&header, &format!("{name} = {value};"));
    patch.insert_above(site.stmt, &format!("{ty} {name};\n{locked}{trailer}"))?;
    patch.replace(replaced, name);
    let entry = Entry {
        method: site.method,
        code: vec![replaced.into()],
        mode: Mode::Read,
        hoisted: Vec::new(),
        at: site.file.range(replaced),
    };
    proof::finish(patch, title, locks::may_take(scene, lock, &[entry])?.and(proof))
}

/// The site, if it is all that its method does with the state outside the lock, and only reads.
fn only_read(scene: &Scene) -> Option<ExprId> {
    let (site, lock) = (&scene.site, scene.race.guard?.lock);
    let touches = scene.unit.touches(scene.body()?, &scene.states());
    let mut outside = touches.iter().filter(|it| !it.2.iter().any(|held| held.lock == lock));
    let is_direct = scene.race.site == scene.race.access && site.method == scene.race.site.method;
    (is_direct && outside.all(|&(expr, is_write, _)| expr == site.expr && !is_write))
        .then_some(site.expr)
}

/// `map.values()` or `map.Keys` around the mention of a map.
fn view_around(scene: &Scene, mention: ExprId) -> Option<ExprId> {
    let Node::Expr(parent) = scene.site.parents.of(mention)? else { return None };
    let name = match &scene.site.file[parent].kind {
        ExprKind::Call(call) => call.name,
        ExprKind::Member { name, .. } => *name,
        _ => return None,
    };
    ["keySet", "values", "entrySet", "Keys", "Values"].contains(&name.as_str()).then_some(parent)
}
