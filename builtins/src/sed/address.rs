//! Decides which commands apply to a line, and remembers which ranges are open.

use hermitsh_kernel::{Error, Metering, Result};

use super::script::{Address, Pattern, RegexId, Script, Selector};

pub struct Line<'a> {
    pub text: &'a [u8],
    pub number: u64,
    pub is_last: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RangeState {
    Waiting,
    /// It has begun, at this line.
    Active(u64),
    /// It has ended at least once.
    Closed,
}

pub struct Addresses<'a> {
    script: &'a Script,
    ranges: Vec<RangeState>,
    last_regex: Option<&'a Pattern>,
}

impl Selector {
    /// Finding out whether a line is the last means reading ahead, so it is done only for these.
    pub fn mentions_last(self) -> bool {
        matches!(
            self,
            Self::One(Address::Last) | Self::Range(Address::Last, _) | Self::Range(_, Address::Last)
        )
    }
}

impl<'a> Addresses<'a> {
    pub fn new(script: &'a Script) -> Self {
        Self { script, ranges: Vec::new(), last_regex: None }
    }

    /// Gets ready for a new stream.
    pub fn reset(&mut self) {
        let initial = |selector| match selector {
            Selector::Range(Address::Line(0), _) => RangeState::Active(0),
            _ => RangeState::Waiting,
        };
        self.ranges = self.script.commands.iter().map(|command| initial(command.selector)).collect();
    }

    pub fn is_active(&self, index: usize) -> bool {
        matches!(self.ranges[index], RangeState::Active(_))
    }

    pub fn selects(&mut self, index: usize, current: &Line<'_>, meter: &dyn Metering) -> Result<bool> {
        let line = current.number;
        let (first, last) = match self.script.commands[index].selector {
            Selector::Always => return Ok(true),
            Selector::One(address) => return self.is_at(address, 0, current, meter),
            Selector::Range(first, last) => (first, last),
        };
        let (start, fresh) = match (self.ranges[index], first) {
            (RangeState::Active(start), _) => (start, false),
            // A range from a line number starts late if the command was skipped on that line.
            (RangeState::Waiting, Address::Line(start)) if line >= start => (line, true),
            (_, Address::Line(_)) => return Ok(false),
            _ if self.is_at(first, 0, current, meter)? => (line, true),
            _ => return Ok(false),
        };
        let (ends, selected) = match last {
            Address::Line(end) => {
                (line >= end, line <= end || fresh && !matches!(first, Address::Line(at) if at != line))
            }
            Address::Match(_) if fresh => (false, true),
            _ => (self.is_at(last, start, current, meter)?, true),
        };
        self.ranges[index] = if ends { RangeState::Closed } else { RangeState::Active(start) };
        Ok(selected)
    }

    /// `start` is the first line of the range that the address ends.
    fn is_at(
        &mut self,
        address: Address,
        start: u64,
        current: &Line<'_>,
        meter: &dyn Metering,
    ) -> Result<bool> {
        let line = current.number;
        Ok(match address {
            Address::Line(number) => line == number,
            Address::Step(first, step) => line >= first && (line - first).is_multiple_of(step),
            Address::Last => current.is_last,
            Address::Match(id) => self.regex(id)?.is_match(current.text, meter)?,
            Address::Following(count) => line - start >= count,
            Address::Multiple(step) => step == 0 || line - start >= step - start % step,
        })
    }

    pub fn regex(&mut self, id: RegexId) -> Result<&'a Pattern> {
        self.last_regex = id.map(|id| &self.script.regexes[id]).or(self.last_regex);
        self.last_regex.ok_or_else(|| {
            Error::new("-e expression #1, char 0: no previous regular expression").with_status(1)
        })
    }
}
