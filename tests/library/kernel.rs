//! Processes, pipes, signals and jobs.

use std::time::Duration;

use hermitsh::{Host, Limits, NoticeKind, Sandbox};

use crate::{FakeClock, stdout};

fn on_fake_clock() -> (Sandbox, FakeClock) {
    let clock = FakeClock::default();
    (Sandbox::builder().host(clock.clone()).build().unwrap(), clock)
}

#[test]
fn a_closed_pipe_ends_its_writer() {
    assert_eq!(
        stdout(&Sandbox::new(), "while :; do echo y; done | head -1; echo ${PIPESTATUS[@]}"),
        "y\n141 0\n"
    );
}

#[test]
fn a_pipeline_runs_in_constant_memory() {
    let mut limits = Limits::default();
    limits.memory = 1 << 20;
    let sandbox = Sandbox::builder().limits(limits).build().unwrap();
    assert_eq!(stdout(&sandbox, "seq 1 2000000 | cat | tail -1"), "2000000\n");
}

#[test]
fn jobs_wait_side_by_side() {
    let (sandbox, clock) = on_fake_clock();
    stdout(&sandbox, "sleep 1 & sleep 1 & sleep 1 & wait");
    assert!((Duration::from_secs(1)..Duration::from_millis(1100)).contains(&clock.monotonic()));
}

#[test]
fn timeout_stops_busy_work_of_any_kind() {
    let (sandbox, _) = on_fake_clock();
    for busy in
        ["bash -c 'while :; do :; done'", "awk 'BEGIN { for (;;); }'", "jq -n 'until(false; .)'", "sleep 9"]
    {
        assert_eq!(stdout(&sandbox, &format!("timeout 0.0005 {busy}; echo $?")), "124\n");
    }
}

#[test]
fn every_byte_survives() {
    let bytes: Vec<u8> = (0..=255).collect();
    let script = "cat > f; cat < f | cat | tee g > /dev/null; cat g >> h; cat <(cat h)";
    assert_eq!(Sandbox::new().exec(script).stdin(bytes.clone()).blocking().stdout, bytes);
}

#[test]
fn an_open_file_outlives_its_name() {
    let sandbox = Sandbox::new();
    let at_rest = sandbox.memory_used();
    assert_eq!(stdout(&sandbox, "exec 3>f 4<f; rm f; echo still >&3; cat <&4"), "still\n");
    assert_eq!(sandbox.memory_used(), at_rest);
}

#[test]
fn leftover_jobs_are_killed_and_output_substitutions_are_awaited() {
    let (sandbox, _) = on_fake_clock();
    let output = sandbox.exec("{ sleep 5; echo late; } & echo a > >(sleep 1; cat)").blocking();
    assert_eq!((&*output.stdout_text(), output.notices[0].kind), ("a\n", NoticeKind::Jobs));
}

#[test]
fn functions_recurse_deeply_on_a_small_stack() {
    let script = "f() { if (($1 > 0)); then f $(($1 - 1)); else echo ${#FUNCNAME[@]}; fi; }; f 3000";
    assert_eq!(stdout(&Sandbox::new(), script), "3001\n");
}
