//! The declarations of one snapshot, and what their names mean.

mod generated;
mod hierarchy;
mod index;
mod names;
mod namespaces;
mod signatures;

use std::ops::Index;
use std::sync::{Arc, OnceLock};

use restitch_core::Language;
use restitch_ir::{FieldDecl, File, MethodDecl, Name, TypeDecl, TypeIdx};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use names::Scope;

use crate::library::Traits;
use crate::{Class, FieldId, FileId, Library, MemberName, MethodId, Type, TypeId};

/// A call is compared with each of this many overloads; more are looked up.
const MAX_SCANNED_OVERLOADS: usize = 16;

type Signature = (TypeId, Name, SmallVec<[Class; 2]>);

pub struct Project {
    library: Arc<Library>,
    /// Indexed by id; a path that is gone leaves a gap.
    files: Vec<Option<Arc<File>>>,
    paths: Arc<FxHashMap<String, FileId>>,
    by_path: Vec<FileId>,
    types: Vec<ProjectType>,
    type_ids: Vec<Vec<TypeId>>,
    named: FxHashMap<(Language, Name), SmallVec<[TypeId; 1]>>,
    fields: FxHashMap<(TypeId, Name), FieldId>,
    /// Constructors stand under `new`.
    methods: FxHashMap<(TypeId, Name), SmallVec<[MethodId; 1]>>,
    /// The members of large overload sets, by the classes of their parameters.
    signatures: FxHashMap<Signature, Option<MethodId>>,
    extensions: FxHashMap<Name, Vec<MethodId>>,
    extension_getters: FxHashMap<Name, Vec<MethodId>>,
    overriders: FxHashMap<MethodId, Vec<MethodId>>,
    global_imports: namespaces::GlobalImports,
    basics: [Basics; 2],
    /// Indexed by the id of a file.
    memos: Vec<Memo>,
    pub(crate) survey: crate::effects::Survey,
}

/// What is worked out for a file when it is first needed.
#[derive(Default)]
struct Memo {
    namespaces: OnceLock<Vec<namespaces::Namespace>>,
    signatures: OnceLock<signatures::Signatures>,
}

pub struct ProjectType {
    pub name: Name,
    pub qualified: Name,
    pub outer: Option<TypeId>,
    /// More than one for a partial type.
    pub parts: SmallVec<[(FileId, TypeIdx); 1]>,
    pub supertypes: Vec<Type>,
    lineage: Vec<Class>,
    traits: Traits,
    generated: OnceLock<generated::Generated>,
}

/// The types that the language itself refers to.
#[derive(Clone, Default)]
pub struct Basics {
    pub object: Class,
    pub string: Class,
    pub boolean: Class,
    pub int: Class,
    pub long: Class,
    pub double: Class,
    pub character: Class,
    pub array: Class,
    pub iterable: Class,
    /// C#'s `Nullable<T>`.
    pub nullable: Class,
}

impl Project {
    pub fn library(&self) -> &Library {
        &self.library
    }

    pub(crate) fn shared_library(&self) -> Arc<Library> {
        Arc::clone(&self.library)
    }

    /// In the order of their paths.
    pub fn file_ids(&self) -> impl Iterator<Item = FileId> + Clone {
        self.by_path.iter().copied()
    }

    pub fn file_id(&self, path: &str) -> Option<FileId> {
        self.paths.get(path).copied().filter(|&id| self.find_file(id).is_some())
    }

    pub fn file(&self, id: FileId) -> &Arc<File> {
        self.find_file(id).expect("a file id of this snapshot")
    }

    pub(crate) fn find_file(&self, id: FileId) -> Option<&Arc<File>> {
        self.files.get(id.0 as usize)?.as_ref()
    }

    pub fn basics(&self, language: Language) -> &Basics {
        &self.basics[language as usize]
    }

    pub fn type_id(&self, file: FileId, index: TypeIdx) -> TypeId {
        self.type_ids[file.0 as usize][index.index()]
    }

    pub fn type_ids(&self) -> impl Iterator<Item = TypeId> + use<> {
        (0..self.types.len() as u32).map(TypeId)
    }

    /// The declaration of a type; of a partial one, the first.
    pub fn type_decl(&self, id: TypeId) -> &TypeDecl {
        let (file, index) = self[id].parts[0];
        &self.file(file)[index]
    }

    pub fn owner_of(&self, method: MethodId) -> TypeId {
        self.type_id(method.file, self[method].owner)
    }

    pub fn owner_of_field(&self, field: FieldId) -> TypeId {
        self.type_id(field.file, self[field].owner)
    }

    /// What all parts of a type declare, without what it inherits.
    pub fn methods_of(&self, id: TypeId) -> impl Iterator<Item = MethodId> {
        self[id].parts.iter().flat_map(|&(file, part)| {
            self.file(file)[part].methods.iter().map(move |&index| MethodId { file, index })
        })
    }

    pub fn fields_of(&self, id: TypeId) -> impl Iterator<Item = FieldId> {
        self[id].parts.iter().flat_map(|&(file, part)| {
            self.file(file)[part].fields.iter().map(move |&index| FieldId { file, index })
        })
    }

    /// The methods of this name that the type itself declares; `new` gives its constructors.
    pub fn methods_named(&self, owner: TypeId, name: Name) -> &[MethodId] {
        self.methods.get(&(owner, name)).map_or(&[], |methods| methods)
    }

    pub(crate) fn has_many_overloads(&self, owner: TypeId, name: Name) -> bool {
        self.methods_named(owner, name).len() > MAX_SCANNED_OVERLOADS
    }

    /// Of many overloads, the one whose parameters have exactly these classes.
    pub(crate) fn exact_overload(
        &self,
        owner: TypeId,
        name: Name,
        classes: impl Iterator<Item = Class>,
    ) -> Option<MethodId> {
        let is_indexed = self.has_many_overloads(owner, name);
        *self.signatures.get(&is_indexed.then(|| (owner, name, classes.collect()))?)?
    }

    pub fn field_named(&self, owner: TypeId, name: Name) -> Option<FieldId> {
        self.fields.get(&(owner, name)).copied()
    }

    pub fn field_of(&self, member: MemberName) -> Option<FieldId> {
        let simple = member.owner.rsplit('.').next().map(Name::from)?;
        let named = [Language::Java, Language::CSharp].map(|it| self.named.get(&(it, simple)));
        let owners = named.into_iter().flatten().flatten().copied();
        let mut owners = owners.filter(|&id| self[id].qualified == member.owner);
        owners.find_map(|owner| self.field_named(owner, member.name))
    }

    pub(crate) fn type_in(&self, file: FileId, qualified: Name) -> Option<TypeId> {
        let declared = self.type_ids.get(file.0 as usize)?;
        declared.iter().copied().find(|&id| self[id].qualified == qualified)
    }

    /// The methods of the project that may run in place of `method`.
    pub fn overriders(&self, method: MethodId) -> &[MethodId] {
        self.overriders.get(&method).map_or(&[], |methods| methods)
    }

    /// Each method that has overriders, with them, in the order of the files.
    pub(crate) fn overridden_methods(&self) -> impl Iterator<Item = (MethodId, &[MethodId])> {
        let methods = self.type_ids().flat_map(|id| self.methods_of(id));
        methods.filter_map(|method| Some((method, &**self.overriders.get(&method)?)))
    }

    /// The extension methods of this name, of whatever type.
    pub(crate) fn extensions(&self, name: Name) -> &[MethodId] {
        self.extensions.get(&name).map_or(&[], |methods| methods)
    }

    /// The same for the properties of `extension` blocks.
    pub(crate) fn extension_getters(&self, name: Name) -> &[MethodId] {
        self.extension_getters.get(&name).map_or(&[], |methods| methods)
    }

    /// The simple name of a class, for messages.
    pub fn class_name(&self, class: Class) -> Option<Name> {
        match class {
            Class::Unknown => None,
            Class::Project(id) => Some(self[id].name),
            Class::Library(id) => Some(self.library.ty(id).name),
            Class::Compiled(id) => Some(self.library.compiled_type(id).name),
            Class::Variable(name) | Class::Foreign(name) => Some(name),
        }
    }

    /// With its package or namespace, and the types around it.
    pub fn qualified_name(&self, class: Class) -> Option<Name> {
        match class {
            Class::Project(id) => Some(self[id].qualified),
            Class::Library(id) => Some(self.library.ty(id).qualified),
            Class::Compiled(id) => Some(self.library.compiled_type(id).qualified),
            Class::Unknown | Class::Variable(_) | Class::Foreign(_) => None,
        }
    }
}

impl Index<TypeId> for Project {
    type Output = ProjectType;

    fn index(&self, id: TypeId) -> &ProjectType {
        &self.types[id.0 as usize]
    }
}

impl Index<MethodId> for Project {
    type Output = MethodDecl;

    fn index(&self, id: MethodId) -> &MethodDecl {
        &self.file(id.file)[id.index]
    }
}

impl Index<FieldId> for Project {
    type Output = FieldDecl;

    fn index(&self, id: FieldId) -> &FieldDecl {
        &self.file(id.file)[id.index]
    }
}
