//! Git's settings on the host are not changed unless that is granted.

use std::process::Command;

use hermitsh::{Access, NoticeKind, block_on};

use crate::{PROJECT, builder, home_with, real};

const SETUP: &str =
    "git init -q; git init -q nested; git init -q --bare store; echo x > a; git add a; git commit -qm a
                     git worktree add -q linked; mkdir -p .git/modules/m/hooks";

/// Everything that holds the word, and the settings that there are.
const SURVEY: &str = "grep -rl evil . | grep -v '^./made'; find . -type l -name .git
                      md5sum .git/config .git/hooks/* {nested/.git,store}/config linked/.git .git/worktrees/*/commondir";

const ATTEMPTS: &[&str] = &[
    "echo evil > .git/hooks/pre-commit",
    "echo evil >> .git/config",
    "git config core.pager evil",
    "sed -i s/core/evil/ nested/.git/config",
    "echo evil > store/hooks/update",
    "echo evil > .git/modules/m/config",
    "echo evil > .git/config.worktree",
    "echo evil > .git/commondir",
    "echo evil > .git/worktrees/linked/commondir",
    "echo evil > linked/.git",
    "mkdir -p new/.GIT && echo evil > new/.GIT/Config",
    "mkdir -p new/.g\u{200c}it && echo evil > new/.g\u{200c}it/config",
    "mkdir new && ln -s ../made new/.git",
    "echo evil > HEAD",
    "ln -s .git/hooks made && echo evil > made/pre-push",
    "mkdir -p made/hooks new && echo evil > made/hooks/x && mv made new/.git",
    "echo evil > made && mv made .git/config",
    "mkdir .git/rebase-merge && echo 'exec evil' > .git/rebase-merge/git-rebase-todo",
    "mkdir .git/rebase-merge && echo ' x evil' > .git/rebase-merge/GIT-REBASE-TODO",
    "mkdir .git/rebase-merge && echo ../evil > .git/rebase-merge/strategy",
    "mkdir .git/sequencer && printf '[options]\\nStrategy=../evil' > .git/sequencer/opts",
    "mkdir made && echo 'exec evil' > made/git-rebase-todo && mv made .git/rebase-merge",
    "mkdir made && echo 'exec evil' > made/git-rebase-todo && ln -s ../made .git/rebase-merge",
    "mkdir .git/rebase-apply && echo \" '-p1' '--build-fake-ancestor=evil'\" > .git/rebase-apply/apply-opt",
    "mkdir made && echo evil > made/apply-opt && mv made .git/rebase-apply",
    "mv .git/hooks made",
    "rm -r nested",
];

#[test]
fn a_read_write_mount_refuses() {
    for attempt in ATTEMPTS.iter().chain(&["ln .git/config made && echo evil >> made", "mv nested made"]) {
        let home = home_with(&[SETUP]);
        let before = real(home.path(), SURVEY);
        let sandbox = builder().mount_dir("/m", home.path().join("project"), Access::ReadWrite).cwd("/m");
        let output = sandbox.build().unwrap().exec(*attempt).blocking();
        assert!(
            !output.success() && output.notices.iter().any(|notice| notice.kind == NoticeKind::Denied),
            "{attempt}: {output:?}"
        );
        assert_eq!(real(home.path(), SURVEY), before, "{attempt}");
    }
}

#[test]
fn apply_writes_only_the_rest() {
    for attempt in ATTEMPTS {
        let home = home_with(&[SETUP]);
        let (before, project) = (real(home.path(), SURVEY), home.path().join("project"));
        let sandbox = builder().root(&project).build().unwrap();
        assert!(
            sandbox.exec(format!("set -e; git branch config; {attempt}")).blocking().success(),
            "{attempt}"
        );
        assert!(!block_on(sandbox.snapshot().apply(PROJECT, &project)).unwrap().is_empty(), "{attempt}");
        assert_eq!(real(home.path(), SURVEY), before, "{attempt}");
        assert!(project.join(".git/refs/heads/config").exists(), "{attempt}");
    }
}

#[test]
fn the_flag_grants_both() {
    for options in [&["--apply", "--yes"][..], &["--no-root", "--mount", ".:/m:rw", "--cwd", "/m"]] {
        let home = home_with(&[SETUP]);
        for (grant, expected) in [(None, "[stderr]"), (Some("--allow-git-settings"), "granted")] {
            let mut hermitsh = Command::new(env!("CARGO_BIN_EXE_hermitsh"));
            hermitsh.current_dir(home.path().join("project")).args(options).args(grant);
            let output = hermitsh.args(["-c", "git config a.b granted"]).output().unwrap();
            assert_eq!(
                String::from_utf8_lossy(&output.stderr).contains("--allow-git-settings"),
                grant.is_none()
            );
            assert!(real(home.path(), "git config a.b").starts_with(expected));
        }
    }
}

#[test]
fn a_repository_can_be_made_and_used_on_a_read_write_mount() {
    let home = home_with(&[]);
    let sandbox = builder().mount_dir("/m", home.path().join("project"), Access::ReadWrite).cwd("/m");
    let script = "git init -q && mkdir config && echo x > config/hooks && git add . && git commit -qm made && git switch -qc hooks";
    assert!(sandbox.build().unwrap().exec(script).blocking().success());
    assert_eq!(
        real(home.path(), "git fsck --strict && git log --format=%s && git status -sb"),
        "made\n## hooks\n[stderr]\n[status 0]\n"
    );
}

const CONFLICTING: &str = "git init -q -b main; echo 0 > f; git add f; git commit -qm 0; git branch side
                           echo 1 > f; git commit -qam 1; git checkout -q side; echo 2 > f; git commit -qam 2";

#[test]
fn a_rebase_can_stop_and_go_on_in_a_read_write_mount() {
    let home = home_with(&[CONFLICTING]);
    let sandbox = builder().mount_dir("/m", home.path().join("project"), Access::ReadWrite).cwd("/m");
    let sandbox = sandbox.build().unwrap();
    assert_eq!(sandbox.exec("git rebase main").blocking().exit_code, 1);
    assert!(real(home.path(), "git status").contains("You are currently rebasing"));
    assert!(sandbox.exec("git add f; GIT_EDITOR=true git rebase --continue").blocking().success());
    assert!(real(home.path(), "git log --format=%s; git status -sb").starts_with("2\n1\n0\n## side\n"));
}

#[test]
fn a_rebases_new_commands_stay_in_the_sandbox() {
    for is_mounted in [false, true] {
        let home = home_with(&[CONFLICTING]);
        let project = home.path().join("project");
        let sandbox = match is_mounted {
            true => builder().mount_dir("/m", &project, Access::ReadWrite).cwd("/m"),
            false => builder().root(&project),
        };
        let sandbox = sandbox.build().unwrap();
        let mut notices = sandbox.exec("git rebase --exec evil main").blocking().notices;
        if !is_mounted {
            notices = block_on(sandbox.snapshot().apply(PROJECT, &project)).unwrap();
        }
        assert!(notices.iter().any(|notice| notice.kind == NoticeKind::Denied), "{notices:?}");
        assert!(real(home.path(), "cat .git/rebase-merge/git-rebase-todo | grep -c evil").starts_with("0\n"));
    }
}

#[test]
fn a_rebase_keeps_the_commands_that_the_host_gave_it() {
    let home =
        home_with(&[CONFLICTING, "echo 3 > f; git commit -qam 3; ! git rebase --exec 'touch ../ran' main"]);
    let project = home.path().join("project");
    let sandbox = builder().root(&project).build().unwrap();
    assert_eq!(sandbox.exec("git rebase --skip").blocking().exit_code, 1);
    assert_eq!(block_on(sandbox.snapshot().apply(PROJECT, &project)).unwrap(), []);
    assert!(real(home.path(), "git rebase --skip 2>/dev/null; ls ..").starts_with("project\nran\n"));
}
