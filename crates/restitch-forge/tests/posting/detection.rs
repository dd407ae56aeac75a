use restitch_forge::{CiError, Forge, PullRequest};
use restitch_mock_forge::{Kind, TOKEN};

use crate::scene::Scene;

const COMMITS: [&str; 2] =
    ["1111111111111111111111111111111111111111", "2222222222222222222222222222222222222222"];

fn detect(variables: &[(&str, &str)]) -> Result<PullRequest, CiError> {
    PullRequest::detect(&|name| variables.iter().find(|it| it.0 == name).map(|it| it.1.into()))
}

#[test]
fn each_service_names_the_head_and_the_base() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        let request = scene.request();
        let base = if kind == Kind::Azure {
            "origin/main".into()
        } else {
            scene.repository.commit_of("main")
        };
        assert!(!format!("{request:?}").contains(TOKEN));
        assert_eq!((request.number, request.is_fork, request.base), (7, false, Some(base)));
        assert_eq!(request.head, scene.repository.commit_of("feature"));
    }
}

#[test]
fn a_merged_results_pipeline_is_reviewed_at_the_source_commit() {
    let scene = Scene::usual(Kind::GitLab);
    let names = ["CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", "CI_MERGE_REQUEST_TARGET_BRANCH_SHA"];
    scene.variables.replace(names.into_iter().zip(COMMITS).collect());
    let request = scene.request();
    assert_eq!([request.head, request.base.unwrap()], COMMITS);
}

#[test]
fn azure_pipelines_may_build_a_github_repository() {
    let request = detect(&[
        ("TF_BUILD", "True"),
        ("BUILD_REPOSITORY_PROVIDER", "GitHub"),
        ("BUILD_REPOSITORY_ID", "acme/shop"),
        ("SYSTEM_PULLREQUEST_PULLREQUESTID", "918273645"),
        ("SYSTEM_PULLREQUEST_PULLREQUESTNUMBER", "12"),
        ("SYSTEM_PULLREQUEST_SOURCECOMMITID", COMMITS[0]),
    ]);
    let request = request.unwrap();
    assert_eq!((request.forge, request.number), (Forge::GitHub, 12));
}

#[test]
fn a_job_with_no_pull_request_is_told_how_to_get_one() {
    let folder = restitch_testkit::project(&[("event.json", r#"{"ref": "refs/heads/main"}"#)]);
    let event = folder.path().join("event.json").display().to_string();
    let cases: [(&[_], _); 4] = [
        (&[], "not a job"),
        (&[("GITHUB_ACTIONS", "true"), ("GITHUB_EVENT_PATH", &event)], "on: pull_request"),
        (&[("TF_BUILD", "True")], "build validation"),
        (&[("GITLAB_CI", "true")], "merge_request_event"),
    ];
    for (variables, advice) in cases {
        assert!(detect(variables).unwrap_err().to_string().contains(advice));
    }
}
