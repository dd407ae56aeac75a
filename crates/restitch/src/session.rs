//! What every command that reads a project starts from.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use restitch_analysis::Library;
use restitch_engine::{Engine, Snapshot};
use restitch_validate::Options;
use restitch_workspace::{Exclude, Layout};

use crate::args::ValidateArgs;
use crate::config::{Config, Disk, MAX_INPUT_BYTES, SettingsFiles};
use crate::console::{Console, count};

/// A project and its settings, before any source is read.
pub(crate) struct Setup {
    pub(crate) layout: Layout,
    pub(crate) config: Config,
    pub(crate) exclude: Exclude,
    pub(crate) console: Console,
    pub(crate) files: Arc<dyn SettingsFiles>,
    library: Arc<Library>,
    pub(crate) current_folder: PathBuf,
}

/// A project as it lies on disk, or in a revision, analysed.
pub(crate) struct Session<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) engine: Arc<Engine>,
}

impl Setup {
    pub(crate) fn new(paths: &[PathBuf], config: Option<&Path>, console: &Console) -> Result<Self> {
        Self::with_files(Layout::find(paths)?, config, Arc::new(Disk), console)
    }

    pub(crate) fn with_files(
        mut layout: Layout,
        config: Option<&Path>,
        files: Arc<dyn SettingsFiles>,
        console: &Console,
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
        let mut library = Library::builtin();
        for facts in &config.library {
            if let Some(text) = files.read(&config.resolve(facts, &*files)?, MAX_INPUT_BYTES)? {
                library.extend(&facts.to_string_lossy(), &text)?;
            }
        }
        let current_folder = dunce::canonicalize(".").context("cannot open the current folder")?;
        let (console, library) = (console.clone(), Arc::new(library));
        Ok(Self { layout, config, exclude, console, files, library, current_folder })
    }

    /// Reads no source outside the user's one folder, and names paths from there.
    pub(crate) fn confined(mut self) -> Self {
        self.layout.confine();
        self.current_folder.clone_from(&self.layout.selected()[0]);
        self
    }

    /// Reads and analyses the project. It is an error if none of the user's paths can be read.
    pub(crate) fn open(&self) -> Result<Session<'_>> {
        self.console.status("reading the project");
        let session = self.analyse(restitch_workspace::read_folder(&self.layout, &self.exclude));
        session.require_sources()?;
        Ok(session)
    }

    pub(crate) fn analyse(&self, snapshot: Snapshot) -> Session<'_> {
        self.console.status(&format!("analysing {}", count(snapshot.sources().count(), "file")));
        Session { setup: self, engine: Arc::new(Engine::new(snapshot, self.library.clone())) }
    }

    /// A source's path as the user sees it: from the current folder.
    pub(crate) fn display(&self, path: &str) -> String {
        self.layout.path_from(&self.current_folder, path)
    }

    /// Whether the project lies below the current folder. `git apply` takes no path with `..`.
    pub(crate) fn is_below_current_folder(&self, path: &str) -> bool {
        self.layout.root().join(path).starts_with(&self.current_folder)
    }

    /// The flags, with the configuration for those that were not given.
    pub(crate) fn validation(&self, args: &ValidateArgs) -> Options {
        let (config, defaults, console) = (&self.config, Options::default(), self.console.clone());
        let seconds = args.time_limit.or(config.time_limit).map(u64::from);
        Options {
            level: args.validate.or(config.validate).unwrap_or(defaults.level),
            build_command: args.build_command.clone().or(config.build_command.clone()),
            test_command: args.test_command.clone().or(config.test_command.clone()),
            bench_command: args.bench_command.clone().or(config.bench_command.clone()),
            time_limit: seconds.map_or(defaults.time_limit, Duration::from_secs),
            revision: None,
            progress: Some(Arc::new(move |message| console.progress(message))),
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
