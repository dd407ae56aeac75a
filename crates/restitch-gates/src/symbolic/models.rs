//! Library methods written out in their own language, in `models/`, to run in place of calls.

use std::sync::{Arc, OnceLock};

use restitch_analysis::{Analysis, Class, Library, MethodId, Project, Trait};
use restitch_core::{Language, SourceFile};
use restitch_ir::{CONSTRUCTOR, MethodKind, Modifiers, Name};
use rustc_hash::FxHashMap;

const SOURCES: [(&str, &str); 2] = [
    ("Models.java", include_str!("../../models/Models.java")),
    ("Models.cs", include_str!("../../models/Models.cs")),
];

pub(super) struct Models {
    pub(super) analysis: Analysis,
    /// By the simple name of a model or of a type that it stands for, and by their own name.
    methods: FxHashMap<(Language, Name, Name), Vec<MethodId>>,
    lineages: FxHashMap<(Language, Name), Vec<Name>>,
}

/// What is known of an argument, to choose among overloads.
pub(super) struct Given {
    pub(super) classes: Vec<Name>,
    pub(super) is_value: bool,
}

impl Models {
    pub(super) fn get() -> &'static Self {
        static MODELS: OnceLock<Models> = OnceLock::new();
        // Not loaded inside `get_or_init`: a rayon thread that waits there may be sent here again.
        MODELS.get().unwrap_or_else(|| {
            let models = Self::load();
            MODELS.get_or_init(|| models)
        })
    }

    fn load() -> Self {
        let lower = |(path, text): (&str, &str)| {
            let source = SourceFile::decode(path, text.as_bytes()).expect("a model is text");
            let file = restitch_syntax::lower(Arc::new(source)).expect("a model is small");
            assert!(file.syntax_errors.is_empty(), "{path} does not parse");
            Arc::new(file)
        };
        let analysis = Analysis::new(SOURCES.map(lower).into(), Arc::new(Library::builtin()));
        let (mut methods, mut lineages) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::default());
        let project = analysis.project();
        for id in project.type_ids() {
            let (ty, language) = (&project[id], project.file(project[id].parts[0].0).language());
            let lineage = project.lineage(Class::Project(id)).iter();
            lineages.insert(
                (language, ty.name),
                lineage.filter_map(|&it| simple_name(project, it)).collect(),
            );
            let modelled = ty.supertypes.iter().filter(|it| !matches!(it.class, Class::Project(_)));
            for class in modelled.filter_map(|it| simple_name(project, it.class)).chain([ty.name]) {
                for method in project.methods_of(id) {
                    let is_constructor = project[method].kind == MethodKind::Constructor;
                    let name =
                        if is_constructor { CONSTRUCTOR.into() } else { project[method].name };
                    methods.entry((language, class, name)).or_default().push(method);
                }
            }
        }
        Self { analysis, methods, lineages }
    }

    /// The names of a model's class and of all above it.
    pub(super) fn lineage(&self, language: Language, class: Name) -> Vec<Name> {
        self.lineages.get(&(language, class)).cloned().unwrap_or_default()
    }

    /// The first overload that fits, in the first of `classes` that has one.
    pub(super) fn find(
        &self,
        language: Language,
        (classes, name): (&[Name], Name),
        has_receiver: bool,
        args: &[Given],
    ) -> Option<MethodId> {
        let project = self.analysis.project();
        let fits = |&method: &MethodId| {
            let decl = &project[method];
            let takes_receiver =
                !decl.modifiers.has(Modifiers::STATIC) && decl.kind != MethodKind::Constructor;
            let accepts = |(position, given): (usize, &Given)| {
                let class = project.param_type(method, position).class;
                class == project.basics(language).object
                    || simple_name(project, class).is_some_and(|it| given.classes.contains(&it))
                    || given.is_value && project.has_trait(class, Trait::Value)
            };
            takes_receiver == has_receiver
                && decl.params.len() == args.len()
                && args.iter().enumerate().all(accepts)
        };
        let all = classes.iter().filter_map(|&class| self.methods.get(&(language, class, name)));
        all.flatten().copied().find(fits)
    }
}

pub(super) fn simple_name(project: &Project, class: Class) -> Option<Name> {
    project.class_name(class)?.rsplit('.').next().map(Name::from)
}
