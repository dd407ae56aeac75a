//! What only the whole project can tell. Each part is worked out when it is first asked for.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use restitch_core::Language;
use restitch_ir::{Derived, ExprId, ExprKind, Name};
use rustc_hash::FxHashMap;

use super::Effects;
use super::variables::targets;
use crate::{Class, FileId, MethodId, Project, TypeId};

/// By the name of a field, the values that a file assigns to it. `None` is one that it does not spell.
type Stores = FxHashMap<Name, Vec<Option<ExprId>>>;

#[derive(Default)]
pub(crate) struct Survey {
    subclasses: OnceLock<FxHashMap<Class, Vec<TypeId>>>,
    has_comparers: OnceLock<bool>,
    sets_culture: OnceLock<bool>,
    redirects_output: OnceLock<bool>,
    stores: Mutex<FxHashMap<FileId, Arc<Stores>>>,
    derived: Derived,
    /// Of comparing any two objects of the project, for each language.
    pub(super) equality: [OnceLock<Effects>; 2],
}

impl Project {
    /// The snapshot's one `T`, which `derive` makes at the first question.
    pub fn derived<T: std::any::Any + Send + Sync>(&self, derive: impl FnOnce() -> T) -> Arc<T> {
        self.survey.derived.get_or(derive)
    }

    /// The project's types below `class`, anonymous ones included.
    pub fn subclasses(&self, class: Class) -> &[TypeId] {
        let all = self.survey.subclasses.get_or_init(|| {
            let mut all: FxHashMap<Class, Vec<TypeId>> = FxHashMap::default();
            for id in self.type_ids() {
                for &above in &self.lineage(Class::Project(id))[1..] {
                    all.entry(above).or_default().push(id);
                }
            }
            all
        });
        all.get(&class).map_or(&[], |below| below)
    }

    /// Whether the project has an extension method of this name.
    pub fn has_extension(&self, name: Name) -> bool {
        !self.extensions(name).is_empty()
    }

    /// The same for a receiver of `class`.
    pub fn extends(&self, class: Class, name: Name) -> bool {
        self.extensions_of(class, name).next().is_some()
    }

    /// The project's extension methods of this name that may take a receiver of `class`.
    pub(crate) fn extensions_of(&self, class: Class, name: Name) -> impl Iterator<Item = MethodId> {
        let takes_it = move |&method: &MethodId| match self.param_type(method, 0).class {
            extended @ (Class::Library(_) | Class::Project(_))
                if extended != self.basics(Language::CSharp).object =>
            {
                self.is_subclass(class, extended) || self.is_subclass(extended, class)
            }
            _ => true,
        };
        self.extensions(name).iter().copied().filter(takes_it)
    }

    /// Whether the rules for case and for formats may change while the program runs.
    pub fn may_set_culture(&self) -> bool {
        *self.survey.sets_culture.get_or_init(|| {
            self.mentions(&["CurrentCulture =", "CurrentCulture=", "Locale.setDefault"])
        })
    }

    /// Whether a .NET collection that comes from elsewhere may compare its keys by the project's code.
    pub(super) fn has_comparers(&self) -> bool {
        *self.survey.has_comparers.get_or_init(|| self.mentions(&["EqualityComparer"]))
    }

    /// Whether printing may run a writer of the project.
    pub(super) fn redirects_output(&self) -> bool {
        *self
            .survey
            .redirects_output
            .get_or_init(|| self.mentions(&["setOut(", "setErr(", "SetOut(", "SetError("]))
    }

    pub(super) fn stores_in(&self, id: FileId) -> Arc<Stores> {
        let mut known = self.survey.stores.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(known.entry(id).or_insert_with(|| Arc::new(self.find_stores(id))))
    }

    fn find_stores(&self, id: FileId) -> Stores {
        let (file, mut stores) = (self.file(id), Stores::default());
        for (expr, node) in file.exprs.iter() {
            for written in targets(file, expr) {
                let (ExprKind::Name(name) | ExprKind::Member { name, .. }) = file[written].kind
                else {
                    continue;
                };
                stores.entry(name).or_default().push(match node.kind {
                    ExprKind::Assign { op: None, target, value } if target == written => {
                        Some(value)
                    }
                    _ => None,
                });
            }
        }
        stores
    }

    fn mentions(&self, words: &[&str]) -> bool {
        let mut texts = self.file_ids().map(|id| self.file(id).source.text());
        texts.any(|text| words.iter().any(|word| text.contains(word)))
    }
}
