//! Alias expansion. The value is spliced into the text, since it may open a quote or a compound command.

use bstr::BString;

use super::token::reserved;
use super::{Lexer, Result, count_lines, is_meta};
use crate::syntax::ast::Word;

/// An alias whose value is being read. It is not expanded again until the cursor has left that value.
pub(super) struct Expanded {
    name: BString,
    /// The offset in the text at which the value ends.
    end: usize,
    /// Whether the value ends in a blank, which lets the next word be an alias too, as with
    /// `alias sudo='sudo '`.
    ends_in_blank: bool,
}

impl Lexer<'_> {
    /// If the word just read is an alias, replaces it with its value, moves the cursor back to `start` and
    /// returns true.
    pub(super) fn expand_alias(&mut self, word: &Word, start: usize) -> Result<bool> {
        let Some(value) = self.options.aliases.and_then(|aliases| aliases.get(&word.raw)) else {
            return Ok(false);
        };
        self.meter.spend(self.aliases.len() + self.text.len() / 512)?;
        let recursive = self.aliases.iter().any(|alias| alias.name == word.raw);
        if recursive || (self.options.posix && reserved(word).is_some()) {
            return Ok(false);
        }
        self.charge(value.len())?;

        // With `alias a='echo 2'`, `a>file` must not read as `2>file`.
        let would_join = value.last().is_some_and(|last| !is_meta(*last) && *last != b'\\')
            && matches!(self.rest().first(), Some(b'<' | b'>' | b'('));
        let padding = would_join.then_some(b' ');
        let (old_end, new_end) = (self.at, start + value.len() + usize::from(would_join));
        self.landmark = (start, self.line_at(start).saturating_sub(count_lines(value)));
        self.text.to_mut().splice(start..old_end, value.iter().copied().chain(padding));
        self.continuations.truncate(self.continuations.partition_point(|offset| *offset < start));
        self.not_arithmetic.split_off(&start);
        for alias in &mut self.aliases {
            alias.end = alias.end.saturating_sub(old_end) + new_end;
        }
        let ends_in_blank = matches!(value.last(), Some(b' ' | b'\t'));
        self.aliases.push(Expanded { name: word.raw.clone(), end: new_end, ends_in_blank });
        self.at = start;
        Ok(true)
    }

    /// Forgets the aliases that end before the cursor. Returns whether the last of them ended in a blank, so
    /// that the next word may be an alias too.
    pub(super) fn leave_aliases(&mut self) -> bool {
        let mut ended_in_blank = false;
        while let Some(alias) = self.aliases.pop_if(|alias| alias.end <= self.at) {
            ended_in_blank = alias.ends_in_blank;
        }
        ended_in_blank
    }

    pub(super) fn is_inside_alias(&self) -> bool {
        self.aliases.first().is_some_and(|outermost| self.at < outermost.end)
    }
}
