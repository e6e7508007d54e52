//! Files and directories that load on first use.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hermitsh::{Entry, NoticeKind, Sandbox};

use crate::stdout;

/// A lazy file that takes a while, and the count of its loads.
fn counted() -> (Entry, Arc<AtomicUsize>) {
    let loads = Arc::new(AtomicUsize::new(0));
    let counter = loads.clone();
    let entry = Entry::lazy_file(move || {
        counter.fetch_add(1, Relaxed);
        async {
            for _ in 0..20 {
                futures_lite::future::yield_now().await;
            }
            Ok("data\n")
        }
    });
    (entry, loads)
}

fn loads_after(script: &str) -> (String, usize) {
    let (entry, loads) = counted();
    let output = Sandbox::builder().entry("d/f", entry).build().unwrap().exec(script).blocking();
    (output.stdout_text().into(), loads.load(Relaxed))
}

#[test]
fn loads_once_even_when_readers_race() {
    assert_eq!(loads_after("cat d/f & cat d/f & wait; cat d/f"), ("data\n".repeat(3), 1));
    assert_eq!(loads_after("echo more >> d/f; cat d/f"), ("data\nmore\n".into(), 1));
    assert_eq!(loads_after("[ -s d/f ] && stat -c %s d/f"), ("5\n".into(), 1));
}

#[test]
fn never_loads_if_overwritten_removed_or_listed() {
    for script in
        ["echo new > d/f; cat d/f", "rm -r d", "ls -RF; find; echo d/*; [ -f d/f ]", "mv d e; chmod +x e/f"]
    {
        assert_eq!(loads_after(script).1, 0, "{script}");
    }
}

#[test]
fn whatever_shows_a_size_shows_the_true_one() {
    for (script, expected) in [
        ("ls -l d | awk '{ print NR == 1 ? $2 : $5 }'", "4\n5\n"),
        ("ls -s d/f", "4 d/f\n"),
        ("find d/f -printf '%k %b %s'", "4 8 5"),
        ("find d/f -ls | awk '{ print $2, $7 }'", "4 5\n"),
        ("stat -c '%b %s' d/f", "8 5\n"),
    ] {
        assert_eq!(loads_after(script), (expected.into(), 1), "{script}");
    }
    let sandbox = Sandbox::builder().entry("f", counted().0).build().unwrap();
    assert_eq!(hermitsh::block_on(sandbox.files().lstat("f")).unwrap().size, 5);
}

#[test]
fn a_declared_size_spares_a_load_and_cuts_nothing_short() {
    for size in [0, 2, 1 << 20] {
        for script in ["tar cf - f | tar xOf -", "truncate -s +0 f; cat f", "tail -c 5 f"] {
            let (entry, loads) = counted();
            let sandbox = Sandbox::builder().entry("f", entry.size(size)).build().unwrap();
            assert_eq!(stdout(&sandbox, "ls -l f | awk '{ print $5 }'"), format!("{size}\n"));
            assert_eq!(loads.load(Relaxed), 0);
            assert_eq!(stdout(&sandbox, script), "data\n", "{script}");
        }
    }
}

#[test]
fn a_load_is_not_a_change() {
    let sandbox = Sandbox::builder().entry("f", counted().0).build().unwrap();
    assert_eq!(sandbox.exec("cat f").blocking().changes, []);
}

#[test]
fn a_failed_load_is_an_io_error_and_is_retried() {
    let attempts = AtomicUsize::new(0);
    let flaky = Entry::lazy_file_sync(move || match attempts.fetch_add(1, Relaxed) {
        0 => Err(io::Error::new(io::ErrorKind::NotFound, "the store is down")),
        1 => panic!("a bug in the provider"),
        _ => Ok("at last\n"),
    });
    let sandbox = Sandbox::builder().entry("f", flaky).build().unwrap();
    let output = sandbox.exec("cat f; read x < f; cat f").blocking();
    assert!(output.stderr_text().starts_with("cat: f: Input/output error\n"), "{output:?}");
    assert_eq!((&*output.stdout_text(), output.notices[0].kind), ("at last\n", NoticeKind::Host));
    assert!(output.notices[0].message.contains("the store is down"));
}

#[test]
fn a_directory_lists_once_and_only_when_entered() {
    let listings = Arc::new(AtomicUsize::new(0));
    let counter = listings.clone();
    let dir = Entry::lazy_dir_sync(move || {
        counter.fetch_add(1, Relaxed);
        Ok(vec![("b".into(), Entry::file("lower\n")), ("a".into(), counted().0.size(5))])
    });
    let sandbox = Sandbox::builder().file("d/b", "upper\n").entry("d", dir).build().unwrap();
    stdout(&sandbox, "ls -ld d");
    assert_eq!(listings.load(Relaxed), 0);
    assert_eq!(stdout(&sandbox, "ls d; stat -c %s d/a; cat d/*"), "a\nb\n5\ndata\nupper\n");
    assert_eq!(listings.load(Relaxed), 1);
}
