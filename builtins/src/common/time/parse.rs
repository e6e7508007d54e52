//! Dates as `date -d` reads them. The library does the reading, and is given another spelling where it would differ from GNU.

use bstr::ByteSlice;
use hermitsh_engines::time::{self, TimeZone};
use hermitsh_kernel::Timestamp;
use jiff::tz::Offset;
use parse_datetime::ParsedDateTime;

use super::civil;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const UNITS: [&str; 10] =
    ["year", "month", "fortnight", "week", "day", "hour", "minute", "min", "second", "sec"];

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
    let text = respell(&text.to_ascii_lowercase())?;
    if is_relative(&text) {
        return shift(&text, base, &zone);
    }
    let Some((name, offset)) = local_name(&text, base, &zone) else { return sum(&text, base, &zone) };
    let at_offset = |offset: Offset| {
        let (sign, minutes) = (if offset.is_negative() { '-' } else { '+' }, offset.seconds().abs() / 60);
        let spelling = format!("utc{sign}{:02}:{:02}", minutes / 60, minutes % 60);
        let pieces = pieces(&text).map(|piece| if piece == name { &spelling } else { piece });
        sum(&pieces.collect::<String>(), base, &zone)
    };
    let moment = at_offset(offset)?;
    match name_at(moment, &zone) {
        // The name may have stood for another offset then.
        Some((actual, offset)) if actual == name => at_offset(offset),
        // Winter's name is no name for a date in summer, though a winter date may be moved there.
        _ => pieces(&text)
            .any(|word| is_unit(word) || matches!(word, "yesterday" | "tomorrow"))
            .then_some(moment),
    }
}

/// Splits a text into its runs of letters and what lies between them.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let runs =
        text.as_bytes().chunk_by(|left, right| left.is_ascii_alphabetic() == right.is_ascii_alphabetic());
    runs.filter_map(|run| run.to_str().ok())
}

fn is_unit(word: &str) -> bool {
    UNITS.contains(&word.strip_suffix('s').unwrap_or(word))
}

/// Whether a text names no date, weekday, time or zone, as `3 weeks ago` does not.
fn is_relative(text: &str) -> bool {
    const WORDS: [&str; 9] =
        ["ago", "hence", "last", "next", "now", "this", "today", "tomorrow", "yesterday"];
    let following = pieces(text).skip(1).chain([""]);
    pieces(text).zip(following).all(|(piece, next)| match piece.trim_matches([' ', '+', '-']) {
        "" => true,
        count if count.bytes().all(|byte| byte.is_ascii_digit()) => is_unit(next),
        word => is_unit(word) || WORDS.contains(&word),
    })
}

/// Moves `base` by relative items alone. GNU keeps it in winter or summer time, so `+90 days` can change the hour.
fn shift(text: &str, base: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let info = |moment| Some(zone.to_offset_info(civil(moment, zone)?.timestamp()));
    let (moved, before) = (sum(text, base, zone)?, info(base)?);
    match info(moved) {
        Some(after) if after.dst() != before.dst() => sum(text, base, &TimeZone::fixed(before.offset())),
        _ => Some(moved),
    }
}

/// Spells out the numbers whose meaning the library would mistake. Gives `None` for a form that only it accepts.
fn respell(text: &str) -> Option<String> {
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let is_month = |word: &str| MONTHS.iter().any(|name| word.starts_with(name));
    let words: Vec<&str> = text.split_ascii_whitespace().collect();
    let mut spelled = Vec::new();
    for (index, &word) in words.iter().enumerate() {
        if word.matches('.').count() == 2 && word.split('.').all(is_number) {
            return None;
        }
        // In `2024 jan 15` the number is a day, and a wrong one. The library would read it as 20:24.
        if word.parse::<u64>().is_ok_and(|day| day > 31)
            && is_number(word)
            && words.get(index + 1).is_some_and(|next| is_month(next))
        {
            return None;
        }
        let is_count = words.get(index + 1).is_some_and(|next| is_unit(next));
        spelled.push(match words[..index] {
            _ if !is_number(word) => word.to_owned(),
            [] | [.., "+" | "-"] => word.to_owned(),
            // In `may 30 2 days ago`, the 2 is not a year.
            [.., month, day] if is_count && is_number(day) && is_month(month) => {
                format!("today {word}")
            }
            // The library reads a date such as 20240301 only at the start.
            _ if !is_count && matches!(word.len(), 6 | 8) => {
                let (year, rest) = word.split_at(word.len() - 4);
                format!("{year}-{}-{}", &rest[..2], &rest[2..])
            }
            _ => word.to_owned(),
        });
    }
    Some(spelled.join(" "))
}

/// What `zone` is called at a moment, in lower case, and its offset then.
fn name_at(moment: Timestamp, zone: &TimeZone) -> Option<(String, Offset)> {
    let info = zone.to_offset_info(civil(moment, zone)?.timestamp());
    Some((info.abbreviation().to_ascii_lowercase(), info.offset()))
}

/// A name that `zone` has in the year from `base` on, if the text uses one.
///
/// It wins over the usual meaning, so that `date` reads its own output: in Shanghai, `CST` is not Chicago's time.
fn local_name(text: &str, base: Timestamp, zone: &TimeZone) -> Option<(String, Offset)> {
    // A name that is followed by `DST` is being used as a fixed zone.
    let is_used = |name: &str| pieces(text).any(|piece| piece == name) && !text.contains("dst");
    let quarters = (0..4)
        .map(|quarter| Timestamp { seconds: base.seconds.saturating_add(quarter * 90 * 86_400), ..base });
    quarters
        .filter_map(|moment| name_at(moment, zone))
        .find(|(name, _)| !matches!(&**name, "utc" | "gmt") && is_used(name))
}

/// Reads a date in lower case, and adds its relative items in GNU's order.
fn sum(text: &str, base: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let as_written = read(text, base, zone)?;
    months_first(text, base).and_then(|text| read(&text, base, zone)).or(Some(as_written))
}

/// Rewrites a date so that its years and months are added as one sum, before its days, if it has any.
///
/// GNU does that, so `2024-03-01 -1 day +1 month` is 31 March. The library adds each item in turn, and gives the 29th.
/// It does not expose the items either, so they are counted by giving them other units and seeing how far the date moves.
fn months_first(text: &str, base: Timestamp) -> Option<String> {
    let text = text.replace("years", "year").replace("months", "month");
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
