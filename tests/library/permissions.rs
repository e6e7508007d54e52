//! Permissions and the audit. Approval is tested with the network.

use std::sync::{Arc, Mutex};

use hermitsh::{Entry, NoticeKind, Permissions, Sandbox};

fn project() -> hermitsh::Builder {
    Sandbox::builder()
        .cwd("/p[1]")
        .file("src/main", "kept\n")
        .file("out/old", "")
        .entry("out/link", Entry::symlink("../src/main"))
}

#[test]
fn a_protected_file_cannot_be_changed_by_any_route() {
    let sandbox = project().permissions(Permissions::default().allow_write("out/**")).build().unwrap();
    for script in [
        "eval 'echo x > src/main'",
        "echo src/main | xargs rm",
        "find src -type f -exec chmod 0 {} +",
        "awk 'BEGIN { system(\"echo x >> src/main\") }'",
        "echo x > out/link",
        "ln src/main out/hard && echo x > out/hard",
        "bash -c 'sed -i d src/main'",
        "mv src out/",
        "exec 3< src/main; echo x > /dev/fd/3; touch out/../src/main",
    ] {
        let output = sandbox.exec(script).blocking();
        assert_eq!((output.changes.len(), output.notices[0].kind), (0, NoticeKind::Denied), "{script}");
    }
    assert!(sandbox.exec("mkdir -p out/a/b && cp src/main out/a/b && rm -r out").blocking().success());
}

#[test]
fn replacing_a_link_needs_no_other_path() {
    let sandbox = project().permissions(Permissions::default().allow_write("current")).build().unwrap();
    let output = sandbox.exec("ln -s a current && ln -sf b current && readlink current").blocking();
    assert_eq!((&*output.stdout_text(), &output.notices[..]), ("b\n", &[][..]));
}

#[test]
fn a_call_narrows_and_never_widens() {
    let sandbox = project().permissions(Permissions::default().allow_write("out/*")).build().unwrap();
    let narrower = Permissions::read_only().allow_write("**/*.md");
    let output = sandbox.exec("touch out/plan.md out/code src/plan.md").permissions(narrower).blocking();
    assert_eq!(output.changes.iter().map(|change| &change.path).collect::<Vec<_>>(), ["/p[1]/out/plan.md"]);
}

#[test]
fn a_file_left_open_in_a_session_is_checked_again() {
    let session = project().build().unwrap().session();
    session.exec("exec 3>> src/main").blocking();
    assert!(!session.exec("echo x >&3").permissions(Permissions::read_only()).blocking().success());
}

#[test]
fn only_allowed_commands_run_by_whatever_name() {
    let sandbox = project()
        .permissions(Permissions::default().allow_command("cat").allow_command("xargs"))
        .build()
        .unwrap();
    let script = "cat /bin/rm > /tmp/cat; rm src/main; echo $?; echo src/main | xargs rm; sh -c 'rm src/main'; cat src/main";
    assert_eq!(sandbox.exec(script).blocking().stdout_text(), "126\nkept\n");
}

#[test]
fn the_audit_hears_each_command_and_change() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let builder =
        project().audit(move |effect, allowed| log.lock().unwrap().push(format!("{effect}: {allowed}")));
    let exec = builder.build().unwrap().exec("touch /tmp/a; : > '/tmp/b c'");
    exec.permissions(Permissions::default().allow_write("/tmp/a")).blocking();
    heard.lock().unwrap().dedup();
    assert_eq!(
        *heard.lock().unwrap(),
        ["run touch /tmp/a: true", "change /tmp/a: true", "change '/tmp/b c': false"]
    );
}
