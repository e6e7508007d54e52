//! The searches that a [`Regex`] offers, and the choice of engine for each.

use std::ops::Range;
use std::sync::{MutexGuard, PoisonError};

use super::accelerate::{Automaton, Required, find_metered};
use super::backtrack::{Matcher, Memory, Want};
use super::{Captures, Engine, General, Regex};
use crate::{FastPath, Metering, Stop};

/// When to build each accelerator: after this much text or backtracking, which costs about as much as building it.
const BYTES_BEFORE_PREFILTER: usize = 16 << 10;
const STEPS_BEFORE_AUTOMATON: u64 = 20_000;

type Found = Result<Option<Range<usize>>, Stop>;

/// What a pattern keeps between searches. An accelerator is `Some(None)` if it cannot be built.
#[derive(Default)]
pub struct Scratch {
    memory: Memory,
    bytes_seen: usize,
    /// Steps spent on answers that the automaton could have given.
    avoidable_steps: u64,
    required: Option<Option<Required>>,
    automaton: Option<Option<Automaton>>,
}

impl Regex {
    pub fn is_match(&self, text: &[u8], meter: &dyn Metering) -> Result<bool, Stop> {
        Ok(self.search(text, 0, Want::Existence, None, meter)?.is_some())
    }

    /// The first match that starts at `start` or later. Anchors still see the text before `start`.
    pub fn find_at(&self, text: &[u8], start: usize, meter: &dyn Metering) -> Found {
        self.search(text, start, Want::Span, None, meter)
    }

    /// [`find_at`](Self::find_at), which also fills `captures` if there is a match.
    pub fn captures_at(
        &self,
        text: &[u8],
        start: usize,
        captures: &mut Captures,
        meter: &dyn Metering,
    ) -> Found {
        self.search(text, start, Want::Groups, Some(captures), meter)
    }

    /// The first line, of those from `start` on, that would match on its own. Its terminator is left out.
    pub fn find_line(&self, text: &[u8], mut start: usize, terminator: u8, meter: &dyn Metering) -> Found {
        let line_around = |start: usize, at: usize| {
            let first =
                memchr::memrchr(terminator, &text[start..at]).map_or(start, |offset| start + offset + 1);
            first..memchr::memchr(terminator, &text[at..]).map_or(text.len(), |offset| at + offset)
        };
        let general = match &self.engine {
            Engine::Literal(finder) if finder.needle().contains(&terminator) => return Ok(None),
            Engine::Literal(_) => {
                return Ok(self.find_at(text, start, meter)?.map(|hit| line_around(start, hit.start)));
            }
            Engine::General(general) => general,
        };
        let scratch = &mut *general.scratch(text.len().saturating_sub(start));
        let mut lines = 0usize;
        while start < text.len() {
            let required = scratch.required.as_ref().and_then(Option::as_ref);
            let Some(at) = required.map_or(Ok(Some(start)), |required| required.find(text, start, meter))?
            else {
                break;
            };
            let line = line_around(start, at);
            let from = required
                .filter(|_| !general.program.anchored && !general.program.has_skip)
                .map_or(0, |required| required.earliest(text, line.start, at) - line.start);
            if general.run(scratch, &text[line.clone()], 0, from, Want::Existence, meter)?.is_some() {
                return Ok(Some(line));
            }
            start = line.end + 1;
            lines += 1;
            if lines.is_multiple_of(64) {
                meter.spend(128)?;
            }
        }
        Ok(None)
    }

    #[inline]
    fn search(
        &self,
        text: &[u8],
        start: usize,
        want: Want,
        captures: Option<&mut Captures>,
        meter: &dyn Metering,
    ) -> Found {
        if start > text.len() {
            return Ok(None);
        }
        let general = match &self.engine {
            Engine::General(general) => general,
            Engine::Literal(finder) => {
                let len = finder.needle().len();
                let Some(at) = find_metered(text, start, len, meter, |window| finder.find(window))? else {
                    return Ok(None);
                };
                if let Some(captures) = captures {
                    captures.slots.clear();
                    captures.slots.extend([at, at + len]);
                }
                return Ok(Some(at..at + len));
            }
        };
        let scratch = &mut *general.scratch(text.len() - start);
        let mut from = start;
        if let Some(Some(required)) = scratch.required.as_ref().filter(|_| !general.program.anchored) {
            match required.find(text, start, meter)? {
                None => return Ok(None),
                Some(at) if !general.program.has_skip => from = required.earliest(text, start, at),
                Some(_) => {}
            }
        }
        let found = general.run(scratch, text, start, from, want, meter)?;
        if let Some(captures) = captures.filter(|_| found.is_some()) {
            captures.slots.clone_from(&scratch.memory.best);
        }
        Ok(found)
    }
}

impl General {
    /// Locks the scratch space for a search of `len` bytes.
    #[inline]
    fn scratch(&self, len: usize) -> MutexGuard<'_, Scratch> {
        let mut scratch = self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        if scratch.required.is_none() {
            scratch.bytes_seen += len;
            if scratch.bytes_seen > BYTES_BEFORE_PREFILTER && FastPath::RegexPrefilter.is_on() {
                scratch.required = Some(Required::of(&self.tree));
            }
        }
        scratch
    }

    /// Searches with the best engine available. With [`Want::Existence`], only whether there is a span is meaningful.
    #[inline]
    fn run(
        &self,
        scratch: &mut Scratch,
        text: &[u8],
        start: usize,
        from: usize,
        want: Want,
        meter: &dyn Metering,
    ) -> Found {
        let big = text.len() - from > 4 * BYTES_BEFORE_PREFILTER && want == Want::Existence;
        if scratch.automaton.is_none()
            && (big || scratch.avoidable_steps > STEPS_BEFORE_AUTOMATON)
            && FastPath::RegexAutomaton.is_on()
        {
            scratch.automaton = Some(Automaton::of(&self.tree, self.program.skip_empty, meter)?);
        }
        // A search that resumes after a match is likely to find another, so it goes straight to the backtracker.
        if let Some(Some(automaton)) = scratch.automaton.as_mut().filter(|_| start == 0) {
            match automaton.is_match(text, from, meter)? {
                Some(false) => return Ok(None),
                Some(true) if want == Want::Existence => return Ok(Some(0..0)),
                _ => {}
            }
        }
        let paid = scratch.memory.paid;
        let found =
            Matcher::new(&self.program, text, want, &mut scratch.memory, meter).search(start, from)?;
        if want == Want::Existence || found.is_none() && start == 0 {
            scratch.avoidable_steps += scratch.memory.paid - paid;
        }
        Ok(found)
    }
}
