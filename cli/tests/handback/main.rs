//! Handing work back: states, reviews and applies, with real bash and git as the other writer and as the judge.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod commands;
mod credentials;
mod databases;
mod files;
mod flags;
mod interrupt;
mod model;
mod output;
mod repository;
mod state;
mod surroundings;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hermitsh::{Builder, Sandbox};
use tempfile::TempDir;

const HERMITSH: &str = env!("CARGO_BIN_EXE_hermitsh");
const PROJECT: &str = "/home/user/project";

const IDENTITY: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "A"),
    ("GIT_AUTHOR_EMAIL", "a@example.com"),
    ("GIT_COMMITTER_NAME", "A"),
    ("GIT_COMMITTER_EMAIL", "a@example.com"),
];

/// A repository with one commit.
const REPOSITORY: &str =
    "git init -q -b main; seq 20 > a; seq 20 > b; mkdir -p d/e; echo x > d/x; echo y > d/e/y
                          git add .; git commit -qm one";

/// Every path with its type, mode, link count, target and contents.
const LISTING: &str =
    "find . -mindepth 1 \\( -type d -printf '%p %m\\n' -o -printf '%p %y %m %n %l\\n' \\) | sort
                       find . -type f -exec cksum {} + | sort -k 3";

/// A directory `root`, and beside it a home directory and a state.
struct Project(TempDir);

fn builder(root: &Path) -> Builder {
    IDENTITY.iter().fold(Sandbox::builder().root(root), |builder, (name, value)| builder.env(name, value))
}

impl Project {
    fn new(setup: &str) -> Self {
        let project = Self(TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap());
        std::fs::create_dir(project.root()).unwrap();
        project.real(setup);
        project
    }

    fn root(&self) -> PathBuf {
        self.0.path().join("root")
    }

    fn state(&self) -> PathBuf {
        self.0.path().join("state")
    }

    fn sandbox(&self) -> Sandbox {
        builder(&self.root()).build().unwrap()
    }

    /// Runs real bash in the root, where `$H` is hermitsh and `h` is that with the state. It gives the status,
    /// and both streams.
    fn try_real(&self, script: &str) -> (i32, String) {
        let identity: String =
            IDENTITY.iter().map(|(name, value)| format!(" --env {name}={value}")).collect();
        let prelude = format!("exec 2>&1; umask 022; h() {{ \"$H\" --state ~/state{identity} \"$@\"; }}");
        let mut bash = Command::new("bash");
        bash.env_clear()
            .envs(IDENTITY)
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.0.path());
        bash.envs([("H", HERMITSH), ("GIT_CONFIG_NOSYSTEM", "1"), ("LC_ALL", "C"), ("TZ", "UTC")]);
        let bash = bash.current_dir(self.root()).stdin(Stdio::null());
        let output = bash.args(["-ec", &format!("{prelude}\n{script}")]).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout).replace(self.0.path().to_str().unwrap(), "~");
        (output.status.code().unwrap(), text)
    }

    #[track_caller]
    fn real(&self, script: &str) -> String {
        let (status, text) = self.try_real(script);
        assert_eq!(status, 0, "{script}\n{text}");
        text
    }

    /// Runs a script in the sandbox, with the state.
    #[track_caller]
    fn agent(&self, script: &str) -> String {
        self.real(&format!("h -e -c '{}'", script.replace('\'', "'\\''")))
    }

    /// Checks that an apply ends with a status and changes nothing, and gives what it said.
    #[track_caller]
    fn refuses(&self, apply: &str, status: i32) -> String {
        let before = self.real(LISTING);
        let (found, text) = self.try_real(apply);
        assert_eq!((found, self.real(LISTING)), (status, before), "{text}");
        text
    }
}
