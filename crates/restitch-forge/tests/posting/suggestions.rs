use restitch_mock_forge::{Endings, Kind, markdown};

use crate::scene::{FILE, Scene, lines};

#[track_caller]
fn assert_suggested(scene: &Scene, replacements: &[(&str, &str)]) {
    let (review, patched) = scene.review_replacing(replacements);
    scene.forge.state().comments.clear();
    assert_eq!(scene.post(&review).warnings, [""; 0]);
    for endings in [Endings::AsPosted, Endings::AsInTheFile] {
        let accepted = scene.forge.accept(&scene.on_lines()[0], endings).expect("a suggestion");
        assert_eq!(String::from_utf8(accepted), String::from_utf8(patched.clone()), "{endings:?}");
    }
    assert_eq!(markdown::blocks(&scene.forge.summary()), []);
}

#[track_caller]
fn assert_in_summary(scene: &Scene, replacements: &[(&str, &str)], reason: &str) {
    let (review, _) = scene.review_replacing(replacements);
    scene.forge.state().comments.clear();
    scene.post(&review);
    let body = &scene.on_lines()[0].body;
    assert!(markdown::suggestion(body).is_none() && body.contains(reason), "{body}");
    let diff = review.diff(&review.patches[0]).unwrap().replace("\r\n", "\n");
    assert_eq!(markdown::blocks(&scene.forge.summary()), [("diff".to_owned(), diff)]);
}

#[test]
fn accepting_a_suggestion_gives_the_patched_file() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        assert_suggested(&scene, &[("new 10;", "guarded 10;")]);
        assert_suggested(&scene, &[("new 10;", "try {\n\n  new 10;"), ("line 12;", "}")]);
        assert_suggested(&scene, &[("line 7;\n", "added;\nline 7;\n")]);
        assert_suggested(&scene, &[("line 13;\n", "line 13;\n\n")]);
        assert_suggested(&scene, &[("new 10;\n", "")]);
        assert_suggested(&scene, &[("new 10;", "s = \"\"\"\n```\n````suggestion\n\"\"\";")]);
    }
}

#[test]
fn only_github_cannot_apply_a_suggestion_across_a_changed_or_deleted_line() {
    let (wrap, base) = ([("line 8;", "try {"), ("line 11;", "}")], lines(40, &[]));
    for kind in Kind::ALL {
        let scene =
            |new| Scene::new(kind, &[(FILE, &base)], &[(FILE, &base.replace("line 10;\n", new))]);
        assert_suggested(&scene("added;\nline 10;\n"), &wrap);
        for scene in [scene("new 10;\n"), scene("")] {
            match kind {
                Kind::GitHub => assert_in_summary(&scene, &wrap, "deletes or changes"),
                Kind::Azure | Kind::GitLab => assert_suggested(&scene, &wrap),
            }
        }
    }
}

#[test]
fn crlf_a_byte_order_mark_and_wide_characters_survive() {
    let file = |changed| format!("\u{FEFF}{}", lines(20, changed).replace(";\n", "; // é😀\r\n"));
    for kind in Kind::ALL {
        let scene = Scene::new(kind, &[(FILE, &file(&[]))], &[(FILE, &file(&[2, 10]))]);
        assert_suggested(&scene, &[("new 10;", "λ;")]);
        assert_suggested(&scene, &[("new 10;", "if (λ) {\r\n  new 10;"), ("line 11;", "}")]);
        assert_in_summary(&scene, &[("line 1;", "first;")], "byte order mark");
        assert_in_summary(&scene, &[("new 10;", "one;\ntwo;")], "line endings");
    }
}

#[test]
fn a_patch_that_no_suggestion_can_hold_is_a_diff_in_the_summary() {
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        assert_in_summary(&scene, &[("line 20;", "outside;")], "one hunk");
        assert_in_summary(&scene, &[("new 10;", "here;"), ("new 30;", "and there;")], "one hunk");
        assert_in_summary(&scene, &[("line 13;\nline 14;", "over the edge;")], "one hunk");
    }
}

#[test]
fn other_encodings_and_an_unended_last_line_get_no_suggestion() {
    let scene = Scene::new(Kind::GitHub, &[], &[(FILE, lines(10, &[10]).trim_end())]);
    assert_in_summary(&scene, &[("new 10;", "last;")], "line endings");
    scene.repository.write(FILE, &[lines(12, &[10]).as_bytes(), b"// \xE9\n"].concat());
    scene.repository.commit(&[]);
    assert_in_summary(&scene, &[("new 10;", "guarded;")], "not UTF-8");
}

#[test]
fn gitlab_reaches_a_hundred_lines_each_way() {
    let scene = Scene::new(Kind::GitLab, &[], &[(FILE, &lines(300, &[]))]);
    assert_suggested(&scene, &[("line 10;", "try {"), ("line 210;", "}")]);
    assert_in_summary(&scene, &[("line 10;", "try {"), ("line 211;", "}")], "too long");
}

#[test]
fn a_finding_outside_the_diff_is_shown_where_its_trace_enters_it() {
    for kind in Kind::ALL {
        let base = [(FILE, &*lines(40, &[])), ("Caller.java", &*lines(9, &[]))];
        let scene = Scene::new(kind, &base, &[(FILE, &lines(40, &[10]))]);
        let mut review = scene.review();
        scene.add_finding(&mut review, "Caller.java", 3);
        scene.add_finding(&mut review, "Caller.java", 5);
        scene.add_file(&mut review, FILE);
        (review.introduced[0].trace[0].file, review.introduced[0].trace[0].line) =
            (FILE.into(), 10);
        review.introduced[1].declined = Some("no default is evident".into());
        assert_eq!(scene.post(&review).comments, 1);
        let anchor = scene.on_lines()[0].anchor.clone().unwrap();
        assert_eq!((anchor.path.as_str(), anchor.last), (FILE, 10));
        assert!(scene.forge.summary().contains("no default is evident"));
    }
}

#[test]
fn a_patch_for_two_findings_is_suggested_once() {
    let scene = Scene::usual(Kind::GitHub);
    let mut review = scene.usual_review();
    scene.add_finding(&mut review, FILE, 11);
    review.introduced[1].patches.push(0);
    scene.post(&review);
    let suggests = scene.on_lines().into_iter().map(|it| markdown::suggestion(&it.body).is_some());
    assert_eq!(suggests.collect::<Vec<_>>(), [true, false]);
    assert_eq!(scene.forge.writes(), 1, "one review holds everything");
}

#[test]
fn a_comment_has_the_bug_its_trace_and_the_checks() {
    let scene = Scene::usual(Kind::GitHub);
    scene.post(&scene.usual_review());
    let body = scene.on_lines().remove(0).body;
    let expected = "
**`null-dereference`** at `src/Größe 1/A.java:10`: `name10` may be null

1. `src/Größe 1/A.java:10`: `get` may return null

<!-- offer -->

**Patch** (safe): Guard it

- Checks: analysis passed, build passed, tests not run

```suggestion
guarded 10;
```";
    assert_eq!(body.split_once('\n').unwrap().1, expected);
}
