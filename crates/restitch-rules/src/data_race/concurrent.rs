//! Replaces a plain collection with a concurrent one, where each use is one step by itself.

use restitch_analysis::{Nature, Op, Role, State, Trait};
use restitch_core::{Language, TextRange, Unproven};
use restitch_ir::{ExprId, ExprKind, FieldDecl, Literal, New, StmtKind, TypeRef};

use super::proof::{self, declarations};
use super::{Attempt, Scene};
use crate::edit::Patch;
use crate::site::Site;

pub(super) fn replace_collection(scene: &Scene) -> Attempt {
    let (site, field) = (&scene.site, scene.field()?);
    let (State::Field(id), created) = (scene.race.state, field.initializer?) else { return None };
    let ExprKind::New(new) = &site.file[created].kind else { return None };
    let is_alone = scene.race.also.is_empty() && scene.race.nature == Nature::Container;
    if !is_alone
        || new.body.is_some()
        || !new.initializers.is_empty()
        || !is_used_in_single_steps(scene)
    {
        return None;
    }
    let uses = declarations::is_private(site.project, id)
        .and_then(|()| declarations::mentions(scene, id))
        .ok()?;
    if uses.iter().any(|it| it.method.file != site.method.file) {
        return None;
    }
    let mut patch = Patch::new(site);
    let caveat = match site.file.language() {
        Language::Java => in_java(scene, &mut patch, field, (created, new), &uses)?,
        Language::CSharp => in_csharp(scene, &mut patch, field, new, &uses)?,
    };
    let title = format!("Keep `{}` in a collection that threads can share", scene.name());
    Some(proof::finish(patch, title, Err(Unproven::because(caveat))))
}

/// No method needs the collection to stay as it was between two of its steps.
fn is_used_in_single_steps(scene: &Scene) -> bool {
    scene.unit.bodies.iter().all(|body| {
        let file = scene.site.project.file(body.method.file);
        let mut steps =
            body.accesses.iter().filter(|it| it.state == scene.race.state && it.contents);
        let Some(first) = steps.next() else { return true };
        let is_call = matches!(file[first.action].kind, ExprKind::Call(_));
        steps.next().is_none() && (first.op != Op::Update || is_call)
    })
}

fn in_java(
    scene: &Scene,
    patch: &mut Patch,
    field: &FieldDecl,
    (created, new): (ExprId, &New),
    uses: &[Site],
) -> Option<&'static str> {
    let made = new.ty.as_ref()?;
    let is = |name| scene.site.project.is_a(class_of(scene), name);
    let kind =
        ["java.util.Map", "java.util.Set", "java.util.List"].into_iter().find(|it| is(it))?;
    let is_single = |it: &Site| member_used(it).is_some_and(|name| is_kept(it, name));
    let is_concurrent = made.name == "HashMap"
        && uses.iter().all(|it| (is_single(it) || is_looped_over(it)) && stores_no_null(it));
    if !is_concurrent && !uses.iter().all(is_single) {
        return None;
    }
    let simple = kind.rsplit('.').next()?;
    if field.ty.name != simple {
        let declared = patch.spell_named(kind);
        patch.replace_range(name_of(&field.ty), &declared);
    }
    if is_concurrent {
        let name = patch.spell_named("java.util.concurrent.ConcurrentHashMap");
        patch.replace_range(name_of(made), &name);
        drop_import(scene, patch, "java.util.HashMap", 1 + usize::from(field.ty.name == made.name));
        return Some("a null key is now refused, and the entries may come in another order");
    }
    let (range, collections) =
        (scene.site.file.range(created), patch.spell_named("java.util.Collections"));
    patch.insert(range.start, &format!("{collections}.synchronized{simple}("));
    patch.insert(range.end, ")");
    Some("each call is now one step, but the code does not show that this is all it needs")
}

fn in_csharp(
    scene: &Scene,
    patch: &mut Patch,
    field: &FieldDecl,
    new: &New,
    uses: &[Site],
) -> Option<&'static str> {
    let file = scene.site.file;
    let is_comparer = |it: &restitch_ir::Arg| matches!(file[it.value].kind, ExprKind::Member { name, .. } if name != "Count" && name != "Length");
    let is_plain =
        scene.site.project.is_exactly(class_of(scene), "System.Collections.Generic.Dictionary");
    if !is_plain
        || field.ty.name != "Dictionary"
        || new.args.len() > 1
        || !new.args.iter().all(is_comparer)
        || new.ty.as_ref().is_some_and(|it| it.name != "Dictionary")
    {
        return None;
    }
    for used in uses.iter().filter(|it| !is_looped_over(it)) {
        let (name, outer) = (member_used(used)?, used.parent_expr(used.expr)?);
        match (name, &file[outer].kind) {
            ("Add", ExprKind::Call(call)) => patch.replace_range(call.name_range, "TryAdd"),
            ("Remove", ExprKind::Call(call)) => {
                patch.replace_range(call.name_range, "TryRemove");
                if let [key] = &*call.args {
                    (scene.site.version() >= 7)
                        .then(|| patch.insert(file.range(key.value).end, ", out _"))?;
                }
            }
            _ => is_kept(used, name).then_some(())?,
        }
    }
    let name = patch.spell_named("System.Collections.Concurrent.ConcurrentDictionary");
    std::iter::once(&field.ty)
        .chain(&new.ty)
        .for_each(|it| patch.replace_range(name_of(it), &name));
    Some("the entries may come in another order, and adding a key twice no longer throws")
}

fn class_of(scene: &Scene) -> restitch_analysis::Class {
    match scene.race.state {
        State::Field(id) => scene.site.project.field_type(id).class,
        State::Local(_, local) => scene.site.semantics.local_type(local).class,
    }
}

/// The member of the collection that this mention calls or reads.
fn member_used(used: &Site) -> Option<&'static str> {
    match &used.file[used.parent_expr(used.expr)?].kind {
        ExprKind::Call(call) if call.receiver == Some(used.expr) => Some(call.name.as_str()),
        ExprKind::Member { name, .. } => Some(name.as_str()),
        ExprKind::Index { object, .. } if *object == used.expr => Some("this[]"),
        _ => None,
    }
}

fn is_kept(used: &Site, member: &str) -> bool {
    used.project.library().lists(used.file.language(), Role::ConcurrentToo, member)
}

/// It is only walked or copied, whole or through a view.
fn is_looped_over(used: &Site) -> bool {
    let is_view = member_used(used)
        .is_some_and(|it| used.project.library().lists(used.file.language(), Role::LiveView, it));
    is_view
        || used.parent_expr(used.expr).is_none()
            && matches!(used.file[used.stmt].kind, StmtKind::ForEach { .. })
}

/// Java's concurrent maps refuse null.
fn stores_no_null(used: &Site) -> bool {
    let Some(ExprKind::Call(call)) = used.parent_expr(used.expr).map(|it| &used.file[it].kind)
    else {
        return true;
    };
    let is_never_null = |value: ExprId| match used.file[used.file.peel(value)].kind {
        ExprKind::Literal(literal) => literal != Literal::Null,
        ExprKind::New(_) | ExprKind::This(_) | ExprKind::Binary { .. } => true,
        _ => used.project.has_trait(used.semantics.class_of(value), Trait::Value),
    };
    !call.name.starts_with("put") || call.args.last().is_some_and(|it| is_never_null(it.value))
}

fn name_of(ty: &TypeRef) -> TextRange {
    TextRange::new(ty.range.start, ty.range.start + ty.name.len() as u32)
}

/// Drops the import of a class if the patch takes all its `mentions` away.
fn drop_import(scene: &Scene, patch: &mut Patch, qualified: &str, mentions: usize) {
    let (file, simple) = (scene.site.file, qualified.rsplit('.').next());
    let words = file.source.text().split(|it: char| !it.is_alphanumeric());
    if words.filter(|&it| Some(it) == simple).count() == mentions + 1 {
        file.imports.iter().filter(|it| it.path == qualified).for_each(|it| patch.drop_import(it));
    }
}
