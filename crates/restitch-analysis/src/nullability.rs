//! What a declaration in the project's source says of null.

use restitch_core::{Language, TextRange};
use restitch_ir::{Annotation, FieldDecl, File, Modifiers, TypeRef};

use crate::{Class, Convention, FieldId, MethodId, Project, Trait};

impl Project {
    /// By `T?`, by `@Nullable` and its kin, or by an argument such as `required = false`.
    pub(crate) fn is_declared_nullable(
        &self,
        file: &File,
        marks: &[Annotation],
        ty: Option<&TypeRef>,
    ) -> bool {
        ty.is_some_and(|ty| ty.nullable)
            || self.is_marked(Convention::Nullable, marks)
            || self.has_setting(file, marks, Convention::Optional)
                && !self.has_setting(file, marks, Convention::Demanded)
    }

    /// A method that a framework implements as a query for one row, which need not exist.
    pub(crate) fn is_single_row_query(&self, method: MethodId) -> bool {
        let (decl, library) = (&self[method], self.library());
        if decl.body.is_some() || !self.overriders(method).is_empty() {
            return false;
        }
        let (owner, result) = (self.owner_of(method), self.return_type(method).class);
        let is_store = |&class: &Class| {
            self.class_name(class).is_some_and(|it| library.ends_like(Convention::Stores, &it))
        };
        let source = &self.file(method.file).source;
        let aggregates = |mark: &Annotation| {
            let query =
                source.slice(mark.arguments).to_lowercase().replace(char::is_whitespace, "");
            query
                .split("select")
                .nth(1)
                .is_some_and(|it| library.starts_like(Convention::Aggregates, it))
        };
        let is_row =
            matches!(result, Class::Project(_)) && library.follows(Convention::Finds, &decl.name);
        (is_row || !self.has_trait(result, Trait::Value) && decl.annotations.iter().any(aggregates))
            && !self.has_trait(result, Trait::Container)
            && self.lineage(Class::Project(owner)).iter().any(is_store)
    }

    pub(crate) fn is_marked(&self, convention: Convention, marks: &[Annotation]) -> bool {
        marks.iter().any(|it| self.library().names(convention, &it.name))
    }

    /// A C# class that writes `?` on a reference means it where it does not.
    pub(crate) fn demands_value(&self, field: FieldId) -> bool {
        let (file, decl) = (self.file(field.file), &self[field]);
        let is_optional_reference = |other: FieldId| {
            self[other].ty.nullable
                && !self.has_trait(self.field_type(other).class, Trait::Value)
                && self.field_type(other).class != self.basics(file.language()).nullable
        };
        self.is_demanded(file, decl)
            || match file.language() {
                Language::Java => false,
                Language::CSharp => {
                    !decl.ty.nullable && self.neighbours(field).any(is_optional_reference)
                }
            }
    }

    /// Annotations demand values for other fields of its class, and none for this one.
    pub(crate) fn is_optional_by_contrast(&self, field: FieldId) -> bool {
        let is_validated = |other: FieldId| {
            let decl = &self[other];
            self.is_demanded(self.file(other.file), decl)
                && !self.is_marked(Convention::Identifies, &decl.annotations)
        };
        let decl = &self[field];
        decl.initializer.is_none()
            && !decl.modifiers.has(Modifiers::STATIC)
            && !self.demands_value(field)
            && self.neighbours(field).any(is_validated)
    }

    fn is_demanded(&self, file: &File, decl: &FieldDecl) -> bool {
        self.is_marked(Convention::NeverNull, &decl.annotations)
            || self.is_marked(Convention::Identifies, &decl.annotations)
            || self.has_setting(file, &decl.annotations, Convention::Demanded)
    }

    fn neighbours(&self, field: FieldId) -> impl Iterator<Item = FieldId> {
        /// A class with more fields is judged by these.
        const MAX_FIELDS: usize = 64;
        self.fields_of(self.owner_of_field(field)).take(MAX_FIELDS)
    }

    fn has_setting(&self, file: &File, marks: &[Annotation], convention: Convention) -> bool {
        marks.iter().filter(|it| file.source.slice(it.arguments).contains('=')).any(|mark| {
            let code = bare_code(file, mark.arguments);
            code.split(',').any(|setting| self.library().starts_like(convention, setting))
        })
    }
}

/// The text of `range` without its comments and white space.
fn bare_code(file: &File, range: TextRange) -> String {
    let letters = file.source.slice(range).char_indices();
    let code = letters
        .filter(|&(at, it)| !it.is_whitespace() && !is_in_comment(file, range.start + at as u32));
    code.map(|(_, letter)| letter).collect()
}

pub(crate) fn is_in_comment(file: &File, at: u32) -> bool {
    let next = file.comments.partition_point(|comment| comment.end <= at);
    file.comments.get(next).is_some_and(|comment| comment.start <= at)
}
