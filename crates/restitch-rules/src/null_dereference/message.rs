//! The text by which an exception says what is missing. It holds no value of the run, which might be
//! personal or secret.

use restitch_ir::{ExprId, ExprKind, Literal};

use super::naming::phrase;
use super::nullable::Value;
use super::suspect::{Source, Suspect};
use super::usage::{is_path, last_name};
use super::words;

/// As a literal. `None` if it would tell no more than the present exception.
pub(super) fn message(suspect: &Suspect) -> Option<String> {
    let (site, file, origin) = (suspect.site, suspect.file, suspect.origin);
    let (noun, name) = (phrase(suspect), last_name(file, origin).unwrap_or_default());
    let constant = first_argument(suspect, origin)
        .filter(|&it| matches!(file[it].kind, ExprKind::Literal(Literal::String)));
    let constant =
        constant.map(|it| file.text(it).trim_matches('"')).filter(|it| !it.contains(['"', '\\']));
    let given = suspect.key_parameter().map(|it| words::words(&file[it].name).join(" "));
    let text = match (suspect.source, &file[origin].kind) {
        (Source::Parameter, _) => format!("{name} must not be null"),
        (Source::Cast, ExprKind::As { ty, value }) => {
            let what = last_name(file, *value).filter(|_| is_path(site, *value));
            format!(
                "Expected {} to be of type {}",
                what.map_or("the value", |it| it.as_str()),
                ty.name
            )
        }
        (Source::Field, _) if !name.is_empty() => format!("{name} has not been set"),
        _ if constant.is_some() => format!("'{}' was not found", constant?),
        _ if given.is_some() => format!("No {noun} for the given {}", given?),
        _ if noun == "value" => return None,
        (Source::Lookup | Source::TryGet, _) => format!("No matching {noun} was found"),
        _ => format!("No {noun} was found"),
    };
    Some(format!("\"{text}\""))
}

pub(super) fn first_argument(suspect: &Suspect, call: ExprId) -> Option<ExprId> {
    match &suspect.file[call].kind {
        ExprKind::Call(call) => call.args.first().map(|arg| arg.value),
        ExprKind::Index { args, .. } => args.first().map(|arg| arg.value),
        _ => None,
    }
}

/// What was looked for, if that can be spelt again at the site.
pub(super) fn key(suspect: &Suspect) -> Option<ExprId> {
    let (site, file) = (suspect.site, suspect.file);
    first_argument(suspect, suspect.origin).filter(|&key| {
        is_path(site, key)
            && !Value::new(site, key)
                .changes_between(file.range(key).end, file.range(site.expr).start)
    })
}
