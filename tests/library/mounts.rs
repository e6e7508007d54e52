//! Host directories and other backends.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::time::Duration;
use std::{fs, io};

use hermitsh::{Access, Answer, Backend, Kind, Limit, Limits, Sandbox, Stat};
use tempfile::TempDir;

use crate::{FakeClock, stdout};

/// `inside/` is mounted at `/m`, and `secret` lies beside it.
fn mounted(access: Access) -> (TempDir, Sandbox) {
    let top = TempDir::new().unwrap();
    let inside = top.path().join("inside");
    fs::create_dir_all(inside.join("sub")).unwrap();
    fs::write(inside.join("a"), "one\n").unwrap();
    fs::write(inside.join("sub/b"), "two\n").unwrap();
    fs::write(top.path().join("secret"), "secret\n").unwrap();
    symlink("sub/b", inside.join("near")).unwrap();
    let sandbox = Sandbox::builder().mount_dir("/m", inside, access).cwd("/m").build().unwrap();
    (top, sandbox)
}

fn on_host(top: &TempDir, name: &str) -> Option<String> {
    fs::read_to_string(top.path().join(name)).ok()
}

const EDITS: &str =
    "set -e; echo more >> a; sed -i s/two/2/ sub/b; mkdir n; mv sub n/; rm near; cat a n/sub/b; ls";
const ALL: [Access; 3] = [Access::ReadOnly, Access::CopyOnWrite, Access::ReadWrite];

#[test]
fn copy_on_write_leaves_the_host_alone() {
    let (top, sandbox) = mounted(Access::CopyOnWrite);
    assert_eq!(stdout(&sandbox, EDITS), "one\nmore\n2\na\nn\n");
    assert_eq!(on_host(&top, "inside/a").unwrap() + &on_host(&top, "inside/near").unwrap(), "one\ntwo\n");
}

#[test]
fn read_write_changes_the_host_and_sees_its_changes() {
    let (top, sandbox) = mounted(Access::ReadWrite);
    let output = sandbox.exec(EDITS).blocking();
    assert_eq!(output.stdout_text(), "one\nmore\n2\na\nn\n");
    assert_eq!(output.notices[0].kind, hermitsh::NoticeKind::Shared);
    let changed: Vec<_> = output.changes.iter().map(|change| &change.path).collect();
    assert_eq!(changed, ["/m/a", "/m/n/sub/b", "/m/near", "/m/sub/b"]);
    assert_eq!(on_host(&top, "inside/n/sub/b").unwrap(), "2\n");
    fs::write(top.path().join("inside/late"), "late\n").unwrap();
    assert_eq!(stdout(&sandbox, "mv late /tmp; cat /tmp/late"), "late\n");
    assert_eq!(on_host(&top, "inside/late"), None);
}

#[test]
fn sort_keeps_its_parts_on_the_host_when_they_outgrow_the_budget() {
    let top = TempDir::new().unwrap();
    let mut limits = Limits::default();
    limits.memory = 4 << 20;
    let builder = Sandbox::builder().mount_dir("/m", top.path(), Access::ReadWrite);
    let sandbox = builder.limits(limits).build().unwrap();
    let sort =
        |options| sandbox.exec(format!("seq -f %0100g 60000 | sort -r {options} | tail -1")).blocking();
    assert_eq!(sort("-S 1M").limit, Some(Limit::Memory));
    let output = sort("-S 1M -T /m");
    assert_eq!(output.stdout_text(), format!("{:0100}\n", 1));
    assert!(output.changes.is_empty());
    assert_eq!(fs::read_dir(top.path()).unwrap().count(), 0);
}

#[test]
fn read_only_refuses_every_change() {
    let (_top, sandbox) = mounted(Access::ReadOnly);
    assert_eq!(stdout(&sandbox, "cat near; [ ! -w a ]"), "two\n");
    for change in ["echo > a", "touch new", "rm a", "mv a b", "mkdir d", "chmod 0 a", "ln -s a l", "touch a"]
    {
        assert!(sandbox.exec(change).blocking().stderr_text().contains("Read-only file system"), "{change}");
    }
}

#[test]
fn no_path_or_link_leads_out() {
    for access in ALL {
        let (top, sandbox) = mounted(access);
        symlink(top.path().join("secret"), top.path().join("inside/absolute")).unwrap();
        symlink("../secret", top.path().join("inside/relative")).unwrap();
        symlink("..", top.path().join("inside/up")).unwrap();
        fs::hard_link(top.path().join("secret"), top.path().join("inside/hard")).unwrap();
        let script = "for f in ../secret sub/../../secret absolute relative up/secret; do cat $f; done
                      for f in ../secret absolute relative up/secret hard; do echo spoiled > $f; done";
        let output = sandbox.exec(script).blocking();
        assert_eq!((&*output.stdout_text(), on_host(&top, "secret").unwrap().as_str()), ("", "secret\n"));
        assert!(!output.stderr_text().contains(top.path().to_str().unwrap()));
    }
}

#[test]
fn a_script_cannot_leave_the_host_a_link_out() {
    let (_top, sandbox) = mounted(Access::ReadWrite);
    let script =
        "for target in /etc ../secret sub/../../secret sub/b; do ln -s $target l 2>/dev/null; echo $?; done";
    let output = sandbox.exec(script).blocking();
    assert_eq!(output.stdout_text(), "1\n1\n1\n0\n");
    assert!(output.notices.iter().any(|notice| notice.message.contains("could lead out of the mount")));
}

#[test]
fn a_link_that_is_refused_leaves_the_file_that_it_was_to_replace() {
    let (_top, sandbox) = mounted(Access::ReadWrite);
    let script = "mkdir t; cd t; echo keep > f; echo other > g; echo far > /tmp/far
                  ln -sf /etc f 2>/dev/null; ln -f /tmp/far f 2>/dev/null; cat f
                  ln -f g f; ln -f g f; cat f; ln -sf g f; readlink f; ls -A";
    assert_eq!(sandbox.exec(script).blocking().stdout_text(), "keep\nother\ng\nf\ng\n");
}

#[test]
fn flock_says_that_it_does_not_keep_the_host_out() {
    for (access, notices) in [(Access::ReadWrite, 1), (Access::CopyOnWrite, 0)] {
        let (_top, sandbox) = mounted(access);
        let output = sandbox.exec("flock lock flock -n lock true").blocking();
        let inexact = output.notices.iter().filter(|notice| notice.kind == hermitsh::NoticeKind::Inexact);
        assert_eq!((output.exit_code, inexact.count()), (1, notices));
    }
}

#[test]
fn a_directory_swapped_for_a_link_leads_nowhere() {
    for access in ALL {
        let (top, sandbox) = mounted(access);
        stdout(&sandbox, "ls -R");
        fs::write(top.path().join("b"), "secret\n").unwrap();
        fs::remove_dir_all(top.path().join("inside/sub")).unwrap();
        symlink(top.path(), top.path().join("inside/sub")).unwrap();
        assert_eq!(sandbox.exec("cat sub/b").blocking().stdout_text(), "");
    }
}

#[test]
fn special_files_do_not_open() {
    for access in ALL {
        let (top, sandbox) = mounted(access);
        assert!(
            std::process::Command::new("mkfifo")
                .arg(top.path().join("inside/fifo"))
                .status()
                .unwrap()
                .success()
        );
        let output = sandbox.exec("[ -p fifo ] && cat fifo").blocking();
        assert_eq!(output.stderr_text(), "cat: fifo: No such device or address\n");
    }
}

/// A flat store of objects, which answers later.
struct Store(BTreeMap<&'static [u8], &'static [u8]>);

impl Store {
    async fn get(&self, path: &[u8]) -> io::Result<&'static [u8]> {
        tokio::task::yield_now().await;
        self.0.get(path).copied().ok_or(io::ErrorKind::NotFound.into())
    }
}

impl Backend for Store {
    fn stat<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Stat> {
        Box::pin(async move { Ok(Stat::new(Kind::File, self.get(path).await?.len() as u64)) })
    }

    fn list<'a>(&'a self, _: &'a [u8]) -> Answer<'a, Vec<(Vec<u8>, Stat)>> {
        let entries =
            self.0.iter().map(|(name, bytes)| (name.to_vec(), Stat::new(Kind::File, bytes.len() as u64)));
        Box::pin(async move { Ok(entries.collect()) })
    }

    fn read<'a>(&'a self, path: &'a [u8], offset: u64, len: usize) -> Answer<'a, Vec<u8>> {
        Box::pin(async move {
            Ok(self.get(path).await?.iter().skip(offset as usize).take(len).copied().collect())
        })
    }
}

#[tokio::test]
async fn an_async_backend_can_be_mounted() {
    for (access, ending) in
        ALL.into_iter().zip(["Read-only file system\n", "/s/x:b\n", "Operation not supported\n"])
    {
        let store = Store([(&b"x"[..], &b"a\n"[..]), (b"y", b"ab\n")].into());
        let sandbox = Sandbox::builder().mount("/s", store, access).build().unwrap();
        let output = sandbox.exec("grep -r a /s; { echo b > /s/x && grep -H b /s/x; } 2>&1").await;
        let text = output.stdout_text();
        assert!(text.starts_with("/s/x:a\n/s/y:ab\n") && text.ends_with(ending), "{text}");
    }
}

#[cfg(feature = "vfs")]
#[test]
fn a_filesystem_of_the_vfs_crate_can_be_mounted() {
    let sandbox = Sandbox::builder()
        .mount_vfs("/m", vfs::MemoryFS::new(), Access::ReadWrite)
        .cwd("/m")
        .build()
        .unwrap();
    stdout(&sandbox, "mkdir sub; echo one > a; echo two > sub/b; touch near");
    assert_eq!(stdout(&sandbox, EDITS), "one\nmore\n2\na\nn\n");
}

#[test]
fn an_interrupted_edit_or_move_leaves_the_old_file_or_the_new_one() {
    let (old, new) = ("old\n".repeat(40_000), "new\n".repeat(40_000));
    for script in ["sed -i s/old/new/ big", "mv /new big"] {
        // The clock moves only when it is read, so each deadline falls on a later step.
        let deadlines = std::iter::successors(Some(1), |micros| Some(micros + 1 + micros / 4));
        for (round, micros) in deadlines.enumerate() {
            let top = TempDir::new().unwrap();
            fs::write(top.path().join("big"), &old).unwrap();
            let builder = Sandbox::builder().host(FakeClock::default()).file("/new", &new);
            let sandbox = builder.mount_dir("/m", top.path(), Access::ReadWrite).cwd("/m").build().unwrap();
            let output = sandbox.exec(script).timeout(Duration::from_micros(micros)).blocking();
            let left = on_host(&top, "big").unwrap();
            let is_new = left == new;
            assert!(is_new || left == old, "{script}, after {micros}: part of a file");
            if output.success() {
                assert!(is_new && round > 2, "{script}");
                break;
            }
        }
    }
}
