//! Runs the project's formatter. It may rewrite any file, so it gets a copy of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use restitch_core::SourceFile;

use crate::process::Command;
use crate::scratch::{Layout, Scratch, repository_of};
use crate::steps::formatters::Tool;
use crate::{Error, FileChange, Level, Options, excerpt};

pub struct Formatter {
    root: PathBuf,
    options: Options,
    scratch: Option<Scratch>,
    /// Those that have failed are not run again. `None` is the user's command.
    failed: BTreeSet<Option<Tool>>,
}

/// What the formatters made of some files.
#[derive(Default)]
pub struct Formatted {
    /// Those that they changed.
    pub sources: Vec<SourceFile>,
    pub problems: Vec<String>,
}

impl Formatter {
    pub fn new(root: &Path, options: Options) -> Self {
        Self { root: root.to_owned(), options, scratch: None, failed: BTreeSet::new() }
    }

    /// Runs nothing below [`Level::Build`], or for a project with no formatter.
    pub fn format(&mut self, sources: &[SourceFile]) -> Result<Formatted, Error> {
        let mut formatted = Formatted::default();
        for (tool, sources) in self.runs(sources) {
            let name = tool.as_ref().map_or("the format command".to_owned(), Tool::name);
            self.options.report(&format!("formatting the patches with {name}"));
            match self.run(tool.as_ref(), &sources)? {
                Ok(changed) => formatted.sources.extend(changed),
                Err(words) => {
                    let advice = "--format-command names another, or with \"\" none";
                    formatted.problems.push(format!(
                        "the patches are not formatted, since {name} failed; {advice}:\n{words}"
                    ));
                    self.failed.insert(tool);
                }
            }
        }
        Ok(formatted)
    }

    fn runs<'s>(&self, sources: &'s [SourceFile]) -> BTreeMap<Option<Tool>, Vec<&'s SourceFile>> {
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        // The user's own tree tells whether a copy is needed at all.
        let (root, tree) = (self.root.clone(), repository_of(&self.root).to_owned());
        let layout = Layout { tree, root, work: PathBuf::new() };
        for source in sources.iter().filter(|_| self.options.level >= Level::Build) {
            let run = match self.options.format_command.as_deref().map(str::trim) {
                Some("") => None,
                Some(_) => Some(None),
                None => Tool::of(&layout, &self.root.join(source.path())).map(Some),
            };
            if let Some(tool) = run.filter(|tool| !self.failed.contains(tool)) {
                runs.entry(tool).or_default().push(source);
            }
        }
        runs
    }

    /// The inner error holds the formatter's words.
    fn run(
        &mut self,
        tool: Option<&Tool>,
        sources: &[&SourceFile],
    ) -> Result<Result<Vec<SourceFile>, String>, Error> {
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            slot => slot.insert(Scratch::of(&self.root, &self.options)?),
        };
        for source in sources {
            let (path, bytes) = (scratch.locate(source.path())?, FileChange::of(source)?.bytes);
            fs::write(&path, bytes.unwrap_or_default()).map_err(Error::io("write", &path))?;
        }
        let paths: Vec<_> = sources.iter().map(|source| format!("./{}", source.path())).collect();
        let commands = match (tool, &self.options.format_command) {
            (Some(tool), _) => tool.commands(&scratch.layout, &paths),
            (None, line) => Vec::from_iter(line.iter().map(|line| {
                Command::shell(line)
                    .dir(&scratch.layout.root)
                    .env("RESTITCH_FILES", paths.join("\n"))
            })),
        };
        for command in commands {
            let output = scratch.run(command, self.options.time_limit)?;
            if !output.success() {
                return Ok(Err(excerpt::of(&output)));
            }
        }
        let read = |source: &&SourceFile| {
            let file = fs::File::open(scratch.locate(source.path()).ok()?).ok()?;
            let bytes = restitch_core::limits::read_at_most(file, SourceFile::MAX_BYTES).ok()?;
            SourceFile::decode(source.path(), &bytes).ok().filter(|it| it.text() != source.text())
        };
        Ok(Ok(sources.iter().filter_map(read).collect()))
    }
}
