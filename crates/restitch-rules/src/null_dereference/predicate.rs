//! A question about the value that has a natural answer for null: it is empty, and equals nothing.

use restitch_analysis::Target;
use restitch_core::{Fix, Language};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, FieldKind, Literal, Modifiers, Node, StmtKind, UnaryOp,
};

use super::binding::stays_assigned;
use super::late::is_harmless_after;
use super::naming::{hold, stands_alone};
use super::proof;
use super::suspect::{Source, Suspect};
use super::usage::{Usage, chain_end, last_name, matches_null, null_test, tolerant_call};
use super::{idioms, words};
use crate::edit::Patch;
use crate::fault_text::quote;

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
    proof::require(is_fixed, || {
        format!("{} is no constant, and may be null", quote(site.file.text(constant)))
    })
}

/// Puts `x != null &&` or `x == null ||` before the question.
pub(super) fn answer_for_null(suspect: &Suspect) -> Option<Fix> {
    let (site, file) = (suspect.site, suspect.file);
    let asked = question(suspect).filter(|&asked| is_acceptable(suspect, asked))?;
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
            proof::choice("the test gets the answer that an empty value would give"),
        )
        .ok()
}

fn is_flag(suspect: &Suspect) -> bool {
    let site = suspect.site;
    site.project.is_exactly(site.semantics.class_of(site.expr), "java.lang.Boolean")
        && is_condition(suspect, site.expr)
}

fn is_about_emptiness(suspect: &Suspect) -> bool {
    let name = last_name(suspect.file, chain_end(suspect.site, suspect.value.expr));
    matches!(name.as_deref(), Some("isEmpty" | "isBlank" | "Any"))
        || name.is_some_and(|name| is_size(&name))
}

fn is_size(name: &str) -> bool {
    matches!(name, "length" | "size" | "Length" | "Count")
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
        let for_null = matches!(name.as_str(), "isEmpty" | "isBlank" | "IsEmpty");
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
