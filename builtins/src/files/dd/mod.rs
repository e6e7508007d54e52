//! `dd`: copy blocks.

mod config;
mod convert;
mod totals;

use std::io::SeekFrom;
use std::time::Duration;

use hermitsh_engines::quote;
use hermitsh_kernel::{
    Args, Descriptor, Disposition, Errno, Error, OpenOptions, Process, Result, Signal, Spec, Status,
};

use self::config::Config;
use self::convert::Converter;
use self::totals::Totals;
use super::report::failed;

pub const SPEC: Spec = Spec::new("dd", "copy a file in blocks").operands("[KEY=VALUE]...").notes(
    "Keys: if of bs ibs obs cbs count skip seek status=none|noxfer|progress\n  \
     conv=notrunc,excl,nocreat,ucase,lcase,swab,block,unblock,sync,noerror,fsync,fdatasync\n  \
     iflag=fullblock,count_bytes,skip_bytes  oflag=append,seek_bytes,sync,dsync",
);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let config = Config::parse(&args.operands)?;
    // SIGUSR1 asks for the totals so far.
    p.set_disposition(Signal::USR1, Disposition::Catch);
    for _ in 0..config.zero_multipliers {
        p.warn("warning: ‘0x’ is a zero multiplier; use ‘00x’ if that is intended").await;
    }
    if config.output_flags.contains(&"append") && !config.converts("notrunc") {
        p.warn("you probably want conv=notrunc with oflag=append").await;
    }
    let (input, output) = open(p, &config).await?;
    let (started, mut totals) = (p.monotonic(), Totals::default());
    let status = match copy(p, &config, (&input, &output), &mut totals, started).await {
        Ok(()) => Status::SUCCESS,
        Err(error) if error.is_stop() => return Err(error),
        Err(error) => p.report(error, None).await,
    };
    let report = totals.report(config.status, (p.monotonic() - started).as_secs_f64());
    // The totals are output too, so losing them is a failure.
    let reported = report.is_empty() || async { p.fd(2)?.write(p, report.as_bytes()).await }.await.is_ok();
    Ok(if reported { status } else { Status::FAILURE })
}

async fn open(p: &Process, config: &Config<'_>) -> Result<(Descriptor, Descriptor)> {
    let input = match config.input {
        Some(name) => p.open(name, OpenOptions::READ).await.map_err(failed("failed to open", name))?,
        None => p.fd(0)?.clone(),
    };
    let (offset, truncates) = (config.seek.bytes(config.output_block), !config.converts("notrunc"));
    let options = OpenOptions {
        truncate: truncates && offset == 0,
        append: config.output_flags.contains(&"append"),
        create: !config.converts("nocreat"),
        exclusive: config.converts("excl"),
        ..OpenOptions::WRITE
    };
    let output = match config.output {
        Some(name) => p.open(name, options).await.map_err(failed("failed to open", name))?,
        None => p.fd(1)?.clone(),
    };
    if offset > 0 {
        let cannot_seek = |errno| {
            Error::about(
                format!("{}: cannot seek", quote::if_needed(config.output.unwrap_or(b"standard output"))),
                errno,
            )
        };
        output
            .seek(p, SeekFrom::Current(offset.try_into().map_err(|_| cannot_seek(Errno::EINVAL))?))
            .await
            .map_err(cannot_seek)?;
        if truncates && config.output.is_some() && output.metadata(p).await?.is_file() {
            output.set_len(p, offset).await.map_err(cannot_seek)?;
        }
    }
    Ok((input, output))
}

/// Moves past `bytes`, and answers whether the input is that long.
async fn skip(p: &Process, input: &Descriptor, mut bytes: u64) -> Result<bool, Errno> {
    let metadata = input.metadata(p).await?;
    if metadata.is_file()
        && let Ok(position) = input.seek(p, SeekFrom::Current(bytes.try_into().unwrap_or(i64::MAX))).await
    {
        return Ok(position <= input.length(p).await?);
    }
    while bytes > 0 {
        match input.read(p, &mut Vec::new(), bytes.min(64 << 10) as usize, None).await? {
            0 => return Ok(false),
            count => bytes -= count as u64,
        }
    }
    Ok(true)
}

async fn copy(
    p: &mut Process,
    config: &Config<'_>,
    (input, output): (&Descriptor, &Descriptor),
    totals: &mut Totals,
    started: Duration,
) -> Result<()> {
    let input_name = config.input.unwrap_or(b"standard input");
    let (read_failure, write_failure) = (
        failed("error reading", input_name),
        failed("error writing", config.output.unwrap_or(b"standard output")),
    );
    let skipped = config.skip.bytes(config.input_block);
    if skipped > 0 && !skip(p, input, skipped).await.map_err(read_failure)? && config.status != b"none" {
        p.complain(quote::if_needed(input_name), "cannot skip to specified offset").await;
    }
    // Only a pipe gives short blocks.
    let fills = config.input_flags.contains(&"fullblock")
        || input.metadata(p).await?.kind != hermitsh_kernel::Kind::Fifo;
    let (mut left, mut pending, mut charge) = (
        config.count.map_or(u64::MAX, |count| count.bytes(config.input_block)),
        Vec::new(),
        p.meter().charge(),
    );
    if left == 0 && config.input_flags.contains(&"nocache") {
        // With nothing to copy, dropping the cache is the whole task, and a pipe has none.
        input
            .seek(p, SeekFrom::Current(0))
            .await
            .map_err(failed("failed to discard cache for:", input_name))?;
    }
    let (mut converter, shows_progress) = (Converter::new(config), config.status == b"progress");
    while left > 0 {
        if p.take_signal().is_some() {
            let report = totals.report(config.status, (p.monotonic() - started).as_secs_f64());
            p.write_stderr(report.as_bytes()).await;
        } else if shows_progress && let Some(line) = totals.progress((p.monotonic() - started).as_secs_f64())
        {
            p.write_stderr(line.as_bytes()).await;
        }
        let (start, wanted) =
            (pending.len(), usize::try_from(left).unwrap_or(usize::MAX).min(config.input_block));
        loop {
            let missing = (wanted - (pending.len() - start)).min(1 << 20);
            charge.set(pending.len() + missing)?;
            if missing == 0
                || input.read(p, &mut pending, missing, None).await.map_err(read_failure)? == 0
                || !fills
            {
                break;
            }
        }
        let length = pending.len() - start;
        if length == 0 {
            break;
        }
        totals.read.note(length, config.input_block);
        left -= wanted as u64;
        if config.converts("sync") {
            charge.set(start.saturating_add(config.input_block))?;
            pending.resize(start + config.input_block, if config.record.is_some() { b' ' } else { 0 });
        }
        converter.convert(&mut pending, start, &mut charge)?;
        totals.truncated = converter.truncated;
        let ready = if config.is_direct {
            pending.len()
        } else {
            pending.len() / config.output_block * config.output_block
        };
        write(p, output, &pending[..ready], config.output_block, totals).await.map_err(write_failure)?;
        pending.drain(..ready);
    }
    converter.finish(&mut pending, &mut charge)?;
    write(p, output, &pending, config.output_block, totals).await.map_err(write_failure)
}

async fn write(
    p: &Process,
    output: &Descriptor,
    bytes: &[u8],
    block: usize,
    totals: &mut Totals,
) -> Result<(), Errno> {
    for piece in bytes.chunks(1 << 20) {
        output.write(p, piece).await?;
    }
    bytes.chunks(block).for_each(|record| totals.written.note(record.len(), block));
    totals.bytes += bytes.len() as u64;
    Ok(())
}
