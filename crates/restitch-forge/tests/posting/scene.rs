//! A pull request on a mock, and reviews of it that are written without any analysis.

use std::cell::RefCell;
use std::time::Duration;

use restitch_core::diff::edits_between;
use restitch_core::{Check, Evidence, Fix, Generator, Safety, SourceFile};
use restitch_forge::{
    ForgeError, Introduced, Note, Outcome, Patch, PostOptions, Posted, PullRequest, Review,
    ReviewedFile,
};
use restitch_mock_forge::{Comment, Kind, MockForge, Repository};

pub(crate) const FILE: &str = "src/Größe 1/A.java";

pub(crate) struct Scene {
    pub(crate) repository: Repository,
    pub(crate) forge: MockForge,
    pub(crate) variables: RefCell<Vec<(&'static str, &'static str)>>,
    pub(crate) waits: RefCell<Vec<Duration>>,
    pub(crate) open_requests: bool,
}

/// `count` lines, of which those in `changed` differ from the base's.
pub(crate) fn lines(count: usize, changed: &[usize]) -> String {
    let line = |n| format!("{} {n};\n", if changed.contains(&n) { "new" } else { "line" });
    (1..=count).map(line).collect()
}

impl Scene {
    /// The branch changes lines 10 and 30 of forty, so the diff shows 7 to 13 and 27 to 33.
    pub(crate) fn usual(kind: Kind) -> Self {
        Self::new(kind, &[(FILE, &lines(40, &[]))], &[(FILE, &lines(40, &[10, 30]))])
    }

    pub(crate) fn new(kind: Kind, base: &[(&str, &str)], changed: &[(&str, &str)]) -> Self {
        let repository = Repository::with_branch(base, changed);
        let forge = MockForge::start(kind, &repository);
        Self {
            repository,
            forge,
            variables: RefCell::default(),
            waits: RefCell::default(),
            open_requests: false,
        }
    }

    pub(crate) fn review(&self) -> Review {
        Review {
            version: Review::VERSION,
            selection: String::new(),
            base: self.repository.commit_of("main"),
            head: self.repository.commit_of("feature"),
            introduced: Vec::new(),
            fixed: Vec::new(),
            preexisting: 0,
            skipped: Vec::new(),
            notices: Vec::new(),
            patches: Vec::new(),
            files: Default::default(),
        }
    }

    /// A review with one finding, on line 10, whose patch makes the `replacements`.
    pub(crate) fn review_replacing(&self, replacements: &[(&str, &str)]) -> (Review, Vec<u8>) {
        let mut review = self.review();
        self.add_finding(&mut review, FILE, 10);
        let patched = self.add_patch(&mut review, FILE, replacements);
        (review, patched)
    }

    pub(crate) fn usual_review(&self) -> Review {
        self.review_replacing(&[("new 10;", "guarded 10;")]).0
    }

    pub(crate) fn add_finding(&self, review: &mut Review, path: &str, line: u32) {
        self.add_file(review, path);
        let note = |message: &str| Note { file: path.into(), line, message: message.into() };
        review.introduced.push(Introduced {
            fingerprint: format!("{path} {line}"),
            rule: "null-dereference".into(),
            site: note(&format!("`name{line}` may be null")),
            trace: vec![note("`get` may return null")],
            patches: Vec::new(),
            declined: None,
        });
    }

    /// Gives the last finding a patch, and returns the patched file.
    pub(crate) fn add_patch(
        &self,
        review: &mut Review,
        path: &str,
        replacements: &[(&str, &str)],
    ) -> Vec<u8> {
        let source = self.add_file(review, path);
        let replace = |text: String, (old, new): &(&str, &str)| text.replacen(old, new, 1);
        let text = replacements.iter().fold(source.text().to_owned(), replace);
        let fix =
            Fix::new("Guard it", Safety::Safe, Generator::Rewrite, edits_between(&source, &text));
        let evidence =
            Evidence { analysis: Check::Passed, build: Check::Passed, ..Evidence::default() };
        review.introduced.last_mut().unwrap().patches.push(review.patches.len());
        review.patches.push(Patch::new(&fix.unwrap(), evidence, &str::to_owned));
        source.with_text(text).encode().unwrap()
    }

    pub(crate) fn add_file(&self, review: &mut Review, path: &str) -> SourceFile {
        let source =
            SourceFile::decode(path, &self.repository.read("feature", path).unwrap()).unwrap();
        let mut file = ReviewedFile::new(&source).unwrap();
        file.diff = self.repository.git(&["diff", "main...feature", "--", path]);
        review.files.insert(path.to_owned(), file);
        source
    }

    pub(crate) fn request(&self) -> PullRequest {
        let (job, own) = (self.forge.variables(), self.variables.borrow());
        let own = |name: &str| own.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        let of_job = |name: &str| job.iter().find(|it| it.0 == name).map(|it| it.1.clone());
        PullRequest::detect(&|name| own(name).or_else(|| of_job(name))).unwrap()
    }

    pub(crate) fn set_token(&self, token: &'static str) {
        let names = ["GITHUB_TOKEN", "SYSTEM_ACCESSTOKEN", "GITLAB_TOKEN"];
        self.variables.replace(names.map(|name| (name, token)).into());
    }

    pub(crate) fn try_post(&self, review: &Review) -> Result<Outcome, ForgeError> {
        let wait = |time| self.waits.borrow_mut().push(time);
        let options = PostOptions { open_requests: self.open_requests, wait: &wait };
        restitch_forge::post(&self.request(), review, &options)
    }

    pub(crate) fn post(&self, review: &Review) -> Posted {
        match self.try_post(review) {
            Ok(Outcome::Posted(posted)) => posted,
            other => panic!("not posted: {other:?}"),
        }
    }

    pub(crate) fn on_lines(&self) -> Vec<Comment> {
        self.forge.comments().into_iter().filter(|comment| comment.anchor.is_some()).collect()
    }
}
