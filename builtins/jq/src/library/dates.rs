//! Dates: seconds since the epoch, C's broken-down times as arrays, and text.

use hermitsh_engines::time::{self, TimeZone, ZonedDateTime};
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::BrokenDownTime;

use super::Parameters::Values;
use super::{Builtin, Call, function, generator, single};
use crate::budget;
use crate::value::{Fallible, Fault, Text, Value};

pub(super) const BUILTINS: &[Builtin] = &[
    function!("gmtime", |input| break_down(&input, &TimeZone::UTC, "gmtime")),
    generator!("localtime", Values(0), |call| single(break_down(&call.1, &local_zone(&call), "localtime"))),
    function!("mktime", |input| {
        let fields = input.as_array().ok_or_else(|| Fault::new("mktime requires array inputs"))?;
        let moment = assemble(fields, &TimeZone::UTC)
            .ok_or_else(|| Fault::new("mktime requires parsed datetime inputs"))?;
        Ok((moment.seconds() as f64).into())
    }),
    function!("strftime", |input, format| strftime(&input, &format, &time::zone(Some(b"GMT0")), "strftime")),
    generator!("strflocaltime", Values(1), |mut call| {
        let format = call.0.pop_var();
        single(strftime(&call.1, &format, &local_zone(&call), "strflocaltime"))
    }),
    function!("strptime", |input, format| match (&input, &format) {
        (Value::String(text), Value::String(format)) => strptime(text, format.as_str())
            .ok_or_else(|| Fault::new(format!("date \"{text}\" does not match format \"{format}\""))),
        _ => Err(Fault::new("strptime/1 requires string inputs and arguments")),
    }),
];

fn local_zone(call: &Call) -> TimeZone {
    call.0.data().host.borrow().time_zone()
}

/// The calendar, weekdays included, repeats after this many years and seconds.
const CYCLE_YEARS: i64 = 400;
const CYCLE_SECONDS: i64 = 146_097 * 86_400;

/// A moment that may lie beyond jiff's year 9999, as milliseconds taken for seconds do.
struct Moment {
    time: ZonedDateTime,
    /// How many cycles of the calendar later than `time` it is.
    cycles: i64,
}

/// How many cycles to take off a year to leave one of four digits that jiff can hold.
fn excess_cycles(year: i64) -> i64 {
    if (1000..9000).contains(&year) { 0 } else { (year - 2000).div_euclid(CYCLE_YEARS) }
}

impl Moment {
    fn at(seconds: f64, zone: &TimeZone) -> Fallible<Self> {
        let whole = seconds as i64;
        let cycles = excess_cycles(1970 + whole / (CYCLE_SECONDS / CYCLE_YEARS));
        let fits = !seconds.is_nan() && i32::try_from(cycles * CYCLE_YEARS).is_ok();
        let time = fits.then(|| time::at(whole - cycles * CYCLE_SECONDS, 0, zone)).flatten();
        time.map(|time| Self { time, cycles })
            .ok_or_else(|| Fault::new("error converting number of seconds since epoch to datetime"))
    }

    fn seconds(&self) -> i64 {
        time::epoch(&self.time).0 + self.cycles * CYCLE_SECONDS
    }

    fn year(&self) -> i64 {
        i64::from(self.time.datetime().year()) + self.cycles * CYCLE_YEARS
    }

    /// Fills in the conversions that the cycles change, and quotes those that `date` has and C has not.
    fn prepare(&self, format: &str) -> String {
        let mut prepared = String::new();
        let mut rest = format;
        while let Some((before, after)) = rest.split_once('%') {
            let length = after.find(|c| !"-_^#0123456789EO".contains(c)).unwrap_or(after.len());
            let (flags, after) = after.split_at(length);
            let (conversion, after) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
            let (year, moved) = (self.year(), self.cycles != 0);
            prepared += before;
            prepared += &match conversion {
                "q" | "N" | ":" => format!("%%{flags}{conversion}"),
                "Y" if moved => year.to_string(),
                "G" if moved => {
                    let iso_year = self.time.datetime().date().iso_week_date().year();
                    (i64::from(iso_year) + self.cycles * CYCLE_YEARS).to_string()
                }
                "C" if moved => year.div_euclid(100).to_string(),
                "F" if moved => format!("{year}-%m-%d"),
                "c" if moved => format!("%a %b %e %T {year}"),
                "s" if moved => self.seconds().to_string(),
                _ => format!("%{flags}{conversion}"),
            };
            rest = after;
        }
        prepared + rest
    }
}

fn fields(time: DateTime, fraction: f64) -> [f64; 8] {
    let [month, day, hour, minute, second, weekday] = [
        time.month(),
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
        time.weekday().to_sunday_zero_offset(),
    ]
    .map(f64::from);
    let day_of_year = f64::from(time.day_of_year());
    [time.year().into(), month - 1.0, day, hour, minute, second + fraction, weekday, day_of_year - 1.0]
}

fn break_down(input: &Value, zone: &TimeZone, builtin: &str) -> Fallible {
    let seconds =
        input.as_float().ok_or_else(|| Fault::new(format!("{builtin}() requires numeric inputs")))?;
    let moment = Moment::at(seconds, zone)?;
    let mut all = fields(moment.time.datetime(), seconds - seconds.floor());
    all[0] = moment.year() as f64;
    Ok(all.into_iter().map(Value::from).collect())
}

/// The moment that broken-down fields name. As in C, each may be out of its range, and missing ones are zero.
fn assemble(fields: &[Value], zone: &TimeZone) -> Option<Moment> {
    let mut numbers = [1900, 0, 0, 0, 0, 0, 0, 0];
    for (number, field) in numbers.iter_mut().zip(fields) {
        *number = i64::from(field.as_float().filter(|float| !float.is_nan())? as i32);
    }
    let [year, month, day, hour, minute, second, ..] = numbers;
    let year = year + month.div_euclid(12);
    let cycles = excess_cycles(year);
    let first =
        Date::new((year - cycles * CYCLE_YEARS).try_into().ok()?, month.rem_euclid(12) as i8 + 1, 1).ok()?;
    let seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second;
    let civil = DateTime::from(first).checked_add(jiff::SignedDuration::from_secs(seconds)).ok()?;
    Some(Moment { time: civil.to_zoned_datetime(zone.clone()).ok()?, cycles })
}

fn strftime(input: &Value, format: &Value, zone: &TimeZone, builtin: &str) -> Fallible {
    let complain = |what| Fault::new(format!("{builtin}/1 requires {what}"));
    let moment = match input {
        Value::Number(seconds) => Some(Moment::at(seconds.float(), zone)?),
        Value::Array(fields) => assemble(fields, zone),
        _ => return Err(complain("parsed datetime inputs")),
    };
    let format = format.as_text().ok_or_else(|| complain("a string format"))?;
    let moment = moment.ok_or_else(|| complain("parsed datetime inputs"))?;
    budget::admit(format.len().saturating_mul(16))?;
    let format = moment.prepare(format.as_str());
    let mut text = Vec::new();
    budget::consult(|meter| time::strftime(&mut text, format.as_bytes(), &moment.time, meter))?;
    Ok(Text::lossy(&text)?.into())
}

fn strptime(text: &[u8], format: &str) -> Option<Value> {
    // jiff reads fractions of a second, and C does not.
    if ["%f", "%.f", "%N"].iter().any(|fraction| format.replace("%%", "").contains(fraction)) {
        return None;
    }
    // These conversions are C's and not jiff's, and in C a name may be long or short and `%z` has three forms.
    let expansions =
        [("%c", "%a %b %e %T %Y"), ("%x", "%D"), ("%X", "%T"), ("%r", "%I:%M:%S %p"), ("%Z", "%Q")];
    let format = expansions.iter().fold(format.to_owned(), |format, (from, to)| format.replace(from, to));
    let names = [format.clone(), format.replace("%B", "%b").replace("%A", "%a"), format.replace("%b", "%B")];
    let mut spellings =
        names.iter().flat_map(|format| ["%z", "%:z", "Z"].map(|zone| format.replace("%z", zone)));
    let (parsed, len) = spellings.find_map(|format| BrokenDownTime::parse_prefix(format, text).ok())?;
    let rest = &text[len..];
    if rest.first().is_some_and(|byte| !byte.is_ascii_whitespace()) {
        return None;
    }
    let fields = parsed_fields(&parsed).map(Value::from);
    Some(fields.into_iter().chain((!rest.is_empty()).then(|| Text::copy(rest).into())).collect())
}

fn parsed_fields(parsed: &BrokenDownTime) -> [f64; 8] {
    if let Some(timestamp) = parsed.timestamp() {
        return fields(TimeZone::UTC.to_datetime(timestamp), 0.0);
    }
    let date = parsed.to_date().ok();
    let year = date.map(Date::year).or(parsed.year());
    let (month, day) = (date.map(Date::month).or(parsed.month()), date.map(Date::day).or(parsed.day()));
    let first = Date::new(year.unwrap_or(1900), month.unwrap_or(1), 1).unwrap_or_default();
    let mut all = fields(first.into(), 0.0);
    let later = f64::from(day.unwrap_or(0)) - 1.0;
    // With no part of a date, jq leaves the weekday and the day of the year at impossible values.
    let has_date = year.is_some() || month.is_some() || day.is_some();
    [all[6], all[7]] =
        if has_date { [(all[6] + later).rem_euclid(7.0), all[7] + later] } else { [8.0, 367.0] };
    all[2..6].copy_from_slice(
        &[day, parsed.hour(), parsed.minute(), parsed.second()].map(|n| n.unwrap_or(0).into()),
    );
    all
}
