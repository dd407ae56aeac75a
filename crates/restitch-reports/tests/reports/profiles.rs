use std::io::Cursor;

use restitch_core::Encoding;
use restitch_reports::{Body, Call, Measure, Profile, flame_graph};

use crate::{is_user, profile, sample};

const TO_LIST: &str = "Shop.Report.Cheapest > System.Linq.Enumerable.ToList";
const REGEX: &str = "Shop.Report.CountCodes > System.Text.RegularExpressions.Regex..ctor";
const CONTAINS: &str = "Shop.Report.CountKnownAsync > System.Collections.Generic.List`1.Contains";

fn calls(profile: &Profile, measure: Measure) -> Vec<Call> {
    profile.calls(&is_user).unwrap().into_iter().filter(|call| call.measure == measure).collect()
}

/// The calls of 5% or more must be these: pair, line, weight and percent. The .NET percentages
/// are of all that is no wait, of which we also drop 0.2% that runtime threads spend.
#[track_caller]
fn assert_hot(calls: &[Call], expected: &[(&str, Option<u32>, f64, f64)]) {
    let hot: Vec<_> = calls.iter().filter(|call| call.share >= 0.05).collect();
    assert_eq!(hot.len(), expected.len(), "{hot:#?}");
    for (call, &(pair, line, weight, percent)) in hot.iter().zip(expected) {
        let found = format!("{} > {}", call.caller, call.callee);
        assert_eq!((&*found, call.caller.line, call.weight.round()), (pair, line, weight));
        assert!((call.share * 100.0 - percent).abs() < 0.15, "{pair}: {}", call.share);
    }
}

fn nettrace_with(pdb: Vec<u8>) -> Profile {
    let symbols = |module: &str| {
        if module == "/tmp/app/bin/Hot.dll" { vec![pdb.clone()] } else { Vec::new() }
    };
    Profile::read(Cursor::new(sample("nettrace/cpu.nettrace")), &symbols).unwrap()
}

#[test]
fn nettrace() {
    let trace = nettrace_with(sample("nettrace/Hot.pdb"));
    assert_eq!(trace.total(Measure::Samples), 4118.0);
    let calls = calls(&trace, Measure::Samples);
    let hot = [
        (TO_LIST, Some(15), 1345.0, 56.9),
        (REGEX, Some(36), 557.0, 23.6),
        (CONTAINS, Some(27), 191.0, 8.1),
    ];
    assert_hot(&calls, &hot);
    assert_eq!(calls[1].caller.body, Body::Lambda);
    assert!(calls[0].caller.file.as_ref().unwrap().ends_with("/Program.cs"));
    assert_eq!((&*calls[3].callee.method, calls[3].weight), ("IsMatch", 34.0));
    assert!(calls[4].share < 0.01);
}

#[test]
fn the_pdb_of_another_build_gives_no_lines() {
    let mut pdb = sample("nettrace/Hot.pdb");
    let name = pdb.windows(4).position(|bytes| bytes == b"#Pdb").unwrap();
    let id = u32::from_le_bytes(pdb[name - 8..name - 4].try_into().unwrap());
    pdb[id as usize] ^= 1;
    let hot =
        [(TO_LIST, None, 1345.0, 56.9), (REGEX, None, 557.0, 23.6), (CONTAINS, None, 191.0, 8.1)];
    assert_hot(&calls(&nettrace_with(pdb), Measure::Samples), &hot);
}

#[test]
fn speedscope_from_dotnet_trace() {
    let trace = profile(&sample("nettrace/cpu.speedscope.json")).unwrap();
    assert_eq!(trace.total(Measure::Milliseconds).round(), 19371.0);
    let hot =
        [(TO_LIST, None, 3360.0, 44.1), (REGEX, None, 2511.0, 32.9), (CONTAINS, None, 682.0, 8.9)];
    assert_hot(&calls(&trace, Measure::Milliseconds), &hot);
}

#[test]
fn jfr() {
    let recording = profile(&sample("jfr/cpu.jfr")).unwrap();
    assert_eq!(recording.total(Measure::Samples), 631.0);
    assert_eq!(recording.total(Measure::AllocatedBytes), 5_038_163_840.0);

    let cpu = calls(&recording, Measure::Samples);
    let hot = [
        ("demo.Report.cleanAll > java.lang.String.replaceAll", Some(23), 366.0, 58.0),
        ("demo.Report.countKnown > java.util.ArrayList.contains", Some(11), 245.0, 38.8),
    ];
    assert_hot(&cpu, &hot);
    let format = cpu.iter().find(|call| call.callee.method == "format").unwrap();
    assert_eq!(format.caller.to_string(), "demo.Report.Labels.total");
    assert_eq!(
        (&format.caller.body, format.caller.line, format.weight),
        (&Body::Lambda, Some(33), 7.0)
    );

    let allocation = calls(&recording, Measure::AllocatedBytes);
    let shares =
        allocation.iter().map(|call| format!("{} {:.1}", call.callee.method, call.share * 100.0));
    assert_eq!(shares.take(2).collect::<Vec<_>>(), ["replaceAll 98.7", "format 0.7"]);
    assert!(allocation.iter().all(|call| call.caller.method != "countKnown"));
}

#[test]
fn jfr_chunks_add_up() {
    let joined = profile(&sample("jfr/cpu.jfr").repeat(2)).unwrap();
    assert_eq!(calls(&joined, Measure::Samples)[0].weight, 732.0);
}

#[test]
fn folded_stacks_as_windows_saves_them() {
    let text = "Profiling for 10 seconds\r\n\
        java/lang/Thread.run;demo/Cart.total_[j];itable stub;java/util/ArrayList.contains_[i];java/lang/String.equals 30\r\n\
        java/lang/Thread.run;demo/Cart.total_[j];java/util/ArrayList.contains_[j] 30\r\n\
        demo/Cart.total;demo/Cart$$Lambda$1.0x0800.apply;demo/Cart.lambda$total$0;java/lang/String.format 25\r\n\
        demo/Cart.total 15\r\n\
        demo/Cart.next;java/util/Queue.take;jdk/internal/misc/Unsafe.park;__pthread_cond_wait 900\r\n\
        GC Thread;G1 evacuate pause 500\r\n";
    for encoding in [Encoding::Utf8, Encoding::Utf8WithMark, Encoding::Utf16Le, Encoding::Utf16Be] {
        let stacks = profile(&encoding.encode(text).unwrap()).unwrap();
        let hot = [
            ("demo.Cart.total > java.util.ArrayList.contains", None, 60.0, 60.0),
            ("demo.Cart.total > java.lang.String.format", None, 25.0, 25.0),
        ];
        assert_hot(&calls(&stacks, Measure::Samples), &hot);
    }
}

#[test]
fn sampled_speedscope_with_its_keys_in_any_order() {
    let text = r#"{"profiles": [{"weights": [1, 1, 2], "samples": [[0, 1], [0, 1], [0]], "unit": "seconds"}],
        "shared": {"frames": [{"name": "demo.Cart.total", "file": "Cart.java", "line": 9}, {"name": "java.util.List.get"}]}}"#;
    let calls = calls(&profile(text.as_bytes()).unwrap(), Measure::Milliseconds);
    assert_hot(&calls, &[("demo.Cart.total > java.util.List.get", Some(9), 2000.0, 50.0)]);
}

#[test]
fn a_flame_graph_marks_hot_calls_and_keeps_names_as_text() {
    let text = "demo.A.run;java.util.List.contains;x</title><script>&\u{1} 80\n\
        demo.A.run;java.util.List.size 20\ndemo.A.run;java.lang.Thread.sleep 900\n";
    let stacks = profile(text.as_bytes()).unwrap();
    let hot = &calls(&stacks, Measure::Samples)[..1];
    let svg = flame_graph(&[("<a>.txt", &stacks)], &is_user, hot).unwrap();

    let document = roxmltree::Document::parse(&svg).unwrap();
    let bars = document.descendants().filter(|node| node.has_tag_name("g"));
    let bars = bars
        .map(|bar| (bar.attribute("class").unwrap(), bar.first_child().unwrap().text().unwrap()));
    let expected = [
        ("user", "demo.A.run (100.0%)"),
        ("hot", "java.util.List.contains (80.0%)"),
        ("library", "java.util.List.size (20.0%)"),
        ("library", "x</title><script>&\u{FFFD} (80.0%)"),
    ];
    assert_eq!(bars.collect::<Vec<_>>(), expected);
    assert!(svg.contains("&lt;a&gt;.txt") && !svg.contains("<script"));
}
