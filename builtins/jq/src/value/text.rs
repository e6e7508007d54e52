//! Strings: always valid UTF-8, cheap to clone, and free of allocation when short.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use hermitsh_engines::Stop;

use super::List;
use crate::budget;

/// The most that fits beside a length and a tag in the size of a value.
const SHORT: usize = 22;

#[derive(Clone)]
pub struct Text(Repr);

/// A string that fits is always `Short`, with zeros after its end, so equality need not look at lengths.
#[derive(Clone)]
enum Repr {
    Short(u8, [u8; SHORT]),
    Long(Arc<List<u8>>),
}

impl Text {
    /// Copies bytes that are known to be valid UTF-8.
    #[inline]
    pub fn copy(utf8: &[u8]) -> Self {
        if utf8.len() > SHORT {
            return Self(Repr::Long(Arc::new(utf8.to_vec().into())));
        }
        let mut bytes = [0; SHORT];
        bytes[..utf8.len()].copy_from_slice(utf8);
        Self(Repr::Short(utf8.len() as u8, bytes))
    }

    /// Takes a buffer that is known to be valid UTF-8.
    pub fn take(utf8: List<u8>) -> Self {
        if utf8.len() > SHORT { Self(Repr::Long(Arc::new(utf8))) } else { Self::copy(&utf8) }
    }

    /// Copies any bytes, replacing what is not UTF-8 with U+FFFD.
    pub fn lossy(bytes: &[u8]) -> Result<Self, Stop> {
        budget::admit(bytes.len())?;
        if str::from_utf8(bytes).is_ok() {
            return Ok(Self::copy(bytes));
        }
        let mut text = List::with_capacity(bytes.len())?;
        let mut rest = bytes;
        while let Some(chunk) = rest.utf8_chunks().next() {
            text.extend(chunk.valid().as_bytes())?;
            rest = &rest[chunk.valid().len()..];
            if !rest.is_empty() {
                text.extend("\u{fffd}".as_bytes())?;
                rest = &rest[broken_length(rest)..];
            }
        }
        Ok(Self::take(text))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(self).unwrap_or_default()
    }

    /// The length in code points.
    pub fn char_count(&self) -> usize {
        count_chars(self)
    }

    /// The byte offset of the code point numbered `index`, or the length if there is none.
    pub fn offset_of(&self, index: usize) -> usize {
        let mut starts = self.iter().enumerate().filter(|(_, byte)| starts_char(**byte));
        starts.nth(index).map_or(self.len(), |(offset, _)| offset)
    }

    /// Appends in place when nothing else holds the string, which keeps `reduce … (""; . + $s)` linear.
    pub fn append(&mut self, other: &Self) -> Result<(), Stop> {
        if let Repr::Long(shared) = &mut self.0
            && let Some(bytes) = Arc::get_mut(shared)
        {
            return bytes.extend(other);
        }
        let mut joined = List::with_capacity(self.len().saturating_add(other.len()))?;
        joined.extend(self)?;
        joined.extend(other)?;
        *self = Self::take(joined);
        Ok(())
    }
}

fn starts_char(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

/// How many bytes jq replaces with one U+FFFD. A sequence that the end cuts short takes all that is left.
fn broken_length(bytes: &[u8]) -> usize {
    let announced = match bytes.first() {
        Some(lead @ 0xc2..=0xf4) => lead.leading_ones() as usize,
        _ => 1,
    };
    let continuations = |tail: &[u8]| tail.iter().take_while(|byte| byte.leading_ones() == 1).count();
    bytes.get(1..announced).map_or(bytes.len(), |tail| 1 + continuations(tail))
}

pub fn count_chars(utf8: &[u8]) -> usize {
    utf8.iter().filter(|byte| starts_char(**byte)).count()
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Short(len, bytes) => &bytes[..usize::from(*len)],
            Repr::Long(bytes) => {
                // Whoever asks for the bytes is about to scan them.
                budget::note_work(bytes.len() / 64);
                bytes
            }
        }
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Repr::Short(m, a), Repr::Short(n, b)) => m == n && a == b,
            (Repr::Long(_), Repr::Long(_)) => **self == **other,
            _ => false,
        }
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        **self == *other.as_bytes()
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::copy(text.as_bytes())
    }
}

impl From<Cow<'_, str>> for Text {
    fn from(text: Cow<'_, str>) -> Self {
        Self::copy(text.as_bytes())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
