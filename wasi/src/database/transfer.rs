//! Reading and writing a database as the program sees it: with pending pages merged in, and WAL mode hidden.

use std::io::SeekFrom;
use std::ops::Range;

use hermitsh_kernel::{Descriptor, Process};
use hermitsh_vfs::DATABASE_MAGIC;

use super::{Database, Part};
use crate::abi::Answer;
use crate::memory::Memory;

/// The two bytes of the header that say whether the database is in WAL mode.
pub const VERSIONS: Range<usize> = 18..20;
pub const WITH_LOG: [u8; 2] = [2, 2];
const WITHOUT_LOG: [u8; 2] = [1, 1];

/// The offset and length of the read by which SQLite tells whether the pages that it has cached are still good.
const CHANGE_COUNTERS: (u64, usize) = (24, 16);

/// The largest page.
const CHUNK: usize = 64 << 10;

/// Fills `out` from an offset, or as much of it as the file has, and says how much that was.
pub async fn read_at(p: &Process, file: &Descriptor, offset: u64, out: &mut [u8]) -> Answer<usize> {
    file.seek(p, SeekFrom::Start(offset)).await?;
    let (mut filled, mut bytes) = (0, Vec::new());
    while filled < out.len() && file.read(p, &mut bytes, CHUNK.min(out.len() - filled), None).await? > 0 {
        out[filled..][..bytes.len()].copy_from_slice(&bytes);
        filled += bytes.len();
        bytes.clear();
    }
    Ok(filled)
}

pub async fn write_at(p: &Process, file: &Descriptor, offset: u64, bytes: &[u8]) -> Answer {
    file.seek(p, SeekFrom::Start(offset)).await?;
    Ok(file.write(p, bytes).await?)
}

impl Database {
    /// The database's length, including its pending pages.
    pub async fn size(&self, p: &Process) -> Answer<u64> {
        match &self.pending {
            Some(pending) => Ok(pending.size),
            None => Ok(p.fs().exact_size(&self.file.metadata(p).await?).await?),
        }
    }

    /// Reads what has been committed, wherever it lies.
    pub(super) async fn read_pages(&self, p: &Process, offset: u64, out: &mut [u8]) -> Answer<usize> {
        let Some(pending) = &self.pending else { return read_at(p, &self.file, offset, out).await };
        let (wanted, mut filled) = (pending.size.saturating_sub(offset).min(out.len() as u64) as usize, 0);
        while filled < wanted {
            let at = offset + filled as u64;
            let piece =
                &mut out[filled..wanted.min(filled + (pending.page_size - at % pending.page_size) as usize)];
            if !pending.read(p, at, piece).await? {
                let count = read_at(p, &self.file, at, piece).await?;
                piece[count..].fill(0);
            }
            filled += piece.len();
        }
        Ok(filled)
    }

    /// Whether these bytes are a header whose WAL flag must be hidden from the program and restored on disk.
    ///
    /// The journal has a copy of the header, which the host's SQLite would put back after a crash.
    fn is_disguised(&self, part: Part, offset: u64, bytes: &[u8]) -> bool {
        self.is_wal
            && (part == Part::Journal || offset == 0)
            && bytes.len() >= VERSIONS.end
            && bytes.starts_with(DATABASE_MAGIC)
    }

    /// Reads into a program's buffers, at the position of its `stream`.
    pub async fn read(
        &self,
        p: &Process,
        part: Part,
        stream: &Descriptor,
        m: &mut Memory<'_>,
        buffers: Vec<(u32, usize)>,
    ) -> Answer<usize> {
        let (start, mut total) = (stream.seek(p, SeekFrom::Current(0)).await?, 0);
        for (at, len) in buffers {
            let (offset, out) = (start + total as u64, &mut vec![0; len][..]);
            let count = match part {
                Part::Main => self.read_pages(p, offset, out).await?,
                _ => read_at(p, stream, offset, out).await?,
            };
            if self.is_disguised(part, offset, &out[..count]) {
                out[VERSIONS].copy_from_slice(&WITHOUT_LOG);
            } else if part == Part::Main && (offset, count) == CHANGE_COUNTERS {
                // Randomise the counters so that SQLite drops its cache. A commit to a log does not change them, and a
                // replaced file's mean nothing.
                if self.is_wal || !stream.metadata(p).await?.is_same_file(&self.file.metadata(p).await?) {
                    p.random(out);
                }
            }
            m.put(at, &out[..count])?;
            total += count;
            if count < len {
                break;
            }
        }
        self.require_undisturbed()?;
        stream.seek(p, SeekFrom::Start(start + total as u64)).await?;
        Ok(total)
    }

    /// Writes a program's buffers, at the position of its `stream`.
    pub async fn write(
        &self,
        p: &Process,
        part: Part,
        stream: &Descriptor,
        m: &Memory<'_>,
        buffers: Vec<(u32, usize)>,
    ) -> Answer<usize> {
        let file = if part == Part::Main { &self.file } else { stream };
        let (start, mut total) = (stream.seek(p, SeekFrom::Current(0)).await?, 0);
        for (at, len) in buffers {
            for chunk in m.get(at, len)?.chunks(CHUNK) {
                let offset = start + total as u64;
                if self.is_disguised(part, offset, chunk) {
                    let page = [&chunk[..VERSIONS.start], &WITH_LOG, &chunk[VERSIONS.end..]].concat();
                    write_at(p, file, offset, &page).await?;
                } else {
                    write_at(p, file, offset, chunk).await?;
                }
                total += chunk.len();
            }
        }
        stream.seek(p, SeekFrom::Start(start + total as u64)).await?;
        Ok(total)
    }
}
