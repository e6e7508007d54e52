//! Byte strings that are cheap to copy. Most fields and keys fit inline and never touch the allocator.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

use hermitsh_kernel::lock;

use crate::charset::Charset;

const INLINE: usize = 22;
/// From this length on it pays to remember whether a string is ASCII.
const LONG: usize = 512;

#[derive(Clone)]
pub enum Str {
    Inline(u8, [u8; INLINE]),
    Shared(Arc<[u8]>),
    /// Can be extended or overwritten in place while it has one owner.
    Growable(Arc<Buffer>),
}

pub struct Buffer {
    bytes: Vec<u8>,
    ascii: OnceLock<bool>,
    characters: Characters,
}

/// What is known of text that is not ASCII, so that a loop over its characters takes linear time.
#[derive(Default)]
struct Characters {
    count: OnceLock<usize>,
    /// The number and the offset of the character that was last looked for.
    latest: Mutex<(usize, usize)>,
}

impl Str {
    /// The empty string, as the value of a field that the record does not have.
    ///
    /// Only `typeof` tells the two apart, so the mark is in the unused bytes, where it costs nothing else any time.
    pub const MISSING_FIELD: Self = Self::Inline(0, [1; INLINE]);

    pub fn is_missing_field(&self) -> bool {
        matches!(self, Self::Inline(0, [1, ..]))
    }

    fn growable(bytes: Vec<u8>) -> Self {
        Self::Growable(Arc::new(Buffer { bytes, ascii: OnceLock::new(), characters: Characters::default() }))
    }

    fn sole_buffer(&mut self) -> Option<&mut Buffer> {
        if let Self::Growable(buffer) = self { Arc::get_mut(buffer) } else { None }
    }

    /// Replaces the contents, reusing the allocation if nothing else refers to it.
    pub fn overwrite(&mut self, bytes: &[u8]) {
        match self.sole_buffer() {
            Some(buffer) => {
                buffer.bytes.clear();
                buffer.bytes.extend_from_slice(bytes);
                buffer.ascii.take();
                buffer.characters = Characters::default();
            }
            None => *self = Self::growable(bytes.to_vec()),
        }
    }

    /// How many bytes [`Self::append`] would write.
    pub fn append_cost(&mut self, more: usize) -> usize {
        if self.sole_buffer().is_some() { more } else { self.len() + more }
    }

    pub fn append(&mut self, more: &[u8]) {
        if let Some(buffer) = self.sole_buffer() {
            buffer.bytes.extend_from_slice(more);
            buffer.characters = Characters::default();
            if !more.is_ascii() {
                buffer.ascii = OnceLock::from(false);
            }
        } else {
            let bytes = [self, more].concat();
            *self = if bytes.len() <= INLINE { bytes[..].into() } else { Self::growable(bytes) };
        }
    }

    /// Whether characters are bytes. For a long string, only the first call scans it.
    pub fn is_plain(&self) -> bool {
        match self {
            Self::Growable(buffer) => *buffer.ascii.get_or_init(|| buffer.bytes.is_ascii()),
            _ => self.is_ascii(),
        }
    }

    /// How many characters there are. For a long string, only the first call counts them.
    pub fn count(&self, charset: Charset) -> usize {
        match self {
            Self::Growable(buffer) => *buffer.characters.count.get_or_init(|| charset.count(self)),
            _ => charset.count(self),
        }
    }

    /// Where the character numbered `number` from zero begins. In a long string, the search starts from the last one.
    pub fn offset(&self, charset: Charset, number: usize) -> usize {
        let (Self::Growable(buffer), Charset::Utf8) = (self, charset) else {
            return charset.offset(self, number);
        };
        let mut latest = lock(&buffer.characters.latest);
        let (known, at) = *latest;
        let offset = match number.checked_sub(known) {
            Some(further) => at + charset.offset(&self[at..], further),
            None if number < known / 2 => charset.offset(self, number),
            None => (number..known).fold(at, |end, _| end - charset.last_len(&self[..end])),
        };
        // The end stands for every number past it.
        if offset < self.len() {
            *latest = (number, offset);
        }
        offset
    }

    /// This owner's share of the heap memory.
    pub fn footprint(&self) -> usize {
        match self {
            Self::Inline(..) => 0,
            Self::Shared(bytes) => (bytes.len() + 32) / Arc::strong_count(bytes),
            Self::Growable(buffer) => (buffer.bytes.len() + 120) / Arc::strong_count(buffer),
        }
    }
}

impl Default for Str {
    fn default() -> Self {
        Self::Inline(0, [0; INLINE])
    }
}

impl From<&[u8]> for Str {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        match bytes.len() {
            length @ ..=INLINE => {
                let mut inline = [0; INLINE];
                inline[..length].copy_from_slice(bytes);
                Self::Inline(length as u8, inline)
            }
            ..LONG => Self::Shared(bytes.into()),
            _ => Self::growable(bytes.to_vec()),
        }
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        if bytes.len() < LONG { bytes[..].into() } else { Self::growable(bytes) }
    }
}

impl Deref for Str {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(length, bytes) => &bytes[..usize::from(*length)],
            Self::Shared(bytes) => bytes,
            Self::Growable(buffer) => &buffer.bytes,
        }
    }
}

impl PartialEq for Str {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Str {}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self);
    }
}
