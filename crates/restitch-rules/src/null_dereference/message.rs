//! The text by which an exception says what is missing.

use restitch_analysis::{Class, Target, Trait};
use restitch_ir::{ExprId, ExprKind, Literal, StmtId, StmtKind, TypeKind};

use super::naming::phrase;
use super::nullable::Value;
use super::suspect::{Source, Suspect};
use super::usage::{is_harmless, is_path, last_name, link};
use super::words;
use crate::site::Site;

/// The code of a message that ends in the value of the code `detail`.
pub(super) fn spell(site: &Site, text: &str, detail: Option<String>) -> String {
    let Some(detail) = detail else { return format!("\"{text}\"") };
    let plain = detail.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match plain.filter(|inner| !inner.contains('"')) {
        Some(inner) => format!("\"{text} {inner}\""),
        None if site.dialect().has_interpolation
            && site.version() >= 6
            && !detail.contains(['"', ':']) =>
        {
            format!("$\"{text} '{{{detail}}}'\"")
        }
        None => format!("\"{text} \" + {detail}"),
    }
}

/// What is missing, and the expression that tells which one.
pub(super) fn message(suspect: &Suspect) -> Option<(String, Option<ExprId>)> {
    let (site, file, origin) = (suspect.site, suspect.file, suspect.origin);
    let noun = phrase(suspect);
    let name = last_name(file, origin).unwrap_or_default();
    let receiver = link(file, origin)
        .map(|(receiver, _)| receiver)
        .filter(|&receiver| is_path(site, receiver));
    let holder = receiver
        .filter(|&r| !matches!(file[r].kind, ExprKind::This(_)))
        .and_then(|r| last_name(file, r));
    let repeats_noun =
        |code: &str| words::words(code).concat().contains(&noun.replace(' ', "").to_lowercase());
    if let Some(key) = key(suspect) {
        let is_literal = matches!(file[key].kind, ExprKind::Literal(_));
        let text = match holder.filter(|_| noun == "value" && suspect.source == Source::Lookup) {
            Some(map) => format!("No entry in {map} for"),
            None if is_literal && repeats_noun(file.text(key)) => "No value for".to_owned(),
            None => format!("No {noun} for"),
        };
        return Some((text, Some(key)));
    }
    let has_arguments = first_argument(suspect, origin).is_some();
    let is_own_type = matches!(site.semantics.class_of(origin), Class::Project(_));
    let names_its_result =
        !has_arguments && noun != "value" && (is_own_type || suspect.source == Source::Library);
    let is_computed = matches!(site.semantics.target(origin), Target::Field(field)
        if site.project[field].getter.is_some());
    let runtime_names_call = site.pick(site.version() >= 15, false) && origin == suspect.value.expr;
    Some(match (suspect.source, name.as_str(), &file[origin].kind) {
        (Source::Library, "readLine" | "ReadLine" | "ReadLineAsync", _) => {
            ("Unexpected end of input".to_owned(), None)
        }
        (Source::Library, "list" | "listFiles", _) if receiver.is_some() => {
            ("Cannot list".to_owned(), receiver)
        }
        (Source::Cast, _, ExprKind::As { ty, value }) => {
            let what = last_name(file, *value).filter(|_| is_path(site, *value));
            let what = what.map_or("the value", |name| name.as_str());
            (format!("Expected {what} to be of type {}", ty.name), None)
        }
        (Source::Field, ..) if !name.is_empty() && !is_computed => {
            (format!("{name} has not been set"), None)
        }
        (Source::Empty, ..) if !has_arguments && holder.is_some() => {
            (format!("No {noun} is available in {}", holder?), None)
        }
        (Source::Lookup | Source::TryGet, ..) if noun == "value" => {
            (format!("{} has no such entry", holder?), None)
        }
        (Source::Empty | Source::Lookup | Source::TryGet, ..) => {
            (format!("No matching {noun} was found"), None)
        }
        (Source::Unset, ..) if suspect.is_searched_for() => {
            (format!("No matching {noun} was found"), None)
        }
        (Source::Callee | Source::Library, ..) if names_its_result => {
            (format!("No {noun} is available"), None)
        }
        (Source::Callee | Source::Library, _, ExprKind::Call(_)) if !runtime_names_call => {
            let result = if noun == "value" || repeats_noun(&name) {
                "null".to_owned()
            } else {
                format!("no {noun}")
            };
            (format!("{name}() returned {result}"), None)
        }
        _ => return None,
    })
}

pub(super) fn first_argument(suspect: &Suspect, call: ExprId) -> Option<ExprId> {
    match &suspect.file[call].kind {
        ExprKind::Call(call) => call.args.first().map(|arg| arg.value),
        ExprKind::Index { args, .. } => args.first().map(|arg| arg.value),
        _ => None,
    }
}

/// What was looked for, if it can be shown in a message at the site.
pub(super) fn key(suspect: &Suspect) -> Option<ExprId> {
    let (site, file) = (suspect.site, suspect.file);
    let candidates = match suspect.source {
        Source::Unset => {
            let selector = |outer: StmtId| match &file[outer].kind {
                _ if site.contains(outer, site.expr) => None,
                StmtKind::Switch(switch) => Some(switch.value),
                StmtKind::If { condition, .. } => Some(*condition),
                _ => None,
            };
            let write = *site.writes_of(site.local_of(suspect.value.expr)?).first()?;
            file.exprs_in(site.enclosing(write).into_iter().find_map(selector)?)
        }
        Source::Cast | Source::Field | Source::Parameter | Source::Other => return None,
        _ => {
            let argument = first_argument(suspect, suspect.origin)?;
            match file[argument].kind {
                ExprKind::Lambda(_) => file.exprs_in(argument),
                // `code` for `code.trim()`
                _ => std::iter::successors(Some(argument), |&expr| Some(link(file, expr)?.0))
                    .collect(),
            }
        }
    };
    let is_visible = |part| {
        site.local_of(part).is_none_or(|local| {
            let scope = match site.declaration_of(local) {
                Some((stmt, _)) => site.parents.of(stmt),
                None => site
                    .enclosing(part)
                    .into_iter()
                    .rfind(|&outer| site.declared_in(outer).contains(&local) && site.is_loop(outer))
                    .map(Into::into),
            };
            let home = &file[file[local].method];
            let is_parameter = home.params.iter().any(|param| param.local == local);
            (is_parameter && home.range.contains(file.range(site.expr)))
                || scope.is_some_and(|scope| site.contains(scope, site.expr))
        })
    };
    let is_direct = |key| Some(key) == first_argument(suspect, suspect.origin);
    candidates.into_iter().find(|&key| {
        let (class, basics) = (site.semantics.class_of(key), site.semantics.basics());
        let is_enum = matches!(class, Class::Project(id)
            if site.project.type_decl(id).kind == TypeKind::Enum);
        let has = |wanted| site.project.has_trait(class, wanted);
        let prints_well = class == basics.string
            || is_enum
            || (class != basics.boolean && (has(Trait::Value) || has(Trait::Boxed)));
        let is_literal = matches!(file[key].kind, ExprKind::Literal(Literal::String));
        let (start, end) = (file.range(key).end, file.range(site.expr).start);
        prints_well
            && ((is_literal && is_direct(key)) || (is_path(site, key) && is_harmless(site, key)))
            && (is_direct(key) || site.local_of(key).is_some())
            && (is_literal || !words::is_secret(file.text(key)))
            && file.exprs_in(key).into_iter().all(is_visible)
            && !Value::new(site, key).changes_between(start, end)
    })
}
