//! Which calls do nothing but close: by library facts, or by reading the project's method.

use restitch_analysis::body::CallForm;
use restitch_analysis::{
    Class, Fact, FieldId, LibraryMember, MethodId, Operand, Project, Semantics, Target, TypeId,
};
use restitch_core::{Language, Unproven};
use restitch_ir::{
    BinaryOp, Call, ExprId, ExprKind, FieldKind, File, Literal, Modifiers, Name, StmtId, StmtKind,
    UnaryOp,
};

use super::reach::{is_data, known_bodies};
use crate::fault_text::quote;

/// How many helpers deep a closing method is read.
const MAX_DEPTH: usize = 4;

pub(super) struct ClosedField {
    pub(super) field: FieldId,
    pub(super) tolerates_null: bool,
}

/// Collects what a method closes, as long as it does nothing else.
#[derive(Default)]
pub(super) struct Closer {
    pub(super) closed: Vec<ClosedField>,
    /// The other fields that it sets, as a flag that says "closed".
    flags: Vec<FieldId>,
    closes_parameter: bool,
    /// The fields that the conditions around the current statement test.
    tested: Vec<FieldId>,
    depth: usize,
}

/// The method that try-with-resources or `using` calls.
pub(super) fn standard_closer(language: Language) -> Name {
    Name::from(match language {
        Language::Java => "close",
        Language::CSharp => "Dispose",
    })
}

/// Whether the library's `member` releases its receiver, and is not called for anything else.
pub(super) fn only_closes(member: &LibraryMember) -> bool {
    member.has(Fact::Closes(Operand::This)) && !member.has(Fact::Consumes)
}

/// Whether `method` has the name of one that its class is closed by, as `Dispose(bool)` has.
pub(super) fn is_closer(project: &Project, method: MethodId) -> bool {
    is_closer_of(project, project.owner_of(method), method)
}

/// What `expr` closes, if it is a call that does nothing else.
pub(super) fn subjects_of(semantics: &Semantics, expr: ExprId) -> Option<Vec<ExprId>> {
    Closer::default().subjects(semantics, expr)
}

fn is_closer_of(project: &Project, class: TypeId, method: MethodId) -> bool {
    let mut described = project.described_members(Class::Project(class));
    described.any(|it| it.name == project[method].name && only_closes(it))
}

impl Closer {
    /// What closing an object of `class` does.
    pub(super) fn of(project: &Project, class: TypeId) -> Result<Self, Unproven> {
        let owners =
            project.lineage(Class::Project(class)).iter().filter_map(|above| match above {
                Class::Project(id) => Some(*id),
                _ => None,
            });
        let is_closer =
            |&it: &MethodId| project[it].body.is_some() && is_closer_of(project, class, it);
        let methods: Vec<_> =
            owners.flat_map(|id| project.methods_of(id)).filter(is_closer).collect();
        let language = project.file(project[class].parts[0].0).language();
        let is_entry = |&it: &MethodId| {
            project[it].name == standard_closer(language) && project[it].params.is_empty()
        };
        // `using` goes to the `Dispose` of a stream's base class, whatever hides it.
        let is_hidden = match language {
            Language::Java => false,
            Language::CSharp => project.does_input_or_output(Class::Project(class)),
        };
        if is_hidden || !methods.iter().any(is_entry) {
            return Err(Unproven(format!(
                "nothing says what closing a `{}` does",
                project[class].name
            )));
        }
        let mut closer = Self::default();
        methods.into_iter().try_for_each(|method| closer.method(project, method))?;
        Ok(closer)
    }

    /// The fields by which code can tell that the object is closed.
    pub(super) fn touched(&self) -> impl Iterator<Item = FieldId> {
        self.closed.iter().map(|it| it.field).chain(self.flags.iter().copied())
    }

    fn subjects(&self, semantics: &Semantics, expr: ExprId) -> Option<Vec<ExprId>> {
        let (project, file) = (semantics.project, semantics.file);
        let ExprKind::Call(call) = &file[expr].kind else { return None };
        let target = semantics.target(expr);
        let is_null = |it: ExprId| matches!(file[it].kind, ExprKind::Literal(Literal::Null));
        let extended = call
            .receiver
            .filter(|_| matches!(target, Target::Extension(_)) || call.args.is_empty());
        let args = call.args.iter().map(|arg| arg.value).filter(|&arg| !is_null(arg));
        let subjects: Vec<_> = args.chain(extended).collect();
        if subjects.is_empty() || !subjects.iter().all(|&subject| is_variable(file, subject)) {
            return None;
        }
        let closes = match target {
            Target::Library(id) => closes_operands(call, project.library().member(id)),
            Target::Method(method) if call.args.is_empty() => {
                is_closer(project, method) || self.is_alias(project, method)
            }
            Target::Method(method) | Target::Extension(method) => {
                let may_hold = |&it: &ExprId| !is_data(project, semantics.type_of(it));
                subjects.iter().all(may_hold)
                    && self
                        .read(project, method)
                        .is_some_and(|it| it.closes_parameter && it.closed.is_empty())
            }
            _ => call.args.is_empty() && call.name == standard_closer(file.language()),
        };
        closes.then_some(subjects)
    }

    /// Whether `method` closes its object as the usual method does, under another name.
    fn is_alias(&self, project: &Project, method: MethodId) -> bool {
        let fields = |closed: &[ClosedField]| closed.iter().map(|it| it.field).collect::<Vec<_>>();
        let usual = || Self::of(project, project.owner_of(method)).ok();
        self.depth == 0
            && self.read(project, method).is_some_and(|it| {
                !it.closed.is_empty()
                    && usual().is_some_and(|usual| fields(&usual.closed) == fields(&it.closed))
            })
    }

    /// What a call of `method` closes, if it does nothing else.
    fn read(&self, project: &Project, method: MethodId) -> Option<Self> {
        let mut reader = Self { depth: self.depth, ..Self::default() };
        reader.callee(project, method, CallForm::Virtual).ok().map(|()| reader)
    }

    fn callee(
        &mut self,
        project: &Project,
        method: MethodId,
        form: CallForm,
    ) -> Result<(), Unproven> {
        let bodies = known_bodies(project, method, form).ok_or_else(|| unread(project, method))?;
        bodies.into_iter().try_for_each(|body| self.method(project, body))
    }

    fn method(&mut self, project: &Project, method: MethodId) -> Result<(), Unproven> {
        let (file, decl) = (project.file(method.file), &project[method]);
        let is_cut = decl.has_errors || file.inactive.iter().any(|&it| decl.range.overlaps(it));
        let body = decl.body.filter(|_| self.depth < MAX_DEPTH && !is_cut);
        self.depth += 1;
        self.statement(
            &Semantics::of(project, method),
            body.ok_or_else(|| unread(project, method))?,
        )?;
        self.depth -= 1;
        Ok(())
    }

    fn statement(&mut self, semantics: &Semantics, stmt: StmtId) -> Result<(), Unproven> {
        let (file, outside) = (semantics.file, self.tested.len());
        let inner = match &file[stmt].kind {
            StmtKind::Empty | StmtKind::Return(None) => vec![],
            StmtKind::Block(list) => list.to_vec(),
            StmtKind::If { condition, then, otherwise } if is_own_state(semantics, *condition) => {
                let mentioned = file.exprs_in(*condition).into_iter();
                self.tested.extend(mentioned.filter_map(|it| own_field(semantics, it)));
                std::iter::once(*then).chain(*otherwise).collect()
            }
            // Its handlers run only if a close fails.
            StmtKind::Try(parts) if parts.resources.is_empty() => {
                std::iter::once(parts.body).chain(parts.finally).collect()
            }
            &StmtKind::Expr(expr) => return self.expression(semantics, stmt, expr),
            _ => return Err(does_more(semantics, stmt)),
        };
        inner.into_iter().try_for_each(|stmt| self.statement(semantics, stmt))?;
        self.tested.truncate(outside);
        Ok(())
    }

    fn expression(
        &mut self,
        semantics: &Semantics,
        stmt: StmtId,
        expr: ExprId,
    ) -> Result<(), Unproven> {
        let (project, file) = (semantics.project, semantics.file);
        let is_own = |expr| is_own_state(semantics, expr);
        let call = match &file[expr].kind {
            ExprKind::Call(call) => call,
            &ExprKind::Assign { op: None, target, value } if is_own(value) => {
                self.flags
                    .push(own_field(semantics, target).ok_or_else(|| does_more(semantics, stmt))?);
                return Ok(());
            }
            _ => return Err(does_more(semantics, stmt)),
        };
        if let Some(subjects) = self.subjects(semantics, expr) {
            for subject in subjects {
                if matches!(file[file.peel(subject)].kind, ExprKind::Local(_)) {
                    self.closes_parameter = true;
                    continue;
                }
                let field =
                    own_field(semantics, subject).ok_or_else(|| does_more(semantics, stmt))?;
                let tolerates_null =
                    call.conditional || !call.args.is_empty() || self.tested.contains(&field);
                self.closed.push(ClosedField { field, tolerates_null });
            }
            return Ok(());
        }
        let form = match call.receiver.map(|it| &file[it].kind) {
            None | Some(ExprKind::This(None)) => Some(CallForm::Virtual),
            Some(ExprKind::Super) => Some(CallForm::Direct),
            Some(_) => None,
        };
        match (semantics.target(expr), form) {
            _ if !call.args.iter().all(|arg| is_own(arg.value)) => Err(does_more(semantics, stmt)),
            (Target::Library(id), _) if project.library().member(id).has(Fact::Pure) => Ok(()),
            (Target::Method(method), Some(form)) => self.callee(project, method, form),
            _ => Err(does_more(semantics, stmt)),
        }
    }
}

/// Whether the library's `member` closes all that `call` gives it, and is called for that alone.
fn closes_operands(call: &Call, member: &LibraryMember) -> bool {
    let mut positions = (0..=u8::MAX).take(call.args.len());
    match call.args.is_empty() {
        true => only_closes(member),
        false => {
            !member.has(Fact::Consumes)
                && positions.all(|at| member.has(Fact::Closes(Operand::Arg(at))))
        }
    }
}

fn unread(project: &Project, method: MethodId) -> Unproven {
    Unproven(format!("not all the code of `{}` could be read", project[method].name))
}

fn does_more(semantics: &Semantics, stmt: StmtId) -> Unproven {
    let project = semantics.project;
    let (owner, name) = (project[semantics.owner].name, project[semantics.member].name);
    Unproven(format!(
        "`{owner}.{name}` does more than free it: {}",
        quote(semantics.file.text(stmt))
    ))
}

fn is_variable(file: &File, expr: ExprId) -> bool {
    match file[file.peel(expr)].kind {
        ExprKind::Local(_) | ExprKind::Name(_) => true,
        ExprKind::Member { object, .. } => matches!(file[object].kind, ExprKind::This(_)),
        _ => false,
    }
}

/// The field of `this` that `expr` is.
fn own_field(semantics: &Semantics, expr: ExprId) -> Option<FieldId> {
    let (project, expr) = (semantics.project, semantics.file.peel(expr));
    let Target::Field(field) = semantics.target(expr) else { return None };
    let owner = Class::Project(project.owner_of_field(field));
    (is_variable(semantics.file, expr)
        && project.is_subclass(Class::Project(semantics.owner), owner)
        && !project[field].modifiers.has(Modifiers::STATIC)
        && matches!(project[field].kind, FieldKind::Field | FieldKind::AutoProperty))
    .then_some(field)
}

/// Whether `expr` only tests literals, variables and the object's own fields.
fn is_own_state(semantics: &Semantics, expr: ExprId) -> bool {
    use BinaryOp::{And, Eq, Ne, Or};
    match semantics.file[semantics.file.peel(expr)].kind {
        ExprKind::Literal(_) | ExprKind::Local(_) | ExprKind::This(None) => true,
        ExprKind::Unary { op: UnaryOp::Not, operand } | ExprKind::Is { value: operand, .. } => {
            is_own_state(semantics, operand)
        }
        ExprKind::Binary { op: And | Or | Eq | Ne, left, right } => {
            is_own_state(semantics, left) && is_own_state(semantics, right)
        }
        _ => own_field(semantics, expr).is_some(),
    }
}
