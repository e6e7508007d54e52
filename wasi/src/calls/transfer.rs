//! Reading, writing and seeking.

use std::io::SeekFrom;

use hermitsh_kernel::Errno;

use super::descriptors::NONBLOCK;
use crate::abi::{Answer, Fault, Memory};
use crate::guest::Guest;

/// The most that is copied between two ticks of the meter.
const CHUNK: usize = 256 << 10;

impl Guest {
    pub async fn fd_read(&self, m: &mut Memory<'_>, fd: u32, buffers: u32, count: u32, out: u32) -> Answer {
        let stream = self.stream(fd)?;
        if let Some((database, part)) = self.database_of(fd) {
            let total =
                database.read(&self.p, part, &stream.descriptor, m, m.buffers(buffers, count)?).await?;
            return m.put_u32(out, total);
        } else if stream.flags & NONBLOCK != 0 && !stream.descriptor.is_ready(&self.p) {
            return Err(Fault::AGAIN);
        }
        let (mut total, mut bytes) = (0, Vec::new());
        'all: for (at, len) in m.buffers(buffers, count)? {
            for chunk in m.get_mut(at, len)?.chunks_mut(CHUNK) {
                if total > 0 && !stream.descriptor.is_ready(&self.p) {
                    break 'all;
                }
                let mut filled = 0;
                // A file gives all that is asked for, and a pipe what it has.
                while filled < chunk.len() && (filled == 0 || stream.descriptor.is_ready(&self.p)) {
                    bytes.clear();
                    match stream.descriptor.read(&self.p, &mut bytes, chunk.len() - filled, None).await {
                        Err(errno) if total == 0 => return Err(errno.into()),
                        Ok(0) | Err(_) => break 'all,
                        Ok(read) => chunk[filled..][..read].copy_from_slice(&bytes),
                    }
                    (filled, total) = (filled + bytes.len(), total + bytes.len());
                }
                if filled < chunk.len() {
                    break 'all;
                }
            }
        }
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
        self.prepare_write(fd).await?;
        self.write(m, fd, buffers, count, out).await
    }

    async fn write(&self, m: &mut Memory<'_>, fd: u32, buffers: u32, count: u32, out: u32) -> Answer {
        let descriptor = &self.stream(fd)?.descriptor;
        if let Some((database, part)) = self.database_of(fd) {
            let total = database.write(&self.p, part, descriptor, m, m.buffers(buffers, count)?).await?;
            return m.put_u32(out, total);
        }
        let (mut total, mut gathered) = (0, Vec::new());
        // Small buffers are joined, so that a line written in two parts stays whole in a pipe.
        for (at, len) in m.buffers(buffers, count)? {
            for chunk in m.get(at, len)?.chunks(CHUNK) {
                if gathered.len() + chunk.len() > CHUNK {
                    descriptor.write(&self.p, &gathered).await?;
                    gathered.clear();
                }
                gathered.extend_from_slice(chunk);
            }
            total += len;
        }
        descriptor.write(&self.p, &gathered).await?;
        m.put_u32(out, total)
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
        self.displaced(fd, offset, self.fd_read(m, fd, at, count, out)).await
    }

    pub async fn fd_pwrite(
        &mut self,
        m: &mut Memory<'_>,
        fd: u32,
        at: u32,
        count: u32,
        offset: u64,
        out: u32,
    ) -> Answer {
        self.prepare_write(fd).await?;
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
