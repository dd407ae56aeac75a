//! The pieces in which code is shown to a model and taken back from it.

use restitch_core::TextRange;
use restitch_ir::{FieldKind, File, MethodDecl, MethodIdx, MethodKind, Name, TypeIdx};

use crate::text::abridge;

/// A whole declaration in a type's body. A property is one, with its accessors.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Member {
    pub(crate) owner: TypeIdx,
    pub(crate) name: Name,
    pub(crate) range: TextRange,
    /// `None` for a field or property.
    pub(crate) method: Option<MethodIdx>,
}

impl Member {
    /// Those of every type in `file`, in source order.
    pub(crate) fn all(file: &File) -> Vec<Self> {
        let is_declaration = |method: &MethodDecl| match method.kind {
            MethodKind::Method | MethodKind::Finalizer | MethodKind::Operator => true,
            MethodKind::Constructor => method.body.is_some(),
            MethodKind::Initializer => method.name.is_empty(),
            _ => false,
        };
        let methods = file.methods.iter().filter(|(_, method)| is_declaration(method));
        let methods = methods.map(|(id, method)| Self {
            owner: method.owner,
            name: method.name,
            range: method.range,
            method: Some(id),
        });
        let fields = file.fields.iter().map(|(_, field)| field);
        let fields = fields
            .filter(|field| !matches!(field.kind, FieldKind::Component | FieldKind::EnumConstant))
            .map(|field| Self {
                owner: field.owner,
                name: field.name,
                range: field.range,
                method: None,
            });
        let mut members: Vec<Self> = methods.chain(fields).collect();
        members.sort_by_key(|member| member.range);
        members
    }

    /// The outermost one, so that an anonymous class comes with the variables that it captures.
    pub(crate) fn around(file: &File, range: TextRange) -> Option<Self> {
        let around = Self::all(file).into_iter().filter(|member| member.range.contains(range));
        around.max_by_key(|member| member.range.len())
    }

    /// Past its annotations.
    pub(crate) fn name_start(self, file: &File) -> u32 {
        let field = || file[self.owner].fields.iter().find(|&&id| file[id].range == self.range);
        let name = self.method.map(|id| file[id].name_range);
        name.or_else(|| field().map(|&id| file[id].name_range)).unwrap_or(self.range).start
    }

    /// A method's block or expression, a field's initialiser, or a property's first accessor.
    pub(crate) fn body(self, file: &File) -> Option<TextRange> {
        if let Some(method) = self.method {
            return file[method].body.map(|body| file.range(body));
        }
        let field =
            file[self.owner].fields.iter().map(|&id| &file[id]).find(|f| f.range == self.range)?;
        let accessor = field.getter.or(field.setter).and_then(|accessor| file[accessor].body);
        field.initializer.map(|value| file.range(value)).or(accessor.map(|body| file.range(body)))
    }

    /// A method up to the `{` of its body, with that brace.
    pub(crate) fn opening(self, file: &File) -> Option<TextRange> {
        let body = self.method.and(self.body(file))?;
        let is_block = body.start > self.range.start && file.source.slice(body).starts_with('{');
        is_block.then(|| TextRange::new(self.range.start, body.start + 1))
    }

    /// C#'s top-level statements stand in no braces.
    pub(crate) fn is_top_level(self, file: &File) -> bool {
        file[self.owner].body_range.is_empty()
    }

    /// The types of a method's parameters, as written but for their qualifiers.
    pub(crate) fn parameters(self, file: &File) -> Vec<(&str, u8)> {
        let params = self.method.map_or(&[][..], |method| &file[method].params);
        let types = params.iter().filter_map(|param| file[param.local].ty.as_ref());
        types
            .map(|ty| (ty.name.as_str().rsplit('.').next().unwrap_or_default(), ty.array_depth))
            .collect()
    }
}

/// A type's declaration up to its body.
pub(crate) fn header(file: &File, ty: TypeIdx) -> TextRange {
    let whole = file[ty].range;
    let before = TextRange::new(whole.start, file[ty].body_range.start.max(whole.start));
    TextRange::new(whole.start, whole.start + file.source.slice(before).trim_end().len() as u32)
}

/// Where `range` starts if the comments directly above it are counted in.
pub(crate) fn documented(file: &File, range: TextRange) -> TextRange {
    let source = &file.source;
    let above =
        &file.comments[..file.comments.partition_point(|comment| comment.end <= range.start)];
    let mut start = range.start;
    for comment in above.iter().rev() {
        let between = source.slice(TextRange::new(comment.end, start));
        let before = source.slice(TextRange::new(source.line_start(comment.start), comment.start));
        if !between.trim().is_empty()
            || between.matches('\n').count() > 1
            || !before.trim().is_empty()
        {
            break;
        }
        start = comment.start;
    }
    TextRange::new(start, range.end)
}

/// The comments directly above `range` as one line of prose, cut to `length` characters.
pub(crate) fn doc_words(file: &File, range: TextRange, length: usize) -> Option<String> {
    let above = TextRange::new(documented(file, range).start, range.start);
    let words = file.source.slice(above).lines().map(|line| line.trim().trim_matches(['/', '*']));
    let words =
        words.collect::<Vec<_>>().join(" ").replace("<summary>", "").replace("</summary>", "");
    Some(abridge(&words, length)).filter(|words| !words.is_empty())
}
