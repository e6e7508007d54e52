//! `seq`: print a sequence of numbers.
//!
//! Numbers are counted exactly, as integers of any size scaled by a power of ten. Floating point is used only for a
//! hexadecimal fraction, or to start from or step by infinity.

use bstr::ByteSlice;
use hermitsh_engines::{FastPath, printf, quote};
use hermitsh_kernel::{Args, Error, Opt, Parsing, Process, Result, Spec, Status};
use num_bigint::{BigInt, Sign};
use num_integer::Integer;

use super::emit::repeat;
use super::inputs::at_most;

pub const SPEC: Spec = Spec::new("seq", "print a sequence of numbers")
    .operands("[FIRST [INCREMENT]] LAST")
    .options(&[
        Opt::value("f", "format", "FORMAT", "print each with this floating-point printf format"),
        Opt::value("s", "separator", "STRING", "separate them with STRING, not newlines"),
        Opt::flag("w", "equal-width", "pad with zeros to one width"),
    ])
    .parsing(Parsing::OptionsFirst)
    .rewrite(protect_negative_numbers);

/// One operation on a big number cannot be interrupted, so their size is bounded.
const MOST_DIGITS: usize = 20_000;

fn protect_negative_numbers(words: &mut Vec<Vec<u8>>) {
    let mut index = 0;
    while let Some(word) = words.get(index) {
        index += match &word[..] {
            [b'-', b'0'..=b'9' | b'.', ..] => return words.insert(index, b"--".to_vec()),
            b"--" => return,
            [b'-', b'-', name @ ..] if b"format".starts_with(name) || b"separator".starts_with(name) => 2,
            [b'-', letters @ ..]
                if matches!(letters.trim_start_with(|letter| letter == 'w'), b"f" | b"s") =>
            {
                2
            }
            [b'-', _, ..] => 1,
            _ => return,
        };
    }
}

struct Operand {
    value: f64,
    /// Its digits without the point, unless it is infinite or a hexadecimal fraction.
    digits: Option<BigInt>,
    /// The power of ten that multiplies them.
    exponent: i64,
    /// How many characters were written before the point.
    whole_width: usize,
    is_hexadecimal_fraction: bool,
}

impl Operand {
    fn parse(text: &[u8]) -> Result<Self> {
        let number = printf::parse_float(text);
        let value = number.value.to_f64();
        let is_zero = number.value.rank() == Some(0);
        if number.len < text.len() || text.is_empty() || (number.out_of_range && !is_zero) {
            return Err(Error::usage(format!("invalid floating point argument: {}", quote::curly(text))));
        } else if value.is_nan() {
            return Err(Error::usage(format!("invalid ‘not-a-number’ argument: {}", quote::curly(text))));
        }
        let too_long = || Error::unsupported(format_args!("a number of more than {MOST_DIGITS} digits"));
        if text.len() > MOST_DIGITS {
            return Err(too_long());
        }
        let text = text.to_str_lossy().trim_start().trim_start_matches('+').to_ascii_lowercase();
        let plain = Self { value, digits: None, exponent: 0, whole_width: 0, is_hexadecimal_fraction: false };
        if text.contains('x') && text.contains(['.', 'p']) {
            return Ok(Self { is_hexadecimal_fraction: true, ..plain });
        } else if text.contains(['x', 'n']) {
            return Ok(Self { digits: BigInt::parse_bytes(text.replace("0x", "").as_bytes(), 16), ..plain });
        } else if number.out_of_range {
            return Ok(Self { digits: Some(BigInt::ZERO), ..plain });
        }
        let (mantissa, power) = text.split_once('e').unwrap_or((&text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let power = power.parse::<i64>().ok().filter(|power| power.unsigned_abs() <= MOST_DIGITS as u64);
        let power = power.ok_or_else(too_long)?;
        let whole_width = whole.len() + usize::from(matches!(whole, "" | "-"));
        Ok(Self {
            digits: [whole, fraction].concat().parse().ok(),
            exponent: power - fraction.len() as i64,
            whole_width: whole_width.saturating_add_signed(power.max(0) as isize),
            ..plain
        })
    }

    fn decimals(&self) -> usize {
        usize::try_from(-self.exponent).unwrap_or(0)
    }

    /// Its value in units of the last of `decimals` places, rounded down or up if it has more.
    fn scaled(&self, decimals: usize, rounds_down: bool) -> Option<BigInt> {
        let (digits, shift) = (self.digits.as_ref()?, self.exponent + decimals as i64);
        let factor = BigInt::from(10).pow(shift.unsigned_abs().try_into().ok()?);
        Some(match shift {
            0.. => digits * factor,
            _ if rounds_down => digits.div_floor(&factor),
            _ => digits.div_ceil(&factor),
        })
    }
}

/// A `-f` format: one conversion between two texts.
struct Format {
    before: Vec<u8>,
    spec: printf::Spec,
    after: Vec<u8>,
}

impl Format {
    fn parse(format: &[u8]) -> Result<Self> {
        let invalid = |problem: &str| Error::new(format!("format {} {problem}", quote::curly(format)));
        let (before, directive) = literal_prefix(format);
        let directive = directive.ok_or_else(|| invalid("has no % directive"))?;
        let (spec, length) = printf::Spec::parse(directive);
        match spec.conversion {
            0 => return Err(invalid("ends in %")),
            _ if spec.star_width || spec.star_precision => return Err(invalid("has unknown %* directive")),
            letter if !b"aefgAEFG".contains(&letter) => {
                return Err(invalid(&format!("has unknown %{} directive", char::from(letter))));
            }
            _ => {}
        }
        match literal_prefix(&directive[length..]) {
            (after, None) => Ok(Self { before, spec, after }),
            _ => Err(invalid("has too many % directives")),
        }
    }

    async fn write(&self, p: &mut Process, value: printf::LongDouble) -> Result<()> {
        let mut text = self.before.clone();
        self.spec.long_double(value, &mut text, p.meter())?;
        text.extend_from_slice(&self.after);
        p.write(&text).await
    }
}

/// The text before the first directive, and what follows that directive's `%`.
pub fn literal_prefix(mut format: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let mut text = Vec::new();
    loop {
        format = match format {
            [] => return (text, None),
            [b'%', b'%', rest @ ..] => {
                text.push(b'%');
                rest
            }
            [b'%', directive @ ..] => return (text, Some(directive)),
            [byte, rest @ ..] => {
                text.push(*byte);
                rest
            }
        };
    }
}

struct Style<'a> {
    separator: &'a [u8],
    format: Option<Format>,
    decimals: usize,
    width: usize,
    /// The first number keeps its sign even if it is zero.
    starts_negative: bool,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    at_most(&args, 3)?;
    let [first, step, last]: [&[u8]; 3] = match &args.operands[..] {
        [last] => [b"1", b"1", last],
        [first, last] => [first, b"1", last],
        [first, step, last] => [first, step, last],
        _ => return Err(Error::usage("missing operand")),
    };
    let format = args.value("format").map(Format::parse).transpose()?;
    if format.is_some() && args.has("equal-width") {
        return Err(Error::usage("format string may not be specified when printing equal width strings"));
    }
    let operands = [Operand::parse(first)?, Operand::parse(step)?, Operand::parse(last)?];
    if operands[1].digits.as_ref().map_or(operands[1].value == 0.0, |digits| digits.bits() == 0) {
        return Err(Error::usage(format!("invalid Zero increment value: {}", quote::curly(step))));
    }
    let [first, step, last] = &operands;
    let decimals = first.decimals().max(step.decimals());
    let width = first.whole_width.max(last.whole_width) + decimals + usize::from(decimals > 0);
    let width = if args.has("equal-width") { width } else { 0 };
    let (separator, starts_negative) =
        (args.value("separator").unwrap_or(b"\n"), first.value.is_sign_negative());
    let style = Style { separator, format, decimals, width, starts_negative };
    let ascends = step.value.is_sign_positive();
    let is_endless = last.value == if ascends { f64::INFINITY } else { f64::NEG_INFINITY };
    let has_printed = match operands.each_ref().map(|operand| operand.scaled(decimals, ascends)) {
        [Some(from), Some(by), to] if to.is_some() || is_endless => {
            count_exactly(p, from, &by, to, &style).await?
        }
        _ => count_in_floats(p, &operands, style).await?,
    };
    p.out().extend(has_printed.then_some(b'\n'));
    Ok(Status::SUCCESS)
}

/// Says whether there was any number.
async fn count_exactly(
    p: &mut Process,
    mut value: BigInt,
    step: &BigInt,
    last: Option<BigInt>,
    style: &Style<'_>,
) -> Result<bool> {
    // No call lasts long enough to tell the largest count from an endless one.
    let steps = last.map_or(u128::MAX.into(), |last| (last - &value).div_floor(step));
    if steps.sign() == Sign::Minus {
        return Ok(false);
    }
    let steps = u128::try_from(steps).unwrap_or(u128::MAX);
    let counts_up =
        *step == 1.into() && !style.starts_negative && style.decimals == 0 && style.format.is_none();
    if counts_up && FastPath::SeqDigits.is_on() {
        return count_up(p, &value, steps, style).await.map(|()| true);
    }
    for index in 0..=steps {
        if index > 0 {
            p.write(style.separator).await?;
        }
        let sign =
            if value.sign() == Sign::Minus || (index == 0 && style.starts_negative) { "-" } else { "" };
        let mut digits = match u64::try_from(value.magnitude()) {
            Ok(small) => small.to_string(),
            Err(_) => value.magnitude().to_string(),
        };
        p.work(digits.len() / 4).await;
        if let Some(format) = &style.format {
            let text = format!("{sign}{digits}e-{}", style.decimals);
            format.write(p, printf::parse_float(text.as_bytes()).value).await?;
        } else {
            if style.decimals > 0 {
                digits.insert_str(0, &"0".repeat((style.decimals + 1).saturating_sub(digits.len())));
                digits.insert(digits.len() - style.decimals, '.');
            }
            p.out().extend(sign.bytes());
            repeat(p, b'0', style.width.saturating_sub(digits.len() + sign.len())).await?;
            p.write(digits.as_bytes()).await?;
        }
        value += step;
    }
    Ok(true)
}

/// The usual case adds one to the digits themselves, which is several times faster than formatting each number.
async fn count_up(p: &mut Process, first: &BigInt, mut left: u128, style: &Style<'_>) -> Result<()> {
    let digits = first.to_string();
    let padding = b"0".repeat(style.width.saturating_sub(digits.len()));
    let mut text = [style.separator, &padding, digits.as_bytes()].concat();
    let start = style.separator.len();
    p.write(&text[start..]).await?;
    while left > 0 {
        let batch = left.min(1 + (4096 / text.len()) as u128);
        let out = p.out();
        for _ in 0..batch as usize {
            increment(&mut text, start);
            out.extend_from_slice(&text);
        }
        left -= batch;
        p.drain().await?;
    }
    Ok(())
}

fn increment(text: &mut Vec<u8>, start: usize) {
    for digit in text[start..].iter_mut().rev() {
        if *digit < b'9' {
            return *digit += 1;
        }
        *digit = b'0';
    }
    text.insert(start, b'1');
}

async fn count_in_floats(p: &mut Process, operands: &[Operand; 3], style: Style<'_>) -> Result<bool> {
    let [first, step, last] = operands.each_ref().map(|operand| operand.value);
    let spec = if operands.iter().any(|operand| operand.is_hexadecimal_fraction) {
        printf::Spec { conversion: b'g', ..Default::default() }
    } else {
        let precision = Some(style.decimals);
        printf::Spec { conversion: b'f', zero: true, width: style.width, precision, ..Default::default() }
    };
    let format = style.format.unwrap_or(Format { before: Vec::new(), spec, after: Vec::new() });
    let (mut count, mut value) = (0_u64, first);
    while if step > 0.0 { value <= last } else { value >= last } {
        p.write(if count > 0 { style.separator } else { b"" }).await?;
        format.write(p, value.into()).await?;
        count += 1;
        value = first + count as f64 * step;
    }
    Ok(count > 0)
}
