//! The edits between two texts, line by line.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use bstr::ByteSlice;
use gix_imara_diff::{Algorithm, Diff, IndentHeuristic, IndentLevel, SliderHeuristic, Token};
use hermitsh_kernel::{Charge, Metering};

use crate::bytes::{is_space, trim_end};
use crate::fail::Result;
use crate::repo::Git;

/// The search cannot be paused, and its cost grows as the power 1.5 of the lines. More than this many are
/// compared a window at a time. The other two algorithms can be quadratic, and get a tenth.
const WINDOW: usize = 100_000;
const LINE_COST: usize = 120;

/// Which white space does not count, from least to most.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Spacing {
    #[default]
    Exact,
    FinalReturn,
    Trailing,
    Amount,
    All,
}

impl Spacing {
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

#[derive(Clone, Copy)]
pub struct Method {
    pub algorithm: Algorithm,
    pub spacing: Spacing,
    /// Whether an edit that could slide goes where the indentation suggests.
    pub by_indent: bool,
}

impl Method {
    pub const USUAL: Self = Self { algorithm: Algorithm::Myers, spacing: Spacing::Exact, by_indent: true };
}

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
    _charge: Charge,
}

/// `kinds` is more than any token.
fn search(algorithm: Algorithm, old: &[Token], new: &[Token], kinds: u32) -> Diff {
    let mut diff = Diff::default();
    if algorithm != Algorithm::Histogram {
        diff.compute_with(algorithm, old, new, kinds);
        return diff;
    }
    // The library first takes off the lines that the ends share, and git does not. Fences that differ prevent that.
    let fenced = |tokens: &[Token], fence| [&[Token(fence)], tokens, &[Token(fence)]].concat();
    diff.compute_with(algorithm, &fenced(old, kinds), &fenced(new, kinds + 1), kinds + 2);
    // The same answer without them comes from texts in which only the lines that were paired are equal.
    let paired = |len: usize, odd: u32, is_changed: &dyn Fn(u32) -> bool| {
        let mut next = 1;
        let token = |at| {
            next += u32::from(!is_changed(at));
            Token(if is_changed(at) { odd } else { next })
        };
        Vec::from_iter((1..=len as u32).map(token))
    };
    let (old, new) =
        (paired(old.len(), 0, &|at| diff.is_removed(at)), paired(new.len(), 1, &|at| diff.is_added(at)));
    diff.compute_with(Algorithm::Myers, &old, &new, old.len() as u32 + 2);
    diff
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

/// How many bytes at the end git leaves out when it needs no context. This moves edits that could slide.
fn common_tail(old: &[u8], new: &[u8]) -> usize {
    let len = 1024 * old.rchunks_exact(1024).zip(new.rchunks_exact(1024)).take_while(|(a, b)| a == b).count();
    old[old.len() - len..].find_byte(b'\n').map_or(0, |newline| len - newline - 1)
}

impl Git {
    pub async fn compare<'a>(
        &self,
        old: &'a [u8],
        new: &'a [u8],
        method: Method,
        has_context: bool,
    ) -> Result<Comparison<'a>> {
        let mut charge = self.meter.charge();
        self.meter.tick((old.len() + new.len()) / 64).await;
        let copies = if method.spacing >= Spacing::Amount { old.len() + new.len() } else { 0 };
        charge.set(
            (old.find_iter("\n").count() + new.find_iter("\n").count())
                .saturating_mul(LINE_COST)
                .saturating_add(copies),
        )?;
        let tail = if has_context { 0 } else { old[old.len() - common_tail(old, new)..].lines().count() };
        let [old, new] = [old, new].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
        let edits = self.edits(&old[..old.len() - tail], &new[..new.len() - tail], method).await?;
        Ok(Comparison { old, new, edits, _charge: charge })
    }

    pub async fn edits(&self, old: &[&[u8]], new: &[&[u8]], method: Method) -> Result<Vec<Edit>> {
        if old.is_empty() || new.is_empty() {
            return Ok(Vec::from_iter(
                (old.len() != new.len()).then_some(Edit { old: 0..old.len(), new: 0..new.len() }),
            ));
        }
        let window = if method.algorithm == Algorithm::Myers { WINDOW } else { WINDOW / 10 };
        let (mut edits, mut from) = (Vec::<Edit>::new(), (0, 0));
        while from != (old.len(), new.len()) {
            let parts = [&old[from.0..], &new[from.1..]];
            let is_last = parts.iter().all(|part| part.len() <= window);
            let (mut numbers, mut tokens) = (HashMap::new(), [Vec::new(), Vec::new()]);
            for (lines, tokens) in parts.into_iter().zip(&mut tokens) {
                for &line in &lines[..lines.len().min(window)] {
                    self.meter.spend(1 + line.len() / 64)?;
                    let fresh = Token(numbers.len() as u32);
                    tokens.push(*numbers.entry(method.spacing.key(line)).or_insert(fresh));
                }
            }
            let [mut before, mut after] = tokens;
            if !is_last {
                self.inexact(format_args!("a file of over {window} lines was compared in parts, so its hunks may be longer than git's"));
                let ends = cut(&before, &after, window);
                before.truncate(ends.0);
                after.truncate(ends.1);
            }
            let mut diff = search(method.algorithm, &before, &after, numbers.len() as u32);
            if method.by_indent {
                let positions = (0..before.len().max(after.len()) as u32).map(Token).collect();
                diff.postprocess_with(&before, &after, ByIndent { old: &before, lines: parts, positions });
            } else {
                diff.postprocess_with(&before, &after, gix_imara_diff::NoSliderHeuristic);
            }
            let shifted = |range: Range<u32>, by| range.start as usize + by..range.end as usize + by;
            for hunk in diff.hunks() {
                let edit = Edit { old: shifted(hunk.before, from.0), new: shifted(hunk.after, from.1) };
                match edits.last_mut().filter(|last| last.old.end == edit.old.start) {
                    Some(last) => (last.old.end, last.new.end) = (edit.old.end, edit.new.end),
                    None => edits.push(edit),
                }
            }
            from = (from.0 + before.len(), from.1 + after.len());
            self.meter.tick(before.len() + after.len()).await;
        }
        Ok(edits)
    }
}
