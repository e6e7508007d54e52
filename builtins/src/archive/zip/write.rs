//! Writes a zip file as a stream.
//!
//! A member's checksum and sizes belong in the header before its data. A short file is packed in memory first. A long
//! one has its header written again afterwards or, in a pipe, a descriptor after its data.

use std::io::SeekFrom;

use hermitsh_kernel::{Charge, Descriptor, Errno, Error, Input, Output, Process, Result};

use super::entry::Entry;
use super::record::{self, Record};
use crate::archive::CHUNK;
use crate::archive::codec::Encoder;
use crate::archive::stream::peek;

pub struct ZipWriter {
    output: Output,
    /// The same file, if it is one of zip's own making, in which it can seek.
    seekable: Option<Descriptor>,
    /// Names the archive in errors.
    name: Vec<u8>,
    position: u64,
    /// The central directory, and how many headers it has.
    directory: Vec<u8>,
    count: u64,
    charge: Charge,
}

/// Zlib's rule: some text, and none of the control characters that text never has.
fn looks_like_text(bytes: &[u8]) -> bool {
    !bytes.is_empty() && !bytes.iter().any(|byte| matches!(byte, 0..=6 | 14..=25 | 28..=31))
}

impl ZipWriter {
    /// `name` is `-` for standard output.
    pub fn new(p: &Process, file: Descriptor, name: &[u8]) -> Self {
        Self {
            seekable: (name != b"-").then(|| file.clone()),
            output: Output::new(p, file),
            name: name.to_vec(),
            position: 0,
            directory: Vec::new(),
            count: 0,
            charge: p.meter().charge(),
        }
    }

    fn failed(&self, errno: Errno) -> Error {
        Error::about(&self.name, errno)
    }

    async fn put(&mut self, p: &mut Process, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        for chunk in bytes.chunks(CHUNK) {
            self.output.write(p, chunk).await.map_err(|errno| self.failed(errno))?;
        }
        Ok(())
    }

    /// Enters a member in the central directory, given where it starts.
    fn list(&mut self, record: &Record, start: u64) -> Result<()> {
        if !record.fits() {
            return Err(self.failed(Errno::EFBIG));
        }
        let header = record.central_header(start);
        self.charge.grow(2 * header.len())?;
        self.directory.extend(header);
        self.count += 1;
        Ok(())
    }

    async fn put_whole(&mut self, p: &mut Process, record: &Record, packed: &[u8]) -> Result<()> {
        self.list(record, self.position)?;
        self.put(p, &record.local_header()).await?;
        self.put(p, packed).await
    }

    /// Adds a member of another archive as it is.
    pub async fn copy(&mut self, p: &mut Process, entry: &Entry<'_>) -> Result<()> {
        let record = Record::copy_of(entry).ok_or_else(|| Error::about(&entry.name, "damaged header"))?;
        self.put_whole(p, &record, entry.packed).await
    }

    /// Adds a member whose data is at hand, compressed only if that shrinks it, and completes its record.
    pub async fn add_bytes(
        &mut self,
        p: &mut Process,
        record: &mut Record,
        bytes: &[u8],
        level: u32,
    ) -> Result<()> {
        let mut packed = None;
        if level > 0 && !bytes.is_empty() {
            let mut encoder = Encoder::deflate(level, p.meter())?;
            packed =
                Some([encoder.push(bytes)?, encoder.finish()?].concat()).filter(|it| it.len() < bytes.len());
            record.is_text = looks_like_text(bytes);
        }
        if packed.is_some() {
            record.set_deflated(level);
        }
        let mut crc = flate2::Crc::new();
        crc.update(bytes);
        let packed = packed.as_deref().unwrap_or(bytes);
        (record.crc, record.size, record.packed) = (crc.sum(), bytes.len() as u64, packed.len() as u64);
        p.work(bytes.len()).await;
        self.put_whole(p, record, packed).await
    }

    /// Adds a file, and completes its record.
    pub async fn add(
        &mut self,
        p: &mut Process,
        record: &mut Record,
        mut input: Input,
        level: u32,
    ) -> Result<()> {
        /// Below this length a file stays under 4 GiB even if deflate makes it longer.
        const SURELY_SMALL: u64 = 0xf000_0000;
        let first = peek(p, &mut input, CHUNK).await?;
        if first.len() < CHUNK {
            return self.add_bytes(p, record, first, level).await;
        }
        let mut encoder = None;
        if level > 0 {
            (record.is_text, encoder) =
                (looks_like_text(&first[..CHUNK]), Some(Encoder::deflate(level, p.meter())?));
            record.set_deflated(level);
        }
        let source = input.descriptor().metadata(p).await?;
        record.is_large = !source.is_file() || source.size >= SURELY_SMALL;
        if self.seekable.is_none() {
            record.set_descriptor();
        }
        let start = self.position;
        self.put(p, &record.local_header()).await?;
        let (data_start, mut crc) = (self.position, flate2::Crc::new());
        while let Some(bytes) = input.next_chunk(p).await? {
            crc.update(bytes);
            record.size += bytes.len() as u64;
            let ready = encoder.as_mut().map(|encoder| encoder.push(bytes)).transpose()?;
            self.put(p, ready.as_deref().unwrap_or(bytes)).await?;
            p.work(bytes.len()).await;
        }
        self.put(p, &encoder.map_or(Ok(Vec::new()), Encoder::finish)?).await?;
        (record.crc, record.packed) = (crc.sum(), self.position - data_start);
        self.list(record, start)?;
        let Some(file) = &self.seekable else { return self.put(p, &record.descriptor()).await };
        let rewritten = async {
            self.output.flush(p).await?;
            file.seek(p, SeekFrom::Start(start)).await?;
            file.write(p, &record.local_header()).await?;
            file.seek(p, SeekFrom::Start(self.position)).await
        };
        rewritten.await.map(drop).map_err(|errno| self.failed(errno))
    }

    pub async fn finish(mut self, p: &mut Process, comment: &[u8]) -> Result<()> {
        let (start, directory) = (self.position, std::mem::take(&mut self.directory));
        self.put(p, &directory).await?;
        self.put(p, &record::ending(self.count, start, directory.len() as u64, comment)).await?;
        self.output.flush(p).await.map_err(|errno| self.failed(errno))
    }
}
