//! Packs and their indexes, read a page at a time.

use std::collections::HashMap;
use std::io::SeekFrom;

use gix_pack::data::Entry;
use hermitsh_kernel::zlib::{Framing, Inflater};
use hermitsh_kernel::{Charge, Descriptor, Errno, Meter, Metering, OpenOptions, Process};

use super::Id;
use crate::fail::{Fail, Result, refuse};
use crate::repo::Data;

const PAGE: u64 = 16 * 1024;
const MOST_PAGES: usize = 512;
/// Where the names start in an index: after its header and 256 running counts.
const NAMES: u64 = 8 + 256 * 4;

/// A file that is opened when it is first read, and whose recent pages are kept.
pub struct Paged {
    pub path: Vec<u8>,
    file: Option<Descriptor>,
    pages: HashMap<u64, Vec<u8>>,
    charge: Charge,
}

impl Paged {
    pub fn new(path: Vec<u8>, meter: &Meter) -> Self {
        Self { path, file: None, pages: HashMap::new(), charge: meter.charge() }
    }

    pub fn damaged(&self) -> Fail {
        fatal!(self.path, " is corrupt")
    }

    async fn load(&mut self, p: &Process, page: u64) -> std::result::Result<Vec<u8>, Errno> {
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(p.open(&self.path, OpenOptions::READ).await?),
        };
        file.seek(p, SeekFrom::Start(page * PAGE)).await?;
        let mut bytes = Vec::new();
        while let left @ 1.. = PAGE as usize - bytes.len() {
            if file.read(p, &mut bytes, left, None).await? == 0 {
                break;
            }
        }
        Ok(bytes)
    }

    /// The bytes from `offset` to the end of its page. There are none past the end of the file.
    async fn at(&mut self, p: &Process, offset: u64) -> Result<&[u8]> {
        let page = offset / PAGE;
        if !self.pages.contains_key(&page) {
            if self.pages.len() == MOST_PAGES {
                self.pages.clear();
            }
            self.charge.set((self.pages.len() + 1) * PAGE as usize)?;
            let loaded = Box::pin(self.load(p, page)).await;
            self.pages.insert(page, loaded.map_err(|errno| fatal!("cannot read ", self.path, ": ", errno))?);
        }
        Ok(self.pages[&page].get((offset % PAGE) as usize..).unwrap_or_default())
    }

    /// Fills `out` as far as the file goes, and says how far that is.
    async fn fill(&mut self, p: &Process, offset: u64, out: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < out.len() {
            let bytes = self.at(p, offset.saturating_add(filled as u64)).await?;
            let count = bytes.len().min(out.len() - filled);
            if count == 0 {
                break;
            }
            out[filled..filled + count].copy_from_slice(&bytes[..count]);
            filled += count;
        }
        Ok(filled)
    }

    pub async fn array<const N: usize>(&mut self, p: &Process, offset: u64) -> Result<[u8; N]> {
        let mut out = [0; N];
        if self.fill(p, offset, &mut out).await? == N { Ok(out) } else { Err(self.damaged()) }
    }

    async fn word(&mut self, p: &Process, offset: u64) -> Result<u64> {
        Ok(u32::from_be_bytes(self.array(p, offset).await?).into())
    }

    pub async fn entry(&mut self, p: &Process, offset: u64) -> Result<Entry> {
        let mut header = [0; 32];
        let len = self.fill(p, offset, &mut header).await?;
        Entry::from_bytes(&header[..len], offset, super::HASH).map_err(|_| self.damaged())
    }

    /// An entry's contents, and where the entry ends.
    pub async fn inflate(&mut self, p: &Process, entry: &Entry) -> Result<(Vec<u8>, u64)> {
        let size = usize::try_from(entry.decompressed_size).unwrap_or(usize::MAX);
        let mut charge = p.meter().charge();
        charge.set(size)?;
        // One byte more shows a stream that is longer than it claims.
        let mut out = vec![0; size + 1];
        let mut zlib = Inflater::new(Framing::Zlib);
        loop {
            let (read, written) = zlib.totals();
            let input = self.at(p, entry.data_offset + read).await?;
            let has_ended = zlib.step(input, &mut out[written as usize..]);
            let now = zlib.totals();
            p.meter().tick(4 + (now.0 - read + now.1 - written) as usize / 32).await;
            match has_ended {
                Ok(true) if now.1 == entry.decompressed_size => break,
                Ok(false) if now.0 > read => {}
                _ => return Err(self.damaged()),
            }
        }
        out.truncate(size);
        Ok((out, entry.data_offset + zlib.totals().0))
    }

    /// The bytes from `start` to `end`, which must be in the file.
    pub async fn span(&mut self, p: &Process, start: u64, end: u64) -> Result<Data> {
        let len = usize::try_from(end - start).unwrap_or(usize::MAX);
        p.meter().admit(len)?;
        let mut out = vec![0; len];
        if self.fill(p, start, &mut out).await? == len {
            Data::new(out, p.meter())
        } else {
            Err(self.damaged())
        }
    }
}

pub struct Pack {
    index: Paged,
    pub data: Paged,
    pub count: u64,
}

impl Pack {
    /// `stem` is the path of both files, without their extensions.
    pub async fn open(p: &Process, stem: &[u8]) -> Result<Self> {
        let mut index = Paged::new(cat!(stem, ".idx"), p.meter());
        if index.array(p, 0).await? != *b"\xfftOc\0\0\0\x02" {
            return Err(refuse(format_args!("the format of {}", index.path.escape_ascii())));
        }
        let count = index.word(p, NAMES - 4).await?;
        Ok(Self { index, data: Paged::new(cat!(stem, ".pack"), p.meter()), count })
    }

    /// The name at a position of the index.
    pub async fn name(&mut self, p: &Process, position: u64) -> Result<Option<Id>> {
        if position >= self.count {
            return Ok(None);
        }
        Ok(Some(Id::Sha1(self.index.array(p, NAMES + position * 20).await?)))
    }

    /// The position of the first name that is not less than `id`.
    pub async fn seek(&mut self, p: &Process, id: Id) -> Result<u64> {
        let counts = 8 + 4 * u64::from(id.first_byte());
        let mut low = if id.first_byte() == 0 { 0 } else { self.index.word(p, counts - 4).await? };
        let mut high = self.index.word(p, counts).await?;
        while low < high {
            let middle = low.midpoint(high);
            match self.name(p, middle).await? {
                Some(name) if name < id => low = middle + 1,
                _ => high = middle,
            }
        }
        Ok(low)
    }

    /// Where an object is in the pack.
    pub async fn find(&mut self, p: &Process, id: Id) -> Result<Option<u64>> {
        let position = self.seek(p, id).await?;
        if self.name(p, position).await? != Some(id) {
            return Ok(None);
        }
        let offset = self.index.word(p, NAMES + self.count * 24 + position * 4).await?;
        let Some(large) = offset.checked_sub(1 << 31) else { return Ok(Some(offset)) };
        Ok(Some(u64::from_be_bytes(self.index.array(p, NAMES + self.count * 28 + large * 8).await?)))
    }
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 127) << shift;
        if byte < 128 {
            return Some(value);
        }
    }
    None
}

/// The next run of a delta's result: a part of the base, or of the delta itself.
fn next_run<'a>(base: &'a [u8], delta: &mut &'a [u8]) -> Option<&'a [u8]> {
    let command = *delta.split_off_first()?;
    if command < 128 {
        return delta.split_off(..usize::from(command)).filter(|run| !run.is_empty());
    }
    let mut fields = 0_u64;
    for bit in (0..7).filter(|bit| command >> bit & 1 == 1) {
        fields |= u64::from(*delta.split_off_first()?) << (8 * bit);
    }
    let len = if fields >> 32 == 0 { 0x10000 } else { (fields >> 32) as usize };
    base.get(fields as u32 as usize..)?.get(..len)
}

/// Gives nothing if the delta is damaged or is not for this base.
pub fn apply_delta<'a>(base: &'a [u8], mut delta: &'a [u8], meter: &Meter) -> Result<Option<Vec<u8>>> {
    let sizes = varint(&mut delta).zip(varint(&mut delta));
    let Some((_, size)) = sizes.filter(|sizes| sizes.0 == base.len()) else { return Ok(None) };
    meter.admit(size)?;
    let mut out = Vec::with_capacity(size);
    while !delta.is_empty() {
        let Some(run) = next_run(base, &mut delta).filter(|run| run.len() <= size - out.len()) else {
            return Ok(None);
        };
        meter.spend(1 + run.len() / 256)?;
        out.extend_from_slice(run);
    }
    Ok((out.len() == size).then_some(out))
}
