//! A process's time zone, and dates as the GNU tools read and write them.

use bstr::ByteSlice;
use hermitsh_kernel::{Process, Stop, Timestamp};
use hermitsh_text::time::{self, TimeZone, ZonedDateTime};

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
    let Some(moment) = civil(stamp, zone) else { return Ok(stamp.seconds.to_string().into_bytes()) };
    let mut text = Vec::new();
    time::strftime(&mut text, format, &moment, p.meter())?;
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
    let parsed = parse_datetime::parse_datetime_at_date(civil(base, &zone)?, text).ok()?;
    let (seconds, nanos) = time::epoch(parsed.as_zoned()?);
    Some(Timestamp { seconds, nanos })
}
