//! `comm`: compare two sorted files line by line.

use std::cmp::Ordering;

use hermitsh_kernel::{Args, Charge, Error, Input, Opt, Process, Result, Spec, Status};

use super::inputs::{ZERO_TERMINATED, exactly_two, failure, sole_value, terminator, without_terminator};

pub const SPEC: Spec =
    Spec::new("comm", "compare two sorted files line by line").operands("FILE1 FILE2").options(&[
        Opt::flag("1", "", "leave out the lines that are only in FILE1"),
        Opt::flag("2", "", "leave out the lines that are only in FILE2"),
        Opt::flag("3", "", "leave out the lines that are in both"),
        Opt::flag("", "check-order", "fail at a line that is out of order"),
        Opt::flag("", "nocheck-order", "do not look for lines that are out of order"),
        Opt::value("", "output-delimiter", "STRING", "separate the columns with STRING"),
        Opt::flag("", "total", "end with the count of each column"),
        ZERO_TERMINATED,
    ]);

/// When disorder is looked for, here and in `join`.
#[derive(Clone, Copy, PartialEq)]
pub enum OrderCheck {
    /// From the first line without a partner on, with a warning.
    OnceUnpaired,
    Fatal,
    Never,
}

impl OrderCheck {
    pub fn from_args(args: &Args) -> Self {
        match args.last_of(&["check-order", "nocheck-order"]) {
            Some("check-order") => Self::Fatal,
            Some(_) => Self::Never,
            None => Self::OnceUnpaired,
        }
    }

    pub fn applies(self, seen_unpaired: bool) -> bool {
        self == Self::Fatal || (self == Self::OnceUnpaired && seen_unpaired)
    }
}

struct Side<'a> {
    name: &'a [u8],
    input: Input,
    line: Vec<u8>,
    charge: Charge,
    ended: bool,
    /// The latest line read sorts before the one ahead of it.
    went_back: bool,
    has_warned: bool,
}

impl<'a> Side<'a> {
    async fn open(p: &mut Process, name: &'a [u8], terminator: u8) -> Result<Self> {
        let (input, charge) = (p.open_input(name).await.map_err(failure(name))?, p.meter().charge());
        let mut side =
            Self { name, input, line: Vec::new(), charge, ended: false, went_back: false, has_warned: false };
        side.advance(p, terminator).await?;
        Ok(side)
    }

    async fn advance(&mut self, p: &mut Process, terminator: u8) -> Result<()> {
        match self.input.next_record(p, terminator).await.map_err(failure(self.name))? {
            Some(line) => {
                let line = without_terminator(line, terminator);
                self.went_back = line < self.line.as_slice();
                self.charge.set(line.len().max(self.line.capacity()))?;
                line.clone_into(&mut self.line);
            }
            None => self.ended = true,
        }
        Ok(())
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let [first, second] = exactly_two(&args)?;
    let (terminator, check) = (terminator(&args), OrderCheck::from_args(&args));
    let delimiter = sole_value(&args, "output-delimiter", "multiple output delimiters specified")?
        .map_or(&b"\t"[..], |text| if text.is_empty() { b"\0" } else { text });
    let shown = ["1", "2", "3"].map(|column| !args.has(column));
    let indents = [0, 1, 2].map(|column| delimiter.repeat(shown[..column].iter().filter(|on| **on).count()));
    let mut sides = [Side::open(p, first, terminator).await?, Side::open(p, second, terminator).await?];
    let mut totals = [0_u64; 3];
    loop {
        let column = match (sides[0].ended, sides[1].ended, sides[0].line.cmp(&sides[1].line)) {
            (true, true, _) => break,
            (false, true, _) | (false, _, Ordering::Less) => 0,
            (true, false, _) | (_, _, Ordering::Greater) => 1,
            _ => 2,
        };
        totals[column] += 1;
        if shown[column] {
            p.out().extend_from_slice(&indents[column]);
            p.out().extend_from_slice(&sides[column % 2].line);
            p.write(&[terminator]).await?;
        }
        for (index, side) in sides.iter_mut().enumerate().filter(|(index, _)| column == *index || column == 2)
        {
            side.advance(p, terminator).await?;
            if side.went_back && !side.has_warned && check.applies(totals[0] + totals[1] > 0) {
                side.has_warned = true;
                let status = p.warn(format!("file {} is not in sorted order", index + 1)).await;
                if check == OrderCheck::Fatal {
                    return Ok(status);
                }
            }
        }
    }
    if args.has("total") {
        p.out().extend(bstr::join(
            // An empty delimiter is a NUL between the columns, but nothing between the totals.
            args.value("output-delimiter").unwrap_or(delimiter),
            totals.map(|total| total.to_string()).iter().chain([&"total".into()]),
        ));
        p.write(&[terminator]).await?;
    }
    if sides.iter().any(|side| side.has_warned) {
        Err(Error::new("input is not in sorted order"))
    } else {
        Ok(Status::SUCCESS)
    }
}
