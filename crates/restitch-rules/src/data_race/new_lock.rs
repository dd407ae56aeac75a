//! Gives state a lock where the class has none that will do.

use restitch_analysis::{Body, FileId, Holder, Lock, Nature, Op, RaceKind, State, Style, Target};
use restitch_core::{Declined, Fix, Unproven};
use restitch_ir::{ExprKind, FieldDecl, FieldKind, Modifiers, Name, TypeKind};

use super::proof::values::semantics_at;
use super::proof::{self, declarations, locks};
use super::region::Region;
use super::spelling::Spelling;
use super::{Attempt, Scene, declaration, guard};
use crate::edit::Patch;
use crate::site::Proof;

const SIGNALS: [&str; 6] = ["wait", "notify", "notifyAll", "Wait", "Pulse", "PulseAll"];

/// Makes the private lock that guards static state static too.
pub(super) fn make_static(scene: &Scene) -> Attempt {
    let (site, lock) = (&scene.site, scene.race.guard?.lock);
    let Holder::Field(id) = lock.holder else { return None };
    let field = &site.project[id];
    let is_created = field
        .initializer
        .is_some_and(|it| matches!(site.project.file(id.file)[it].kind, ExprKind::New(_)));
    let guards_more = !scene.unit.guarded_by(lock).is_empty();
    let is_movable = id.file == site.method.file
        && field.modifiers.has(Modifiers::PRIVATE)
        && field.modifiers.has(Modifiers::FINAL)
        && lock.style != Style::Semaphore
        || is_created && lock.style == Style::Semaphore && id.file == site.method.file;
    let text = site.file.source.text();
    let is_tied = [format!("this.{}", field.name), format!("{}.Dispose", field.name)]
        .iter()
        .any(|it| text.contains(it));
    let is_inner = site.file[field.owner].outer.is_some()
        && site.is_java()
        && !site.file[field.owner].modifiers.has(Modifiers::STATIC);
    if !is_created || !is_movable || guards_more || is_tied || is_inner {
        return None;
    }
    let mut patch = Patch::new(site);
    let fixed =
        declaration::modifier(scene, field, if site.is_java() { "final" } else { "readonly" });
    patch.insert(fixed.map_or(field.ty.range.start, |it| it.start), "static ");
    Some(regions(scene, Some(lock)).and_then(|regions| {
        for region in &regions {
            guard::enclose(scene, &mut patch, region, lock)?;
        }
        let entries: Vec<_> = regions.iter().map(|it| it.entry(scene)).collect();
        let users: Vec<_> = regions.iter().map(|it| it.method).collect();
        let proof = locks::may_take(scene, lock, &entries)?
            .and(declarations::may_redeclare(scene, id, true, &users)?)
            .and_then(|()| declarations::may_share(scene, id));
        let title = format!("Make the lock `{}` static, as `{}` is", field.name, scene.name());
        proof::finish(patch, title, proof)
    }))
}

/// Locks an object of its own wherever the class locks the state itself.
pub(super) fn replace_monitor(scene: &Scene) -> Attempt {
    let (site, field) = (&scene.site, scene.field()?);
    let State::Field(id) = scene.race.state else { return None };
    let signals = site.file.exprs.iter().any(
        |(_, it)| matches!(&it.kind, ExprKind::Call(call) if SIGNALS.contains(&call.name.as_str())),
    );
    let is_split = site.project[site.project.owner_of_field(id)].parts.len() > 1;
    if !field.modifiers.has(Modifiers::PRIVATE) || signals || is_split {
        return Some(Err(Declined::because("other code may lock the same object, or wait on it")));
    }
    let takings = scene.unit.bodies.iter().flat_map(|body| &body.takings);
    let own = takings.filter(|it| it.held.lock.holder == Holder::Field(id));
    let monitors: Vec<_> = own
        .map(|it| {
            it.expr.filter(|&expr| {
                !it.held.lock.foreign && site.file.text(expr).ends_with(scene.name())
            })
        })
        .collect::<Option<_>>()?;
    let mut patch = Patch::new(site);
    let is_static = field.modifiers.has(Modifiers::STATIC);
    Some(declare(scene, &mut patch, field, is_static).and_then(|name| {
        monitors.into_iter().for_each(|monitor| patch.replace(monitor, &name));
        proof::finish(
            patch,
            format!("Guard `{}` with a lock that stays", scene.name()),
            is_a_choice(scene),
        )
    }))
}

pub(super) fn add(scene: &Scene) -> Attempt {
    let uses = scene.unit.uses_of(scene.race.state);
    if scene.race.nature != Nature::Atomic && uses.iter().any(|it| it.access.atomic) {
        return Some(Err(Declined::because("no lock would keep out its `Interlocked` changes")));
    }
    Some(match scene.field() {
        Some(field) => add_for_field(scene, field),
        None => add_for_variable(scene),
    })
}

fn add_for_field(scene: &Scene, field: &FieldDecl) -> Result<Fix, Declined> {
    let (site, project) = (&scene.site, scene.site.project);
    let owner = project.type_id(site.method.file, field.owner);
    if let Some((name, user)) = scene.states().into_iter().find_map(|it| outside_user(scene, it)) {
        return Err(Declined::because(format!(
            "{user} uses `{name}` too, and would not take a new lock"
        )));
    }
    let is_overwritten = scene.unit.uses_of(scene.race.state).iter().all(|it| {
        let is_compound = it.access.contents
            || it.access.op != Op::Store
            || it.body.test_of(it.access).or(it.body.origin_of(it.access)).is_some();
        !it.access.is_write() || !is_compound
    });
    if is_overwritten
        && scene.race.kind == RaceKind::Unprotected
        && scene.race.nature != Nature::Stateful
    {
        return Err(Declined::because("each thread needs a value of its own, not a lock"));
    }
    let is_static = scene.states().iter().any(|state| state.has(project, Modifiers::STATIC));
    let holder = if is_static {
        Holder::Class(project[owner].qualified)
    } else {
        Holder::instance(project, owner)
    };
    let own = Lock { holder, style: Style::Monitor, foreign: false };
    let is_free = site.is_java()
        && !scene.race.locks.iter().any(|it| it.0 == own)
        && !project[owner].name.is_empty();
    let mut patch = Patch::new(site);
    let private = if is_free { None } else { Some(declare(scene, &mut patch, field, is_static)?) };
    for region in regions(scene, None)? {
        match &private {
            Some(name) => region.wrap(scene, &mut patch, &Spelling::monitor(scene, name))?,
            None => guard::enclose(scene, &mut patch, &region, own)?,
        }
    }
    proof::finish(patch, format!("Guard `{}` with a lock", scene.name()), is_a_choice(scene))
}

/// The name of `state`, and what may use it from outside its class.
fn outside_user(scene: &Scene, state: State) -> Option<(Name, String)> {
    let (project, State::Field(field)) = (scene.site.project, state) else { return None };
    let (name, parts) = (project[field].name, &project[project.owner_of_field(field)].parts);
    if project[field].modifiers.has(Modifiers::PRIVATE)
        && project[field].kind != FieldKind::Component
    {
        return None;
    }
    let names_it = |&id: &FileId| {
        let file = project.file(id);
        let is_inside =
            |range| parts.iter().any(|&(part, it)| part == id && file[it].range.contains(range));
        file.exprs.iter().any(|(expr, it)| {
            matches!(it.kind, ExprKind::Name(used) | ExprKind::Member { name: used, .. } if used == name)
                && !is_inside(it.range)
                && semantics_at(project, id, expr).is_none_or(|code| [Target::Field(field), Target::Unknown].contains(&code.target(expr)))
        })
    };
    match project.file_ids().find(names_it) {
        Some(id) => Some((name, format!("`{}`", project.file(id).path().rsplit('/').next()?))),
        None => (project[field].kind == FieldKind::Component)
            .then(|| (name, "the record's accessor".to_owned())),
    }
}

fn is_a_choice(scene: &Scene) -> Proof {
    Err(Unproven::because(format!(
        "the code does not show which lock should guard `{}`, or for how long",
        scene.name()
    )))
}

/// Declares a lock first in the class, where no initialiser can run before it.
fn declare(
    scene: &Scene,
    patch: &mut Patch,
    field: &FieldDecl,
    is_static: bool,
) -> Result<String, Declined> {
    let (site, source) = (&scene.site, &scene.site.file.source);
    let class = &site.file[field.owner];
    let rest = &source.text()[class.body_range.start as usize..];
    let opening = rest.lines().next().unwrap_or_default().trim_end_matches('\r');
    if class.kind != TypeKind::Class
        || class.is_record
        || opening.trim_end() != "{"
        || !is_static && declaration::is_serialized(scene, field)
    {
        return Err(Declined::because("its type has no place for a lock of its own"));
    }
    let stem = format!("{}Lock", field.name);
    let mut names =
        std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}{number}")));
    let name = names.find(|name| !source.text().contains(name)).unwrap_or(stem);
    let scope = if is_static { "static " } else { "" };
    let line = match site.is_java() {
        true => format!("private {scope}final Object {name} = new Object();"),
        false => format!("private {scope}readonly object {name} = new object();"),
    };
    let outer = source.indent_at(class.body_range.start);
    let indent = source
        .indent_at(field.range.start)
        .strip_prefix(outer)
        .unwrap_or(&patch.layout.unit)
        .to_owned();
    patch.insert(class.body_range.start + opening.len() as u32, &format!("\n{indent}{line}"));
    Ok(name)
}

/// For a variable that the threads of one call share.
fn add_for_variable(scene: &Scene) -> Result<Fix, Declined> {
    let site = &scene.site;
    let State::Local(_, local) = scene.race.state else {
        return Err(Declined::because("the field is declared in another file"));
    };
    let mut patch = Patch::new(site);
    let is_own_lock = scene.race.nature == Nature::Container && site.writes_of(local).is_empty();
    let name = match site.declaration_of(local) {
        Some(_) if is_own_lock => scene.name().to_owned(),
        Some((declaration, _)) => {
            let name = patch.fresh_name(&[&format!("{}Lock", scene.name())]);
            let line =
                if site.is_java() { "Object {} = new Object();" } else { "var {} = new object();" };
            patch.insert_after(declaration, &line.replace("{}", &name))?;
            name
        }
        None => {
            return Err(Declined::because("the caller may share the parameter with other code"));
        }
    };
    for region in regions(scene, None)? {
        region.wrap(scene, &mut patch, &Spelling::monitor(scene, &name))?;
    }
    proof::finish(patch, format!("Guard `{}` with a lock", scene.name()), is_a_choice(scene))
}

/// One for each body that uses the state. Reading a volatile or concurrent one needs no lock.
fn regions(scene: &Scene, lock: Option<Lock>) -> Result<Vec<Region>, Declined> {
    let states = scene.states();
    let reads_are_safe =
        matches!(scene.race.kind, RaceKind::CompoundUpdate | RaceKind::CheckThenAct);
    let uses: Vec<_> = states.iter().flat_map(|&state| scene.unit.uses_of(state)).collect();
    let needs_lock = |body: &&Body| {
        uses.iter().any(|it| {
            it.body.method == body.method
                && (it.access.is_write() || !reads_are_safe)
                && lock.is_none_or(|lock| !it.holds(lock))
        })
    };
    let mut regions: Vec<Region> = Vec::new();
    for body in scene.unit.bodies.iter().filter(needs_lock) {
        if body.method.file != scene.site.method.file {
            return Err(Declined::because("another part of the class uses the state too"));
        }
        regions.extend(Region::around(scene, body, &states, lock).transpose()?);
    }
    Ok(regions)
}
