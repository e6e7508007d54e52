//! The `regex` crate's syntax and its Unicode properties, through `regex-syntax`.

use bstr::ByteSlice;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{self, Hir, HirKind};

use super::node::{Groups, Look, Node, UNBOUNDED};
use super::{Error, Options};
use crate::Metering;
use crate::class::Class;

/// The parser cannot be interrupted, and spends up to a tenth of a millisecond on each Unicode class.
const MAX_CLASSES: usize = 1000;
const MAX_LEN: usize = 256 << 10;

pub fn parse(
    pattern: &[u8],
    options: &Options,
    groups: &mut Groups,
    meter: &dyn Metering,
) -> Result<Node, Error> {
    let source = pattern.to_str().map_err(|_| Error::invalid("found invalid UTF-8 in pattern"))?;
    let is_class = |pair: &&[u8]| pair[0] == b'[' || pair[0] == b'\\' && b"pPwW".contains(&pair[1]);
    if pattern.len() > MAX_LEN || pattern.windows(2).filter(is_class).count() > MAX_CLASSES {
        return Err(Error::too_big());
    }
    meter.spend(pattern.len() * 16)?;
    let hir = ParserBuilder::new()
        .nest_limit(100)
        .utf8(false)
        .unicode(options.utf8)
        .case_insensitive(options.ignore_case)
        .multi_line(options.multiline)
        .dot_matches_new_line(options.dot_all)
        .ignore_whitespace(options.verbose)
        .build()
        .parse(source)
        .map_err(|error| Error::Invalid(error.to_string()))?;
    convert(&hir, groups.count, groups, meter)
}

fn convert(hir: &Hir, first_group: usize, groups: &mut Groups, meter: &dyn Metering) -> Result<Node, Error> {
    meter.descend()?;
    let mut all = |items: &[Hir]| -> Result<Vec<Node>, Error> {
        items.iter().map(|item| convert(item, first_group, groups, meter)).collect()
    };
    Ok(match hir.kind() {
        HirKind::Empty => Node::EMPTY,
        HirKind::Literal(literal) => Node::Literal(literal.0.to_vec()),
        HirKind::Class(members) => {
            let mut class = Class::default();
            add_members(members, &mut class);
            Node::class(class.finish(false, false, matches!(members, hir::Class::Unicode(_))))
        }
        HirKind::Look(look) => Node::Look(convert_look(*look)?),
        HirKind::Concat(items) => Node::concat(all(items)?),
        HirKind::Alternation(branches) => Node::alternate(all(branches)?),
        HirKind::Repetition(repeat) => {
            let node = convert(&repeat.sub, first_group, groups, meter)?;
            node.repeat(repeat.min, repeat.max.unwrap_or(UNBOUNDED), repeat.greedy)?
        }
        HirKind::Capture(capture) => {
            let index = first_group + capture.index as usize;
            groups.count = groups.count.max(index);
            groups.names.extend(capture.name.iter().map(|name| (name.to_string(), index)));
            Node::Group(index, Box::new(convert(&capture.sub, first_group, groups, meter)?))
        }
    })
}

fn convert_look(look: hir::Look) -> Result<Look, Error> {
    use hir::Look::*;
    let unicode = hir::LookSet::singleton(look).contains_word_unicode();
    Ok(match look {
        Start => Look::TextStart,
        End => Look::TextEnd,
        StartLF => Look::LineStart,
        EndLF => Look::LineEnd,
        StartCRLF | EndCRLF => return Err(Error::invalid("the flag R is not supported")),
        WordAscii | WordUnicode => Look::Boundary { unicode },
        WordAsciiNegate | WordUnicodeNegate => Look::NoBoundary { unicode },
        WordStartAscii | WordStartUnicode => Look::WordStart { unicode },
        WordEndAscii | WordEndUnicode => Look::WordEnd { unicode },
        WordStartHalfAscii | WordStartHalfUnicode => Look::NoWordBefore { unicode },
        WordEndHalfAscii | WordEndHalfUnicode => Look::NoWordAfter { unicode },
    })
}

fn add_members(members: &hir::Class, class: &mut Class) {
    match members {
        hir::Class::Unicode(set) => set.iter().for_each(|range| class.add_range(range.start(), range.end())),
        hir::Class::Bytes(set) => {
            set.iter().for_each(|range| class.add_range(range.start().into(), range.end().into()))
        }
    }
}

/// Adds the characters that have the Unicode property `name`, or that lack it. Returns false if it is unknown.
pub fn add_property(name: &[u8], wanted: bool, class: &mut Class) -> bool {
    let name = if name == b"L&" { b"LC" } else { name };
    let source = format!("\\{}{{{}}}", if wanted { 'p' } else { 'P' }, name.as_bstr());
    match regex_syntax::parse(&source).map(Hir::into_kind) {
        Ok(HirKind::Class(members)) => add_members(&members, class),
        Ok(HirKind::Literal(only)) => only.0.chars().for_each(|c| class.add_range(c, c)),
        _ => return false,
    }
    true
}
