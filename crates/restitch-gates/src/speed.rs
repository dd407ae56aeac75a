//! A patch for speed computes what the slow code did. These are the usual ways in which it fails to.

use restitch_analysis::{Semantics, Target, Trait};
use restitch_core::{Kind, TextRange};
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, Name, StmtKind};

use super::change::exprs_of;
use super::closing::{is_param, local_of};
use super::run::{Action, Effect, Run, Suppose, root_name};
use super::{Change, Rejection, Verdict, surplus};

const CHANGING_WORDS: [&str; 8] =
    ["add", "remove", "clear", "insert", "put", "retain", "tryadd", "union"];
const COPYING_CALLS: [&str; 2] = ["ToHashSet", "copyOf"];

pub(super) fn judge(change: &Change) -> Verdict {
    if !change.targets_kind(Kind::Perf) {
        return Ok(Vec::new());
    }
    let faults = [skipped_count, dropped_input, lost_default, split_sum, stale_cache, stale_copy];
    faults
        .iter()
        .find_map(|fault| fault(change))
        .map_or(Ok(Vec::new()), |reason| Err(Rejection(reason)))
}

/// Guarding or deferring a costly message must not take the `++` inside it along.
fn skipped_count(change: &Change) -> Option<String> {
    let [old, new] = change.runs(&[], Suppose::Nothing);
    let is_held_back = |effect: &&Effect| {
        let mut before = old.effects.iter().filter(|it| it.code == effect.code).peekable();
        let was_freer = |it: &Effect| {
            !it.deferred && effect.deferred || it.conditions.len() < effect.conditions.len()
        };
        before.peek().is_some() && before.all(was_freer)
    };
    let mut counts =
        new.effects.iter().filter(|it| matches!(it.action, Action::Count | Action::Write));
    Some(format!("`{}` no longer runs every time", counts.find(is_held_back)?.code))
}

/// A comparer, an option or a limit that was passed to a call, and is now read nowhere.
fn dropped_input(change: &Change) -> Option<String> {
    let read: Vec<_> = change
        .new_side()
        .flat_map(|it| exprs_of(it).into_iter().filter_map(|expr| input_name(it, expr)))
        .collect();
    let passed = |old: &Semantics| {
        let args = exprs_of(old).into_iter().flat_map(|expr| match &old.file[expr].kind {
            ExprKind::Call(call) => &*call.args,
            ExprKind::New(new) => &*new.args,
            _ => &[],
        });
        args.filter_map(|arg| input_name(old, arg.value)).find(|name| !read.contains(name))
    };
    Some(format!("the result no longer depends on `{}`", change.old_side().find_map(passed)?))
}

/// The name of a parameter of the member, or of a field of the project.
fn input_name(member: &Semantics, expr: ExprId) -> Option<Name> {
    let file = member.file;
    match (&file[expr].kind, member.target(expr)) {
        (&ExprKind::Local(local), _)
            if file[local].method == member.member.index && is_param(file, local) =>
        {
            Some(file[local].name)
        }
        (ExprKind::Name(_) | ExprKind::Member { .. }, Target::Field(field)) => {
            Some(member.project[field].name)
        }
        _ => None,
    }
}

/// `First` throws where `FirstOrDefault` did not.
fn lost_default(change: &Change) -> Option<String> {
    let names = |run: Run| run.effects.into_iter().map(|effect| effect.name).collect::<Vec<_>>();
    let [old, new] = change.runs(&[], Suppose::Nothing).map(names);
    let (lost, added) = (surplus(old.clone(), new.clone()), surplus(new, old));
    let strict = added.iter().find(|name| lost.contains(&format!("{name}OrDefault")))?;
    Some(format!("`{strict}` throws where `{strict}OrDefault` found nothing"))
}

/// `append(a).append(b)` prints two numbers where `+= a + b` printed their sum.
fn split_sum(change: &Change) -> Option<String> {
    let is_sum = |member: &Semantics, expr: ExprId| match member.file[expr].kind {
        ExprKind::Binary { op: BinaryOp::Add, left, right } => [left, right]
            .iter()
            .all(|&side| member.project.has_trait(member.class_of(side), Trait::Value)),
        _ => false,
    };
    let appends = |member: &Semantics, expr: ExprId| matches!(&member.file[expr].kind, ExprKind::Call(call) if call.name.eq_ignore_ascii_case("append"));
    let fewer = change.removed(&is_sum).len() > change.added(&is_sum).len();
    let sum = change
        .removed(&is_sum)
        .into_iter()
        .next()
        .filter(|_| fewer && !change.added(&appends).is_empty())?;
    Some(format!("the numbers of `{sum}` are now appended, not added"))
}

/// `cached ??= f(x)` keeps the first `x`, though `x` is declared anew while `cached` lives on.
fn stale_cache(change: &Change) -> Option<String> {
    let is_stale = |member: &Semantics, expr: ExprId| {
        let file = member.file;
        let ExprKind::Assign { op: Some(BinaryOp::Coalesce), target, value } = file[expr].kind
        else {
            return false;
        };
        let born = local_of(file, target).map(|cache| file[cache].name_range);
        let locals = file.exprs_in(value).into_iter().filter_map(|it| local_of(file, it));
        let mut inputs = locals
            .map(|local| file[local].name_range)
            .filter(|it| !file.range(value).contains(*it));
        inputs.any(|input| {
            born.is_none_or(|born| loops(file).any(|it| it.contains(input) && !it.contains(born)))
        })
    };
    Some(format!("`{}` keeps a value whose inputs change", change.added(&is_stale).first()?))
}

/// A set is copied from a list before a loop that reads the set, and changes only the list.
fn stale_copy(change: &Change) -> Option<String> {
    let known: Vec<_> = change.old_side().flat_map(copies).map(|(copy, ..)| copy).collect();
    change.new_side().find_map(|member| {
        let (file, exprs) = (member.file, exprs_of(member));
        let goes_stale = |&(copy, original, at): &(Name, Name, TextRange)| {
            loops(file).filter(|range| at.end <= range.start).any(|range| {
                let inside =
                    || exprs.iter().copied().filter(|&expr| range.contains(file.range(expr)));
                let changes = |name| inside().any(|expr| changed_by(file, expr) == Some(name));
                changes(original)
                    && !changes(copy)
                    && inside().any(|expr| root_name(file, expr) == Some(copy))
            })
        };
        let (copy, original, _) =
            copies(member).into_iter().filter(|it| !known.contains(&it.0)).find(goes_stale)?;
        Some(format!("the loop changes `{original}`, so its copy `{copy}` goes stale"))
    })
}

/// Each variable that starts as a copy of a collection, with that collection and its place.
fn copies(member: &Semantics) -> Vec<(Name, Name, TextRange)> {
    let (file, whole) = (member.file, member.file[member.member.index].range);
    let declared =
        file.stmts.iter().filter(|(_, stmt)| whole.contains(stmt.range)).flat_map(|(_, stmt)| {
            match &stmt.kind {
                StmtKind::Declare { variables, .. } => &**variables,
                _ => &[],
            }
        });
    let original = |value: ExprId| match &file[value].kind {
        ExprKind::New(new)
            if member.project.has_trait(member.class_of(value), Trait::Container) =>
        {
            Some(new.args.first()?.value)
        }
        ExprKind::Call(call) if COPYING_CALLS.contains(&call.name.as_str()) => {
            call.args.first().map(|it| it.value).filter(|_| call.name == "copyOf").or(call.receiver)
        }
        _ => None,
    };
    let copy = |variable: &restitch_ir::Declarator| {
        let source =
            original(variable.value?).filter(|&it| !matches!(file[it].kind, ExprKind::Call(_)))?;
        Some((file[variable.local].name, root_name(file, source)?, file.range(source)))
    };
    declared.filter_map(copy).collect()
}

/// The collection that `expr` adds to or takes from.
fn changed_by(file: &File, expr: ExprId) -> Option<Name> {
    let ExprKind::Call(call) = &file[expr].kind else { return None };
    let name = call.name.to_lowercase();
    root_name(file, call.receiver?)
        .filter(|_| CHANGING_WORDS.iter().any(|word| name.starts_with(word)))
}

fn loops(file: &File) -> impl Iterator<Item = TextRange> {
    use StmtKind::{DoWhile, For, ForEach, While};
    let all = file.stmts.iter().map(|(_, stmt)| stmt);
    all.filter(|it| matches!(it.kind, While { .. } | DoWhile { .. } | For(_) | ForEach { .. }))
        .map(|it| it.range)
}
