//! Open-file descriptions. Descriptors that are copies of each other share one, and so its position.

use std::future::poll_fn;
use std::io::SeekFrom;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use hermitsh_vfs::{Device, Draft, File, Opened};

use super::lock::{Guard, LockKind};
use super::pipe::{End, Pipe};
use crate::{Errno, Kind, Metadata, Meter, OpenOptions, Process, Signal, Socket, Stop, lock};

/// The size of a read that stops at a delimiter. It is small because the bytes after the delimiter are read again.
const LINE_GUESS: usize = 256;

/// A reference to an open file, pipe, socket, device or host stream. It closes when the last clone is dropped.
#[derive(Clone)]
pub struct Descriptor(Arc<Description>);

struct Description {
    stream: Stream,
    options: OpenOptions,
    lock: Mutex<Option<Guard>>,
}

enum Stream {
    File {
        file: Arc<File>,
        position: AtomicU64,
    },
    Pipe(End),
    Socket(Arc<Socket>),
    Device(Device, Box<Metadata>),
    Draft(Box<Mutex<Draft>>),
    /// Stream 0, 1 or 2 of whichever call is running, since a session's descriptors outlive a call.
    Standard(usize),
}

impl Descriptor {
    fn new(stream: Stream, options: OpenOptions) -> Self {
        Self(Arc::new(Description { stream, options, lock: Mutex::default() }))
    }

    fn end_of(pipe: Arc<Pipe>, options: OpenOptions) -> Self {
        Self::new(Stream::Pipe(End::open(pipe, options.read, options.write)), options)
    }

    pub(crate) fn standard(number: usize) -> Self {
        Self::new(Stream::Standard(number), if number == 0 { OpenOptions::READ } else { OpenOptions::APPEND })
    }

    /// A new pipe: its reading end, then its writing end.
    pub fn pipe(meter: &Meter) -> (Self, Self) {
        let pipe = Pipe::new(meter);
        (Self::end_of(pipe.clone(), OpenOptions::READ), Self::end_of(pipe, OpenOptions::WRITE))
    }

    pub(super) fn of_socket(socket: Socket) -> Self {
        Self::new(Stream::Socket(Arc::new(socket)), OpenOptions { write: true, ..OpenOptions::READ })
    }

    /// The socket that this is, if it is one.
    pub fn socket(&self) -> Option<&Arc<Socket>> {
        if let Stream::Socket(socket) = &self.0.stream { Some(socket) } else { None }
    }

    /// The pipe that reads take from, if there is one.
    fn incoming(&self) -> Option<&End> {
        match &self.0.stream {
            Stream::Pipe(end) => Some(end),
            _ => Some(&self.socket()?.incoming),
        }
    }

    /// The pipe that writes go to, if there is one.
    fn outgoing(&self) -> Option<&End> {
        match &self.0.stream {
            Stream::Pipe(end) => Some(end),
            _ => Some(&self.socket()?.outgoing),
        }
    }

    /// The reading end of a pipe that holds `bytes` and has no writer.
    pub fn from_bytes(bytes: Vec<u8>, meter: &Meter) -> Result<Self, Stop> {
        Ok(Self::end_of(Pipe::filled(bytes, meter)?, OpenOptions::READ))
    }

    /// A write-only descriptor that collects its bytes in a [`Draft`].
    pub fn draft(p: &Process) -> Self {
        Self::new(Stream::Draft(Box::new(Mutex::new(Draft::new(p.fs())))), OpenOptions::APPEND)
    }

    /// Takes the bytes collected by a descriptor from [`draft`](Self::draft). Fails with `EINVAL` for any other.
    pub fn take_draft(&self, p: &Process) -> Result<Draft, Errno> {
        let Stream::Draft(draft) = &self.0.stream else { return Err(Errno::EINVAL) };
        Ok(std::mem::replace(&mut lock(draft), Draft::new(p.fs())))
    }

    pub(crate) async fn open(p: &Process, path: &[u8], options: OpenOptions) -> Result<Self, Errno> {
        let stream = match p.fs().open(path, options).await? {
            Opened::File(file) => Stream::File { file: Arc::new(file), position: 0.into() },
            Opened::Device(device, metadata) => Stream::Device(device, Box::new(metadata)),
            Opened::Descriptor(fd) => {
                return Box::pin(p.fd(fd).map_err(|_| Errno::ENOENT)?.reopen(p, options)).await;
            }
            Opened::Fifo(metadata) => {
                let pipe = p.call().system.fifo(metadata.inode, || Pipe::new(p.meter()));
                let end = End::open(pipe, options.read, options.write);
                poll_fn(|cx| end.poll_peer(cx)).await;
                Stream::Pipe(end)
            }
        };
        Ok(Self::new(stream, options))
    }

    /// As on Linux, `/dev/fd/N` opens a file afresh: `echo x >/dev/stdout` truncates it.
    async fn reopen(&self, p: &Process, options: OpenOptions) -> Result<Self, Errno> {
        let stream = match &self.0.stream {
            Stream::File { .. } if options.write && !self.0.options.write => return Err(Errno::EACCES),
            Stream::File { file, .. } => {
                if options.read {
                    file.require_readable(p.fs())?;
                }
                if options.truncate {
                    file.set_len(p.fs(), 0).await?;
                }
                Stream::File { file: file.clone(), position: 0.into() }
            }
            Stream::Pipe(end) => return Ok(Self::end_of(end.pipe.clone(), options)),
            Stream::Device(device, metadata) => Stream::Device(*device, metadata.clone()),
            Stream::Draft(_) | Stream::Standard(_) | Stream::Socket(_) => return Ok(self.clone()),
        };
        Ok(Self::new(stream, options))
    }

    /// Whether the descriptor was opened for reading.
    pub fn can_read(&self) -> bool {
        self.0.options.read
    }

    /// Whether the descriptor was opened for writing.
    pub fn can_write(&self) -> bool {
        self.0.options.write
    }

    /// Whether both are the same description.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether this is a pipe whose readers have all closed it.
    pub fn is_broken(&self) -> bool {
        self.outgoing().is_some_and(|end| !end.has_reader())
    }

    /// Whether this is an end of a pipe, FIFO or socket.
    pub fn is_pipe(&self) -> bool {
        self.incoming().is_some()
    }

    /// Whether this is a pipe that is empty and whose writers have all closed it.
    pub fn is_exhausted(&self) -> bool {
        self.incoming().is_some_and(End::is_exhausted)
    }

    /// Waits until a read would not.
    pub async fn readable(&self, p: &Process) -> Result<(), Errno> {
        match &self.0.stream {
            Stream::Pipe(end) => poll_fn(|cx| end.poll_readable(cx)).await,
            Stream::Socket(socket) => poll_fn(|cx| socket.incoming.poll_readable(cx)).await,
            Stream::Standard(0) => _ = p.call().standard.read(&mut Vec::new(), 0, None).await?,
            _ => {}
        }
        Ok(())
    }

    /// Waits until a pipe has room, or no reader. Anything else is always writable.
    pub async fn writable(&self) {
        if let Some(end) = self.outgoing() {
            poll_fn(|cx| end.poll_writable(cx)).await;
        }
    }

    /// Waits until [`Self::is_broken`] is true.
    pub async fn broken(&self) {
        poll_fn(|cx| self.outgoing().map_or(Poll::Pending, |end| end.poll_broken(cx))).await;
    }

    /// Writes what a pipe has room for, which may be nothing, and says how much. A closed pipe raises SIGPIPE.
    pub async fn write_some(&self, p: &Process, bytes: &[u8]) -> Result<usize, Errno> {
        p.meter().halt_if_stopped().await;
        let result = self.write_now(p, bytes);
        self.finish_write(p, result, result.unwrap_or(0)).await
    }

    /// Whether the descriptor is one of the call's own three streams.
    pub fn is_standard(&self) -> bool {
        matches!(self.0.stream, Stream::Standard(_))
    }

    /// Whether a read would answer without waiting for a writer.
    pub fn is_ready(&self, p: &Process) -> bool {
        match &self.0.stream {
            Stream::Pipe(end) => end.is_readable(),
            Stream::Socket(socket) => socket.incoming.is_readable(),
            Stream::Standard(0) => p.call().standard.is_readable(),
            _ => true,
        }
    }

    /// Whether a read would not wait, having first given the host a moment to supply standard input.
    ///
    /// The host is asked for input only on demand, so until then [`Self::is_ready`] cannot know.
    #[doc(hidden)]
    pub async fn probe(&self, p: &Process) -> bool {
        const MOMENT: std::time::Duration = std::time::Duration::from_millis(50);
        let standard = &p.call().standard;
        if matches!(self.0.stream, Stream::Standard(0)) && standard.is_idle() {
            let fetch = async { _ = standard.read(&mut Vec::new(), 0, None).await };
            futures_lite::future::or(fetch, p.sleep_until(p.monotonic().saturating_add(MOMENT))).await;
        }
        self.is_ready(p)
    }

    /// Appends up to `max` bytes to `out`, and returns how many. Zero means the end of the input.
    ///
    /// With `until`, nothing after that byte is consumed, so the next reader gets it.
    pub async fn read(
        &self,
        p: &Process,
        out: &mut Vec<u8>,
        max: usize,
        until: Option<u8>,
    ) -> Result<usize, Errno> {
        if !self.can_read() {
            return Err(Errno::EBADF);
        }
        // Tick before the read, so that dropping this future while it yields never loses bytes.
        p.meter().tick(2).await;
        let start = out.len();
        let guess = if until.is_some() { max.min(LINE_GUESS) } else { max };
        let count = match &self.0.stream {
            Stream::Pipe(end) => poll_fn(|cx| end.poll_read(cx, out, max, until)).await,
            Stream::Socket(socket) => poll_fn(|cx| socket.incoming.poll_read(cx, out, max, until)).await,
            Stream::Standard(_) => Box::pin(p.call().standard.read(out, max, until)).await?,
            Stream::File { file, position } => {
                let offset = position.load(Relaxed);
                let result = file.read(p.fs(), offset, guess, out).await;
                p.meter().halt_if_stopped().await;
                result?;
                let count = super::take_len(&out[start..], max, until);
                position.store(offset + count as u64, Relaxed);
                count
            }
            Stream::Device(Device::Null, _) | Stream::Draft(_) => 0,
            Stream::Device(device, _) => {
                out.resize(start + guess, 0);
                if *device == Device::Random {
                    p.random(&mut out[start..]);
                }
                super::take_len(&out[start..], max, until)
            }
        };
        out.truncate(start + count);
        p.meter().is_due(count / 64);
        Ok(count)
    }

    /// Puts back the bytes that were last read, for the next reader.
    pub async fn unread(&self, p: &Process, bytes: Vec<u8>) -> Result<(), Stop> {
        match &self.0.stream {
            Stream::Pipe(end) => end.unread(bytes, p.meter())?,
            Stream::Socket(socket) => socket.incoming.unread(bytes, p.meter())?,
            Stream::Standard(_) => p.call().standard.unread(bytes).await,
            Stream::File { position, .. } => {
                position.store(position.load(Relaxed).saturating_sub(bytes.len() as u64), Relaxed);
            }
            Stream::Device(..) | Stream::Draft(_) => {}
        }
        Ok(())
    }

    /// Writes all of `bytes`. A closed pipe raises SIGPIPE, and `EPIPE` is returned only if the process survives it.
    pub async fn write(&self, p: &Process, bytes: &[u8]) -> Result<(), Errno> {
        let result = self.write_all(p, bytes).await;
        self.finish_write(p, result, bytes.len()).await
    }

    /// Raises SIGPIPE if a write found no reader, and counts the write's work.
    async fn finish_write<T>(&self, p: &Process, result: Result<T, Errno>, len: usize) -> Result<T, Errno> {
        if matches!(result, Err(Errno::EPIPE)) {
            p.meter().0.deliver(Signal::PIPE);
        }
        p.meter().halt_if_stopped().await;
        p.meter().tick(2 + len / 64).await;
        result
    }

    async fn write_all(&self, p: &Process, mut bytes: &[u8]) -> Result<(), Errno> {
        p.meter().halt_if_stopped().await;
        match &self.0.stream {
            _ if !self.can_write() => return Err(Errno::EBADF),
            _ if bytes.is_empty() => {}
            Stream::Pipe(_) | Stream::Socket(_) => {
                let end = self.outgoing().ok_or(Errno::EBADF)?;
                while !bytes.is_empty() {
                    bytes = &bytes[poll_fn(|cx| end.poll_write(Some(cx), bytes, p.meter())).await?..];
                }
            }
            Stream::File { file, position } => {
                let offset = (!self.0.options.append).then(|| position.load(Relaxed));
                position.store(file.write(p.fs(), offset, bytes).await?, Relaxed);
            }
            Stream::Draft(draft) => lock(draft).append(p.fs(), bytes)?,
            Stream::Device(Device::Full, _) => return Err(Errno::ENOSPC),
            Stream::Device(..) => {}
            Stream::Standard(number) => p.call().standard.write(number - 1, bytes, p.meter()).await?,
        }
        Ok(())
    }

    /// Writes what can be written without waiting, and says how much that was.
    pub(crate) fn write_now(&self, p: &Process, bytes: &[u8]) -> Result<usize, Errno> {
        let call = p.call();
        match &self.0.stream {
            _ if !self.can_write() => Err(Errno::EBADF),
            Stream::Pipe(_) | Stream::Socket(_) => {
                match self.outgoing().ok_or(Errno::EBADF)?.poll_write(None, bytes, p.meter()) {
                    Poll::Ready(result) => result,
                    Poll::Pending => Ok(0),
                }
            }
            Stream::Standard(number) if call.standard.is_captured(number - 1) => {
                call.standard.capture(number - 1, bytes, p.meter()).map(|()| bytes.len())
            }
            Stream::Device(device, _) if *device != Device::Full => Ok(bytes.len()),
            // A sink or a mount might start the write and then wait.
            _ => Ok(0),
        }
    }

    /// Moves the position of a file, and gives the new one.
    pub async fn seek(&self, p: &Process, to: SeekFrom) -> Result<u64, Errno> {
        let (file, position) = match &self.0.stream {
            Stream::File { file, position } => (file, position),
            Stream::Device(..) => return Ok(0),
            _ => return Err(Errno::ESPIPE),
        };
        let target = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(by) => position.load(Relaxed).checked_add_signed(by),
            SeekFrom::End(by) => file.length(p.fs()).await?.checked_add_signed(by),
        };
        let target = target.filter(|&target| target <= i64::MAX as u64).ok_or(Errno::EINVAL)?;
        position.store(target, Relaxed);
        Ok(target)
    }

    /// How many bytes reading a file from its start would give, whatever its metadata says.
    pub async fn length(&self, p: &Process) -> Result<u64, Errno> {
        match &self.0.stream {
            Stream::File { file, .. } => file.length(p.fs()).await,
            _ => Ok(0),
        }
    }

    /// Cuts a file, or extends it with a hole.
    pub async fn set_len(&self, p: &Process, len: u64) -> Result<(), Errno> {
        match &self.0.stream {
            Stream::File { file, .. } if self.can_write() => file.set_len(p.fs(), len).await,
            _ => Err(Errno::EINVAL),
        }
    }

    /// The canonical path that a file was opened by, if that was for writing.
    pub fn written_path(&self) -> Option<&[u8]> {
        match &self.0.stream {
            Stream::File { file, .. } if self.can_write() => Some(file.path()),
            _ => None,
        }
    }

    /// Takes an advisory lock on the file, and returns whether it succeeded. With `wait`, it waits for other holders.
    ///
    /// As on Linux, a lock of the other kind that this description holds is released first.
    pub async fn lock(&self, p: &Process, kind: LockKind, wait: bool) -> Result<bool, Errno> {
        let file = match &self.0.stream {
            // Pipes have no inode numbers of their own, so the address identifies them.
            Stream::Pipe(end) => (u64::MAX, Arc::as_ptr(&end.pipe).addr() as u64),
            _ => self.metadata(p).await.map(|metadata| (metadata.device, metadata.inode))?,
        };
        Ok(poll_fn(|cx| {
            let mut held = lock(&self.0.lock);
            if held.as_ref().is_none_or(|guard| guard.kind != kind) {
                *held = None;
                *held = p.system().locks.take(file, kind, if wait { cx.waker() } else { Waker::noop() });
            }
            if held.is_none() && wait { Poll::Pending } else { Poll::Ready(held.is_some()) }
        })
        .await)
    }

    /// Releases the advisory lock that it holds, if any.
    pub fn unlock(&self) {
        *lock(&self.0.lock) = None;
    }

    /// What `fstat` says. The host's streams look like pipes, and nothing is a terminal.
    pub async fn metadata(&self, p: &Process) -> Result<Metadata, Errno> {
        match &self.0.stream {
            Stream::File { file, .. } => file.metadata().await,
            Stream::Device(_, metadata) => Ok((**metadata).clone()),
            Stream::Pipe(end) => Ok(Metadata::anonymous(Kind::Fifo, end.pipe.inode(), p.now())),
            Stream::Socket(socket) => {
                Ok(Metadata::anonymous(Kind::Socket, socket.incoming.pipe.inode(), p.now()))
            }
            Stream::Draft(_) => Ok(Metadata::anonymous(Kind::Fifo, 3, p.now())),
            Stream::Standard(0) if !p.call().standard.has_input => {
                Ok(Metadata::anonymous(Kind::Device, 0, p.now()))
            }
            Stream::Standard(number) => Ok(Metadata::anonymous(Kind::Fifo, *number as u64, p.now())),
        }
    }
}
