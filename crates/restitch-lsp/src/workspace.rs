//! The open documents, and the projects around them with their unsaved text laid over.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use restitch_core::{Encoding, Language, SourceFile};
use restitch_engine::Engine;
use restitch_pipeline::{Query, Session, Setup};
use restitch_workspace::relative_path;

use crate::{Settings, uri};

pub(crate) struct Workspace {
    settings: Settings,
    /// By URI.
    documents: BTreeMap<String, Document>,
    projects: BTreeMap<ProjectKey, Project>,
}

/// Its root, and its configuration.
type ProjectKey = (PathBuf, Option<PathBuf>);

struct Document {
    path: PathBuf,
    language: Language,
    version: i32,
    text: String,
    /// `None` until it is first analysed.
    project: Option<ProjectKey>,
    /// The editor may show findings that no longer hold.
    is_outdated: bool,
}

struct Project {
    setup: Setup,
    engine: Option<Arc<Engine>>,
    staleness: Staleness,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Staleness {
    Fresh,
    Edited,
    ChangedOnDisk,
}

/// One document in its analysed project.
pub(crate) struct View<'a> {
    pub(crate) session: Session<'a>,
    pub(crate) uri: &'a str,
    pub(crate) query: Query,
    documents: &'a BTreeMap<String, Document>,
}

impl Workspace {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, documents: BTreeMap::new(), projects: BTreeMap::new() }
    }

    /// Passes over what is no Java or C# file on a disk.
    pub(crate) fn open(&mut self, uri: String, version: i32, text: String) {
        let Some(path) = uri::to_path(&uri) else { return };
        let Some(language) = Language::of_path(&path.to_string_lossy()) else { return };
        let document = Document { path, language, version, text, project: None, is_outdated: true };
        self.documents.insert(uri, document);
    }

    pub(crate) fn change(&mut self, uri: &str, version: i32, text: String) {
        let Some(document) = self.documents.get_mut(uri) else { return };
        (document.version, document.text, document.is_outdated) = (version, text, true);
        if let Some(key) = document.project.clone() {
            self.outdate(&key, Staleness::Edited);
        }
    }

    /// Its unsaved text is gone with it.
    pub(crate) fn close(&mut self, uri: &str) {
        if let Some(key) = self.documents.remove(uri).and_then(|it| it.project) {
            self.outdate(&key, Staleness::ChangedOnDisk);
        }
    }

    /// Any source may have changed on disk.
    pub(crate) fn reread(&mut self) {
        let keys: Vec<_> = self.projects.keys().cloned().collect();
        keys.iter().for_each(|key| self.outdate(key, Staleness::ChangedOnDisk));
    }

    /// The file at `uri` has changed on disk: a source, or else a setting or a build file.
    pub(crate) fn notice(&mut self, uri: &str) {
        match Language::of_path(uri) {
            Some(_) if self.documents.contains_key(uri) => {}
            Some(_) => self.reread(),
            None => {
                self.projects.clear();
                self.documents
                    .values_mut()
                    .for_each(|it| (it.project, it.is_outdated) = (None, true));
            }
        }
    }

    pub(crate) fn version(&self, uri: &str) -> Option<i32> {
        self.documents.get(uri).map(|document| document.version)
    }

    /// A document whose findings the editor has yet to get.
    pub(crate) fn outdated(&self) -> Option<String> {
        self.documents.iter().find(|(_, it)| it.is_outdated).map(|(uri, _)| uri.clone())
    }

    pub(crate) fn mark_published(&mut self, uri: &str) {
        self.documents.get_mut(uri).into_iter().for_each(|it| it.is_outdated = false);
    }

    /// Whether [`Self::view`] has nothing left to analyse.
    pub(crate) fn is_analysed(&self, uri: &str) -> bool {
        let key = self.documents.get(uri).and_then(|it| it.project.as_ref());
        key.is_some_and(|key| self.projects[key].staleness == Staleness::Fresh)
    }

    /// Analyses what has changed in the project of an open document.
    pub(crate) fn view<'a>(&'a mut self, uri: &'a str) -> Result<View<'a>> {
        let key = self.project_of(uri)?;
        let project = self.projects.get_mut(&key).context("its project is gone")?;
        let open = self.documents.values().filter(|it| it.project.as_ref() == Some(&key));
        let engine = project.engine(open.collect());
        project.setup.layout.select(vec![self.documents[uri].path.clone()]);
        let query = Query { min_confidence: self.settings.min_confidence, ..Query::default() };
        let session = Session { setup: &project.setup, engine };
        Ok(View { session, uri, query, documents: &self.documents })
    }

    fn project_of(&mut self, uri: &str) -> Result<ProjectKey> {
        let document = self.documents.get_mut(uri).context("the document is not open")?;
        if let Some(key) = &document.project {
            return Ok(key.clone());
        }
        let start = document.path.ancestors().find(|it| it.exists()).unwrap_or(&document.path);
        let Settings { config, cache, observer, .. } = &self.settings;
        let mut setup = Setup::new(&[start.to_owned()], config.as_deref(), observer.clone())?;
        setup.cache.clone_from(cache);
        let key = (setup.layout.root().to_owned(), setup.config.path.clone());
        document.project = Some(key.clone());
        let project = Project { setup, engine: None, staleness: Staleness::ChangedOnDisk };
        self.projects.entry(key.clone()).or_insert(project);
        self.outdate(&key, Staleness::Edited);
        Ok(key)
    }

    fn outdate(&mut self, key: &ProjectKey, staleness: Staleness) {
        if let Some(project) = self.projects.get_mut(key) {
            project.staleness = project.staleness.max(staleness);
        }
        let open = self.documents.values_mut().filter(|it| it.project.as_ref() == Some(key));
        open.for_each(|document| document.is_outdated = true);
    }
}

impl Project {
    fn engine(&mut self, open: Vec<&Document>) -> Arc<Engine> {
        let base = match (&self.engine, self.staleness) {
            (Some(engine), Staleness::Fresh) => return engine.clone(),
            (Some(engine), Staleness::Edited) => engine.snapshot().clone(),
            (None, _) | (_, Staleness::ChangedOnDisk) => {
                self.setup.layout.select(open.iter().map(|it| it.path.clone()).collect());
                self.setup.read()
            }
        };
        let open = open.into_iter().filter(|it| !self.setup.exclude.matches(&it.path, false));
        let (root, mut too_large, mut sources) = (self.setup.layout.root(), vec![], vec![]);
        for Document { path, language, text, .. } in open {
            let name = relative_path(root, path);
            let known = base.source(&name);
            if text.len() as u64 > SourceFile::MAX_BYTES {
                too_large.push(name);
            } else if known.is_none_or(|known| known.text() != text) {
                let encoding = known.map_or(Encoding::Utf8, |known| known.encoding());
                sources.push(SourceFile::new(&name, *language, encoding, text.clone()));
            }
        }
        let snapshot = base.patched(sources).without(too_large.iter().map(String::as_str));
        let engine = match &self.engine {
            Some(earlier) => Arc::new(earlier.advance(snapshot)),
            None => self.setup.analyse(snapshot).engine,
        };
        self.staleness = Staleness::Fresh;
        self.engine.insert(engine).clone()
    }
}

impl View<'_> {
    /// The URI by which the editor knows a source, and its version if it is open.
    pub(crate) fn identify(&self, source: &str) -> (String, Option<i32>) {
        let path: &Path = &self.session.setup.layout.root().join(source);
        let own = self.documents.get_key_value(self.uri).into_iter();
        match own.chain(self.documents).find(|(_, document)| document.path == path) {
            Some((uri, document)) => (uri.clone(), Some(document.version)),
            None => (uri::of_path(path), None),
        }
    }
}
