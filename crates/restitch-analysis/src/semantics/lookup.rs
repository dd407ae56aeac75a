//! Where a member is looked for: in the sources, in binaries and facts, and among extensions.

use restitch_ir::{Arg, ArgMode, Call, ExprId, ExprKind, FieldKind, Name};
use smallvec::SmallVec;

use super::conversions::Fit;
use super::described::overrides;
use super::exprs::Meaning;
use super::inference::{Context, agreed};
use super::overloads::{Inputs, Matches};
use super::{Semantics, Target};
use crate::dialect::Dialect;
use crate::{Class, LibraryMemberId, MemberKind, MethodId, Signature, Trait, Type};

/// What a name means, with every signature that may be the one.
#[derive(Default)]
pub(super) struct Found<'a> {
    pub(super) target: Target,
    pub(super) matches: Matches<'a>,
}

impl<'a> Found<'a> {
    pub(super) fn among(matches: Matches<'a>) -> Self {
        let target = match &*matches {
            [only] => match only.signature.method() {
                Some(method) if only.is_on_receiver => Target::Extension(method),
                Some(method) => Target::Method(method),
                None => Target::Unknown,
            },
            _ => Target::Unknown,
        };
        Self { target, matches }
    }

    fn if_any(self) -> Option<Self> {
        (self.target != Target::Unknown || !self.matches.is_empty()).then_some(self)
    }
}

impl<'a> Semantics<'a> {
    pub(super) fn find_on_receiver(
        &self,
        holder: &Type,
        receiver: ExprId,
        call: &Call,
    ) -> Found<'a> {
        let inputs = Inputs { extended: None, args: &call.args, type_args: &call.type_args };
        let own = self.find_method(holder, call, Fit::Maybe);
        let is_settled = own.as_ref().is_some_and(|own| match own.target {
            Target::Library(_) => own.matches.iter().any(|it| it.fit() > Fit::Maybe),
            _ => true,
        });
        let has_extensions = Dialect::of(self.file.language()).has_extensions;
        if is_settled || !has_extensions || self.target(receiver) == Target::Type {
            return own.or_else(|| self.find_unlikely(holder, call)).unwrap_or_default();
        }
        let Some(extensions) =
            self.find_extensions(holder, call.name, Inputs { extended: Some(receiver), ..inputs })
        else {
            return own.filter(|it| !it.matches.is_empty()).unwrap_or_default();
        };
        let has_rival = extensions.matches.iter().any(|it| it.signature.method().is_some());
        match own {
            // Facts seldom list a member's overloads, so the arguments may fit none of them.
            Some(own)
                if has_rival
                    && own.matches.is_empty()
                    && self.project.has_known_supertypes(holder.class) =>
            {
                extensions
            }
            Some(_) if has_rival => Found::default(),
            Some(Found { target: Target::Library(id), matches }) if matches.is_empty() => {
                self.described_if_meant(Some(id), extensions.matches)
            }
            own => own
                .or(extensions.if_any())
                .or_else(|| self.find_unlikely(holder, call))
                .unwrap_or_default(),
        }
    }

    pub(super) fn find_unqualified(&self, call: &Call) -> (Type, Found<'a>) {
        let local =
            self.local_functions.iter().rfind(|&&method| self.file[method].name == call.name);
        if let Some(&index) = local {
            let method = MethodId { index, ..self.member };
            let inputs = Inputs { extended: None, args: &call.args, type_args: &call.type_args };
            let matches = self.select([self.project.signature(method)], inputs, Fit::No);
            return (Type::UNKNOWN, Found { target: Target::Method(method), matches });
        }
        let find = |floor| {
            self.implicit_holders(call.name).find_map(|holder| {
                self.find_method(&holder, call, floor).map(|found| (holder, found))
            })
        };
        find(Fit::Maybe).or_else(|| find(Fit::Unlikely)).unwrap_or_default()
    }

    /// The types whose members need no qualifier.
    pub(super) fn implicit_holders(&self, name: Name) -> impl Iterator<Item = Type> {
        let owners = self.enclosing_types().map(|owner| self.project.this_type(owner));
        owners.chain(self.project.static_imports(self.member.file, name).map(Type::from))
    }

    pub(super) fn find_constructor(&self, ty: &Type, args: &[Arg]) -> Found<'a> {
        let (project, name) = (self.project, *crate::ids::CONSTRUCTOR);
        let inputs = Inputs { args, ..Inputs::default() };
        let (described, written) = match ty.class {
            Class::Project(owner) => {
                (self.described_member(owner, name, args), project.methods_named(owner, name))
            }
            Class::Library(owner) => {
                (self.select_library(owner, name, args).map(Target::Library), &[][..])
            }
            _ => (None, &[][..]),
        };
        // An anonymous class that implements an interface extends `Object`.
        let owner = if project.is_interface(ty.class) { self.basics.object } else { ty.class };
        let select = |floor| {
            let written = written.iter().map(|&it| project.signature(it));
            let all = written.chain(project.unwritten_members_of(ty, owner, name));
            Found::among(self.select(all, inputs, floor)).if_any()
        };
        let found = select(Fit::Maybe).or_else(|| select(Fit::Unlikely)).unwrap_or_default();
        Found { target: described.unwrap_or(found.target), ..found }
    }

    pub(crate) fn find_field(&self, holder: &Type, name: Name) -> Option<Meaning> {
        self.find_value(holder, name, &[]).map(|(ty, found)| (ty, found.target))
    }

    /// A field or property, or with `keys` an indexer.
    pub(super) fn find_value(
        &self,
        holder: &Type,
        name: Name,
        keys: &[Arg],
    ) -> Option<(Type, Found<'a>)> {
        let project = self.project;
        let written = project.lineage(holder.class).iter().find_map(|&class| match class {
            Class::Project(owner) => Some((class, project.field_named(owner, name)?)),
            _ => None,
        });
        if let Some((owner, field)) = written {
            let ty = self.seen_through(holder, owner, project.field_type(field), &|_| None);
            return Some((ty, Found { target: Target::Field(field), ..Found::default() }));
        }
        let all = project.unwritten_members(holder, name, self.file.language());
        let all = without_overridden(all.filter(|it| it.kind == MemberKind::Field));
        let matches = self.select(all, Inputs { args: keys, ..Inputs::default() }, Fit::Maybe);
        let found = self
            .described_if_meant(self.find_described(holder.class, name, &[]), matches)
            .if_any()?;
        let context = Context { holder, type_args: &[], expected: &Type::UNKNOWN };
        Some((self.result_of(&found, &[], context), found))
    }

    /// Its getter is not followed, so its target stays unknown.
    pub(super) fn find_extension_property(
        &self,
        holder: &Type,
        object: ExprId,
        name: Name,
    ) -> Option<(Type, Found<'a>)> {
        let getters =
            self.project.extension_getters(name).iter().map(|&it| self.project.signature(it));
        let inputs = Inputs { extended: Some(object), ..Inputs::default() };
        let floor =
            if self.project.has_known_supertypes(holder.class) { Fit::Maybe } else { Fit::Subtype };
        let found = Found { target: Target::Unknown, matches: self.select(getters, inputs, floor) }
            .if_any()?;
        let context = Context { holder, type_args: &[], expected: &Type::UNKNOWN };
        Some((self.result_of(&found, &[], context), found))
    }

    pub(super) fn result_of(&self, found: &Found, args: &[Arg], context: Context) -> Type {
        let results =
            found.matches.iter().map(|it| self.instantiate(&it.signature.result(), it, context));
        match found.target {
            Target::Library(id) => self.joint_result(
                context.holder,
                id,
                (args, context.type_args),
                (agreed(results), &found.matches),
            ),
            _ => agreed(results),
        }
    }

    /// Every method of this name that `holder` has, overridden ones too.
    pub(super) fn methods_of(
        &self,
        holder: &Type,
        name: Name,
    ) -> impl Iterator<Item = &'a Signature> {
        let project = self.project;
        let written = project.lineage(holder.class).iter().flat_map(move |class| match *class {
            Class::Project(owner) => project.methods_named(owner, name),
            _ => &[],
        });
        written.map(|&it| project.signature(it)).chain(self.unwritten_methods(holder, name))
    }

    fn unwritten_methods(&self, holder: &Type, name: Name) -> impl Iterator<Item = &'a Signature> {
        let all = self.project.unwritten_members(holder, name, self.file.language());
        self.project
            .builder_methods(holder, name)
            .iter()
            .chain(all)
            .filter(|it| it.kind != MemberKind::Field)
    }

    /// Code that compiles calls something, so a type that seems not to fit was inferred wrongly.
    fn find_unlikely(&self, holder: &Type, call: &Call) -> Option<Found<'a>> {
        self.find_method(holder, call, Fit::Unlikely)
    }

    fn find_method(&self, holder: &Type, call: &Call, floor: Fit) -> Option<Found<'a>> {
        let (name, args) = (call.name, &*call.args);
        let inputs = Inputs { extended: None, args, type_args: &call.type_args };
        if let Some(found) = self.find_written(holder, name, inputs, floor) {
            return Some(found);
        }
        let reaches = |it: &&Signature| self.reaches(call.receiver, holder, it);
        let all = without_overridden(self.unwritten_methods(holder, name).filter(reaches));
        let described = self.find_described(holder.class, name, args);
        let described = described.or_else(|| self.find_described(self.basics.object, name, args));
        let found = self.described_if_meant(described, self.select(all, inputs, floor));
        let field = || {
            self.find_callable_field(holder, name, args)
                .map(|target| Found { target, ..Found::default() })
        };
        found.if_any().or_else(field)
    }

    fn find_written(
        &self,
        holder: &Type,
        name: Name,
        inputs: Inputs,
        floor: Fit,
    ) -> Option<Found<'a>> {
        let (project, args) = (self.project, inputs.args);
        let select = |all: &[MethodId]| {
            self.select(all.iter().map(|&it| project.signature(it)), inputs, floor)
        };
        let mut candidates = SmallVec::<[MethodId; 4]>::new();
        for &class in project.lineage(holder.class) {
            let Class::Project(owner) = class else { continue };
            let declared = project.methods_named(owner, name);
            if !declared.is_empty() && candidates.is_empty() {
                if let Some(target) = self.described_member(owner, name, args) {
                    return Some(Found { target, matches: select(declared) });
                }
                let is_plain = |arg: &Arg| {
                    arg.label.is_none()
                        && arg.mode == ArgMode::Value
                        && self.class_of(arg.value) != Class::Unknown
                };
                let classes = args.iter().map(|arg| self.class_of(arg.value));
                if let Some(method) = project.exact_overload(owner, name, classes)
                    && args.iter().all(is_plain)
                {
                    return Some(Found {
                        target: Target::Method(method),
                        matches: select(&[method]),
                    });
                }
            }
            let nearer = candidates.len();
            for &method in declared {
                if !candidates[..nearer].iter().any(|&other| self.same_parameters(method, other)) {
                    candidates.push(method);
                }
            }
        }
        Found::among(select(&candidates)).if_any()
    }

    /// `None` where one of the project's may be meant, but that cannot be told.
    fn find_extensions(&self, holder: &Type, name: Name, inputs: Inputs) -> Option<Found<'a>> {
        let (project, file) = (self.project, self.member.file);
        let written = project.extensions(name).iter().copied();
        let select = |is_seen: bool| {
            let written = written.clone().filter(|&it| project.sees_extension(file, it) == is_seen);
            let compiled = project.compiled_extensions(file, name).filter(|_| is_seen);
            let mut matches = self.select(
                written.map(|it| project.signature(it)).chain(compiled),
                inputs,
                Fit::Maybe,
            );
            matches.retain(|it| {
                it.signature.method().is_some()
                    || it.slots[0].fit > Fit::Maybe
                    || project.has_known_supertypes(holder.class)
            });
            Found::among(matches).if_any()
        };
        // A build file may import a namespace too.
        let found = select(true).or_else(|| select(false)).unwrap_or_default();
        // An unknown receiver may have an instance method of this name, which would win.
        let is_certain = found.matches.iter().all(|it| {
            it.slots[0].fit > Fit::Maybe
                || project.has_known_supertypes(holder.class)
                || matches!(it.slots[0].param.class, Class::Variable(_))
        });
        is_certain.then_some(found)
    }

    fn described_if_meant(&self, id: Option<LibraryMemberId>, matches: Matches<'a>) -> Found<'a> {
        let id = id.filter(|&id| matches.iter().all(|it| self.describes(id, it.signature)));
        Found { target: id.map_or(Target::Unknown, Target::Library), matches }
    }

    /// A type reaches only static members, and in C# a value only the others.
    fn reaches(&self, receiver: Option<ExprId>, holder: &Type, member: &Signature) -> bool {
        let Some(receiver) = receiver else { return true };
        // In `Color Color`, the name means whichever suits.
        let may_be_type = matches!(self.file[receiver].kind,
            ExprKind::Name(name) if Some(name) == self.project.class_name(holder.class));
        match self.target(receiver) {
            Target::Type => member.is_static,
            _ => {
                !member.is_static
                    || may_be_type
                    || !Dialect::of(self.file.language()).has_extensions
            }
        }
    }

    /// A C# delegate or event, or the accessor of a Java record's component.
    fn find_callable_field(&self, holder: &Type, name: Name, args: &[Arg]) -> Option<Target> {
        let (_, target @ Target::Field(field)) = self.find_field(holder, name)? else {
            return None;
        };
        let is_accessor = self.project[field].kind == FieldKind::Component && args.is_empty();
        let class = self.project.field_type(field).class;
        let is_delegate = self.project[field].kind == FieldKind::Event
            || self.project.has_trait(class, Trait::Delegate);
        (if Dialect::of(self.file.language()).has_delegates { is_delegate } else { is_accessor })
            .then_some(target)
    }

    fn same_parameters(&self, a: MethodId, b: MethodId) -> bool {
        let names = |method: MethodId| {
            let file = self.project.file(method.file);
            let written =
                file[method.index].params.iter().map(|param| file[param.local].ty.as_ref());
            written.map(|ty| ty.map(|ty| (ty.name, ty.array_depth)))
        };
        names(a).eq(names(b)) || self.project.overriders(a) == [b]
    }
}

fn without_overridden<'a>(
    nearest_first: impl Iterator<Item = &'a Signature>,
) -> SmallVec<[&'a Signature; 8]> {
    let mut kept = SmallVec::<[&Signature; 8]>::new();
    for signature in nearest_first {
        if !kept.iter().any(|nearer| overrides(nearer, signature)) {
            kept.push(signature);
        }
    }
    kept
}
