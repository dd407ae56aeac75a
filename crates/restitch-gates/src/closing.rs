//! The places where a member closes something.

use restitch_analysis::Semantics;
use restitch_core::TextRange;
use restitch_ir::{ExprId, ExprKind, File, LocalId, Node, StmtId, StmtKind};

use super::calls::closed_by;
use super::change::exprs_of;
use super::run::spelling;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Manner {
    /// Try-with-resources or `using`.
    Scoped,
    Finally,
    /// In a `catch`, so only on failure.
    Catch,
    Plain,
}

#[derive(Debug, Clone)]
pub(super) struct Closing {
    pub(super) manner: Manner,
    /// How the code names what is closed.
    pub(super) name: String,
    pub(super) local: Option<LocalId>,
    /// What is closed, or what its variable starts as.
    pub(super) value: ExprId,
    /// The scope at whose end it is closed, or the call that closes it.
    pub(super) range: TextRange,
    /// The statements around it, outermost first.
    pub(super) around: Vec<StmtId>,
}

pub(super) fn closings(member: &Semantics) -> Vec<Closing> {
    let mut finder = Finder { member, file: member.file, around: Vec::new(), found: Vec::new() };
    let body = member.file[member.member.index].body;
    body.into_iter().for_each(|body| finder.visit(body.into(), Manner::Plain));
    finder.found
}

/// Every value that `local` is given in `member`.
pub(super) fn values_of(member: &Semantics, local: LocalId) -> Vec<ExprId> {
    let file = member.file;
    let declared = file.stmts.iter().flat_map(|(_, stmt)| match &stmt.kind {
        StmtKind::Declare { variables, .. } => &**variables,
        _ => &[],
    });
    let assigned = exprs_of(member).into_iter().filter_map(|expr| match file[expr].kind {
        ExprKind::Assign { target, value, .. } if local_of(file, target) == Some(local) => {
            Some(value)
        }
        _ => None,
    });
    declared.filter(|it| it.local == local).filter_map(|it| it.value).chain(assigned).collect()
}

pub(super) fn is_param(file: &File, local: LocalId) -> bool {
    file[file[local].method].params.iter().any(|param| param.local == local)
}

pub(super) fn local_of(file: &File, expr: ExprId) -> Option<LocalId> {
    match file[file.peel(expr)].kind {
        ExprKind::Local(local) => Some(local),
        _ => None,
    }
}

struct Finder<'a> {
    member: &'a Semantics<'a>,
    file: &'a File,
    around: Vec<StmtId>,
    found: Vec<Closing>,
}

impl Finder<'_> {
    fn visit(&mut self, node: Node, manner: Manner) {
        let file = self.file;
        let stmt = match node {
            Node::Stmt(stmt) => stmt,
            Node::Expr(expr) => {
                if let Some(value) = closed_by(self.member, expr) {
                    self.add(manner, local_of(file, value), value, file.range(expr));
                }
                return file.for_each_child(expr, &mut |child| self.visit(child, manner));
            }
        };
        self.add_scoped(stmt);
        self.around.push(stmt);
        file.for_each_child(stmt, &mut |child| {
            let inner = match (&file[stmt].kind, child) {
                (StmtKind::Try(parts), Node::Stmt(part)) if parts.finally == Some(part) => {
                    Manner::Finally
                }
                (StmtKind::Try(parts), Node::Stmt(part))
                    if parts.catches.iter().any(|it| it.body == part) =>
                {
                    Manner::Catch
                }
                _ => manner,
            };
            self.visit(child, if manner == Manner::Plain { inner } else { manner });
        });
        self.around.pop();
    }

    fn add_scoped(&mut self, stmt: StmtId) {
        let (file, own) = (self.file, self.file[stmt].range);
        let (resources, range) = match &file[stmt].kind {
            StmtKind::Try(parts) => {
                (&*parts.resources, TextRange::new(own.start, file[parts.body].range.end))
            }
            StmtKind::Using { resource, .. } => (std::slice::from_ref(resource), own),
            StmtKind::Declare { using: Some(_), .. } => {
                let block = self.around.last().map_or(own, |&block| file[block].range);
                (std::slice::from_ref(&stmt), TextRange::new(own.start, block.end))
            }
            _ => return,
        };
        for &resource in resources {
            match &file[resource].kind {
                StmtKind::Declare { variables, .. } => {
                    let given = variables.iter().filter_map(|it| Some((it.local, it.value?)));
                    given.for_each(|(local, value)| {
                        self.add(Manner::Scoped, Some(local), value, range)
                    });
                }
                &StmtKind::Expr(value) => {
                    self.add(Manner::Scoped, local_of(file, value), value, range)
                }
                _ => {}
            }
        }
    }

    fn add(&mut self, manner: Manner, local: Option<LocalId>, value: ExprId, range: TextRange) {
        let name = local
            .map_or_else(|| spelling(self.file.text(value)), |it| self.file[it].name.to_string());
        self.found.push(Closing { manner, name, local, value, range, around: self.around.clone() });
    }
}
