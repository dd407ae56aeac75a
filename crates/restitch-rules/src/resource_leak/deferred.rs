//! A resource that a returned query or task goes on using. These fixes all need review: they
//! change when the method's code runs, or leave the closing to its caller.

use restitch_analysis::Trait;
use restitch_core::{Declined, Language, TextRange};
use restitch_ir::{ExprId, ExprKind, MethodKind, Modifiers, Node, ParamMode, StmtId, StmtKind};

use super::extent::Extent;
use super::failure;
use super::naming::Subject;
use super::proof::{Draft, Placement};
use super::resource::Resource;
use super::scope;
use super::values::is_null;
use crate::edit::Patch;
use crate::site::Site;

type Return = (StmtId, ExprId);

pub(super) fn rewrite(resource: &Resource) -> Result<Draft, Declined> {
    let site = resource.site;
    let statements = site.statements_in(site.body()).into_iter();
    let returns = statements.filter_map(|stmt| match site.file[stmt].kind {
        StmtKind::Return(value) => Some((stmt, value?)),
        _ => None,
    });
    let returns: Vec<_> = returns.collect();
    let is_returned = |&(handover, _): &(ExprId, _)| {
        returns.iter().any(|&(stmt, value)| {
            site.contains(stmt, handover) || is_value_of(site, value, handover)
        })
    };
    if !resource.lifetime.handovers.iter().all(is_returned) {
        return Err(resource.declined("is used by work that goes on after the method has returned"));
    }
    let mut patch = Patch::new(site);
    let returned = site.project.return_type(site.method).class;
    let (how, change) = match (site.file.language(), site.project.has_trait(returned, Trait::Task))
    {
        (Language::Java, _) => (
            close_with_result(&mut patch, resource, &returns)?,
            "callers must now close the stream",
        ),
        (Language::CSharp, true) => {
            (await_tasks(&mut patch, resource, &returns)?, "exceptions now arrive through the task")
        }
        (Language::CSharp, false) => (
            yield_elements(&mut patch, resource, &returns)?,
            "the method now runs when its result is enumerated, and each time",
        ),
    };
    let title = format!("Close {} {how}", resource.label());
    Draft::new(resource.site, patch, title, Placement::WithResult(change), Ok(()))
}

/// Java's `Stream.onClose`.
fn close_with_result(
    patch: &mut Patch,
    resource: &Resource,
    returns: &[Return],
) -> Result<&'static str, Declined> {
    let (site, file, release) = (resource.site, resource.site.file, &resource.release);
    if !site
        .project
        .is_a(site.project.return_type(site.method).class, "java.util.stream.BaseStream")
    {
        return Err(resource.declined("is read by what the method returns, which cannot close it"));
    }
    let users: Vec<_> = returns.iter().filter(|&&(_, value)| resource.is_in(value)).collect();
    let is_chain =
        |value: ExprId| matches!(file[value].kind, ExprKind::Call(_) | ExprKind::Local(_));
    let is_final = resource.local().is_none_or(|local| site.writes_of(local).is_empty());
    let &[&(stmt, value)] = &users[..] else {
        return Err(resource.declined("is read by more than one result"));
    };
    if !is_chain(value) || !is_final || resource.lifetime.wraps_borrowed {
        return Err(resource.declined("cannot be closed by the result that reads from it"));
    }
    let Subject { name, prelude } = Subject::of(patch, resource)?;
    if resource.lifetime.leaks_on_exception {
        let (list, at) = site.list_around(resource.stmt);
        let last = list.iter().position(|&outer| site.contains(outer, stmt));
        let last = last.ok_or_else(|| resource.declined("is returned from another block"))?;
        let start = at + usize::from(prelude.is_empty());
        let extent = Extent { list, start, end: last + 1, closing: None };
        failure::guard(patch, resource, &extent, &prelude, &name)?;
    } else if !prelude.is_empty() {
        patch.insert_before(resource.stmt, prelude.trim_end())?;
    }
    let action = if release.throws_checked() {
        let variable = patch.fresh_name(&["e", "ex"]);
        let handler = release.rethrow(patch, site, &variable);
        let attempt = release.attempt(patch, site, &name, &variable, &handler);
        patch.layout.block("() ->", &attempt)
    } else {
        format!("{name}::{}", release.method)
    };
    let end = file.range(value).end;
    let last_line = file.source.slice(TextRange::new(file.source.line_start(end), end));
    let joint = if last_line.trim_start().starts_with('.') { "\n" } else { "" };
    patch.insert(end, &format!("{joint}.{}", patch.layout.call("onClose", &action)));
    Ok("with the returned stream")
}

/// Makes the method `async`, so that a `using` lasts until its task is done.
fn await_tasks(
    patch: &mut Patch,
    resource: &Resource,
    returns: &[Return],
) -> Result<&'static str, Declined> {
    let (site, file) = (resource.site, resource.site.file);
    check_resumable(resource, returns)?;
    let Some(task) = &file[site.method.index].returns else {
        return Err(resource.declined("is in a lambda"));
    };
    patch.insert(task.range.start, "async ");
    scope::enclose(patch, resource, true)?;
    let suffix = if file.source.text().contains(".ConfigureAwait(false)") {
        ".ConfigureAwait(false)"
    } else {
        ""
    };
    for &(stmt, value) in returns {
        let ends_method = is_last(site, stmt);
        let (stmt, value) = inline_variable(patch, site, (stmt, value), task.args.is_empty());
        let range = file.range(value);
        let (open, close) = match &file[value].kind {
            ExprKind::Call(_)
            | ExprKind::Local(_)
            | ExprKind::Name(_)
            | ExprKind::Member { .. }
            | ExprKind::Paren(_) => ("", ""),
            _ => ("(", ")"),
        };
        let keyword = TextRange::new(file.range(stmt).start, range.start);
        match (&file[value].kind, task.args.is_empty()) {
            (ExprKind::Member { name, .. }, true)
                if name == "CompletedTask" && !keyword.is_empty() =>
            {
                patch.replace(stmt, "return;");
                continue;
            }
            (ExprKind::Call(call), false)
                if call.name == "FromResult" && call.args.len() == 1 && !resource.is_in(value) =>
            {
                patch.replace(value, &patch.code(call.args[0].value));
                continue;
            }
            (_, true) => {
                patch.drop_return(stmt)?;
                if !ends_method {
                    patch.insert_after(stmt, "return;")?;
                }
            }
            (_, false) => {}
        }
        patch.insert(range.start, &format!("await {open}"));
        patch.append(range.end, &format!("{close}{suffix}"));
    }
    Ok("once its task is done, by awaiting it")
}

/// Turns a last `var task = e; return task;` into the one statement that awaits `e` where it starts.
fn inline_variable(patch: &mut Patch, site: &Site, (stmt, value): Return, is_void: bool) -> Return {
    let local = site.local_of(value).filter(|&local| site.uses_of(local).len() == 1);
    let Some((declaration, Some(initial))) = local.and_then(|local| site.declaration_of(local))
    else {
        return (stmt, value);
    };
    let (list, at) = site.list_around(stmt);
    let head = TextRange::new(site.file.range(declaration).start, site.file.range(initial).start);
    if list[..at].last() != Some(&declaration)
        || !is_last(site, stmt)
        || patch.has_comment(head)
        || site.declared_in(declaration).len() > 1
    {
        return (stmt, value);
    }
    patch.replace_range(head, if is_void { "" } else { "return " });
    patch.delete(stmt);
    (declaration, initial)
}

/// Makes the method an iterator, so that a `using` lasts as long as the enumeration.
fn yield_elements(
    patch: &mut Patch,
    resource: &Resource,
    returns: &[Return],
) -> Result<&'static str, Declined> {
    let (site, file) = (resource.site, resource.site.file);
    let returned = file[site.method.index].returns.as_ref();
    let is_sequence = returned
        .is_some_and(|ty| ty.name.rsplit('.').next() == Some("IEnumerable") && ty.array_depth == 0);
    if !is_sequence {
        return Err(resource.declined("is read by what the method returns, which cannot close it"));
    }
    check_resumable(resource, returns)?;
    scope::enclose(patch, resource, true)?;
    let item = patch.fresh_name(&["item", "element"]);
    let mut items = None;
    for &(stmt, value) in returns {
        let yielding = format!("yield return {item};");
        let (range, ending) =
            (file.range(value), if is_last(site, stmt) { "" } else { "\nyield break;" });
        if is_empty_sequence(site, value) && !file[site.method.index].expression_bodied {
            patch.replace(stmt, "yield break;");
            continue;
        }
        patch.drop_return(stmt)?;
        let (each, source) = match site.local_of(value) {
            Some(_) => (String::new(), patch.code(value)),
            None => {
                let name: &String =
                    items.get_or_insert_with(|| patch.fresh_name(&["items", "query"]));
                let name = if returns.len() > 1 && is_last(site, stmt) {
                    patch.fresh_name(&["results"])
                } else {
                    name.clone()
                };
                (format!("var {name} = "), name)
            }
        };
        let header = patch.layout.header("foreach", &format!("var {item} in {source}"));
        let code = patch.layout.branch(&header, &yielding) + ending;
        if each.is_empty() {
            patch.replace_range(TextRange::new(range.start, file.range(stmt).end), &code);
        } else {
            patch.insert(range.start, &each);
            patch.insert_after(stmt, &code)?;
        }
    }
    Ok("when the enumeration ends, by making the method an iterator")
}

/// What C# asks of an `async` method and of an iterator alike.
fn check_resumable(resource: &Resource, returns: &[Return]) -> Result<(), Declined> {
    let (site, file) = (resource.site, resource.site.file);
    let method = &file[site.method.index];
    let has_span = site
        .declared_in(site.body())
        .into_iter()
        .chain(method.params.iter().map(|param| param.local))
        .any(|local| {
            let name =
                site.project.class_name(site.semantics.local_type(local).class).unwrap_or_default();
            let before = &file.source.text()
                [..file[local].ty.as_ref().map_or(0, |ty| ty.range.start) as usize];
            name.ends_with("Span") || before.ends_with("(in ") || before.ends_with(" in ")
        });
    let is_plain = matches!(method.kind, MethodKind::Method | MethodKind::LocalFunction)
        && !method.modifiers.has(Modifiers::ASYNC)
        && !method.is_iterator
        && !has_span
        && method.params.iter().all(|param| !matches!(param.mode, ParamMode::Ref | ParamMode::Out));
    let is_movable = |&(stmt, value): &Return| {
        let is_barred = |outer: StmtId| match &file[outer].kind {
            StmtKind::Try(parts) => !parts.catches.is_empty(),
            kind => matches!(kind, StmtKind::Lock { .. } | StmtKind::Scoped { .. }),
        };
        !is_null(site, value) && !site.enclosing(stmt).into_iter().any(is_barred)
    };
    match is_plain && returns.iter().all(is_movable) {
        true => Ok(()),
        false => Err(resource.declined(
            "is used by what the method returns, and the method cannot be made to wait for that",
        )),
    }
}

/// Whether `value` is a variable whose initialiser holds `expr`.
fn is_value_of(site: &Site, value: ExprId, expr: ExprId) -> bool {
    let declaration = site.local_of(value).and_then(|local| site.declaration_of(local));
    declaration.is_some_and(|(stmt, _)| site.contains(stmt, expr))
}

/// Whether the method ends when `stmt` completes.
fn is_last(site: &Site, stmt: StmtId) -> bool {
    let (list, at) = site.list_around(stmt);
    let is_function = |&later: &StmtId| matches!(site.file[later].kind, StmtKind::LocalFunction(_));
    match site.parents.of(stmt) {
        _ if stmt == site.body() => true,
        Some(Node::Stmt(parent)) => {
            let passes_on = matches!(
                site.file[parent].kind,
                StmtKind::Block(_)
                    | StmtKind::If { .. }
                    | StmtKind::Using { .. }
                    | StmtKind::Try(_)
            );
            list[at + 1..].iter().all(is_function) && passes_on && is_last(site, parent)
        }
        _ => false,
    }
}

fn is_empty_sequence(site: &Site, value: ExprId) -> bool {
    match &site.file[value].kind {
        ExprKind::Call(call) => call.name == "Empty" && call.args.is_empty(),
        ExprKind::Array { items, .. } => items.is_empty(),
        _ => false,
    }
}
