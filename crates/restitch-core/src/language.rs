use serde::{Deserialize, Serialize};

use crate::CodeStyle;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Java,
    CSharp,
}

impl Language {
    pub fn of_path(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "java" => Some(Self::Java),
            // On Windows, MSBuild compiles `A.CS` too.
            "cs" | "Cs" | "cS" | "CS" => Some(Self::CSharp),
            _ => None,
        }
    }

    /// As files, flags and JSON spell it.
    pub fn id(self) -> &'static str {
        match self {
            Self::Java => "java",
            Self::CSharp => "csharp",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Java => "java",
            Self::CSharp => "cs",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Java => "Java",
            Self::CSharp => "C#",
        }
    }
}

/// What new code in a file may use, as its build files state it. `None` means not stated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LanguageLevel {
    /// The major language version: 6 for Java 1.6, 7 for C# 7.3.
    pub version: Option<u8>,
    /// The oldest .NET that the file targets: 8 for `net8.0`, 3 for .NET Standard 2.1 and
    /// .NET Core 3, 0 for anything older and for .NET Framework. Unused for Java.
    pub runtime: Option<u8>,
    /// Whether C# nullable reference types are switched on for the project.
    pub nullable: bool,
    /// Whether C# arithmetic throws on overflow outside `checked` too.
    pub checked: bool,
    pub style: CodeStyle,
}
