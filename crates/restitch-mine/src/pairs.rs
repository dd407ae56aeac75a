//! The same method in two versions of a file.

use std::sync::Arc;

use restitch_core::SourceFile;
use restitch_ir::{File, MethodDecl, MethodKind, Name};
use restitch_knowledge::code_words;

/// A longer method is no example of anything.
const MOST_BYTES: u32 = 20_000;

struct Method<'a> {
    owner: Name,
    name: Name,
    parameters: Vec<&'a str>,
    text: &'a str,
}

/// The text, before and after, of each method whose code differs.
pub(crate) fn changed_methods(before: SourceFile, after: SourceFile) -> Vec<(String, String)> {
    let language = before.language();
    let [Ok(before), Ok(after)] =
        [before, after].map(|source| restitch_syntax::lower(Arc::new(source)))
    else {
        return Vec::new();
    };
    let (before, after) = (methods(&before), methods(&after));
    let pairs =
        before.iter().filter_map(|old| Some((old.text, successor(old, &before, &after)?.text)));
    let changed = pairs
        .filter(|(old, new)| old != new && code_words(language, old) != code_words(language, new));
    changed.map(|(old, new)| (old.to_owned(), new.to_owned())).collect()
}

/// By its signature; or by its name alone, if that is unique on both sides.
fn successor<'a>(
    old: &Method,
    before: &[Method],
    after: &'a [Method<'a>],
) -> Option<&'a Method<'a>> {
    let is_namesake = |other: &&Method| (other.owner, other.name) == (old.owner, old.name);
    let namesakes: Vec<&Method> = after.iter().filter(is_namesake).collect();
    let same: Vec<&Method> =
        namesakes.iter().copied().filter(|new| new.parameters == old.parameters).collect();
    match (&same[..], &namesakes[..]) {
        ([only], _) => Some(only),
        ([], [only]) if before.iter().filter(is_namesake).count() == 1 => Some(only),
        _ => None,
    }
}

fn methods(file: &File) -> Vec<Method<'_>> {
    let is_wanted = |method: &&MethodDecl| {
        matches!(method.kind, MethodKind::Method | MethodKind::Constructor | MethodKind::Operator)
            && method.body.is_some()
            && !method.has_errors
            && method.range.len() <= MOST_BYTES
            && file[method.owner].declared_in.is_none()
    };
    let wanted = file.methods.iter().map(|(_, method)| method).filter(is_wanted);
    let describe = |method: &MethodDecl| {
        let types = method.params.iter().filter_map(|param| file[param.local].ty.as_ref());
        Method {
            owner: file[method.owner].name,
            name: method.name,
            parameters: types.map(|ty| file.source.slice(ty.range)).collect(),
            text: file.source.slice(method.range),
        }
    };
    wanted.map(describe).collect()
}
