//! Which entry of the library facts a call selects, and what that says of its types.

use restitch_ir::{Arg, ExprKind, Name, TypeRef};

use super::conversions::are_alike;
use super::overloads::Match;
use super::{Semantics, Target};
use crate::{
    Class, Fact, LibraryMemberId, LibraryTypeId, Operand, Parameter, Signature, Trait, Type,
};

impl Semantics<'_> {
    /// The nearest entry in or above `class`.
    pub(super) fn find_described(
        &self,
        class: Class,
        name: Name,
        args: &[Arg],
    ) -> Option<LibraryMemberId> {
        self.project.lineage(class).iter().find_map(|above| match *above {
            Class::Library(owner) => self.select_library(owner, name, args),
            _ => None,
        })
    }

    /// Library facts about one of the project's own types stand in for its code.
    pub(super) fn described_member(
        &self,
        owner: crate::TypeId,
        name: Name,
        args: &[Arg],
    ) -> Option<Target> {
        let twin =
            self.project.library().find(self.file.language(), self.project[owner].qualified)?;
        self.select_library(twin, name, args).map(Target::Library)
    }

    /// Whether an entry speaks of `signature`, and not of a namesake that a subtype adds: the
    /// property `First` of a `JToken` is not LINQ's.
    pub(super) fn describes(&self, id: LibraryMemberId, signature: &Signature) -> bool {
        let (project, library) = (self.project, self.project.library());
        let described = Class::Library(library.member(id).owner);
        let declarer = match signature.params.first() {
            Some(receiver) if signature.is_extension() => receiver.ty.class,
            _ => signature.owner,
        };
        let gives_as = |original: &Signature| match (&signature.returns, &original.returns) {
            (Some(own), Some(wanted)) => {
                wanted.has_variables()
                    || wanted.class == self.basics.object
                    || project.is_subclass(own.class, wanted.class)
            }
            (own, wanted) => own == wanted,
        };
        let is_overridden = |&above: &Class| {
            library
                .signatures(above, signature.name)
                .iter()
                .any(|it| overrides(signature, it) && gives_as(it))
        };
        // `Add` on an immutable list gives a new one.
        let is_trusted = !matches!(declarer, Class::Compiled(_))
            && !project.has_trait(declarer, Trait::Immutable);
        is_trusted
            || project.is_subclass(described, declarer)
            || project.lineage(described).iter().any(is_overridden)
    }

    /// The facts decide, since they may put a known type in place of an unlisted one, as `Task` for
    /// the result of `ConfigureAwait`. The signature adds what they leave out.
    pub(super) fn joint_result(
        &self,
        holder: &Type,
        id: LibraryMemberId,
        (args, type_args): (&[Arg], &[TypeRef]),
        (declared, matches): (Type, &[Match]),
    ) -> Type {
        let described = self.described_result(holder, id, args, type_args);
        let is_override = matches.iter().all(|it| matches!(it.signature.owner, Class::Compiled(_)));
        match self.project.upcast(&declared, described.class) {
            _ if described.is_unknown() => declared,
            Some(_)
                if declared.class != described.class
                    && (is_override || matches!(declared.class, Class::Library(_))) =>
            {
                declared
            }
            Some(seen) => filled(&seen, &described),
            None => described,
        }
    }

    /// The type of a lambda's parameter or an `out` variable, for a library without a binary.
    pub(super) fn described_input(
        &self,
        holder: &Type,
        id: LibraryMemberId,
        position: usize,
        is_lambda: bool,
    ) -> Type {
        let member = self.project.library().member(id);
        if is_lambda && member.has(Fact::Each) {
            self.project.element_type(holder, self.file.language()).or_else(|| holder.arg(0))
        } else if !is_lambda && member.has(Fact::TryGet(Operand::Arg(position as u8))) {
            let owner = self.project.upcast(holder, Class::Library(member.owner));
            owner.and_then(|owner| owner.args().last().cloned()).unwrap_or_default()
        } else {
            Type::UNKNOWN
        }
    }

    pub(super) fn select_library(
        &self,
        owner: LibraryTypeId,
        name: Name,
        args: &[Arg],
    ) -> Option<LibraryMemberId> {
        let library = self.project.library();
        library.overloads(owner, name).iter().copied().find(|&id| {
            let selector = &library.member(id).selector;
            let accepts = |(&wanted, arg): (&Class, &Arg)| {
                let wanted = library.link(self.file.language(), &wanted.into()).class;
                wanted == Class::Unknown
                    || self.project.is_subclass(self.class_of(arg.value), wanted)
            };
            // `text.IsNullOrEmpty()` is someone's extension, and not `string.IsNullOrEmpty(text)`.
            let lacks_operand =
                args.is_empty() && library.member(id).has(Fact::TrueIfNull(Operand::Arg(0)));
            !lacks_operand
                && selector.arity.is_none_or(|arity| arity == args.len())
                && selector.leading.len() <= args.len()
                && selector.leading.iter().zip(args).all(accepts)
                && selector.constant.is_none_or(|(at, wanted)| {
                    matches!(self.file[args[at].value].kind,
                        ExprKind::Member { name, .. } | ExprKind::Name(name) if name == wanted)
                })
                && selector.prefix.is_none_or(|prefix| {
                    let literal = self.file.text(args[0].value).strip_prefix('"');
                    literal.is_some_and(|text| text.starts_with(prefix.as_str()))
                })
        })
    }

    /// The result type that the facts give.
    fn described_result(
        &self,
        holder: &Type,
        id: LibraryMemberId,
        args: &[Arg],
        type_args: &[TypeRef],
    ) -> Type {
        let member = self.project.library().member(id);
        let first = || args.first().map(|arg| self.type_of(arg.value).clone()).unwrap_or_default();
        let of_call = |name: Name| match name.as_str() {
            "Self" => Some(holder.clone()),
            "A0" => Some(first()),
            "E0" => Some(self.project.element_type(&first(), self.file.language())),
            "R" => type_args.last().map(|written| self.resolve(written)).or_else(|| {
                args.iter().rev().find_map(|arg| match &self.file[arg.value].kind {
                    ExprKind::Lambda(lambda) => self.results.get(lambda).cloned().flatten(),
                    ExprKind::TypeOf(written) => Some(self.resolve(written)),
                    _ => None,
                })
            }),
            _ => None,
        };
        let declared = self.project.library().link(self.file.language(), &member.returns);
        self.seen_through(holder, Class::Library(member.owner), declared, &of_call)
    }
}

/// Whether `nearer` takes the place of `farther`, a member of the same name in a supertype.
pub(super) fn overrides(nearer: &Signature, farther: &Signature) -> bool {
    let agree = |(a, b): (&Parameter, &Parameter)| {
        matches!(b.ty.class, Class::Variable(_)) && (a.ty.class != Class::Unknown)
            || a.ty.class == b.ty.class && (b.ty.has_variables() || are_alike(&a.ty, &b.ty))
    };
    nearer.owner != farther.owner
        && nearer.kind == farther.kind
        && nearer.params.len() == farther.params.len()
        && nearer.params.iter().zip(&farther.params).all(agree)
}

/// `ty` with its gaps filled from `other`, which has the same class.
fn filled(ty: &Type, other: &Type) -> Type {
    let arg = |at| match (ty.arg(at), other.arg(at)) {
        (own, other) if own.class == other.class => filled(&own, &other),
        (own, other) => own.or_else(|| other),
    };
    Type::new(ty.class, (0..ty.args().len().max(other.args().len())).map(arg).collect())
}
