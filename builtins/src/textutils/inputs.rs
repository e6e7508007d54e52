//! What most filters do with their operands: read each in turn, report those that fail, and go on.

use std::fmt::Display;
use std::io::SeekFrom;
use std::ops::RangeInclusive;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Input, Opt, Process, Result, Status};

pub const ZERO_TERMINATED: Opt = Opt::flag("z", "zero-terminated", "lines end in NUL, not newline");

/// What ends a line, for a command with [`ZERO_TERMINATED`].
pub fn terminator(args: &Args) -> u8 {
    if args.has("zero-terminated") { 0 } else { b'\n' }
}

/// The lines of a block, without their terminators.
pub fn lines(mut block: &[u8], terminator: u8) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let rest = Some(block).filter(|rest| !rest.is_empty())?;
        let end = memchr::memchr(terminator, rest).unwrap_or(rest.len());
        block = rest.get(end + 1..).unwrap_or_default();
        Some(&rest[..end])
    })
}

pub fn without_terminator(line: &[u8], terminator: u8) -> &[u8] {
    line.strip_suffix(&[terminator]).unwrap_or(line)
}

/// The error `NAME: reason` for a file, which ends the command.
pub fn failure<E: Display>(name: &[u8]) -> impl Fn(E) -> Error + Copy {
    move |reason| Error::about(quote::if_needed(name), reason)
}

/// Fails if there are more than `most` operands.
pub fn at_most(args: &Args, most: usize) -> Result<()> {
    args.operands
        .get(most)
        .map_or(Ok(()), |extra| Err(Error::usage(format!("extra operand {}", quote::curly(extra)))))
}

/// The value of an option that may be repeated, but only with the same value. `complaint` is the error otherwise.
pub fn sole_value<'a>(args: &'a Args, option: &str, complaint: &str) -> Result<Option<&'a [u8]>> {
    let last = args.value(option);
    if args.values(option).all(|value| Some(value) == last) { Ok(last) } else { Err(Error::new(complaint)) }
}

pub fn exactly_two(args: &Args) -> Result<[&[u8]; 2]> {
    at_most(args, 2)?;
    match &args.operands[..] {
        [first, second] => Ok([first, second]),
        [only] => Err(Error::usage(format!("missing operand after {}", quote::curly(only)))),
        _ => Err(Error::usage("missing operand")),
    }
}

pub const STDIN_LISTS_ITSELF: &str = "when reading file names from stdin, no file name of '-' allowed";

/// The operands, or with `--files0-from` the names in that file.
///
/// `unreadable` words the failure to read that list, as when it is a directory.
pub async fn listed_names(
    p: &mut Process,
    args: &Args,
    unreadable: fn(&[u8], Errno) -> Error,
) -> Result<(Vec<Vec<u8>>, hermitsh_kernel::Charge)> {
    let mut charge = p.meter().charge();
    let Some(list) = args.value("files0-from") else {
        return Ok((args.operands_or_stdin().into_iter().map(<[u8]>::to_vec).collect(), charge));
    };
    if let Some(extra) = args.operands.first() {
        let extra = quote::always(extra);
        return Err(Error::usage(format!(
            "extra operand {extra}\nfile operands cannot be combined with --files0-from"
        )));
    }
    let mut input = p.open_input(list).await.map_err(|errno| match errno {
        Errno::EISDIR => unreadable(list, errno),
        _ => Error::about(format!("cannot open {} for reading", quote::always(list)), errno),
    })?;
    let mut names = Vec::new();
    while let Some(name) = input.next_record(p, 0).await.map_err(|errno| unreadable(list, errno))? {
        charge.grow(name.len() + 64)?;
        names.push(without_terminator(name, 0).to_vec());
    }
    Ok((names, charge))
}

pub struct Inputs<'a> {
    names: std::vec::IntoIter<&'a [u8]>,
    name: &'a [u8],
    input: Option<Input>,
    /// How the command names a file that does not open.
    unopened: fn(&[u8]) -> String,
    pub status: Status,
}

impl<'a> Inputs<'a> {
    pub fn new(args: &'a Args) -> Self {
        Self::of(args.operands_or_stdin())
    }

    pub fn of(names: Vec<&'a [u8]>) -> Self {
        Self {
            names: names.into_iter(),
            name: b"",
            input: None,
            unopened: quote::if_needed,
            status: Status::SUCCESS,
        }
    }

    pub fn unopened(self, unopened: fn(&[u8]) -> String) -> Self {
        Self { unopened, ..self }
    }

    /// Moves to the next file that opens, and gives its name.
    pub async fn next_file(&mut self, p: &mut Process) -> Option<&'a [u8]> {
        self.input = None;
        while self.input.is_none() {
            self.name = self.names.next()?;
            match p.open_input(self.name).await {
                Ok(input) => self.input = Some(input),
                Err(errno) => self.status = p.complain((self.unopened)(self.name), errno).await,
            }
        }
        Some(self.name)
    }

    pub fn current(&mut self) -> Option<&mut Input> {
        self.input.as_mut()
    }

    /// Some whole lines of the current file.
    pub async fn records(&mut self, p: &mut Process, terminator: u8) -> Option<&[u8]> {
        let outcome = self.input.as_mut()?.next_records(p, terminator).await;
        reported(p, outcome, self.name, &mut self.status).await?
    }

    /// Some bytes of the current file.
    pub async fn chunk(&mut self, p: &mut Process) -> Option<&[u8]> {
        let outcome = self.input.as_mut()?.next_chunk(p).await;
        reported(p, outcome, self.name, &mut self.status).await?
    }

    /// Moves on to a file that has bytes left, if the current one has none.
    pub async fn with_bytes(&mut self, p: &mut Process) -> Option<&mut Input> {
        loop {
            if let Some(input) = &mut self.input {
                let outcome = input.at_end(p).await;
                if reported(p, outcome, self.name, &mut self.status).await == Some(false) {
                    return self.input.as_mut();
                }
            }
            self.next_file(p).await?;
        }
    }

    /// Some whole lines of whichever file has any.
    pub async fn any_records(&mut self, p: &mut Process, terminator: u8) -> Option<&[u8]> {
        self.with_bytes(p).await?;
        self.records(p, terminator).await
    }

    pub async fn any_chunk(&mut self, p: &mut Process) -> Option<&[u8]> {
        Some(self.with_bytes(p).await?.consume(usize::MAX))
    }

    /// Replaces `block` by the next `size` bytes of all the files together, or by what is left.
    pub async fn block(&mut self, p: &mut Process, size: usize, block: &mut Vec<u8>) {
        block.clear();
        while block.len() < size
            && let Some(input) = self.with_bytes(p).await
        {
            block.extend_from_slice(input.consume(size - block.len()));
        }
    }

    /// Skips `count` bytes of all the files together, and says how many there were.
    pub async fn skip(&mut self, p: &mut Process, count: u64) -> u64 {
        let mut left = count;
        while left > 0
            && let Some(input) = self.with_bytes(p).await
        {
            left -= leap(p, input, left).await;
            left -= input.consume(clamp(left)).len() as u64;
        }
        count - left
    }
}

/// Seeks over at most `count` bytes, if the input is a long file, and gives the distance.
///
/// The file's end is left to be read, since the files of a host's `/sys` overstate their sizes.
pub async fn leap(p: &Process, input: &mut Input, count: u64) -> u64 {
    const MARGIN: u64 = 64 << 10;
    let last = input.descriptor().length(p).await.unwrap_or(0).saturating_sub(MARGIN);
    if last == 0 {
        return 0;
    }
    let Ok(start) = input.descriptor().seek(p, SeekFrom::Current(0)).await else { return 0 };
    let start = start.saturating_sub(input.buffered().len() as u64);
    match last.saturating_sub(start).min(count) {
        0 => 0,
        distance => input.seek(p, SeekFrom::Start(start + distance)).await.map_or(0, |_| distance),
    }
}

async fn reported<T>(
    p: &mut Process,
    outcome: Result<T, Errno>,
    name: &[u8],
    status: &mut Status,
) -> Option<T> {
    if let Err(errno) = outcome {
        *status = p.complain(quote::if_needed(name), errno).await;
    }
    outcome.ok()
}

/// A count as a length in memory, which it may exceed.
pub fn clamp(count: u64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

/// An option's value as a number within `range`, failing in coreutils' words.
pub fn bounded(args: &Args, option: &str, what: &str, range: RangeInclusive<i64>) -> Result<Option<i64>> {
    // The last use counts, but each must be valid.
    args.values(option).try_fold(None, |_, text| {
        let reason = match text.to_str().ok().and_then(|text| text.parse::<i128>().ok()).map(i64::try_from) {
            Some(Ok(number)) if range.contains(&number) => return Ok(Some(number)),
            Some(Ok(number)) if number < 0 && *range.start() >= 0 => "",
            Some(Ok(number)) if i32::try_from(number).is_ok() => ": Numerical result out of range",
            Some(_) => ": Value too large for defined data type",
            None => "",
        };
        Err(Error::new(format!("invalid {what}: {}{reason}", quote::curly(text))))
    })
}
