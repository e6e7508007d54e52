//! Joining a real program's descriptors to those of a process in the sandbox, through pipes.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;

use async_io::Async;
use async_lock::OnceCell;
use futures_lite::future::{or, pending, try_zip};
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use hermitsh_kernel::net::Tail;
use hermitsh_kernel::{Descriptor, Errno, Error, Process, Result};

use crate::BoxFuture;

const CHUNK: usize = 64 * 1024;

/// Called with a descriptor's number and the bytes that are about to pass through it, either way.
pub(crate) type Watcher<'a> = &'a (dyn Fn(u32, &[u8]) -> BoxFuture<'a, ()> + Sync);

/// Our ends of a program's pipes.
pub(crate) struct Streams {
    inputs: Vec<Input>,
    outputs: Vec<(u32, Async<File>)>,
}

struct Input {
    fd: u32,
    pipe: Option<Async<File>>,
    /// The program's end, kept to recover the input that it did not read.
    unread: PipeReader,
    /// What has been read from the sandbox and not yet written to the pipe.
    unsent: Vec<u8>,
}

fn ours(end: impl Into<OwnedFd>) -> io::Result<Async<File>> {
    Async::new(end.into().into())
}

fn failure(error: io::Error) -> Error {
    Error::new(error.to_string())
}

/// Runs all of `futures` together, until they end or one fails.
async fn all<'a>(futures: impl Iterator<Item = BoxFuture<'a, Result<()>>>) -> Result<()> {
    let both = |a, b| -> BoxFuture<'a, Result<()>> { Box::pin(async { try_zip(a, b).await.map(drop) }) };
    let Some(joined) = futures.reduce(both) else { return Ok(()) };
    joined.await
}

impl Streams {
    /// Makes pipes for the three standard descriptors and for `others`, and returns the program's ends in that order.
    pub fn open(p: &Process, others: &[u32]) -> io::Result<(Self, Vec<(u32, OwnedFd)>)> {
        let (mut streams, mut ends) =
            (Self { inputs: Vec::new(), outputs: Vec::new() }, Vec::<(u32, OwnedFd)>::new());
        let is_input = |fd| fd == 0 || fd > 2 && p.fd(fd).is_ok_and(Descriptor::can_read);
        for &fd in [0, 1, 2].iter().chain(others) {
            // After `2>&1`, one pipe keeps the two streams in order.
            let is_twin = |(other, _): &&(u32, OwnedFd)| {
                is_input(*other) == is_input(fd)
                    && matches!((p.fd(*other), p.fd(fd)), (Ok(a), Ok(b)) if a.is_same(b))
            };
            if let Some((_, twin)) = ends.iter().find(is_twin) {
                ends.push((fd, twin.try_clone()?));
                continue;
            }
            let (reader, writer) = io::pipe()?;
            if is_input(fd) {
                ends.push((fd, reader.try_clone()?.into()));
                streams.inputs.push(Input {
                    fd,
                    pipe: Some(ours(writer)?),
                    unread: reader,
                    unsent: Vec::new(),
                });
            } else {
                ends.push((fd, writer.into()));
                streams.outputs.push((fd, ours(reader)?));
            }
        }
        Ok((streams, ends))
    }

    /// Closes the pipe for standard input, which the program is given in another way.
    #[cfg(feature = "jail")]
    pub fn leave_out_stdin(&mut self) {
        self.inputs.retain(|input| input.fd != 0);
    }

    /// Copies the streams until `wait` says that the program has ended, and what it wrote has been passed on.
    pub async fn copy_until<T>(
        mut self,
        p: &Process,
        watcher: Watcher<'_>,
        wait: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let ended = OnceCell::new();
        let waiting = async {
            let feeding = async {
                all(self.inputs.iter_mut().map(|input| Box::pin(input.feed(p, watcher)) as _)).await?;
                pending().await
            };
            let result = or(wait, feeding).await;
            let _ = ended.set(()).await;
            result
        };
        let relays =
            self.outputs.into_iter().map(|(fd, pipe)| Box::pin(relay(p, (fd, pipe), watcher, &ended)) as _);
        let (result, ()) = try_zip(waiting, all(relays)).await?;

        // In `while read line; do program; done`, a program that reads nothing must leave the loop its lines.
        for Input { fd, pipe, mut unread, mut unsent } in self.inputs {
            drop(pipe);
            let mut left = Vec::new();
            let _ = unread.read_to_end(&mut left);
            left.append(&mut unsent);
            if !left.is_empty()
                && let Ok(source) = p.fd(fd)
            {
                source.unread(p, left).await?;
            }
        }
        Ok(result)
    }
}

impl Input {
    /// Copies a descriptor of the process to the program, and closes the pipe at its end.
    async fn feed(&mut self, p: &Process, watcher: Watcher<'_>) -> Result<()> {
        let source = p.fd(self.fd).ok().filter(|source| source.can_read());
        let Some((source, mut pipe)) = self.pipe.take().and_then(|pipe| Some((source?, pipe))) else {
            return Ok(());
        };
        loop {
            let count = match source.read(p, &mut self.unsent, CHUNK, None).await {
                Err(errno) if self.fd == 0 => return Err(Error::about("read error", errno)),
                count => count.unwrap_or(0),
            };
            watcher(self.fd, &self.unsent).await;
            if count == 0 {
                return Ok(());
            }
            while !self.unsent.is_empty() {
                let sent = pipe.write(&self.unsent).await.map_err(failure)?;
                self.unsent.drain(..sent);
            }
        }
    }
}

/// Copies one of the program's streams, with secrets masked, since it may find one in its environment or its files.
///
/// Once the program has ended, this does not wait for a daemon that still has the pipe open.
async fn relay(
    p: &Process,
    (fd, mut pipe): (u32, Async<File>),
    watcher: Watcher<'_>,
    ended: &OnceCell<()>,
) -> Result<()> {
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
            watcher(fd, &bytes).await;
            match async { p.fd(fd)?.write(p, &bytes).await }.await {
                // Closing the pipe lets the program find out as it would anywhere.
                Err(Errno::EPIPE) => return Ok(()),
                Err(errno) if fd == 1 => return Err(Error::about("write error", errno)),
                _ => {}
            }
        }
        if count == 0 {
            return Ok(());
        }
    }
}
