//! The head of a response, read as leniently as curl reads it.

use std::io::{self, ErrorKind};

use hermitsh_kernel::net::values;

use crate::net::Header;

/// A response's head. It keeps the reason phrase and the headers' case and order, which `curl -i` shows and hyper
/// loses.
pub struct Head {
    pub version: String,
    pub status: u16,
    pub reason: String,
    pub headers: Vec<Header>,
}

impl Head {
    /// The head that `input` starts with and its length, once all of it is there.
    pub fn parse(input: &[u8]) -> io::Result<Option<(Self, usize)>> {
        let mut fields = vec![httparse::EMPTY_HEADER; input.iter().filter(|&&byte| byte == b'\n').count()];
        let mut head = httparse::Response::new(&mut fields);
        let parsed = httparse::ParserConfig::default()
            .allow_multiple_spaces_in_response_status_delimiters(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .parse_response(&mut head, input)
            .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        let httparse::Status::Complete(length) = parsed else { return Ok(None) };
        let head = Self {
            version: format!("HTTP/1.{}", head.version.unwrap_or(1)),
            status: head.code.unwrap_or_default(),
            reason: head.reason.unwrap_or_default().into(),
            headers: head.headers.iter().map(|field| (field.name.into(), unfold(field.value))).collect(),
        };
        Ok(Some((head, length)))
    }

    /// Whether another head is to follow, as after `100 Continue`.
    pub fn is_interim(&self) -> bool {
        matches!(self.status, 100 | 102..200)
    }

    pub fn is_chunked(&self) -> bool {
        let codings = values(&self.headers, "Transfer-Encoding").next_back().unwrap_or_default();
        codings
            .rsplit(|&byte| byte == b',')
            .next()
            .is_some_and(|last| last.trim_ascii().eq_ignore_ascii_case(b"chunked"))
    }

    /// The head that hyper is given instead of this one: strictly valid, with only the status and the body's framing.
    pub fn framing(&self) -> Vec<u8> {
        let last = |name| values(&self.headers, name).next_back().map(|value| (name, value));
        let field = last("Transfer-Encoding").or_else(|| last("Content-Length"));
        let line = field.map(|(name, value)| [name.as_bytes(), b": ", value, b"\r\n"].concat());
        [format!("HTTP/1.1 {:03} \r\n", self.status).as_bytes(), &line.unwrap_or_default(), b"\r\n"].concat()
    }
}

/// Joins the lines of a header value that is folded over several.
fn unfold(value: &[u8]) -> Vec<u8> {
    value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect::<Vec<_>>().join(&b' ')
}
