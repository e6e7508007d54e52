//! Each limit ends a jailed program, keeps what it had written and leaves nothing running. The command line has no
//! option for the limit on processes, so the library's tests have that one.

use crate::Project;

#[track_caller]
fn assert_ends(option: &str, program: &str, limit: &str) {
    let project = Project::new("");
    let script = format!("jsh -c 'echo so far | tee f; sleep 600 & {program}; wait'; echo unreached");
    let result = project.result(&format!("--state ~/state {option}"), &script);
    assert_eq!(result["limit"], limit, "{program}: {} {}", result["stderr"], result["notices"]);
    assert!(
        result["stdout"]
            .as_str()
            .is_some_and(|text| text.starts_with("so far\n") && !text.contains("unreached"))
    );
    project.assert_nothing_runs();
    assert_eq!(project.jailed("--state ~/state", "cat f; jsh -c 'cat f'"), "so far\nso far\n", "{program}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn time() {
    assert_ends("--timeout 5", "trap \"\" TERM", "time");
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn memory() {
    let hold = |size| {
        format!("/usr/bin/python3 -c \"import time; x = b\\\"x\\\" * ({size} << 20); time.sleep(600)\"")
    };
    assert_ends("--max-memory 64M", &hold(128), "memory");
    assert_ends("--max-memory 64M", &format!("for n in 1 2 3 4; do {} & done", hold(24)), "memory");
    assert_ends("--max-memory 64M", "head -c 128M /dev/zero > /dev/shm/big", "memory");
}

#[test]
#[ignore = "needs bubblewrap"]
fn disk() {
    assert_ends("--max-disk 8M", "yes | head -c 32M > big", "disk");
    assert_ends("--max-disk 8M", "for n in $(seq 32); do yes $n | head -c 1M > /tmp/$n; done", "disk");
    assert_ends(
        "--max-disk 8M",
        "exec 3> a 4> b; rm a b; yes | head -c 6M >&3; yes | head -c 6M >&4",
        "disk",
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn output() {
    assert_ends("--max-output 64K", "yes", "output");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_children_of_a_stopped_job_are_still_counted() {
    let script =
        "mkfifo /tmp/up; jsh -c '(echo; sleep 0.3; x=$(yes | head -c 128M); sleep 600); :' > /tmp/up &
                  read < /tmp/up; kill -STOP $!; sleep 600";
    assert_eq!(Project::new("").result("--max-memory 64M", script)["limit"], "memory");
}
