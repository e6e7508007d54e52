//! The options that grant the network, against a server on loopback.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

/// The origin of a server that answers each request with its head, after `name`.
fn echo_server(name: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            writeln!(socket, "HTTP/1.0 200 OK\r\n\r\n{name} {}", head.join("\n")).unwrap();
        }
    });
    origin
}

/// The status, and standard output followed by standard error.
fn run(options: &[&str], variables: &[(&str, &str)], script: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hermitsh"));
    command.env_clear().envs(variables.iter().copied()).arg("--no-root").args(options).args(["-c", script]);
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn prefixes_and_methods_are_granted() {
    let prefix = echo_server("server") + "/v1";
    let delete = format!("curl -s -X DELETE {prefix}/a");
    let (status, text) = run(&[], &[], &delete);
    assert!(status == 7 && text.starts_with("hermitsh: denied: the network is off"), "{text}");
    let (status, text) = run(&["--allow-net", &prefix], &[], &delete);
    assert!(status == 7 && text.contains("--allow-method DELETE"), "{text}");
    let granted = ["--allow-net", &prefix, "--allow-method", "DELETE"];
    assert_eq!(run(&granted, &[], &delete).0, 77);
    let with = |option| run(&[&granted[..], &[option]].concat(), &[], &delete).1;
    assert!(with("--dry-run").starts_with(&format!("hermitsh: dry-run: DELETE {prefix}/a\n")));
    assert!(with("--yes").starts_with("server DELETE /v1/a "));
    assert!(run(&granted, &[], &format!("curl {prefix}")).1.starts_with("server GET /v1 "));
}

#[test]
fn a_secret_comes_from_the_environment_and_stays_outside() {
    let origin = echo_server("server");
    let options = ["--allow-net", &origin, "--secret-header", &format!("{origin},X-Key,KEY")];
    let (_, text) = run(&options, &[("KEY", "opensesame")], &format!("curl -v {origin}; env"));
    assert!(text.contains("x-key: **********\n") && !text.contains("opensesame"), "{text}");
    assert_eq!(run(&options, &[], "true").0, 2);
}

#[test]
fn a_proxy_is_used_only_when_it_is_allowed() {
    let (origin, proxy) = (echo_server("server"), echo_server("proxy"));
    let variables =
        ["http_proxy", "HTTP_PROXY", "https_proxy", "ALL_PROXY"].map(|name| (name, proxy.as_str()));
    let (_, text) = run(&["--allow-net", &origin], &variables, &format!("http_proxy={proxy} curl {origin}"));
    assert!(text.starts_with("server GET / "), "{text}");
    let (_, text) = run(&["--allow-net", &origin, "--allow-proxy"], &variables, &format!("curl {origin}"));
    assert!(text.starts_with(&format!("proxy GET {origin}/ ")), "{text}");
    assert_eq!(run(&["--allow-proxy"], &variables, "true").0, 2);
}

#[test]
fn a_real_program_cannot_show_the_credentials_of_the_proxy() {
    let options =
        ["--allow-net", "https://api.test", "--allow-proxy", "--host-command", "host-env=/usr/bin/env:ro"];
    let (_, text) = run(&options, &[("https_proxy", "http://me:a%40b@127.0.0.1:1")], "host-env");
    assert_eq!(text, "https_proxy=http://********@127.0.0.1:1\n");
}

#[test]
fn a_malformed_grant_is_a_wrong_call() {
    let secret_alone = ["--allow-net", "https://api.test", "--secret-header", "X-Key"];
    for options in [&["--allow-net", "api.test"][..], &["--allow-method", "POST"], &secret_alone] {
        assert_eq!(run(options, &[], "true").0, 2, "{options:?}");
    }
}
