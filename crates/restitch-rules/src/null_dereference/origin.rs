//! Mends the null where it arises: a collection that its class never creates.

use restitch_analysis::{FieldId, Target, Trait};
use restitch_core::{Edit, Fix, Generator, Language, Safety};
use restitch_ir::{ExprKind, FieldKind, File, MethodKind, Modifiers, StmtKind};

use super::suspect::Suspect;
use super::usage::{last_name, link, null_test};
use super::words::WORDS;
use super::{maps, proof};
use crate::edit::Patch;
use crate::site::Site;

pub(super) fn create_collection(suspect: &Suspect) -> Option<Fix> {
    let (site, id) = (suspect.site, field_behind(suspect)?);
    let (field, home) = (&site.project[id], &**site.project.file(id.file));
    let ty = site.project.field_type(id);
    let is_collection = site.project.has_trait(ty.class, Trait::Container)
        || WORDS.collections.contains_key(field.ty.name.as_str());
    let is_plain = matches!(field.kind, FieldKind::Field | FieldKind::AutoProperty)
        && !field.modifiers.has(Modifiers::VOLATILE | Modifiers::STATIC)
        && field.initializer.is_none()
        // An annotation may have it injected, and `?` says that null is meant.
        && field.annotations.is_empty()
        && !field.ty.nullable
        && field.ty.array_depth == 0;
    (is_collection
        && is_plain
        && is_only_set_by_callers(home, field.name)
        && !is_expected_null(site, id, suspect))
    .then_some(())?;
    let edits = match home.language() {
        Language::Java => {
            let inside =
                home.exprs.iter().find(|it| home[field.owner].range.contains(it.1.range))?.0;
            let there = Site::at(site.analysis, id.file, inside, site.level).ok()?;
            let mut patch = Patch::new(&there);
            let creation = maps::empty_collection(&there, &mut patch, &ty)?;
            patch.insert(field.name_range.end, &format!(" = {creation}"));
            patch.edits().ok()?
        }
        // A class of properties has no body for a patch to start from, and needs no new import.
        Language::CSharp => {
            let (name, arguments) = home.source.slice(field.ty.range).split_once('<')?;
            let creation = format!(" = new {}<{arguments}()", maps::dotnet_class(name)?);
            vec![match field.kind {
                FieldKind::Field => Edit::insert(&home.source, field.name_range.end, creation),
                _ => Edit::insert(&home.source, field.range.end, creation + ";"),
            }]
        }
    };
    let fix = Fix::new(
        format!("Start `{}` empty", field.name),
        Safety::Review,
        Generator::Rewrite,
        edits,
    );
    Some(fix.ok()?.requiring(proof::choice(
        "the collection is empty until it is set, also when it is serialised",
    )))
}

/// The field that gives the value, directly or through a plain getter.
fn field_behind(suspect: &Suspect) -> Option<FieldId> {
    let project = suspect.site.project;
    match suspect.site.semantics.target(suspect.origin) {
        Target::Field(field) => Some(field),
        Target::Method(getter) if project.overriders(getter).is_empty() => {
            let home = project.file(getter.file);
            let StmtKind::Block(list) = &home[project[getter].body?].kind else { return None };
            let [only] = list[..] else { return None };
            let StmtKind::Return(Some(result)) = home[only].kind else { return None };
            let is_own =
                link(home, result).is_none_or(|it| matches!(home[it.0].kind, ExprKind::This(None)));
            project
                .field_named(project.owner_of(getter), last_name(home, result).filter(|_| is_own)?)
        }
        _ => None,
    }
}

/// Whether its class assigns the field nowhere but in a setter. Else the null comes of an order of calls.
fn is_only_set_by_callers(home: &File, name: restitch_ir::Name) -> bool {
    home.exprs.iter().all(|(_, expr)| {
        let ExprKind::Assign { target, value, .. } = expr.kind else { return true };
        let is_setter = home.method_at(expr.range).is_some_and(|it| {
            home[it].kind == MethodKind::Method
                && home[it].params.len() == 1
                && matches!(home[value].kind, ExprKind::Local(_))
        });
        last_name(home, target) != Some(name)
            || matches!(home[target].kind, ExprKind::Local(_))
            || is_setter
    })
}

/// Code that tests the field gives null a meaning, which an empty collection would take away.
fn is_expected_null(site: &Site, field: FieldId, suspect: &Suspect) -> bool {
    let names = [Some(site.project[field].name), last_name(suspect.file, suspect.origin)];
    let is_test = |it: &Site| {
        let is_ours = it.semantics.target(it.expr) == Target::Field(field)
            || it.semantics.target(it.expr) == site.semantics.target(suspect.origin);
        let kept = super::siblings::variable_of(it, it.expr)
            .map_or(vec![it.expr], |local| it.uses_of(local));
        let tests = |&read: &_| {
            let outer = it.parent_expr(read);
            outer.is_some_and(|outer| {
                null_test(it, outer).is_some()
                    || super::nullable::Value::new(it, read).is_lenient(outer)
            })
        };
        is_ours && kept.iter().any(tests)
    };
    names
        .into_iter()
        .flatten()
        .any(|name| site.mentions(name).is_none_or(|all| all.iter().any(is_test)))
}
