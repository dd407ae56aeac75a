//! Which expression of a member makes the call that a profile shows.
//!
//! The callee is often not what the source says: operators and lazy queries compile to calls, and
//! the .NET runtime leaves inlined methods off the stack.

use restitch_analysis::Target;
use restitch_ir::{ExprId, ExprKind, Node, StmtKind};
use restitch_reports::{Body, Frame};

use crate::code::Member;

/// What is left on the stack when the methods that follow it are inlined.
const INLINED: &[(&str, &[&str])] = &[
    ("IndexOf", &["Contains", "Remove"]),
    ("SequenceEqual", &["Contains", "IndexOf", "Remove"]),
    ("Sort", &["OrderBy", "OrderByDescending", "Order", "OrderDescending"]),
    ("FindValue", &["ContainsKey", "TryGetValue", "Item"]),
    ("FindItemIndex", &["Contains"]),
    ("TryInsert", &["Add", "TryAdd", "Item"]),
    ("AddIfNotPresent", &["Add"]),
    ("Memmove", &["Insert", "RemoveAt", "ToArray", "ToList", "Substring"]),
    ("Copy", &["Insert", "RemoveAt", "ToArray", "ToList"]),
    ("ChangeCase", &["ToLower", "ToUpper", "ToLowerInvariant", "ToUpperInvariant"]),
    ("RunSingleMatch", &["IsMatch", "Match"]),
    ("GetOrAdd", &["IsMatch", "Match", "Matches", "Replace", "Split"]),
];

/// Types that `+` on strings and interpolation compile to.
const CONCATENATORS: &[&str] = &[
    "StringConcatHelper",
    "StringBuilder",
    "AbstractStringBuilder",
    "DefaultInterpolatedStringHandler",
];

/// How well an expression explains a callee, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    /// It is called on, creates or iterates the callee's type.
    ByType,
    /// It is known to lead to the callee.
    Implied,
    Named,
    /// It names the callee, on a value of the callee's type.
    Exact,
}

impl Member<'_> {
    pub(crate) fn fit(&self, expr: ExprId, callee: &Frame) -> Option<Fit> {
        let kind = &self.file[expr].kind;
        if callee.body == Body::Allocation {
            let is_array = matches!(kind, ExprKind::Array { .. }) && callee.owner.ends_with("[]");
            return (is_array || self.calls(expr, callee.type_name())).then_some(Fit::Named);
        }
        if matches!(
            self.semantics.target(expr),
            Target::Method(_) | Target::Extension(_) | Target::Field(_)
        ) {
            return self.is_iterated_by(expr, callee).then_some(Fit::ByType);
        }
        let subject = match kind {
            ExprKind::Call(call) => call.receiver,
            ExprKind::Member { object, .. } | ExprKind::Index { object, .. } => Some(*object),
            ExprKind::New(_) => Some(expr),
            _ => None,
        };
        let subject_type = subject.and_then(|it| self.type_name(it));
        let same_type = subject_type.is_some_and(|ty| callee.type_name().ends_with(ty));
        if self.calls(expr, callee.source_name()) {
            Some(if same_type { Fit::Exact } else { Fit::Named })
        } else if self.implies(expr, callee) {
            Some(Fit::Implied)
        } else {
            (same_type || self.is_iterated_by(expr, callee)).then_some(Fit::ByType)
        }
    }

    fn implies(&self, expr: ExprId, callee: &Frame) -> bool {
        let (ty, method) = (callee.type_name(), callee.method.as_str());
        let is_linq = callee.owner.starts_with("System.Linq.");
        let mut inlined =
            INLINED.iter().filter(|(left, _)| method.contains(left)).flat_map(|it| it.1);
        match &self.file[expr].kind {
            _ if inlined.any(|name| self.calls(expr, name)) => true,
            ExprKind::Call(call) => {
                let name = call.name.as_str();
                let stem = ["OrDefault", "Descending", "By"]
                    .iter()
                    .fold(name, |stem, suffix| stem.strip_suffix(suffix).unwrap_or(stem));
                // `TryGetFirst` for `FirstOrDefault`, `OrderedIterator.MoveNext` for `OrderBy`.
                stem.len() > 3 && (method.contains(stem) || is_linq && ty.contains(stem))
            }
            ExprKind::Query { .. } => is_linq,
            _ => {
                let concatenates = CONCATENATORS.contains(&ty)
                    || ty == "String" && method.starts_with("Concat")
                    || method.starts_with("Memmove");
                concatenates && self.is_concatenation(expr)
            }
        }
    }

    pub(crate) fn is_iterated_by(&self, expr: ExprId, callee: &Frame) -> bool {
        let Some(Node::Stmt(stmt)) = self.parents.of(expr) else { return false };
        matches!(self.file[stmt].kind, StmtKind::ForEach { iterable, .. } if iterable == expr)
            && matches!(
                &*callee.method,
                "MoveNext" | "GetEnumerator" | "iterator" | "hasNext" | "next" | "MoveNextRare"
            )
    }

    /// Whether `expr` builds a LINQ query, which does its work on whichever line reads it.
    pub(crate) fn is_lazy(&self, expr: ExprId) -> bool {
        match self.file[expr].kind {
            ExprKind::Query { .. } => true,
            ExprKind::Call(_) => self.type_name(expr).is_some_and(|ty| ty.ends_with("Enumerable")),
            _ => false,
        }
    }

    /// How many loops and lambdas may repeat `expr`.
    pub(crate) fn repetition(&self, expr: ExprId) -> usize {
        let repeats = |node: &Node| match *node {
            Node::Expr(outer) => matches!(self.file[outer].kind, ExprKind::Lambda(_)),
            Node::Stmt(stmt) => match self.file[stmt].kind {
                StmtKind::ForEach { body, .. } => {
                    self.file[body].range.contains(self.file[expr].range)
                }
                StmtKind::For(_) | StmtKind::While { .. } | StmtKind::DoWhile { .. } => true,
                _ => false,
            },
        };
        self.parents.ancestors(expr).filter(repeats).count()
    }

    /// In a chain over several lines, that of the call's own name.
    pub(crate) fn line_of_call(&self, expr: ExprId) -> u32 {
        let range = self.file[expr].range;
        self.file.source.line_of(match &self.file[expr].kind {
            ExprKind::Call(call) => call.name_range.start,
            ExprKind::Member { .. } | ExprKind::Index { .. } => range.end - 1,
            _ => range.start,
        })
    }
}
