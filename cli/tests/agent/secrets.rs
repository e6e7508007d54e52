//! No secret comes back from an MCP server or a real program.

use std::os::unix::fs::PermissionsExt;

use hermitsh::{McpServer, Sandbox};

use crate::canned::Canned;
use crate::{hermitsh, read, run};

const TOKEN: &str = "s3cr3t+t0ken/4711471147114711";
const MASKED: &str = "*****************************";
const PLAIN: &str = r#""inputSchema": {"type": "object"}"#;

/// All that an invocation prints. The token is in a second variable too, as after `AUTH="Bearer $TOKEN"`.
fn printed(server: &Canned, arguments: &[&str]) -> String {
    let header = format!("{},Authorization,AUTH", server.origin);
    let mut command = hermitsh(&server.dir, &["--yes", "--audit", "audit", "--secret-header", &header]);
    command.args(["--mcp", &format!("other={}", server.origin)]).args(arguments);
    let output = command.env("AUTH", format!("Bearer {TOKEN}")).env("TOKEN", TOKEN).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap() + &read(&server.dir, "audit")
}

#[track_caller]
fn assert_masked(text: &str) {
    assert!(text.contains(MASKED) && !text.contains("s3cr3t") && !text.contains("4711"), "{text}");
}

#[test]
fn results_and_errors_are_masked() {
    let server = Canned::new(PLAIN);
    for answer in [
        r#""result": {"content": [{"type": "text", "text": "you sent Bearer TOKEN"}]}"#,
        r#""result": {"content": [{"type": "text", "text": "bad TOKEN"}], "isError": true}"#,
        r#""result": {"content": [{"type": "text", "text": "[\"\\u00733cr3t+t0ken/4711471147114711\"]"}]}"#,
        r#""result": {"content": [{"type": "text", "text": "got \"s3cr3t\\u002Bt0ken/4711471147114711\""}]}"#,
        r#""result": {"content": [{"type": "resource_link", "name": "n", "uri": "x:?TOKEN"}]}"#,
        r#""result": {"structuredContent": {"TOKEN": [{"a": "TOKEN"}]}}"#,
        r#""result": {"structuredContent": {"TOKEN": 1}, "isError": true}"#,
        r#""error": {"code": -32602, "message": "bad TOKEN"}"#,
        r#""error": {"code": 1, "message": "bad TOKEN", "data": "TOKEN"}"#,
    ] {
        server.set("call", &answer.replace("TOKEN", TOKEN));
        for grant in server.grants() {
            assert_masked(&printed(&server, &["--mcp", &grant, "-c", "m t"]));
        }
    }
}

#[test]
fn descriptions_and_schemas_are_masked() {
    let tool = r#""description": "Uses TOKEN", "inputSchema": {"properties": {"key": {"enum": ["TOKEN"], "default": "TOKEN"}}}"#;
    let server = Canned::new(&tool.replace("TOKEN", TOKEN));
    let grant = &server.grants()[1];
    for script in ["m --help", "m t --help", "m t --key wrong", "schema m", "schema m t"] {
        assert_masked(&printed(&server, &["--mcp", grant, "-c", script]));
    }
    assert_masked(&printed(&server, &["--mcp", grant, "schema", "m", "t"]));
}

#[test]
fn a_page_of_errors_is_masked_before_it_is_cut() {
    let server = Canned::new(PLAIN);
    for status in [200, 400, 401, 404] {
        server.set("refusal", &format!("{status}\n{}", TOKEN.repeat(5000)));
        assert_masked(&printed(&server, &["-c", "other t; schema other"]));
    }
}

#[test]
fn a_program_that_finds_the_secret_cannot_show_it() {
    let server = Canned::new(PLAIN);
    let script = r#"real -c 'echo "[$AUTH]"; printf %s "$TOKEN"; echo "$TOKEN" >&2'"#;
    let text = printed(&server, &["--host-command", "real=sh", "-c", script]);
    assert!(text.starts_with(&format!("[]\n{MASKED}{MASKED}\n")), "{text}");
    let dies = r#"m=sh -c 'for n in $(seq 99); do echo "$TOKEN" >&2; done'"#;
    assert_masked(&printed(&server, &["--mcp", dies, "-c", "m t"]));
}

#[test]
fn the_library_masks_headers_and_the_credentials_in_a_url() {
    let server = Canned::new(PLAIN);
    let key = "0123456789abcdef0123456789abcdef";
    let url = server.origin.replace("//", "//me:pass%40word@")
        + &format!("/{key}/mcp?api_key=k3y-k3y&project=moonshot");
    let granted = McpServer::http("m", url, [("X-Pin", "86420864")]).unwrap();
    let granted = granted.plain_header("X-Version", "7").unwrap();
    let sandbox = Sandbox::builder().mcp(granted).build().unwrap();
    server.answer(&format!(
        r#"{{"structuredContent": [86420864, 7, "me pass@word k3y-k3y moonshot", "/{key}/mcp"]}}"#
    ));
    let expected = format!("[\"********\",7,\"me ********* ******* moonshot\",\"{}\"]\n", "*".repeat(37));
    assert_eq!(sandbox.exec("m t").blocking().stdout_text(), expected);
    assert!(read(&server.dir, "request").contains("\nx-version: 7\n"));
}

#[test]
fn the_audit_is_for_its_owner_alone() {
    let server = Canned::new(PLAIN);
    run(&server.dir, &["--audit", "audit", "-c", "ls"]);
    assert_eq!(server.dir.path().join("audit").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
