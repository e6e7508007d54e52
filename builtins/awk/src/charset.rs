//! What a character is: a UTF-8 sequence (an invalid byte counts as one), or a byte under `LC_ALL=C` or `-b`.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Charset {
    #[default]
    Utf8,
    Bytes,
}

impl Charset {
    /// The length in bytes of the first character.
    pub fn first_len(self, text: &[u8]) -> usize {
        match bstr::decode_utf8(text) {
            (Some(_), length) if self == Self::Utf8 => length,
            (_, length) => length.min(1),
        }
    }

    /// The length in bytes of the last character.
    pub fn last_len(self, text: &[u8]) -> usize {
        match bstr::decode_last_utf8(text) {
            (Some(_), length) if self == Self::Utf8 => length,
            (_, length) => length.min(1),
        }
    }

    pub fn count(self, text: &[u8]) -> usize {
        if self == Self::Bytes || text.is_ascii() {
            return text.len();
        }
        text.utf8_chunks().map(|chunk| chunk.valid().chars().count() + chunk.invalid().len()).sum()
    }

    /// Where the character numbered `count` from zero begins, or the length of a shorter text.
    pub fn offset(self, text: &[u8], count: usize) -> usize {
        let plain = count.min(text.len());
        if self == Self::Bytes || count >= text.len() || text[..plain].is_ascii() {
            return plain;
        }
        (0..count).fold(0, |offset, _| offset + self.first_len(&text[offset..]))
    }

    /// Appends `text` in one case. As in C, a letter whose other case is several letters stays as it is.
    pub fn write_in_case(self, out: &mut Vec<u8>, text: &[u8], upper: bool) {
        if self == Self::Bytes || text.is_ascii() {
            return out.extend(
                text.iter()
                    .map(|byte| if upper { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() }),
            );
        }
        for chunk in text.utf8_chunks() {
            for letter in chunk.valid().chars() {
                let changed = if upper { sole(letter.to_uppercase()) } else { sole(letter.to_lowercase()) };
                out.extend_from_slice(changed.unwrap_or(letter).encode_utf8(&mut [0; 4]).as_bytes());
            }
            out.extend_from_slice(chunk.invalid());
        }
    }
}

fn sole(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
    letters.next().filter(|_| letters.len() == 0)
}
