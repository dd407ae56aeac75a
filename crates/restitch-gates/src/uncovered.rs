//! A path ends where it dereferences null, so mending that can bring the next fault on it to light.
//! Such a finding is new, but is not the patch's doing.

use restitch_core::{Finding, Kind, TextRange};
use restitch_ir::{ExprKind, File, Name};
use restitch_syntax::{TokenKind, tokens};

use super::Patch;
use restitch_engine::{Engine, Step};

/// Whether `new` lies further on in the method of the null `target`, and is about values that
/// `patch`, which only adds code, neither names nor encloses.
pub(super) fn is_uncovered(
    before: &Engine,
    step: &Step,
    (patch, target): (&Patch, &Finding),
    new: &Finding,
) -> bool {
    // A `?` shows the analysis a null that was always there.
    if patch.only_annotates() && restitch_rules::is_about_declaration(target) {
        return true;
    }
    let path = &target.location.file;
    let is_same_method = *path == new.location.file && target.scope == new.scope;
    let (Some(old), Some(file)) = (before.file(path), step.after.file(path)) else { return false };
    let edits = patch.fix.edits().iter().filter(|edit| edit.file == *path);
    let member = old.method_at(target.location.range).map(|it| old[old.member_of(it)].range);
    let inside = edits.filter(|edit| member.is_some_and(|member| member.contains(edit.range)));
    let Some(span) = inside.map(|edit| edit.range).reduce(TextRange::cover) else { return false };
    let span = whole_lines(old, span);
    let patched = whole_lines(file, step.moved(path, span));
    let places = || new.trace.iter().map(|step| &step.location).chain([&new.location]);
    let local_places = || places().filter(|place| place.file == *path).map(|place| place.range);
    let code = file.source.slice(patched);
    target.kind == Kind::Null
        && is_same_method
        && local_places().any(|place| place.start >= patched.end)
        && !local_places().any(|place| place.overlaps(patched))
        && only_adds(old, old.source.slice(span), code)
        && !mentions(code, &subjects(file, new.location.range))
}

fn whole_lines(file: &File, range: TextRange) -> TextRange {
    let (source, last) = (&file.source, range.end.max(range.start + 1) - 1);
    let line = source.line_range(source.line_of(last));
    TextRange::new(
        source.line_start(range.start),
        line.map_or(range.end, |it| it.end.max(range.end)),
    )
}

/// Whether the tokens of `old` all stand in `new`, in their order.
pub(crate) fn only_adds(file: &File, old: &str, new: &str) -> bool {
    let words = |code: &'_ str| -> Vec<String> {
        let all = tokens(file.language(), code).into_iter();
        let all = all.filter(|token| token.kind != TokenKind::Comment);
        all.map(|token| code[token.range.as_usize()].replace("?.", ".")).collect()
    };
    let mut rest = words(new).into_iter();
    words(old).into_iter().all(|word| rest.any(|other| other == word))
}

fn mentions(code: &str, names: &[Name]) -> bool {
    let mut words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| names.iter().any(|name| name == word))
}

/// The variables and fields that a finding's site names, and the variable that it initialises.
fn subjects(file: &File, site: TextRange) -> Vec<Name> {
    let line = whole_lines(file, site);
    let named = file.exprs.iter().filter(|(_, expr)| line.contains(expr.range));
    let named = named.filter_map(|(_, expr)| match expr.kind {
        ExprKind::Assign { target, .. } => Some(&file[target].kind),
        _ => site.contains(expr.range).then_some(&expr.kind),
    });
    let named = named.filter_map(|kind| match *kind {
        ExprKind::Local(local) => Some(file[local].name),
        ExprKind::Name(name) | ExprKind::Member { name, .. } => Some(name),
        _ => None,
    });
    let declared = file.locals.iter().filter(|(_, local)| line.contains(local.name_range));
    named.chain(declared.map(|(_, local)| local.name)).collect()
}
