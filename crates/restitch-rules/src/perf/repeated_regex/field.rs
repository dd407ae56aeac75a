//! Moves a constant pattern to a static field.

use restitch_analysis::{Class, Target};
use restitch_core::{Declined, Fix};
use restitch_ir::{ExprId, ExprKind, File, MethodDecl, MethodKind, Modifiers, TypeDecl, TypeKind};

use super::{Compilation, is_candidate};
use crate::edit::Patch;
use crate::perf::proof::{Proof, finish, prove};
use crate::perf::{Spot, require, shapes};

pub(super) fn hoist(compilation: &Compilation) -> Result<Fix, Declined> {
    let (spot, file) = (compilation.spot, compilation.spot.file);
    let member = &file[spot.semantics.member.index];
    let owner = &file[member.owner];
    require(member.kind != MethodKind::Initializer, "it stands in an initialiser")?;
    let takes_statics =
        spot.pick(owner.outer.is_none() || owner.modifiers.has(Modifiers::STATIC), true);
    let is_plain_class = matches!(owner.kind, TypeKind::Class | TypeKind::Struct)
        && owner.declared_in.is_none()
        && !owner.modifiers.has(Modifiers::PARTIAL)
        && file.source.slice(owner.body_range).starts_with('{')
        && file.source.slice(owner.body_range).contains('\n');
    require(takes_statics && is_plain_class, "its type has no place for a static field")?;
    require(!spot.is_caught(spot.expr), "a bad pattern would no longer throw where it is caught")?;
    let at = position(compilation, owner)?;
    let mut patch = Patch::new(spot);
    let name = field_name(compilation);
    let (class, code) = (compilation.class(&mut patch), compilation.code(&mut patch));
    let declaration =
        format!("private static {} {class} {name} = {code};", spot.pick("final", "readonly"));
    let next_line = file.source.text()[at as usize..].lines().nth(1).unwrap_or_default();
    let is_first = file.source.line_of(at) == file.source.line_of(owner.body_range.start);
    let gap = if is_first && !next_line.trim().is_empty() { "\n" } else { "" };
    let declaration = if is_first { patch.layout.indent(&declaration) } else { declaration };
    patch.insert(at, &format!("\n{declaration}{gap}"));
    match compilation.variable() {
        Some(local) => {
            patch.delete(spot.stmt);
            spot.uses_of(local).into_iter().for_each(|it| patch.replace(it, &name));
        }
        None => compilation.use_compiled(&mut patch, &name),
    }
    let proof = compilation
        .is_valid()
        .and(compilation.is_only_matched_with())
        .and(prove(
            !compilation.takes_culture(),
            "the field would ignore case by the culture of whichever thread came first",
        ))
        .and(takes_initializer(spot, at));
    finish(patch, format!("Compile the regular expression once, in `{name}`"), proof)
}

/// A static initialiser at `at` runs before its class is used, and sets nothing else going.
fn takes_initializer(spot: &Spot, at: u32) -> Proof {
    let (project, owner) = (spot.project, spot.semantics.owner);
    let runs_later = |method| {
        spot.dialect().initializes_eagerly
            && project.owner_of(method) == owner
            && project[method].range.start >= at
    };
    if let Some(method) = project.initializers_with_code(owner).find(|&it| !runs_later(it)) {
        let class = project[project.owner_of(method)].name;
        return prove(
            false,
            format!(
                "a static initialiser of `{class}` runs code, and could run before the field is set or because of it"
            ),
        );
    }
    let may_be_serializable = spot.pick(!project.is_fully_known(Class::Project(owner)), false);
    let has_version = project.field_named(owner, "serialVersionUID".into()).is_some();
    prove(
        !may_be_serializable || has_version,
        "its class may be serializable, and a static initialiser changes its serial version",
    )
}

/// The end of the line after which the field goes: the first of its class, or that of the last
/// constant that it reads. No static initialiser before it may run code that needs it.
fn position(compilation: &Compilation, owner: &TypeDecl) -> Result<u32, Declined> {
    let (spot, file) = (compilation.spot, compilation.spot.file);
    let mut at = owner.body_range.start + 1;
    for input in compilation.inputs.iter().flat_map(|&it| file.exprs_in(it)) {
        if let Target::Field(field) = spot.semantics.target(input)
            && field.file == spot.method.file
            && owner.fields.contains(&field.index)
        {
            at = at.max(file[field.index].range.end);
        }
    }
    let runs_code = |method: &MethodDecl| {
        let mut steps = method.body.into_iter().flat_map(|body| file.exprs_in(body));
        steps.any(|it| match &file[it].kind {
            ExprKind::Call(call) => {
                call.receiver.is_none_or(|it| file.text(it) == owner.name.as_str())
            }
            ExprKind::New(new) => new.ty.as_ref().is_none_or(|ty| ty.name == owner.name),
            _ => false,
        })
    };
    let mut earlier = owner.methods.iter().map(|&it| &file[it]).filter(|it| {
        it.kind == MethodKind::Initializer
            && it.modifiers.has(Modifiers::STATIC)
            && it.range.start < at
    });
    require(!earlier.any(runs_code), "a static initialiser could use the field before it is set")?;
    let rest = file.source.text()[at as usize..].lines().next().unwrap_or_default();
    require(
        rest.trim().is_empty() || rest.trim().starts_with("//"),
        "its type has no free line for a field",
    )?;
    Ok(at + rest.len() as u32)
}

/// Patches to one class are made side by side, so each skips the names that earlier ones may take.
fn field_name(compilation: &Compilation) -> String {
    let (spot, file) = (compilation.spot, compilation.spot.file);
    let own = stem(spot, spot.expr);
    let start = file.range(spot.expr).start;
    let earlier = file.exprs.iter().filter(|&(id, it)| {
        it.range.start < start && is_candidate(file, id) && stem(spot, id) == own
    });
    let numbered =
        (1..).map(|number| if number == 1 { own.clone() } else { format!("{own}{number}") });
    // It would hide that field from a subclass.
    let is_inherited = |name: &str| {
        let mut family = spot.project.family(spot.semantics.owner).into_iter();
        family.any(|it| spot.project.field_named(it, name.into()).is_some())
    };
    let mut free = numbered.filter(|name| !is_used(file, name) && !is_inherited(name));
    free.nth(earlier.count()).unwrap_or_default()
}

/// Named after its variable if that says anything, else after its method.
fn stem(spot: &Spot, expr: ExprId) -> String {
    let (file, noun) = (spot.file, spot.pick("Pattern", "Regex"));
    let variable = spot.declared_by(expr).map(|it| file[it].name.as_str());
    let telling = variable.filter(|it| it.len() > 3 && !matches!(*it, "pattern" | "regex"));
    let method = spot.method_of(expr).map(|it| file[file.member_of(it)].name.as_str());
    let base =
        telling.or(method).filter(|it| it.chars().all(char::is_alphanumeric)).unwrap_or_default();
    let base = base.trim_end_matches("Pattern").trim_end_matches("Regex");
    let name = shapes::with_initial(base, true) + noun;
    spot.pick(in_capitals(&name), name)
}

fn in_capitals(name: &str) -> String {
    let mut constant = String::new();
    let mut follows_lower = false;
    for letter in name.chars() {
        if letter.is_uppercase() && follows_lower {
            constant.push('_');
        }
        follows_lower = !letter.is_uppercase();
        constant.extend(letter.to_uppercase());
    }
    constant
}

fn is_used(file: &File, name: &str) -> bool {
    file.source.text().split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == name)
}
