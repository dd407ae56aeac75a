//! Recognises the statements that do nothing but close something.

use restitch_analysis::Target;
use restitch_core::{Language, TextRange};
use restitch_ir::{ExprId, ExprKind, LocalId, Name, StmtId, StmtKind};

use super::closer::{is_closer, standard_closer, subjects_of};
use super::values::{awaited_call, is_null};
use crate::edit::Patch;
use crate::site::Site;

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
        let is_usual = |name| name == standard_closer(site.file.language());
        let is_synonym = match (site.file.language(), site.semantics.target(self.call)) {
            (Language::Java, _) => false,
            (Language::CSharp, Target::Method(method)) => is_closer(site.project, method),
            (Language::CSharp, _) => true,
        };
        self.plain.is_some_and(|name| is_usual(name) || is_synonym)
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
        let call = match site.file[expr].kind {
            ExprKind::Await(task) => awaited_call(site, task),
            _ => expr,
        };
        let subjects = subjects_of(&site.semantics, call)?;
        let plain = match &site.file[call].kind {
            ExprKind::Call(it)
                if it.args.is_empty()
                    && !matches!(site.semantics.target(call), Target::Extension(_)) =>
            {
                Some(it.name)
            }
            _ => None,
        };
        Some(Self { stmt, call, subjects, plain })
    }
}

/// `x` in `x != null` or `x is not null`.
fn tested_for_null(site: &Site, condition: ExprId) -> Option<ExprId> {
    let (tested, if_null) = site.semantics.null_test(site.file.peel(condition))?;
    (!if_null).then_some(tested)
}

/// `x = null;`
pub(super) fn is_reset(site: &Site, stmt: StmtId) -> bool {
    let StmtKind::Expr(expr) = site.file[stmt].kind else { return false };
    matches!(site.file[expr].kind, ExprKind::Assign { op: None, value, .. } if is_null(site, value))
}
