//! Matches patterns that have extglob groups.
//!
//! Each token maps the set of places where it may start to the set where it may end, so no combination of
//! choices is ever enumerated. A place is a distance from the end of the text that the walk starts at, and a
//! set of them is kept in ascending order.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;

use super::parse::{Group, Token};
use crate::{Metering, Stop};

type Places = Result<Vec<usize>, Stop>;

pub struct Walk<'a> {
    pub groups: &'a [Group],
    pub text: &'a [u8],
    pub backward: bool,
    /// The text starts with a period that only a literal may match.
    pub hidden: bool,
    pub work: Cell<usize>,
    pub meter: &'a dyn Metering,
}

impl Walk<'_> {
    pub fn sequence(&self, tokens: &[Token], mut places: Vec<usize>) -> Places {
        self.meter.descend()?;
        for index in 0..tokens.len() {
            if places.is_empty() {
                break;
            }
            places =
                self.token(&tokens[if self.backward { tokens.len() - 1 - index } else { index }], places)?;
        }
        Ok(places)
    }

    /// The leftmost longest match. Trying each start is best when matches are near, and quadratic when they are
    /// not, so after a linear amount of it one backward walk finds the start.
    pub fn find(&self, tokens: &[Token]) -> Result<Option<Range<usize>>, Stop> {
        let mut next = Some(0);
        while let Some(start) = next {
            if let Some(&end) = self.sequence(tokens, vec![start])?.last() {
                return Ok(Some(start..end));
            }
            next = if self.work.get() / 8 > self.text.len() {
                let back = Walk { backward: true, work: 0.into(), ..*self };
                let lengths = back.sequence(tokens, back.onward(0)?)?;
                lengths.last().map(|len| self.text.len() - len).filter(|&first| first > start)
            } else {
                self.step(&Token::Any, start)
            };
        }
        Ok(None)
    }

    fn spend(&self, work: usize) -> Result<(), Stop> {
        self.work.set(self.work.get().saturating_add(work));
        self.meter.spend(work)
    }

    fn step(&self, token: &Token, at: usize) -> Option<usize> {
        let len = if self.backward {
            token.suffix_len(&self.text[..self.text.len() - at])
        } else {
            token.prefix_len(&self.text[at..])
        };
        Some(at + len?)
    }

    fn token(&self, token: &Token, mut places: Vec<usize>) -> Places {
        let group = if let Token::Group(index) = token { Some(&self.groups[*index]) } else { None };
        if self.hidden
            && !matches!(token, Token::Literal(_))
            && group.is_none_or(|group| group.operator == b'!')
        {
            places.retain(|&at| at > 0);
        }
        match (token, group) {
            (_, Some(group)) => self.group(group, places),
            (Token::Star, _) => places.first().map_or(Ok(Vec::new()), |&first| self.onward(first)),
            _ => {
                let mut ends = Vec::with_capacity(places.len());
                for at in places {
                    self.spend(token.cost())?;
                    ends.extend(self.step(token, at));
                }
                Ok(ends)
            }
        }
    }

    /// Every place from `first` on.
    fn onward(&self, first: usize) -> Places {
        // A walk holds a few sets of this size at once.
        self.meter.admit((self.text.len() - first).saturating_mul(4 * size_of::<usize>()))?;
        let places = std::iter::successors(Some(first), |&at| self.step(&Token::Any, at));
        places.map(|at| self.spend(1).map(|()| at)).collect()
    }

    fn group(&self, group: &Group, places: Vec<usize>) -> Places {
        match group.operator {
            b'@' => self.once(group, &places, Vec::new()),
            b'?' => self.once(group, &places, places.clone()),
            b'*' => self.repeated(group, places),
            b'+' => self.repeated(group, self.once(group, &places, Vec::new())?),
            _ => self.negated(group, &places),
        }
    }

    /// Adds to `ends` the ends of one match of any branch.
    fn once(&self, group: &Group, places: &[usize], mut ends: Vec<usize>) -> Places {
        for branch in &group.branches {
            ends.extend(self.sequence(branch, places.to_vec())?);
            self.spend(1 + ends.len())?;
            ends.sort();
            ends.dedup();
        }
        Ok(ends)
    }

    fn repeated(&self, group: &Group, mut frontier: Vec<usize>) -> Places {
        let mut reached: BTreeSet<usize> = frontier.iter().copied().collect();
        while !frontier.is_empty() {
            self.meter.admit(reached.len().saturating_mul(4 * size_of::<usize>()))?;
            frontier = self.once(group, &frontier, Vec::new())?;
            frontier.retain(|&at| reached.insert(at));
        }
        Ok(reached.into_iter().collect())
    }

    /// Matches `!(…)`. A place is excluded only if the group matches up to it from every start that comes before it.
    fn negated(&self, group: &Group, starts: &[usize]) -> Places {
        let Some(&first) = starts.first() else { return Ok(Vec::new()) };
        let mut places = self.onward(first)?;
        let mut excluded = places.clone();
        for &start in starts {
            if excluded.last() < Some(&start) {
                break;
            }
            let matched = self.once(group, &[start], Vec::new())?;
            self.spend(excluded.len())?;
            excluded.retain(|at| *at < start || matched.binary_search(at).is_ok());
        }
        places.retain(|at| excluded.binary_search(at).is_err());
        Ok(places)
    }
}
