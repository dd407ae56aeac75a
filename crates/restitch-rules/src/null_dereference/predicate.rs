//! A question about the value that has a natural answer for null: it is empty, and equals nothing.

use restitch_analysis::Target;
use restitch_core::{Fix, Language};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, FieldKind, Literal, Modifiers, Node, StmtId, StmtKind, UnaryOp,
};

use super::binding::stays_assigned;
use super::idioms;
use super::late::is_harmless_after;
use super::naming::{hold, stands_alone};
use super::proof;
use super::suspect::{Source, Suspect};
use super::usage::{Usage, chain_end, last_name, matches_null, null_test, tolerant_call};
use super::words::{self, WORDS};
use crate::edit::Patch;
use crate::fault_text::quote;
use crate::site::prove;

/// A condition with the `!` signs around it, and its answer for null.
#[derive(Clone, Copy)]
struct Question {
    expr: ExprId,
    for_null: bool,
}

pub(super) fn natural_result(suspect: &Suspect) -> Option<bool> {
    question(suspect).map(|question| question.for_null)
}

/// `x.equals("a")` becomes `"a".equals(x)`.
pub(super) fn constant_first(suspect: &Suspect) -> Option<Fix> {
    let (site, file, (user, call)) = (suspect.site, suspect.file, suspect.call()?);
    let (receiver, constant) = (call.receiver?, call.args.first()?.value);
    let class = site.semantics.class_of(constant);
    let is_text =
        class == site.semantics.basics().string && class == site.semantics.class_of(receiver);
    let is_constant = match (&file[constant].kind, site.semantics.target(constant)) {
        (ExprKind::Literal(Literal::String), _) => is_text,
        (_, Target::Field(field)) => {
            let (decl, home) = (&site.project[field], site.project.file(field.file));
            let is_literal =
                |value: ExprId| matches!(home[value].kind, ExprKind::Literal(Literal::String));
            (decl.kind == FieldKind::EnumConstant && class == site.semantics.class_of(receiver))
                || (is_text
                    && decl.modifiers.has(Modifiers::FINAL)
                    && decl.initializer.is_some_and(is_literal))
        }
        _ => false,
    };
    let compares = idioms::is_equals(&call.name) || call.name == "equalsIgnoreCase";
    let mut patch = Patch::new(site);
    if !compares
        || !is_constant
        || patch.has_comment(file.range(user))
        || chain_end(site, user) != site.with_parens(user)
    {
        return None;
    }
    is_acceptable(suspect, negated(suspect, Question { expr: user, for_null: false }))
        .then_some(())?;
    let (ours, theirs) = (patch.code(file.peel(receiver)), patch.code(constant));
    patch.replace(receiver, &theirs);
    patch.replace(constant, &ours);
    let proof = is_never_null(suspect, constant)
        .and_then(|()| proof::fails_on_null(suspect, suspect.value.expr))
        .and_then(|()| proof::is_inert(site, constant))
        .and_then(|()| proof::has_standard_equals(site, receiver));
    suspect.finish(patch, "Call equals on the constant, which is never null", proof).ok()
}

/// C#'s `readonly` lets a constructor assign the field again, or read it before it is set.
fn is_never_null(suspect: &Suspect, constant: ExprId) -> proof::Proof {
    let site = suspect.site;
    let is_fixed = match (site.semantics.target(constant), site.file.language()) {
        (Target::Field(field), Language::CSharp) => {
            let decl = &site.project[field];
            decl.modifiers.has(Modifiers::CONST) || decl.kind == FieldKind::EnumConstant
        }
        (_, Language::CSharp | Language::Java) => true,
    };
    prove(is_fixed, format!("{} is no constant, and may be null", quote(site.file.text(constant))))
}

/// Puts `x != null &&` or `x == null ||` before the question.
pub(super) fn answer_for_null(suspect: &Suspect) -> Option<Fix> {
    let (site, file) = (suspect.site, suspect.file);
    let mut answers = [question, turned_away, not_chosen].into_iter().filter_map(|it| it(suspect));
    let asked = answers.find(|&asked| is_acceptable(suspect, asked))?;
    (suspect.source != Source::Parameter || suspect.is_optional() || is_about_emptiness(suspect))
        .then_some(())?;
    let mut patch = Patch::new(site);
    let title = format!("Take the test as {} when {} is null", asked.for_null, suspect.quoted());
    if suspect.usage == Usage::Other
        && file.peel(chain_end(site, site.expr)) == file.peel(site.expr)
        && is_flag(suspect)
    {
        patch.replace(site.expr, &format!("Boolean.TRUE.equals({})", patch.code(site.expr)));
        return suspect.finish(patch, &title, proof::choice("it counts as false")).ok();
    }
    stays_assigned(site, asked.expr, !asked.for_null, &[asked.expr]).then_some(())?;
    let (op, joint) = if asked.for_null { (BinaryOp::Or, "||") } else { (BinaryOp::And, "&&") };
    let is_bare = stands_alone(site, asked.expr)
        || matches!(site.parents.of(asked.expr), Some(Node::Expr(outer)) if match file[outer].kind {
            ExprKind::Binary { op: around, .. } => around == op,
            ExprKind::Conditional { .. } => true,
            _ => false,
        });
    let range = file.range(asked.expr);
    let held = hold(suspect, &mut patch, str::to_owned).ok()?;
    held.declare(suspect, &mut patch).ok()?;
    let test = suspect.test_for(&held.name, asked.for_null);
    patch.insert(range.start, &format!("{}{test} {joint} ", if is_bare { "" } else { "(" }));
    patch.insert(range.end, if is_bare { "" } else { ")" });
    suspect
        .finish(
            patch,
            &title,
            proof::choice("the test gets the answer that an empty or unfit value would give"),
        )
        .ok()
}

/// The part of an `if`'s condition that holds the site, if only `&&` and `||` stand around it.
fn part_of_test(suspect: &Suspect) -> Option<(ExprId, StmtId)> {
    let (site, file) = (suspect.site, suspect.file);
    let StmtKind::If { mut condition, then, .. } = file[site.stmt].kind else {
        return None;
    };
    while let ExprKind::Binary { op: BinaryOp::And | BinaryOp::Or, left, right } =
        file[file.peel(condition)].kind
    {
        condition = if site.contains(left, site.expr) { left } else { right };
    }
    let is_whole = suspect.usage != Usage::Other && site.always_runs(site.expr, condition);
    (is_whole
        && !matches!(file[condition].kind, ExprKind::Conditional { .. } | ExprKind::Assign { .. }))
    .then_some((condition, then))
}

/// A guard that turns unfit values away does so with a missing one.
fn turned_away(suspect: &Suspect) -> Option<Question> {
    let (site, file) = (suspect.site, suspect.file);
    let (expr, then) =
        part_of_test(suspect).filter(|_| !suspect.others_throw() && !has_else(suspect))?;
    let exit = *site.statements(then).last()?;
    let is_earlier_exit = |stmt: StmtId| {
        file.range(stmt).end <= file.range(site.stmt).start && file.text(stmt) == file.text(exit)
    };
    let is_refusal = match file[exit].kind {
        StmtKind::Throw(_) => true,
        StmtKind::Continue(None) => site.statements(then).len() == 1,
        StmtKind::Return(None) => {
            site.statements(then).len() == 1
                && suspect.is_optional()
                && !words::is_vital(&suspect.method().name)
        }
        StmtKind::Return(Some(result)) => match file[result].kind {
            ExprKind::Member { .. } => {
                site.statements_in(site.body()).into_iter().any(is_earlier_exit)
            }
            _ => super::leave::is_nothing(suspect, result),
        },
        _ => false,
    };
    is_refusal.then_some(Question { expr, for_null: true })
}

/// A branch for certain values is not for a missing one.
fn not_chosen(suspect: &Suspect) -> Option<Question> {
    let (expr, then) = part_of_test(suspect).filter(|_| suspect.is_optional())?;
    let (site, needs_value) = (suspect.site, suspect.value.is_dereferenced_in(then));
    let is_aside = !has_else(suspect) && site.completes(then);
    let is_check = words::is_refusal(suspect.file.text(expr));
    (!is_check && (is_aside || needs_value)).then_some(Question { expr, for_null: false })
}

fn has_else(suspect: &Suspect) -> bool {
    matches!(suspect.file[suspect.site.stmt].kind, StmtKind::If { otherwise: Some(_), .. })
}

fn is_flag(suspect: &Suspect) -> bool {
    let site = suspect.site;
    site.project.is_exactly(site.semantics.class_of(site.expr), "java.lang.Boolean")
        && is_condition(suspect, site.expr)
}

fn is_about_emptiness(suspect: &Suspect) -> bool {
    let name = last_name(suspect.file, chain_end(suspect.site, suspect.value.expr));
    name.is_some_and(|name| {
        name == "Any" || is_size(&name) || WORDS.names.emptiness.contains(name.as_str())
    })
}

fn is_size(name: &str) -> bool {
    WORDS.names.size.contains(name)
}

fn question(suspect: &Suspect) -> Option<Question> {
    let (site, file) = (suspect.site, suspect.file);
    let end = chain_end(site, suspect.value.expr);
    let is_chain = matches!(suspect.usage, Usage::Receiver(_));
    let name = last_name(file, end).filter(|_| is_chain).unwrap_or_default();
    let of_parent = site.parent_expr(end).filter(|_| is_chain).and_then(|expr| {
        let for_null = match &file[expr].kind {
            _ if null_test(site, expr).is_some_and(|(operand, _)| operand == end) => {
                null_test(site, expr)?.1
            }
            ExprKind::Is { value, pattern } if *value == end => matches_null(file, pattern)?,
            &ExprKind::Binary { op, left, right } => {
                compare(suspect, op, left, right, is_size(&name))?
            }
            _ => tolerant_call(site, expr).filter(|&(operand, _)| operand == end)?.1,
        };
        Some(Question { expr, for_null })
    });
    let asked = of_parent.or_else(|| {
        let for_null = WORDS.names.emptiness.contains(name.as_str());
        ((is_chain || is_flag(suspect)) && is_condition(suspect, end))
            .then_some(Question { expr: end, for_null })
    })?;
    let fails_open = !asked.for_null && words::is_refusal(file.text(asked.expr));
    (!fails_open).then(|| negated(suspect, asked))
}

/// The result for null of comparing what is read from the value. A size counts as zero.
fn compare(
    suspect: &Suspect,
    op: BinaryOp,
    left: ExprId,
    right: ExprId,
    is_size: bool,
) -> Option<bool> {
    let is_left = suspect.site.contains(left, suspect.site.expr);
    let other = &suspect.file[if is_left { right } else { left }].kind;
    let (true, &ExprKind::Literal(Literal::Int(limit))) = (is_size, other) else {
        let is_zero = matches!(other, ExprKind::Literal(Literal::Int(0) | Literal::Bool(false)));
        return (op == BinaryOp::Eq && !is_zero).then_some(false);
    };
    let (a, b) = if is_left { (0, limit) } else { (limit, 0) };
    Some(match op {
        BinaryOp::Eq => a == b,
        BinaryOp::Ne => a != b,
        BinaryOp::Lt => a < b,
        BinaryOp::Le => a <= b,
        BinaryOp::Gt => a > b,
        BinaryOp::Ge => a >= b,
        _ => return None,
    })
}

fn is_condition(suspect: &Suspect, expr: ExprId) -> bool {
    use BinaryOp::{And, Or};
    let (site, file) = (suspect.site, suspect.file);
    let expr = site.with_parens(expr);
    match site.parents.of(expr) {
        Some(Node::Expr(outer)) => match file[outer].kind {
            ExprKind::Unary { op: UnaryOp::Not, .. } | ExprKind::Binary { op: And | Or, .. } => {
                true
            }
            ExprKind::Conditional { condition, .. } => condition == expr,
            _ => false,
        },
        Some(Node::Stmt(stmt)) => match file[stmt].kind {
            StmtKind::If { .. } | StmtKind::While { .. } | StmtKind::DoWhile { .. } => true,
            // A lambda's result may be unused, and a call with an effect is no question.
            StmtKind::Return(_) | StmtKind::Declare { .. } => {
                site.semantics.class_of(file.peel(expr)) == site.semantics.basics().boolean
                    && (suspect.method().parent.is_none()
                        || super::usage::step_is_harmless(site, file.peel(expr)))
            }
            _ => false,
        },
        None => false,
    }
}

fn negated(suspect: &Suspect, mut asked: Question) -> Question {
    while let Some(outer) = suspect.site.parent_expr(asked.expr)
        && matches!(suspect.file[outer].kind, ExprKind::Unary { op: UnaryOp::Not, .. })
    {
        asked = Question { expr: outer, for_null: !asked.for_null };
    }
    asked
}

/// Whether null, given this answer, reaches no dereference, passes no check and ends its loop.
fn is_acceptable(suspect: &Suspect, asked: Question) -> bool {
    let (site, file, value) = (suspect.site, suspect.file, suspect.value);
    let assumed = Some((asked.expr, asked.for_null));
    let throws = |branch| {
        let last = site.statements(branch).last().copied();
        last.is_some_and(|last| matches!(file[last].kind, StmtKind::Throw(_)))
    };
    let goes_well = match &file[site.stmt].kind {
        StmtKind::If { condition, then, .. } => {
            let result = value.when_null(*condition, assumed);
            let refuses =
                throws(*then) || (!site.completes(*then) && words::is_refusal(file.text(*then)));
            let leaves = !site.exits(*then).is_empty() && !file.text(*then).contains("continue");
            (result == Some(true) || !refuses)
                && (!suspect.could_spin() || (result == Some(true) && (leaves || throws(*then))))
        }
        StmtKind::While { condition, .. } | StmtKind::DoWhile { condition, .. } => {
            value.when_null(*condition, assumed) == Some(false)
        }
        StmtKind::For(_) | StmtKind::Assert { .. } => false,
        _ => !suspect.could_spin(),
    };
    let is_inside = |&later: &ExprId| site.contains(asked.expr, later);
    goes_well
        && is_harmless_after(suspect, asked.expr)
        && value.later_uses(assumed).iter().all(is_inside)
}
