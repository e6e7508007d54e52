//! `--host-command`.

use std::fs;
use std::process::Stdio;

use hermitsh::{Cancel, HostCommand, Program, Sandbox};
use tempfile::TempDir;

use crate::{eventually, has_ended, hermitsh, read, run};

fn with_shell(dir: &TempDir, script: &str) -> (i32, String, String) {
    run(dir, &["--host-command", "real=sh", "--host-command", "show=printf:ro", "--yes", "-c", script])
}

#[test]
fn arguments_streams_and_statuses_pass_untouched() {
    let dir = TempDir::new().unwrap();
    for (script, expected) in [
        (r#"show '[%s]' '$(id); *' '' $'\xff' | tr '\377' X"#, "[$(id); *][][X]"),
        ("seq 100000 | real -c cat | tail -1", "100000\n"),
        ("real -c 'echo a; echo b >&2; echo c; exit 3' 2>&1; echo $?", "a\nb\nc\n3\n"),
        ("real -c 'echo b >&2; kill -KILL $$' 2> /tmp/e; echo $? $(< /tmp/e)", "137 b\n"),
        ("real -c yes | head -1; echo ${PIPESTATUS[0]}", "y\n141\n"),
        ("yes | real -c 'read a; echo $a'", "y\n"),
        ("seq 3 | while read n; do show $n; done", "123"),
        ("seq 50000 > /tmp/f; { real -c 'read a; echo $a'; sed -n '1p;$='; } < /tmp/f", "1\n2\n49999\n"),
        ("real -c 'sleep 600 & echo left' <&-", "left\n"),
        (
            "cd /tmp; mkfifo p; { echo ping; read a < p; echo $a; } | real -c cat | { read a; echo $a! > p; cat; }",
            "ping!\n",
        ),
    ] {
        assert_eq!(with_shell(&dir, script), (0, expected.into(), String::new()), "{script}");
    }
}

#[test]
fn it_runs_in_the_root_with_our_environment_less_the_secrets() {
    let dir = TempDir::new().unwrap();
    fs::create_dir(dir.path().join("root")).unwrap();
    let script = "touch virtual; cd /tmp; MINE=1 OURS=2 real -c 'echo ${PWD##*/} $OURS $MINE $TOKEN; ls'";
    let secret = ["--allow-net", "http://localhost", "--secret-header", "http://localhost,Key,TOKEN"];
    let mut command = hermitsh(&dir, &["--root", "root", "--host-command", "real=sh:ro", "-c", script]);
    let output = command.args(secret).envs([("OURS", "ours"), ("TOKEN", "s3cret")]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "root ours\n");
}

#[test]
fn it_is_an_external_effect_by_every_route() {
    let dir = TempDir::new().unwrap();
    let script = r#"exec 2>&-; mark a; echo $?; echo b | xargs mark; find . -exec mark c \;; awk 'BEGIN { system("mark d") }'
                    ln -s /usr/bin/mark alias; ./alias e; bash -c 'eval mark f'; :"#;
    for (options, notice) in [
        (&[][..], "denied: not approved: run on the host: /"),
        (&["--yes", "--dry-run"], "dry-run: run on the host: /"),
        (&["--yes", "--read-only", "--allow-write", "*"], "denied: not allowed in a read-only call"),
    ] {
        let (_, stdout, stderr) =
            run(&dir, &[options, &["--host-command", "mark=touch", "-c", script]].concat());
        assert_eq!((&*stdout, stderr.matches(notice).count()), ("77\n", 6), "{stderr}");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
    }
    run(&dir, &["--yes", "--host-command", "mark=touch", "-c", script]);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 6);
}

#[test]
fn a_wrong_grant_is_refused() {
    let dir = TempDir::new().unwrap();
    for (options, message) in [
        (&["--host-command", "no-such-program"][..], "there is no program no-such-program"),
        (&["--host-command", "bash"], "not a valid name"),
        (&["--host-command", "ls", "--mcp", "ls=cat"], "granted twice"),
        (&["--mcp", "cat"], "needs NAME=COMMAND"),
        (&["--mcp", "a="], "the command is empty"),
        (&["--mcp", "a=cat 'x"], "a quote is not closed"),
        (&["--mcp", "a=http://[x"], "malformed URL"),
    ] {
        let (status, _, stderr) = run(&dir, &[options, &["-c", ":"]].concat());
        assert!(status == 2 && stderr.contains(message), "{stderr}");
    }
}

/// Its child ignores SIGTERM, and so does it.
const STUBBORN: &str = r#"real -c 'trap "" TERM; sleep 600 & echo $! > pid; echo ready; wait'"#;

#[test]
fn it_ends_with_its_process() {
    let dir = TempDir::new().unwrap();
    let real = HostCommand::new("real", Program::new("sh").cwd(dir.path()));
    let sandbox = Sandbox::builder().host_command(real).build().unwrap();
    let killed = format!("mkfifo p; {STUBBORN} > p & read < p; kill $!; wait $!");
    assert_eq!(sandbox.exec(killed).blocking().exit_code, 143);
    eventually("ended by kill", || has_ended(&dir));

    let (token, exec) = (Cancel::new(), sandbox.exec(STUBBORN));
    assert_eq!(exec.cancel(&token).on_stdout(move |_| token.cancel()).blocking().exit_code, 130);
    eventually("ended by cancellation", || has_ended(&dir));
    assert_eq!(sandbox.exec("timeout 0.1 real -c 'sleep 600'").blocking().exit_code, 124);
    assert_eq!(sandbox.exec("timeout 0.1 real -c 'yes >&2' 2>&-").blocking().exit_code, 124);
}

#[test]
fn it_ends_even_when_we_are_killed() {
    let dir = TempDir::new().unwrap();
    let mut child = hermitsh(&dir, &["--host-command", "real=sh:ro", "-c", STUBBORN])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually("started", || read(&dir, "pid").ends_with('\n'));
    child.kill().and_then(|()| child.wait()).unwrap();
    eventually("ended", || has_ended(&dir));
}

#[test]
fn the_repl_asks_about_each_effect() {
    let dir = TempDir::new().unwrap();
    let mut command = hermitsh(&dir, &["--host-command", "mark=touch"]);
    command.env("TERM", "xterm");
    let mut repl = rexpect::session::spawn_command(command, Some(60_000)).unwrap();
    for (awaited, keys) in [
        ("project$ ", "mark first; mark second; echo \"<$?>\"; mark third\r"),
        ("touch first\r\nAllow it? [y/N] ", "y\n"),
        ("touch second\r\nAllow it? [y/N] ", "\n"),
        ("<77>", ""),
        ("touch third\r\nAllow it? [y/N] ", "\x03"),
        ("project$ ", "exit\r"),
    ] {
        repl.exp_string(awaited).unwrap();
        repl.send(keys).and_then(|_| repl.flush()).unwrap();
    }
    repl.exp_eof().unwrap();
    assert_eq!(["first", "second", "third"].map(|name| dir.path().join(name).exists()), [true, false, false]);
}
