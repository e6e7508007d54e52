//! `shuf`: print lines in random order.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Input, Opt, Process, Result, Spec, Status};

use super::inputs::{ZERO_TERMINATED, at_most, failure, lines, sole_value, terminator};
use crate::common::rewrite::Rewrite;
use crate::common::size;

pub const SPEC: Spec = Spec::new("shuf", "print lines in random order").operands("[FILE]").options(&[
    Opt::flag("e", "echo", "shuffle the operands"),
    Opt::value("i", "input-range", "LO-HI", "shuffle the numbers from LO to HI"),
    Opt::value("n", "head-count", "COUNT", "print at most COUNT lines"),
    Opt::value("o", "output", "FILE", "write to FILE, which may be the input"),
    Opt::value("", "random-source", "FILE", "take random bytes from FILE"),
    Opt::flag("r", "repeat", "choose each line afresh, so that lines may repeat"),
    ZERO_TERMINATED,
]);

/// Uniform choices that waste no randomness, so that a `--random-source` gives the order that GNU shuf gives.
struct Dice<'a> {
    source: Option<(&'a [u8], Input)>,
    pool: Vec<u8>,
    /// A random number below `range`.
    value: u128,
    range: u128,
}

impl Dice<'_> {
    async fn byte(&mut self, p: &mut Process) -> Result<u8> {
        if let Some((name, input)) = &mut self.source {
            let byte = input.next_bytes(p, 1).await.map_err(failure(name))?.first().copied();
            return byte.ok_or_else(|| Error::about(quote::curly(name), "end of file"));
        }
        if self.pool.is_empty() {
            self.pool.resize(256, 0);
            p.random(&mut self.pool);
        }
        Ok(self.pool.pop().unwrap_or_default())
    }

    async fn below(&mut self, p: &mut Process, count: u64) -> Result<u64> {
        let count = u128::from(count);
        loop {
            while self.range < count {
                (self.value, self.range) =
                    (self.value << 8 | u128::from(self.byte(p).await?), self.range << 8);
            }
            let (choice, leftover) = (self.value % count, self.range % count);
            if self.value < self.range - leftover {
                (self.value, self.range) = (self.value / count, self.range / count);
                return Ok(choice as u64);
            }
            (self.value, self.range) = (choice, leftover);
        }
    }
}

/// The first number, and how many there are.
fn range(text: &[u8]) -> Result<(u64, u64)> {
    let number = |digits: &[u8]| digits.to_str().ok()?.parse::<u64>().ok();
    let parse = || {
        let (first, last) = text.split_once_str("-")?;
        let (first, last) = (number(first)?, number(last)?);
        Some((first, (u128::from(last) + 1).checked_sub(first.into())?.try_into().ok()?))
    };
    parse().ok_or_else(|| Error::new(format!("invalid input range: {}", quote::curly(text))))
}

/// A count that is too large to hold means all the lines.
fn head_count(text: &[u8]) -> Result<u64> {
    match size::split_number(text) {
        (digits @ [_, ..], []) => Ok(size::parse(digits).unwrap_or(u64::MAX)),
        _ => Err(Error::new(format!("invalid line count: {}", quote::curly(text)))),
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut rewrite = None;
    let written = shuffle(p, &args, &mut rewrite).await;
    Rewrite::end(rewrite, p, written).await.map(|()| Status::SUCCESS)
}

async fn shuffle(p: &mut Process, args: &Args, rewrite: &mut Option<Rewrite>) -> Result<()> {
    let (terminator, repeats) = (terminator(args), args.has("repeat"));
    let wanted =
        args.values("head-count").try_fold(u64::MAX, |least, text| head_count(text).map(|n| n.min(least)))?;
    if args.count("input-range") > 1 {
        return Err(Error::new("multiple -i options specified"));
    }
    let output = sole_value(args, "output", "multiple output files specified")?;
    let source = sole_value(args, "random-source", "multiple random sources specified")?;
    let numbers = args.value("input-range").map(range).transpose()?;
    let (mut charge, contents) = (p.meter().charge(), read(p, args, wanted).await?);
    let mut items: Vec<&[u8]> = match &contents {
        Some(text) => {
            charge.set((memchr::memchr_iter(terminator, text).count() + 1).saturating_mul(24))?;
            lines(text, terminator).collect()
        }
        None => args.operands.iter().map(Vec::as_slice).collect(),
    };
    let count = numbers.map_or(items.len() as u64, |(_, count)| count);
    let mut dice = Dice { source: None, pool: Vec::new(), value: 0, range: 1 };
    if let Some(name) = source {
        dice.source = Some((name, p.open_input(name).await.map_err(failure(name))?));
    }
    if let Some(name) = output {
        let inputs = if contents.is_some() { args.operands_or_stdin() } else { Vec::new() };
        *rewrite = Rewrite::redirect(p, name, &inputs).await.map_err(failure(name))?;
    }
    if repeats && count == 0 && wanted > 0 {
        return Err(Error::new("no lines to repeat"));
    }
    // Of a range, only what has moved is recorded, so that `-i 1-1000000000000 -n 3` is cheap.
    let (mut moved, mut moved_charge) = (BTreeMap::new(), p.meter().charge());
    for position in 0..if repeats { wanted } else { wanted.min(count) } {
        let index = if repeats {
            dice.below(p, count).await?
        } else if numbers.is_none() {
            items.swap(position as usize, (position + dice.below(p, count - position).await?) as usize);
            position
        } else {
            let other = position + dice.below(p, count - position).await?;
            let here = moved.remove(&position).unwrap_or(position);
            moved_charge.set(moved.len() * 32)?;
            if other == position { here } else { moved.insert(other, here).unwrap_or(other) }
        };
        match numbers {
            Some((first, _)) => p.out().extend((first + index).to_string().bytes()),
            None => p.out().extend_from_slice(items[index as usize]),
        }
        p.write(&[terminator]).await?;
    }
    Ok(())
}

/// The input, unless the options give the lines.
async fn read(p: &mut Process, args: &Args, wanted: u64) -> Result<Option<hermitsh_kernel::Contents>> {
    match (args.has("echo"), args.has("input-range")) {
        (true, true) => Err(Error::usage("cannot combine -e and -i options")),
        (true, false) => Ok(None),
        (false, true) => at_most(args, 0).map(|()| None),
        (false, false) if wanted == 0 => at_most(args, 1).map(|()| None),
        (false, false) => {
            at_most(args, 1)?;
            let name = args.operands_or_stdin()[0];
            p.read_file(name).await.map(Some).map_err(failure(name))
        }
    }
}
