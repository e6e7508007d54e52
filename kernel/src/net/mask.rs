//! Masks secrets in responses. Each byte of a secret becomes `*`, so `Content-Length` stays correct.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use bstr::ByteSlice;
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

/// A part or an encoding of a secret that is shorter than this would match innocent text.
const SHORTEST_PART: usize = 8;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The characters that the JSON writers of Python, Go, Gson and .NET give as `\uXXXX`, besides those beyond ASCII.
const JSON_ESCAPES: [&str; 4] = ["", "<>&", "<>&'=", "<>&'+`\""];

/// The spellings of every secret, in lower case. None holds a newline.
#[derive(Clone, Default)]
pub struct Mask(Vec<Finder<'static>>);

/// The base64 forms of `secret` inside a longer text: one for each alignment to base64's groups of three bytes.
fn base64_forms(secret: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let wholes = (0..3).filter_map(|skip| secret.get(skip..)).map(|rest| &rest[..rest.len() / 3 * 3]);
    wholes.flat_map(|whole| [STANDARD_NO_PAD.encode(whole), URL_SAFE_NO_PAD.encode(whole)]).map(Vec::from)
}

/// `secret` in a JSON string whose writer escapes `special`.
fn json_form(secret: &[u8], special: &str) -> Vec<u8> {
    let unit = |unit: u16| match char::from_u32(unit.into()).filter(|c| c.is_ascii() && !special.contains(*c))
    {
        Some(plain @ ('"' | '\\')) => format!("\\{plain}"),
        Some(plain) => plain.into(),
        None => format!("\\u{unit:04x}"),
    };
    secret.to_str_lossy().encode_utf16().map(unit).collect::<String>().into()
}

impl Mask {
    /// Adds a header's value. In `Bearer x` the secret is `x`, which a server may well quote alone.
    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        let scheme =
            value.split_once(' ').filter(|(word, _)| word.bytes().all(|byte| byte.is_ascii_alphabetic()));
        let token = scheme.map_or(value, |(_, token)| token.trim());
        self.add_spellings(token.as_bytes());
        let mut whole = value.as_bytes().to_vec();
        if scheme.is_some_and(|(word, _)| word.eq_ignore_ascii_case("Basic")) {
            whole = STANDARD.decode(token).unwrap_or(whole);
        }
        // The values of `a=1; b=2`, and the halves of `user:password`.
        for part in whole.split(|byte| b" ;,=:\"\n".contains(byte)).filter(|part| part.len() >= SHORTEST_PART)
        {
            self.add_spellings(part);
        }
    }

    fn add_spellings(&mut self, secret: &[u8]) {
        let json = secret.replace("\\", "\\\\").replace("\"", "\\\"");
        let in_url = percent_encode(secret, RESERVED).to_string().into_bytes();
        let escaped =
            [json.replace("/", "\\/"), json, in_url.replace("%2F", "/"), in_url.replace("%20", "+"), in_url];
        let escaped = escaped.into_iter().chain(JSON_ESCAPES.map(|special| json_form(secret, special)));
        let encoded = base64_forms(secret).filter(|form| form.len() >= SHORTEST_PART);
        for spelling in [secret.to_vec()].into_iter().chain(escaped).chain(encoded) {
            self.insert(&spelling.to_ascii_lowercase());
        }
    }

    fn insert(&mut self, spelling: &[u8]) {
        if !spelling.is_empty() && self.0.iter().all(|known| known.needle() != spelling) {
            self.0.push(Finder::new(spelling).into_owned());
        }
    }

    /// Adds the secrets of another mask.
    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|finder| self.insert(finder.needle()));
    }

    /// Whether the mask has no secrets.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Masks each secret that starts before `cut`, and returns where the last of them ends.
    fn cover(&self, bytes: &mut [u8], cut: usize) -> usize {
        let folded = bytes.to_ascii_lowercase();
        let mut furthest = 0;
        for finder in &self.0 {
            let mut from = 0;
            while let Some(start) = finder.find(&folded[from..]).map(|at| from + at).filter(|&at| at < cut) {
                let end = start + finder.needle().len();
                bytes[start..end].fill(b'*');
                (furthest, from) = (furthest.max(end), start + 1);
            }
        }
        furthest
    }

    /// Masks each secret in `bytes`.
    pub fn apply(&self, bytes: &mut [u8]) {
        self.cover(bytes, usize::MAX);
    }

    /// `text` with each secret masked.
    pub fn text(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.apply(&mut bytes);
        bytes.to_str_lossy().into()
    }
}

/// Masks a stream chunk by chunk. A secret can span two chunks, so the end of an unfinished line waits for the next.
///
/// How much waits never depends on whether it matches a secret. If it did, a script could learn the secret a byte at a
/// time, by having guesses echoed and seeing which are delayed.
#[derive(Default)]
pub struct Tail {
    held: Vec<u8>,
    /// How many bytes at the start of `held` finish a secret whose beginning has already been returned.
    covered: usize,
}

impl Tail {
    /// Takes the next chunk, or `None` at the end of the stream, and returns the masked bytes that are ready.
    pub fn pass(&mut self, mask: &Mask, chunk: Option<Vec<u8>>) -> Vec<u8> {
        let Some(longest) = mask.0.iter().map(|finder| finder.needle().len()).max() else {
            return chunk.unwrap_or_default();
        };
        let mut bytes = std::mem::take(&mut self.held);
        let mut cut = bytes.len();
        if let Some(chunk) = chunk {
            bytes.extend(chunk);
            cut = bytes.len().saturating_sub(longest - 1).max(bytes.rfind_byte(b'\n').map_or(0, |at| at + 1));
        }
        self.held = bytes[cut..].to_vec();
        let furthest = mask.cover(&mut bytes, cut);
        bytes[..self.covered].fill(b'*');
        self.covered = furthest.max(self.covered).saturating_sub(cut);
        bytes.truncate(cut);
        bytes
    }

    /// Returns the bytes that were waiting when the stream broke off, possibly in the middle of a secret.
    ///
    /// Wherever the first few bytes of a secret appear, everything from there on is masked, whether it matches or not.
    /// So neither a truncated echo nor a guess reveals more than that prefix, which is at most a third of the secret.
    pub(super) fn break_off(&mut self, mask: &Mask) -> Vec<u8> {
        let folded = self.held.to_ascii_lowercase();
        let mut bytes = self.pass(mask, None);
        for spelling in mask.0.iter().map(Finder::needle) {
            let opening = &spelling[..(spelling.len() / 3).clamp(1, SHORTEST_PART)];
            let from = folded.len().saturating_sub(spelling.len() - 1);
            if let Some(at) = folded[from..].find(opening) {
                bytes[from + at..].fill(b'*');
            }
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_masked_alike_however_it_is_cut() {
        let mut mask = Mask::default();
        mask.add("Bearer abab/abab");
        mask.add("babxyz");
        let text = b"Bearer abab/abab/ABAB\nabab%2Fabab abab\\/ababxyz abab/aba";
        let expected = "Bearer **************\n*********** ************* abab/aba";
        for size in 1..=text.len() {
            let mut tail = Tail::default();
            let chunks = text.chunks(size).map(|chunk| Some(chunk.to_vec())).chain([None]);
            let masked: Vec<u8> = chunks.flat_map(|chunk| tail.pass(&mask, chunk)).collect();
            assert_eq!(masked.as_bstr(), expected, "in chunks of {size}");
        }
    }

    #[test]
    fn the_parts_of_cookies_and_basic_credentials_are_secrets() {
        let mut mask = Mask::default();
        mask.add("session=0123456789; theme=dark");
        mask.add(&format!("Basic {}", STANDARD.encode("me:opensesame")));
        assert_eq!(mask.text("me opensesame 0123456789 dark"), "me ********** ********** dark");
    }
}
