//! What users stored with release 0.1.0 keeps working. Never write these files again.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::Project;
use crate::reports::listed;

fn stored(name: &str) -> PathBuf {
    restitch_testkit::checkout().join("crates/restitch/tests/released").join(name)
}

#[test]
fn baselines_still_hide_their_findings() {
    for language in ["java", "csharp"] {
        let sources = format!("acceptance/{language}/src");
        let project = Project(restitch_testkit::copy_of(&sources));
        project.write(".git/HEAD", "");
        let baseline =
            format!("--baseline={}", stored(&format!("baseline-{language}.json")).display());
        let places = |more: &[&str]| {
            let run = project.run(&[&["check", "--format=json"], more].concat());
            listed(&run, &["file", "line", "kind"])
        };
        let (all, shown) = (places(&[]), places(&[&baseline]));
        let table = fs::read_to_string(stored(&format!("baseline-{language}.tsv"))).unwrap();
        let hidden: Vec<_> = table.lines().skip(1).map(|row| row.replace('\t', " ")).collect();
        assert!(hidden.iter().filter(|row| all.contains(row)).count() > hidden.len() / 2);
        assert_eq!(hidden.iter().find(|row| shown.contains(row)), None);
    }
}

#[test]
fn a_knowledge_base_and_its_export_open_whole() {
    let lines = |text: &str| -> Vec<Value> {
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let (project, export) = (Project::new(&[]), stored("kb.jsonl"));
    project.write("old.sqlite", fs::read(stored("kb.sqlite")).unwrap());
    project.run(&["kb", "--kb=new.sqlite", "import", export.to_str().unwrap()]).exits(0);
    let expected = lines(&fs::read_to_string(export).unwrap());
    for base in ["--kb=old.sqlite", "--kb=new.sqlite"] {
        let exported = lines(&project.run(&["kb", base, "export"]).exits(0).stdout);
        assert_eq!(exported.len(), expected.len());
        for (now, then) in exported.iter().zip(&expected) {
            then.as_object().unwrap().iter().for_each(|(field, it)| assert_eq!(&now[field], it));
        }
    }
}
