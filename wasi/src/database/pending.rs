//! The pages of a database that lie in a file beside it: the commits in its write-ahead log, or what the journal of
//! an interrupted transaction would put back. SQLite's "Database File Format" defines both files.

use std::collections::BTreeMap;

use hermitsh_kernel::{Charge, Descriptor, Errno, Notice, NoticeKind, Process, path};

use super::{Part, read_at};
use crate::abi::Answer;

const LOG_MAGIC: u32 = 0x377f_0682;
const LOG_VERSION: u32 = 3_007_000;
const FRAME_HEADER: usize = 24;
const JOURNAL_MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];

/// The length of a log's header, which is enough for a journal's too.
const HEADER: usize = 32;
/// What is charged for each page's place in the map.
const ENTRY_COST: usize = 32;
/// The byte that locks are taken on. Its page is never used, and in a journal that number ends the records.
const LOCK_BYTE: u64 = 1 << 30;

/// An index of the pages that a log or journal holds for a database.
pub struct Pending {
    pub(super) part: Part,
    file: Descriptor,
    /// The file's header. It includes a random number and changes before any page does, so it shows when the file is
    /// reused.
    header: [u8; HEADER],
    pub page_size: u64,
    /// The length of the database.
    pub size: u64,
    /// Where each page is in the file, by its number.
    pub pages: BTreeMap<u32, u64>,
    /// In a log, the offset after the last commit and the checksum there.
    end: (u64, [u32; 2]),
    charge: Charge,
}

fn word(bytes: &[u8], at: usize) -> u32 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |word| u32::from_be_bytes(*word))
}

fn is_page_size(size: u32) -> bool {
    size.is_power_of_two() && (512..=65536).contains(&size)
}

/// Carries a log's checksum on over `bytes`. The last bit of the magic number gives the byte order.
fn checksum(header: &[u8], mut sum: [u32; 2], bytes: &[u8]) -> [u32; 2] {
    let decode = if word(header, 0) & 1 == 1 { u32::from_be_bytes } else { u32::from_le_bytes };
    for &[first, second] in bytes.as_chunks::<4>().0.as_chunks().0 {
        sum[0] = sum[0].wrapping_add(decode(first)).wrapping_add(sum[1]);
        sum[1] = sum[1].wrapping_add(decode(second)).wrapping_add(sum[0]);
    }
    sum
}

async fn header_at(p: &Process, file: &Descriptor, offset: u64) -> Answer<Option<[u8; HEADER]>> {
    let mut header = [0; HEADER];
    Ok((read_at(p, file, offset, &mut header).await? == HEADER).then_some(header))
}

impl Pending {
    fn new(p: &Process, part: Part, file: Descriptor, header: [u8; HEADER], page_size: u32) -> Self {
        let (page_size, end) = (page_size.into(), (HEADER as u64, [word(&header, 24), word(&header, 28)]));
        Self {
            part,
            file,
            header,
            page_size,
            size: 0,
            pages: BTreeMap::new(),
            end,
            charge: p.meter().charge(),
        }
    }

    /// Reads a log up to its last commit, going on from `earlier` if that is the same log.
    pub async fn of_log(p: &Process, file: Descriptor, mut earlier: Option<Self>) -> Answer<Option<Self>> {
        loop {
            let Some(header) = header_at(p, &file, 0).await? else { return Ok(None) };
            let fresh = Self::new(p, Part::Log, file.clone(), header, word(&header, 8));
            if word(&header, 0) & !1 != LOG_MAGIC
                || !is_page_size(word(&header, 8))
                || checksum(&header, [0, 0], &header[..24]) != fresh.end.1
            {
                return Ok(None);
            } else if word(&header, 4) != LOG_VERSION {
                return Err(Errno::ENOTSUP.into());
            }
            let length = p.fs().exact_size(&file.metadata(p).await?).await?;
            let mut log = match earlier.take().filter(|log| log.header == header && log.end.0 <= length) {
                Some(earlier) => Self { file: file.clone(), ..earlier },
                None => fresh,
            };
            log.read_commits(p, length).await?;
            if log.is_current(p).await? {
                return Ok(Some(log).filter(|log| log.size > 0));
            }
        }
    }

    /// Indexes the commits after the last one already read, within the first `length` bytes of the log.
    async fn read_commits(&mut self, p: &Process, length: u64) -> Answer {
        let mut frame = vec![0; FRAME_HEADER + self.page_size as usize];
        let ((mut offset, mut sum), mut uncommitted) = (self.end, Vec::new());
        while offset < length && read_at(p, &self.file, offset, &mut frame).await? == frame.len() {
            sum = checksum(&self.header, checksum(&self.header, sum, &frame[..8]), &frame[FRAME_HEADER..]);
            let (number, page_count) = (word(&frame, 0), word(&frame, 4));
            if number == 0
                || frame[8..16] != self.header[16..24]
                || sum != [word(&frame, 16), word(&frame, 20)]
            {
                break;
            }
            self.charge.set((self.pages.len() + uncommitted.len() + 1) * ENTRY_COST)?;
            uncommitted.push((number, offset + FRAME_HEADER as u64));
            offset += frame.len() as u64;
            if page_count > 0 {
                self.pages.extend(uncommitted.drain(..));
                (self.size, self.end) = (u64::from(page_count) * self.page_size, (offset, sum));
            }
        }
        Ok(())
    }

    /// The log's header and the end of its last commit, which together identify its committed state.
    pub fn position(&self) -> ([u8; HEADER], u64) {
        (self.header, self.end.0)
    }

    /// Reads the journal at `at`, unless it has nothing to put back.
    pub async fn of_journal(p: &Process, file: Descriptor, at: &[u8]) -> Answer<Option<Self>> {
        let Some(header) = header_at(p, &file, 0).await? else { return Ok(None) };
        let (sector, page_size) = (u64::from(word(&header, 20)), word(&header, 24));
        let is_valid = header.starts_with(&JOURNAL_MAGIC)
            && is_page_size(page_size)
            && sector.is_power_of_two()
            && (32..=65536).contains(&sector);
        if !is_valid || is_committed(p, &file, at).await? {
            return Ok(None);
        }
        let mut journal = Self::new(p, Part::Journal, file, header, page_size);
        journal.size = u64::from(word(&header, 16)) * journal.page_size;
        let (mut record, mut offset) = (vec![0; page_size as usize + 8], 0);
        // Each header is at the start of a sector, and says how many records follow it.
        while let Some(header) = header_at(p, &journal.file, offset).await?
            && header.starts_with(&JOURNAL_MAGIC)
        {
            offset += sector;
            for _ in 0..word(&header, 8) {
                let is_whole = read_at(p, &journal.file, offset, &mut record).await? == record.len();
                let (number, page) = (word(&record, 0), &record[4..record.len() - 4]);
                let samples = page.iter().rev().skip(199).step_by(200);
                let sum = samples.fold(word(&header, 12), |sum, &byte| sum.wrapping_add(byte.into()));
                let is_last = number == 0 || u64::from(number) == LOCK_BYTE / journal.page_size + 1;
                if !is_whole || is_last || sum != word(&record, record.len() - 4) {
                    return Ok(Some(journal));
                }
                journal.charge.grow(ENTRY_COST)?;
                journal.pages.insert(number, offset + 4);
                offset += record.len() as u64;
            }
            offset = offset.next_multiple_of(sector);
        }
        Ok(Some(journal))
    }

    async fn is_current(&self, p: &Process) -> Answer<bool> {
        Ok(header_at(p, &self.file, 0).await? == Some(self.header))
    }

    /// Fills `out` from `offset` of the database, within one page. Returns `false` if this file does not have that
    /// page.
    ///
    /// A log is restarted only once the database has all its pages, so after a restart this returns `false`.
    pub async fn read(&self, p: &Process, offset: u64, out: &mut [u8]) -> Answer<bool> {
        let number = u32::try_from(offset / self.page_size + 1).ok();
        let Some(start) = number.and_then(|number| self.pages.get(&number)) else { return Ok(false) };
        let count = read_at(p, &self.file, start + offset % self.page_size, out).await?;
        match self.is_current(p).await? {
            true if count < out.len() => Err(Errno::EIO.into()),
            false if self.part == Part::Journal => Err(Errno::EIO.into()),
            is_current => Ok(is_current),
        }
    }
}

/// Whether a journal is of a transaction over several databases that did commit.
///
/// Such a journal ends with the name of a super-journal, and removing that file is the commit.
async fn is_committed(p: &Process, file: &Descriptor, at: &[u8]) -> Answer<bool> {
    let (length, mut trailer) = (p.fs().exact_size(&file.metadata(p).await?).await?, [0; 16]);
    read_at(p, file, length.saturating_sub(16), &mut trailer).await?;
    let name_length = word(&trailer, 0);
    let start = length.checked_sub(16 + u64::from(name_length));
    let is_named = trailer.ends_with(&JOURNAL_MAGIC) && (1..4096).contains(&name_length);
    let Some(start) = start.filter(|_| is_named) else { return Ok(false) };
    let mut name = vec![0; name_length as usize];
    read_at(p, file, start, &mut name).await?;
    if p.stat(&name).await.is_ok() {
        return Ok(false);
    } else if path::dirname(&name) == path::dirname(at) {
        return Ok(true);
    }
    // The name may be a path of the host, so that its absence here says nothing.
    let message = format!("{} is of an interrupted write to several databases", String::from_utf8_lossy(at));
    p.notice(Notice::new(NoticeKind::Unsupported, message).with_hint("open the database on the host first"));
    Err(Errno::ENOTSUP.into())
}
