//! `truncate`: shrink or extend files.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Kind, OpenOptions, Opt, Process, Result, Spec, Status};

use super::report::{Tally, failed, operands};
use crate::common::size::{self, BadSize};

pub const SPEC: Spec = Spec::new("truncate", "set the lengths of files").operands("FILE...").options(&[
    Opt::value(
        "s",
        "size",
        "SIZE",
        "the length; a prefix of + - < > / or % extends, reduces, caps, floors or rounds",
    ),
    Opt::value("r", "reference", "FILE", "start from the length of FILE"),
    Opt::flag("c", "no-create", "make no files"),
    Opt::flag("o", "io-blocks", "count SIZE in blocks of 4096 bytes"),
]);

const OPERATORS: &[u8] = b"+-<>/%";

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    // Only one use of --size may be relative.
    let is_relative =
        |text: &[u8]| text.trim_ascii_start().first().is_some_and(|byte| OPERATORS.contains(byte));
    if args.count("s") > 1 && args.values("s").any(is_relative) {
        return Err(Error::unsupported("more than one --size, of which one is relative"));
    }
    let (operator, text) = match args.value("s").map(<[u8]>::trim_ascii_start) {
        None if args.has("r") && args.has("o") => {
            return Err(Error::usage("‘--io-blocks’ was specified but ‘--size’ was not"));
        }
        None if args.has("r") => (b'+', &b"0"[..]),
        None => return Err(Error::usage("you must specify either ‘--size’ or ‘--reference’")),
        Some([operator, text @ ..]) if OPERATORS.contains(operator) => (*operator, text.trim_ascii_start()),
        Some(_) if args.has("r") => {
            return Err(Error::usage("you must specify a relative ‘--size’ with ‘--reference’"));
        }
        Some(text) => (b'=', text),
    };
    if !matches!(operator, b'+' | b'-') && matches!(text, [b'+' | b'-', ..]) {
        return Err(Error::usage("multiple relative modifiers specified"));
    }
    let given =
        args.value("s").filter(|_| matches!(operator, b'+' | b'-')).unwrap_or(text).trim_ascii_start();
    let invalid = |reason| Error::new(format!("Invalid number: {}{reason}", quote::curly(given)));
    let amount = match size::parse(&size::capitalize(text, b"gt")) {
        _ if text.ends_with(b"b") || text.starts_with(b"+") => return Err(invalid("")),
        Ok(amount) if i64::try_from(amount).is_ok() => {
            amount.saturating_mul(if args.has("o") { 4096 } else { 1 })
        }
        Err(BadSize::Malformed) => return Err(invalid("")),
        _ => return Err(invalid(": Value too large for defined data type")),
    };
    if amount == 0 && matches!(operator, b'/' | b'%') {
        return Err(Error::new("division by zero"));
    }
    let length_after = |length: u64| match operator {
        b'+' => length.saturating_add(amount),
        b'-' => length.saturating_sub(amount),
        b'<' => length.min(amount),
        b'>' => length.max(amount),
        b'/' => length / amount * amount,
        b'%' => length.div_ceil(amount).saturating_mul(amount),
        _ => amount,
    };
    let reference = match args.value("r") {
        Some(name) => Some(p.stat(name).await.map_err(failed("cannot stat", name))?),
        None => None,
    };
    let mut tally = Tally::default();
    for name in operands(&args, "file operand")? {
        let outcome = async {
            let options = OpenOptions { create: !args.has("c"), truncate: false, ..OpenOptions::WRITE };
            // Opening a named pipe would wait for a reader.
            let is_fifo = p.stat(name).await.is_ok_and(|found| found.kind == Kind::Fifo);
            let opened = if is_fifo { Err(Errno::ENXIO) } else { p.open(name, options).await };
            let file = match opened {
                Err(Errno::ENOENT) if args.has("c") => return Ok(()),
                opened => opened.map_err(|errno| {
                    Error::about(format!("cannot open {} for writing", quote::always(name)), errno)
                })?,
            };
            let length = length_after(match &reference {
                _ if operator == b'=' => 0,
                Some(reference) => p.fs().exact_size(reference).await?,
                None => file.length(p).await?,
            });
            let cut = file.set_len(p, length).await;
            cut.map_err(|errno| {
                Error::about(format!("failed to truncate {} at {length} bytes", quote::always(name)), errno)
            })
        }
        .await;
        tally.note(p, outcome).await?;
    }
    Ok(tally.status())
}
