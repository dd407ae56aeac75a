use std::time::{Duration, SystemTime, UNIX_EPOCH};

use restitch_forge::{ForgeError, Outcome, log};
use restitch_mock_forge::{Kind, TOKEN, markdown};
use restitch_testkit::http::{Mock, Response};

use crate::scene::{FILE, Scene};

/// Answers the first `times` requests of `method` with `response`.
fn interfere(
    scene: &Scene,
    method: &'static str,
    mut times: u32,
    response: impl Fn() -> Response + Send + 'static,
) {
    scene.forge.interfere(move |request| {
        times = times.checked_sub(1).filter(|_| request.method == method)?;
        Some(response())
    });
}

fn in_seconds(seconds: u64) -> String {
    (SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + seconds).to_string()
}

#[test]
fn a_wrong_or_missing_token_is_named_as_the_cause() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        scene.set_token("expired");
        let error = scene.try_post(&scene.usual_review()).unwrap_err();
        assert!(matches!(error, ForgeError::BadToken { .. }), "{error}");
        scene.set_token("");
        let error = scene.try_post(&scene.usual_review()).unwrap_err();
        assert!(error.to_string().contains("there is no token"), "{error}");
    }
}

#[test]
fn azure_takes_a_personal_token_too() {
    let scene = Scene::usual(Kind::Azure);
    scene.variables.replace(vec![("SYSTEM_ACCESSTOKEN", ""), ("AZURE_DEVOPS_TOKEN", TOKEN)]);
    assert_eq!(scene.post(&scene.usual_review()).comments, 1);
}

#[test]
fn a_read_only_token_is_tried_once_and_the_log_takes_the_review() {
    let annotations = [
        "::warning file=src/Größe 1/A.java,line=10,title=null-dereference::`name10` may be null",
        "##vso[task.logissue type=warning;sourcepath=src/Größe 1/A.java;linenumber=10;code=null-dereference]`name10` may be null",
        "src/Größe 1/A.java:10: warning: `name10` may be null [null-dereference]",
    ];
    for (kind, annotation) in Kind::ALL.into_iter().zip(annotations) {
        let scene = Scene::usual(kind);
        let review = scene.usual_review();
        scene.forge.state().may_write = false;
        assert!(matches!(scene.try_post(&review), Ok(Outcome::ReadOnly(_))));
        assert_eq!((scene.forge.writes(), scene.forge.comments()), (1, vec![]));

        scene.forge.state().is_fork = true;
        scene.set_token("");
        assert!(matches!(scene.try_post(&review), Ok(Outcome::ReadOnly(_))));

        let mut lines = Vec::new();
        log::annotate(&scene.request().runner, &review, &mut lines).unwrap();
        assert_eq!(String::from_utf8(lines).unwrap().lines().next(), Some(annotation));
        assert_eq!(scene.forge.job_summary().contains("+guarded 10;"), kind != Kind::GitLab);
    }
}

#[test]
fn a_refused_comment_moves_to_the_summary_and_the_others_are_posted() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        let mut review = scene.usual_review();
        scene.add_finding(&mut review, FILE, 30);
        scene.forge.interfere(|request| {
            let refusal =
                r#"{"message": "Unprocessable", "errors": ["Line could not be resolved"]}"#;
            request.body.to_string().contains("```suggestion").then(|| Response::new(422, refusal))
        });
        let posted = scene.post(&review);
        assert_eq!(posted.comments, 1);
        assert!(posted.warnings[0].contains("Line could not be resolved"));
        assert!(scene.forge.summary().contains("+guarded 10;"));
    }
}

#[test]
fn a_file_whose_diff_the_forge_does_not_show_is_reviewed_in_the_summary() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        scene.forge.state().collapsed.push(FILE.into());
        assert_eq!(scene.post(&scene.usual_review()).comments, 0);
        assert_eq!(markdown::blocks(&scene.forge.summary()).len(), 1);
    }
}

#[test]
fn rate_limits_are_waited_out() {
    type Limit = fn() -> Response;
    let limits: [(Kind, Limit, _); 5] = [
        (Kind::GitHub, || Response::new(403, "{}").header("retry-after", "7"), 7..=7),
        (Kind::GitHub, || Response::new(403, r#"{"message": "a secondary rate limit"}"#), 60..=60),
        (
            Kind::GitHub,
            || {
                Response::new(403, "{}")
                    .header("x-ratelimit-remaining", "0")
                    .header("x-ratelimit-reset", &in_seconds(300))
            },
            200..=301,
        ),
        (
            Kind::GitLab,
            || Response::new(429, "Retry later").header("ratelimit-reset", &in_seconds(300)),
            200..=301,
        ),
        (Kind::Azure, || Response::new(429, "{}").header("retry-after", "3"), 3..=3),
    ];
    for (kind, limit, seconds) in limits {
        let scene = Scene::usual(kind);
        interfere(&scene, "POST", 1, limit);
        assert_eq!(scene.post(&scene.usual_review()).comments, 1);
        let [wait] = scene.waits.borrow()[..] else { panic!("one wait") };
        assert!(seconds.contains(&wait.as_secs()), "{wait:?}");
    }
}

#[test]
fn a_limit_that_does_not_lift_ends_the_run() {
    let scene = Scene::usual(Kind::GitHub);
    interfere(&scene, "GET", 1, || Response::new(429, "{}").header("retry-after", "3000"));
    assert!(matches!(scene.try_post(&scene.review()), Err(ForgeError::RateLimited { .. })));
    interfere(&scene, "GET", 9, || Response::new(429, "{}"));
    assert!(matches!(scene.try_post(&scene.review()), Err(ForgeError::RateLimited { .. })));
    assert_eq!(*scene.waits.borrow(), [60, 120, 240].map(Duration::from_secs));
}

#[test]
fn a_failed_read_is_repeated_and_a_failed_post_is_not() {
    let scene = Scene::usual(Kind::GitHub);
    interfere(&scene, "POST", 1, || {
        Response::new(502, format!(r#"{{"message": "lost {TOKEN}"}}"#))
    });
    let error = scene.try_post(&scene.usual_review()).unwrap_err().to_string();
    assert!(error.ends_with("/reviews was refused with status 502: lost ***"), "{error}");
    assert_eq!(scene.forge.writes(), 1);
    interfere(&scene, "GET", 2, || Response::new(503, "<html>"));
    assert_eq!(scene.post(&scene.usual_review()).comments, 1);
}

#[test]
fn the_token_follows_no_link_or_redirect_to_another_server() {
    let (scene, other) = (Scene::usual(Kind::GitHub), Mock::start(|_| Response::new(200, "[]")));
    let (link, location) = (format!("<{}/page>; rel=\"next\"", other.url()), other.url());
    scene.forge.interfere(move |request| {
        request.path.contains("/files").then(|| Response::new(200, "[]").header("link", &link))
    });
    assert!(scene.try_post(&scene.review()).unwrap_err().to_string().contains("another server"));
    interfere(&scene, "GET", 1, move || Response::new(302, "").header("location", &location));
    assert!(matches!(scene.try_post(&scene.review()), Err(ForgeError::BadToken { .. })));
    assert_eq!(other.requests().len(), 0);
}
