//! The preconditions of a safe null patch. Such a patch changes only runs that failed, so it must
//! be established that null did fail them, and that other values see no difference.

use restitch_analysis::{Class, MethodId, Target, TypeId};
use restitch_core::{Language, Unproven};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, FieldKind, MethodKind, Modifiers, Node, ParamMode, TypeKind,
};

use super::idioms::is_equals;
use super::suspect::Suspect;
use super::value::{Usage, last_name, link, same_value, usage, with_casts};
use crate::fault_text::quote;
use crate::site::Site;

pub(super) type Proof = Result<(), Unproven>;

pub(super) fn require(holds: bool, doubt: impl FnOnce() -> String) -> Proof {
    if holds { Ok(()) } else { Err(Unproven(doubt())) }
}

/// For a patch that is one of several that would do. It goes on: "it picks a behaviour for null: ".
pub(super) fn choice(behaviour: &str) -> Proof {
    Err(Unproven(format!("it picks a behaviour for null: {behaviour}")))
}

/// The use of `mention` throws if that is null. An extension method may well accept it.
pub(super) fn fails_on_null(suspect: &Suspect, mention: ExprId) -> Proof {
    let (site, semantics) = (suspect.site, &suspect.site.semantics);
    let is_instance = |modifiers: Modifiers| !modifiers.has(Modifiers::STATIC);
    let fails = match usage(site, mention) {
        Some(Usage::Receiver(user)) => match (semantics.target(user), site.file.language()) {
            (Target::Method(method), _) => is_instance(site.project[method].modifiers),
            (Target::Field(field), _) => is_instance(site.project[field].modifiers),
            (Target::Extension(_) | Target::Type, _) => false,
            (Target::Library(_) | Target::Unknown, Language::Java) => true,
            (Target::Library(_), Language::CSharp) => {
                suspect.cause.is_some()
                    || semantics.class_of(mention) != semantics.basics().nullable
            }
            (Target::Unknown, Language::CSharp) => {
                !matches!(site.file[user].kind, ExprKind::Call(_))
            }
        },
        Some(Usage::Argument) => (site.parent_expr(with_casts(site, mention)))
            .is_some_and(|call| semantics.library_member(call).is_some()),
        Some(Usage::Iteration | Usage::Other) => true,
        None => false,
    };
    require(fails, || {
        format!("the code that uses {} may accept null", quote(site.file.text(mention)))
    })
}

/// Every evaluation of `around` fails if the value is null.
pub(super) fn fails_within(suspect: &Suspect, around: impl Into<Node>) -> Proof {
    let (site, file, around) = (suspect.site, suspect.file, around.into());
    let is_certain = |(inner, outer): (Node, Node)| match outer {
        Node::Stmt(stmt) => stmt == site.stmt && site.runs_once(site.expr),
        Node::Expr(outer) => match file[outer].kind {
            ExprKind::Binary {
                op: BinaryOp::And | BinaryOp::Or | BinaryOp::Coalesce,
                left,
                ..
            }
            | ExprKind::Conditional { condition: left, .. } => inner == left.into(),
            ExprKind::Lambda(_) | ExprKind::Switch(_) | ExprKind::Query { .. } => false,
            _ => !site.may_skip(outer) || link(file, outer).is_some_and(|it| inner == it.0.into()),
        },
    };
    let path = || std::iter::once(site.expr.into()).chain(site.parents.ancestors(site.expr));
    let mut steps = path().zip(path().skip(1)).take_while(|&(inner, _)| inner != around);
    require(steps.all(is_certain), || {
        format!("some runs with a null {} do not get to its use", suspect.quoted())
    })?;
    fails_on_null(suspect, suspect.value.expr)
}

/// Evaluating `node` runs no code with an effect, so it may be moved, repeated or left out.
pub(super) fn is_inert(site: &Site, node: impl Into<Node>) -> Proof {
    site.file.exprs_in(node).into_iter().try_for_each(|expr| {
        require(step_is_inert(site, expr), || {
            format!("{} is not known to be free of effects", quote(site.file.text(expr)))
        })
    })
}

fn step_is_inert(site: &Site, expr: ExprId) -> bool {
    let (file, semantics) = (site.file, &site.semantics);
    let is_builtin = |operand: &ExprId| {
        let class = semantics.class_of(*operand);
        matches!(class, Class::Library(_)) && class != semantics.basics().object
    };
    let is_plain = |operand: ExprId| {
        matches!(file[operand].kind, ExprKind::Literal(_))
            || has_no_operators(site, semantics.class_of(operand))
    };
    let hides_call = match (&file[expr].kind, semantics.target(expr), file.language()) {
        (ExprKind::Call(_), Target::Field(_), Language::Java) => return true,
        // These call `toString`.
        (ExprKind::Interpolated(parts), ..) => !parts.iter().all(is_builtin),
        (&ExprKind::Binary { op: BinaryOp::Add, left, right }, ..) => {
            ![left, right].iter().all(is_builtin)
        }
        (_, _, Language::Java) => false,
        (&ExprKind::Binary { left, right, .. }, _, Language::CSharp) => {
            !is_plain(left) || !is_plain(right)
        }
        (ExprKind::Unary { operand, .. } | ExprKind::Cast { value: operand, .. }, ..) => {
            file.peel(expr) == expr && !(is_plain(*operand) && is_plain(expr))
        }
        (ExprKind::Query { .. }, ..) => true,
        (_, Target::Field(field), Language::CSharp) => {
            let decl = &site.project[field];
            let is_open = decl.kind == FieldKind::Property
                || decl.modifiers.has(Modifiers::VIRTUAL | Modifiers::OVERRIDE);
            is_open && decl.getter.is_none()
        }
        (ExprKind::Member { object, .. } | ExprKind::Index { object, .. }, Target::Unknown, _) => {
            !is_builtin(object)
        }
        (ExprKind::Name(_), Target::Unknown, _) => true,
        (_, _, Language::CSharp) => false,
    };
    !hides_call && site.step_is_effect_free(expr)
}

/// A new test of the value compares it with null, and does nothing else.
pub(super) fn can_be_tested(suspect: &Suspect) -> Proof {
    let (site, value) = (suspect.site, suspect.value.expr);
    let uses_operator = suspect.test_for("", true).contains("==");
    require(!uses_operator || has_no_operators(site, site.semantics.class_of(value)), || {
        format!("the type of {} may define its own `==`", suspect.quoted())
    })
}

/// Nothing in `passed` can change the value, as `stop()` may change a field.
pub(super) fn is_unchanged_by(suspect: &Suspect, passed: impl Iterator<Item = Node>) -> Proof {
    let (site, file) = (suspect.site, suspect.file);
    let is_own = site.local_of(suspect.value.expr).is_some_and(|local| {
        let mut params = file[file[local].method].params.iter();
        !params.any(|it| it.local == local && matches!(it.mode, ParamMode::Ref | ParamMode::Out))
            && (!site.is_captured(local) || site.writes_of(local).is_empty())
    });
    let tested = last_name(file, suspect.value.expr);
    // A getter, or a longer path, may depend on any field.
    let reads_storage = link(file, suspect.value.expr)
        .is_none_or(|(object, _)| matches!(file[object].kind, ExprKind::This(_)))
        && matches!(site.semantics.target(suspect.value.expr),
            Target::Field(field) if site.project[field].getter.is_none());
    let stores_elsewhere = |expr: ExprId| match file[expr].kind {
        _ if !reads_storage => false,
        ExprKind::Assign { target, .. } | ExprKind::Unary { operand: target, .. } => {
            let is_field = matches!(site.semantics.target(target),
                Target::Field(field) if site.project[field].kind == FieldKind::Field);
            (is_field || site.local_of(target).is_some())
                && has_no_operators(site, site.semantics.class_of(target))
                && last_name(file, target).is_some_and(|name| Some(name) != tested)
        }
        _ => false,
    };
    let mut exprs = passed.flat_map(|node| file.exprs_in(node)).filter(|_| !is_own);
    match exprs.find(|&expr| !step_is_inert(site, expr) && !stores_elsewhere(expr)) {
        Some(expr) => {
            Err(Unproven(format!("{} may change what is tested", quote(file.text(expr)))))
        }
        None => Ok(()),
    }
}

/// `equals` on `receiver` is a library's or the inherited one, which keep to the contract. Others
/// may equal null on purpose, as JSON's null does, or be overloaded.
pub(super) fn has_standard_equals(site: &Site, receiver: ExprId) -> Proof {
    let (project, class) = (site.project, site.semantics.class_of(receiver));
    let is_known = match class {
        Class::Library(_) => class != site.semantics.basics().object,
        Class::Project(ty) => {
            project.is_fully_known(class) && project.type_decl(ty).kind != TypeKind::Interface
        }
        Class::Unknown | Class::Variable(_) | Class::Foreign(_) => false,
    };
    let is_related = |&ty: &TypeId| {
        project.is_subclass(Class::Project(ty), class)
            || project.is_subclass(class, Class::Project(ty))
    };
    let mut methods = project.type_ids().filter(is_related).flat_map(|ty| project.methods_of(ty));
    require(is_known && !methods.any(|method| is_equals(&project[method].name)), || {
        format!("{} may have an `equals` of its own", quote(site.file.text(receiver)))
    })
}

/// `map` only ever holds a library's map, whose methods agree with one another. A subclass may
/// override `get` alone.
pub(super) fn is_library_map(site: &Site, map: ExprId) -> Proof {
    let file = site.file;
    let initializer = site.local_of(map).and_then(|local| site.declaration_of(local)?.1);
    let is_set_only_here = match site.semantics.target(map) {
        Target::Field(field) => {
            field.file == site.method.file
                && link(file, map).is_none_or(|it| matches!(file[it.0].kind, ExprKind::This(_)))
                && site.project[field].modifiers.has(Modifiers::FINAL | Modifiers::PRIVATE)
        }
        _ => initializer.is_some(),
    };
    let name = last_name(file, map);
    let assigned = file.exprs.iter().filter_map(|(_, expr)| match expr.kind {
        ExprKind::Assign { target, value, .. } => {
            let is_namesake = site.local_of(target).is_none() && last_name(file, target) == name;
            (is_namesake || same_value(site, target, map)).then_some(value)
        }
        _ => None,
    });
    let is_library = |value: ExprId| match &file[file.peel(value)].kind {
        ExprKind::New(new) if new.body.is_none() => (new.ty.as_ref())
            .is_some_and(|ty| matches!(site.semantics.resolve(ty).class, Class::Library(_))),
        _ => false,
    };
    require(is_set_only_here && assigned.chain(initializer).all(is_library), || {
        format!("{} may be a map with a `get` of its own", quote(file.text(map)))
    })
}

fn has_no_operators(site: &Site, class: Class) -> bool {
    let project = site.project;
    let is_operator = |method: MethodId| project[method].kind == MethodKind::Operator;
    let declares_any = |above: &Class| match *above {
        Class::Project(ty) => project.methods_of(ty).any(is_operator),
        _ => false,
    };
    match (site.file.language(), class) {
        (Language::Java, _) | (Language::CSharp, Class::Library(_)) => true,
        (Language::CSharp, Class::Project(_)) => {
            project.is_fully_known(class) && !project.lineage(class).iter().any(declares_any)
        }
        (Language::CSharp, Class::Unknown | Class::Variable(_) | Class::Foreign(_)) => false,
    }
}
