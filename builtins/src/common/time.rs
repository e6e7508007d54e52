//! A process's time zone, and dates as the GNU tools read and write them.

use bstr::ByteSlice;
use hermitsh_kernel::{Process, Stop, Timestamp};
use hermitsh_text::time::{self, Moment, TimeZone, ZonedDateTime};
use parse_datetime::ParsedDateTime;

/// The zone that `TZ` names.
pub fn zone(p: &Process) -> TimeZone {
    time::zone(p.env().get("TZ"))
}

/// `stamp` on the calendar of `zone`, if it is within the years -9999 to 9999.
pub fn civil(stamp: Timestamp, zone: &TimeZone) -> Option<ZonedDateTime> {
    time::at(stamp.seconds, stamp.nanos, zone)
}

/// `stamp` in a `strftime` format or, as `ls` shows one that is out of range, in seconds.
pub fn format(p: &Process, stamp: Timestamp, zone: &TimeZone, format: &[u8]) -> Result<Vec<u8>, Stop> {
    let Some(moment) = Moment::at(stamp.seconds, stamp.nanos, zone) else {
        return Ok(stamp.seconds.to_string().into_bytes());
    };
    let mut text = Vec::new();
    moment.format(&mut text, format, p.meter())?;
    Ok(text)
}

/// Reads a date as `date -d` does. What it leaves out is taken from `base`, on the calendar of `zone`.
pub fn parse(text: &[u8], base: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    /// The parser cannot be interrupted, and no date is this long.
    const LONGEST: usize = 4096;
    let mut text = text.to_str().ok().filter(|text| text.len() <= LONGEST)?.trim_start();
    let mut zone = zone.clone();
    // The library would look this name up on the host.
    if let Some(rest) = text.strip_prefix("TZ=\"") {
        let name;
        (name, text) = rest.split_once('"')?;
        zone = time::zone(Some(name.as_bytes()));
    }
    if text.contains("TZ=") {
        return None;
    }
    // The library reads no count of seconds beyond the year 9999, so it is given only the sign and the fraction.
    if let Some(count) = text.strip_prefix('@')
        && let (whole, fraction) = count.trim().split_once(['.', ',']).unwrap_or((count.trim(), "0"))
        && let Ok(seconds) = whole.parse::<i64>()
    {
        let sign = if whole.starts_with('-') { "-" } else { "" };
        let rest = read(&format!("@{sign}0.{fraction}"), base, &zone)?;
        return Some(Timestamp { seconds: seconds.checked_add(rest.seconds)?, ..rest });
    }
    // The library would take this `T` for the military name of a zone.
    if let Some((date, hour)) = text.trim_end().rsplit_once(['T', 't'])
        && date.ends_with(|last: char| last.is_ascii_digit())
        && hour.len() == 2
        && hour.parse::<u8>().is_ok()
    {
        return None;
    }
    let as_written = read(text, base, &zone)?;
    months_first(text, base).and_then(|text| read(&text, base, &zone)).or(Some(as_written))
}

/// Rewrites a date so that its years and months are added as one sum, before its days, if it has any.
///
/// GNU does that, so `2024-03-01 -1 day +1 month` is 31 March. The library adds each item in turn, and gives the 29th.
/// It does not expose the items either, so they are counted by giving them other units and seeing how far the date moves.
fn months_first(text: &str, base: Timestamp) -> Option<String> {
    let text = text.to_ascii_lowercase().replace("years", "year").replace("months", "month");
    if !text.contains("year") && !text.contains("month") {
        return None;
    }
    let with_units = |year: &str, month: &str| text.replace("year", year).replace("month", month);
    let moment = |year, month| Some(read(&with_units(year, month), base, &TimeZone::UTC)?.seconds);
    let least = moment("seconds", "seconds")?;
    let years = (moment("minutes", "seconds")? - least) / 59;
    let months = (moment("seconds", "minutes")? - least) / 59;
    // The library reads a date such as 20240301 only if no space comes before it.
    let gap = if text.starts_with(|first: char| first.is_ascii_digit()) { "" } else { " " };
    let (total, rest) = (years * 12 + months, with_units("seconds", "seconds"));
    Some(format!("{total} months {} seconds{gap}{rest}", -years - months))
}

fn read(text: &str, base: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let (seconds, nanos) = match parse_datetime::parse_datetime_at_date(civil(base, zone)?, text).ok()? {
        ParsedDateTime::InRange(time) => time::epoch(&time),
        ParsedDateTime::Extended(time) => (time.unix_seconds(), time.nanosecond),
    };
    Some(Timestamp { seconds, nanos })
}
