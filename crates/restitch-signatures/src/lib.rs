//! The types and members that binaries declare: jars, the JDK's `ct.sym` and .NET assemblies, and
//! a built-in index of the common ones. It knows nothing of what they do.

mod assembly;
mod class_file;
mod classpath;
mod jar;
mod model;

pub use classpath::{Binary, Classpath, ReadError, pack};
pub use model::{
    MemberDef, MemberKind, Nullness, ParamDef, Passing, TypeDef, TypeDefKind, TypeName,
};
