//! The built-in facts must agree with the binaries that they describe, and not repeat them.

use restitch_core::Language;

use super::{Library, LibraryMember};
use crate::{Class, LibraryTypeId, Passing, Signature};

fn described(library: &Library) -> impl Iterator<Item = Class> {
    let all = (0..library.types.len() as u32).map(|id| Class::Library(LibraryTypeId(id)));
    all.filter(|&class| library.binary(class).is_some())
}

/// Its namesakes in the binaries. The facts may put a member of some subtypes on their supertype.
fn namesakes<'a>(library: &'a Library, member: &LibraryMember) -> Vec<&'a Signature> {
    let owner = Class::Library(member.owner);
    let below = described(library).filter(|&it| library.lineage(it).contains(&owner));
    let object = library.class(library.ty(member.owner).language, "java.lang.Object");
    let family = below.flat_map(|it| library.lineage(it)).copied().chain(object);
    family.flat_map(|it| library.signatures(it, member.name)).collect()
}

fn label(library: &Library, member: &LibraryMember) -> String {
    format!("{}.{}", library.ty(member.owner).qualified, member.name)
}

/// A C# member that its type lacks may be an extension from a package that has no binary here.
#[test]
fn each_member_is_declared_with_that_many_parameters() {
    let library = Library::builtin();
    let is_wrong = |member: &&LibraryMember| {
        let takes = |it: &&Signature| {
            let needed = it
                .params
                .iter()
                .filter(|it| matches!(it.passing, Passing::Value | Passing::Reference));
            let spreads = it.params.iter().any(|it| it.passing == Passing::Variadic);
            let counts = needed.count()..=if spreads { usize::MAX } else { it.params.len() };
            member.selector.arity.is_none_or(|arity| counts.contains(&arity))
        };
        let above = library.lineage(Class::Library(member.owner));
        match library.ty(member.owner).language {
            _ if !above.iter().all(|&it| library.binary(it).is_some()) => false,
            Language::Java => !namesakes(&library, member).iter().any(takes),
            Language::CSharp => {
                let is_static = library.binary(Class::Library(member.owner)).is_some_and(|it| {
                    it.kind() == restitch_signatures::TypeDefKind::Static && !it.has_variants()
                });
                (is_static || member.name == "new")
                    && !namesakes(&library, member).iter().any(takes)
            }
        }
    };
    let wrong: Vec<_> = library.members().filter(is_wrong).map(|it| label(&library, it)).collect();
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn each_result_type_is_related_to_a_declared_one() {
    let library = Library::builtin();
    let is_wrong = |member: &&LibraryMember| {
        let language = library.ty(member.owner).language;
        let given = library.link(language, &member.returns).class;
        let agrees = |it: &&Signature| {
            let declared = it.result().class;
            matches!(declared, Class::Variable(_) | Class::Foreign(_))
                || library.lineage(declared).contains(&given)
                || library.lineage(given).contains(&declared)
                || library.binary(declared).is_some_and(|it| it.name == "Object")
        };
        let namesakes = namesakes(&library, member);
        member.name != "new"
            && library.binary(given).is_some()
            && !namesakes.is_empty()
            && !namesakes.iter().any(agrees)
    };
    let wrong: Vec<_> = library.members().filter(is_wrong).map(|it| label(&library, it)).collect();
    assert_eq!(wrong, STAND_INS);
}

/// These give a struct that is only disposed or awaited, and the facts put a known type for it.
const STAND_INS: [&str; 2] =
    ["System.Threading.Lock.EnterScope", "System.Threading.Tasks.Task.Yield"];

#[test]
fn nothing_repeats_a_binary() {
    let library = Library::builtin();
    let mut bare = library.clone();
    bare.types.iter_mut().for_each(|ty| ty.extends.clear());
    let repeats = |&(id, ty): &(u32, &super::LibraryType)| {
        let class = Class::Library(LibraryTypeId(id));
        let is_declared = |it| bare.lineage(class).contains(&library.link(ty.language, it).class);
        library.binary(class).is_some()
            && (ty.statics.is_some()
                || ty.close_throws.is_some()
                || ty.extends.iter().any(is_declared))
    };
    let wrong = (0..).zip(&library.types).filter(repeats).map(|(_, ty)| ty.qualified.as_str());
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}
