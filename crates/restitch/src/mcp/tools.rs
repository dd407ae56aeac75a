//! The tools, which see the files as they are at each call.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use restitch_core::{Finding, Kind};
use restitch_engine::{Engine, guarded};
use restitch_model::{Lookup, brief};
use restitch_pipeline::model::Navigator;
use restitch_pipeline::{
    CrashInput, Found, Query, Repairer, Report, Session, Setup, Verifier, collect,
};
use restitch_validate::{Level, Options};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::args::PromptArgs;
use crate::console::Console;
use crate::output::json;

pub(super) const INSTRUCTIONS: &str = "\
    Call list_findings, then get_rewrite for a finding. If that declines, call get_prompt, write \
    a unified diff, and check it with verify_patch before you edit any file. The server writes \
    nothing: apply a patch yourself once it has passed. For more bugs, call list_findings with \
    `leads`: most leads are false, so judge each with get_context and look_up.";

const DEFAULT_LIMIT: usize = 50;
const LOOKUP_TOKENS: usize = 4000;

pub(crate) struct Tools<'a> {
    setup: &'a Setup,
    query: Query,
    prompts: &'a PromptArgs,
    options: Options,
    console: &'a Console,
    /// Of the last call, so that the next analyses only what has changed.
    engine: Option<Arc<Engine>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListArguments {
    crash: Option<String>,
    path: Option<String>,
    kind: Option<Kind>,
    min_confidence: Option<f64>,
    #[serde(default)]
    leads: bool,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PromptArguments {
    crash: Option<String>,
    fingerprint: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RewriteArguments {
    crash: Option<String>,
    fingerprint: String,
    validate: Option<Level>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VerifyArguments {
    crash: Option<String>,
    patch: String,
    min_confidence: Option<f64>,
    validate: Option<Level>,
}

pub(super) fn descriptions() -> Vec<Value> {
    let mut tools: Vec<Value> =
        serde_json::from_str(include_str!("tools.json")).expect("a list of tools");
    for tool in &mut tools {
        tool["annotations"] = json!({"readOnlyHint": true, "openWorldHint": false});
    }
    tools
}

impl<'a> Tools<'a> {
    pub(crate) fn new(
        setup: &'a Setup,
        query: Query,
        prompts: &'a PromptArgs,
        options: Options,
        console: &'a Console,
    ) -> Self {
        Self { setup, query, prompts, options, console, engine: None }
    }

    /// `None` if there is no such tool.
    pub(super) fn call(&mut self, params: &Value) -> Option<Result<Value>> {
        let tool: fn(&mut Self, &Value) -> Result<Value> = match params["name"].as_str()? {
            "list_findings" => |tools, given| tools.list_findings(parse(given)?),
            "get_prompt" => |tools, given| tools.get_prompt(parse(given)?),
            "get_context" => |tools, given| tools.get_context(parse(given)?),
            "look_up" => |tools, given| tools.look_up(&parse(given)?),
            "get_rewrite" => |tools, given| tools.get_rewrite(parse(given)?),
            "verify_patch" => |tools, given| tools.verify_patch(parse(given)?),
            _ => return None,
        };
        Some(
            guarded(|| tool(self, &params["arguments"]))
                .unwrap_or_else(|crash| Err(anyhow!(crash))),
        )
    }

    fn list_findings(&mut self, arguments: ListArguments) -> Result<Value> {
        let name = arguments.path.unwrap_or_default();
        let wanted = self.resolve(&name)?;
        ensure!(wanted.exists(), "there is no {name} under the root");
        let session = self.session()?;
        let is_wanted = |file: &str| self.setup.layout.root().join(file).starts_with(&wanted);
        let least =
            arguments.min_confidence.or(arguments.leads.then_some(Finding::LEAD_CONFIDENCE));
        let mut found =
            collect(&session, &self.query_from(least, arguments.crash)?, &self.options)?;
        if arguments.leads {
            found.findings.retain(|finding| !finding.is_likely());
            found.findings.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        }
        found.findings.retain(|it| {
            is_wanted(&it.location.file) && arguments.kind.is_none_or(|kind| kind == it.kind)
        });
        let total = found.findings.len();
        found.findings.drain(..arguments.offset.unwrap_or(0).min(total));
        found.findings.truncate(arguments.limit.unwrap_or(DEFAULT_LIMIT));
        let mut report = Report::new(&session, found);
        report.skipped.retain(|it| is_wanted(&it.file));
        let mut document = serde_json::to_value(json::document(&report))?;
        document["total"] = total.into();
        Ok(document)
    }

    fn get_prompt(&mut self, arguments: PromptArguments) -> Result<Value> {
        let session = self.session()?;
        let found =
            self.one_finding(&session, &arguments.fingerprint, arguments.crash, &self.options)?;
        let prompter = self.prompts.prompter(self.console)?;
        let (_, prompt) =
            prompter.prompt(&Navigator::new(&session.engine), &found.findings[0], &[])??;
        // The prompt is a model's, which answers with a method and is told no path.
        let file = self.setup.display(&found.findings[0].location.file);
        let handover =
            format!("The finding is in {file}. Give verify_patch your answer as a unified diff.");
        Ok(format!("{}\n\n{handover}", prompt.to_string().trim_end()).into())
    }

    fn get_context(&mut self, arguments: PromptArguments) -> Result<Value> {
        let session = self.session()?;
        let found =
            self.one_finding(&session, &arguments.fingerprint, arguments.crash, &self.options)?;
        Ok(brief(&found.findings[0], &Navigator::new(&session.engine)).into())
    }

    fn look_up(&mut self, lookup: &Lookup) -> Result<Value> {
        let session = self.session()?;
        let answer = lookup.answer(&Navigator::new(&session.engine), LOOKUP_TOKENS);
        Ok(answer.map_err(|problem| anyhow!(problem))?.trim_end().into())
    }

    fn get_rewrite(&mut self, arguments: RewriteArguments) -> Result<Value> {
        let (session, options) = (self.session()?, self.options_up_to(arguments.validate));
        let found =
            self.one_finding(&session, &arguments.fingerprint, arguments.crash, &options)?;
        let (report, _) = Repairer::new(&session, options)?.mend(found)?;
        Ok(serde_json::to_value(json::finding(&report, &report.entries[0]))?)
    }

    fn verify_patch(&mut self, arguments: VerifyArguments) -> Result<Value> {
        let files = restitch_core::diff::parse(arguments.patch.as_bytes())
            .context("cannot use the patch")?;
        files.iter().try_for_each(|file| self.resolve(file.path()).map(drop))?;
        let (session, options) = (self.session()?, self.options_up_to(arguments.validate));
        // A patch for a finding that the baseline holds is as welcome as any.
        let query = self.query_from(arguments.min_confidence, arguments.crash)?.without_baseline();
        let mut found = collect(&session, &query, &options)?;
        let verifier = Verifier::new(&session, options, &mut found)?;
        let verified = verifier.verify(&files, &found.findings).context("cannot use the patch")?;
        let mut verdict = serde_json::to_value(&verified)?;
        let fingerprints = verified.entries.iter().map(|entry| entry.finding.fingerprint.as_str());
        verdict["findings"] = fingerprints.collect();
        Ok(verdict)
    }

    fn session(&mut self) -> Result<Session<'a>> {
        let session = match &self.engine {
            Some(engine) => self.setup.reopen(engine)?,
            None => self.setup.open()?,
        };
        self.engine = Some(session.engine.clone());
        Ok(session)
    }

    fn query_from(&self, min_confidence: Option<f64>, crash: Option<String>) -> Result<Query> {
        let is_valid = min_confidence.is_none_or(|least| (0.0..=1.0).contains(&least));
        ensure!(is_valid, "min_confidence must be from 0 to 1");
        let mut query = self.query.clone();
        query.min_confidence = min_confidence.or(query.min_confidence);
        query.sources.crashes.extend(crash.map(CrashInput::Text));
        Ok(query)
    }

    fn one_finding(
        &self,
        session: &Session,
        fingerprint: &str,
        crash: Option<String>,
        options: &Options,
    ) -> Result<Found> {
        let mut found =
            collect(session, &self.query_from(Some(0.0), crash)?.without_baseline(), options)?;
        found.findings.retain(|finding| finding.fingerprint == fingerprint);
        ensure!(
            !found.findings.is_empty(),
            "no finding has the fingerprint {fingerprint}; it may be fixed, so call list_findings \
             again"
        );
        Ok(found)
    }

    /// An agent may ask for fewer gates than the user allows, never for more.
    fn options_up_to(&self, level: Option<Level>) -> Options {
        let allowed = self.options.level;
        let prove = self.options.prove && level != Some(Level::Analysis);
        Options {
            level: level.map_or(allowed, |level| level.min(allowed)),
            prove,
            ..self.options.clone()
        }
    }

    /// Where a path from the agent leads. One that leaves the root is refused before the disk is
    /// asked about it, and so is one through a link.
    fn resolve(&self, name: &str) -> Result<PathBuf> {
        let root = &self.setup.layout.selected()[0];
        let mut path = root.clone();
        for part in Path::new(name).strip_prefix(root).unwrap_or(Path::new(name)).components() {
            match part {
                Component::CurDir => continue,
                Component::Normal(part) => path.push(part),
                _ => bail!("{name} is outside the root; give a relative path without `..`"),
            }
            ensure!(
                !path.is_symlink(),
                "{name} goes through a link, which may lead outside the root"
            );
        }
        Ok(path)
    }
}

fn parse<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    let arguments = if arguments.is_null() { json!({}) } else { arguments.clone() };
    serde_json::from_value(arguments).context("bad arguments")
}
