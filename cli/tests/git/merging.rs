//! Merges, picks and rebases generated histories beside real git. `SEEDS=FIRST..END` picks other seeds.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;
use hermitsh::block_on;
use tempfile::TempDir;

use crate::{PROJECT, builder, case_file, home_with, real, transcript};

/// Each path's mode and lines.
type Tree = BTreeMap<String, (&'static str, Vec<String>)>;

/// After each operation, this prints all that it left. Commits are named by their trees and parents, so ids count too.
const SHOW: &str = r#"show() { echo "status $?"; git rev-parse HEAD; git ls-files -s
    find . -name .git -prune -o -type f -print | sort | xargs -r tail -n+1; }
export GIT_EDITOR=true; exec 2>/dev/null"#;

struct History {
    rng: Rng,
    stream: String,
    commits: usize,
}

impl History {
    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.rng.usize(..all.len())].clone()
    }

    fn line(&mut self) -> String {
        if self.rng.u8(..6) == 0 {
            self.pick(&["", "}", "end"]).into()
        } else {
            format!("line {}", self.rng.u32(..))
        }
    }

    /// Names are few, so that the sides often meet, and a directory's name may be a file's too.
    fn path(&mut self) -> String {
        self.pick(&["", "", "src/", "src/", "lib/", "src/deep/", "doc/"]).to_owned()
            + self.pick(&["a", "b", "c", "d", "e", "f", "lib", "doc"])
    }

    /// Puts a file in a tree, in place of whatever is in its way.
    fn place(tree: &mut Tree, path: String, file: (&'static str, Vec<String>)) {
        tree.retain(|other, _| {
            !other.starts_with(&format!("{path}/")) && !path.starts_with(&format!("{other}/"))
        });
        tree.insert(path, file);
    }

    fn add(&mut self, tree: &mut Tree) {
        let lines = (0..self.rng.usize(8..16)).map(|_| self.line()).collect();
        Self::place(tree, self.path(), ("100644", lines));
    }

    fn change(&mut self, tree: &mut Tree) {
        let paths = Vec::from_iter(tree.keys().cloned());
        if paths.is_empty() {
            return self.add(tree);
        }
        let path = self.pick(&paths);
        match self.rng.u8(..20) {
            0..3 => self.add(tree),
            3 => drop(tree.remove(&path)),
            4..7 => {
                let file = tree.remove(&path).unwrap();
                Self::place(tree, self.path(), file);
            }
            7 => tree.get_mut(&path).unwrap().0 = self.pick(&["100644", "100755", "100755", "120000"]),
            8 => {
                let (from, to) =
                    (self.pick(&["src/", "lib/", "src/deep/"]), self.pick(&["new/", "doc/", "lib/"]));
                for (path, file) in Vec::from_iter(tree.extract_if(.., |path, _| path.starts_with(from))) {
                    Self::place(tree, path.replacen(from, to, 1), file);
                }
            }
            _ => {
                let lines = &mut tree.get_mut(&path).unwrap().1;
                let start = self.rng.usize(..=lines.len());
                let end = lines.len().min(start + self.rng.usize(..3));
                let new = Vec::from_iter((0..self.rng.usize(..3)).map(|_| self.line()));
                lines.splice(start..end, new);
            }
        }
    }

    /// Adds a commit to the stream for `git fast-import`, and gives its number.
    fn commit(&mut self, branch: &str, parents: &[usize], tree: &Tree) -> usize {
        self.commits += 1;
        let (out, number) = (&mut self.stream, self.commits);
        let time = 1_700_000_000 + number;
        writeln!(out, "commit refs/heads/{branch}\nmark :{number}\ncommitter C <c@example.com> {time} +0000")
            .unwrap();
        writeln!(out, "data <<END\nChange {number}\nEND").unwrap();
        for (word, parent) in ["from", "merge"].iter().zip(parents) {
            writeln!(out, "{word} :{parent}").unwrap();
        }
        out.push_str("deleteall\n");
        for (path, (mode, lines)) in tree {
            let text =
                if *mode == "120000" { format!("to-{}", lines.len()) } else { lines.join("\n") + "\n" };
            writeln!(out, "M {mode} inline {path}\ndata {}\n{text}", text.len()).unwrap();
        }
        number
    }

    fn grow(&mut self, branch: &str, (mut tip, mut tree): (usize, Tree)) -> (usize, Tree) {
        for _ in 0..self.rng.usize(1..4) {
            (0..self.rng.usize(1..4)).for_each(|_| self.change(&mut tree));
            tip = self.commit(branch, &[tip], &tree);
        }
        (tip, tree)
    }

    /// A repository with the branches `ours` and `theirs`. In some, each has merged the other, so there are two bases.
    fn repository(seed: u64) -> TempDir {
        let (mut history, mut tree) =
            (Self { rng: Rng::with_seed(seed), stream: String::new(), commits: 0 }, Tree::new());
        (0..10).for_each(|_| history.add(&mut tree));
        let base = (history.commit("base", &[], &tree), tree);
        let mut tips = [history.grow("ours", base.clone()), history.grow("theirs", base)];
        while history.rng.u8(..4) == 0 {
            tips = [("ours", 0), ("theirs", 1)].map(|(branch, side)| {
                let tree = history.pick(&tips).1;
                let merge = history.commit(branch, &[tips[side].0, tips[1 - side].0], &tree);
                history.grow(branch, (merge, tree))
            });
        }
        let home = home_with(&[]);
        std::fs::write(home.path().join("stream"), history.stream).unwrap();
        real(
            home.path(),
            "git init -q -b base && git fast-import --quiet <../stream && git checkout -qf ours",
        );
        home
    }
}

/// Runs a script in a sandbox over the project, with no grant, and applies what it changed.
fn ours(home: &Path, script: &str) -> String {
    let project = home.join("project");
    let sandbox = builder().root(&project).build().unwrap();
    let output = sandbox.exec(script).blocking();
    block_on(sandbox.snapshot().apply(PROJECT, &project)).unwrap_or_else(|error| panic!("{script}: {error}"));
    transcript(&output.stdout, &output.stderr, output.exit_code.into())
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    let named = std::env::var("SEEDS").unwrap_or(format!("0..{usual}"));
    let (first, end) = named.split_once("..").expect("SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn generated_histories_give_gits_commits_stages_and_files() {
    let operations = [
        "git merge theirs",
        "git -c merge.conflictStyle=diff3 -c merge.directoryRenames=true merge theirs",
        "git merge -X theirs theirs",
        "git cherry-pick theirs",
        "git revert --no-edit ours~",
        "git rebase theirs",
    ];
    let reset = "git rebase --quit; git reset -q --hard; git clean -qfd; git checkout -qfB ours start";
    let script =
        operations.map(|operation| format!("echo '{operation}'; {operation} >/dev/null; show; {reset}"));
    let script = format!("{SHOW}\ngit tag start\n{}", script.join("\n"));
    let (mut failures, mut conflicts) = (String::new(), 0);
    for seed in seeds(40) {
        let (expected, found) = (
            real(History::repository(seed).path(), &script),
            ours(History::repository(seed).path(), &script),
        );
        conflicts += expected.matches("status 1\n").count();
        if expected != found {
            writeln!(failures, "seed {seed}\n{}", case_file::difference(&expected, &found)).unwrap();
        }
    }
    assert!(failures.is_empty(), "{failures}");
    let all = seeds(40).count() * operations.len();
    assert!(
        (all / 5..all * 4 / 5).contains(&conflicts),
        "{conflicts} of {all} stop, so one outcome is hardly tested"
    );
}

#[test]
fn either_git_finishes_what_the_other_began() {
    // Older versions describe a series of picks in other words, and do not sign off a pick that had conflicts.
    let (status, options) = match crate::is_reference() {
        true => ("git status", "--signoff -X ignore-space-change theirs"),
        false => ("git status -s", "-X ignore-space-change theirs"),
    };
    let operations = [
        ("merge", "--no-ff theirs"),
        ("cherry-pick", "-x --keep-redundant-commits theirs~ theirs"),
        ("revert", "--no-edit ours~ ours"),
        ("rebase", options),
        ("rebase", "-i --empty=keep theirs"),
    ];
    let mut handovers = 0;
    for (seed, (command, words)) in seeds(30).zip(operations.iter().cycle()) {
        let start = format!(
            "{SHOW}\nGIT_SEQUENCE_EDITOR='sed -i 2s/^pick/squash/' git {command} {words} >/dev/null; show"
        );
        let next = format!("{SHOW}\ngit add -A; git {command} --continue >/dev/null; show; {status}");
        let homes = [(); 3].map(|()| History::repository(seed));
        for (turn, script) in [&start, &next, &next, &next].into_iter().enumerate() {
            let expected = real(homes[0].path(), script);
            for (first, home) in homes[1..].iter().enumerate() {
                let found =
                    if turn % 2 == first { ours(home.path(), script) } else { real(home.path(), script) };
                assert!(
                    expected == found,
                    "seed {seed}, turn {turn}: {script}\n{}",
                    case_file::difference(&expected, &found)
                );
            }
            if expected.starts_with("status 0\n") {
                break;
            }
            handovers += 1;
        }
    }
    assert!(handovers >= 10, "only {handovers} operations changed hands");
}
