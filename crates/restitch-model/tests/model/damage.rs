//! Whatever a model answers, it becomes a patch that parses, or a reason.

use restitch_model::batch::Results;
use restitch_model::{Form, Hints, PromptOptions, Reading, Task};
use restitch_testkit::fuzz::{self, Rng, mutate_text, pick};

use crate::{answer, chat, task};

const JAVA: &str = "package shop;\r
\r
class Orders {\r
\tint count; // größe\r
\t/** The label. */\r
\tString label(int id) {\r
\t\tString name = find(id); // slow\r
\t\tswitch (id) { case 1: count++; break; }\r
\t\treturn «name».trim();\r
\t}\r
}";
const JAVA_ANSWER: &str = "Here é:\n```java\nimport java.util.Objects;
class Orders implements Named {\n static final String NONE = \"\";\n ...
 String label(int id) {\n  String name = find(id); // slow\n  switch (id) { case 1: count++; break; }
  if (name == null) {\n   return none();\n  }\n  return Objects.toString(name).trim();\n }
 String none() { return NONE; }\n}\n```\n";
const CSHARP: &str = "namespace Shop;
class Orders
{
    int Count { get; set; }
    string Label(int id)
    {
#if DEBUG
        Log($\"{id} é\");
#endif
        var name = Find(id); /* slow */
        return «name».Trim();
    }
}
";
const CSHARP_ANSWER: &str = "using System.Linq;\nstring Label(int id)\n{\n    var name = Find(id);
    lock (this) { Count++; }\n    return name?.Trim() ?? None;\n}\nstring None => @\"é\";\n";

fn tasks() -> [Task; 2] {
    [task(&[("Orders.java", JAVA)]), task(&[("Orders.cs", CSHARP)])]
}

fn read(task: &Task, form: Form, text: &str) -> Reading {
    let prompt = task.prompt(&PromptOptions { form, ..Default::default() }, &Hints::default());
    task.read(&prompt, &answer(text))
}

#[test]
fn mutated_answers() {
    const NOISE: [&str; 14] = [
        "\n",
        "\r",
        "\n```\n",
        "{",
        "}",
        ";",
        " f(); ",
        "/* é */",
        "// é\n",
        "\"",
        "</think>",
        "<START_BUG>",
        "\n#else\n",
        "\u{A0}",
    ];
    let (tasks, mut patches) = (tasks(), 0);
    let make = |random: &mut Rng| {
        let text = *pick(random, &[JAVA_ANSWER, CSHARP_ANSWER]);
        mutate_text(random, text, &NOISE)
    };
    fuzz::run(400, make, |text, random| {
        let task = &tasks[usize::from(text.contains("Trim"))];
        let form = *pick(random, &[Form::Chat, Form::Chat, Form::Completion]);
        if let Reading::Patch(fix) = read(task, form, text) {
            let after = restitch_syntax::lower(fix.apply(&task.file().source).unwrap().into());
            assert!(after.unwrap().syntax_errors.is_empty(), "the patch does not parse");
            patches += 1;
        }
    });
    assert!(patches > 40, "{patches}");
}

#[test]
fn mutated_batch_results() {
    const LINES: &str = r#"{"custom_id": "a", "response": {"status_code": 200, "body": {"usage": {"prompt_tokens": 3, "completion_tokens": 4}, "choices": [{"index": 0, "finish_reason": "stop", "message": {"content": "x"}, "logprobs": {"content": [{"logprob": -0.5}]}}]}}}
{"custom_id": "b", "response": {"status_code": 429, "body": {"error": {"message": "wait é"}}}}"#;
    let folder = restitch_testkit::project(&[]);
    let (paths, mut answered) = ([folder.path().join("results.jsonl")], 0);
    let make = |random: &mut Rng| mutate_text(random, LINES, &["[", "]", "null"]);
    fuzz::run(300, make, |text, _| {
        std::fs::write(&paths[0], text).unwrap();
        let answers = Results::read(&paths).ok().and_then(|results| results.answers(&chat("a")));
        answered += usize::from(answers.is_some());
    });
    assert!(answered > 30, "{answered}");
}

#[test]
fn a_huge_or_deep_answer_is_unusable() {
    for (task, header) in tasks().iter().zip(["String label(int id)", "string Label(int id)"]) {
        for (body, words) in [("f(); ".repeat(60_000), "256 KiB"), ("{".repeat(50_000), "")] {
            let reading = read(task, Form::Chat, &format!("```\n{header} {{ {body} }}\n```"));
            assert!(matches!(reading, Reading::Unusable(why) if why.contains(words)));
        }
    }
}
