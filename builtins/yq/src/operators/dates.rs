//! Operators on dates.

use hermitsh_engines::time::{self, TimeZone};

use super::Call;
use crate::document::scalar::Number;
use crate::document::{Place, TIMESTAMP};
use crate::eval::Found;
use crate::failure::{Attempt, rejected};
use crate::time::{Moment, RFC3339, parse_usual};

/// The input as a date.
pub fn moment(c: &Call) -> Attempt<Moment> {
    let text = c.input().text();
    c.heap.spend(c.layout.len() + c.text_of(0).len())?;
    parse_usual(&text, c.layout)
        .ok_or_else(|| rejected!("could not parse datetime \"{text}\" using layout [{}]", c.layout))
}

fn written(seconds: i64, nanos: u32, zone: &TimeZone, layout: &str) -> Attempt<String> {
    let time =
        time::at(seconds, nanos, zone).ok_or_else(|| rejected!("the time {seconds} is out of range"))?;
    Ok(Moment::from(time).format(layout))
}

pub fn now(c: &Call) -> Attempt<Found> {
    let text = written(c.p.now().seconds, 0, &c.p.time_zone(), RFC3339)?;
    Ok(vec![Place::detached(c.heap.scalar(TIMESTAMP, text), c.heap)])
}

pub fn from_unix(c: &Call) -> Attempt<Found> {
    let seconds = Number::of(&c.input().read());
    let seconds = seconds
        .ok_or_else(|| rejected!("from_unix only works on numbers, found {} instead", c.input().tag()))?;
    let text = written(seconds.float().floor() as i64, 0, &c.p.time_zone(), RFC3339)?;
    c.result(c.heap.scalar(TIMESTAMP, text))
}

pub fn in_zone(c: &Call) -> Attempt<Found> {
    let zone = match &*c.text_of(0) {
        "Local" => c.p.time_zone(),
        "" | "UTC" => TimeZone::UTC,
        name => Some(time::zone(Some(name.as_bytes())))
            .filter(|zone| zone.iana_name() == Some(name))
            .ok_or_else(|| rejected!("unknown time zone {name}"))?,
    };
    let (seconds, nanos) = moment(c)?.epoch();
    c.result(c.heap.scalar(c.input().tag(), written(seconds, nanos, &zone, c.layout)?))
}
