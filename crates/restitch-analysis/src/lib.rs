//! From the trees of a snapshot to faults, with no build. Nothing here reads a disk or a grammar.

mod fault;
mod ids;
mod library;
mod project;
mod semantics;
mod types;

use std::sync::Arc;

use restitch_ir::{ExprId, File};

pub use fault::{Event, Fault, FaultKind, Handover, Lifetime, NullCause, NullUse, Step};
pub use ids::{FieldId, FileId, LibraryMemberId, LibraryTypeId, MethodId, TypeId};
pub use library::{
    Convention, Fact, Library, LibraryError, LibraryMember, LibraryType, Operand, Trait,
};
pub use project::{Basics, Project, ProjectType, Scope};
pub use semantics::{Semantics, Target, argument_for};
pub use types::{Class, Type};

pub struct Analysis {
    project: Project,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stats {
    /// Bodies in the snapshot, lambdas included.
    pub methods: usize,
    /// Those with more paths than the budget allows, of which some were not followed.
    pub cut_short: usize,
    /// Those whose result could not be taken from the snapshot before.
    pub reanalysed: usize,
}

impl Analysis {
    pub fn new(files: Vec<Arc<File>>, library: Arc<Library>) -> Self {
        Self { project: Project::new(files, library, None) }
    }

    /// The analysis of the next snapshot, where the same `Arc` stands for an unchanged file.
    pub fn update(&self, files: Vec<Arc<File>>) -> Self {
        Self { project: Project::new(files, self.project.shared_library(), Some(&self.project)) }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// In source order.
    pub fn faults(&self, _file: FileId) -> &[Fault] {
        &[]
    }

    /// What `method` does with the value of `site`, taken as a resource whatever its type.
    pub fn lifetime(&self, _method: MethodId, _site: ExprId) -> Lifetime {
        Lifetime::default()
    }

    /// Whether `method`, and whatever may run in its place, is known to change nothing.
    pub fn is_pure(&self, _method: MethodId) -> bool {
        false
    }

    pub fn stats(&self) -> Stats {
        Stats::default()
    }
}
