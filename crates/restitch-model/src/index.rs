//! What this crate asks of the project, whose names it cannot resolve itself.

use std::sync::Arc;

use restitch_core::{Location, TextRange};
use restitch_ir::{FieldIdx, File, MethodIdx, TypeIdx};

pub trait Index {
    /// `path` may be only the end of one.
    fn file(&self, path: &str) -> Option<Arc<File>>;

    /// The project's methods and fields that the code at `place` names, outermost first. An
    /// abstract method comes with its implementations.
    fn targets(&self, place: &Location) -> Vec<Declaration>;

    /// What `Type`, `Type.member` or `member` may mean.
    fn declarations(&self, name: &str) -> Vec<Declaration>;

    /// The calls of a method or of a type's constructors, or the uses of a field. Tests come last.
    fn references(&self, declaration: &Declaration) -> References;
}

#[derive(Clone)]
pub struct Declaration {
    pub file: Arc<File>,
    pub item: Item,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Type(TypeIdx),
    Method(MethodIdx),
    Field(FieldIdx),
}

#[derive(Default)]
pub struct References {
    pub found: Vec<Reference>,
    /// How many more places spell the name, and were not resolved.
    pub unexamined: usize,
}

pub struct Reference {
    pub file: Arc<File>,
    pub range: TextRange,
    /// It assigns the field or an element of it, or calls it only for the effect.
    pub writes: bool,
}

impl Declaration {
    /// The method, accessor or field around `range`, or else its type.
    pub(crate) fn around(file: &Arc<File>, range: TextRange) -> Option<Self> {
        let field = || file.fields.iter().find(|(_, field)| field.range.contains(range));
        let method = file.method_at(range).map(|method| Item::Method(file.member_of(method)));
        let item = method
            .or_else(|| field().map(|(field, _)| Item::Field(field)))
            .or_else(|| file.type_at(range).map(Item::Type))?;
        Some(Self { file: file.clone(), item })
    }

    pub(crate) fn range(&self) -> TextRange {
        match self.item {
            Item::Type(ty) => self.file[ty].range,
            Item::Method(method) => self.file[method].range,
            Item::Field(field) => self.file[field].range,
        }
    }

    pub(crate) fn name_range(&self) -> TextRange {
        match self.item {
            Item::Type(ty) => self.file[ty].name_range,
            Item::Method(method) => self.file[method].name_range,
            Item::Field(field) => self.file[field].name_range,
        }
    }

    /// `Type` or `Type.member`.
    pub(crate) fn name(&self) -> String {
        match self.item {
            Item::Field(field) => {
                format!("{}.{}", self.file[self.file[field].owner].name, self.file[field].name)
            }
            Item::Type(_) | Item::Method(_) => self.file.scope_name(self.name_range()),
        }
    }

    pub(crate) fn location(&self) -> Location {
        Location::new(&self.file.source, self.range())
    }

    pub(crate) fn is_field(&self) -> bool {
        matches!(self.item, Item::Field(_))
    }

    pub(crate) fn line_count(&self) -> u32 {
        let (source, range) = (&self.file.source, self.range());
        source.line_of(range.end) - source.line_of(range.start) + 1
    }
}

impl PartialEq for Declaration {
    fn eq(&self, other: &Self) -> bool {
        self.item == other.item && self.file.path() == other.file.path()
    }
}

/// The declarations that bear on some places in the code, each once, the most telling first.
pub(crate) struct Named {
    pub(crate) callees: Vec<Declaration>,
    /// With those that stand behind getters.
    pub(crate) fields: Vec<Declaration>,
}

impl Named {
    pub(crate) fn at<'a>(index: &dyn Index, places: impl Iterator<Item = &'a Location>) -> Self {
        const LONGEST_GETTER: u32 = 6;
        let mut named = Self { callees: Vec::new(), fields: Vec::new() };
        for target in places.flat_map(|place| index.targets(place)) {
            let is_getter = !target.is_field() && target.line_count() <= LONGEST_GETTER;
            let behind = if is_getter { index.targets(&target.location()) } else { Vec::new() };
            for new in [target].into_iter().chain(behind.into_iter().filter(Declaration::is_field))
            {
                let list = if new.is_field() { &mut named.fields } else { &mut named.callees };
                list.extend((!list.contains(&new)).then_some(new));
            }
        }
        named
    }
}
