//! One pull request, from `feature` into `main` of a real git repository, served as each forge's
//! documentation says, refusals included. It shares no code with the client that it tests.

mod azure;
mod github;
mod gitlab;
pub mod markdown;
mod repository;
mod state;

use std::sync::{Arc, Mutex, MutexGuard};

pub use repository::Repository;
use restitch_testkit::TempDir;
use restitch_testkit::http::{Mock, Request, Response};
use serde_json::json;
pub use state::{Anchor, Comment, Opened, State};

pub const TOKEN: &str = "the-secret-token";
const NUMBER: u64 = 7;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    Azure,
    GitLab,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::GitHub, Self::Azure, Self::GitLab];
}

/// What a forge does with the line breaks inside a suggestion. None of them documents it.
#[derive(Debug, Clone, Copy)]
pub enum Endings {
    AsPosted,
    AsInTheFile,
}

pub struct MockForge {
    kind: Kind,
    server: Mock,
    state: Arc<Mutex<State>>,
    job_folder: TempDir,
}

impl MockForge {
    pub fn start(kind: Kind, repository: &Repository) -> Self {
        let state = Arc::new(Mutex::new(State::new(repository.clone())));
        let shared = Arc::clone(&state);
        let server = Mock::start(move |request| {
            let mut state = shared.lock().unwrap();
            let scripted = state.interfere.as_mut().and_then(|interfere| interfere(request));
            scripted.unwrap_or_else(|| match kind {
                Kind::GitHub => github::answer(&mut state, request),
                Kind::Azure => azure::answer(&mut state, request),
                Kind::GitLab => gitlab::answer(&mut state, request),
            })
        });
        Self { kind, server, state, job_folder: restitch_testkit::project(&[]) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn comments(&self) -> Vec<Comment> {
        self.state().comments.clone()
    }

    /// The comment on no line.
    pub fn summary(&self) -> String {
        self.comments().into_iter().find(|it| it.anchor.is_none()).expect("a summary").body
    }

    pub fn requests(&self) -> Vec<Request> {
        self.server.requests()
    }

    pub fn writes(&self) -> usize {
        self.requests().iter().filter(|request| request.method != "GET").count()
    }

    /// Lets `interfere` answer any request in the forge's place.
    pub fn interfere(&self, interfere: impl FnMut(&Request) -> Option<Response> + Send + 'static) {
        self.state().interfere = Some(Box::new(interfere));
    }

    /// The variables of a CI job for the pull request as it is now.
    pub fn variables(&self) -> Vec<(String, String)> {
        let state = self.state();
        let (head, base) = (state.head(), state.repository.commit_of("main"));
        let (url, number) = (self.server.url(), NUMBER.to_string());
        let in_job = |name: &str| self.job_folder.path().join(name).display().to_string();
        let source = if state.is_fork { "guest/shop" } else { "acme/shop" };
        let event = json!({"pull_request": {
            "number": NUMBER,
            "head": {"sha": head, "repo": {"full_name": source}},
            "base": {"sha": base},
        }});
        std::fs::write(in_job("event.json"), event.to_string()).unwrap();
        let pairs: &[(&str, &str)] = match self.kind {
            Kind::GitHub => &[
                ("GITHUB_ACTIONS", "true"),
                ("GITHUB_API_URL", &url),
                ("GITHUB_REPOSITORY", "acme/shop"),
                ("GITHUB_EVENT_PATH", &in_job("event.json")),
                ("GITHUB_STEP_SUMMARY", &in_job("summary.md")),
                ("GITHUB_TOKEN", TOKEN),
            ],
            Kind::Azure => &[
                ("TF_BUILD", "True"),
                ("AGENT_TEMPDIRECTORY", &in_job("")),
                ("SYSTEM_COLLECTIONURI", &format!("{url}/acme/")),
                ("SYSTEM_TEAMPROJECT", "Web Shop"),
                ("BUILD_REPOSITORY_ID", "shop"),
                ("BUILD_REPOSITORY_PROVIDER", "TfsGit"),
                ("SYSTEM_PULLREQUEST_PULLREQUESTID", &number),
                ("SYSTEM_PULLREQUEST_SOURCECOMMITID", &head),
                ("SYSTEM_PULLREQUEST_TARGETBRANCH", "refs/heads/main"),
                ("SYSTEM_PULLREQUEST_ISFORK", if state.is_fork { "True" } else { "False" }),
                ("SYSTEM_ACCESSTOKEN", TOKEN),
            ],
            Kind::GitLab => &[
                ("GITLAB_CI", "true"),
                ("CI_API_V4_URL", &format!("{url}/api/v4")),
                ("CI_MERGE_REQUEST_PROJECT_ID", "42"),
                ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", if state.is_fork { "43" } else { "42" }),
                ("CI_MERGE_REQUEST_IID", &number),
                ("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", ""),
                ("CI_COMMIT_SHA", &head),
                ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &state.merge_base()),
                ("GITLAB_TOKEN", TOKEN),
            ],
        };
        pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// What a job wrote for its summary page.
    pub fn job_summary(&self) -> String {
        let files = std::fs::read_dir(self.job_folder.path()).unwrap().map(|it| it.unwrap().path());
        let pages = files.filter(|path| path.extension().is_some_and(|it| it == "md"));
        pages.map(|path| std::fs::read_to_string(path).unwrap()).collect()
    }

    /// The file that accepting the suggestion of `comment` gives, if it has one.
    pub fn accept(&self, comment: &Comment, endings: Endings) -> Option<Vec<u8>> {
        let (anchor, (info, text)) =
            (comment.anchor.as_ref()?, markdown::suggestion(&comment.body)?);
        let file = self.state().repository.read(&anchor.commit, &anchor.path)?;
        let file = String::from_utf8_lossy(&file);
        let lines: Vec<_> = file.split_inclusive('\n').collect();
        let text = match endings {
            Endings::AsInTheFile if lines[0].ends_with("\r\n") => {
                text.replace("\r\n", "\n").replace('\n', "\r\n")
            }
            Endings::AsInTheFile => text.replace("\r\n", "\n"),
            Endings::AsPosted => text,
        };
        let without_break = match endings {
            Endings::AsPosted => text.strip_suffix('\n'),
            Endings::AsInTheFile => text.strip_suffix("\r\n").or(text.strip_suffix('\n')),
        };
        let without_break = without_break.unwrap_or_default();
        let patched = match self.kind {
            Kind::GitHub if github::spans_deletion(&self.state(), anchor) => None,
            Kind::GitHub => github::accept(&lines, anchor, &info, &text),
            Kind::Azure => azure::accept(&lines, anchor, &info, without_break),
            Kind::GitLab => gitlab::accept(&lines, anchor, &info, without_break),
        };
        Some(patched?.into_bytes())
    }
}
