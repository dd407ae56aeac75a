use anyhow::Result;
use rayon::prelude::*;
use restitch_core::{Declined, Finding, Fix};
use restitch_engine::{Engine, guarded};
use restitch_rules::{annotations, is_about_declaration};

/// Rewrites and gates take time with the square of a method's size.
const MAX_EXPRESSIONS: usize = 20_000;

/// A source of candidate patches.
pub(crate) trait Proposer {
    /// For each request its candidates, best first, as edits to the sources of `engine`.
    ///
    /// A finding is asked about again when its candidates have all failed, or when other patches
    /// have made them stale, until the answer is a refusal. An error ends the whole run.
    fn propose(&mut self, engine: &Engine, requests: &[Request]) -> Result<Vec<Proposal>>;

    /// Called once, after the last request.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

pub(crate) type Proposal = Result<Vec<Fix>, Declined>;

pub(crate) struct Request<'a> {
    /// As it stands in the sources that the proposer is given.
    pub(crate) finding: &'a Finding,
    /// The built-in finding that says the same, if there is one.
    pub(crate) witness: Option<&'a Finding>,
    /// The other open findings of its method, which one answer may mend too. Empty for rewrites.
    pub(crate) others: Vec<&'a Finding>,
    /// Every proposer's candidates that have failed, oldest first.
    pub(crate) rejected: &'a [Rejected],
}

#[derive(Debug, Clone)]
pub(crate) struct Rejected {
    /// As it was proposed; other patches may since have moved its offsets.
    pub(crate) fix: Fix,
    /// The gate's, the compiler's or the test's words.
    pub(crate) reason: String,
}

impl Rejected {
    fn is(&self, fix: &Fix) -> bool {
        let shape = |fix: &Fix| -> Vec<_> {
            fix.edits().iter().map(|edit| (edit.range.len(), edit.text.clone())).collect()
        };
        self.fix.title == fix.title && shape(&self.fix) == shape(fix)
    }
}

pub(super) struct Rewrites;

impl Proposer for Rewrites {
    fn propose(&mut self, engine: &Engine, requests: &[Request]) -> Result<Vec<Proposal>> {
        let findings = requests.iter().map(|request| request.finding);
        let warnings: Vec<_> = findings.filter(|it| is_about_declaration(it)).collect();
        let level_of = |path: &str| engine.snapshot().level(path);
        let annotated = guarded(|| annotations(engine.analysis(), &warnings, &level_of));
        let mut annotated = annotated.unwrap_or_default().into_iter();
        let mut shared =
            |request: &Request| is_about_declaration(request.finding).then(|| annotated.next())?;
        let shared: Vec<_> = requests.iter().map(&mut shared).collect();
        let propose = |(request, shared): (&Request, Option<Result<Fix, Declined>>)| {
            let mut fixes =
                shared.map_or_else(|| rewrite(engine, request), |fix| Ok(vec![fix?]))?;
            fixes.retain(|fix| !request.rejected.iter().any(|rejected| rejected.is(fix)));
            Ok(fixes)
        };
        Ok(requests.par_iter().zip(shared).map(propose).collect())
    }
}

fn rewrite(engine: &Engine, request: &Request) -> Proposal {
    let finding = request.witness.unwrap_or(request.finding);
    if method_size(engine, finding).is_some_and(|size| size > MAX_EXPRESSIONS) {
        return Err(Declined(format!("its method has over {MAX_EXPRESSIONS} expressions")));
    }
    let level = engine.snapshot().level(&finding.location.file);
    let rewrites = guarded(|| restitch_rules::rewrites(engine.analysis(), finding, level));
    rewrites.map_err(Declined)?
}

fn method_size(engine: &Engine, finding: &Finding) -> Option<usize> {
    let file = engine.file(&finding.location.file)?;
    let body = file[file.method_at(finding.location.range)?].body?;
    Some(file.exprs_in(body).len())
}
