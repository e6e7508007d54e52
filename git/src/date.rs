//! Dates as git reads and shows them.

use bstr::ByteSlice;
use hermitsh_engines::time::{self, TimeZone};

use crate::bytes::counted;
use crate::fail::Result;
use crate::repo::Git;

#[derive(Clone, Copy, Default)]
pub struct Date {
    pub seconds: i64,
    /// Hours and minutes as they are written: `-0130` is -130.
    pub zone: i32,
}

impl Date {
    fn with_offset(seconds: i64, offset: i32) -> Self {
        Self { seconds, zone: offset / 3600 * 100 + offset / 60 % 60 }
    }

    pub fn raw(self) -> String {
        format!("{} {:+05}", self.seconds, self.zone)
    }
}

/// A value of `--date`.
#[derive(Clone, Default)]
pub struct Style {
    name: Vec<u8>,
    is_local: bool,
    format: Vec<u8>,
}

impl Style {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn parse(text: &[u8]) -> Result<Self> {
        let (head, format) = text.split_once_str(":").unwrap_or((text, b""));
        let name = match head.strip_suffix(b"-local").unwrap_or(head) {
            b"default" | b"local" | b"auto" => "",
            b"iso" | b"iso8601" => "iso",
            b"iso-strict" | b"iso8601-strict" => "iso-strict",
            b"rfc" | b"rfc2822" => "rfc",
            b"format" if head == text => die!("date format missing colon separator: ", text),
            name @ (b"short" | b"raw" | b"unix" | b"relative" | b"human" | b"format") => {
                name.to_str().unwrap_or_default()
            }
            _ => die!("unknown date format ", text),
        };
        Ok(Self { name: name.into(), is_local: head.ends_with(b"local"), format: format.to_vec() })
    }

    /// The columns that blame gives a date.
    pub fn width(&self) -> usize {
        match &self.name[..] {
            b"" => 30,
            b"rfc" => 31,
            b"relative" => 22,
            b"human" => 16,
            b"raw" => 16,
            _ => 0,
        }
    }
}

fn ago(seconds: i64) -> String {
    let Ok(seconds) = usize::try_from(seconds) else { return "in the future".into() };
    let minutes = seconds.saturating_add(30) / 60;
    let hours = (minutes + 30) / 60;
    let days = (hours + 12) / 24;
    let months = (days * 24 + 365) / 730;
    let span = match days {
        _ if seconds < 90 => counted(seconds, "second"),
        _ if minutes < 90 => counted(minutes, "minute"),
        _ if hours < 36 => counted(hours, "hour"),
        ..14 => counted(days, "day"),
        14..70 => counted((days + 3) / 7, "week"),
        70..365 => counted((days + 15) / 30, "month"),
        365..1825 if months.is_multiple_of(12) => counted(months / 12, "year"),
        365..1825 => format!("{}, {}", counted(months / 12, "year"), counted(months % 12, "month")),
        _ => counted((days + 183) / 365, "year"),
    };
    span + " ago"
}

impl Git {
    fn local(&self, seconds: i64) -> Option<time::ZonedDateTime> {
        time::at(seconds, 0, &time::zone(self.env("TZ")))
    }

    fn local_date(&self, seconds: i64) -> Date {
        Date::with_offset(seconds, self.local(seconds).map_or(0, |time| time.offset().seconds()))
    }

    pub fn now(&self) -> Date {
        self.local_date(self.p.now().seconds)
    }

    /// Reads a date, which may be relative to now.
    pub fn parse_date(&self, text: &[u8]) -> Option<Date> {
        let text = text.to_str().ok().filter(|text| text.len() < 200)?;
        let parsed = gix_date::parse(text, Some(self.local(self.p.now().seconds)?)).ok()?;
        let is_bare_number = text.trim_start_matches('@').parse::<i64>().is_ok();
        Some(if is_bare_number {
            self.local_date(parsed.seconds)
        } else {
            Date::with_offset(parsed.seconds, parsed.offset)
        })
    }

    /// The moment before which things expire: a date, `never` or `now`.
    pub fn parse_expiry(&self, text: &[u8]) -> Option<i64> {
        match text {
            b"never" | b"false" => Some(0),
            b"now" | b"all" => Some(i64::MAX),
            _ => self.parse_date(text).map(|date| date.seconds),
        }
    }

    /// The moment that `--since` and its like name. Git takes nonsense for now, which would hide every commit.
    pub fn parse_moment(&self, text: &[u8]) -> Result<i64> {
        let refusal = || {
            crate::fail::refuse_with(
                format_args!("the date '{}'", text.as_bstr()),
                "write 2025-01-31 or '2 days ago'",
            )
        };
        self.parse_date(text).map(|date| date.seconds).ok_or_else(refusal)
    }

    pub fn show_date(&self, date: Date, style: &Style) -> Result<Vec<u8>> {
        let date = if style.is_local { self.local_date(date.seconds) } else { date };
        let offset = jiff::tz::Offset::from_seconds(date.zone / 100 * 3600 + date.zone % 100 * 60);
        let zone = offset.map_or(TimeZone::UTC, TimeZone::fixed);
        let Some(time) = time::at(date.seconds, 0, &zone).or_else(|| time::at(0, 0, &TimeZone::UTC)) else {
            return Ok(Vec::new());
        };
        let now = self.now();
        let format: &[u8] = match &style.name[..] {
            b"raw" => return Ok(date.raw().into()),
            b"unix" => return Ok(cat!(date.seconds)),
            b"relative" => return Ok(ago(now.seconds.saturating_sub(date.seconds)).into()),
            b"short" => b"%Y-%m-%d",
            b"iso" => b"%Y-%m-%d %H:%M:%S %z",
            b"iso-strict" if date.zone == 0 => b"%Y-%m-%dT%H:%M:%SZ",
            b"iso-strict" => b"%Y-%m-%dT%H:%M:%S%:z",
            b"rfc" => b"%a, %-d %b %Y %H:%M:%S %z",
            b"format" => &style.format.replace("%Z", ""),
            b"human" => match self.local(now.seconds).filter(|today| today.year() == time.year()) {
                None => b"%b %-d %Y",
                Some(today) => match (today.month() == time.month()).then(|| today.day() - time.day()) {
                    Some(0) => return self.show_date(date, &Style::named("relative")),
                    Some(1..5) if date.zone == now.zone => b"%a %H:%M",
                    Some(1..5) => b"%a %H:%M %z",
                    _ => b"%a %b %-d %H:%M",
                },
            },
            _ if style.is_local => b"%a %b %-d %H:%M:%S %Y",
            _ => b"%a %b %-d %H:%M:%S %Y %z",
        };
        let mut out = Vec::new();
        time::strftime(&mut out, format, &time, &self.meter)?;
        Ok(out)
    }
}
