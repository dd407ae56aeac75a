//! Every critical section of a lock, and whether there can be any that we do not see.

use restitch_analysis::{
    Class, Fact, FieldId, Held, Holder, Lock, MethodId, Operand, Project, Role, Semantics, Style,
    Target, Trait, TypeId,
};
use restitch_core::{Language, Unproven};
use restitch_ir::{Expr, ExprId, ExprKind, Modifiers, Node, StmtId, StmtKind};

use super::declarations::{self, mentions};
use super::footprint::{is_on_this, project_types};
use super::values::semantics_at;
use crate::data_race::Scene;
use crate::fault_text::quote;
use crate::site::{Proof, Site, prove};

pub(super) struct Section {
    pub method: MethodId,
    pub code: Vec<StmtId>,
    /// The lock is that of the method's own `this`, or static.
    pub is_own: bool,
}

/// Adds the sections of `lock` to `found`. Without a proof, there may be more.
pub(super) fn find(scene: &Scene, lock: Lock, found: &mut Vec<Section>) -> Proof {
    match lock.holder {
        Holder::Field(field) => of_field(scene, field, lock, found),
        Holder::This(_) | Holder::Class(_) => of_public_monitor(scene.site.project, lock, found),
        Holder::Captured(..) | Holder::Unshared | Holder::Unknown => {
            Err(Unproven::because("it is not known who else takes the lock"))
        }
    }
}

/// The lock is made for one private field, which is only ever locked and unlocked in pairs.
fn of_field(scene: &Scene, field: FieldId, lock: Lock, found: &mut Vec<Section>) -> Proof {
    let (mut fields, mut next) = (vec![field], 0);
    let (mut proof, mut released, mut paired) =
        (is_made_here(scene.site.project, field, lock), Vec::new(), Vec::new());
    while let Some(&current) = fields.get(next) {
        next += 1;
        proof = proof.and(declarations::is_private(scene.site.project, current));
        for site in mentions(scene, current)? {
            let whole = side_around(&site).unwrap_or(site.expr);
            let section = |code| Section {
                method: site.method,
                code,
                is_own: is_on_this(&site.semantics, site.expr),
            };
            let call = site.parent_expr(whole).filter(|_| lock.style != Style::Monitor);
            let alias = initialised_by(&site, whole).filter(|_| whole != site.expr);
            let guarded = call.and_then(|it| guarded_block(&site, it));
            match (&site.file[site.stmt].kind, guarded) {
                (&StmtKind::Lock { monitor, body }, _) if site.file.peel(monitor) == site.expr => {
                    found.extend((lock.style == Style::Monitor).then(|| section(vec![body])));
                }
                _ if alias.is_some() => fields.extend(alias),
                (StmtKind::Expr(_), _) if call.is_some_and(|it| releases(&site, it)) => {
                    released.push((site.method.file, site.stmt))
                }
                (StmtKind::Expr(_), Some((code, release))) => {
                    paired.push((site.method.file, release));
                    found.push(section(code));
                }

                _ if lock.style == Style::Monitor && declarations::stays_inside(&site) => {}
                _ => {
                    let (name, code) =
                        (site.project[current].name, quote(site.file.text(site.stmt)));
                    proof = proof.and(Err(Unproven::because(format!(
                        "{code} uses the lock `{name}` in a way that is not followed"
                    ))));
                }
            }
        }
    }
    released.sort_unstable();
    paired.sort_unstable();
    let name = scene.site.project[field].name;
    proof.and(prove(
        released == paired,
        format!("`{name}` is not always released where it was taken"),
    ))
}

fn is_made_here(project: &Project, field: FieldId, lock: Lock) -> Proof {
    let (file, decl) = (project.file(field.file), &project[field]);
    let is_plain = decl.initializer.is_some_and(|value| {
        let ExprKind::New(new) = &file[value].kind else { return false };
        let class = semantics_at(project, field.file, value).map(|it| it.class_of(value));
        // Further arguments give a mutex an owner, or a name by which other processes find it.
        let most = match (lock.style, file.language()) {
            (Style::Semaphore, _) => 2,
            (_, Language::Java) => 1,
            (_, Language::CSharp) => 0,
        };
        // A `Vector` or `Hashtable` takes its own monitor, and calls back under it.
        let is_library = matches!(class, Some(class @ Class::Library(_)) if {
            class == project.basics(file.language()).object
                || [Trait::Lock, Trait::Unsynchronized].iter().any(|&it| project.has_trait(class, it))
                || project.is_exactly(class, "System.Threading.Lock")
        });
        is_library && new.body.is_none() && new.args.len() <= most && new.args.iter().all(|it| matches!(file[it.value].kind, ExprKind::Literal(_)))
    });
    prove(
        is_plain,
        format!(
            "`{}` is not a plain lock made where it is declared, so other code may hold it",
            decl.name
        ),
    )
}

/// `lock.readLock()` around the mention of a read-write lock.
fn side_around(site: &Site) -> Option<ExprId> {
    let is_side = |&call: &ExprId| {
        site.semantics
            .library_member(call)
            .is_some_and(|it| it.has(Fact::Reader) || it.has(Fact::Writer))
    };
    site.parent_expr(site.expr).filter(is_side)
}

fn initialised_by(site: &Site, value: ExprId) -> Option<FieldId> {
    let (index, _) = site.file.fields.iter().find(|(_, it)| it.initializer == Some(value))?;
    Some(FieldId { file: site.method.file, index })
}

fn has_no_arguments(site: &Site, call: ExprId) -> bool {
    matches!(&site.file[call].kind, ExprKind::Call(call) if call.args.is_empty())
}

fn releases(site: &Site, call: ExprId) -> bool {
    site.semantics.library_member(call).is_some_and(|it| it.has(Fact::Unlocks(Operand::This)))
        && has_no_arguments(site, call)
}

/// For `take(); try { .. } finally { release(); }`, what runs in between, and the release.
fn guarded_block(site: &Site, call: ExprId) -> Option<(Vec<StmtId>, StmtId)> {
    Held::taken_by(&site.semantics, call).filter(|_| has_no_arguments(site, call))?;
    let (list, at) = site.siblings(site.stmt)?;
    let StmtKind::Try(parts) = &site.file[*list.get(at + 1)?].kind else { return None };
    let release = *site.statements(parts.finally?).first()?;
    let handlers = parts.catches.iter().map(|it| it.body);
    parts.resources.is_empty().then(|| (handlers.chain([parts.body]).collect(), release))
}

/// Anyone with a reference can lock an object or a class, so the whole project is searched.
fn of_public_monitor(project: &Project, lock: Lock, found: &mut Vec<Section>) -> Proof {
    let family: Vec<TypeId> =
        project.type_ids().filter(|&it| Holder::instance(project, it) == lock.holder).collect();
    let mut proof = Ok(());
    for &ty in &family {
        if let Some(above) = declarations::foreign_base(project, ty) {
            proof = proof.and(Err(Unproven::because(format!(
                "`{}` inherits from `{above}`, whose code may lock it too",
                project[ty].name
            ))));
        }
    }
    for ty in project.type_ids() {
        proof = proof.and(is_not_lent(project, ty, lock, &family));
    }
    for id in project.file_ids() {
        let file = project.file(id);
        for (index, decl) in file.methods.iter() {
            let method = MethodId { file: id, index };
            if Held::of_method(project, method).is_some_and(|held| held.lock == lock) {
                proof = proof.and(prove(
                    decl.body.is_some() && !decl.has_errors,
                    format!("the code of `{}` is not known", decl.name),
                ));
                found.push(Section { method, code: decl.body.into_iter().collect(), is_own: true });
            }
        }
        let blocks = file.stmts.iter().filter_map(|(_, stmt)| match stmt.kind {
            StmtKind::Lock { monitor, body } => Some((monitor, Node::Stmt(body))),
            _ => None,
        });
        let calls = file.exprs.iter().filter_map(|(call, expr)| match &expr.kind {
            ExprKind::Call(it) if takes_monitor(project, file.language(), it.name) => {
                Some((it.args.first()?.value, Node::Expr(call)))
            }
            _ => None,
        });
        for (monitor, code) in blocks.chain(calls) {
            let Some(semantics) = semantics_at(project, id, monitor) else { continue };
            let is_own = Held::of_monitor(&semantics, monitor).lock == lock;
            match code {
                _ if !is_own && !may_be(&semantics, monitor, lock, &family) => {}
                Node::Stmt(body) => {
                    found.push(Section { method: semantics.member, code: vec![body], is_own })
                }
                Node::Expr(call) if Held::taken_by(&semantics, call).is_none() => {}
                Node::Expr(call) => {
                    proof = proof.and(Err(Unproven::because(format!(
                        "{} may take the same lock, for a time that is not followed",
                        quote(file.text(call))
                    ))));
                }
            }
        }
    }
    proof
}

/// A `Reader` or `Writer` holds the monitor that its subclass `ty` gives it, while it calls that back.
fn is_not_lent(project: &Project, ty: TypeId, lock: Lock, family: &[TypeId]) -> Proof {
    let (id, part) = project[ty].parts[0];
    let file = project.file(id);
    let mut bases =
        project.lineage(Class::Project(ty)).iter().filter_map(|&it| project.class_name(it));
    let Some(base) =
        bases.find(|it| project.library().lists(file.language(), Role::LocksArgument, it))
    else {
        return Ok(());
    };
    let given = |expr: &Expr| match &expr.kind {
        ExprKind::New(new) if new.body == Some(part) => {
            new.args.iter().map(|it| it.value).collect()
        }
        _ if !file[part].range.contains(expr.range) => Vec::new(),
        ExprKind::ConstructorCall { args, .. } => args.iter().map(|it| it.value).collect(),
        &ExprKind::Assign { target, value, .. } => {
            let is_inherited = semantics_at(project, id, target)
                .is_some_and(|it| it.target(target) == Target::Unknown);
            Vec::from_iter(
                (is_inherited
                    && !matches!(file[target].kind, ExprKind::Local(_) | ExprKind::Index { .. }))
                .then_some(value),
            )
        }
        _ => Vec::new(),
    };
    let is_ours = |&value: &ExprId| {
        semantics_at(project, id, value).is_none_or(|it| {
            may_be(&it, value, lock, family) || Held::of_monitor(&it, value).lock == lock
        })
    };
    match file.exprs.iter().flat_map(|(_, it)| given(it)).find(is_ours) {
        Some(value) => Err(Unproven::because(format!(
            "a `{base}` locks {}, which may be the same object",
            quote(file.text(value))
        ))),
        None => Ok(()),
    }
}

fn takes_monitor(project: &Project, language: Language, name: restitch_ir::Name) -> bool {
    let library = project.library();
    let monitor = library.find(language, "System.Threading.Monitor".into());
    monitor.is_some_and(|it| {
        library
            .overloads(it, name)
            .iter()
            .any(|&id| library.member(id).has(Fact::Locks(Operand::Arg(0))))
    })
}

/// Whether the object `monitor` may be that of `lock`, which for an instance is one of `family`.
fn may_be(semantics: &Semantics, monitor: ExprId, lock: Lock, family: &[TypeId]) -> bool {
    let (project, monitor) = (semantics.project, semantics.file.peel(monitor));
    let is_made_apart = matches!(semantics.target(monitor), Target::Field(field) if {
        let (file, decl) = (project.file(field.file), &project[field]);
        let made = decl.initializer.filter(|&it| matches!(file[it].kind, ExprKind::New(_)));
        let class = made.and_then(|it| Some(semantics_at(project, field.file, it)?.class_of(it)));
        decl.modifiers.has(Modifiers::FINAL) && matches!(class, Some(Class::Library(_)))
    });
    let class = semantics.class_of(monitor);
    match (class, &semantics.file[monitor].kind) {
        _ if is_made_apart => false,
        (_, ExprKind::TypeOf(_)) => false,
        (Class::Unknown | Class::Variable(_) | Class::Compiled(_) | Class::Foreign(_), _) => true,
        _ if class == semantics.basics().object => true,
        _ if matches!(lock.holder, Holder::Class(_)) => {
            project.is_a(class, "java.lang.Class")
                || project.is_a(class, "System.Reflection.MemberInfo")
        }
        (Class::Project(id), _) => family
            .iter()
            .any(|&it| project_types(project, Class::Project(it)).any(|above| above == id)),
        (Class::Library(_), _) => {
            family.iter().any(|&it| project.is_subclass(Class::Project(it), class))
        }
    }
}
