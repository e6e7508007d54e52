//! Reading and writing a database as the program sees it: as of one commit, wherever its pages lie.

use std::io::SeekFrom;
use std::ops::Range;

use hermitsh_kernel::{Descriptor, Errno, Process};

use super::earlier::BLOCK;
use super::lock::{EXCLUSIVE, Progress};
use super::transaction::open_beside;
use super::{Part, Transaction};
use crate::abi::Answer;
use crate::memory::Memory;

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

impl Transaction {
    /// The database's length, including its pending pages.
    pub async fn size(&self, p: &Process) -> Answer<u64> {
        if let Some(pending) = &self.pending {
            return Ok(pending.size);
        }
        let size = self.file_size(p).await?;
        Ok(self.lock.with(|own, _| own.earlier.size).unwrap_or(size))
    }

    async fn file_size(&self, p: &Process) -> Answer<u64> {
        Ok(p.fs().exact_size(&self.file.metadata(p).await?).await?)
    }

    /// Reads the database's own file as it was when the transaction began.
    async fn read_file(&self, p: &Process, offset: u64, out: &mut [u8]) -> Answer<usize> {
        let count = read_at(p, &self.file, offset, out).await?;
        Ok(self.lock.with(|own, _| own.earlier.restore(offset, out)).unwrap_or(count))
    }

    /// Reads what has been committed, wherever it lies.
    pub(super) async fn read_pages(&self, p: &Process, offset: u64, out: &mut [u8]) -> Answer<usize> {
        let Some(pending) = &self.pending else { return self.read_file(p, offset, out).await };
        let (wanted, mut filled) = (pending.size.saturating_sub(offset).min(out.len() as u64) as usize, 0);
        while filled < wanted {
            let at = offset + filled as u64;
            let piece =
                &mut out[filled..wanted.min(filled + (pending.page_size - at % pending.page_size) as usize)];
            if !pending.read(p, at, piece).await? {
                let count = self.read_file(p, at, piece).await?;
                piece[count..].fill(0);
            }
            filled += piece.len();
        }
        Ok(filled)
    }

    /// Gives each reader a copy of a part of the file that is about to change. The caller has the turn.
    pub(super) async fn keep_for_readers(&self, p: &Process, changing: Range<u64>) -> Answer {
        if self.lock.with(|_, readers| readers.is_empty()) {
            return Ok(());
        }
        let size = self.file_size(p).await?;
        self.lock.with(|_, readers| {
            for reader in readers {
                reader.is_stale = true;
                reader.earlier.size.get_or_insert(size);
            }
        });
        for start in (changing.start - changing.start % BLOCK as u64..changing.end.min(size)).step_by(BLOCK) {
            if self.lock.with(|_, readers| readers.iter().any(|reader| reader.earlier.lacks(start))) {
                let mut block = vec![0; BLOCK];
                read_at(p, &self.file, start, &mut block).await?;
                self.lock.with(|_, readers| {
                    for reader in readers {
                        reader.is_disturbed |= reader.earlier.keep(start, &block).is_err();
                    }
                });
            }
        }
        Ok(())
    }

    /// Gets ready to change a part of the file. The caller has the turn.
    async fn prepare_change(&self, p: &Process, changing: Range<u64>) -> Answer {
        if self.lock.level() < EXCLUSIVE {
            return Err(Errno::EACCES.into());
        } else if self.is_wal && self.lock.with(|own, _| own.progress == Progress::Unchanged) {
            let journal = open_beside(p, &self.path, Part::Journal).await?;
            let progress = if journal.is_some() { Progress::Journaled } else { Progress::Unjournaled };
            self.lock.with(|own, _| own.progress = progress);
        }
        self.keep_for_readers(p, changing).await
    }

    /// Reads into a program's buffers, and says how much that was.
    pub async fn read(
        &self,
        p: &Process,
        m: &mut Memory<'_>,
        buffers: Vec<(u32, usize)>,
        offset: u64,
    ) -> Answer<usize> {
        let mut total = 0;
        for (at, len) in buffers {
            let out = &mut vec![0; len][..];
            let count = self.read_pages(p, offset.saturating_add(total as u64), out).await?;
            m.put(at, &out[..count])?;
            total += count;
            if count < len {
                break;
            }
        }
        self.lock.require_undisturbed()?;
        Ok(total)
    }

    /// Writes a program's buffers, and says how much that was.
    pub async fn write(
        &self,
        p: &Process,
        m: &Memory<'_>,
        buffers: Vec<(u32, usize)>,
        offset: u64,
    ) -> Answer<usize> {
        let (_turn, mut total) = (self.lock.turn().await, 0);
        for (at, len) in buffers {
            let start = offset.saturating_add(total as u64);
            self.prepare_change(p, start..start.saturating_add(len as u64)).await?;
            write_at(p, &self.file, start, &m.get(at, len)?).await?;
            total += len;
        }
        Ok(total)
    }

    pub async fn set_len(&self, p: &Process, size: u64) -> Answer {
        let _turn = self.lock.turn().await;
        self.prepare_change(p, size..u64::MAX).await?;
        Ok(self.file.set_len(p, size).await?)
    }
}
