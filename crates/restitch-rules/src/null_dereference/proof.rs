//! The preconditions of a safe null patch. Such a patch changes only runs that failed, so it must
//! be established that null did fail them, and that other values see no difference.

use restitch_analysis::{Class, Conflict, Effects, Fact, Location, Target, Trait};
use restitch_core::{Language, Unproven};
use restitch_ir::{ExprId, ExprKind, MethodKind, Modifiers, Node, ParamMode, StmtId, TypeKind};

use super::idioms::is_equals;
use super::suspect::Suspect;
use super::usage::{Usage, last_name, link, usage, with_casts};
use crate::fault_text::quote;
pub(super) use crate::site::Proof;
use crate::site::{Site, prove};

/// For a patch that is one of several that would do. It goes on: "it picks a behaviour for null: ".
pub(super) fn choice(behaviour: &str) -> Proof {
    Err(Unproven(format!("it picks a behaviour for null: {behaviour}")))
}

/// The use of `mention` throws if that is null. A static or extension method may accept it.
pub(super) fn fails_on_null(suspect: &Suspect, mention: ExprId) -> Proof {
    let (site, semantics) = (suspect.site, &suspect.site.semantics);
    let is_instance = |modifiers: Modifiers| !modifiers.has(Modifiers::STATIC);
    let class = semantics.class_of(mention);
    let fails = match usage(site, mention) {
        Some(Usage::Receiver(user)) => match (semantics.target(user), site.file.language()) {
            (Target::Method(method), _) => is_instance(site.project[method].modifiers),
            (Target::Field(field), _) => is_instance(site.project[field].modifiers),
            (Target::Extension(_) | Target::Type, _) => false,
            (Target::Library(_) | Target::Unknown, Language::Java) => needs_instance(site, user),
            (Target::Library(id), Language::CSharp) => {
                !site.project.library().member(id).has(Fact::AcceptsNull)
                    && (suspect.cause.is_some() || class != semantics.basics().nullable)
            }
            // A member that nothing describes may be an extension, a property too.
            (Target::Unknown, Language::CSharp) => match site.file[user].kind {
                ExprKind::Invoke { .. } => true,
                ExprKind::Index { .. } => class == semantics.basics().array,
                _ => false,
            },
        },
        Some(Usage::Argument) => (site.parent_expr(with_casts(site, mention)))
            .is_some_and(|call| semantics.library_member(call).is_some()),
        Some(Usage::Iteration | Usage::Other) => !["GetEnumerator", "GetAwaiter"]
            .iter()
            .any(|&name| site.project.extends(class, name.into())),
        None => false,
    };
    // `a?.b.c` does not fail when `a` is null, though `a?.b` is then null too.
    prove(
        fails && !site.may_skip(mention),
        format!("the code that uses {} may accept null", quote(site.file.text(mention))),
    )
}

/// Whether `user` takes from a library's type what is not static, as `thread.interrupted()` is.
fn needs_instance(site: &Site, user: ExprId) -> bool {
    let Some((receiver, _)) = link(site.file, user) else { return false };
    let class = site.semantics.class_of(receiver);
    let ExprKind::Call(call) = &site.file[user].kind else {
        return class == site.semantics.basics().array;
    };
    site.project.lacks_static(class, call.name)
}

/// Every evaluation of `around` fails if the value is null.
pub(super) fn fails_within(suspect: &Suspect, around: impl Into<Node>) -> Proof {
    prove(
        suspect.site.always_runs(suspect.site.expr, around),
        format!("some runs with a null {} do not get to its use", suspect.quoted()),
    )?;
    fails_on_null(suspect, suspect.value.expr)
}

/// Evaluating `node` runs no code with an effect, so it may be moved, repeated or left out.
pub(super) fn is_inert(site: &Site, node: impl Into<Node>) -> Proof {
    site.pure(&site.effects(node))
}

/// A new test of the value compares it with null, and does nothing else.
pub(super) fn can_be_tested(suspect: &Suspect) -> Proof {
    let (site, value) = (suspect.site, suspect.value.expr);
    let uses_operator = suspect.test_for("", true).contains("==");
    prove(
        !uses_operator || site.semantics.has_builtin_operators(value),
        format!("the type of {} may define its own `==`", suspect.quoted()),
    )
}

/// Nothing in `passed` can change the value, as `stop()` may change a field.
pub(super) fn is_unchanged_by(suspect: &Suspect, passed: impl Iterator<Item = Node>) -> Proof {
    let site = suspect.site;
    let passed = passed.fold(Effects::default(), |all, node| all.and(site.effects(node)));
    let tested =
        match (&site.file[suspect.value.expr].kind, site.semantics.target(suspect.value.expr)) {
            // The call of an event stands for the event.
            (ExprKind::Call(call), Target::Field(field)) => {
                let reads = [(Location::Field(field), call.name_range)].into();
                site.effects_of_all(call.receiver).and(Effects { reads, ..Effects::default() })
            }
            _ => site.effects(suspect.value.expr),
        };
    // Unknown code in the value may read anything.
    site.pure(&tested).or_else(|_| site.pure(&passed))?;
    match passed.changes(site.project, tested.reads.keys()) {
        Some(Conflict::Direct(at) | Conflict::Possible(at)) => Err(Unproven(format!(
            "{} may change what is tested",
            quote(site.file.source.slice(at))
        ))),
        None => Ok(()),
    }
}

/// Whether `stmt` may give a variable the first value that a compiler insists on: an `out`
/// parameter, a local without an initialiser, or a field in a constructor.
pub(super) fn initialises(site: &Site, stmt: StmtId) -> bool {
    let (file, method) = (site.file, &site.file[site.method.index]);
    let may_be_unset = |target: ExprId| match site.local_of(target) {
        Some(local) => match method.params.iter().find(|param| param.local == local) {
            Some(param) => param.mode == ParamMode::Out,
            None => site.declaration_of(local).is_none_or(|(_, value)| value.is_none()),
        },
        None => matches!(method.kind, MethodKind::Constructor | MethodKind::Initializer),
    };
    file.exprs_in(stmt).into_iter().any(|expr| site.is_written(expr) && may_be_unset(expr))
}

/// `receiver` is a text, a boxed value, or of a final class that has only the inherited `equals`.
/// Any other may equal null on purpose, as JSON's null does, or have an overload.
pub(super) fn has_standard_equals(site: &Site, receiver: ExprId) -> Proof {
    let (project, class) = (site.project, site.semantics.class_of(receiver));
    let declares_equals = |above: &Class| match *above {
        Class::Project(ty) => project.methods_of(ty).any(|method| is_equals(&project[method].name)),
        _ => false,
    };
    let is_standard = match class {
        Class::Library(_) => {
            class == site.semantics.basics().string || project.has_trait(class, Trait::Boxed)
        }
        Class::Project(ty) => {
            let decl = project.type_decl(ty);
            (decl.modifiers.has(Modifiers::FINAL) && decl.supertypes.is_empty()
                || decl.kind == TypeKind::Enum)
                && !project.lineage(class).iter().any(declares_equals)
        }
        Class::Unknown | Class::Variable(_) | Class::Compiled(_) | Class::Foreign(_) => false,
    };
    prove(
        is_standard,
        format!("{} may have an `equals` of its own", quote(site.file.text(receiver))),
    )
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
                && site.project[field].modifiers.has(Modifiers::FINAL)
                // Else a record, or Lombok, may give it what a caller hands in.
                && site.project[field].initializer.is_some()
        }
        _ => initializer.is_some(),
    };
    let name = last_name(file, map);
    let assigned = file.exprs.iter().filter_map(|(_, expr)| match expr.kind {
        ExprKind::Assign { target, value, .. } => {
            let is_namesake = site.local_of(target).is_none() && last_name(file, target) == name;
            (is_namesake || site.same_value(target, map)).then_some(value)
        }
        _ => None,
    });
    let is_library = |value: ExprId| match &file[file.peel(value)].kind {
        ExprKind::New(new) if new.body.is_none() => (new.ty.as_ref())
            .is_some_and(|ty| matches!(site.semantics.resolve(ty).class, Class::Library(_))),
        _ => false,
    };
    prove(
        is_set_only_here && assigned.chain(initializer).all(is_library),
        format!("{} may be a map with a `get` of its own", quote(file.text(map))),
    )
}
