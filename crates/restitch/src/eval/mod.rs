//! Measuring each source of patches on a data set of past fixes.

mod data;
mod scene;
mod table;

use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use restitch_analysis::Library;
use restitch_core::{Declined, Finding, Fix, count};
use restitch_engine::guarded;
use restitch_eval::{Expected, Nearest, Score};
use restitch_knowledge::{Entry, Store};
use restitch_model::{Answer, Prompt, Ranking, Task};
use restitch_pipeline::model::{Generators, Navigator, Prompter, Source};
use serde::Serialize;

pub(crate) use self::data::{Data, DataArgs};
use self::data::{Row, repository};
pub(crate) use self::scene::Scene;
pub(crate) use self::table::Table;
use crate::args::PromptArgs;
use crate::console::Console;

/// How many rows are held analysed, and asked about, at a time.
const ROWS_AT_ONCE: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
enum System {
    Unchanged,
    CopyNearest,
    Rewrite,
    Model,
}

/// What became of one row.
pub(crate) struct Measured<'a> {
    id: &'a str,
    entry: &'a Entry,
    /// Whether the built-in analysis reports the bug too; `None` if it was not run.
    found: Option<bool>,
    outcomes: Vec<Outcome>,
}

struct Outcome {
    system: System,
    score: Score,
    candidates: usize,
    first: Option<String>,
    closest: Option<String>,
    /// `None` for a baseline. Else whether a built-in finding went quiet, or why no candidate
    /// passed the gates.
    verdict: Option<Result<bool, String>>,
}

/// One generator's patches, best first, with the finding that each is for; or why there is none.
type Offer<'a> = Result<Vec<(&'a Finding, Fix)>, String>;
type Reply = Result<(Task, Prompt, Vec<Answer>), String>;

pub(crate) struct Evaluator<'a> {
    data: &'a Data,
    console: &'a Console,
    nearest: Nearest<'a>,
    /// `None` if nothing is analysed.
    library: Option<Arc<Library>>,
    rewrites: bool,
    model: Option<(Prompter, Source)>,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(
        data: &'a Data,
        generators: Option<Generators>,
        prompt: &PromptArgs,
        console: &'a Console,
    ) -> Result<Self> {
        let library = generators.as_ref().map(|_| Arc::new(Library::builtin()));
        let (rewrites, source) = generators.map_or((false, None), |it| (it.rewrites, it.source));
        let prompter = || {
            let fixes = data.known.iter().filter(|pair| pair.is_fix()).map(|it| it.entry.clone());
            let evaluated = data.evaluated_repositories();
            let is_withheld = move |project: &str| evaluated.contains(&repository(project));
            let knowledge = prompt.retrieval.knowledge(Some(Store::in_memory(fixes)?), console)?;
            anyhow::Ok(Prompter::new(
                prompt.settings(),
                knowledge.withholding(Box::new(is_withheld)),
            ))
        };
        let model = source.map(|source| anyhow::Ok((prompter()?, source))).transpose()?;
        let nearest = Nearest::new(data.known.iter().map(|pair| &pair.entry).collect());
        Ok(Self { data, console, nearest, library, rewrites, model })
    }

    pub(crate) fn run(mut self) -> Result<Vec<Measured<'a>>> {
        let (all, mut measured) = (&self.data.evaluated, Vec::new());
        let (mut asked, mut faults) = (0, Vec::new());
        for rows in all.chunks(ROWS_AT_ONCE) {
            self.console.status(&format!("evaluated {} of {} rows", measured.len(), all.len()));
            let library = self.library.as_ref();
            let scenes: Vec<_> =
                rows.par_iter().map(|row| library.map(|it| Scene::new(&row.pair, it))).collect();
            let replies = self.ask(&scenes, &mut asked, &mut faults)?;
            let (nearest, rewrites) = (&self.nearest, self.rewrites);
            let each = rows.par_iter().zip(&scenes).zip(replies);
            measured.par_extend(each.map(|((row, scene), reply)| {
                measure(row, nearest.to(&row.pair.entry), scene.as_ref(), rewrites, reply)
            }));
        }
        let Some((_, source)) = &self.model else { return Ok(measured) };
        source.finish(self.console)?;
        if let Some(fault) = faults.first() {
            // A server that is down must not pass for a model that fixes nothing.
            let waits = matches!(source, Source::Batch { out: Some(_), .. });
            ensure!(waits || faults.len() < asked, "the model answered no prompt: {fault}");
            let unanswered = count(faults.len(), "row");
            self.console.warn(&format!("{unanswered} without an answer count as misses: {fault}"));
        }
        Ok(measured)
    }

    /// For each scene the model's answers, if there is a model. No rejection goes back to it.
    fn ask(
        &mut self,
        scenes: &[Option<Result<Scene, String>>],
        asked: &mut usize,
        faults: &mut Vec<String>,
    ) -> Result<Vec<Option<Reply>>> {
        let Some((prompter, source)) = &self.model else {
            return Ok(scenes.iter().map(|_| None).collect());
        };
        let mut questions = Vec::new();
        for scene in scenes.iter().flatten() {
            questions.push(match scene {
                Ok(it) => prompter
                    .prompt(&Navigator::new(&it.engine), &it.findings[0], &[])?
                    .map_err(|it| it.0),
                Err(reason) => Err(reason.clone()),
            });
        }
        let prompts: Vec<_> = questions.iter().flatten().map(|(_, prompt)| prompt).collect();
        let answers = source.ask(&prompts, self.console);
        *asked += answers.len();
        faults.extend(answers.iter().filter_map(|answer| answer.as_ref().err().cloned()));
        let mut answers = answers.into_iter();
        let mut reply = |question: Result<_, String>| {
            let (task, prompt) = question?;
            Ok((task, prompt, answers.next().ok_or("no answer came")??))
        };
        Ok(questions.into_iter().map(|question| Some(reply(question))).collect())
    }
}

fn measure<'a>(
    Row { id, pair }: &'a Row,
    nearest: Option<&Entry>,
    scene: Option<&Result<Scene, String>>,
    rewrites: bool,
    reply: Option<Reply>,
) -> Measured<'a> {
    let (entry, expected) = (&pair.entry, Expected::new(&pair.entry));
    let copied = Vec::from_iter(nearest.map(|nearest| nearest.after.clone()));
    let mut outcomes = vec![
        Outcome::new(System::Unchanged, &expected, vec![entry.before.clone()]),
        Outcome::new(System::CopyNearest, &expected, copied),
    ];
    let Some(scene) = scene else { return Measured { id, entry, found: None, outcomes } };
    let scene = scene.as_ref().map_err(String::clone);
    let mut offers = Vec::new();
    offers.extend(rewrites.then(|| (System::Rewrite, scene.clone().and_then(rewritten))));
    offers.extend(reply.map(|it| (System::Model, scene.clone().and_then(|own| answered(own, it)))));
    for (system, offer) in offers {
        let (methods, verdict) = match scene.clone().and_then(|scene| Ok((scene, offer?))) {
            Ok((scene, fixes)) => judged(scene, &fixes),
            Err(reason) => (Vec::new(), Err(reason)),
        };
        outcomes
            .push(Outcome { verdict: Some(verdict), ..Outcome::new(system, &expected, methods) });
    }
    let is_found =
        |scene: &Scene| scene.findings.iter().any(|it| scene.reproduction_of(it).is_some());
    Measured { id, entry, found: Some(scene.is_ok_and(is_found)), outcomes }
}

fn rewritten(scene: &Scene) -> Offer<'_> {
    let (mut fixes, mut refusal) = (Vec::new(), None);
    for finding in &scene.findings {
        let target = scene.reproduction_of(finding).unwrap_or(finding);
        let level = scene.engine.snapshot().level(&target.location.file);
        match guarded(|| restitch_rules::rewrites(scene.engine.analysis(), target, level))? {
            Ok(found) => fixes.extend(found.into_iter().map(|fix| (finding, fix))),
            Err(Declined(reason)) => refusal = refusal.or(Some(reason)),
        }
    }
    refusal.filter(|_| fixes.is_empty()).map_or(Ok(fixes), Err)
}

fn answered(scene: &Scene, reply: Reply) -> Offer<'_> {
    let (task, prompt, answers) = reply?;
    let Ranking { candidates, objections, unusable } = guarded(|| task.rank(&prompt, &answers))?;
    let objection = objections.first().map(|it| format!("the model holds it to be false: {it}"));
    match objection.or(unusable.into_iter().next().map(|(_, problem)| problem)) {
        Some(reason) if candidates.is_empty() => Err(reason),
        _ => Ok(candidates.into_iter().map(|it| (&scene.findings[0], it.fix)).collect()),
    }
}

/// Each patch's method, and the verdict on the first that passes, or else on the first.
fn judged(scene: &Scene, fixes: &[(&Finding, Fix)]) -> (Vec<String>, Result<bool, String>) {
    let methods = fixes.iter().filter_map(|(_, fix)| scene.method_after(fix)).collect();
    let mut rejection = None;
    for (finding, fix) in fixes {
        match scene.judge(finding, fix) {
            Ok(is_confirmed) => return (methods, Ok(is_confirmed)),
            Err(reason) => rejection = rejection.or(Some(format!("it was rejected: {reason}"))),
        }
    }
    (methods, Err(rejection.unwrap_or_else(|| "no patch was offered".to_owned())))
}

impl Outcome {
    fn new(system: System, expected: &Expected, methods: Vec<String>) -> Self {
        let score = expected.score(&methods);
        let closest = score.closest.map(|rank| methods[rank - 1].clone());
        let (candidates, first) = (methods.len(), methods.into_iter().next());
        Self { system, score, candidates, first, closest, verdict: None }
    }
}
