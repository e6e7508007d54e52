//! Buffered reading: by line, by block of lines, by chunk or whole.

use std::io::SeekFrom;
use std::ops::Deref;

use crate::{Charge, Descriptor, Errno, Process};

const CHUNK: usize = 64 * 1024;

/// A buffered reader. Its buffer is charged to the budget, however long a line is.
///
/// Each method takes the process so as to flush its standard output before waiting for a writer.
pub struct Input {
    descriptor: Descriptor,
    /// The unread bytes are those from `start`.
    buffer: Vec<u8>,
    start: usize,
    ended: bool,
    until: Option<u8>,
    charge: Charge,
}

/// All the bytes of an input, charged to the budget for as long as this lives.
pub struct Contents {
    /// The bytes.
    pub bytes: Vec<u8>,
    /// The memory charge for the bytes.
    pub charge: Charge,
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Input {
    /// Reads from a descriptor.
    pub fn new(p: &Process, descriptor: Descriptor) -> Self {
        Self {
            descriptor,
            buffer: Vec::new(),
            start: 0,
            ended: false,
            until: None,
            charge: p.meter().charge(),
        }
    }

    /// Makes each read stop after `delimiter`, so that even a pipe keeps the rest for its next reader.
    pub fn stop_at(&mut self, delimiter: u8) {
        self.until = Some(delimiter);
    }

    /// The descriptor being read.
    pub fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    /// The bytes that have been read ahead and not consumed.
    #[inline]
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Consumes `count` buffered bytes, or all of them if there are fewer, and gives them.
    #[inline]
    pub fn consume(&mut self, count: usize) -> &[u8] {
        let start = self.start;
        self.start += count.min(self.buffer.len() - start);
        &self.buffer[start..self.start]
    }

    /// Reads more into the buffer, after what is unconsumed. False means that the input has ended.
    pub async fn fill(&mut self, p: &mut Process) -> Result<bool, Errno> {
        if self.ended {
            return Ok(false);
        }
        Box::pin(async {
            if !self.descriptor.is_ready(p) {
                p.flush_or_defer().await;
            }
            self.buffer.drain(..std::mem::take(&mut self.start));
            if self.charge.make_room(&mut self.buffer, CHUNK).is_err() {
                p.meter().halt_if_stopped().await;
            }
            self.ended = self.descriptor.read(p, &mut self.buffer, CHUNK, self.until).await? == 0;
            if self.charge.set(self.buffer.capacity()).is_err() {
                p.meter().halt_if_stopped().await;
            }
            Ok(!self.ended)
        })
        .await
    }

    /// Whether nothing is left, reading ahead to find out.
    pub async fn at_end(&mut self, p: &mut Process) -> Result<bool, Errno> {
        Ok(self.buffered().is_empty() && !self.fill(p).await?)
    }

    /// The next line, with its newline if it has one.
    #[inline]
    pub fn next_line<'a>(
        &'a mut self,
        p: &mut Process,
    ) -> impl Future<Output = Result<Option<&'a [u8]>, Errno>> + Send {
        self.next_record(p, b'\n')
    }

    /// The bytes up to and including the next `delimiter`, or up to the end.
    pub async fn next_record(&mut self, p: &mut Process, delimiter: u8) -> Result<Option<&[u8]>, Errno> {
        p.tick().await;
        self.next_through(p, |bytes| memchr::memchr(delimiter, bytes)).await
    }

    /// Every whole record that is buffered, reading until there is one. Only the input's last record may lack its
    /// delimiter.
    pub async fn next_records(&mut self, p: &mut Process, delimiter: u8) -> Result<Option<&[u8]>, Errno> {
        self.next_through(p, |bytes| memchr::memrchr(delimiter, bytes)).await
    }

    async fn next_through(
        &mut self,
        p: &mut Process,
        find: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<&[u8]>, Errno> {
        let mut searched = 0;
        loop {
            if let Some(at) = find(&self.buffered()[searched..]) {
                return Ok(Some(self.consume(searched + at + 1)));
            }
            searched = self.buffered().len();
            if !self.fill(p).await? {
                return Ok((searched > 0).then(|| self.consume(searched)));
            }
        }
    }

    /// Whatever bytes come next: at least one, and seldom more than 64 KiB.
    pub async fn next_chunk(&mut self, p: &mut Process) -> Result<Option<&[u8]>, Errno> {
        Ok(if self.at_end(p).await? { None } else { Some(self.consume(usize::MAX)) })
    }

    /// The next `count` bytes, or fewer if the input ends first.
    pub async fn next_bytes(&mut self, p: &mut Process, count: usize) -> Result<&[u8], Errno> {
        p.tick().await;
        while self.buffered().len() < count && self.fill(p).await? {}
        Ok(self.consume(count))
    }

    /// Reads the rest of the input into memory.
    pub async fn read_to_end(mut self, p: &mut Process) -> Result<Contents, Errno> {
        while self.fill(p).await? {}
        self.buffer.drain(..self.start);
        if self.buffer.len() > CHUNK {
            self.buffer.shrink_to_fit();
        }
        self.charge.set(self.buffer.len()).map_err(|_| Errno::ENOMEM)?;
        Ok(Contents { bytes: self.buffer, charge: self.charge })
    }

    /// Clears the end-of-input flag, so that a file that may have grown can be read further.
    pub fn resume(&mut self) {
        self.ended = false;
    }

    /// Moves to another position of a file, dropping what was read ahead.
    pub async fn seek(&mut self, p: &Process, to: SeekFrom) -> Result<u64, Errno> {
        let to = match to {
            SeekFrom::Current(by) => SeekFrom::Current(by.saturating_sub(self.buffered().len() as i64)),
            other => other,
        };
        let position = self.descriptor.seek(p, to).await?;
        (self.start, self.ended) = (self.buffer.len(), false);
        Ok(position)
    }

    /// Seeks a file back over the bytes that were read ahead, so that `{ head -n1; cat; } <file` loses nothing.
    pub async fn give_back(&mut self, p: &Process) {
        // A pipe cannot take bytes back, here or on Linux.
        let _ = self.seek(p, SeekFrom::Current(0)).await;
    }
}
