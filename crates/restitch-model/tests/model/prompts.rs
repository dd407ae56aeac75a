use restitch_core::{Kind, Language};
use restitch_knowledge::Entry;
use restitch_knowledge::speed::Instruction;
use restitch_model::{Form, Hints, Part, PromptOptions, Style, Task};

use crate::task;

const ORDERS: &str = "package shop;

import java.util.List;
import java.util.Map;

/** Keeps the open orders. */
class Orders extends Ledger {
    private final Users users = new Users();
    private List<String> notes;

    int count() {
        return notes.size();
    }

    String label(int id) {
        String name = users.find(id);
        return prefix() + «name».trim();
    }

    private String prefix() { return \"#\"; }
}
";
const USERS: &str = "class Users {
    /** Null for a stranger. */
    String find(int id) {
        ‹return null;
    }

    void unrelated() {}
}
";

fn orders() -> Task {
    task(&[("src/Orders.java", ORDERS), ("src/Users.java", USERS)])
}

fn hints() -> Hints {
    let fix = Entry {
        language: Language::Java,
        kind: Kind::Null,
        rule: String::new(),
        project: String::new(),
        origin: String::new(),
        message: String::new(),
        before: "int size(String s) {\n\t\treturn s.length();\n\t}".to_owned(),
        after: "int size(String s) {\n\t\treturn s == null ? 0 : s.length();\n\t}".to_owned(),
    };
    Hints {
        fixes: vec![fix],
        instruction: Instruction::without("trim"),
        hot_call: Some("trim".to_owned()),
    }
}

fn printed(options: PromptOptions) -> String {
    orders().prompt(&options, &hints()).to_string()
}

#[test]
fn the_augmented_prompt_in_both_forms() {
    insta::assert_snapshot!("chat", printed(PromptOptions::default()));
    insta::assert_snapshot!(
        "completion",
        printed(PromptOptions { form: Form::Completion, ..Default::default() })
    );
}

#[test]
fn the_baselines() {
    let of = |style| printed(PromptOptions { style, form: Form::Completion, ..Default::default() });
    let all = [Style::Demonstration, Style::Completion, Style::Instruction].map(of);
    insta::assert_snapshot!("baselines", all.join("-----\n"));
}

#[test]
fn rapgen_and_its_variants_in_both_forms() {
    for (name, form) in [("speed_chat", Form::Chat), ("speed_completion", Form::Completion)] {
        let of = |style| printed(PromptOptions { style, form, ..Default::default() });
        let all = [Style::Rapgen, Style::Static, Style::OneShot, Style::Reasoning].map(of);
        let users = all.each_ref().map(|text| text.rsplit("[user]\n").next().unwrap());
        insta::assert_snapshot!(name, users.join("-----\n"));
    }
}

#[test]
fn a_csharp_property_in_a_nested_type() {
    let source = "using System;\r\nnamespace Shop\r\n{\r\n    /// <summary>A cart.</summary>\r\n    class Cart\r\n    {\r\n        \
        int Twice(int x) => 2 * x;\r\n        class Line : ILine\r\n        {\r\n            string Name { get; set; }\r\n            \
        int Width\r\n            {\r\n                get { return «Name».Length; }\r\n            }\r\n        }\r\n    }\r\n}\r\n";
    insta::assert_snapshot!(
        "csharp",
        task(&[("Cart.cs", source)])
            .prompt(&PromptOptions::default(), &Hints::default())
            .to_string()
    );
}

#[test]
fn each_part_can_be_switched_off_alone() {
    let signs = [
        (Part::Hints, "similar fix"),
        (Part::BugType, "NULL_DEREFERENCE"),
        (Part::Outline, "class Orders"),
        (Part::Focal, "String find"),
        (Part::Markers, "<START_BUG>"),
        (Part::Trace, "null comes from here"),
        (Part::Level, "Java 8"),
    ];
    for (left_out, _) in signs {
        let text = printed(PromptOptions { without: vec![left_out], ..Default::default() });
        assert!(
            signs.iter().all(|&(part, sign)| text.contains(sign) == (part != left_out)),
            "{text}"
        );
    }
}

#[test]
fn a_large_file_keeps_what_the_method_uses_within_the_budget() {
    let filler: String =
        (0..900).map(|at| format!("    int other{at}(String a) {{ return 0; }}\n")).collect();
    let source =
        ORDERS.replace("    private String prefix", &(filler + "    private String prefix"));
    let task = task(&[("src/Orders.java", &source), ("src/Users.java", USERS)]);
    let prompt = task.prompt(&PromptOptions { tokens: 500, ..Default::default() }, &hints());
    assert!((400..=500).contains(&prompt.tokens()), "{}", prompt.tokens());
    let text = prompt.to_string();
    assert!(
        ["Users users", "String prefix();", "String find", "other0("]
            .iter()
            .all(|sign| text.contains(sign))
    );
    let bare = task.prompt(&PromptOptions { tokens: 0, ..Default::default() }, &hints());
    assert!(bare.to_string().contains("name.trim()") && !bare.to_string().contains("class Orders"));
    assert_eq!(bare.id, prompt.id, "context does not change the question");
}

#[test]
fn a_follow_up_carries_the_answer_and_the_complaint() {
    let first = orders().prompt(&PromptOptions::default(), &Hints::default());
    let second = first.follow_up("my patch", "error: ';' expected");
    let added = second.to_string().strip_prefix(&first.to_string()).unwrap().to_owned();
    assert!(
        added.starts_with("[assistant]\nmy patch\n\n[user]\n") && added.contains("';' expected")
    );
    assert_ne!(first.id, second.id);
}
