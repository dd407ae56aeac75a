//! Code that runs without a call in the source: equality, `toString`, operators and conversions.

use restitch_core::Language;
use restitch_ir::{ExprId, MethodKind, Modifiers, TypeKind};

use super::{Effects, Location, MAX_DEPTH, Object, Reader, Unknown};
use crate::{Class, MethodId, Project, Trait, Type, TypeId};

/// The methods by which a library compares, hashes and orders objects.
fn equality_methods(language: Language) -> &'static [&'static str] {
    match language {
        Language::Java => &["equals", "hashCode", "compareTo"],
        Language::CSharp => &["Equals", "GetHashCode", "CompareTo"],
    }
}

fn to_string(language: Language) -> &'static str {
    match language {
        Language::Java => "toString",
        Language::CSharp => "ToString",
    }
}

impl Reader<'_> {
    /// Turns `value` into text.
    pub(super) fn print(&mut self, value: ExprId) {
        let (project, class) = (self.project, self.code.class_of(value));
        if project.may_set_culture() && class != self.code.basics().string {
            self.read(Location::Outside);
        }
        match class {
            _ if self.code.is_plain(value) => {}
            Class::Project(id) if project.is_closed(class) && project.is_fully_known(class) => {
                let methods = self.methods_on(id, &[to_string(self.file.language())]);
                let is_own = |&it: &MethodId| project.owner_of(it) == id;
                // Without one of its own, a class prints its hash code, and a record its parts.
                if !methods.iter().any(is_own)
                    || project.subclasses(class).iter().any(|&it| project.has_generated_members(it))
                {
                    return self.unknown(Unknown::Implicit);
                }
                self.run_implicitly(&methods);
            }
            Class::Library(_)
                if self.code.is_stock(value)
                    && self.code.type_of(value).args().iter().all(|it| project.is_plain(it)) =>
            {
                let is_raw = self.code.type_of(value).args().is_empty()
                    && project.has_trait(class, Trait::Container);
                if is_raw {
                    self.unknown(Unknown::Implicit);
                }
                self.read(Location::Contents(self.code.object(value)));
            }
            _ => self.unknown(Unknown::Implicit),
        }
    }

    /// Gives `value` to a library, which may call any method of it that the library knows.
    pub(super) fn hand_over(&mut self, value: ExprId) {
        self.print(value);
        self.compare(self.code.type_of(value));
    }

    /// Compares the elements or keys of `collection`, by its comparer if it may have one.
    pub(super) fn compare_elements(&mut self, collection: ExprId) {
        let may_have_comparer = match self.file.language() {
            Language::Java => false,
            Language::CSharp => {
                self.project.has_comparers()
                    && !self.code.object(collection).is_fresh
                    && !self
                        .project
                        .is_a(self.code.class_of(collection), "System.Collections.Generic.IList")
            }
        };
        if may_have_comparer {
            self.unknown(Unknown::Implicit);
        }
        self.compare(&self.code.type_of(collection).arg(0));
    }

    /// Compares, hashes or orders values of this type.
    pub(super) fn compare(&mut self, ty: &Type) {
        let project = self.project;
        match ty.class {
            _ if project.is_plain(ty) => {}
            Class::Project(id)
                if project.is_fully_known(ty.class)
                    && project.type_decl(id).kind != TypeKind::Interface =>
            {
                let methods = self.methods_on(id, equality_methods(self.file.language()));
                self.run_implicitly(&methods);
                let family = project.family(id).into_iter();
                family
                    .filter(|&it| project.has_generated_members(it))
                    .for_each(|it| self.compare_fields(it));
            }
            class => {
                match self.file.language() {
                    // Its collections compare their elements.
                    Language::Java => self.read(Location::Contents(Object::any(class))),
                    Language::CSharp => {}
                }
                self.compare_anything();
            }
        }
    }

    fn compare_fields(&mut self, id: TypeId) {
        let project = self.project;
        if self.depth >= MAX_DEPTH {
            return self.unknown(Unknown::Budget);
        }
        self.depth += 1;
        for field in
            project.fields_of(id).filter(|&it| !project[it].modifiers.has(Modifiers::STATIC))
        {
            self.access(field, None, false);
            if project.field_type(field).class != Class::Project(id) {
                self.compare(&project.field_type(field));
            }
        }
        self.depth -= 1;
    }

    fn compare_anything(&mut self) {
        if self.is_surveying {
            return;
        }
        let (project, language) = (self.project, self.file.language());
        let effects = project.survey.equality[language as usize].get_or_init(|| {
            let mut reader = Reader { is_surveying: true, ..Reader::new(self.code) };
            let types = project
                .type_ids()
                .filter(|&id| project.file(project[id].parts[0].0).language() == language);
            for id in types {
                let named = equality_methods(language)
                    .iter()
                    .flat_map(|&name| project.methods_named(id, name.into()));
                reader.run_implicitly(&named.copied().collect::<Vec<_>>());
                if project.has_generated_members(id) {
                    let fields = project
                        .fields_of(id)
                        .filter(|&it| !project[it].modifiers.has(Modifiers::FINAL));
                    fields.for_each(|field| reader.read(Location::Field(field)));
                }
            }
            reader.may_throw();
            reader.found
        });
        self.absorb(effects.clone());
    }

    /// A write in such a method, as to a cached hash code, is doubt and not evidence.
    fn run_implicitly(&mut self, methods: &[MethodId]) {
        let outer = std::mem::take(&mut self.found);
        methods.iter().for_each(|&method| self.run(method, &[]));
        let inner = std::mem::replace(&mut self.found, outer);
        if !inner.is_pure() {
            self.unknown(Unknown::Implicit);
        }
        self.absorb(Effects { writes: Default::default(), ..inner });
    }

    fn methods_on(&self, id: TypeId, names: &[&str]) -> Vec<MethodId> {
        let project = self.project;
        let named = |id| names.iter().flat_map(move |&name| project.methods_named(id, name.into()));
        project.family(id).into_iter().flat_map(named).copied().collect()
    }

    /// C# applies an `implicit` operator wherever a value of its type meets another type.
    pub(super) fn convert(&mut self, ty: &Type) {
        if self.project.has_conversion(ty, "implicit") {
            self.unknown(Unknown::Implicit);
        }
    }

    pub(super) fn has_casts(&self, expr: ExprId) -> bool {
        self.project.has_conversion(self.code.type_of(expr), "explicit")
    }
}

impl Project {
    /// The type, with the project's types above and below it.
    pub fn family(&self, id: TypeId) -> Vec<TypeId> {
        let class = Class::Project(id);
        let above = self
            .lineage(class)
            .iter()
            .filter_map(|it| if let Class::Project(id) = it { Some(*id) } else { None });
        above.chain(self.subclasses(class).iter().copied()).collect()
    }

    /// Whether the compiler or an annotation may have given the type an equality by its fields.
    pub fn has_generated_members(&self, id: TypeId) -> bool {
        let decl = self.type_decl(id);
        decl.is_record || decl.kind == TypeKind::Struct || !decl.annotations.is_empty()
    }

    /// Whether the type or one of its arguments declares an `implicit` or `explicit` operator.
    pub fn has_conversion(&self, ty: &Type, kind: &str) -> bool {
        let declares = |&class: &Class| matches!(class, Class::Project(id) if self.declares_operator(id, |name| name == kind));
        self.lineage(ty.class).iter().any(declares)
            || ty.args().iter().any(|it| self.has_conversion(it, kind))
    }

    pub(super) fn declares_operator(&self, id: TypeId, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.methods_of(id)
            .any(|it| self[it].kind == MethodKind::Operator && is_wanted(&self[it].name))
    }
}
