//! Replays `cases/`, whose answers are those of the real curl and wget against the same servers.
//!
//! A script has two servers, `$U` and `$V`, whose ports are written `:U` and `:V` in answers. Its standard error goes
//! to its standard output. `RECORD=1 cargo test --features http --test network curl_and_wget` first asks the real
//! tools, curl 7.88 and wget 1.21, and rewrites the answers.

use std::process::Command;

use hermitsh::{Limit, Network, Sandbox};

use crate::case_file::{self, Answer, Case};
use crate::server::Server;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/network/cases");

/// Starts the two servers, and gives `run` the script and their origins.
fn answer(case: &Case, run: fn(&str, &str, &str) -> (Vec<u8>, i32)) -> Answer {
    let (home, other) = (Server::http(), Server::http());
    let (output, status) = run(&format!("exec 2>&1; {}", case.whole_script()), &home.origin, &other.origin);
    let output = String::from_utf8_lossy(&output)
        .replace(&format!(":{}", home.port), ":U")
        .replace(&format!(":{}", other.port), ":V");
    Answer { stdout: output.into(), stderr: Vec::new(), status }
}

fn ours(script: &str, home: &str, other: &str) -> (Vec<u8>, i32) {
    let network =
        Network::new().allow(home).allow(other).methods(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]);
    let sandbox = Sandbox::builder().network(network).env("U", home).env("V", other).build().unwrap();
    let output = sandbox.exec(script).blocking();
    (output.stdout, output.exit_code.into())
}

fn real(script: &str, home: &str, other: &str) -> (Vec<u8>, i32) {
    let directory = tempfile::tempdir().unwrap();
    let variables = [("PATH", "/usr/bin:/bin"), ("LC_ALL", "C.UTF-8"), ("U", home), ("V", other)];
    let mut bash = Command::new("bash");
    bash.args(["-c", script])
        .current_dir(&directory)
        .env_clear()
        .envs(variables)
        .env("HOME", directory.path());
    let output = bash.output().unwrap();
    (output.stdout, output.status.code().unwrap())
}

#[test]
fn curl_and_wget_answer_as_the_real_ones() {
    if std::env::var_os("RECORD").is_some() {
        case_file::record(CASES.as_ref(), &|case| answer(case, real));
    }
    case_file::check_all(&case_file::chosen(CASES.as_ref()), |case| case.disagreement(answer(case, ours)));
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
