//! What our git cannot do without a filter or the network, or will not destroy, is refused before anything changes.

use hermitsh::{NoticeKind, Output};
use tempfile::TempDir;

use crate::{SMALL, builder, home_with};

/// A stand-in for Git LFS, in the user's own configuration, that writes the same pointers.
const LFS: &str = r#"
    mkdir ~/store
    cat >~/clean <<'END'
cat >~/store/new; id=$(sha256sum <~/store/new | cut -c-64); mv ~/store/new ~/store/$id
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' $id $(wc -c <~/store/$id)
END
    git config --global filter.lfs.clean 'sh ~/clean'
    git config --global filter.lfs.smudge 'cat ~/store/$(sed -n s/.*sha256://p)'"#;

const OTHER_FILTER: &str =
    "git config --global filter.lfs.clean 'tr a-z A-Z'; git config --global filter.lfs.smudge 'tr A-Z a-z'";

/// The branch `plain` has no filter, `old` has other contents for `m.bin`, and `near` has the same.
const FILTERED: &str = "set -e; git branch plain; echo '*.bin filter=lfs' >.gitattributes
    echo old >m.bin; git add .; git commit -qm old; git branch old
    echo data >m.bin; git commit -qam data; git branch near; echo three >top; git commit -qam three
    echo stashed | tee a/f s.bin; git stash -qu";

fn run(home: &TempDir, script: &str) -> Output {
    builder().root(home.path().join("project")).build().unwrap().exec(script).blocking()
}

/// Runs `command` after `preparation`, and checks that it fails and changes nothing.
fn refused(home: &TempDir, preparation: &str, command: &str) -> Output {
    let sandbox = builder().root(home.path().join("project")).build().unwrap();
    assert!(sandbox.exec(preparation).blocking().success(), "{preparation}");
    let output = sandbox.exec(command).blocking();
    assert!(!output.success() && output.changes.is_empty(), "{preparation}; {command}: {output:?}");
    output
}

fn has_notice(output: &Output, kind: NoticeKind, words: &str) -> bool {
    output.notices.iter().any(|notice| notice.kind == kind && notice.message.contains(words))
}

#[test]
fn a_filtered_file_is_neither_staged_nor_written() {
    for filter in [LFS, OTHER_FILTER] {
        let home = home_with(&[SMALL, filter, FILTERED]);
        for (preparation, command) in [
            ("echo new | tee a/u n.bin", "git add ."),
            ("echo new | tee a/u n.bin", "git stash -u"),
            ("echo new | tee a/f m.bin", "git commit -am x"),
            ("echo new | tee a/f m.bin", "git commit -m x a m.bin"),
            ("echo new | tee a/f m.bin", "git stash"),
            ("echo new | tee a/f m.bin", "git restore ."),
            ("echo new | tee a/f m.bin", "git reset --hard"),
            ("echo new >a/f; rm m.bin", "git stash"),
            ("rm m.bin", "git checkout -- m.bin"),
            ("", "git hash-object -w m.bin"),
            ("", "git switch old"),
            ("", "git checkout old -- ."),
            ("", "git diff main old | git apply --index"),
            ("", "git stash pop"),
            ("git switch -q plain", "git switch main"),
            ("git switch -q plain", "git checkout main -- ."),
            ("rm .gitattributes; echo new >m.bin", "git add m.bin"),
        ] {
            let output = refused(&home, preparation, command);
            assert!(
                has_notice(&output, NoticeKind::Unsupported, ".bin, which needs the filter 'lfs'"),
                "{output:?}"
            );
        }
    }
}

#[test]
fn an_untouched_filtered_file_blocks_nothing() {
    let work = "git status -s; echo x >a/f; git stash -q; git stash pop -q; git add -A; git commit -qam x
        git commit -q --allow-empty -m y .; git reset -q --hard; git checkout -q .; git switch -q near; cat m.bin";
    // Git LFS's pointer can be worked out, so its files may even have new times.
    for (filter, before) in [(OTHER_FILTER, ""), (LFS, ""), (LFS, "touch m.bin;")] {
        let output = run(&home_with(&[SMALL, filter, FILTERED]), &format!("set -e; {before} {work}"));
        assert_eq!(
            (&*output.stdout_text(), output.exit_code, output.notices.len()),
            ("data\n", 0, 0),
            "{output:?}"
        );
    }
}

#[test]
fn an_edited_lfs_file_is_compared_by_its_pointer() {
    let (home, script) = (home_with(&[SMALL, LFS, FILTERED, "echo dada >m.bin"]), "git status -s; git diff");
    let output = run(&home, script);
    assert_eq!(crate::transcript(&output.stdout, &output.stderr, 0), crate::real(home.path(), script));
}

#[test]
fn a_filter_that_is_turned_off_is_no_obstacle() {
    let home = home_with(&[SMALL, OTHER_FILTER, FILTERED]);
    assert_eq!(run(&home, "git -c filter.lfs.smudge= switch -q old; cat m.bin").stdout_text(), "OLD\n");
}

#[test]
fn an_unknown_encoding_is_refused() {
    let home = home_with(&[SMALL, "echo 'top working-tree-encoding=SHIFT-JIS' >.git/info/attributes"]);
    for (preparation, command) in [("echo x >top", "git add top"), ("", "git checkout HEAD~")] {
        assert!(has_notice(&refused(&home, preparation, command), NoticeKind::Unsupported, "SHIFT-JIS"));
    }
}

#[test]
fn what_a_partial_clone_lacks_is_a_need_of_the_network() {
    for filter in ["blob:none", "tree:0"] {
        let clone = format!(
            "for n in 3 4; do echo $n >top; git commit -qam $n; done
             git config uploadpack.allowFilter true; cd ..; mv project origin
             git clone -q --filter={filter} file://$PWD/origin project"
        );
        let home = home_with(&[SMALL, &clone]);
        for command in [
            "checkout HEAD~",
            "switch -fc old HEAD~",
            "reset --hard HEAD~",
            "restore -s HEAD~ .",
            "checkout HEAD~ -- .",
            "show HEAD~:top",
            "cat-file -p HEAD~:top",
            "log -p",
            "blame top",
        ] {
            let output = refused(&home, "", &format!("git {command}"));
            assert!(has_notice(&output, NoticeKind::Unsupported, "partial clone"), "{command}: {output:?}");
        }
        let output = run(&home, "set -e; echo x >top; git commit -qam x; git log --format=%s");
        assert_eq!(output.stdout_text(), "x\n4\n3\ntwo\none\n");
        if filter == "blob:none" {
            assert!(run(&home, "git reset --soft HEAD~ && git commit -m again").success());
        }
    }
}

#[test]
fn a_lost_object_leaves_no_checkout_half_done() {
    let home = home_with(&[SMALL, "rm -f .git/objects/$(git rev-parse HEAD~:top | sed 's,..,&/,')"]);
    for command in ["git checkout HEAD~", "git reset --hard HEAD~", "git restore -s HEAD~ ."] {
        assert!(refused(&home, "", command).stderr_text().contains("unable to read blob"));
    }
}

/// Real git deletes it.
#[test]
fn no_file_takes_the_place_of_a_repository() {
    for nest in ["git init -q b/new", "git worktree add -q b/new/deep --detach"] {
        let home = home_with(&[SMALL, "git checkout -q HEAD~; echo new >.git/info/exclude", nest]);
        for command in
            ["git checkout main", "git checkout -f main", "git reset --hard main", "git restore -s main b"]
        {
            assert!(
                refused(&home, "", command).stderr_text().contains("would delete the repository at 'b/new")
            );
        }
    }
}

#[test]
fn a_repository_whose_git_directory_is_out_of_reach_is_kept() {
    let home = home_with(&[SMALL, "git init -q --separate-git-dir ../elsewhere u/n; echo wip >u/n/wip"]);
    let output = run(&home, "git clean -fdxq; git stash -qa; git add -A; git ls-files u; cat u/n/wip");
    assert_eq!(output.stdout_text(), "wip\n");
    assert!(has_notice(&output, NoticeKind::Inexact, "u/n was passed over"), "{output:?}");
}

/// Real git loses all of these.
#[test]
fn what_was_not_named_is_kept() {
    let home = home_with(&[SMALL, "git update-index --assume-unchanged same; echo local >same"]);
    assert_eq!(run(&home, "echo x >top; git stash -q; cat same").stdout_text(), "local\n");
    refused(&home, "", "git rm same");
    for preparation in ["rm top; mkdir top; echo u >top/u", "rm -r a; echo u >a"] {
        assert!(refused(&home, preparation, "git stash").stderr_text().contains("would be removed by stash"));
    }
    let output = run(&home, "mkdir u; touch u/x u/keep; git clean -fdq . ':!u/keep'; ls u");
    assert_eq!(output.stdout_text(), "keep\n");
}

#[test]
fn a_file_in_place_of_a_submodule_is_kept() {
    let submodule = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),s; git commit -qm s";
    refused(&home_with(&[SMALL, submodule]), "echo precious >s", "git checkout HEAD~");
}

#[test]
fn a_directory_in_the_way_leaves_no_patch_half_applied() {
    let preparation = "git checkout -q HEAD~; mkdir b/new; echo u >b/new/u";
    let output = refused(&home_with(&[SMALL]), preparation, "git diff HEAD main | git apply");
    assert!(output.stderr_text().contains("Directory not empty"), "{output:?}");
}

#[test]
fn a_locked_branch_is_not_deleted() {
    refused(&home_with(&[SMALL, "git branch x; touch .git/refs/heads/x.lock"]), "", "git branch -D x");
}
