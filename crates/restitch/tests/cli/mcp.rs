//! `restitch mcp`, through the official client library and through bare JSON-RPC.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use restitch_core::SourceFile;
use serde_json::{Value, json};

use crate::{LEAK, LEAK_FIXED, Project, Run, restitch};

pub(crate) struct Server {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Server {
    pub(crate) fn start(project: &Project, args: &[&str]) -> Self {
        let mut command = restitch(&project.path(""));
        command.args(["mcp", "--quiet"]).args(args).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn ask(&mut self, lines: &str) -> Value {
        writeln!(self.child.stdin.as_mut().unwrap(), "{lines}").unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).unwrap()
    }

    fn result(&mut self, name: &str, arguments: Value) -> Value {
        let params = json!({"name": name, "arguments": arguments});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        self.ask(&request.to_string())["result"].take()
    }

    /// The tool's words, whether or not it failed.
    pub(crate) fn text(&mut self, name: &str, arguments: Value) -> String {
        self.result(name, arguments)["content"][0]["text"].as_str().unwrap().to_owned()
    }

    /// The tool's data, or the words of its failure.
    pub(crate) fn call(&mut self, name: &str, arguments: Value) -> Result<Value, String> {
        let mut result = self.result(name, arguments);
        match result["isError"].as_bool().unwrap() {
            true => Err(result["content"][0]["text"].to_string()),
            false => Ok(result["structuredContent"].take()),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.child.wait().unwrap();
    }
}

fn patch(path: &str, before: &str, after: &str) -> String {
    let [before, after] =
        [before, after].map(|text| SourceFile::decode(path, text.as_bytes()).unwrap());
    restitch_core::diff::unified(&before, &after)
}

#[test]
fn the_official_client_finds_prompts_and_verifies() {
    // scripts/tools.sh makes this name for a Python that has the library.
    restitch_testkit::require!("python-with-mcp");
    let project = Project::new(&[("A.java", LEAK), ("client.py", include_str!("mcp_client.py"))]);
    let hiding = LEAK.replace("(file);", "(file); // restitch-ignore resource-leak: fine");
    let mut client = Command::new("python-with-mcp");
    client.arg(project.path("client.py")).arg(env!("CARGO_BIN_EXE_restitch")).arg(project.path(""));
    client.args([LEAK_FIXED, &hiding].map(|text| patch("A.java", LEAK, text)));
    let seen = Run::of(&mut client).exits(0).json();

    assert_eq!(
        seen["tools"],
        json!([
            "list_findings",
            "get_context",
            "look_up",
            "get_prompt",
            "get_rewrite",
            "verify_patch"
        ])
    );
    let finding = &seen["listing"]["findings"][0];
    assert_eq!((&finding["file"], &finding["line"]), (&json!("A.java"), &json!(5)));
    assert!(seen["prompt"].as_str().unwrap().contains("new FileInputStream(file)"));
    assert_eq!(seen["rewrite"]["fix"]["diff"], patch("A.java", LEAK, LEAK_FIXED));
    let verdicts = &seen["verdicts"];
    assert_eq!((&verdicts[0]["passed"], &verdicts[1]["passed"]), (&json!(true), &json!(false)));
    assert_eq!(verdicts[0]["findings"][0], finding["fingerprint"]);
    assert_eq!(std::fs::read_to_string(project.path("A.java")).unwrap(), LEAK);
    assert_eq!(std::fs::read_dir(project.path("")).unwrap().count(), 2);
}

#[test]
fn each_call_sees_the_files_as_they_are() {
    let project =
        Project::new(&[("A.java", LEAK), ("b/B.java", &LEAK.replace("class A", "class B"))]);
    let mut server = Server::start(&project, &[]);
    let mut list = |arguments| server.call("list_findings", arguments).unwrap();
    let first = list(json!({"limit": 1}));
    assert_eq!((&first["total"], first["findings"].as_array().unwrap().len()), (&json!(2), 1));
    assert_eq!(list(json!({"offset": 1}))["findings"], list(json!({"path": "./b"}))["findings"]);
    assert_eq!(list(json!({"kind": "null"}))["total"], 0);

    project.write("A.java", LEAK_FIXED);
    assert_eq!(list(Value::Null)["total"], 1);
    let gone =
        server.call("get_rewrite", json!({"fingerprint": first["findings"][0]["fingerprint"]}));
    assert!(gone.unwrap_err().contains("call list_findings again"));
}

#[cfg(unix)]
#[test]
fn nothing_outside_the_root_is_reached() {
    let caller = "class Use { int size() { return Secret.find().length(); } }";
    let project = Project::new(&[
        ("pom.xml", "<project/>"),
        ("src/secret/Secret.java", "class Secret { static String find() { return null; } }"),
        ("src/secret/A.java", LEAK),
        ("src/open/Use.java", caller),
    ]);
    std::os::unix::fs::symlink(project.path("src/secret"), project.path("src/open/link")).unwrap();
    project.run(&["check", "src/open"]).exits(1);

    let mut server = Server::start(&project, &["src/open", "--validate=analysis"]);
    assert_eq!(server.call("list_findings", json!({})).unwrap()["total"], 0);
    for path in
        ["../secret/A.java", "link/A.java", project.path("src/secret/A.java").to_str().unwrap()]
    {
        assert!(
            server
                .call("list_findings", json!({"path": path}))
                .unwrap_err()
                .contains("outside the root")
        );
        server.call("verify_patch", json!({"patch": patch(path, LEAK, LEAK_FIXED)})).unwrap_err();
    }
}

#[cfg(unix)]
#[test]
fn an_agent_may_ask_for_fewer_gates_but_not_for_more() {
    let project = Project::new(&[("A.java", LEAK)]);
    let build_of = |allowed, asked| {
        let mut server =
            Server::start(&project, &[allowed, "--build-command=! grep -q try A.java"]);
        let arguments = json!({"patch": patch("A.java", LEAK, LEAK_FIXED), "validate": asked});
        server.call("verify_patch", arguments).unwrap()["evidence"]["build"].take()
    };
    assert_eq!(build_of("--validate=build", "test"), "failed");
    assert_eq!(build_of("--validate=build", "analysis"), "not run");
    assert_eq!(build_of("--validate=analysis", "test"), "not run");
}

#[cfg(unix)]
#[test]
fn a_ping_is_answered_during_a_build_and_a_cancelled_call_is_not() {
    let (project, signals) = (Project::new(&[("A.java", LEAK)]), Project::new(&[]));
    let build = format!("until [ -e '{}' ]; do sleep 0.1; done", signals.path("go").display());
    let mut server = Server::start(
        &project,
        &["--validate=build", "--time-limit=60", "--build-command", &build],
    );
    let params =
        json!({"name": "verify_patch", "arguments": {"patch": patch("A.java", LEAK, LEAK_FIXED)}});
    let call = json!({"id": "slow", "method": "tools/call", "params": params});
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": "slow"}});
    let ping = json!({"id": "ping", "method": "ping"});
    let answered =
        [call, cancel].map(|message| server.ask(&format!("{message}\n{ping}"))["id"].take());
    signals.write("go", "");
    assert_eq!(answered, ["ping", "ping"]);
    assert_eq!(server.call("list_findings", json!({})).unwrap()["total"], 1);
}

#[test]
fn bad_messages_get_errors_and_the_server_carries_on() {
    let project = Project::new(&[("A.java", LEAK)]);
    let mut server = Server::start(&project, &[]);
    let mut code_of = |message: &str| server.ask(message)["error"]["code"].take();
    assert_eq!(code_of("{"), -32700);
    assert_eq!(code_of("[]"), -32600);
    assert_eq!(code_of(r#"{"id": 1, "method": "resources/list"}"#), -32601);
    assert_eq!(
        code_of(r#"{"id": 2, "method": "tools/call", "params": {"name": "write"}}"#),
        -32602
    );
    assert!(server.call("get_prompt", json!({})).unwrap_err().contains("fingerprint"));
    assert!(
        server
            .call("verify_patch", json!({"patch": "words"}))
            .unwrap_err()
            .contains("cannot use the patch")
    );

    let ping =
        "{\"method\": \"notifications/initialized\"}\n\n{\"id\": \"a\", \"method\": \"ping\"}";
    assert_eq!(server.ask(ping), json!({"jsonrpc": "2.0", "id": "a", "result": {}}));
    let old = r#"{"id": 3, "method": "initialize", "params": {"protocolVersion": "2024-11-05"}}"#;
    assert_eq!(server.ask(old)["result"]["protocolVersion"], "2024-11-05");
}

#[test]
fn a_batch_gets_one_response_for_each_request_in_it() {
    let project = Project::new(&[("A.java", LEAK)]);
    let batch = json!([
        {"id": 1, "method": "ping"},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "list_findings"}},
        7,
    ]);
    let responses = Server::start(&project, &[]).ask(&batch.to_string());
    let [ping, listed, refused] = &responses.as_array().unwrap()[..] else { panic!("{responses}") };
    assert_eq!((&ping["id"], &ping["result"]), (&json!(1), &json!({})));
    assert_eq!(listed["result"]["structuredContent"]["total"], 1);
    assert_eq!(refused["error"]["code"], -32600);
}
