//! One block of an answer, parsed.

use std::sync::Arc;

use restitch_core::{Language, TextRange};
use restitch_ir::{File, Name, TypeDecl, TypeIdx};
use restitch_knowledge::code_words;

use super::Problem;
use crate::Task;
use crate::member::Member;
use crate::text::abridge;

pub(super) struct Fragment {
    pub(super) file: File,
    /// The class that was put around bare members, since a constructor parses only in its own.
    wrapper: Option<TypeIdx>,
}

impl Fragment {
    pub(super) fn parse(task: &Task, block: &str) -> Result<Self, Problem> {
        let lower = |text: String| {
            let file = restitch_syntax::lower(Arc::new(task.file.source.with_text(text)));
            file.map_err(|error| Problem::Unfit(error.to_string()))
        };
        let (imports, code) = split_imports(task.file.language(), block);
        let is_whole_file = task.target.is_top_level(&task.file)
            || code_words(task.file.language(), &code).first() == Some(&"namespace");
        let (file, wrapper) = if is_whole_file {
            (lower(format!("{imports}{code}"))?, None)
        } else {
            let file = lower(format!(
                "{imports}class {} {{\n{code}\n}}",
                task.file[task.target.owner].name
            ))?;
            let wrapper = file.types.iter().find(|(_, ty)| ty.outer.is_none()).map(|(id, _)| id);
            (file, wrapper)
        };
        if let Some(error) = file.syntax_errors.first() {
            let line = file.source.line_range(file.source.line_of(error.start)).unwrap_or(*error);
            return Err(Problem::Syntax(abridge(file.source.slice(line), 80)));
        }
        Ok(Self { file, wrapper })
    }

    pub(super) fn code(&self, range: TextRange) -> &str {
        self.file.source.slice(range)
    }

    /// The named types that the answer itself declares.
    pub(super) fn declared_types(&self) -> impl Iterator<Item = (TypeIdx, &TypeDecl)> {
        let types = self.file.types.iter();
        types.filter(|(id, ty)| {
            Some(*id) != self.wrapper && ty.declared_in.is_none() && !ty.name.is_empty()
        })
    }

    /// Those that stand bare or in a type of the project. A new type is taken whole.
    pub(super) fn members(&self, task: &Task) -> impl Iterator<Item = Member> {
        let mut members = Member::all(&self.file);
        members.retain(|member| self.owner_name(*member).is_none_or(|name| is_shown(task, name)));
        members.dedup_by_key(|member| member.range);
        members.into_iter()
    }

    pub(super) fn owner_name(&self, member: Member) -> Option<Name> {
        (Some(member.owner) != self.wrapper).then(|| self.file[member.owner].name)
    }
}

/// Whether the buggy method's file or a focal method's declares a type of this name.
pub(super) fn is_shown(task: &Task, name: Name) -> bool {
    let files = task.focal.iter().map(|(file, _)| file).chain([&task.file]);
    let mut types = files.flat_map(|file| file.types.iter());
    !name.is_empty() && types.any(|(_, ty)| ty.name == name && ty.declared_in.is_none())
}

/// The lines that import, wherever they stand, and the rest without a package's or an ellipsis's line.
fn split_imports(language: Language, block: &str) -> (String, String) {
    let (mut imports, mut code) = (String::new(), String::new());
    for line in block.lines() {
        let is_name = |words: &[&str]| words.iter().skip(1).step_by(2).all(|word| *word == ".");
        let to = match (language, &code_words(language, line)[..]) {
            (Language::Java, ["import", .., ";"]) => &mut imports,
            (Language::Java, ["package", .., ";"]) => continue,
            (Language::CSharp, ["using", "static", .., ";"] | ["using", _, "=", .., ";"]) => {
                &mut imports
            }
            (Language::CSharp, ["using", name @ .., ";"]) if is_name(name) => &mut imports,
            _ if matches!(line.trim(), "..." | "…") => {
                code += "// ...\n";
                continue;
            }
            _ => &mut code,
        };
        to.extend([line, "\n"]);
    }
    (imports, code)
}
