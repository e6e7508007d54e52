//! Sets of characters, as the brackets of globs and regular expressions describe them.
//!
//! Named classes are predicates rather than tables, so building `[[:alpha:]]` costs next to nothing.

use crate::quote::is_printable;

/// A set of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ByteSet([u64; 4]);

impl ByteSet {
    pub const ALL: Self = Self([u64::MAX; 4]);
    pub const HIGH: Self = Self([0, 0, u64::MAX, u64::MAX]);
    /// The bytes that begin a multibyte character.
    pub const LEADS: Self = Self([0, 0, 0, u64::MAX]);

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    pub fn insert(&mut self, byte: u8) {
        self.0[usize::from(byte >> 6)] |= 1 << (byte & 63);
    }

    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0.iter().zip(other.0).any(|(ours, theirs)| ours & theirs != 0)
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        (0..=255).filter(move |&byte| self.contains(byte))
    }
}

pub(crate) type Predicate = fn(char) -> bool;

/// A set of characters. Fill it, then [`finish`](Self::finish) it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Class {
    /// The members that are one byte long. Bytes above 127 are here only if the class is not UTF-8 aware.
    pub bytes: ByteSet,
    /// Ranges of multibyte characters, sorted and disjoint once finished.
    pub ranges: Vec<(char, char)>,
    /// A multibyte character is a member if a predicate gives the answer paired with it.
    predicates: Vec<(Predicate, bool)>,
    /// Whether `ranges` and `predicates` list the multibyte characters that are not members.
    pub negated: bool,
    ignore_case: bool,
}

impl Class {
    /// Every character but the ASCII ones listed.
    pub fn all_but(excluded: &[u8], utf8: bool) -> Self {
        let mut class = Self::default();
        excluded.iter().for_each(|&byte| class.bytes.insert(byte));
        class.finish(true, false, utf8)
    }

    pub fn add_range(&mut self, low: char, high: char) {
        (u32::from(low)..=u32::from(high).min(127)).for_each(|byte| self.bytes.insert(byte as u8));
        if !high.is_ascii() && low <= high {
            self.ranges.push((low.max('\u{80}'), high));
        }
    }

    /// Adds the characters for which `predicate` gives `wanted`. Unless `unicode`, it is false beyond ASCII.
    pub fn add_predicate(&mut self, predicate: Predicate, wanted: bool, unicode: bool) {
        (0..128)
            .filter(|&byte| predicate(char::from(byte)) == wanted)
            .for_each(|byte| self.bytes.insert(byte));
        if unicode {
            self.predicates.push((predicate, wanted));
        } else if !wanted {
            self.ranges.push(('\u{80}', char::MAX));
        }
    }

    /// Unless `utf8`, the characters up to U+00FF stand for bytes.
    pub fn finish(mut self, negated: bool, ignore_case: bool, utf8: bool) -> Self {
        if ignore_case {
            let letters = self.bytes.0[1] & 0x07ff_fffe_07ff_fffe;
            self.bytes.0[1] |= letters.rotate_left(32);
        }
        if !utf8 {
            for (low, high) in self.ranges.drain(..) {
                (u32::from(low)..=u32::from(high).min(255)).for_each(|byte| self.bytes.insert(byte as u8));
            }
            self.predicates.clear();
        }
        if negated {
            self.bytes.0[..if utf8 { 2 } else { 4 }].iter_mut().for_each(|word| *word = !*word);
        }
        self.ranges.sort_unstable();
        self.ranges.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        self.negated = negated && utf8;
        self.ignore_case = ignore_case && !self.ranges.is_empty();
        self
    }

    /// Whether any multibyte character might be a member.
    pub fn is_wide(&self) -> bool {
        self.negated || !self.ranges.is_empty() || !self.predicates.is_empty()
    }

    /// Whether `bytes`, `ranges` and `negated` describe the class completely, with no predicate or case folding.
    pub fn is_explicit(&self) -> bool {
        self.predicates.is_empty() && !self.ignore_case
    }

    pub fn first_bytes(&self) -> ByteSet {
        if self.is_wide() { self.bytes.union(ByteSet::LEADS) } else { self.bytes }
    }

    pub fn contains(&self, c: char) -> bool {
        if c.is_ascii() {
            return self.bytes.contains(c as u8);
        }
        let in_ranges = |c| {
            let index = self.ranges.partition_point(|range| range.1 < c);
            self.ranges.get(index).is_some_and(|range| range.0 <= c)
        };
        let listed = in_ranges(c)
            || self.ignore_case && (in_ranges(lower(c)) || in_ranges(upper(c)) || in_ranges(fold(c)))
            || self.predicates.iter().any(|&(predicate, wanted)| predicate(c) == wanted);
        listed != self.negated
    }

    /// The length of the member that `text` starts with.
    #[inline]
    pub fn prefix_len(&self, text: &[u8]) -> Option<usize> {
        match *text.first()? {
            byte if self.bytes.contains(byte) => Some(1),
            0..0x80 => None,
            _ => {
                let (c, len) = bstr::decode_utf8(text);
                self.contains(c?).then_some(len)
            }
        }
    }
}

fn only(mut mapped: impl ExactSizeIterator<Item = char>) -> Option<char> {
    if mapped.len() == 1 { mapped.next() } else { None }
}

pub(crate) fn lower(c: char) -> char {
    only(c.to_lowercase()).unwrap_or(c)
}

pub(crate) fn upper(c: char) -> char {
    only(c.to_uppercase()).unwrap_or(c)
}

/// Folds case: every case of a letter maps to the same character.
pub(crate) fn fold(c: char) -> char {
    if c.is_ascii() { c.to_ascii_lowercase() } else { lower(upper(c)) }
}

pub(crate) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(crate) fn is_space(c: char) -> bool {
    c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
}

/// The predicate for `[:name:]`.
pub(crate) fn named(name: &[u8]) -> Option<Predicate> {
    Some(match name {
        b"alnum" => char::is_alphanumeric,
        b"alpha" => char::is_alphabetic,
        b"blank" => |c| is_space(c) && !matches!(c, '\n'..='\r' | '\u{2028}' | '\u{2029}'),
        b"cntrl" => |c| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'),
        b"digit" => |c| c.is_ascii_digit(),
        b"graph" => |c| is_printable(c) && !is_space(c),
        b"lower" => char::is_lowercase,
        b"print" => is_printable,
        b"punct" => |c| is_printable(c) && !is_space(c) && !c.is_alphanumeric(),
        b"space" => is_space,
        b"upper" => char::is_uppercase,
        b"xdigit" => |c| c.is_ascii_hexdigit(),
        _ => return None,
    })
}

/// [`named`], with the two classes that bash and Perl add.
pub(crate) fn named_or_word(name: &[u8]) -> Option<Predicate> {
    match name {
        b"ascii" => Some(|c| c.is_ascii()),
        b"word" => Some(is_word),
        _ => named(name),
    }
}
