//! The bytes of a file, in pages that snapshots share. A page is in memory, or in a [`PageStore`].

use std::hash::{Hash, Hasher};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sha2::{Digest as _, Sha256};

use crate::store::StoredPage;
use crate::{Digest, PageStore};

pub(crate) const PAGE: usize = 64 * 1024;
pub(crate) const SLOT: usize = size_of::<Option<Page>>();

#[derive(Clone, Debug)]
pub(crate) enum Page {
    Resident(Arc<Vec<u8>>),
    Stored(Arc<StoredPage>),
}

impl Page {
    fn len(&self) -> usize {
        match self {
            Self::Resident(bytes) => bytes.len(),
            Self::Stored(page) => page.len,
        }
    }

    /// Calls `look` with the page's bytes, which are first read from the store if they are not in memory.
    pub fn with<T>(&self, look: impl FnOnce(&[u8]) -> T) -> io::Result<T> {
        Ok(match self {
            Self::Resident(bytes) => look(bytes),
            Self::Stored(page) => look(&page.read()?),
        })
    }

    /// Whether both refer to the very same page. Neither is read.
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Resident(a), Self::Resident(b)) => Arc::ptr_eq(a, b),
            (Self::Stored(a), Self::Stored(b)) => a.id == b.id && a.is_in(&b.store),
            _ => false,
        }
    }
}

/// The contents of a file. Missing pages, and the missing end of a short page, read as zeros.
#[derive(Clone, Debug, Default)]
pub struct Data {
    pages: Vec<Option<Page>>,
    len: u64,
    /// The bytes of all its pages.
    allocated: u64,
    /// The bytes of the pages that are in memory.
    resident: usize,
    /// A number that no other bytes in this process's memory have had.
    serial: u64,
}

fn next_serial() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

/// Cuts a byte range at page boundaries, giving the page, the start within it and the length.
fn spans(mut offset: u64, mut len: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    std::iter::from_fn(move || {
        let start = (offset % PAGE as u64) as usize;
        let span =
            (usize::try_from(offset / PAGE as u64).unwrap_or(usize::MAX), start, len.min(PAGE - start));
        offset += span.2 as u64;
        len -= span.2;
        (span.2 > 0).then_some(span)
    })
}

impl Data {
    /// A copy of `bytes`, in memory.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let pages = bytes.chunks(PAGE).map(|page| Some(Page::Resident(Arc::new(page.to_vec())))).collect();
        let len = bytes.len() as u64;
        Self { pages, len, allocated: len, resident: bytes.len(), serial: next_serial() }
    }

    /// The most bytes that [`Data::append_to_store`] takes at once.
    pub const PAGE: usize = PAGE;

    /// Puts a page in a store and appends it. `offset` must be a multiple of [`Data::PAGE`], past all existing pages.
    pub fn append_to_store(
        &mut self,
        offset: u64,
        bytes: &[u8],
        store: &Arc<dyn PageStore>,
    ) -> io::Result<()> {
        StoredPage::put(store, bytes).map(|page| self.push_stored(offset, page))
    }

    /// Hashes something that changes with the contents, without reading them. Pages in a store hash alike in every
    /// process. `process` sets this one apart, for those in memory.
    pub(crate) fn hash_revision(&self, process: u64, hasher: &mut impl Hasher) {
        (self.len, (self.resident > 0).then_some((process, self.serial))).hash(hasher);
        for (offset, page) in self.pages() {
            if let Page::Stored(page) = page {
                (offset, page.id).hash(hasher);
            }
        }
    }

    /// The file's length, holes included.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// The bytes held in pages, in memory or in a store. Holes do not count.
    pub(crate) fn allocated(&self) -> u64 {
        self.allocated
    }

    pub(crate) fn resident(&self) -> usize {
        self.resident
    }

    /// The memory charged for these contents: the pages that are in memory, and the list of pages.
    pub(crate) fn footprint(&self) -> usize {
        self.resident + self.pages.len() * SLOT
    }

    fn page(&self, index: usize) -> Option<&Page> {
        self.pages.get(index)?.as_ref()
    }

    /// The pages that are not holes, each with its offset.
    pub(crate) fn pages(&self) -> impl Iterator<Item = (u64, &Page)> + Clone {
        (0..).step_by(PAGE).zip(&self.pages).filter_map(|(offset, page)| Some((offset, page.as_ref()?)))
    }

    /// Appends a page that is kept in a store. `offset` must be past all existing pages.
    pub(crate) fn push_stored(&mut self, offset: u64, page: Arc<StoredPage>) {
        self.pages.resize((offset / PAGE as u64) as usize, None);
        self.allocated += page.len as u64;
        self.len = offset + page.len as u64;
        self.pages.push(Some(Page::Stored(page)));
    }

    /// Calls `each` with every stretch that is not a hole, and its offset.
    pub fn for_each_extent(&self, mut each: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<()> {
        self.pages().try_for_each(|(offset, page)| page.with(|bytes| each(offset, bytes))?)
    }

    /// The offset and length of every stretch that is not a hole.
    pub fn extents(&self) -> Vec<(u64, usize)> {
        self.pages().map(|(offset, page)| (offset, page.len())).collect()
    }

    /// Appends up to `max` bytes from `offset` to `out`.
    pub fn read(&self, offset: u64, max: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        let count = self.len.saturating_sub(offset).min(max as u64) as usize;
        out.reserve(count);
        for (index, start, len) in spans(offset, count) {
            let end = out.len() + len;
            if let Some(page) = self.page(index) {
                page.with(|bytes| {
                    let bytes = bytes.get(start..).unwrap_or_default();
                    out.extend_from_slice(&bytes[..len.min(bytes.len())]);
                })?;
            }
            out.resize(end, 0);
        }
        Ok(count)
    }

    /// Copies the whole contents into a vector. The caller must first check that the size is acceptable.
    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read(0, usize::MAX, &mut bytes).map(|_| bytes)
    }

    /// The SHA-256 of its bytes.
    pub fn digest(&self) -> io::Result<Digest> {
        let (mut hasher, mut chunk) = (Sha256::new(), Vec::new());
        for offset in (0..self.len).step_by(PAGE) {
            chunk.clear();
            self.read(offset, PAGE, &mut chunk)?;
            hasher.update(&chunk);
        }
        Ok(hasher.finalize().into())
    }

    /// How much writing `len` bytes at `offset` would add to the footprint.
    pub(crate) fn growth(&self, offset: u64, len: usize) -> usize {
        let (mut bytes, mut pages) = (0, self.pages.len());
        for (index, start, len) in spans(offset, len) {
            bytes += match self.page(index) {
                Some(Page::Resident(page)) => (start + len).saturating_sub(page.len()),
                stored => (start + len).max(stored.map_or(0, Page::len)),
            };
            pages = pages.max(index.saturating_add(1));
        }
        (pages - self.pages.len()).saturating_mul(SLOT).saturating_add(bytes)
    }

    /// A page that may be changed, brought into memory if it was stored.
    fn page_mut(&mut self, index: usize) -> io::Result<&mut Vec<u8>> {
        if self.pages.len() <= index {
            self.pages.resize(index + 1, None);
        }
        let page = self.pages[index].get_or_insert_with(|| Page::Resident(Arc::default()));
        loop {
            match page {
                Page::Resident(bytes) => return Ok(Arc::make_mut(bytes)),
                Page::Stored(stored) => {
                    let bytes = stored.read()?;
                    self.resident += bytes.len();
                    *page = Page::Resident(bytes);
                }
            }
        }
    }

    pub(crate) fn write(&mut self, offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        self.serial = next_serial();
        for (index, start, len) in spans(offset, bytes.len()) {
            let page = self.page_mut(index)?;
            let end = start + len;
            if page.capacity() < end {
                page.reserve_exact((page.capacity() * 2).clamp(end, PAGE) - page.len());
            }
            let added = end.saturating_sub(page.len());
            page.resize(page.len().max(start), 0);
            let (over, past) = bytes[..len].split_at(len.min(page.len() - start));
            page[start..start + over.len()].copy_from_slice(over);
            page.extend_from_slice(past);
            self.resident += added;
            self.allocated += added as u64;
            self.len = self.len.max(index as u64 * PAGE as u64 + end as u64);
            bytes = &bytes[len..];
        }
        Ok(())
    }

    /// Truncates or extends the contents. Extending leaves a hole and allocates nothing.
    pub fn set_len(&mut self, len: u64) -> io::Result<()> {
        self.serial = next_serial();
        if len < self.len {
            let kept = usize::try_from(len.div_ceil(PAGE as u64)).unwrap_or(usize::MAX);
            let tail = (len % PAGE as u64) as usize;
            if let Some(Some(page)) = self.pages.get_mut(kept.wrapping_sub(1))
                && (1..page.len()).contains(&tail)
            {
                *page = Page::Resident(Arc::new(page.with(|bytes| bytes[..tail].to_vec())?));
            }
            self.pages.truncate(kept);
            self.pages.shrink_to_fit();
            let pages = || self.pages.iter().flatten();
            self.allocated = pages().map(|page| page.len() as u64).sum();
            self.resident = pages().filter(|page| matches!(page, Page::Resident(_))).map(Page::len).sum();
        }
        self.len = len;
        Ok(())
    }

    /// Moves the pages that are in memory to a store.
    pub(crate) fn spill(&mut self, store: &Arc<dyn PageStore>) -> io::Result<()> {
        // Start from the end, where the pages that are still in memory usually are.
        for page in self.pages.iter_mut().rev().flatten() {
            match page {
                _ if self.resident == 0 => break,
                Page::Resident(bytes) => {
                    let stored = StoredPage::put(store, bytes)?;
                    self.resident -= bytes.len();
                    *page = Page::Stored(stored);
                }
                Page::Stored(_) => {}
            }
        }
        Ok(())
    }

    pub(crate) fn is_all_in(&self, store: &Arc<dyn PageStore>) -> bool {
        self.pages().all(|(_, page)| matches!(page, Page::Stored(page) if page.is_in(store)))
    }

    /// Moves every page to `store`, including pages that are in a different store.
    pub(crate) fn move_to(&mut self, store: &Arc<dyn PageStore>) -> io::Result<()> {
        for page in self.pages.iter_mut().flatten() {
            if let Page::Stored(stored) = page
                && !stored.is_in(store)
            {
                *stored = StoredPage::put(store, &stored.read()?)?;
            }
        }
        self.spill(store)
    }
}

/// A page that cannot be read is taken to differ.
impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        let is_zero = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
        let are_alike = |a: &[u8], b: &[u8]| {
            let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
            long.starts_with(short) && is_zero(&long[short.len()..])
        };
        let same_page = |index| match (self.page(index), other.page(index)) {
            (Some(a), Some(b)) => a.is(b) || matches!(a.with(|a| b.with(|b| are_alike(a, b))), Ok(Ok(true))),
            (a, b) => a.or(b).is_none_or(|page| page.with(is_zero).unwrap_or(false)),
        };
        self.len == other.len && (0..self.pages.len().max(other.pages.len())).all(same_page)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_as_a_vector_and_predicts_its_growth() {
        let (mut data, mut model) = (Data::default(), Vec::new());
        let mut seed = 1_u64;
        let mut below = |bound: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % bound
        };
        for round in 0..200 {
            let offset = below(3 * PAGE);
            if below(4) == 0 {
                data.set_len(offset as u64).unwrap();
                model.resize(offset, 0);
            } else {
                let bytes = vec![round as u8; 1 + below(2 * PAGE)];
                let expected = data.footprint() + data.growth(offset as u64, bytes.len());
                data.write(offset as u64, &bytes).unwrap();
                assert_eq!(data.footprint(), expected);
                model.resize(model.len().max(offset + bytes.len()), 0);
                model[offset..offset + bytes.len()].copy_from_slice(&bytes);
            }
            assert!(data.to_vec().unwrap() == model && data == Data::from_bytes(&model));
        }
    }
}
