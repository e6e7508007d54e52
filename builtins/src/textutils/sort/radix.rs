//! Sorts by seven bytes at a time, going deeper only among lines that tie.
//!
//! Each step sorts plain integers and is of bounded size, so a large sort lets other processes run.

use std::cmp::Ordering;
use std::ops::Range;

use hermitsh_kernel::{Process, Result};

use super::table::Table;

/// Ranges up to this size are sorted in one step; larger ones are first split around a pivot.
const STEP: usize = 1 << 15;

/// How many bytes of a text fit in a word, beside the byte that says how many are left.
const WORD_BYTES: usize = 7;

#[derive(Clone, Copy)]
pub struct Entry {
    word: u64,
    pub line: usize,
}

/// What orders lines whose keys are equal.
#[derive(Clone, Copy, PartialEq)]
pub enum Tiebreak {
    InputOrder,
    Line { reverse: bool },
}

impl Tiebreak {
    pub fn compare(self, one: &[u8], other: &[u8]) -> Ordering {
        match self {
            Self::InputOrder => Ordering::Equal,
            Self::Line { reverse: false } => one.cmp(other),
            Self::Line { reverse: true } => other.cmp(one),
        }
    }
}

/// What the words of a range are taken from, and from which offset.
#[derive(Clone, Copy)]
enum Stage {
    Key(usize),
    Line(usize),
    InputOrder,
}

struct Task {
    range: Range<usize>,
    stage: Stage,
    is_loaded: bool,
}

fn word(text: &[u8]) -> u64 {
    if let Some(bytes) = text.first_chunk() {
        return u64::from_be_bytes(*bytes) & !0xff | 8;
    }
    let mut bytes = [0; 8];
    bytes[..text.len()].copy_from_slice(text);
    u64::from_be_bytes(bytes) | text.len() as u64
}

pub async fn sort(p: &mut Process, table: &Table, tiebreak: Tiebreak) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = (0..table.len()).map(|line| Entry { word: 0, line }).collect();
    let flip = if tiebreak == (Tiebreak::Line { reverse: true }) { u64::MAX } else { 0 };
    let after_keys = if tiebreak == Tiebreak::InputOrder { Stage::InputOrder } else { Stage::Line(0) };
    let first = if table.has_keys() { Stage::Key(0) } else { Stage::Line(0) };
    let deeper = |stage: Stage, word: u64| match stage {
        Stage::Key(offset) if word & 0xff == 8 => Some(Stage::Key(offset + WORD_BYTES)),
        Stage::Key(_) => Some(after_keys),
        Stage::Line(offset) if (word ^ flip) & 0xff == 8 => Some(Stage::Line(offset + WORD_BYTES)),
        _ => None,
    };
    let mut tasks = vec![Task { range: 0..entries.len(), stage: first, is_loaded: false }];
    while let Some(Task { range, stage, is_loaded }) = tasks.pop() {
        let slice = &mut entries[range.clone()];
        for step in slice.chunks_mut(STEP).filter(|_| !is_loaded) {
            for entry in step.iter_mut() {
                entry.word = match stage {
                    Stage::Key(offset) => word(&table.key(entry.line)[offset..]),
                    Stage::Line(offset) => word(&table.line(entry.line)[offset..]) ^ flip,
                    Stage::InputOrder => entry.line as u64,
                };
            }
            p.work(step.len()).await;
        }
        if slice.len() > STEP {
            let (equal, pivot) = partition(p, slice).await;
            let equal = range.start + equal.start..range.start + equal.end;
            tasks.extend([range.start..equal.start, equal.end..range.end].map(|range| Task {
                range,
                stage,
                is_loaded: true,
            }));
            tasks.extend(deeper(stage, pivot).map(|stage| Task { range: equal, stage, is_loaded: false }));
            continue;
        }
        slice.sort_unstable_by_key(|entry| entry.word);
        let mut start = range.start;
        for tied in slice.chunk_by(|one, other| one.word == other.word) {
            if tied.len() > 1 {
                let range = start..start + tied.len();
                tasks.extend(deeper(stage, tied[0].word).map(|stage| Task {
                    range,
                    stage,
                    is_loaded: false,
                }));
            }
            start += tied.len();
        }
        p.work(slice.len()).await;
    }
    Ok(entries)
}

/// Moves smaller words before a pivot and larger ones after it. Gives where the pivot's equals are, and its value.
async fn partition(p: &mut Process, entries: &mut [Entry]) -> (Range<usize>, u64) {
    let mut samples: [u64; 31] = std::array::from_fn(|index| entries[entries.len() / 31 * index].word);
    samples.sort_unstable();
    let pivot = samples[15];
    let smaller = move_to_front(p, entries, |word| word < pivot).await;
    let equal = move_to_front(p, &mut entries[smaller..], |word| word == pivot).await;
    (smaller..smaller + equal, pivot)
}

async fn move_to_front(p: &mut Process, entries: &mut [Entry], belongs: impl Fn(u64) -> bool) -> usize {
    let mut front = 0;
    for start in (0..entries.len()).step_by(STEP) {
        for index in start..entries.len().min(start + STEP) {
            // Swapping regardless costs less than a branch that cannot be predicted.
            let moves = belongs(entries[index].word);
            entries.swap(front, index);
            front += usize::from(moves);
        }
        p.work(STEP).await;
    }
    front
}
