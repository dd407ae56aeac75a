//! What a library's facts and annotations say of null at one call or member access.

use restitch_core::Language;
use restitch_ir::{ExprId, Name};

use super::Semantics;
use crate::library::NullFact;
use crate::signature::{Parameter, Passing};
use crate::{Class, Convention, Inputs, NullCause, Nullness, Signature, Trait};

/// The use of a member that the project does not declare.
#[derive(Clone, Copy)]
pub(crate) struct ForeignUse<'a> {
    pub(crate) expr: ExprId,
    pub(crate) receiver: Class,
    pub(crate) name: Name,
    /// The classes of the arguments.
    pub(crate) args: &'a [Class],
}

impl Semantics<'_> {
    /// Why its value may be null.
    pub(crate) fn absence(&self, it: ForeignUse<'_>) -> Option<NullCause> {
        match self.null_fact(it, |fact| fact != NullFact::AcceptsNull) {
            Some(NullFact::Nullable) => Some(NullCause::Library),
            Some(NullFact::SeldomNull) => Some(NullCause::Seldom),
            Some(NullFact::Lookup) => Some(NullCause::Lookup),
            Some(NullFact::NeverNull | NullFact::AcceptsNull) => None,
            None => (self.declared_nullness(it.expr) == Nullness::Nullable)
                .then_some(NullCause::LibraryAnnotation),
        }
    }

    /// The arguments for which every overload that it may select is likely to throw on null.
    pub(crate) fn refused_nulls(&self, it: ForeignUse<'_>) -> Inputs {
        let overloads = self.signatures(it.expr);
        let is_refused = |&(at, &class): &(usize, &Class)| {
            let refuses = |signature: &&Signature| {
                let has_receiver =
                    signature.is_extension() && signature.params.len() > it.args.len();
                let param = signature.params.get(at + usize::from(has_receiver));
                param.is_some_and(|param| self.refuses_null(signature, param, class))
            };
            !overloads.is_empty()
                && !self.project.has_trait(class, Trait::Value)
                && overloads.iter().all(refuses)
        };
        let refused = it.args.iter().enumerate().filter(is_refused);
        let refused = refused.fold(Inputs::NONE, |all, (at, _)| all.with(at + 1));
        let is_lenient = || self.null_fact(it, |fact| fact == NullFact::AcceptsNull).is_some();
        if refused == Inputs::NONE || is_lenient() { Inputs::NONE } else { refused }
    }

    fn refuses_null(&self, signature: &Signature, param: &Parameter, given: Class) -> bool {
        let (project, class) = (self.project, param.ty.class);
        let is_whole = match param.passing {
            Passing::Value | Passing::Optional => true,
            Passing::Variadic => given == self.basics.array,
            Passing::Reference => false,
        };
        let by_custom = || match self.file.language() {
            Language::CSharp => false,
            Language::Java => {
                let owner = project.qualified_name(signature.owner).unwrap_or_default();
                class != self.basics.object
                    && project.library().starts_like(Convention::RefusesNull, &owner)
            }
        };
        is_whole
            && !matches!(class, Class::Variable(_) | Class::Unknown)
            && match param.nullness {
                Nullness::NonNull => true,
                Nullness::Nullable => false,
                Nullness::Unknown => by_custom(),
            }
    }

    fn null_fact(
        &self,
        it: ForeignUse<'_>,
        is_wanted: impl Fn(NullFact) -> bool,
    ) -> Option<NullFact> {
        let project = self.project;
        let declaring = self.signatures(it.expr).first().map_or(Class::Unknown, |it| it.owner);
        let is_of = |owner: Name, class: Class| match class {
            Class::Foreign(simple) => {
                owner.strip_suffix(simple.as_str()).is_some_and(|it| it.ends_with('.'))
            }
            _ => project.is_a(class, &owner),
        };
        let entries = project.library().nulls().of(self.file.language(), it.name, it.args.len());
        let mut entries = entries.filter(|entry| is_wanted(entry.fact));
        let is_on_object = |owner: Name| project.qualified_name(self.basics.object) == Some(owner);
        let entry = entries.find(|entry| {
            is_of(entry.owner, it.receiver)
                || is_of(entry.owner, declaring)
                || is_on_object(entry.owner)
        });
        entry.map(|entry| entry.fact)
    }
}
