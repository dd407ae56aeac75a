//! Compiles each version once for all cases, searches each case, and words the results.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use restitch_core::{Check, Finding, Kind, Language, count};
use restitch_ir::File;
use restitch_validate::{Entry, Program, Validator, mask};

use crate::compare::{Comparison, Sequel, ending};
use crate::generate::Generator;
use crate::guide::{Guide, Index};
use crate::harness::{self, Harness};
use crate::print::describe;
use crate::sandbox::Sandbox;
use crate::search::{Findings, Refutation, Search, Witness};
use crate::watch::{Versions, file_name};
use crate::{Case, Error, Proof, Reproduction, authored, regression};

/// Answers a question about each finding, any number of times.
pub type Author = dyn Fn(&[(&Finding, String)]) -> Vec<Vec<String>>;

pub struct Prover {
    /// Asked for the witnesses that the generator does not find.
    pub author: Option<Box<Author>>,
    sandbox: Sandbox,
    /// Tells the files whose types no witness may use.
    is_test: fn(&File) -> bool,
    /// The folder of each compiled harness, or why there is none.
    harnesses: HashMap<Language, Result<PathBuf, String>>,
}

/// Cases whose patches are compiled together.
struct Batch<'a> {
    sources: &'a BTreeMap<&'a str, &'a Arc<File>>,
    cases: &'a [&'a Case<'a>],
    file_names: BTreeSet<&'a str>,
    versions: Versions,
    proofs: Vec<Proof>,
}

/// One program of a batch, ready to be run.
struct Lab<'a> {
    harness: Harness,
    index: Index<'a>,
    language: Language,
}

impl Lab<'_> {
    fn generator<'s>(&'s mut self, guide: &'s Guide) -> Generator<'s> {
        Generator::new(&mut self.harness, &self.index, guide, self.language)
    }
}

impl Prover {
    /// Fails if there is no sandbox.
    pub fn new(is_test: fn(&File) -> bool) -> Result<Self, Error> {
        Ok(Self { author: None, sandbox: Sandbox::new()?, is_test, harnesses: HashMap::new() })
    }

    /// One proof for each case. Their patches are disjoint, and edit `files`, which are what the
    /// validator's copy holds.
    pub fn prove(
        &mut self,
        files: &[&Arc<File>],
        validator: &mut Validator,
        cases: &[Case],
    ) -> Result<Vec<Proof>, Error> {
        if cases.is_empty() {
            return Ok(Vec::new());
        }
        let asked = cases.iter().map(|case| {
            let sites = case.findings.iter().map(|finding| (finding.kind, &finding.location));
            (case.fix.map(|fix| fix.edits()), Vec::from_iter(sites))
        });
        let entry = validator.remembered(&format!("prove {:?}", Vec::from_iter(asked)));
        // An author may have more to say the next time.
        let entry = entry.filter(|_| self.author.is_none());
        if let Some(proofs) = entry.as_ref().and_then(Entry::read) {
            return Ok(proofs);
        }
        let sources = files.iter().map(|&file| (file.path(), file)).collect();
        let proofs = self.prove_together(&sources, validator, &Vec::from_iter(cases))?;
        if let Some(entry) = entry.filter(|_| proofs.iter().any(|proof| proof.was_run)) {
            entry.write(&proofs);
        }
        Ok(proofs)
    }

    fn prove_together(
        &mut self,
        sources: &BTreeMap<&str, &Arc<File>>,
        validator: &mut Validator,
        cases: &[&Case],
    ) -> Result<Vec<Proof>, Error> {
        let versions = Versions::new(sources, cases)?;
        let before = validator.compile(&versions.files[0])?;
        let has_patches = cases.iter().any(|case| case.fix.is_some());
        let after = if has_patches { validator.compile(&versions.files[1])? } else { Vec::new() };
        let unbuilt = Proof::not_run("the build does not cover it");
        let file_names = sources.keys().map(|path| file_name(path)).collect();
        let mut batch =
            Batch { sources, cases, file_names, versions, proofs: vec![unbuilt; cases.len()] };
        let mut again: Vec<Vec<usize>> = Vec::new();
        for (index, Program { language, files, path }) in before.iter().enumerate() {
            let is_own = |&case: &usize| files.contains(&cases[case].findings[0].location.file);
            let own: Vec<_> = (0..cases.len()).filter(is_own).collect();
            let paths = [path].into_iter().chain(after.get(index).map(|it| &it.path)).cloned();
            match self.start(validator, *language, paths.collect(), &batch.versions)? {
                Ok(harness) => {
                    validator
                        .report(&format!("running {} in the sandbox", count(own.len(), "case")));
                    let index = Index::new(sources.values().copied(), *language, self.is_test);
                    let mut lab = Lab { harness, index, language: *language };
                    let suspects = batch.search(&mut lab, &own, self.author.as_deref());
                    again.extend(suspects.into_iter().map(|case| vec![case]));
                }
                Err(problem) => again.push(batch.give_up(&own, &problem)),
            }
        }
        for group in again.into_iter().filter(|group| !group.is_empty()) {
            let apart: Vec<_> = group.iter().map(|&case| cases[case]).collect();
            for (case, proof) in
                group.into_iter().zip(self.prove_together(sources, validator, &apart)?)
            {
                batch.proofs[case] = proof;
            }
        }
        Ok(batch.proofs)
    }

    fn start(
        &mut self,
        validator: &mut Validator,
        language: Language,
        paths: Result<Vec<Vec<PathBuf>>, String>,
        versions: &Versions,
    ) -> Result<Result<Harness, String>, Error> {
        if paths.is_ok() && !self.harnesses.contains_key(&language) {
            let (name, text) = harness::source(language);
            self.harnesses.insert(language, validator.compile_alone(name, text)?);
        }
        let hidden = Vec::from_iter(versions.redeclared.iter().map(String::as_str)).join(",");
        Ok(paths.and_then(|paths| {
            let compiled = self.harnesses[&language].clone()?;
            Harness::start(&self.sandbox, language, &compiled, paths, hidden)
        }))
    }
}

impl Proof {
    fn not_run(reason: &str) -> Self {
        let reason = reason.lines().next().unwrap_or_default();
        Self {
            notes: vec![format!("--prove could not run this code: {reason}")],
            ..Self::default()
        }
    }
}

impl<'a> Batch<'a> {
    /// Gives the cases that may fare better without those whose files `problem` names.
    fn give_up(&mut self, own: &[usize], problem: &str) -> Vec<usize> {
        let is_named = |&case: &usize| {
            self.cases[case].files().iter().any(|it| problem.contains(file_name(it)))
        };
        let (named, others): (Vec<_>, Vec<_>) = own.iter().copied().partition(is_named);
        own.iter().for_each(|&case| self.proofs[case] = Proof::not_run(problem));
        if named.is_empty() { Vec::new() } else { others }
    }

    /// Fills in the proofs of `own`. Gives the cases that must be run alone, since one of them
    /// makes a difference.
    fn search(
        &mut self,
        lab: &mut Lab<'a>,
        own: &[usize],
        author: Option<&Author>,
    ) -> BTreeSet<usize> {
        let guides: Vec<_> =
            own.iter().map(|&case| self.guide(&lab.index, self.cases[case])).collect();
        let searches =
            own.iter().zip(&guides).map(|(&case, guide)| self.searcher(lab, case, guide).run());
        let mut results: Vec<_> = searches.collect();
        if let Some(author) = author {
            self.ask(author, lab, own, &guides, &mut results);
        }
        for (&case, found) in own.iter().zip(&results) {
            self.proofs[case] = self.proof(self.cases[case], found, lab.language);
        }
        let mut doubtful = BTreeSet::<usize>::new();
        for Refutation { script, difference, suspects, is_sure } in
            results.iter().flat_map(|it| &it.refutations)
        {
            match suspects.first().filter(|_| *is_sure || self.cases.len() == 1) {
                Some(&culprit) => {
                    let words =
                        format!("{} {}", describe(script, lab.language), difference.words());
                    let reason = format!("it changes behaviour: {}", mask(&words));
                    self.proofs[culprit].rejection = Some(reason);
                }
                None => doubtful.extend(suspects),
            }
        }
        doubtful.retain(|&case| self.proofs[case].rejection.is_none());
        doubtful
    }

    fn searcher<'s>(&'s self, lab: &'s mut Lab<'a>, case: usize, guide: &'s Guide) -> Search<'s> {
        let Versions { watches, probed, .. } = &self.versions;
        let comparison = self.cases[case].fix.map(|_| Comparison {
            watches: watches.iter().flatten().flatten().collect(),
            own_files: &self.file_names,
            noisy: BTreeSet::new(),
        });
        Search::new(lab.generator(guide), &watches[case], comparison, case, probed)
    }

    /// Has `author` write the witnesses that are missing from the `results` of `own`.
    fn ask(
        &self,
        author: &Author,
        lab: &mut Lab<'a>,
        own: &[usize],
        guides: &[Guide],
        results: &mut [Findings],
    ) {
        let (mut places, mut questions) = (Vec::new(), Vec::new());
        for (at, &case) in own.iter().enumerate() {
            for (index, &finding) in self.cases[case].findings.iter().enumerate() {
                let is_open = self.versions.watches[case][index].is_some()
                    && results[at].witnesses[index].is_none();
                if is_open && !guides[at].entries.is_empty() {
                    let file = self.sources[finding.location.file.as_str()];
                    questions.push((
                        finding,
                        authored::question(&mut lab.generator(&guides[at]), file, finding),
                    ));
                    places.push((at, index));
                }
            }
        }
        if questions.is_empty() {
            return;
        }
        for ((at, index), answers) in places.into_iter().zip(author(&questions)) {
            let (language, mut generator) = (lab.language, lab.generator(&guides[at]));
            let read =
                answers.iter().filter_map(|it| authored::script(&mut generator, language, it));
            let scripts: Vec<_> = read.collect();
            let mut found = self.searcher(lab, own[at], &guides[at]).run_given(&scripts);
            results[at].witnesses[index] = found.witnesses[index].take();
            results[at].refutations.append(&mut found.refutations);
        }
    }

    fn guide(&self, index: &Index<'a>, case: &Case) -> Guide {
        let sites = case.findings.iter().map(|it| (&it.location.file, it.location.range));
        let edits = case.fix.iter().flat_map(|fix| fix.edits()).map(|it| (&it.file, it.range));
        let places = sites
            .chain(edits)
            .filter_map(|(path, range)| Some((&***self.sources.get(path.as_str())?, range)));
        index.guide(&Vec::from_iter(places))
    }

    fn proof(&self, case: &Case, found: &Findings, language: Language) -> Proof {
        let mut proof = Proof { was_run: true, ..Proof::default() };
        for (index, witness) in found.witnesses.iter().enumerate() {
            let Some(witness) = witness else { continue };
            let reproduction = self.reproduction(case, case.findings[index], witness, language);
            if witness.sequel == Sequel::Remains {
                proof.rejection = Some(format!("the bug is still there: {}", reproduction.words));
            }
            proof.witnesses.push((index, reproduction));
        }
        proof.notes.extend(case.fix.map(|_| match found.agreements {
            _ if found.unsettled > 0 => {
                let runs = count(found.unsettled, "run");
                format!("the versions seemed to differ in {runs}, which could not be confirmed")
            }
            0 => "no generated input ran this patch".to_owned(),
            runs => format!(
                "off the faulty path, both versions agree in {} on generated input",
                count(runs, "run")
            ),
        }));
        if found.losses > 0 {
            let inputs = count(found.losses, "generated input");
            proof.notes.push(format!("the untouched code hung or ended its process on {inputs}"));
        }
        proof
    }

    fn reproduction(
        &self,
        case: &Case,
        finding: &Finding,
        witness: &Witness,
        language: Language,
    ) -> Reproduction {
        let fault = match (finding.kind, &witness.before.thrown) {
            (Kind::Leak, None) => "leaves it open".to_owned(),
            (Kind::Leak, thrown) => format!("{} and leaves it open", ending(thrown.as_ref())),
            (_, thrown) => format!("{} here", ending(thrown.as_ref())),
        };
        let after = ending(witness.after.as_ref().and_then(|after| after.thrown.as_ref()));
        let (check, sequel) = match witness.sequel {
            _ if case.fix.is_none() => (Check::NotRun, String::new()),
            Sequel::Mended => (Check::Passed, " before the patch, and not after".to_owned()),
            Sequel::Throws => (Check::Failed, format!(" before the patch, and {after} after")),
            Sequel::Remains => (Check::Failed, " before the patch and after".to_owned()),
            Sequel::Unknown => {
                (Check::NotRun, " before the patch; after it, there is no telling".to_owned())
            }
        };
        let files: Vec<&File> = self.sources.values().map(|file| &***file).collect();
        let test = match check {
            Check::Passed => regression::write(&files, finding, witness, language),
            _ => Err("its witness does not pass"),
        };
        let words = mask(&format!("{} {fault}{sequel}", describe(&witness.script, language)));
        Reproduction { check, words, test: test.map_err(str::to_owned) }
    }
}
