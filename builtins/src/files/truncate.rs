//! `truncate`: shrink or extend files.

use hermitsh_kernel::{Args, Errno, Error, OpenOptions, Opt, Process, Result, Spec, Status};
use hermitsh_text::quote;

use super::report::{Tally, failed, operands};
use crate::common::size;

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

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if args.count("s") > 1 {
        return Err(Error::unsupported("more than one --size"));
    }
    let (operator, text) = match args.value("s").map(<[u8]>::trim_ascii_start) {
        None if args.has("r") => (b'+', &b"0"[..]),
        None => return Err(Error::usage("you must specify either ‘--size’ or ‘--reference’")),
        Some([operator @ (b'+' | b'-' | b'<' | b'>' | b'/' | b'%'), text @ ..]) => (*operator, text),
        Some(_) if args.has("r") => {
            return Err(Error::usage("you must specify a relative ‘--size’ with ‘--reference’"));
        }
        Some(text) => (b'=', text),
    };
    let invalid = |_| Error::new(format!("Invalid number: {}", quote::curly(text)));
    let amount = size::parse(text).map_err(invalid)?.saturating_mul(if args.has("o") { 4096 } else { 1 });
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
            let file = match p
                .open(name, OpenOptions { create: !args.has("c"), truncate: false, ..OpenOptions::WRITE })
                .await
            {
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
