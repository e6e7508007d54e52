//! Matches patterns that have no extglob groups, without backtracking.
//!
//! Stars cut such a pattern into segments of fixed length. Placing each inner segment as early as it will go
//! can only leave more room for the rest, so no placement is ever undone.

use std::ops::Range;

use memchr::memmem;

use super::parse::Token;
use super::{Greed, first_unit, last_unit};
use crate::{Metering, Stop};

type Found = Result<Option<Range<usize>>, Stop>;

pub struct Plain<'a> {
    pub text: &'a [u8],
    pub meter: &'a dyn Metering,
}

fn is_star(token: &Token) -> bool {
    matches!(token, Token::Star)
}

impl Plain<'_> {
    pub fn whole(&self, tokens: &[Token]) -> Result<bool, Stop> {
        let mut segments = tokens.split(is_star);
        let Some(mut start) = self.starting(segments.next().unwrap_or_default(), 0) else { return Ok(false) };
        let Some(tail) = segments.next_back() else { return Ok(start == self.text.len()) };
        let Some(end) = self.ending(tail, self.text.len()) else { return Ok(false) };
        for segment in segments {
            let Some(found) = self.first(segment, start)? else { return Ok(false) };
            start = found.end;
        }
        Ok(start <= end)
    }

    pub fn prefix(&self, tokens: &[Token], start: usize, greed: Greed) -> Result<Option<usize>, Stop> {
        let mut segments = tokens.split(is_star);
        let Some(mut start) = self.starting(segments.next().unwrap_or_default(), start) else {
            return Ok(None);
        };
        let Some(tail) = segments.next_back() else { return Ok(Some(start)) };
        for segment in segments {
            let Some(found) = self.first(segment, start)? else { return Ok(None) };
            start = found.end;
        }
        let found = match greed {
            Greed::Shortest => self.first(tail, start)?,
            Greed::Longest => self.last(tail, self.text.len())?.filter(|found| found.start >= start),
        };
        Ok(found.map(|found| found.end))
    }

    pub fn suffix(&self, tokens: &[Token], greed: Greed) -> Result<Option<usize>, Stop> {
        let mut segments = tokens.rsplit(is_star);
        let Some(mut end) = self.ending(segments.next().unwrap_or_default(), self.text.len()) else {
            return Ok(None);
        };
        let Some(head) = segments.next_back() else { return Ok(Some(end)) };
        for segment in segments {
            let Some(found) = self.last(segment, end)? else { return Ok(None) };
            end = found.start;
        }
        let found = match greed {
            Greed::Shortest => self.last(head, end)?,
            Greed::Longest => self.first(head, 0)?.filter(|found| found.end <= end),
        };
        Ok(found.map(|found| found.start))
    }

    pub fn find(&self, tokens: &[Token], start: usize) -> Found {
        let head = tokens.split(is_star).next().unwrap_or_default();
        let Some(found) = self.first(head, start)? else { return Ok(None) };
        Ok(self.prefix(&tokens[head.len()..], found.end, Greed::Longest)?.map(|end| found.start..end))
    }

    fn starting(&self, segment: &[Token], start: usize) -> Option<usize> {
        segment.iter().try_fold(start, |at, token| Some(at + token.prefix_len(&self.text[at..])?))
    }

    fn ending(&self, segment: &[Token], end: usize) -> Option<usize> {
        segment.iter().try_rfold(end, |at, token| Some(at - token.suffix_len(&self.text[..at])?))
    }

    /// The first place for `segment` at `at` or later.
    fn first(&self, segment: &[Token], mut at: usize) -> Found {
        let cost = segment.iter().map(Token::cost).sum::<usize>();
        loop {
            let mut skipped = 0;
            if let Some(Token::Literal(literal)) = segment.first() {
                let rest = &self.text[at..];
                let found = if let [byte] = literal[..] {
                    memchr::memchr(byte, rest)
                } else {
                    memmem::find(rest, literal)
                };
                skipped = found.unwrap_or(rest.len());
                at += skipped;
            }
            self.meter.spend(cost + skipped / 64)?;
            if let Some(end) = self.starting(segment, at) {
                return Ok(Some(at..end));
            }
            let Some((_, len)) = first_unit(&self.text[at..]) else { return Ok(None) };
            at += len;
        }
    }

    /// The last place for `segment` that ends at `at` or earlier.
    fn last(&self, segment: &[Token], mut at: usize) -> Found {
        let cost = segment.iter().map(Token::cost).sum::<usize>();
        loop {
            let from = at;
            if let Some(Token::Literal(literal)) = segment.last() {
                let rest = &self.text[..at];
                let found = if let [byte] = literal[..] {
                    memchr::memrchr(byte, rest)
                } else {
                    memmem::rfind(rest, literal)
                };
                at = found.map_or(0, |start| start + literal.len());
            }
            self.meter.spend(cost + (from - at) / 64)?;
            if let Some(start) = self.ending(segment, at) {
                return Ok(Some(start..at));
            }
            let Some((_, len)) = last_unit(&self.text[..at]) else { return Ok(None) };
            at -= len;
        }
    }
}
