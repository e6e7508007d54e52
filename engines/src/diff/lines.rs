//! The edits between two texts, line by line.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use bstr::ByteSlice;
use gix_imara_diff::{Diff, IndentHeuristic, IndentLevel, SliderHeuristic, Token};

use super::pairing;
use crate::git_files::{is_space, trim_end};
use crate::{BoxedCharge, Metering, Stop};

/// The search cannot be paused, and its cost grows as the power 1.5 of the lines. More than this many are
/// compared a window at a time. The other algorithms can be quadratic, and get a tenth.
const WINDOW: usize = 100_000;

/// Git's ways to choose which lines are kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    Myers,
    /// Myers' algorithm without its shortcuts.
    MyersMinimal,
    Histogram,
    Patience,
}

/// Which white space does not count, from least to most.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Spacing {
    /// All of it counts.
    #[default]
    Exact,
    /// A carriage return before the newline does not.
    FinalReturn,
    /// Any at the end of a line does not.
    Trailing,
    /// Any at the end of a line does not, and elsewhere it does not matter how much there is.
    Amount,
    /// None of it counts.
    All,
}

impl Spacing {
    /// What is compared of a line.
    pub fn key(self, line: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Exact => line.into(),
            Self::FinalReturn => {
                line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line).into()
            }
            Self::Trailing => trim_end(line).into(),
            Self::All => line.iter().copied().filter(|&byte| !is_space(byte)).collect(),
            Self::Amount => {
                let mut key: Vec<_> =
                    trim_end(line).iter().map(|&byte| if is_space(byte) { b' ' } else { byte }).collect();
                key.dedup_by(|a, b| *a == b' ' && *b == b' ');
                key.into()
            }
        }
    }
}

/// How edits are searched for.
#[derive(Clone, Copy)]
pub struct Method {
    pub algorithm: Algorithm,
    pub spacing: Spacing,
    /// Whether an edit that could slide goes where the indentation suggests.
    pub by_indent: bool,
    /// Whether long texts are compared a window at a time. That bounds each step, but can give longer edits.
    pub in_windows: bool,
}

impl Method {
    /// What `git diff` does without options.
    pub const USUAL: Self =
        Self { algorithm: Algorithm::Myers, spacing: Spacing::Exact, by_indent: true, in_windows: true };

    /// The most lines of each text that one step of a [`Search`] compares.
    pub fn window(self) -> usize {
        match self.algorithm {
            _ if !self.in_windows => usize::MAX,
            Algorithm::Myers => WINDOW,
            _ => WINDOW / 10,
        }
    }
}

/// Lines of the old text, and the lines of the new text that take their place. Either range may be empty.
#[derive(Clone)]
pub struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Two texts as lines, with their newlines, and the edits between them.
pub struct Comparison<'a> {
    pub old: Vec<&'a [u8]>,
    pub new: Vec<&'a [u8]>,
    pub edits: Vec<Edit>,
    /// The memory charge for these lists.
    pub charge: BoxedCharge,
}

impl<'a> Comparison<'a> {
    /// Splits two texts into lines. The edits are left for the caller to fill in from a [`Search`].
    pub fn of_lines(old: &'a [u8], new: &'a [u8], charge: BoxedCharge) -> Self {
        let [old, new] = [old, new].map(|text| text.lines_with_terminator().collect());
        Self { old, new, edits: Vec::new(), charge }
    }

    /// Compares two texts without a pause. No memory is charged, so the caller must bound their sizes.
    pub fn new(old: &'a [u8], new: &'a [u8], method: Method, meter: &dyn Metering) -> Result<Self, Stop> {
        let lines = Self::of_lines(old, new, None);
        Ok(Self { edits: Search::new(&lines.old, &lines.new, method).finish(meter)?, ..lines })
    }
}

/// Places edits by the indentation of the lines themselves, which equal tokens need not share.
struct ByIndent<'a> {
    old: &'a [Token],
    lines: [&'a [&'a [u8]]; 2],
    positions: Vec<Token>,
}

impl SliderHeuristic for ByIndent<'_> {
    fn best_slider_end(&mut self, tokens: &[Token], hunk: Range<u32>, earliest_end: u32) -> u32 {
        let lines = self.lines[usize::from(!std::ptr::eq(tokens, self.old))];
        let indent = |at: Token| IndentLevel::for_ascii_line(lines[at.0 as usize].iter().copied(), 8);
        IndentHeuristic::new(indent).best_slider_end(&self.positions[..tokens.len()], hunk, earliest_end)
    }
}

/// Where to end the next window: at a line that each side has once, if one is near, so that they stay in step.
fn cut(old: &[Token], new: &[Token], window: usize) -> (usize, usize) {
    let ends = (old.len().min(window), new.len().min(window));
    let mut places: HashMap<u32, [(usize, usize); 2]> = HashMap::new();
    for (side, tokens) in [&old[..ends.0], &new[..ends.1]].into_iter().enumerate() {
        for (at, token) in tokens.iter().enumerate() {
            let place = &mut places.entry(token.0).or_default()[side];
            *place = (place.0 + 1, at);
        }
    }
    let anchors = places
        .values()
        .filter(|[old, new]| old.0 == 1 && new.0 == 1)
        .map(|[old, new]| (old.1 + 1, new.1 + 1));
    anchors.max().filter(|anchor| anchor.0 + anchor.1 > window / 2).unwrap_or(ends)
}

/// A search for the edits between two lists of lines, which can be paused between windows.
pub struct Search<'a> {
    lines: [&'a [&'a [u8]]; 2],
    method: Method,
    /// The patience algorithm keeps a line that starts with one of these, if each text has it once.
    pub anchors: &'a [Vec<u8>],
    /// How many of the old lines and of the new have been compared.
    done: (usize, usize),
    edits: Vec<Edit>,
}

impl<'a> Search<'a> {
    pub fn new(old: &'a [&'a [u8]], new: &'a [&'a [u8]], method: Method) -> Self {
        let mut search = Self { lines: [old, new], method, anchors: &[], done: (0, 0), edits: Vec::new() };
        if old.is_empty() != new.is_empty() {
            search.edits.push(Edit { old: 0..old.len(), new: 0..new.len() });
            search.done = (old.len(), new.len());
        }
        search
    }

    /// Whether what is left to compare is more than one window, so that the edits may be longer than they need be.
    pub fn is_in_parts(&self) -> bool {
        (self.lines[0].len() - self.done.0).max(self.lines[1].len() - self.done.1) > self.method.window()
    }

    /// Compares the next window and returns how many lines it had, or `None` once all have been compared.
    pub fn step(&mut self, meter: &dyn Metering) -> Result<Option<usize>, Stop> {
        let (method, from, window) = (self.method, self.done, self.method.window());
        let parts = [&self.lines[0][from.0..], &self.lines[1][from.1..]];
        if parts.iter().all(|part| part.is_empty()) {
            return Ok(None);
        }
        let (mut numbers, mut tokens) = (HashMap::new(), [Vec::new(), Vec::new()]);
        for (lines, tokens) in parts.into_iter().zip(&mut tokens) {
            for &line in &lines[..lines.len().min(window)] {
                meter.spend(1 + line.len() / 64)?;
                let fresh = Token(numbers.len() as u32);
                tokens.push(*numbers.entry(method.spacing.key(line)).or_insert(fresh));
            }
        }
        let [mut before, mut after] = tokens;
        if self.is_in_parts() {
            let ends = cut(&before, &after, window);
            before.truncate(ends.0);
            after.truncate(ends.1);
        }
        let (mut diff, kinds) = (Diff::default(), numbers.len() as u32);
        match method.algorithm {
            Algorithm::Myers => diff.compute_with(gix_imara_diff::Algorithm::Myers, &before, &after, kinds),
            Algorithm::MyersMinimal => {
                diff.compute_with(gix_imara_diff::Algorithm::MyersMinimal, &before, &after, kinds)
            }
            Algorithm::Histogram => diff = pairing::compute([&before, &after], kinds, None, meter)?,
            Algorithm::Patience => {
                meter.spend(before.len() * self.anchors.len() / 16)?;
                let is_anchored = |line: &&[u8]| self.anchors.iter().any(|anchor| line.starts_with(anchor));
                let anchored = Vec::from_iter(parts[0][..before.len()].iter().map(is_anchored));
                diff = pairing::compute([&before, &after], kinds, Some(&anchored), meter)?;
            }
        }
        if method.by_indent {
            let positions = (0..before.len().max(after.len()) as u32).map(Token).collect();
            diff.postprocess_with(&before, &after, ByIndent { old: &before, lines: parts, positions });
        } else {
            diff.postprocess_with(&before, &after, gix_imara_diff::NoSliderHeuristic);
        }
        let shifted = |range: Range<u32>, by| range.start as usize + by..range.end as usize + by;
        for hunk in diff.hunks() {
            let edit = Edit { old: shifted(hunk.before, from.0), new: shifted(hunk.after, from.1) };
            match self.edits.last_mut().filter(|last| last.old.end == edit.old.start) {
                Some(last) => (last.old.end, last.new.end) = (edit.old.end, edit.new.end),
                None => self.edits.push(edit),
            }
        }
        self.done = (from.0 + before.len(), from.1 + after.len());
        Ok(Some(before.len() + after.len()))
    }

    /// Compares whatever is left without a pause, and gives all the edits in order.
    pub fn finish(mut self, meter: &dyn Metering) -> Result<Vec<Edit>, Stop> {
        while self.step(meter)?.is_some() {}
        Ok(self.edits)
    }
}
