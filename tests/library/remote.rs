//! The example of a second `Runner`, with a local shell standing in for the other machine.

#[allow(dead_code)]
#[path = "../../examples/remote.rs"]
mod example;

use std::fs;

use example::Remote;
use hermitsh::{Builder, Jail, NoticeKind, Sandbox};
use tempfile::TempDir;

use crate::stdout;

/// A sandbox whose `rsh` is the shell of a machine that keeps its temporary files in `machine`.
fn builder(machine: &TempDir, shell: &str) -> Builder {
    let words = [&format!("TMPDIR={}", machine.path().display()), "sh", "-c", shell, "sh"];
    let remote = Remote("env".into(), words.map(Into::into).into());
    Sandbox::builder().jail(Jail::with_runner(remote).program_at("rsh", "sh"))
}

const WORKING: &str = r#"exec sh -c "$1""#;

#[test]
fn files_go_there_and_changes_come_back() {
    let (machine, root) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    for name in ["edited", "removed", "kept", ".env"] {
        fs::write(root.path().join(name), "host\n").unwrap();
    }
    let sandbox = builder(&machine, WORKING).root(root.path()).build().unwrap();
    stdout(&sandbox, "echo sandbox >> edited");
    let script = "echo input | rsh -c 'ls -A; cat edited -; echo remote >> edited; rm removed; mkdir d; ln -s ../kept d/l'";
    let output = sandbox.exec(script).blocking();
    assert_eq!(output.stdout_text(), "edited\nkept\nremoved\nhost\nsandbox\ninput\n", "{output:?}");
    let changes =
        output.changes.iter().map(|it| format!("{} {}", it.kind, &it.path["/home/user/project/".len()..]));
    assert_eq!(changes.collect::<Vec<_>>(), ["created d/l", "modified edited", "deleted removed"]);
    assert_eq!(
        stdout(&sandbox, "cat edited d/l; ls -A"),
        "host\nsandbox\nremote\nhost\n.env\nd\nedited\nkept\n"
    );
    assert_eq!(fs::read_to_string(root.path().join("edited")).unwrap(), "host\n");
    assert_eq!(fs::read_dir(machine.path()).unwrap().count(), 0);
}

#[test]
fn words_and_variables_stay_text() {
    let machine = TempDir::new().unwrap();
    let sandbox = builder(&machine, WORKING).build().unwrap();
    let text = b"it's $(echo no) `echo no` \"a\\b\" ;\n* \xff";
    let script = r#"mkdir "$1"; cd "$1"; V=$1 rsh -c 'printf "%s|" "$V" "$@" "${PWD##*/}"' sh "$1" '' -n"#;
    let output = sandbox.exec(script).args([text]).blocking();
    assert_eq!(output.stdout, [&text[..], text, b"", b"-n", text, b""].join(&b'|'), "{output:?}");
}

#[test]
fn statuses_and_signals_arrive() {
    let machine = TempDir::new().unwrap();
    let sandbox = builder(&machine, WORKING).build().unwrap();
    let script = "rsh -c 'exit 3'; echo $?; rsh -c 'kill $$'; echo $?
                  mkfifo /tmp/up; rsh -c 'echo so far > f; echo; exec sleep 600' > /tmp/up &
                  read < /tmp/up; kill -INT $!; sleep 0.2; kill $!; wait $!; echo $?; cat f";
    assert_eq!(stdout(&sandbox, script), "3\n143\n143\nso far\n");
    assert_eq!(fs::read_dir(machine.path()).unwrap().count(), 0);
}

#[test]
fn two_at_once_keep_each_others_changes() {
    let machine = TempDir::new().unwrap();
    let sandbox = builder(&machine, WORKING).file("a", "old\n").file("b", "old\n").build().unwrap();
    let script = "rsh -c 'echo one > a; echo two' | rsh -c 'cat > b'; cat a b";
    assert_eq!(stdout(&sandbox, script), "one\ntwo\n");
}

#[test]
fn a_transport_that_fails_loses_no_file() {
    let cut_short =
        r#"case $1 in *'tar -cf'*) sh -c "$1" | head -c 2048; exit 255;; *) exec sh -c "$1";; esac"#;
    for shell in ["echo no route >&2; exit 255", cut_short] {
        let machine = TempDir::new().unwrap();
        let sandbox = builder(&machine, shell).file("f", "kept\n").build().unwrap();
        let output = sandbox.exec("rsh -c 'rm f'; echo $?; cat f").blocking();
        assert_eq!((&*output.stdout_text(), output.changes.len()), ("126\nkept\n", 0), "{output:?}");
        assert_eq!(output.notices[0].kind, NoticeKind::Host);
    }
}
