//! The binary: its script forms, mounts, limits, JSON and REPL.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

fn project() -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::create_dir(dir.path().join("src")).unwrap();
    fs::write(dir.path().join("src/a.rs"), "// TODO one\n// TODO two\n").unwrap();
    fs::write(dir.path().join("notes"), "TODO\n").unwrap();
    dir
}

fn hermitsh(dir: &TempDir, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hermitsh"));
    command.current_dir(dir).args(arguments).env("HERMITSH_HISTORY", dir.path().join(".history"));
    command
}

/// The status, standard output and standard error.
fn run(dir: &TempDir, arguments: &[&str], input: &str) -> (i32, String, String) {
    let mut command = hermitsh(dir, arguments);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn works_on_the_directory_and_leaves_it_untouched() {
    let dir = project();
    let script = "grep -rn TODO . | cut -d: -f1 | sort | uniq -c | sort -rn | head; rm -r ./*; ls";
    let (status, stdout, stderr) = run(&dir, &["-c", script], "");
    assert_eq!((status, &*stdout), (0, "      2 ./src/a.rs\n      1 ./notes\n"));
    assert!(stderr.starts_with("hermitsh: the changes to 2 paths were discarded"), "{stderr}");
    assert_eq!(fs::read_to_string(dir.path().join("notes")).unwrap(), "TODO\n");
}

#[test]
fn takes_a_script_in_three_ways() {
    let dir = project();
    fs::write(dir.path().join("job.sh"), "echo \"$0 $*\"\nmissing\n").unwrap();
    assert_eq!(run(&dir, &["-c", "echo \"$0 $*\"; cat", "a", "-b"], "in").1, "bash a -b\nin");
    let (status, stdout, stderr) = run(&dir, &["job.sh", "--json"], "");
    assert_eq!((status, &*stdout), (127, "job.sh --json\n"));
    assert!(
        stderr.starts_with("job.sh: line 2: missing: command not found\nhermitsh: unsupported: missing"),
        "{stderr}"
    );
    assert_eq!(
        run(&dir, &["-e"], "read x\ndata\necho $x\nfalse\necho no\n"),
        (1, "data\n".into(), String::new())
    );
}

#[test]
fn mounts_and_starting_state() {
    let (dir, shared) = (project(), TempDir::new().unwrap());
    let mount = format!("{}:/out:rw", shared.path().display());
    let arguments =
        ["--no-root", "--mount", "src:/src", "--mount", &mount, "--cwd", "/src", "--env", "A=b=c", "-c"];
    let (status, _, stderr) =
        run(&dir, &[&arguments[..], &["echo $A $(ls ~) * > /out/f; rm a.rs"]].concat(), "");
    assert!(
        status == 1
            && stderr.starts_with("rm: cannot remove 'a.rs': Read-only file system\nhermitsh: shared:"),
        "{stderr}"
    );
    assert_eq!(fs::read_to_string(shared.path().join("f")).unwrap(), "b=c a.rs\n");
}

#[test]
fn json_is_one_document() {
    let dir = project();
    let (status, stdout, _) =
        run(&dir, &["--json", "-c", "printf 'a\\xff'; echo e >&2; rm notes; exit 3"], "");
    let expected = json!({
        "stdout": "a\u{fffd}", "stderr": "e\n", "exitCode": 3, "limit": null, "notices": [], "stdoutBase64": "Yf8=",
        "changes": [{"path": "/home/user/project/notes", "kind": "deleted"}],
    });
    assert_eq!((status, serde_json::from_str::<Value>(&stdout).unwrap()), (3, expected));
}

#[test]
fn limits_have_their_statuses() {
    let dir = project();
    for (option, value, script, limit, expected) in [
        ("--timeout", "0.05", "sleep 9", "time", 124),
        ("--max-memory", "2M", "yes > f", "memory", 125),
        ("--max-output", "1K", "yes", "output", 125),
    ] {
        let (status, stdout, _) = run(&dir, &["--json", option, value, "-c", script], "");
        assert_eq!(
            (status, &serde_json::from_str::<Value>(&stdout).unwrap()["limit"]),
            (expected, &json!(limit))
        );
    }
}

#[test]
fn a_wrong_call_has_status_2() {
    let dir = project();
    let wrong: [&[&str]; 6] = [
        &["--nope"],
        &["--timeout", "x"],
        &["--mount", "src"],
        &["--root", "missing"],
        &["--cwd", "gone"],
        &["absent.sh"],
    ];
    for arguments in wrong {
        let (status, stdout, stderr) = run(&dir, &[&["--json"], arguments].concat(), "");
        assert_eq!((status, &*stdout), (2, ""), "{arguments:?}");
        assert!(serde_json::from_str::<Value>(&stderr).unwrap()["error"]["message"].is_string());
    }
}

#[test]
fn streams_both_ways_and_ends_with_its_reader() {
    let dir = project();
    let mut child = hermitsh(&dir, &["-c", "sed 's/a/b/;2q'; yes"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, mut lines) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for _ in 0..2 {
        writeln!(stdin, "a").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), "b");
    }
    drop(lines);
    assert_eq!(child.wait().unwrap().code(), Some(141));
}

#[test]
fn the_repl_edits_completes_remembers_and_survives_an_interrupt() {
    let dir = project();
    let mut command = hermitsh(&dir, &[]);
    command.env("TERM", "xterm");
    let mut repl = rexpect::session::spawn_command(command, Some(60_000)).unwrap();
    let mut exchange = |prompt: &str, keys: &str, answer: &str| {
        repl.exp_string(prompt).unwrap();
        repl.send(keys).unwrap();
        repl.flush().unwrap();
        repl.exp_string(answer).unwrap();
    };
    exchange("hermitsh:~/project$ ", "n=$((6 * 7)); for i in 1; do\r", "");
    exchange("> ", "echo \"<$((++n))>\"; done\r", "<43>");
    exchange("project$ ", "\x1b[A\r", "<43>");
    exchange("project$ ", "sha256su\tsr\ta\t| wc -c\r", "75");
    exchange("project$ ", "echo started$n; while :; do :; done\r", "started43");
    exchange("", "\x03", "");
    exchange("project$ ", "cd src; read -p x line; echo \"[$line$n]\"\r", "\n");
    exchange("", "typed\n", "[typed43]");
    exchange("hermitsh:~/project/src$ ", "exit 5\r", "");
    repl.exp_eof().unwrap();
    assert!(matches!(repl.process.wait().unwrap(), rexpect::process::wait::WaitStatus::Exited(_, 5)));
    assert!(fs::read_to_string(dir.path().join(".history")).unwrap().contains("sha256sum src/a.rs"));
}

#[test]
fn the_readme_s_command_runs() {
    let readme = include_str!("../../README.md");
    let words =
        readme.lines().find_map(|line| line.strip_prefix("cargo run --no-default-features -- ")).unwrap();
    let (options, script) = words.split_once(" '").unwrap();
    let arguments: Vec<_> = options.split(' ').chain([script.strip_suffix('\'').unwrap()]).collect();
    let dir = project();
    fs::write(dir.path().join("src/b.rs"), "a.unwrap();\nb.unwrap();\n").unwrap();
    assert_eq!(run(&dir, &arguments, ""), (0, "      2 src/b.rs\n".into(), String::new()));
}

#[test]
#[cfg(target_os = "linux")]
fn the_binary_can_be_loaded_at_any_address() {
    /// The type of an ELF file that is position-independent.
    const ET_DYN: u16 = 3;
    let mut header = [0; 18];
    std::io::Read::read_exact(&mut fs::File::open(env!("CARGO_BIN_EXE_hermitsh")).unwrap(), &mut header)
        .unwrap();
    assert_eq!((&header[..4], u16::from_ne_bytes([header[16], header[17]])), (&b"\x7fELF"[..], ET_DYN));
}
