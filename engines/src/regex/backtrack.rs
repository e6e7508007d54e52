//! Runs a compiled regex by backtracking, on an explicit stack, with every step metered.
//!
//! Most searches never revisit a state, so they start without bookkeeping. Once a search has taken many steps for each
//! byte it has covered, it starts to memoise the joins it has been through, which makes the rest linear.

use std::ops::Range;

use bstr::ByteSlice;

use super::UNSET;
use super::node::{Look, UNBOUNDED};
use super::program::{CompiledRegex, Inst, Nested, Run};
use crate::class;
use crate::{Metering, Stop};

const STEPS_PER_CHECK: usize = 512;
/// How many bytes to scan between looks at the meter.
pub const WINDOW: usize = 1 << 18;

/// How much the caller wants to know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Want {
    Existence,
    Span,
    Groups,
}

#[derive(Clone, Copy)]
enum Frame {
    Try {
        pc: usize,
        at: usize,
    },
    /// The run at `pc` may give back characters, from `at` down to `floor`.
    Shorten {
        pc: usize,
        floor: usize,
        at: usize,
    },
    Restore {
        slot: usize,
        value: usize,
    },
    Skip {
        at: usize,
    },
}

/// Buffers that outlive a search.
#[derive(Default)]
pub struct Memory {
    stack: Vec<Frame>,
    slots: Vec<usize>,
    /// The slots of the best match so far.
    pub best: Vec<usize>,
    /// A bit for each position since `Matcher::origin` and each join.
    visited: Vec<u64>,
    /// Steps not yet reported to the meter.
    unpaid: usize,
    /// Steps reported to the meter, over all searches.
    pub paid: u64,
}

pub struct Matcher<'a> {
    program: &'a CompiledRegex,
    text: &'a [u8],
    memory: &'a mut Memory,
    meter: &'a dyn Metering,
    want: Want,
    saving: bool,
    search_start: usize,
    paid_before: u64,
    farthest: usize,
    remembering: bool,
    origin: usize,
    /// After a failed attempt, no match starts before this.
    resume: usize,
}

impl<'a> Matcher<'a> {
    #[inline]
    pub fn new(
        program: &'a CompiledRegex,
        text: &'a [u8],
        want: Want,
        memory: &'a mut Memory,
        meter: &'a dyn Metering,
    ) -> Self {
        memory.stack.clear();
        memory.visited.clear();
        memory.slots.clear();
        memory.slots.resize(program.slots, UNSET);
        memory.unpaid += program.slots / 16;
        Self {
            program,
            text,
            paid_before: memory.paid,
            memory,
            meter,
            want,
            saving: want == Want::Groups || program.has_backreferences,
            search_start: 0,
            farthest: 0,
            remembering: false,
            origin: 0,
            resume: 0,
        }
    }

    /// The leftmost match that starts at `start` or later, given that none starts before `from`.
    pub fn search(&mut self, start: usize, from: usize) -> Result<Option<Range<usize>>, Stop> {
        self.search_start = start;
        let last = if self.program.anchored { 0 } else { self.text.len() };
        let mut at = from;
        while at <= last {
            let Some(candidate) = self.candidate(at, last)? else { break };
            at = candidate;
            self.forget_before(at);
            self.memory.slots[0] = at;
            if let Some(end) = self.run(0, at, None)? {
                return Ok(Some(self.memory.best[0].min(end)..end));
            }
            at = self.resume.max(at + self.char_len(at));
        }
        Ok(None)
    }

    fn char_len(&self, at: usize) -> usize {
        match self.text.get(at) {
            Some(0xc0..) if self.program.utf8 => {
                bstr::decode_utf8(&self.text[at..]).0.map_or(1, char::len_utf8)
            }
            _ => 1,
        }
    }

    fn candidate(&mut self, mut at: usize, last: usize) -> Result<Option<usize>, Stop> {
        let Some(first) = &self.program.first else { return Ok(Some(at)) };
        let end = self.text.len().min(last + 1);
        while at < end {
            let window = &self.text[at..end.min(at + WINDOW)];
            let found = window.iter().position(|&byte| first.contains(byte));
            self.step(found.unwrap_or(window.len()) / 16, at)?;
            if let Some(offset) = found {
                return Ok(Some(at + offset));
            }
            at += window.len();
        }
        Ok(None)
    }

    #[inline]
    fn step(&mut self, steps: usize, at: usize) -> Result<(), Stop> {
        self.memory.unpaid += steps;
        if self.memory.unpaid < STEPS_PER_CHECK { Ok(()) } else { self.pay(at) }
    }

    #[cold]
    fn pay(&mut self, at: usize) -> Result<(), Stop> {
        let steps = std::mem::take(&mut self.memory.unpaid);
        self.memory.paid += steps as u64;
        self.farthest = self.farthest.max(at);
        let allowance = 2048 + 8 * self.farthest.saturating_sub(self.search_start) as u64;
        self.remembering |=
            self.memory.paid - self.paid_before > allowance && !self.program.has_backreferences;
        self.meter.admit(self.memory.stack.len().saturating_mul(2 * size_of::<Frame>()))?;
        self.meter.spend(steps)
    }

    /// Drops the record of visits when all of it lies behind `at`.
    fn forget_before(&mut self, at: usize) {
        let bits = self.memory.visited.len() as u64 * 64;
        if bits == 0 || (at - self.origin) as u64 * self.program.joins as u64 >= bits {
            self.memory.visited.clear();
            self.origin = at;
        }
    }

    /// Records a visit, and says whether it is the first.
    fn first_visit(&mut self, join: usize, at: usize) -> Result<bool, Stop> {
        let bit = (at - self.origin) as u64 * self.program.joins as u64 + join as u64;
        let word = usize::try_from(bit / 64).unwrap_or(usize::MAX / 32);
        let visited = &mut self.memory.visited;
        if word >= visited.len() {
            if word >= visited.capacity() {
                self.meter.admit((word + 1).saturating_mul(16))?;
            }
            self.memory.unpaid += (word - visited.len()) / 8;
            visited.resize(word + 1, 0);
        }
        let first = visited[word] >> (bit % 64) & 1 == 0;
        visited[word] |= 1 << (bit % 64);
        Ok(first)
    }

    /// Runs from `pc` and returns where the match ends. A `Return` counts only at `goal`, if there is one.
    fn run(&mut self, mut pc: usize, mut at: usize, goal: Option<usize>) -> Result<Option<usize>, Stop> {
        let (program, text) = (self.program, self.text);
        let outermost = pc == 0;
        let base = self.memory.stack.len();
        let mut best = None;
        loop {
            self.step(1, at)?;
            let next = match &program.insts[pc] {
                Inst::Byte(byte) => (text.get(at) == Some(byte)).then_some(at + 1),
                Inst::Bytes(bytes) => self.literal(bytes, at),
                Inst::Class(class) => class.prefix_len(&text[at..]).map(|len| at + len),
                Inst::Run(run) => self.extend(run, pc, at, outermost)?,
                Inst::Look(look) => self.holds(*look, at).then_some(at),
                Inst::Split(first, second) => {
                    self.memory.stack.push(Frame::Try { pc: *second, at });
                    pc = *first;
                    continue;
                }
                Inst::Jump(target) => {
                    pc = *target;
                    continue;
                }
                Inst::Join(join) => {
                    (!(self.remembering && outermost) || self.first_visit(*join, at)?).then_some(at)
                }
                Inst::Save(_) if !self.saving => Some(at),
                Inst::Save(slot) | Inst::Mark(slot) => {
                    let value = std::mem::replace(&mut self.memory.slots[*slot], at);
                    self.memory.stack.push(Frame::Restore { slot: *slot, value });
                    Some(at)
                }
                Inst::Progress { mark, .. } if self.memory.slots[*mark] != at => Some(at),
                Inst::Progress { exit: Some(exit), .. } => {
                    pc = *exit;
                    continue;
                }
                Inst::Backreference { group, ignore_case } => self.backreference(*group, *ignore_case, at),
                Inst::Nested { kind, next } => {
                    let end = self.nested(*kind, pc + 1, at)?;
                    pc = next - 1;
                    end
                }
                Inst::Call(routine) => self.enter(program.routines[*routine].1, at, None, false)?,
                Inst::Return if goal.is_none_or(|goal| goal == at) => return Ok(Some(at)),
                Inst::Skip => {
                    self.memory.stack.push(Frame::Skip { at });
                    Some(at)
                }
                Inst::Accept if best < Some(at) && !(program.skip_empty && self.memory.slots[0] == at) => {
                    best = Some(at);
                    self.keep_match(at);
                    if !program.longest || self.want == Want::Existence || at == text.len() {
                        return Ok(best);
                    }
                    None
                }
                Inst::Accept | Inst::Return | Inst::Fail | Inst::Progress { .. } => None,
            };
            (pc, at) = match next {
                Some(end) => (pc + 1, end),
                None => match self.backtrack(base)? {
                    Some(choice) => choice,
                    None => return Ok(best),
                },
            };
        }
    }

    fn keep_match(&mut self, end: usize) {
        let slots = if self.want == Want::Groups { self.program.group_slots } else { 2 };
        self.memory.best.clear();
        self.memory.best.extend_from_slice(&self.memory.slots[..slots]);
        self.memory.best[0] = self.memory.best[0].min(end);
        self.memory.best[1] = end;
        self.memory.unpaid += slots / 16;
    }

    #[inline]
    fn literal(&mut self, bytes: &[u8], at: usize) -> Option<usize> {
        let found = self.text.get(at..at + bytes.len())?;
        self.memory.unpaid += bytes.len() / 64;
        (found.first() == bytes.first() && found == bytes).then_some(at + bytes.len())
    }

    /// Unwinds to the latest choice above `base`.
    #[inline]
    fn backtrack(&mut self, base: usize) -> Result<Option<(usize, usize)>, Stop> {
        while self.memory.stack.len() > base {
            match self.memory.stack.pop() {
                Some(Frame::Try { pc, at }) => return Ok(Some((pc, at))),
                Some(Frame::Shorten { pc, floor, at }) => {
                    if let Some(at) = self.shorten(pc, floor, at)? {
                        self.memory.stack.push(Frame::Shorten { pc, floor, at });
                        return Ok(Some((pc + 1, at)));
                    }
                }
                Some(Frame::Restore { slot, value }) => self.memory.slots[slot] = value,
                Some(Frame::Skip { at }) => {
                    self.resume = at;
                    self.unwind(base);
                }
                None => {}
            }
        }
        Ok(None)
    }

    fn unwind(&mut self, base: usize) {
        for frame in self.memory.stack.drain(base..).rev() {
            if let Frame::Restore { slot, value } = frame {
                self.memory.slots[slot] = value;
            }
        }
    }

    /// Takes as many characters as the run allows, and leaves a frame for giving them back.
    #[inline]
    fn extend(&mut self, run: &Run, pc: usize, start: usize, outermost: bool) -> Result<Option<usize>, Stop> {
        let mut floor = start;
        for _ in 0..run.min {
            let Some(len) = run.class.prefix_len(&self.text[floor..]) else { return Ok(None) };
            floor += len;
            self.memory.unpaid += 1;
        }
        let mut at = floor;
        if run.max != UNBOUNDED {
            for _ in run.min..run.max {
                let Some(len) = run.class.prefix_len(&self.text[at..]) else { break };
                at += len;
                self.step(1, at)?;
            }
        } else if self.remembering && outermost {
            if !self.first_visit(run.join, at)? {
                return Ok(None);
            }
            while let Some(len) = run.class.prefix_len(&self.text[at..])
                && self.first_visit(run.join, at + len)?
            {
                at += len;
                self.step(1, at)?;
            }
        } else {
            at = self.scan(run, at)?;
        }
        if self.program.leading_run == Some(pc) {
            self.resume = at;
        }
        if at > floor && !run.possessive {
            self.memory.stack.push(Frame::Shorten { pc, floor, at });
        }
        Ok(Some(at))
    }

    #[inline]
    fn scan(&mut self, run: &Run, mut at: usize) -> Result<usize, Stop> {
        loop {
            let window = &self.text[at..self.text.len().min(at + WINDOW)];
            let len = window.iter().position(|&byte| !run.class.bytes.contains(byte)).unwrap_or(window.len());
            at += len;
            self.step(1 + len / 8, at)?;
            match run.class.prefix_len(&self.text[at..]) {
                Some(len) => at += len,
                None => return Ok(at),
            }
        }
    }

    /// The next shorter extent of the run at `pc` that is worth trying.
    fn shorten(&mut self, pc: usize, floor: usize, mut at: usize) -> Result<Option<usize>, Stop> {
        let Inst::Run(run) = &self.program.insts[pc] else { return Ok(None) };
        let wide = run.class.is_wide();
        while at > floor {
            let start = floor.max(at.saturating_sub(WINDOW));
            let useful = |&byte: &u8| run.follow.contains(byte) && !(wide && byte & 0xc0 == 0x80);
            let found = self.text[start..at].iter().rposition(useful);
            self.step((at - start - found.unwrap_or(0)) / 8, at)?;
            if let Some(offset) = found {
                return Ok(Some(start + offset));
            }
            at = start;
        }
        Ok(None)
    }

    /// Runs a part of the program on its own, leaving no choices behind. Its groups stay set if `keep`.
    fn enter(
        &mut self,
        pc: usize,
        at: usize,
        goal: Option<usize>,
        keep: bool,
    ) -> Result<Option<usize>, Stop> {
        self.meter.descend()?;
        let base = self.memory.stack.len();
        let end = self.run(pc, at, goal)?;
        if keep {
            self.memory
                .stack
                .extract_if(base.., |frame| !matches!(frame, Frame::Restore { .. }))
                .for_each(drop);
        } else {
            self.unwind(base);
        }
        Ok(end)
    }

    fn nested(&mut self, kind: Nested, pc: usize, at: usize) -> Result<Option<usize>, Stop> {
        match kind {
            Nested::Atomic => self.enter(pc, at, None, true),
            Nested::Ahead { negated } => {
                Ok((self.enter(pc, at, None, !negated)?.is_some() != negated).then_some(at))
            }
            Nested::Behind { negated, min, max } => {
                let mut start = at;
                for count in 0..=max {
                    self.step(1, at)?;
                    if count >= min && self.enter(pc, start, Some(at), !negated)?.is_some() {
                        return Ok((!negated).then_some(at));
                    }
                    if start == 0 {
                        break;
                    }
                    start -=
                        if self.program.utf8 { bstr::decode_last_utf8(&self.text[..start]).1 } else { 1 };
                }
                Ok(negated.then_some(at))
            }
        }
    }

    fn backreference(&mut self, group: usize, ignore_case: bool, at: usize) -> Option<usize> {
        let text = self.text;
        let earlier = text.get(self.memory.slots[2 * group]..self.memory.slots[2 * group + 1])?;
        if !ignore_case {
            return self.literal(earlier, at);
        }
        let mut ahead = text[at..].char_indices();
        earlier.chars().try_fold(at, |_, wanted| {
            self.memory.unpaid += 1;
            ahead
                .next()
                .filter(|&(_, _, c)| class::fold(c) == class::fold(wanted))
                .map(|(_, end, _)| at + end)
        })
    }

    #[inline]
    fn holds(&self, look: Look, at: usize) -> bool {
        let (before, after) = self.text.split_at(at);
        let is_word = |byte: Option<&u8>, unicode: bool, decode: &dyn Fn() -> Option<char>| match byte {
            Some(0x80..) if self.program.marks_are_words => {
                unicode && decode().is_some_and(regex_syntax::is_word_character)
            }
            Some(0x80..) => unicode && decode().is_some_and(class::is_word),
            Some(&byte) => byte.is_ascii_alphanumeric() || byte == b'_',
            None => false,
        };
        let word_before = |unicode| is_word(before.last(), unicode, &|| bstr::decode_last_utf8(before).0);
        let word_after = |unicode| is_word(after.first(), unicode, &|| bstr::decode_utf8(after).0);
        match look {
            Look::TextStart => before.is_empty(),
            Look::TextEnd => after.is_empty(),
            Look::TextEndOrFinalNewline => matches!(after, [] | [b'\n']),
            Look::LineStart => matches!(before, [] | [.., b'\n']),
            Look::LineEnd => matches!(after, [] | [b'\n', ..]),
            Look::SearchStart => at == self.search_start,
            Look::Boundary { unicode } => word_before(unicode) != word_after(unicode),
            Look::NoBoundary { unicode } => word_before(unicode) == word_after(unicode),
            Look::WordStart { unicode } => !word_before(unicode) && word_after(unicode),
            Look::WordEnd { unicode } => word_before(unicode) && !word_after(unicode),
            Look::NoWordBefore { unicode } => !word_before(unicode),
            Look::NoWordAfter { unicode } => !word_after(unicode),
        }
    }
}
