//! Dates and durations in Go's notation, where a layout spells out the moment `Mon Jan 2 15:04:05 MST 2006`.

use hermitsh_engines::time::{self, TimeZone, ZonedDateTime};
use jiff::SignedDuration;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

pub const RFC3339: &str = "2006-01-02T15:04:05Z07:00";

/// Each part of a layout with its `strftime` conversion. A part comes before those that it starts with.
const FIELDS: &[(&str, &str)] = &[
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("1", "%-m"),
    ("__2", "%_j"),
    ("_2", "%e"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-07:00:00", "%::z"),
    ("-07:00", "%:z"),
    ("-0700", "%z"),
    ("-07", "%:::z"),
    ("Z07:00:00", "%::z"),
    ("Z07:00", "%:z"),
    ("Z0700", "%z"),
    ("Z07", "%:::z"),
];

enum Part<'l> {
    Field {
        spelling: &'l str,
        conversion: &'static str,
    },
    /// `.000`, or `.999` to leave out trailing zeros.
    Fraction(&'l str),
    Literal(&'l str),
}

fn parts(mut layout: &str) -> impl Iterator<Item = Part<'_>> {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let digits = || layout[1..].bytes().take_while(u8::is_ascii_digit).count();
        let is_fraction = matches!(first, '.' | ',')
            && ["0", "9"]
                .iter()
                .any(|digit| (1..=9).contains(&digits()) && layout[1..=digits()] == digit.repeat(digits()));
        let field = FIELDS.iter().find(|(spelling, _)| layout.starts_with(spelling));
        let (part, len) = match field.filter(|_| !layout.starts_with("_2006")) {
            Some((spelling, conversion)) => (Part::Field { spelling, conversion }, spelling.len()),
            None if is_fraction => (Part::Fraction(&layout[..=digits()]), digits() + 1),
            None => (Part::Literal(&layout[..first.len_utf8()]), first.len_utf8()),
        };
        layout = &layout[len..];
        Some(part)
    })
}

/// A date, with the name of its zone if that was read and the zone does not give it.
pub struct Moment {
    pub time: ZonedDateTime,
    zone_name: Option<String>,
}

impl From<ZonedDateTime> for Moment {
    fn from(time: ZonedDateTime) -> Self {
        Self { time, zone_name: None }
    }
}

impl Moment {
    pub fn format(&self, layout: &str) -> String {
        let mut out = Vec::new();
        for part in parts(layout) {
            match (part, &self.zone_name) {
                (Part::Literal(text), _) => out.extend(text.bytes()),
                (Part::Fraction(spelling), _) => {
                    let digits = format!("{}{:09}", &spelling[..1], self.time.subsec_nanosecond());
                    let digits = &digits[..spelling.len()];
                    let is_trimmed = spelling.ends_with('9');
                    out.extend(
                        if is_trimmed {
                            digits.trim_end_matches('0').trim_end_matches(['.', ','])
                        } else {
                            digits
                        }
                        .bytes(),
                    );
                }
                (Part::Field { spelling: "MST", .. }, Some(name)) => out.extend(name.bytes()),
                (Part::Field { spelling, .. }, _)
                    if spelling.starts_with('Z') && self.time.offset().is_zero() =>
                {
                    out.push(b'Z');
                }
                (Part::Field { conversion, .. }, _) => {
                    // One conversion is a few bytes, which needs no meter.
                    let _ = time::strftime(
                        &mut out,
                        conversion.as_bytes(),
                        &self.time,
                        &hermitsh_engines::Unmetered,
                    );
                }
            }
        }
        String::from_utf8_lossy(&out).into()
    }

    pub fn plus(self, duration: SignedDuration) -> Option<Self> {
        Some(Self { time: self.time.checked_add(duration).ok()?, ..self })
    }

    pub fn epoch(&self) -> (i64, u32) {
        time::epoch(&self.time)
    }
}

/// Reads `text` in a layout. As in Go, a date with no offset is in UTC, whatever name it gives its zone.
pub fn parse(mut text: &str, layout: &str) -> Option<Moment> {
    let (mut fields, mut zone_name, mut nanos) = (BrokenDownTime::default(), None, 0);
    let (mut format, mut input) = (String::new(), String::new());
    for part in parts(layout) {
        let run =
            |text: &str, most: usize, test: fn(&u8) -> bool| text.bytes().take(most).take_while(test).count();
        let (spelling, conversion) = match part {
            Part::Literal(literal) => {
                text = text.strip_prefix(literal)?;
                continue;
            }
            Part::Fraction(_) => continue,
            Part::Field { spelling, conversion } => (spelling, conversion),
        };
        if spelling.starts_with('_') {
            text = text.trim_start_matches(' ');
        }
        let len = match spelling.as_bytes() {
            [b'Z', ..] if text.starts_with('Z') => 1,
            [b'Z' | b'-', ..] | b"Jan" | b"Mon" | b"PM" | b"pm" | b"2006" | [b'0', ..] => spelling.len(),
            [b'A'..=b'Z', ..] => run(text, 9, u8::is_ascii_alphabetic),
            _ => run(text, spelling.len().max(2), u8::is_ascii_digit),
        };
        let field;
        (field, text) = text.split_at_checked(len).filter(|_| len > 0)?;
        match spelling {
            "MST" => zone_name = Some(field.to_owned()),
            // Go reads the day of the week and does not check it.
            "Mon" | "Monday" => {}
            _ if field == "Z" => {}
            _ => {
                format.extend([conversion, "|"]);
                input.extend([field, "|"]);
            }
        }
        if let (true, Some(rest)) = (conversion.ends_with('S'), text.strip_prefix(['.', ','])) {
            let digits = run(rest, usize::MAX, u8::is_ascii_digit);
            if digits > 0 {
                nanos = format!("{:0<9.9}", &rest[..digits]).parse().ok()?;
                text = &rest[digits..];
            }
        }
    }
    if !text.is_empty() {
        return None;
    } else if !format.is_empty() {
        fields = BrokenDownTime::parse(format, input).ok()?;
    }
    let date = match fields.to_date() {
        Ok(date) => date,
        Err(_) => {
            let (year, month, day) = (fields.year(), fields.month(), fields.day());
            jiff::civil::Date::new(year.unwrap_or(0), month.unwrap_or(1), day.unwrap_or(1)).ok()?
        }
    };
    let [hour, minute, second] =
        [fields.hour(), fields.minute(), fields.second()].map(|part| part.unwrap_or(0));
    let clock = jiff::civil::Time::new(hour, minute, second, nanos).ok()?;
    let offset = fields.offset().unwrap_or(Offset::UTC);
    let stamp = offset.to_timestamp(date.to_datetime(clock)).ok()?;
    let mut moment = Moment::from(stamp.to_zoned_datetime(TimeZone::fixed(offset)));
    moment.zone_name = zone_name.or_else(|| (!offset.is_zero()).then(|| moment.format("-0700")));
    Some(moment)
}

/// Reads a date in `layout` or, if that is the usual one, also a date with no time.
pub fn parse_usual(text: &str, layout: &str) -> Option<Moment> {
    parse(text, layout).or_else(|| parse(text, "2006-01-02").filter(|_| layout == RFC3339))
}

/// Reads a duration such as `-1h30.5m`.
pub fn duration(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut total = SignedDuration::ZERO;
    let is_numeral = |c: char| c.is_ascii_digit() || c == '.';
    while rest != "0" {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeral(c))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeral).unwrap_or(after.len()));
        let seconds = match unit {
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        total = total
            .checked_add(SignedDuration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()?)?;
        if rest.is_empty() {
            break;
        }
    }
    Some(if text.starts_with('-') { -total } else { total })
}
