//! C# has three ways to write `T name = new T()`, and a build may insist on one.

use std::sync::Arc;

use restitch_core::{Edit, Fix, Generator, LanguageLevel, Safety, SourceFile, TextRange};
use restitch_ir::{ExprId, ExprKind, File, Modifiers, StmtKind, TypeRef};

/// `patched`, with each such declaration that lies on the `written` lines in the project's way.
/// `None` if there is nothing to change.
pub fn restyle_declarations(
    patched: &SourceFile,
    written: &[TextRange],
    level: &LanguageLevel,
) -> Option<SourceFile> {
    let wants_var = level.style.var_for_new;
    let shortens = level.style.target_typed_new == Some(true) && level.version >= Some(9);
    if wants_var.is_none() && !shortens {
        return None;
    }
    let file = restitch_syntax::lower(Arc::new(patched.clone())).ok()?;
    let is_written =
        |value: ExprId| written.iter().any(|it| it.contains_offset(file[value].range.start));
    let (source, mut edits) = (&file.source, Vec::new());
    let shorten = |created: TextRange, value: ExprId| {
        Edit::replace(source, TextRange::new(file[value].range.start, created.end), "new")
    };
    for (_, stmt) in file.stmts.iter() {
        let StmtKind::Declare { variables, .. } = &stmt.kind else { continue };
        let [variable] = &variables[..] else { continue };
        let (local, Some(value)) = (&file[variable.local], variable.value) else { continue };
        let Some(created) =
            created_type(&file, value, local.ty.as_ref()).filter(|_| is_written(value))
        else {
            continue;
        };
        let before_name = &source.text()[..local.name_range.start as usize];
        let keyword = before_name.trim_end().strip_suffix("var").map(|it| it.len() as u32);
        match (&local.ty, keyword, wants_var) {
            (Some(ty), _, Some(true)) if !local.is_final => {
                edits.push(Edit::replace(source, ty.range, "var"))
            }
            (Some(_), ..) => edits.extend(shortens.then(|| shorten(created, value))),
            // `var` is nullable, and the type's name is not.
            (None, Some(start), Some(false))
                if !(level.nullable && is_reassigned(&file, variable.local)) =>
            {
                edits.push(Edit::replace(
                    source,
                    TextRange::new(start, start + 3),
                    source.slice(created),
                ));
                edits.extend(shortens.then(|| shorten(created, value)));
            }
            (None, ..) => {}
        }
    }
    for (_, field) in
        file.fields.iter().filter(|(_, it)| shortens && !it.modifiers.has(Modifiers::CONST))
    {
        let value = field.initializer.filter(|&value| is_written(value));
        edits.extend(
            value.and_then(|it| Some(shorten(created_type(&file, it, Some(&field.ty))?, it))),
        );
    }
    Fix::new("", Safety::Safe, Generator::Rewrite, edits).ok()?.apply(patched).ok()
}

/// The `T` of `new T(..)`, if the `declared` type is spelled the same or inferred.
fn created_type(file: &File, value: ExprId, declared: Option<&TypeRef>) -> Option<TextRange> {
    let ExprKind::New(new) = &file[value].kind else { return None };
    let created = new.ty.as_ref()?.range;
    let has_arguments = file.source.text()[created.end as usize..].starts_with('(');
    let is_same =
        declared.is_none_or(|ty| file.source.slice(ty.range) == file.source.slice(created));
    (has_arguments && is_same).then_some(created)
}

fn is_reassigned(file: &File, local: restitch_ir::LocalId) -> bool {
    file.exprs.iter().any(|(_, expr)| match expr.kind {
        ExprKind::Assign { target, .. } => {
            matches!(file[target].kind, ExprKind::Local(it) if it == local)
        }
        _ => false,
    })
}
