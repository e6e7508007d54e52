//! The records of an extended header: `LENGTH key=value` and a newline, where the length counts the whole record.

use bstr::ByteSlice;
use hermitsh_kernel::Timestamp;

const SECOND: u32 = 1_000_000_000;

/// The keys and values, up to any record that is malformed.
///
/// The tar crate cuts records at newlines, which a name or one of macOS's attributes can hold.
pub fn records(mut text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (digits, _) = text.split_once_str(" ")?;
        let record;
        (record, text) = text.split_at_checked(digits.to_str().ok()?.parse().ok()?)?;
        record.get(digits.len() + 1..)?.strip_suffix(b"\n")?.split_once_str("=")
    })
}

pub fn record(key: &str, value: &[u8]) -> Vec<u8> {
    let rest = key.len() + value.len() + 3;
    let digits = |number: usize| number.to_string().len();
    [format!("{} {key}=", rest + digits(rest + digits(rest))).as_bytes(), value, b"\n"].concat()
}

/// Reads seconds since 1970, which may have a sign and a fraction.
pub fn parse_time(text: &str) -> Option<Timestamp> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let (seconds, nanos): (i64, u32) = (whole.parse().ok()?, format!("{fraction:0<9.9}").parse().ok()?);
    Some(match whole.starts_with('-') && nanos > 0 {
        true => Timestamp { seconds: seconds.checked_sub(1)?, nanos: SECOND - nanos },
        false => Timestamp { seconds, nanos },
    })
}

pub fn format_time(Timestamp { seconds, nanos }: Timestamp) -> String {
    match seconds < 0 && nanos > 0 {
        true => format!("-{}{}", (seconds + 1).unsigned_abs(), fraction(SECOND - nanos)),
        false => format!("{seconds}{}", fraction(nanos)),
    }
}

/// `.25` for a quarter of a second, and nothing for none.
pub fn fraction(nanos: u32) -> String {
    format!(".{nanos:09}").trim_end_matches('0').trim_end_matches('.').into()
}
