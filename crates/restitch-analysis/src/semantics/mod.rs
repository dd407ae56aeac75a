//! The type of every expression in a method, and what each name and call refers to.

mod bodies;
mod callers;
mod calls;
mod conversions;
mod described;
mod exprs;
mod inference;
mod lookup;
mod null_contract;
mod null_tests;
mod overloads;
mod stmts;

use restitch_ir::{ExprId, File, LocalId, MethodIdx};
use rustc_hash::{FxHashMap, FxHashSet};

pub use calls::argument_for;
pub(crate) use null_contract::ForeignUse;

use crate::{
    Basics, Class, FieldId, LibraryMember, LibraryMemberId, MethodId, Nullness, Project, Scope,
    Signature, Type, TypeId,
};

static UNKNOWN: Type = Type::UNKNOWN;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Target {
    /// Also a member of which only the [signature](Semantics::signature) is known.
    #[default]
    Unknown,
    /// A field, property, indexer or event of the project. For a call, the delegate that it holds.
    Field(FieldId),
    /// A method, constructor or local function of the project, as the static types select it.
    Method(MethodId),
    /// An extension method, whose first parameter takes the receiver.
    Extension(MethodId),
    Library(LibraryMemberId),
    /// The expression names a type, not a value.
    Type,
}

/// Covers one member of a type with its lambdas and local functions. The methods of an anonymous
/// class are members of their own.
pub struct Semantics<'a> {
    pub project: &'a Project,
    pub file: &'a File,
    pub member: MethodId,
    pub owner: TypeId,
    basics: &'a Basics,
    /// The method, lambda or local function being read.
    current: MethodIdx,
    exprs: FxHashMap<ExprId, (Type, Target)>,
    locals: FxHashMap<LocalId, Type>,
    local_functions: Vec<MethodIdx>,
    /// The type of what each lambda returns, if it returns anything.
    results: FxHashMap<MethodIdx, Option<Type>>,
    signatures: Vec<&'a Signature>,
    /// Which of those each expression may select.
    selected: FxHashMap<ExprId, std::ops::Range<usize>>,
    /// Receivers of type `Nullable<T>` before a `?.`, which calls a member of `T`.
    unwrapped: FxHashSet<ExprId>,
    pub(crate) source_maps:
        std::cell::RefCell<FxHashMap<MethodIdx, Option<std::rc::Rc<crate::body::SourceMap>>>>,
    pub(crate) variables: std::cell::OnceCell<crate::effects::Variables>,
}

impl<'a> Semantics<'a> {
    /// For a lambda or local function, the semantics of the member around it.
    pub fn of(project: &'a Project, method: MethodId) -> Self {
        let file = project.file(method.file);
        let member = MethodId { index: file.member_of(method.index), ..method };
        let mut semantics = Self {
            project,
            file,
            member,
            owner: project.owner_of(member),
            basics: project.basics(file.language()),
            current: member.index,
            exprs: FxHashMap::default(),
            locals: FxHashMap::default(),
            local_functions: Vec::new(),
            results: FxHashMap::default(),
            signatures: Vec::new(),
            selected: FxHashMap::default(),
            unwrapped: FxHashSet::default(),
            source_maps: Default::default(),
            variables: Default::default(),
        };
        // One expression takes about twelve bytes of source.
        semantics.exprs.reserve(file[member.index].range.len().min(1 << 16) as usize / 12);
        semantics.read_method(member.index);
        semantics
    }

    pub fn type_of(&self, expr: ExprId) -> &Type {
        self.exprs.get(&expr).map_or(&UNKNOWN, |(ty, _)| ty)
    }

    pub fn class_of(&self, expr: ExprId) -> Class {
        self.type_of(expr).class
    }

    pub fn target(&self, expr: ExprId) -> Target {
        self.exprs.get(&expr).map_or(Target::Unknown, |&(_, target)| target)
    }

    /// The library entry that a call, creation, property or indexer resolves to.
    pub fn library_member(&self, expr: ExprId) -> Option<&'a LibraryMember> {
        match self.target(expr) {
            Target::Library(id) => Some(self.project.library().member(id)),
            _ => None,
        }
    }

    /// The declaration that a call or creation selects, or that a library's field or indexer has.
    pub fn signature(&self, expr: ExprId) -> Option<&'a Signature> {
        if let [only] = self.signatures(expr) { Some(only) } else { None }
    }

    /// The field whose plain getter or setter a call selects, where the source does not spell that.
    pub(crate) fn generated_accessor(&self, call: ExprId) -> Option<FieldId> {
        let signature = self.signature(call)?;
        let crate::signature::Origin::Generated(Some(field)) = signature.origin else {
            return None;
        };
        let is_plain = signature.params.len() == usize::from(signature.returns.is_none());
        (is_plain && signature.owner == Class::Project(self.project.owner_of_field(field)))
            .then_some(field)
    }

    /// All overloads that it may select.
    pub fn signatures(&self, expr: ExprId) -> &[&'a Signature] {
        self.selected.get(&expr).map_or(&[], |range| &self.signatures[range.clone()])
    }

    /// What a binary's annotations say of the value of `expr`; of a task, of the awaited value.
    pub fn declared_nullness(&self, expr: ExprId) -> Nullness {
        let all = self.signatures(expr).iter().map(|it| it.nullness);
        let declared = all.reduce(|a, b| if a == b { a } else { Nullness::Unknown });
        let ty = self.type_of(expr);
        let class = if self.project.has_trait(ty.class, crate::Trait::Task) {
            ty.arg(0).class
        } else {
            ty.class
        };
        // For a struct, `T?` means its default value.
        declared.filter(|_| !self.project.has_trait(class, crate::Trait::Value)).unwrap_or_default()
    }

    /// The `throws` clauses of all overloads that a call may select; `None` if it is unresolved.
    pub fn declared_throws(&self, expr: ExprId) -> Option<Vec<Class>> {
        let all = self.signatures(expr);
        (!all.is_empty()).then(|| all.iter().flat_map(|it| &it.throws).copied().collect())
    }

    /// Declared, or inferred for `var`.
    pub fn local_type(&self, local: LocalId) -> Type {
        match (self.locals.get(&local), &self.file[local].ty) {
            (Some(known), _) => known.clone(),
            (None, Some(written)) => self.resolve(written),
            (None, None) => Type::UNKNOWN,
        }
    }

    pub fn lambda_result(&self, lambda: MethodIdx) -> Type {
        self.results.get(&lambda).cloned().flatten().unwrap_or_default()
    }

    pub fn resolve(&self, written: &restitch_ir::TypeRef) -> Type {
        self.project.resolve_type(self.scope(), written)
    }

    pub fn basics(&self) -> &'a Basics {
        self.basics
    }

    pub fn scope(&self) -> Scope {
        self.project.scope_of(MethodId { index: self.current, ..self.member })
    }
}
