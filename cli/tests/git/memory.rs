//! The memory that the binary really takes, which the budget's own count does not show.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::{ENVIRONMENT, home_with};

/// The most MiB that are resident while a script runs.
fn peak(script: &str) -> usize {
    let home = home_with(&[]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_hermitsh"));
    command.args(ENVIRONMENT.map(|(name, value)| format!("--env={name}={value}")));
    // It waits for the end of its input, so that it can be measured.
    command.args(["--timeout", "600", "-c", &format!("set -e; git init -q; {script}; echo done; cat")]);
    command.current_dir(home.path().join("project")).stdin(Stdio::piped()).stdout(Stdio::piped());
    command.stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "done");
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    assert!(child.wait().unwrap().success());
    let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
    words.nth(1).unwrap().parse::<usize>().unwrap() / 1024
}

#[test]
fn many_objects_take_little_memory() {
    for script in [
        "for n in {1..2000}; do echo $n >f$n; done; git add .; git commit -qm x; rm f*; git checkout -q .",
        "for n in {1..1000}; do id=$(echo $n | git hash-object -w --stdin); git cat-file -p $id >f$n; done",
    ] {
        let (idle, busy) = (peak(":"), peak(script));
        assert!(busy < idle + 48, "{script}: {busy} MiB, and {idle} MiB when idle");
    }
}
