//! Runs the patches in a JSON report of `restitch fix` before and after, with no other gate.
//! Usage: differential FOLDER REPORT. Prints a line for each patch. `prove.py harm` drives it.

use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use restitch_core::{Finding, Fix, Generator, Kind, Location, Origin, Safety, SourceFile, diff};
use restitch_ir::File;
use restitch_validate::{Options, Validator};
use restitch_witness::{Case, Prover};
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let [_, folder, report] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: differential FOLDER REPORT".into());
    };
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)?.flatten().filter(|entry| entry.path().is_file()) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Ok(source) = SourceFile::decode(&name, &fs::read(entry.path())?) {
            files.push(Arc::new(restitch_syntax::lower(Arc::new(source))?));
        }
    }
    let report: Value = serde_json::from_slice(&fs::read(report)?)?;
    let mut validator = Validator::new(Path::new(folder), Options::default());
    let mut prover = Prover::new(|_| false)?;
    for listed in report["findings"].as_array().into_iter().flatten() {
        let file = files.iter().find(|file| listed["file"] == file.path());
        let Some(file) = file.filter(|_| listed["fix"]["safety"] == "safe") else { continue };
        let patch = diff::parse(listed["fix"]["diff"].as_str().unwrap_or_default().as_bytes())?;
        let mut edits = Vec::new();
        for edit in patch[0].edits(&file.source)? {
            let patched = Fix::new("", Safety::Review, Generator::User, vec![edit])?;
            edits.extend(diff::edits_between(&file.source, patched.apply(&file.source)?.text()));
        }
        let fix = Fix::new("", Safety::Review, Generator::User, edits)?;
        let finding = finding(file, listed).ok_or("a finding has no site")?;
        let case = Case { fix: Some(&fix), findings: vec![&finding] };
        let proof = prover.prove(&Vec::from_iter(&files), &mut validator, &[case])?.remove(0);
        match proof.rejection {
            Some(reason) => println!("rejected: {reason}"),
            None => println!("passed: {}", proof.notes.join("; ")),
        }
    }
    Ok(())
}

/// Its site is the expression at its place that its message quotes, or else the longest.
fn finding(file: &File, listed: &Value) -> Option<Finding> {
    let line = file.source.line_range(listed["line"].as_u64()? as u32)?;
    let start = line.start + listed["column"].as_u64()? as u32 - 1;
    let subject = listed["message"].as_str()?.split('`').nth(1).unwrap_or_default();
    let here = file.exprs.iter().map(|(_, expr)| expr.range).filter(|range| range.start == start);
    let range = here.max_by_key(|&range| (file.source.slice(range) == subject, range.len()));
    Some(Finding {
        kind: Kind::from_name(listed["kind"].as_str()?)?,
        rule: String::new(),
        location: Location::new(&file.source, range.unwrap_or(line)),
        scope: String::new(),
        subject: subject.to_owned(),
        message: String::new(),
        trace: Vec::new(),
        fingerprint: String::new(),
        origin: Origin::Builtin,
        hotspot: None,
        confidence: 1.0,
        signs: Vec::new(),
    })
}
