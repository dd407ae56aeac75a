//! Where probes go to learn that patched code ran: before each patched statement, and in each
//! branch that a patch adds.

use std::collections::BTreeSet;
use std::sync::Arc;

use restitch_core::{SourceFile, TextRange};
use restitch_ir::{ExprKind, File, MethodIdx, MethodKind, Node, Parents, StmtId, StmtKind};
use restitch_validate::{Site, Wrap};

/// A [`SiteFinder`](restitch_validate::SiteFinder).
pub fn probe_patches(
    source: &SourceFile,
    changes: &[(usize, TextRange)],
    probe: &mut dyn FnMut(Site) -> String,
) -> Vec<Wrap> {
    let lowered = restitch_syntax::lower(Arc::new(source.clone()));
    lowered.map(|file| probe_file(&file, changes, probe)).unwrap_or_default()
}

pub(crate) fn probe_file(
    file: &File,
    changes: &[(usize, TextRange)],
    probe: &mut dyn FnMut(Site) -> String,
) -> Vec<Wrap> {
    let code = Code { file, parents: Parents::new(file) };
    let (mut statements, mut branches) = (BTreeSet::new(), BTreeSet::new());
    for &(patch, range) in changes {
        let Some(range) = without_blanks(&file.source, range) else { continue };
        statements.extend(code.patched(range).map(|stmt| (patch, stmt)));
        branches.extend(code.new_branches(range).into_iter().map(|branch| (patch, branch)));
    }
    let mut probe = |patch, stmt: StmtId, is_new_branch| {
        probe(Site { patch, scope: file.scope_name(file[stmt].range), is_new_branch })
    };
    let mut wraps = Vec::new();
    for (patch, branch) in branches {
        wraps.push(match branch {
            Branch::Into(body) => {
                Wrap::new(file[body].range, format!("{{ {}; ", probe(patch, body, true)), " }")
            }
            Branch::Around(body) => {
                let otherwise = format!(" }} else {{ {}; }}", probe(patch, body, true));
                Wrap::new(file[body].range, "{ ", otherwise)
            }
        });
    }
    for (patch, stmt) in statements {
        wraps.extend(code.probe_before(stmt, || probe(patch, stmt, false)).into_iter().flatten());
    }
    wraps
}

/// None for a change of indentation. A deletion stays an empty range.
fn without_blanks(source: &SourceFile, range: TextRange) -> Option<TextRange> {
    let text = source.slice(range);
    let start = range.end - text.trim_start().len() as u32;
    let words = TextRange::new(start, start + text.trim().len() as u32);
    (range.is_empty() || !words.is_empty()).then_some(words)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Branch {
    Into(StmtId),
    /// The missing `else` of a new `if` around old code.
    Around(StmtId),
}

struct Code<'a> {
    file: &'a File,
    parents: Parents,
}

impl Code<'_> {
    /// The statements that `change` writes or edits.
    fn patched(&self, change: TextRange) -> impl Iterator<Item = StmtId> {
        let written = self.file.stmts.iter().filter(move |(_, stmt)| {
            change.contains_offset(stmt.range.start) && !matches!(stmt.kind, StmtKind::Block(_))
        });
        let written = written.map(|(id, _)| id);
        written.chain(self.edited_at(change)).map(|stmt| self.standing_alone(stmt))
    }

    /// The statement in which `change` starts. For a place between two it is the next, and for a
    /// method's header its first.
    fn edited_at(&self, change: TextRange) -> Option<StmtId> {
        let (file, point) = (self.file, TextRange::empty(change.start));
        let method = &file[file.method_at(point)?];
        let holds = |range: TextRange| range.contains_offset(change.start);
        let around = file.stmts.iter().filter(|(_, it)| holds(it.range));
        let inside = around.filter(|(_, it)| method.range.contains(it.range));
        let innermost =
            inside.min_by_key(|(_, it)| (it.range.len(), matches!(it.kind, StmtKind::Block(_))));
        let stmt = innermost.map(|(id, _)| id).or(method.body)?;
        let StmtKind::Block(items) = &file[stmt].kind else { return Some(stmt) };
        let is_brace = [file[stmt].range.start, file[stmt].range.end - 1].contains(&change.start);
        match self.parents.of(stmt) {
            Some(Node::Stmt(owner)) if is_brace && !change.is_empty() => Some(owner),
            _ => items
                .iter()
                .find(|&&it| file[it].range.end > change.start)
                .or(items.last())
                .copied(),
        }
    }

    /// `stmt`, or the statement of whose label or header it is a part.
    fn standing_alone(&self, stmt: StmtId) -> StmtId {
        let Some(Node::Stmt(parent)) = self.parents.of(stmt) else { return stmt };
        let is_part = match &self.file[parent].kind {
            StmtKind::Labeled { .. } => true,
            StmtKind::For(header) => header.body != stmt,
            StmtKind::Try(attempt) => attempt.resources.contains(&stmt),
            StmtKind::Using { body, .. } | StmtKind::Scoped { body, .. } => *body != stmt,
            _ => false,
        };
        if is_part { self.standing_alone(parent) } else { stmt }
    }

    fn new_branches(&self, change: TextRange) -> Vec<Branch> {
        let is_new = |range: TextRange| change.contains_offset(range.start);
        let mut branches = Vec::new();
        for (_, stmt) in self.file.stmts.iter() {
            match &stmt.kind {
                &StmtKind::If { then, otherwise, .. } if is_new(stmt.range) => {
                    branches.push(match otherwise {
                        _ if change.contains(self.file[then].range) => Branch::Into(then),
                        Some(otherwise) => Branch::Into(otherwise),
                        None => Branch::Around(then),
                    });
                }
                StmtKind::Try(attempt) => {
                    let catches = attempt.catches.iter().filter(|catch| is_new(catch.range));
                    branches.extend(catches.map(|catch| Branch::Into(catch.body)));
                }
                _ => {}
            }
        }
        branches
    }

    /// None where no statement can be put: in a field's initialiser, a lambda without braces, an
    /// arm of a switch expression, or ahead of a constructor's call of another.
    fn probe_before(&self, stmt: StmtId, probe: impl FnOnce() -> String) -> Option<Vec<Wrap>> {
        let (file, range) = (self.file, self.file[stmt].range);
        let method = file.method_at(range)?;
        if file[method].expression_bodied {
            return self.probe_expression_body(method, stmt, probe);
        }
        let is_statement = match file[stmt].kind {
            StmtKind::Expr(expr) => {
                file[expr].range != range
                    && !matches!(file[expr].kind, ExprKind::ConstructorCall { .. })
            }
            StmtKind::Yield(value) => file[value].range.start > range.start,
            StmtKind::LocalFunction(_) | StmtKind::LocalType(_) => false,
            _ => true,
        };
        let has_braces = file.text(file[method].body?).starts_with('{')
            || file[method].kind == MethodKind::Method;
        let is_listed = match self.parents.of(stmt)? {
            Node::Stmt(parent) => match &file[parent].kind {
                StmtKind::Block(_) => true,
                StmtKind::Switch(switch) => switch.cases.iter().any(|case| case.falls_through),
                _ => false,
            },
            Node::Expr(_) => matches!(file[stmt].kind, StmtKind::Declare { .. }),
        };
        (is_statement && has_braces).then(|| match is_listed {
            true => vec![Wrap::new(range, format!("{}; ", probe()), "")],
            false => vec![Wrap::new(range, format!("{{ {}; ", probe()), " }")],
        })
    }

    /// For a C# member of the form `=> e;`.
    fn probe_expression_body(
        &self,
        method: MethodIdx,
        stmt: StmtId,
        probe: impl FnOnce() -> String,
    ) -> Option<Vec<Wrap>> {
        let (file, range) = (self.file, self.file[stmt].range);
        let (head, tail) = file.source.text().split_at(range.start as usize);
        let arrow = head.trim_end().strip_suffix("=>")?.len() as u32;
        let is_plain = !["throw ", "ref "].iter().any(|word| tail.starts_with(word));
        match file[stmt].kind {
            _ if file[method].kind == MethodKind::Lambda || !is_plain => None,
            StmtKind::Return(_) => {
                Some(vec![Wrap::new(range, format!("{} ? (", probe()), ") : throw null")])
            }
            StmtKind::Expr(_) => Some(vec![
                Wrap::new(TextRange::new(arrow, file[method].range.end), "{ ", " }"),
                Wrap::new(TextRange::new(arrow, arrow + 2), "/*", format!("*/ {};", probe())),
            ]),
            _ => None,
        }
    }
}
