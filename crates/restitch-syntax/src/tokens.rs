use restitch_core::{Language, TextRange};

use crate::lexer::Lexer;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Token {
    pub range: TextRange,
    pub kind: TokenKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TokenKind {
    Identifier,
    /// A reserved word, `var` or `yield`; in C# also `async` and `await`.
    Keyword,
    /// Also `null`, `true` and `false`, and the text around the holes of an interpolated string.
    Literal,
    Comment,
    /// An operator or separator. `>>` is two of them.
    Punctuation,
    /// A whole C# preprocessor line.
    Directive,
}

/// Splits any fragment, valid or not. Only white space lies between the tokens, and every branch of
/// an `#if` is read.
pub fn tokens(language: Language, text: &str) -> Vec<Token> {
    let classify = |token: Token| match token.kind {
        TokenKind::Identifier => {
            Token { kind: word_kind(language, &text[token.range.as_usize()]), ..token }
        }
        _ => token,
    };
    Lexer::new(language, text).map(classify).collect()
}

pub(crate) fn word_kind(language: Language, word: &str) -> TokenKind {
    let is_keyword = match word {
        "null" | "true" | "false" => return TokenKind::Literal,
        "abstract" | "break" | "byte" | "case" | "catch" | "char" | "class" | "const"
        | "continue" | "default" | "do" | "double" | "else" | "enum" | "finally" | "float"
        | "for" | "goto" | "if" | "int" | "interface" | "long" | "new" | "private"
        | "protected" | "public" | "return" | "short" | "static" | "switch" | "this" | "throw"
        | "try" | "var" | "void" | "volatile" | "while" | "yield" => true,
        "assert" | "boolean" | "extends" | "final" | "implements" | "import" | "instanceof"
        | "native" | "package" | "strictfp" | "super" | "synchronized" | "throws" | "transient" => {
            language == Language::Java
        }
        "as" | "async" | "await" | "base" | "bool" | "checked" | "decimal" | "delegate"
        | "event" | "explicit" | "extern" | "fixed" | "foreach" | "implicit" | "in"
        | "internal" | "is" | "lock" | "namespace" | "object" | "operator" | "out" | "override"
        | "params" | "readonly" | "ref" | "sbyte" | "sealed" | "sizeof" | "stackalloc"
        | "string" | "struct" | "typeof" | "uint" | "ulong" | "unchecked" | "unsafe" | "ushort"
        | "using" | "virtual" => language == Language::CSharp,
        _ => false,
    };
    if is_keyword { TokenKind::Keyword } else { TokenKind::Identifier }
}
