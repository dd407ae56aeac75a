/// How a project wants new code in a file written. `None` means not stated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CodeStyle {
    pub indent: Option<Indent>,
    /// A branch of one statement has braces.
    pub braces: Option<bool>,
    pub brace_on_own_line: Option<bool>,
    /// `else` follows the `}` on its line.
    pub cuddled: Option<bool>,
    /// `if (` rather than `if(`.
    pub space_before_paren: Option<bool>,
    /// `var list = new List<int>()` rather than `List<int> list = ...`.
    pub var_for_new: Option<bool>,
    /// `List<int> list = new()` rather than `... = new List<int>()`.
    pub target_typed_new: Option<bool>,
    /// The namespaces that the build opens in every file, joined by `;`.
    pub global_usings: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Indent {
    Tab,
    Spaces(u8),
}

impl CodeStyle {
    pub const UNSTATED: Self = Self {
        indent: None,
        braces: None,
        brace_on_own_line: None,
        cuddled: None,
        space_before_paren: None,
        var_for_new: None,
        target_typed_new: None,
        global_usings: "",
    };

    pub fn opens(&self, namespace: &str) -> bool {
        self.global_usings.split(';').any(|opened| opened == namespace)
    }
}

impl Default for CodeStyle {
    fn default() -> Self {
        Self::UNSTATED
    }
}

impl Indent {
    pub fn text(self) -> String {
        match self {
            Self::Tab => "\t".to_owned(),
            Self::Spaces(width) => " ".repeat(width.into()),
        }
    }
}
