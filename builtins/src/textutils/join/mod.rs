//! `join`: pair the lines of two sorted files by a field.

mod layout;

use std::cmp::Ordering;

use hermitsh_kernel::{Args, Charge, Error, Input, Metering, Opt, Process, Result, Spec, Status};

use self::layout::{Layout, Line, field_number};
use super::comm::OrderCheck;
use super::inputs::{ZERO_TERMINATED, exactly_two, failure, without_terminator};

pub const SPEC: Spec =
    Spec::new("join", "join the lines of two sorted files on a field").operands("FILE1 FILE2").options(&[
        Opt::value("a", "", "FILENUM", "also print the lines of file 1 or 2 that have no partner"),
        Opt::value("e", "", "STRING", "print STRING for a field that is missing"),
        Opt::flag("i", "ignore-case", "ignore case when comparing"),
        Opt::value("j", "", "FIELD", "the same as -1 FIELD -2 FIELD"),
        Opt::value("o", "", "FORMAT", "print these fields: FILENUM.FIELD or 0, joined by commas; or auto"),
        Opt::value("t", "", "CHAR", "separate fields by CHAR"),
        Opt::value("v", "", "FILENUM", "like -a, but without the joined lines"),
        Opt::value("1", "", "FIELD", "join on this field of FILE1"),
        Opt::value("2", "", "FIELD", "join on this field of FILE2"),
        Opt::flag("", "check-order", "fail at a line that is out of order"),
        Opt::flag("", "nocheck-order", "do not look for lines that are out of order"),
        Opt::flag("", "header", "join the first lines whatever their keys"),
        ZERO_TERMINATED,
    ]);

struct Side<'a> {
    name: &'a [u8],
    input: Input,
    /// The next line to be dealt with.
    line: Option<Line>,
    number: u64,
    prints_unpaired: bool,
    has_warned: bool,
}

struct Joiner<'a> {
    sides: [Side<'a>; 2],
    layout: Layout,
    check: OrderCheck,
    seen_unpaired: bool,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let layout = Layout::from_args(&args)?;
    let mut unpaired = [false; 2];
    for file in args.values("a").chain(args.values("v")) {
        unpaired[field_number(file, 2)?] = true;
    }
    let names = exactly_two(&args)?;
    if names == [b"-", b"-"] {
        return Err(Error::new("both files cannot be standard input"));
    }
    let sides = [Side::open(p, names[0], unpaired[0]).await?, Side::open(p, names[1], unpaired[1]).await?];
    let mut joiner = Joiner { sides, layout, check: OrderCheck::from_args(&args), seen_unpaired: false };
    joiner.start(p, args.has("header")).await?;
    joiner.merge(p, !args.has("v")).await?;
    if joiner.sides.iter().any(|side| side.has_warned) {
        return Err(Error::new("input is not in sorted order"));
    }
    Ok(Status::SUCCESS)
}

impl<'a> Side<'a> {
    async fn open(p: &Process, name: &'a [u8], prints_unpaired: bool) -> Result<Self> {
        let input = p.open_input(name).await.map_err(failure(name))?;
        Ok(Self { name, input, line: None, number: 0, prints_unpaired, has_warned: false })
    }
}

impl Joiner<'_> {
    async fn start(&mut self, p: &mut Process, has_header: bool) -> Result<()> {
        for file in 0..2 {
            self.advance(p, file).await?;
        }
        if let Some(counts) = &mut self.layout.field_counts {
            *counts =
                self.sides.each_ref().map(|side| side.line.as_ref().map_or(0, |line| line.fields.len()));
        }
        if has_header && self.sides.iter().any(|side| side.line.is_some()) {
            let headers = self.sides.each_mut().map(|side| side.line.take());
            self.layout.print(p, headers.each_ref().map(Option::as_ref))?;
            for file in 0..2 {
                self.advance(p, file).await?;
            }
        }
        Ok(())
    }

    /// Reads a file's next line, and gives the one before it.
    async fn advance(&mut self, p: &mut Process, file: usize) -> Result<Option<Line>> {
        let (side, layout) = (&mut self.sides[file], &self.layout);
        let previous = side.line.take();
        let Some(text) = side.input.next_record(p, layout.terminator).await.map_err(failure(side.name))?
        else {
            return Ok(previous);
        };
        let text = without_terminator(text, layout.terminator);
        if text.len() > 1 << 16 {
            p.meter().admit(text.len().saturating_add(layout.split(text).count().saturating_mul(32)))?;
        }
        let line = side.line.insert(Line { text: text.to_vec(), fields: layout.split(text).collect() });
        side.number += 1;
        if !side.has_warned
            && self.check.applies(self.seen_unpaired)
            && previous
                .as_ref()
                .is_some_and(|previous| layout.compare((file, previous), (file, line)).is_gt())
        {
            let message = [side.name, format!(":{}: is not sorted: ", side.number).as_bytes(), text].concat();
            if self.check == OrderCheck::Fatal {
                return Err(Error::new(message));
            }
            side.has_warned = true;
            p.warn(message).await;
        }
        Ok(previous)
    }

    async fn merge(&mut self, p: &mut Process, prints_pairs: bool) -> Result<()> {
        while let [Some(first), Some(second)] = self.sides.each_ref().map(|side| side.line.as_ref()) {
            match self.layout.compare((0, first), (1, second)) {
                Ordering::Equal => self.pair(p, prints_pairs).await?,
                order => {
                    self.pass(p, usize::from(order.is_gt())).await?;
                    self.seen_unpaired = true;
                }
            }
        }
        for file in 0..2 {
            let reads_on = self.sides[file].prints_unpaired || self.check != OrderCheck::Never;
            while reads_on && self.sides[file].line.is_some() {
                self.pass(p, file).await?;
            }
        }
        Ok(())
    }

    /// Moves past a line that has no partner.
    async fn pass(&mut self, p: &mut Process, file: usize) -> Result<()> {
        if self.sides[file].prints_unpaired {
            self.layout
                .print(p, [0, 1].map(|index| self.sides[index].line.as_ref().filter(|_| index == file)))?;
            p.drain().await?;
        }
        self.advance(p, file).await.map(drop)
    }

    async fn pair(&mut self, p: &mut Process, prints: bool) -> Result<()> {
        let mut charge = p.meter().charge();
        let groups = [self.group(p, 0, &mut charge).await?, self.group(p, 1, &mut charge).await?];
        for first in groups[0].iter().filter(|_| prints) {
            for second in &groups[1] {
                self.layout.print(p, [Some(first), Some(second)])?;
                p.drain().await?;
            }
        }
        Ok(())
    }

    /// Takes the lines of a file that have the key of its next one.
    async fn group(&mut self, p: &mut Process, file: usize, charge: &mut Charge) -> Result<Vec<Line>> {
        let mut group = Vec::new();
        while let Some(line) = self.advance(p, file).await? {
            charge.grow(128 + line.text.len() + size_of_val(&line.fields[..]))?;
            let next = self.sides[file].line.as_ref();
            let continues = next.is_some_and(|next| self.layout.compare((file, &line), (file, next)).is_eq());
            group.push(line);
            if !continues {
                break;
            }
        }
        Ok(group)
    }
}
