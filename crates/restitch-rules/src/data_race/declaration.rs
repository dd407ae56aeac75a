//! Changes to the modifiers of a field or method.

use restitch_analysis::{Class, Hazard, Lock, Locking, Nature, Op, StallKind, State, Trait};
use restitch_core::{Declined, TextRange};
use restitch_ir::{FieldDecl, FieldKind, MethodDecl, Modifiers, TypeKind};
use restitch_syntax::tokens;

use super::proof::{self, declarations};
use super::{Attempt, Scene};
use crate::edit::Patch;
use crate::site::Proof;

/// The structs that C# lets be volatile.
const SMALL_VALUES: [&str; 9] =
    ["bool", "byte", "sbyte", "char", "short", "ushort", "int", "uint", "float"];

pub(super) fn make_volatile(scene: &Scene) -> Attempt {
    let mut patch = Patch::new(&scene.site);
    let title = format!("Make `{}` volatile", scene.name());
    Some(add_volatile(scene, &mut patch).and_then(|proof| proof::finish(patch, title, proof)))
}

/// A lone flag is only ever set and read, and no unlocked code ties it to other state.
pub(super) fn volatile_flag(scene: &Scene) -> Attempt {
    let field = scene.field()?;
    let is_boolean =
        ["boolean", "bool"].contains(&field.ty.name.as_str()) && field.ty.array_depth == 0;
    // A status is better read without a lock whose holder may be waiting.
    let uses = scene.unit.uses_of(scene.race.state);
    let is_only_replaced = match scene.race.nature {
        Nature::Container => uses.iter().all(|it| !it.access.contents),
        nature => nature == Nature::Value,
    };
    let is_status = is_only_replaced
        && scene.race.guard.is_some_and(|it| is_held_while_blocking(scene, it.lock));
    let is_flag = is_boolean || is_status;
    if !is_flag || !scene.race.also.is_empty() || field.modifiers.has(Modifiers::VOLATILE) {
        return None;
    }
    let is_lone = uses.iter().all(|used| {
        let others = || used.body.accesses.iter().filter(|it| it.expr != used.access.expr);
        let writes_more = others().any(|it| it.is_write());
        let is_tested_too =
            used.access.is_write() && others().any(|it| it.state == used.access.state);
        let is_set_twice = used.access.is_write()
            && others().any(|it| it.state == used.access.state && it.is_write());
        let is_locked = scene.race.guard.is_some_and(|guard| used.holds(guard.lock));
        !is_set_twice
            && (is_locked || used.access.op != Op::Update && !is_tested_too && !writes_more)
    });
    is_lone.then(|| make_volatile(scene)).flatten()
}

/// Whether a holder of `lock` may be waiting, perhaps for the very thread that is to take it.
fn is_held_while_blocking(scene: &Scene, lock: Lock) -> bool {
    let mut locking = Locking::new(scene.site.project);
    let mut hazards = scene.unit.bodies.iter().flat_map(|body| locking.hazards(body));
    hazards.any(|it| matches!(it.0, Hazard::Stalls { lock: held, kind: StallKind::Blocking, .. } if held == lock))
}

pub(super) fn add_volatile(scene: &Scene, patch: &mut Patch) -> Result<Proof, Declined> {
    let project = scene.site.project;
    let (Some(field), State::Field(id)) = (scene.field(), scene.race.state) else {
        return Err(Declined::because("it is not a field of this file"));
    };
    let class = project.field_type(id).class;
    let is_enum =
        matches!(class, Class::Project(ty) if project.type_decl(ty).kind == TypeKind::Enum);
    let is_reference =
        !project.has_trait(class, Trait::Value) && class != scene.site.semantics.basics().nullable;
    let is_small =
        SMALL_VALUES.contains(&field.ty.name.as_str()) || is_enum && !is_wide_enum(scene, class);
    let is_allowed = scene.site.is_java()
        || is_reference && !matches!(class, Class::Variable(_))
        || is_small && !field.ty.nullable;
    if field.kind != FieldKind::Field || field.modifiers.has(Modifiers::FINAL) || !is_allowed {
        return Err(Declined::because(format!("`{}` cannot be declared volatile", field.name)));
    }
    if field.modifiers.has(Modifiers::VOLATILE) {
        return Ok(Ok(()));
    }
    patch.insert(field.ty.range.start, "volatile ");
    Ok(declarations::may_be_volatile(scene, id))
}

fn is_wide_enum(scene: &Scene, class: Class) -> bool {
    let (project, Class::Project(ty)) = (scene.site.project, class) else { return false };
    let (file, decl) = (project.file(project[ty].parts[0].0), project.type_decl(ty));
    let header = file
        .source
        .slice(TextRange::new(decl.name_range.end, decl.body_range.start.max(decl.name_range.end)));
    header.contains("long") || header.contains("64")
}

pub(super) fn add_synchronized(scene: &Scene, patch: &mut Patch, method: &MethodDecl) {
    const EARLIER: [&str; 5] = ["public", "protected", "private", "static", "final"];
    let source = &scene.site.file.source;
    let header = TextRange::new(method.range.start, method.name_range.start);
    let words = tokens(source.language(), source.slice(header)).into_iter();
    let mut words =
        words.map(|it| TextRange::new(header.start + it.range.start, header.start + it.range.end));
    // An annotation after a modifier belongs to the type, and stays next to it.
    let mut has_modifier = false;
    let next = words.find(|&word| {
        let is_annotation = method.annotations.iter().any(|it| it.range.overlaps(word));
        let is_modifier = !is_annotation && EARLIER.contains(&source.slice(word));
        has_modifier |= is_modifier;
        !is_modifier && !patch.has_comment(word) && (has_modifier || !is_annotation)
    });
    patch.insert(next.map_or(header.start, |word| word.start), "synchronized ");
}

/// Where the modifier `word` stands in the declaration of `field`, with the space after it.
pub(super) fn modifier(scene: &Scene, field: &FieldDecl, word: &str) -> Option<TextRange> {
    let source = &scene.site.file.source;
    let head = TextRange::new(field.range.start, field.ty.range.start);
    let code = source.slice(head);
    let found = tokens(source.language(), code)
        .into_iter()
        .find(|it| &code[it.range.as_usize()] == word)?;
    let spaces = code[found.range.end as usize..].bytes().take_while(|&it| it == b' ').count();
    Some(TextRange::new(
        head.start + found.range.start,
        head.start + found.range.end + spaces as u32,
    ))
}

/// Whether a change of its fields would change what a serializer stores of the class.
pub(super) fn is_serialized(scene: &Scene, field: &FieldDecl) -> bool {
    let project = scene.site.project;
    let owner = Class::Project(project.type_id(scene.site.method.file, field.owner));
    let mut names = project.lineage(owner).iter().filter_map(|&class| project.class_name(class));
    !field.modifiers.has(Modifiers::STATIC)
        && (names.any(|name| {
            name.ends_with("Serializable") || name == "HttpServlet" || name == "Throwable"
        }) || scene.site.file[field.owner]
            .annotations
            .iter()
            .any(|it| it.name == "Serializable"))
}
