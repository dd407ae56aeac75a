//! A resource that is used after something has closed it.

use std::cell::Cell;

use restitch_analysis::body::{Mark, Visit};
use restitch_analysis::{Fact, FileId, Operand, Target, Trait, targets};
use restitch_core::{Declined, Fix, Safety, TextRange, Unproven};
use restitch_ir::{Arg, ExprId, ExprKind, LocalId, Modifiers, Node, StmtId, StmtKind};

use crate::edit::Patch;
use crate::fault_text::quote;
use crate::site::Site;

#[derive(Clone, Copy)]
pub(super) struct Closing {
    pub(super) file: FileId,
    /// The call of `close`, or the `using` or `try`.
    pub(super) stmt: StmtId,
    how: How,
}

#[derive(Clone, Copy)]
enum How {
    /// A statement closes the variable that this expression mentions.
    Call(ExprId),
    /// A scope closes this wrapper around it.
    Wrapper(ExprId),
    /// A callee closes what this result of its own needs.
    Returned(ExprId),
}

/// What closes a value that `stmt` goes on to use.
pub(super) fn closing_before(site: &Site, stmt: StmtId) -> Option<Closing> {
    let steps = site.own_steps(stmt);
    let is_use =
        |&it: &ExprId| site.is_path(it) && !site.is_written(it) && closed_by(site, stmt).is_none();
    let mut values = steps.iter().copied().filter(is_use);
    let given = values.clone().filter_map(|it| site.declaration_of(site.local_of(it)?)?.1);
    let mut calls = steps.iter().copied().chain(given.flat_map(|it| site.file.exprs_in(it)));
    values
        .find_map(|value| closed_here(site, value))
        .or_else(|| calls.find_map(|call| closed_in_callee(site, call)))
}

fn closed_here(site: &Site, value: ExprId) -> Option<Closing> {
    let (file, found) = (site.file, Cell::new(None));
    let is_value = |other| site.same_value(value, other);
    let declaration = site.local_of(value).and_then(|it| site.declaration_of(it)).map(|it| it.0);
    site.is_established(value, &|mark| {
        let how = match mark {
            Mark::Leaves(Node::Stmt(stmt)) if Some(stmt) == declaration => return Visit::Turn,
            Mark::Leaves(Node::Expr(write))
                if targets(file, write).iter().any(|&it| is_value(it)) =>
            {
                return Visit::Turn;
            }
            Mark::Leaves(Node::Stmt(stmt)) => {
                let mut made = scoped(site, stmt).into_iter().flat_map(|it| file.exprs_in(it.1));
                let wrapper = made.find(|&it| wrapped_by(site, it).is_some_and(is_value));
                let is_over = !matches!(file[stmt].kind, StmtKind::Declare { .. });
                let call = closed_by(site, stmt).filter(|&it| is_value(it)).map(How::Call);
                call.or(wrapper.filter(|_| is_over).map(How::Wrapper)).map(|how| (stmt, how))
            }
            _ => None,
        };
        found.set(found.get().or(how));
        if how.is_some() { Visit::Stop } else { Visit::GoOn }
    });
    found.get().map(|(stmt, how)| Closing { file: site.method.file, stmt, how })
}

/// The receiver of `stmt`, if that is a call that closes it.
fn closed_by(site: &Site, stmt: StmtId) -> Option<ExprId> {
    let StmtKind::Expr(expr) = site.file[stmt].kind else { return None };
    let ExprKind::Call(call) = &site.file[expr].kind else { return None };
    let is_described =
        site.semantics.library_member(expr).is_some_and(|it| it.has(Fact::Closes(Operand::This)));
    call.receiver.filter(|_| is_described || call.name == site.pick("close", "Dispose"))
}

/// The resource that the new object `made` closes with itself.
fn wrapped_by(site: &Site, made: ExprId) -> Option<ExprId> {
    let ExprKind::New(new) = &site.file[made].kind else { return None };
    let position = leave_open_position(site, made);
    let is_switch = |at, arg: &Arg| arg.label.map_or(Some(at) == position, |it| it == "leaveOpen");
    let leaves_open = new
        .args
        .iter()
        .enumerate()
        .any(|(at, arg)| is_switch(at, arg) && site.file.text(arg.value) != "false");
    let wraps = site.semantics.library_member(made)?.has(Fact::Wraps(Operand::Arg(0)));
    new.args.first().map(|it| it.value).filter(|_| wraps && !leaves_open)
}

fn leave_open_position(site: &Site, made: ExprId) -> Option<usize> {
    site.semantics.library_member(made)?.facts.iter().find_map(|fact| match *fact {
        Fact::LeaveOpen(Operand::Arg(at)) => Some(usize::from(at)),
        _ => None,
    })
}

/// The variables that `stmt` declares in order to close them, each with its value.
fn scoped(site: &Site, stmt: StmtId) -> Vec<(LocalId, ExprId)> {
    let declarations = match &site.file[stmt].kind {
        StmtKind::Using { resource, .. } => std::slice::from_ref(resource),
        StmtKind::Try(parts) => &parts.resources,
        StmtKind::Declare { using: Some(_), .. } => &[stmt],
        _ => &[],
    };
    let variables = declarations.iter().flat_map(|&it| match &site.file[it].kind {
        StmtKind::Declare { variables, .. } => &variables[..],
        _ => &[],
    });
    variables.filter_map(|it| Some((it.local, it.value?))).collect()
}

/// A callee that returns its own resource, or a task that works on it.
fn closed_in_callee(site: &Site, call: ExprId) -> Option<Closing> {
    let Target::Method(callee) = site.semantics.target(call) else { return None };
    let (file, body) = (site.project.file(callee.file), site.project[callee].body?);
    let inner =
        Site::at(site.analysis, callee.file, *file.exprs_in(body).first()?, site.level).ok()?;
    let statements = inner.statements_in(body);
    let results = statements.iter().filter_map(|&stmt| match file[stmt].kind {
        StmtKind::Return(result) => result,
        _ => None,
    });
    let needs = |result: ExprId, local: LocalId| {
        let mentions = inner.uses_of(local).into_iter().any(|it| inner.contains(result, it));
        let is_open = site.project.has_trait(inner.semantics.class_of(result), Trait::Closeable);
        let is_awaited = matches!(file[result].kind, ExprKind::Await(_));
        mentions && !is_awaited && (is_open || is_running(&inner, result))
    };
    let pairs = results.flat_map(|result| statements.iter().map(move |&stmt| (result, stmt)));
    let mut closings =
        pairs.filter(|&(result, stmt)| scoped(&inner, stmt).iter().any(|it| needs(result, it.0)));
    closings.next().map(|(result, stmt)| Closing {
        file: callee.file,
        stmt,
        how: How::Returned(result),
    })
}

/// Whether `result` is a task that its method does not wait for.
fn is_running(site: &Site, result: ExprId) -> bool {
    let is_done =
        matches!(&site.file[result].kind, ExprKind::Call(call) if call.name == "FromResult");
    let is_task = site.project.has_trait(site.project.return_type(site.method).class, Trait::Task);
    is_task && !is_done && !site.project[site.method].modifiers.has(Modifiers::ASYNC)
}

pub(super) fn keep_open(site: &Site, closing: &Closing) -> Result<Fix, Declined> {
    let finish = |patch: Patch, title: String, doubt: &str| {
        Ok(patch.finish(title, Safety::Review)?.requiring(Err(Unproven::because(doubt))))
    };
    match closing.how {
        How::Call(value) => {
            let title = format!("Close {} after its last use", quote(site.file.text(value)));
            finish(close_later(site, closing.stmt, value)?, title, "it stays open for longer")
        }
        How::Wrapper(made) => {
            let title = "Leave the stream open when its wrapper is closed".to_owned();
            finish(leave_open(site, made)?, title, "its owner must now close the stream")
        }
        How::Returned(result) => {
            let inner = Site::at(site.analysis, closing.file, result, site.level)?;
            let name = inner.project[inner.method].name;
            match is_running(&inner, result) {
                true => {
                    let title =
                        format!("Let `{name}` await its task before it closes what that uses");
                    finish(await_result(&inner)?, title, "its exceptions now come with its task")
                }
                false => {
                    let title = format!("Let `{name}` return its resource open");
                    finish(hand_over(&inner, closing.stmt)?, title, "its callers must now close it")
                }
            }
        }
    }
}

/// Moves `close` into a `finally` around the statements that still need `value`.
fn close_later<'a>(site: &'a Site, close: StmtId, value: ExprId) -> Result<Patch<'a>, Declined> {
    let file = site.file;
    let is_looped = |&outer: &StmtId| site.is_loop(outer) && site.contains(outer, site.stmt);
    let comes_round = file.range(site.stmt).start < file.range(close).start;
    let anchor =
        site.enclosing(close).into_iter().find(is_looped).filter(|_| comes_round).unwrap_or(close);
    let is_certain = site.always_runs(close, site.loop_body(anchor).unwrap_or(anchor));
    let (list, at) = site.list_around(anchor);
    let uses =
        |&stmt: &StmtId| file.exprs_in(stmt).into_iter().any(|it| site.same_value(it, value));
    let first = at + usize::from(anchor == close);
    let last = list.iter().rposition(uses).filter(|&last| last >= first && is_certain);
    let Some(mut last) = last.filter(|_| list.iter().any(|&stmt| site.contains(stmt, site.stmt)))
    else {
        return Err(Declined::because("it is closed on only some of the ways to its use"));
    };
    let mut patch = Patch::new(site);
    let code = patch.code(close);
    if list[first..=last].iter().all(|&stmt| site.exits(stmt).is_empty() && site.completes(stmt)) {
        patch.insert_after(list[last], &code)?;
    } else {
        // What the statements declare must stay in scope.
        if list[first..=last]
            .iter()
            .any(|&stmt| matches!(file[stmt].kind, StmtKind::Declare { .. }))
        {
            last = list.len() - 1;
        }
        patch.wrap(list[first], list[last], "try", &patch.layout.clause("finally", &code))?;
    }
    patch.delete(close);
    Ok(patch)
}

fn leave_open<'a>(site: &'a Site, made: ExprId) -> Result<Patch<'a>, Declined> {
    let cannot = || {
        Declined::because("its wrapper closes it, and one more argument would not leave it open")
    };
    let ExprKind::New(new) = &site.file[made].kind else { return Err(cannot()) };
    let is_any = |names: [&str; 2]| {
        names.iter().any(|name| site.project.is_exactly(site.semantics.class_of(made), name))
    };
    let mut patch = Patch::new(site);
    let between = match new.args.len() {
        count if leave_open_position(site, made) == Some(count) => String::new(),
        // .NET Core 3 gave their other parameters defaults.
        _ if site.runtime() >= 3
            && is_any(["System.IO.StreamReader", "System.IO.StreamWriter"]) =>
        {
            String::new()
        }
        1 if is_any(["System.IO.BinaryReader", "System.IO.BinaryWriter"]) => {
            format!("{}.UTF8, ", patch.spell_named("System.Text.Encoding"))
        }
        _ => return Err(cannot()),
    };
    let end = new.args.last().map_or(site.file.range(made).end, |it| site.file.range(it.value).end);
    patch.insert(end, &format!(", {between}leaveOpen: true"));
    Ok(patch)
}

fn await_result<'a>(site: &'a Site) -> Result<Patch<'a>, Declined> {
    let (file, method) = (site.file, &site.project[site.method]);
    let is_return = |stmt: &StmtId| matches!(file[*stmt].kind, StmtKind::Return(_));
    let is_only = site.statements_in(site.body()).into_iter().filter(is_return).count() == 1;
    let returns = method.returns.as_ref().filter(|_| is_only && site.dialect().has_delegates);
    let returns =
        returns.ok_or_else(|| Declined::because("the task outlives the resource that it uses"))?;
    let mut patch = Patch::new(site);
    patch.insert(returns.range.start, "async ");
    let keyword = TextRange::new(file.range(site.stmt).start, file.range(site.expr).start);
    patch.replace_range(keyword, if returns.args.is_empty() { "await " } else { "return await " });
    Ok(patch)
}

/// Turns a `using` or a try-with-resources into a plain declaration.
fn hand_over<'a>(site: &'a Site, scope: StmtId) -> Result<Patch<'a>, Declined> {
    let (file, mut patch) = (site.file, Patch::new(site));
    let (declaration, body) = match &file[scope].kind {
        StmtKind::Using { resource, body, .. } => (*resource, Some(*body)),
        StmtKind::Try(it)
            if it.resources.len() == 1 && it.catches.is_empty() && it.finally.is_none() =>
        {
            (it.resources[0], Some(it.body))
        }
        StmtKind::Declare { .. } => (scope, None),
        _ => {
            return Err(Declined::because(
                "a callee closes what it returns, with other resources or handlers",
            ));
        }
    };
    let declared = patch.code(declaration);
    let declared = declared.trim_start_matches("await ").trim_start_matches("using ");
    let mut code = format!("{};", declared.trim_end_matches(';'));
    if let Some(body) = body {
        let inside = file.text(body).trim_start_matches('{').trim_start();
        let start = file.range(body).end - inside.len() as u32;
        let length = inside.strip_suffix('}').unwrap_or(inside).trim_end().len() as u32;
        code = format!("{code}\n{}", patch.code_at(TextRange::new(start, start + length)));
    }
    site.siblings(scope).ok_or_else(|| Declined::because("a callee closes what it returns"))?;
    patch.replace(scope, &code);
    Ok(patch)
}
