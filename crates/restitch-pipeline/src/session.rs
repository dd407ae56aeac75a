//! What every command that reads a project starts from.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use restitch_analysis::Library;
use restitch_core::count;
use restitch_engine::{Engine, Snapshot};
use restitch_validate::Options;
use restitch_workspace::{Caches, Dependencies, Dependency, Exclude, Layout};

use crate::Observer;
use crate::cache::Cache;
use crate::config::{Config, Disk, MAX_INPUT_BYTES, SettingsFiles};

/// A project and its settings, before any source is read.
pub struct Setup {
    pub layout: Layout,
    pub config: Config,
    pub exclude: Exclude,
    pub(crate) observer: Arc<dyn Observer>,
    pub(crate) files: Arc<dyn SettingsFiles>,
    /// What the build files name, and whether it was found.
    pub dependencies: Vec<Dependency>,
    library: Arc<Library>,
    /// All that `library` was made from, as a key for the cache.
    library_inputs: String,
    pub current_folder: PathBuf,
    /// The folder in which analyses are kept between runs, if any.
    pub cache: Option<PathBuf>,
}

/// A project as it lies on disk, or in a revision, analysed.
pub struct Session<'a> {
    pub setup: &'a Setup,
    pub engine: Arc<Engine>,
}

impl Setup {
    pub fn new(
        paths: &[PathBuf],
        config: Option<&Path>,
        observer: Arc<dyn Observer>,
    ) -> Result<Self> {
        Self::with_files(Layout::find(paths)?, config, Arc::new(Disk), observer)
    }

    pub(crate) fn with_files(
        mut layout: Layout,
        config: Option<&Path>,
        files: Arc<dyn SettingsFiles>,
        observer: Arc<dyn Observer>,
    ) -> Result<Self> {
        let config = Config::load(config, &layout, &*files)?;
        let mut exclude = Exclude::default();
        if let Some(folder) = config.folder() {
            exclude =
                Exclude::new(folder, &config.exclude).context("bad `exclude` in restitch.toml")?;
            if config.has_commands() {
                layout = layout.rooted_at(folder);
            }
        }
        let (mut library, mut library_inputs) = (Library::builtin(), String::new());
        for facts in &config.library {
            if let Some(text) = files.read(&config.resolve(facts, &*files)?, MAX_INPUT_BYTES)? {
                library.extend(&facts.to_string_lossy(), &text)?;
                library_inputs += &format!("{text:?}");
            }
        }
        let found = Dependencies::find(&layout, &exclude, &Caches::from_environment());
        library_inputs += &found.stamp;
        library.add_build(found.binaries, found.imports);
        let dependencies = found.listed;
        let current_folder = dunce::canonicalize(".").context("cannot open the current folder")?;
        let library = Arc::new(library);
        Ok(Self {
            layout,
            config,
            exclude,
            observer,
            files,
            dependencies,
            library,
            library_inputs,
            current_folder,
            cache: None,
        })
    }

    /// Reads no source outside the user's one folder, and names paths from there.
    pub fn confined(mut self) -> Self {
        self.layout.confine();
        self.current_folder.clone_from(&self.layout.selected()[0]);
        self
    }

    /// Reads and analyses the project. It is an error if none of the user's paths can be read.
    pub fn open(&self) -> Result<Session<'_>> {
        self.observer.status("reading the project");
        let session = self.analyse(self.read());
        session.require_sources()?;
        Ok(session)
    }

    /// [`Self::open`], but analyses only what has changed since `earlier`.
    pub fn reopen(&self, earlier: &Engine) -> Result<Session<'_>> {
        let session = Session { setup: self, engine: Arc::new(earlier.advance(self.read())) };
        session.require_sources()?;
        Ok(session)
    }

    /// The sources as they lie on disk.
    pub fn read(&self) -> Snapshot {
        restitch_workspace::read_folder(&self.layout, &self.exclude)
    }

    pub fn analyse(&self, snapshot: Snapshot) -> Session<'_> {
        self.observer.status(&format!("analysing {}", count(snapshot.sources().count(), "file")));
        let Self { layout, library, library_inputs, .. } = self;
        let engine = match &self.cache {
            Some(folder) => {
                Cache { folder, root: layout.root(), library, library_inputs }.analyse(snapshot)
            }
            None => Engine::new(snapshot, library.clone()),
        };
        Session { setup: self, engine: Arc::new(engine) }
    }

    /// A source's path as the user sees it: from the current folder.
    pub fn display(&self, path: &str) -> String {
        self.layout.path_from(&self.current_folder, path)
    }

    /// Whether the project lies below the current folder. `git apply` takes no path with `..`.
    pub fn is_below_current_folder(&self, path: &str) -> bool {
        self.layout.root().join(path).starts_with(&self.current_folder)
    }

    /// How the configuration asks patches to be validated.
    pub fn validation(&self) -> Options {
        let (config, defaults, observer) =
            (&self.config, Options::default(), self.observer.clone());
        let seconds = config.time_limit.map(u64::from);
        Options {
            level: config.validate.unwrap_or(defaults.level),
            build_command: config.build_command.clone(),
            test_command: config.test_command.clone(),
            bench_command: config.bench_command.clone(),
            format_command: config.format_command.clone(),
            time_limit: seconds.map_or(defaults.time_limit, Duration::from_secs),
            sites: Some(restitch_witness::probe_patches),
            progress: Some(Arc::new(move |message| observer.progress(message))),
            ..defaults
        }
    }
}

impl Session<'_> {
    pub(crate) fn require_sources(&self) -> Result<()> {
        let layout = &self.setup.layout;
        let mut selected = self.engine.files().filter(|file| layout.selects(file.path()));
        let any_sound = selected.any(|file| {
            file.syntax_errors.is_empty() || file.methods.iter().any(|(_, it)| !it.has_errors)
        });
        if any_sound {
            return Ok(());
        }
        let skipped = self.engine.skipped().into_iter().filter(|it| layout.selects(&it.file));
        let reasons =
            skipped.map(|it| format!("\n  {}: {}", self.setup.display(&it.file), it.reason));
        let reasons: String = reasons.take(20).collect();
        if !reasons.is_empty() {
            bail!("no source file could be read:{reasons}");
        }
        let paths: Vec<_> = layout.selected().iter().map(|it| it.display().to_string()).collect();
        bail!(
            "found no .java or .cs file in {}; check the path, .gitignore, and `exclude` in \
             restitch.toml",
            paths.join(", ")
        )
    }
}
