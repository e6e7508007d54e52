//! Clones, linked work trees and archives of the host's repository show no more than it does, and harm nothing.

use hermitsh::{NoticeKind, Permissions, block_on};

use crate::{PROJECT, SMALL, builder, home_with, real};

const SECRETS: &str = "echo TOKEN=hunter2 >.env; echo hunter3 >a/plans; git add .; git commit -qm secrets";

/// Each leaves the files in `/tmp/c`.
const WAYS: [&str; 6] = [
    "git clone -q . /tmp/c",
    "git clone -q file://$PWD /tmp/c",
    "git clone -q --bare . /tmp/b; git clone -q --no-local /tmp/b /tmp/c",
    "git init -q --bare -b main /tmp/b; git push -q /tmp/b main; git clone -q /tmp/b /tmp/c",
    "git worktree add -q --detach /tmp/c",
    "mkdir /tmp/c; git archive HEAD | tar -xC /tmp/c",
];

#[test]
fn a_copy_does_not_make_a_withheld_file_readable() {
    let home = home_with(&[SMALL, SECRETS]);
    for way in WAYS {
        let script = format!("{way}; cd /tmp/c && cat top .env a/plans; git show HEAD:.env HEAD:a/plans");
        let root = || builder().root(home.path().join("project"));
        let output = root().build().unwrap().exec(&*script).blocking();
        assert!(
            output.stdout_text().contains("hunter3") && !output.stdout_text().contains("hunter2"),
            "{way}: {output:?}"
        );
        let output = root()
            .permissions(Permissions::default().deny_read(format!("{PROJECT}/a/plans")))
            .build()
            .unwrap()
            .exec(&*script)
            .blocking();
        assert!(!output.stdout_text().contains("hunter"), "{way}: {output:?}");
        assert!(output.notices.iter().any(|notice| notice.kind == NoticeKind::Denied), "{way}: {output:?}");
    }
}

#[test]
fn a_copy_of_the_scripts_own_file_is_readable() {
    let home = home_with(&[SMALL]);
    let script = "cd /tmp; git init -q o; cd o; echo A=1 >.env; git add .; git commit -qm a; git clone -q file://$PWD c; cat c/.env";
    let output = builder().root(home.path().join("project")).build().unwrap().exec(script).blocking();
    assert_eq!(output.stdout_text(), "A=1\n", "{output:?}");
}

#[test]
fn a_work_tree_that_the_sandbox_cannot_see_is_kept() {
    let home = home_with(&[SMALL, "git worktree add -q ../elsewhere"]);
    let sandbox = builder().root(home.path().join("project")).build().unwrap();
    let output =
        sandbox.exec("git worktree prune; git worktree remove -f elsewhere; git worktree repair").blocking();
    assert!(output.changes.is_empty() && output.notices.len() == 2, "{output:?}");
}

#[test]
fn a_new_work_tree_and_clone_work_on_the_host() {
    let home = home_with(&[SMALL]);
    let sandbox = builder().allow_git_settings(true).root(home.path().join("project")).build().unwrap();
    assert!(sandbox.exec("git worktree add -q w && git clone -qs . c").blocking().success());
    block_on(sandbox.snapshot().apply(PROJECT, home.path().join("project"))).unwrap();
    let found =
        real(home.path(), "git worktree prune -v; git -C w status -sb; git -C c fsck; git -C c status -sb");
    assert_eq!(found, "## w\n## main...origin/main\n[stderr]\n[status 0]\n");
}
