//! What an agent is given: real programs, MCP in both directions, approval and the guide.
//!
//! `tests/mcp` at the top of the repository does more with other people's clients and servers.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod canned;
mod client;
mod numbers;
mod programs;
mod secrets;
mod serve;
mod skill;

use std::fs;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

const HERMITSH: &str = env!("CARGO_BIN_EXE_hermitsh");

fn hermitsh(dir: &TempDir, arguments: &[&str]) -> Command {
    let mut command = Command::new(HERMITSH);
    command.current_dir(dir).args(arguments).env("HERMITSH_HISTORY", dir.path().join(".history"));
    command.env("XDG_STATE_HOME", dir.path().join(".state"));
    command
}

/// The status, standard output and standard error.
fn run(dir: &TempDir, arguments: &[&str]) -> (i32, String, String) {
    let output = hermitsh(dir, arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn read(dir: &TempDir, name: &str) -> String {
    fs::read_to_string(dir.path().join(name)).unwrap_or_default()
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let held = (0..3000).any(|_| holds() || (std::thread::sleep(Duration::from_millis(10)), false).1);
    assert!(held, "never: {what}");
}

/// Whether the process whose number is in the file `pid` has ended. Nobody may have waited for it yet.
fn has_ended(dir: &TempDir) -> bool {
    let pid: u32 = read(dir, "pid").trim().parse().unwrap();
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let signalled = Command::new("sh").args(["-c", &format!("kill -0 {pid}")]).output().unwrap();
    !signalled.status.success() || status.contains("zombie")
}
