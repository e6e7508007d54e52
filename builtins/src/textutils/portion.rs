//! What `head` and `tail` share: an amount in lines or bytes, finding it from either end, and file headers.

use hermitsh_kernel::{Args, Errno, Input, Process, Result};

use super::inputs::{clamp, terminator};
use crate::common::size;

#[derive(Clone, Copy)]
pub struct Portion {
    pub count: u64,
    /// What ends a line, or `None` to count bytes.
    pub terminator: Option<u8>,
    /// The count had the sign that turns the command's meaning around.
    pub signed: bool,
}

impl Portion {
    pub fn from_args(args: &Args, sign: u8) -> Result<Self> {
        let mut portion = Self { count: 10, terminator: Some(terminator(args)), signed: false };
        for given in args.options.iter().filter(|given| matches!(given.key, "lines" | "bytes")) {
            let text = given.bytes();
            portion = Self {
                count: size::argument(
                    text.strip_prefix(b"-").unwrap_or(text),
                    &format!("number of {}", given.key),
                )?,
                terminator: (given.key == "lines").then(|| terminator(args)),
                // In tail, a plus sign holds for the counts that follow too.
                signed: text.first() == Some(&sign) || (portion.signed && sign == b'+'),
            };
        }
        Ok(portion)
    }

    /// How many bytes at the front of `text` are in the portion, which shrinks by that much.
    pub fn take_front(&mut self, text: &[u8]) -> usize {
        let Some(terminator) = self.terminator else {
            let length = text.len().min(clamp(self.count));
            self.count -= length as u64;
            return length;
        };
        let mut length = 0;
        while self.count > 0 {
            let Some(end) = memchr::memchr(terminator, &text[length..]) else { return text.len() };
            length += end + 1;
            self.count -= 1;
        }
        length
    }

    /// Where the portion at the back of `text` begins.
    pub fn back_start(self, text: &[u8]) -> usize {
        match (self.terminator, clamp(self.count).checked_sub(1)) {
            (Some(terminator), Some(skipped)) => {
                let before_last = &text[..text.len().saturating_sub(1)];
                memchr::memrchr_iter(terminator, before_last).nth(skipped).map_or(0, |end| end + 1)
            }
            _ => text.len().saturating_sub(clamp(self.count)),
        }
    }

    /// Reads on, and says how many buffered bytes cannot be in the portion at the back, and whether that is final.
    ///
    /// The buffer doubles before each search, so that searching stays linear however large the portion is.
    pub async fn surplus(self, p: &mut Process, input: &mut Input) -> Result<(usize, bool), Errno> {
        let wanted = input.buffered().len().saturating_mul(2);
        let mut ended = false;
        while !ended && input.buffered().len() <= wanted {
            ended = !input.fill(p).await?;
        }
        Ok((self.back_start(input.buffered()), ended))
    }
}

/// The `==> name <==` lines.
pub struct Headers {
    enabled: bool,
    /// The operand whose header came last.
    latest: Option<usize>,
}

impl Headers {
    pub fn from_args(args: &Args) -> Self {
        let enabled =
            args.last_of(&["quiet", "verbose"]).map_or(args.operands.len() > 1, |key| key == "verbose");
        Self { enabled, latest: None }
    }

    pub fn show(&mut self, p: &mut Process, index: usize, name: &[u8]) {
        if self.enabled && self.latest != Some(index) {
            let gap = if self.latest.is_some() { &b"\n"[..] } else { b"" };
            p.out().extend([gap, b"==> ", display_name(name), b" <==\n"].concat());
            self.latest = Some(index);
        }
    }
}

pub fn display_name(name: &[u8]) -> &[u8] {
    if name == b"-" { b"standard input" } else { name }
}
