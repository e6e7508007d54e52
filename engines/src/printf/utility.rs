//! The `printf` utility, as bash's builtin and as the coreutils program.

use bstr::ByteSlice;

use super::{LongDouble, Parsed, Spec, make_room, parse_float, parse_integer};
use crate::escape::{self, Escape};
use crate::{Metering, Stop, quote};

/// Formats `%(format)T`. The time is in seconds since the epoch; -1 is now, and -2 is when the shell started.
pub type FormatTime<'a> = &'a (dyn Fn(&[u8], i64) -> Result<Vec<u8>, Stop> + Sync);

#[derive(Clone, Copy)]
pub enum Dialect<'a> {
    Bash(FormatTime<'a>),
    Coreutils,
}

/// A message for standard error, without the `printf: ` before it or the newline after.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// How much of the output the real command has written by then.
    pub after: usize,
    pub message: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub output: Vec<u8>,
    pub diagnostics: Vec<Diagnostic>,
    /// The variables that bash's `%n` sets.
    pub counts: Vec<(Vec<u8>, usize)>,
    /// The exit status is 1.
    pub failed: bool,
}

/// Applies `format` to `arguments`, as many times as it takes to use them up.
///
/// `is_utf8` says whether the locale's characters are UTF-8. It is asked only about text beyond ASCII.
pub fn run(
    format: &[u8],
    arguments: &[impl AsRef<[u8]>],
    dialect: Dialect<'_>,
    is_utf8: &dyn Fn() -> bool,
    meter: &dyn Metering,
) -> Result<Outcome, Stop> {
    let mut arguments = arguments.iter().map(AsRef::as_ref);
    let mut printer = Printer {
        arguments: &mut arguments,
        dialect,
        bash: matches!(dialect, Dialect::Bash(_)),
        is_utf8,
        outcome: Outcome::default(),
        pass_start: 0,
        lines_searched: 0,
        diagnostic_bytes: 0,
        meter,
    };
    match printer.passes(format) {
        Ok(()) | Err(Halt::Done) => Ok(printer.outcome),
        Err(Halt::Stop(stop)) => Err(stop),
    }
}

enum Halt {
    /// `\c`, or an error that has been recorded.
    Done,
    Stop(Stop),
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

struct Printer<'a> {
    arguments: &'a mut dyn ExactSizeIterator<Item = &'a [u8]>,
    dialect: Dialect<'a>,
    bash: bool,
    is_utf8: &'a dyn Fn() -> bool,
    outcome: Outcome,
    pass_start: usize,
    /// How much of the output has been searched for the last complete line.
    lines_searched: usize,
    diagnostic_bytes: usize,
    meter: &'a dyn Metering,
}

impl<'a> Printer<'a> {
    fn passes(&mut self, format: &[u8]) -> Result<(), Halt> {
        loop {
            let before = self.arguments.len();
            self.pass_start = self.outcome.output.len();
            self.pass(format)?;
            if self.arguments.len() == 0 || self.arguments.len() == before {
                break;
            }
        }
        match self.arguments.next() {
            Some(excess) if !self.bash => self
                .warn(format!("warning: ignoring excess arguments, starting with {}", quote::curly(excess))),
            _ => Ok(()),
        }
    }

    fn pass(&mut self, mut format: &[u8]) -> Result<(), Halt> {
        let escapes = if self.bash { escape::Dialect::Format } else { escape::Dialect::GnuFormat };
        while !format.is_empty() {
            let len = memchr::memchr2(b'%', b'\\', format).unwrap_or(format.len());
            self.meter.spend(1 + len / 64)?;
            make_room(&mut self.outcome.output, len + 32, self.meter)?;
            self.outcome.output.extend_from_slice(&format[..len]);
            format = &format[len..];
            match format {
                [b'%', b'%', after @ ..] => {
                    self.outcome.output.push(b'%');
                    format = after;
                }
                [b'%', ..] => self.conversion(&mut format)?,
                [_, after @ ..] => {
                    format = after;
                    let mut output = std::mem::take(&mut self.outcome.output);
                    let escape = self.decode(&mut format, escapes, &mut output);
                    self.outcome.output = output;
                    self.check_escape(escape)?;
                }
                [] => {}
            }
        }
        Ok(())
    }

    /// Decodes one escape. A character that the locale lacks is written as an escape again.
    fn decode(&self, rest: &mut &[u8], dialect: escape::Dialect, out: &mut Vec<u8>) -> Escape {
        let (is_unicode, start) = (matches!(rest, [b'u' | b'U', ..]), out.len());
        let escape = escape::decode_one(rest, dialect, out);
        if is_unicode
            && let (Some(c), 2..) = bstr::decode_utf8(&out[start..])
            && !(self.is_utf8)()
        {
            let code = u32::from(c);
            out.truncate(start);
            out.extend(
                if code > 0xffff { format!("\\U{code:08X}") } else { format!("\\u{code:04X}") }.bytes(),
            );
        }
        escape
    }

    fn warn(&mut self, message: impl Into<Vec<u8>>) -> Result<(), Halt> {
        let Outcome { output, diagnostics, .. } = &mut self.outcome;
        let mut after = output.len();
        if self.bash {
            // Bash's output is line-buffered.
            let from = std::mem::replace(&mut self.lines_searched, output.len());
            let written = diagnostics.last().map_or(0, |last| last.after);
            after = output[from..].rfind_byte(b'\n').map_or(written, |newline| from + newline + 1);
        }
        let message = message.into();
        self.diagnostic_bytes += message.len() + 64;
        self.meter.admit(self.diagnostic_bytes)?;
        diagnostics.push(Diagnostic { after, message });
        Ok(())
    }

    fn error(&mut self, message: impl Into<Vec<u8>>) -> Result<(), Halt> {
        self.outcome.failed = true;
        self.warn(message)
    }

    fn fatal(&mut self, message: impl Into<Vec<u8>>) -> Result<(), Halt> {
        self.error(message)?;
        Err(Halt::Done)
    }

    fn check_escape(&mut self, escape: Escape) -> Result<(), Halt> {
        match escape {
            Escape::Text => Ok(()),
            Escape::Stop => Err(Halt::Done),
            Escape::MissingDigits(_) if !self.bash => self.fatal("missing hexadecimal number in escape"),
            Escape::MissingDigits(b'x') => self.warn("missing hex digit for \\x"),
            Escape::MissingDigits(letter) => {
                self.warn(format!("missing unicode digit for \\{}", char::from(letter)))
            }
            Escape::InvalidCharacter(letter, value) => {
                let digits = if letter == b'u' { 4 } else { 8 };
                self.fatal(format!(
                    "invalid universal character name \\{}{value:0digits$x}",
                    char::from(letter)
                ))
            }
        }
    }

    /// Carries out the conversion that `format` starts with, and moves past it.
    fn conversion(&mut self, format: &mut &[u8]) -> Result<(), Halt> {
        let (mut spec, len) = Spec::parse(&format[1..]);
        let (source, after) = format.split_at(1 + len);
        if !self.bash && !coreutils_accepts(&spec, source) {
            return self.fatal([source, b": invalid conversion specification"].concat());
        }
        if spec.star_width {
            spec.set_width(self.star("field width")?);
        }
        if spec.star_precision {
            spec.set_precision(self.star("precision")?);
        }
        if let (b'(', Dialect::Bash(format_time)) = (spec.conversion, self.dialect) {
            *format = self.time(&spec, after, format_time)?.unwrap_or(&format[1..]);
            return Ok(());
        }
        *format = after;
        let meter = self.meter;
        match spec.conversion {
            b'd' | b'i' => spec.signed(self.signed()?, &mut self.outcome.output, meter)?,
            b'o' | b'u' | b'x' | b'X' => spec.unsigned(self.unsigned()?, &mut self.outcome.output, meter)?,
            b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G' => {
                spec.long_double(self.float()?, &mut self.outcome.output, meter)?
            }
            b's' => spec.bytes(self.text(), &mut self.outcome.output, meter)?,
            b'c' => {
                let byte = self.text().first().copied().unwrap_or(0);
                Spec { precision: None, ..spec }.bytes(&[byte], &mut self.outcome.output, meter)?;
            }
            b'b' => self.escaped(&spec)?,
            b'q' | b'Q' => self.quoted(spec)?,
            b'n' => self.count()?,
            0 => self.fatal([b"`", source, b"': missing format character"].concat())?,
            other => self.fatal([b"`", &[other][..], b"': invalid format character"].concat())?,
        }
        Ok(())
    }

    fn text(&mut self) -> &'a [u8] {
        self.arguments.next().unwrap_or_default()
    }

    fn escaped(&mut self, spec: &Spec) -> Result<(), Halt> {
        let dialect = if self.bash { escape::Dialect::Argument } else { escape::Dialect::GnuArgument };
        let mut rest = self.text();
        self.meter.admit(rest.len())?;
        let mut decoded = Vec::with_capacity(rest.len());
        let mut ending = Escape::Text;
        while ending == Escape::Text && !rest.is_empty() {
            self.meter.spend(1)?;
            let (plain, after) =
                rest.split_once_str("\\").map_or((rest, None), |(plain, after)| (plain, Some(after)));
            decoded.extend_from_slice(plain);
            rest = after.unwrap_or_default();
            match after.map(|_| self.decode(&mut rest, dialect, &mut decoded)) {
                Some(warning @ Escape::MissingDigits(_)) if self.bash => self.check_escape(warning)?,
                escape => ending = escape.unwrap_or(Escape::Text),
            }
        }
        spec.bytes(&decoded, &mut self.outcome.output, self.meter)?;
        self.check_escape(ending)
    }

    fn quoted(&mut self, mut spec: Spec) -> Result<(), Halt> {
        let Some(mut text) = self.arguments.next().or(self.bash.then_some(b"")) else { return Ok(()) };
        if spec.conversion == b'Q' {
            text = &text[..text.len().min(spec.precision.take().unwrap_or(usize::MAX))];
        }
        self.meter.admit(text.len().saturating_mul(4))?;
        let quoted = match (self.bash, text.is_ascii() || (self.is_utf8)()) {
            (true, true) => quote::backslashed(text),
            (true, false) => quote::ansi_c_bytes(text),
            (false, true) => quote::shell_escape(text).into_bytes(),
            (false, false) => quote::always_bytes(text).into_bytes(),
        };
        Ok(spec.bytes(&quoted, &mut self.outcome.output, self.meter)?)
    }

    fn count(&mut self) -> Result<(), Halt> {
        let name = self.text();
        if name.first().is_some_and(u8::is_ascii_digit)
            || name.iter().any(|&byte| byte != b'_' && !byte.is_ascii_alphanumeric())
        {
            return self.fatal([b"`", name, b"': not a valid identifier"].concat());
        }
        if !name.is_empty() {
            self.outcome.counts.push((name.to_vec(), self.outcome.output.len() - self.pass_start));
        }
        Ok(())
    }

    /// Carries out `%(…)T`, given what follows its parenthesis. Returns the rest of the format if it is well formed.
    fn time<'f>(
        &mut self,
        spec: &Spec,
        text: &'f [u8],
        format_time: FormatTime<'_>,
    ) -> Result<Option<&'f [u8]>, Halt> {
        let mut depth = 1usize;
        let close = text.iter().position(|&byte| {
            depth = depth + usize::from(byte == b'(') - usize::from(byte == b')');
            depth == 0
        });
        let (inner, after) = close.map_or((text, &text[..0]), |close| (&text[..close], &text[close + 1..]));
        self.meter.spend(inner.len() / 8)?;
        let Some(after) = after.strip_prefix(b"T") else {
            self.warn(
                [b"warning: `", &after[..after.len().min(1)], b"': invalid time format specification"]
                    .concat(),
            )?;
            self.outcome.output.push(b'%');
            return Ok(None);
        };
        let seconds = if self.arguments.len() == 0 { -1 } else { self.signed()? };
        let time = format_time(if inner.is_empty() { b"%X" } else { inner }, seconds)?;
        spec.bytes(&time, &mut self.outcome.output, self.meter)?;
        Ok(Some(after))
    }

    fn star(&mut self, what: &str) -> Result<i64, Halt> {
        let value = self.signed()?;
        let clamped = value.clamp(i32::MIN.into(), i32::MAX.into());
        // Any negative precision is as good as none.
        if clamped != value && !self.bash && (value > 0 || what != "precision") {
            self.fatal(format!("invalid {what}: ‘{value}’"))?;
        }
        Ok(clamped)
    }

    fn signed(&mut self) -> Result<i64, Halt> {
        self.number(i64::from, |text| {
            let Parsed { value, len, .. } = parse_integer(text);
            let clamped = value.clamp(i64::MIN.into(), i64::MAX.into());
            Parsed { value: clamped as i64, len, out_of_range: clamped != value }
        })
    }

    fn unsigned(&mut self) -> Result<u64, Halt> {
        self.number(u64::from, |text| {
            let Parsed { value, len, out_of_range } = parse_integer(text);
            Parsed { value: if out_of_range { u64::MAX } else { value as u64 }, len, out_of_range }
        })
    }

    fn float(&mut self) -> Result<LongDouble, Halt> {
        self.meter.spend(64)?;
        self.number(|code| parse_float(code.to_string().as_bytes()).value, parse_float)
    }

    /// The next argument as a number. One that starts with a quote stands for the code of its next character.
    fn number<T>(&mut self, from_code: fn(u32) -> T, parse: fn(&[u8]) -> Parsed<T>) -> Result<T, Halt> {
        let text = self.text();
        if let [b'\'' | b'"', rest @ ..] = text
            && (self.bash || !rest.is_empty())
        {
            let (code, len) = match bstr::decode_utf8(rest) {
                (Some(c), len @ 2..) if (self.is_utf8)() => (c.into(), len),
                _ => (rest.first().map_or(0, |&byte| byte.into()), 1),
            };
            if !self.bash && rest.len() > len {
                let ignored = b": character(s) following character constant have been ignored";
                self.warn([b"warning: ", &rest[len..], ignored].concat())?;
            }
            return Ok(from_code(code));
        }
        let Parsed { value, len, out_of_range } = parse(text);
        if self.bash && len < text.len() {
            let kind = match text {
                [b'0', b'0'..=b'9', ..] => "octal ",
                [b'0', b'x', ..] => "hex ",
                _ => "",
            };
            self.error([text, format!(": invalid {kind}number").as_bytes()].concat())?;
        } else if self.bash && out_of_range {
            self.warn([b"warning: ", text, b": Numerical result out of range"].concat())?;
        } else if out_of_range || len < text.len() {
            let problem = match len {
                _ if out_of_range => "Numerical result out of range",
                0 => "expected a numeric value",
                _ => "value not completely converted",
            };
            self.error(format!("{}: {problem}", quote::curly(text)))?;
        }
        Ok(value)
    }
}

/// Coreutils refuses the combinations of flag and conversion that C leaves undefined.
fn coreutils_accepts(spec: &Spec, source: &[u8]) -> bool {
    let among = |conversions: &[u8]| conversions.contains(&spec.conversion);
    let undefined = spec.alternate && among(b"cdisu")
        || spec.zero && among(b"cs")
        || spec.grouping && among(b"aAceEosxX")
        || spec.precision.is_some() && among(b"c");
    matches!(source, b"%b" | b"%q") || among(b"aAcdeEfFgGiosuxX") && !undefined
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Unmetered;
    use crate::metering::FixedWork;

    const BASH: Dialect =
        Dialect::Bash(&|format, seconds| Ok(format!("{}@{seconds}", format.as_bstr()).into_bytes()));

    fn printed(format: &str, arguments: &str, dialect: Dialect) -> (String, Vec<String>) {
        let arguments: Vec<&str> = arguments.split_terminator(',').collect();
        let outcome = run(format.as_bytes(), &arguments, dialect, &|| true, &Unmetered).unwrap();
        let messages = outcome.diagnostics.iter().map(|diagnostic| diagnostic.message.as_bstr().to_string());
        (outcome.output.as_bstr().to_string(), messages.collect())
    }

    #[test]
    fn conversions() {
        for (format, arguments, expected) in [
            ("%s=%d;", "a,1,b", "a=1;b=0;"),
            ("%-4s|%4.2s|%*d|%c", "a,xyz,-3,7,hi", "a   |  xy|7  |h"),
            ("%+05d %#x %#o %.0d|%u", "42,255,8,0,-1", "+0042 0xff 010 |18446744073709551615"),
            ("%d %d %d", "0x1f,010,'é", "31 8 233"),
            (
                "%.20f %.2f %.0f %.0f",
                "0.1,2.675,2.5,1e25",
                "0.10000000000000000000 2.67 2 10000000000000000000000000",
            ),
            (
                "%e %g %g %G %#.3g %g",
                "0,100000,999999.5,1e-5,1,0.0001",
                "0.000000e+00 100000 1e+06 1E-05 1.00 0.0001",
            ),
            ("%a %.1a %05f", "1,0x1.ffp0,-inf", "0x8p-3 0x1.0p+1  -inf"),
            ("%b|%q|%.2Q|%b|x", r"a\tb,a b,a b,c\cd", "a\tb|a\\ b|a\\ |c"),
            ("%6(%Y)T %()T", "5", "  %Y@5 %X@-1"),
        ] {
            assert_eq!(printed(format, arguments, BASH), (expected.to_owned(), Vec::new()), "{format}");
        }
    }

    #[test]
    fn diagnostics() {
        for (format, argument, dialect, output, message) in [
            ("%d", "12x", BASH, "12", "12x: invalid number"),
            ("%d", "08", BASH, "0", "08: invalid octal number"),
            ("a%yb", "", BASH, "a", "`y': invalid format character"),
            ("%d", "x", Dialect::Coreutils, "0", "‘x’: expected a numeric value"),
            ("%05s", "x", Dialect::Coreutils, "", "%05s: invalid conversion specification"),
        ] {
            assert_eq!(printed(format, argument, dialect), (output.to_owned(), vec![message.to_owned()]));
        }
    }

    #[test]
    fn huge_widths_are_not_admitted() {
        for format in ["%2000000000s", "%.2000000000f", "%.99999999999999999999e", "%02000000000d"] {
            assert_eq!(run(format.as_bytes(), &["1"], BASH, &|| true, &FixedWork::new(1 << 30)), Err(Stop));
        }
    }
}
