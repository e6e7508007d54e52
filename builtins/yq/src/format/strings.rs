//! The formats that hold one string: Base64, and the query of a URI.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::failure::{Attempt, Failure};

pub fn to_base64(text: &str) -> String {
    STANDARD.encode(text)
}

pub fn from_base64(text: &str) -> Attempt<String> {
    let digits = text.trim().trim_end_matches('=').replace(['\r', '\n'], "");
    let bytes = STANDARD_NO_PAD
        .decode(digits)
        .map_err(|error| Failure::Final(format!("illegal base64 data: {error}")))?;
    String::from_utf8(bytes).map_err(|_| Failure::Unsupported {
        message: "decoding Base64 to bytes that are not UTF-8 is not supported".into(),
        hint: "pipe the string to `base64 -d`",
    })
}

pub fn to_uri(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');
    utf8_percent_encode(text, RESERVED).to_string().replace(' ', "+")
}

pub fn from_uri(text: &str) -> String {
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into()
}
