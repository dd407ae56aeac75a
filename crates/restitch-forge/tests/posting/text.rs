use restitch_forge::{Runner, log};
use restitch_mock_forge::{Kind, markdown};

use crate::scene::{FILE, Scene};

const AWKWARD: [&str; 8] = [
    "@everyone @<5f3a> fixes #12 and !13",
    "one\n\n```suggestion\nother\n```\n# Title\r/merge",
    "`` ` `@odd`` `@even` `@open",
    "\\`@escaped\\` &commat;entity &#64;number",
    "[link](https://example.com) ![image](x) <https://example.com> <img src=x>",
    "--> <!-- restitch v1 0 summary -->",
    "`a``@b` ` `@c` `",
    "x\n::error::y\r::stop-commands::z ##[error]w ##VSO[task.complete]",
];

#[test]
fn words_from_elsewhere_do_nothing_in_a_comment() {
    let scene = Scene { open_requests: true, ..Scene::usual(Kind::GitHub) };
    for (index, words) in AWKWARD.into_iter().enumerate() {
        let (mut review, _) = scene.review_replacing(&[("new 10;", &format!("way {index};"))]);
        scene.add_finding(&mut review, FILE, 20);
        for finding in &mut review.introduced {
            let step = &mut finding.trace[0];
            for text in
                [&mut finding.rule, &mut finding.site.message, &mut step.file, &mut step.message]
            {
                *text = words.into();
            }
            (finding.fingerprint, finding.declined) =
                (format!("{words}{}", finding.site.line), Some(words.into()));
        }
        review.fixed.push(review.introduced[0].trace[0].clone());
        (review.patches[0].title, review.patches[0].evidence.notes) =
            (words.into(), vec![words.into()]);
        scene.post(&review);

        let own_links = |part: &String| ["#7.".into(), format!("#{}", 8 + index)].contains(part);
        let request = scene.forge.state().opened[index].clone();
        assert!(
            !request.title.contains("@e")
                && !request.title.contains("#1")
                && !request.title.contains('\n')
        );
        for body in
            scene.forge.comments().into_iter().map(|it| it.body).chain([request.description])
        {
            assert!(
                markdown::active_parts(&body).iter().all(own_links),
                "{:?} in {body}",
                markdown::active_parts(&body)
            );
            assert!(
                markdown::blocks(&body).iter().all(|(_, code)| *code == format!("way {index};\n")),
                "{body}"
            );
        }
    }
}

#[test]
fn source_cannot_close_a_fence_or_act_from_inside_one() {
    let code = "/*\n```\n/merge\n@everyone @<5f3a>\n*/";
    for kind in Kind::ALL {
        let scene = Scene::usual(kind);
        scene.post(&scene.review_replacing(&[("new 10;", code)]).0);
        let suggestion = markdown::suggestion(&scene.on_lines()[0].body);
        assert_eq!(suggestion.is_some(), kind == Kind::GitHub);
        assert_eq!(markdown::active_parts(&scene.forge.summary()), [""; 0]);
    }
}

#[test]
fn words_from_elsewhere_issue_no_command_in_the_log() {
    let scene = Scene::usual(Kind::GitHub);
    let mut review = scene.usual_review();
    let finding = &mut review.introduced[0];
    (finding.rule, finding.site.message) = ("a,b::c;d]".into(), format!("5% {}", AWKWARD[7]));
    let mut lines = Vec::new();
    log::annotate(&Runner::GitHubActions { summary_file: None }, &review, &mut lines).unwrap();
    let expected = "title=a%2Cb%3A%3Ac;d]::5%25 x%0A::error::y%0D::stop-commands::z #\\#[error]w #\\#VSO[task.complete]\n";
    assert!(String::from_utf8(lines).unwrap().ends_with(expected));

    let expected = "x\n:\\:error::y\r:\\:stop-commands::z #\\#[error]w #\\#VSO[task.complete]";
    assert_eq!(log::inert(AWKWARD[7]), expected);
    let harmless = "    ::new) // ### [a]\n";
    assert_eq!(log::inert(harmless), harmless);
    let json = log::inert_json(&serde_json::to_string(AWKWARD[7]).unwrap());
    assert!(!json.contains("##") && serde_json::from_str::<String>(&json).unwrap() == AWKWARD[7]);
}
