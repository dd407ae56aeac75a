use std::io::{self, Read, Write};

use restitch_reports::{Failure, NullValue, Thrown, read_crashes};
use serde_json::json;

const JAVA: &str =
    "java.lang.NullPointerException: Cannot invoke \"String.trim()\" because \"this.name\" is null
\tat shop.Cart.lambda$total$0(Cart.java:12)
\tat shop.Cart$Line.<init>(Cart.java:30)
";
const JAVA_READ: &str = "NullPointerException shop.Cart.total:12 shop.Cart.Line.<init>:30";
const DOTNET: &str = r"System.NullReferenceException: Object reference not set to an instance of an object.
   at Shop.Cart.<>c.<Total>b__0_0(Line line) in C:\new (x86)\Cart.cs:line 12
   at Shop.Cart`1.<SaveAsync>d__3.MoveNext() in C:\new (x86)\Cart.cs:line 30
";
const DOTNET_READ: &str = "NullReferenceException Shop.Cart.Total:12 Shop.Cart`1.SaveAsync:30";

fn chains(input: impl Read) -> Vec<Vec<Thrown>> {
    let mut found = Vec::new();
    read_crashes(input, &mut |chain| found.push(chain)).unwrap();
    found
}

/// The root cause of each trace, with its frames.
fn causes(input: impl AsRef<[u8]>) -> Vec<String> {
    let describe = |chain: Vec<Thrown>| {
        let frames = chain[0].frames.iter().map(|it| format!(" {it}:{}", it.line.unwrap_or(0)));
        chain[0].name().to_owned() + &frames.collect::<String>()
    };
    chains(input.as_ref()).into_iter().map(describe).collect()
}

fn each_line(trace: &str, change: impl Fn(&str) -> String) -> String {
    trace.lines().map(|line| change(line) + "\n").collect()
}

fn xml(text: &str) -> String {
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[test]
fn a_trace_reads_the_same_wherever_it_stands() {
    for (trace, read) in [(JAVA, JAVA_READ), (DOTNET, DOTNET_READ)] {
        let (heading, frames) = trace.split_once('\n').unwrap();
        let (name, message) = heading.split_once(": ").unwrap();
        let record = json!({"level": "ERROR", "message": "failed (again)", "stack_trace": trace});
        let forms = [
            trace.to_owned(),
            trace.replace('\n', "\r\n"),
            trace.replace('\n', "\r"),
            trace.replace('\n', "\n\n"),
            trace.replace('\n', " "),
            trace.replace('\n', "#012"),
            trace.replace("   ", "\u{a0}\u{a0}").replace('\t', "\u{a0}"),
            each_line(trace, |line| line.trim().to_owned()),
            each_line(trace, |line| format!("> {line}  ")),
            each_line(trace, |line| format!("\x1b[31m{line}\x1b[0m")),
            each_line(trace, |line| format!("web_1  | 2026-01-05T10:00:00Z [main] {line}")),
            each_line(trace, |line| {
                json!({"log": format!("{line}\n"), "time": "10:00"}).to_string()
            }),
            format!(
                "10:00 INFO up (a.B)\n10:01 ERROR c.x.Handler: failed\n{trace}10:02 INFO down\n"
            ),
            format!("{record}\n"),
            format!("10:01 app: {record}\n"),
            format!("{:#}", json!([record])),
            json!({"log": record.to_string()}).to_string(),
            json!({"error": {"message": message, "stack": frames, "type": name}}).to_string(),
            json!({"stack": trace.lines().collect::<Vec<_>>()}).to_string(),
            format!(
                "<testcase name=\"a\"><error message=\"{}\" type=\"{name}\"><![CDATA[{trace}]]></error>",
                xml(message)
            ),
            format!("<testcase><failure type=\"{name}\">{}</failure></testcase>", xml(frames)),
            format!(
                "<ErrorInfo><Message>{name} : {}</Message><StackTrace>{}</StackTrace></ErrorInfo>",
                xml(message),
                xml(frames).replace('\n', "&#xD;&#xA;")
            ),
        ];
        for form in forms {
            assert_eq!(causes(&form), [read], "{form}");
        }
        let utf16 = format!("\u{feff}{trace}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>();
        assert_eq!(causes(utf16), [read]);
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(trace.as_bytes()).unwrap();
        assert_eq!(causes(packed.finish().unwrap()), [read]);
    }
}

#[test]
fn frames_of_other_runtimes_tools_and_languages() {
    for (frame, read) in [
        ("\tat app//shop.Cart.total(Cart.java:12) ~[shop-1.0.jar:1.0]", "shop.Cart.total:12"),
        ("\tat shop@1.0/shop.Cart.total(Unknown Source)", "shop.Cart.total:0"),
        ("\tshop.Cart.total(Cart.java)", "shop.Cart.total:0"),
        ("   at Shop.Cart.Total(String code)", "Shop.Cart.Total:0"),
        (r"   bei Shop.Cart.Total() in C:\src\Cart.cs:Zeile 12.", "Shop.Cart.Total:12"),
        ("   à Shop.Cart.Total() dans /src/Cart.cs:ligne 12", "Shop.Cart.Total:12"),
        ("   в Shop.Cart.Total() в /src/Cart.cs:строка 12", "Shop.Cart.Total:12"),
        ("   在 Shop.Cart.Total() 位置 /src/Cart.cs:行号 12", "Shop.Cart.Total:12"),
        ("   場所 Shop.Cart.Total()", "Shop.Cart.Total:0"),
        ("   konum: Shop.Cart.Total() /src/Cart.cs içinde: satır 12", "Shop.Cart.Total:12"),
        (
            "  at Shop.Cart.Total (System.String code) [0x00001] in /src/Cart.cs:12 ",
            "Shop.Cart.Total:12",
        ),
        ("Shop.Cart:Total () (at Assets/Cart.cs:12)", "Shop.Cart.Total:12"),
        ("  /src/Cart.cs(12,0): at Shop.Cart.Total()", "Shop.Cart.Total:12"),
        (
            "   at async Task<int> Shop.Cart<T>.Total<U>(int n) in /src/Cart.cs:line 12",
            "Shop.Cart.Total:12",
        ),
        (
            "   at Shop.Cart.Lines[T](Int32 n)+MoveNext() in /src/Cart.cs:line 12",
            "Shop.Cart.Lines:12",
        ),
        ("   at Program.<Main>$(String[] args) in /src/Program.cs:line 12", "Program.Main:12"),
    ] {
        assert_eq!(
            causes(format!("a.OopsException\n{frame}\n")),
            [format!("OopsException {read}")]
        );
    }
}

#[test]
fn the_root_cause_has_the_frames_that_it_shares_and_none_of_a_suppressed_exception() {
    let trace = "a.Failure: outer\n\tat a.B.wrap(B.java:5)\n\tat a.B.main(B.java:9)
\tSuppressed: a.CloseException\n\t\tat a.B.close(B.java:1)\n\tCaused by: a.DiskException\n\t\tat a.B.sync(B.java:2)
Caused by: a.RootException: first line\nsecond line\n\tat a.B.work(B.java:3)\n\t... 1 more\n";
    assert_eq!(causes(trace), ["RootException a.B.work:3 a.B.main:9"]);
    assert_eq!(chains(trace.as_bytes())[0][1].name(), "Failure");
}

#[test]
fn each_inner_exception_of_an_aggregate_counts_once() {
    let trace = "System.AggregateException: Fehler. ---> A.FirstException: x\n   bei A.B.One()
   --- Ende der internen Ausnahmestapelüberwachung ---\n   bei A.B.Main()
---> (Interne Ausnahme #0) A.FirstException: x\n   bei A.B.One()<---\n
---> (Interne Ausnahme #1) A.SecondException: y\n   bei A.B.Two()<---\n";
    assert_eq!(causes(trace), ["FirstException A.B.One:0 A.B.Main:0", "SecondException A.B.Two:0"]);
}

#[test]
fn events_list_their_frames() {
    let frame = |function, line| json!({"module": "shop.Cart", "function": function, "filename": "Cart.java", "lineno": line, "vars": {"a": "b"}});
    let thrown = |name, frames| json!({"type": name, "module": "java.lang", "value": "x", "stacktrace": {"frames": frames}});
    let values = [
        thrown("NullPointerException", [frame("main", 9), frame("total", 12)]),
        thrown("RuntimeException", [frame("main", 9), frame("wrap", 5)]),
    ];
    let sentry = json!({"event_id": "1", "exception": {"values": values}});
    for event in [format!("{sentry}"), format!("{sentry:#}")] {
        assert_eq!(causes(event), ["NullPointerException shop.Cart.total:12 shop.Cart.main:9"]);
    }
    let frames = [
        json!({"function": "async Task<int> Shop.Cart.Total(int n)", "abs_path": "/src/Cart.cs", "lineno": 12}),
    ];
    let dotnet = json!({"exception": {"values": [{"type": "System.NullReferenceException", "stacktrace": {"frames": frames}}]}});
    assert_eq!(causes(dotnet.to_string()), ["NullReferenceException Shop.Cart.Total:12"]);
    let frames =
        [json!({"class": "shop.Cart", "method": "total", "file": "Cart.java", "line": 12})];
    let log4j =
        json!({"thrown": {"name": "java.lang.NullPointerException", "extendedStackTrace": frames}});
    assert_eq!(causes(log4j.to_string()), ["NullPointerException shop.Cart.total:12"]);
}

#[test]
fn a_record_that_is_cut_off_or_longer_than_a_line_may_be_costs_no_other() {
    let record = json!({"stack_trace": JAVA}).to_string();
    assert_eq!(causes(format!("{}\n{record}\n", &record[..record.len() - 4])), [JAVA_READ; 2]);
    let filler = json!({"note": "x".repeat(1 << 20)}).to_string();
    let one_line = format!("[{}{record}]", format!("{filler},").repeat(5));
    assert_eq!(causes(one_line), [JAVA_READ]);
    assert_eq!(
        chains(io::repeat(b'x').take(5 << 20).chain(&b"\n"[..]).chain(JAVA.as_bytes())).len(),
        1
    );
}

#[test]
fn other_text_holds_no_trace() {
    let code = "class A {\n    void f() {\n        list.add(x);\n        throw new IllegalStateException(\"at a.b(c)\");\n    }\n}\n";
    for text in [
        "",
        "10:00 ERROR java.lang.NullPointerException: logged without frames\n",
        code,
        "{\"a\": [",
    ] {
        assert_eq!(causes(text), [""; 0], "{text}");
    }
}

#[test]
fn a_message_says_which_value_was_null() {
    let value = |exception: &str, message: &str| {
        let thrown = Thrown {
            exception: exception.to_owned(),
            message: message.to_owned(),
            frames: Vec::new(),
        };
        let Failure::Null(clue) = thrown.failure() else { panic!("{message}") };
        (clue.value, clue.member)
    };
    let text = |it: &str| it.to_owned();
    for (message, null, member) in [
        (
            r#"Cannot invoke "String.trim()" because "this.name" is null"#,
            NullValue::Named(text("name")),
            Some("trim"),
        ),
        (
            r#"Cannot read field "x" because the return value of "a.B.get(a.C)" is null"#,
            NullValue::ResultOf(text("get")),
            Some("x"),
        ),
        (
            r#"Cannot read the array length because "<local4>" is null"#,
            NullValue::UnnamedVariable,
            None,
        ),
        (r#"Cannot assign field "x" because "rows[i]" is null"#, NullValue::Element, Some("x")),
    ] {
        assert_eq!(
            value("java.lang.NullPointerException", message),
            (Some(null), member.map(text))
        );
    }
    for message in [
        "Value cannot be null. (Parameter 'key')",
        "Der Wert darf nicht NULL sein.\nParametername: key",
    ] {
        assert_eq!(
            value("System.ArgumentNullException", message),
            (Some(NullValue::Parameter(text("key"))), None)
        );
    }
}
