//! Recognises the statements that do nothing but close something.

use restitch_analysis::Target;
use restitch_core::TextRange;
use restitch_ir::{BinaryOp, ExprId, ExprKind, LocalId, Name, Pattern, StmtId, StmtKind};

use super::values::is_null;
use crate::edit::Patch;
use crate::site::Site;

/// The methods without arguments that release their receiver, the most usual first.
pub(super) const CLOSERS: [&str; 12] = [
    "close",
    "Dispose",
    "Close",
    "DisposeAsync",
    "dispose",
    "end",
    "shutdown",
    "disconnect",
    "release",
    "free",
    "destroy",
    "Free",
];
const HELPER_WORDS: [&str; 5] = ["close", "dispose", "release", "free", "cleanup"];

#[derive(Clone)]
pub(super) struct Closing {
    pub(super) stmt: StmtId,
    pub(super) call: ExprId,
    /// The variables and fields that it closes.
    pub(super) subjects: Vec<ExprId>,
    /// The method called on the subject, unless a helper or a handler stands in between.
    pub(super) plain: Option<Name>,
}

impl Closing {
    pub(super) fn of(site: &Site, stmt: StmtId) -> Option<Self> {
        let inner = match &site.file[stmt].kind {
            StmtKind::Expr(expr) => return Self::of_call(site, stmt, *expr),
            StmtKind::Block(list) => match list[..] {
                [only] => Self::of(site, only)?,
                [first, reset] => {
                    let inner = Self::of(site, first).filter(|_| is_reset(site, reset))?;
                    let mut written = site.file.exprs_in(reset).into_iter();
                    let is_subject = written.any(|it| site.same_value(it, inner.subjects[0]));
                    is_subject.then_some(Self { plain: None, ..inner })?
                }
                _ => return None,
            },
            StmtKind::If { condition, then, otherwise: None } => {
                let (inner, tested) = (Self::of(site, *then)?, tested_for_null(site, *condition)?);
                inner
                    .subjects
                    .iter()
                    .any(|&subject| site.same_value(subject, tested))
                    .then_some(inner)?
            }
            StmtKind::Try(parts) if parts.resources.is_empty() && parts.finally.is_none() => {
                Self { plain: None, ..Self::of(site, parts.body)? }
            }
            _ => return None,
        };
        Some(Self { stmt, ..inner })
    }

    pub(super) fn of_local(site: &Site, stmt: StmtId, local: LocalId) -> Option<Self> {
        Self::of(site, stmt).filter(|closing| closing.locals(site).contains(&local))
    }

    pub(super) fn locals(&self, site: &Site) -> Vec<LocalId> {
        self.subjects.iter().filter_map(|&subject| site.local_of(subject)).collect()
    }

    /// Whether try-with-resources or `using` does just what this statement does.
    pub(super) fn is_standard(&self, site: &Site) -> bool {
        self.plain.is_some_and(|name| match name.as_str() {
            "close" => site.is_java(),
            "Dispose" | "DisposeAsync" => true,
            "Close" => matches!(site.semantics.target(self.call), Target::Library(_)),
            _ => false,
        })
    }

    /// Whether it does nothing if its subject is null. A helper is taken to test for that.
    pub(super) fn tolerates_null(&self, site: &Site) -> bool {
        let is_helper =
            matches!(&site.file[self.call].kind, ExprKind::Call(call) if !call.args.is_empty());
        let mut inner = site.statements_in(self.stmt).into_iter();
        is_helper
            || site.may_skip(self.call)
            || inner.any(|stmt| matches!(site.file[stmt].kind, StmtKind::If { .. }))
    }

    /// Whether it has no comment, in it or above it, that would stay behind if it moved.
    pub(super) fn can_be_copied(&self, patch: &Patch, site: &Site) -> bool {
        let start = patch.code_before(site.file.range(self.stmt).start);
        !patch.has_comment(TextRange::new(start, patch.end_of(self.stmt)))
    }

    fn of_call(site: &Site, stmt: StmtId, expr: ExprId) -> Option<Self> {
        let call = match &site.file[expr].kind {
            ExprKind::Await(task) => return Self::of_call(site, stmt, *task),
            ExprKind::Call(call) => call,
            _ => return None,
        };
        if call.name == "ConfigureAwait" {
            return Self::of_call(site, stmt, call.receiver?);
        }
        if call.args.is_empty() && CLOSERS.contains(&call.name.as_str()) {
            let subject = call.receiver.filter(|&receiver| is_variable(site, receiver))?;
            return Some(Self {
                stmt,
                call: expr,
                subjects: vec![subject],
                plain: Some(call.name),
            });
        }
        let name = call.name.to_lowercase();
        let is_extension = matches!(site.semantics.target(expr), Target::Extension(_));
        let operands = call.args.iter().map(|arg| arg.value);
        let operands = operands.chain(call.receiver.filter(|_| is_extension));
        let subjects: Vec<_> = operands.filter(|&operand| !is_null(site, operand)).collect();
        let is_helper = HELPER_WORDS.iter().any(|word| name.contains(word))
            && !name.contains("and")
            && !subjects.is_empty()
            && subjects.iter().all(|&subject| is_variable(site, subject));
        is_helper.then_some(Self { stmt, call: expr, subjects, plain: None })
    }
}

/// `x` in `x != null` or `x is not null`.
fn tested_for_null(site: &Site, condition: ExprId) -> Option<ExprId> {
    match &site.file[site.file.peel(condition)].kind {
        &ExprKind::Binary { op: BinaryOp::Ne, left, right } if is_null(site, right) => Some(left),
        &ExprKind::Binary { op: BinaryOp::Ne, left, right } if is_null(site, left) => Some(right),
        ExprKind::Is { value, pattern } => match &**pattern {
            Pattern::Not(inner) => {
                matches!(**inner, Pattern::Constant(null) if is_null(site, null)).then_some(*value)
            }
            _ => None,
        },
        _ => None,
    }
}

fn is_variable(site: &Site, expr: ExprId) -> bool {
    match site.file[site.file.peel(expr)].kind {
        ExprKind::Local(_) | ExprKind::Name(_) => true,
        ExprKind::Member { object, .. } => matches!(site.file[object].kind, ExprKind::This(_)),
        _ => false,
    }
}

/// `x = null;`
pub(super) fn is_reset(site: &Site, stmt: StmtId) -> bool {
    let StmtKind::Expr(expr) = site.file[stmt].kind else { return false };
    matches!(site.file[expr].kind, ExprKind::Assign { op: None, value, .. } if is_null(site, value))
}
