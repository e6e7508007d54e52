//! Where a sandbox without a state keeps what jailed programs wrote: in a file with no name, and not in memory.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use hermitsh_kernel::lock;
use hermitsh_vfs::{Data, PageStore};

/// Each page has a slot of full size in the file. The rest of a short page's slot is a hole.
pub struct ScratchPages {
    file: File,
    limit: u64,
    slots: Mutex<Slots>,
}

#[derive(Default)]
struct Slots {
    /// The pages by id. Ids are not reused, since revisions are made from them.
    pages: HashMap<u64, Page>,
    last_id: u64,
    free: Vec<u64>,
    bytes: u64,
}

struct Page {
    offset: u64,
    len: usize,
    references: u32,
}

impl ScratchPages {
    /// Makes the file in `dir`. Its pages may hold `limit` bytes.
    pub fn new(dir: &Path, limit: u64) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(dir)?, limit, slots: Mutex::default() })
    }
}

impl PageStore for ScratchPages {
    fn put_page(&self, bytes: &[u8]) -> io::Result<u64> {
        let slots = &mut *lock(&self.slots);
        let offset = slots.free.last().copied().unwrap_or((slots.pages.len() * Data::PAGE) as u64);
        self.file.write_all_at(bytes, offset)?;
        slots.free.pop();
        slots.last_id += 1;
        slots.bytes += bytes.len() as u64;
        slots.pages.insert(slots.last_id, Page { offset, len: bytes.len(), references: 1 });
        Ok(slots.last_id)
    }

    fn page(&self, id: u64) -> io::Result<Arc<Vec<u8>>> {
        let place = lock(&self.slots).pages.get(&id).map(|page| (page.offset, page.len));
        let (offset, len) = place.ok_or(io::ErrorKind::NotFound)?;
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, offset).map(|()| Arc::new(bytes))
    }

    fn set_pinned(&self, id: u64, is_pinned: bool) {
        let slots = &mut *lock(&self.slots);
        let Some(page) = slots.pages.get_mut(&id) else { return };
        page.references = if is_pinned { page.references + 1 } else { page.references - 1 };
        if page.references == 0 {
            slots.free.push(page.offset);
            slots.bytes -= page.len as u64;
            slots.pages.remove(&id);
        }
    }

    fn fits(&self, bytes: u64) -> bool {
        lock(&self.slots).bytes.saturating_add(bytes) <= self.limit
    }

    fn location(&self) -> Option<&Path> {
        None
    }
}
