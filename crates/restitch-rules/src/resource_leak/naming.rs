//! The declaration of a resource, written anew for one that has no variable.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use restitch_analysis::{Class, Target};
use restitch_core::{Declined, Language, TextRange};
use restitch_ir::{ExprKind, Modifiers, StmtKind};
use serde::Deserialize;

use super::leave_open::LeaveOpen;
use super::resource::{Holder, Resource};
use crate::edit::Patch;
use crate::site::{Proof, prove};

static USUAL: LazyLock<UsualNames> =
    LazyLock::new(|| toml::from_str(include_str!("names.toml")).expect("built-in names"));

#[derive(Deserialize)]
struct UsualNames {
    classes: BTreeMap<String, Vec<String>>,
    methods: BTreeMap<String, Vec<String>>,
}

pub(super) struct Variable {
    pub(super) name: String,
    /// `T name = acquisition`
    pub(super) declaration: String,
}

/// How new code refers to a resource.
pub(super) struct Subject {
    pub(super) name: String,
    /// The line that declares a new variable; empty if the resource has one.
    pub(super) prelude: String,
}

impl Subject {
    pub(super) fn of(patch: &mut Patch, resource: &Resource) -> Result<Self, Declined> {
        match resource.name() {
            Some(name) => Ok(Self { name: name.to_owned(), prelude: String::new() }),
            None => introduce(patch, resource, None).map(Self::from),
        }
    }
}

impl From<Variable> for Subject {
    fn from(variable: Variable) -> Self {
        Self { name: variable.name, prelude: variable.declaration + ";\n" }
    }
}

/// Puts a new variable in the place of an unnamed resource. The caller declares it.
pub(super) fn introduce(
    patch: &mut Patch,
    resource: &Resource,
    leave_open: Option<&LeaveOpen>,
) -> Result<Variable, Declined> {
    let (site, file) = (resource.site, resource.site.file);
    if !site.runs_once(resource.expr) {
        return Err(resource.declined("is not acquired exactly once when its statement runs"));
    }
    let is_later_declarator = matches!(&file[resource.stmt].kind, StmtKind::Declare { variables, .. }
        if variables.len() > 1);
    let earlier = site.evaluated_before(resource.expr);
    if is_later_declarator || !earlier.into_iter().all(|operand| site.is_effect_free(operand)) {
        return Err(resource.declined("cannot be named without changing the order of effects"));
    }
    let value = file.peel(resource.expr);
    let ty = type_name(patch, resource)
        .ok_or_else(|| resource.declined("has a type that cannot be spelt here"))?;
    let suggestions = suggestions(resource);
    let name = patch.fresh_name(&suggestions.iter().map(String::as_str).collect::<Vec<_>>());
    let range = file.range(value);
    let code = match leave_open.filter(|extra| range.contains_offset(extra.at)) {
        Some(extra) => {
            let head = patch.code_at(TextRange::new(range.start, extra.at));
            head + &extra.arguments + &patch.code_at(TextRange::new(extra.at, range.end))
        }
        None => patch.code(value),
    };
    patch.shorten(resource.expr, &name);
    Ok(Variable { declaration: format!("{ty} {name} = {code}"), name })
}

/// The type that a new variable would be given is the value's own, and may be named here. A wildcard
/// is known only by its bound.
pub(super) fn check_type(resource: &Resource) -> Proof {
    let (site, ty) = (resource.site, &resource.ty);
    let is_declared =
        matches!(site.semantics.target(site.expr), Target::Method(_) | Target::Extension(_))
            && matches!(site.file[site.expr].kind, ExprKind::Call(_));
    let is_private = matches!(ty.class, Class::Project(id) if site.project.type_decl(id).modifiers.has(Modifiers::PRIVATE));
    let is_evident =
        resource.holder != Holder::Unnamed || !is_declared || ty.args().is_empty() && !is_private;
    prove(
        is_evident,
        format!("the type of {} may not be one that can be written here", resource.label()),
    )
}

fn type_name(patch: &mut Patch, resource: &Resource) -> Option<String> {
    let (site, file) = (resource.site, resource.site.file);
    let declarations = file.stmts.iter().filter_map(|(_, stmt)| match &stmt.kind {
        StmtKind::Declare { variables, .. } => Some(file[variables.first()?.local].ty.is_none()),
        _ => None,
    });
    let balance = *site
        .shared
        .var_lead
        .get_or_init(|| declarations.map(|is_var| if is_var { 1 } else { -1 }).sum());
    let written = match &file[file.peel(resource.expr)].kind {
        ExprKind::New(new) => Some(file.source.slice(new.ty.as_ref()?.range)),
        ExprKind::Cast { ty, .. } => Some(file.source.slice(ty.range)),
        _ => None,
    };
    // A new `using` directive could make other names ambiguous.
    let class = site.project.class_name(resource.ty.class);
    let is_familiar =
        || file.locals.iter().any(|(_, local)| local.ty.as_ref().map(|ty| ty.name) == class);
    let (allows_var, prefers_var) = match site.file.language() {
        Language::Java => (site.version() >= 10, balance > 0),
        Language::CSharp => (true, balance >= 0 || written.is_none() && !is_familiar()),
    };
    if allows_var && prefers_var {
        return Some("var".to_owned());
    }
    let spelt = match written {
        Some(written) if !written.ends_with("<>") => Some(written.to_owned()),
        Some(_) => None,
        None => patch.spell(&resource.ty),
    };
    spelt.or_else(|| allows_var.then(|| "var".to_owned()))
}

fn suggestions(resource: &Resource) -> Vec<String> {
    let site = resource.site;
    let class = site.project.class_name(resource.ty.class).unwrap_or_else(|| "resource".into());
    let last_word = class.rfind(char::is_uppercase).map_or(class.as_str(), |at| &class[at..]);
    if !last_word.contains(char::is_lowercase) {
        return vec![class.to_lowercase()];
    }
    let mut letters = class.chars();
    let whole = letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect();
    let by_class = USUAL.classes.iter().find(|(ending, _)| class.ends_with(ending.as_str()));
    let usual = match (by_class, &site.file[site.file.peel(resource.expr)].kind) {
        (Some((_, names)), _) => Some(names),
        (None, ExprKind::Call(call)) => USUAL.methods.get(call.name.as_str()),
        (None, _) => None,
    };
    // `file` would suggest the name of one.
    let short = match (
        last_word,
        class[..class.len() - last_word.len()].rfind(|it: char| it.is_ascii_uppercase()),
    ) {
        ("File", Some(at)) => Some(class[at..at + 1].to_lowercase() + &class[at + 1..]),
        ("File", None) => None,
        _ => Some(last_word.to_lowercase()),
    };
    usual.into_iter().flatten().cloned().chain(short).chain([whole]).collect()
}
