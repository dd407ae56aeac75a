use restitch_mock_forge::Kind;

use crate::scene::{FILE, Scene, lines};

fn opening(kind: Kind) -> Scene {
    let base = [(FILE, &*lines(40, &[])), ("README", "kept")];
    Scene { open_requests: true, ..Scene::new(kind, &base, &[(FILE, &lines(40, &[10]))]) }
}

#[test]
fn each_candidate_becomes_a_pull_request_into_the_branch_once() {
    for kind in Kind::ALL {
        let scene = opening(kind);
        scene.repository.write(FILE, &[lines(40, &[10]).as_bytes(), b"// \xE9\r\n"].concat());
        scene.repository.commit(&[]);
        let (mut review, first) = scene.review_replacing(&[("new 10;", "one way;")]);
        let second = scene.add_patch(&mut review, FILE, &[("line 20;", "another;")]);
        let step = &mut review.introduced[0].trace[0];
        step.message = "a step that is too long for some descriptions ".repeat(20);
        review.introduced[0].trace = vec![step.clone(); 9];
        assert_eq!(scene.post(&review).opened, 2);

        let opened = scene.forge.state().opened.clone();
        for (request, patched) in opened.iter().zip([first, second]) {
            assert_eq!((&*request.target, &*request.title), ("feature", "restitch: Guard it"));
            assert!(request.description.contains("analysis passed"));
            assert_eq!(scene.repository.read(&request.branch, FILE), Some(patched));
            assert_eq!(scene.repository.read(&request.branch, "README"), Some(b"kept".into()));
            assert_eq!(scene.repository.commit_of(&format!("{}^", request.branch)), review.head);
        }
        let links = if kind == Kind::GitHub { "#8 or #9" } else { "!8 or !9" };
        assert!(scene.forge.summary().contains(links));

        scene.forge.state().opened[0].is_open = false;
        let writes = scene.forge.writes();
        assert_eq!((scene.post(&review).opened, scene.forge.writes()), (0, writes));
    }
}

#[test]
fn a_refusal_to_open_leaves_the_review_and_a_later_run_finishes() {
    for kind in Kind::ALL {
        let scene = opening(kind);
        let (review, patched) = scene.review_replacing(&[("new 10;", "guarded é;\r")]);
        scene.forge.state().may_open_requests = false;
        let posted = scene.post(&review);
        assert!(posted.open_failure.unwrap().to_string().contains("403"));
        assert_eq!(posted.comments, 1);

        scene.forge.state().may_open_requests = true;
        assert_eq!(scene.post(&review).opened, 1);
        assert_eq!(
            scene.repository.read(&scene.forge.state().opened[0].branch, FILE),
            Some(patched)
        );
    }
}

#[test]
fn a_fork_gets_no_branch() {
    let scene = opening(Kind::GitHub);
    scene.forge.state().is_fork = true;
    let posted = scene.post(&scene.usual_review());
    assert!(posted.opened == 0 && posted.warnings[0].contains("fork"));
}
