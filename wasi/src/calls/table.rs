//! What preview 1 lacks for descriptors: copies, pipes, closing on exec, and `flock`.

use hermitsh_kernel::{Descriptor, Errno, LockKind, MAX_FD};

use crate::abi::{Answer, Fault};
use crate::guest::{Guest, Handle};
use crate::memory::Memory;
use crate::program::Thread;

/// `flock`'s operations.
const SHARED: u32 = 1;
const EXCLUSIVE: u32 = 2;
const NO_WAIT: u32 = 4;
const UNLOCK: u32 = 8;

impl Guest {
    /// Copies `fd` to `number`, or unless `is_exact` to the first free number from there.
    pub async fn fd_duplicate(
        &mut self,
        m: &mut Memory<'_>,
        fd: u32,
        number: u32,
        is_exact: u32,
        out: u32,
    ) -> Answer {
        let handle = self.handle(fd)?.clone();
        if number > MAX_FD {
            return Err(if is_exact != 0 { Errno::EBADF } else { Errno::EINVAL }.into());
        } else if is_exact == 0 {
            return m.put_u32(out, self.insert_from(number, handle)?);
        }
        self.set(number as usize, Some(handle));
        m.put_u32(out, number as usize)
    }

    /// Gives whether `fd` closes on exec, and then clears that with 0 or sets it with 1.
    pub async fn fd_close_on_exec(&mut self, m: &mut Memory<'_>, fd: u32, change: u32, out: u32) -> Answer {
        self.handle(fd)?;
        let was_set = match change {
            0 => self.closing_on_exec.remove(&fd),
            1 => !self.closing_on_exec.insert(fd),
            _ => self.closing_on_exec.contains(&fd),
        };
        m.put_u32(out, was_set.into())
    }

    pub async fn fd_close_range(&mut self, _: &mut Memory<'_>, first: u32, end: u32) -> Answer {
        for fd in first..end.min(MAX_FD + 1) {
            if self.handle(fd).is_ok() {
                self.replace(fd, None)?;
            }
        }
        Ok(())
    }

    pub async fn fd_pipe(&mut self, m: &mut Memory<'_>, out: u32) -> Answer {
        m.check(out, 8)?;
        let (reader, writer) = Descriptor::pipe(self.p.meter());
        let reader = self.insert(Handle::stream(reader))?;
        let writer = self.insert(Handle::stream(writer)).inspect_err(|_| self.set(reader, None))?;
        m.put_fields(out, [reader as u32, writer as u32])
    }
}

impl Thread {
    pub async fn fd_flock(&mut self, _: &mut Memory<'_>, fd: u32, operation: u32) -> Answer {
        let descriptor = self.guest.lock().await.stream(fd)?.descriptor.clone();
        let kind = match operation & !NO_WAIT {
            SHARED => LockKind::Shared,
            EXCLUSIVE => LockKind::Exclusive,
            UNLOCK => {
                descriptor.unlock();
                return Ok(());
            }
            _ => return Err(Errno::EINVAL.into()),
        };
        let is_taken = self.wait(descriptor.lock(self.p(), kind, operation & NO_WAIT == 0)).await??;
        if is_taken { Ok(()) } else { Err(Fault::AGAIN) }
    }
}
