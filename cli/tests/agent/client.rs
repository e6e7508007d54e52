//! `--mcp`, against a server that is itself a script.

use std::fs;

use hermitsh::{McpServer, Program, Sandbox};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{HERMITSH, eventually, has_ended, hermitsh, read, run};

fn place() -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("server.sh"), include_str!("server.sh")).unwrap();
    dir
}

fn grant(mood: &str) -> String {
    format!("srv='{HERMITSH}' --mount .:/out:rw server.sh {mood}")
}

fn approved(dir: &TempDir, script: &str) -> (i32, String, String) {
    run(dir, &["--mcp", &grant(""), "--yes", "-c", script])
}

#[test]
fn nothing_starts_until_it_is_used() {
    let dir = place();
    assert_eq!(approved(&dir, "command -v srv; schema | grep -c MCP").1, "/usr/bin/srv\n1\n");
    assert_eq!(read(&dir, "log"), "");
}

#[test]
fn every_page_of_tools_is_listed_and_results_are_json() {
    let dir = place();
    let script = r#"srv say --text 12; srv say --text '{"a": [1]}'; srv data; srv picture | jq -r '.[0].mimeType'
                    srv --help | grep say; schema srv | jq '.commands | length'"#;
    assert_eq!(approved(&dir, script).1, "\"12\"\n{\"a\":[1]}\n{\"n\":7}\nimage/png\n  say: Say it\n8\n");
    assert_eq!(read(&dir, "log").matches("initialize\n").count(), 1);
    let (_, document, _) = run(&dir, &["--mcp", &grant("brittle"), "schema", "srv", "say"]);
    assert_eq!(serde_json::from_str::<Value>(&document).unwrap()["readOnly"], true);
}

#[test]
fn failures_say_what_to_do() {
    let dir = place();
    for (script, kind, status, message) in [
        ("srv say", "fix", 2, "--text is required; see srv say --help"),
        ("srv reject", "fix", 2, "give a date; see srv reject --help"),
        ("srv fail", "failed", 1, "no such row"),
        (
            "srv die",
            "retry",
            75,
            "the server ended before it answered, and may have acted; its last words: out of cheese",
        ),
    ] {
        let (found, _, stderr) = approved(&dir, script);
        let error: Value = serde_json::from_str(&stderr).unwrap();
        assert_eq!((found, &error["error"]["kind"]), (status, &json!(kind)));
        assert!(error["error"]["message"].as_str().unwrap().starts_with(message), "{error}");
    }
    assert_eq!(approved(&dir, "srv die; srv say --text again").1, "\"again\"\n");
    let broken = "srv=WHY=unset sh -c 'echo junk; echo key $WHY >&2'";
    for words in [&["-c", "srv x"], &["-c", "schema srv"], &["schema", "srv"]] {
        let (status, _, stderr) = run(&dir, &[&["--mcp", broken][..], words].concat());
        assert!(status == 1 && stderr.contains("ended as it started; its last words: key unset"), "{stderr}");
    }
}

#[test]
fn only_a_read_only_tool_needs_no_approval() {
    let dir = place();
    let (_, stdout, stderr) = run(&dir, &["--mcp", &grant(""), "-c", "srv say --text a; srv data; echo $?"]);
    assert!(stdout == "\"a\"\n77\n" && stderr.contains("not approved: call srv data with {}"), "{stderr}");
    assert_eq!(read(&dir, "log").matches("tools/call").count(), 1);
}

#[test]
fn a_call_that_is_given_up_is_cancelled() {
    let dir = place();
    let script = "srv data; timeout 0.5 srv hang; echo $?; srv say --text still";
    assert_eq!(approved(&dir, script).1, "{\"n\":7}\n124\n\"still\"\n");
    assert!(read(&dir, "log").contains("notifications/cancelled"));
}

#[test]
fn a_server_does_not_outlive_us() {
    let deaf = r#"srv=sh -c 'trap "" TERM; echo $$ > pid; exec sleep 600'"#;
    let dir = place();
    let waits = "srv x & until [[ -s /out/pid ]]; do sleep 0.01; done";
    assert_eq!(run(&dir, &["--mcp", deaf, "--mount", ".:/out", "-c", waits]).0, 0);
    assert!(has_ended(&dir));
    assert_eq!(run(&dir, &["--mcp", deaf, "--timeout", "0.1", "schema", "srv"]).0, 75);

    let dir = place();
    let mut child = hermitsh(&dir, &["--mcp", deaf, "-c", "srv x"]).spawn().unwrap();
    eventually("started", || read(&dir, "pid").ends_with('\n'));
    child.kill().and_then(|()| child.wait()).unwrap();
    eventually("ended", || has_ended(&dir));
}

#[test]
fn a_flood_of_junk_does_not_keep_us() {
    for server in ["srv=yes", "srv=cat /dev/zero", "srv=sh -c 'yes >&2'"] {
        assert_eq!(run(&place(), &["--mcp", server, "--timeout", "0.3", "-c", "srv x"]).0, 124, "{server}");
    }
}

#[test]
fn one_connection_serves_any_executor_and_follows_a_changed_list() {
    let dir = place();
    let program = Program::new(HERMITSH).args(["--mount", ".:/out:rw", "server.sh"]).cwd(dir.path());
    let sandbox = Sandbox::builder().mcp(McpServer::stdio("srv", program)).build().unwrap();
    let script = "for n in 1 2 3; do srv say --text $n > $n & done; wait; jq -sr add 1 2 3";
    for with_drivers in [false, true] {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = if with_drivers { builder.enable_all() } else { &mut builder }.build().unwrap();
        assert_eq!(runtime.block_on(sandbox.exec(script).into_future()).stdout_text(), "123\n");
    }
    assert!(sandbox.exec("srv change").blocking().success());
    let planned = || sandbox.exec("srv say --text a").permissions(hermitsh::Permissions::read_only());
    eventually("the new hint holds", || planned().blocking().exit_code == 77);
    assert_eq!(read(&dir, "log").matches("initialize\n").count(), 1);
}
