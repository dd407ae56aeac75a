//! The `[speed]` table: the types and members for which a faster form does the same.

use restitch_core::Language;
use restitch_ir::Name;
use serde::Deserialize;

use super::Library;

/// A list holds for the types that it names, and not for their subtypes, which may behave otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SpeedList {
    /// Maps whose entries come in the order of their keys.
    Maps,
    /// Sets whose `add` and `remove` tell whether they changed anything.
    Sets,
    /// Lists whose `contains` walks all elements.
    Lists,
    /// Types for which a builder has an overload that prints as `+` does.
    PrintedAlike,
    /// Types whose methods read a string and do not keep it.
    TextReaders,
    /// Types whose overloads for a number and for its box do the same, and keep neither.
    BoxIndifferent,
    /// Types whose `Parse` also takes a span.
    SpanParsers,
    /// Types whose `+` and `-` run no code of the project.
    Summed,
    /// Loggers that have a method such as `isDebugEnabled` for each level.
    LevelMethods,
    /// The rest are simple names. Classes whose loggers drop what their level turns down.
    LoggerFactories,
    /// Operators that give the same for a copy as for its source, and pass the elements on.
    Stages,
    /// The same for those that have finished with the elements when they return.
    Terminals,
    /// Options of a regular expression that go together, and leave its syntax as it is.
    PlainOptions,
    /// Cultures that fold case as English does.
    NeutralCultures,
    /// Classes and methods that tell an object from an equal one.
    ByIdentity,
}

impl Library {
    pub fn speed_list(&self, language: Language, list: SpeedList) -> &[Name] {
        self.speed.get(&(language, list)).map_or(&[], |names| names)
    }
}
