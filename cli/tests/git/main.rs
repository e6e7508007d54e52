//! Our git against the machine's, on a history that the machine's git makes.
//!
//! Each line of a `.txt` file here is a script that both run, one after another on the same repository. A line that
//! starts with `real:` is run first, by real git alone, to prepare that repository.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod guard;
mod limits;
mod memory;
mod refusals;
mod situations;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use hermitsh::{Sandbox, block_on};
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

/// What real git makes of a repository. It must be the same whichever git wrote it.
const INSPECTION: &str =
    "git fsck --strict --no-dangling --no-progress && git for-each-ref && git ls-files -s && git status -sb";

fn transcript(stdout: &[u8], stderr: &[u8], status: i32) -> String {
    let shown = |bytes: &[u8]| bytes.escape_ascii().to_string().replace("\\n", "\n");
    format!("{}[stderr]\n{}[status {status}]\n", shown(stdout), shown(stderr))
}

/// Runs a script with real bash in `home/project`.
fn real(home: &Path, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.env_clear().envs(ENVIRONMENT).env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home);
    let output =
        bash.args(["-c", script]).current_dir(home.join("project")).stdin(Stdio::null()).output().unwrap();
    transcript(&output.stdout, &output.stderr, output.status.code().unwrap())
        .replace(home.to_str().unwrap(), "/home/user")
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

fn builder() -> hermitsh::Builder {
    ENVIRONMENT.iter().fold(Sandbox::builder(), |builder, (name, value)| builder.env(name, value))
}

/// The lines around the first that differs.
fn difference(expected: &str, found: &str) -> String {
    let same = expected.lines().zip(found.lines()).take_while(|(a, b)| a == b).count();
    let part = |text: &str| text.lines().skip(same.saturating_sub(2)).take(8).collect::<Vec<_>>().join("\n");
    format!("--- real\n{}\n--- ours\n{}", part(expected), part(found))
}

fn compare(name: &str, preparation: &[&str]) {
    let text =
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/git").join(name)).unwrap();
    let (setup, scripts): (Vec<_>, Vec<_>) =
        text.lines().filter(|line| !line.is_empty()).partition(|line| line.starts_with("real:"));
    let theirs = home_with(&[preparation, &Vec::from_iter(setup.iter().map(|line| &line[5..]))].concat());
    let ours = home_with(&[&format!("cp -a '{}/project/.' .", theirs.path().display())]);
    let sandbox = builder().allow_git_settings(true).root(ours.path().join("project")).build().unwrap();
    // The wording differs between versions of git, and what is stored does not.
    let is_our_version = real(theirs.path(), "git --version").starts_with("git version 2.47.");
    let mut failures = Vec::new();
    let mut check = |script: &str, expected: String, found: String| {
        failures
            .extend((expected != found).then(|| format!("$ {script}\n{}\n", difference(&expected, &found))));
    };
    for script in scripts {
        let (expected, output) = (real(theirs.path(), script), sandbox.exec(script).blocking());
        if is_our_version {
            check(script, expected, transcript(&output.stdout, &output.stderr, output.exit_code.into()));
        }
    }
    block_on(sandbox.snapshot().apply(PROJECT, ours.path().join("project"))).unwrap();
    let inspected = real(ours.path(), INSPECTION);
    assert!(inspected.ends_with("[status 0]\n"), "{}\n{inspected}", failures.join("\n"));
    check(INSPECTION, real(theirs.path(), INSPECTION), inspected);
    assert!(failures.is_empty(), "{} of {name} differ:\n{}", failures.len(), failures.join("\n"));
}

const HISTORY: &str = include_str!("history.sh");
const SMALL: &str = include_str!("small.sh");

#[test]
fn reads_history_as_git_does() {
    compare(
        "log.txt",
        &[HISTORY, "git -c gc.reflogExpire=never -c gc.reflogExpireUnreachable=never gc -q --aggressive"],
    );
}

#[test]
fn reads_a_changed_work_tree_as_git_does() {
    compare("work.txt", &[HISTORY]);
}

#[test]
fn writes_what_git_writes() {
    compare("write.txt", &[HISTORY, "git gc -q"]);
}

#[test]
fn starts_a_repository_as_git_does() {
    compare("new.txt", &[]);
}

#[test]
fn works_in_a_shallow_clone() {
    compare("shallow.txt", &[HISTORY]);
}

#[test]
fn concludes_a_merge_that_git_began() {
    compare("conflict.txt", &[HISTORY]);
}

#[test]
fn draws_and_simplifies_a_tangled_history() {
    compare("tangle.txt", &[include_str!("tangle.sh")]);
}
