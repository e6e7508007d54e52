//! The built-in functions that need the time.

use bstr::ByteSlice;
use hermitsh_engines::time::{self, TimeZone};
use jiff::civil::Date;

use super::Driver;
use crate::names::{Builtin, Special};
use crate::string::Str;
use crate::value::Value;
use crate::vm::Result;

pub const DEFAULT_FORMAT: &str = "%a %b %e %H:%M:%S %Z %Y";

impl Driver<'_> {
    pub(super) fn clock(&mut self, builtin: Builtin, arguments: &[Value]) -> Result<Value> {
        let (now, notation) = (self.p.now().seconds as f64, self.machine.notation);
        let time_or_now = |argument: Option<&Value>| argument.map_or(now, |given| given.number(notation));
        Ok(match builtin {
            Builtin::Srand => Value::Number(self.machine.random.reseed(time_or_now(arguments.first()))),
            Builtin::Mktime => {
                let (text, zone) = (self.machine.text(&arguments[0])?, self.zone(arguments.get(1))?);
                let is_local = arguments.get(1).is_none_or(|utc| utc.number(self.machine.notation) == 0.0);
                Value::Number(mktime(&text, &zone, is_local).unwrap_or(-1) as f64)
            }
            Builtin::Strftime => {
                let seconds = time_or_now(arguments.get(1)) as i64;
                let format = match arguments.first() {
                    Some(format) => self.machine.text(format)?,
                    None => self.element(Special::Procinfo, "strftime")?,
                };
                let mut text = Vec::new();
                if let Some(moment) = time::Moment::at(seconds, 0, &self.zone(arguments.get(2))?) {
                    moment.as_in_libc().format(&mut text, &format, self.p.meter())?;
                }
                self.machine.usage.allocate(text.len())?;
                Value::String(text.into())
            }
            _ => Value::Number(time_or_now(None)),
        })
    }

    fn element(&mut self, array: Special, key: &str) -> Result<Str> {
        let array = self.machine.special_array(array);
        self.machine.text(self.machine.arrays[array].get(&key.into()).unwrap_or(&Value::Unset))
    }

    /// gawk's name for the zone that its `utc` flag asks for is GMT.
    fn zone(&mut self, utc: Option<&Value>) -> Result<TimeZone> {
        let name = if utc.is_some_and(|utc| utc.is_true(self.machine.notation)) {
            "GMT0".into()
        } else {
            self.element(Special::Environ, "TZ")?
        };
        Ok(time::zone(Some(&name)))
    }
}

/// Reads an integer as `scanf` does: it ends at whatever is not a digit, so the `Z` of an ISO date may stay after the seconds.
fn scan_integer(rest: &mut &[u8]) -> Option<i32> {
    let text = rest.trim_ascii_start();
    let sign = usize::from(matches!(text.first(), Some(b'+' | b'-')));
    let number;
    (number, *rest) =
        text.split_at(sign + text[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count());
    number.to_str().ok()?.parse().ok()
}

/// Reads `YYYY MM DD HH MM SS [DST]`, where any member may overflow into the one before.
fn mktime(text: &[u8], zone: &TimeZone, heeds_summer: bool) -> Option<i64> {
    let mut rest = text;
    let mut next = || scan_integer(&mut rest).map(i64::from);
    let months = next()? * 12 + next()? - 1;
    let cycles = time::excess_cycles(months.div_euclid(12));
    let year = months.div_euclid(12) - cycles * time::CYCLE_YEARS;
    let first = Date::new(year.try_into().ok()?, months.rem_euclid(12) as i8 + 1, 1).ok()?;
    let seconds = (((next()? - 1) * 24 + next()?) * 60 + next()?) * 60 + next()?;
    let civil = first.at(0, 0, 0, 0).checked_add(jiff::SignedDuration::from_secs(seconds)).ok()?;
    let moment = zone.to_timestamp(civil).ok()?;
    // Whether the time was meant as summer time, whatever the zone says. Negative leaves it to the zone.
    let claimed = next().filter(|&summer| summer >= 0 && heeds_summer);
    let actual = i64::from(zone.to_offset_info(moment).dst().is_dst());
    Some(
        moment.as_second()
            + cycles * time::CYCLE_SECONDS
            + claimed.map_or(0, |summer| (actual - summer.min(1)) * 3600),
    )
}
