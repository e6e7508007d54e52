//! `--color-moved`: finding the lines that a patch removes in one place and adds in another.

use std::collections::HashMap;

use bstr::ByteSlice;
use hermitsh_engines::diff::Spacing;
use hermitsh_kernel::{Meter, Metering};

use super::sheet::{NEW, OLD, Row};
use super::whitespace::is_blank;
use crate::config::truth;
use crate::fail::Result;

/// A block with fewer letters and digits than this does not count as moved.
const LEAST_LETTERS: usize = 20;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Mode {
    #[default]
    Off,
    Plain,
    Blocks,
    Zebra,
    Dimmed,
}

#[derive(Clone, Copy, Default)]
pub struct Moved {
    pub mode: Mode,
    spacing: Spacing,
    /// Whether a block may have been indented as a whole.
    may_shift: bool,
}

impl Moved {
    pub fn take_mode(&mut self, word: Option<&[u8]>) -> Result<()> {
        self.mode = match (truth(word), word.unwrap_or_default()) {
            (Some(false), _) => Mode::Off,
            (Some(true), _) | (_, b"zebra" | b"default") => Mode::Zebra,
            (_, b"plain") => Mode::Plain,
            (_, b"blocks") => Mode::Blocks,
            (_, b"dimmed-zebra" | b"dimmed_zebra") => Mode::Dimmed,
            (_, other) => {
                let modes = "'no', 'default', 'blocks', 'zebra', 'dimmed-zebra', 'plain'";
                return Err(exit!(
                    129,
                    "error: color moved setting must be one of ",
                    modes,
                    "\nerror: bad --color-moved argument: ",
                    other
                ));
            }
        };
        Ok(())
    }

    pub fn take_spacing(&mut self, words: &[u8]) -> Result<()> {
        let fail = |why: Vec<u8>| {
            exit!(129, "error: ", why, "\nerror: invalid mode '", words, "' in --color-moved-ws")
        };
        (self.spacing, self.may_shift) = (Spacing::Exact, false);
        for word in words.split_str(",").map(<[u8]>::trim_ascii) {
            let mut loosen = |to: Spacing| self.spacing = if to > self.spacing { to } else { self.spacing };
            match word {
                b"ignore-space-at-eol" => loosen(Spacing::Trailing),
                b"ignore-space-change" => loosen(Spacing::Amount),
                b"ignore-all-space" => loosen(Spacing::All),
                b"allow-indentation-change" => self.may_shift = true,
                b"no" => (self.spacing, self.may_shift) = (Spacing::Exact, false),
                _ => {
                    let modes = "'ignore-space-change', 'ignore-space-at-eol', 'ignore-all-space', \
                        'allow-indentation-change'";
                    return Err(fail(cat!(
                        "unknown color-moved-ws mode '",
                        word,
                        "', possible values are ",
                        modes
                    )));
                }
            }
        }
        if self.may_shift && self.spacing != Spacing::Exact {
            return Err(fail(cat!(
                "color-moved-ws: allow-indentation-change cannot be combined with other whitespace modes"
            )));
        }
        Ok(())
    }
}

/// The columns of a line's indentation, unless it is blank, and the text after that.
fn indentation(row: &Row) -> (Option<usize>, &[u8]) {
    let line = &row.text[row.text.find_not_byteset(b"\x0b\x0c\r").unwrap_or(0)..];
    let ((indent, text), tab) =
        (line.split_at(line.find_not_byteset(b" \t").unwrap_or(0)), row.rule.tab_width.max(1));
    let columns = indent.iter().fold(0, |at, &byte| if byte == b' ' { at + 1 } else { at + tab - at % tab });
    if is_blank(text) { (None, b"") } else { (Some(columns), text) }
}

/// Sets the mark of each row that has moved.
pub fn mark_moves(rows: &mut [Row], options: Moved, meter: &Meter) -> Result<()> {
    // Each row's number among the different lines, and for each number the rows of either kind that have it.
    let (mut numbers, mut keys, mut places) = (HashMap::new(), Vec::new(), Vec::<[Vec<usize>; 3]>::new());
    for (at, row) in rows.iter().enumerate() {
        meter.spend(1 + row.text.len() / 64)?;
        let key = if options.may_shift { indentation(row).1.into() } else { options.spacing.key(&row.text) };
        keys.push(*numbers.entry(key).or_insert(places.len()));
        places.resize(numbers.len(), Default::default());
        places[keys[at]][row.kind].push(at);
    }
    let indents = Vec::from_iter(rows.iter().map(|row| indentation(row).0.filter(|_| options.may_shift)));
    let touches = Vec::from_iter(
        (0..=rows.len()).map(|at| at > 0 && rows.get(at).is_some_and(|row| row.lead.is_empty())),
    );
    let goes_on =
        Vec::from_iter((0..=rows.len()).map(|at| touches[at] && rows[at].kind == rows[at - 1].kind));
    let mut start = 0;
    while start < rows.len() {
        let mut len = 0;
        for &other in &places[keys[start]][OLD + NEW - rows[start].kind] {
            let mut shift = None;
            let is_same = |&step: &usize| {
                let (here, there) = (start + step, other + step);
                let own = || indents[here].zip(indents[there]).map(|(here, there)| here.wrapping_sub(there));
                (step == 0 || goes_on[here] && goes_on[there] && keys[here] == keys[there])
                    && own().is_none_or(|own| own == *shift.get_or_insert(own))
            };
            let run = (0..).take_while(is_same).count();
            meter.spend(1 + run / 16)?;
            len = len.max(run);
            if !goes_on[start + len] {
                break;
            }
        }
        let letters =
            rows[start..][..len].iter().flat_map(|row| &row.text).filter(|byte| byte.is_ascii_alphanumeric());
        if len > 0 && (options.mode == Mode::Plain || letters.take(LEAST_LETTERS).count() == LEAST_LETTERS) {
            let alternates = options.mode >= Mode::Zebra && goes_on[start] && rows[start - 1].mark == Some(0);
            rows[start..][..len].iter_mut().for_each(|row| row.mark = Some(usize::from(alternates)));
            start += len - 1;
        }
        start += 1;
    }
    // Only the lines at which two blocks meet stay bright.
    let is_border =
        |at: usize| touches[at] && rows[at].mark.zip(rows[at - 1].mark).is_some_and(|(a, b)| a != b);
    let dimmed =
        (0..rows.len()).filter(|&at| options.mode == Mode::Dimmed && !is_border(at) && !is_border(at + 1));
    for at in Vec::from_iter(dimmed) {
        rows[at].mark = rows[at].mark.map(|mark| mark + 2);
    }
    Ok(())
}
