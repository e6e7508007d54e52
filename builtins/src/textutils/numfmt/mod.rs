//! `numfmt`: convert numbers to and from forms such as `1.5K`.

mod scale;

use bstr::ByteSlice;
use hermitsh_engines::{printf, quote};
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

use self::scale::{Conversion, Rounding, Scale};
use super::emit::repeat;
use super::inputs::{ZERO_TERMINATED, clamp, terminator, without_terminator};
use super::ranges::{Ranges, Unit};
use super::seq::literal_prefix;
use crate::common::choice::choose;

pub const SPEC: Spec = Spec::new("numfmt", "convert numbers to and from human-readable forms")
    .operands("[NUMBER]...")
    .options(&[
        Opt::value("d", "delimiter", "X", "split fields at X, not at white space"),
        Opt::value("", "field", "FIELDS", "convert these fields (default 1)"),
        Opt::value("", "format", "FORMAT", "print with a format that has one %f"),
        Opt::value("", "from", "UNIT", "accept suffixes: none, auto, si, iec or iec-i"),
        Opt::value("", "from-unit", "N", "the input counts units of N"),
        Opt::flag("", "grouping", "group digits as the locale does, which in C.UTF-8 is not at all"),
        Opt::optional("", "header", "N", "copy the first N lines (default 1)"),
        Opt::value("", "invalid", "MODE", "on a bad number: abort, fail, warn or ignore"),
        Opt::value("", "padding", "N", "pad to N columns, on the right if N is negative"),
        Opt::value("", "round", "METHOD", "up, down, from-zero (default), towards-zero or nearest"),
        Opt::value("", "suffix", "SUFFIX", "accept SUFFIX in the input, and add it to the output"),
        Opt::value("", "to", "UNIT", "use suffixes: none, si, iec or iec-i"),
        Opt::value("", "to-unit", "N", "the output counts units of N"),
        Opt::flag("", "debug", "warn about options that have no effect"),
        ZERO_TERMINATED,
    ]);

const SCALES: [(&str, Scale); 5] = [
    ("none", Scale::None),
    ("auto", Scale::Auto),
    ("si", Scale::Si),
    ("iec", Scale::Iec),
    ("iec-i", Scale::IecI),
];

const ROUNDINGS: [(&str, Rounding); 5] = [
    ("up", Rounding::Up),
    ("down", Rounding::Down),
    ("from-zero", Rounding::FromZero),
    ("towards-zero", Rounding::TowardsZero),
    ("nearest", Rounding::Nearest),
];

#[derive(Clone, Copy, PartialEq)]
enum OnInvalid {
    Abort,
    Fail,
    Warn,
    Ignore,
}

#[derive(Default)]
struct Format {
    before: Vec<u8>,
    after: Vec<u8>,
    /// To the right if negative.
    padding: i64,
    zero_padding: usize,
    precision: Option<u32>,
    /// It has the `'` flag, or `--grouping` was given.
    groups: bool,
}

impl Format {
    fn from_args(args: &Args) -> Result<Self> {
        let padding = args.value("padding").map_or(Ok(0), |text| {
            let number = text.to_str_lossy().parse().ok().filter(|number| ![0, i64::MIN].contains(number));
            number.ok_or_else(|| Error::new(format!("invalid padding value {}", quote::curly(text))))
        })?;
        let Some(text) = args.value("format") else {
            return Ok(Self { padding, groups: args.has("grouping"), ..Self::default() });
        };
        let quoted = quote::curly(text);
        let (before, directive) = literal_prefix(text);
        let directive = directive.ok_or_else(|| Error::new(format!("format {quoted} has no % directive")))?;
        let (spec, length) = printf::Spec::parse(directive);
        let (_, another) = literal_prefix(&directive[length..]);
        if spec.conversion == 0 {
            return Err(Error::new(format!("format {quoted} ends in %")));
        } else if spec.conversion != b'f' || spec.star_width || spec.star_precision || spec.alternate {
            return Err(Error::new(format!(
                "invalid format {quoted}, directive must be %[0]['][-][N][.][N]f"
            )));
        } else if another.is_some() {
            return Err(Error::new(format!("format {quoted} has too many % directives")));
        }
        let width = i64::try_from(spec.width).ok().filter(|width| *width < i64::MAX);
        let width = width.ok_or_else(|| Error::new(format!("invalid format {quoted} (width overflow)")))?;
        let (padding, zero_padding) = match (spec.left, spec.zero) {
            _ if width == 0 => (padding, 0),
            (true, _) => (-width, 0),
            (false, true) => (padding, spec.width),
            (false, false) => (width, 0),
        };
        let precision = spec.precision.map(|precision| precision.try_into().unwrap_or(u32::MAX));
        // GNU numfmt counts `%%` as one byte, but then copies the text around the directive as it was written.
        let (before, after) = (text[..before.len()].to_vec(), directive[length..].to_vec());
        Ok(Self {
            before,
            after,
            padding,
            zero_padding,
            precision,
            groups: directive[..length].contains(&b'\''),
        })
    }
}

fn unit_size(args: &Args, option: &str) -> Result<u64> {
    let Some(text) = args.value(option) else { return Ok(1) };
    // Here `K` is 1000 and `Ki` is 1024.
    let in_bytes =
        if text.last().is_some_and(u8::is_ascii_digit) { text.to_vec() } else { [text, b"B"].concat() };
    let size = crate::common::size::parse(&in_bytes).ok().filter(|size| *size > 0);
    size.ok_or_else(|| Error::new(format!("invalid unit size: {}", quote::curly(text))))
}

struct Converter<'a> {
    conversion: Conversion,
    format: Format,
    fields: Ranges,
    delimiter: Option<u8>,
    suffix: &'a [u8],
    on_invalid: OnInvalid,
    has_failed: bool,
}

impl<'a> Converter<'a> {
    fn from_args(args: &'a Args) -> Result<Self> {
        use OnInvalid::*;
        let value = |option: &str, default: &'static str| args.value(option).unwrap_or(default.as_bytes());
        if args.has("grouping") && args.has("format") {
            return Err(Error::new("--grouping cannot be combined with --format"));
        } else if args.count("field") > 1 {
            return Err(Error::new("multiple field specifications"));
        }
        let format = Format::from_args(args)?;
        if format.groups && value("to", "none") != b"none" {
            return Err(Error::new("grouping cannot be combined with --to"));
        }
        // A lone dash in the list is every field.
        let items = value("field", "1").split_str(",").map(|item| if item == b"-" { b"1-" } else { item });
        let fields = bstr::join(",", items);
        Ok(Self {
            conversion: Conversion {
                from: choose("from", value("from", "none"), &SCALES)?,
                to: choose("to", value("to", "none"), &[SCALES[0], SCALES[2], SCALES[3], SCALES[4]])?,
                from_unit: unit_size(args, "from-unit")?,
                to_unit: unit_size(args, "to-unit")?,
                rounding: choose("round", value("round", "from-zero"), &ROUNDINGS)?,
                precision: format.precision,
            },
            format,
            fields: Ranges::parse(&fields, Unit::Fields).map_err(Error::usage)?,
            delimiter: match args.value("delimiter") {
                Some([_, _, ..]) => return Err(Error::new("the delimiter must be a single character")),
                text => text.map(|text| text.first().copied().unwrap_or(0)),
            },
            suffix: value("suffix", ""),
            on_invalid: choose(
                "invalid",
                value("invalid", "abort"),
                &[("abort", Abort), ("fail", Fail), ("warn", Warn), ("ignore", Ignore)],
            )?,
            has_failed: false,
        })
    }

    async fn line(&mut self, p: &mut Process, mut rest: &[u8]) -> Result<()> {
        for index in 0.. {
            let length = match self.delimiter {
                Some(delimiter) => rest.find_byte(delimiter),
                None => rest
                    .find_not_byteset(b" \t\n")
                    .and_then(|start| Some(start + rest[start..].find_byteset(b" \t\n")?)),
            };
            let field = &rest[..length.unwrap_or(rest.len())];
            if self.fields.contains(index) {
                self.field(p, field, index).await?;
            } else {
                p.write(field).await?;
            }
            let Some(length) = length else { break };
            p.write(&[self.delimiter.unwrap_or(b' ')]).await?;
            rest = &rest[length + 1..];
        }
        Ok(())
    }

    async fn field(&mut self, p: &mut Process, field: &[u8], index: usize) -> Result<()> {
        let bare = field.strip_suffix(self.suffix).filter(|bare| !bare.is_empty()).unwrap_or(field);
        let number = bare.trim_start_with(|character| matches!(character, ' ' | '\t'));
        let (digits, unit) = match self.conversion.apply(number) {
            Ok(converted) => converted,
            Err(message) if self.on_invalid == OnInvalid::Abort => {
                return Err(Error::new(message).with_status(2));
            }
            Err(message) => {
                if self.on_invalid != OnInvalid::Ignore {
                    p.warn(message).await;
                }
                self.has_failed = true;
                return p.write(bare).await;
            }
        };
        // A field that white space sets off keeps its width.
        let keeps_width =
            self.format.padding == 0 && self.delimiter.is_none() && (index > 0 || number.len() < bare.len());
        let padding = if keeps_width { bare.len() as i64 } else { self.format.padding };
        let zeros = self.format.zero_padding.saturating_sub(digits.len());
        let length = zeros.saturating_add(digits.len() + unit.len() + self.suffix.len());
        let spaces = clamp(padding.unsigned_abs()).saturating_sub(length);
        let (sign, digits) = digits.as_bytes().split_at(usize::from(digits.starts_with('-')));
        p.write(&self.format.before).await?;
        repeat(p, b' ', if padding > 0 { spaces } else { 0 }).await?;
        p.write(sign).await?;
        repeat(p, b'0', zeros).await?;
        p.write(&[digits, unit.as_bytes(), self.suffix].concat()).await?;
        repeat(p, b' ', if padding < 0 { spaces } else { 0 }).await?;
        p.write(&self.format.after).await
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut converter = Converter::from_args(&args)?;
    let terminator = terminator(&args);
    let mut headers = args.value("header").map_or(Ok(u64::from(args.has("header"))), |text| {
        let number = text.to_str_lossy().parse().ok().filter(|number| *number != 0);
        number.ok_or_else(|| Error::new(format!("invalid header value {}", quote::curly(text))))
    })?;
    if args.has("debug") {
        let Converter { conversion, format, .. } = &converter;
        let converts = conversion.from != Scale::None
            || conversion.to != Scale::None
            || ["grouping", "padding", "format"].iter().any(|option| args.has(option));
        let warnings = [
            (!converts, "no conversion option specified"),
            (format.groups, "grouping has no effect in this locale"),
            (headers > 0 && !args.operands.is_empty(), "--header ignored with command-line input"),
        ];
        for (_, warning) in warnings.into_iter().filter(|(applies, _)| *applies) {
            p.warn(warning).await;
        }
    }
    for operand in &args.operands {
        converter.line(p, operand).await?;
        p.write(&[terminator]).await?;
    }
    if args.operands.is_empty() {
        let unreadable = |errno| Error::about("error reading input", errno);
        let mut input = p.stdin().map_err(unreadable)?;
        while let Some(line) = input.next_record(p, terminator).await.map_err(unreadable)? {
            let converted = if headers > 0 { b"" } else { without_terminator(line, terminator) };
            match headers.checked_sub(1) {
                Some(fewer) => headers = fewer,
                None => converter.line(p, converted).await?,
            }
            p.write(&line[converted.len()..]).await?;
        }
    }
    if converter.has_failed && args.has("debug") {
        p.warn("failed to convert some of the input numbers").await;
    }
    Ok(Status(if converter.has_failed && converter.on_invalid == OnInvalid::Fail { 2 } else { 0 }))
}
