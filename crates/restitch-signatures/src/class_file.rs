//! The declarations in one class file.

use cafebabe::attributes::{
    Annotation, AttributeData, AttributeInfo, InnerClassAccessFlags, TypeAnnotationTarget,
};
use cafebabe::descriptors::FieldType;
use cafebabe::{
    ClassAccessFlags, FieldAccessFlags, FieldInfo, MethodAccessFlags, MethodInfo, ParseOptions,
};

use crate::model::{MAX_DEPTH, encode};
use crate::{MemberDef, MemberKind, Nullness, ParamDef, Passing, TypeDef, TypeDefKind, TypeName};

pub(crate) fn read(bytes: &[u8]) -> Option<TypeDef> {
    let class =
        cafebabe::parse_class_with_options(bytes, ParseOptions::default().parse_bytecode(false));
    let class = class.ok().filter(|it| !it.access_flags.contains(ClassAccessFlags::SYNTHETIC))?;
    let has = |flag| class.access_flags.contains(flag);
    let erased = || class.super_class.iter().chain(&class.interfaces).map(|it| format!("L{it};"));
    let text =
        generic_signature(&class.attributes).map_or_else(|| erased().collect(), String::from);
    let mut parser = Parser { rest: &text, of_type: Vec::new(), of_method: Vec::new() };
    let bounds = parser.type_parameters(|parser, names| parser.of_type = names)?;
    let mut supertypes = parser.types_until("")?;
    supertypes.retain(|ty| ty.qualified() != Some("java.lang.Object"));
    let variables = parser.of_type;
    let fields = class.fields.iter().filter_map(|it| field(it, &variables));
    let methods = class.methods.iter().filter_map(|it| method(it, &variables));
    // The flags of a nested class say `public` for `protected`, and nothing for `private`.
    let is_private = class.attributes.iter().any(|attribute| {
        matches!(&attribute.data, AttributeData::InnerClasses(all) if all.iter().any(|it| {
            *it.inner_class_info == *class.this_class
                && it.access_flags.contains(InnerClassAccessFlags::PRIVATE)
        }))
    });
    Some(TypeDef {
        name: class.this_class.rsplit('/').next()?.replace('$', "."),
        kind: match () {
            () if has(ClassAccessFlags::INTERFACE) => TypeDefKind::Interface,
            () if has(ClassAccessFlags::ENUM) => TypeDefKind::Enum,
            () => TypeDefKind::Class,
        },
        is_public: has(ClassAccessFlags::PUBLIC) && !is_private,
        is_final: has(ClassAccessFlags::FINAL),
        bounds,
        supertypes,
        members: encode(&Vec::from_iter(fields.chain(methods))),
    })
}

fn field(field: &FieldInfo, variables: &[&str]) -> Option<MemberDef> {
    let has = |flags| field.access_flags.intersects(flags);
    if !has(FieldAccessFlags::PUBLIC | FieldAccessFlags::PROTECTED)
        || has(FieldAccessFlags::SYNTHETIC)
    {
        return None;
    }
    let erased = field.descriptor.to_string();
    let rest = generic_signature(&field.attributes).unwrap_or(&erased);
    Some(MemberDef {
        name: field.name.to_string(),
        kind: MemberKind::Field,
        is_static: has(FieldAccessFlags::STATIC),
        returns: Parser { rest, of_type: variables.to_vec(), of_method: Vec::new() }.ty(0)?,
        nullness: nullness(&field.attributes, None),
        ..MemberDef::default()
    })
}

fn method(method: &MethodInfo, variables: &[&str]) -> Option<MemberDef> {
    let has = |flags| method.access_flags.intersects(flags);
    if !has(MethodAccessFlags::PUBLIC | MethodAccessFlags::PROTECTED)
        || has(MethodAccessFlags::SYNTHETIC | MethodAccessFlags::BRIDGE)
    {
        return None;
    }
    let erased = method.descriptor.to_string();
    let rest = generic_signature(&method.attributes).unwrap_or(&erased);
    let mut parser = Parser { rest, of_type: variables.to_vec(), of_method: Vec::new() };
    let bounds = parser.type_parameters(|parser, names| parser.of_method = names)?;
    parser.eat("(").then_some(())?;
    let param = |(position, ty)| ParamDef {
        ty,
        nullness: nullness(&method.attributes, Some(position)),
        ..ParamDef::default()
    };
    let mut params: Vec<_> = parser.types_until(")")?.into_iter().enumerate().map(param).collect();
    if let (true, Some(last)) = (has(MethodAccessFlags::VARARGS), params.last_mut()) {
        last.passing = Passing::Variadic;
    }
    let thrown = method.attributes.iter().flat_map(|attribute| match &attribute.data {
        AttributeData::Exceptions(names) => &names[..],
        _ => &[],
    });
    Some(MemberDef {
        name: if method.name == "<init>" { "new" } else { &method.name }.to_owned(),
        kind: MemberKind::Method,
        is_static: has(MethodAccessFlags::STATIC),
        is_abstract: has(MethodAccessFlags::ABSTRACT),
        bounds,
        params,
        returns: parser.ty(0)?,
        nullness: nullness(&method.attributes, None),
        throws: thrown.map(|name| TypeName::plain(dotted(name))).collect(),
    })
}

fn generic_signature<'a>(attributes: &'a [AttributeInfo]) -> Option<&'a str> {
    attributes.iter().find_map(|attribute| match &attribute.data {
        AttributeData::Signature(text) => Some(&**text),
        _ => None,
    })
}

/// Of the parameter at that position, or else of the member's own value.
fn nullness(attributes: &[AttributeInfo], param: Option<usize>) -> Nullness {
    use AttributeData::*;
    let mut annotations: Vec<&Annotation> = Vec::new();
    for attribute in attributes {
        match (&attribute.data, param) {
            (RuntimeVisibleAnnotations(all) | RuntimeInvisibleAnnotations(all), None) => {
                annotations.extend(all);
            }
            (
                RuntimeVisibleParameterAnnotations(all) | RuntimeInvisibleParameterAnnotations(all),
                Some(position),
            ) => annotations.extend(all.get(position).into_iter().flat_map(|it| &it.annotations)),
            (RuntimeVisibleTypeAnnotations(all) | RuntimeInvisibleTypeAnnotations(all), _) => {
                let own = all.iter().filter(|it| match it.target_type {
                    _ if !it.target_path.is_empty() => false,
                    TypeAnnotationTarget::Empty => param.is_none(),
                    TypeAnnotationTarget::FormalParameter { index } => param == Some(index.into()),
                    _ => false,
                });
                annotations.extend(own.map(|it| &it.annotation));
            }
            _ => {}
        }
    }
    let declared = annotations.iter().find_map(|annotation| {
        let FieldType::Object(name) = &annotation.type_descriptor.field_type else { return None };
        match name.rsplit('/').next()? {
            "Nullable" | "CheckForNull" | "NullableDecl" | "RecentlyNullable" => {
                Some(Nullness::Nullable)
            }
            // `@Nonnull(when = MAYBE)` says the opposite.
            "NonNull" | "Nonnull" | "NotNull" if annotation.elements.is_empty() => {
                Some(Nullness::NonNull)
            }
            _ => None,
        }
    });
    declared.unwrap_or_default()
}

fn dotted(internal: &str) -> String {
    internal.replace(['/', '$'], ".")
}

/// Reads descriptors and generic signatures (JVMS 4.7.9.1), which `cafebabe` leaves as text.
#[derive(Clone)]
struct Parser<'a> {
    rest: &'a str,
    of_type: Vec<&'a str>,
    of_method: Vec<&'a str>,
}

impl<'a> Parser<'a> {
    /// A bound may name any of the parameters, so they are declared before it is read again.
    fn type_parameters(&mut self, declare: fn(&mut Self, Vec<&'a str>)) -> Option<Vec<TypeName>> {
        let (names, _) = self.clone().parameter_list()?;
        declare(self, names);
        self.parameter_list().map(|(_, bounds)| bounds)
    }

    fn parameter_list(&mut self) -> Option<(Vec<&'a str>, Vec<TypeName>)> {
        let (mut names, mut bounds) = (Vec::new(), Vec::new());
        let is_generic = self.eat("<");
        while is_generic && !self.eat(">") {
            names.push(self.until(&[':'])?);
            let mut first = None;
            while self.eat("::") || self.eat(":") {
                first = first.or(Some(self.ty(0)?));
            }
            bounds.push(first.filter(|it| it.qualified() != Some("java.lang.Object")));
        }
        Some((names, bounds.into_iter().map(Option::unwrap_or_default).collect()))
    }

    /// An empty `end` is the end of the text.
    fn types_until(&mut self, end: &str) -> Option<Vec<TypeName>> {
        let mut types = Vec::new();
        while !(if end.is_empty() { self.rest.is_empty() } else { self.eat(end) }) {
            types.push(self.ty(0)?);
        }
        Some(types)
    }

    fn ty(&mut self, depth: usize) -> Option<TypeName> {
        let tag;
        (tag, self.rest) = self.rest.split_at_checked(1).filter(|_| depth < MAX_DEPTH)?;
        Some(TypeName::plain(match tag {
            "Z" => "boolean",
            "B" => "byte",
            "C" => "char",
            "S" => "short",
            "I" => "int",
            "J" => "long",
            "F" => "float",
            "D" => "double",
            "V" => return Some(TypeName::Void),
            "*" => return Some(TypeName::Unknown),
            "+" | "-" => return self.ty(depth + 1),
            "[" => return Some(TypeName::Array(self.ty(depth + 1)?.into())),
            "L" => return self.class(depth),
            "T" => return self.variable(),
            _ => return None,
        }))
    }

    /// Of `Outer<A>.Inner<B>` it keeps the arguments of `Inner`.
    fn class(&mut self, depth: usize) -> Option<TypeName> {
        let mut name = String::new();
        loop {
            name += &dotted(self.until(&['<', ';', '.'])?);
            let (is_generic, mut args) = (self.eat("<"), Vec::new());
            while is_generic && !self.eat(">") {
                args.push(self.ty(depth + 1)?);
            }
            if !self.eat(".") {
                return self.eat(";").then_some(TypeName::Class(name, args));
            }
            name.push('.');
        }
    }

    /// One of an outer class is unknown.
    fn variable(&mut self) -> Option<TypeName> {
        let name = self.until(&[';'])?;
        self.eat(";");
        let position = |names: &[&str]| u8::try_from(names.iter().position(|it| *it == name)?).ok();
        let of_method = position(&self.of_method).map(TypeName::MethodVariable);
        Some(of_method.or(position(&self.of_type).map(TypeName::Variable)).unwrap_or_default())
    }

    fn until(&mut self, ends: &[char]) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(ends)?);
        Some(taken)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }
}
