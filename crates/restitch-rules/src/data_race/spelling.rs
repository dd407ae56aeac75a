//! How a lock of the class is taken and released in new code.

use restitch_analysis::{Class, FieldId, Holder, Lock, MethodId, Mode, Style, TypeId};
use restitch_core::Declined;
use restitch_ir::{ExprKind, Modifiers};

use super::Scene;
use crate::edit::Patch;

pub(super) enum Spelling {
    /// The keyword, and the object.
    Monitor(&'static str, String),
    /// Two statements.
    Explicit { take: String, release: String },
}

impl Spelling {
    pub(super) fn monitor(scene: &Scene, object: impl Into<String>) -> Self {
        Self::Monitor(if scene.site.is_java() { "synchronized" } else { "lock" }, object.into())
    }

    pub(super) fn of(
        scene: &Scene,
        lock: Lock,
        mode: Mode,
        method: MethodId,
    ) -> Result<Self, Declined> {
        let project = scene.site.project;
        let is_static = project[method].modifiers.has(Modifiers::STATIC);
        let object = match lock.holder {
            _ if is_static && !lock.is_static(project) => None,
            Holder::This(_) => instance(scene, lock.holder, method),
            Holder::Class(qualified) => {
                qualified.rsplit('.').next().and_then(|name| match scene.site.is_java() {
                    true => Some(format!("{name}.class")),
                    false => enclosing(scene, method)
                        .find(|&ty| {
                            project[ty].qualified == qualified
                                && project.type_decl(ty).type_params.is_empty()
                        })
                        .map(|_| format!("typeof({name})")),
                })
            }
            Holder::Field(field) => field_name(scene, field, method),
            Holder::Captured(_, local) => Some(scene.site.file[local].name.to_string()),
            Holder::Unshared | Holder::Unknown => None,
        };
        let object =
            object.ok_or_else(|| Declined::because("its lock cannot be named from there"))?;
        match (lock.style, lock.holder) {
            (Style::Monitor, _) => Ok(Self::monitor(scene, object)),
            (_, Holder::Field(field)) => explicit(scene, field, &object, lock, mode, method),
            _ => Err(unfamiliar()),
        }
    }

    /// What stands before the block, and after it.
    pub(super) fn clauses(&self, patch: &Patch) -> (String, String) {
        match self {
            Self::Monitor(keyword, object) => (patch.layout.header(keyword, object), String::new()),
            Self::Explicit { take, release } => {
                (format!("{take}\ntry"), patch.layout.clause("finally", release))
            }
        }
    }
}

fn explicit(
    scene: &Scene,
    field: FieldId,
    object: &str,
    lock: Lock,
    mode: Mode,
    method: MethodId,
) -> Result<Spelling, Declined> {
    let project = scene.site.project;
    let class = project.field_type(field).class;
    let is = |name| project.is_a(class, name);
    let calls = |object: &str, take: &str, release: &str| {
        Ok(Spelling::Explicit {
            take: format!("{object}.{take}();"),
            release: format!("{object}.{release}();"),
        })
    };
    match () {
        _ if is("java.util.concurrent.locks.Lock") => calls(object, "lock", "unlock"),
        _ if is("java.util.concurrent.locks.ReadWriteLock") => {
            calls(&side(scene, object, lock, mode, method), "lock", "unlock")
        }
        _ if is("java.util.concurrent.Semaphore") => {
            calls(object, "acquireUninterruptibly", "release")
        }
        _ if is("System.Threading.SemaphoreSlim")
            && project[method].modifiers.has(Modifiers::ASYNC) =>
        {
            let is_detached =
                scene.site.file.source.text().contains("WaitAsync().ConfigureAwait(false)");
            let ending = if is_detached { ".ConfigureAwait(false)" } else { "" };
            let take = format!("await {object}.WaitAsync(){ending};");
            Ok(Spelling::Explicit { take, release: format!("{object}.Release();") })
        }
        _ if is("System.Threading.SemaphoreSlim") => calls(object, "Wait", "Release"),
        _ if is("System.Threading.Semaphore") => calls(object, "WaitOne", "Release"),
        _ if is("System.Threading.Mutex") => calls(object, "WaitOne", "ReleaseMutex"),
        _ if is("System.Threading.ReaderWriterLockSlim") => match mode {
            Mode::Write => calls(object, "EnterWriteLock", "ExitWriteLock"),
            _ => calls(object, "EnterReadLock", "ExitReadLock"),
        },
        _ => Err(unfamiliar()),
    }
}

/// One side of a Java read-write lock: the field that the class keeps it in, or else the call.
pub(super) fn side(scene: &Scene, whole: &str, lock: Lock, mode: Mode, method: MethodId) -> String {
    let (project, file) = (scene.site.project, scene.site.file);
    let beside = scene.unit.bodies.iter().filter(|body| {
        body.method.file == method.file && project.owner_of(body.method) == project.owner_of(method)
    });
    let takings = beside.flat_map(|body| &body.takings);
    let kept =
        takings.filter(|it| (it.held.lock, it.held.mode) == (lock, mode)).find_map(|taking| {
            let ExprKind::Call(call) = &file[taking.expr?].kind else { return None };
            let receiver = call.receiver?;
            matches!(file[receiver].kind, ExprKind::Name(_) | ExprKind::Member { .. })
                .then(|| file.text(receiver))
        });
    let getter = if mode == Mode::Write { "writeLock" } else { "readLock" };
    kept.map_or_else(|| format!("{whole}.{getter}()"), str::to_owned)
}

fn instance(scene: &Scene, holder: Holder, method: MethodId) -> Option<String> {
    let project = scene.site.project;
    let mut types = enclosing(scene, method).enumerate();
    let (depth, ty) = types.find(|&(_, ty)| Holder::instance(project, ty) == holder)?;
    match depth {
        0 => Some("this".to_owned()),
        _ if scene.site.is_java() && !project[ty].name.is_empty() => {
            Some(format!("{}.this", project[ty].name))
        }
        _ => None,
    }
}

fn field_name(scene: &Scene, field: FieldId, method: MethodId) -> Option<String> {
    let (project, file) = (scene.site.project, scene.site.file);
    let (decl, owner) = (&project[field], project.owner_of_field(field));
    let is_static = decl.modifiers.has(Modifiers::STATIC);
    let is_inherited = |ty| {
        project.is_subclass(Class::Project(ty), Class::Project(owner))
            && !decl.modifiers.has(Modifiers::PRIVATE)
    };
    let Some(depth) = enclosing(scene, method).position(|ty| ty == owner || is_inherited(ty))
    else {
        let is_visible = is_static && !decl.modifiers.has(Modifiers::PRIVATE);
        return is_visible.then(|| format!("{}.{}", project[owner].qualified, decl.name));
    };
    let member = file[file.member_of(method.index)].range;
    let is_shadowed =
        file.locals.iter().any(|(_, it)| it.name == decl.name && member.contains(it.name_range));
    let is_habit = file.source.text().contains(&format!("(this.{})", decl.name))
        || file.source.text().contains(&format!("this.{}.", decl.name));
    match (is_static, is_shadowed) {
        (true, true) => Some(format!("{}.{}", project[owner].name, decl.name)),
        (false, _) if depth == 0 && (is_shadowed || is_habit) => {
            Some(format!("this.{}", decl.name))
        }
        (false, true) => None,
        _ => Some(decl.name.to_string()),
    }
}

fn enclosing<'a>(scene: &'a Scene, method: MethodId) -> impl Iterator<Item = TypeId> + 'a {
    let project = scene.site.project;
    std::iter::successors(Some(project.owner_of(method)), |&ty| project[ty].outer)
}

fn unfamiliar() -> Declined {
    Declined::because("no rewrite takes a lock of this type")
}
