//! Chooses where the lines of a paragraph break, at the least total cost.
//!
//! The weights are those that make the result GNU fmt's: lines near the goal and near their neighbours' length,
//! breaks after sentences, and no lone word of a sentence on a line.

use std::ops::Range;

use hermitsh_engines::{Metering, Stop};

pub struct Word {
    pub text: Range<usize>,
    /// The columns of space after it.
    pub space: usize,
    pub opens_bracket: bool,
    pub ends_in_punctuation: bool,
    /// Ends in `.`, `?` or `!`, perhaps inside quotes or brackets.
    pub ends_in_stop: bool,
    pub ends_sentence: bool,
}

pub struct Shape {
    pub width: usize,
    pub goal: usize,
    pub first_indent: usize,
    pub other_indent: usize,
}

/// The best way to set the words from one on.
#[derive(Clone, Copy, Default)]
struct Plan {
    cost: i64,
    /// The first word of the following line.
    next: usize,
    length: usize,
}

/// What `lines` allocates for each word.
pub const BYTES_PER_WORD: usize = size_of::<Plan>() + size_of::<Range<usize>>();

/// The words of each line.
pub fn lines(words: &[Word], shape: &Shape, meter: &dyn Metering) -> Result<Vec<Range<usize>>, Stop> {
    let mut plans = vec![Plan::default(); words.len() + 1];
    for start in (0..words.len()).rev() {
        let mut best = Plan { cost: i64::MAX, ..Plan::default() };
        let mut length = if start == 0 { shape.first_indent } else { shape.other_indent };
        for next in start + 1..=words.len() {
            length += words[next - 1].text.len();
            if length >= shape.width && next > start + 1 {
                break;
            }
            let cost =
                line_cost(length, &plans[next], next, words.len(), shape).saturating_add(plans[next].cost);
            if cost < best.cost || next == start + 1 {
                best = Plan { cost, next, length };
            }
            length += words[next - 1].space;
        }
        meter.spend(best.next - start)?;
        plans[start] = Plan { cost: best.cost.saturating_add(break_cost(words, start)), ..best };
    }
    let (mut lines, mut start) = (Vec::new(), 0);
    while start < words.len() {
        lines.push(start..plans[start].next);
        start = plans[start].next;
    }
    Ok(lines)
}

fn square(value: usize) -> i64 {
    i64::try_from(value).unwrap_or(i64::MAX).saturating_pow(2)
}

/// The last line may be as short as it likes.
fn line_cost(length: usize, following: &Plan, next: usize, end: usize, shape: &Shape) -> i64 {
    if next == end {
        return 0;
    }
    let raggedness = if following.next == end { 0 } else { square(length.abs_diff(following.length)) };
    square(length.abs_diff(shape.goal)).saturating_mul(100).saturating_add(raggedness.saturating_mul(50))
}

/// The cost of starting a line with the word at `index`.
fn break_cost(words: &[Word], index: usize) -> i64 {
    let lonely = |weight: usize, word: &Word| square(weight) / (word.text.len() as i64 + 2);
    let after = match &words[..index] {
        [.., previous] if previous.ends_in_stop && previous.ends_sentence => -square(50),
        [.., previous] if previous.ends_in_stop => square(600),
        [.., previous] if previous.ends_in_punctuation => -square(40),
        [.., earlier, previous] if earlier.ends_sentence => lonely(200, previous),
        _ => 0,
    };
    let before = match &words[index] {
        word if word.opens_bracket => -square(40),
        word if word.ends_sentence => lonely(150, word),
        _ => 0,
    };
    square(70) + after + before
}
