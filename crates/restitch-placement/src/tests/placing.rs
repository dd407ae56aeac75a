use restitch_core::{Finding, Kind, Origin};
use restitch_engine::Engine;
use restitch_reports::{Report, RuleKinds};
use serde_json::{Value, json};

use super::engine;
use crate::code::Member;
use crate::report::null_suspects;
use crate::site::Search;
use crate::{Placed, merge_duplicates, path_index, place};

const JAVA: &str = "import java.io.*;
class Shop {
    Store store; int count;
    int size(String key) {
        Item item = store.find(key);
        return key.length() + item.size() + store.find(key).weight;
    }
    String read(File file) throws IOException {
        Buffered in = new Buffered(
            new FileReader(file));
        Session session = store.open();
        return session.read(in);
    }
    void add(Item item) {
        store.put(item.name(),
            item);
        count++;
        bump();
    }
    private void bump() { count++; }
    static class Buffered implements Closeable { public void close() {} }
}";

const CSHARP: &str = "class Shop {
    void Export(string path)
    {
        var table = new Table();
        Send(new Payload(path));
    }
    int Size(int index) { return index; }
    int Size(object value)
    {
        var item = value as Item;
        return item.Size;
    }
}";

fn placed(engine: &Engine, report: &Value) -> Placed {
    let report = Report::read(report.to_string().as_bytes()).unwrap();
    let origin = |tool| Origin::Report { tool };
    place(engine, &path_index(engine, &[]), &report, &RuleKinds::builtin(), origin)
}

fn record(file: &str, rule: &str, line: u32, procedure: &str, message: &str) -> Value {
    json!({"bug_type": rule, "file": file, "line": line, "procedure": procedure, "qualifier": message})
}

/// Each site as `line: text`.
fn sites(engine: &Engine, findings: &[Finding]) -> String {
    let site = |finding: &Finding| {
        let (source, range) =
            (engine.source(&finding.location.file).unwrap(), finding.location.range);
        format!("{}: {}", source.line_of(range.start), source.slice(range).lines().next().unwrap())
    };
    findings.iter().map(site).collect::<Vec<_>>().join(" | ")
}

#[test]
fn java_sites_follow_the_message() {
    let (null, leak, race) = ("NULL_DEREFERENCE", "RESOURCE_LEAK", "THREAD_SAFETY_VIOLATION");
    let unprotected =
        "Unprotected write. Non-private method `Shop.add(...)` writes to field `this.Shop.count`.";
    let engine = engine("src/Shop.java", JAVA);
    for (rule, line, method, message, site) in [
        (null, 6, "size", "object `item` last assigned on line 5 could be null", "6: item"),
        (
            null,
            6,
            "size",
            "object returned by `this.store.find(key)` could be null",
            "6: store.find(key)",
        ),
        (
            null,
            15,
            "add",
            "object `item` could be null and is dereferenced by call to `put(...)` at line 15.",
            "16: item",
        ),
        (
            leak,
            13,
            "read",
            "resource of type `java.io.FileReader` acquired by call to `FileReader(...)` at line 10 is not released after line 13.",
            "9: new Buffered(",
        ),
        (
            leak,
            12,
            "read",
            "resource of type `db.Cursor` acquired by call to `open()` at line 11 is not released after line 12.",
            "11: store.open()",
        ),
        (race, 17, "add", unprotected, "17: count"),
        (race, 18, "add", unprotected, "18: bump()"),
        ("CHECKERS_PRINTF_ARGS", 17, "add", "", "17: count++;"),
    ] {
        let report = record("Shop.java", rule, line, &format!("void Shop.{method}()"), message);
        let findings = placed(&engine, &report).findings;
        assert_eq!(sites(&engine, &findings), site, "{message}");
        assert_eq!(
            (findings[0].location.line, &*findings[0].scope),
            (line, &*format!("Shop.{method}"))
        );
    }
}

#[test]
fn an_indirect_race_is_at_the_call_that_its_trace_names() {
    let engine = engine("Shop.java", JAVA);
    let message = "Unprotected write. Non-private method `Shop.add(...)` indirectly writes to field `Store.size`.";
    let mut report = record("Shop.java", "THREAD_SAFETY_VIOLATION", 15, "void Shop.add()", message);
    report["bug_trace"] = json!([{"description": "call to String Item.name()"}]);
    assert_eq!(sites(&engine, &placed(&engine, &report).findings), "15: item.name()");
}

#[test]
fn no_site_is_guessed_among_several() {
    let engine = engine("Shop.java", JAVA);
    let report = record(
        "Shop.java",
        "NULL_DEREFERENCE",
        6,
        "int Shop.size()",
        "object `$irvar3` could be null",
    );
    let site = "6: return key.length() + item.size() + store.find(key).weight;";
    assert_eq!(sites(&engine, &placed(&engine, &report).findings), site);
}

#[test]
fn a_very_long_method_is_searched_from_the_reported_line_outwards() {
    let filler = "count += 1;".repeat(200);
    let long = JAVA
        .replace("Item item = store.find(key);", &format!("Item item = store.find(key); {filler}"));
    let engine = engine("Shop.java", &long);
    for (line, message, site) in [
        (6, "object `item` last assigned on line 5 could be null", "6: item"),
        (6, "object returned by `store.find(key)` could be null", "6: store.find(key)"),
        (7, "object `item` last assigned on line 5 could be null", "6: item"),
    ] {
        let report = record("Shop.java", "NULL_DEREFERENCE", line, "int Shop.size()", message);
        assert_eq!(sites(&engine, &placed(&engine, &report).findings), site, "{line}: {message}");
    }
}

#[test]
fn a_null_field_inside_the_callee_is_not_laid_on_the_receiver() {
    let engine = engine("Shop.java", JAVA);
    let message =
        "object `store.pool` could be null and is dereferenced by call to `open()` at line 11.";
    let report = record("Shop.java", "NULL_DEREFERENCE", 11, "String Shop.read()", message);
    assert_eq!(
        sites(&engine, &placed(&engine, &report).findings),
        "11: Session session = store.open();"
    );
}

#[test]
fn one_record_at_a_methods_start_gives_each_of_its_leaks() {
    let engine = engine("Shop.cs", CSHARP);
    let message = "Leaked resource table of type Db.Table, Leaked resource (output of Net.Payload::.ctor() at Line 5) of type Net.Payload in method \"Void Shop.Export(String)\".";
    let report = record("Shop.cs", "DOTNET_RESOURCE_LEAK", 3, "Void Shop.Export(String)", message);
    let findings = placed(&engine, &report).findings;
    assert_eq!(sites(&engine, &findings), "4: new Table() | 5: new Payload(path)");
}

#[test]
fn a_hidden_or_moved_line_gives_way_to_the_named_method() {
    let engine = engine("Shop.cs", CSHARP);
    for line in [16_707_566, 4] {
        let report = record(
            "Shop.cs",
            "NULL_DEREFERENCE",
            line,
            "Int32 Shop.Size(Object)",
            "pointer `item` could be null",
        );
        assert_eq!(sites(&engine, &placed(&engine, &report).findings), "11: item");
    }
}

#[test]
fn a_method_of_the_same_name_in_another_class_is_not_taken() {
    let engine = engine("Shop.cs", CSHARP);
    let report = record(
        "Shop.cs",
        "NULL_DEREFERENCE",
        99,
        "Int32 Cart.Size(Object)",
        "pointer `item` could be null",
    );
    assert_eq!(placed(&engine, &report).findings, []);
}

#[test]
fn our_own_finding_lends_its_trace_but_not_to_an_overload() {
    let code = "class Shop {
        int size(Item item) { return item.size; }
        int size(int id) { Item item = null; return item.size; }
    }";
    let engine = engine("Shop.java", code);
    let at = |line| {
        record(
            "Shop.java",
            "NULL_DEREFERENCE",
            line,
            "int Shop.size()",
            "object `item` could be null",
        )
    };
    let findings = placed(&engine, &json!([at(2), at(3)])).findings;
    assert_eq!(sites(&engine, &findings), "2: item | 3: item");
    assert_eq!(findings.iter().map(|it| it.trace.is_empty()).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn what_points_at_nothing_is_named_and_the_rest_goes_on() {
    let engine = engine("Shop.cs", CSHARP);
    let at = |file, line| record(file, "NULL_DEREFERENCE", line, "Void Shop.Gone()", "");
    let placed = placed(
        &engine,
        &json!([at("../Shop.cs", 4), at("Cart.cs", 4), at("Shop.cs", 99), at("Shop.cs", 11)]),
    );
    assert_eq!(sites(&engine, &placed.findings), "11: item");
    let causes: Vec<_> =
        placed.unplaced.iter().map(|it| it.reason.split_once(", but ").unwrap().1).collect();
    let expected = [
        "it lies outside the project",
        "it is not among the project's source files",
        "it has no such code; the report is of another revision",
    ];
    assert_eq!(causes, expected);
}

#[test]
fn one_fault_reported_twice_is_one_finding() {
    let engine = engine("Shop.java", JAVA);
    let at = |rule, name| {
        record("Shop.java", rule, 6, "int Shop.size()", &format!("object `{name}` could be null"))
    };
    let report = json!([
        at("NULL_DEREFERENCE", "item"),
        at("NULLPTR_DEREFERENCE", "item"),
        at("NULL_DEREFERENCE", "key")
    ]);
    assert_eq!(
        sites(&engine, &merge_duplicates(placed(&engine, &report).findings)),
        "6: key | 6: item"
    );
}

#[test]
fn our_candidates_tell_which_value_a_line_or_a_use_means() {
    let java = "class Shop {
        int size(java.io.File folder, String key) {
            return key.length() + folder.getParent().length();
        }
        int twin(java.io.File a, java.io.File b) {
            return a.getParent().length() + b.getParent().length();
        }
    }";
    let csharp = "class Shop {
        int Size(System.IO.TextReader folder, string key) {
            return key.Length + folder.ReadLine().Trim().Length;
        }
        int Twin(System.IO.TextReader a, System.IO.TextReader b) {
            return a.ReadLine().Length + b.ReadLine().Length;
        }
    }";
    for (path, code, value, usage, name) in [
        ("Shop.java", java, "folder.getParent()", "folder.getParent().length()", "length"),
        ("Shop.cs", csharp, "folder.ReadLine()", "folder.ReadLine()", "Trim"),
    ] {
        let engine = engine(path, code);
        let site = |region: Value| {
            let place = json!({"artifactLocation": {"uri": path}, "region": region});
            let result = json!({"ruleId": "S2259", "locations": [{"physicalLocation": place}]});
            let log = json!({"version": "2.1.0", "runs": [{"results": [result]}]});
            sites(&engine, &placed(&engine, &log).findings)
        };
        let marking = |text: &str| {
            let column = code.lines().nth(2).unwrap().rfind(text).unwrap() + 1;
            json!({"startLine": 3, "startColumn": column, "charOffset": 0, "charLength": text.len()})
        };
        for region in [json!({"startLine": 3}), marking(value), marking(usage), marking(name)] {
            assert_eq!(site(region.clone()), format!("3: {value}"), "{region}");
        }
        let file = engine.file(path).unwrap();
        let (member, subject) = (file.methods.iter().last().unwrap().0, Default::default());
        let project = engine.analysis().project();
        let id =
            restitch_analysis::MethodId { file: project.file_id(path).unwrap(), index: member };
        let (member, suspects) = (Member::new(project, id), null_suspects(&engine, id));
        let search = Search::new(&member, &suspects, &subject, file.source.line_range(6), None);
        assert_eq!(search.site(Kind::Null), None, "two are as likely");
    }
}
