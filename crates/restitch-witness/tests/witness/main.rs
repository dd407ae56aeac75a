//! The prover on findings and patches that the tests make up, so that no analysis has a say.

#[cfg(target_os = "linux")]
mod confinement;
#[cfg(target_os = "linux")]
mod languages;
mod probes;

use std::collections::BTreeMap;
use std::sync::Arc;

use restitch_core::{
    Check, Edit, Finding, Fix, Generator, Kind, Location, Origin, Safety, SourceFile, TextRange,
};
use restitch_validate::{Level, Options, Validator};
use restitch_witness::{Author, Case, Proof, Prover};

/// In a marked source `null«x»`, `leak«x»` and `perf«x»` are the site of a finding, one in each
/// method, and `⟦old→new⟧` is an edit of the patch for the finding in its line.
struct Marked {
    source: SourceFile,
    /// By line.
    sites: BTreeMap<u32, (Kind, TextRange)>,
    edits: Vec<Edit>,
}

impl Marked {
    fn read(path: &str, marked: &str) -> Self {
        let (mut text, mut sites, mut edits) = (String::new(), Vec::new(), Vec::new());
        let (mut site, mut edit, mut letters) = ((Kind::Other, 0), 0, marked.chars());
        while let Some(letter) = letters.next() {
            let end = text.len() as u32;
            match letter {
                '«' => site = (Kind::from_name(&text.split_off(text.len() - 4)).unwrap(), end - 4),
                '»' => sites.push((site.0, TextRange::new(site.1, end))),
                '⟦' => edit = end,
                '→' => {
                    let text = letters.by_ref().take_while(|&it| it != '⟧').collect();
                    edits.push(Edit {
                        file: path.to_owned(),
                        range: TextRange::new(edit, end),
                        text,
                    });
                }
                _ => text.push(letter),
            }
        }
        let source = SourceFile::decode(path, text.as_bytes()).unwrap();
        let sites = sites.into_iter().map(|site| (source.line_of(site.1.start), site)).collect();
        Self { source, sites, edits }
    }

    /// The proof of each method's finding, by the method's name.
    fn prove(&self, author: Option<Box<Author>>) -> Proofs {
        let Self { source, sites, edits } = self;
        let file = Arc::new(restitch_syntax::lower(Arc::new(source.clone())).unwrap());
        let findings = Vec::from_iter(sites.values().map(|&(kind, range)| Finding {
            kind,
            rule: String::new(),
            location: Location::new(source, range),
            scope: file.scope_name(range),
            subject: String::new(),
            message: String::new(),
            trace: Vec::new(),
            fingerprint: String::new(),
            origin: Origin::Builtin,
            hotspot: None,
            confidence: 1.0,
            signs: Vec::new(),
        }));
        let fixes = Vec::from_iter(sites.keys().map(|&line| {
            let own = edits.iter().filter(|edit| source.line_of(edit.range.start) == line);
            Fix::new("", Safety::Review, Generator::User, own.cloned().collect()).ok()
        }));
        let cases = findings.iter().zip(&fixes);
        let cases =
            Vec::from_iter(cases.map(|(it, fix)| Case { fix: fix.as_ref(), findings: vec![it] }));

        let project = restitch_testkit::project(&[(source.path(), source.text())]);
        let mut validator =
            Validator::new(project.path(), Options { level: Level::Build, ..Options::default() });
        let mut prover = Prover::new(|_| false).unwrap();
        prover.author = author;
        let proofs = prover.prove(&[&file], &mut validator, &cases).unwrap();
        let names = findings.iter().map(|it| it.scope.split_once('.').unwrap().1.to_lowercase());
        Proofs(names.zip(proofs).collect())
    }
}

#[derive(Debug)]
struct Proofs(BTreeMap<String, Proof>);

impl Proofs {
    /// The method has a witness that says `words`, and its patch is not rejected.
    #[track_caller]
    fn shows(&self, method: &str, check: Check, words: &str) {
        let proof = &self.0[method];
        let fits =
            proof.witnesses.iter().any(|(_, it)| it.check == check && it.words.contains(words));
        assert!(fits && proof.rejection.is_none(), "{method}: {proof:#?}");
    }

    #[track_caller]
    fn shows_nothing(&self, method: &str) {
        let proof = &self.0[method];
        assert!(proof.witnesses.is_empty() && proof.rejection.is_none(), "{method}: {proof:#?}");
    }

    #[track_caller]
    fn rejects(&self, method: &str, words: &str) {
        let proof = &self.0[method];
        assert!(
            proof.rejection.as_ref().is_some_and(|it| it.contains(words)),
            "{method}: {proof:#?}"
        );
    }

    #[track_caller]
    fn notes(&self, method: &str, words: &str) {
        let proof = &self.0[method];
        let fits = proof.notes.iter().any(|note| note.contains(words));
        assert!(fits && proof.rejection.is_none(), "{method}: {proof:#?}");
    }
}
