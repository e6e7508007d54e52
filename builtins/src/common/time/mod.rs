//! Dates as the GNU tools read and write them.

mod parse;

use hermitsh_engines::time::{self, Moment, TimeZone, ZonedDateTime};
use hermitsh_kernel::{Process, Stop, Timestamp};

pub use self::parse::parse;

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
