use restitch_forge::{ForgeError, Review, Runner, log};
use restitch_mock_forge::Kind;
use restitch_testkit::fuzz::{self, Rng, mutate_text};
use serde_json::{Value, json};

use crate::scene::{FILE, Scene};

#[test]
fn a_saved_review_is_read_back_and_a_damaged_one_is_refused() {
    let review = Scene::usual(Kind::GitHub).usual_review();
    let saved = serde_json::to_string(&review).unwrap();
    assert_eq!(Review::read(saved.as_bytes()).unwrap(), review);

    let refusal = |text: &str| Review::read(text.as_bytes()).unwrap_err().to_string();
    let with = |pointer: &str, value: Value| {
        let mut review: Value = serde_json::from_str(&saved).unwrap();
        *review.pointer_mut(pointer).unwrap() = value;
        review.to_string()
    };
    let cases = [
        (saved[..saved.len() / 2].to_owned(), "is not a file that"),
        (r#"{"version": 2}"#.to_owned(), "version 2"),
        (with("/head", json!("../../issues")), "is not a commit"),
        (with("/introduced/0/patches", json!([5])), "no patch 5"),
        (with("/patches/0/edits/0/end", json!(99_999)), "does not fit"),
        (with("/patches/0/edits/0/end", json!(0)), "ends before"),
        (with("/patches/0/edits/0/file", json!("B.java")), "text is missing"),
        (saved.replace(FILE, "../A.java"), "not a path in the repository"),
        (saved.replace(FILE, "/A.java"), "not a path in the repository"),
        (saved.replace(FILE, ".github/workflows/ci.yml"), "neither a .java nor a .cs"),
    ];
    for (text, cause) in cases {
        assert!(refusal(&text).contains(cause), "{} lacks {cause}", refusal(&text));
    }
}

#[test]
fn a_review_saved_without_the_later_fields_still_opens() {
    let review = Scene::usual(Kind::GitHub).usual_review();
    let mut saved = serde_json::to_value(&review).unwrap();
    saved.as_object_mut().unwrap().remove("notices").unwrap();
    saved["patches"][0].as_object_mut().unwrap().remove("review_reason").unwrap();
    assert_eq!(Review::read(saved.to_string().as_bytes()).unwrap(), review);
}

#[test]
fn a_comment_says_why_its_patch_needs_review() {
    let scene = Scene::usual(Kind::GitHub);
    let mut review = scene.usual_review();
    review.patches[0].review_reason = Some("`x` may be shared".into());
    scene.post(&review);
    assert!(scene.on_lines()[0].body.contains("Why not safe: `x` may be shared"));
}

#[test]
fn mutated_reviews_are_refused_or_shown() {
    let saved = serde_json::to_string(&Scene::usual(Kind::GitHub).usual_review()).unwrap();
    let make = |random: &mut Rng| mutate_text(random, &saved, &["\\n", "\\r", "@@ -", "`"]);
    let mut shown = 0;
    fuzz::run(300, make, |text, _| {
        let Ok(review) = Review::read(text.as_bytes()) else { return };
        review.patches.iter().for_each(|patch| drop(review.diff(patch).unwrap()));
        let runner = Runner::GitHubActions { summary_file: None };
        log::annotate(&runner, &review, &mut Vec::new()).unwrap();
        shown += 1;
    });
    assert!(shown > 10, "{shown}");
}

#[test]
fn the_review_of_another_commit_is_not_posted() {
    let scene = Scene::usual(Kind::GitHub);
    let review = scene.usual_review();
    scene.repository.commit(&[]);
    assert!(matches!(scene.try_post(&review), Err(ForgeError::OtherCommit { .. })));
    assert_eq!(scene.forge.requests().len(), 0);
}
