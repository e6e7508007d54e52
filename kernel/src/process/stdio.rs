//! A process's standard output, which is buffered, and its diagnostics, which are not.

use std::fmt::Display;

use hermitsh_engines::quote;

use super::Process;
use crate::io::output::BUFFER;
use crate::{Errno, Error, Result, Signal, Status, Stop};

fn write_error(errno: Errno) -> Error {
    Error::about("write error", errno)
}

impl Process {
    /// Counts one step of a loop, and now and then lets other processes and the host run.
    #[inline]
    pub async fn tick(&mut self) {
        if self.meter.is_due(1) {
            self.take_turns().await;
        }
    }

    /// Counts `work` steps at once, and now and then lets other processes and the host run. One step is about 64 bytes
    /// scanned.
    #[inline]
    pub async fn work(&mut self, work: usize) {
        if self.meter.is_due(work) {
            self.take_turns().await;
        }
    }

    #[cold]
    fn take_turns(&mut self) -> crate::BoxFuture<'_, ()> {
        Box::pin(async {
            self.flush_or_defer().await;
            self.meter.take_turns().await;
        })
    }

    /// Writes to standard output.
    #[inline]
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() >= BUFFER {
            return self.flush_with(bytes).await.map_err(write_error);
        }
        self.out.extend_from_slice(bytes);
        self.drain().await
    }

    /// The buffer of standard output, to append to. Await [`Process::drain`] after each line or so.
    #[inline]
    pub fn out(&mut self) -> &mut Vec<u8> {
        &mut self.out
    }

    /// Ticks, and flushes standard output if much of it is waiting.
    #[inline]
    pub async fn drain(&mut self) -> Result<()> {
        if self.out.len() >= BUFFER || self.out_error.is_some() {
            return self.flush().await;
        }
        self.tick().await;
        Ok(())
    }

    /// Writes out what is buffered.
    pub async fn flush(&mut self) -> Result<()> {
        self.flush_with(b"").await.map_err(write_error)
    }

    /// Writes out what is buffered, and then `more`.
    pub fn flush_with<'a>(&'a mut self, more: &'a [u8]) -> crate::BoxFuture<'a, Result<(), Errno>> {
        Box::pin(async move {
            if self.charge_out_buffer().is_err() {
                // Keep as much of the output so far as can be written without waiting.
                let _ = self.try_flush();
            }
            let mut buffer = std::mem::take(&mut self.out);
            let mut result = self.out_error.take().map_or(Ok(()), Err);
            for bytes in [&buffer[..], more] {
                if result.is_ok() && !bytes.is_empty() {
                    result = async { self.fd(1)?.write(self, bytes).await }.await;
                }
            }
            buffer.clear();
            buffer.shrink_to(4 * BUFFER);
            self.out = buffer;
            // Shrinking a charge cannot fail.
            let _ = self.charge_out_buffer();
            result
        })
    }

    /// Updates the memory charge for standard output's buffer. This is done whenever the process may be about to wait.
    ///
    /// The charge is capped at the size that the buffer is shrunk to. A command that appends more charges for it
    /// itself.
    fn charge_out_buffer(&mut self) -> Result<(), Stop> {
        match &mut self.out_charge {
            None if self.out.capacity() < 4096 => Ok(()),
            charge => {
                charge.get_or_insert_with(|| self.meter.charge()).set(self.out.capacity().min(4 * BUFFER))
            }
        }
    }

    /// Flushes on the command's behalf, keeping a failure for its next write.
    pub(crate) async fn flush_or_defer(&mut self) {
        if !self.out.is_empty() {
            self.out_error = self.flush_with(b"").await.err();
        }
    }

    /// Writes as much buffered output as can be written without waiting, and says whether that was all.
    ///
    /// This is for synchronous code. A closed pipe raises SIGPIPE, which usually stops the process.
    pub fn try_flush(&mut self) -> Result<bool, Stop> {
        match self.fd(1).and_then(|stdout| stdout.write_now(self, &self.out)) {
            Ok(written) => drop(self.out.drain(..written)),
            Err(errno) => {
                if errno == Errno::EPIPE {
                    self.meter.0.deliver(Signal::PIPE);
                }
                self.out.clear();
                self.out_error = Some(errno);
            }
        }
        if self.call().has_ended() || self.meter.0.killed_by().is_some() {
            Err(Stop)
        } else {
            Ok(self.out.is_empty())
        }
    }

    /// Writes `bytes` unchanged to standard error, after flushing standard output. A failure is ignored.
    pub async fn write_stderr(&mut self, bytes: &[u8]) {
        Box::pin(async {
            self.flush_or_defer().await;
            if let Ok(stderr) = self.fd(2) {
                let _ = stderr.write(self, bytes).await;
            }
        })
        .await;
    }

    /// Prints `NAME: message` on standard error, and gives status 1.
    ///
    /// What the message cites as `‘text’` is shown as `'text'` where the locale is not UTF-8.
    pub async fn warn(&mut self, message: impl AsRef<[u8]>) -> Status {
        let plain = (!self.is_utf8()).then(|| quote::straightened(message.as_ref()));
        let line = [&self.name[..], b": ", plain.as_deref().unwrap_or(message.as_ref()), b"\n"].concat();
        self.write_stderr(&line).await;
        Status::FAILURE
    }

    /// Prints `NAME: subject: reason` on standard error, and gives status 1. Quoting is up to the caller.
    pub async fn complain(&mut self, subject: impl AsRef<[u8]>, reason: impl Display) -> Status {
        self.warn(Error::about(subject, reason).message()).await
    }
}
