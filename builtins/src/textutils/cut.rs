//! `cut`: select bytes or fields of each line.

use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status, Stop};

use super::emit::append;
use super::inputs::{Inputs, ZERO_TERMINATED, lines, terminator, without_terminator};
use super::ranges::{Ranges, Unit};

pub const SPEC: Spec = Spec::new("cut", "print parts of each line")
    .operands("[FILE]...")
    .options(&[
        Opt::value("b", "bytes", "LIST", "select these bytes"),
        Opt::value("c", "characters", "LIST", "the same as -b, as in GNU cut"),
        Opt::value("d", "delimiter", "DELIM", "split fields at this byte, not at tabs"),
        Opt::value("f", "fields", "LIST", "select these fields"),
        Opt::flag("n", "", "do not split characters, which are bytes here"),
        Opt::flag("", "complement", "select what is not listed"),
        Opt::flag("s", "only-delimited", "leave out lines without a delimiter"),
        Opt::value("", "output-delimiter", "STRING", "join what is selected with STRING"),
        ZERO_TERMINATED,
    ])
    .notes("LIST is made of N, N-, N-M and -M, joined by commas and counted from 1.");

struct Cutter {
    ranges: Ranges,
    /// `None` when bytes are selected.
    delimiter: Option<u8>,
    joiner: Vec<u8>,
    only_delimited: bool,
    terminator: u8,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let cutter = Cutter::from_args(&args)?;
    let mut inputs = Inputs::new(&args);
    if cutter.delimiter == Some(cutter.terminator) {
        // Then lines are the fields of one long line.
        while inputs.next_file(p).await.is_some() {
            let (mut whole, mut charge) = (Vec::new(), p.meter().charge());
            while let Some(chunk) = inputs.chunk(p).await {
                charge.grow(chunk.len())?;
                whole.extend_from_slice(chunk);
            }
            if !whole.is_empty() {
                let is_delimited = whole.contains(&cutter.terminator);
                cutter.fields(
                    p,
                    without_terminator(&whole, cutter.terminator),
                    cutter.terminator,
                    is_delimited,
                )?;
            }
        }
    }
    while let Some(block) = inputs.any_records(p, cutter.terminator).await {
        for line in lines(block, cutter.terminator) {
            match cutter.delimiter {
                Some(delimiter) => cutter.fields(p, line, delimiter, false)?,
                None => cutter.bytes(p, line)?,
            }
        }
        p.drain().await?;
    }
    Ok(inputs.status)
}

impl Cutter {
    fn from_args(args: &Args) -> Result<Self> {
        let mut lists =
            args.options.iter().filter(|given| matches!(given.key, "bytes" | "characters" | "fields"));
        let list = lists.next();
        let delimiter = match args.value("delimiter") {
            _ if lists.next().is_some() => return Err(Error::usage("only one list may be specified")),
            Some([_, _, ..]) => return Err(Error::usage("the delimiter must be a single character")),
            text => text.map(|text| text.first().copied().unwrap_or(0)),
        };
        let list =
            list.ok_or_else(|| Error::usage("you must specify a list of bytes, characters, or fields"))?;
        let (unit, delimiter) = match delimiter {
            _ if list.key == "fields" => (Unit::Fields, delimiter.or(Some(b'\t'))),
            Some(_) => {
                return Err(Error::usage(
                    "an input delimiter may be specified only when operating on fields",
                ));
            }
            None if args.has("only-delimited") => {
                return Err(Error::usage(
                    "suppressing non-delimited lines makes sense\n\tonly when operating on fields",
                ));
            }
            None => (Unit::Bytes, None),
        };
        let ranges = Ranges::parse(list.bytes(), unit).map_err(Error::usage)?;
        Ok(Self {
            ranges: if args.has("complement") { ranges.complement() } else { ranges },
            delimiter,
            joiner: match args.value("output-delimiter") {
                Some([]) => vec![0],
                Some(joiner) => joiner.to_vec(),
                None => delimiter.into_iter().collect(),
            },
            only_delimited: args.has("only-delimited"),
            terminator: terminator(args),
        })
    }

    fn bytes(&self, p: &mut Process, line: &[u8]) -> Result<(), Stop> {
        for (index, range) in self.ranges.0.iter().take_while(|range| range.start < line.len()).enumerate() {
            if index > 0 {
                append(p, &self.joiner)?;
            }
            append(p, &line[range.start..range.end.min(line.len())])?;
        }
        append(p, &[self.terminator])
    }

    fn fields(&self, p: &mut Process, line: &[u8], delimiter: u8, is_delimited: bool) -> Result<(), Stop> {
        let mut ends = memchr::memchr_iter(delimiter, line).chain([line.len()]).enumerate().peekable();
        if !is_delimited && ends.peek() == Some(&(0, line.len())) {
            return if self.only_delimited {
                Ok(())
            } else {
                append(p, line).and(append(p, &[self.terminator]))
            };
        }
        let (mut start, mut has_printed) = (0, false);
        for range in &self.ranges.0 {
            if start > line.len() {
                break;
            }
            for (field, end) in ends.by_ref() {
                if field >= range.start {
                    if std::mem::replace(&mut has_printed, true) {
                        append(p, &self.joiner)?;
                    }
                    append(p, &line[start..end])?;
                }
                start = end + 1;
                if field + 1 == range.end {
                    break;
                }
            }
        }
        append(p, &[self.terminator])
    }
}
