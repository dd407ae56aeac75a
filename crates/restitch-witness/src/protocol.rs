//! What a harness says: of a type, and of a run. `harness/README.md` has the requests.

use std::collections::BTreeMap;

use serde::Deserialize;

/// How values of a type are made.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Shape {
    pub(crate) kind: ShapeKind,
    /// The type to make, as `ArrayList` for `List`.
    #[serde(rename = "type")]
    pub(crate) ty: String,
    /// The types of what a container holds.
    #[serde(default)]
    pub(crate) items: Vec<String>,
    #[serde(default)]
    pub(crate) members: Vec<Member>,
    /// It is no part of the standard library.
    #[serde(default)]
    pub(crate) is_own: bool,
    #[serde(default)]
    pub(crate) is_public: bool,
    /// A struct, whose `null` is its default.
    #[serde(default)]
    pub(crate) is_value: bool,
    #[serde(default)]
    pub(crate) is_closeable: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ShapeKind {
    Bool,
    Char,
    Integer,
    Real,
    Text,
    Path,
    Stream,
    List,
    Map,
    /// An optional value, or a finished task.
    Box,
    /// An interface or a delegate.
    Stub,
    Class,
}

/// What code outside a type can call or read.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub(crate) struct Member {
    pub(crate) role: Role,
    pub(crate) name: String,
    pub(crate) signature: String,
    pub(crate) parameters: Vec<String>,
    pub(crate) result: ResultKind,
    /// Its result is of the type that it belongs to.
    pub(crate) makes_owner: bool,
    pub(crate) is_static: bool,
    pub(crate) is_public: bool,
}

impl Member {
    pub(crate) fn has_receiver(&self) -> bool {
        self.role == Role::Method && !self.is_static
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Constructor,
    Method,
    Constant,
}

/// What a caller does with a result: awaits it, iterates it or closes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ResultKind {
    Plain,
    Future,
    Sequence,
    Closeable,
}

/// What a script did. It stops at the first step that throws.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Run {
    pub(crate) steps: Vec<Observation>,
    pub(crate) thrown: Option<Thrown>,
    /// Those that ran.
    pub(crate) probes: Vec<Probe>,
    /// How many of the script's files were open at the end.
    pub(crate) open_files: usize,
    /// A call of a stub that the script has no answer to.
    pub(crate) question: Option<Question>,
    /// Why the script could not be played.
    pub(crate) error: Option<String>,
}

impl Run {
    pub(crate) fn probe(&self, number: usize) -> Option<&Probe> {
        self.probes.iter().find(|probe| probe.number == number)
    }

    pub(crate) fn thrown_at(&self, step: usize) -> Option<&Thrown> {
        self.thrown.as_ref().filter(|_| step + 1 == self.steps.len())
    }
}

/// What can be seen after a step.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Observation {
    pub(crate) result: String,
    /// Of the receiver and the arguments.
    pub(crate) state: String,
    pub(crate) output: String,
    /// The calls of stubs that return nothing.
    pub(crate) commands: String,
    /// With the streams that the script made.
    pub(crate) files: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Thrown {
    #[serde(rename = "type")]
    pub(crate) ty: String,
    /// `File.java:12`, innermost first.
    pub(crate) frames: Vec<String>,
    /// It is what a null, or an empty optional, causes.
    pub(crate) is_for_null: bool,
    pub(crate) is_injected: bool,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Probe {
    pub(crate) number: usize,
    /// The first in which it ran.
    pub(crate) step: usize,
    pub(crate) was_null: bool,
    /// The closeable values that it saw, once the script had closed what it was given.
    pub(crate) resources: Vec<State>,
    /// Something that the script still holds, and has not closed, refers to one of them.
    pub(crate) is_held: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Closed,
    Unknown,
    Open,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Question {
    pub(crate) method: String,
    pub(crate) result: String,
    /// It declares an I/O exception.
    pub(crate) does_io: bool,
}

impl Question {
    /// It returns nothing.
    pub(crate) fn is_command(&self) -> bool {
        ["void", "System.Void"].contains(&self.result.as_str())
    }
}
