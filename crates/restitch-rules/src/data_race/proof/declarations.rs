//! Whether anything outside a class can tell that one of its fields was declared anew.

use restitch_analysis::{
    Class, FieldId, FileId, MethodId, Project, Role, Semantics, Target, Trait, TypeId,
};
use restitch_core::{Declined, Language, TextRange, Unproven};
use restitch_ir::{
    Annotation, ExprId, ExprKind, FieldKind, Literal, MethodKind, Modifiers, Name, Node, StmtKind,
    TypeKind,
};

use super::footprint::{Footprint, project_types};
use super::values::{is_live_view, is_plain, origins, semantics_at};
use crate::data_race::{Scene, declaration};
use crate::fault_text::quote;
use crate::site::{Proof, Site, prove};

/// A field that is named more often is not followed.
const MAX_MENTIONS: usize = 200;

/// Java derives the default `serialVersionUID` from the modifiers of fields and methods.
pub(in crate::data_race) fn may_change_modifiers(project: &Project, owner: TypeId) -> Proof {
    let is_derived = match language_of(project, owner) {
        Language::Java => {
            let version = project
                .field_named(owner, "serialVersionUID".into())
                .map(|it| project[it].modifiers);
            !version.is_some_and(|it| it.has(Modifiers::STATIC) && it.has(Modifiers::FINAL))
        }
        Language::CSharp => false,
    };
    match foreign_supertype(project, owner).filter(|_| is_derived) {
        Some(above) => Err(Unproven::because(format!(
            "as a `{above}`, `{}` may be serialised, and a new modifier changes its `serialVersionUID`",
            project[owner].name
        ))),
        None => Ok(()),
    }
}

/// Only the code of its class sees the type of `field`, and whether each instance has its own.
pub(in crate::data_race) fn may_redeclare(
    scene: &Scene,
    field: FieldId,
    is_static: bool,
    users: &[MethodId],
) -> Result<Proof, Declined> {
    let project = scene.site.project;
    let (name, owner) = (project[field].name, project.owner_of_field(field));
    let family = project
        .type_ids()
        .filter(|&it| project.is_subclass(Class::Project(it), Class::Project(owner)));
    let family: Vec<_> = family.collect();
    let mut instances = family.iter().filter(|_| !project[field].modifiers.has(Modifiers::STATIC));
    match instances.find_map(|&ty| Some((ty, foreign_supertype(project, ty)?))) {
        Some((_, above)) if above == "Cloneable" => {
            Err(Declined::because(format!("a clone would share `{name}` with its original")))
        }
        Some((ty, above)) => Ok(Err(Unproven::because(format!(
            "as a `{above}`, `{}` may be copied or serialised with `{name}`",
            project[ty].name
        )))),
        None => Ok(is_hidden(project, field, &family)
            .and_then(|()| is_set_before_use(scene, field, is_static, users))),
    }
}

fn is_hidden(project: &Project, field: FieldId, family: &[TypeId]) -> Proof {
    let (name, owner) = (project[field].name, project.owner_of_field(field));
    may_change_modifiers(project, owner)?;
    has_no_annotation(
        project,
        owner,
        &format!("may generate code that uses `{name}`, or read it"),
    )?;
    prove(!project.type_decl(owner).is_record, format!("a record compares and prints `{name}`"))?;
    is_private(project, field)?;
    is_not_reflected(project, family, name)
}

/// Java's `volatile` is no part of a field's signature, so only the serial form can tell. In C# it
/// is.
pub(in crate::data_race) fn may_be_volatile(scene: &Scene, field: FieldId) -> Proof {
    let (project, decl) = (scene.site.project, &scene.site.project[field]);
    match project.file(field.file).language() {
        Language::Java => {
            let is_left_out = decl.modifiers.has(Modifiers::PRIVATE)
                && (decl.modifiers.has(Modifiers::STATIC)
                    || declaration::modifier(scene, decl, "transient").is_some());
            match is_left_out {
                true => Ok(()),
                false => may_change_modifiers(project, project.owner_of_field(field)),
            }
        }
        Language::CSharp => prove(
            !decl.modifiers.has(Modifiers::PUBLIC | Modifiers::PROTECTED),
            format!("assemblies that use `{}` have to be compiled again", decl.name),
        ),
    }
}

/// All that the project does with the private collection in `field`, none of which hands it out.
pub(super) fn uses_of_collection<'a>(
    scene: &Scene<'a>,
    field: FieldId,
) -> Result<Vec<Site<'a>>, Unproven> {
    is_private(scene.site.project, field)?;
    let uses = mentions(scene, field)?;
    let is_at_fault =
        |it: &Site| (it.method.file, it.expr) == (scene.site.method.file, scene.site.expr);
    match uses.iter().find(|it| !is_at_fault(it) && !stays_inside(it)) {
        Some(it) => Err(Unproven::because(format!(
            "{} lets other code change `{}`",
            quote(it.file.text(it.stmt)),
            scene.name()
        ))),
        None => Ok(uses),
    }
}

/// The field is only a lock, and is not reached through an object, which C# forbids for a static one.
pub(in crate::data_race) fn may_share(scene: &Scene, field: FieldId) -> Proof {
    let (project, decl) = (scene.site.project, &scene.site.project[field]);
    let made =
        decl.initializer.and_then(|it| Some(semantics_at(project, field.file, it)?.class_of(it)));
    prove(
        !made.is_some_and(|it| project.has_trait(it, Trait::Unsynchronized)),
        format!("`{}` also holds data of each instance", decl.name),
    )?;
    let is_bare =
        mentions(scene, field)?.iter().all(|it| matches!(it.file[it.expr].kind, ExprKind::Name(_)));
    prove(is_bare, format!("`{}` is used through an object", scene.site.project[field].name))
}

/// All that names the field is code that has been read.
pub(in crate::data_race) fn is_private(project: &Project, field: FieldId) -> Proof {
    let (decl, owner) = (&project[field], project.owner_of_field(field));
    let name = decl.name;
    prove(
        decl.modifiers.has(Modifiers::PRIVATE) && decl.kind == FieldKind::Field,
        format!("code outside the class can use `{name}`"),
    )?;
    if let Some(annotation) = foreign_annotation(project, field.file, &decl.annotations) {
        return Err(Unproven::because(format!("`@{annotation}` lets other code use `{name}`")));
    }
    for &(id, _) in &project[owner].parts {
        let file = project.file(id);
        let is_hidden = !file.syntax_errors.is_empty()
            || file.inactive.iter().any(|&it| file.source.slice(it).contains(name.as_str()));
        prove(!is_hidden, format!("code that was not read may use `{name}`"))?;
        let mut annotations = file.methods.iter().flat_map(|(_, it)| &it.annotations);
        let names_it = |it: &&Annotation| {
            file.source.slice(it.arguments).contains(&format!("\"{name}\""))
                && !project.library().lists_annotation(file.language(), Role::Transparent, it)
        };
        if let Some(annotation) = annotations.find(names_it) {
            return Err(Unproven::because(format!("`@{}` uses `{name}`", annotation.name)));
        }
    }
    Ok(())
}

/// Each place that names the private `field`, but for its own initialiser.
pub(in crate::data_race) fn mentions<'a>(
    scene: &Scene<'a>,
    field: FieldId,
) -> Result<Vec<Site<'a>>, Unproven> {
    let (site, decl) = (&scene.site, &scene.site.project[field]);
    let mut found = Vec::new();
    let mut files: Vec<_> =
        site.project[site.project.owner_of_field(field)].parts.iter().map(|it| it.0).collect();
    files.dedup();
    for id in files {
        for (expr, it) in site.project.file(id).exprs.iter() {
            let is_named = matches!(it.kind, ExprKind::Name(name) | ExprKind::Member { name, .. } if name == decl.name);
            if !is_named || id == field.file && it.range == decl.name_range {
                continue;
            }
            prove(
                found.len() < MAX_MENTIONS,
                format!("`{}` is used in more than {MAX_MENTIONS} places", decl.name),
            )?;
            let mention = Site::at(site.analysis, id, expr, site.level).map_err(|_| {
                Unproven::because(format!("a use of `{}` cannot be read", decl.name))
            })?;
            if [Target::Field(field), Target::Unknown].contains(&mention.semantics.target(expr)) {
                found.push(mention);
            }
        }
    }
    Ok(found)
}

/// Whether this mention of a collection hands nobody a reference to it, or a view of it.
pub(super) fn stays_inside(site: &Site) -> bool {
    let (file, semantics, project) = (site.file, &site.semantics, site.project);
    let is_iterated = |it| matches!(file[site.stmt].kind, StmtKind::ForEach { iterable, .. } if file.peel(iterable) == it);
    let Some(parent) = site.parent_expr(site.expr) else { return is_iterated(site.expr) };
    let is_collection = project.has_trait(semantics.class_of(site.expr), Trait::Container);
    let is_shallow = |name: &str| project.library().lists(file.language(), Role::Shallow, name);
    let gives_plain = || is_plain(semantics, semantics.type_of(parent));
    is_collection
        && match &file[parent].kind {
            _ if is_live_view(semantics, parent) => is_iterated(parent),
            ExprKind::Index { object, .. } => *object == site.expr,
            ExprKind::Member { name, .. } => is_shallow(name),
            ExprKind::Call(call) => {
                call.receiver == Some(site.expr) && (is_shallow(&call.name) || gives_plain())
            }
            ExprKind::New(_) => {
                origins(semantics, parent).is_some()
                    && project.has_trait(semantics.class_of(parent), Trait::Positional)
            }
            _ => false,
        }
}

/// The initialiser of `field` has run before anything uses the field, or calls one of `users`.
pub(super) fn is_set_before_use(
    scene: &Scene,
    field: FieldId,
    is_static: bool,
    users: &[MethodId],
) -> Proof {
    let project = scene.site.project;
    let (decl, owner) = (&project[field], project.owner_of_field(field));
    let (name, kind, language) =
        (decl.name, project.type_decl(owner).kind, language_of(project, owner));
    let early = format!("code may run before `{name}` is set");
    prove(kind == TypeKind::Class || kind == TypeKind::Enum && !is_static, early.as_str())?;
    if !is_static {
        let head = TextRange::new(decl.range.start, decl.ty.range.start);
        let is_transient = project.file(field.file).source.slice(head).contains("transient");
        prove(!is_transient, format!("`{name}` is null in a deserialised object"))?;
        match language {
            // Its initialisers cannot use `this`, and run before those of a base class.
            Language::CSharp => {
                return has_no_annotation(
                    project,
                    owner,
                    &format!("may create it without setting `{name}`"),
                );
            }
            Language::Java => {
                let above = foreign_base(project, owner);
                prove(
                    above.is_none(),
                    format!("{early}, from the constructor of `{}`", above.unwrap_or_default()),
                )?;
            }
        }
    }
    let members =
        project_types(project, Class::Project(owner)).flat_map(|it| project.methods_of(it));
    for method in members.filter(|&it| project[it].modifiers.has(Modifiers::STATIC) == is_static) {
        let is_inherited = project.owner_of(method) != owner;
        let runs_earlier = match project[method].kind {
            MethodKind::Constructor => is_inherited,
            MethodKind::Initializer => {
                is_inherited
                    || method.file != field.file
                    || project[method].range.end <= decl.name_range.start
            }
            _ => false,
        };
        let Some(body) = project[method].body.filter(|_| runs_earlier) else { continue };
        let semantics = Semantics::of(project, method);
        if semantics.file.exprs_in(body).into_iter().any(|it| {
            semantics.target(it) == Target::Field(field) || leads_into_project(&semantics, it)
        }) {
            let footprint = Footprint::of(&semantics, [body]);
            footprint
                .is_known(&format!("before `{name}` is set, an initialiser or constructor"))?;
            let is_used = footprint.fields.contains(&field)
                || footprint.reached.iter().any(|it| users.contains(&it.0));
            prove(
                !is_used,
                format!("an initialiser or constructor would use `{name}` before it is set"),
            )?;
        }
    }
    Ok(())
}

/// A supertype of `ty` whose code is not known.
pub(super) fn foreign_base(project: &Project, ty: TypeId) -> Option<Name> {
    supertype_without(project, ty, &[Role::Transparent, Role::Marker])
}

/// The same, or one that lets other code copy or store the object.
fn foreign_supertype(project: &Project, ty: TypeId) -> Option<Name> {
    supertype_without(project, ty, &[Role::Transparent])
}

fn supertype_without(project: &Project, ty: TypeId, roles: &[Role]) -> Option<Name> {
    let language = language_of(project, ty);
    let is_foreign = |&&class: &&Class| {
        !matches!(class, Class::Project(_)) && class != project.basics(language).object
    };
    let names = project
        .lineage(Class::Project(ty))
        .iter()
        .filter(is_foreign)
        .map(|&it| project.class_name(it).unwrap_or_default());
    let mut simple = names.map(|name| Name::from(name.rsplit('.').next().unwrap_or_default()));
    simple.find(|name| !roles.iter().any(|&it| project.library().lists(language, it, name)))
}

/// An annotation that a processor, a proxy or a serialiser may act on.
pub(in crate::data_race) fn foreign_annotation(
    project: &Project,
    file: FileId,
    given: &[Annotation],
) -> Option<Name> {
    let language = project.file(file).language();
    given
        .iter()
        .find(|it| !project.library().lists_annotation(language, Role::Transparent, it))
        .map(|it| it.name)
}

fn has_no_annotation(project: &Project, ty: TypeId, effect: &str) -> Proof {
    let found = project[ty].parts.iter().find_map(|&(file, part)| {
        foreign_annotation(project, file, &project.file(file)[part].annotations)
    });
    found.map_or(Ok(()), |name| {
        Err(Unproven::because(format!("`@{name}` on `{}` {effect}", project[ty].name)))
    })
}

/// The project neither reflects on fields, nor names this one in a string, nor hands an object of
/// `family` to code that it does not have.
fn is_not_reflected(project: &Project, family: &[TypeId], name: Name) -> Proof {
    let quoted = format!("\"{name}\"");
    for id in project.file_ids() {
        let file = project.file(id);
        let knows_class =
            family.iter().any(|&it| file.source.text().contains(project[it].name.as_str()));
        let is_given_away = |expr: ExprId, args: &[restitch_ir::Arg]| {
            let semantics = (knows_class && !args.is_empty())
                .then(|| semantics_at(project, id, expr))
                .flatten();
            semantics.is_some_and(|it| {
                let is_ours = |class| matches!(class, Class::Project(ty) if family.contains(&ty));
                let is_passed = |ty: &restitch_analysis::Type| {
                    is_ours(ty.class) || ty.args().iter().any(|arg| is_ours(arg.class))
                };
                it.target(expr) == Target::Unknown
                    && args.iter().any(|arg| is_passed(it.type_of(arg.value)))
            })
        };
        for (expr, it) in file.exprs.iter() {
            let may_reflect = match &it.kind {
                ExprKind::Literal(Literal::String) => knows_class && file.text(expr) == quoted,
                ExprKind::Call(call) => {
                    project.library().lists(file.language(), Role::Reflects, &call.name)
                        || is_given_away(expr, &call.args)
                }
                _ => false,
            };
            if may_reflect {
                return Err(Unproven::because(format!(
                    "{} may reach `{name}` by reflection",
                    quote(file.text(Node::Expr(expr)))
                )));
            }
        }
    }
    Ok(())
}

/// Whether `expr` runs code of the project, or gives other code the means to.
fn leads_into_project(semantics: &Semantics, expr: ExprId) -> bool {
    let project = semantics.project;
    match (&semantics.file[expr].kind, semantics.target(expr)) {
        (ExprKind::ConstructorCall { .. }, _) => false,
        (ExprKind::This(_) | ExprKind::Lambda(_) | ExprKind::MethodRef { .. }, _) => true,
        (_, Target::Method(_) | Target::Extension(_)) => true,
        (_, Target::Field(field)) => {
            project[field].kind == FieldKind::Property
                || project.owner_of_field(field) != semantics.owner
        }
        (ExprKind::New(new), _) => {
            new.body.is_some() || matches!(semantics.class_of(expr), Class::Project(_))
        }
        (ExprKind::Call(call), Target::Unknown) => {
            call.receiver.is_none_or(|it| matches!(semantics.class_of(it), Class::Project(_)))
        }
        _ => false,
    }
}

fn language_of(project: &Project, ty: TypeId) -> Language {
    project.file(project[ty].parts[0].0).language()
}
