//! `od`: dump bytes in octal and other formats.

pub mod format;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Metering, Opt, Process, Result, Spec, Status, Stop};

use self::format::Format;
use super::emit::append;
use super::inputs::{Inputs, clamp};
use crate::common::choice::choose;
use crate::common::size::{self, BadSize};

pub const SPEC: Spec =
    Spec::new("od", "dump files in octal and other formats").operands("[FILE]...").options(&[
        Opt::value("A", "address-radix", "RADIX", "show offsets in d, o or x, or n for not at all"),
        Opt::value("", "endian", "ORDER", "read numbers as big or little"),
        Opt::value("j", "skip-bytes", "BYTES", "skip this much input"),
        Opt::value("N", "read-bytes", "BYTES", "dump no more than this"),
        Opt::value("S", "", "BYTES", "show NUL-terminated strings of at least this length instead"),
        Opt::optional("", "strings", "BYTES", "the same; the default is 3"),
        Opt::value("t", "format", "TYPE", "a, c, or d, f, o, u or x with a size; a final z adds the text"),
        Opt::flag("v", "output-duplicates", "do not put * for repeated lines"),
        Opt::optional("w", "width", "BYTES", "bytes on each line: 16, or 32 if no number is given"),
        Opt::refused("", "traditional", "use -j to skip bytes"),
        Opt::flag("a", "", "-t a"),
        Opt::flag("b", "", "-t o1"),
        Opt::flag("c", "", "-t c"),
        Opt::flag("d", "", "-t u2"),
        Opt::flag("f", "", "-t f4"),
        Opt::flag("i", "", "-t d4"),
        Opt::flag("lIL", "", "-t d8"),
        Opt::flag("oB", "", "-t o2"),
        Opt::flag("s", "", "-t d2"),
        Opt::flag("xh", "", "-t x2"),
        Opt::flag("D", "", "-t u4"),
        Opt::flag("Fe", "", "-t f8"),
        Opt::flag("O", "", "-t o4"),
        Opt::flag("XH", "", "-t x4"),
    ]);

struct Layout {
    formats: Vec<Format>,
    radix: u8,
    width: usize,
    big_endian: bool,
    /// The columns that the widest format needs for a line; the others are spread to match.
    columns: usize,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let layout = Layout::from_args(p, &args).await?;
    let start = amount(&args, "skip-bytes", "-j")?.unwrap_or(0);
    let limit = amount(&args, "read-bytes", "-N")?.unwrap_or(u64::MAX);
    let strings = amount(&args, "S", "-S")?
        .or(amount(&args, "strings", "--strings")?)
        .or(args.has("strings").then_some(3));
    let mut inputs = Inputs::new(&args);
    if inputs.next_file(p).await.is_none() {
        return Ok(inputs.status);
    }
    if inputs.skip(p, start).await < start {
        return Err(Error::new("cannot skip past end of combined input"));
    }
    let range = start..start.saturating_add(limit);
    match strings {
        Some(least) => dump_strings(p, &mut inputs, &layout, range, clamp(least)).await?,
        None => dump(p, &mut inputs, &layout, range, args.has("output-duplicates")).await?,
    }
    if let Some(input) = inputs.current() {
        input.give_back(p).await;
    }
    Ok(inputs.status)
}

fn amount(args: &Args, option: &str, written: &str) -> Result<Option<u64>> {
    let parse = |text: &[u8]| {
        size::parse_any_radix(text).map_err(|problem| {
            let starts_well = text.first().is_some_and(u8::is_ascii_digit);
            let argument = format!("{written} argument '{}'", text.as_bstr());
            Error::new(match problem {
                BadSize::TooLarge => format!("{argument} too large"),
                BadSize::Malformed if starts_well => format!("invalid suffix in {argument}"),
                BadSize::Malformed => format!("invalid {argument}"),
            })
        })
    };
    args.value(option).map(parse).transpose()
}

impl Layout {
    async fn from_args(p: &mut Process, args: &Args) -> Result<Self> {
        let mut formats = Vec::new();
        for given in &args.options {
            // The help of each old letter is the type that it stands for.
            let help =
                SPEC.options.iter().find(|option| option.key() == given.key).map_or("", |option| option.help);
            let types = if given.key == "format" {
                given.bytes()
            } else {
                help.strip_prefix("-t ").unwrap_or("").as_bytes()
            };
            formats.extend(Format::parse_all(types).map_err(Error::new)?);
        }
        if !formats.is_empty() && (args.has("S") || args.has("strings")) {
            return Err(Error::new("no type may be specified when dumping strings"));
        } else if formats.is_empty() {
            formats.push(Format { letter: b'o', size: 2, shows_text: false });
        }
        let radix = args.value("address-radix").map_or(b'o', |radix| radix.first().copied().unwrap_or(0));
        if !b"doxn".contains(&radix) {
            let radix = char::from(radix);
            return Err(Error::new(format!(
                "invalid output address radix '{radix}'; it must be one character from [doxn]"
            )));
        }
        let largest = formats.iter().map(|format| format.size).max().unwrap_or(1);
        let mut width = amount(args, "width", "-w")?.map_or(if args.has("width") { 32 } else { 16 }, clamp);
        if width == 0 || width % largest != 0 {
            p.warn(format!("warning: invalid width {width}; using {largest} instead")).await;
            width = largest;
        }
        let columns =
            formats.iter().map(|format| (format.width() + 1).saturating_mul(width / format.size)).max();
        let big_endian =
            choose("endian", args.value("endian").unwrap_or(b"little"), &[("little", false), ("big", true)])?;
        Ok(Self { formats, radix, width, big_endian, columns: columns.unwrap_or(0) })
    }

    fn address(&self, offset: u64) -> String {
        match self.radix {
            b'd' => format!("{offset:07}"),
            b'o' => format!("{offset:07o}"),
            b'x' => format!("{offset:06x}"),
            _ => String::new(),
        }
    }

    fn row(&self, format: Format, block: &[u8], out: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
        let fields = self.width / format.size;
        let spare = (self.columns - format.width() * fields) as u64;
        // Where the field with this index ends, with the spare columns dealt out evenly.
        let end = |index: usize| {
            (index + 1) * format.width()
                + (spare - spare * (fields - index - 1) as u64 / fields as u64) as usize
        };
        let (start, mut text) = (out.len(), Vec::new());
        for (index, datum) in block.chunks(format.size).enumerate() {
            let mut bytes = [0; 16];
            bytes[..datum.len()].copy_from_slice(datum);
            if self.big_endian {
                bytes[..format.size].reverse();
            }
            text.clear();
            format.show(u128::from_le_bytes(bytes), &mut text, meter)?;
            out.resize(start + end(index) - text.len(), b' ');
            out.extend_from_slice(&text);
        }
        if format.shows_text {
            let blank = (self.width - block.len()) / format.size;
            out.resize(
                out.len() + blank * format.width() + (spare * blank as u64 / fields as u64) as usize,
                b' ',
            );
            out.extend(b"  >");
            out.extend(block.iter().map(|byte| if matches!(byte, b' '..=b'~') { *byte } else { b'.' }));
            out.push(b'<');
        }
        out.push(b'\n');
        Ok(())
    }
}

async fn dump(
    p: &mut Process,
    inputs: &mut Inputs<'_>,
    layout: &Layout,
    mut range: std::ops::Range<u64>,
    all: bool,
) -> Result<()> {
    let (mut charge, meter) = (p.meter().charge(), p.meter().clone());
    charge.set(layout.columns.saturating_add(layout.width).saturating_mul(3))?;
    let (mut block, mut previous, mut starred) = (Vec::new(), Vec::new(), false);
    loop {
        inputs.block(p, layout.width.min(clamp(range.end - range.start)), &mut block).await;
        if block.is_empty() {
            break;
        }
        let repeats = !all && block == previous;
        if !repeats {
            let mut margin = layout.address(range.start);
            for format in &layout.formats {
                append(p, margin.as_bytes())?;
                layout.row(*format, &block, p.out(), &meter)?;
                margin = " ".repeat(layout.address(0).len());
                p.drain().await?;
            }
        } else if !starred {
            p.write(b"*\n").await?;
        }
        starred = repeats;
        range.start += block.len() as u64;
        std::mem::swap(&mut block, &mut previous);
        p.work(1 + layout.width / 8).await;
    }
    if layout.radix != b'n' {
        p.write((layout.address(range.start) + "\n").as_bytes()).await?;
    }
    Ok(())
}

async fn dump_strings(
    p: &mut Process,
    inputs: &mut Inputs<'_>,
    layout: &Layout,
    mut range: std::ops::Range<u64>,
    least: usize,
) -> Result<()> {
    let (mut text, mut charge) = (Vec::new(), p.meter().charge());
    while range.start < range.end
        && let Some(input) = inputs.with_bytes(p).await
    {
        charge.set(text.len() + input.buffered().len())?;
        for &byte in input.consume(clamp(range.end - range.start)) {
            if matches!(byte, b' '..=b'~') {
                text.push(byte);
            } else {
                if byte == 0 && text.len() >= least {
                    let margin = layout.address(range.start - text.len() as u64);
                    p.write(
                        &[margin.as_bytes(), if margin.is_empty() { b"" } else { b" " }, &text, b"\n"]
                            .concat(),
                    )
                    .await?;
                }
                text.clear();
            }
            range.start += 1;
        }
    }
    Ok(())
}
