//! What one body tells the rest of the project about resources.

use enumset::EnumSet;
use restitch_ir::{ExprId, Name};
use serde::{Deserialize, Serialize};

use crate::body::{Call, CallForm};
use crate::{Class, FieldId, LeakSign, Project, Target};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct ResourceUses {
    /// The fields that are given a resource, with its acquisition and what is known of that.
    pub(crate) owning: Vec<(FieldId, ExprId, EnumSet<LeakSign>)>,
    pub(crate) closed_fields: Vec<Name>,
    /// Those that are wrapped, returned or passed to code that may close them.
    pub(crate) shared_fields: Vec<Name>,
    /// The acquisitions that no library fact vouches for, and whether the body closes each. It is
    /// `None` for one that is handed on.
    pub(crate) acquired: Vec<(ExprId, Code, Option<bool>)>,
    /// Code that is given a resource which the body closes afterwards.
    pub(crate) borrowers: Vec<Code>,
    /// The acquisitions that are left with code which may have taken them over.
    pub(crate) given: Vec<(ExprId, Code)>,
    /// The locks that it takes and those that it only releases, by their fields.
    pub(crate) locked: Vec<(ExprId, Option<Name>)>,
    pub(crate) unlocked: Vec<Option<Name>>,
}

/// A method or constructor by name, which is the same in every snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Code {
    pub(crate) owner: Option<Name>,
    pub(crate) name: Name,
}

impl Code {
    pub(super) fn of(project: &Project, call: &Call) -> Self {
        let owner = match (call.form, call.target) {
            (CallForm::New, _) => Some(call.returns),
            (_, Target::Method(method)) => Some(Class::Project(project.owner_of(method))),
            _ => call.receiver.map(|it| it.class),
        };
        let name_of = |class| match class {
            Class::Project(id) => Some(project[id].qualified),
            _ => project.class_name(class),
        };
        Self { owner: owner.and_then(name_of), name: call.name }
    }
}
