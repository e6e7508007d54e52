//! A real program as a command, with its streams joined to those of a process in the sandbox.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::ExitStatusExt;

use async_io::Async;
use async_lock::OnceCell;
use futures_lite::future::{or, pending, try_zip};
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use hermitsh_kernel::net::Tail;
use hermitsh_kernel::{Error, Process, Result, Status, UNAPPROVED};

use super::{Program, Running};
use crate::{BoxFuture, Builder, Effect, Notice, NoticeKind, Spec};

const CHUNK: usize = 64 * 1024;

/// A real program that scripts run as a command, with no shell in between.
///
/// Its standard streams are the command's, and it ends when the command is killed, times out or is cancelled.
///
/// ```
/// use hermitsh::{HostCommand, Program, Sandbox};
///
/// let kernel = HostCommand::new("kernel", Program::new("uname").args(["-s"])).read_only(true);
/// let sandbox = Sandbox::builder().host_command(kernel).build()?;
/// assert_eq!(sandbox.exec("kernel | wc -l").blocking().stdout_text(), "1\n");
/// # Ok::<(), hermitsh::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct HostCommand {
    name: String,
    program: Program,
    read_only: bool,
}

impl HostCommand {
    /// A command `name` that runs `program`. It replaces any standard command of that name, except the shell.
    pub fn new(name: impl Into<String>, program: Program) -> Self {
        Self { name: name.into(), program, read_only: false }
    }

    /// Declares that the program changes nothing, whatever its arguments, so that it needs no approval and runs in a
    /// read-only call. Nothing checks that.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }
}

impl Builder {
    /// Grants one real program. It needs the feature `host-commands`.
    pub fn host_command(self, command: HostCommand) -> Self {
        self.register_outside(std::sync::Arc::new(Granted(command)))
    }
}

struct Granted(HostCommand);

impl hermitsh_kernel::Command for Granted {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn spec(&self) -> Option<&'static Spec> {
        None
    }

    fn about(&self) -> String {
        "a real program; it sees none of the sandbox's changes".into()
    }

    fn run<'a>(&'a self, p: &'a mut Process, words: Vec<Vec<u8>>) -> BoxFuture<'a, Result<Status>> {
        Box::pin(async move {
            let program = self.0.program.clone().args(words.into_iter().map(OsString::from_vec));
            let argv = [program.path.clone().into()].into_iter().chain(program.args.clone());
            if !p.approve(Effect::program(argv.map(OsString::into_vec).collect(), self.0.read_only)).await {
                return Err(Error::new("not approved, and not run").with_status(UNAPPROVED.0));
            }
            let cwd = program.dir.as_deref().unwrap_or(".".as_ref());
            let unseen = crate::apply::unseen_by(p.system(), &self.0.name, cwd).await;
            let joined = Joined::start(p, &program).map_err(|error| {
                p.notice(Notice::new(NoticeKind::Host, format!("{} could not start: {error}", self.0.name)));
                let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
                Error::about("could not start", error).with_status(status)
            })?;
            unseen.into_iter().for_each(|notice| p.notice(notice));
            joined.finish(p).await
        })
    }
}

/// A running program, and our ends of its pipes.
struct Joined {
    running: Running,
    stdin: Async<File>,
    /// The read end of the program's standard input, kept to recover the input that the program did not read.
    unread: PipeReader,
    stdout: Async<File>,
    stderr: Async<File>,
}

fn ours(end: impl Into<OwnedFd>) -> io::Result<Async<File>> {
    Async::new(end.into().into())
}

fn failure(error: io::Error) -> Error {
    Error::new(error.to_string())
}

impl Joined {
    fn start(p: &Process, program: &Program) -> io::Result<Self> {
        let ((unread, stdin), (stdout, out), (stderr, err)) = (io::pipe()?, io::pipe()?, io::pipe()?);
        // After `2>&1`, one pipe keeps the two streams in order.
        let is_merged = matches!((p.fd(1), p.fd(2)), (Ok(first), Ok(second)) if first.is_same(second));
        let err = if is_merged { out.try_clone()? } else { err };
        let running = program.start(unread.try_clone()?.into(), out.into(), err.into())?;
        Ok(Self { running, stdin: ours(stdin)?, unread, stdout: ours(stdout)?, stderr: ours(stderr)? })
    }

    async fn finish(mut self, p: &Process) -> Result<Status> {
        let (ended, mut unsent) = (OnceCell::new(), Vec::new());
        let wait = async {
            let feeding = async {
                feed(p, self.stdin, &mut unsent).await?;
                pending().await
            };
            let status = or(async { self.running.wait().await.map_err(failure) }, feeding).await;
            let _ = ended.set(()).await;
            status
        };
        let output = try_zip(relay(p, self.stdout, 1, &ended), relay(p, self.stderr, 2, &ended));
        let (status, _) = try_zip(wait, output).await?;

        // In `while read line; do program; done`, a program that reads nothing must leave the loop its lines.
        let mut left = Vec::new();
        let _ = self.unread.read_to_end(&mut left);
        left.append(&mut unsent);
        if !left.is_empty()
            && let Ok(stdin) = p.fd(0)
        {
            stdin.unread(p, left).await?;
        }
        Ok(Status(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
    }
}

/// Copies standard input to the program. If this is dropped, `unsent` has what was read and not passed on.
async fn feed(p: &Process, mut pipe: Async<File>, unsent: &mut Vec<u8>) -> Result<()> {
    let Some(stdin) = p.fd(0).ok().filter(|stdin| stdin.can_read()) else { return Ok(()) };
    while stdin.read(p, unsent, CHUNK, None).await.map_err(|errno| Error::about("read error", errno))? > 0 {
        while !unsent.is_empty() {
            let sent = pipe.write(unsent).await.map_err(failure)?;
            unsent.drain(..sent);
        }
    }
    Ok(())
}

/// Copies one of the program's streams, with secrets masked, since it may find one in its environment or its files.
///
/// Once the program has ended, this does not wait for a daemon that still has the pipe open.
async fn relay(p: &Process, mut pipe: Async<File>, fd: u8, ended: &OnceCell<()>) -> Result<()> {
    let (mut buffer, mut charge) = (vec![0; CHUNK], p.meter().charge());
    charge.grow(2 * CHUNK)?;
    let mut tail = Tail::default();
    loop {
        let nothing_more = async {
            ended.wait().await;
            Ok(0)
        };
        let count = or(pipe.read(&mut buffer), nothing_more).await.map_err(failure)?;
        p.meter().tick(1 + count / 64).await;
        let bytes = tail.pass(&p.system().secrets, (count > 0).then(|| buffer[..count].to_vec()));
        if !bytes.is_empty() {
            match async { p.fd(fd.into())?.write(p, &bytes).await }.await {
                Err(errno) if fd == 1 => return Err(Error::about("write error", errno)),
                _ => {}
            }
        }
        if count == 0 {
            return Ok(());
        }
    }
}
