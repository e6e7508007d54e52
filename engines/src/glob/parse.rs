//! Turns a pattern into tokens.

use bstr::ByteSlice;

use super::{Options, first_unit, last_unit};
use crate::class::{self, Class};
use crate::{Metering, Stop};

#[derive(Clone, Debug)]
pub enum Token {
    Literal(Vec<u8>),
    /// A letter in any case, folded.
    Letter(char),
    /// A slash, with the `pathname` option.
    Slash,
    Any,
    Bracket {
        members: Box<Class>,
        negated: bool,
    },
    Star,
    Group(usize),
}

#[derive(Clone, Debug)]
pub struct Group {
    /// The character before the parenthesis.
    pub operator: u8,
    pub branches: Vec<Vec<Token>>,
}

impl Token {
    /// The length of this token's match at the start of `text`. Stars and groups have none.
    pub fn prefix_len(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Literal(literal) => text.starts_with(literal).then_some(literal.len()),
            _ => first_unit(text).filter(|&(unit, _)| self.accepts(unit)).map(|(_, len)| len),
        }
    }

    pub fn suffix_len(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Literal(literal) => text.ends_with(literal).then_some(literal.len()),
            _ => last_unit(text).filter(|&(unit, _)| self.accepts(unit)).map(|(_, len)| len),
        }
    }

    /// The work of trying this token once.
    pub fn cost(&self) -> usize {
        if let Self::Literal(literal) = self { 1 + literal.len() / 64 } else { 1 }
    }

    fn accepts(&self, unit: Result<char, u8>) -> bool {
        match self {
            Self::Letter(letter) => unit.map(class::fold) == Ok(*letter),
            Self::Slash => unit == Ok('/'),
            Self::Any => true,
            Self::Bracket { members, negated } => {
                unit.map_or_else(|byte| members.bytes.contains(byte), |c| members.contains(c)) != *negated
            }
            Self::Literal(_) | Self::Star | Self::Group(_) => false,
        }
    }
}

pub fn sequence(
    mut rest: &[u8],
    options: Options,
    groups: &mut Vec<Group>,
    meter: &dyn Metering,
) -> Result<Vec<Token>, Stop> {
    let mut tokens = Vec::new();
    while let Some((&byte, after)) = rest.split_first() {
        if tokens.len() % 1024 == 1023 {
            meter.admit((tokens.len() + groups.len()).saturating_mul(200))?;
            meter.spend(1024)?;
        }
        let opens_group = options.extglob && b"?*+@!".contains(&byte) && after.starts_with(b"(");
        let token;
        (token, rest) = match byte {
            _ if opens_group && let Some((sources, after)) = split_group(&after[1..], meter)? => {
                meter.descend()?;
                meter.admit(sources.len().saturating_mul(200))?;
                let branches = sources.iter().map(|source| sequence(source, options, groups, meter));
                let branches = branches.collect::<Result<_, _>>()?;
                groups.push(Group { operator: byte, branches });
                (Token::Group(groups.len() - 1), after)
            }
            b'*' => (Token::Star, after),
            b'?' => (Token::Any, after),
            b'[' if let Some(parsed) = bracket(after, options.nocase, meter)? => parsed,
            b'\\' if !after.is_empty() => literal(after, options),
            _ => literal(rest, options),
        };
        match (tokens.last_mut(), token) {
            (Some(Token::Literal(text)), Token::Literal(more)) => {
                meter.spend(1)?;
                text.extend(more);
            }
            (_, token) => tokens.push(token),
        }
    }
    tokens.dedup_by(|a, b| matches!((a, b), (Token::Star, Token::Star)));
    Ok(tokens)
}

/// Takes the first character of `text`, whatever it is, and as many plain ones after it as can go with it.
fn literal(text: &[u8], options: Options) -> (Token, &[u8]) {
    let (unit, len) = first_unit(text).unwrap_or((Err(0), 0));
    let len = match unit {
        Ok('/') if options.pathname => return (Token::Slash, &text[len..]),
        Ok(c) if options.nocase && class::lower(c) != class::upper(c) => {
            return (Token::Letter(class::fold(c)), &text[len..]);
        }
        _ if options.nocase => len,
        _ => len + text[len..].iter().take_while(|byte| !b"\\*?[+@!/".contains(byte)).count(),
    };
    (Token::Literal(text[..len].to_vec()), &text[len..])
}

type Parsed<'a, T> = Result<Option<(T, &'a [u8])>, Stop>;

/// The branches up to the parenthesis that closes a group, if one does.
fn split_group<'a>(text: &'a [u8], meter: &dyn Metering) -> Parsed<'a, Vec<&'a [u8]>> {
    let mut branches = Vec::new();
    let (mut start, mut at, mut depth) = (0, 0, 0usize);
    while let Some(byte) = text.get(at) {
        meter.spend(1)?;
        match byte {
            b'\\' => at += 1,
            // As in bash, an unclosed bracket leaves the group unclosed too.
            b'[' => match bracket(&text[at + 1..], false, meter)? {
                Some((_, after)) => at = text.len() - after.len() - 1,
                None => break,
            },
            b'(' => depth += 1,
            b')' if depth > 0 => depth -= 1,
            b'|' | b')' if depth == 0 => {
                branches.push(&text[start..at]);
                start = at + 1;
                if *byte == b')' {
                    return Ok(Some((branches, &text[start..])));
                }
            }
            _ => {}
        }
        at += 1;
    }
    Ok(None)
}

/// The bracket expression whose `[` came just before `text`, if it is closed.
fn bracket<'a>(text: &'a [u8], nocase: bool, meter: &dyn Metering) -> Parsed<'a, Token> {
    let negated = matches!(text, [b'!' | b'^', ..]);
    let body = &text[usize::from(negated)..];
    let mut rest = body;
    let mut members = Class::default();
    while rest.len() == body.len() || !rest.starts_with(b"]") {
        meter.spend(1)?;
        if let Some((name, after)) = delimited(rest, b':') {
            class::named_or_word(name)
                .into_iter()
                .for_each(|predicate| members.add_predicate(predicate, true, true));
            rest = after;
            continue;
        }
        let Some(low) = bracket_unit(&mut rest) else { return Ok(None) };
        let mut high = low;
        if matches!(rest, [b'-', next, ..] if *next != b']') {
            rest = &rest[1..];
            high = bracket_unit(&mut rest).unwrap_or(low);
        }
        // An unknown collating symbol matches nothing, and neither does a range that it bounds.
        let (Some(low), Some(high)) = (low, high) else { continue };
        match (low, high) {
            (Ok(low), Ok(high)) => members.add_range(low, high),
            (low, high) => {
                let byte = |unit: Result<char, u8>| unit.map_or_else(|byte| byte, |c| c as u8);
                (byte(low)..=byte(high)).for_each(|byte| members.bytes.insert(byte));
            }
        }
    }
    Ok(Some((Token::Bracket { members: Box::new(members.finish(false, nocase, true)), negated }, &rest[1..])))
}

/// The name in `[:name:]`, or in its like with another `mark`, and what follows.
fn delimited(text: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    const LONGEST_NAME: usize = 64;
    let text = text.strip_prefix(&[b'[', mark])?;
    let len = text[..text.len().min(LONGEST_NAME)].find([mark, b']'])?;
    Some((&text[..len], &text[len + 2..]))
}

/// Takes one member of a bracket expression. The inner `None` is a collating symbol that names no character.
fn bracket_unit(rest: &mut &[u8]) -> Option<Option<Result<char, u8>>> {
    let single = |name: &[u8]| first_unit(name).filter(|&(_, len)| len == name.len()).map(|(unit, _)| unit);
    if let Some((name, after)) = delimited(rest, b'.') {
        *rest = after;
        return Some(single(name).or_else(|| super::collating::named(name).map(Ok)));
    } else if let Some((name, after)) = delimited(rest, b'=')
        && let Some(unit) = single(name)
    {
        *rest = after;
        return Some(Some(unit));
    }
    let text = rest.strip_prefix(b"\\").unwrap_or(rest);
    let (unit, len) = first_unit(text)?;
    *rest = &text[len..];
    Some(Some(unit))
}
