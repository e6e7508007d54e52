//! A command that replaces or removes a file loses nothing when it cannot finish.

use std::io;

use hermitsh::{Access, Entry, Limits, Permissions, Sandbox};

use crate::stdout;

#[test]
fn a_source_that_cannot_be_read_stays() {
    let host = tempfile::tempdir().unwrap();
    for script in [
        "mv d /host",
        "echo old > /host/f; mv d/bad /host/f || { grep -qx old /host/f && false; }",
        "gzip d/bad",
        "xz d/bad",
        "zip -qrm a.zip d",
        "tar -cf a.tar --remove-files d",
        "sed -i s/a/b/ d/bad",
        "awk -i inplace 1 d/bad",
        "yq -i . d/bad",
        "sort -o d/good d/good d/bad || { grep -qx good d/good && false; }",
    ] {
        let bad = Entry::lazy_file(|| async { Err::<Vec<u8>, _>(io::Error::other("gone")) }).size(9);
        let builder = Sandbox::builder().file("d/good", "good\n").entry("d/bad", bad);
        let sandbox = builder.mount_dir("/host", host.path(), Access::ReadWrite).build().unwrap();
        assert!(!sandbox.exec(script).blocking().success(), "{script}");
        let left = "stat -c %s d/bad; cat d/good 2>/dev/null || tar -xOf a.tar d/good; ls -A /host | grep -vx f || :";
        assert_eq!(stdout(&sandbox, left), "9\ngood\n", "{script}");
    }
}

#[test]
fn a_file_that_is_its_own_output_is_whole_after_a_failure() {
    for script in [
        "iconv -f utf-8 -t ascii -o f f",
        "iconv -f utf-8 -t utf-16 -o f f missing",
        "echo x > dice; shuf --random-source dice -o f f",
        "mkdir d; sort -m -o f f d",
    ] {
        let text = "a\n".repeat(500) + "é\n";
        let sandbox = Sandbox::builder().file("f", &text).build().unwrap();
        assert!(!sandbox.exec(script).blocking().success(), "{script}");
        assert_eq!(stdout(&sandbox, "cat f"), text, "{script}");
    }
}

#[test]
fn a_sort_in_place_is_whole_wherever_memory_ends() {
    let lines = |order: &mut dyn Iterator<Item = u32>| order.map(|n| format!("{n:06}\n")).collect::<String>();
    let (before, after) = (lines(&mut (0..30_000).rev()), lines(&mut (0..30_000)));
    let mut successes = Vec::new();
    // In 800 KiB the file is too large for its new contents to wait in memory.
    let runs = (512..3500)
        .step_by(500)
        .map(|most| (most, "sort -o f f"))
        .chain([(800, "seq -f %06g 0 29999 | sort -m -o f")]);
    for (kibibytes, script) in runs {
        let (host, mut limits) = (tempfile::tempdir().unwrap(), Limits::default());
        std::fs::write(host.path().join("f"), &before).unwrap();
        limits.memory = kibibytes << 10;
        let builder = Sandbox::builder().mount_dir("/host", host.path(), Access::ReadWrite).cwd("/host");
        let is_sorted = builder.limits(limits).build().unwrap().exec(script).blocking().success();
        let found = std::fs::read_to_string(host.path().join("f")).unwrap();
        assert!(found == *if is_sorted { &after } else { &before }, "{script} in {kibibytes} KiB");
        successes.push(is_sorted);
    }
    assert!(!successes[0] && successes.ends_with(&[true, true]), "{successes:?}");
}

#[test]
fn a_sort_in_place_keeps_the_mode_and_links_and_needs_no_other_file() {
    let sandbox = Sandbox::builder().file("f", "b\na\n").build().unwrap();
    let only_f = Permissions::default().allow_write("f");
    assert!(sandbox.exec("sort -o f f").permissions(only_f).blocking().success());
    let script = "chmod 640 f; ln -s f s; sort -ro s s; stat -c '%a %F' f s; ln f h; sort -o f f; cat h";
    assert_eq!(stdout(&sandbox, script), "640 regular file\n777 symbolic link\na\nb\n");
}

#[test]
fn patch_renames_a_file_as_the_earlier_commits_left_it() {
    let opening = format!("From {}", "0".repeat(40));
    let edit = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new";
    let rename = "diff --git a/a b/b\nrename from a\nrename to b";
    let series = format!("{opening}\n{edit}\n{opening}\n{rename}\n");
    let sandbox = Sandbox::builder().file("d/a", "old\n").file("series", series).build().unwrap();
    assert_eq!(stdout(&sandbox, "patch -sp1 -d d <series; grep -r . d"), "d/b:new\n");
}
