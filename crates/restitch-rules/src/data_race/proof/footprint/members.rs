//! Calls, members and creations: the project's are entered, and a library's must run no other code.

use restitch_analysis::{
    Class, Fact, Held, MethodId, Operand, Project, Role, Target, Trait, Type, TypeId,
};
use restitch_core::Language;
use restitch_ir::{
    Arg, ArgMode, ExprId, ExprKind, FieldKind, MethodKind, Modifiers, Name, New, TypeKind,
};

use super::{Footprint, Frame, is_on_this, project_types};
use crate::data_race::proof::declarations;
use crate::data_race::proof::values::{is_plain, is_plain_value, origins};
use crate::fault_text::quote;

impl Footprint<'_> {
    /// A call, or the use of a field, property or indexer.
    pub(super) fn member(
        &mut self,
        frame: Frame,
        expr: ExprId,
        object: Option<ExprId>,
        name: Name,
        args: &[Arg],
    ) -> bool {
        let (project, semantics, file) = (self.project, frame.semantics, frame.semantics.file);
        let is_own = frame.is_own && is_on_this(semantics, expr);
        for arg in args.iter().filter(|it| it.mode != ArgMode::Value) {
            self.store(frame, expr, arg.value);
        }
        match semantics.target(expr) {
            Target::Field(field) => {
                let decl = &project[field];
                self.fields.push(field);
                if decl.modifiers.has(Modifiers::STATIC) && !decl.modifiers.has(Modifiers::CONST)
                    || decl.kind == FieldKind::EnumConstant
                {
                    self.initialise(project.owner_of_field(field));
                }
                decl.getter
                    .into_iter()
                    .for_each(|index| self.enter(MethodId { file: field.file, index }, is_own));
                let is_delegate = matches!(file[expr].kind, ExprKind::Call(_))
                    && decl.kind != FieldKind::Component;
                let is_virtual = decl
                    .modifiers
                    .has(Modifiers::VIRTUAL | Modifiers::OVERRIDE | Modifiers::ABSTRACT);
                let is_bodiless =
                    decl.kind == FieldKind::Property && decl.getter.or(decl.setter).is_none();
                let is_accessor = file.language() == Language::Java
                    || !matches!(file[expr].kind, ExprKind::Call(_));
                !is_delegate && !is_virtual && !is_bodiless && is_accessor
            }
            Target::Method(method) | Target::Extension(method) => {
                if project[method].modifiers.has(Modifiers::STATIC) {
                    self.initialise(project.owner_of(method));
                }
                self.enter(method, is_own);
                project.overriders(method).iter().for_each(|&it| self.enter(it, is_own));
                !is_open_to_override(project, method)
            }
            Target::Library(_) | Target::Unknown | Target::Type => {
                object.is_some_and(|object| self.library_member(frame, expr, object, name, args))
            }
        }
    }

    fn library_member(
        &mut self,
        frame: Frame,
        expr: ExprId,
        object: ExprId,
        name: Name,
        args: &[Arg],
    ) -> bool {
        let (project, semantics, language) =
            (self.project, frame.semantics, frame.semantics.file.language());
        let member = semantics.library_member(expr);
        let has = |fact| member.is_some_and(|it| it.has(fact));
        if let Some(held) = Held::taken_by(semantics, expr) {
            self.take(frame, held.lock);
            return true;
        }
        if has(Fact::Unlocks(Operand::This)) || has(Fact::Reader) || has(Fact::Writer) {
            return true;
        }
        if !has(Fact::Pure) && matches!(semantics.file[expr].kind, ExprKind::Call(_)) {
            self.change.get_or_insert_with(|| quote(semantics.file.text(expr)));
        }
        let is_shallow = project.library().lists(language, Role::Shallow, &name);
        let is_given = |(at, arg): (usize, &Arg)| {
            is_plain_value(semantics, arg.value)
                || is_shallow
                    && (arg.mode == ArgMode::Out || has(Fact::Takes(Operand::Arg(at as u8))))
        };
        let ty = semantics.type_of(object);
        // What is not described may be an extension method.
        let is_own_member = match language {
            Language::Java => true,
            Language::CSharp => (member.is_some() || is_shallow) && !project.has_extension(name),
        };
        let is_visible = match semantics.target(object) {
            Target::Type if has(Fact::Atomic(Operand::Arg(0))) => true,
            Target::Type => {
                member.is_some() && (has(Fact::Pure) || is_shallow || is_plain(semantics, ty))
            }
            _ if is_plain_value(semantics, object) => !has(Fact::Holds(Operand::This)),
            _ if ty.class == semantics.basics().array => {
                is_shallow || name == "this[]" || name == "length"
            }
            _ => {
                let holds_plain =
                    |classes: &[Type]| classes.iter().all(|it| is_plain(semantics, it));
                let is_raw = ty.args().is_empty() && project.has_trait(ty.class, Trait::Container);
                let is_keyed = origins(semantics, object).is_none_or(|it| {
                    !it.iter().all(|&class| project.has_trait(class, Trait::Positional))
                });
                let keys = &ty.args()[..usize::from(is_keyed).min(ty.args().len())];
                let is_count = args.is_empty() && has(Fact::Pure);
                !is_raw
                    && self.is_lock_free(frame, object)
                    && (holds_plain(ty.args()) || is_shallow && (is_count || holds_plain(keys)))
            }
        };
        is_own_member && is_visible && !has(Fact::Blocks) && args.iter().enumerate().all(is_given)
    }

    /// A concurrent collection has locks of its own, under which it may call back.
    pub(super) fn is_lock_free(&self, frame: Frame, collection: ExprId) -> bool {
        origins(frame.semantics, collection).is_some_and(|classes| {
            !classes.iter().any(|&it| self.project.has_trait(it, Trait::ThreadSafe))
        })
    }

    pub(super) fn create(&mut self, frame: Frame, expr: ExprId, new: &New) -> bool {
        let (project, semantics) = (self.project, frame.semantics);
        let (ty, plain) = (semantics.type_of(expr), |it| is_plain_value(semantics, it));
        let are_plain = new.args.iter().all(|it| plain(it.value));
        let is_known = match ty.class {
            Class::Project(id) => {
                self.initialise(id);
                let members =
                    project_types(project, ty.class).flat_map(|it| project.methods_of(it));
                let builds = |&it: &MethodId| {
                    matches!(project[it].kind, MethodKind::Constructor | MethodKind::Initializer)
                        && !project[it].modifiers.has(Modifiers::STATIC)
                        && project[it].body.is_some()
                };
                members.filter(builds).for_each(|it| self.enter(it, false));
                declarations::foreign_base(project, id).is_none()
                    || is_exception(project, ty.class) && are_plain
            }
            Class::Library(_) if ty.class == semantics.basics().object => true,
            Class::Library(_) if is_exception(project, ty.class) || is_plain(semantics, ty) => {
                are_plain
            }
            Class::Library(_) => {
                let compares_nothing = project.has_trait(ty.class, Trait::Positional)
                    || !ty.args().is_empty() && is_plain(semantics, &ty.arg(0));
                let is_copy = compares_nothing
                    && new.args.iter().all(|it| self.is_lock_free(frame, it.value));
                origins(semantics, expr).is_some() && (are_plain || is_copy)
            }
            Class::Unknown | Class::Variable(_) | Class::Compiled(_) | Class::Foreign(_) => false,
        };
        let is_bare = new
            .initializers
            .iter()
            .all(|it| matches!(ty.class, Class::Library(_)) && plain(it.value));
        is_known && is_bare && new.body.is_none()
    }

    /// The first use of a class runs its static initialisers.
    fn initialise(&mut self, ty: TypeId) {
        let project = self.project;
        for above in project_types(project, Class::Project(ty)) {
            let has_begun = match project.file(project[above].parts[0].0).language() {
                Language::Java => {
                    project.is_subclass(Class::Project(self.home), Class::Project(above))
                }
                // It may put a class's initialisers off until one of its static fields is used.
                Language::CSharp => false,
            };
            if has_begun {
                continue;
            }
            for method in project.methods_of(above) {
                let decl = &project[method];
                if decl.kind == MethodKind::Initializer && decl.modifiers.has(Modifiers::STATIC) {
                    self.enter_once(method);
                }
            }
        }
    }
}

/// Whether a lambda, or a class outside the project, may stand in for `method`.
fn is_open_to_override(project: &Project, method: MethodId) -> bool {
    let (decl, class) = (&project[method], project.type_decl(project.owner_of(method)));
    let is_virtual = match project.file(method.file).language() {
        Language::Java => {
            !decl.modifiers.has(Modifiers::PRIVATE | Modifiers::STATIC | Modifiers::FINAL)
        }
        Language::CSharp => decl.modifiers.has(Modifiers::VIRTUAL | Modifiers::OVERRIDE),
    };
    let is_extensible = class.modifiers.has(Modifiers::PUBLIC)
        && !class.modifiers.has(Modifiers::FINAL)
        && class.kind == TypeKind::Class
        && !class.is_record;
    is_virtual && is_extensible && decl.modifiers.has(Modifiers::PUBLIC | Modifiers::PROTECTED)
        || class.kind == TypeKind::Interface && !decl.modifiers.has(Modifiers::STATIC)
}

fn is_exception(project: &Project, class: Class) -> bool {
    project.is_a(class, "java.lang.Throwable") || project.is_a(class, "System.Exception")
}
