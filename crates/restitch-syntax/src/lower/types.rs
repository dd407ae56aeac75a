//! Types and dotted names as they are written.

use restitch_core::TextRange;
use restitch_ir::{Name, TypeRef};

use super::name;
use crate::grammar::{Kind, Role};
use crate::tree::{Node, children};

pub(super) fn type_ref(node: Node<'_>) -> TypeRef {
    let range = node.range();
    let of = |inner: Option<Node<'_>>| {
        inner.map_or_else(|| plain("Object".into(), range), |ty| TypeRef { range, ..type_ref(ty) })
    };
    match node.kind() {
        Kind::Identifier | Kind::MemberAccessExpression => plain(dotted(node), range),
        Kind::QualifiedName | Kind::AliasQualifiedName | Kind::GenericName | Kind::GenericType => {
            TypeRef { args: type_args(last_arguments(node)), ..plain(dotted(node), range) }
        }
        Kind::ArrayType => match node.field(Role::Element) {
            Some(element) => with_dimensions(of(Some(element)), node),
            None => array_of(of(node.field(Role::Type)), 1),
        },
        Kind::NullableType => TypeRef { nullable: true, ..of(node.field(Role::Type)) },
        Kind::RefType | Kind::PrimaryConstructorBaseType => of(node.field(Role::Type)),
        Kind::AnnotatedType | Kind::Wildcard => {
            of(node.last().filter(|last| last.kind() != Kind::Annotation))
        }
        Kind::TupleType => {
            let elements = node.children().filter_map(|element| element.field(Role::Type));
            TypeRef { args: elements.map(type_ref).collect(), ..plain("ValueTuple".into(), range) }
        }
        _ => plain(node.text().into(), range),
    }
}

/// The type in `node`'s `type` field; `None` for `var`.
pub(super) fn declared_type(node: Node<'_>) -> Option<TypeRef> {
    unless_var(node.field(Role::Type)?)
}

pub(super) fn unless_var(ty: Node<'_>) -> Option<TypeRef> {
    Some(type_ref(ty)).filter(|ty| ty.name != "var")
}

pub(super) fn unless_void(ty: Node<'_>) -> Option<TypeRef> {
    (ty.text() != "void").then(|| type_ref(ty))
}

pub(super) fn plain(name: Name, range: TextRange) -> TypeRef {
    TypeRef { name, args: Box::default(), array_depth: 0, nullable: false, range }
}

pub(super) fn array_of(element: TypeRef, depth: usize) -> TypeRef {
    let array_depth = element.array_depth.saturating_add(depth.try_into().unwrap_or(u8::MAX));
    TypeRef { array_depth, nullable: element.nullable && depth == 0, ..element }
}

/// Adds the Java brackets among `node`'s children, as in `int a[]` and `new int[3][]`.
pub(super) fn with_dimensions(ty: TypeRef, node: Node<'_>) -> TypeRef {
    let depth = node.fields(Role::Dimensions).map(|brackets| match brackets.kind() {
        Kind::Dimensions => brackets.text().matches('[').count(),
        _ => 1,
    });
    array_of(ty, depth.sum())
}

pub(super) fn type_args(list: Option<Node<'_>>) -> Box<[TypeRef]> {
    children(list).map(type_ref).collect()
}

pub(super) fn type_params(declaration: Node<'_>) -> Box<[Name]> {
    let parameters = children(declaration.child(Kind::TypeParameterList));
    parameters.filter_map(|parameter| parameter.child(Kind::Identifier)).map(name).collect()
}

/// Java's `T extends A` and C#'s `where T : A`, each with its first type.
pub(super) fn bounds(declaration: Node<'_>) -> Box<[(Name, TypeRef)]> {
    let of_java = children(declaration.child(Kind::TypeParameterList)).filter_map(|parameter| {
        Some((parameter, parameter.child(Kind::TypeBound)?.children().next()?))
    });
    let clauses =
        declaration.children().filter(|it| it.kind() == Kind::TypeParameterConstraintsClause);
    let of_csharp =
        clauses.filter_map(|it| Some((it, it.children().find_map(|it| it.field(Role::Type))?)));
    let bound = |(holder, ty): (Node<'_>, Node<'_>)| {
        Some((name(holder.child(Kind::Identifier)?), type_ref(ty)))
    };
    of_java.chain(of_csharp).filter_map(bound).collect()
}

fn last_arguments(node: Node<'_>) -> Option<Node<'_>> {
    let last = node.last()?;
    if last.kind() == Kind::TypeArgumentList { Some(last) } else { last_arguments(last) }
}

/// Without type arguments, annotations, `global::` and white space.
pub(super) fn dotted(node: Node<'_>) -> Name {
    let is_bare = |text: &str| text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'.');
    if is_bare(node.text()) {
        return node.text().into();
    }
    if let (Kind::GenericName | Kind::GenericType, Some(generic)) = (node.kind(), node.first()) {
        return dotted(generic);
    }
    let mut joined = String::new();
    push_parts(node, &mut joined);
    Name::from(&joined)
}

fn push_parts(node: Node<'_>, joined: &mut String) {
    match node.kind() {
        Kind::TypeArgumentList | Kind::Annotation => {}
        Kind::Identifier if node.role() == Role::Alias => {}
        Kind::Identifier => {
            if !joined.is_empty() {
                joined.push('.');
            }
            joined.extend(node.text().chars().filter(|&c| c != '@' && !c.is_whitespace()));
        }
        _ => node.children().for_each(|part| push_parts(part, joined)),
    }
}
