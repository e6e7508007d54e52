//! `split`: cut a file into pieces of a size, or into a number of pieces.

mod chunks;
mod pieces;

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Input, Opt, Process, Result, Spec, Status};

use self::chunks::Chunks;
use self::pieces::Pieces;
use super::report::{about, extra_operand};
use crate::common::size;

pub const SPEC: Spec = Spec::new("split", "cut a file into pieces named xaa, xab and so on")
    .operands("[FILE [PREFIX]]")
    .options(&[
        Opt::value("l", "lines", "NUMBER", "put NUMBER lines in each (default 1000)"),
        Opt::value("b", "bytes", "SIZE", "put SIZE bytes in each"),
        Opt::value("C", "line-bytes", "SIZE", "put in each the whole lines that fit in SIZE bytes"),
        Opt::value(
            "n",
            "number",
            "CHUNKS",
            "make N pieces: N, l/N (whole lines) or r/N (dealt in turn); K/N prints one",
        ),
        Opt::value("t", "separator", "SEP", "end lines with SEP"),
        Opt::value("a", "suffix-length", "N", "use suffixes of N characters"),
        Opt::flag("d", "", "use decimal suffixes"),
        Opt::optional("", "numeric-suffixes", "FROM", "the same, starting at FROM"),
        Opt::flag("x", "", "use hexadecimal suffixes"),
        Opt::optional("", "hex-suffixes", "FROM", "the same, starting at FROM"),
        Opt::value("", "additional-suffix", "SUFFIX", "end each name with SUFFIX"),
        Opt::flag("e", "elide-empty-files", "make no empty pieces with -n"),
        Opt::value("", "filter", "COMMAND", "pipe each piece to COMMAND, with its name in $FILE"),
        Opt::flag("u", "unbuffered", "with -n r/N, pass each line on at once"),
        Opt::flag("", "verbose", "name each piece"),
    ])
    .rewrite(|words| {
        if let Some(word) = words.first_mut().filter(|word| matches!(&word[..], [b'-', b'0'..=b'9', ..])) {
            word.insert(1, b'l');
        }
    });

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if let Some(extra) = args.operands.get(2) {
        return Err(extra_operand(extra));
    }
    let mut ways =
        args.options.iter().filter(|given| matches!(given.key, "lines" | "bytes" | "line-bytes" | "number"));
    let (way, text) = ways.next().map_or(("lines", &b"1000"[..]), |given| (given.key, given.bytes()));
    if ways.next().is_some() {
        return Err(Error::usage("cannot split in more than one way"));
    }
    if args.values("t").any(|separator| Some(separator) != args.value("t")) {
        return Err(Error::new("multiple separator characters specified"));
    }
    let separator = match args.value("t").unwrap_or(b"\n") {
        b"\\0" => 0,
        &[byte] => byte,
        b"" => return Err(Error::new("empty record separator")),
        other => return Err(Error::new(format!("multi-character separator {}", quote::curly(other)))),
    };
    let chunks = (way == "number").then(|| Chunks::parse(text)).transpose()?;
    if args.has("filter") && chunks.as_ref().is_some_and(|chunks| chunks.only.is_some()) {
        return Err(Error::usage("--filter does not process a chunk extracted to stdout"));
    }
    let limit = match way {
        "number" => 0,
        "lines" => plain_number(text, "number of lines")?,
        _ => positive(text, "number of bytes")?,
    };
    let name = args.operands_or_stdin()[0];
    let input = p
        .open_input(name)
        .await
        .map_err(|errno| Error::about(format!("cannot open {} for reading", quote::always(name)), errno))?;
    let pieces = Pieces::new(
        &args,
        chunks.as_ref().map(|chunks| chunks.count),
        input.descriptor().metadata(p).await?,
    )?;
    let mut splitter = Splitter { name, input, pieces, separator, is_unbuffered: args.has("u") };
    match chunks {
        Some(chunks) => splitter.by_chunks(p, &chunks, args.has("e")).await?,
        None if way == "line-bytes" => splitter.by_fitting_lines(p, limit).await?,
        None => splitter.by_count(p, limit, way == "lines").await?,
    }
    Ok(Status::SUCCESS)
}

/// A positive number without a multiplier.
fn plain_number(text: &[u8], what: &str) -> Result<u64> {
    match size::split_number(text) {
        (_, []) => positive(text, what),
        _ => Err(Error::new(format!("invalid {what}: {}", quote::curly(text)))),
    }
}

fn positive(text: &[u8], what: &str) -> Result<u64> {
    match size::argument(text, what)? {
        0 => {
            Err(Error::new(format!("invalid {what}: {}: Numerical result out of range", quote::curly(text))))
        }
        number => Ok(number),
    }
}

struct Splitter<'a> {
    name: &'a [u8],
    input: Input,
    pieces: Pieces<'a>,
    separator: u8,
    is_unbuffered: bool,
}

impl Splitter<'_> {
    /// Puts `limit` lines or bytes in each piece.
    async fn by_count(&mut self, p: &mut Process, limit: u64, counts_lines: bool) -> Result<()> {
        let mut room = limit;
        while let Some(mut chunk) = self.input.next_chunk(p).await.map_err(about(self.name))? {
            while !chunk.is_empty() {
                let most = usize::try_from(room).unwrap_or(usize::MAX);
                let (used, end) = match counts_lines
                    .then(|| memchr::memchr_iter(self.separator, chunk).take(most).enumerate().last())
                {
                    Some(Some((index, position))) if index + 1 == most => (most, position + 1),
                    Some(last) => (last.map_or(0, |(index, _)| index + 1), chunk.len()),
                    None => (most.min(chunk.len()), most.min(chunk.len())),
                };
                self.pieces.write(p, &chunk[..end]).await?;
                (chunk, room) = (&chunk[end..], room - used as u64);
                if room == 0 {
                    self.pieces.close(p).await?;
                    room = limit;
                }
            }
        }
        self.pieces.close(p).await
    }

    async fn by_fitting_lines(&mut self, p: &mut Process, limit: u64) -> Result<()> {
        let (limit, mut used) = (usize::try_from(limit).unwrap_or(usize::MAX), 0);
        while let Some(line) = self.input.next_record(p, self.separator).await.map_err(about(self.name))? {
            // A last line without its separator needs room for one all the same.
            let spare = usize::from(line.last() != Some(&self.separator));
            for part in line.chunks(limit) {
                if part.len() + spare > limit - used {
                    self.pieces.close(p).await?;
                    used = 0;
                }
                self.pieces.write(p, part).await?;
                used += part.len();
            }
        }
        self.pieces.close(p).await
    }
}
