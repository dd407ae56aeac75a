//! `restitch.toml`. It comes with the analysed code, so it can name no endpoint and no key, and
//! no file outside its own folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use restitch_core::limits::read_at_most;
use restitch_core::{Encoding, Kind, Safety};
use restitch_validate::Level;
use restitch_workspace::Layout;
use serde::Deserialize;

const FILE_NAME: &str = "restitch.toml";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;
/// For a baseline, a patch or a file of library facts.
pub(crate) const MAX_INPUT_BYTES: u64 = 32 << 20;

/// Where `restitch.toml`, the baseline and library facts are read from.
pub(crate) trait SettingsFiles: Send + Sync {
    fn has(&self, path: &Path) -> bool;

    /// The absolute path that `path` stands for.
    fn locate(&self, path: &Path) -> io::Result<PathBuf>;

    /// `None` for a file that is not to count, as one that a branch under review adds.
    fn read(&self, path: &Path, limit: u64) -> Result<Option<String>>;
}

pub(crate) struct Disk;

impl SettingsFiles for Disk {
    fn has(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        dunce::canonicalize(path)
    }

    fn read(&self, path: &Path, limit: u64) -> Result<Option<String>> {
        read_text_within(path, limit).map(Some)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// The absolute path that it was read from.
    #[serde(skip)]
    pub path: Option<PathBuf>,
    #[serde(rename = "version")]
    _version: Option<u32>,
    pub(crate) exclude: Vec<String>,
    pub(crate) library: Vec<PathBuf>,
    pub(crate) baseline: Option<PathBuf>,
    pub(crate) kinds: Vec<Kind>,
    pub(crate) disable: Vec<String>,
    pub(crate) min_confidence: Option<f64>,
    pub(crate) rule_kinds: BTreeMap<Kind, Vec<String>>,
    pub accept: Option<Safety>,
    pub(crate) validate: Option<Level>,
    pub(crate) build_command: Option<String>,
    pub(crate) test_command: Option<String>,
    pub(crate) bench_command: Option<String>,
    pub(crate) format_command: Option<String>,
    pub(crate) time_limit: Option<u32>,
}

impl Config {
    /// The file `named`, else the nearest at or above the user's paths, else the defaults.
    pub(crate) fn load(
        named: Option<&Path>,
        layout: &Layout,
        files: &dyn SettingsFiles,
    ) -> Result<Self> {
        let Some(path) = named.map(Path::to_owned).or_else(|| nearest(layout, files)) else {
            return Ok(Self::default());
        };
        let Some(text) = files.read(&path, MAX_BYTES)? else { return Ok(Self::default()) };
        let config =
            Self::parse(&text).with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { path: Some(files.locate(&path)?), ..config })
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.path.as_deref()?.parent()
    }

    /// The file that the configuration means by `relative`.
    pub(crate) fn resolve(&self, relative: &Path, files: &dyn SettingsFiles) -> Result<PathBuf> {
        let folder = self.folder().unwrap_or(Path::new("."));
        let named = || format!("{FILE_NAME} names {}", relative.display());
        let path = files
            .locate(&folder.join(relative))
            .with_context(|| format!("{}, which cannot be opened", named()))?;
        ensure!(path.starts_with(folder), "{}, which lies outside {}", named(), folder.display());
        Ok(path)
    }

    pub(crate) fn has_commands(&self) -> bool {
        [&self.build_command, &self.test_command, &self.bench_command, &self.format_command]
            .iter()
            .any(|it| it.is_some())
    }

    fn parse(text: &str) -> Result<Self> {
        // A later format may hold keys that this one refuses, so the version is read first.
        let mut table: toml::Table = text.parse()?;
        let version = table.remove("version").unwrap_or(VERSION.into());
        ensure!(
            version == VERSION.into(),
            "it has format version {version}, and this restitch reads {VERSION}; upgrade restitch"
        );
        let config: Self = toml::from_str(text)?;
        ensure!(config.time_limit != Some(0), "`time-limit` must be at least 1 second");
        ensure!(
            config.min_confidence.is_none_or(|least| (0.0..=1.0).contains(&least)),
            "`min-confidence` must be from 0 to 1"
        );
        Ok(config)
    }
}

/// A text file that the user named, in any encoding.
pub fn read_text(path: &Path) -> Result<String> {
    read_text_within(path, MAX_INPUT_BYTES)
}

/// A file that the user named, or standard input for `-`.
pub fn read_input(path: &Path) -> io::Result<Vec<u8>> {
    if path == "-" {
        return read_at_most(io::stdin(), MAX_INPUT_BYTES);
    }
    read_at_most(File::open(path)?, MAX_INPUT_BYTES)
}

fn read_text_within(path: &Path, limit: u64) -> Result<String> {
    let context = || format!("cannot read {}", path.display());
    let bytes = File::open(path).and_then(|file| read_at_most(file, limit));
    Ok(Encoding::decode(&bytes.with_context(context)?).with_context(context)?.1)
}

/// Looks no higher than the repository; outside one, than the project or the current folder.
fn nearest(layout: &Layout, files: &dyn SettingsFiles) -> Option<PathBuf> {
    let current = env::current_dir().and_then(dunce::canonicalize).ok();
    let current = current.as_deref().filter(|folder| layout.root().starts_with(folder));
    let top = layout.repository().or(current).unwrap_or(layout.root());
    let holds_all = |folder: &&Path| layout.selected().iter().all(|path| path.starts_with(folder));
    let folders = layout.selected().first()?.ancestors().filter(holds_all);
    let mut candidates =
        folders.take_while(|folder| folder.starts_with(top)).map(|it| it.join(FILE_NAME));
    candidates.find(|path| files.has(path))
}
