//! Reads the JSON reports of JMH and BenchmarkDotNet.

use std::collections::BTreeMap;

use serde_json::Value;

/// The time of each benchmark in one run, in any unit that stays the same between runs. The
/// process's own time has no name.
pub(super) type Times = BTreeMap<Option<String>, f64>;

/// None if `text` is no such report. A benchmark that failed has no time in it.
pub(super) fn read(text: &str) -> Option<Times> {
    let report: Value = serde_json::from_str(text).ok()?;
    let entries: Vec<_> = match &report {
        Value::Array(results) if results.first()?.get("primaryMetric").is_some() => {
            results.iter().filter_map(jmh).collect()
        }
        _ => report.get("Benchmarks")?.as_array()?.iter().filter_map(benchmark_dotnet).collect(),
    };
    let measured = entries.into_iter().filter(|(_, time)| time.is_finite() && *time > 0.0);
    Some(measured.map(|(name, time)| (Some(crate::mask(&name)), time)).collect())
}

fn jmh(result: &Value) -> Option<(String, f64)> {
    let (mode, score) = (result["mode"].as_str()?, result["primaryMetric"]["score"].as_f64()?);
    let parameters = result["params"].as_object().into_iter().flatten();
    let parameters: String = parameters
        .map(|(name, value)| format!(", {name}={}", value.as_str().unwrap_or_default()))
        .collect();
    let name = format!("{} ({mode}{parameters})", result["benchmark"].as_str()?);
    Some((name, if mode == "thrpt" { 1.0 / score } else { score }))
}

fn benchmark_dotnet(result: &Value) -> Option<(String, f64)> {
    // Only the display name tells the jobs of one method apart.
    let name = result["DisplayInfo"].as_str().or(result["FullName"].as_str())?;
    Some((without_job_id(name), result["Statistics"]["Mean"].as_f64()?))
}

/// An unnamed job is shown as `Job-ABCDEF`, with letters that need not be the same in each run.
fn without_job_id(name: &str) -> String {
    match name.split_once("Job-") {
        Some((start, rest)) => {
            format!("{start}Job{}", rest.trim_start_matches(|c: char| c.is_ascii_uppercase()))
        }
        None => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(entries: &[(&str, f64)]) -> Option<Times> {
        Some(entries.iter().map(|&(name, time)| (Some(name.to_owned()), time)).collect())
    }

    #[test]
    fn jmh_throughput_becomes_time() {
        let report = r#"[
            {"benchmark": "a.B.sum", "mode": "thrpt", "primaryMetric": {"score": 4.0, "scoreError": "NaN"}},
            {"benchmark": "a.B.sum", "mode": "avgt", "params": {"n": "9"}, "primaryMetric": {"score": 3}}]"#;
        assert_eq!(read(report), times(&[("a.B.sum (thrpt)", 0.25), ("a.B.sum (avgt, n=9)", 3.0)]));
    }

    #[test]
    fn a_failed_dotnet_benchmark_has_no_time() {
        let report = r#"{"Benchmarks": [
            {"DisplayInfo": "B.Sum: Job-QWERTY(LaunchCount=1) [N=9]", "Statistics": {"Mean": 12.5}},
            {"DisplayInfo": "B.Throws: DefaultJob", "Statistics": null}]}"#;
        assert_eq!(read(report), times(&[("B.Sum: Job(LaunchCount=1) [N=9]", 12.5)]));
    }

    #[test]
    fn other_json_is_no_report() {
        for text in ["[]", "[1]", "{\"version\": 3}", "42", "done"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
