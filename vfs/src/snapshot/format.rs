//! The bytes of a saved snapshot and of a store's records. `docs/formats.md` specifies them.

use std::sync::Arc;
use std::{fmt, io};

use crate::data::{PAGE, Page, SLOT};
use crate::overlay::LastRead;
use crate::store::StoredPage;
use crate::{Base, Contents, Data, Digest, Edit, Errno, Kind, Marks, Node, PageStore, Timestamp, Version};

const MAGIC: &[u8; 8] = b"HERMITSH";
const VERSION: u32 = 2;
/// No page lies further into a file than this, since the list of the pages before it would not fit in memory.
const LARGEST_STORED_OFFSET: u64 = 1 << 44;

/// The byte after the version, which says whether the snapshot is whole or a delta.
pub(super) const WHOLE: u8 = b'W';
pub(super) const DELTA: u8 = b'D';

/// The byte that says what a record puts at its path.
pub(super) mod tag {
    pub const REMOVED: u8 = b'-';
    pub const DIRECTORY: u8 = b'd';
    pub const FILE: u8 = b'f';
    pub const SYMLINK: u8 = b's';
    pub const FIFO: u8 = b'p';
    pub const HARD_LINK: u8 = b'h';
    pub const LAZY_FILE: u8 = b'F';
    pub const AS_BUILT: u8 = b'D';
    pub const FROM_JAIL: u8 = b'j';
    pub const EDIT: u8 = b'e';
    pub const UNEDITED: u8 = b'u';
    pub const LAST_READ: u8 = b'v';
}

/// Why saved bytes could not be loaded.
#[derive(Debug)]
#[non_exhaustive]
pub enum LoadError {
    /// The bytes are not a saved snapshot.
    NotASnapshot,
    /// The snapshot was saved in this later version of the format.
    Newer(u32),
    /// The snapshot is cut short or altered.
    Damaged,
    /// The snapshot refers to a lazy file or directory at this path, and the sandbox was not built with one.
    Missing(String),
    /// The snapshot holds more than the memory limit allows.
    TooLarge,
    /// A lazy directory could not be listed, or a mount is in the way.
    Io(io::Error),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotASnapshot => f.write_str("it is not a hermitsh snapshot"),
            Self::Newer(version) => {
                write!(f, "it has format version {version}, and this hermitsh reads up to {VERSION}")
            }
            Self::Damaged => f.write_str("it is damaged"),
            Self::Missing(path) => write!(f, "it refers to {path}, which this sandbox was not given"),
            Self::TooLarge => f.write_str("it does not fit in the memory limit"),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for LoadError {}

impl From<io::Error> for LoadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Errno> for LoadError {
    fn from(errno: Errno) -> Self {
        Self::Io(errno.into())
    }
}

/// What version 1 kept of a host file, to notice that someone else had changed it.
#[derive(Clone, Copy)]
pub(super) struct Fingerprint {
    pub is_dir: bool,
    pub mode: u32,
    pub version: Version,
}

const KINDS: [(Kind, u8); 6] = [
    (Kind::File, tag::FILE),
    (Kind::Directory, tag::DIRECTORY),
    (Kind::Symlink, tag::SYMLINK),
    (Kind::Fifo, tag::FIFO),
    (Kind::Socket, b'k'),
    (Kind::Device, b'c'),
];

/// How a file's contents are given.
const INLINE: u8 = b'i';
const STORED: u8 = b'#';
const REFERENCE: u8 = b'r';

pub(crate) struct Writer {
    out: Vec<u8>,
    /// Whether this writes a store's record, which refers to pages by number instead of including their bytes.
    is_record: bool,
}

impl Writer {
    pub fn new(extent: u8) -> Self {
        Self { out: [&MAGIC[..], &VERSION.to_le_bytes(), &[extent]].concat(), is_record: false }
    }

    /// A writer of a store's record.
    pub fn bare() -> Self {
        Self { out: Vec::new(), is_record: true }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.out
    }

    pub fn byte(&mut self, byte: u8) -> &mut Self {
        self.out.push(byte);
        self
    }

    pub fn number(&mut self, number: u64) -> &mut Self {
        self.out.extend(number.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len() as u64).out.extend(bytes);
        self
    }

    pub fn time(&mut self, time: Timestamp) -> &mut Self {
        self.number(time.seconds as u64).number(time.nanos.into())
    }

    fn version(&mut self, version: &Version) -> &mut Self {
        self.number(version.size).time(version.modified).time(version.changed).number(version.inode)
    }

    fn kind(&mut self, kind: Option<Kind>) -> &mut Self {
        self.byte(KINDS.iter().find(|(known, _)| Some(*known) == kind).map_or(tag::REMOVED, |(_, tag)| *tag))
    }

    fn digest(&mut self, digest: Option<&Digest>) -> &mut Self {
        self.bytes(digest.map_or(&[], |digest| digest))
    }

    pub fn data(&mut self, data: &Data) -> io::Result<&mut Self> {
        self.number(data.size()).number(data.pages().count() as u64);
        data.for_each_extent(|offset, bytes| {
            self.number(offset).bytes(bytes);
            Ok(())
        })?;
        Ok(self)
    }

    fn contents(&mut self, data: Option<&Data>) -> io::Result<&mut Self> {
        let Some(data) = data else { return Ok(self.byte(tag::REMOVED)) };
        if !self.is_record {
            return self.byte(INLINE).data(data);
        }
        self.byte(STORED).number(data.size()).number(data.pages().count() as u64);
        for (offset, page) in data.pages() {
            let Page::Stored(page) = page else { return Err(Errno::EINVAL.into()) };
            self.number(offset).number(page.id).number(page.len as u64);
        }
        Ok(self)
    }

    /// Writes an edit, without its path.
    pub fn edit(&mut self, Edit { base, node, .. }: &Edit) -> io::Result<&mut Self> {
        self.kind(base.as_ref().map(|base| base.kind));
        if let Some(base) = base {
            self.number(base.mode.into()).version(&base.version);
            self.byte(u8::from(base.is_unseen) | u8::from(base.is_from_jail) << 1);
            self.digest(base.digest.as_ref()).contents(base.contents.as_ref())?;
        }
        self.kind(node.as_ref().map(|node| node.kind));
        let Some(Node { mode, times, origin, link, marks, contents, .. }) = node else { return Ok(self) };
        self.number((*mode).into()).time(times[0]).time(times[1]).time(times[2]);
        self.bytes(origin.as_deref().unwrap_or_default()).number(link.unwrap_or(0));
        self.byte(
            u8::from(marks.has_chosen_mode)
                | u8::from(marks.has_chosen_time) << 1
                | u8::from(marks.is_replacement) << 2
                | u8::from(marks.is_from_history) << 3
                | u8::from(marks.is_from_jail) << 4,
        );
        match contents {
            Contents::None => self.contents(None),
            Contents::Bytes(data) => self.contents(Some(data)),
            Contents::Reference(at, version) => Ok(self.byte(REFERENCE).bytes(at).version(version)),
        }
    }

    pub fn last_read(&mut self, read: &LastRead) -> &mut Self {
        self.version(&read.version.unwrap_or_default()).digest(read.digest.as_ref())
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.out.extend(crc32fast::hash(&self.out).to_le_bytes());
        self.out
    }
}

pub(crate) struct Reader<'a> {
    rest: &'a [u8],
    pub version: u32,
    /// The store that has the pages to which a record refers.
    store: Option<&'a Arc<dyn PageStore>>,
    /// The memory that the holes of the stored files read so far take in their lists of pages.
    pub holes: usize,
}

impl<'a> Reader<'a> {
    /// Checks the magic number, version and checksum, and returns a reader positioned after the version.
    pub fn new(saved: &'a [u8]) -> Result<Self, LoadError> {
        let rest = saved.strip_prefix(MAGIC).ok_or(LoadError::NotASnapshot)?;
        let (version, rest) = rest.split_first_chunk().ok_or(LoadError::Damaged)?;
        let (body, checksum) = rest.split_last_chunk().ok_or(LoadError::Damaged)?;
        match u32::from_le_bytes(*version) {
            version if version > VERSION => Err(LoadError::Newer(version)),
            version @ 1.. if crc32fast::hash(&saved[..saved.len() - 4]).to_le_bytes() == *checksum => {
                Ok(Self { rest: body, version, store: None, holes: 0 })
            }
            _ => Err(LoadError::Damaged),
        }
    }

    /// A reader of a store's record.
    pub fn bare(record: &'a [u8], store: Option<&'a Arc<dyn PageStore>>) -> Self {
        Self { rest: record, version: VERSION, store, holes: 0 }
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn byte(&mut self) -> Result<u8, LoadError> {
        self.rest.split_off_first().copied().ok_or(LoadError::Damaged)
    }

    /// A number, which must be at most `max`.
    pub fn number(&mut self, max: u64) -> Result<u64, LoadError> {
        let bytes;
        (bytes, self.rest) = self.rest.split_first_chunk().ok_or(LoadError::Damaged)?;
        Some(u64::from_le_bytes(*bytes)).filter(|&number| number <= max).ok_or(LoadError::Damaged)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], LoadError> {
        let len = self.number(self.rest.len() as u64)?;
        self.rest.split_off(..len as usize).ok_or(LoadError::Damaged)
    }

    fn optional_path(&mut self) -> Result<Option<&'a [u8]>, LoadError> {
        match self.bytes()? {
            [] => Ok(None),
            path if path.contains(&0) || crate::path::normalize(b"/", path) != path => {
                Err(LoadError::Damaged)
            }
            path => Ok(Some(path)),
        }
    }

    pub fn path(&mut self) -> Result<&'a [u8], LoadError> {
        self.optional_path()?.ok_or(LoadError::Damaged)
    }

    pub fn mode(&mut self) -> Result<u32, LoadError> {
        Ok(self.number(0o7777)? as u32)
    }

    pub fn time(&mut self) -> Result<Timestamp, LoadError> {
        Ok(Timestamp { seconds: self.number(u64::MAX)? as i64, nanos: self.number(999_999_999)? as u32 })
    }

    pub(super) fn fingerprint(&mut self) -> Result<Option<Fingerprint>, LoadError> {
        Ok(match self.byte()? {
            tag::REMOVED => None,
            tag::DIRECTORY => {
                Some(Fingerprint { is_dir: true, mode: self.mode()?, version: Version::default() })
            }
            tag::FILE => Some(Fingerprint {
                is_dir: false,
                mode: self.mode()?,
                version: Version {
                    size: self.number(u64::MAX)?,
                    modified: self.time()?,
                    ..Version::default()
                },
            }),
            _ => return Err(LoadError::Damaged),
        })
    }

    fn file_version(&mut self) -> Result<Version, LoadError> {
        let size = self.number(i64::MAX as u64)?;
        Ok(Version { size, modified: self.time()?, changed: self.time()?, inode: self.number(u64::MAX)? })
    }

    fn kind(&mut self) -> Result<Option<Kind>, LoadError> {
        match self.byte()? {
            tag::REMOVED => Ok(None),
            tag => Ok(Some(KINDS.iter().find(|(_, known)| *known == tag).ok_or(LoadError::Damaged)?.0)),
        }
    }

    fn digest(&mut self) -> Result<Option<Digest>, LoadError> {
        Ok(self.bytes()?.try_into().ok())
    }

    /// Reads a file's contents. Fails with `TooLarge` if they need more than `room` bytes of memory.
    pub fn data(&mut self, room: usize) -> Result<Data, LoadError> {
        let len = self.number(i64::MAX as u64)?;
        let mut data = Data::default();
        for _ in 0..self.number(u64::MAX)? {
            let (offset, bytes) = (self.number(len)?, self.bytes()?);
            if data.footprint().saturating_add(data.growth(offset, bytes.len())) > room {
                return Err(LoadError::TooLarge);
            }
            data.write(offset, bytes)?;
        }
        data.set_len(len)?;
        Ok(data)
    }

    /// The contents of a file in a store. A few bytes can describe a huge hole, so holes may take only `room` bytes.
    fn stored_data(&mut self, store: &Arc<dyn PageStore>, room: usize) -> Result<Data, LoadError> {
        let len = self.number(i64::MAX as u64)?;
        let mut data = Data::default();
        for _ in 0..self.number(u64::MAX)? {
            let (offset, id, size) = (self.number(len)?, self.number(u64::MAX)?, self.number(PAGE as u64)?);
            if offset % PAGE as u64 != 0 || offset < data.size() || offset > LARGEST_STORED_OFFSET {
                return Err(LoadError::Damaged);
            }
            let skipped = ((offset - data.size()) / PAGE as u64) as usize;
            self.holes = self.holes.saturating_add(skipped.saturating_mul(SLOT));
            if self.holes > room {
                return Err(LoadError::TooLarge);
            }
            data.push_stored(offset, StoredPage::new(store, id, size as usize));
        }
        data.set_len(len)?;
        Ok(data)
    }

    fn contents(&mut self, room: usize) -> Result<Contents, LoadError> {
        Ok(match (self.byte()?, self.store) {
            (tag::REMOVED, _) => Contents::None,
            (INLINE, None) => Contents::Bytes(self.data(room)?),
            (STORED, Some(store)) => Contents::Bytes(self.stored_data(store, room)?),
            (REFERENCE, _) => Contents::Reference(self.path()?.to_vec(), self.file_version()?),
            _ => return Err(LoadError::Damaged),
        })
    }

    /// Reads the edit of the path `at`. Fails with `TooLarge` if contents need more than `room` bytes of memory.
    pub fn edit(&mut self, at: &[u8], room: usize) -> Result<Edit, LoadError> {
        let mut edit = Edit { path: at.to_vec(), base: None, node: None };
        if let Some(kind) = self.kind()? {
            let (mode, version, bits) = (self.mode()?, self.file_version()?, self.byte()?);
            let (is_unseen, is_from_jail) = (bits & 1 != 0, bits & 2 != 0);
            let digest = self.digest()?;
            let contents = if let Contents::Bytes(data) = self.contents(room)? { Some(data) } else { None };
            edit.base =
                Some(Arc::new(Base { kind, mode, version, digest, contents, is_unseen, is_from_jail }));
        }
        if let Some(kind) = self.kind()? {
            let (mode, times) = (self.mode()?, [self.time()?, self.time()?, self.time()?]);
            let (origin, link) = (self.optional_path()?.map(<[u8]>::to_vec), self.number(u64::MAX - 1)?);
            let bits = self.byte()?;
            let marks = Marks {
                has_chosen_mode: bits & 1 != 0,
                has_chosen_time: bits & 2 != 0,
                is_replacement: bits & 4 != 0,
                is_from_history: bits & 8 != 0,
                is_from_jail: bits & 16 != 0,
            };
            let (link, contents) = (Some(link).filter(|&link| link != 0), self.contents(room)?);
            match (kind, &contents) {
                (Kind::File, Contents::Bytes(_) | Contents::Reference(..)) => {}
                (Kind::Symlink, Contents::Bytes(target)) if target.size() < 4096 => {}
                (Kind::File | Kind::Symlink, _) => return Err(LoadError::Damaged),
                (_, Contents::None) => {}
                _ => return Err(LoadError::Damaged),
            }
            edit.node = Some(Node { kind, mode, times, origin, link, marks, contents });
        }
        Ok(edit)
    }

    pub fn last_read(&mut self) -> Result<LastRead, LoadError> {
        let version = Some(self.file_version()?).filter(|version| *version != Version::default());
        Ok(LastRead { version, digest: self.digest()? })
    }
}
