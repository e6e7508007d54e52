//! The jail, through the library. The tests that need a real one are ignored, and `scripts/test-jail` runs them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io};

use hermitsh::{
    Access, Answer, Backend, Builder, Cancel, Entry, Error, Jail, Job, Kind, Limit, Limits, NoticeKind,
    Output, Permissions, Runner, Running, Sandbox, Stat, block_on,
};
use tempfile::TempDir;

use crate::stdout;

/// A sandbox whose `jsh` is the host's shell, in the jail.
fn builder() -> Builder {
    Sandbox::builder().jail(Jail::new().program_at("jsh", "/bin/sh"))
}

fn limited(adjust: impl FnOnce(&mut Limits)) -> Builder {
    let mut limits = Limits::default();
    adjust(&mut limits);
    builder().limits(limits)
}

fn changes(output: &Output) -> Vec<String> {
    output.changes.iter().map(|change| format!("{} {}", change.kind, change.path)).collect()
}

/// A command that sleeps for ten minutes, and that no other test has.
struct Sleep(String);

impl Sleep {
    fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        Self(format!("sleep 600.{}0{}", std::process::id(), COUNT.fetch_add(1, Relaxed)))
    }

    /// How many of the host's processes are running it.
    fn count(&self) -> usize {
        let wanted = format!("{}\0", self.0.replace(' ', "\0"));
        let lines =
            fs::read_dir("/proc").unwrap().flatten().flat_map(|it| fs::read(it.path().join("cmdline")));
        lines.filter(|line| line == wanted.as_bytes()).count()
    }

    async fn until_there_are(&self, count: usize) {
        while self.count() != count {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

#[test]
fn a_program_that_the_host_lacks_fails_the_build() {
    let built = Sandbox::builder().jail(Jail::new().program("no-such-program")).build();
    assert!(matches!(built, Err(Error::Program(path)) if path.as_os_str() == "no-such-program"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn files_in_memory_are_seen_and_writes_are_changes() {
    let sandbox = builder().file("a", "one\n").file("b", "").file("/data/c", "far\n").build().unwrap();
    let script = "jsh -c 'cat a /data/c; echo two >> a; rm b; echo new > /data/d; echo x > brief; rm brief'";
    let output = sandbox.exec(script).blocking();
    assert_eq!((&*output.stdout_text(), &output.notices[..]), ("one\nfar\n", &[][..]));
    assert_eq!(changes(&output), ["created /data/d", "modified /home/user/a", "deleted /home/user/b"]);
    assert_eq!(block_on(sandbox.files().read("a")).unwrap(), b"one\ntwo\n");

    block_on(sandbox.files().write("a", "three\n")).unwrap();
    let output = sandbox.exec("jsh -c 'cat a; ls'").blocking();
    assert_eq!((&*output.stdout_text(), output.changes.len()), ("three\na\n", 0));
}

#[test]
#[ignore = "needs bubblewrap"]
fn lazy_files_are_seen_and_load_once() {
    let loads = Arc::new(AtomicUsize::new(0));
    let counter = loads.clone();
    let file = Entry::lazy_file_sync(move || Ok(format!("load {}\n", counter.fetch_add(1, Relaxed))));
    let dir = Entry::lazy_dir_sync(|| Ok(vec![("x".into(), Entry::lazy_file_sync(|| Ok("inner\n")))]));
    let sandbox = builder().entry("f", file).entry("d", dir).build().unwrap();
    for _ in 0..2 {
        let output = sandbox.exec("jsh -c 'cat f d/x'; cat f").blocking();
        assert_eq!((&*output.stdout_text(), output.changes.len()), ("load 0\ninner\nload 0\n", 0));
    }
    assert_eq!(loads.load(Relaxed), 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_lazy_file_that_fails_to_load_is_reported_and_not_lost() {
    let broken = Entry::lazy_file_sync(|| Err::<&str, _>(io::Error::other("the store is down")));
    let sandbox = builder().entry("broken", broken).file("f", "fine\n").build().unwrap();
    let output = sandbox.exec("jsh -c 'cat f; cat broken'; echo $?; ls").blocking();
    assert_eq!((&*output.stdout_text(), output.changes.len()), ("fine\n1\nbroken\nf\n", 0));
    assert!(output.notices.iter().any(|notice| notice.message.contains("the store is down")), "{output:?}");
}

/// A backend with the one file `x`.
struct Store;

impl Backend for Store {
    fn stat<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Stat> {
        Box::pin(async move {
            (path == b"x").then(|| Stat::new(Kind::File, 7)).ok_or(io::ErrorKind::NotFound.into())
        })
    }

    fn list<'a>(&'a self, _: &'a [u8]) -> Answer<'a, Vec<(Vec<u8>, Stat)>> {
        Box::pin(async { Ok(vec![(b"x".into(), Stat::new(Kind::File, 7))]) })
    }

    fn read<'a>(&'a self, _: &'a [u8], offset: u64, len: usize) -> Answer<'a, Vec<u8>> {
        Box::pin(async move {
            tokio::task::yield_now().await;
            Ok(b"stored\n".iter().skip(offset as usize).take(len).copied().collect())
        })
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_backend_is_seen_with_its_access() {
    for (access, expected) in
        [(Access::CopyOnWrite, "stored\n0\nstored\nmore\n"), (Access::ReadOnly, "stored\n1\nstored\n")]
    {
        let sandbox = builder().mount("/s", Store, access).build().unwrap();
        let output = sandbox.exec("jsh -c 'cat /s/x; echo more >> /s/x || exit 1'; echo $?; cat /s/x").await;
        assert_eq!(output.stdout_text(), expected, "{output:?}");
        assert_eq!(sandbox.exec("jsh -c 'cat /s/x' | cmp - /s/x").await.exit_code, 0);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn snapshots_keep_what_a_program_wrote() {
    let root = TempDir::new().unwrap();
    fs::write(root.path().join("old"), "host\n").unwrap();
    let open = || builder().root(root.path()).build().unwrap();
    let (sandbox, look) = (open(), "jsh -c 'ls; cat * | cksum'");
    let (before, at_first) = (sandbox.snapshot(), stdout(&sandbox, look));
    stdout(&sandbox, "jsh -c 'seq 100000 > made; rm old'");
    let (after, at_last) = (sandbox.snapshot(), stdout(&sandbox, "ls; seq 100000 | cksum"));

    sandbox.restore(&before);
    assert_eq!(stdout(&sandbox, look), at_first);
    sandbox.restore(&after);
    assert_eq!(stdout(&sandbox, look), at_last);

    let saved = block_on(after.save()).unwrap();
    drop((sandbox, before, after));
    let other = open();
    other.restore(&block_on(other.snapshot().load(&saved)).unwrap());
    assert_eq!(stdout(&other, look), at_last);
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn forks_are_apart_and_outlive_each_other() {
    let sandbox = builder().build().unwrap();
    stdout(&sandbox, "jsh -c 'echo shared > f'");
    let fork = sandbox.fork();
    stdout(&sandbox, "jsh -c 'echo first >> f; touch only-first'");
    assert_eq!(stdout(&fork, "jsh -c 'echo fork >> f; cat f; ls'"), "shared\nfork\nf\n");
    assert_eq!(stdout(&sandbox, "jsh -c 'cat f; ls'"), "shared\nfirst\nf\nonly-first\n");
    drop(sandbox);
    assert_eq!(stdout(&fork, "cat f; jsh -c 'cat f'"), "shared\nfork\n".repeat(2));
}

#[test]
#[ignore = "needs bubblewrap"]
fn each_call_has_its_own_permissions() {
    let sandbox = builder().file("notes", "private\n").build().unwrap();
    let script = "jsh -c 'cat notes; echo x > made'";
    assert_eq!(sandbox.exec("jsh -c 'cat notes'").blocking().stdout_text(), "private\n");
    let output = sandbox.exec(script).permissions(Permissions::read_only().deny_read("notes")).blocking();
    assert_eq!((&*output.stdout_text(), output.success(), output.changes.len()), ("", false, 0));
    assert_eq!(stdout(&sandbox, "jsh -c 'ls; cat notes'"), "notes\nprivate\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn cancelling_ends_the_program_and_keeps_its_work() {
    let (sandbox, token, sleep) = (builder().build().unwrap(), Cancel::new(), Sleep::new());
    let script = format!("jsh -c 'trap \"\" TERM INT; echo so far > f; {0} & {0}'", sleep.0);
    let cancelling = async {
        sleep.until_there_are(2).await;
        token.cancel();
        std::future::pending().await
    };
    let output =
        futures_lite::future::or(sandbox.exec(script).cancel(&token).into_future(), cancelling).await;
    assert_eq!((output.exit_code, output.notices[0].kind, sleep.count()), (130, NoticeKind::Cancelled, 0));
    assert_eq!(changes(&output), ["created /home/user/f"]);
    assert_eq!(sandbox.exec("jsh -c 'cat f'").await.stdout_text(), "so far\n");
}

/// A runner whose program has written a file, and whose call is cancelled, before the runner says that it has started.
struct CancelledAtStart(Cancel);

/// A program that runs until it is killed.
struct UntilKilled(async_channel::Sender<()>, async_channel::Receiver<()>);

impl Runner for CancelledAtStart {
    fn start(&self, job: Job) -> io::Result<Box<dyn Running>> {
        fs::write(job.workspace.root.join("home/user/f"), "so far\n")?;
        self.0.cancel();
        std::thread::sleep(Duration::from_millis(200));
        let (kill, killed) = async_channel::bounded(1);
        Ok(Box::new(UntilKilled(kill, killed)))
    }
}

impl Running for UntilKilled {
    fn wait(&self) -> io::Result<u8> {
        let _ = self.1.recv_blocking();
        Ok(128 + 9)
    }

    fn signal(&self, _: u8, _: bool) {
        self.0.close();
    }
}

#[test]
fn cancelling_while_a_program_starts_keeps_its_work() {
    let token = Cancel::new();
    let jail = Jail::with_runner(CancelledAtStart(token.clone())).program("slow");
    let sandbox = Sandbox::builder().jail(jail).build().unwrap();
    let output = sandbox.exec("slow").cancel(&token).blocking();
    assert_eq!((output.exit_code, changes(&output)), (130, vec!["created /home/user/f".into()]));
    assert_eq!(stdout(&sandbox, "cat f"), "so far\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn dropping_a_call_ends_the_program_and_keeps_its_work() {
    let (sandbox, sleep) = (builder().build().unwrap(), Sleep::new());
    let call = sandbox.exec(format!("jsh -c 'echo so far > f; {0} & {0}'", sleep.0));
    let running = async { panic!("{:?}", call.await) };
    futures_lite::future::or(running, sleep.until_there_are(2)).await;
    assert_eq!(sleep.count(), 0);
    assert_eq!(sandbox.exec("cat f; jsh -c 'cat f'").await.stdout_text(), "so far\nso far\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_limit_on_processes_counts_a_programs_own() {
    let (sandbox, sleep) = (limited(|limits| limits.processes = 20).build().unwrap(), Sleep::new());
    assert_eq!(stdout(&sandbox, "jsh -c 'for n in $(seq 10); do sleep 0.3 & done; wait; echo few'"), "few\n");
    let script = format!("jsh -c 'echo so far > f; for n in $(seq 40); do {} & done; wait'", sleep.0);
    let output = sandbox.exec(script).blocking();
    assert_eq!((output.limit, sleep.count()), (Some(Limit::Processes), 0), "{output:?}");
    assert_eq!(stdout(&sandbox, "jsh -c 'cat f'"), "so far\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_programs_memory_is_given_back_and_its_files_take_little() {
    let sandbox = limited(|limits| limits.memory = 32 << 20).build().unwrap();
    let at_rest = sandbox.memory_used();
    let output = sandbox.exec("jsh -c 'x=$(yes | head -c 100M); sleep 600'").blocking();
    assert_eq!((output.limit, sandbox.memory_used()), (Some(Limit::Memory), at_rest));
    assert_eq!(stdout(&sandbox, "jsh -c 'yes | head -c 40M > big'; wc -c < big"), format!("{}\n", 40 << 20));
    assert!(sandbox.memory_used() < at_rest + (1 << 20));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn two_calls_at_once_lose_nothing() {
    let root = TempDir::new().unwrap();
    fs::write(root.path().join("log"), "host\n").unwrap();
    let (sandbox, sleep) = (builder().root(root.path()).build().unwrap(), Sleep::new());
    // Neither goes on until its input ends, which is once both are running.
    let (release, released) = async_channel::bounded::<()>(1);
    let call = |name: &str| {
        let script = format!("jsh -c '{} & cat; echo $0 > $0; echo $0 >> log' {name}", sleep.0);
        let released = released.clone();
        let input = move || {
            let released = released.clone();
            async move {
                let _ = released.recv().await;
                Ok(Vec::new())
            }
        };
        sandbox.exec(script).stdin_from(input).into_future()
    };
    let releasing = async {
        sleep.until_there_are(2).await;
        release.close();
        std::future::pending().await
    };
    let (a, b) = futures_lite::future::or(futures_lite::future::zip(call("a"), call("b")), releasing).await;
    assert!(a.success() && b.success(), "{a:?} {b:?}");
    assert_eq!(sandbox.exec("cat a b; jsh -c 'sort log'").await.stdout_text(), "a\nb\na\nb\nhost\n");
}
