//! What curl and wget agree on: URLs, credentials, redirects and times.

use std::time::Duration;

use base64::Engine;
use bstr::ByteSlice;
use hermitsh_engines::time::TimeZone;
use hermitsh_kernel::net::{Download, Header, ParseError, Url};
use hermitsh_kernel::{Notice, NoticeKind, Process, Timestamp};
use percent_encoding::percent_decode_str;

use crate::common::time;

pub const HOST_TRUST: &str = "the host decides which certificates are trusted";

/// An option that turns verification off changes nothing until a certificate fails, and is refused then.
pub fn refuse_insecure(p: &Process, option: &str) {
    let message = format!("{}: option '{option}' is not supported", p.name().as_bstr());
    p.notice(Notice::new(NoticeKind::Unsupported, message).with_hint(HOST_TRUST));
}

/// Reads a URL as it is typed, where `http://` may be left out.
pub fn parse_url(text: &[u8]) -> Result<Url, ParseError> {
    let text = escape_invalid(text);
    let is_scheme =
        |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    match text.split_once(":/") {
        Some((scheme, _)) if is_scheme(scheme) => Url::parse(&text),
        // The parser would skip the slashes, and take the start of a path for the host.
        _ if text.starts_with(['/', '\\']) => Err(ParseError::EmptyHost),
        _ => Url::parse(&format!("http://{text}")),
    }
}

/// Percent-encodes the bytes that are not UTF-8.
pub fn escape_invalid(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in <[u8]>::utf8_chunks(bytes) {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|&byte| percent_encoding::percent_encode_byte(byte)));
    }
    text
}

pub fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// The `user:password` of a URL.
pub fn credentials(url: &Url) -> Option<Vec<u8>> {
    let both = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (both != ":").then(|| percent_decode_str(&both).collect())
}

/// The value of `Authorization` for `user:password`.
pub fn basic(credentials: &[u8]) -> Vec<u8> {
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(credentials)).into()
}

/// Reads `Name: value`.
pub fn parse_header(line: &[u8]) -> Option<Header> {
    let (name, value) = line.split_once_str(":")?;
    Some((name.to_str_lossy().into(), value.trim_ascii().into()))
}

/// Where a response to a request for `url` redirects to.
pub fn redirect(response: &Download, url: &Url) -> Option<Result<Url, ParseError>> {
    let location =
        response.header("Location").filter(|to| !to.is_empty() && (300..400).contains(&response.status))?;
    Some(url.join(&escape_invalid(location)))
}

/// The status line and the headers, without their line ends.
pub fn head_lines(response: &Download) -> impl Iterator<Item = Vec<u8>> {
    let status = format!("{} {} {}", response.version, response.status, response.reason).into_bytes();
    [status].into_iter().chain(response.headers.iter().map(header_line))
}

pub fn header_line((name, value): &Header) -> Vec<u8> {
    [name.as_bytes(), if value.is_empty() { b":" } else { b": " }, value].concat()
}

/// The last segment of a URL's path, still encoded.
pub fn file_name(url: &Url) -> Option<&str> {
    url.path_segments()?.next_back().filter(|name| !name.is_empty())
}

/// The name in `Content-Disposition`, without any directory.
pub fn offered_name(response: &Download) -> Option<&[u8]> {
    let name = match response.header("Content-Disposition")?.split_once_str("filename=")?.1 {
        [quote @ (b'"' | b'\''), rest @ ..] => rest.split(|byte| byte == quote).next()?,
        rest => rest.split_str(";").next()?,
    };
    name.rsplit(|byte| b"/\\".contains(byte)).next().filter(|name| !name.is_empty())
}

/// Where in the file a partial response starts.
pub fn range_start(response: &Download) -> Option<u64> {
    let range = response.header("Content-Range").filter(|_| response.status == 206)?;
    let start = range.split(|byte| !byte.is_ascii_digit()).find(|digits| !digits.is_empty())?;
    start.to_str().ok()?.parse().ok()
}

/// The time in `Last-Modified`.
pub fn last_modified(p: &Process, response: &Download) -> Option<Timestamp> {
    time::parse(response.header("Last-Modified")?, p.now(), &TimeZone::UTC)
}

pub fn seconds(text: &[u8]) -> Option<Duration> {
    Duration::try_from_secs_f64(text.to_str().ok()?.parse().ok()?).ok()
}
