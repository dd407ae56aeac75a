//! What the methods and classes of the project do with a resource that they are given.

use std::collections::HashMap;

use restitch_analysis::body::{Body, CallForm, Var};
use restitch_analysis::{
    Class, FieldId, LibraryMember, MethodId, Project, Semantics, Trait, TypeId,
};
use restitch_ir::{CONSTRUCTOR, MethodKind, Modifiers, Name, TypeKind};

use super::state::State;
use super::walker::Walker;
use super::{Reach, Tie, Watch};

/// How many bodies one proof may read, and how many calls deep.
const MAX_BODIES: usize = 400;
const MAX_DEPTH: usize = 12;

pub(in crate::resource_leak) struct Callees<'a> {
    project: &'a Project,
    /// The fields that hold something which depends on the resource, if their object does.
    pub(in crate::resource_leak) fields: Vec<FieldId>,
    /// By the ties of the inputs, and how many `fields` were known.
    known: HashMap<(MethodId, Vec<Tie>, usize), Reach>,
    open_classes: Vec<TypeId>,
    depth: usize,
}

/// The bodies that a call of `method` may run, if they are all in the project.
pub(in crate::resource_leak) fn known_bodies(
    project: &Project,
    method: MethodId,
    form: CallForm,
) -> Option<Vec<MethodId>> {
    // A lambda, a proxy or a mock may stand behind an interface.
    let is_open = project.type_decl(project.owner_of(method)).kind == TypeKind::Interface
        && project[method].body.is_none();
    let bodies: Vec<_> = project.implementations(method, form)?.collect();
    (!is_open && !bodies.is_empty()).then_some(bodies)
}

/// The name of a class whose override may run in place of the library's `member`.
pub(in crate::resource_leak) fn overrider(
    project: &Project,
    receiver: Class,
    member: &LibraryMember,
) -> Option<Name> {
    let receiver = if receiver == Class::Unknown { Class::Library(member.owner) } else { receiver };
    let overrides = |&&id: &&TypeId| {
        member.name != CONSTRUCTOR && !project.methods_named(id, member.name).is_empty()
    };
    let found = *project.subclasses(receiver).iter().find(overrides)?;
    let around = std::iter::successors(Some(found), |&id| project[id].outer);
    around.map(|id| project[id].name).find(|name| !name.is_empty())
}

impl<'a> Callees<'a> {
    pub(in crate::resource_leak) fn new(project: &'a Project, fields: &[FieldId]) -> Self {
        let (known, open_classes) = Default::default();
        Self { project, fields: fields.to_vec(), known, open_classes, depth: 0 }
    }

    /// `inputs` are the ties of `this` and of each parameter. `None` past the budget.
    pub(super) fn reach(&mut self, method: MethodId, inputs: &[Tie]) -> Option<Reach> {
        let key = (method, inputs.to_vec(), self.fields.len());
        if let Some(known) = self.known.get(&key) {
            return Some(known.clone());
        }
        if self.known.len() >= MAX_BODIES || self.depth >= MAX_DEPTH {
            return None;
        }
        // A recursive call lets nothing escape that the outer one does not.
        let result = Tie::Possible.of_part(self.project, &self.project.return_type(method));
        self.known.insert(key.clone(), Reach { this: inputs[0], result, ..Reach::default() });
        self.depth += 1;
        let reach = self.follow(method, inputs, &Watch::default());
        self.depth -= 1;
        match &reach {
            Some(reach) => self.known.insert(key, reach.clone()),
            None => self.known.remove(&key),
        };
        reach
    }

    pub(in crate::resource_leak) fn follow(
        &mut self,
        method: MethodId,
        inputs: &[Tie],
        watch: &Watch,
    ) -> Option<Reach> {
        let semantics = Semantics::of(self.project, method);
        let (body, count) = (Body::with(&semantics, method)?, self.project[method].params.len());
        let vars = std::iter::once(Var::THIS).chain((0..count).map(Var::param));
        Some(Walker::run(
            self,
            &semantics,
            &body,
            watch,
            State::with(vars.zip(inputs.iter().copied())),
        ))
    }

    /// The first way in which a method of `class` lets its object, or what that holds, escape, and
    /// whether it surely does. A result counts if the object `is_shared`, so that its callers are
    /// not followed.
    pub(in crate::resource_leak) fn escape_from_object(
        &mut self,
        class: TypeId,
        is_shared: bool,
    ) -> Option<(String, bool)> {
        if self.open_classes.contains(&class) {
            return None;
        }
        self.open_classes.push(class);
        let found = loop {
            let before = self.fields.len();
            let mut lineage = self.project.acting_lineage(Class::Project(class));
            let found = lineage.find_map(|above| self.escape_from_class(above, is_shared));
            if found.is_some() || self.fields.len() == before {
                break found;
            }
        };
        self.open_classes.pop();
        found
    }

    fn escape_from_class(&mut self, class: Class, is_shared: bool) -> Option<(String, bool)> {
        let project = self.project;
        let name = project.class_name(class).unwrap_or_default();
        let id = match class {
            Class::Project(id) => id,
            Class::Library(_) if !project.has_trait(class, Trait::Joinable) => return None,
            _ => return Some((format!("its holder is a `{name}`, which may use it later"), false)),
        };
        let has_object = |&it: &MethodId| {
            !project[it].modifiers.has(Modifiers::STATIC) && project[it].body.is_some()
        };
        project.methods_of(id).filter(has_object).find_map(|method| {
            let decl = &project[method];
            let is_constructor = decl.kind == MethodKind::Constructor;
            let place = if is_constructor {
                format!("`new {name}`")
            } else {
                format!("`{name}.{}`", decl.name)
            };
            let Some(reach) = self.reach(method, &[Tie::Sure]) else {
                return Some((format!("{place} is more code than was followed"), false));
            };
            let is_lent = reach.result != Tie::None || reach.is_pending;
            if is_lent && is_shared && !decl.modifiers.has(Modifiers::PRIVATE) {
                return Some((format!("{place} returns what depends on it"), false));
            }
            let escape = reach.losses().next()?;
            Some((format!("in {place}, {}", escape.why), escape.is_sure && is_constructor))
        })
    }
}
