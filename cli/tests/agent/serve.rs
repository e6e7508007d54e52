//! `hermitsh mcp`, line by line.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{eventually, has_ended, hermitsh, read, run};

struct Server(Child, Lines<BufReader<ChildStdout>>);

impl Server {
    fn start(dir: &TempDir, options: &[&str]) -> Self {
        let mut command = hermitsh(dir, &[&["mcp"], options].concat());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    fn send(&mut self, message: impl std::fmt::Display) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn receive(&mut self) -> Value {
        serde_json::from_str(&self.1.next().unwrap().unwrap()).unwrap()
    }

    /// A request of 2026-07-28, which needs no handshake.
    fn request(&mut self, id: &str, method: &str, mut params: Value) {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    fn start_script(&mut self, script: &str) {
        self.request(script, "tools/call", json!({"name": "bash", "arguments": {"command": script}}));
    }

    fn bash(&mut self, script: &str) -> String {
        self.start_script(script);
        self.receive()["result"]["content"][0]["text"].as_str().unwrap().into()
    }

    fn finish(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

#[test]
fn it_speaks_both_eras() {
    let dir = TempDir::new().unwrap();
    let mut server = Server::start(&dir, &[]);
    server.request("a", "server/discover", json!({}));
    assert!(
        server.receive()["result"]["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28"))
    );
    server.send("junk");
    server.request("b", "tools/call", json!({"name": "zsh"}));
    assert_eq!(server.receive()["error"]["code"], -32602);
    server.request("c", "tools/call", json!({"name": "bash"}));
    assert_eq!(server.receive()["result"]["isError"], true);
    server.finish();

    let mut server = Server::start(&dir, &[]);
    let hello = json!({"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}});
    server.send(json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}));
    assert_eq!(server.receive()["result"]["protocolVersion"], "2024-11-05");
    server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    server.send(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}));
    assert_eq!(server.receive()["result"]["tools"][0]["name"], "bash");
    server.finish();
    Server::start(&dir, &[]).finish();
}

#[test]
fn it_takes_the_sandbox_options_and_never_asks() {
    let dir = TempDir::new().unwrap();
    let mut server = Server::start(&dir, &["-e", "--env", "A=b", "--host-command", "touch"]);
    let reply = server.bash("cat; echo $A; touch x 2> /dev/null; echo unreached");
    assert!(
        reply.starts_with("b\n[denied: not approved") && reply.ends_with("[exit status 77]\n"),
        "{reply}"
    );
    server.finish();
    for option in ["--diff", "--json", "extra", "-cx"] {
        assert_eq!(run(&dir, &["mcp", option]).0, 2, "{option}");
    }
}

#[test]
fn its_changes_last_and_the_hosts_show() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("theirs"), "old\n").unwrap();
    let mut server = Server::start(&dir, &[]);
    assert_eq!(server.bash("echo mine > mine; cat *"), "mine\nold\n");
    fs::write(dir.path().join("theirs"), "longer\n").unwrap();
    fs::write(dir.path().join("new"), "new\n").unwrap();
    assert_eq!(server.bash("cat *"), "mine\nnew\nlonger\n");
    assert!(server.bash("seq 9000").contains("/tmp/output-1.txt"));
    assert!(server.bash("seq 9001").contains("/tmp/output-2.txt"));
    server.bash("mv new moved");
    fs::remove_file(dir.path().join("new")).unwrap();
    assert_eq!(server.bash("cat mine"), "mine\n");
    server.finish();
}

#[test]
fn its_state_can_be_applied_while_it_runs() {
    let (dir, outside) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let state = ["--state", &format!("{}/state", outside.path().display())].map(String::from);
    let state = state.each_ref().map(String::as_str);
    let mut server = Server::start(&dir, &state);
    for expected in ["a\n", "a\na\n"] {
        server.bash("echo a >> file");
        assert_eq!(run(&dir, &[&state[..], &["--apply", "--yes"]].concat()).0, 0);
        assert_eq!(read(&dir, "file"), expected);
    }
    server.finish();
}

#[test]
fn a_slow_call_holds_up_no_other_and_can_be_cancelled() {
    let dir = TempDir::new().unwrap();
    let mut server = Server::start(&dir, &["--host-command", "real=sh:ro", "--timeout", "600"]);
    let slow = "echo shared > /tmp/f; real -c 'echo $$ > pid; exec sleep 600'";
    server.start_script(slow);
    eventually("started", || read(&dir, "pid").ends_with('\n'));
    assert_eq!(server.bash("cat /tmp/f"), "shared\n");
    server
        .send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": slow}}));
    eventually("ended", || has_ended(&dir));
    assert_eq!(server.bash("wc -l /tmp/f"), "1 /tmp/f\n");
    server.finish();
}
