use restitch_forge::Outcome;
use restitch_mock_forge::{Comment, Kind, markdown};

use crate::scene::{FILE, Scene, lines};

#[test]
fn a_second_run_writes_nothing_however_many_pages_there_are() {
    for kind in Kind::ALL {
        let others = [("A.cs", "a\n"), ("B.cs", "b\n"), (FILE, &*lines(40, &[10, 30]))];
        let scene = Scene::new(kind, &[(FILE, &lines(40, &[]))], &others);
        scene.forge.state().page_size = 2;
        let mut review = scene.usual_review();
        [11, 12, 20, 30, 31]
            .into_iter()
            .for_each(|line| scene.add_finding(&mut review, FILE, line));
        assert_eq!(scene.post(&review).comments, 5);
        let writes = scene.forge.writes();
        assert_eq!(scene.post(&review).comments, 0);
        assert_eq!(scene.forge.writes(), writes, "{kind:?}");
    }
}

#[test]
fn what_was_fixed_is_marked_once_and_comes_back_as_new() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        scene.post(&scene.usual_review());
        scene.repository.commit(&[("README", "pushed")]);
        assert_eq!(scene.post(&scene.review()).marked_fixed, 1);
        let [comment] = &scene.on_lines()[..] else { panic!("one comment") };
        assert!(
            comment.body.contains("**Fixed:**") && comment.body.contains("`name10` may be null")
        );
        assert_eq!(markdown::suggestion(&comment.body), None);
        assert_eq!(comment.is_resolved, kind != Kind::GitHub);
        assert!(scene.forge.summary().contains("introduces 0 findings"));

        assert_eq!(scene.post(&scene.review()).marked_fixed, 0);
        assert_eq!(scene.post(&scene.usual_review()).comments, 1);
    }
}

#[test]
fn a_finding_that_was_not_looked_for_is_not_called_fixed() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        scene.post(&scene.usual_review());
        let (mut unparsed, mut other_job) = (scene.review(), scene.review());
        unparsed.skipped.push(FILE.into());
        other_job.selection = "--kind leak".into();
        assert_eq!([unparsed, other_job].map(|it| scene.post(&it).marked_fixed), [0, 0]);
    }
}

#[test]
fn a_patch_that_replaces_a_stale_suggestion_is_in_the_summary() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        scene.post(&scene.usual_review());
        let (review, _) = scene.review_replacing(&[("new 10;", "better 10;")]);
        assert_eq!(scene.post(&review).comments, 0);
        assert!(scene.forge.summary().contains("+better 10;"));
    }
}

#[test]
fn a_copied_marker_silences_nothing() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        scene.post(&scene.usual_review());
        let copies =
            scene.forge.comments().into_iter().map(|it| Comment { is_foreign: true, ..it });
        scene.forge.state().comments = copies.collect();
        assert_eq!(scene.post(&scene.usual_review()).comments, 1);
    }
}

#[test]
fn a_clean_branch_and_a_late_run_post_nothing() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        scene.post(&scene.review());
        let (request, review) = (scene.request(), scene.usual_review());
        scene.repository.commit(&[("README", "pushed")]);
        let options = restitch_forge::PostOptions { open_requests: true, wait: &drop };
        let outcome = restitch_forge::post(&request, &review, &options);
        assert!(matches!(outcome, Ok(Outcome::Outdated { .. })), "{outcome:?}");
        assert_eq!(scene.forge.writes(), 0);
    }
}

#[test]
fn a_flood_of_findings_stays_within_the_limits() {
    let scene = Scene::new(Kind::GitHub, &[], &[(FILE, &lines(200, &[]))]);
    let mut review = scene.review();
    scene.add_finding(&mut review, FILE, 1);
    review.introduced[0].site.message = "long ".repeat(500);
    for line in 2..=200 {
        let mut finding = review.introduced[0].clone();
        (finding.site.line, finding.fingerprint) = (line, line.to_string());
        review.introduced.push(finding);
    }
    assert_eq!([(); 2].map(|()| scene.post(&review).comments), [30, 0]);
    assert!(scene.forge.summary().contains("findings more"));
}
