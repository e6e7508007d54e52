//! The three streams that join a call to its host.

use std::io;
use std::sync::{Arc, Mutex};

use hermitsh_vfs::Budget;

use crate::{BoxFuture, Errno, LastingCharge, Limit, Meter, lock};

/// Takes a call's output as it is written. The writer waits for the future, which gives back-pressure.
pub trait Sink: Send + Sync {
    /// Takes some bytes. `BrokenPipe` raises SIGPIPE in the writer.
    fn write<'a>(&'a self, bytes: &'a [u8]) -> BoxFuture<'a, io::Result<()>>;
}

/// Gives the next piece of a call's input each time it is called; an empty one ends it.
pub type Source = Box<dyn FnMut() -> BoxFuture<'static, io::Result<Vec<u8>>> + Send>;

/// A call's standard input: some bytes, then whatever a source gives.
#[derive(Default)]
pub struct Stdin {
    buffer: Vec<u8>,
    start: usize,
    source: Option<Source>,
    /// The pending call of `source`. It is kept here so that no input is lost if the reader is killed or times out.
    request: Option<BoxFuture<'static, io::Result<Vec<u8>>>>,
}

impl Stdin {
    /// An input that consists of these bytes.
    pub fn bytes(buffer: Vec<u8>) -> Self {
        Self { buffer, ..Self::default() }
    }

    /// A streamed input. `source` is called only when the script reads.
    pub fn stream(source: Source) -> Self {
        Self { source: Some(source), ..Self::default() }
    }
}

/// A call's standard input, output and error. An output stream without a sink is captured in memory.
pub(crate) struct Standard {
    stdin: async_lock::Mutex<Stdin>,
    /// Whether the call was given any input. If not, standard input is like `/dev/null`, and is no pipe.
    pub has_input: bool,
    sinks: [Option<Arc<dyn Sink>>; 2],
    captured: Mutex<([Vec<u8>; 2], LastingCharge)>,
}

impl Standard {
    pub fn new(stdin: Stdin, sinks: [Option<Arc<dyn Sink>>; 2], budget: &Arc<Budget>) -> Self {
        Self {
            has_input: stdin.source.is_some() || !stdin.buffer.is_empty(),
            stdin: stdin.into(),
            sinks,
            captured: Mutex::new((Default::default(), LastingCharge::new(budget))),
        }
    }

    /// Whether no request for input is waiting for the host.
    pub fn is_idle(&self) -> bool {
        self.stdin.try_lock().is_some_and(|stdin| stdin.request.is_none())
    }

    pub fn is_readable(&self) -> bool {
        self.stdin.try_lock().is_some_and(|stdin| stdin.start < stdin.buffer.len() || stdin.source.is_none())
    }

    pub async fn read(&self, out: &mut Vec<u8>, max: usize, until: Option<u8>) -> Result<usize, Errno> {
        let mut guard = self.stdin.lock().await;
        let stdin = &mut *guard;
        if stdin.start == stdin.buffer.len()
            && let Some(source) = &mut stdin.source
        {
            let piece = stdin.request.get_or_insert_with(source).await;
            stdin.request = None;
            (stdin.buffer, stdin.start) = (piece?, 0);
            if stdin.buffer.is_empty() {
                stdin.source = None;
            }
        }
        let unread = &stdin.buffer[stdin.start..];
        let count = super::take_len(unread, max, until);
        out.extend_from_slice(&unread[..count]);
        stdin.start += count;
        Ok(count)
    }

    pub async fn unread(&self, bytes: Vec<u8>) {
        let stdin = &mut *self.stdin.lock().await;
        stdin.buffer.splice(..std::mem::take(&mut stdin.start), bytes);
    }

    /// Writes to standard output (0) or standard error (1).
    pub async fn write(&self, stream: usize, bytes: &[u8], meter: &Meter) -> Result<(), Errno> {
        match &self.sinks[stream] {
            Some(sink) => Ok(sink.write(bytes).await?),
            None => self.capture(stream, bytes, meter),
        }
    }

    pub fn capture(&self, stream: usize, bytes: &[u8], meter: &Meter) -> Result<(), Errno> {
        let mut guard = lock(&self.captured);
        let (captured, charge) = &mut *guard;
        let kept = bytes.len().min(meter.0.call.limits.output - charge.bytes());
        charge.set(charge.bytes() + kept, meter).map_err(|_| Errno::ENOMEM)?;
        captured[stream].extend_from_slice(&bytes[..kept]);
        if kept < bytes.len() {
            meter.exceed(Limit::Output);
        }
        Ok(())
    }

    pub fn is_captured(&self, stream: usize) -> bool {
        self.sinks[stream].is_none()
    }

    pub fn take_captured(&self) -> [Vec<u8>; 2] {
        std::mem::take(&mut lock(&self.captured).0)
    }
}
