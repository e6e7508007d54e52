//! `hexdump` and `hd`: dump bytes by a format.

mod format;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

use self::format::Formats;
use super::inputs::{Inputs, clamp, failure};
use crate::common::size;

pub const SPEC: Spec = Spec::new("hexdump", "dump files in hexadecimal and other formats")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("b", "one-byte-octal", "bytes in octal"),
        Opt::flag("c", "one-byte-char", "bytes as characters"),
        Opt::flag("C", "canonical", "bytes in hexadecimal, and the text beside them"),
        Opt::flag("d", "two-bytes-decimal", "pairs of bytes in decimal"),
        Opt::flag("o", "two-bytes-octal", "pairs of bytes in octal"),
        Opt::flag("x", "two-bytes-hex", "pairs of bytes in hexadecimal"),
        Opt::value("e", "format", "FORMAT", "a format such as '16/1 \"%02x \" \"\\n\"'"),
        Opt::value("f", "format-file", "FILE", "the formats on the lines of FILE"),
        Opt::value("n", "length", "BYTES", "dump no more than this"),
        Opt::value("s", "skip", "BYTES", "skip this much input"),
        Opt::flag("v", "no-squeezing", "do not put * for repeated lines"),
        Opt::refused("L", "color", ""),
    ])
    .version("hexdump from util-linux 2.38.1");

pub const HD: Spec = SPEC.named("hd", "hexdump -C").rewrite(|words| words.insert(0, b"-C".to_vec()));

const CANONICAL: [&str; 3] =
    [r#""%08.8_Ax\n""#, r#""%08.8_ax  " 8/1 "%02x " "  " 8/1 "%02x ""#, r#""  |" 16/1 "%_p" "|\n""#];

fn simple(unit: &str) -> Vec<Vec<u8>> {
    vec![br#""%07.7_Ax\n""#.to_vec(), format!(r#""%07.7_ax " {unit} "\n""#).into_bytes()]
}

async fn formats(p: &mut Process, args: &Args) -> Result<Formats> {
    let mut formats = Formats::default();
    for given in &args.options {
        let texts = match given.key {
            "one-byte-octal" => simple(r#"16/1 "%03o ""#),
            "one-byte-char" => simple(r#"16/1 "%3_c ""#),
            "two-bytes-decimal" => simple(r#"8/2 "  %05u ""#),
            "two-bytes-octal" => simple(r#"8/2 " %06o ""#),
            "two-bytes-hex" => simple(r#"8/2 "   %04x ""#),
            "canonical" => CANONICAL.map(Vec::from).into(),
            "format" => vec![given.bytes().to_vec()],
            "format-file" => {
                let mut file = p.read_file(given.bytes()).await.map_err(failure(given.bytes()))?;
                file.charge.grow(file.len().saturating_mul(64))?;
                file.lines()
                    .filter(|line| !line.trim_ascii_start().starts_with(b"#"))
                    .map(Vec::from)
                    .collect()
            }
            _ => continue,
        };
        texts.iter().try_for_each(|text| formats.add(text)).map_err(Error::new)?;
    }
    if formats.is_empty() {
        simple(r#"8/2 "%04x ""#).iter().try_for_each(|text| formats.add(text)).map_err(Error::new)?;
    }
    Ok(formats)
}

fn amount(args: &Args, option: &str, what: &str) -> Result<Option<u64>> {
    let invalid =
        |text: &[u8]| Error::new(format!("failed to parse {what}: '{}': Invalid argument", text.as_bstr()));
    args.value(option).map(|text| size::parse_any_radix(text).map_err(|_| invalid(text))).transpose()
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut formats = formats(p, &args).await?;
    let (skip, mut left) =
        (amount(&args, "skip", "offset")?, amount(&args, "length", "length")?.unwrap_or(u64::MAX));
    let (size, squeezes, meter) = (formats.settle(), !args.has("no-squeezing"), p.meter().clone());
    let mut charge = meter.charge();
    charge.set(size.saturating_mul(2))?;
    let mut inputs = Inputs::new(&args);
    if inputs.next_file(p).await.is_none() {
        return Err(Error::new("all input file arguments failed"));
    }
    let mut address = inputs.skip(p, skip.unwrap_or(0)).await;
    let (mut block, mut previous, mut starred) = (Vec::new(), Vec::new(), false);
    loop {
        inputs.block(p, size.min(clamp(left)), &mut block).await;
        if block.is_empty() {
            break;
        }
        let repeats = squeezes && block == previous;
        if !repeats {
            formats.show(&block, address, p.out(), &meter)?;
        } else if !starred {
            p.out().extend(b"*\n");
        }
        (starred, address, left) = (repeats, address + block.len() as u64, left - block.len() as u64);
        std::mem::swap(&mut block, &mut previous);
        p.drain().await?;
    }
    if address > 0 {
        formats.show_end(address, p.out(), &meter)?;
    }
    Ok(inputs.status)
}
