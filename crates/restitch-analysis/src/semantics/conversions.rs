//! Whether a value of one type can stand where another is wanted.

use restitch_core::Language;

use super::Semantics;
use crate::dialect::Dialect;
use crate::{Class, Signature, Trait, Type};

/// How well an argument suits a parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    No,
    /// Only if a type was inferred wrongly, or the library has another version.
    Unlikely,
    Maybe,
    /// By boxing, or by a conversion that a type declares.
    Converted,
    Subtype,
    Exact,
}

/// Each number, and those that it widens to in one step.
const WIDENINGS: [(&str, &[&str]); 11] = [
    ("sbyte", &["short"]),
    ("byte", &["short", "ushort"]),
    ("char", &["ushort"]),
    ("short", &["int"]),
    ("ushort", &["int", "uint"]),
    ("int", &["long", "nint"]),
    ("uint", &["long", "ulong", "nuint"]),
    ("nint", &["long"]),
    ("long", &["float", "decimal"]),
    ("ulong", &["float", "decimal"]),
    ("float", &["double"]),
];

const BOXES: [(&str, &str); 8] = [
    ("boolean", "java.lang.Boolean"),
    ("byte", "java.lang.Byte"),
    ("char", "java.lang.Character"),
    ("short", "java.lang.Short"),
    ("int", "java.lang.Integer"),
    ("long", "java.lang.Long"),
    ("float", "java.lang.Float"),
    ("double", "java.lang.Double"),
];

impl Semantics<'_> {
    /// `param` is a type in `callee`.
    pub(super) fn fit_type(&self, arg: &Type, param: &Type, callee: &Signature) -> Fit {
        let project = self.project;
        match (arg.class, param.class) {
            (Class::Unknown | Class::Variable(_), _) | (_, Class::Unknown) => Fit::Maybe,
            // The bounds in sources are not read.
            (_, Class::Variable(_)) if callee.method().is_some() => Fit::Maybe,
            (_, Class::Variable(name)) => match (callee.bound_of(name), self.file.language()) {
                (Some(Class::Unknown), Language::CSharp) => Fit::Exact,
                (Some(Class::Unknown) | None, _) => self.fit_class(arg.class, self.basics.object),
                (Some(bound), _) => self.fit_class(arg.class, bound),
            },
            (from, to) if to == self.basics.nullable && from != to => {
                self.fit_type(arg, &param.arg(0), callee).min(Fit::Converted)
            }
            (from, to) => {
                let fit = self.fit_class(from, to);
                // Java erases type arguments, so they tell no overloads apart.
                let keeps_arguments =
                    to == self.basics.array || Dialect::of(self.file.language()).overloads_types;
                if fit <= Fit::Maybe || !keeps_arguments {
                    return fit;
                }
                let seen = project.upcast(arg, to).unwrap_or_else(|| arg.clone());
                let fit = if seen.args().len() > param.args().len() {
                    fit.min(Fit::Subtype)
                } else {
                    fit
                };
                let pairs = seen.args().iter().zip(param.args());
                pairs.fold(fit, |fit, (from, to)| fit.min(self.fit_type_argument(from, to, callee)))
            }
        }
    }

    fn fit_type_argument(&self, arg: &Type, param: &Type, callee: &Signature) -> Fit {
        let is_value = |ty: &Type| self.project.has_trait(ty.class, Trait::Value);
        match (param.class, self.file.language()) {
            (Class::Variable(_), Language::Java) if is_value(arg) => Fit::Unlikely,
            (Class::Variable(_), _) => Fit::Exact,
            _ => match self.fit_type(arg, param, callee) {
                fit @ (Fit::Exact | Fit::Maybe) => fit,
                Fit::Subtype if !is_value(arg) => Fit::Subtype,
                _ => Fit::Unlikely,
            },
        }
    }

    fn fit_class(&self, arg: Class, param: Class) -> Fit {
        let (project, dialect) = (self.project, Dialect::of(self.file.language()));
        let is_value = |class| project.has_trait(class, Trait::Value);
        let is_number = |class| is_value(class) || project.has_trait(class, Trait::Boxed);
        let is_leaf = |class| {
            matches!(class, Class::Project(_) | Class::Library(_)) && is_number(class)
                || [self.basics.string, self.basics.array].contains(&class)
        };
        let may_convert = |class| matches!(class, Class::Project(_)) && dialect.has_conversions;
        let is_above = |class| param == self.basics.object || self.is_above(class, param);
        match (arg, param) {
            (_, Class::Unknown | Class::Variable(_)) => Fit::Maybe,
            _ if arg == param => Fit::Exact,
            _ if dialect.unboxes && is_value(arg) && is_above(self.boxed(arg)) => Fit::Converted,
            _ if is_above(arg) || self.widens(arg, param) => Fit::Subtype,
            _ if self.unboxed(arg) == param || self.widens(self.unboxed(arg), param) => {
                Fit::Converted
            }
            _ if dialect.has_conversions && self.converts(arg, param) => Fit::Converted,
            // A constant converts to any integer that it fits in, and 0 to any enum.
            _ if dialect.has_conversions && arg == self.basics.int && is_value(param) => Fit::Maybe,
            _ if project.is_fully_known(arg) && !is_leaf(param) => Fit::No,
            _ if (may_convert(arg) || may_convert(param))
                && self.may_declare_conversion([arg, param]) =>
            {
                Fit::Maybe
            }
            (Class::Library(_) | Class::Compiled(_), Class::Project(_)) => Fit::No,
            _ if is_leaf(param) && !(is_number(arg) && is_number(param)) => Fit::No,
            _ if is_leaf(param)
                || project.has_known_supertypes(arg) && !dialect.has_conversions =>
            {
                Fit::Unlikely
            }
            _ if [arg, param].iter().all(|&it| project.has_known_supertypes(it)) => Fit::Unlikely,
            (_, Class::Foreign(name))
                if arg == self.basics.string && name.ends_with("Exception") =>
            {
                Fit::No
            }
            _ => Fit::Maybe,
        }
    }

    /// Whether a parameter of type `narrow` is the better match, for an argument that suits both.
    pub(super) fn is_narrower(&self, narrow: &Type, wide: &Type, callees: [&Signature; 2]) -> bool {
        let erased = |ty: &Type, callee: &Signature| match ty.class {
            Class::Variable(name) => callee.bound_of(name).filter(|&it| it != Class::Unknown),
            class => Some(class),
        };
        match (erased(narrow, callees[0]), erased(wide, callees[1])) {
            (None, _) => wide.class == self.basics.object,
            (Some(_), None) => narrow.class != self.basics.object,
            (Some(a), Some(b)) if a == b => {
                let mut pairs = narrow.args().iter().zip(wide.args());
                pairs.all(|(a, b)| are_alike(a, b) || self.is_narrower(a, b, callees))
                    && narrow.args().len() >= wide.args().len()
            }
            (Some(a), Some(b)) => {
                b == self.basics.object || self.is_above(a, b) || self.widens(a, b)
            }
        }
    }

    /// The type of an arithmetic result, if both operands are built-in numbers.
    pub(super) fn promoted(&self, left: Class, right: Class) -> Option<Class> {
        let [left, right] = [left, right].map(|it| self.unboxed(it));
        let holds =
            |wide: &Class| [left, right].iter().all(|&it| it == *wide || self.widens(it, *wide));
        self.keyword(left).and(self.keyword(right))?;
        [self.basics.int, left, right, self.basics.long].into_iter().find(holds)
    }

    pub(super) fn boxed(&self, class: Class) -> Class {
        let keyword = self.keyword(class).filter(|_| Dialect::of(self.file.language()).unboxes);
        let found = keyword.and_then(|name| BOXES.iter().find(|it| it.0 == name));
        found.and_then(|it| self.project.library().class(Language::Java, it.1)).unwrap_or(class)
    }

    fn unboxed(&self, class: Class) -> Class {
        let is_boxed = self.project.has_trait(class, Trait::Boxed);
        let found = BOXES.iter().find(|it| is_boxed && self.project.is_exactly(class, it.1));
        found.and_then(|it| self.project.library().class(Language::Java, it.0)).unwrap_or(class)
    }

    fn is_above(&self, class: Class, above: Class) -> bool {
        let project = self.project;
        project.is_subclass(class, above)
            || project.is_subclass(project.implied_base(class, self.file.language()), above)
    }

    fn widens(&self, from: Class, to: Class) -> bool {
        fn reaches(from: &str, to: &str) -> bool {
            let steps = WIDENINGS.iter().find(|it| it.0 == from).map_or(&[][..], |it| it.1);
            steps.iter().any(|&next| next == to || reaches(next, to))
        }
        matches!((self.keyword(from), self.keyword(to)), (Some(from), Some(to)) if reaches(from, to))
    }

    /// `int`, for Java's and for `System.Int32`.
    fn keyword(&self, class: Class) -> Option<&'static str> {
        let Class::Library(id) = class else { return None };
        let ty = self.project.library().ty(id);
        let keyword = ty.alias.or(ty.namespace.is_empty().then_some(ty.name))?;
        self.project.has_trait(class, Trait::Value).then_some(keyword.as_str())
    }

    /// Whether a binary declares an implicit conversion.
    fn converts(&self, from: Class, to: Class) -> bool {
        let library = self.project.library();
        let mut all =
            [from, to].into_iter().flat_map(|it| library.signatures(it, *crate::ids::CONVERSION));
        all.any(|it| {
            let takes = |taken: Class| {
                matches!(taken, Class::Variable(_))
                    || self.is_above(from, taken)
                    || self.widens(from, taken)
            };
            it.result().class == to && it.params.first().is_some_and(|it| takes(it.ty.class))
        })
    }

    fn may_declare_conversion(&self, classes: [Class; 2]) -> bool {
        let project = self.project;
        let declares = |above: &Class| match *above {
            Class::Project(id) => project.methods_of(id).any(|it| project[it].name == "implicit"),
            other => !project.has_known_supertypes(other),
        };
        classes
            .iter()
            .any(|&it| project.lineage(it).is_empty() || project.lineage(it).iter().any(declares))
    }
}

/// The same but for the names of type parameters.
pub(super) fn are_alike(a: &Type, b: &Type) -> bool {
    matches!((a.class, b.class), (Class::Variable(_), Class::Variable(_)))
        || a.class == b.class
            && a.args().len() == b.args().len()
            && a.args().iter().zip(b.args()).all(|(a, b)| are_alike(a, b))
}
