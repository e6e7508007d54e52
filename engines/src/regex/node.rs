//! The tree that every syntax is parsed into.

use std::sync::Arc;

use super::{Error, Options};
use crate::class::{self, Class, Predicate};
use crate::{Metering, Stop};

/// How deeply groups may nest. It bounds the recursion of dropping a tree, which cannot ask the meter.
pub const MAX_NESTING: usize = 250;

/// The `max` of a repetition that has none.
pub const UNBOUNDED: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub enum Node {
    Literal(Vec<u8>),
    Class(Arc<Class>),
    Look(Look),
    Concat(Vec<Node>),
    /// With no branches, it never matches.
    Alternate(Vec<Node>),
    Repeat {
        node: Box<Node>,
        min: u32,
        max: u32,
        greedy: bool,
    },
    Group(usize, Box<Node>),
    Backreference {
        group: usize,
        ignore_case: bool,
    },
    Around {
        node: Box<Node>,
        behind: bool,
        negated: bool,
    },
    Atomic(Box<Node>),
    /// `(?1)`, or `(?R)` for group 0.
    Call(usize),
    /// `\K`.
    Keep,
    /// `(*SKIP)`.
    Skip,
}

/// A condition on a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    TextStart,
    TextEnd,
    /// Perl's `$`.
    TextEndOrFinalNewline,
    LineStart,
    LineEnd,
    /// `\G`.
    SearchStart,
    Boundary {
        unicode: bool,
    },
    NoBoundary {
        unicode: bool,
    },
    WordStart {
        unicode: bool,
    },
    WordEnd {
        unicode: bool,
    },
    NoWordBefore {
        unicode: bool,
    },
    NoWordAfter {
        unicode: bool,
    },
}

/// What parsing learns besides the tree.
#[derive(Debug, Default)]
pub struct Groups {
    pub count: usize,
    pub names: Vec<(String, usize)>,
    pub warnings: Vec<&'static str>,
}

impl Groups {
    pub fn index(&self, name: &[u8]) -> Option<usize> {
        self.names.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, index)| index)
    }
}

/// Takes the character that `rest` starts with. A byte that is not part of one is the error.
pub fn take_char(rest: &mut &[u8], utf8: bool) -> Option<Result<char, u8>> {
    let &byte = rest.first()?;
    let (unit, len) = match bstr::decode_utf8(*rest) {
        (Some(c), len) if utf8 || len == 1 => (Ok(c), len),
        _ => (Err(byte), 1),
    };
    *rest = &rest[len..];
    Some(unit)
}

/// Takes `prefix` if `rest` starts with it.
pub fn eat(rest: &mut &[u8], prefix: &[u8]) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

/// Takes up to `most` digits, if there are any. The value saturates.
pub fn take_number(rest: &mut &[u8], radix: u32, most: usize) -> Option<u32> {
    let mut value = None;
    for digit in rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix)) {
        value = Some(value.unwrap_or(0u32).saturating_mul(radix).saturating_add(digit));
        *rest = &rest[1..];
    }
    value
}

impl Node {
    pub const EMPTY: Self = Self::Concat(Vec::new());

    pub fn class(class: Class) -> Self {
        Self::Class(Arc::new(class))
    }

    pub fn predicate(predicate: Predicate, wanted: bool, unicode: bool, utf8: bool) -> Self {
        let mut class = Class::default();
        class.add_predicate(predicate, wanted, unicode);
        Self::class(class.finish(false, false, utf8))
    }

    pub fn dot(options: &Options) -> Self {
        Self::class(Class::all_but(if options.dot_all { b"" } else { b"\n" }, options.utf8))
    }

    /// One character, or one byte that is not a character.
    pub fn unit(unit: Result<char, u8>, ignore_case: bool) -> Self {
        match unit {
            Ok(c) if ignore_case && class::lower(c) != class::upper(c) => {
                let mut cases = Class::default();
                for case in [c, class::lower(c), class::upper(c), class::fold(c)] {
                    cases.add_range(case, case);
                }
                Self::class(cases.finish(false, false, true))
            }
            Ok(c) => Self::Literal(c.encode_utf8(&mut [0; 4]).as_bytes().to_vec()),
            Err(byte) => Self::Literal(vec![byte]),
        }
    }

    pub fn text(mut text: &[u8], options: &Options, meter: &dyn Metering) -> Result<Self, Stop> {
        if !options.ignore_case {
            return Ok(Self::Literal(text.to_vec()));
        }
        let mut items = Vec::new();
        while let Some(unit) = take_char(&mut text, options.utf8) {
            meter.spend(1)?;
            items.push(Self::unit(unit, options.ignore_case));
        }
        Ok(Self::concat(items))
    }

    pub fn concat(mut items: Vec<Self>) -> Self {
        items.dedup_by(|next, kept| match (kept, next) {
            (Self::Literal(kept), Self::Literal(next)) => {
                kept.append(next);
                true
            }
            _ => false,
        });
        if items.len() == 1 { items.remove(0) } else { Self::Concat(items) }
    }

    pub fn alternate(mut branches: Vec<Self>) -> Self {
        if branches.len() == 1 { branches.remove(0) } else { Self::Alternate(branches) }
    }

    /// An alternation of `words`, in their order of preference, with their common prefixes factored out.
    /// Their first `depth` bytes have already been matched. To ignore case, they must be ASCII.
    pub fn trie(
        words: &mut [&[u8]],
        depth: usize,
        options: &Options,
        meter: &dyn Metering,
    ) -> Result<Self, Stop> {
        meter.descend()?;
        meter.spend(words.len())?;
        if words.len() < 4 || depth == 64 {
            let tails = words.iter().map(|word| Self::text(&word[depth..], options, meter));
            return tails.collect::<Result<_, _>>().map(Self::alternate);
        }
        let key = |word: &[u8]| {
            word.get(depth).map(|&byte| if options.ignore_case { byte.to_ascii_lowercase() } else { byte })
        };
        let (before, after) =
            words.split_at_mut(words.iter().position(|word| word.len() == depth).unwrap_or(words.len()));
        let mut branches = Vec::new();
        for part in [before, after] {
            part.sort_by_key(|word| key(word));
            for group in part.chunk_by_mut(|a, b| key(a) == key(b)) {
                branches.push(match key(group[0]) {
                    Some(byte) => Self::concat(vec![
                        Self::text(&[byte], options, meter)?,
                        Self::trie(group, depth + 1, options, meter)?,
                    ]),
                    None => Self::EMPTY,
                });
            }
        }
        Ok(Self::alternate(branches))
    }

    /// Repeats this node. Runs of operators such as `a**` collapse. Other repetitions stacked more than six deep are
    /// refused.
    pub fn repeat(self, min: u32, max: u32, greedy: bool) -> Result<Self, Error> {
        let is_operator = |min, max| min <= 1 && matches!(max, 1 | UNBOUNDED);
        match self {
            Self::Repeat { node, min: low, max: high, greedy: true }
                if greedy && is_operator(min, max) && is_operator(low, high) =>
            {
                Ok(Self::Repeat { node, min: min.min(low), max: max.max(high), greedy })
            }
            _ if self.tower_height() >= 6 => Err(Error::too_big()),
            _ => Ok(Self::Repeat { node: Box::new(self), min, max, greedy }),
        }
    }

    fn tower_height(&self) -> usize {
        if let Self::Repeat { node, .. } = self { 1 + node.tower_height() } else { 0 }
    }

    /// The fewest and the most characters that a match can have.
    pub fn width(&self, meter: &dyn Metering) -> Result<(u32, u32), Stop> {
        meter.descend()?;
        meter.spend(1)?;
        Ok(match self {
            Self::Literal(text) => {
                let count = u32::try_from(bstr::ByteSlice::chars(&text[..]).count()).unwrap_or(UNBOUNDED);
                (count, count)
            }
            Self::Class(_) => (1, 1),
            Self::Look(_) | Self::Around { .. } | Self::Keep | Self::Skip => (0, 0),
            Self::Backreference { .. } | Self::Call(_) => (0, UNBOUNDED),
            Self::Group(_, node) | Self::Atomic(node) => node.width(meter)?,
            Self::Repeat { node, min, max, .. } => {
                let (low, high) = node.width(meter)?;
                (low.saturating_mul(*min), high.saturating_mul(*max))
            }
            Self::Concat(items) => items.iter().try_fold((0u32, 0u32), |sum, item| {
                item.width(meter).map(|(low, high)| (sum.0.saturating_add(low), sum.1.saturating_add(high)))
            })?,
            Self::Alternate(branches) if branches.is_empty() => (0, 0),
            Self::Alternate(branches) => branches.iter().try_fold((UNBOUNDED, 0), |all, branch| {
                branch.width(meter).map(|(low, high)| (all.0.min(low), all.1.max(high)))
            })?,
        })
    }
}
