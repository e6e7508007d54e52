//! `dd`: copy blocks.

use std::io::SeekFrom;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Descriptor, Errno, Error, OpenOptions, Process, Result, Spec, Status};
use hermitsh_text::quote;

use super::report::failed;
use crate::common::size;

pub const SPEC: Spec = Spec::new("dd", "copy a file in blocks").operands("[KEY=VALUE]...").notes(
    "Keys: if of bs ibs obs count skip seek status=none|noxfer|progress\n  \
     conv=notrunc,excl,nocreat,ucase,lcase,swab,sync,noerror,fsync,fdatasync\n  \
     iflag=fullblock,count_bytes,skip_bytes  oflag=append,seek_bytes,sync,dsync",
);

/// Writes are never delayed and reads never fail halfway, so the flags about those hold as it is.
const CONVERSIONS: &[&str] =
    &["notrunc", "excl", "nocreat", "ucase", "lcase", "swab", "sync", "noerror", "fsync", "fdatasync"];
const FLAGS: &[&str] = &[
    "append",
    "fullblock",
    "count_bytes",
    "skip_bytes",
    "seek_bytes",
    "sync",
    "dsync",
    "direct",
    "nocache",
    "noatime",
    "binary",
];
const REFUSED: &[&str] =
    &["ascii", "ebcdic", "ibm", "block", "unblock", "sparse", "directory", "nonblock", "noctty", "nofollow"];

/// A number of blocks, or of bytes.
#[derive(Clone, Copy, Default)]
struct Amount {
    number: u64,
    is_bytes: bool,
}

impl Amount {
    fn parse(text: &[u8]) -> Result<Self> {
        let factor = |text: &[u8]| match text {
            [digits @ .., b'0'..=b'9', b'c' | b'B'] => size::parse(&text[..=digits.len()]).ok(),
            [digits @ .., b'w'] => size::parse(digits).ok()?.checked_mul(2),
            _ => size::parse(text).ok(),
        };
        let number = text.split_str("x").try_fold(1_u64, |product, text| product.checked_mul(factor(text)?));
        Ok(Self { number: number.ok_or_else(|| invalid_number(text))?, is_bytes: text.ends_with(b"B") })
    }

    fn bytes(self, block: usize) -> u64 {
        if self.is_bytes { self.number } else { self.number.saturating_mul(block as u64) }
    }
}

fn invalid_number(text: &[u8]) -> Error {
    Error::new(format!("invalid number: {}", quote::curly(text)))
}

#[derive(Default)]
struct Config<'a> {
    input: Option<&'a [u8]>,
    output: Option<&'a [u8]>,
    input_block: usize,
    output_block: usize,
    /// With `bs=`, each read is written as it is.
    is_direct: bool,
    count: Option<Amount>,
    skip: Amount,
    seek: Amount,
    conversions: Vec<&'static str>,
    flags: Vec<&'static str>,
    status: &'a [u8],
}

impl<'a> Config<'a> {
    fn parse(operands: &'a [Vec<u8>]) -> Result<Self> {
        let (mut config, mut both) = (Self { input_block: 512, output_block: 512, ..Self::default() }, None);
        for operand in operands {
            let (key, value) = operand.split_once_str("=").unwrap_or_default();
            let block = || {
                usize::try_from(Amount::parse(value)?.number)
                    .ok()
                    .filter(|&size| size > 0)
                    .ok_or_else(|| invalid_number(value))
            };
            match key {
                b"if" => config.input = Some(value),
                b"of" => config.output = Some(value),
                b"bs" => both = Some(block()?),
                b"ibs" => config.input_block = block()?,
                b"obs" => config.output_block = block()?,
                b"count" => config.count = Some(Amount::parse(value)?),
                b"skip" | b"iseek" => config.skip = Amount::parse(value)?,
                b"seek" | b"oseek" => config.seek = Amount::parse(value)?,
                b"conv" => config.conversions.extend(words(value, CONVERSIONS, "conversion")?),
                b"iflag" => config.flags.extend(words(value, FLAGS, "input flag")?),
                b"oflag" => config.flags.extend(words(value, FLAGS, "output flag")?),
                b"status" => {
                    config.status =
                        words(value, &["none", "noxfer", "progress"], "status level").map(|_| value)?
                }
                b"cbs" => return Err(Error::unsupported("cbs=")),
                _ => return Err(Error::usage(format!("unrecognized operand {}", quote::curly(operand)))),
            }
        }
        if let Some(size) = both {
            (config.input_block, config.output_block, config.is_direct) = (size, size, true);
        }
        config.count.iter_mut().for_each(|count| count.is_bytes |= config.flags.contains(&"count_bytes"));
        config.skip.is_bytes |= config.flags.contains(&"skip_bytes");
        config.seek.is_bytes |= config.flags.contains(&"seek_bytes");
        Ok(config)
    }

    fn converts(&self, name: &str) -> bool {
        self.conversions.contains(&name)
    }

    fn convert(&self, block: &mut [u8]) {
        for conversion in &self.conversions {
            match *conversion {
                "ucase" => block.make_ascii_uppercase(),
                "lcase" => block.make_ascii_lowercase(),
                "swab" => block.chunks_exact_mut(2).for_each(<[u8]>::reverse),
                _ => {}
            }
        }
    }
}

fn words(list: &[u8], known: &[&'static str], what: &str) -> Result<Vec<&'static str>> {
    let find = |word: &[u8]| match known.iter().find(|name| name.as_bytes() == word) {
        Some(name) => Ok(*name),
        None if REFUSED.iter().any(|name| name.as_bytes() == word) => {
            Err(Error::unsupported(format_args!("the {what} {}", word.as_bstr())))
        }
        None => Err(Error::usage(format!("invalid {what}: {}", quote::curly(word)))),
    };
    list.split_str(",").map(find).collect()
}

/// Whole blocks and partial ones.
#[derive(Default)]
struct Records([u64; 2]);

impl Records {
    fn note(&mut self, length: usize, block: usize) {
        self.0[usize::from(length < block)] += 1;
    }
}

#[derive(Default)]
struct Totals {
    read: Records,
    written: Records,
    bytes: u64,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let config = Config::parse(&args.operands)?;
    let (input, output) = open(p, &config).await?;
    let (started, mut totals) = (p.monotonic(), Totals::default());
    let status = match copy(p, &config, &input, &output, &mut totals).await {
        Ok(()) => Status::SUCCESS,
        Err(error) if error.is_stop() => return Err(error),
        Err(error) => p.report(error, None).await,
    };
    let Totals { read: Records([whole_in, partial_in]), written: Records([whole_out, partial_out]), bytes } =
        totals;
    let records = format!("{whole_in}+{partial_in} records in\n{whole_out}+{partial_out} records out\n");
    let report = match config.status {
        b"none" => String::new(),
        b"noxfer" => records,
        _ => records + &transfer_line(bytes, (p.monotonic() - started).as_secs_f64().max(1e-6)),
    };
    p.write_stderr(report.as_bytes()).await;
    Ok(status)
}

async fn open(p: &Process, config: &Config<'_>) -> Result<(Descriptor, Descriptor)> {
    let input = match config.input {
        Some(name) => p.open(name, OpenOptions::READ).await.map_err(failed("failed to open", name))?,
        None => p.fd(0)?.clone(),
    };
    let (offset, truncates) = (config.seek.bytes(config.output_block), !config.converts("notrunc"));
    let options = OpenOptions {
        truncate: truncates && offset == 0,
        append: config.flags.contains(&"append"),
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
    input: &Descriptor,
    output: &Descriptor,
    totals: &mut Totals,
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
    let fills =
        config.flags.contains(&"fullblock") || input.metadata(p).await?.kind != hermitsh_kernel::Kind::Fifo;
    let (mut left, mut pending, mut hold) = (
        config.count.map_or(u64::MAX, |count| count.bytes(config.input_block)),
        Vec::new(),
        p.meter().hold(),
    );
    while left > 0 {
        let (start, wanted) =
            (pending.len(), usize::try_from(left).unwrap_or(usize::MAX).min(config.input_block));
        loop {
            let missing = (wanted - (pending.len() - start)).min(1 << 20);
            hold.set(pending.len() + missing)?;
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
            hold.set(start.saturating_add(config.input_block))?;
            pending.resize(start + config.input_block, 0);
        }
        config.convert(&mut pending[start..]);
        let ready = if config.is_direct {
            pending.len()
        } else {
            pending.len() / config.output_block * config.output_block
        };
        write(p, output, &pending[..ready], config.output_block, totals).await.map_err(write_failure)?;
        pending.drain(..ready);
    }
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

/// `3072 bytes (3.1 kB, 3.0 KiB) copied, 0.0001 s, 31 MB/s`
fn transfer_line(bytes: u64, seconds: f64) -> String {
    let scaled = |amount: f64, base: f64, units: &[&str]| {
        let power = (1..=units.len()).rfind(|&power| amount >= base.powi(power as i32))?;
        let value = amount / base.powi(power as i32);
        Some(format!("{value:.0$} {1}", usize::from(value < 9.95), units[power - 1]))
    };
    let decimal = |amount| scaled(amount, 1000.0, &["kB", "MB", "GB", "TB"]);
    let sizes: Vec<_> = decimal(bytes as f64)
        .into_iter()
        .chain(scaled(bytes as f64, 1024.0, &["KiB", "MiB", "GiB", "TiB"]))
        .collect();
    let sizes = if sizes.is_empty() { String::new() } else { format!(" ({})", sizes.join(", ")) };
    let rate = decimal(bytes as f64 / seconds)
        .unwrap_or_else(|| format!("{:.1} kB", bytes as f64 / seconds / 1000.0));
    format!("{bytes} byte{}{sizes} copied, {seconds:.6} s, {rate}/s\n", if bytes == 1 { "" } else { "s" })
}
