//! The two tree-sitter grammars, and their node and field names as enums.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use restitch_core::Language;
use tree_sitter::{ParseOptions, ParseState, Parser};

/// Valid code takes under a second for a megabyte; recovering from errors can be quadratic.
const PARSE_SECONDS: f64 = 20.0;
const PARSE_SECONDS_PER_BYTE: f64 = 10e-6;
const PARSER_STACK: usize = 256 << 10;

/// `None` if the parser ran out of time.
pub(crate) fn parse(language: Language, text: &[u8]) -> Option<tree_sitter::Tree> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
    let limit = Duration::from_secs_f64(PARSE_SECONDS + PARSE_SECONDS_PER_BYTE * text.len() as f64);
    let started = Instant::now();
    let mut progress = |_: &ParseState| {
        if started.elapsed() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    PARSER.with_borrow_mut(|parser| {
        // This also drops what is left of a parse that ran out of time.
        parser.set_language(&Grammar::of(language).language).expect("the grammar fits the runtime");
        let options = ParseOptions::new().progress_callback(&mut progress);
        let mut read = |offset: usize, _| text.get(offset..).unwrap_or_default();
        stacker::maybe_grow(PARSER_STACK, 4 * PARSER_STACK, || {
            parser.parse_with_options(&mut read, None, Some(options))
        })
    })
}

pub(crate) struct Grammar {
    language: tree_sitter::Language,
    kinds: Vec<Option<Kind>>,
    fields: Vec<Role>,
}

impl Grammar {
    pub(crate) fn of(language: Language) -> &'static Self {
        static JAVA: LazyLock<Grammar> =
            LazyLock::new(|| Grammar::new(tree_sitter_java::LANGUAGE.into()));
        static CSHARP: LazyLock<Grammar> =
            LazyLock::new(|| Grammar::new(tree_sitter_c_sharp::LANGUAGE.into()));
        match language {
            Language::Java => &JAVA,
            Language::CSharp => &CSHARP,
        }
    }

    fn new(language: tree_sitter::Language) -> Self {
        let kind = |id| {
            let name = language.node_kind_for_id(id)?;
            match name {
                "this" => Some(Kind::This),
                "base" | "super" => Some(Kind::Super),
                ";" => Some(Kind::Semicolon),
                "(" | ")" | "{" | "}" | "[" | "]" | "," | "." | ":" => None,
                _ if !language.node_kind_is_named(id) => Some(Kind::Token),
                _ => Some(Kind::named(synonym(name)).unwrap_or(Kind::Other)),
            }
        };
        let field = |id| language.field_name_for_id(id).and_then(Role::named);
        let kinds = (0..language.node_kind_count() as u16).map(kind).collect();
        let ids = 0..=language.field_count() as u16;
        let fields = ids.map(|id| field(id).unwrap_or(Role::Other)).collect();
        Self { language, kinds, fields }
    }

    /// `None` for an error, and for punctuation that says nothing.
    pub(crate) fn kind(&self, id: u16) -> Option<Kind> {
        *self.kinds.get(usize::from(id))?
    }

    pub(crate) fn field(&self, id: Option<std::num::NonZeroU16>) -> Role {
        id.map_or(Role::Other, |id| self.fields[usize::from(id.get())])
    }
}

/// One name for nodes that are lowered alike.
fn synonym(name: &str) -> &str {
    match name {
        "ternary_expression" => "conditional_expression",
        "true" | "false" => "boolean_literal",
        "decimal_integer_literal"
        | "hex_integer_literal"
        | "octal_integer_literal"
        | "binary_integer_literal" => "integer_literal",
        "decimal_floating_point_literal" | "hex_floating_point_literal" => "real_literal",
        "verbatim_string_literal" | "raw_string_literal" => "string_literal",
        "integral_type" | "floating_point_type" | "boolean_type" | "void_type" => "predefined_type",
        "type_identifier" => "identifier",
        "scoped_identifier" | "scoped_type_identifier" => "qualified_name",
        "type_arguments" => "type_argument_list",
        "type_parameters" => "type_parameter_list",
        "marker_annotation" | "attribute" => "annotation",
        "attribute_argument_list" => "annotation_argument_list",
        "underscore_pattern" => "discard",
        "guard" => "when_clause",
        "prefix_unary_expression" | "postfix_unary_expression" | "update_expression" => {
            "unary_expression"
        }
        "checked_expression" | "unsafe_expression" => "parenthesized_expression",
        "constructor_body" => "block",
        "constant_declaration" => "field_declaration",
        "annotation_type_declaration" => "interface_declaration",
        "annotation_type_element_declaration" => "method_declaration",
        "try_with_resources_statement" => "try_statement",
        "synchronized_statement" => "lock_statement",
        "unsafe_statement" => "checked_statement",
        "stackalloc_expression"
        | "implicit_stackalloc_expression"
        | "implicit_array_creation_expression" => "array_creation_expression",
        "implicit_object_creation_expression" => "object_creation_expression",
        "anonymous_method_expression" => "lambda_expression",
        "file_scoped_namespace_declaration" => "namespace_declaration",
        "conversion_operator_declaration" => "operator_declaration",
        "event_declaration" | "indexer_declaration" => "property_declaration",
        "scoped_type" => "ref_type",
        "super_interfaces" | "extends_interfaces" => "superclass",
        _ => name,
    }
}

/// An enum whose variants are the grammars' names in camel case.
macro_rules! names {
    ($(#[$doc:meta])* $name:ident: $($variant:ident)*) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum $name {
            $($variant,)*
        }

        impl $name {
            const ALL: &[(&str, Self)] = &[$((stringify!($variant), Self::$variant),)*];

            fn named(snake_case: &str) -> Option<Self> {
                if snake_case.starts_with('_') {
                    return None;
                }
                let joined = snake_case.replace('_', "");
                let found = Self::ALL.iter().find(|(name, _)| name.eq_ignore_ascii_case(&joined));
                found.map(|&(_, variant)| variant)
            }
        }
    };
}

names! {
    /// `Token` is any keyword or operator, and `Other` any named node that is not listed.
    Kind: Token Other Semicolon This Super Identifier Discard

    NullLiteral BooleanLiteral IntegerLiteral RealLiteral CharacterLiteral StringLiteral

    PredefinedType ImplicitType QualifiedName AliasQualifiedName GenericName GenericType ArrayType
    NullableType RefType TupleType AnnotatedType Wildcard Dimensions TypeArgumentList
    TypeParameterList TypeBound TypeParameterConstraintsClause

    Annotation AnnotationArgumentList AttributeList Modifiers Modifier PackageDeclaration
    ImportDeclaration Asterisk UsingDirective NamespaceDeclaration GlobalStatement ClassDeclaration
    InterfaceDeclaration EnumDeclaration RecordDeclaration StructDeclaration DelegateDeclaration
    ExtensionDeclaration ExtensionBody Superclass TypeList BaseList PrimaryConstructorBaseType
    ClassBody EnumBodyDeclarations EnumConstant EnumMemberDeclaration FieldDeclaration
    EventFieldDeclaration PropertyDeclaration MethodDeclaration ConstructorDeclaration
    CompactConstructorDeclaration ConstructorInitializer DestructorDeclaration OperatorDeclaration
    StaticInitializer ExplicitInterfaceSpecifier ArrowExpressionClause Throws ParameterList
    Parameter ImplicitParameter ReceiverParameter FormalParameters FormalParameter SpreadParameter
    InferredParameters VariableDeclaration VariableDeclarator

    Block EmptyStatement ExpressionStatement LocalVariableDeclaration LocalDeclarationStatement
    LocalFunctionStatement IfStatement WhileStatement DoStatement ForStatement ForeachStatement
    EnhancedForStatement SwitchStatement SwitchLabel SwitchRule WhenClause TryStatement CatchClause
    CatchFormalParameter CatchType CatchDeclaration CatchFilterClause FinallyClause UsingStatement
    LockStatement CheckedStatement FixedStatement ReturnStatement ThrowStatement BreakStatement
    ContinueStatement GotoStatement LabeledStatement YieldStatement AssertStatement
    ExplicitConstructorInvocation

    ParenthesizedExpression UnaryExpression BinaryExpression AssignmentExpression
    ConditionalExpression CastExpression LambdaExpression SwitchExpression SwitchExpressionArm
    ObjectCreationExpression ArrayCreationExpression ArrayInitializer DimensionsExpr ArgumentList
    BracketedArgumentList FieldAccess ArrayAccess MethodInvocation MethodReference ClassLiteral
    InstanceofExpression MemberAccessExpression MemberBindingExpression InvocationExpression
    ElementAccessExpression ElementBindingExpression ConditionalAccessExpression AsExpression
    IsExpression IsPatternExpression AwaitExpression ThrowExpression RefExpression TypeofExpression
    SizeofExpression DefaultExpression InterpolatedStringExpression Interpolation TupleExpression
    DeclarationExpression ParenthesizedVariableDesignation AnonymousObjectCreationExpression
    InitializerExpression CollectionExpression CollectionElement ExpressionElement WithElement
    WithInitializer QueryExpression FromClause JoinClause JoinIntoClause LetClause

    Pattern TypePattern RecordPattern RecordPatternBody RecordPatternComponent ConstantPattern
    DeclarationPattern RecursivePattern PositionalPatternClause PropertyPatternClause VarPattern
    NegatedPattern ParenthesizedPattern RelationalPattern AndPattern OrPattern ListPattern
    SlicePattern
}

names! {
    /// The field of its parent that a node stands in. `Other` is none, or one that is not listed.
    Role: Other Accessors Alias Alternative Arguments Array Body Condition Consequence Constructor
    Declarator Dimensions Element Expression Field Function Index Init Initializer Left Name Object
    Operator Parameters Pattern Rank Resources Returns Right Subscript Type TypeArguments Update
    Value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_in_a_grammar() {
        let grammars = [Language::Java, Language::CSharp].map(Grammar::of);
        for (name, kind) in Kind::ALL {
            assert!(grammars.iter().any(|grammar| grammar.kinds.contains(&Some(*kind))), "{name}");
        }
        for (name, field) in Role::ALL {
            assert!(grammars.iter().any(|grammar| grammar.fields.contains(field)), "{name}");
        }
    }
}
