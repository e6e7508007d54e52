//! `cmp`: compare two files byte by byte.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Input, Opt, Process, Result, Spec, Status};

use super::operand_error;
use crate::common::size;

pub const SPEC: Spec = Spec::new("cmp", "compare two files byte by byte")
    .operands("FILE1 [FILE2 [SKIP1 [SKIP2]]]")
    .version("cmp (GNU diffutils) 3.8")
    .advice("cmp: Try 'cmp --help' for more information.\n")
    .statuses(2, 2)
    .options(&[
        Opt::flag("bc", "print-bytes", "show the bytes that differ"),
        Opt::value("i", "ignore-initial", "SKIP[:SKIP2]", "skip this many bytes of each file"),
        Opt::flag("l", "verbose", "list every difference"),
        Opt::value("n", "bytes", "LIMIT", "compare at most LIMIT bytes"),
        Opt::flag("s", "quiet", "only set the status").aliases(&["silent"]),
    ]);

struct Side<'a> {
    name: &'a [u8],
    input: Input,
    /// How many bytes are to be compared, if that is known beforehand.
    length: Option<u64>,
}

impl<'a> Side<'a> {
    async fn open(p: &mut Process, name: &'a [u8], skip: u64, quiet: bool) -> Result<Self> {
        let opened = p.open_input(name).await;
        let input = opened.map_err(|errno| if quiet { Error::new("") } else { Error::about(name, errno) })?;
        let metadata = input.descriptor().metadata(p).await?;
        let metadata = p.fs().measured(&metadata).await.map_err(|errno| Error::about(name, errno))?;
        let length = metadata.is_file().then(|| metadata.size.saturating_sub(skip));
        let mut side = Self { name, input, length };
        let mut left = skip;
        while left > 0 && side.has_more(p).await? {
            let count = left.min(side.input.buffered().len() as u64);
            side.input.consume(count as usize);
            left -= count;
        }
        Ok(side)
    }

    async fn has_more(&mut self, p: &mut Process) -> Result<bool> {
        Ok(!self.input.at_end(p).await.map_err(|errno| Error::about(self.name, errno))?)
    }
}

fn amount(text: &[u8], option: &str) -> Result<u64> {
    size::parse_any_radix(text)
        .map_err(|_| Error::usage(format!("invalid --{option} value '{}'", text.as_bstr())))
}

fn skips(args: &Args) -> Result<[u64; 2]> {
    let mut skips = [0, 0];
    for text in args.values("ignore-initial") {
        let (first, second) = text.split_once_str(":").unwrap_or((text, text));
        skips =
            [amount(first, "ignore-initial")?.max(skips[0]), amount(second, "ignore-initial")?.max(skips[1])];
    }
    for (skip, text) in skips.iter_mut().zip(args.operands.iter().skip(2)) {
        *skip = amount(text, "ignore-initial")?.max(*skip);
    }
    Ok(skips)
}

/// A byte as `cat -v` shows it.
fn visible(byte: u8) -> String {
    match byte {
        128.. => format!("M-{}", visible(byte - 128)),
        ..32 | 127 => format!("^{}", char::from(byte ^ 64)),
        _ => char::from(byte).into(),
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let (quiet, list, show) = (args.has("quiet"), args.has("verbose"), args.has("print-bytes"));
    if quiet && list {
        return Err(Error::usage("options -l and -s are incompatible"));
    }
    if !(1..=4).contains(&args.operands.len()) {
        return Err(operand_error("cmp", &args.operands, 4));
    }
    let limit = args.value("bytes").map_or(Ok(u64::MAX), |text| amount(text, "bytes"))?;
    let (names, skips) =
        ([&args.operands[0][..], args.operands.get(1).map_or(b"-", |name| name)], skips(&args)?);
    let mut old = Side::open(p, names[0], skips[0], quiet).await?;
    if names[0] == names[1] && skips[0] == skips[1] {
        return Ok(Status::SUCCESS);
    }
    let mut new = Side::open(p, names[1], skips[1], quiet).await?;
    let longest = [old.length, new.length].into_iter().flatten().fold(limit.min(i64::MAX as u64), u64::min);
    let width = longest.to_string().len();
    let (mut position, mut newlines, mut at_line_start, mut status) = (0, 0, true, Status::SUCCESS);
    while position < limit {
        let more = (old.has_more(p).await?, new.has_more(p).await?);
        if more.0 != more.1 && !quiet {
            let place = match (position, list, at_line_start) {
                (0, ..) => "which is empty".into(),
                (_, true, _) => format!("after byte {position}"),
                (_, _, true) => format!("after byte {position}, line {newlines}"),
                _ => format!("after byte {position}, in line {}", newlines + 1),
            };
            // POSIX fixes this line, so it starts with `cmp` whatever name the command was run by.
            p.write_stderr(
                &[b"cmp: EOF on ", names[usize::from(more.0)], b" ", place.as_bytes(), b"\n"].concat(),
            )
            .await;
        }
        if more != (true, true) {
            return Ok(if more.0 == more.1 { status } else { Status::FAILURE });
        }
        let (left, right) = (old.input.buffered(), new.input.buffered());
        let count = (left.len().min(right.len()) as u64).min(limit - position) as usize;
        let (left, right) = (old.input.consume(count), new.input.consume(count));
        let differing = (0..if left == right { 0 } else { count }).filter(|&at| left[at] != right[at]);
        for at in differing {
            let (byte, a, b) = (position + at as u64 + 1, left[at], right[at]);
            status = Status::FAILURE;
            let text = match (list, show) {
                _ if quiet => return Ok(status),
                (true, true) => format!("{byte:width$} {a:3o} {:4} {b:3o} {}\n", visible(a), visible(b)),
                (true, false) => format!("{byte:width$} {a:3o} {b:3o}\n"),
                (false, _) => {
                    let line = newlines + 1 + memchr::memchr_iter(b'\n', &left[..at]).count() as u64;
                    let bytes = format!(" is {a:3o} {} {b:3o} {}", visible(a), visible(b));
                    // POSIX has its own word, for the C locale.
                    let unit = if show || p.is_utf8() { "byte" } else { "char" };
                    let text =
                        format!(" differ: {unit} {byte}, line {line}{}\n", if show { &bytes } else { "" });
                    p.write(&[names[0], b" ", names[1], text.as_bytes()].concat()).await?;
                    return Ok(status);
                }
            };
            p.write(text.as_bytes()).await?;
        }
        position += count as u64;
        newlines += memchr::memchr_iter(b'\n', left).count() as u64;
        at_line_start = left.ends_with(b"\n");
    }
    Ok(status)
}
