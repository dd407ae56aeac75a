use restitch_core::{Kind, Language};
use restitch_knowledge::Entry;
use restitch_knowledge::speed::{
    Advice, Advisor, Lesson, Method, Pattern, Vocabulary, bundled_lessons, write_lessons,
};

use crate::entry;

fn vocabulary() -> Vocabulary {
    Vocabulary::new(
        "size contains list String format",
        "Where FirstOrDefault First Any Count ToList HashSet Contains",
    )
}

/// The method around `body`, and the pattern of the statement after `>>`.
fn hot(language: Language, body: &str) -> (Method, Pattern) {
    let marked = format!("void F(T list) {{ {body} }}");
    let method = Method::parse(language, &marked.replace(">>", ""), &vocabulary()).unwrap();
    let pattern = method.pattern_at(marked.find(">>").unwrap() as u32).unwrap().clone();
    (method, pattern)
}

fn lesson(project: &str, before: &str, after: &str) -> Option<Lesson> {
    let [before, after] = [before, after].map(|body| format!("void F(T list) {{ {body} }}"));
    let (language, kind, project) = (Language::CSharp, Kind::Perf, project.to_owned());
    Lesson::of(
        Entry { language, kind, after, rule: project.clone(), project, ..entry("", &before) },
        &vocabulary(),
    )
}

fn spoken(advice: Vec<Advice>) -> Vec<String> {
    advice.iter().map(|advice| advice.instruction.to_string()).collect()
}

#[test]
fn algorithm_one_keeps_syntax_and_library_names() {
    for (language, body, pattern) in [
        (
            Language::CSharp,
            ">>Foo().Where(x => x.Bar()).FirstOrDefault();",
            "∅.Where(∅).FirstOrDefault();",
        ),
        (Language::CSharp, ">>if (a.b.Count() > 0) { c.Any(); } else d();", "if(∅.Count()>∅)"),
        (
            Language::CSharp,
            "if (a) { >>return Count + c.Where(x => x.Any()); }",
            "return ∅+∅.Where(∅=>∅.Any());",
        ),
        (Language::Java, ">>for (int i = 0; i < list.size(); i++) use(i);", "for(∅<∅.size();∅)"),
        (
            Language::Java,
            ">>String s = String.format(\"a\", size());",
            "String ∅=String.format(∅,∅);",
        ),
    ] {
        assert_eq!(hot(language, body).1.text, pattern);
    }
}

#[test]
fn a_fix_gives_one_of_three_instructions_or_none() {
    let told =
        |before, after| lesson("p", before, after).map(|lesson| lesson.instruction.to_string());
    assert_eq!(
        told("a.Count(); b.Any();", "a.Any(); b.Any();").unwrap(),
        "Use Any instead of Count in the above method."
    );
    assert_eq!(
        told("a.ToList().Where(p).First();", "a.First(p);").unwrap(),
        "Rewrite the above method without ToList, Where."
    );
    assert_eq!(
        told("a.Contains(x);", "var s = new HashSet<T>(a); s.Contains(x);").unwrap(),
        "Rewrite the above method with HashSet."
    );
    assert_eq!([told("a.Any();", "b.Any();"), told("a();", "a(); b.Any();")], [None, None]);
}

#[test]
fn the_exact_look_up_needs_two_projects_and_ranks_by_structure() {
    let looped =
        lesson("a", "while (go) { x = list.Count(); }", "while (go) { x = list.Any(); }").unwrap();
    let plain = lesson("b", "Log(1); x = list.Count();", "Log(1); x = n;").unwrap();
    let first = |lessons: &[&Lesson], body| {
        let (method, pattern) = hot(Language::CSharp, body);
        spoken(Advisor::new(lessons.iter().copied().cloned()).exact(&method, &pattern))
            .into_iter()
            .next()
    };
    assert!(
        first(&[&plain, &looped], "while (on) { >>y = list.Count(); }")
            .unwrap()
            .starts_with("Use Any")
    );
    assert!(
        first(&[&looped, &plain], "Log(1); >>y = list.Count();")
            .unwrap()
            .ends_with("without Count.")
    );
    assert_eq!(first(&[&looped, &looped], ">>y = list.Count();"), None);
    assert_eq!(first(&[&looped, &plain], ">>return list.Count();"), None);
}

#[test]
fn backing_off_counts_projects_and_drops_what_cannot_apply() {
    let swaps =
        ["a", "b", "c"].map(|project| lesson(project, "x = list.Count();", "x = list.Any();"));
    let habit = (0..9).map(|_| lesson("d", "x = list.Count();", "x = list.First();"));
    let foreign = ["e", "f", "g", "h"]
        .map(|project| lesson(project, "x = list.Count(); y.ToList();", "x = 1;"));
    let advisor = Advisor::new(swaps.into_iter().chain(habit).chain(foreign).flatten());
    let (method, pattern) = hot(Language::CSharp, ">>if (list.Count() > 0) Go();");
    let advice = spoken(advisor.advise(&method, &pattern));
    assert_eq!(advice[0], "Use Any instead of Count in the above method.");
    assert!(!advice.concat().contains("ToList"), "{advice:?}");
}

#[test]
fn a_catalogue_answers_by_rule_or_by_the_most_names() {
    let catalogue = [
        lesson("chain", "x = a.Where(p).First();", "x = a.First(p);"),
        lesson("copy", "x = a.ToList();", "x = a;"),
        lesson("search", "x = a.Contains(y);", "x = new HashSet<T>(a).Contains(y);"),
    ];
    let advisor = Advisor::new(catalogue.into_iter().flatten());
    let rules = |body, rule| {
        let (method, pattern) = hot(Language::CSharp, body);
        advisor
            .matching(&method, &pattern, rule)
            .iter()
            .map(|advice| advice.example.unwrap().rule.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(rules(">>return b.ToList().Where(q).First();", "hot-line"), ["chain"]);
    assert_eq!(rules(">>return b.ToList().Where(q).First();", "copy"), ["copy"]);
    assert_eq!(rules(">>if (b.Contains(z)) Go();", "hot-line"), ["search"]);
    assert!(rules(">>return b.Any();", "hot-line").is_empty());
}

#[test]
fn the_default_base_reads_back_whole_and_holds_only_library_names() {
    let lessons: Vec<Lesson> = bundled_lessons().collect();
    assert!(write_lessons(&lessons) == include_str!("../../src/speed/data/lessons.tsv"));
    assert!(lessons.len() > 1000);
    for lesson in &lessons {
        let named = lesson.patterns.iter().flat_map(|pattern| &pattern.names);
        let mut names = named.chain(&lesson.instruction.added).chain(&lesson.instruction.removed);
        assert!(names.all(|name| Vocabulary::bundled().has(lesson.language, name)), "{lesson:?}");
    }
}
