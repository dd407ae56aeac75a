//! Members of the project's types that the compiler or Lombok writes.

use restitch_core::Language;
use restitch_ir::{Annotation, FieldKind, File, Modifiers, Name, TypeKind};
use rustc_hash::FxHashMap;

use super::Project;
use crate::{Class, FieldId, MemberKind, Origin, Parameter, Signature, Type, TypeId};

pub(super) type Generated = FxHashMap<Name, Vec<Signature>>;

/// The class of every Lombok builder. Its one type argument is what it builds.
const BUILDER: &str = "lombok.Builder";

/// Lombok's annotations that add a `log` field, and the type of that.
const LOGGERS: [(&str, &str); 5] = [
    ("Slf4j", "org.slf4j.Logger"),
    ("Log4j2", "org.apache.logging.log4j.Logger"),
    ("Log4j", "org.apache.log4j.Logger"),
    ("CommonsLog", "org.apache.commons.logging.Log"),
    ("Log", "java.util.logging.Logger"),
];

struct Writer<'a> {
    project: &'a Project,
    id: TypeId,
    file: &'a File,
    this: Type,
    members: Generated,
}

impl Project {
    pub(crate) fn generated(&self, id: TypeId, name: Name) -> &[Signature] {
        self.all_generated(id).get(&name).map_or(&[], |all| all)
    }

    pub(crate) fn all_generated(&self, id: TypeId) -> &Generated {
        self[id].generated.get_or_init(|| {
            let file = self.file(self[id].parts[0].0);
            let members = Generated::default();
            let mut writer = Writer { project: self, id, file, this: self.this_type(id), members };
            match file.language() {
                Language::Java => writer.java(),
                Language::CSharp => {}
            }
            writer.members
        })
    }

    /// The methods of this name of `holder`, if that is a Lombok builder.
    pub(crate) fn builder_methods(&self, holder: &Type, name: Name) -> &[Signature] {
        match (holder.class, holder.arg(0).class) {
            (Class::Foreign(class), Class::Project(built)) if class == BUILDER => {
                self.generated(built, of_builder(&name))
            }
            _ => &[],
        }
    }
}

impl Writer<'_> {
    fn java(&mut self) {
        let (project, this) = (self.project, self.this.clone());
        if project.type_decl(self.id).kind == TypeKind::Enum {
            let basics = project.basics(Language::Java);
            let all = Type::new(basics.array, vec![this.clone()]);
            self.add("values", Vec::new(), Some(all)).is_static = true;
            self.add("valueOf", vec![basics.string.into()], Some(this)).is_static = true;
        }
        let is_spelt_out =
            |it: &restitch_ir::Annotation| self.file.source.slice(it.range).starts_with("@lombok.");
        if self.file.imports.iter().any(|it| it.path.split('.').next() == Some("lombok"))
            || project.type_decl(self.id).annotations.iter().any(is_spelt_out)
        {
            project.fields_of(self.id).for_each(|field| self.accessors(field));
            self.constructors();
            self.builder();
            self.logger();
        }
    }

    fn accessors(&mut self, field: FieldId) {
        let (project, decl) = (self.project, &self.project[field]);
        let (ty, is_static) = (project.field_type(field), decl.modifiers.has(Modifiers::STATIC));
        let is_wanted = |names: &[&str]| {
            let of_class = || self.annotation(names).filter(|_| !is_static);
            let given = find(&decl.annotations, &names[..1]).or_else(of_class);
            given.is_some_and(|it| !self.arguments(it).contains("NONE"))
        };
        let gets = is_wanted(&["Getter", "Data", "Value"]);
        let sets = is_wanted(&["Setter", "Data"]) && !decl.modifiers.has(Modifiers::FINAL);
        let copies = is_wanted(&["With"]);
        let style = find(&decl.annotations, &["Accessors"]).or(self.annotation(&["Accessors"]));
        let style = style.map(|it| self.arguments(it).replace(' ', "")).unwrap_or_default();
        let is_fluent = style.contains("fluent=true");
        let chains = style.contains("chain=true") || is_fluent && !style.contains("chain=false");
        let is_flag = ty.class == project.basics(Language::Java).boolean;
        let stem =
            decl.name.strip_prefix("is").filter(|it| is_flag && it.starts_with(char::is_uppercase));
        let named = |prefix: &str| format!("{prefix}{}", capitalised(stem.unwrap_or(&decl.name)));
        let plain = |prefix| if is_fluent { decl.name.to_string() } else { named(prefix) };
        let this = self.this.clone();
        let members = [
            (gets, plain(if is_flag { "is" } else { "get" }), Vec::new(), Some(ty.clone())),
            (sets, plain("set"), vec![ty.clone()], chains.then(|| this.clone())),
            (copies, named("with"), vec![ty], Some(this)),
        ];
        for (_, name, params, returns) in members.into_iter().filter(|it| it.0) {
            let member = self.add(&name, params, returns);
            (member.origin, member.is_static) = (Origin::Generated(Some(field)), is_static);
        }
    }

    fn constructors(&mut self) {
        let project = self.project;
        let is_required = |&field: &FieldId| {
            let decl = &project[field];
            decl.initializer.is_none()
                && (decl.modifiers.has(Modifiers::FINAL)
                    || find(&decl.annotations, &["NonNull"]).is_some())
        };
        let all = self.settable_fields(self.id);
        let required = all.iter().copied().filter(is_required).collect();
        let kinds: [(&[&str], Vec<FieldId>); 3] = [
            (&["NoArgsConstructor"], Vec::new()),
            (&["RequiredArgsConstructor", "Data"], required),
            (&["AllArgsConstructor", "Value", "Builder"], all),
        ];
        for (names, fields) in kinds {
            let Some(given) = self.annotation(names) else { continue };
            let params: Vec<_> = fields.iter().map(|&it| project.field_type(it)).collect();
            let factory =
                self.arguments(given).split_once("static").and_then(|it| it.1.split('"').nth(1));
            if let Some(name) = factory {
                self.add(name, params.clone(), Some(self.this.clone())).is_static = true;
            }
            self.add("new", params, None);
        }
    }

    fn builder(&mut self) {
        let project = self.project;
        let on_constructor = || {
            let mut all = project.methods_named(self.id, "new".into()).iter();
            all.find(|&&it| find(&project[it].annotations, &["Builder"]).is_some())
        };
        let of_field = |it: FieldId| (project[it].name, project.field_type(it));
        let properties: Vec<(Name, Type)> = if self.annotation(&["SuperBuilder"]).is_some() {
            let owners = project[self.id].lineage.iter().filter_map(|it| match *it {
                Class::Project(owner) => Some(owner),
                _ => None,
            });
            owners.flat_map(|it| self.settable_fields(it)).map(of_field).collect()
        } else if self.annotation(&["Builder"]).is_some() {
            self.settable_fields(self.id).into_iter().map(of_field).collect()
        } else if let Some(&constructor) = on_constructor() {
            project
                .signature(constructor)
                .params
                .iter()
                .map(|it| (it.name, it.ty.clone()))
                .collect()
        } else {
            return;
        };
        let builder = Type::new(Class::Foreign(BUILDER.into()), vec![self.this.clone()]);
        self.add("builder", Vec::new(), Some(builder.clone())).is_static = true;
        self.add("toBuilder", Vec::new(), Some(builder.clone()));
        self.add(&of_builder("build"), Vec::new(), Some(self.this.clone()));
        for (name, ty) in properties {
            self.add(&of_builder(&name), vec![ty], Some(builder.clone()));
        }
    }

    fn logger(&mut self) {
        let found = LOGGERS.iter().find(|(annotation, _)| self.annotation(&[annotation]).is_some());
        if let Some(class) = found.and_then(|it| self.project.library.class(Language::Java, it.1)) {
            let field = self.add("log", Vec::new(), Some(class.into()));
            (field.kind, field.is_static) = (MemberKind::Field, true);
        }
    }

    fn settable_fields(&self, owner: TypeId) -> Vec<FieldId> {
        let is_settable = |&field: &FieldId| {
            let decl = &self.project[field];
            let is_fixed = decl.modifiers.has(Modifiers::FINAL)
                && decl.initializer.is_some()
                && find(&decl.annotations, &["Default"]).is_none();
            decl.kind != FieldKind::EnumConstant
                && !decl.modifiers.has(Modifiers::STATIC)
                && !is_fixed
        };
        self.project.fields_of(owner).filter(is_settable).collect()
    }

    fn add(&mut self, name: &str, params: Vec<Type>, returns: Option<Type>) -> &mut Signature {
        let all = self.members.entry(name.into()).or_default();
        all.push(Signature {
            owner: self.this.class,
            name: name.rsplit('.').next().unwrap_or(name).into(),
            origin: Origin::Generated(None),
            params: params.into_iter().map(|ty| Parameter { ty, ..Parameter::default() }).collect(),
            returns,
            ..Signature::default()
        });
        all.last_mut().expect("the one just added")
    }
}

impl<'a> Writer<'a> {
    fn annotation(&self, names: &[&str]) -> Option<&'a Annotation> {
        find(&self.project.type_decl(self.id).annotations, names)
    }

    fn arguments(&self, annotation: &Annotation) -> &'a str {
        self.file.source.slice(annotation.arguments)
    }
}

/// The first of `names` that is there.
fn find<'a>(annotations: &'a [Annotation], names: &[&str]) -> Option<&'a Annotation> {
    names.iter().find_map(|name| annotations.iter().find(|it| it.name == *name))
}

/// A builder's methods are kept with the class that it builds, under names that no call can have.
fn of_builder(name: &str) -> Name {
    format!("builder.{name}").into()
}

fn capitalised(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
