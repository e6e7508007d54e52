//! Writes a zip file as a stream.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use hermitsh_kernel::{Charge, Error, Input, Process, Result, lock};
use rawzip::path::EntryPath;
use rawzip::time::UtcDateTime;
use rawzip::{CompressionMethod, DataDescriptorOutput, ZipArchiveWriter, ZipEntryWriter};

use super::entry::Entry;
use crate::archive::CHUNK;
use crate::archive::codec::Encoder;
use crate::archive::stream::{Writer, peek};

/// What the library has written and the file has not yet been given.
#[derive(Clone, Default)]
struct Pending(Arc<Mutex<Vec<u8>>>);

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Sink {
    pending: Pending,
    file: Writer,
}

impl Sink {
    async fn drain(&mut self, p: &mut Process) -> Result<()> {
        let bytes = std::mem::take(&mut *lock(&self.pending.0));
        self.file.write(p, &bytes).await
    }
}

pub struct ZipWriter {
    archive: ZipArchiveWriter<Pending>,
    sink: Sink,
    /// For the central directory, which the library keeps until the end.
    charge: Charge,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::about("cannot write the archive", error)
}

/// The library marks a name as UTF-8 only if it may also tidy it, which would change some names.
fn entry_path(name: &[u8]) -> EntryPath<'_> {
    match name.to_str() {
        Ok(text) if !text.is_ascii() && !text.contains(['\\', ':']) && !text.contains("../") => {
            EntryPath::conformant(text)
        }
        _ => EntryPath::verbatim(name),
    }
}

fn start<'a>(
    archive: &'a mut ZipArchiveWriter<Pending>,
    entry: &Entry,
) -> Result<ZipEntryWriter<'a, Pending>> {
    let path = entry.path();
    let file = archive.new_file(entry_path(&path)).compression_method(entry.method);
    let file = file.last_modified(stamp(entry)).unix_permissions(entry.mode);
    Ok(file.start().map_err(failed)?.0)
}

fn stamp(entry: &Entry) -> UtcDateTime {
    UtcDateTime::from_unix(entry.modified.seconds.clamp(0, u32::MAX.into()))
}

impl ZipWriter {
    pub fn new(p: &Process, file: Writer, comment: &[u8]) -> Self {
        let pending = Pending::default();
        let mut archive = ZipArchiveWriter::new(pending.clone());
        archive.set_comment(comment);
        Self { archive, sink: Sink { pending, file }, charge: p.meter().charge() }
    }

    /// Adds an entry whose data is ready.
    pub async fn copy(&mut self, p: &mut Process, entry: &Entry<'_>) -> Result<()> {
        self.charge.grow(512 + 3 * entry.name.len())?;
        if entry.is_dir() {
            let path = entry.path();
            let directory = self.archive.new_dir(entry_path(&path));
            directory.last_modified(stamp(entry)).unix_permissions(entry.mode).create().map_err(failed)?;
            return self.sink.drain(p).await;
        }
        let mut file = start(&mut self.archive, entry)?;
        for chunk in entry.packed.chunks(CHUNK) {
            file.write_all(chunk).map_err(failed)?;
            self.sink.drain(p).await?;
        }
        file.finish(DataDescriptorOutput::new(entry.crc, entry.size)).map_err(failed)?;
        Ok(())
    }

    /// Adds a file, filling in the entry's method and size, and says how many bytes it was stored in.
    pub async fn add(
        &mut self,
        p: &mut Process,
        entry: &mut Entry<'_>,
        mut input: Input,
        level: u32,
    ) -> Result<u64> {
        self.charge.grow(512 + 3 * entry.name.len())?;
        let first = peek(p, &mut input, CHUNK).await?;
        let mut encoder = None;
        if level > 0 && (first.len() >= CHUNK || shrinks(p, first, level)?) {
            (entry.method, encoder) = (CompressionMethod::DEFLATE, Some(Encoder::deflate(level, p.meter())?));
        }
        let (mut file, mut crc) = (start(&mut self.archive, entry)?, flate2::Crc::new());
        while let Some(bytes) = input.next_chunk(p).await? {
            crc.update(bytes);
            entry.size += bytes.len() as u64;
            let ready = encoder.as_mut().map(|encoder| encoder.push(bytes)).transpose()?;
            file.write_all(ready.as_deref().unwrap_or(bytes)).map_err(failed)?;
            p.work(bytes.len()).await;
            self.sink.drain(p).await?;
        }
        file.write_all(&encoder.map_or(Ok(Vec::new()), Encoder::finish)?).map_err(failed)?;
        Ok(file.finish(DataDescriptorOutput::new(crc.sum(), entry.size)).map_err(failed)?.compressed_size())
    }

    pub async fn finish(mut self, p: &mut Process) -> Result<()> {
        self.archive.finish().map_err(failed)?;
        self.sink.drain(p).await?;
        self.sink.file.finish(p).await.map(drop)
    }
}

/// The method goes in the header before the data, so a short file is tried first.
fn shrinks(p: &Process, bytes: &[u8], level: u32) -> Result<bool> {
    let mut encoder = Encoder::deflate(level, p.meter())?;
    Ok(encoder.push(bytes)?.len() + encoder.finish()?.len() < bytes.len())
}
