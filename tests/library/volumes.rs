//! Files that several sandboxes share.

use hermitsh::{Access, Entry, Error, Layout, Limit, Limits, NoticeKind, Sandbox, Volume, block_on};

use crate::{FakeClock, stdout};

fn beside(first: &Sandbox) -> hermitsh::Builder {
    Sandbox::builder().volume(&first.volume())
}

fn with_greet(builder: hermitsh::Builder) -> Sandbox {
    builder.command("greet", |mut cx| async move { cx.write("hello\n").await.map(|()| 0) }).build().unwrap()
}

#[test]
fn sandboxes_share_files_and_keep_their_own_settings() {
    let first = Sandbox::builder().env("WHO", "first").build().unwrap();
    let second = with_greet(beside(&first).env("WHO", "second").cwd("/work").file("given", "x"));
    assert_eq!(stdout(&second, "greet > note; echo $WHO $PWD"), "second /work\n");
    assert_eq!(stdout(&first, "cat /work/note /work/given; echo $WHO"), "hello\nxfirst\n");
    let refused = first.exec("greet").blocking();
    assert_eq!((refused.success(), &refused.stdout[..]), (false, &b""[..]));
}

#[test]
fn sandboxes_share_locks_and_never_have_the_same_pid() {
    let first = Sandbox::new();
    let second = beside(&first).build().unwrap();
    let holder = first.session();
    assert!(holder.exec("exec 9>/tmp/lock; flock 9").blocking().success());
    assert_eq!(stdout(&second, "flock -n /tmp/lock true; echo $?"), "1\n");
    assert_eq!(stdout(&second.fork(), "flock -n /tmp/lock true; echo $?"), "0\n");
    let (third, fourth) = (Sandbox::new(), Sandbox::new());
    assert_eq!(stdout(&third, "echo $$"), stdout(&fourth, "echo $$"));
    assert_ne!(
        stdout(&beside(&third).build().unwrap(), "echo $$"),
        stdout(&beside(&third).build().unwrap(), "echo $$")
    );
}

#[test]
fn the_memory_limit_is_the_volume_s() {
    let mut limits = Limits::default();
    limits.memory = 4 << 20;
    let first = Sandbox::builder().limits(limits).build().unwrap();
    let second = beside(&first).build().unwrap();
    let fill = "head -c 6M /dev/urandom > big";
    assert_eq!(second.exec(fill).blocking().limit, Some(Limit::Memory));
    first.volume().set_memory_limit(16 << 20);
    stdout(&second, fill);
    stdout(&second.fork(), "cp big copy");
}

#[test]
fn an_older_snapshot_does_not_take_a_later_sandbox_s_commands() {
    let first = Sandbox::new();
    let before = first.snapshot();
    let second = with_greet(beside(&first));
    stdout(&second, "touch gone");
    first.restore(&before);
    assert_eq!(stdout(&second, "greet; ls"), "hello\n");
}

#[test]
fn a_hidden_layout_leaves_the_root_to_the_project() {
    let volume = Volume::new(FakeClock::default());
    volume.insert("src/main.c", Entry::file("int main;\n")).unwrap();
    volume.install(Layout::HiddenWithTmp, "/").unwrap();
    volume.mark_initial();
    let sandbox = Sandbox::builder().volume(&volume).cwd("/").build().unwrap();
    assert_eq!(stdout(&sandbox, "echo x >/dev/null; /bin/bash -c 'touch /tmp/t new'; ls"), "new\nsrc\n");
    let now = sandbox.snapshot();
    let changes = block_on(now.changes(&now.initial())).unwrap();
    assert_eq!(changes.iter().map(|change| &change.path[..]).collect::<Vec<_>>(), ["/new"]);
}

#[test]
fn a_host_directory_keeps_its_guards_in_every_sandbox_of_the_volume() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join(".env"), "KEY=secret\n").unwrap();
    let first = Sandbox::builder().root(dir.path()).build().unwrap();
    let output = beside(&first).build().unwrap().exec("cat project/.env").blocking();
    assert_eq!((&output.stdout[..], output.notices[0].kind), (&b""[..], NoticeKind::Denied));
    let later = beside(&first).mount_dir("/mnt", dir.path(), Access::ReadWrite).build();
    assert!(matches!(later, Err(Error::Path { path, .. }) if path == "/mnt"));
}

#[test]
fn a_session_moves_only_to_a_sandbox_with_the_same_files() {
    let first = Sandbox::new();
    let session = first.session();
    session.exec("cd /tmp; name=Ada").blocking();
    let moved = session.in_sandbox(&with_greet(beside(&first))).unwrap();
    assert_eq!(moved.exec("greet; echo $name $PWD").blocking().stdout_text(), "hello\nAda /tmp\n");
    assert!(session.in_sandbox(&first.fork()).is_none());
}
