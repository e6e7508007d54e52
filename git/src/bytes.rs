//! Building byte strings, since names and messages need not be UTF-8.

use std::borrow::Cow;

use bstr::{BStr, ByteSlice};
pub use hermitsh_engines::git_files::{is_space, quoted, trim_end};
pub use hermitsh_kernel::path::ancestors;
use unicode_width::UnicodeWidthStr;

/// Something that can be appended to a byte string.
pub trait Piece {
    fn put(&self, out: &mut Vec<u8>);
}

macro_rules! pieces {
    ($bytes:ident: $($kind:ty),*) => {
        $(impl Piece for $kind {
            // There are thousands of calls, so inlining them would cost the binary much room.
            #[inline(never)]
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice($bytes(self).as_ref());
            }
        })*
    };
}

fn raw(bytes: &(impl AsRef<[u8]> + ?Sized)) -> &[u8] {
    bytes.as_ref()
}

fn shown(value: &impl ToString) -> String {
    value.to_string()
}

pieces!(raw: str, String, [u8], Vec<u8>, BStr, Cow<'_, [u8]>);
pieces!(shown: char, u32, u64, usize, i64, gix_hash::ObjectId, gix_object::Kind, hermitsh_kernel::Errno);

impl<T: Piece + ?Sized> Piece for &T {
    fn put(&self, out: &mut Vec<u8>) {
        (**self).put(out);
    }
}

/// Appends each piece to a buffer.
macro_rules! put {
    ($out:expr, $($piece:expr),+ $(,)?) => {{
        $($crate::bytes::Piece::put(&$piece, &mut $out);)+
    }};
}

/// Joins pieces into a new buffer.
macro_rules! cat {
    ($($piece:expr),+ $(,)?) => {{
        let mut joined = Vec::new();
        put!(joined, $($piece),+);
        joined
    }};
}

/// The words of a command line, each of which is a piece.
macro_rules! words {
    ($($word:expr),* $(,)?) => { vec![$(cat!($word)),*] };
}

pub fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    text.to_str().ok()?.parse().ok()
}

pub fn octal(text: &[u8]) -> Option<u32> {
    u32::from_str_radix(text.to_str().ok()?, 8).ok()
}

/// The columns that text takes on a terminal.
pub fn width(text: &[u8]) -> usize {
    text.to_str().map_or(text.len(), UnicodeWidthStr::width)
}

/// `text`, with spaces after it up to `columns`.
pub fn padded(text: &[u8], columns: usize) -> Vec<u8> {
    cat!(text, " ".repeat(columns.saturating_sub(width(text))))
}

/// `1 file` or `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8000)].contains(&0)
}

/// The directory of a path with its final slash, or nothing at the top, and the name in it.
pub fn split_name(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.rfind_byte(b'/').map_or(0, |slash| slash + 1))
}

/// `path` as seen from the directory `prefix`, which is empty or ends in a slash.
pub fn relative(path: &[u8], prefix: &[u8]) -> Vec<u8> {
    let shared = path.iter().zip(prefix).take_while(|(a, b)| a == b).count();
    let shared = split_name(&prefix[..shared]).0.len();
    let out = cat!("../".repeat(prefix[shared..].find_iter("/").count()), path[shared..]);
    if out.is_empty() { b"./".to_vec() } else { out }
}
