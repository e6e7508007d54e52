//! Replays `cases.jsonl`, whose answers are those of the real curl and wget against the same servers.
//!
//! A script has two servers, `$U` and `$V`. `cargo test --features http --test network -- --ignored` asks
//! the real tools again, and rewrites the answers.

use std::process::Command;

use hermitsh::{Limit, Network, Sandbox};
use serde_json::{Value, json};

use crate::server::Server;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/network/cases.jsonl");

/// Each case, and the one that `run` makes of its script.
fn replay(run: impl Fn(&str, &str, &str) -> Vec<u8>) -> Vec<(Value, Value)> {
    let (home, other) = (Server::http(), Server::http());
    let replay_one = |line: &str| {
        let case: Value = serde_json::from_str(line).unwrap();
        let script = case["script"].as_str().unwrap();
        let output = run(&format!("exec 2>&1; {script}\necho \"[$?]\""), &home.origin, &other.origin);
        let output = String::from_utf8_lossy(&output)
            .replace(&format!(":{}", home.port), ":U")
            .replace(&format!(":{}", other.port), ":V");
        let again = json!({ "script": script, "stdout": output });
        (case, again)
    };
    std::fs::read_to_string(CASES).unwrap().lines().map(replay_one).collect()
}

#[test]
fn curl_and_wget_answer_as_the_real_ones() {
    let pairs = replay(|script, home, other| {
        let network = Network::new()
            .allow(home)
            .allow(other)
            .methods(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]);
        let sandbox = Sandbox::builder().network(network).env("U", home).env("V", other).build().unwrap();
        sandbox.exec(script).blocking().stdout
    });
    let wrong = pairs.iter().filter(|(real, ours)| real != ours);
    let report: String = wrong
        .map(|(real, ours)| {
            format!("{}\n real {}\n ours {}\n", real["script"], real["stdout"], ours["stdout"])
        })
        .collect();
    assert!(!pairs.is_empty() && report.is_empty(), "{report}");
}

#[test]
#[ignore = "needs bash, curl 7.88 and wget 1.21"]
fn record_the_real_answers() {
    let pairs = replay(|script, home, other| {
        let directory = tempfile::tempdir().unwrap();
        let variables = [("PATH", "/usr/bin:/bin"), ("LC_ALL", "C.UTF-8"), ("U", home), ("V", other)];
        let mut bash = Command::new("bash");
        bash.args(["-c", script])
            .current_dir(&directory)
            .env_clear()
            .envs(variables)
            .env("HOME", directory.path());
        bash.output().unwrap().stdout
    });
    std::fs::write(CASES, pairs.iter().map(|(_, real)| format!("{real}\n")).collect::<String>()).unwrap();
}

#[test]
fn a_page_becomes_markdown() {
    let page = "\u{feff}<style>p{}</style><h1>Caf&eacute;</h1>\r\n<p>See <a href=/x>this</a><script>no()</script>\
                <ul><li>one<li><code>two</code></ul><table><tr><th>k<tr><td>a|b<td><b>c</b></table><pre><code>x\n y</code></pre>";
    let expected = "# Café\n\nSee [this](/x)\n\n- one\n- `two`\n\n| k |  |\n| --- | --- |\n| a\\|b | **c** |\n\n```\nx\n y\n```\n";
    assert_eq!(Sandbox::new().exec("html-to-markdown").stdin(page).blocking().stdout_text(), expected);
    for word in [&b"caf\xe9"[..], "café".as_bytes()] {
        let page = [b"<meta charset=\"ISO-8859-1\"><p>", word].concat();
        assert_eq!(Sandbox::new().exec("html-to-markdown").stdin(page).blocking().stdout_text(), "café\n");
    }
}

#[test]
fn a_page_that_is_too_deep_or_too_large_ends_in_a_limit() {
    let mut limits = hermitsh::Limits::default();
    limits.memory = 8 << 20;
    let sandbox = Sandbox::builder().limits(limits).build().unwrap();
    let limit = |page: String| sandbox.exec("html-to-markdown").stdin(page).blocking().limit;
    for tag in ["<div>", "<b>", "<x-y>", "<ul><li>", "<blockquote>", "<table><tr><td>", "<template>"] {
        assert_eq!(limit(tag.repeat(20_000)), Some(Limit::Depth), "{tag}");
    }
    assert_eq!(limit("<blockquote>".repeat(195) + "deep"), None);
    let attributes: String = (0..2000).map(|id| format!(" a{id}")).collect();
    assert_eq!(limit(format!("<a{attributes}>")), Some(Limit::Memory));
    let open: String = (0..150).map(|id| format!("<b id={id}>")).collect();
    assert_eq!(limit(format!("<p>{open}{}", "<p>x".repeat(50_000))), Some(Limit::Memory));
}
