//! Our git against the machine's, where a careless one would lose work.
//!
//! In each `.txt` file here, a line that starts with `real:` has real git prepare a situation from `small.sh`. Each
//! line after it is a script that both gits run, every time on a new copy of that situation.

use hermitsh::block_on;

use crate::{PROJECT, SMALL, builder, difference, home_with, real, transcript};

/// Every file with its contents, and what real git makes of the repository.
const INSPECTION: &str = "find . -name .git -prune -o -type f -print | sort | xargs -r tail -n+1 --
    find . -name .git | sort; git ls-files -sv; git status -sb; git for-each-ref; git worktree list --porcelain";

fn compare(text: &str) {
    let (mut situation, mut failures) = ("", Vec::new());
    for script in text.lines().filter(|line| !line.is_empty()) {
        if let Some(preparation) = script.strip_prefix("real:") {
            situation = preparation;
            continue;
        }
        let [theirs, ours] = [(); 2].map(|()| home_with(&[SMALL, situation]));
        let project = ours.path().join("project");
        let sandbox = builder().allow_git_settings(true).root(&project).build().unwrap();
        let (expected, output) = (real(theirs.path(), script), sandbox.exec(script).blocking());
        let found = transcript(&output.stdout, &output.stderr, output.exit_code.into())
            .replace(ours.path().to_str().unwrap(), "/home/user");
        block_on(sandbox.snapshot().apply(PROJECT, &project))
            .unwrap_or_else(|error| panic!("{script}: {error}"));
        let mut pairs = vec![(real(theirs.path(), INSPECTION), real(ours.path(), INSPECTION))];
        // The wording differs between versions of git, and what is kept does not.
        pairs.extend(
            real(theirs.path(), "git --version")
                .starts_with("git version 2.47.")
                .then_some((expected, found)),
        );
        for (expected, found) in pairs.iter().filter(|pair| pair.0 != pair.1) {
            failures.push(format!("real:{situation}\n$ {script}\n{}\n", difference(expected, found)));
        }
    }
    assert!(failures.is_empty(), "{} differ:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn keeps_edits_to_skipped_and_assumed_files() {
    compare(include_str!("flags.txt"));
}

#[test]
fn follows_a_sparse_checkout() {
    compare(include_str!("sparse.txt"));
}

#[test]
fn keeps_nested_repositories_and_untracked_files() {
    compare(include_str!("nested.txt"));
}

#[test]
fn sees_the_changes_inside_submodules() {
    compare(include_str!("submodules.txt"));
}

#[test]
fn refuses_ambiguous_names_and_branches_in_use() {
    compare(include_str!("names.txt"));
}

#[test]
fn follows_includes_attributes_and_replacements() {
    compare(include_str!("settings.txt"));
}
