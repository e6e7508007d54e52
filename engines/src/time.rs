//! Time zones from `TZ` values, and GNU's `strftime`.
//!
//! Zone names are looked up in the bundled database, never in the host's.

use jiff::tz::Offset;
pub use jiff::tz::TimeZone;
pub use jiff::{Timestamp, ZonedDateTime};

use crate::{Metering, Stop};

const DAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// The zone that a value of `TZ` names. As in glibc, an unknown name is UTC under that name.
pub fn zone(tz: Option<&[u8]>) -> TimeZone {
    let text = std::str::from_utf8(tz.unwrap_or_default()).unwrap_or_default();
    let name = text.strip_prefix(':').unwrap_or(text);
    if name.is_empty() || name == "UTC" {
        return TimeZone::UTC;
    }
    if let Ok(zone) =
        jiff::tz::TimeZoneDatabase::bundled().get(name.trim_start_matches("/usr/share/zoneinfo/"))
        && zone.iana_name().is_some_and(|spelling| name.ends_with(spelling))
    {
        return zone;
    }
    let letters = name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    TimeZone::posix(name)
        .or_else(|_| TimeZone::posix(&format!("{name},M3.2.0,M11.1.0")))
        .or_else(|_| TimeZone::posix(&format!("{letters}0")))
        .unwrap_or(TimeZone::UTC)
}

/// The moment `seconds` and `nanos` after the epoch, if it falls in the years -9999 to 9999.
pub fn at(seconds: i64, nanos: u32, zone: &TimeZone) -> Option<ZonedDateTime> {
    Some(Timestamp::new(seconds, i32::try_from(nanos).ok()?).ok()?.to_zoned_datetime(zone.clone()))
}

/// Whole seconds since the epoch, rounded down, and the nanoseconds past them.
pub fn epoch(time: &ZonedDateTime) -> (i64, u32) {
    let stamp = time.timestamp();
    (stamp.as_second() - i64::from(stamp.subsec_nanosecond() < 0), time.subsec_nanosecond().unsigned_abs())
}

/// The calendar, weekdays included, repeats after this many years and seconds.
pub const CYCLE_YEARS: i64 = 400;
pub const CYCLE_SECONDS: i64 = 146_097 * 86_400;

/// How many cycles of the calendar to take off `year` to leave one that jiff can hold in any zone.
pub fn excess_cycles(year: i64) -> i64 {
    year.signum() * ((year.saturating_abs() - 9000).max(0) / CYCLE_YEARS)
}

/// A moment in any year that C's `struct tm` can hold. Jiff's own range ends a day before the year 10000.
pub struct Moment {
    time: ZonedDateTime,
    /// How many cycles of the calendar later than `time` it is.
    cycles: i64,
    /// Whether formats are read as the C library reads them, and not as `date` does.
    is_libc: bool,
}

impl Moment {
    /// The moment `seconds` and `nanos` after the epoch.
    pub fn at(seconds: i64, nanos: u32, zone: &TimeZone) -> Option<Self> {
        let cycles = excess_cycles(1970 + seconds / (CYCLE_SECONDS / CYCLE_YEARS));
        let moment =
            Self { time: at(seconds - cycles * CYCLE_SECONDS, nanos, zone)?, cycles, is_libc: false };
        i32::try_from(moment.year(moment.time.year()) - 1900).is_ok().then_some(moment)
    }

    /// The same moment, to be formatted as the C library's `strftime` would.
    ///
    /// That lacks what `date` adds (`%N`, `%q`, `%:z` and the `+` flag), and does not pad a year with zeros.
    pub fn as_in_libc(self) -> Self {
        Self { is_libc: true, ..self }
    }

    /// The real year, for one on the calendar of `time`.
    fn year(&self, year: i16) -> i64 {
        i64::from(year) + self.cycles * CYCLE_YEARS
    }

    /// Appends it in `format`, with the flags (`-_0^#+`), widths and conversions of GNU `date`.
    pub fn format(&self, out: &mut Vec<u8>, format: &[u8], meter: &dyn Metering) -> Result<(), Stop> {
        let mut rest = format;
        while let Some(percent) = memchr::memchr(b'%', rest) {
            out.extend_from_slice(&rest[..percent]);
            let (directive, length) = Directive::parse(&rest[percent..], self.is_libc);
            let source;
            (source, rest) = rest[percent..].split_at(length);
            meter.spend(1 + directive.width.unwrap_or(0) / 64)?;
            meter.admit(out.len().saturating_add(directive.width.unwrap_or(0)))?;
            if !directive.write(out, self, meter)? {
                directive.pad(out, source.len(), b' ');
                out.extend_from_slice(source);
            }
        }
        out.extend_from_slice(rest);
        Ok(())
    }
}

/// Appends `time` in `format`, as [`Moment::format`] does.
pub fn strftime(
    out: &mut Vec<u8>,
    format: &[u8],
    time: &ZonedDateTime,
    meter: &dyn Metering,
) -> Result<(), Stop> {
    Moment { time: time.clone(), cycles: 0, is_libc: false }.format(out, format, meter)
}

#[derive(Clone, Copy, Default)]
struct Directive {
    padding: Option<u8>,
    upper: bool,
    swap_case: bool,
    width: Option<usize>,
    colons: usize,
    conversion: u8,
}

impl Directive {
    /// Reads the directive at the start of `text`, and says how long it is.
    fn parse(text: &[u8], is_libc: bool) -> (Self, usize) {
        let mut directive = Self::default();
        let mut bytes = text.iter().copied().skip(1).peekable();
        while let Some(flag) = bytes.next_if(|byte| b"-_0^#".contains(byte) || *byte == b'+' && !is_libc) {
            match flag {
                b'^' => directive.upper = true,
                b'#' => directive.swap_case = true,
                _ => directive.padding = Some(flag),
            }
        }
        while let Some(digit) = bytes.next_if(u8::is_ascii_digit) {
            let width =
                directive.width.unwrap_or(0).saturating_mul(10).saturating_add(usize::from(digit - b'0'));
            directive.width = Some(width.min(i32::MAX as usize));
        }
        let modifier = bytes.next_if(|byte| matches!(byte, b'E' | b'O'));
        while !is_libc && bytes.next_if_eq(&b':').is_some() {
            directive.colons += 1;
        }
        let conversion = bytes.next().unwrap_or(0);
        let refused: &[u8] = match modifier {
            _ if is_libc && matches!(conversion, b'N' | b'q') => b"Nq",
            Some(b'E') => b"aAbBdDeFgGhHIjklmMNSUVwW",
            Some(_) => b"aAcDFxXY",
            None => b"",
        };
        if !refused.contains(&conversion) && directive.colons <= if conversion == b'z' { 3 } else { 0 } {
            directive.conversion = conversion;
        }
        (directive, text.len() - bytes.len())
    }

    /// Answers false for a conversion that does not exist.
    fn write(self, out: &mut Vec<u8>, moment: &Moment, meter: &dyn Metering) -> Result<bool, Stop> {
        let time = &moment.time;
        if let Some((value, digits, fill)) = numeric(self.conversion, moment) {
            let year = matches!(self.conversion, b'Y' | b'G' | b'C');
            let digits = if year && moment.is_libc { 1 } else { digits };
            let plus = year
                && self.padding == Some(b'+')
                && (self.width > Some(digits) || value >= 10_i64.pow(digits as u32));
            let sign = if value < 0 {
                "-"
            } else if plus {
                "+"
            } else {
                ""
            };
            self.number(out, sign, &value.unsigned_abs().to_string(), digits, fill);
            return Ok(true);
        }
        let day = DAYS[time.weekday().to_sunday_zero_offset() as usize];
        let month = MONTHS[time.month() as usize - 1];
        let shout = Self { upper: self.upper || self.swap_case, swap_case: false, ..self };
        match self.conversion {
            b'a' => shout.text(out, &day.as_bytes()[..3]),
            b'A' => shout.text(out, day.as_bytes()),
            b'b' | b'h' => shout.text(out, &month.as_bytes()[..3]),
            b'B' => shout.text(out, month.as_bytes()),
            b'p' => self.text(out, if time.hour() < 12 { b"AM" } else { b"PM" }),
            b'P' => Self { swap_case: true, ..self }.text(out, if time.hour() < 12 { b"am" } else { b"pm" }),
            b'Z' => {
                self.text(out, time.time_zone().to_offset_info(time.timestamp()).abbreviation().as_bytes())
            }
            b'n' => self.text(out, b"\n"),
            b't' => self.text(out, b"\t"),
            b'%' if self.width.is_none() => out.push(b'%'),
            b'z' => self.offset(out, time.offset()),
            b'N' => self.fraction(out, time.subsec_nanosecond()),
            b'F' => {
                let width = self.width.map(|width| width.saturating_sub(6));
                // Without flags, a year of more than four digits gets a plus sign.
                let padding = self.padding.or((width.is_none() && !moment.is_libc).then_some(b'+'));
                Self { width, padding, conversion: b'Y', ..self }.write(out, moment, meter)?;
                moment.format(out, b"-%m-%d", meter)?;
            }
            conversion => {
                let Some(format) = composite(conversion) else { return Ok(false) };
                let mut text = Vec::new();
                moment.format(&mut text, format.as_bytes(), meter)?;
                Self { swap_case: false, ..self }.text(out, &text);
            }
        }
        Ok(true)
    }

    fn fill(self, default: u8) -> Option<u8> {
        match self.padding {
            None => Some(default),
            Some(b'-') => None,
            Some(b'_') => Some(b' '),
            Some(_) => Some(b'0'),
        }
    }

    fn pad(self, out: &mut Vec<u8>, length: usize, default: u8) {
        if let (Some(fill), Some(width)) = (self.fill(default), self.width) {
            out.resize(out.len() + width.saturating_sub(length), fill);
        }
    }

    fn text(self, out: &mut Vec<u8>, text: &[u8]) {
        self.pad(out, text.len(), b' ');
        out.extend(text.iter().map(|byte| match (self.swap_case, self.upper) {
            (true, _) => byte.to_ascii_lowercase(),
            (_, true) => byte.to_ascii_uppercase(),
            _ => *byte,
        }));
    }

    fn number(self, out: &mut Vec<u8>, sign: &str, digits: &str, width: usize, default: u8) {
        let (before, after) = if self.fill(default) == Some(b'0') { (sign, "") } else { ("", sign) };
        out.extend_from_slice(before.as_bytes());
        Self { width: self.width.or(Some(width)), ..self }.pad(out, sign.len() + digits.len(), default);
        out.extend_from_slice(after.as_bytes());
        out.extend_from_slice(digits.as_bytes());
    }

    fn offset(self, out: &mut Vec<u8>, offset: Offset) {
        let total = offset.seconds().unsigned_abs();
        let (hours, minutes, seconds) = (total / 3600, total / 60 % 60, total % 60);
        let (digits, width) = match self.colons {
            0 => ((hours * 100 + minutes).to_string(), 5),
            3 if minutes == 0 && seconds == 0 => (hours.to_string(), 3),
            colons if colons == 1 || colons == 3 && seconds == 0 => (format!("{hours}:{minutes:02}"), 6),
            _ => (format!("{hours}:{minutes:02}:{seconds:02}"), 9),
        };
        self.number(out, if offset.seconds() < 0 { "-" } else { "+" }, &digits, width, b'0');
    }

    /// The width of `%N` is a precision, and its padding goes on the right.
    fn fraction(self, out: &mut Vec<u8>, nanos: i32) {
        let width = self.width.unwrap_or(9);
        let all = format!("{nanos:09}");
        let digits = &all[..all[..width.min(9)].trim_end_matches('0').len().max(1)];
        out.extend_from_slice(digits.as_bytes());
        let padding = self.padding.filter(|&flag| flag != b'-' || self.width.is_some());
        Self { width: Some(width), padding, ..self }.pad(out, digits.len(), b'0');
    }
}

/// The value of a numeric conversion, with its usual width and padding.
fn numeric(conversion: u8, moment: &Moment) -> Option<(i64, usize, u8)> {
    let time = &moment.time;
    let week_from = |weekday: i8| (i64::from(time.day_of_year()) + 6 - i64::from(weekday)) / 7;
    let hour12 = i64::from((time.hour() + 11) % 12 + 1);
    Some(match conversion {
        b'Y' => (moment.year(time.year()), 4, b'0'),
        b'C' => (moment.year(time.year()) / 100, 2, b'0'),
        b'y' => (i64::from(time.year()).abs() % 100, 2, b'0'),
        b'G' => (moment.year(time.date().iso_week_date().year()), 4, b'0'),
        b'g' => (i64::from(time.date().iso_week_date().year()).abs() % 100, 2, b'0'),
        b'V' => (time.date().iso_week_date().week().into(), 2, b'0'),
        b'U' => (week_from(time.weekday().to_sunday_zero_offset()), 2, b'0'),
        b'W' => (week_from(time.weekday().to_monday_zero_offset()), 2, b'0'),
        b'q' => (i64::from(time.month() + 2) / 3, 1, b'0'),
        b'm' => (time.month().into(), 2, b'0'),
        b'd' => (time.day().into(), 2, b'0'),
        b'e' => (time.day().into(), 2, b' '),
        b'j' => (time.day_of_year().into(), 3, b'0'),
        b'u' => (time.weekday().to_monday_one_offset().into(), 1, b'0'),
        b'w' => (time.weekday().to_sunday_zero_offset().into(), 1, b'0'),
        b'H' => (time.hour().into(), 2, b'0'),
        b'k' => (time.hour().into(), 2, b' '),
        b'I' => (hour12, 2, b'0'),
        b'l' => (hour12, 2, b' '),
        b'M' => (time.minute().into(), 2, b'0'),
        b'S' => (time.second().into(), 2, b'0'),
        b's' => (epoch(time).0 + moment.cycles * CYCLE_SECONDS, 1, b'0'),
        _ => return None,
    })
}

fn composite(conversion: u8) -> Option<&'static str> {
    Some(match conversion {
        b'c' => "%a %b %e %H:%M:%S %Y",
        b'D' | b'x' => "%m/%d/%y",
        b'T' | b'X' => "%H:%M:%S",
        b'R' => "%H:%M",
        b'r' => "%I:%M:%S %p",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Unmetered;

    fn show(tz: &str, format: &str) -> String {
        let time = at(1_767_476_106, 12_300_000, &zone(Some(tz.as_bytes()))).unwrap();
        let mut out = Vec::new();
        strftime(&mut out, format.as_bytes(), &time, &Unmetered).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn formats_as_gnu_date_does() {
        for (format, expected) in [
            (
                "%c|%x|%r|%F|%+6Y|%12D",
                "Sun Jan  4 03:05:06 2026|01/04/26|03:05:06 AM|2026-01-04|+02026|    01/04/26",
            ),
            ("%^a|%#a|%#p|%#Z|%^P|%010a", "SUN|SUN|am|ist|am|0000000Sun"),
            ("%-d|%_d|%0e|%5d|%-5d|%3N|%12N|%-N", "4| 4|04|00004|4|012|012300000000|012300000"),
            (
                "%z|%:z|%::z|%:::z|%-z|%_z|%8z|%_8:z",
                "+0530|+05:30|+05:30:00|+05:30|+530| +530|+0000530|   +5:30",
            ),
            ("%q|%G|%U|%W|%V|%u|%w|%l|%s", "1|2026|01|00|01|7|0| 3|1767476106"),
            ("%Ey|%Od|%Ed|%Q|%5Q|%:d|%%|%", "26|04|%Ed|%Q|  %5Q|%:d|%|%"),
        ] {
            assert_eq!(show("IST-5:30", format), expected);
        }
    }

    #[test]
    fn reads_tz_as_glibc_does() {
        for (tz, expected) in [
            ("Foo/Bar", "Foo +0000"),
            ("", "UTC +0000"),
            ("UTC+3", "UTC -0300"),
            ("AEST-10AEDT", "AEST +1000"),
        ] {
            assert_eq!(show(tz, "%Z %z"), expected);
        }
        assert_eq!(show("America/New_York", "%Z %z"), "EST -0500");
    }
}
