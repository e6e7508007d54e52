//! Our git against real git, on repositories that the machine's git makes.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

#[path = "../../../tests/support/case_file.rs"]
mod case_file;
mod copies;
mod guard;
mod http;
mod limits;
mod memory;
mod merging;
mod recorded;
mod refusals;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use case_file::Answer;
use hermitsh::Sandbox;
use tempfile::TempDir;

const PROJECT: &str = "/home/user/project";

const ENVIRONMENT: [(&str, &str); 10] = [
    ("GIT_AUTHOR_NAME", "Author"),
    ("GIT_AUTHOR_EMAIL", "author@example.com"),
    ("GIT_AUTHOR_DATE", "1710000000 +0530"),
    ("GIT_COMMITTER_NAME", "Committer"),
    ("GIT_COMMITTER_EMAIL", "committer@example.com"),
    ("GIT_COMMITTER_DATE", "1710000060 -0800"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("LANG", "C.UTF-8"),
    ("PWD", ""),
    ("TZ", "UTC"),
];

const HISTORY: &str = include_str!("fixtures/history.sh");
const SMALL: &str = include_str!("fixtures/small.sh");

fn transcript(stdout: &[u8], stderr: &[u8], status: i32) -> String {
    let shown = |bytes: &[u8]| bytes.escape_ascii().to_string().replace("\\n", "\n");
    format!("{}[stderr]\n{}[status {status}]\n", shown(stdout), shown(stderr))
}

/// Runs a script with real bash in `home/project`.
fn real_answer(home: &Path, script: &str) -> Answer {
    let mut bash = Command::new("bash");
    bash.env_clear().envs(ENVIRONMENT).env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home);
    let output =
        bash.args(["-c", script]).current_dir(home.join("project")).stdin(Stdio::null()).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| bytes.replace(home.to_str().unwrap(), "/home/user"));
    Answer { stdout, stderr, status: output.status.code().unwrap() }
}

/// The transcript of a script that real bash runs in `home/project`.
fn real(home: &Path, script: &str) -> String {
    let answer = real_answer(home, script);
    transcript(&answer.stdout, &answer.stderr, answer.status)
}

/// A home directory with a project that these scripts have made.
fn home_with(scripts: &[&str]) -> TempDir {
    let home = TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
    fs::create_dir(home.path().join("project")).unwrap();
    for script in scripts {
        let outcome = real(home.path(), script);
        assert!(outcome.ends_with("[status 0]\n"), "{script}\n{outcome}");
    }
    home
}

/// Whether the machine's git is of the version that ours follows.
fn is_reference() -> bool {
    real(home_with(&[]).path(), "git --version").starts_with("git version 2.47.")
}

fn builder() -> hermitsh::Builder {
    ENVIRONMENT.iter().fold(Sandbox::builder(), |builder, (name, value)| builder.env(name, value))
}
