//! From an answer's text to the smallest edit.

use restitch_core::{Generator, Safety, SourceFile};
use restitch_model::{Answer, Finish, Form, Hints, PromptOptions, Reading, Task};

use crate::{answer, chat, task};

const JAVA: &str = "package shop;

import java.io.File;
import java.util.Map;

class Orders {
\tprivate boolean open = true; // until closed

\t/** The label. */
\tString label(int id) {
\t\tString name = find(id,   true); // may be slow

\t\t// Padding is noise.
\t\treturn «name».trim();
\t}

\tString find(int id, boolean deep) { return null; }
}
";
const GUARDED: &str = "String label(int id) {
    String name = find(id, true);
    if (name == null) {
        return \"\";
    }
    return name.trim();
}";
const GUARD: &str = "\t\tif (name == null) {\n\t\t\treturn \"\";\n\t\t}\n";

fn plain(marked: &str) -> String {
    marked.replace(['«', '»', '‹'], "")
}

fn patched_by(task: &Task, form: Form, text: &str) -> String {
    let prompt = task.prompt(&PromptOptions { form, ..Default::default() }, &Hints::default());
    match task.read(&prompt, &answer(text)) {
        Reading::Patch(fix) => {
            assert_eq!((fix.safety, fix.generator), (Safety::Review, Generator::Model));
            fix.apply(&task.file().source).unwrap().text().to_owned()
        }
        other => panic!("{other:?} for {text}"),
    }
}

fn patched(path: &str, source: &str, text: &str) -> String {
    patched_by(&task(&[(path, source)]), Form::Chat, text)
}

fn guarded_java() -> String {
    plain(JAVA).replace("\t\t// Padding", &format!("{GUARD}\t\t// Padding"))
}

#[test]
fn a_method_is_found_however_it_is_wrapped() {
    let before = "String label(int id) {\n String name = find(id, true);\n <START_BUG>\n return name.trim();\n <END_BUG>\n}";
    let other = GUARDED.replace("\"\"", "\"?\"");
    let answers = [
        GUARDED.to_owned(),
        format!(" testing label(id)'s name first. */\n{GUARDED}\n\n/* PERF: more"),
        format!("Here's the fix:\n\n```java\n{GUARDED}\n```\nIt checks `name`."),
        format!("```\n{GUARDED}"),
        format!("Sure, it's easy:\n{GUARDED}\nThat's all {{ folks }}."),
        format!("<think>\n```java\n{other}\n```\n</think>\n{GUARDED}"),
        format!(
            "Before:\n```java\n{before}\n```\nAfter:\n```java\n{GUARDED}\n```\nOr:\n```java\n{other}\n```"
        ),
        format!(
            "```java\npackage shop;\nimport java.util.Map;\nclass Orders {{\nprivate boolean open;\nString find(int id, boolean deep);\n...\n{GUARDED}\n}}\n```"
        ),
        format!(
            "```java\nint size(String s) {{ return 0; }}\n{GUARDED}\n```\n```sh\nmvn test\n```"
        ),
        GUARDED.replace("    if", "    // FIX: check it\n    if").replace('\n', "\r\n"),
        GUARDED.replace(") {\n", ")\n{\n").replace("    ", "  "),
    ];
    for text in answers {
        assert_eq!(patched("Orders.java", JAVA, &text), guarded_java(), "{text}");
    }
}

#[test]
fn a_completion_is_cut_at_its_balancing_brace() {
    let task = task(&[("Orders.java", JAVA)]);
    let body = GUARDED.split_once('{').unwrap().1.replace("true);", "true); // a stray }");
    for text in [
        format!("{body}\n\n// Buggy method\nString label(int id) {{ oops("),
        format!("{GUARDED}\nint more( {{"),
    ] {
        assert_eq!(patched_by(&task, Form::Completion, &text), guarded_java());
    }
}

#[test]
fn a_comment_goes_where_the_answer_repeats_it() {
    let text = GUARDED.replace("    if", "    // Padding is noise.\n    if");
    assert_eq!(
        patched("Orders.java", JAVA, &text),
        plain(JAVA).replace("\t\treturn name", &format!("{GUARD}\t\treturn name"))
    );
}

#[test]
fn wrapped_lines_move_right_with_their_comments() {
    let source = "class A {
  int read(File f) throws IOException {
    // Opened late.
    InputStream in = «new FileInputStream(f)»; // no buffer
    /*
     * One byte.
     */
    int first = in.read(/* all */
        );

    return first;
  }
}
";
    let text = "int read(File f) throws IOException {\n    try (InputStream in = new FileInputStream(f)) {\n        \
        int first = in.read();\n        return first;\n    }\n}";
    let expected = "class A {
  int read(File f) throws IOException {
    // Opened late.
    try (InputStream in = new FileInputStream(f)) { // no buffer
      /*
       * One byte.
       */
      int first = in.read(/* all */
          );

      return first;
    }
  }
}
";
    assert_eq!(patched("A.java", source, text), expected);
}

#[test]
fn csharp_keeps_its_braces_line_endings_and_directives() {
    let source = "using System;

namespace Shop
{
    class Log
    {
        void Write(string text)
        {
            var file = «Open()»;
#if DEBUG
            Console.WriteLine(text);
#endif
            if (text != null)
                file.Write(@\"a
b\");
        }
    }
}
";
    let text = "using System.IO;\nvoid Write(string text) {\n  var file = Open();\n  try {\n    Console.WriteLine(text);\n    \
        if (text != null) file.Write(@\"a\nb\");\n  } finally {\n    file.Dispose();\n  }\n}";
    let expected = "using System;
using System.IO;

namespace Shop
{
    class Log
    {
        void Write(string text)
        {
            var file = Open();
            try
            {
#if DEBUG
                Console.WriteLine(text);
#endif
                if (text != null)
                    file.Write(@\"a
b\");
            }
            finally
            {
                file.Dispose();
            }
        }
    }
}
";
    assert_eq!(
        patched("Log.cs", &source.replace('\n', "\r\n"), text),
        expected.replace('\n', "\r\n")
    );
}

#[test]
fn only_the_imports_fields_and_methods_that_are_used_come_along() {
    let text = "```java
import java.util.List;
import java.util.Objects;
import java.io.File;
private volatile boolean open = true;
private static final String NONE = \"?\";
private int unused;
String label(int id) {
    String name = find(id, true);
    return orNone(name).trim();
}
private String orNone(String text) {
    return Objects.toString(text, NONE);
}
```";
    let expected = plain(JAVA)
        .replace("Map;\n", "Map;\nimport java.util.Objects;\n")
        .replace("private boolean", "private volatile boolean")
        .replace("closed\n", "closed\n\tprivate static final String NONE = \"?\";\n")
        .replace("name.trim();\n\t}", "orNone(name).trim();\n\t}\n\n\tprivate String orNone(String text) {\n\t\treturn Objects.toString(text, NONE);\n\t}");
    assert_eq!(patched("Orders.java", JAVA, text), expected);
}

#[test]
fn a_type_may_gain_an_interface_and_its_method() {
    let source =
        "// Licence\nclass Log\n{\n    public Log()\n    {\n        file = «Open()»;\n    }\n}\n";
    let text = "using System;\nclass Log : IDisposable\n{\n    public Log() { file = Open(); }\n    public void Dispose() => file.Dispose();\n}";
    let expected = "// Licence\nusing System;\n\nclass Log : IDisposable\n{\n    public Log()\n    {\n        file = Open();\n    }\n\n    \
        public void Dispose() => file.Dispose();\n}\n";
    assert_eq!(patched("Log.cs", source, text), expected);
}

#[test]
fn one_line_bodies_switches_properties_and_top_level_code() {
    let cases = [
        (
            "A.java",
            "class A {\n  int f(String s) { return «s».length(); }\n}",
            "int f(String s) {\n    if (s == null)\n        return 0;\n    return s.length();\n}",
            "class A {\n  int f(String s) {\n    if (s == null)\n      return 0;\n    return s.length();\n  }\n}",
        ),
        (
            "A.java",
            "class A {\n  void f(int k) {\n    switch (k) {\n      case 1:\n        «s».run();\n        break;\n    }\n  }\n}",
            "void f(int k) {\nswitch (k) {\ncase 1:\nif (s != null) {\ns.run();\n}\nbreak;\n}\n}",
            "class A {\n  void f(int k) {\n    switch (k) {\n      case 1:\n        if (s != null) {\n          s.run();\n        }\n        break;\n    }\n  }\n}",
        ),
        (
            "A.cs",
            "class A\n{\n    int N => «s».Length;\n}",
            "int N => s?.Length ?? 0;",
            "class A\n{\n    int N => s?.Length ?? 0;\n}",
        ),
        (
            "A.cs",
            "using System;\n\nvar s = Read();\nPrint(«s».Length);\n",
            "```cs\nvar s = Read();\nPrint(s?.Length);\n```",
            "using System;\n\nvar s = Read();\nPrint(s?.Length);\n",
        ),
    ];
    for (path, source, text, expected) in cases {
        assert_eq!(patched(path, source, text), expected);
    }
}

#[test]
fn a_focal_method_in_another_file_can_be_the_one_to_change() {
    let users = "class Users {\n    String look(int id) {\n        ‹return null;\n    }\n}\n";
    let task = task(&[("Orders.java", JAVA), ("Users.java", users)]);
    let text = "```java\nString look(int id) { return \"\"; }\n```";
    let Reading::Patch(fix) = task.read(&chat(""), &answer(text)) else { panic!() };
    let users = SourceFile::decode("Users.java", plain(users).as_bytes()).unwrap();
    assert_eq!(fix.files().collect::<Vec<_>>(), ["Users.java"]);
    assert_eq!(fix.apply(&users).unwrap().text(), users.text().replace("null", "\"\""));
}

#[test]
fn what_is_no_patch_gets_its_reason() {
    let task = task(&[("Orders.java", JAVA)]);
    let read = |text: &str, finish| match task.read(&chat(""), &Answer { finish, ..answer(text) }) {
        Reading::Unusable(reason) => reason,
        Reading::FalseFinding(reason) => format!("false: {reason}"),
        Reading::Patch(fix) => panic!("{fix:?}"),
    };
    let complete = |text| read(text, Finish::Complete);
    assert_eq!(
        complete("**NOT A BUG:** `find` never\nreturns null."),
        "false: `find` never returns null."
    );
    assert_eq!(
        complete("I would not say NOT A BUG here."),
        "the answer holds no method of this code"
    );
    assert_eq!(
        complete("String label(int id) { String name = find(id, true); return name.trim(); }"),
        "the answer changes nothing"
    );
    assert!(complete("String label(int id) {\n// ... existing code\nreturn name == null ? null : name.trim();\n}").contains("leaves out"));
    assert!(complete("```java\nString label(int id) { return ( }\n```").contains("well-formed"));
    assert!(read(&GUARDED[..70], Finish::CutOff).contains("cut off"));
    assert!(read("", Finish::Refused).contains("refused"));
}

#[test]
fn ranking_is_by_probability_or_else_by_agreement_and_size() {
    let task = task(&[("Orders.java", JAVA)]);
    let returning = |value: &str| GUARDED.replace("\"\"", value);
    let texts = [
        returning("\"longest\""),
        returning("null"),
        returning("\"twice\""),
        returning("\"twice\"").replace("    ", "\t"),
    ];
    let order = |probabilities: [Option<f64>; 4]| {
        let answers = texts
            .iter()
            .zip(probabilities)
            .map(|(text, log_probability)| Answer { log_probability, ..answer(text) });
        let answers: Vec<_> = answers.chain([answer("NOT A BUG: no"), answer("?")]).collect();
        let ranking = task.rank(&chat(""), &answers);
        assert_eq!((ranking.objections.len(), ranking.unusable.len()), (1, 1));
        let place = |text: &String| texts.iter().position(|other| other == text).unwrap();
        ranking
            .candidates
            .iter()
            .map(|candidate| (place(&candidate.answer), candidate.votes))
            .collect::<Vec<_>>()
    };
    assert_eq!(order([None; 4]), [(2, 2), (1, 1), (0, 1)]);
    assert_eq!(order([-1.0, -5.0, -9.0, -3.0].map(Some)), [(0, 1), (2, 2), (1, 1)]);
}

#[test]
fn a_diff_is_placed_by_its_lines_and_not_by_its_numbers() {
    let guard = "+    if (name == null) {\n+        return \"\";\n+    }";
    for diff in [
        format!(
            "--- a/Orders.java\n+++ b/Orders.java\n@@ -1,1 +1,4 @@\n String name = find(id, true); // may be slow\n{guard}\n\n     // Padding is noise.\n     <START_BUG>\n     return name.trim();"
        ),
        format!("     String name = find(id, true); // may be slow\n\n{guard}"),
    ] {
        let patched = patched("Orders.java", JAVA, &format!("```diff\n{diff}\n```"));
        assert_eq!(patched.replace("\n\n", "\n"), guarded_java().replace("\n\n", "\n"), "{diff}");
    }
    let stray = "```diff\n-return other.trim();\n+return other;\n```";
    let reading = task(&[("Orders.java", JAVA)]).read(&chat(""), &answer(stray));
    assert!(
        matches!(&reading, Reading::Unusable(why) if why.contains("not in the code")),
        "{reading:?}"
    );
}

#[test]
fn an_answer_may_change_only_a_field() {
    let csharp = "class Gate\r\n{\r\n    private bool open;\r\n\r\n    bool Get() { return «open»; }\r\n}\r\n";
    for (path, source, old, new) in [
        (
            "Orders.java",
            JAVA,
            "private boolean open = true;",
            "private volatile boolean open = true;",
        ),
        ("Gate.cs", csharp, "private bool open;", "private volatile bool open;"),
    ] {
        for text in [format!("```\n{new}\n```"), format!("```diff\n-{old}\n+{new}\n```")] {
            assert_eq!(patched(path, source, &text), plain(source).replace(old, new), "{text}");
        }
    }
}

#[test]
fn a_diff_may_add_an_import_and_change_a_focal_method() {
    let users = "class Users {\n    String find() {\n        ‹return null;\n    }\n}\n";
    let task = task(&[("Orders.java", JAVA), ("Users.java", users)]);
    let diff = "```diff\n@@\n+import java.util.Objects;\n@@\n String find() {\n-    return null;\n+    return Objects.toString(1);\n }\n```";
    let Reading::Patch(fix) = task.read(&chat(""), &answer(diff)) else { panic!() };
    let before = SourceFile::decode("Users.java", plain(users).as_bytes()).unwrap();
    let expected = plain(users).replace("null", "Objects.toString(1)");
    assert_eq!(
        fix.apply(&before).unwrap().text(),
        format!("import java.util.Objects;\n\n{expected}")
    );
}
