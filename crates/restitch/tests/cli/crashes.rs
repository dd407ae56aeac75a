//! `--crash`, with the traces that two real programs left.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::mcp::Server;
use crate::{Project, Run};

const JAVA: &str = "shop/Shop.java";

fn sample(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/crashes").join(path))
        .unwrap()
}

fn shop() -> Project {
    let files = [
        (JAVA, "java/shop/Shop.java"),
        ("Shop.cs", "csharp/Shop.cs"),
        ("Shop.csproj", "csharp/Shop.csproj"),
    ];
    let project = Project::new(&[]);
    files.iter().for_each(|(name, path)| project.write(name, sample(path)));
    project
}

fn run(project: &Project, command: &[&str], trace: &str) -> Run {
    project.write("crash.log", trace);
    project.run(&[command, &["--crash", "crash.log", "--format", "json"]].concat())
}

fn findings(project: &Project, trace: &str) -> Vec<Value> {
    run(project, &["check"], trace).exits(1).json()["findings"].as_array().unwrap().clone()
}

#[test]
fn each_crash_is_placed_and_gets_a_confirmed_patch() {
    for (trace, line, cause, patched) in [
        ("java/chain", 22, "`customer.referrer` was null", "customer.referrer == null ? null :"),
        (
            "java/passed",
            32,
            "`customers.get(id)` is null for a missing key",
            "+                greet(customer);",
        ),
        ("java/argument", 36, "`customer.name` was null", "if (customer.name != null) {"),
        ("java/wrapped", 41, "`name` was null", "if (name != null) {"),
        ("java/iteration", 46, "ConcurrentModificationException", "new ArrayList<>(cart)"),
        ("java/closed", 57, "Stream closed", "reader.close();"),
        (
            "csharp/aggregate",
            23,
            "`customer.Referrer` was most likely null, or else `customer`",
            "Referrer?.Name",
        ),
        ("csharp/argument", 28, "`customer.Name` was null", "if (customer.Name != null)"),
        ("csharp/iteration", 39, "Collection was modified", "_cart.ToList()"),
        ("csharp/closed", 52, "closed Stream", "new StreamWriter(buffer, leaveOpen: true)"),
        ("csharp/task", 66, "closed Stream", "return await ReadLaterAsync(stream);"),
    ] {
        let report =
            run(&shop(), &["fix", "--validate", "analysis"], &sample(&format!("{trace}.txt")))
                .json();
        let (finding, fix) = (&report["findings"][0], &report["findings"][0]["fix"]);
        assert_eq!(
            (&finding["line"], &finding["source"]),
            (&line.into(), &"crash".into()),
            "{finding:#}"
        );
        assert!(finding["message"].as_str().unwrap().contains(cause), "{finding:#}");
        assert!(fix["diff"].as_str().is_some_and(|diff| diff.contains(patched)), "{finding:#}");
        assert_eq!(fix["evidence"]["analysis"], "passed", "{finding:#}");
    }
}

#[test]
fn the_patched_java_program_gets_past_each_crash() {
    let (project, inputs) =
        (shop(), ["chain", "passed", "argument", "wrapped", "iteration", "closed"]);
    let log = inputs.map(|it| sample(&format!("java/{it}.txt"))).concat();
    run(
        &project,
        &["fix", "shop", "--validate", "analysis", "--apply", "--accept", "review"],
        &log,
    )
    .exits(0);
    let tool = |name, args: &[&str]| {
        Run::of(std::process::Command::new(name).args(args).current_dir(project.path(""))).exits(0)
    };
    tool("javac", &[JAVA]);
    let printed =
        inputs.map(|input| tool("java", &["shop.Shop", input]).stdout.replace("done\n", ""));
    assert_eq!(printed, ["Thanks to null\n", "Ann\n", "", "Cy\n", "", "ab\n"]);
}

#[test]
fn the_same_crash_many_times_is_one_finding() {
    let entry = |id| {
        format!(
            "10:00 ERROR order {id} failed\n{}",
            sample("java/other.txt").replace("Index 9", &format!("Index {id}"))
        )
    };
    let found =
        findings(&shop(), &((5..42).map(entry).collect::<String>() + &sample("java/chain.txt")));
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| it["crash"]["count"].as_u64().unwrap())),
        [1, 37]
    );
    assert!(
        found[1]["message"]
            .as_str()
            .unwrap()
            .starts_with("IndexOutOfBoundsException, 37 times: Index 5")
    );
}

#[test]
fn a_crash_is_found_in_source_that_has_moved_and_without_lines() {
    let project = shop();
    project.write(JAVA, "\n".repeat(7) + &sample("java/shop/Shop.java"));
    for (trace, line) in
        [("java/chain.txt", 29), ("java/argument.txt", 43), ("java/iteration.txt", 53)]
    {
        assert_eq!(findings(&project, &sample(trace))[0]["line"], line, "{trace}");
    }
    let bare = "System.NullReferenceException\n   at Store.Shop.<ThankAsync>d__2.MoveNext()\n";
    assert_eq!(findings(&project, bare)[0]["line"], 23);
}

#[test]
fn input_that_says_nothing_of_the_project_is_an_error() {
    let project = shop();
    run(&project, &["check"], "10:00 all is well\n").exits(2).says("holds no stack trace");
    run(&project, &["check"], "a.BadException\n\tat other.App.run(App.java:3)\n")
        .exits(2)
        .says("no frame in these sources");
    run(&project, &["check"], "a.BadException\n\tat shop.Shop.gone(Shop.java:22)\n")
        .exits(2)
        .says("no longer have that method");
    project.run(&["verify", "--patch", "-", "--crash", "-"]).exits(2).says("both");
}

#[test]
fn another_exception_goes_to_the_model_with_the_methods_of_its_frames() {
    let project = shop();
    project.write("crash.log", sample("java/other.txt"));
    let prompt = project.run(&["prompt", "--crash", "crash.log"]).stdout;
    for part in ["Index 9 out of bounds", "return cart.get(position);", "shop.item(9)"] {
        assert!(prompt.contains(part), "{prompt}");
    }
}

#[test]
fn a_persons_fix_passes_only_if_it_ends_the_crash() {
    let greeting = "        System.out.println(customer.name);";
    let removal = "                cart.remove(item);";
    for (trace, old, new, passes) in [
        (
            "passed",
            greeting,
            "        if (customer != null) System.out.println(customer.name);",
            true,
        ),
        (
            "passed",
            "            greet(customers.get(id));",
            "            Customer found = customers.get(id);\n            if (found != null) greet(found);",
            true,
        ),
        (
            "passed",
            greeting,
            "        if (customers != null) System.out.println(customer.name);",
            false,
        ),
        ("passed", greeting, "", false),
        ("iteration", removal, "                cart.remove(item);\n                break;", true),
        ("iteration", removal, "                cart.remove(item.trim());", false),
    ] {
        let (project, source) = (shop(), sample("java/shop/Shop.java"));
        let before = restitch_core::SourceFile::decode(JAVA, source.as_bytes()).unwrap();
        project.write(
            "fix.diff",
            restitch_core::diff::unified(&before, &before.with_text(source.replace(old, new))),
        );
        let command = ["verify", "--patch", "fix.diff", "--validate", "analysis"];
        let verdict =
            &run(&project, &command, &sample(&format!("java/{trace}.txt"))).json()["verdict"];
        assert_eq!(verdict["passed"], passes, "{new}: {verdict:#}");
    }
}

#[test]
fn the_mcp_tools_take_a_crash() {
    let (project, crash) = (shop(), sample("java/chain.txt"));
    let mut server = Server::start(&project, &["--validate", "analysis"]);
    let listing = server.call("list_findings", json!({"crash": crash})).unwrap();
    let fingerprint = &listing["findings"][0]["fingerprint"];
    let finding =
        server.call("get_rewrite", json!({"crash": crash, "fingerprint": fingerprint})).unwrap();
    let patch = &finding["fix"]["diff"];
    assert_eq!(
        server.call("verify_patch", json!({"crash": crash, "patch": patch})).unwrap()["passed"],
        true
    );
    assert!(
        server
            .call("list_findings", json!({"crash": "no trace"}))
            .unwrap_err()
            .contains("no stack trace")
    );
}
