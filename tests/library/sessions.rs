//! Shells that live from call to call.

use std::time::Duration;

use hermitsh::{Limit, Sandbox};

#[test]
fn keeps_everything_that_a_shell_has() {
    let session = Sandbox::new().session();
    session
        .exec(
            "a=(x y); f() { echo f; }; alias l='echo l'; set -u; cd /tmp; umask 077; exec 3>log 4>&1; false",
        )
        .blocking();
    let output =
        session.exec("echo $? ${a[1]} $- $PWD $(umask) >&4; f; l; echo kept >&3; cat log").blocking();
    assert_eq!(output.stdout_text(), "1 y huBc /tmp 0077\nf\nl\nkept\n");
    assert_eq!((session.cwd(), &output.changes[0].path[..]), ("/tmp".into(), "/tmp/log"));
}

#[test]
fn survives_errors_and_limits_but_not_exit() {
    let session = Sandbox::new().session();
    session.exec("x=1; trap 'echo bye' EXIT").blocking();
    assert_eq!(session.exec("echo ${missing?}").blocking().exit_code, 1);
    assert_eq!(session.exec("if then").blocking().exit_code, 2);
    assert_eq!(
        session.exec("x=2; sleep 9").timeout(Duration::from_millis(10)).blocking().limit,
        Some(Limit::Time)
    );
    let output = session.exec("echo $x; exit 7").blocking();
    assert_eq!((&*output.stdout_text(), output.exit_code, session.has_exited()), ("1\nbye\n", 7, true));
    assert_eq!(session.exec("echo \"[$x]\"").blocking().stdout_text(), "[]\n");
}
