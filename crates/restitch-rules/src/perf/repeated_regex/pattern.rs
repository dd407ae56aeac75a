//! What can be told from a constant pattern and its options.

use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassSet, ClassSetItem, Flag, FlagsItemKind, GroupKind, LiteralKind,
    RepetitionKind, RepetitionRange, SpecialLiteralKind,
};
use restitch_analysis::{Semantics, SpeedList, Target};
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, Literal};

use super::Compilation;
use crate::perf::proof::{Proof, prove};
use crate::perf::shapes;

impl Compilation<'_> {
    /// Compiling cannot throw, so it may happen earlier, or where the program would not have.
    pub(super) fn is_valid(&self) -> Proof {
        let spot = self.spot;
        let is_valid = self.text().is_some_and(|text| is_portable(&text))
            && self.options().is_some_and(|all| {
                all.iter().all(|it| spot.lists_name(SpeedList::PlainOptions, it))
            });
        prove(
            is_valid,
            format!(
                "{} would be compiled earlier, and is not known to be a valid pattern",
                spot.quote(self.inputs[0])
            ),
        )
    }

    /// Whether .NET may fold case by the culture of the thread that compiles it.
    pub(super) fn takes_culture(&self) -> bool {
        let options = self.options();
        let has = |name| options.as_ref().is_some_and(|all| all.contains(&name));
        let may_fold = options.is_none()
            || has("IgnoreCase")
            || self
                .text()
                .is_none_or(|it| it.contains("(?i") || it.contains("(?m") || it.contains("(?s"));
        self.spot.pick(false, may_fold && !has("CultureInvariant"))
    }

    fn text(&self) -> Option<String> {
        constant_text(&self.spot.semantics, self.spot.file, self.inputs[0])
    }

    fn options(&self) -> Option<Vec<&str>> {
        let (spot, mut names) = (self.spot, Vec::new());
        let mut pending = self.inputs[1..].to_vec();
        while let Some(option) = pending.pop() {
            match spot.file[spot.file.peel(option)].kind {
                ExprKind::Binary { op: BinaryOp::BitOr, left, right } => {
                    pending.extend([left, right])
                }
                _ if spot.is_option(option) => names.push(shapes::last_name(spot.file, option)),
                _ => return None,
            }
        }
        Some(names)
    }
}

fn constant_text(code: &Semantics, file: &File, expr: ExprId) -> Option<String> {
    let expr = file.peel(expr);
    match file[expr].kind {
        ExprKind::Literal(Literal::String) => unquote(file.text(expr)),
        ExprKind::Binary { op: BinaryOp::Add, left, right } => {
            Some(constant_text(code, file, left)? + &constant_text(code, file, right)?)
        }
        // The names in another member are not resolved.
        _ if !std::ptr::eq(file, code.file)
            || !code.project[code.member].range.contains(file.range(expr)) =>
        {
            None
        }
        _ => match code.target(expr) {
            Target::Field(field) if code.project.is_constant(field) => {
                constant_text(code, code.project.file(field.file), code.project[field].initializer?)
            }
            _ => None,
        },
    }
}

/// The value of a one-line literal with simple escapes.
fn unquote(literal: &str) -> Option<String> {
    if let Some(verbatim) = literal.strip_prefix("@\"") {
        return Some(verbatim.strip_suffix('"')?.replace("\"\"", "\""));
    }
    let mut letters =
        literal.strip_prefix('"')?.strip_suffix('"').filter(|it| !it.starts_with('"'))?.chars();
    let mut text = String::new();
    while let Some(letter) = letters.next() {
        text.push(match letter {
            '\\' => match letters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                escaped @ ('\\' | '"' | '\'') => escaped,
                _ => return None,
            },
            other => other,
        });
    }
    Some(text)
}

/// Whether the pattern keeps to the syntax that Java, .NET and Rust's parser read alike.
fn is_portable(pattern: &str) -> bool {
    ast::parse::Parser::new().parse(pattern).is_ok_and(|tree| is_common(pattern, &tree))
}

fn is_common(pattern: &str, tree: &Ast) -> bool {
    let are_common = |flags: &ast::Flags| {
        use Flag::{CaseInsensitive, DotMatchesNewLine, MultiLine};
        flags.items.iter().all(|it| {
            matches!(it.kind, FlagsItemKind::Flag(CaseInsensitive | DotMatchesNewLine | MultiLine))
        })
    };
    match tree {
        Ast::Empty(_) | Ast::Dot(_) | Ast::ClassPerl(_) => true,
        Ast::ClassUnicode(_) => false,
        Ast::Flags(set) => are_common(&set.flags),
        Ast::Literal(literal) => is_common_letter(literal),
        Ast::Assertion(assertion) => {
            use AssertionKind::{
                EndLine, EndText, NotWordBoundary, StartLine, StartText, WordBoundary,
            };
            matches!(
                assertion.kind,
                StartLine | EndLine | StartText | EndText | WordBoundary | NotWordBoundary
            )
        }
        Ast::ClassBracketed(class) => {
            matches!(&class.kind, ClassSet::Item(item) if is_common_member(item))
        }
        Ast::Repetition(it) => {
            use RepetitionRange::{AtLeast, Bounded, Exactly};
            let operator = &pattern[it.op.span.start.offset..it.op.span.end.offset];
            let is_small = match it.op.kind {
                RepetitionKind::Range(Exactly(most) | AtLeast(most) | Bounded(_, most)) => {
                    most <= u16::MAX.into()
                }
                _ => true,
            };
            is_small
                && !operator.contains(char::is_whitespace)
                && !matches!(*it.ast, Ast::Repetition(_) | Ast::Assertion(_) | Ast::Flags(_))
                && is_common(pattern, &it.ast)
        }
        Ast::Group(group) => {
            let has_common_head = match &group.kind {
                GroupKind::CaptureIndex(_) => true,
                GroupKind::CaptureName { starts_with_p, name } => {
                    !starts_with_p && name.name.chars().all(|it| it.is_ascii_alphanumeric())
                }
                GroupKind::NonCapturing(flags) => are_common(flags),
            };
            has_common_head && is_common(pattern, &group.ast)
        }
        Ast::Alternation(it) => it.asts.iter().all(|it| is_common(pattern, it)),
        Ast::Concat(it) => it.asts.iter().all(|it| is_common(pattern, it)),
    }
}

fn is_common_member(item: &ClassSetItem) -> bool {
    match item {
        ClassSetItem::Literal(literal) => {
            is_common_letter(literal) && (literal.c != ']' || literal.kind != LiteralKind::Verbatim)
        }
        ClassSetItem::Range(range) => [&range.start, &range.end]
            .into_iter()
            .all(|it| is_common_letter(it) && it.c.len_utf16() == 1),
        ClassSetItem::Perl(_) => true,
        ClassSetItem::Union(all) => all.items.iter().all(is_common_member),
        _ => false,
    }
}

fn is_common_letter(literal: &ast::Literal) -> bool {
    use SpecialLiteralKind::{CarriageReturn, FormFeed, LineFeed, Tab};
    match literal.kind {
        LiteralKind::Verbatim
        | LiteralKind::Meta
        | LiteralKind::Special(Tab | LineFeed | CarriageReturn | FormFeed) => true,
        // .NET refuses `\_`.
        LiteralKind::Superfluous => literal.c != '_',
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::is_portable;

    #[test]
    fn takes_only_what_both_runtimes_compile() {
        for good in [r"^[A-Z]{3}$", r"(?i)(?<day>\d+)\s*(?:am|pm)?\b", r"[^\w.\-]+?\/"] {
            assert!(is_portable(good), "{good}");
        }
        for bad in [
            "(",
            "[a",
            "a**",
            "a{2,1}",
            "a{1, 2}",
            r"\_",
            r"\p{Foo}",
            "(?P<a>x)",
            "(?<a_b>x)",
            "[z-a]",
            r"\q",
        ] {
            assert!(!is_portable(bad), "{bad}");
        }
    }
}
