//! The HTML page, in a real browser.

use std::process::Command;

use serde_json::{Value, json};

use crate::{LEAK, Project};

const MARKUP: &str = r#"class B {
    int size() {
        String name = null;
        return "</pre></script><img src=x onerror=document.title=1>".length() + name.length();
    }
}
"#;

/// Uses the page as a reader would, and replaces it with an account of what was seen.
const READER: &str = r#"<script type="module">
const shown = () => [...document.querySelectorAll(".finding")].filter((it) => it.checkVisibility());
const choose = (id, value) => {
  const control = document.getElementById(id);
  control.value = value;
  control.dispatchEvent(new Event("input"));
  const kinds = shown().map((it) => it.dataset.kind);
  control.value = "";
  return kinds;
};
const seen = {
  text: document.body.innerText,
  byKind: choose("kind", "null"),
  byPatch: choose("patch", "safe"),
  byWords: choose("words", "A.FIRST leak"),
  byNothing: choose("words", "absent"),
  count: document.getElementById("shown").value,
  all: choose("words", ""),
  foreign: document.querySelectorAll("img, link, [src]").length,
  title: document.title,
};
document.getElementById("unfold").click();
seen.foldedHasPatch = document.body.innerText.includes("try (");
document.documentElement.textContent = encodeURIComponent(JSON.stringify(seen));
</script>"#;

fn read_in_browser(project: &Project, page: &str) -> Value {
    project.write("page.html", format!("{page}{READER}"));
    let output = Command::new("chromium")
        // Containers run the tests as root, where Chromium's own sandbox cannot start.
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"])
        .args([
            "--disable-background-networking",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ])
        .arg(format!("--user-data-dir={}", project.path(".browser").display()))
        .arg(project.path("page.html"))
        .output()
        .unwrap();
    let document = String::from_utf8(output.stdout).unwrap();
    let account = document.split(['<', '>']).find(|part| part.starts_with("%7B"));
    let parts = account.unwrap_or_else(|| panic!("{document}")).split('%').skip(1);
    let decode = |part: &str| {
        [&[u8::from_str_radix(&part[..2], 16).unwrap()], &part.as_bytes()[2..]].concat()
    };
    serde_json::from_slice(&parts.flat_map(decode).collect::<Vec<_>>()).unwrap()
}

#[test]
fn the_page_shows_traces_patches_and_evidence_and_filters_them() {
    restitch_testkit::require!("chromium");
    let project = Project::new(&[("A.java", LEAK), ("B.java", MARKUP), ("C.java", "a\0")]);
    let page = project.run(&["fix", "--validate=analysis", "--format=html"]).exits(1).stdout;
    let mut seen = read_in_browser(&project, &page);

    let text = seen["text"].take();
    let expected = [
        "A.java:5",
        "+        try (InputStream in = new FileInputStream(file)) {",
        "analysis passed",
        "build not run",
        "</pre></script><img src=x onerror=document.title=1>",
        "C.java: it holds NUL bytes",
    ];
    for words in expected {
        assert!(text.as_str().unwrap().contains(words), "no {words} in {text}");
    }
    let expected = json!({
        "text": null,
        "byKind": ["null"],
        "byPatch": ["leak"],
        "byWords": ["leak"],
        "byNothing": [],
        "count": "0 of 2",
        "all": ["null", "leak"],
        "foreign": 0,
        "title": "restitch: 2 findings",
        "foldedHasPatch": false,
    });
    assert_eq!(seen, expected);
}
