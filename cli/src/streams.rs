//! Joins a call to this process's own standard streams.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::LazyLock;

use async_channel::{Receiver, Sender};
use hermitsh::{BoxFuture, Exec, Sink};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

const CHUNK: usize = 64 * 1024;

/// A stream with no buffer of its own, since commands have theirs.
struct Direct(File);

impl Sink for Direct {
    fn write<'a>(&'a self, bytes: &'a [u8]) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(std::future::ready((&self.0).write_all(bytes)))
    }
}

fn direct(stream: impl AsFd) -> io::Result<Direct> {
    Ok(Direct(stream.as_fd().try_clone_to_owned()?.into()))
}

type Reply = Sender<io::Result<Vec<u8>>>;

/// Reads standard input once for each request. A request whose call has ended reads nothing, so the REPL loses no line.
///
/// The newest request is served first, so a command that was already waiting for input cannot take the answer to a
/// prompt.
fn serve_stdin(requests: &Receiver<Reply>) {
    let (stdin, mut waiting) = (io::stdin(), Vec::<Reply>::new());
    let pause = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
    loop {
        if waiting.is_empty() {
            let Ok(reply) = requests.recv_blocking() else { return };
            waiting.push(reply);
        }
        let polled = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&pause));
        waiting.extend(std::iter::from_fn(|| requests.try_recv().ok()));
        waiting.retain(|reply| !reply.is_closed());
        if let Some(reply) = waiting.pop_if(|_| !matches!(polled, Ok(0) | Err(rustix::io::Errno::INTR))) {
            let mut bytes = Vec::with_capacity(CHUNK);
            let read = rustix::io::retry_on_intr(|| {
                rustix::io::read(&stdin, rustix::buffer::spare_capacity(&mut bytes))
            });
            let _ = reply.send_blocking(read.map(|_| bytes).map_err(Into::into));
        }
    }
}

/// The next piece of standard input.
///
/// It is read on a thread, started when it is first wanted, so that waiting for it stops no job or clock.
pub fn read_stdin() -> BoxFuture<'static, io::Result<Vec<u8>>> {
    static READER: LazyLock<Sender<Reply>> = LazyLock::new(|| {
        let (sender, requests) = async_channel::unbounded();
        std::thread::spawn(move || serve_stdin(&requests));
        sender
    });
    let (reply, answer) = async_channel::bounded(1);
    let _ = READER.try_send(reply);
    Box::pin(async move { answer.recv().await.map_err(io::Error::other)? })
}

/// Whether standard input is `/dev/null`. A call then gets no input, so that `[ -p /dev/stdin ]` is false.
fn stdin_is_null() -> bool {
    let identity = |found: rustix::fs::Stat| (found.st_dev, found.st_ino);
    let null = rustix::fs::stat("/dev/null").map(identity);
    null.is_ok() && null == rustix::fs::fstat(io::stdin()).map(identity)
}

/// Gives a call standard input, and with `output` the other two streams.
pub fn connect(exec: Exec, output: bool) -> io::Result<Exec> {
    let exec = if stdin_is_null() { exec } else { exec.stdin_from(read_stdin) };
    Ok(if output { exec.stdout_to(direct(io::stdout())?).stderr_to(direct(io::stderr())?) } else { exec })
}
