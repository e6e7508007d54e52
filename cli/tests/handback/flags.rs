//! `--state`, `--diff` and `--apply` around a script, with real git as the judge of patches.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

const SETUP: &str = "mkdir -p root/{sub,old}; cd root; seq 20 > a; printf 'no newline' > 'sp ace'; echo x > sub/b; echo y > old/c
                     printf 'a\\r\\nb\\r\\n' > crlf; printf '\\0\\1' > binary; ln -s a link; echo z > kind; echo > run; : > empty";

const EDITS: &str = "sed -i '3d;17s/^/x/' a; echo ' now' >> 'sp ace'; mv sub/b moved; rm -r old; sed -i s/b/c/ crlf
                     seq 999 | tr 0 '\\0' >> binary; ln -sf crlf link; ln -sf a kind; chmod +x run; rm empty
                     mkdir -p new/deep; : > new/deep/empty; printf '\\xff\\n' > 'é\"'; echo > sub/c; echo outside > /tmp/t";

const LISTING: &str = "find . ! -type d -printf '%p %y %m %l\\n' -type f -exec md5sum {} + | sort";

fn real(dir: &Path, script: &str) -> String {
    let output = Command::new("bash")
        .current_dir(dir)
        .args(["-ec", &format!("umask 022; {script}")])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

fn project() -> TempDir {
    let top = TempDir::new().unwrap();
    real(top.path(), SETUP);
    top
}

fn hermitsh(top: &TempDir, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hermitsh"));
    let output = command
        .current_dir(top)
        .args(["--root", "root", "--state", "state"])
        .args(arguments)
        .output()
        .unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn on_host(top: &TempDir) -> String {
    real(&top.path().join("root"), LISTING)
}

fn expected() -> String {
    let top = project();
    real(&top.path().join("root"), EDITS.rsplit_once(';').unwrap().0);
    on_host(&top)
}

#[test]
fn git_takes_the_patch() {
    let top = project();
    let (status, patch) = hermitsh(&top, &["--diff", "-c", EDITS]);
    assert_eq!((status, on_host(&top)), (0, on_host(&project())));
    fs::write(top.path().join("patch"), patch).unwrap();
    real(&top.path().join("root"), "git apply ../patch");
    assert_eq!(on_host(&top), expected());
}

#[test]
fn changes_wait_in_the_state_until_they_are_applied() {
    let top = project();
    assert_eq!(hermitsh(&top, &["-c", EDITS]), (0, String::new()));
    assert_eq!(hermitsh(&top, &["--apply"]).0, 77);
    assert_eq!(hermitsh(&top, &["--apply", "--yes", "-c", "exit 3"]).0, 3);
    assert_eq!(on_host(&top), on_host(&project()));
    assert_eq!(hermitsh(&top, &["--apply", "--yes"]), (0, String::new()));
    assert_eq!(on_host(&top), expected());
    assert_eq!(hermitsh(&top, &["--diff", "-c", "cat /tmp/t"]), (0, "outside\n".into()));
}

#[test]
fn nothing_is_applied_over_someone_elses_change() {
    for meanwhile in [
        "sed -i 1s/1/theirs/ a",
        "chmod 700 old",
        "echo theirs > moved",
        "echo > old/more",
        "mv sub real; ln -s real sub",
    ] {
        let top = project();
        hermitsh(&top, &["-c", "sed -i 1d a; echo > moved; rm -r old; echo > sub/c"]);
        real(&top.path().join("root"), meanwhile);
        let theirs = on_host(&top);
        // A run in between must not make their change look like the starting point.
        hermitsh(&top, &["-c", "ls -R"]);
        assert_eq!((hermitsh(&top, &["--apply", "--yes"]).0, on_host(&top)), (75, theirs), "{meanwhile}");
    }
}

#[test]
fn invocations_take_turns_and_a_damaged_state_is_left_alone() {
    let top = project();
    std::thread::scope(|scope| {
        (0..6).for_each(|_| drop(scope.spawn(|| hermitsh(&top, &["-c", "echo >> /tmp/count"]))))
    });
    assert_eq!(hermitsh(&top, &["-c", "wc -l < /tmp/count"]).1, "6\n");
    real(top.path(), "truncate -s -1 state; cp state damaged");
    assert_eq!(hermitsh(&top, &["-c", "echo ran"]), (2, "hermitsh: --state state: it is damaged\n".into()));
    real(top.path(), "cmp state damaged");
}

#[test]
fn permissions_narrow_a_run() {
    let options = ["--read-only", "--allow-write", "*.md", "--allow-command", "ls", "-c"];
    let (_, text) = hermitsh(
        &project(),
        &[&options[..], &["exec 2>&-; echo > PLAN.md; echo > b; rm a; ls [a-b] *.md"]].concat(),
    );
    assert!(
        text.starts_with("PLAN.md\na\nhermitsh: denied: /home/user/project/b may not be changed"),
        "{text}"
    );
}

#[test]
fn a_killed_invocation_leaves_the_last_state_with_its_mode_and_link() {
    let top = project();
    hermitsh(&top, &["-c", "echo kept > a"]);
    real(
        top.path(),
        "mv state target; chmod 600 target; ln -s target state; echo torn > target.new; mkfifo p",
    );
    let binary = env!("CARGO_BIN_EXE_hermitsh");
    let slow = "echo lost > a; echo started; sleep 50";
    real(
        top.path(),
        &format!("'{binary}' --root root --state state -c '{slow}' > p & read < p; kill -KILL $!"),
    );
    assert_eq!(hermitsh(&top, &["-c", "cat a"]), (0, "kept\n".into()));
    assert_eq!(real(top.path(), "find state target -printf '%y%m '"), "l777 f600 ");
}

#[test]
fn a_failed_script_can_roll_back_and_is_audited() {
    let top = project();
    let options = ["--rollback", "--diff", "--audit", "log", "--allow-write", "sub/", "-c"];
    let (status, text) = hermitsh(&top, &[&options[..], &["rm sub/b && echo > a"]].concat());
    assert!(status == 1 && !text.contains("diff --git"), "{text}");
    let expected = r#"{"kind":"command","reach":"local","text":"run rm sub/b","allowed":true}
{"kind":"change","reach":"local","text":"change /home/user/project/sub/b","allowed":true}
{"kind":"change","reach":"local","text":"change /home/user/project/a","allowed":false}
"#;
    assert_eq!(fs::read_to_string(top.path().join("log")).unwrap(), expected);
}
