//! Which pull request a job runs for, from the variables of its CI service.

use std::path::PathBuf;
use std::{fmt, fs};

use serde_json::Value;

use crate::api::encode;
use crate::review::is_commit;

/// Reads one environment variable.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Debug, thiserror::Error)]
pub enum CiError {
    #[error("this is not a job of GitHub Actions, Azure Pipelines or GitLab CI")]
    NoRunner,
    #[error("this job does not run for a pull request: {0}")]
    NoPullRequest(&'static str),
    #[error("the CI variable {0} is missing or malformed")]
    Variable(&'static str),
    #[error("cannot read the pull request from {path} (GITHUB_EVENT_PATH): {cause}")]
    Event { path: String, cause: String },
    #[error("repositories of the provider {0} are not supported; use TfsGit or GitHub")]
    Provider(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Forge {
    GitHub,
    AzureDevOps,
    GitLab,
}

/// The service that runs the job and reads its log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Runner {
    GitHubActions { summary_file: Option<PathBuf> },
    AzurePipelines { temporary_folder: Option<PathBuf> },
    GitLabCi,
}

#[derive(Debug, Clone)]
pub struct PullRequest {
    pub runner: Runner,
    pub forge: Forge,
    pub number: u64,
    /// The branch's own last commit. The checkout is often a merge of it into the base.
    pub head: String,
    /// A revision of the branch that it is to be merged into.
    pub base: Option<String>,
    pub is_fork: bool,
    /// The root of the service's API.
    pub(crate) api: String,
    /// The repository's way from there, already encoded.
    pub(crate) repository: String,
    pub(crate) token: Option<Token>,
}

#[derive(Clone)]
pub(crate) enum Token {
    /// Azure DevOps takes a person's token in another way than a job's.
    Personal(String),
    Job(String),
}

impl Runner {
    /// The CI service that runs this process.
    pub fn current() -> Option<Self> {
        Self::detect(&|name| std::env::var(name).ok())
    }

    pub fn detect(variables: Variables) -> Option<Self> {
        let get = |name| Job(variables).optional(name);
        if get("GITHUB_ACTIONS").is_some() {
            Some(Self::GitHubActions { summary_file: get("GITHUB_STEP_SUMMARY").map(Into::into) })
        } else if get("TF_BUILD").or_else(|| get("SYSTEM_COLLECTIONURI")).is_some() {
            let temporary_folder = get("AGENT_TEMPDIRECTORY").map(Into::into);
            Some(Self::AzurePipelines { temporary_folder })
        } else {
            get("GITLAB_CI").or_else(|| get("CI_API_V4_URL")).map(|_| Self::GitLabCi)
        }
    }

    /// The setting that gives a job the whole history.
    pub fn full_clone_setting(&self) -> &'static str {
        match self {
            Self::GitHubActions { .. } => "`fetch-depth: 0` on actions/checkout",
            Self::AzurePipelines { .. } => "`fetchDepth: 0` on the checkout step",
            Self::GitLabCi => "the variable `GIT_DEPTH: 0`",
        }
    }
}

impl PullRequest {
    pub fn detect(variables: Variables) -> Result<Self, CiError> {
        let job = Job(variables);
        match Runner::detect(variables).ok_or(CiError::NoRunner)? {
            runner @ Runner::GitHubActions { .. } => job.on_github_actions(runner),
            runner @ Runner::AzurePipelines { .. } => job.on_azure_pipelines(runner),
            runner @ Runner::GitLabCi => job.on_gitlab_ci(runner),
        }
    }
}

struct Job<'a>(Variables<'a>);

impl Job<'_> {
    fn on_github_actions(&self, runner: Runner) -> Result<PullRequest, CiError> {
        let path = self.required("GITHUB_EVENT_PATH")?;
        let unusable = |cause: String| CiError::Event { path: path.clone(), cause };
        let event = fs::read(&path).map_err(|error| unusable(error.to_string()))?;
        let event: Value = serde_json::from_slice(&event).map_err(|e| unusable(e.to_string()))?;
        let request = &event["pull_request"];
        let number = request["number"].as_u64();
        let number = number.ok_or(CiError::NoPullRequest("trigger it with `on: pull_request`"))?;
        let commit = |side: &str| request[side]["sha"].as_str().filter(|sha| is_commit(sha));
        let repository = self.required("GITHUB_REPOSITORY")?;
        // The repository of a deleted fork is null.
        let source = request["head"].get("repo").map(|source| source["full_name"].as_str());
        Ok(PullRequest {
            runner,
            forge: Forge::GitHub,
            number,
            head: commit("head").ok_or_else(|| unusable("it has no head commit".into()))?.into(),
            base: commit("base").map(Into::into).or_else(|| self.branch("GITHUB_BASE_REF")),
            is_fork: source.is_some_and(|name| name != Some(&repository)),
            api: self.address("GITHUB_API_URL")?,
            repository: github_repository(&repository),
            token: self.github_token(),
        })
    }

    fn on_azure_pipelines(&self, runner: Runner) -> Result<PullRequest, CiError> {
        let advice = "add the pipeline to the target branch's build validation policy";
        let number = |name| self.number(name).ok_or(CiError::NoPullRequest(advice));
        let provider = self.optional("BUILD_REPOSITORY_PROVIDER");
        let (forge, number, api, repository, token) = match provider.as_deref() {
            None | Some("TfsGit") => {
                let number = number("SYSTEM_PULLREQUEST_PULLREQUESTID")?;
                let project = encode(&self.required("SYSTEM_TEAMPROJECT")?);
                let id = encode(&self.required("BUILD_REPOSITORY_ID")?);
                let token = (self.optional("AZURE_DEVOPS_TOKEN").map(Token::Personal))
                    .or_else(|| self.optional("SYSTEM_ACCESSTOKEN").map(Token::Job));
                let repository = format!("/{project}/_apis/git/repositories/{id}");
                (
                    Forge::AzureDevOps,
                    number,
                    self.address("SYSTEM_COLLECTIONURI")?,
                    repository,
                    token,
                )
            }
            Some(provider @ ("GitHub" | "GitHubEnterprise")) => {
                let number = number("SYSTEM_PULLREQUEST_PULLREQUESTNUMBER")?;
                let api = match self.optional("GITHUB_API_URL") {
                    None if provider == "GitHub" => "https://api.github.com".to_owned(),
                    _ => self.address("GITHUB_API_URL")?,
                };
                let repository = github_repository(&self.required("BUILD_REPOSITORY_ID")?);
                (Forge::GitHub, number, api, repository, self.github_token())
            }
            Some(other) => return Err(CiError::Provider(other.to_owned())),
        };
        let head = self.commit("SYSTEM_PULLREQUEST_SOURCECOMMITID")?;
        let base = self.branch("SYSTEM_PULLREQUEST_TARGETBRANCH");
        let is_fork = self.optional("SYSTEM_PULLREQUEST_ISFORK");
        let is_fork = is_fork.is_some_and(|value| value.eq_ignore_ascii_case("true"));
        Ok(PullRequest { runner, forge, number, head, base, is_fork, api, repository, token })
    }

    fn on_gitlab_ci(&self, runner: Runner) -> Result<PullRequest, CiError> {
        let advice = "give it the rule `if: $CI_PIPELINE_SOURCE == \"merge_request_event\"`";
        let number = self.number("CI_MERGE_REQUEST_IID").ok_or(CiError::NoPullRequest(advice))?;
        let project = self.required("CI_MERGE_REQUEST_PROJECT_ID")?;
        let source = self.optional("CI_MERGE_REQUEST_SOURCE_PROJECT_ID");
        let head = self.commit("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA");
        let base = self.commit("CI_MERGE_REQUEST_TARGET_BRANCH_SHA");
        Ok(PullRequest {
            runner,
            forge: Forge::GitLab,
            number,
            head: head.or_else(|_| self.commit("CI_COMMIT_SHA"))?,
            base: base.or_else(|_| self.commit("CI_MERGE_REQUEST_DIFF_BASE_SHA")).ok(),
            is_fork: source.is_some_and(|source| source != project),
            api: self.address("CI_API_V4_URL")?,
            repository: format!("/projects/{}", encode(&project)),
            token: self.optional("GITLAB_TOKEN").map(Token::Personal),
        })
    }

    fn github_token(&self) -> Option<Token> {
        self.optional("GITHUB_TOKEN").or_else(|| self.optional("GH_TOKEN")).map(Token::Job)
    }

    /// Azure Pipelines leaves `$(NAME)` in place of a secret that it withholds.
    fn optional(&self, name: &str) -> Option<String> {
        let value = self.0(name)?.trim().to_owned();
        (!value.is_empty() && !value.starts_with("$(")).then_some(value)
    }

    fn required(&self, name: &'static str) -> Result<String, CiError> {
        self.optional(name).ok_or(CiError::Variable(name))
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.optional(name)?.parse().ok()
    }

    fn commit(&self, name: &'static str) -> Result<String, CiError> {
        self.optional(name).filter(|value| is_commit(value)).ok_or(CiError::Variable(name))
    }

    fn branch(&self, name: &str) -> Option<String> {
        let branch = self.optional(name)?;
        Some(format!("origin/{}", branch.strip_prefix("refs/heads/").unwrap_or(&branch)))
    }

    fn address(&self, name: &'static str) -> Result<String, CiError> {
        let is_web = |url: &String| url.starts_with("https://") || url.starts_with("http://");
        let url = self.optional(name).filter(is_web).ok_or(CiError::Variable(name))?;
        Ok(url.trim_end_matches('/').replace(' ', "%20"))
    }
}

fn github_repository(name: &str) -> String {
    name.split('/').fold("/repos".to_owned(), |path, part| format!("{path}/{}", encode(part)))
}

impl Token {
    pub(crate) fn secret(&self) -> &str {
        let (Self::Personal(secret) | Self::Job(secret)) = self;
        secret
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

impl Forge {
    pub(crate) fn token_advice(self) -> &'static str {
        match self {
            Self::GitHub => {
                "set GITHUB_TOKEN to a token with `pull-requests: write`, \
                             and `contents: write` for --open-pr"
            }
            Self::AzureDevOps => {
                "set SYSTEM_ACCESSTOKEN to $(System.AccessToken), and let the \
                                  build service contribute to pull requests"
            }
            Self::GitLab => {
                "set GITLAB_TOKEN to an access token with the `api` scope and the \
                             Developer role; CI_JOB_TOKEN cannot post"
            }
        }
    }

    /// How a comment links to a pull request of the same repository.
    pub(crate) fn reference(self, number: u64) -> String {
        format!("{}{number}", if self == Self::GitHub { '#' } else { '!' })
    }
}

impl fmt::Display for PullRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.forge {
            Forge::GitHub => "GitHub pull request",
            Forge::AzureDevOps => "Azure DevOps pull request",
            Forge::GitLab => "GitLab merge request",
        };
        write!(f, "{name} {}", self.forge.reference(self.number))
    }
}
