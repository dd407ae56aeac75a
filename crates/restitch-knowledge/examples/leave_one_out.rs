//! How often the first instruction is the one that a real fix followed, with the fix's own project
//! left out of the base.
//!
//! `cargo run --release -p restitch-knowledge --example leave_one_out -- MINED.sqlite`
//!
//! A query is the first removed statement of a commit that changed one method and at least one name
//! of the library. An answer is right if it has the same removed and added names.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;

use restitch_core::{Kind, Language};
use restitch_knowledge::Store;
use restitch_knowledge::speed::{Advice, Advisor, Instruction, Lesson, Method, Vocabulary};

const LOOK_UPS: [&str; 3] = ["no knowledge", "exact pattern", "back-off"];

#[derive(Default, Clone, Copy)]
struct Score {
    answered: usize,
    first: usize,
    within_five: usize,
    /// Queries whose first answer is right, and that of the baseline is not; and the reverse.
    wins: usize,
    losses: usize,
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a base that `restitch kb mine` filled")?;
    let (mut lessons, mut methods_in_commit) = (Vec::new(), BTreeMap::<String, usize>::new());
    for entry in Store::open(path.as_ref())?.fixes_of(Kind::Perf)? {
        *methods_in_commit.entry(entry.origin.clone()).or_default() += 1;
        lessons.extend(Lesson::of(entry, Vocabulary::bundled()));
    }

    for language in [Language::CSharp, Language::Java] {
        let lessons: Vec<&Lesson> =
            lessons.iter().filter(|lesson| lesson.language == language).collect();
        let projects: BTreeSet<&String> = lessons.iter().map(|lesson| &lesson.project).collect();
        let (mut scores, mut queries) = ([Score::default(); 3], 0);
        for &project in &projects {
            let (own, others): (Vec<&Lesson>, Vec<_>) =
                lessons.iter().partition(|lesson| lesson.project == *project);
            let advisor = Advisor::new(others.into_iter().cloned());
            for lesson in own {
                let Some(entry) =
                    lesson.example.as_ref().filter(|entry| methods_in_commit[&entry.origin] == 1)
                else {
                    continue;
                };
                let method = Method::parse(language, &entry.before, Vocabulary::bundled())
                    .ok_or("it parsed before")?;
                judge(&advisor, &method, lesson, &mut scores);
                queries += 1;
            }
        }
        println!(
            "{}: {} projects, {} lessons, {queries} queries",
            language.name(),
            projects.len(),
            lessons.len()
        );
        for (name, score) in LOOK_UPS.iter().zip(scores) {
            let [answered, first, five] = [score.answered, score.first, score.within_five]
                .map(|n| 100.0 * n as f64 / queries as f64);
            let Score { wins, losses, .. } = score;
            println!(
                "  {name:14} answers {answered:4.1}%, first right {first:4.1}% (+{wins} -{losses}), within five {five:4.1}%"
            );
        }
    }
    Ok(())
}

fn judge(advisor: &Advisor, method: &Method, truth: &Lesson, scores: &mut [Score; 3]) {
    let hot = &truth.patterns[0];
    let instructions =
        |advice: Vec<Advice>| advice.into_iter().map(|one| one.instruction).collect();
    let baseline = Vec::from_iter(hot.names.last().map(|name| Instruction::without(name)));
    let baseline_is_right = baseline.first() == Some(&truth.instruction);
    let answers = [
        baseline,
        instructions(advisor.exact(method, hot)),
        instructions(advisor.advise(method, hot)),
    ];
    for (score, answers) in scores.iter_mut().zip(answers) {
        let place = answers.iter().position(|answer| *answer == truth.instruction);
        score.answered += usize::from(!answers.is_empty());
        score.first += usize::from(place == Some(0));
        score.within_five += usize::from(place.is_some_and(|place| place < 5));
        score.wins += usize::from(place == Some(0) && !baseline_is_right);
        score.losses += usize::from(place != Some(0) && baseline_is_right);
    }
}
