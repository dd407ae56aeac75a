//! Reads the project's own closing methods, which must do nothing but close.

use restitch_analysis::{Class, Fact, FieldId, MethodId, Operand, Project, Target, TypeId};
use restitch_ir::{BinaryOp, ExprId, ExprKind, FieldKind, Modifiers, StmtId, StmtKind, UnaryOp};

use super::calls::bodies;
use super::escape::is_this;
use super::origin::site_in;
use super::{Objection, doubt};
use crate::fault_text::quote;
use crate::resource_leak::closing::Closing;
use crate::resource_leak::resource::Resource;
use crate::site::Site;

/// How many helpers deep a closing method is read.
const MAX_DEPTH: usize = 4;

pub(super) struct ClosedField {
    pub(super) field: FieldId,
    pub(super) tolerates_null: bool,
}

/// Collects what a method closes, as long as it does nothing else.
#[derive(Default)]
struct Reader {
    fields: Vec<ClosedField>,
    depth: usize,
}

/// The fields that closing an object of `class` closes.
pub(super) fn closed_fields(site: &Site, class: TypeId) -> Result<Vec<ClosedField>, Objection> {
    let project = site.project;
    let owners = project.lineage(Class::Project(class)).iter().filter_map(|above| match above {
        Class::Project(id) => Some(*id),
        _ => None,
    });
    let methods = owners.flat_map(|id| project.methods_of(id));
    let is_written = |&method: &MethodId| project[method].body.is_some();
    let is_closer = |&method: &MethodId| closes(project, class, method);
    let methods: Vec<_> = methods.filter(is_written).filter(is_closer).collect();
    if methods.is_empty() {
        return Err(doubt(format!("nothing says what closing a `{}` does", project[class].name)));
    }
    let mut reader = Reader::default();
    methods.into_iter().try_for_each(|method| reader.method(site, method))?;
    Ok(reader.fields)
}

/// A patch may move the closes that the method has, or run them on more paths.
pub(super) fn check_existing_closes(resource: &Resource) -> Result<(), Objection> {
    let (site, Some(local)) = (resource.site, resource.local()) else { return Ok(()) };
    let statements = site.statements_in(site.body()).into_iter();
    statements.filter_map(|stmt| Closing::of_local(site, stmt, local)).try_for_each(|closing| {
        match closing.plain == Some(resource.release.method) || only_closes(site, &closing) {
            true => Ok(()),
            false => {
                let code = quote(site.file.text(closing.call));
                Err(doubt(format!("{code} may do more than close {}", resource.label())))
            }
        }
    })
}

/// Whether `expr` is part of a statement that is known to do nothing but close.
pub(super) fn is_in_close(site: &Site, expr: ExprId) -> bool {
    let closing = site.enclosing(expr).into_iter().find_map(|stmt| Closing::of(site, stmt));
    closing.is_some_and(|closing| only_closes(site, &closing))
}

/// Whether `method` is one that its class is closed by.
pub(super) fn is_closer(project: &Project, method: MethodId) -> bool {
    closes(project, project.owner_of(method), method)
}

fn closes(project: &Project, class: TypeId, method: MethodId) -> bool {
    let mut described = project.described_members(Class::Project(class));
    project[method].params.is_empty()
        && described
            .any(|it| it.name == project[method].name && it.has(Fact::Closes(Operand::This)))
}

fn only_closes(site: &Site, closing: &Closing) -> bool {
    let mut reader = Reader::default();
    closing.subjects.len() == 1
        && reader.closes(site, closing).unwrap_or(false)
        && reader.fields.is_empty()
}

impl Reader {
    fn method(&mut self, from: &Site, method: MethodId) -> Result<(), Objection> {
        let (file, decl) = (from.project.file(method.file), &from.project[method]);
        if decl.body.is_some_and(|body| file.exprs_in(body).is_empty()) {
            return Ok(());
        }
        if self.depth >= MAX_DEPTH || file.inactive.iter().any(|&it| decl.range.overlaps(it)) {
            return Err(doubt(format!("not all the code of `{}` was read", decl.name)));
        }
        let site = site_in(from, method)?;
        self.depth += 1;
        self.statement(&site, site.body())?;
        self.depth -= 1;
        Ok(())
    }

    fn statement(&mut self, site: &Site, stmt: StmtId) -> Result<(), Objection> {
        let file = site.file;
        if let Some(closing) = Closing::of(site, stmt)
            && self.closes(site, &closing)?
        {
            return self.note(site, &closing).ok_or_else(|| does_more(site, stmt));
        }
        let inner = match &file[stmt].kind {
            StmtKind::Empty | StmtKind::Return(None) => vec![],
            StmtKind::Block(list) => list.to_vec(),
            StmtKind::If { condition, then, otherwise } if is_own_state(site, *condition) => {
                std::iter::once(*then).chain(*otherwise).collect()
            }
            // Its handlers run only if a close fails.
            StmtKind::Try(parts) if parts.resources.is_empty() => {
                std::iter::once(parts.body).chain(parts.finally).collect()
            }
            &StmtKind::Expr(expr) => match (&file[expr].kind, site.semantics.target(expr)) {
                (&ExprKind::Assign { op: None, target, value }, _)
                    if own_field(site, target).is_some() && is_own_state(site, value) =>
                {
                    vec![]
                }
                (ExprKind::Call(call), target)
                    if call.args.iter().all(|arg| is_own_state(site, arg.value)) =>
                {
                    let is_own = call.receiver.is_none_or(|it| is_this(file, it));
                    return match target {
                        Target::Library(_) if site.step_is_effect_free(expr) => Ok(()),
                        Target::Method(method) if is_own => self.callee(site, method),
                        _ => Err(does_more(site, stmt)),
                    };
                }
                _ => return Err(does_more(site, stmt)),
            },
            _ => return Err(does_more(site, stmt)),
        };
        inner.into_iter().try_for_each(|stmt| self.statement(site, stmt))
    }

    fn callee(&mut self, site: &Site, method: MethodId) -> Result<(), Objection> {
        let unread = || doubt(format!("`{}` has no code to read", site.project[method].name));
        let bodies = bodies(site.project, method).ok_or_else(unread)?;
        bodies.into_iter().try_for_each(|body| self.method(site, body))
    }

    /// Whether the call of `closing` is known to close its subjects, and to do nothing else.
    fn closes(&mut self, site: &Site, closing: &Closing) -> Result<bool, Objection> {
        let ExprKind::Call(call) = &site.file[closing.call].kind else { return Ok(false) };
        let is_close = |fact: &Fact| matches!(fact, Fact::Closes(_));
        match site.semantics.target(closing.call) {
            Target::Library(id) => Ok(site.project.library().member(id).facts.iter().any(is_close)),
            Target::Method(_) if call.args.is_empty() => {
                let class = site.semantics.class_of(closing.subjects[0]);
                let mut described = site.project.described_members(class);
                Ok(described.any(|it| it.name == call.name && it.facts.iter().any(is_close)))
            }
            Target::Method(method) | Target::Extension(method) => {
                self.callee(site, method).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// `None` if it closes anything but parameters and the object's own fields.
    fn note(&mut self, site: &Site, closing: &Closing) -> Option<()> {
        for &subject in closing.subjects.iter().filter(|&&it| site.local_of(it).is_none()) {
            let tolerates_null = closing.tolerates_null(site);
            self.fields.push(ClosedField { field: own_field(site, subject)?, tolerates_null });
        }
        Some(())
    }
}

fn does_more(site: &Site, stmt: StmtId) -> Objection {
    let (owner, name) = (site.project[site.semantics.owner].name, site.project[site.method].name);
    doubt(format!("`{owner}.{name}` does more than free it: {}", quote(site.file.text(stmt))))
}

/// The field of `this` that `expr` is.
fn own_field(site: &Site, expr: ExprId) -> Option<FieldId> {
    let (project, expr) = (site.project, site.file.peel(expr));
    let Target::Field(field) = site.semantics.target(expr) else { return None };
    let is_direct = match site.file[expr].kind {
        ExprKind::Member { object, .. } => is_this(site.file, object),
        _ => true,
    };
    let owner = Class::Project(project.owner_of_field(field));
    (is_direct
        && project.is_subclass(Class::Project(site.semantics.owner), owner)
        && !project[field].modifiers.has(Modifiers::STATIC)
        && matches!(project[field].kind, FieldKind::Field | FieldKind::AutoProperty))
    .then_some(field)
}

/// Whether `expr` only tests literals, variables and the object's own fields.
fn is_own_state(site: &Site, expr: ExprId) -> bool {
    use BinaryOp::{And, Eq, Ne, Or};
    match site.file[site.file.peel(expr)].kind {
        ExprKind::Literal(_) | ExprKind::Local(_) | ExprKind::This(None) => true,
        ExprKind::Unary { op: UnaryOp::Not, operand } => is_own_state(site, operand),
        ExprKind::Binary { op: And | Or | Eq | Ne, left, right } => {
            is_own_state(site, left) && is_own_state(site, right)
        }
        _ => own_field(site, expr).is_some(),
    }
}
