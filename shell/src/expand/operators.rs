//! The operators of `${…}` that cut or rewrite text: `#`, `%`, `/`, `^`, `,` and `:offset:length`.

use bstr::ByteSlice;
use hermitsh_engines::glob::{Glob, Greed};
use hermitsh_kernel::{Meter, Metering, Stop};

use super::parameter::{Expanded, Subject};
use crate::shell::Shell;
use crate::state::{Flag, Run, Value};
use crate::syntax::ast::{Arithmetic, CaseChange, Operator, ReplaceScope, Word};

/// Changes the case of a character. As in the C library, one that would become several, such as `ß`, is left
/// as it is.
fn convert(c: char, change: CaseChange) -> char {
    fn single(mut mapped: impl ExactSizeIterator<Item = char>) -> Option<char> {
        if mapped.len() == 1 { mapped.next() } else { None }
    }
    let upper = change == CaseChange::Upper || change == CaseChange::Toggle && c.is_lowercase();
    if upper { single(c.to_uppercase()) } else { single(c.to_lowercase()) }.unwrap_or(c)
}

/// Changes the case of each character that is `wanted`. Without `all`, only the first character is
/// considered.
fn change_case_where(
    text: &[u8],
    change: CaseChange,
    all: bool,
    mut wanted: impl FnMut(&[u8]) -> Result<bool, Stop>,
) -> Result<Vec<u8>, Stop> {
    let mut out = Vec::with_capacity(text.len());
    for (start, end, c) in text.char_indices() {
        if !all && start > 0 {
            out.extend_from_slice(&text[start..]);
            break;
        }
        match convert(c, change) {
            new if new != c && wanted(&text[start..end])? => out.extend(new.encode_utf8(&mut [0; 4]).bytes()),
            _ => out.extend_from_slice(&text[start..end]),
        }
    }
    Ok(out)
}

/// Changes the case of the first character, or with `all` of every character.
pub fn change_case(text: &[u8], change: CaseChange, all: bool) -> Vec<u8> {
    change_case_where(text, change, all, |_| Ok(true)).unwrap_or_default()
}

/// The text without the prefix, or the `suffix`, that the glob matches.
pub(super) fn strip<'a>(
    text: &'a [u8],
    glob: &Glob,
    suffix: bool,
    greed: Greed,
    meter: &Meter,
) -> Result<&'a [u8], Stop> {
    Ok(match suffix {
        true => &text[..glob.suffix(text, greed, meter)?.unwrap_or(text.len())],
        false => &text[glob.prefix(text, greed, meter)?.unwrap_or(0)..],
    })
}

/// The replacement of `${x/pattern/replacement}`, split at each unquoted `&`. The matched text goes between
/// the pieces.
struct Replacement(Vec<Vec<u8>>);

impl Replacement {
    /// Appends the replacement for one match to `out`.
    fn push(&self, matched: &[u8], out: &mut Vec<u8>, meter: &Meter) -> Result<(), Stop> {
        for (index, piece) in self.0.iter().enumerate() {
            let matched = if index == 0 { b"" } else { matched };
            meter.spend(1 + (matched.len() + piece.len()) / 64)?;
            meter.admit(out.len() + matched.len() + piece.len())?;
            out.extend_from_slice(matched);
            out.extend_from_slice(piece);
        }
        Ok(())
    }
}

fn replace(
    text: &[u8],
    glob: &Glob,
    scope: ReplaceScope,
    with: &Replacement,
    meter: &Meter,
) -> Result<Vec<u8>, Stop> {
    let (mut out, mut at) = (Vec::with_capacity(text.len()), 0);
    loop {
        let found = match scope {
            ReplaceScope::Prefix => glob.prefix(text, Greed::Longest, meter)?.map(|end| 0..end),
            ReplaceScope::Suffix => glob.suffix(text, Greed::Longest, meter)?.map(|start| start..text.len()),
            _ => glob.find_at(text, at, meter)?,
        };
        let Some(found) = found else { break };
        out.extend_from_slice(&text[at..found.start]);
        with.push(&text[found.clone()], &mut out, meter)?;
        at = found.end;
        if found.is_empty() {
            at += bstr::decode_utf8(&text[at..]).1;
            out.extend_from_slice(&text[found.end..at]);
        }
        if scope != ReplaceScope::All || at == text.len() {
            break;
        }
    }
    out.extend_from_slice(&text[at..]);
    Ok(out)
}

impl Shell {
    /// Whether each byte of the text is one character.
    fn counts_bytes(&self, text: &[u8]) -> bool {
        text.is_ascii() || self.in_c_locale()
    }

    /// The length of the text in characters. A byte that is not valid UTF-8 counts as one.
    pub(super) fn length(&self, text: &[u8]) -> Run<usize> {
        self.meter().spend(text.len() / 256)?;
        let characters = |chunk: std::str::Utf8Chunk| chunk.valid().chars().count() + chunk.invalid().len();
        Ok(if self.counts_bytes(text) { text.len() } else { <[u8]>::utf8_chunks(text).map(characters).sum() })
    }

    /// Applies `each` to the subject's value, or to every element if it is a list.
    pub(super) fn map_value(
        &self,
        subject: &Subject,
        each: impl Fn(&[u8]) -> Result<Vec<u8>, Stop>,
    ) -> Run<Expanded> {
        if let Some(text) = subject.scalar() {
            self.meter().spend(text.len() / 64)?;
            return Ok(Expanded::One(each(text)?));
        }
        let mut value = self.value_of(subject)?;
        if let Expanded::Many { items, .. } = &mut value {
            let mut charge = self.meter().charge();
            for item in items {
                self.meter().spend(1)?;
                *item = each(item)?;
                charge.grow(item.len())?;
            }
        }
        Ok(value)
    }

    async fn replacement(&mut self, word: &Word) -> Run<Replacement> {
        let marked = self.expand_marked(word).await?;
        if !self.has(Flag::PatSubReplacement) || marked.text.find_byteset(b"&\\").is_none() {
            return Ok(Replacement(vec![marked.text]));
        }
        let (mut pieces, mut current) = (Vec::new(), Vec::new());
        for (text, quoted) in marked.pieces() {
            let mut bytes = text.iter().copied().peekable();
            while let Some(byte) = bytes.next() {
                match byte {
                    b'&' if !quoted => pieces.push(std::mem::take(&mut current)),
                    b'\\' if !quoted => {
                        current.push(bytes.next_if(|next| b"&\\".contains(next)).unwrap_or(byte))
                    }
                    _ => current.push(byte),
                }
            }
            self.meter().admit(pieces.len() * size_of::<Vec<u8>>())?;
        }
        pieces.push(current);
        Ok(Replacement(pieces))
    }

    /// Applies an operator that takes a pattern: `#`, `%`, `/`, `^`, `,` or `~`.
    pub(super) async fn rewrite(&mut self, subject: &Subject<'_>, operator: &Operator) -> Run<Expanded> {
        let (Operator::Strip { pattern, .. }
        | Operator::Replace { pattern, .. }
        | Operator::Case { pattern, .. }) = operator
        else {
            return self.value_of(subject);
        };
        if subject.list().is_none() && subject.scalar().is_none() {
            return Ok(Expanded::Unset);
        }
        let mut text = self.expand_pattern(pattern).await?;
        match operator {
            Operator::Replace { scope, replacement, .. } => {
                // A `#` or `%` that comes from a variable anchors too: `p='#a'; x=aba; echo ${x/$p/-}` prints
                // `-ba`.
                let anchor =
                    text.first().filter(|first| *scope == ReplaceScope::First && b"#%".contains(first));
                let anchor = anchor
                    .filter(|_| matches!(pattern.parts[..], [crate::syntax::ast::Part::Parameter(_), ..]));
                let scope = match anchor.is_some().then(|| text.remove(0)) {
                    Some(b'#') => ReplaceScope::Prefix,
                    Some(_) => ReplaceScope::Suffix,
                    None => *scope,
                };
                let _pattern = self.meter().charge_if_large(text.len())?;
                let with = self.replacement(replacement).await?;
                if text.is_empty() && matches!(scope, ReplaceScope::First | ReplaceScope::All) {
                    return self.value_of(subject);
                }
                let glob = self.glob(&text, true)?;
                self.map_value(subject, |value| replace(value, &glob, scope, &with, self.meter()))
            }
            Operator::Strip { suffix, longest, .. } => {
                let (glob, greed) =
                    (self.glob(&text, false)?, if *longest { Greed::Longest } else { Greed::Shortest });
                self.map_value(subject, |value| {
                    Ok(strip(value, &glob, *suffix, greed, self.meter())?.to_vec())
                })
            }
            Operator::Case { change, all, .. } => {
                let glob = if text.is_empty() { None } else { Some(self.glob(&text, false)?) };
                let ascii_only = self.in_c_locale();
                let wanted = |c: &[u8]| {
                    self.meter().spend(1)?;
                    Ok((c.is_ascii() || !ascii_only)
                        && glob.as_ref().map_or(Ok(true), |glob| glob.matches(c, self.meter()))?)
                };
                self.map_value(subject, |value| change_case_where(value, *change, *all, wanted))
            }
            _ => self.value_of(subject),
        }
    }

    /// Applies `${x:offset:length}`, which takes characters of a string or elements of a list.
    pub(super) async fn substring(
        &mut self,
        subject: &Subject<'_>,
        offset: &Arithmetic,
        length: Option<&Arithmetic>,
    ) -> Run<Expanded> {
        let array = subject.array().filter(|value| value.is_array());
        let text = subject.scalar().or_else(|| subject.array().filter(|_| array.is_none())?.first());
        let end = match (subject, array, text) {
            (Subject::Arguments { .. }, ..) => self.state.parameters.len() as i64 + 1,
            // Bash counts the elements of an associative array from 1.
            (_, Some(array), _) => array.end().saturating_add(array.is_assoc().into()),
            (_, _, Some(text)) => self.length(text)? as i64,
            _ => return self.value_of(subject),
        };
        let nothing = subject
            .list()
            .map_or(Expanded::One(Vec::new()), |star| Expanded::Many { items: Vec::new(), star });
        let offset = self.arithmetic(offset).await?;
        let start = if offset < 0 { offset.saturating_add(end) } else { offset };
        if !(0..=end).contains(&start) {
            return Ok(nothing);
        }
        let count = match length {
            None => i64::MAX,
            Some(length) => match self.arithmetic(length).await? {
                count @ 0.. => count,
                back if text.is_some() && back.saturating_add(end) >= start => end + back - start,
                _ => return self.abort(&[&length.word.raw, b": substring expression < 0"]),
            },
        };
        let (skip, count) =
            (usize::try_from(start).unwrap_or(usize::MAX), usize::try_from(count).unwrap_or(usize::MAX));
        if let Some(text) = text {
            return Ok(Expanded::One(self.characters(text, skip, count).to_vec()));
        }
        let items: Vec<_> = match array {
            Some(Value::Indexed(array)) => {
                array.items.range(start..).take(count).map(|(_, item)| item.clone()).collect()
            }
            Some(assoc) => assoc.values().into_iter().skip(skip.saturating_sub(1)).take(count).collect(),
            None => {
                let zero = (skip == 0).then(|| self.state.zero.to_vec());
                let rest = self.state.parameters.get(skip.saturating_sub(1)..).unwrap_or_default();
                zero.into_iter().chain(rest.iter().cloned()).take(count).collect()
            }
        };
        Ok(Expanded::Many { items, star: subject.list() == Some(true) })
    }

    /// Up to `count` characters of the text, after the first `skip`.
    fn characters<'t>(&self, text: &'t [u8], skip: usize, count: usize) -> &'t [u8] {
        let bytes = self.counts_bytes(text);
        let advance = |text: &[u8], count: usize| match bytes {
            true => count.min(text.len()),
            false => text.char_indices().nth(count).map_or(text.len(), |(at, ..)| at),
        };
        let rest = &text[advance(text, skip)..];
        &rest[..advance(rest, count)]
    }
}
