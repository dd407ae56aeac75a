//! Values whose run-time class is known, so that a library runs none of the user's code for them.

use restitch_analysis::{
    Class, Fact, FieldId, MethodId, Project, Role, Semantics, Target, Trait, Type,
};
use restitch_ir::{ArgMode, ExprId, ExprKind, FieldKind, File, Literal, Modifiers, StmtKind};

/// Through how many variables a collection is followed to its creation.
const MAX_ALIASES: u8 = 4;

/// A number, a string or a bare enum: its `equals`, `hashCode` and `toString` are the platform's.
pub(super) fn is_plain(semantics: &Semantics, ty: &Type) -> bool {
    let (project, basics) = (semantics.project, semantics.basics());
    match ty.class {
        Class::Library(_) => {
            let is_value =
                [Trait::Value, Trait::Boxed].iter().any(|&it| project.has_trait(ty.class, it));
            (is_value || [basics.string, basics.nullable].contains(&ty.class))
                && ty.args().iter().all(|arg| is_plain(semantics, arg))
        }
        Class::Project(id) => {
            project.is_plain(ty) && !project.methods_of(id).any(|it| project[it].body.is_some())
        }
        Class::Unknown | Class::Variable(_) | Class::Compiled(_) | Class::Foreign(_) => false,
    }
}

/// The same for an expression, whose type may only follow from its operands.
pub(super) fn is_plain_value(semantics: &Semantics, expr: ExprId) -> bool {
    let (expr, plain) = (semantics.file.peel(expr), |part| is_plain_value(semantics, part));
    match &semantics.file[expr].kind {
        ExprKind::Literal(_) => true,
        ExprKind::Conditional { then, otherwise, .. } => plain(*then) && plain(*otherwise),
        _ if !semantics.type_of(expr).is_unknown() => is_plain(semantics, semantics.type_of(expr)),
        ExprKind::Binary { left, right, .. } => plain(*left) && plain(*right),
        ExprKind::Unary { operand, .. } => plain(*operand),
        // `Math.max(a, b)`
        ExprKind::Call(call) => {
            semantics.library_member(expr).is_some_and(|it| it.has(Fact::Pure))
                && call.receiver.is_some_and(|it| semantics.target(it) == Target::Type)
                && !call.args.is_empty()
                && call.args.iter().all(|arg| plain(arg.value))
        }
        _ => false,
    }
}

/// The classes of the collection, builder or atomic `expr`, if all that it may be were made by the
/// library's own constructors, with no comparator or subclass of the user's.
pub(super) fn origins(semantics: &Semantics, expr: ExprId) -> Option<Vec<Class>> {
    trace(semantics, expr, MAX_ALIASES).filter(|classes| !classes.is_empty())
}

pub(super) fn is_live_view(semantics: &Semantics, expr: ExprId) -> bool {
    let name = match &semantics.file[expr].kind {
        ExprKind::Call(call) => call.name,
        ExprKind::Member { name, .. } => *name,
        _ => return false,
    };
    semantics.project.library().lists(semantics.file.language(), Role::LiveView, &name)
}

/// The semantics of the member around `expr`.
pub(in crate::data_race) fn semantics_at<'a>(
    project: &'a Project,
    file: restitch_analysis::FileId,
    expr: ExprId,
) -> Option<Semantics<'a>> {
    let tree = project.file(file);
    Some(Semantics::of(project, MethodId { file, index: tree.method_at(tree.range(expr))? }))
}

fn trace(semantics: &Semantics, expr: ExprId, aliases: u8) -> Option<Vec<Class>> {
    let (project, file, aliases) = (semantics.project, semantics.file, aliases.checked_sub(1)?);
    let (expr, class) = (file.peel(expr), semantics.class_of(expr));
    let is_described = matches!(class, Class::Library(_))
        && [Trait::Unsynchronized, Trait::ThreadSafe, Trait::Atomic]
            .iter()
            .any(|&it| project.has_trait(class, it));
    match (&file[expr].kind, semantics.target(expr)) {
        (ExprKind::Literal(Literal::Null), _) => Some(Vec::new()),
        (ExprKind::New(new), _) => {
            let is_known =
                |arg| is_plain_value(semantics, arg) || trace(semantics, arg, aliases).is_some();
            (is_described && new.body.is_none() && new.args.iter().all(|arg| is_known(arg.value)))
                .then(|| vec![class])
        }
        (ExprKind::Array { ty: None, .. }, _) => is_described.then(|| vec![class]),
        (ExprKind::Local(local), _) => {
            let is_local =
                |it: ExprId| matches!(file[it].kind, ExprKind::Local(used) if used == *local);
            let declared = file.stmts.iter().find_map(|(_, stmt)| {
                let StmtKind::Declare { variables, .. } = &stmt.kind else { return None };
                variables.iter().find(|it| it.local == *local)?.value
            });
            assigned(file, &is_local)?.is_empty().then_some(())?;
            trace(semantics, declared?, aliases)
        }
        (ExprKind::Name(_) | ExprKind::Member { .. }, Target::Field(field)) => {
            of_field(project, field, aliases)
        }
        (ExprKind::Call(call), _) if is_live_view(semantics, expr) && call.args.is_empty() => {
            trace(semantics, call.receiver?, aliases)
                .filter(|_| !project.has_trait(class, Trait::Lazy))
        }
        (ExprKind::Member { object, .. }, _) if is_live_view(semantics, expr) => {
            trace(semantics, *object, aliases)
        }
        // `ConcurrentHashMap.newKeySet()`
        (ExprKind::Call(call), Target::Library(_)) => {
            let is_factory =
                call.args.is_empty() && semantics.target(call.receiver?) == Target::Type;
            (is_factory && is_described).then(|| vec![class])
        }
        _ => None,
    }
}

fn of_field(project: &Project, field: FieldId, aliases: u8) -> Option<Vec<Class>> {
    let decl = &project[field];
    let is_closed = decl.modifiers.has(Modifiers::PRIVATE | Modifiers::FINAL)
        && !decl.modifiers.has(Modifiers::VIRTUAL | Modifiers::OVERRIDE)
        && matches!(decl.kind, FieldKind::Field | FieldKind::AutoProperty)
        && super::declarations::foreign_annotation(project, field.file, &decl.annotations)
            .is_none();
    is_closed.then_some(())?;
    let mut classes = Vec::new();
    for &(id, part) in &project[project.owner_of_field(field)].parts {
        let file = project.file(id);
        let top = std::iter::successors(Some(part), |&it| file[it].outer).last().unwrap_or(part);
        let is_field = |it: ExprId| matches!(file[it].kind, ExprKind::Name(name) | ExprKind::Member { name, .. } if name == decl.name && file[top].range.contains(file.range(it)));
        for value in assigned(file, &is_field)? {
            classes.extend(trace(&semantics_at(project, id, value)?, value, aliases)?);
        }
    }
    Some(classes)
}

/// The values that `file` assigns to a variable. `None` if it is also set in another way.
fn assigned(file: &File, is_variable: &dyn Fn(ExprId) -> bool) -> Option<Vec<ExprId>> {
    let mut values = Vec::new();
    for (_, expr) in file.exprs.iter() {
        let is_set_otherwise = match &expr.kind {
            ExprKind::Assign { target, value, .. } => {
                values.extend(is_variable(file.peel(*target)).then_some(*value));
                matches!(file[*target].kind, ExprKind::Tuple(_))
                    && file.exprs_in(*target).into_iter().any(is_variable)
            }
            ExprKind::Call(call) => {
                call.args.iter().any(|it| it.mode != ArgMode::Value && is_variable(it.value))
            }
            ExprKind::New(new) => {
                !new.initializers.is_empty()
                    && new.initializers.iter().any(|it| {
                        it.member.is_some_and(|member| {
                            file.exprs.iter().any(|(id, other)| {
                                is_variable(id)
                                    && matches!(other.kind, ExprKind::Name(name) if name == member)
                            })
                        })
                    })
            }
            _ => false,
        };
        if is_set_otherwise {
            return None;
        }
    }
    Some(values)
}
