//! An outside analyzer, run on a build of each commit that is mined.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use restitch_engine::Engine;
use restitch_git::{Git, clone};
use restitch_mine::Error;
use restitch_mine::bugs::{self, Report};
use restitch_pipeline::{Driver, Session, Setup};
use restitch_reports::RuleKinds;
use restitch_validate::{Analyzer, Options};

use crate::args::ValidateArgs;
use crate::console::Console;

pub(super) struct Builds {
    analyzer: Analyzer,
    setup: Setup,
    options: Options,
    /// Each build starts from this clone without files: the user's repository may be bare, and
    /// what lies in their work tree belongs to no commit.
    _clone: tempfile::TempDir,
}

impl Builds {
    pub(super) fn new(
        analyzer: Analyzer,
        repository: &Path,
        flags: &ValidateArgs,
        console: &Console,
    ) -> Result<Self> {
        let folder = Git::at(repository).run(&["rev-parse", "--absolute-git-dir"])?;
        let clone = clone(folder.trim_end_matches('\n'), &["--shared", "--no-checkout"]);
        let clone = clone.map_err(anyhow::Error::msg)?;
        let setup = Setup::new(&[clone.path().to_owned()], None, console.observer())?;
        Ok(Self { analyzer, options: flags.options(&setup), setup, _clone: clone })
    }
}

impl bugs::Analyzer for Builds {
    fn name(&self) -> &str {
        self.analyzer.name()
    }

    fn report(
        &mut self,
        commit: &str,
        engine: &Arc<Engine>,
    ) -> Result<Result<Report, String>, Error> {
        let session = Session { setup: &self.setup, engine: engine.clone() };
        let options = Options { revision: Some(commit.to_owned()), ..self.options.clone() };
        let started = Driver::start(&session, self.analyzer, RuleKinds::builtin(), &options);
        Ok(started.map_err(|error| Error::Analyzer(error.into()))?.map(|(driver, placed)| Report {
            findings: engine.admit(placed.findings),
            analysed: driver.analysed(),
        }))
    }
}
