//! `curl -w`: a format, and the variables that it may name.

use std::time::Duration;

use bstr::ByteSlice;
use hermitsh_kernel::net::{Download, Header, values};
use hermitsh_kernel::{Notice, NoticeKind, Process, Result};

use super::failure::Failure;
use super::transfer::Transfer;
use crate::net::web;

/// A transport says only when the head has come, so these have the time of that.
const UNMEASURED: [&[u8]; 3] = [b"time_appconnect", b"time_connect", b"time_pretransfer"];
/// curl has these, and a transport does not tell them.
const UNKNOWN: [&[u8]; 4] = [b"certs", b"local_ip", b"local_port", b"num_certs"];

enum Value {
    Text(Option<Vec<u8>>),
    Count(u64),
    /// Three digits at least.
    Status(u16),
    Time(Duration),
}

impl Value {
    fn text(text: Option<impl AsRef<[u8]>>) -> Self {
        Self::Text(text.map(|text| text.as_ref().into()))
    }

    fn plain(&self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.clone().unwrap_or_default(),
            Self::Count(count) => count.to_string().into(),
            Self::Status(status) => format!("{status:03}").into(),
            Self::Time(time) => format!("{:.6}", time.as_secs_f64()).into(),
        }
    }

    fn json(&self) -> String {
        match self {
            Self::Text(text) => text.as_deref().map_or("null".into(), json_string),
            Self::Status(status) => status.to_string(),
            _ => self.plain().as_bstr().to_string(),
        }
    }
}

fn json_string(text: &[u8]) -> String {
    serde_json::Value::from(text.to_str_lossy()).to_string()
}

/// How the transfer of one URL ended.
pub struct Summary<'a> {
    /// The URL as it was given, and its place among the others.
    pub url: &'a [u8],
    pub index: usize,
    pub transfer: Option<&'a Transfer<'a>>,
    pub failure: Option<&'a Failure>,
}

impl Summary<'_> {
    fn response(&self) -> Option<&Download> {
        self.transfer?.response.as_ref()
    }

    fn variables(&self, now: Duration) -> Vec<(&'static str, Value)> {
        use Value::{Count, Status, Time};
        let (transfer, response) = (self.transfer, self.response());
        let url = transfer.map(|transfer| &transfer.request.url);
        let since = |time: Option<Duration>| {
            time.zip(transfer).map_or(Duration::ZERO, |(time, of)| time.saturating_sub(of.started))
        };
        let answered = since(transfer.map(|transfer| transfer.answered));
        let (sent, received) = response.map_or((0, 0), |response| (response.sent, response.received));
        let speed = |bytes: u64| Count((bytes as f64 / since(Some(now)).as_secs_f64().max(1e-6)) as u64);
        let count = |of: fn(&Transfer) -> u64| Count(transfer.map_or(0, of));
        let redirect = response.zip(url).and_then(|(response, url)| web::redirect(response, url)?.ok());
        let is_tls = url.is_some_and(|url| url.scheme() == "https");
        vec![
            ("content_type", Value::text(response.and_then(|response| response.header("Content-Type")))),
            ("errormsg", Value::text(self.failure.map(|failure| &failure.message))),
            ("exitcode", Count(self.failure.map_or(0, |failure| failure.code.into()))),
            ("filename_effective", Value::text(transfer.and_then(|transfer| transfer.output.path.as_ref()))),
            ("http_code", Status(transfer.map_or(0, Transfer::status))),
            ("http_connect", Status(0)),
            (
                "http_version",
                Value::text(Some(response.map_or("0", |response| {
                    response.version.trim_start_matches("HTTP/").trim_end_matches(".0")
                }))),
            ),
            ("method", Value::text(transfer.map(|transfer| transfer.request.method()))),
            ("num_connects", count(|transfer| transfer.redirects + u64::from(transfer.response.is_some()))),
            ("num_headers", Count(response.map_or(0, |response| response.headers.len() as u64))),
            ("num_redirects", count(|transfer| transfer.redirects)),
            ("redirect_url", Value::text(redirect.as_ref().map(|url| url.as_str()))),
            ("referer", Value::text(transfer.and_then(|transfer| transfer.request.referer.as_ref()))),
            (
                "remote_ip",
                Value::text(response.and_then(|response| Some(response.addresses.first()?.to_string()))),
            ),
            (
                "remote_port",
                Count(response.and(url).and_then(|url| url.port_or_known_default()).unwrap_or(0).into()),
            ),
            ("response_code", Status(transfer.map_or(0, Transfer::status))),
            ("scheme", Value::text(response.and(url).map(|url| url.scheme().to_uppercase()))),
            ("size_download", Count(received)),
            ("size_header", count(|transfer| transfer.header_bytes as u64)),
            ("size_request", count(|transfer| transfer.request_bytes as u64)),
            ("size_upload", Count(sent)),
            ("speed_download", speed(received)),
            ("speed_upload", speed(sent)),
            (
                "ssl_verify_result",
                Count(self.failure.is_some_and(|failure| failure.code == super::failure::CERTIFICATE).into()),
            ),
            ("time_appconnect", Time(if is_tls { answered } else { Duration::ZERO })),
            ("time_connect", Time(answered)),
            ("time_namelookup", Time(since(response.map(|response| response.resolved_at)))),
            ("time_pretransfer", Time(answered)),
            ("time_redirect", Time(since(transfer.map(|transfer| transfer.redirected)))),
            ("time_starttransfer", Time(answered)),
            ("time_total", Time(since(Some(now)))),
            ("url", Value::text(Some(self.url))),
            ("url_effective", Value::text(Some(url.map_or(self.url, |url| url.as_str().as_bytes())))),
            ("urlnum", Count(self.index as u64)),
        ]
    }

    /// Leaves a notice if a variable is not what curl's would be.
    fn note_inexact(&self, p: &Process, name: &[u8]) {
        let is_guess =
            name == b"remote_ip" && self.response().is_some_and(|response| response.addresses.len() != 1);
        let (kind, what) = match name {
            _ if UNMEASURED.contains(&name) => {
                (NoticeKind::Inexact, "is the time at which the response began")
            }
            _ if UNKNOWN.contains(&name) => (NoticeKind::Unsupported, "is not supported"),
            _ if is_guess => {
                (NoticeKind::Inexact, "is the host's first address, which may not be the one used")
            }
            _ => return,
        };
        p.notice(Notice::new(kind, format!("curl: %{{{}}} {what}", name.as_bstr())));
    }

    pub async fn print(&self, p: &mut Process, mut format: &[u8]) -> Result<()> {
        let variables = self.variables(p.monotonic());
        let headers = self.response().map_or(&[][..], |response| &response.headers);
        let mut to_stderr = false;
        while let Some(item) = next_item(&mut format) {
            // An unclosed `%{` has had the rest of the format searched.
            p.work(format.len() / 64).await;
            let text = match item {
                Item::Text(text) => text.into(),
                Item::Header(name) => values(headers, &name.to_str_lossy()).next().unwrap_or_default().into(),
                Item::Variable(b"onerror") if self.failure.is_none() => break,
                Item::Variable(b"onerror") => continue,
                Item::Variable(stream @ (b"stdout" | b"stderr")) => {
                    to_stderr = stream == b"stderr";
                    continue;
                }
                Item::Variable(b"header_json") => headers_json(headers).into(),
                Item::Variable(b"json") => {
                    let members: Vec<_> = variables
                        .iter()
                        .map(|(name, value)| format!("\"{name}\":{}", value.json()))
                        .collect();
                    format!("{{{}}}", members.join(",")).into()
                }
                Item::Variable(name) => {
                    self.note_inexact(p, name);
                    let Some((_, value)) = variables.iter().find(|(known, _)| known.as_bytes() == name)
                    else {
                        p.warn(format!("unknown --write-out variable: '{}'", name.as_bstr())).await;
                        continue;
                    };
                    value.plain()
                }
            };
            if to_stderr { p.write_stderr(&text).await } else { p.write(&text).await? }
        }
        Ok(())
    }
}

fn headers_json(headers: &[Header]) -> String {
    let is_first = |(at, (name, _)): &(usize, &Header)| values(&headers[..*at], name).next().is_none();
    let member = |(_, (name, _)): (usize, &Header)| {
        let all: Vec<_> = values(headers, name).map(json_string).collect();
        format!("{}:[{}]", json_string(name.to_lowercase().as_bytes()), all.join(","))
    };
    format!(
        "{{{}\n}}",
        headers.iter().enumerate().filter(is_first).map(member).collect::<Vec<_>>().join(",\n")
    )
}

enum Item<'a> {
    Text(&'a [u8]),
    Variable(&'a [u8]),
    Header(&'a [u8]),
}

fn next_item<'a>(format: &mut &'a [u8]) -> Option<Item<'a>> {
    let text = *format;
    let braced = |opening: &[u8]| text.strip_prefix(opening)?.split_once_str("}");
    let item;
    (item, *format) = match (text, braced(b"%{"), braced(b"%header{")) {
        ([], ..) => return None,
        (_, Some((name, rest)), _) => (Item::Variable(name), rest),
        (_, _, Some((name, rest))) => (Item::Header(name), rest),
        ([b'%', b'%', rest @ ..], ..) => (Item::Text(b"%"), rest),
        ([b'\\', b'n', rest @ ..], ..) => (Item::Text(b"\n"), rest),
        ([b'\\', b'r', rest @ ..], ..) => (Item::Text(b"\r"), rest),
        ([b'\\', b't', rest @ ..], ..) => (Item::Text(b"\t"), rest),
        ([b'\\' | b'%', _, rest @ ..], ..) => (Item::Text(&text[..2]), rest),
        ([_, rest @ ..], ..) => {
            let (plain, rest) = text.split_at(1 + rest.find_byteset(b"%\\").unwrap_or(rest.len()));
            (Item::Text(plain), rest)
        }
    };
    Some(item)
}
