//! What new code may use.

use restitch_analysis::Class;
use restitch_core::{Language, LanguageLevel};
use restitch_ir::{BinaryOp, Disposal, ExprId, ExprKind, File, Pattern, StmtKind};

use super::Site;

const DEFAULT_JAVA: u8 = 8;
/// What a project for .NET Framework gets unless it asks for more.
const DEFAULT_CSHARP: u8 = 7;

impl Site<'_> {
    /// The major language version: the stated one, else the oldest in common use that accepts
    /// the syntax of this file.
    pub(crate) fn version(&self) -> u8 {
        self.level.version.unwrap_or_else(|| self.written_version())
    }

    fn written_version(&self) -> u8 {
        *self.shared.version.get_or_init(|| match self.file.language() {
            Language::Java => java_version(self.file),
            Language::CSharp => csharp_version(self.file),
        })
    }

    /// The oldest .NET that the file targets, counted as in [`restitch_core::LanguageLevel`]. If
    /// it is not stated, the one that came with the C# that the file is written in.
    pub(crate) fn runtime(&self) -> u8 {
        self.level.runtime.unwrap_or_else(|| match self.pick(0, self.written_version()) {
            10.. => 6,
            9 => 5,
            8 => 3,
            _ => 0,
        })
    }

    /// Whether `?.` and `??` mean for `expr` what `== null` does. For an object that Unity has
    /// destroyed, only the test holds.
    pub(crate) fn has_plain_null(&self, expr: ExprId) -> bool {
        let class = self.semantics.class_of(expr);
        !self.file.imports.iter().any(|import| import.path.starts_with("Unity"))
            || matches!(class, Class::Library(_))
            || self.semantics.project.is_fully_known(class)
    }

    /// Whether C# nullable reference types are on at the site.
    pub(crate) fn nullable(&self) -> bool {
        has_nullable_context(self.file, self.file.range(self.expr).start, self.level)
    }
}

pub(crate) fn has_nullable_context(file: &File, start: u32, level: LanguageLevel) -> bool {
    let before = file.directives.iter().rev().filter(|range| range.start < start);
    let mut settings = before.filter_map(|&range| {
        let line = file.source.slice(range).trim_start_matches(['#', ' ', '\t']);
        line.strip_prefix("nullable")?.split_whitespace().next()
    });
    match settings.next() {
        Some("enable") => true,
        Some("disable") => false,
        _ => level.nullable,
    }
}

fn java_version(file: &File) -> u8 {
    let of_exprs = file.exprs.iter().map(|(_, expr)| match &expr.kind {
        ExprKind::Is { pattern, .. } => match **pattern {
            Pattern::Object { binding: Some(_), .. } => 16,
            _ => 0,
        },
        ExprKind::Switch(_) => 14,
        _ => 0,
    });
    let has_lombok = file.source.text().contains("lombok.");
    let of_stmts = file.stmts.iter().map(|(_, stmt)| match &stmt.kind {
        // Its `val` and `var` need no Java 10.
        _ if has_lombok => 0,
        StmtKind::Declare { variables, .. }
            if variables.iter().any(|variable| file[variable.local].ty.is_none()) =>
        {
            10
        }
        _ => 0,
    });
    let of_types = file.types.iter().map(|(_, ty)| if ty.is_record { 16 } else { 0 });
    of_exprs.chain(of_stmts).chain(of_types).fold(DEFAULT_JAVA, u8::max)
}

fn csharp_version(file: &File) -> u8 {
    let is_bracketed = |code: &str| code.starts_with('[') && code.ends_with(']');
    let of_exprs = file.exprs.iter().map(|(_, expr)| match &expr.kind {
        ExprKind::Array { .. } if is_bracketed(file.source.slice(expr.range)) => 12,
        ExprKind::New(new) if new.ty.is_none() && !new.anonymous => 9,
        ExprKind::Is { pattern, .. } if matches!(**pattern, Pattern::Not(_)) => 9,
        ExprKind::Switch(_) | ExprKind::Assign { op: Some(BinaryOp::Coalesce), .. } => 8,
        _ => 0,
    });
    let of_stmts = file.stmts.iter().map(|(_, stmt)| match stmt.kind {
        StmtKind::Declare { using: Some(_), .. }
        | StmtKind::Using { disposal: Disposal::Async, .. }
        | StmtKind::ForEach { is_await: true, .. } => 8,
        _ => 0,
    });
    let of_types = file.types.iter().map(|(_, ty)| if ty.is_record { 9 } else { 0 });
    let of_lines = file.source.text().lines().map(|line| match line.trim() {
        line if line.starts_with("namespace ") && line.ends_with(';') => 10,
        line if line.starts_with("#nullable ") => 8,
        _ => 0,
    });
    of_exprs.chain(of_stmts).chain(of_types).chain(of_lines).fold(DEFAULT_CSHARP, u8::max)
}
