//! Whether the project can tell a string from its copy, which is what a builder gives.

use std::collections::HashMap;
use std::sync::OnceLock;

use restitch_analysis::{Class, FileId, MethodId, Semantics, SpeedList};
use restitch_core::Unproven;
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, Literal, Name, StmtKind, TypeRef};

use crate::perf::Spot;
use crate::perf::proof::Proof;

/// For each language, the first method that may look at the identity of a string.
#[derive(Default)]
struct Observers([OnceLock<Option<String>>; 2]);

/// What a value of some type may be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Text,
    /// As `Object` and a type parameter do.
    TextOrOther,
    Unknown,
    Other,
}

pub(super) fn is_never_observed(spot: &Spot) -> Proof {
    let (project, language) = (spot.project, spot.file.language());
    let observers = project.derived(Observers::default);
    let observer = observers.0[language as usize].get_or_init(|| {
        let mut files = project.file_ids().filter(|&id| project.file(id).language() == language);
        files.find_map(|id| Search::of(spot, id).first_observer())
    });
    observer.as_ref().map_or(Ok(()), |scope| {
        Err(Unproven(format!(
            "`{scope}` may compare strings by identity, and each read would give a new one"
        )))
    })
}

struct Search<'a> {
    spot: &'a Spot<'a>,
    id: FileId,
    file: &'a File,
    listed: &'a [Name],
}

impl<'a> Search<'a> {
    fn of(spot: &'a Spot<'a>, id: FileId) -> Self {
        let listed = spot.speed_list(SpeedList::ByIdentity);
        Self { spot, id, file: spot.project.file(id), listed }
    }

    fn first_observer(&self) -> Option<String> {
        let (file, mut members) = (self.file, HashMap::new());
        let monitors = file.stmts.iter().filter_map(|(_, stmt)| match stmt.kind {
            StmtKind::Lock { monitor, .. } => Some((monitor, true)),
            _ => None,
        });
        let suspects = file.exprs.iter().filter(|(_, it)| self.is_suspect(&it.kind));
        let mut all = suspects.map(|(expr, _)| (expr, false)).chain(monitors);
        let (observer, _) = all.find(|&(expr, is_monitor)| {
            let Some(method) = file.method_at(file.range(expr)) else { return false };
            let member = MethodId { file: self.id, index: file.member_of(method) };
            let code =
                members.entry(member).or_insert_with(|| Semantics::of(self.spot.project, member));
            match is_monitor {
                true => holds(code, code.class_of(expr)) == Holds::Text,
                false => self.observes(code, expr),
            }
        })?;
        Some(file.scope_name(file.range(observer)))
    }

    /// By the tree alone.
    fn is_suspect(&self, kind: &ExprKind) -> bool {
        let is_listed =
            |name: &str| self.listed.iter().any(|it| name.rsplit('.').next() == Some(it.as_str()));
        let is_other_literal = |it: ExprId| matches!(self.file[it].kind, ExprKind::Literal(it) if it != Literal::String);
        match kind {
            &ExprKind::Binary { op: BinaryOp::Eq | BinaryOp::Ne, left, right } => {
                !is_other_literal(left) && !is_other_literal(right)
            }
            ExprKind::Call(call) => {
                let is_null_test = call.args.len() == 2 && is_other_literal(call.args[1].value);
                self.listed.contains(&call.name) && !is_null_test
            }
            // C#'s `new()` takes its class from elsewhere.
            ExprKind::New(new) => new.ty.as_ref().is_none_or(|ty| is_listed(&ty.name)),
            ExprKind::Name(name)
            | ExprKind::Member { name, .. }
            | ExprKind::MethodRef { name, .. } => self.listed.contains(name),
            _ => false,
        }
    }

    fn observes(&self, code: &Semantics, expr: ExprId) -> bool {
        let of = |expr| holds(code, code.class_of(expr));
        match &self.file[expr].kind {
            &ExprKind::Binary { left, right, .. } => {
                let sides = [of(left), of(right)];
                let by_identity = self.spot.dialect().compares_strings_by_identity;
                !sides.contains(&Holds::Other)
                    && (sides.contains(&Holds::TextOrOther)
                        || by_identity && sides.contains(&Holds::Text))
            }
            ExprKind::Call(call) => call.args.iter().take(2).all(|it| of(it.value) != Holds::Other),
            ExprKind::New(new) => {
                let name = code.project.class_name(code.class_of(expr));
                let written = new.ty.as_ref().filter(|ty| !ty.args.is_empty());
                let content = || written.or_else(|| self.declared_type(expr))?.args.first();
                (new.ty.is_some() || name.is_some_and(|it| self.listed.contains(&it)))
                    && content()
                        .is_none_or(|it| holds(code, code.resolve(it).class) != Holds::Other)
            }
            _ => true,
        }
    }

    /// Of the field or variable that `value` initialises, which tells what `<>` stands for.
    fn declared_type(&self, value: ExprId) -> Option<&'a TypeRef> {
        let file = self.file;
        let field = file.fields.iter().find(|(_, field)| field.initializer == Some(value));
        let mut variables = file.stmts.iter().flat_map(|(_, stmt)| match &stmt.kind {
            StmtKind::Declare { variables, .. } => &variables[..],
            _ => &[],
        });
        let local = || file[variables.find(|it| it.value == Some(value))?.local].ty.as_ref();
        field.map(|(_, field)| &field.ty).or_else(local)
    }
}

fn holds(code: &Semantics, class: Class) -> Holds {
    let basics = code.basics();
    match class {
        Class::Unknown => Holds::Unknown,
        Class::Variable(_) => Holds::TextOrOther,
        _ if class == basics.string => Holds::Text,
        _ if class == basics.object || code.project.is_subclass(basics.string, class) => {
            Holds::TextOrOther
        }
        _ => Holds::Other,
    }
}
