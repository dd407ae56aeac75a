use std::sync::LazyLock;

use restitch_ir::{FieldIdx, MethodIdx, Name};
use serde::{Deserialize, Serialize};

/// A path keeps its id from one snapshot to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId(pub(crate) u32);

/// A type that the project declares; the parts of a partial type share one. Valid for one snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TypeId(pub(crate) u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MethodId {
    pub file: FileId,
    pub index: MethodIdx,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FieldId {
    pub file: FileId,
    pub index: FieldIdx,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LibraryTypeId(pub(crate) u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CompiledId {
    pub(crate) package: crate::library::PackageId,
    pub(crate) index: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LibraryMemberId(pub(crate) u32);

// Interning takes a lock, and these are needed for most instructions.
pub(crate) static NO_CLASS: LazyLock<Name> = LazyLock::new(Name::default);
pub(crate) static CONSTRUCTOR: LazyLock<Name> = LazyLock::new(|| "new".into());
pub(crate) static CONVERSION: LazyLock<Name> = LazyLock::new(|| "op_Implicit".into());
static CLOSURE: LazyLock<Name> = LazyLock::new(|| "()".into());

/// A field or method by the qualified name of its class, which holds from one snapshot to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MemberName {
    /// Empty where the class is not known.
    pub owner: Name,
    pub name: Name,
}

impl MemberName {
    /// A local, as a member of the lambda that captures it.
    pub(crate) fn captured(name: Name) -> Self {
        Self { owner: *CLOSURE, name }
    }

    pub(crate) fn is_captured(self) -> bool {
        self.owner == *CLOSURE
    }

    pub(crate) fn is_declared(self) -> bool {
        self.owner != *NO_CLASS && !self.is_captured()
    }
}
