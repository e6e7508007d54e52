//! The jail, through the command line. The tests that need a real one are ignored, and `scripts/test-jail` runs them.
//!
//! Each has a [`Project`] of its own, in which real bash is the user. That user is an ordinary one even if the tests
//! run as root.
#![cfg(target_os = "linux")]
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod acceptance;
mod files;
mod grants;
mod limits;
mod model;
mod permissions;
mod processes;
mod together;
mod walls;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

const HERMITSH: &str = env!("CARGO_BIN_EXE_hermitsh");
/// The user and the group that stand in for root's.
const NOBODY: u32 = 65534;

/// What real bash has beside `$H`, which is hermitsh. `j` is that with `jsh`, the host's shell in the jail.
const PRELUDE: &str = r#"exec 2>&1; umask 022; j() { "$H" --jail jsh=/bin/sh "$@"; }"#;

/// Every path with its type, mode, time, target and contents.
const LISTING: &str =
    "find . -printf '%p %y %m %T@ %l\\n' | sort; find . -type f -exec cksum {} + | sort -k 3";

/// A temporary directory, `$TOP`, with the directories `root`, `home`, `cache` and `bin`. The last is on the `PATH`.
struct Project {
    top: TempDir,
    /// Whom to run commands as, if not as the tests' own user.
    user: Option<u32>,
}

/// How a call of hermitsh ended.
#[derive(Debug)]
struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Project {
    /// Runs `setup` in an empty root.
    #[track_caller]
    fn new(setup: &str) -> Self {
        Self::of(rustix::process::geteuid().is_root().then_some(NOBODY), setup)
    }

    #[track_caller]
    fn of(user: Option<u32>, setup: &str) -> Self {
        let top = TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
        let project = Self { top, user };
        for name in ["", "root", "home", "cache", "bin"] {
            fs::create_dir_all(project.path(name)).unwrap();
            std::os::unix::fs::chown(project.path(name), user, user).unwrap();
        }
        // The build directory may be closed to that user. A copy made by this process could be busy when it is run.
        if fs::hard_link(HERMITSH, project.path("hermitsh")).is_err() {
            assert!(Command::new("cp").arg(HERMITSH).arg(project.path("")).status().unwrap().success());
        }
        project.real(setup);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.top.path().join(name).components().collect()
    }

    /// Real bash, ready to run a script in the root.
    fn bash(&self, script: &str) -> Command {
        // Whatever started the tests may be ignoring some signals.
        let mut bash = Command::new("/usr/bin/env");
        bash.args(["--default-signal", "/bin/bash"]);
        bash.args(["-ec", script, "bash"]).current_dir(self.path("root")).stdin(Stdio::null()).env_clear();
        let places = [("TOP", ""), ("H", "hermitsh"), ("HOME", "home"), ("XDG_CACHE_HOME", "cache")];
        bash.envs(places.map(|(variable, name)| (variable, self.path(name))));
        bash.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", self.path("bin").display()));
        bash.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("LC_ALL", "C"), ("TZ", "UTC")]);
        if let Some(user) = self.user {
            bash.uid(user).gid(user);
        }
        bash
    }

    fn outcome(&self, mut command: Command) -> Outcome {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).replace(self.top.path().to_str().unwrap(), "$TOP");
        let status = output.status.code().unwrap_or(-1);
        Outcome { status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Both streams of a script for real bash, which must succeed.
    #[track_caller]
    fn real(&self, script: &str) -> String {
        let outcome = self.outcome(self.bash(&format!("{PRELUDE}\n{script}")));
        assert_eq!(outcome.status, 0, "{script}\n{}", outcome.stdout);
        outcome.stdout
    }

    /// hermitsh, ready to run a script. Real bash expands the options.
    fn hermitsh(&self, options: &str, script: &str) -> Command {
        let mut bash = self.bash(&format!(r#"umask 022; exec "$H" {options} -c "$1""#));
        bash.arg(script);
        bash
    }

    /// Runs a script in the sandbox, with these options alone.
    fn call(&self, options: &str, script: &str) -> Outcome {
        self.outcome(self.hermitsh(options, script))
    }

    /// Runs a script in the sandbox, with `jsh` and these options.
    fn try_jailed(&self, options: &str, script: &str) -> Outcome {
        self.call(&format!("--jail jsh=/bin/sh {options}"), script)
    }

    /// The standard output of such a script, which must succeed.
    #[track_caller]
    fn jailed(&self, options: &str, script: &str) -> String {
        let outcome = self.try_jailed(options, script);
        assert_eq!(outcome.status, 0, "{script}\n{}{}", outcome.stdout, outcome.stderr);
        outcome.stdout
    }

    /// The whole result of such a script, as `--json` gives it.
    #[track_caller]
    fn result(&self, options: &str, script: &str) -> Value {
        let outcome = self.try_jailed(&format!("--json {options}"), script);
        serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{script}\n{outcome:?}"))
    }

    /// What the host has in the root.
    fn listing(&self) -> String {
        self.real(LISTING)
    }

    /// One file in `/proc` of each process in this project's jails, bubblewrap's included. Their mounts give them away.
    fn process_files(&self, name: &str) -> Vec<String> {
        let top = self.top.path().to_str().unwrap();
        let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        all.filter(|dir| fs::read_to_string(dir.join("mountinfo")).is_ok_and(|mounts| mounts.contains(top)))
            .filter_map(|dir| fs::read_to_string(dir.join(name)).ok())
            .collect()
    }

    /// The command lines of those processes.
    fn processes(&self) -> Vec<String> {
        self.process_files("cmdline").iter().map(|line| line.replace('\0', " ")).collect()
    }

    /// How many jailed processes are `sleep`.
    fn sleepers(&self) -> usize {
        self.processes().iter().filter(|line| line.starts_with("sleep ")).count()
    }

    /// Checks that no `sleep` outlived its call, and that bubblewrap ends too, which may first have to unmount.
    #[track_caller]
    fn assert_nothing_runs(&self) {
        assert_eq!(self.sleepers(), 0, "{:?}", self.processes());
        eventually("bubblewrap ended", || self.processes().is_empty());
    }
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let held = (0..3000).any(|_| holds() || (std::thread::sleep(Duration::from_millis(20)), false).1);
    assert!(held, "never: {what}");
}

/// The changes in a result, one a line, with paths from the root.
fn changes(result: &Value) -> String {
    let line = |change: &Value| {
        let path = change["path"].as_str().unwrap().trim_start_matches("/home/user/project/");
        format!("{} {path}\n", change["kind"].as_str().unwrap())
    };
    result["changes"].as_array().unwrap().iter().map(line).collect()
}

/// Whether a result has a notice of this kind, with these words in its message or its hint.
fn has_notice(result: &Value, kind: &str, words: &str) -> bool {
    result["notices"]
        .as_array()
        .unwrap()
        .iter()
        .any(|it| it["kind"] == kind && it.to_string().contains(words))
}
