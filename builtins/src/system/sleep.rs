//! `sleep`: wait.

use std::time::Duration;

use hermitsh_engines::{printf, quote};
use hermitsh_kernel::{Args, Error, Process, Result, Spec, Status};

pub const SPEC: Spec =
    Spec::new("sleep", "wait for the sum of some intervals").operands("NUMBER[s|m|h|d]...");

/// Reads a number of seconds, minutes, hours or days.
pub fn interval(text: &[u8]) -> Result<Duration> {
    let (digits, unit) = match text {
        [digits @ .., b's'] => (digits, 1.0),
        [digits @ .., b'm'] => (digits, 60.0),
        [digits @ .., b'h'] => (digits, 3600.0),
        [digits @ .., b'd'] => (digits, 86400.0),
        _ => (text, 1.0),
    };
    let parsed = printf::parse_float(digits);
    match (parsed.len > 0 && parsed.len == digits.len()).then(|| parsed.value.to_f64()) {
        Some(number) if number >= 0.0 => {
            Ok(Duration::try_from_secs_f64(number * unit).unwrap_or(Duration::MAX))
        }
        _ => Err(Error::usage(format!("invalid time interval {}", quote::curly(text)))),
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if args.operands.is_empty() {
        return Err(Error::usage("missing operand"));
    }
    let mut total = Duration::ZERO;
    for operand in &args.operands {
        total = total.saturating_add(interval(operand)?);
    }
    p.sleep(total).await;
    Ok(Status::SUCCESS)
}
