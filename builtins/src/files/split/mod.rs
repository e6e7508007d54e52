//! `split`: cut a file into pieces of a size, or into a number of pieces.

mod pieces;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Input, Opt, Process, Result, Spec, Status};
use hermitsh_text::quote;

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
    let separator = match args.value("t").unwrap_or(b"\n") {
        b"\\0" => 0,
        &[byte] => byte,
        b"" => return Err(Error::new("empty record separator")),
        other => return Err(Error::new(format!("multi-character separator {}", quote::curly(other)))),
    };
    let chunks = (way == "number").then(|| Chunks::parse(text)).transpose()?;
    let limit = if chunks.is_some() {
        0
    } else {
        positive(text, if way == "lines" { "number of lines" } else { "number of bytes" })?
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
    let mut splitter = Splitter { name, input, pieces, separator };
    match chunks {
        Some(chunks) => splitter.by_chunks(p, &chunks, args.has("e")).await?,
        None if way == "line-bytes" => splitter.by_fitting_lines(p, limit).await?,
        None => splitter.by_count(p, limit, way == "lines").await?,
    }
    Ok(Status::SUCCESS)
}

fn positive(text: &[u8], what: &str) -> Result<u64> {
    match size::argument(text, what)? {
        0 => {
            Err(Error::new(format!("invalid {what}: {}: Numerical result out of range", quote::curly(text))))
        }
        number => Ok(number),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cut {
    Bytes,
    Lines,
    RoundRobin,
}

struct Chunks {
    cut: Cut,
    count: u64,
    /// The one to print, from 1.
    only: Option<u64>,
}

impl Chunks {
    fn parse(text: &[u8]) -> Result<Self> {
        let (cut, text) = match text {
            [b'l', b'/', rest @ ..] => (Cut::Lines, rest),
            [b'r', b'/', rest @ ..] => (Cut::RoundRobin, rest),
            _ => (Cut::Bytes, text),
        };
        let (only, count) =
            text.split_once_str("/").map_or((None, text), |(only, count)| (Some(only), count));
        let count = positive(count, "number of chunks")?;
        let only = only.map(|text| match positive(text, "chunk number")? {
            number if number > count => Err(Error::new(format!(
                "invalid chunk number: {}: Numerical result out of range",
                quote::curly(text)
            ))),
            number => Ok(number),
        });
        Ok(Self { cut, count, only: only.transpose()? })
    }
}

struct Splitter<'a> {
    name: &'a [u8],
    input: Input,
    pieces: Pieces<'a>,
    separator: u8,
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
            for part in line.chunks(limit) {
                if part.len() > limit - used {
                    self.pieces.close(p).await?;
                    used = 0;
                }
                self.pieces.write(p, part).await?;
                used += part.len();
            }
        }
        self.pieces.close(p).await
    }

    async fn by_chunks(mut self, p: &mut Process, chunks: &Chunks, elides_empty: bool) -> Result<()> {
        let contents = self.input.read_to_end(p).await.map_err(about(self.name))?;
        let (length, count, mut start) =
            (contents.len(), usize::try_from(chunks.count).unwrap_or(usize::MAX), 0);
        for number in 1..=count {
            p.work(if chunks.cut == Cut::RoundRobin { 1 + length / 16 } else { 1 }).await;
            let even = if number == count {
                length
            } else {
                (length / count).max(1).saturating_mul(number).min(length)
            };
            let end = match chunks.cut {
                Cut::Lines if even > start => {
                    contents[even - 1..].find_byte(self.separator).map_or(length, |rest| even + rest)
                }
                _ => even.max(start),
            };
            let mut parts: Box<dyn Iterator<Item = &[u8]> + Send> = match chunks.cut {
                Cut::RoundRobin => Box::new(
                    contents.split_inclusive(|&byte| byte == self.separator).skip(number - 1).step_by(count),
                ),
                _ => Box::new([&contents[start..end]].into_iter()),
            };
            start = end;
            if chunks.only.is_none() && !elides_empty {
                self.pieces.open(p).await?;
            }
            while let Some(part) =
                parts.next().filter(|_| chunks.only.is_none_or(|only| only == number as u64))
            {
                if chunks.only.is_some() { p.write(part).await? } else { self.pieces.write(p, part).await? }
            }
            self.pieces.close(p).await?;
        }
        Ok(())
    }
}
