//! Undo, forks, and snapshots as bytes.

use std::time::Duration;

use hermitsh::{Builder, Entry, LoadError, Sandbox, block_on};

use crate::stdout;

/// Everything that a snapshot keeps of the files under `/p`.
const LISTING: &str = "cd /p; find . ! -type d -printf '%p %y %m %n %s %l\\n' -o -printf '%p %m\\n'; cat a hard d/moved lazy/*; stat -c %Y a";

const EDITS: &str =
    "echo more >> a; touch -d @1700000000 a; ln a hard; ln -s a soft; mkdir -m 700 d; mv late d/moved
                     rm gone; mkfifo pipe; truncate -s 1T sparse; printf '\\xff' > $'odd\\xfe'";

fn builder(loads: bool) -> Builder {
    let file = move |text: &'static str| {
        Entry::lazy_file_sync(move || Ok(loads.then_some(text).expect("it was loaded"))).size(5)
    };
    let dir = Entry::lazy_dir_sync(move || {
        Ok(vec![("x".into(), loads.then(|| file("lazy\n")).expect("it was listed"))])
    });
    Sandbox::builder()
        .cwd("/p")
        .file("a", "one\n")
        .file("gone", "")
        .entry("late", file("late\n"))
        .entry("lazy", dir)
}

fn edited(loads: bool) -> Sandbox {
    let sandbox = builder(loads).build().unwrap();
    stdout(&sandbox, EDITS);
    sandbox
}

fn reopened(saved: &[u8], builder: Builder) -> Result<Sandbox, LoadError> {
    let sandbox = builder.build().unwrap();
    sandbox.restore(&block_on(sandbox.snapshot().load(saved))?);
    Ok(sandbox)
}

#[test]
fn restoring_undoes_and_forks_are_apart() {
    let sandbox = builder(true).build().unwrap();
    let (before, at_rest, fork) = (sandbox.snapshot(), sandbox.memory_used(), sandbox.fork());
    stdout(&sandbox, EDITS);
    assert_eq!(stdout(&fork, "echo fork > a; ls"), "a\ngone\nlate\nlazy\n");
    let changes = block_on(fork.snapshot().changes(&before)).unwrap();
    assert_eq!(changes.iter().map(|change| &change.path).collect::<Vec<_>>(), ["/p/a"]);
    sandbox.restore(&before);
    assert_eq!(sandbox.memory_used(), at_rest);
    assert_eq!(stdout(&sandbox, "cat a late; ls"), "one\nlate\na\ngone\nlate\nlazy\n");
}

#[test]
fn a_failed_call_can_roll_back() {
    let sandbox = builder(true).build().unwrap();
    for ending in ["false", "sleep 9"] {
        let exec = sandbox.exec(format!("rm a; echo > b; {ending}")).timeout(Duration::from_millis(100));
        assert_eq!(exec.rollback(true).blocking().changes, []);
    }
    assert_eq!(sandbox.exec("cat a > b").rollback(true).blocking().changes.len(), 1);
    assert_eq!(stdout(&sandbox, "cat b"), "one\n");
}

/// Runs `first` in a call that is rolled back, with all of `second` in the middle of it. It gives the notices.
async fn overlapped(sandbox: &Sandbox, first: &str, second: &str) -> Vec<hermitsh::Notice> {
    let (other, second) = (sandbox.clone(), second.to_owned());
    let meanwhile = move || {
        let call = other.exec(second.clone());
        async move { Ok(call.await.stdout) }
    };
    sandbox.exec(format!("{first}; read; false")).stdin_from(meanwhile).rollback(true).await.notices
}

#[tokio::test]
async fn a_rollback_undoes_only_its_own_call() {
    for (first, second, expected, notices) in [
        ("echo bad > b; rm a", "echo good > g", "./a:1 ./a:2 ./g:good", 0),
        ("mkdir d; echo bad > d/b", "echo good > d/g", "./a:1 ./a:2 ./d/g:good", 0),
        ("echo bad >> a", "echo good >> a", "./a:1 ./a:2 ./a:good", 0),
        ("sed -i 1s/1/bad/ a", "sed -i 2s/2/good/ a", "./a:1 ./a:good", 0),
        ("sed -i 1s/1/bad/ a", "sed -i 1s/bad/good/ a", "./a:good ./a:2", 1),
        ("mv a b", "echo good > b", "./a:1 ./a:2 ./b:good", 1),
    ] {
        let sandbox = Sandbox::builder().cwd("/p").file("a", "1\n2\n").build().unwrap();
        assert_eq!(overlapped(&sandbox, first, second).await.len(), notices, "{first}");
        assert_eq!(sandbox.exec("grep -r '' . | xargs").await.stdout_text().trim(), expected, "{first}");
    }
}

#[test]
fn a_file_left_open_cannot_reach_another_sandboxs_snapshot() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let session = sandbox.session();
    session.exec("exec 3> mine").blocking();
    stdout(&other, "echo theirs > file");
    sandbox.restore(&other.snapshot());
    assert!(session.exec("echo x >&3").blocking().stderr_text().contains("Stale file handle"));
    assert_eq!(stdout(&sandbox, "cat file"), "theirs\n");
}

#[test]
fn saving_loads_nothing_and_keeps_everything() {
    let (files, expected) = (edited(false).snapshot(), stdout(&edited(true), LISTING));
    let (whole, delta) =
        block_on(async { (files.save().await.unwrap(), files.save_delta(&files.initial()).await.unwrap()) });
    assert_eq!(stdout(&reopened(&delta, builder(true)).unwrap(), LISTING), expected);
    assert_eq!(stdout(&reopened(&whole, builder(true).file("extra", "")).unwrap(), LISTING), expected);
    assert!(
        matches!(reopened(&whole, Sandbox::builder()), Err(LoadError::Missing(path)) if path == "/p/late")
    );
}

#[test]
fn a_snapshot_without_lazy_files_opens_anywhere() {
    let sandbox = Sandbox::builder().file("/data/given", "1\n").build().unwrap();
    stdout(&sandbox, "echo 2 > /tmp/made");
    let elsewhere = reopened(&block_on(sandbox.snapshot().save()).unwrap(), Sandbox::builder()).unwrap();
    assert_eq!(
        stdout(&elsewhere, "cat /data/given /tmp/made; ls -d /usr/local/bin"),
        "1\n2\n/usr/local/bin\n"
    );
}

#[test]
fn version_1_still_opens() {
    let sandbox = reopened(include_bytes!("../snapshots/version-1.bin"), builder(true)).unwrap();
    assert_eq!(stdout(&sandbox, LISTING), stdout(&edited(true), LISTING));
}

#[test]
fn damage_is_refused() {
    let mut saved = include_bytes!("../snapshots/version-1.bin").to_vec();
    for at in 0..saved.len() {
        assert!(reopened(&saved[..at], builder(true)).is_err());
        saved[at] ^= 0x42;
        assert!(reopened(&saved, builder(true)).is_err());
        saved[at] ^= 0x42;
    }
    saved[8] = 3;
    assert!(matches!(reopened(&saved, builder(true)), Err(LoadError::Newer(3))));
}

#[test]
fn a_saved_file_wins_over_a_standard_one_but_not_over_a_command() {
    let own = Sandbox::builder().file("/etc/os-release", "ID=mine\n").file("/usr/bin/seq", "echo stand-in\n");
    let saved = block_on(own.build().unwrap().snapshot().save()).unwrap();
    let sandbox = reopened(&saved, Sandbox::builder()).unwrap();
    assert_eq!(stdout(&sandbox, "cat /etc/os-release; seq 1"), "ID=mine\n1\n");
}

#[test]
fn standard_files_are_neither_saved_nor_changes() {
    let saved = block_on(Sandbox::new().snapshot().save()).unwrap();
    assert!(!saved.windows(10).any(|bytes| bytes == b"os-release"));
    let sandbox = reopened(&saved, Sandbox::builder()).unwrap();
    assert_eq!(stdout(&sandbox, ". /etc/os-release; echo $ID"), "debian\n");
    assert_eq!(block_on(sandbox.snapshot().changes(&Sandbox::new().snapshot())).unwrap(), []);
}

/// The patch for what `script` does to a file `f` that holds `contents`.
fn patch_of(builder: Builder, contents: String, script: &str) -> std::io::Result<String> {
    let sandbox = builder.file("f", contents).build().unwrap();
    let before = sandbox.snapshot();
    assert_eq!(sandbox.exec(script).blocking().exit_code, 0);
    block_on(sandbox.snapshot().patch(&before, ".")).map(|patch| String::from_utf8(patch).unwrap())
}

#[test]
fn a_patch_quotes_names_and_marks_missing_newlines_as_git_does() {
    let patch = patch_of(Sandbox::builder(), "a\r\nb".into(), r"printf c >> f; echo x > $'t\tx y'").unwrap();
    let lines: Vec<_> = patch.split('\n').filter(|line| !line.starts_with("index ")).collect();
    let expected = [
        "diff --git a/f b/f",
        "--- a/f",
        "+++ b/f",
        "@@ -1,2 +1,2 @@",
        " a\r",
        "-b",
        "\\ No newline at end of file",
        "+bc",
        "\\ No newline at end of file",
        r#"diff --git "a/t\tx y" "b/t\tx y""#,
        "new file mode 100644",
        "--- /dev/null",
        "+++ \"b/t\\tx y\"\t",
        "@@ -0,0 +1 @@",
        "+x",
        "",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_patch_of_a_file_longer_than_one_window_has_only_its_changes() {
    let contents = (0..120_000).map(|number| format!("{number}\n")).collect();
    let patch = patch_of(Sandbox::builder(), contents, "echo last >> f").unwrap();
    assert!(
        patch.ends_with("+++ b/f\n@@ -119998,3 +119998,4 @@\n 119997\n 119998\n 119999\n+last\n"),
        "{patch}"
    );
}

#[test]
fn a_patch_that_needs_more_than_the_memory_limit_is_refused() {
    let mut limits = hermitsh::Limits::default();
    limits.memory = 8 << 20;
    let error = patch_of(Sandbox::builder().limits(limits), "\n".repeat(1 << 20), "echo x >> f").unwrap_err();
    assert!(error.to_string().contains("memory limit"), "{error}");
}
