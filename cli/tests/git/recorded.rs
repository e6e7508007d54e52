//! Replays `cases/`, whose answers are those of git 2.47.
//!
//! The machine's git, of any version, prepares two copies of a case's repository from its fixture and setup blocks. Our
//! git runs the script in one and must give the recorded answer. The machine's git runs it in the other, and must then
//! find the same stored in both.
//!
//! `RECORD=1 cargo test --test git recorded` first asks git 2.47 and rewrites the answers.

use std::path::Path;

use bstr::ByteSlice;
use hermitsh::block_on;
use tempfile::TempDir;

use crate::case_file::{self, Answer, Case};
use crate::{HISTORY, PROJECT, SMALL, builder, home_with, real, real_answer};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/git/cases");

/// The names that `fixture=` takes, with the scripts that make each.
const FIXTURES: [(&str, &[&str]); 4] = [
    ("small", &[SMALL]),
    ("history", &[HISTORY, include_str!("fixtures/packed.sh")]),
    ("changed", &[HISTORY, include_str!("fixtures/changed.sh")]),
    ("tangle", &[include_str!("fixtures/tangle.sh")]),
];

/// The cases in which git 2.39 stores something else than 2.47. With another git than 2.47, only their answers count.
const BY_VERSION: [&str; 10] = [
    "apply/three-way",
    "mail/conflict-and-continue",
    "mail/series",
    "mail/skip-and-abort",
    "rebase/autosquash",
    "revert/twice",
    "stash/create-and-store",
    "tag/editor-and-trailers",
    "underway/conflicts-come-back",
    "worktree/orphan-prune-and-repair",
];

/// Every file with its contents, and what real git makes of the repository.
const INSPECTION: &str = "find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r tail -n+1 --
    find . -name .git | sort; git fsck --strict --no-dangling --no-progress
    git ls-files -sv; git status -sb; git for-each-ref; git worktree list --porcelain";

/// A home directory for each of `FIXTURES`, made once and copied for each case.
struct Fixtures([(&'static str, TempDir); FIXTURES.len()]);

impl Fixtures {
    fn new() -> Self {
        Self(FIXTURES.map(|(name, scripts)| (name, home_with(scripts))))
    }

    /// A new home directory, with the project as the case's script finds it.
    fn home_for(&self, case: &Case) -> TempDir {
        let copy = case.fixture.as_ref().map(|fixture| {
            let (_, home) = self.0.iter().find(|(name, _)| name == fixture).expect(fixture);
            // Copies have new inodes, which some commands take for changes until the index has them.
            format!("cp -a '{}/project/.' . && git update-index -q --refresh", home.path().display())
        });
        home_with(&copy.iter().chain(&case.setup).map(String::as_str).collect::<Vec<_>>())
    }
}

/// Runs a script in a sandbox over `home/project`, and applies what it changed.
fn our_answer(home: &Path, script: &str) -> Answer {
    let project = home.join("project");
    let sandbox = builder().allow_git_settings(true).root(&project).build().unwrap();
    let output = sandbox.exec(script).blocking();
    block_on(sandbox.snapshot().apply(PROJECT, &project)).unwrap_or_else(|error| panic!("{script}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| bytes.replace(home.to_str().unwrap(), "/home/user"));
    Answer { stdout, stderr, status: output.exit_code.into() }
}

#[test]
fn our_git_answers_and_stores_as_the_real_one() {
    let (fixtures, is_reference) = (Fixtures::new(), crate::is_reference());
    if std::env::var_os("RECORD").is_some() {
        assert!(is_reference, "recording needs git 2.47");
        case_file::record(CASES.as_ref(), &|case| real_answer(fixtures.home_for(case).path(), &case.script));
    }
    case_file::check_all(&case_file::chosen(CASES.as_ref()), |case| {
        let [theirs, ours] = [(); 2].map(|()| fixtures.home_for(case));
        case.disagreement(our_answer(ours.path(), &case.script)).or_else(|| {
            if !is_reference && BY_VERSION.contains(&&case.name[..]) {
                return None;
            }
            real_answer(theirs.path(), &case.script);
            let [expected, found] = [theirs, ours].map(|home| real(home.path(), INSPECTION));
            let difference = case_file::difference(&expected, &found);
            (expected != found).then(|| format!("### {}\nstores something else\n{difference}\n", case.name))
        })
    });
}
