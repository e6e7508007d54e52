//! Reading, writing and seeking.

use std::io::SeekFrom;

use futures_lite::future::poll_once;
use hermitsh_kernel::{Descriptor, Errno, Process};

use super::descriptors::NONBLOCK;
use crate::abi::{Answer, Fault};
use crate::guest::Guest;
use crate::memory::{CHUNK, Memory};
use crate::program::Thread;

/// Copies out the next bytes to write. Small buffers are joined, so that a line written in two parts stays whole in a
/// pipe.
fn gather(m: &Memory, buffers: &mut &[(u32, usize)]) -> Answer<Vec<u8>> {
    let mut gathered = Vec::new();
    while let [(at, len), rest @ ..] = buffers
        && gathered.len() + len <= CHUNK
    {
        let bytes = m.get(*at, *len)?;
        if gathered.is_empty() {
            gathered = bytes;
        } else {
            gathered.extend(bytes);
        }
        *buffers = rest;
    }
    Ok(gathered)
}

impl Thread {
    pub async fn fd_read(
        &mut self,
        m: &mut Memory<'_>,
        fd: u32,
        buffers: u32,
        count: u32,
        out: u32,
    ) -> Answer {
        let (descriptor, flags) = {
            let guest = self.guest.lock().await;
            let stream = guest.stream(fd)?;
            let would_wait = stream.descriptor.can_read() && !stream.descriptor.is_ready(self.p());
            if !would_wait || m.buffers(buffers, count)?.is_empty() {
                return guest.read(m, fd, buffers, count, out).await;
            }
            (stream.descriptor.clone(), stream.flags)
        };
        if flags & NONBLOCK != 0 && !descriptor.probe(self.p()).await {
            return Err(Fault::AGAIN);
        }
        let buffers = m.buffers(buffers, count)?;
        let total = self.wait(read_stream(self.p(), &descriptor, m, buffers)).await??;
        m.put_u32(out, total)
    }

    pub async fn fd_write(
        &mut self,
        m: &mut Memory<'_>,
        fd: u32,
        buffers: u32,
        count: u32,
        out: u32,
    ) -> Answer {
        let (descriptor, flags) = {
            let guest = self.guest.lock().await;
            let stream = guest.stream(fd)?;
            if !stream.descriptor.is_pipe() {
                return guest.write(m, fd, buffers, count, out).await;
            }
            (stream.descriptor.clone(), stream.flags)
        };
        let mut total = 0;
        match self.write_pipe(m, &descriptor, flags, &m.buffers(buffers, count)?, &mut total).await {
            Err(fault) if total == 0 => Err(fault),
            _ => m.put_u32(out, total),
        }
    }

    /// Writes until all is written or something prevents that, and counts the bytes in `total`.
    async fn write_pipe(
        &self,
        m: &Memory<'_>,
        pipe: &Descriptor,
        flags: u16,
        mut buffers: &[(u32, usize)],
        total: &mut usize,
    ) -> Answer {
        while !buffers.is_empty() {
            let mut bytes = &gather(m, &mut buffers)?[..];
            while !bytes.is_empty() {
                match pipe.write_some(self.p(), bytes).await? {
                    0 if flags & NONBLOCK != 0 => return Err(Fault::AGAIN),
                    0 => self.wait(pipe.writable()).await?,
                    count => (bytes, *total) = (&bytes[count..], *total + count),
                }
            }
        }
        Ok(())
    }
}

/// Fills buffers with all that is asked for from a file, and with what there is from a pipe.
async fn read_stream(
    p: &Process,
    descriptor: &Descriptor,
    m: &mut Memory<'_>,
    buffers: Vec<(u32, usize)>,
) -> Answer<usize> {
    let (mut total, mut bytes) = (0, Vec::new());
    for (mut at, mut len) in buffers {
        while len > 0 {
            bytes.clear();
            let reading = descriptor.read(p, &mut bytes, len, None);
            // Once a pipe has given something this must not wait, or a signal could end the call and lose that.
            let result = if total > 0 && (descriptor.is_pipe() || descriptor.is_standard()) {
                poll_once(reading).await
            } else {
                Some(reading.await)
            };
            match result {
                Some(Err(errno)) if total == 0 => return Err(errno.into()),
                None | Some(Ok(0) | Err(_)) => return Ok(total),
                Some(Ok(_)) => m.put(at, &bytes)?,
            }
            (at, len, total) = (at.wrapping_add(bytes.len() as u32), len - bytes.len(), total + bytes.len());
        }
    }
    Ok(total)
}

impl Guest {
    async fn read(&self, m: &mut Memory<'_>, fd: u32, buffers: u32, count: u32, out: u32) -> Answer {
        let (descriptor, buffers) = (&self.stream(fd)?.descriptor, m.buffers(buffers, count)?);
        let total = read_stream(&self.p, descriptor, m, buffers).await?;
        m.put_u32(out, total)
    }

    async fn write(&self, m: &mut Memory<'_>, fd: u32, buffers: u32, count: u32, out: u32) -> Answer {
        let (descriptor, buffers) = (&self.stream(fd)?.descriptor, m.buffers(buffers, count)?);
        let mut rest = &buffers[..];
        loop {
            descriptor.write(&self.p, &gather(m, &mut rest)?).await?;
            if rest.is_empty() {
                return m.put_u32(out, buffers.iter().map(|buffer| buffer.1).sum());
            }
        }
    }

    async fn seek(&self, fd: u32, to: SeekFrom) -> Answer<u64> {
        Ok(self.stream(fd)?.descriptor.seek(&self.p, to).await?)
    }

    /// Does a transfer at `offset`, and leaves the position as it was.
    async fn displaced(&self, fd: u32, offset: u64, transfer: impl Future<Output = Answer>) -> Answer {
        let position = self.seek(fd, SeekFrom::Current(0)).await?;
        self.seek(fd, SeekFrom::Start(offset)).await?;
        let answer = transfer.await;
        self.seek(fd, SeekFrom::Start(position)).await?;
        answer
    }

    pub async fn fd_pread(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        count: u32,
        offset: u64,
        out: u32,
    ) -> Answer {
        if let Some(transaction) = self.databases.get(fd) {
            let total = transaction.read(&self.p, m, m.buffers(at, count)?, offset).await?;
            return m.put_u32(out, total);
        }
        self.displaced(fd, offset, self.read(m, fd, at, count, out)).await
    }

    pub async fn fd_pwrite(
        &self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        count: u32,
        offset: u64,
        out: u32,
    ) -> Answer {
        if let Some(transaction) = self.databases.get(fd) {
            let total = transaction.write(&self.p, m, m.buffers(at, count)?, offset).await?;
            return m.put_u32(out, total);
        }
        self.displaced(fd, offset, self.write(m, fd, at, count, out)).await
    }

    pub async fn fd_seek(&self, m: &mut Memory<'_>, fd: u32, offset: i64, whence: u32, out: u32) -> Answer {
        let to = match whence {
            0 => SeekFrom::Start(offset.cast_unsigned()),
            1 => SeekFrom::Current(offset),
            2 => SeekFrom::End(offset),
            _ => return Err(Errno::EINVAL.into()),
        };
        let position = self.seek(fd, to).await?;
        m.put_words(out, [position])
    }

    pub async fn fd_tell(&self, m: &mut Memory<'_>, fd: u32, out: u32) -> Answer {
        self.fd_seek(m, fd, 0, 1, out).await
    }
}
