//! The bytes of a file, in pages that snapshots share.

use std::sync::Arc;

const PAGE: usize = 64 * 1024;
const SLOT: usize = size_of::<Option<Arc<Vec<u8>>>>();

/// Missing pages, and the missing end of a short page, read as zeros.
#[derive(Clone, Debug, Default)]
pub(crate) struct Data {
    pages: Vec<Option<Arc<Vec<u8>>>>,
    len: u64,
    stored: usize,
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
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut data = Self::default();
        data.write(0, bytes);
        data
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// The bytes that are really stored, which holes are not.
    pub fn stored(&self) -> usize {
        self.stored
    }

    pub fn footprint(&self) -> usize {
        self.stored + self.pages.len() * SLOT
    }

    fn page(&self, index: usize) -> &[u8] {
        match self.pages.get(index) {
            Some(Some(page)) => page,
            _ => &[],
        }
    }

    /// The stretches that are not holes, each with its offset.
    pub fn extents(&self) -> impl Iterator<Item = (u64, &[u8])> + Clone {
        (0..).step_by(PAGE).zip(&self.pages).filter_map(|(offset, page)| Some((offset, &page.as_ref()?[..])))
    }

    /// Appends up to `max` bytes from `offset` to `out`.
    pub fn read(&self, offset: u64, max: usize, out: &mut Vec<u8>) -> usize {
        let count = self.len.saturating_sub(offset).min(max as u64) as usize;
        out.reserve(count);
        for (index, start, len) in spans(offset, count) {
            let end = out.len() + len;
            let stored = self.page(index).get(start..).unwrap_or_default();
            out.extend_from_slice(&stored[..len.min(stored.len())]);
            out.resize(end, 0);
        }
        count
    }

    /// How much writing `len` bytes at `offset` would add to the footprint.
    pub fn growth(&self, offset: u64, len: usize) -> usize {
        let (mut bytes, mut pages) = (0, self.pages.len());
        for (index, start, len) in spans(offset, len) {
            bytes += (start + len).saturating_sub(self.page(index).len());
            pages = pages.max(index.saturating_add(1));
        }
        (pages - self.pages.len()).saturating_mul(SLOT).saturating_add(bytes)
    }

    pub fn write(&mut self, offset: u64, mut bytes: &[u8]) {
        if !bytes.is_empty() {
            self.len = self.len.max(offset + bytes.len() as u64);
        }
        for (index, start, len) in spans(offset, bytes.len()) {
            if self.pages.len() <= index {
                self.pages.resize(index + 1, None);
            }
            let page = Arc::make_mut(self.pages[index].get_or_insert_default());
            let end = start + len;
            if page.capacity() < end {
                page.reserve_exact((page.capacity() * 2).clamp(end, PAGE) - page.len());
            }
            self.stored += end.saturating_sub(page.len());
            page.resize(page.len().max(start), 0);
            let (over, past) = bytes[..len].split_at(len.min(page.len() - start));
            page[start..start + over.len()].copy_from_slice(over);
            page.extend_from_slice(past);
            bytes = &bytes[len..];
        }
    }

    /// Never adds to the footprint: a longer file ends in a hole.
    pub fn set_len(&mut self, len: u64) {
        if len < self.len {
            let kept = usize::try_from(len.div_ceil(PAGE as u64)).unwrap_or(usize::MAX);
            self.pages.truncate(kept);
            self.pages.shrink_to_fit();
            let tail = (len % PAGE as u64) as usize;
            if let Some(Some(page)) = self.pages.get_mut(kept.wrapping_sub(1))
                && (1..page.len()).contains(&tail)
            {
                *page = Arc::new(page[..tail].to_vec());
            }
            self.stored = self.pages.iter().flatten().map(|page| page.len()).sum();
        }
        self.len = len;
    }
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        let same_page = |index| {
            let (a, b) = (self.page(index), other.page(index));
            let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
            std::ptr::eq(a, b) || long.starts_with(short) && long[short.len()..].iter().all(|&byte| byte == 0)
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
                data.set_len(offset as u64);
                model.resize(offset, 0);
            } else {
                let bytes = vec![round as u8; 1 + below(2 * PAGE)];
                let expected = data.footprint() + data.growth(offset as u64, bytes.len());
                data.write(offset as u64, &bytes);
                assert_eq!(data.footprint(), expected);
                model.resize(model.len().max(offset + bytes.len()), 0);
                model[offset..offset + bytes.len()].copy_from_slice(&bytes);
            }
            let mut read = Vec::new();
            data.read(0, usize::MAX, &mut read);
            assert!(read == model && data == Data::from_bytes(&model));
        }
    }
}
