//! Gives the value a name where a test must not evaluate it again.

use restitch_analysis::{Class, Target};
use restitch_core::Declined;
use restitch_ir::{ExprId, ExprKind, Modifiers, Name, Node};

use super::suspect::{Source, Suspect};
use super::usage::{is_harmless, is_path, last_name, link, with_casts};
use super::words;
use crate::edit::Patch;
use crate::site::Site;

/// How new code refers to the value.
pub(super) struct Held {
    pub(super) name: String,
    /// To go before the site's statement, unless the value is a variable or path already.
    pub(super) declaration: Option<String>,
}

impl Held {
    pub(super) fn declare(&self, suspect: &Suspect, patch: &mut Patch) -> Result<(), Declined> {
        self.declaration.iter().try_for_each(|code| patch.insert_before(suspect.site.stmt, code))
    }

    /// `code` after the declaration, if there is one.
    pub(super) fn followed_by(&self, code: &str) -> String {
        self.declaration.as_ref().map_or(code.to_owned(), |first| format!("{first}\n{code}"))
    }
}

/// Names the value, and puts `in_place` of that name where the value stood.
pub(super) fn hold(
    suspect: &Suspect,
    patch: &mut Patch,
    in_place: impl Fn(&str) -> String,
) -> Result<Held, Declined> {
    let (site, value) = (suspect.site, suspect.value.expr);
    let spelt_again = |patch: &mut Patch| {
        let name = patch.code(value);
        if in_place(&name) != name {
            patch.replace(value, &in_place(&name));
        }
        Held { name, declaration: None }
    };
    let is_getter = is_path(site, value) && !words::acts(site, value);
    if suspect.value.is_path() || is_getter && !suspect.links.is_empty() {
        return Ok(spelt_again(patch));
    }
    let outer = with_casts(site, value);
    let whole = suspect.file.peel(outer);
    let declared =
        match can_go_first(suspect, whole) && !patch.has_comment(suspect.file.range(outer)) {
            true => declare(suspect, patch, whole),
            false => Err(Declined(format!(
                "{} cannot be evaluated ahead of its statement",
                suspect.quoted()
            ))),
        };
    let is_short =
        link(suspect.file, value).is_some() && !suspect.file.text(value).contains(['\n', '>', '?']);
    let (name, declaration) = match declared {
        Err(_) if (suspect.value.repeatable || is_getter) && is_short => {
            return Ok(spelt_again(patch));
        }
        declared => declared?,
    };
    patch.replace(outer, &in_place(&name));
    Ok(Held { name, declaration: Some(declaration) })
}

/// A fresh name for `expr`, and the statement that declares it.
pub(super) fn declare(
    suspect: &Suspect,
    patch: &mut Patch,
    expr: ExprId,
) -> Result<(String, String), Declined> {
    let Some(ty) = spell_type(suspect.site, patch, expr) else {
        return Err(Declined::because(format!("the type of {} is not known", suspect.quoted())));
    };
    let capitalised = |word: &String| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    let spell = |noun: &[String]| {
        Some(noun.first()?.clone() + &noun[1..].iter().map(capitalised).collect::<String>())
    };
    // `parent()` names its result better than its type does.
    let own = match &suspect.file[expr].kind {
        ExprKind::Call(call) if call.args.is_empty() && suspect.source == Source::Callee => {
            Some(words::object_of(&call.name))
                .filter(|it| !it.is_empty())
                .or(Some(words::words(&call.name)))
        }
        _ => None,
    };
    let other = if suspect.source == Source::Field { "current" } else { "found" };
    let wanted: Vec<_> =
        own.into_iter().chain([noun(suspect)]).filter_map(|it| spell(&it)).collect();
    let name =
        patch.fresh_name(&wanted.iter().map(String::as_str).chain([other]).collect::<Vec<_>>());
    let declaration = format!("{ty} {name} = {};", patch.code(expr));
    Ok((name, declaration))
}

/// Whether evaluating `expr` before the rest of its statement makes no difference.
fn can_go_first(suspect: &Suspect, expr: ExprId) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    // A library call, such as `poll`, assigns none of the project's fields.
    let leaves_fields = is_harmless(site, expr) || site.semantics.library_member(expr).is_some();
    let is_unaffected = |earlier: ExprId| {
        let is_fixed = |part: ExprId| match (&file[part].kind, site.semantics.target(part)) {
            (ExprKind::Call(_) | ExprKind::Index { .. }, _) => false,
            (ExprKind::Member { object, .. }, target)
                if !matches!(file[*object].kind, ExprKind::This(_)) =>
            {
                site.semantics.target(*object) == Target::Type || target == Target::Type
            }
            (_, Target::Field(field)) => {
                leaves_fields || site.project[field].modifiers.has(Modifiers::FINAL)
            }
            _ => true,
        };
        let is_plain_target =
            site.parent_expr(earlier).is_some_and(|parent| {
                matches!(file[parent].kind, ExprKind::Assign { op: None, target, .. }
                if target == earlier)
            }) && matches!(file[earlier].kind, ExprKind::Name(_) | ExprKind::Local(_));
        is_plain_target
            || (is_harmless(site, earlier)
                && (is_harmless(site, expr) || file.exprs_in(earlier).into_iter().all(is_fixed)))
    };
    let own = site.declared_in(site.stmt);
    let inner = site.declared_in(expr);
    let needs_statement =
        |part| site.local_of(part).is_some_and(|l| own.contains(&l) && !inner.contains(&l));
    site.runs_once(expr)
        && site.evaluated_before(expr).into_iter().all(is_unaffected)
        && !file.exprs_in(expr).into_iter().any(needs_statement)
        && !is_in_constructor_call(site)
}

/// Nothing may come before `this(..)` and `super(..)`.
pub(super) fn is_in_constructor_call(site: &Site) -> bool {
    site.ancestors(site.expr).into_iter().any(|node| {
        matches!(node, Node::Expr(expr)
            if matches!(site.file[expr].kind, ExprKind::ConstructorCall { .. }))
    })
}

fn spell_type(site: &Site, patch: &mut Patch, expr: ExprId) -> Option<String> {
    if site.dialect().has_var {
        return Some("var".to_owned());
    }
    if let ExprKind::Cast { ty, .. } = &site.file[expr].kind {
        return Some(patch.code_at(ty.range));
    }
    if let (ExprKind::Name(_), Target::Field(field)) =
        (&site.file[expr].kind, site.semantics.target(expr))
        && field.file == site.method.file
        && site.project[field].owner == site.file[site.method.index].owner
    {
        return Some(patch.code_at(site.project[field].ty.range));
    }
    let ty = site.semantics.type_of(expr);
    // Types stand without their wildcards here, so one that may have had any cannot be spelt.
    let mut links = std::iter::successors(Some(expr), |&expr| Some(link(site.file, expr)?.0));
    let is_wild = |text: &str| text.contains("<?") || text.contains(", ?");
    let may_be_wild = !ty.args().is_empty()
        && links.any(|part| declaration_text(site, part).is_some_and(is_wild));
    let spelt = if may_be_wild { None } else { patch.spell(ty) };
    spelt.or_else(|| (site.version() >= 10).then(|| "var".to_owned()))
}

/// The name of the value's type, unless it is as general as a library's.
fn own_type(suspect: &Suspect) -> Option<Name> {
    let site = suspect.site;
    let class = site.semantics.class_of(with_casts(site, suspect.value.expr));
    site.project
        .class_name(class)
        .filter(|_| matches!(class, Class::Project(_) | Class::Compiled(_) | Class::Foreign(_)))
}

/// What the value is, in words: `["shipping", "zone"]`.
fn noun(suspect: &Suspect) -> Vec<String> {
    let (site, file) = (suspect.site, suspect.file);
    let mut of_type = own_type(suspect).map(|name| words::words(&name));
    // The prefix of a C# interface.
    of_type.iter_mut().for_each(|words| words.retain(|word| word != "i"));
    let of_variable =
        site.local_of(suspect.value.expr).map(|local| words::words(&file[local].name));
    let of_origin = last_name(file, suspect.origin).map(|name| match suspect.source {
        Source::Field => words::words(&name),
        _ => words::object_of(&name),
    });
    let of_origin = of_origin.filter(|_| !matches!(suspect.source, Source::Empty | Source::Lookup));
    let is_array = site.semantics.class_of(suspect.value.expr) == site.semantics.basics().array;
    let is_entry =
        site.project.is_exactly(site.semantics.class_of(suspect.value.expr), "java.util.Map.Entry");
    let general = match suspect.source {
        _ if is_entry => "entry",
        _ if is_array => "items",
        Source::Empty => "element",
        _ => "value",
    };
    let tells = |words: &Vec<String>| {
        let word = words.concat();
        word.len() > 2
            && !["found", "result", "tmp", "temp", "obj", "ret", "res", "val"]
                .contains(&word.as_str())
    };
    let mut choices = [of_type, of_variable, of_origin].into_iter().flatten();
    choices.find(tells).unwrap_or_else(|| vec![general.to_owned()])
}

/// The same for a message, where a type of several words keeps its spelling.
pub(super) fn phrase(suspect: &Suspect) -> String {
    let noun = noun(suspect);
    own_type(suspect).filter(|_| noun.len() > 1).map_or(noun.join(" "), |name| name.to_string())
}

/// Whether any expression could stand in place of `expr` without parentheses.
pub(super) fn stands_alone(site: &Site, expr: ExprId) -> bool {
    let Some(Node::Expr(parent)) = site.parents.of(expr) else { return true };
    match &site.file[parent].kind {
        ExprKind::Paren(_) | ExprKind::New(_) | ExprKind::Array { .. } => true,
        ExprKind::Assign { value, .. } => *value == expr,
        ExprKind::Call(call) => call.receiver != Some(expr),
        _ => false,
    }
}

/// The text that gives a variable, field or call of the project its type.
pub(super) fn declaration_text<'a>(site: &Site<'a>, expr: ExprId) -> Option<&'a str> {
    let project = site.project;
    let (file, range) = match site.semantics.target(expr) {
        Target::Field(field) => (field.file, project[field].range),
        Target::Method(method) => (method.file, project[method].returns.as_ref()?.range),
        _ => {
            let local = site.local_of(expr)?;
            let declared = site.declaration_of(local).map(|(stmt, _)| site.file.range(stmt));
            (site.method.file, declared.or(site.file[local].ty.as_ref().map(|ty| ty.range))?)
        }
    };
    Some(project.file(file).source.slice(range))
}
