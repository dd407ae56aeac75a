//! What a method's declaration, its doc comment and its callers say about null.

use restitch_analysis::{Class, Convention, Trait};
use restitch_core::TextRange;
use restitch_ir::{ExprId, MethodKind, Modifiers, StmtId, StmtKind, TypeRef};

use super::nullable::Value;
use super::siblings::{is_statement, variable_of};
use super::usage::is_null;
use super::words::{self, WORDS};
use crate::site::Site;

/// The type that the site's method returns, or that its task gives. `None` if there is none.
pub(super) fn result_type<'a>(site: &Site<'a>) -> Option<&'a TypeRef> {
    let method = &site.file[site.method.index];
    let returns = method.returns.as_ref()?;
    if method.modifiers.has(Modifiers::ASYNC) { returns.args.first() } else { Some(returns) }
}

/// Whether null is among the method's answers already.
pub(super) fn may_return_null(site: &Site, result: &TypeRef) -> bool {
    let (file, method) = (site.file, &site.file[site.method.index]);
    let returns_null = |&stmt: &StmtId| matches!(file[stmt].kind, StmtKind::Return(Some(result)) if is_null(file, result));
    let is_annotated = method
        .annotations
        .iter()
        .any(|it| site.project.library().names(Convention::Nullable, &it.name));
    let doc = doc_comment(site);
    let about_result = ["@return", "<returns>"].iter().find_map(|tag| doc.split_once(tag));
    let about_result = about_result.map_or("", |(_, rest)| section(rest));
    result.nullable
        || is_annotated
        || site.statements_in(site.body()).iter().any(returns_null)
        || is_reference(site, result) && words::says(about_result, &WORDS.phrases.gives_null)
}

/// Whether nothing in the project would trip over a null result, which the method never gave so far.
pub(super) fn could_return_null(site: &Site) -> bool {
    let method = &site.file[site.method.index];
    let library = site.project.library();
    let is_promised = site.nullable()
        || method.modifiers.has(Modifiers::OVERRIDE)
        || method.annotations.iter().any(|it| library.names(Convention::NeverNull, &it.name))
        || WORDS.names.never_throws.contains(method.name.as_str());
    matches!(method.kind, MethodKind::Method | MethodKind::Getter)
        && !is_promised
        && result_type(site).is_some_and(|ty| is_reference(site, ty) && !is_wrapper(site, ty))
        && site.callers().is_some_and(|all| all.iter().all(|it| takes_null(it, it.expr)))
}

fn is_reference(site: &Site, ty: &TypeRef) -> bool {
    let class = site.semantics.resolve(ty).class;
    let is_known = site.pick(
        true,
        matches!(class, Class::Library(_) | Class::Project(_)) || ty.name.starts_with('I'),
    );
    is_known && !site.project.has_trait(class, Trait::Value)
}

/// Nobody expects null in place of a task, an `Optional` or a collection.
fn is_wrapper(site: &Site, ty: &TypeRef) -> bool {
    let class = site.semantics.resolve(ty).class;
    WORDS.empty_results.contains_key(ty.name.as_str())
        || WORDS.collections.contains_key(ty.name.as_str())
        || [Trait::Task, Trait::Container].into_iter().any(|it| site.project.has_trait(class, it))
}

/// Whether the code drops `expr`, prints it, or tests it before each use.
pub(super) fn takes_null(site: &Site, expr: ExprId) -> bool {
    let is_fine = |read: ExprId| {
        let value = Value::new(site, read);
        let is_test = site.parent_expr(read).is_some_and(|it| value.when_null(it, None).is_some());
        is_test
            || value.is_lenient(site.parent_expr(read).unwrap_or(read))
            || value.is_guarded_at(read, None)
            || super::neutral::is_in_prose(site, read)
    };
    match variable_of(site, expr) {
        Some(local) => site.uses_of(local).into_iter().all(is_fine),
        None => is_statement(site, expr) || is_fine(expr),
    }
}

/// The exception that the doc comment promises for something that is missing.
pub(super) fn documented_exception<'a>(site: &Site<'a>) -> Option<&'a str> {
    let doc = doc_comment(site);
    let mut sections =
        ["@throws ", "<exception cref=\""].into_iter().flat_map(|tag| doc.split(tag).skip(1));
    let promise = sections.find_map(|rest| {
        let (name, when) = section(rest).split_once([' ', '"'])?;
        words::says(when, &WORDS.phrases.absence).then_some(name.trim_start_matches("T:"))
    });
    promise.filter(|name| !site.project.library().names(Convention::NullExceptions, name))
}

/// Up to the next tag.
fn section(doc: &str) -> &str {
    let ends = [" @", "</returns>", "</exception>"].into_iter().filter_map(|tag| doc.find(tag));
    &doc[..ends.min().unwrap_or(doc.len())]
}

fn doc_comment<'a>(site: &Site<'a>) -> &'a str {
    let start = site.file[site.method.index].range.start;
    site.file.source.slice(TextRange::new(comments_above(site, start), start))
}

/// Where the comments start that stand directly before `start`.
pub(super) fn comments_above(site: &Site, mut start: u32) -> u32 {
    let before = site.file.comments.partition_point(|it| it.end <= start);
    for comment in site.file.comments[..before].iter().rev() {
        if !site.file.source.slice(TextRange::new(comment.end, start)).trim().is_empty() {
            break;
        }
        start = comment.start;
    }
    start
}
