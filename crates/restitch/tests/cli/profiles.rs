//! `--profile` and `--at`.

use std::fs;

use crate::Project;
use crate::reports::{check_sample, listed, samples};

const CART: &str = "class Cart {\n    // A note.\n    int size(String text) {\n        return text.split(\",\").length;\n    }\n}\n";

#[test]
fn dotnet_hot_spots_with_and_without_symbols() {
    for profile in ["cpu.nettrace", "cpu.speedscope.json"] {
        let expected = [
            "perf src/Program.cs 15 Shop.Report.Cheapest System.Linq.Enumerable.ToList",
            "perf src/Program.cs 36 Shop.Report.CountCodes System.Text.RegularExpressions.Regex..ctor",
            "perf src/Program.cs 27 Shop.Report.CountKnownAsync System.Collections.Generic.List`1.Contains",
        ];
        let run = check_sample("nettrace", &["--profile", profile]).exits(1);
        assert_eq!(
            listed(&run, &["kind", "file", "line", "hotspot/caller", "hotspot/callee"]),
            expected
        );
    }
}

#[test]
fn java_hot_spots_in_time_and_allocation() {
    let run = check_sample("jfr", &["--profile", "cpu.jfr"]).exits(1);
    let expected = [
        "23 `String.replaceAll` takes 58.0% of the profile's samples; `String.replaceAll` takes 98.7% of the profile's allocated bytes",
        "11 `ArrayList.contains` takes 38.8% of the profile's samples",
    ];
    assert_eq!(listed(&run, &["line", "message"]), expected);
}

#[test]
fn the_threshold_chooses_and_the_flame_graph_marks() {
    let output = Project::new(&[]);
    let svg = output.path("flame.svg");
    let lines = |share| {
        let args =
            ["--profile", "cpu.jfr", "--min-share", share, "--flame-graph", svg.to_str().unwrap()];
        listed(&check_sample("jfr", &args), &["line"])
    };
    assert_eq!(lines("1"), ["23", "11", "33"]);
    assert_eq!(lines("50%"), ["23"]);
    let svg = fs::read_to_string(&svg).unwrap();
    assert!(svg.contains(r#""hot"><title>java.lang.String.replaceAll (58.0%)"#));
    assert!(svg.contains(r#""library"><title>java.util.ArrayList.contains (38.8%)"#));
    check_sample("jfr", &["--profile", "cpu.jfr", "--min-share", "100"])
        .exits(0)
        .says("the largest is");
}

#[test]
fn a_profile_of_other_sources_is_refused() {
    let profile = samples("jfr").join("cpu.jfr");
    let run = Project::new(&[("Cart.java", CART)]).run(&[
        "check",
        "--profile",
        profile.to_str().unwrap(),
    ]);
    run.exits(2).says("recorded from other sources (it holds demo.Report");
}

#[test]
fn a_line_named_by_hand() {
    let project = Project::new(&[("src/Cart.java", CART)]);
    for place in ["src/Cart.java:4", "Cart.java:4"] {
        let run = project.run(&["check", "--at", place, "--format", "json"]).exits(1);
        let fields = ["kind", "rule", "file", "line", "scope", "hotspot"];
        assert_eq!(listed(&run, &fields), ["perf hot-line src/Cart.java 4 Cart.size null"]);
    }
    for (place, cause) in [
        ("src/Cart.java:2", "holds no code"),
        ("src/Cart.java:40", "ends before that line"),
        ("src/Shop.java:4", "not among the project's source files"),
        ("src/Cart.java", "expected a file and a line"),
    ] {
        project.run(&["check", "--at", place]).exits(2).says(cause);
    }
}
