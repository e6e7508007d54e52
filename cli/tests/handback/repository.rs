//! What an apply does in git directories, with real git as the judge.

use crate::{Project, REPOSITORY};

const CONTENT: &str = "git fsck --strict --no-dangling; git log --format=%s; git status -sb";

#[test]
fn work_on_both_sides_of_a_repository_merges() {
    let project = Project::new(REPOSITORY);
    project.agent("sed -i 2s/.*/agent/ a; git mv d m; git commit -qam two");
    project.real("sed -i 15s/.*/host/ a; touch b; git status; git gc -q");
    project.agent("git switch -qc topic; sed -i 3s/.*/agent/ b; git commit -qam three; git tag -am note v1");
    project.real(
        "sed -i 16s/.*/host/ b; echo more >> d/x; echo s > staged; git add staged; git gc -q --prune=now",
    );
    assert_eq!(project.agent("git status -s"), "A  staged\n");

    let review = project.real("h status | sed -E 's/\\b[0-9a-f]{7}\\b/ID/g'");
    let expected = "merge a\nmerge b\nrename d/ -> m/\n.git: move HEAD from main to topic\n\
                    .git: move branch main from ID to ID\n.git:   add commit ID two\n\
                    .git: create branch topic at ID\n.git:   add commit ID three\n.git:   add commit ID two\n\
                    .git: create tag v1 at ID\n";
    assert!(review.starts_with(expected), "{review}");
    assert!(project.real("h diff").contains("\n# .git:   add commit "));
    let result = project
        .real(&format!("h apply; h status; {CONTENT}; git diff -U0 | grep '^+[a-z]'; git reflog | wc -l"));
    assert_eq!(result, "three\ntwo\none\n## topic\n M a\n M b\n M m/x\nA  staged\n+host\n+host\n+more\n4\n");
}

#[test]
fn a_huge_sparse_index_is_not_read_to_merge_the_host_s_changes_into_it() {
    let project = Project::new(REPOSITORY);
    project.agent("truncate -s 100G .git/index");
    project.real("echo s > staged; git add staged");
    assert_eq!(project.agent("stat -c %s .git/index"), "107374182400\n");
}

#[test]
fn a_reference_is_swapped_only_from_the_value_that_the_sandbox_saw() {
    const MOVES: &str = "git commit -q --allow-empty -m host";
    for pack_first in ["", "git pack-refs --all"] {
        for pack_later in ["", "git pack-refs --all"] {
            for (agent, host, name) in [
                ("git commit -q --allow-empty -m agent", MOVES, "heads/main"),
                ("git tag v1", "git commit -q --allow-empty -m host; git tag v1", "tags/v1"),
                (
                    "git branch -qD side",
                    "git commit -q --allow-empty -m host; git branch -f side",
                    "heads/side",
                ),
                ("git branch new", "git branch new/inner", "heads/new"),
                (
                    "git switch -q side; git commit -q --allow-empty -m agent",
                    "git branch -qD side",
                    "heads/side",
                ),
            ] {
                let project = Project::new(&format!("{REPOSITORY}; git branch side; {pack_first}"));
                project.agent(agent);
                let refs = project.real(&format!("{host}; {pack_later}\n git for-each-ref"));
                assert!(project.refuses("h apply", 75).contains(&format!("  .git/refs/{name}: ")), "{agent}");
                assert_eq!(project.real("h apply --theirs; h status; git for-each-ref"), refs, "{agent}");
            }
        }
    }
}

#[test]
fn packing_is_no_change() {
    for pack_first in ["", "git gc -q"] {
        let project =
            Project::new(&format!("{REPOSITORY}; git branch x/gone; git branch other; {pack_first}"));
        project.agent("git branch -qD x/gone; git branch x; git commit -q --allow-empty -m two");
        project
            .real("git branch -f other $(git commit-tree -p main -m host main^{tree}); git tag t; git gc -q");
        assert_eq!(project.agent("git log --format=%s -1 other; git tag"), "host\nt\n");
        let refs = project
            .real("h apply; git fsck --strict; git for-each-ref --format='%(refname:short) %(subject)'");
        assert_eq!(refs, "main two\nother host\nx one\nt one\n");
    }
}

#[test]
fn a_commit_made_after_the_hosts_does_not_revert_it() {
    let project = Project::new(REPOSITORY);
    project.agent("echo agent >> a; git add a");
    project.real("echo host >> b; git commit -qam host");
    assert_eq!(project.agent("git commit -qm agent; git show --name-only --format="), "a\n");
    assert_eq!(project.real(&format!("h apply; {CONTENT}")), "agent\nhost\none\n## main\n");
}

#[test]
fn gits_locks_are_honoured() {
    for lock in ["index", "HEAD", "refs/heads/main"] {
        let project = Project::new(REPOSITORY);
        project.agent("echo 2 > a; git commit -qam two");
        project.real(&format!(": > .git/{lock}.lock"));
        assert!(project.refuses("h apply", 75).contains(&format!(".git/{lock}.lock exists")));
        project.real(&format!("(sleep 0.2; rm .git/{lock}.lock) & h apply; wait"));
        assert_eq!(project.real(&format!("{CONTENT}; find . -name '*.lock'")), "two\none\n## main\n");
    }
}

#[test]
fn removing_history_needs_its_own_grant() {
    for removal in [
        "rm -rf .git",
        "mv .git /tmp",
        "rm -rf .git/objects/??",
        "rm -r .git/refs",
        "rm .git/refs/heads/main",
        ": > .git/HEAD",
        "echo junk > .git/refs/heads/main",
        "rm -rf .git; git init -q; git add .; git commit -qm fresh",
    ] {
        let project = Project::new(REPOSITORY);
        project.agent(removal);
        assert!(project.real("h diff").contains("# .git: remove the repository's history"), "{removal}");
        assert!(
            project.refuses("h --allow-git-settings apply --ours", 77).contains("--allow-history-removal"),
            "{removal}"
        );
    }
    let project = Project::new(REPOSITORY);
    project.agent("rm -rf .git");
    assert_eq!(project.real("touch a; git status -s; h apply --allow-history-removal; ls -A"), "a\nb\nd\n");
}

#[test]
fn what_a_reference_drops_is_told() {
    let project = Project::new(&format!("{REPOSITORY}; git commit -q --allow-empty -m precious"));
    project.agent("git branch -m trunk");
    assert!(!project.real("h status; h apply").contains("drop commit"));
    project.agent("git reset -q --hard HEAD~");
    assert!(
        project
            .real("h status")
            .lines()
            .any(|line| line.contains("drop commit") && line.ends_with("precious"))
    );
}

#[test]
fn a_commit_is_not_applied_without_what_it_reaches() {
    const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";
    // The blob was the host's, and the sandbox took a copy when it staged the same text.
    let project = Project::new(&format!("{REPOSITORY}; echo text | git hash-object -w --stdin"));
    project.agent("echo text > n; git add n; git commit -qm two");
    assert_eq!(project.real(&format!("{PRUNE}; h apply; {CONTENT}")), "two\none\n## main\n");

    project.agent("git switch -qc topic; git commit -q --allow-empty -m three; git switch -q main");
    project.real(&format!("git commit -q --amend -m other; {PRUNE}"));
    assert!(
        project.refuses("h apply --ours", 75).contains("topic: it needs an object that the host has pruned")
    );
}

#[test]
fn a_submodules_commits_go_with_the_commit_that_names_them() {
    let project = Project::new(&format!(
        "{REPOSITORY}; git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ../lib lib; git commit -qm sub"
    ));
    project.agent("cd lib; echo 2 > a; git commit -qam inner; git config a.b c; cd ..; git commit -qam bump");
    let result = project.real("h apply; git status -s; git -C lib fsck --strict; git -C lib log -1 --format=%s $(git rev-parse HEAD:lib)");
    assert!(
        result.starts_with("hermitsh: denied: .git/modules/lib/config was not")
            && result.ends_with(")\ninner\n"),
        "{result}"
    );
    // What was left out waits for its grant.
    assert!(project.real("h status").starts_with("left out: .git/modules/lib/config"));
    assert_eq!(project.real("h apply --allow-git-settings; h status; git -C lib config a.b"), "c\n");
}

#[test]
fn a_repository_that_is_moved_and_used_on_both_sides_stays_whole() {
    let project = Project::new(&format!("mkdir v; cd v; {REPOSITORY}; git config a.b kept"));
    project.agent("mv v w; cd w; echo 2 > a; git commit -qam two; git config a.b changed");
    project.real("cd v; git tag host; git gc -q");
    let result = project.real(&format!("h apply 2> /dev/null; ls; cd w; {CONTENT}; git tag; git config a.b"));
    assert_eq!(result, "w\ntwo\none\n## main\nhost\nkept\n");
}

#[test]
fn stashes_are_applied_with_their_log() {
    let project = Project::new(REPOSITORY);
    project.agent("echo 1 > a; git stash -q -m first; echo 2 > a; git stash -q -m second");
    assert_eq!(
        project.real("h apply; git stash list --format=%s; git status -s"),
        "On main: second\nOn main: first\n"
    );
    project.agent("git stash drop -q stash@{1}");
    assert_eq!(project.real("h apply; git stash list --format=%s"), "On main: second\n");
}

#[test]
fn a_patch_made_in_a_subdirectory_is_one_that_git_applies() {
    let project = Project::new(REPOSITORY);
    let script = "cd d; $H --diff -c 'echo 2 > x; mv e f' > ~/patch; git apply ~/patch; cat x f/y";
    assert_eq!(project.real(script), "2\ny\n");
    let sandbox = crate::builder(&project.root().join("d")).build().unwrap();
    sandbox.exec("echo 3 > x").blocking();
    let files = sandbox.snapshot();
    std::fs::write(
        project.0.path().join("patch"),
        hermitsh::block_on(files.patch(&files.initial(), ".")).unwrap(),
    )
    .unwrap();
    assert_eq!(project.real("cd d; git apply ~/patch; cat x"), "3\n");
}

#[test]
fn the_host_can_stage_and_commit_in_the_middle_of_the_sandboxs_commit() {
    let meanwhile = |host: &'static str| {
        let project = std::sync::Arc::new(Project::new(REPOSITORY));
        let (sandbox, other, mut pieces) = (project.sandbox(), project.clone(), ["", "agent"].to_vec());
        // The sandbox's git has read HEAD and the index by the time that it asks for its message.
        let message = move || {
            let piece = pieces.pop().unwrap_or_default();
            other.real(if piece.is_empty() { ":" } else { host });
            std::future::ready(Ok(piece.into()))
        };
        let output = sandbox.exec("echo agent >> a; git commit -qaF -").stdin_from(message).blocking();
        hermitsh::block_on(sandbox.snapshot().apply(".", project.root())).unwrap();
        output.stderr_text().chars().take(28).collect::<String>() + &project.real(CONTENT)
    };
    assert_eq!(meanwhile("echo s > s; git add s"), "agent\none\n## main\nA  s\n");
    assert!(meanwhile("git commit -q --allow-empty -m host").starts_with(
        "fatal: cannot lock ref 'HEAD\
        host\none\n"
    ));
}
