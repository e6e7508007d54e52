//! A bounded pipe, which also implements FIFOs, here-documents and each direction of a socket.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use crate::{Errno, LastingCharge, Meter, Stop, lock};

const CAPACITY: usize = 64 * 1024;
/// Writes up to this size are never split, as POSIX promises.
const ATOMIC: usize = 4096;

/// The inode number of a call's first pipe. Those below it are for the host's streams and the like.
const FIRST_INODE: u64 = 16;

pub(crate) struct Pipe(Mutex<State>);

struct State {
    inode: u64,
    capacity: usize,
    /// Whether `shutdown` has ended it, whichever ends are open.
    is_shut: bool,
    /// The unread bytes are those from `start`.
    buffer: Vec<u8>,
    start: usize,
    charge: LastingCharge,
    /// How many ends are open now (`open`) and have ever been opened (`opened`), indexed by `READ` and `WRITE`.
    open: [usize; 2],
    opened: [u64; 2],
    waiting: Vec<Waker>,
}

const READ: usize = 0;
const WRITE: usize = 1;

impl State {
    fn has(&self, side: usize) -> bool {
        self.open[side] > 0 && !self.is_shut
    }

    fn wait<T>(&mut self, cx: &Context<'_>) -> Poll<T> {
        if !self.waiting.iter().any(|waker| waker.will_wake(cx.waker())) {
            self.waiting.push(cx.waker().clone());
        }
        Poll::Pending
    }

    fn wake(&mut self) {
        self.waiting.drain(..).for_each(Waker::wake);
    }
}

impl Pipe {
    pub fn new(meter: &Meter) -> Arc<Self> {
        Self::with_capacity(CAPACITY, meter)
    }

    pub fn with_capacity(capacity: usize, meter: &Meter) -> Arc<Self> {
        let (buffer, waiting) = (Vec::new(), Vec::new());
        Arc::new(Self(Mutex::new(State {
            inode: FIRST_INODE + meter.0.call.pipes.fetch_add(1, Relaxed),
            capacity,
            is_shut: false,
            buffer,
            start: 0,
            charge: meter.lasting_charge(),
            open: [0; 2],
            opened: [0; 2],
            waiting,
        })))
    }

    /// The number by which `cp <(a) >(b)` and `test -ef` tell two pipes apart.
    pub fn inode(&self) -> u64 {
        lock(&self.0).inode
    }

    /// Makes writes fail, and reads end after what is unread.
    pub fn shut(&self) {
        let mut state = lock(&self.0);
        state.is_shut = true;
        state.wake();
    }

    /// A pipe preloaded with `bytes`, which may exceed the usual capacity.
    pub fn filled(bytes: Vec<u8>, meter: &Meter) -> Result<Arc<Self>, Stop> {
        let pipe = Self::new(meter);
        let mut state = lock(&pipe.0);
        state.charge.set(bytes.len(), meter)?;
        state.buffer = bytes;
        drop(state);
        Ok(pipe)
    }
}

/// One opening of a pipe. Dropping it closes that end.
pub(crate) struct End {
    pub pipe: Arc<Pipe>,
    sides: [bool; 2],
    /// How many times each side had been opened before this one was.
    seen: [u64; 2],
}

impl End {
    pub fn open(pipe: Arc<Pipe>, read: bool, write: bool) -> Self {
        let mut state = lock(&pipe.0);
        let (sides, seen) = ([read, write], state.opened);
        for side in [READ, WRITE] {
            state.open[side] += usize::from(sides[side]);
            state.opened[side] += u64::from(sides[side]);
        }
        state.wake();
        drop(state);
        Self { pipe, sides, seen }
    }

    /// Ready once the other side is open, or has been opened since this end was. Opening a FIFO blocks on this.
    pub fn poll_peer(&self, cx: &Context<'_>) -> Poll<()> {
        let mut state = lock(&self.pipe.0);
        let met = |side: usize| state.open[side] > 0 || state.opened[side] > self.seen[side];
        if met(READ) && met(WRITE) { Poll::Ready(()) } else { state.wait(cx) }
    }

    pub fn unread(&self, bytes: Vec<u8>, meter: &Meter) -> Result<(), Stop> {
        let state = &mut *lock(&self.pipe.0);
        state.charge.set(state.buffer.len() + bytes.len(), meter)?;
        state.buffer.splice(..std::mem::take(&mut state.start), bytes);
        state.wake();
        Ok(())
    }

    pub fn has_reader(&self) -> bool {
        lock(&self.pipe.0).has(READ)
    }

    /// Ready when the pipe has no reader.
    pub fn poll_broken(&self, cx: &Context<'_>) -> Poll<()> {
        if self.has_reader() { lock(&self.pipe.0).wait(cx) } else { Poll::Ready(()) }
    }

    pub fn is_readable(&self) -> bool {
        let state = lock(&self.pipe.0);
        state.start < state.buffer.len() || !state.has(WRITE)
    }

    /// Whether the pipe is empty and has no writer.
    pub fn is_exhausted(&self) -> bool {
        let state = lock(&self.pipe.0);
        state.start == state.buffer.len() && !state.has(WRITE)
    }

    /// Ready when a read would not wait.
    pub fn poll_readable(&self, cx: &Context<'_>) -> Poll<()> {
        if self.is_readable() { Poll::Ready(()) } else { lock(&self.pipe.0).wait(cx) }
    }

    /// Ready when a write would put something in the pipe, or fail.
    pub fn poll_writable(&self, cx: &Context<'_>) -> Poll<()> {
        let mut state = lock(&self.pipe.0);
        let is_full = state.buffer.len() - state.start > state.capacity - ATOMIC;
        if is_full && state.has(READ) { state.wait(cx) } else { Poll::Ready(()) }
    }

    pub fn poll_read(
        &self,
        cx: &Context<'_>,
        out: &mut Vec<u8>,
        max: usize,
        until: Option<u8>,
    ) -> Poll<usize> {
        let mut state = lock(&self.pipe.0);
        let unread = &state.buffer[state.start..];
        if unread.is_empty() {
            return if state.has(WRITE) { state.wait(cx) } else { Poll::Ready(0) };
        }
        let count = super::take_len(unread, max, until);
        out.extend_from_slice(&unread[..count]);
        state.start += count;
        // Waking a blocked writer for each line that is read would move the buffer each time.
        if state.buffer.len() - state.start <= state.capacity / 2 {
            state.wake();
        }
        Poll::Ready(count)
    }

    /// Writes as much as fits and returns how much. Without `cx`, no waker is registered when the pipe is full.
    pub fn poll_write(
        &self,
        cx: Option<&Context<'_>>,
        bytes: &[u8],
        meter: &Meter,
    ) -> Poll<Result<usize, Errno>> {
        let mut guard = lock(&self.pipe.0);
        let state = &mut *guard;
        if !state.has(READ) {
            return Poll::Ready(Err(Errno::EPIPE));
        }
        let room = state.capacity.saturating_sub(state.buffer.len() - state.start);
        if room < bytes.len().min(ATOMIC) {
            return cx.map_or(Poll::Pending, |cx| state.wait(cx));
        }
        let count = bytes.len().min(room);
        if state.start == state.buffer.len() || state.buffer.len() + count > state.capacity {
            state.buffer.drain(..std::mem::take(&mut state.start));
        }
        if state.charge.set(state.buffer.capacity().max(state.buffer.len() + count), meter).is_err() {
            return Poll::Ready(Err(Errno::ENOMEM));
        }
        state.buffer.extend_from_slice(&bytes[..count]);
        state.wake();
        Poll::Ready(Ok(count))
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let mut state = lock(&self.pipe.0);
        for side in [READ, WRITE] {
            state.open[side] -= usize::from(self.sides[side]);
        }
        state.wake();
    }
}
