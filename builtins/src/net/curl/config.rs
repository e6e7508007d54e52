//! curl's options, checked and typed.

use std::str::FromStr;
use std::time::Duration;

use bstr::ByteSlice;
use hermitsh_kernel::net::Header;
use hermitsh_kernel::{Args, Error, Process, Result};

use super::payload::{Payload, read_argument};
use crate::net::web;

pub struct Retry {
    pub times: u64,
    pub delay: Option<Duration>,
    pub within: Option<Duration>,
    pub when_refused: bool,
    pub on_any_error: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnHttpError {
    Succeed,
    Fail,
    FailWithBody,
}

pub struct Config {
    /// For the options that need no checking.
    pub args: Args,
    pub payload: Payload,
    /// Those of `-H`. One without a value only takes away curl's own.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// `None` if redirects are not followed.
    pub most_redirects: Option<u64>,
    pub max_time: Option<Duration>,
    pub connect_timeout: Option<Duration>,
    pub max_size: Option<u64>,
    pub retry: Retry,
    pub on_http_error: OnHttpError,
    pub write_out: Option<Vec<u8>>,
}

fn improper(name: &str) -> Error {
    let short = if name.len() == 1 { "-" } else { "--" };
    Error::usage(format!("option {short}{name}: expected a proper numerical parameter"))
}

pub fn number<T: FromStr>(args: &Args, name: &str) -> Result<Option<T>> {
    args.number(name, "").map_err(|_| improper(name))
}

/// Zero is no time limit.
fn time(args: &Args, name: &str) -> Result<Option<Duration>> {
    let time = args.value(name).map(|text| web::seconds(text).ok_or_else(|| improper(name))).transpose()?;
    Ok(time.filter(|time| !time.is_zero()))
}

fn size(text: &[u8]) -> Option<u64> {
    let unit = b"kmg".iter().position(|unit| text.last().map(u8::to_ascii_lowercase) == Some(*unit));
    let digits = &text[..text.len() - usize::from(unit.is_some())];
    digits.to_str().ok()?.parse::<u64>().ok()?.checked_mul(unit.map_or(1, |unit| 1024 << (10 * unit)))
}

/// `Name: value`, `Name:` to send none, or `Name;` to send an empty one. curl drops any other line.
fn header(line: &[u8]) -> Option<(String, Option<Vec<u8>>)> {
    match web::parse_header(line) {
        Some((name, value)) => Some((name, Some(value).filter(|value| !value.is_empty()))),
        None => Some((line.trim_ascii().strip_suffix(b";")?.to_str_lossy().into(), Some(Vec::new()))),
    }
}

impl Config {
    pub async fn new(p: &mut Process, args: Args) -> Result<Self> {
        let on_http_error = match (args.has("fail"), args.has("fail-with-body")) {
            (true, true) => {
                p.warn("You must select either --fail or --fail-with-body, not both.").await;
                let last = args.last_of(&["fail", "fail-with-body"]).unwrap_or_default();
                return Err(Error::usage(format!("option --{last}: is badly used here")));
            }
            (true, _) => OnHttpError::Fail,
            (_, true) => OnHttpError::FailWithBody,
            _ => OnHttpError::Succeed,
        };
        // -1 is no limit.
        let most_redirects = number::<i64>(&args, "max-redirs")?.map_or(50, i64::cast_unsigned);
        let max_size =
            args.value("max-filesize").map(|text| size(text).ok_or_else(|| improper("max-filesize")));
        let mut payload = Payload::new(p, &args).await?;
        let mut headers = Vec::new();
        for line in args.values("header") {
            match line.strip_prefix(b"@") {
                Some(path) => {
                    let lines =
                        read_argument(p, &args, path, format!("Failed to open {}!", path.as_bstr())).await;
                    payload.charge.grow(lines.len().saturating_mul(32))?;
                    headers.extend(lines.lines().filter_map(header));
                }
                None => headers.extend(header(line)),
            }
        }
        let write_out = match args.value("write-out") {
            Some([b'@', path @ ..]) => {
                let format =
                    read_argument(p, &args, path, format!("Failed to read {}", path.as_bstr())).await;
                payload.charge.grow(format.len())?;
                Some(format.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect())
            }
            format => format.map(Vec::from),
        };
        Ok(Self {
            payload,
            headers,
            most_redirects: (args.has("location") || args.has("location-trusted")).then_some(most_redirects),
            max_time: time(&args, "m")?,
            connect_timeout: time(&args, "connect-timeout")?,
            max_size: max_size.transpose()?.filter(|&size| size > 0),
            retry: Retry {
                times: number(&args, "retry")?.unwrap_or(0),
                delay: time(&args, "retry-delay")?,
                within: time(&args, "retry-max-time")?,
                when_refused: args.has("retry-connrefused"),
                on_any_error: args.has("retry-all-errors"),
            },
            on_http_error,
            write_out,
            args,
        })
    }

    /// Whether `option`, which is `--proto` or `--proto-redir`, leaves a scheme allowed.
    pub fn allows_scheme(&self, option: &str, scheme: &str) -> bool {
        let rules = self.args.value(option).unwrap_or_default().split_str(",");
        rules.fold(true, |allowed, rule| {
            let name = rule.trim_start_with(|sign| "+-=".contains(sign));
            let is_named = name == b"all" || name.eq_ignore_ascii_case(scheme.as_bytes());
            match rule.first() {
                Some(b'=') => is_named,
                Some(b'-') => allowed && !is_named,
                _ => allowed || is_named,
            }
        })
    }

    /// Puts the headers of `-H` in place of curl's own of the same names.
    pub fn override_headers(&self, headers: &mut Vec<Header>) {
        headers.retain(|own| self.headers.iter().all(|given| !given.0.eq_ignore_ascii_case(&own.0)));
        headers.extend(self.headers.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?))));
    }
}
