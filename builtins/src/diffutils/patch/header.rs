//! Finds the next file's patch among other text, and reads what its header says.

use bstr::ByteSlice;
use hermitsh_engines::time::TimeZone;
use hermitsh_kernel::{Metering, Result, Timestamp};

use super::SYMLINK;
use super::reader::{Format, Reader, normal_ranges, unified_ranges, unindent};
use crate::common::time;
use crate::diffutils::cost;

/// What a patch says of the file before it is applied, or after.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Presence {
    #[default]
    Present,
    Empty,
    Absent,
}

#[derive(Clone, Default)]
pub struct Side {
    /// With its leading directories stripped.
    pub name: Option<Vec<u8>>,
    /// What follows the name on its line.
    pub stamp: Vec<u8>,
    pub presence: Presence,
    pub mode: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Rename,
    Copy,
}

#[derive(Default)]
pub struct Header {
    pub sides: [Side; 2],
    /// The name on an `Index:` line.
    pub index: Option<Vec<u8>>,
    /// The word on a `Prereq:` line, which the file must have.
    pub prerequisite: Option<Vec<u8>>,
    /// Nothing if there are no hunks, as when git only renames a file.
    pub format: Option<Format>,
    pub transfer: Option<Transfer>,
    pub is_git: bool,
    pub is_binary: bool,
    /// The file is a symbolic link, whose target is the text that is patched.
    pub is_symlink: bool,
    /// It is the first of a commit, in a series from `git format-patch` or `git log -p`.
    pub opens_commit: bool,
    /// Where the text that leads up to the hunks starts.
    pub first_line: usize,
}

/// Reads a name in double quotes with C's escapes, given what follows the first quote.
fn unquote(mut text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut name = Vec::new();
    loop {
        let (byte, rest) = match text {
            [b'"', rest @ ..] => return Some((name, rest)),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, rest)
            }
            [b'\\', letter, rest @ ..] => {
                (b"\x07\x08\t\n\x0b\x0c\r\"\\"[b"abtnvfr\"\\".find_byte(*letter)?], rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return None,
        };
        name.push(byte);
        text = rest;
    }
}

/// A name, and what follows it. It may hold spaces if a tab ends it.
fn split_name(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let text = text.trim_ascii_start();
    if let Some(quoted) = text.strip_prefix(b"\"") {
        return unquote(quoted);
    }
    let end = text.find_byte(b'\t').or(text.find_byte(b' ')).unwrap_or(text.len());
    let name = text[..end].trim_ascii_end();
    Some((name.to_vec(), &text[name.len()..]))
}

pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Takes `count` leading directories from a name, or all of them.
fn strip(mut name: &[u8], count: Option<usize>) -> Option<Vec<u8>> {
    for _ in 0..count.unwrap_or(usize::MAX) {
        let Some(slash) = name.find_byte(b'/') else {
            count.is_none().then_some(())?;
            break;
        };
        name = &name[slash + name[slash..].find_not_byteset("/")?..];
    }
    (!name.is_empty()).then(|| name.to_vec())
}

impl Side {
    fn read(&mut self, text: &[u8], count: Option<usize>) {
        let Some((name, stamp)) = split_name(text) else { return };
        // `diff -N` dates an absent file at the epoch, in some time zone.
        let is_epoch = (stamp.contains_str("1970") || stamp.contains_str("1969"))
            && time::parse(stamp, Timestamp::default(), &TimeZone::UTC)
                .is_some_and(|time| time.seconds.abs() < 26 * 3600);
        let is_null = name == b"/dev/null";
        if is_null || is_epoch {
            self.presence = Presence::Absent;
        }
        (self.name, self.stamp) = (strip(&name, count).filter(|_| !is_null), stamp.to_vec());
    }
}

impl Header {
    /// Takes in one of the lines that git puts after `diff --git`, if this is one.
    fn read_git_line(&mut self, line: &[u8]) -> bool {
        let mode = || u32::from_str_radix(line.rsplit_str(" ").next()?.to_str().ok()?, 8).ok();
        match line.fields_with(|c| c == ' ').take(3).collect::<Vec<_>>()[..] {
            [b"old", b"mode", _] => self.sides[0].mode = mode(),
            [b"new", b"mode", _] => self.sides[1].mode = mode(),
            [word @ (b"deleted" | b"new"), b"file", b"mode"] => {
                let side = usize::from(word == b"new");
                (self.sides[side].mode, self.sides[1 - side].presence) = (mode(), Presence::Absent);
            }
            [b"rename", b"from" | b"to", _] => self.transfer = Some(Transfer::Rename),
            [b"copy", b"from" | b"to", _] => self.transfer = Some(Transfer::Copy),
            [b"GIT", b"binary", b"patch"] => self.is_binary = true,
            [b"index", hashes, ..] => {
                for (side, hash) in self.sides.iter_mut().zip(hashes.split_str("..")) {
                    // The hash of the empty blob.
                    if hash.starts_with(b"e69de29") {
                        side.presence = Presence::Empty;
                    }
                }
            }
            _ => return false,
        }
        self.is_symlink |=
            !line.starts_with(b"rename") && !line.starts_with(b"copy") && mode() == Some(SYMLINK);
        true
    }

    fn note_starts(&mut self, starts: [i64; 2]) {
        for (side, start) in self.sides.iter_mut().zip(starts) {
            if start == 0 && side.presence == Presence::Present {
                side.presence = Presence::Empty;
            }
        }
    }
}

impl Reader<'_> {
    /// Moves to the first hunk of the next patch. Hunks that no name leads up to count only with `has_operand`.
    pub fn header(&mut self, count: Option<usize>, has_operand: bool) -> Result<Option<Header>> {
        let mut header = Header { first_line: self.next, ..Header::default() };
        let (mut is_extended, mut after_stars, mut is_named) = (false, false, has_operand);
        (self.indent, self.strip_cr) = (0, false);
        while let Some(raw) = self.lines.get(self.next) {
            self.meter.spend(4 * cost(raw))?;
            let (whole, indent) = unindent(raw, usize::MAX);
            let line = whole.strip_suffix(b"\r\n").or(whole.strip_suffix(b"\n")).unwrap_or(whole);
            let following = self.lines.get(self.next + 1).map_or(&[][..], |next| unindent(next, indent).0);
            is_named |= ["*** ", "--- ", "+++ ", "Index:", "diff --git "]
                .iter()
                .any(|mark| line.starts_with_str(mark));
            if is_named && line.starts_with(b"@@ -") {
                header.format = Some(Format::Unified);
                header.note_starts(unified_ranges(line).map_or([1, 1], |ranges| ranges.0));
            } else if is_named && line.starts_with(b"********") && following.starts_with(b"*** ") {
                header.format = Some(Format::Context);
                let mut later = self.lines[self.next..].iter().map(|line| unindent(line, indent).0);
                let new = later.find(|line| line.starts_with(b"--- ")).unwrap_or_default();
                header.note_starts([following, new].map(|range| i64::from(range.get(4..6) != Some(b"0 "))));
            } else if is_named
                && matches!(following, [b'<' | b'>', b' ', ..])
                && normal_ranges(line).is_some()
            {
                (header.format, self.strip_cr) = (Some(Format::Normal), raw.ends_with(b"\r\n"));
            } else if let Some(names) = line.strip_prefix(b"diff --git ") {
                if is_extended {
                    break;
                }
                header.is_git = true;
                if let Some((old, rest)) = split_name(names) {
                    header.sides[0].name = strip(&old, count);
                    header.sides[1].name = split_name(rest).and_then(|(new, _)| strip(&new, count));
                }
            } else if let Some((mark @ (b"*** " | b"--- " | b"+++ "), text)) = line.split_at_checked(4) {
                header.sides[usize::from(mark == b"+++ " || (mark == b"--- " && after_stars))]
                    .read(text, count);
                self.strip_cr = raw.ends_with(b"\r\n");
            } else if let Some(text) = line.strip_prefix(b"Index:") {
                header.index = split_name(text).and_then(|(name, _)| strip(&name, count));
            } else if let Some(text) = line.strip_prefix(b"Prereq:") {
                header.prerequisite = words(text).next().map(<[u8]>::to_vec);
            } else if let Some(rest) = line.strip_prefix(b"From ").or(line.strip_prefix(b"commit "))
                && rest.get(..40).is_some_and(|hash| hash.iter().all(u8::is_ascii_hexdigit))
            {
                if is_extended {
                    break;
                }
                header.opens_commit = true;
            } else if header.is_git {
                is_extended |= header.read_git_line(line);
            }
            if header.format.is_some() || header.is_binary {
                self.indent = indent;
                self.next += usize::from(header.is_binary);
                return Ok(Some(header));
            }
            after_stars = line.starts_with(b"*** ");
            self.next += 1;
        }
        self.is_exhausted = self.next == self.lines.len();
        Ok(is_extended.then_some(header))
    }
}
